//! What the text of a pair says against the output, without running it.
//!
//! Every part of a function is accounted for in one of four ways.
//!
//! | Part | Account |
//! |---|---|
//! | Opcodes, operands, register classes, the float mode, poison flags, `undef`, `killed`, `dead`, implicit defs, live-ins | The machine gives them a meaning |
//! | Memory operands, cache bits | Checked against the input's, in `accesses`, and here for opaque instructions |
//! | Successors, bundle headers, ties, early clobbers, required implicit operands, offset fields, spill slots, other instruction flags, waits, the header | Checked here |
//! | Names, debug information, block attributes, branch probabilities, `renamable`, `internal`, allocation hints, the function's own list of live-ins, scheduling hints, the header keys that [`header`] lists | Harmless |
//!
//! A rule that the input already breaks is not held against the output.

mod assembly;
mod header;
mod rules;
mod sameness;

pub use sameness::is_identical;
pub(crate) use sameness::{has_same_meaning, has_waits_alone_changed};
use waveproof_isa::alias::Claim;
use waveproof_isa::decode::{self, Effects, Kind};
use waveproof_isa::table;
use waveproof_mir::{Instr, InstrFlags, Symbol};

use crate::{Duties, Outcome, Pair, Side, Verdict, waits};

/// The gravest: `invalid` before `unknown`.
pub(crate) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let [before, after] = &pair.programs;
    let broken = rules::ALL.iter().find_map(|rule| {
        let (instr, reason) = rule(after)?;
        rule(before).is_none().then(|| Outcome::because(Verdict::Invalid, reason).at(instr))
    });
    let undeclared = after.undeclared_use().filter(|_| pair.heeds_liveins()).map(|(instr, _)| {
        Outcome::because(Verdict::Invalid, "a register is read that is neither defined nor live into its block")
            .at(instr)
    });
    let wait =
        waits::compare(before.function, after.function, pair.target, pair.duties.contains(Duties::INSERTS_WAITS)).map(
            |fault| {
                let outcome = Outcome::because(
                    if fault.is_alarm() { Verdict::Invalid } else { Verdict::Unknown },
                    fault.reason.to_string(),
                );
                outcome.at(fault.message)
            },
        );
    let all = [
        broken,
        undeclared,
        wait,
        lost_successor(pair),
        header::objection(pair),
        assembly::objection(pair),
        new_flag(pair),
        opaque_promise(pair),
        reordered(pair),
    ];
    all.into_iter().flatten().min_by_key(|objection| objection.verdict != Verdict::Invalid)
}

/// A block that ends without a branch and lists no successor is taken never to be left.
fn lost_successor(pair: &Pair<'_>) -> Option<Outcome> {
    let dead_ends = |side: Side| {
        let program = &pair.programs[side as usize];
        let blocks = program.function.blocks.iter().enumerate().rev().skip(1);
        blocks
            .filter(|(index, block)| {
                program.graph.fallthrough[*index].is_none()
                    && !block.instrs.iter().any(|instr| Kind::of(instr.opcode).ends_block())
            })
            .map(|(_, block)| block)
            .collect::<Vec<_>>()
    };
    let ends_openly = pair
        .function(Side::Before)
        .blocks
        .last()
        .is_some_and(|last| !last.instrs.iter().any(|instr| Kind::of(instr.opcode).ends_block()));
    let block = *dead_ends(Side::After).first().filter(|_| !ends_openly && dead_ends(Side::Before).is_empty())?;
    let outcome = Outcome::because(Verdict::Invalid, "a block falls through to one that is not its successor");
    Some(block.instrs.last().map_or(outcome.clone(), |last| outcome.at(last)))
}

