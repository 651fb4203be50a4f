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
    let first = legality::violations(function, target).next();
    first
        .filter(|_| first_unknown(function, function, target).is_none())
        .map(|(instr, violation)| format!("{}: {violation}", instr.opcode))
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
    if let Some(reason) = first_unknown(before, after, &target) {
        return Outcome::because(Verdict::Unsupported, reason);
    }
    prover.check(&as_llc_reads(before, &target), &as_llc_reads(after, &target), &target)
}

pub(crate) fn target_of(function: &Function, target: &Target) -> Target {
    target.of_function(function)
}

/// What a newer release has put into the pair that may change its meaning.
fn first_unknown(before: &Function, after: &Function, target: &Target) -> Option<String> {
    let cpu = target.cpu().filter(|_| !target.is_modelled()).map(|cpu| format!("the CPU {cpu} is not modelled"));
    cpu.or_else(|| before.first_unknown()).or_else(|| after.first_unknown())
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
