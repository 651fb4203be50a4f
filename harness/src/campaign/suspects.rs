//! Foresees which functions a pass will make invalid. Each of those would end a run of `llc`'s verifier, so the suspects
//! are screened first. A wrong guess costs time, and changes no result.

use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_driver::judge::{JudgeError, Transformed};
use waveproof_mir::{Function, Instr, Symbol};

use crate::trial::Trial;

/// To screen so many functions costs as much as one invalid output that ends a run.
const ODDS: u64 = 300;

/// What a rewrite is likely to ask of an instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Look {
    opcode: Symbol,
    /// A bit for each operand.
    constants: u64,
    repeats_operand: bool,
}

impl Look {
    fn of(instr: &Instr) -> Look {
        let operands = instr.explicit();
        Look {
            opcode: instr.opcode,
            constants: operands.iter().fold(0, |bits, operand| bits << 1 | u64::from(operand.as_imm().is_some())),
            repeats_operand: operands.windows(2).any(|pair| pair[0] == pair[1]),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Record {
    /// Those that have had the look.
    functions: u64,
    /// Those whose invalid output was put down to it.
    invalid: u64,
}

/// For one pass on one CPU.
#[derive(Default)]
pub(super) struct Suspects(Mutex<FxHashMap<Look, Record>>);

impl Suspects {
    /// As [`Trial::transform`], but our own rules judge the outputs too.
    pub fn transform(&self, trial: &Trial, functions: &[Function]) -> Result<Vec<Transformed>, JudgeError> {
        let pick = |places: &[usize]| Vec::from_iter(places.iter().map(|&at| functions[at].clone()));
        let (mut results, suspects) = (vec![None; functions.len()], self.among(functions));
        for (&at, result) in suspects.iter().zip(trial.screen(&pick(&suspects))?) {
            results[at] = Some(result).filter(|result| !matches!(result, Transformed::Changed(_)));
        }
        let rest = Vec::from_iter((0..functions.len()).filter(|&at| results[at].is_none()));
        for (&at, result) in rest.iter().zip(trial.transform(&pick(&rest))?) {
            results[at] = Some(trial.by_own_rules(&functions[at], result));
        }
        let results = Vec::from_iter(results.into_iter().flatten());
        self.learn(trial, functions, &results);
        Ok(results)
    }

    /// Their places. With nothing to go by, that is all of them.
    fn among(&self, functions: &[Function]) -> Vec<usize> {
        let records = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let guilty = FxHashSet::from_iter(records.iter().filter(|(_, it)| it.invalid > 0).map(|(look, _)| look.opcode));
        // The other looks of such an opcode start as if they had failed once.
        let is_risky = |look: Look| {
            let record = || records.get(&look).copied().unwrap_or_default();
            guilty.contains(&look.opcode) && record().invalid.max(1) * ODDS > record().functions
        };
        let is_suspect = |&at: &usize| records.is_empty() || functions[at].instrs().map(Look::of).any(is_risky);
        (0..functions.len()).filter(is_suspect).collect()
    }

    fn learn(&self, trial: &Trial, functions: &[Function], results: &[Transformed]) {
        let mut records = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for function in functions {
            for look in FxHashSet::from_iter(function.instrs().map(Look::of)) {
                records.entry(look).or_default().functions += 1;
            }
        }
        for (before, result) in functions.iter().zip(results) {
            let Transformed::Invalid { after: Some(after), .. } = result else { continue };
            let is_kept =
                |instr: &Instr| after.instrs().any(|it| (it.opcode, &it.operands) == (instr.opcode, &instr.operands));
            let rewritten = before.instrs().filter(|instr| !is_kept(instr));
            let rarity = |look: &Look| records[look].functions / (records[look].invalid + 1);
            let result = |instr: &Instr| instr.regs().find(|it| it.is_def()).map(|def| def.reg);
            let faulty = trial.violation(after).and_then(|(instr, _)| result(instr));
            let merit = |instr: &&Instr| (result(instr) != faulty, rarity(&Look::of(instr)));
            if let Some(look) = rewritten.min_by_key(merit).map(Look::of) {
                records.entry(look).or_default().invalid += 1;
            }
        }
    }
}
