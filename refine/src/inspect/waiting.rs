//! Doubts about waits, where [`crate::waits`] cannot follow the counters or what they guard.

use rustc_hash::FxHashMap;
use waveproof_isa::decode::{self, Effects, Inert, Kind, Part};
use waveproof_mir::{Function, Instr, Operand, Symbol};

use crate::{Duties, Outcome, Pair, Side, Verdict, waits};

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    early_wait(pair).or_else(|| overtaking(pair)).or_else(|| wait_for_assembly(pair))
}

fn overtaking(pair: &Pair<'_>) -> Option<Outcome> {
    let early = waits::overtaking(pair.function(Side::Before), pair.function(Side::After), pair.target)?;
    Some(Outcome::because(Verdict::Unknown, "an access may be in flight where the input had waited").at(early))
}

/// While there are virtual registers the counters are not followed. A wait is then the source program's own, and has to
/// keep its place among the transfers that no register shows.
fn early_wait(pair: &Pair<'_>) -> Option<Outcome> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let is_wait = |instr: &&Instr| Kind::of(instr.opcode) == Kind::Inert(Inert::Wait);
    let wait = before.instrs().find(is_wait)?;
    let is_virtual = before.has_virtual_registers() || after.has_virtual_registers();
    let timeline = |function: &Function| {
        let mut moments = Vec::from_iter(function.instrs().filter_map(|instr| match Kind::of(instr.opcode) {
            Kind::Inert(Inert::Wait) => {
                Some((instr.opcode.as_str(), instr.explicit().last().and_then(Operand::as_imm)))
            }
            Kind::Other(Effects::LaneMemory | Effects::Signal) | Kind::InlineAsm => Some(("an effect", None)),
            Kind::Memory(op) if op.writes() => Some(("an effect", None)),
            _ => None,
        }));
        // Stores may be merged.
        moments.dedup();
        moments
    };
    (is_virtual && timeline(before) != timeline(after))
        .then(|| Outcome::because(Verdict::Unknown, "a wait changes before register allocation").at(wait))
}

/// What inline assembly puts in flight or needs to be complete is not known. So each wait has to stay behind the same
/// assembly, and may not sink below a use of what that gives.
fn wait_for_assembly(pair: &Pair<'_>) -> Option<Outcome> {
    let assembly = pair.function(Side::Before).instrs().find(|instr| Kind::of(instr.opcode) == Kind::InlineAsm)?;
    (!pair.duties.contains(Duties::INSERTS_WAITS)).then_some(())?;
    let [old, new] = [Side::Before, Side::After].map(|side| Timeline::of(pair.function(side)));
    // For each number of the input's waits, how many of the output's make up for those that no pass may drop.
    let (mut due, mut kept) = (vec![0], new.waits.iter().zip(1..));
    for wait in &old.waits {
        let Some((_, count)) = kept.find(|(new, _)| *new == wait) else { break };
        due.push(if wait.0.ends_with("_soft") { due[due.len() - 1] } else { count });
    }
    let is_early =
        |(piece, count): (&usize, &usize)| *count < due[*old.first_uses.get(piece).unwrap_or(&old.waits.len())];
    (due.len() <= old.waits.len() || new.first_uses.iter().any(is_early))
        .then(|| Outcome::because(Verdict::Unknown, "a wait is lost in a function with inline assembly").at(assembly))
}

/// Pieces of assembly go by their rank among those with effects.
#[derive(Default)]
struct Timeline {
    /// The opcode and the counts of each, and how many pieces come before it.
    waits: Vec<(Symbol, Option<Operand>, usize)>,
    /// For a piece, how many waits come before the first instruction that names one of its results.
    first_uses: FxHashMap<usize, usize>,
}

impl Timeline {
    fn of(function: &Function) -> Timeline {
        let (mut timeline, mut sources, mut pieces) = (Timeline::default(), FxHashMap::default(), 0);
        for instr in function.instrs() {
            let halves = |reg| Part::of(reg, function).into_iter().flat_map(Part::halves);
            let regs = || instr.explicit().iter().filter_map(Operand::as_reg);
            match Kind::of(instr.opcode) {
                Kind::Inert(Inert::Wait) => {
                    timeline.waits.push((instr.opcode, instr.explicit().last().cloned(), pieces))
                }
                Kind::InlineAsm if decode::asm_has_effects(instr) => {
                    sources.extend(regs().filter(|def| def.is_def()).flat_map(halves).map(|half| (half, pieces)));
                    pieces += 1;
                }
                _ => {
                    for piece in regs().flat_map(halves).filter_map(|half| sources.get(&half)) {
                        timeline.first_uses.entry(*piece).or_insert(timeline.waits.len());
                    }
                }
            }
        }
        timeline
    }
}
