//! Accesses that are taken for global ones only because nothing says otherwise.
//!
//! Scratch is known by a memory operand or by the descriptor's register. An access with neither may reach it all the
//! same, through an address that is computed from its base or with an index, and would then miss its stores.

use rustc_hash::FxHashSet;
use waveproof_isa::alias::Claim;
use waveproof_isa::value::{Id, Space};
use waveproof_mir::Instr;

use crate::run::Machine;
use crate::{Result, Unsupported};

pub(crate) struct Unplaced<'d> {
    instr: &'d Instr,
    /// Its address, or the first dword of its descriptor.
    base: Id,
    writes: bool,
}

impl<'d> Machine<'_, 'd> {
    /// For an opaque access.
    pub(crate) fn note_unplaced(&mut self, instr: &'d Instr, writes: bool) {
        if let Some(&base) = self.opaque_descriptor(instr).first() {
            self.note_base(instr, writes, base);
        }
    }

    pub(crate) fn note_base(&mut self, instr: &'d Instr, writes: bool, base: Id) {
        if !self.settings.is_replay && !self.program.claims(instr).iter().any(Claim::is_off_the_stack) {
            self.unplaced.push(Unplaced { instr, base, writes });
        }
    }

    /// Asked when the run is over, since in a loop the access to scratch may stand later.
    pub(crate) fn refuse_unplaced_scratch(&self) -> Result<()> {
        let mut accesses = self.run.accesses.iter().chain(&self.run.slot_accesses);
        let is_written = accesses.any(|access| access.writes && access.space == Space::Private);
        let suspects = Vec::from_iter(self.unplaced.iter().filter(|access| access.writes || is_written));
        let (domain, bases) = (self.wave.domain, self.run.scratch_bases.iter().map(|(.., base)| base));
        let mut scratch = FxHashSet::from_iter(bases.clone().map(|base| base[0].id()));
        scratch.extend(domain.sources(Vec::from_iter(bases.flat_map(|base| base.iter().take(2)).map(|it| it.id()))));
        let reach_scratch = |count: usize| {
            let bases = Vec::from_iter(suspects[..count].iter().map(|access| access.base));
            bases.iter().any(|base| scratch.contains(base))
                || domain.sources(bases).iter().any(|id| scratch.contains(id))
        };
        if scratch.is_empty() || !reach_scratch(suspects.len()) {
            return Ok(());
        }
        let first = Vec::from_iter(1..suspects.len()).partition_point(|&count| !reach_scratch(count));
        Err(Unsupported::new("another way into scratch memory").at(suspects[first].instr))
    }
}
