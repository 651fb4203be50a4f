//! Moves whose register number is computed. An index outside the tuple reads an undefined value, and a write with one is
//! listed as astray.

use waveproof_isa::decode::Indexed;
use waveproof_isa::value::Val;
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand};

use crate::operands::{def, immediate, malformed, operand, plain, register};
use crate::run::Machine;
use crate::wave::Wave;
use crate::{Pieces, Result, Unsupported};

/// The field of `S_SET_GPR_IDX_ON`: which operands are indexed.
const INDEXES_SOURCE: i64 = 1;
const INDEXES_RESULT: i64 = 8;

impl<'d> Machine<'_, 'd> {
    pub(crate) fn indexed(&mut self, instr: &Instr, indexed: Indexed) -> Result<()> {
        let m0 = &Wave::implicit(instr, PhysReg::M0);
        if self.gpr_index.is_some()
            && !matches!(indexed, Indexed::Read | Indexed::Write | Indexed::ModeOn | Indexed::ModeOff)
        {
            return Err(Unsupported::new("an indexed move in the wrong GPR index mode"));
        }
        match indexed {
            Indexed::Extract => self.extract(instr, register(instr, 1)?, operand(instr, 2)?, immediate(instr, 3)?),
            Indexed::ExtractByMode => {
                self.extract(instr, register(instr, 1)?, operand(instr, 2)?, self.first_dword(instr, 3)?)
            }
            Indexed::Insert => self.insert(
                def(instr)?,
                register(instr, 1)?,
                operand(instr, 4)?,
                operand(instr, 2)?,
                immediate(instr, 3)?,
            ),
            Indexed::InsertByM0 => {
                self.insert(def(instr)?, register(instr, 1)?, operand(instr, 2)?, m0, self.first_dword(instr, 3)?)
            }
            Indexed::InsertByMode => self.insert(
                def(instr)?,
                register(instr, 1)?,
                operand(instr, 2)?,
                operand(instr, 3)?,
                self.first_dword(instr, 4)?,
            ),
            Indexed::Read => {
                let (tuple, first) = self.tuple_around(instr, register(instr, 1)?, INDEXES_SOURCE)?;
                self.extract(instr, &tuple, m0, first)
            }
            Indexed::Write => {
                let (tuple, first) = self.tuple_around(instr, register(instr, 0)?, INDEXES_RESULT)?;
                self.insert(&RegOperand { flags: RegFlags::DEF, ..tuple }, &tuple, operand(instr, 1)?, m0, first)
            }
            // The index goes into M0, where the moves find it.
            Indexed::ModeOn => {
                // The hardware takes eight bits. A proof asks for all.
                let index =
                    self.wave.read(operand(instr, 0)?, 32)? & if self.settings.is_replay { 0xff } else { 0xffff_ffff };
                self.gpr_index = Some(immediate(instr, 1)?);
                self.wave.write(&plain(PhysReg::M0), index)
            }
            Indexed::ModeOff => {
                if self.gpr_index.take().is_some() {
                    self.wave.forget(self.wave.place(&plain(PhysReg::M0))?);
                }
                Ok(())
            }
        }
    }

    /// A pseudo-instruction lists the special registers that its expansion works with.
    pub(crate) fn clobber_temporaries(&mut self, instr: &Instr) -> Result<()> {
        for def in instr.regs().filter(|def| def.is_def() && def.is_implicit()) {
            let is_special =
                matches!(def.reg, Reg::Phys(PhysReg { file: RegFile::M0 | RegFile::Scc | RegFile::Vcc, .. }));
            let place = self.wave.place(def)?;
            if is_special && self.wave.written.iter().all(|(_, own)| own.holder != place.holder) {
                self.wave.forget(place);
            }
        }
        Ok(())
    }

    /// The dword that a subregister index names, which these pseudo-instructions hold as a number.
    fn first_dword(&self, instr: &Instr, index: usize) -> Result<i64> {
        match operand(instr, index)? {
            Operand::SubReg(sub) => Some(sub.0.start / 2),
            other => other.as_imm().and_then(|number| waveproof_isa::decode::numbered_dword(number, self.wave.target)),
        }
        .map(i64::from)
        .ok_or_else(|| Unsupported::new("a subregister index written as a number"))
    }

    /// The implicit tuple that `base` is a part of, and the dword at which it stands.
    fn tuple_around(&self, instr: &Instr, base: &RegOperand, mode: i64) -> Result<(RegOperand, i64)> {
        let needs_mode = instr.opcode.contains("indirect");
        if self.gpr_index != needs_mode.then_some(mode) {
            return Err(Unsupported::new("an indexed move in the wrong GPR index mode"));
        }
        let inner = self.wave.place(base)?;
        let around = |tuple: &&RegOperand| {
            let outer = self
                .wave
                .place(tuple)
                .ok()
                .filter(|_| tuple.is_implicit() && !tuple.is_def() && tuple.reg != Reg::None);
            outer.is_some_and(|outer| outer.holder == inner.holder && outer.span.contains(inner.span))
        };
        let tuple = instr
            .regs()
            .filter(around)
            .max_by_key(|tuple| self.wave.bits(tuple).ok())
            .ok_or_else(|| malformed(instr))?;
        let first = (inner.span.start - self.wave.place(tuple)?.span.start) / 2;
        Ok((RegOperand { tied_def: None, flags: tuple.flags & RegFlags::UNDEF, ..*tuple }, first.into()))
    }

    /// The condition under which each dword of a tuple is the first one meant.
    fn choices(&mut self, index: &Operand, first: i64, dwords: usize) -> Result<impl Fn(usize) -> Val<'d> + use<'d>> {
        let index = self.wave.read(index, 32)?;
        // Whether a negative index counts down from a later register is not known. LLVM's selection avoids it.
        let counts = move || Val::uninterpreted("a negative index", 1, &[index]);
        // A 64-bit move needs an even index.
        let is_valid = if dwords > 1 { !index.bit(0) } else { index.sized(1, 1) };
        Ok(move |dword: usize| {
            let is_meant = (index + first as u64).eq(dword as u64) & is_valid;
            if (dword as i64) < first { is_meant & counts() } else { is_meant }
        })
    }

    fn extract(&mut self, instr: &Instr, tuple: &RegOperand, index: &Operand, first: i64) -> Result<()> {
        let (result, active) = (def(instr)?, Some(self.wave.active()));
        let size = self.wave.bits(result)? as usize / 32;
        let (dwords, is_meant) = (self.wave.read_pieces(tuple, active)?, self.choices(index, first, size)?);
        let outside = self.wave.undefined_pieces(self.wave.place(result)?);
        let pick = |(part, outside): (usize, Val<'d>)| {
            dwords.iter().skip(part).enumerate().fold(outside, |rest, (at, &dword)| is_meant(at).select(dword, rest))
        };
        self.wave.write_pieces(result, &outside.into_iter().enumerate().map(pick).collect::<Pieces>(), active)
    }

    fn insert(
        &mut self,
        result: &RegOperand,
        tuple: &RegOperand,
        value: &Operand,
        index: &Operand,
        first: i64,
    ) -> Result<()> {
        let (active, width) = (Some(self.wave.active()), value.as_reg().map_or(Ok(32), |reg| self.wave.bits(reg))?);
        let (mut dwords, is_meant) =
            (self.wave.read_pieces(tuple, active)?, self.choices(index, first, width as usize / 32)?);
        let pieces = crate::split(self.wave.read(value, width.clamp(32, 64))?);
        let lanes = if self.wave.is_vector(result)? { self.wave.reached() } else { self.wave.path };
        let is_astray = (0..(dwords.len() + 1).saturating_sub(pieces.len()))
            .fold(lanes & self.wave.last_round, |rest, at| rest & !is_meant(at));
        self.run.strays.extend((is_astray.known() != Some(0)).then_some(is_astray));
        for (part, piece) in pieces.into_iter().enumerate() {
            dwords
                .iter_mut()
                .skip(part)
                .enumerate()
                .for_each(|(at, dword)| *dword = is_meant(at).select(piece, *dword));
        }
        self.wave.write_pieces(result, &dwords, active)
    }
}
