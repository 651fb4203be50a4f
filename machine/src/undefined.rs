//! Undefined dwords of virtual registers. LLVM comes to mark each use of one `undef`, so two reads need not agree.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use waveproof_isa::decode::{self, Effects, Kind};
use waveproof_isa::table;
use waveproof_isa::target::Target;
use waveproof_isa::value::{Id, Val};
use waveproof_mir::{Instr, Reg, RegOperand};

use crate::place::{Holder, Place};
use crate::wave::{SCC, Wave};
use crate::{Lanes, Pieces, Result};

/// An instruction's use of an undefined value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reread {
    pub undefined: Id,
    /// The instruction's first.
    pub result: Option<Id>,
    /// It is a part of an address, and has no result of its own.
    pub is_address: bool,
}

/// An instruction that computes with several dwords.
#[derive(PartialEq, Eq, Hash)]
pub struct Combination {
    pub sources: SmallVec<[Id; 4]>,
    pub result: Option<Id>,
}

/// Where a run may count on two reads to agree.
#[derive(Default)]
pub struct Repeats {
    /// Of the values that are read more than once.
    pub reads: Vec<Reread>,
    /// From the first repeated read on. Conditions count from the start.
    pub combinations: Vec<Combination>,
    /// The data of all stores.
    pub stored: Vec<Id>,
    /// For each access whose address has one of those values: how many accesses come before it, and the value.
    pub addresses: Vec<(usize, Id)>,
}

/// A replay follows none of this.
#[derive(Default)]
pub(crate) struct Rereads {
    /// For each undefined value: how often instructions have computed with it.
    uses: FxHashMap<Id, usize>,
    /// The undefined value that a dword or a half was copied from, whatever its inactive lanes hold.
    origins: FxHashMap<Id, Id>,
    /// Whether the instruction that is running computes with what it reads.
    computes: bool,
    /// See [`crate::Settings::rereads_differ`].
    pub differ: bool,
    has_repeated: bool,
    accesses: usize,
    /// The undefined values that the running instruction has read.
    running: Vec<Id>,
    /// All that it has read.
    sources: SmallVec<[Id; 4]>,
    found: Repeats,
}

impl Rereads {
    pub fn note(&mut self, undefined: Id) {
        self.uses.entry(undefined).or_default();
    }

    fn origin(&self, value: Id) -> Option<Id> {
        self.uses.contains_key(&value).then_some(value).or_else(|| self.origins.get(&value).copied())
    }

    /// A half of `dword` is about to be read or written.
    pub fn note_halves(&mut self, dword: Val<'_>) {
        if let Some(undefined) = self.origin(dword.id()) {
            self.origins.extend([0, 16].map(|low| (dword.extract(low, 16).id(), undefined)));
        }
    }

    /// What decides on a branch or on exec comes together with all that is computed under it.
    pub fn note_condition(&mut self, condition: Val<'_>) {
        if !self.uses.is_empty() && condition.known().is_none() {
            let id = condition.id();
            self.found.combinations.push(Combination { sources: smallvec![id, id], result: Some(id) });
        }
    }

    /// Gives what [`Rereads::end_address`] needs to leave the reads of the access's data alone.
    pub fn begin_address(&mut self, is_replay: bool) -> usize {
        self.computes = !is_replay;
        self.running.len()
    }

    pub fn end_address(&mut self, first: usize) {
        self.computes = false;
        self.sources.clear();
        self.found.addresses.extend(self.running[first..].iter().map(|&undefined| (self.accesses, undefined)));
        self.accesses += 1;
        let read = |undefined| Reread { undefined, result: None, is_address: true };
        self.found.reads.extend(self.running.drain(first..).map(read));
    }

    pub fn end(&mut self, result: impl FnOnce() -> Option<Id>) {
        self.computes = false;
        let sources = std::mem::take(&mut self.sources);
        let combines = self.has_repeated && sources.len() > 1;
        if combines || !self.running.is_empty() {
            let result = result();
            self.found.reads.extend(self.running.drain(..).map(|undefined| Reread {
                undefined,
                result,
                is_address: false,
            }));
            self.found.combinations.extend(combines.then_some(Combination { sources, result }));
        }
    }

