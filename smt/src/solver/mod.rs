//! Puts goals to Z3.
//!
//! A query is SMT-LIB text whose names depend only on its shape. The same question about other registers, in another
//! function, is then the same text, and is answered from a cache.

mod lower;
mod operators;
mod query;
mod stand_ins;

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::path::Path;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

pub use query::{Precision, Query, Question};
use rustc_hash::{FxBuildHasher, FxHashMap};
use z3::ast::BV;
use z3::{Params, SatResult, Solver};

/// The cache is emptied when the text in it passes this size.
const SHORT_QUERY: usize = 16 << 10;
const CACHE_BYTES: usize = 32 << 20;
/// Z3 counts the memory of all threads against each query's limit, so each thread that asks adds room to it.
const SOLVER_MEGABYTES: u32 = 400;
const MEGABYTES_FOR_EACH_THREAD: u32 = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// There is no counterexample.
    Holds,
    /// The values of the query's variables.
    Model(Rc<[u64]>),
    Undecided,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub resources: u32,
    pub time: Duration,
}

#[derive(Default)]
struct Cache {
    answers: FxHashMap<(String, u32), Answer>,
    bytes: usize,
}

pub fn solve(query: &Query, limits: Limits) -> Answer {
    // Z3 takes its time over a long text before it counts any work, and then has too little left.
    if limits.resources == 0 || query.text.len() > SHORT_QUERY.max(limits.resources as usize / 2) {
        return Answer::Undecided;
    }
    thread_local!(static CACHE: RefCell<Cache> = RefCell::default());
    let key = (query.text.clone(), limits.resources);
    if let Some(answer) = CACHE.with_borrow(|cache| cache.answers.get(&key).cloned()) {
        return answer;
    }
    let answer = ask(query, limits);
    CACHE.with_borrow_mut(|cache| {
        cache.bytes += key.0.len();
        if cache.bytes > CACHE_BYTES {
            *cache = Cache::default();
        }
        cache.answers.insert(key, answer.clone());
    });
    answer
}

/// Writes `query` to `folder` as a script that a solver runs by itself, named by its function and its text.
pub fn emit(folder: &Path, function: &str, query: &Query) {
    let name: String =
        function.chars().take(100).map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect();
    let path = folder.join(format!("{name}-{:016x}.smt2", FxBuildHasher.hash_one(&query.text)));
    let script =
        format!("; unsat proves a step of the check\n(set-logic {})\n{}(check-sat)\n", query.logic, query.text);
    if let Err(error) = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, script)) {
        eprintln!("warning: cannot write {}: {error}", path.display());
    }
}

/// Each query has a context of its own. In a shared one, what Z3 finds depends on what it was asked before, and a
/// campaign's findings would depend on how its work was divided.
fn ask(query: &Query, limits: Limits) -> Answer {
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