/// A flag is a promise even where the machine gives it no meaning. A pass may copy one, and may not make one up.
fn new_flag(pair: &Pair<'_>) -> Option<Outcome> {
    const HARMLESS: InstrFlags = (InstrFlags::FRAME_SETUP.union(InstrFlags::FRAME_DESTROY))
        .union(InstrFlags::NOMERGE.union(InstrFlags::UNPREDICTABLE));
    let operation =
        |instr: &Instr| table::lookup(instr.opcode, pair.target).map_or(instr.opcode, |form| Symbol::from(form.base()));
    let mut flagged = pair.function(Side::After).instrs().filter(|instr| !(instr.flags - HARMLESS).is_empty());
    let mut seen = rustc_hash::FxHashSet::default();
    flagged.find_map(|instr| {
        let name = operation(instr);
        let (flag_name, _) = (instr.flags - HARMLESS)
            .iter_names()
            .filter(|(_, flag)| seen.insert((*flag, name)))
            .find(|(_, flag)| {
                let count = |side, has| {
                    pair.function(side)
                        .instrs()
                        .filter(|other| other.flags.contains(*flag) == has && operation(other) == name)
                        .count()
                };
                let total = |side| pair.function(side).instrs().filter(|other| other.flags.contains(*flag)).count();
                let is_modelled = table::lookup(instr.opcode, pair.target).is_some_and(|form| form.heeds(*flag));
                let is_gained = || {
                    count(Side::After, true) > count(Side::Before, true)
                        && count(Side::After, false) < count(Side::Before, false)
                };
                !is_modelled && (total(Side::Before) == 0 || is_gained())
            })?;
        Some(Outcome::because(Verdict::Unknown, format!("a new flag {}", flag_name.to_lowercase())).at(instr))
    })
}

/// The addresses of an opaque access are not known, so its promises are held against all those of its kind.
fn opaque_promise(pair: &Pair<'_>) -> Option<Outcome> {
    let of = |side: Side| {
        let program = &pair.programs[side as usize];
        let opaque = program
            .function
            .instrs()
            .filter(|instr| !instr.mem.is_empty() && matches!(Kind::of(instr.opcode), Kind::Other(_)));
        opaque
            .flat_map(move |instr| program.claims(instr).iter().map(|claim| (instr, claim.clone())).collect::<Vec<_>>())
    };
    let given: Vec<_> = of(Side::Before).map(|(_, claim)| claim).collect();
    let promises: [fn(&Claim) -> bool; 2] = [|claim| claim.is_constant, |claim| claim.is_dereferenceable];
    let gained = promises.map(|promise| {
        let count = |side, has| of(side).filter(|(_, claim)| promise(claim) == has).count();
        count(Side::After, true) > count(Side::Before, true) && count(Side::After, false) < count(Side::Before, false)
    });
    let (instr, _) = of(Side::After).find(|(_, claim)| {
        promises.iter().zip(gained).any(|(promise, is_gained)| is_gained && promise(claim))
            || !given.iter().any(|given| {
                (given.is_constant || !claim.is_constant)
                    && (given.is_dereferenceable || !claim.is_dereferenceable)
                    && (given.ordering, given.scope) == (claim.ordering, claim.scope)
                    && (given.base == claim.base
                        || matches!(
                            claim.base,
                            waveproof_isa::alias::Base::None | waveproof_isa::alias::Base::Constant
                        ))
                    && claim.notes.iter().all(|(kind, _)| given.note(kind).is_some())
            })
    })?;
    Some(
        Outcome::because(Verdict::Unknown, "an opaque access has a memory operand that none of the input has")
            .at(instr),
    )
}

/// While fences are lowered nothing stands for them, so no access or barrier may move.
fn reordered(pair: &Pair<'_>) -> Option<Outcome> {
    let touches_memory = |instr: &&Instr| match Kind::of(instr.opcode) {
        Kind::Other(_) if table::lookup(instr.opcode, pair.target).is_some() => false,
Kind::Other(effects) => !matches!(effects, Effects::None | Effects::Fence | Effects::Cache | Effects::Priority),
        kind => matches!(kind, Kind::Memory(_) | Kind::Call | Kind::InlineAsm),
    };
    let accesses = |side| pair.function(side).instrs().filter(touches_memory);
    let key =
        |instr: &Instr| (decode::operation(instr.opcode), Vec::from_iter(instr.regs().map(|operand| operand.reg)));
    pair.duties.contains(Duties::LOWERS_MEMORY_MODEL).then_some(())?;
    let is_fence = |instr: &Instr| matches!(Kind::of(instr.opcode), Kind::Other(Effects::Fence | Effects::Cache));
    let (_, moved) =
        accesses(Side::Before).zip(accesses(Side::After)).find(|(ours, theirs)| key(ours) != key(theirs))?;
    pair.function(Side::Before)
        .instrs()
        .any(is_fence)
        .then(|| Outcome::because(Verdict::Unknown, "an access moves while fences are lowered").at(moved))
}
