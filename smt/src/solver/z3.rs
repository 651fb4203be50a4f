//! Puts a query to Z3, which knows laws of words that a circuit hides.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use z3::ast::BV;
use z3::{Params, SatResult, Solver};

use super::{Answer, Limits, Query};

/// Z3 counts the memory of all threads against each query's limit, so each thread that asks adds room to it.
const SOLVER_MEGABYTES: u32 = 400;
const MEGABYTES_FOR_EACH_THREAD: u32 = 100;

/// Each query has a context of its own. In a shared one, what Z3 finds depends on what it was asked before, and a
/// campaign's findings would depend on how its work was divided.
pub fn solve(query: &Query, limits: Limits) -> Answer {
    let (text, widths, logic) = (&query.text, &query.widths, query.logic);
    let (result, values) = z3::with_z3_config(&z3::Config::new(), || {
        let solver = Solver::new_for_logic(logic).unwrap_or_default();
        let mut params = Params::new();
        params.set_u32("rlimit", limits.resources);
        params.set_u32("max_memory", memory_limit());
        // Z3 would swap in a handler of its own, which swallows a Ctrl-C, and crashes if two threads have done so.
        params.set_bool("ctrl_c", false);
        solver.set_params(&params);
        solver.from_string(text.as_str());
        let result = check_within(&solver, limits.time);
        let model = (result == SatResult::Sat).then(|| solver.get_model()).flatten();
        let value = |model: &z3::Model, index: usize| {
            model.eval(&BV::new_const(format!("x{index}"), widths[index]), true)?.as_u64()
        };
        let values =
            model.and_then(|model| (0..widths.len()).map(|index| value(&model, index)).collect::<Option<Vec<u64>>>());
        (result, values)
    });
    match (result, values) {
        (SatResult::Unsat, _) => Answer::Holds,
        (_, Some(values)) => Answer::Model(values.into()),
        _ => Answer::Undecided,
    }
}

fn memory_limit() -> u32 {
    static THREADS: AtomicU32 = AtomicU32::new(0);
    thread_local!(static COUNTED: u32 = THREADS.fetch_add(1, Ordering::Relaxed));
    COUNTED.with(|_| SOLVER_MEGABYTES + MEGABYTES_FOR_EACH_THREAD * THREADS.load(Ordering::Relaxed))
}

/// Z3's own `timeout` starts threads that it waits for at each `fork`. In 4.8.12 that wait spins while any query runs,
/// and never ends if two threads start `llc` at once.
fn check_within(solver: &Solver, time: Duration) -> SatResult {
    let (handle, (done, is_done)) = (solver.get_context().handle(), mpsc::channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while is_done.recv_timeout(time) == Err(RecvTimeoutError::Timeout) {
                handle.interrupt();
            }
        });
        let result = solver.check();
        drop(done);
        result
    })
}
