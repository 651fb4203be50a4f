//! What is particular to a pair whose input is generic MIR.
//!
//! The output is then no rewrite of the input's instructions, so nothing is compared as text. Events and values are
//! compared as for any pair. [`entry`] says what the hardware gives a wave, [`accesses`] holds the output's accesses
//! against the input's, and [`doubts`] lists where a difference may be one that LLVM is entitled to.

mod accesses;
mod addresses;
pub(crate) mod doubts;
mod entry;
mod forms;

pub(crate) use accesses::inherited;
pub use addresses::Aligner;
pub(crate) use addresses::{Readdressed, readdress};
pub(crate) use entry::counterparts;

use waveproof_isa::decode::{Effects, Kind};
use waveproof_isa::table;
use waveproof_machine::Program;
use waveproof_mir::{Function, Instr, InstrFlags};
use waveproof_smt::graph::{TRUE, Traits};

use crate::{Duties, Obligations, Outcome, Pair, Runs, Side, Verdict};

/// The flags that allow later passes another result, and that give no poison.
const LICENCES: InstrFlags =
    InstrFlags::CONTRACT.union(InstrFlags::REASSOC).union(InstrFlags::AFN).union(InstrFlags::ARCP);

/// What the text says against the output, beyond the rules that any function keeps.
pub(crate) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let unknown = |reason: &str| Outcome::because(Verdict::Unknown, reason);
    let is_entry = |function: &Function| function.info.as_ref().is_some_and(|info| info.is_entry_function);

    if is_entry(before) != is_entry(after) {
        return Some(unknown("the header says otherwise whether it is an entry function"));
    } else if doubts::has_other_shader_inputs(pair) {
        return Some(unknown("a pixel shader is given other inputs"));
    } else if let Some(reason) = entry::doubt(pair).or_else(|| unread_demand(pair)) {
        return Some(unknown(reason));
    } else if let Some(fence) = unmarked_fence(pair) {
        return Some(unknown("a fence that the output's text does not show").at(fence));
    } else if pair.duties.contains(Duties::FINISHES) {
        return None;
    }
    let given = before.instrs().fold(InstrFlags::empty(), |all, instr| all | pair.programs[0].flags(instr));
    let is_licensed = |instr: &&Instr| !given.contains(instr.flags & LICENCES);
    let licensed = after.instrs().find(is_licensed).filter(|_| !pair.duties.contains(Duties::TRANSLATES));
    let lapse = (!pair.programs[1].lapses.is_empty() && pair.programs[1].is_generic)
        .then(|| unknown("a generic register is read after it was given up"));
    licensed.map(|instr| unknown("a new fast-math flag").at(instr)).or(lapse)
}

/// What the IR asks of machine code, and the translation does not show.
fn unread_demand(pair: &Pair<'_>) -> Option<&'static str> {
    let facts = pair.programs[0].facts.filter(|_| !pair.programs[1].is_generic)?;
    let mut attributes = pair.function(Side::Before).ir.iter().flat_map(|ir| &ir.attributes);
    let is_dynamic = attributes.any(|(key, value)| key.starts_with("denormal-fp-math") && value.contains("dynamic"));
    (facts.has_delicate_atomic.then_some("an atomic update that its one instruction may not be enough for"))
        .or((is_dynamic || facts.rounds_dynamically).then_some("the float mode is not known until the function runs"))
}

/// Once fences are lowered nothing stands for them. One beside a barrier needs nothing: no access passes that.
fn unmarked_fence<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    pair.duties.contains(Duties::LOWERS_MEMORY_MODEL).then_some(())?;
    let program: &Program = &pair.programs[0];
    let is_fence = |instr: &Instr| Kind::of(instr.opcode) == Kind::Other(Effects::Fence);
    let acts = |instr: &&Instr| match Kind::of(instr.opcode) {
        Kind::Generic => !instr.mem.is_empty(),
        Kind::Other(effects) => effects != Effects::None && table::lookup(instr.opcode, pair.target).is_none(),
        kind => matches!(kind, Kind::Memory(_) | Kind::Call | Kind::InlineAsm),
    };
    let is_barrier = |instr: Option<&&Instr>| instr.is_some_and(|instr| instr.opcode.contains("BARRIER"));
    program.function.blocks.iter().find_map(|block| {
        let actions = Vec::from_iter(block.instrs.iter().filter(acts));
        let is_alone = |&(at, instr): &(usize, &&Instr)| {
            is_fence(instr) && !is_barrier(actions[..at].last()) && !is_barrier(actions.get(at + 1))
        };
        actions.iter().enumerate().find(is_alone).map(|(_, instr)| *instr)
    })
}

impl<'d> Obligations<'d> {
    /// The input's undefined behaviour frees the output, which may have no other.
    pub(crate) fn definedness(&mut self, runs: &Runs<'_, 'd>) {
        let [before, after] = [Side::Before, Side::After].map(|side| &runs.of(side).definedness);
        let certain = before.iter().filter(|defined| defined.is_certain).map(|defined| defined.holds.id());
        for holds in certain.filter(|id| !self.graph.terms().has(*id, Traits::CHOICE | Traits::POISON)) {
            if !self.requirements.contains(&holds) {
                self.requirements.push(holds);
            }
        }
        self.source = ("undefined behaviour", None);
        for holds in after.iter().map(|defined| defined.holds.id()) {
            if before.iter().all(|theirs| theirs.holds.id() != holds) {
                self.push(TRUE, TRUE, holds);
            }
        }
    }
}
