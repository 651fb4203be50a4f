//! The target-independent opcodes that move values between registers.

use smallvec::smallvec;
use waveproof_isa::class::{Bank, VectorKind};
use waveproof_isa::value::Val;
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, RegOperand, SubReg};

use crate::cells::Lanes;
use crate::operands::{def, malformed, operand, register, subregister};
use crate::place::{Cell, Holder, Place};
use crate::run::Machine;
use crate::{Pieces, Result, Unsupported};

/// Whether the two may become one register. Any other copy is a move, which leaves the inactive lanes alone.
fn may_coalesce(from: Bank, to: Bank) -> bool {
    let (Bank::Vector(from), Bank::Vector(to)) = (from, to) else { return false };
    from == to || [from, to].contains(&VectorKind::Either)
}

impl<'d> Machine<'_, 'd> {
    pub(crate) fn copy(&mut self, instr: &Instr) -> Result<()> {
        self.copy_from(def(instr)?, register(instr, 1)?)?;
        self.promise_of_copy(instr)
    }

    pub(crate) fn copy_from(&mut self, destination: &RegOperand, source: &RegOperand) -> Result<()> {
        if self.is_generic(destination) {
            return self.generic_copy(destination, source);
        } else if self.is_generic(source) && destination.reg == PhysReg::SCC.into() {
            let bit = self.wave.read_scalar(&Operand::Reg(*source), 1)?;
            return self.wave.write(destination, bit);
        }
        let (to, from) = (self.wave.place(destination)?, self.wave.place(source)?);
        let (scc, wave_size) = (Holder::File(RegFile::Scc), self.wave.target.wave_size());
        let is_virtual = |place: Place| matches!(place.holder, Holder::Virtual(_));
        // `si-fix-sgpr-copies` makes a lane mask of a copy of SCC, and does not run after GlobalISel.
        let may_be_mask =
            |place: Place| is_virtual(place) && !waveproof_isa::abi::is_from_global_isel(self.program.function);
        let source_operand = Operand::Reg(*source);
        let is_undefined = || source.is_undef() || self.program.is_implicit_def(source.reg);
        if is_virtual(from)
            && is_virtual(to)
            && to.is_vector()
            && !from.is_vector()
            && to.span.len == from.span.len
            && is_undefined()
        {
            // As in LLVM, the copy is as undefined as its source, and so need not be uniform.
            let (pieces, is_fresh) = (self.wave.undefined_pieces(to), self.wave.is_fresh(to));
            self.wave.write_pieces(destination, &pieces, Some(self.wave.active()))?;
            if is_fresh {
                self.wave.note_move(to, &pieces);
            }
            Ok(())
        } else if from.holder == scc && to.holder != scc && to.span.bits() <= 64 {
            let set = self.wave.constant(to.span.bits(), if may_be_mask(to) { u64::MAX } else { 1 });
            let bit = self.wave.read(&source_operand, 1)?;
            let is_mask = may_be_mask(to) && !to.is_vector() && set.width() == wave_size;
            let value = if is_mask { bit.ballot() } else { bit.select(set, 0) };
            self.wave.write(destination, value)
        } else if to.holder == scc && from.span.bits() <= 64 {
            let mut value = self.wave.read_scalar(&source_operand, from.span.bits())?;
            // From `si-wqm` on such a copy only restores SCC, which it must do with no lane on too.
            if may_be_mask(from) && value.width() == wave_size && !self.program.turns_helpers_on {
                value = value & self.wave.exec();
            }
            self.wave.set_scc(value.ne(0));
            Ok(())
        } else if destination.reg == self.wave.target.vcc().into()
            && from.holder == Holder::File(RegFile::Vgpr)
            && from.span.len == 2
        {
            // LLVM expands this copy to a compare.
            let value = self.wave.read(&source_operand, 32)?;
            self.wave.write_mask(destination, value.ne(0))
        } else {
            self.move_parts(destination, |machine, needed| machine.read_sized(source, destination.reg, to, needed))
        }
    }

    /// Writes what `read` gives for the active lanes. Under [`Settings::copies_all_lanes`](crate::Settings), a later
    /// read of other lanes finds what it gives for all.
    fn move_parts(
        &mut self,
        destination: &RegOperand,
        read: impl Fn(&mut Self, Option<Val<'d>>) -> Result<Pieces<'d>>,
    ) -> Result<()> {
        let (to, active) = (self.wave.place(destination)?, Some(self.wave.active()));
        let is_fresh = to.is_vector() && to.span.len > 1 && self.wave.is_fresh(to);
        self.has_fresh_copy |= is_fresh;
        let pieces = read(self, active)?;
        self.wave.write_pieces(destination, &pieces, active)?;
        if is_fresh && self.settings.copies_all_lanes {
            for (cell, across) in to.cells().zip(read(self, None)?) {
                let value = self.wave.cells.get(self.wave.domain, cell, Lanes::Each);
                self.wave.cells.set_both(cell, Lanes::Each, value, across);
            }
        }
        if is_fresh || !to.is_vector() {
            self.wave.note_move(to, &pieces);
        }
        Ok(())
    }

    /// `source`, to be copied to `to`, a part of `name`. Between 16 and 32 bits, a copy moves the low half.
    pub(crate) fn read_sized(
        &mut self,
        source: &RegOperand,
        name: Reg,
        to: Place,
        needed: Option<Val<'d>>,
    ) -> Result<Pieces<'d>> {
        let from = self.wave.place(source)?;
        if from.bank == Bank::LaneBit && to.is_vector() && to.span.len == 2 && self.is_generic(source) {
            let (bit, cell) = (self.wave.read_mask_bit(&Operand::Reg(*source))?, Cell { holder: to.holder, dword: 0 });
            return Ok(smallvec![self.wave.undefined_for(cell, Lanes::Each, 31).concat(bit)]);
        }
        if (from.bank == Bank::LaneBit && to.is_vector()) || (to.bank == Bank::LaneBit && from.is_vector()) {
            return Err(Unsupported::new("a copy between vreg_1 and a vector register"));
        }
        if needed.is_none() && !may_coalesce(from.bank, to.bank) {
            let active = self.wave.active();
            let pieces = self.read_sized(source, name, to, Some(active))?.into_iter();
            return Ok(pieces.zip(self.wave.undefined_pieces(to)).map(|(on, off)| active.select(on, off)).collect());
        }
        let all = needed.map(|needed| needed.lit(1));
        let pieces = self.wave.read_pieces(source, if to.is_vector() { needed } else { all })?;
        if from.is_vector() && !to.is_vector() && matches!(name, Reg::Virt(_)) {
            let is_claimed = !self.wave.program.feeds_descriptor(name);
            pieces.iter().for_each(|&piece| _ = self.wave.take_as_scalar(piece, is_claimed));
        }
        let cell = to.cells().next().expect("a place has a cell");
        match (from.span.len, to.span.len) {
            (from, to) if from == to => Ok(pieces),
            (2, 1) => Ok(smallvec![pieces[0].trunc(16)]),
            (1, 2) => Ok(smallvec![self.wave.undefined_for(cell, Lanes::of(to.bank), 16).concat(pieces[0])]),
            // LLVM's tests have such copies. No pass knows what they do either.
            _ => {
                let part =
                    |dword| Val::uninterpreted(format!("resized {dword}").as_str(), to.span.bits().min(32), &pieces);
                Ok((0..to.cells().count()).map(part).collect())
            }
        }
    }

    /// On physical registers `KILL` only speaks of liveness.
    pub(crate) fn kill(&mut self, instr: &Instr) -> Result<()> {
        match instr.explicit() {
            [Operand::Reg(def), Operand::Reg(source)]
                if def.is_def() && matches!(def.reg, Reg::Virt(_)) && !source.is_def() =>
            {
                self.copy_from(def, source)
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn implicit_def(&mut self, instr: &Instr) -> Result<()> {
        let def = def(instr)?;
        let place = self.wave.place(def)?;
        if def.reg == Reg::Phys(PhysReg::SCC) || def.is_undef() {
            let pieces = self.wave.undefined_pieces(place);
            self.wave.write_pieces(def, &pieces, Some(self.wave.active()))?;
        } else {
            self.wave.forget(place);
            self.wave.written.push((def.reg, place));
        }
        Ok(())
    }

    pub(crate) fn reg_sequence(&mut self, instr: &Instr) -> Result<()> {
        let parts = (1..instr.explicit().len()).step_by(2);
        let parts = parts.map(|index| Ok((Some(subregister(instr, index + 1)?), operand(instr, index)?)));
        self.assemble(instr, &parts.collect::<Result<Vec<_>>>()?)
    }

    pub(crate) fn insert_subreg(&mut self, instr: &Instr) -> Result<()> {
        self.assemble(instr, &[(None, operand(instr, 1)?), (Some(subregister(instr, 3)?), operand(instr, 2)?)])
    }

    pub(crate) fn extract_subreg(&mut self, instr: &Instr) -> Result<()> {
        let (source, part) = (register(instr, 1)?, subregister(instr, 2)?);
        let span = source.sub.map_or(Some(part.0), |outer| outer.0.select(part)).ok_or_else(|| malformed(instr))?;
        self.copy_from(def(instr)?, &RegOperand { sub: Some(SubReg(span)), ..*source })
    }

    /// Defines a register from parts, of which a later one wins. What no part covers is undefined.
    fn assemble(&mut self, instr: &Instr, parts: &[(Option<SubReg>, &Operand)]) -> Result<()> {
        self.move_parts(def(instr)?, |machine, needed| machine.assembled(instr, parts, needed))
    }

    fn assembled(
        &mut self,
        instr: &Instr,
        parts: &[(Option<SubReg>, &Operand)],
        needed: Option<Val<'d>>,
    ) -> Result<Pieces<'d>> {
        let def = def(instr)?;
        let whole = self.wave.place(def)?;
        let mut dwords: Vec<Option<Val<'d>>> = vec![None; whole.cells().count()];
        let undefined = |machine: &mut Self, dword: usize| {
            let cell = whole.cells().nth(dword).expect("the dword is in the register");
            machine.wave.undefined_for(cell, Lanes::of(whole.bank), 32)
        };
        for &(sub, source) in parts {
            let span = sub.map_or(Some(whole.span), |sub| whole.span.select(sub)).filter(|_| whole.span.len > 1);
            let (span, source) = span.zip(source.as_reg()).ok_or_else(|| malformed(instr))?;
            let pieces = self.read_sized(source, def.reg, Place { span, ..whole }, needed)?;
            let half = span.start - whole.span.start;
            for (dword, piece) in (usize::from(half / 2)..).zip(pieces) {
                dwords[dword] = Some(match piece.width() {
                    32 => piece,
                    _ => {
                        let around = dwords[dword].unwrap_or_else(|| undefined(self, dword));
                        self.wave.rereads.note_halves(around);
                        around.insert(u32::from(half % 2) * 16, piece)
                    }
                });
            }
        }
        Ok((0..dwords.len()).map(|dword| dwords[dword].unwrap_or_else(|| undefined(self, dword))).collect())
    }
}
