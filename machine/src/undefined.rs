//! Undefined dwords of virtual registers. LLVM comes to mark each use of one `undef`, so two reads need not agree.

use rustc_hash::FxHashMap;
use waveproof_isa::decode::{Effects, Kind};
use waveproof_isa::table;
use waveproof_isa::target::Target;
use waveproof_isa::value::Id;
use waveproof_mir::{Instr, Reg};

use crate::place::{Holder, Place};
use crate::wave::Wave;
use crate::{Lanes, Pieces};

/// A replay follows none of this.
#[derive(Default)]
pub(crate) struct Rereads {
    /// For each undefined value: whether an instruction has computed with it.
    is_used: FxHashMap<Id, bool>,
    /// Whether the instruction that is running does.
    pub computes: bool,
    /// See [`crate::Settings::rereads_differ`].
    pub differ: bool,
    pub count: usize,
}

impl Rereads {
    pub fn note(&mut self, undefined: Id) {
        self.is_used.entry(undefined).or_default();
    }

    /// A copy into a virtual register only hands the value on. One into a physical register fixes it.
    pub fn begin(&mut self, instr: &Instr, kind: Kind, target: &Target) {
        self.computes = match kind {
            Kind::Copy => instr.regs().next().is_some_and(|def| !matches!(def.reg, Reg::Virt(_))),
            Kind::Other(effects) => effects == Effects::None || table::lookup(instr.opcode, target).is_some(),
            _ => matches!(kind, Kind::Structured(_) | Kind::Indexed(_) | Kind::Lanes(_)),
        };
    }
}

impl<'d> Wave<'d> {
    /// Takes note of the undefined `pieces` that have been read from `place`, and renews those that are read again.
    pub fn reread(&mut self, place: Place, mut pieces: Pieces<'d>) -> Pieces<'d> {
        if self.is_replay || !matches!(place.holder, Holder::Virtual(_)) {
            return pieces;
        }
        for (piece, cell) in pieces.iter_mut().zip(place.cells()) {
            if !self.cells.is_written(cell) {
                self.rereads.note(piece.id());
            }
            let is_used = self.rereads.is_used.get_mut(&piece.id()).filter(|_| self.rereads.computes);
            if is_used.is_some_and(|is_used| std::mem::replace(is_used, true)) {
                self.rereads.count += 1;
                if self.rereads.differ {
                    *piece = self.undefined_for(cell, Lanes::of(place.bank), piece.width());
                }
            }
        }
        pieces
    }
}
