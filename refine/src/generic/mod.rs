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
pub(crate) mod licences;
mod ordering;
mod policy;
mod variables;

pub(crate) use accesses::inherited;
pub use addresses::Aligner;
pub(crate) use addresses::{Readdressed, readdress};
pub(crate) use entry::counterparts;

use waveproof_isa::facts::Scope;
use waveproof_isa::target::{Feature, Target};
use waveproof_smt::graph::{TRUE, Traits};

use crate::{Duties, Obligations, Outcome, Pair, Runs, Side, Verdict};

/// What the text says against the output, beyond the rules that any function keeps.
pub(crate) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let unknown = |reason: &str| Outcome::because(Verdict::Unknown, reason);

    if doubts::has_other_shader_inputs(pair) {
        return Some(unknown("a pixel shader is given other inputs"));
    } else if let Some(reason) = entry::doubt(pair).or_else(|| unread_demand(pair)) {
        return Some(unknown(reason));
    } else if let Some(objection) = ordering::objection(pair) {
        return Some(objection);
    } else if pair.duties.contains(Duties::FINISHES) {
        return None;
    }
    let lapse = (!pair.programs[1].lapses.is_empty() && pair.programs[1].is_generic)
        .then(|| unknown("a generic register is read after it was given up"));
    licences::objection(pair).or(lapse)
}

/// What the IR asks of machine code, and the translation does not show.
fn unread_demand(pair: &Pair<'_>) -> Option<&'static str> {
    let facts = pair.programs[0].facts.filter(|_| !pair.programs[1].is_generic)?;
    let mut attributes = pair.function(Side::Before).ir.iter().flat_map(|ir| &ir.attributes);
    let is_dynamic = attributes.any(|(key, value)| key.starts_with("denormal-fp-math") && value.contains("dynamic"));
    let is_delicate = facts.has_delicate_atomic || facts.remote_update.is_some_and(|it| needs_loop(it, pair.target));
    (is_delicate.then_some("an atomic update that its one instruction may not be enough for"))
        .or((is_dynamic || facts.rounds_dynamically).then_some("the float mode is not known until the function runs"))
}

/// Whether LLVM makes a loop of an integer update that may be of remote memory, as it does from release 22.
fn needs_loop(scope: Scope, target: &Target) -> bool {
    let is_native = target.has(Feature::GFX1250)
        || (scope == Scope::Agent && (target.has(Feature::GFX940) || target.has(Feature::GFX12)));
    !is_native && target.release().is_none_or(|release| release >= 22)
}

impl<'d> Obligations<'d> {
    /// The input's undefined behaviour frees the output, which may have no other.
    pub(crate) fn definedness(&mut self, runs: &Runs<'_, 'd>) {
        let [before, after] = [Side::Before, Side::After].map(|side| &runs.of(side).definedness);
        let certain = before.iter().filter(|defined| defined.is_certain).map(|defined| defined.holds.id());
        for holds in certain.filter(|id| !self.graph.terms().has(*id, Traits::CHOICE | Traits::POISON)) {
            if !self.requirements.contains(&holds) {
                self.requirements.insert(0, holds);
                self.places.insert(0, 0);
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
