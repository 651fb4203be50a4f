//! The verdict on one function and its rewrite.

use std::borrow::Cow;

use waveproof_isa::alias::{Claim, IrModule};
use waveproof_isa::target::{Feature, Target};
use waveproof_isa::{legality, spelling};
use waveproof_mir::{Function, Instr, PhysReg, Reg};
pub(super) use waveproof_refine::is_same;
use waveproof_refine::{Duties, Outcome, Pair, Setting, Verdict};
use waveproof_search::Prover;

use super::Transformed;
use super::names::dangling;

/// What `check` says of a pair: the prover's verdict, or `unchanged`, or `invalid` by our own legality rules.
pub fn check_pair(prover: &mut Prover, before: &Function, after: &Function, target: &Target) -> Outcome {
    check_pair_of(prover, before, after, target, [None; 2])
}

/// The same, for functions whose memory operands refer to the IR of their files.
pub fn check_pair_of(
    prover: &mut Prover,
    before: &Function,
    after: &Function,
    target: &Target,
    [module, printed]: [Option<&IrModule>; 2],
) -> Outcome {
    let keeps_metadata = module.is_some_and(|module| printed.is_none_or(|printed| printed.has_metadata_of(module)));
    let duties = if keeps_metadata { Duties::KEEPS_METADATA } else { Duties::empty() };
    let outcome = prove(prover, before, after, Setting { target, module, duties });
    if let Some(instr) =
        printed.filter(|_| outcome.verdict.is_accepted()).and_then(|printed| redefined(after, module?, printed))
    {
        return Outcome::because(Verdict::Unknown, "the IR of the output says something else of a pointer").at(instr);
    }
    let modules = [module, printed.or(module)];
    if let Some(name) = outcome.verdict.is_accepted().then(|| dangling(before, after, modules)).flatten() {
        return Outcome::because(Verdict::Unknown, format!("the output names {name}, which may not be defined"));
    }
    let target = target_of(before, target);
    match illegality(after, &target) {
        Some(reason) if outcome.verdict != Verdict::Refuted && illegality(before, &target).is_none() => {
            Outcome::because(Verdict::Invalid, reason)
        }
        _ => outcome,
    }
}

/// An access whose memory operands mean something else in the output's own IR, which later passes will read.
fn redefined<'f>(after: &'f Function, module: &IrModule, printed: &IrModule) -> Option<&'f Instr> {
    let differs = |mem| Claim::of(mem, after, Some(module)) != Claim::of(mem, after, Some(printed));
    after.instrs().find(|instr| instr.mem.iter().any(differs))
}

/// The same, for translated IR and code that was compiled from it, which refers to `output_module`.
pub(crate) fn check_compiled(
    prover: &mut Prover,
    before: &Function,
    after: &Function,
    setting: Setting<'_>,
    output_module: Option<&IrModule>,
) -> Outcome {
    let outcome = prove_with(prover, before, after, setting, output_module);
    let is_finished = setting.duties.contains(Duties::FINISHES) && outcome.verdict != Verdict::Refuted;
    let reason = is_finished.then(|| illegality(after, &target_of(before, setting.target))).flatten();
    reason.map_or(outcome, |reason| Outcome::because(Verdict::Invalid, reason))
}

/// Why `function` is not valid MIR, as far as the opcode table can tell.
pub(super) fn illegality(function: &Function, target: &Target) -> Option<String> {
    let first = legality::violations(function, target).next();
    first
        .filter(|_| first_unknown(function, function, target).is_none())
        .map(|(instr, violation)| format!("{}: {violation}", instr.opcode))
}

