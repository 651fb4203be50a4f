//! The target-independent opcodes that move values between registers.

use smallvec::smallvec;
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand, Span, SubReg};

use super::cells::Lanes;
use super::place::{Holder, Place};
use super::run::Machine;
use super::{Pieces, Result, Unsupported};
use crate::class::Bank;
use crate::value::Val;

fn malformed(instr: &Instr) -> Unsupported {
    Unsupported::new(format!("operands of {}", instr.opcode))
}

pub(super) fn operand(instr: &Instr, index: usize) -> Result<&Operand> {
    instr.explicit().get(index).ok_or_else(|| malformed(instr))
}

pub(super) fn register(instr: &Instr, index: usize) -> Result<&RegOperand> {
    operand(instr, index)?.as_reg().ok_or_else(|| malformed(instr))
}

pub(super) fn immediate(instr: &Instr, index: usize) -> Result<i64> {
    operand(instr, index)?.as_imm().ok_or_else(|| malformed(instr))
}

pub(super) fn def(instr: &Instr) -> Result<&RegOperand> {
    register(instr, 0).ok().filter(|reg| reg.is_def()).ok_or_else(|| malformed(instr))
}

pub(super) fn subregister(instr: &Instr, index: usize) -> Result<SubReg> {
    match operand(instr, index)? {
        Operand::SubReg(sub) => Ok(*sub),
        // Indexes are numbered in the order of their names, and these four come first in every release.
        Operand::Imm(1) => Ok(SubReg::HI16),
        Operand::Imm(2) => Ok(SubReg::LO16),
        Operand::Imm(3) => Ok(SubReg::dword(0)),
        Operand::Imm(4) => Ok(SubReg(Span::dwords(0, 2))),
        _ => Err(Unsupported::new("a subregister index written as a number")),
    }
}

impl<'d> Machine<'d> {
    pub(super) fn copy(&mut self, instr: &Instr) -> Result<()> {
        self.copy_from(def(instr)?, register(instr, 1)?)
    }

    fn copy_from(&mut self, destination: &RegOperand, source: &RegOperand) -> Result<()> {
        let (to, from) = (self.wave.place(destination)?, self.wave.place(source)?);
        let (scc, wave_size) = (Holder::File(RegFile::Scc), self.wave.target.wave_size());
        let is_virtual = |place: Place| matches!(place.holder, Holder::Virtual(_));
        let source_operand = Operand::Reg(*source);
        if from.holder == scc && to.holder != scc && to.span.bits() <= 64 {
            let set = self.wave.constant(to.span.bits(), if is_virtual(to) { u64::MAX } else { 1 });
            let value = self.wave.read(&source_operand, 1)?.select(set, 0);
            self.wave.write(destination, value)
        } else if to.holder == scc && from.span.bits() <= 64 {
            let mut value = self.wave.read_scalar(&source_operand, from.span.bits())?;
            if is_virtual(from) && value.width() == wave_size {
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
            let enabled = self.copied_lanes(to);
            let pieces = self.read_sized(source, to, enabled)?;
            self.wave.write_pieces(destination, &pieces, enabled)
        }
    }

    fn copied_lanes(&mut self, destination: Place) -> Option<Val<'d>> {
        let is_fresh = destination.bank != Bank::Scalar && self.wave.is_fresh(destination);
        self.has_fresh_copy |= is_fresh;
        (!(is_fresh && self.settings.copy_all_lanes)).then(|| self.wave.active())
    }

