//! Puts goals to the solvers: first as a circuit, and then to Z3.
//!
//! A query is SMT-LIB text whose names depend only on its shape. The same question about other registers, in another
//! function, is then the same text, and is answered from a cache.

mod lower;
mod operators;
mod query;
mod stand_ins;
#[cfg(test)]
mod tests;
mod z3;

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

pub use query::{Precision, Query, Question};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::circuit;

/// Z3 is asked where the circuit stays open. It then knows a law that settles the query at once, or it seldom does better.
const Z3_SHARE: u32 = 100;
/// A longer text is read only if the limit is high enough to get through it.
const SHORT_QUERY: usize = 16 << 10;
/// The cache is emptied when the text in it passes this size.
const CACHE_BYTES: usize = 32 << 20;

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

fn ask(query: &Query, limits: Limits) -> Answer {
    let answer = circuit::solve(&query.text, limits);
    let resources = limits.resources / Z3_SHARE;
    let is_for_z3 =
        answer == Answer::Undecided && resources > 0 && query.text.len() <= SHORT_QUERY.max(resources as usize);
    if is_for_z3 { z3::solve(query, Limits { resources, ..limits }) } else { answer }
}

/// The answer of each solver, to hold them against each other.
pub fn solve_by_each(query: &Query, limits: Limits) -> [Answer; 2] {
    [circuit::solve(&query.text, limits), z3::solve(query, limits)]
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