pub(super) fn decide(prover: &mut Prover, before: &Function, result: &Transformed, setting: Setting<'_>) -> Outcome {
    match result {
        Transformed::Unchanged if setting.duties.contains(Duties::INSERTS_WAITS) => {
            prove(prover, before, before, setting)
        }
        Transformed::Unchanged => Outcome::new(Verdict::Unchanged),
        Transformed::Changed(after) => prove(prover, before, after, setting),
        Transformed::Invalid { after, reason } => (after.iter().map(|after| prove(prover, before, after, setting)))
            .find(|outcome| outcome.verdict == Verdict::Refuted)
            .unwrap_or_else(|| Outcome::because(Verdict::Invalid, reason)),
        Transformed::Crashed { reason } => Outcome::because(Verdict::Crashed, reason),
        Transformed::Rejected { reason } => Outcome::because(Verdict::Unsupported, format!("invalid input: {reason}")),
        Transformed::Declined { reason } => Outcome::because(Verdict::Unsupported, format!("llc: {reason}")),
    }
}

fn prove(prover: &mut Prover, before: &Function, after: &Function, setting: Setting<'_>) -> Outcome {
    prove_with(prover, before, after, setting, setting.module)
}

fn prove_with(
    prover: &mut Prover,
    before: &Function,
    after: &Function,
    setting: Setting<'_>,
    output_module: Option<&IrModule>,
) -> Outcome {
    let target = &target_of(before, setting.target);
    let is_same = is_same(before, after, target, setting.module);
    let unknown = first_unknown(before, after, target);
    if is_same && (unknown.is_some() || !setting.duties.contains(Duties::INSERTS_WAITS)) {
        return Outcome::new(Verdict::Unchanged);
    }
    if let Some(reason) = unknown {
        return Outcome::because(Verdict::Unsupported, reason);
    }
    let (before, after) = (as_llc_reads(before, after, target), as_llc_reads(after, after, target));
    match Pair::with_output_module(&before, &after, Setting { target, ..setting }, output_module) {
        Ok(pair) if !setting.duties.contains(Duties::TRANSLATES) && pair.is_unchanged() => {
            Outcome::new(Verdict::Unchanged)
        }
        Ok(pair) => prover.check_pair(&pair),
        Err(unsupported) => unsupported.into(),
    }
}

/// As [`is_same`], for what `llc` prints. From gfx12 there are no IEEE and DX10-clamp modes, and it does not print back what the
/// input says of them.
pub(super) fn is_reprinted(before: &Function, after: &Function, target: &Target, module: Option<&IrModule>) -> bool {
    let modes = |function: &Function| {
        let mode = function.info.as_ref().map(|info| info.mode).unwrap_or_default();
        (mode.ieee, mode.dx10_clamp)
    };
    let mut after = Cow::Borrowed(after);
    if target.has(Feature::GFX12)
        && modes(before) != modes(&after)
        && let Some(info) = &mut after.to_mut().info
    {
        (info.mode.ieee, info.mode.dx10_clamp) = modes(before);
    }
    is_same(before, &after, target, module)
}

pub(crate) fn target_of(function: &Function, target: &Target) -> Target {
    target.of_function(function)
}

/// What a newer release has put into the pair that may change its meaning.
fn first_unknown(before: &Function, after: &Function, target: &Target) -> Option<String> {
    let cpu = target.cpu().filter(|_| !target.is_modelled()).map(|cpu| format!("the CPU {cpu} is not modelled"));
    cpu.or_else(|| before.first_unknown()).or_else(|| after.first_unknown())
}

/// With its intrinsics spelled as the instructions that `output` may have for them.
fn as_llc_reads<'a>(function: &'a Function, output: &Function, target: &Target) -> Cow<'a, Function> {
    let mut operands = function.instrs().flat_map(|instr| instr.regs());
    let mut function = spelling::spelled(function, output, target).map_or(Cow::Borrowed(function), Cow::Owned);
    if target.wave_size() == 32
        && operands.any(|operand| operand.is_implicit() && operand.reg == Reg::Phys(PhysReg::VCC))
    {
        function.to_mut().narrow_implicit_vcc();
    }
    function
}