    pub fn repeats(mut self) -> Repeats {
        self.found.reads.retain(|read| self.uses[&read.undefined] > 1);
        self.found.addresses.retain(|(_, undefined)| self.uses[undefined] > 1);
        self.found
    }

    /// A copy into a virtual register only hands the value on. One into a physical register fixes it.
    pub fn begin(&mut self, instr: &Instr, kind: Kind, target: &Target) {
        self.computes = match kind {
            Kind::Copy => instr.regs().next().is_some_and(|def| !matches!(def.reg, Reg::Virt(_))),
            Kind::Other(effects) => effects == Effects::None || table::lookup(instr.opcode, target).is_some(),
            Kind::InlineAsm => !decode::asm_has_effects(instr),
            _ => matches!(kind, Kind::Structured(_) | Kind::Indexed(_) | Kind::Lanes(_)),
        };
    }
}

impl<'d> Wave<'d> {
    /// `pieces` have been moved to `place`, which keeps nothing else that is defined.
    pub fn note_move(&mut self, place: Place, pieces: &[Val<'d>]) {
        if self.is_replay || place.span.len == 1 || self.active().known() == Some(0) {
            return;
        }
        for (piece, cell) in pieces.iter().zip(place.cells()) {
            let Some(undefined) = self.rereads.origin(piece.id()) else { continue };
            self.rereads.origins.insert(self.cells.get(self.domain, cell, Lanes::of(place.bank)).id(), undefined);
        }
    }

    /// Reads the data of an access, which a load may bring back.
    pub fn read_data(&mut self, operand: &RegOperand) -> Result<Pieces<'d>> {
        self.rereads.computes = !self.is_replay;
        let pieces = self.read_pieces(operand, Some(self.active()))?;
        // It only lays them side by side.
        self.rereads.found.stored.extend(self.rereads.sources.drain(..));
        self.rereads.computes = false;
        Ok(pieces)
    }

    /// Ends an instruction. The result of a scalar compare is SCC.
    pub fn end_reads(&mut self) {
        let sets_scc = || self.written.iter().any(|(_, place)| place.holder == SCC.holder);
        self.rereads.end(|| {
            self.first_written.or_else(|| sets_scc().then(|| self.cells.get(self.domain, SCC, Lanes::One).id()))
        });
    }

    /// Takes note of the `pieces` that have been read from `place`, and renews the undefined ones that are read again.
    pub fn reread(&mut self, place: Place, mut pieces: Pieces<'d>) -> Pieces<'d> {
        if self.rereads.computes {
            self.rereads.sources.extend(pieces.iter().map(|piece| piece.id()));
        }
        if self.is_replay || !matches!(place.holder, Holder::Virtual(_)) {
            return pieces;
        }
        let lanes = Lanes::of(place.bank);
        for (piece, cell) in pieces.iter_mut().zip(place.cells()) {
            let dword = self.cells.get(self.domain, cell, lanes);
            if !self.cells.is_written(cell) {
                self.rereads.note(dword.id());
            }
            if place.span.len == 1 {
                self.rereads.note_halves(dword);
            }
            let Some(undefined) = self.rereads.origin(dword.id()).or_else(|| self.rereads.origin(piece.id())) else {
                continue;
            };
            if !self.rereads.computes {
                self.rereads.origins.insert(piece.id(), undefined);
                continue;
            }
            let uses = self.rereads.uses.entry(undefined).or_default();
            *uses += 1;
            let is_repeated = *uses > 1;
            self.rereads.has_repeated |= is_repeated;
            self.rereads.running.push(undefined);
            if is_repeated && self.rereads.differ {
                *piece = self.undefined_for(cell, lanes, piece.width());
            }
        }
        pieces
    }
}