    /// `source`, to be copied to `destination`. Between 16 and 32 bits, a copy moves the low half.
    pub(super) fn read_sized(&mut self, source: &RegOperand, to: Place, needed: Option<Val<'d>>) -> Result<Pieces<'d>> {
        let from = self.wave.place(source)?;
        if (from.bank == Bank::LaneBit && to.is_vector()) || (to.bank == Bank::LaneBit && from.is_vector()) {
            return Err(Unsupported::new("a copy between vreg_1 and a vector register"));
        }
        let pieces = self.wave.read_pieces(source, needed.filter(|_| to.is_vector()))?;
        match (from.span.len, to.span.len) {
            (from, to) if from == to => Ok(pieces),
            (2, 1) => Ok(smallvec![pieces[0].trunc(16)]),
            (1, 2) => {
                let cell = to.cells().next().expect("a place has a cell");
                Ok(smallvec![self.wave.undefined_for(cell, Lanes::of(to.bank), 16).concat(pieces[0])])
            }
            _ => Err(Unsupported::Sizes),
        }
    }

    /// On physical registers `KILL` only speaks of liveness.
    pub(super) fn kill(&mut self, instr: &Instr) -> Result<()> {
        match instr.explicit() {
            [Operand::Reg(def), Operand::Reg(source)]
                if def.is_def() && matches!(def.reg, Reg::Virt(_)) && !source.is_def() =>
            {
                self.copy_from(def, source)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn implicit_def(&mut self, instr: &Instr) -> Result<()> {
        let def = def(instr)?;
        if def.reg == Reg::Phys(PhysReg::SCC) || def.is_undef() {
            let pieces = self.wave.read_pieces(&RegOperand { flags: RegFlags::UNDEF, ..*def }, None)?;
            return self.wave.write_pieces(def, &pieces, Some(self.wave.active()));
        }
        let place = self.wave.place(def)?;
        self.wave.forget(place);
        self.wave.written.push((def.reg, place));
        Ok(())
    }

    pub(super) fn reg_sequence(&mut self, instr: &Instr) -> Result<()> {
        let parts = (1..instr.explicit().len()).step_by(2);
        let parts = parts.map(|index| Ok((Some(subregister(instr, index + 1)?), operand(instr, index)?)));
        self.assemble(instr, &parts.collect::<Result<Vec<_>>>()?)
    }

    pub(super) fn insert_subreg(&mut self, instr: &Instr) -> Result<()> {
        self.assemble(instr, &[(None, operand(instr, 1)?), (Some(subregister(instr, 3)?), operand(instr, 2)?)])
    }

    pub(super) fn extract_subreg(&mut self, instr: &Instr) -> Result<()> {
        let source = RegOperand { sub: Some(subregister(instr, 2)?), ..*register(instr, 1)? };
        self.copy_from(def(instr)?, &source)
    }

    /// Defines a register from parts, of which a later one wins. What no part covers is undefined.
    fn assemble(&mut self, instr: &Instr, parts: &[(Option<SubReg>, &Operand)]) -> Result<()> {
        let def = def(instr)?;
        let whole = self.wave.place(def)?;
        let enabled = self.copied_lanes(whole);
        let mut dwords: Vec<Option<Val<'d>>> = vec![None; whole.cells().count()];
        let undefined = |machine: &mut Self, dword: usize| {
            let cell = whole.cells().nth(dword).expect("the dword is in the register");
            machine.wave.undefined_for(cell, Lanes::of(whole.bank), 32)
        };
        for &(sub, source) in parts {
            let span = sub.map_or(Some(whole.span), |sub| whole.span.select(sub)).filter(|_| whole.span.len > 1);
            let (span, source) = span.zip(source.as_reg()).ok_or_else(|| malformed(instr))?;
            let pieces = self.read_sized(source, Place { span, ..whole }, enabled)?;
            let half = span.start - whole.span.start;
            for (dword, piece) in (usize::from(half / 2)..).zip(pieces) {
                dwords[dword] = Some(match piece.width() {
                    32 => piece,
                    _ => {
                        dwords[dword].unwrap_or_else(|| undefined(self, dword)).insert(u32::from(half % 2) * 16, piece)
                    }
                });
            }
        }
        let pieces: Pieces =
            (0..dwords.len()).map(|dword| dwords[dword].unwrap_or_else(|| undefined(self, dword))).collect();
        self.wave.write_pieces(def, &pieces, enabled)
    }
}
