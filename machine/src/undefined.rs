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

/// An instruction's use of an undefined value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reread {
    pub undefined: Id,
    /// The instruction's first.
    pub result: Option<Id>,
}

/// A replay follows none of this.
#[derive(Default)]
pub(crate) struct Rereads {
    /// For each undefined value: how often instructions have computed with it.
    uses: FxHashMap<Id, usize>,
    /// Whether the instruction that is running does.
    computes: bool,
    /// See [`crate::Settings::rereads_differ`].
    pub differ: bool,
    /// The values that the running instruction has read.
    running: Vec<Id>,
    done: Vec<Reread>,
}

impl Rereads {
    pub fn note(&mut self, undefined: Id) {
        self.uses.entry(undefined).or_default();
    }

    pub fn end(&mut self, result: Option<Id>) {
        self.computes = false;
        self.done.extend(self.running.drain(..).map(|undefined| Reread { undefined, result }));
    }

    pub fn repeated(&self) -> Vec<Reread> {
        self.done.iter().copied().filter(|read| self.uses[&read.undefined] > 1).collect()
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
            if let Some(uses) = self.rereads.uses.get_mut(&piece.id()).filter(|_| self.rereads.computes) {
                *uses += 1;
                self.rereads.running.push(piece.id());
                if *uses > 1 && self.rereads.differ {
                    *piece = self.undefined_for(cell, Lanes::of(place.bank), piece.width());
                }
            }
        }
        pieces
    }
}
