//! The verdict on one function and its rewrite.

use std::borrow::Cow;

use waveproof_isa::legality;
use waveproof_isa::target::Target;
use waveproof_mir::{Function, PhysReg, Reg};
use waveproof_smt::{Outcome, Prover, Verdict};

use super::Transformed;

/// What `check` says of a pair: the prover's verdict, or `unchanged`, or `invalid` by our own legality rules.
pub fn check_pair(prover: &mut Prover, before: &Function, after: &Function, target: &Target) -> Outcome {
    if before.same_instructions(after) {
        return Outcome::new(Verdict::Unchanged);
    }
    let outcome = prove(prover, before, after, target);
    let target = target_of(before, target);
    match illegality(after, &target) {
        Some(reason) if outcome.verdict != Verdict::Refuted && illegality(before, &target).is_none() => {
            Outcome::because(Verdict::Invalid, reason)
        }
        _ => outcome,
    }
}

/// Why `function` is not valid MIR, as far as the opcode table can tell.
pub(super) fn illegality(function: &Function, target: &Target) -> Option<String> {
    legality::violations(function, target).next().map(|(instr, violation)| format!("{}: {violation}", instr.opcode))
}

pub(super) fn decide(prover: &mut Prover, before: &Function, result: &Transformed, target: &Target) -> Outcome {
    match result {
        Transformed::Unchanged => Outcome::new(Verdict::Unchanged),
        Transformed::Changed(after) => prove(prover, before, after, target),
        Transformed::Invalid { after, reason } => (after.iter().map(|after| prove(prover, before, after, target)))
            .find(|outcome| outcome.verdict == Verdict::Refuted)
            .unwrap_or_else(|| Outcome::because(Verdict::Invalid, reason)),
        Transformed::Crashed { reason } => Outcome::because(Verdict::Crashed, reason),
        Transformed::Rejected { reason } => Outcome::because(Verdict::Unsupported, format!("invalid input: {reason}")),
        Transformed::Declined { reason } => Outcome::because(Verdict::Unsupported, format!("llc: {reason}")),
    }
}

fn prove(prover: &mut Prover, before: &Function, after: &Function, target: &Target) -> Outcome {
    let target = target_of(before, target);
    prover.check(&as_llc_reads(before, &target), &as_llc_reads(after, &target), &target)
}

/// As in `llc`, a function's own CPU wins over the command line's, and the command line's features come last.
pub(crate) fn target_of(function: &Function, target: &Target) -> Target {
    let attribute = |key| function.ir.as_ref()?.attributes.get(key).map(String::as_str);
    let (cpu, features) = (attribute("target-cpu").or(target.cpu()), attribute("target-features").unwrap_or(""));
    if cpu == target.cpu() && (features.is_empty() || features == target.mattr()) {
        return target.clone();
    }
    let Ok(own) = Target::new(target.mtriple(), cpu, features) else { return target.clone() };
    let own = own.with_features(target.mattr());
    target.release().map_or(own.clone(), |release| own.with_release(release))
}

fn as_llc_reads<'a>(function: &'a Function, target: &Target) -> Cow<'a, Function> {
    let mut operands = function.instrs().flat_map(|instr| instr.regs());
    let mut function = Cow::Borrowed(function);
    if target.wave_size() == 32
        && operands.any(|operand| operand.is_implicit() && operand.reg == Reg::Phys(PhysReg::VCC))
    {
        function.to_mut().narrow_implicit_vcc();
    }
    function
}
