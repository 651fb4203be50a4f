//! Decides a query as a circuit, with a SAT solver. Most are settled in less time than Z3 needs to start.
//!
//! It reads the same text as Z3, so the two can be held against each other.

mod clauses;
mod floats;
mod gates;
mod script;
mod sweep;
#[cfg(test)]
mod tests;
mod twins;
mod words;

use std::time::Instant;

use clauses::Clauses;
use script::Script;
use twins::Twins;

use crate::solver::{Answer, Limits};

/// The conflicts before the search for equal gates.
const FIRST_CONFLICTS: u64 = 200;
/// A circuit is not built unless it is small, or the limit leaves this much work for each gate.
const WORK_FOR_A_GATE: u64 = 10;
const FEW_GATES: u64 = 10_000;
/// So many take about 200 MB.
const MAX_GATES: u64 = 400_000;

/// The work that is left, in propagations.
#[derive(Clone, Copy)]
struct Budget {
    work: u64,
    end: Option<Instant>,
}

impl Budget {
    fn covers(self, work: u64) -> bool {
        work < self.work && self.end.is_none_or(|end| Instant::now() < end)
    }

    fn less(self, work: u64) -> Budget {
        Budget { work: self.work.saturating_sub(work), ..self }
    }
}

pub fn solve(text: &str, limits: Limits) -> Answer {
    let budget = Budget { work: limits.resources.into(), end: Instant::now().checked_add(limits.time) };
    let gates = (budget.work / WORK_FOR_A_GATE).clamp(FEW_GATES, MAX_GATES);
    let Some(script) = Script::read(text, gates as usize) else { return Answer::Undecided };
    let mut plain = Clauses::asserting(&script.circuit, script.assertion);
    let first = Budget { work: budget.work / 4, ..budget };
    if let Some(is_met) = plain.solve(|clauses| clauses.conflicts() < FIRST_CONFLICTS && first.covers(clauses.work())) {
        return answer(is_met, &script, &plain);
    }
    // Behind a product, a model is hard to find even where most values are one.
    let cone = script.cone();
    let (twins, model) = Twins::among(&script, &cone);
    if let Some(model) = model {
        return Answer::Model(model);
    }
    let budget = budget.less(plain.work());
    let (swept, work) = sweep::merged(&script, &cone, twins, Budget { work: budget.work / 2, ..budget });
    let (script, mut clauses, done) = match swept {
        Some(swept) => {
            let clauses = Clauses::asserting(&swept.circuit, swept.assertion);
            (swept, clauses, 0)
        }
        None => {
            let done = plain.work();
            (script, plain, done)
        }
    };
    let result = clauses.solve(|clauses| budget.covers(work + clauses.work() - done));
    result.map_or(Answer::Undecided, |is_met| answer(is_met, &script, &clauses))
}

fn answer(is_met: bool, script: &Script, clauses: &Clauses) -> Answer {
    if is_met { Answer::Model(script.model(|bit| clauses.value(bit) == Some(true))) } else { Answer::Holds }
}
