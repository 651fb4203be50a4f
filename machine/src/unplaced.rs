//! Accesses through a descriptor that are taken for global ones only because nothing says otherwise.
//!
//! Scratch is known by a memory operand or by the descriptor's register. An access with neither may reach it all the
//! same, through a copy of the descriptor or with an index, and would then miss its stores.

use waveproof_isa::alias::{Claim, address_space};
use waveproof_isa::value::{Id, Space};
use waveproof_mir::Instr;

use crate::run::Machine;
use crate::{Result, Unsupported};

pub(crate) struct Unplaced<'d> {
    instr: &'d Instr,
    /// The first dword of its descriptor.
    base: Id,
    writes: bool,
}

impl<'d> Machine<'_, 'd> {
    pub(crate) fn note_unplaced(&mut self, instr: &'d Instr, writes: bool) {
        use address_space::{FLAT, PRIVATE};
        let is_elsewhere = |claim: &Claim| claim.address_space.is_some_and(|space| !matches!(space, FLAT | PRIVATE));
        if !self.settings.is_replay && !self.program.claims(instr).iter().any(is_elsewhere) {
            let base = self.opaque_descriptor(instr).first().copied();
            self.unplaced.extend(base.map(|base| Unplaced { instr, base, writes }));
        }
    }

    /// Asked when the run is over, since in a loop the access to scratch may stand later.
    pub(crate) fn refuse_unplaced_scratch(&self) -> Result<()> {
        let mut accesses = self.run.accesses.iter().chain(&self.run.slot_accesses);
        let is_written = accesses.any(|access| access.writes && access.space == Space::Private);
        let conflicts = |access: &&Unplaced| {
            (access.writes || is_written) && self.run.scratch_bases.iter().any(|(.., base)| base[0].id() == access.base)
        };
        match self.unplaced.iter().find(conflicts) {
            Some(access) => Err(Unsupported::new("another way into scratch memory").at(access.instr)),
            None => Ok(()),
        }
    }
}
