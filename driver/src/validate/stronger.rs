//! Finds, for each function that a pass changes, the strongest variant on which the pass does the same work.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};

use waveproof_mir::{Function, Instr, Operand, Symbol};

use crate::judge::{Judge, JudgeError, PassSpec, Transformed, target_of};
use crate::llc::HANG;
use crate::strengthen::Recipe;

/// A strengthened function and what the pass made of it.
pub(super) struct Variant {
    pub before: Function,
    pub result: Transformed,
    /// How many of the instructions that the pass makes of the original it does not make of this one.
    missing: usize,
}

/// An instruction without its registers.
type Shape = (Symbol, Vec<(Discriminant<Operand>, Option<i64>)>);

fn shape(instr: &Instr) -> Shape {
    (instr.opcode, instr.explicit().iter().map(|operand| (discriminant(operand), operand.as_imm())).collect())
}

/// How many more instructions of each shape `after` has than `before`.
fn introduced(before: &Function, after: &Function) -> HashMap<Shape, usize> {
    let mut counts = HashMap::<Shape, usize>::new();
    for instr in after.instrs().filter(|instr| instr.opcode != "IMPLICIT_DEF" && instr.opcode != "KILL") {
        *counts.entry(shape(instr)).or_default() += 1;
    }
    for instr in before.instrs() {
        counts.entry(shape(instr)).and_modify(|count| *count = count.saturating_sub(1));
    }
    counts
}

struct Search<'a> {
    original: &'a Function,
    wanted: HashMap<Shape, usize>,
    tried: Vec<Function>,
    found: Vec<Variant>,
    is_over: bool,
}

/// Takes functions with what the pass made of them as written. Gives the variants of each that are valid and still
/// changed, those closest to the original rewrite first.
pub(super) fn variants(
    judge: &Judge,
    pass: &PassSpec,
    pairs: &[(&Function, &Function)],
    seed: u64,
) -> Result<Vec<Vec<Variant>>, JudgeError> {
    let start = |&(original, after)| Search {
        original,
        wanted: introduced(original, after),
        tried: Vec::new(),
        found: Vec::new(),
        is_over: false,
    };
    let mut searches: Vec<Search> = pairs.iter().map(start).collect();
    for recipe in Recipe::for_pass(pass) {
        let (mut open, mut candidates) = (Vec::new(), Vec::new());
        for search in searches.iter_mut().filter(|search| !search.is_over) {
            let candidate = recipe.apply(search.original, &target_of(search.original, judge.target()));
            if !search.tried.iter().chain([search.original]).any(|tried| tried.same_instructions(&candidate)) {
                open.push(search);
                candidates.push(candidate);
            }
        }
        let results = judge.transform(&candidates, seed)?;
        for ((search, before), result) in open.into_iter().zip(candidates).zip(results) {
            search.tried.push(before.clone());
            // Another variant would take as long.
            search.is_over = matches!(&result, Transformed::Crashed { reason } if reason == HANG);
            let Some(after) = result.after() else { continue };
            let made = introduced(&before, after);
            let lacking =
                |(shape, count): (&Shape, &usize)| count.saturating_sub(made.get(shape).copied().unwrap_or(0));
            // An added use can itself make the output invalid, so such a variant counts only if no other does.
            let missing = if matches!(result, Transformed::Changed(_)) {
                search.wanted.iter().map(lacking).sum()
            } else {
                usize::MAX
            };
            search.is_over = missing == 0;
            search.found.insert(
                search.found.partition_point(|found| found.missing <= missing),
                Variant { before, result, missing },
            );
        }
    }
    Ok(searches.into_iter().map(|search| search.found).collect())
}
