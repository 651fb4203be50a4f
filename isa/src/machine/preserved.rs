//! Which physical registers hold something at the edges of a function: at entry, across calls, and at a return.

use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand};

use super::cells::{Lanes, at_entry};
use super::kind::{Exit, Kind};
use super::place::{Cell, Holder, file_bank};
use super::run::{Machine, Side};
use super::wave::MODE;
use super::{Label, Observed, Result, Shape, Unsupported};
use crate::target::{Feature, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Convention {
    C,
    Gfx,
}

impl Convention {
    fn preserves(self, reg: PhysReg, target: &Target) -> bool {
        let index = reg.span.start / 2;
        match reg.file {
            RegFile::Vgpr => (40..256).contains(&index) && index % 16 >= 8,
            RegFile::Agpr => index >= 32 && target.has(Feature::GFX90A),
            RegFile::Sgpr if self == Convention::Gfx => matches!(index, 4..=34 | 64..=105),
            // Up to LLVM 20 all from 30 up are preserved. From 21, every other group of eight.
            RegFile::Sgpr if target.release().is_some_and(|release| release < 21) => (32..=105).contains(&index),
            RegFile::Sgpr => matches!(index, 30..=39 | 48..=55 | 64..=71 | 80..=87 | 96..=105),
            _ => false,
        }
    }
}

fn singles(reg: Reg) -> impl Iterator<Item = PhysReg> {
    let tuple = if let Reg::Phys(tuple) = reg { Some(tuple) } else { None };
    tuple.into_iter().flat_map(|PhysReg { file, span }| {
        (span.start / 2..span.end().div_ceil(2)).map(move |index| PhysReg::tuple(file, index, 1))
    })
}

/// The single registers that make up the physical operands that `keep` selects, in order and without repeats.
fn dwords<'f>(instrs: impl Iterator<Item = &'f Instr>, keep: impl Fn(&RegOperand) -> bool) -> Vec<PhysReg> {
    let operands = instrs.flat_map(Instr::regs).filter(|operand| keep(operand));
    let mut regs: Vec<PhysReg> = operands.flat_map(|operand| singles(operand.reg)).collect();
    regs.sort_unstable();
    regs.dedup();
    regs
}

/// The registers that are only ever named as the rest of a tuple, and are not live on entry. LLVM lets a tuple be
/// used while a part of it holds garbage, and passes reuse that part.
pub(super) fn padding(function: &Function) -> Vec<PhysReg> {
    let is_tuple = |operand: &RegOperand| matches!(operand.reg, Reg::Phys(PhysReg { file: RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr, span }) if span.len > 2);
    if !function.tracks_reg_liveness || !function.instrs().flat_map(Instr::regs).any(is_tuple) {
        return Vec::new();
    }
    let mut defined = dwords(function.instrs(), |operand| operand.is_def() && !operand.is_implicit());
    defined.extend(dwords(function.instrs().filter(|instr| !defs_only_mark_liveness(instr)), RegOperand::is_def));
    let liveins = function.blocks.iter().take(1).flat_map(|block| &block.liveins).map(|(reg, _)| *reg);
    defined.extend(liveins.chain(function.liveins.iter().map(|(reg, _)| *reg)).flat_map(singles));
    defined.sort_unstable();
    let is_defined = |reg: &PhysReg| defined.binary_search(reg).is_ok();
    let mut padding =
        dwords(function.instrs(), |operand| is_tuple(operand) && singles(operand.reg).any(|reg| is_defined(&reg)));
    padding.retain(|reg| !is_defined(reg));
    padding
}

fn defs_only_mark_liveness(instr: &Instr) -> bool {
    !matches!(Kind::of(instr.opcode), Kind::Nop | Kind::InlineAsm | Kind::Call)
}

fn convention(function: &Function) -> Option<Convention> {
    match function.ir.as_ref().and_then(|ir| ir.calling_convention).as_deref() {
        None | Some("ccc" | "fastcc" | "coldcc") => Some(Convention::C),
        Some("amdgpu_gfx") => Some(Convention::Gfx),
        _ => None,
    }
}

impl<'d> Machine<'d> {
    /// Makes undefined, in the input, what the epilogue that the pass adds is entitled to overwrite.
    pub(super) fn apply_epilogue(&mut self, instr: &Instr, exit: Exit) -> Result<()> {
        if self.settings.side == Side::After || !self.frame.is_laid_out_by_pass() || self.frame.is_bottom {
            return Ok(());
        }
        if self.frame.prologue_clobbers_scc() {
            self.clobber_scc()?;
        }
        if let (Exit::EndProgram, Some(convention)) = (exit, convention(self.wave.function)) {
            for reg in dwords([instr].into_iter(), |_| true)
                .into_iter()
                .filter(|reg| convention.preserves(*reg, self.wave.target))
            {
                self.wave.forget(self.wave.place(&RegOperand::new(reg, Default::default()))?);
            }
        }
        Ok(())
    }

    /// `SI_RETURN` names none, and is later expanded with an `undef` one. Its address is a callee-saved register.
    pub(super) fn return_address(&mut self, exit: &Instr) -> Result<Observed<'d>> {
        let named = exit.explicit().first().and_then(Operand::as_reg).filter(|operand| !operand.is_undef());
        let flags = if self.settings.side == Side::Before { RegFlags::UNDEF } else { RegFlags::empty() };
        self.observe(named.unwrap_or(&RegOperand::new(PhysReg::tuple(RegFile::Sgpr, 30, 2), flags)))
    }

    pub(super) fn denormal_mode(&self) -> Observed<'d> {
        let mode = self.wave.cells.get(self.wave.domain, MODE, Lanes::One);
        Observed::new(Label::of(PhysReg::MODE), Shape::Scalar, mode & 0xf0)
    }

    /// What a caller may rely on after `exit`.
    pub(super) fn preserved_registers(&mut self, exit: &Instr, promises: &mut Vec<Observed<'d>>) -> Result<()> {
        let (frame, domain) = (self.frame, self.wave.domain);
        if frame.is_bottom {
            return Ok(());
        }
        // Until the frame is laid out, the promise is for the prologue and epilogue to keep.
        let is_owed = self.settings.side == Side::Before && frame.is_laid_out_by_pass();
        let mut stack_pointer =
            self.observe(&RegOperand::new(frame.stack_register(self.settings.side), Default::default()))?;
        if let Some(entry) = frame.stack_pointer.filter(|_| is_owed) {
            stack_pointer.pieces[0] = entry;
        }
        promises.push(stack_pointer);
        let (before, after) = (frame.function(Side::Before), frame.function(Side::After));
        let Some(convention) = convention(before).filter(|_| frame.is_laid_out(Side::After)) else { return Ok(()) };
        let returned = dwords([exit].into_iter(), |operand| operand.is_implicit() && !operand.is_def());
        for reg in dwords(before.instrs().chain(after.instrs()), RegOperand::is_def) {
            if !convention.preserves(reg, self.wave.target) || frame.stack_register(Side::After) == reg.into() {
                continue;
            }
            let (cell, lanes) =
                (Cell { holder: Holder::File(reg.file), dword: reg.span.start / 2 }, Lanes::of(file_bank(reg.file)));
            let entry = at_entry(domain, cell, lanes);
            let mut value = self.observe(&RegOperand::new(reg, Default::default()))?.pieces[0];
            if self.settings.side == Side::Before {
                let free = self.wave.undefined_for(cell, lanes, 32);
                let is_kept =
                    if is_owed { entry.sized(1, u64::from(!returned.contains(&reg))) } else { value.eq(entry) };
                value = is_kept.select(entry, free);
            }
            // A register for SGPR spills is written in lanes that are off, so it has to be saved in all.
            let is_whole_wave = before.info.as_ref().is_some_and(|info| info.wwm_reserved.contains(&reg));
            let shape = if is_whole_wave {
                Shape::WholeWave
            } else if lanes == Lanes::Each {
                Shape::Vector
            } else {
                Shape::Scalar
            };
            promises.push(Observed::new(Label::of(reg), shape, value));
        }
        Ok(())
    }

    pub(super) fn clobber_caller_saved(&mut self, call: &Instr) -> Result<()> {
        let mask = call
            .operands
            .iter()
            .find_map(|operand| if let Operand::RegMask(mask) = operand { Some(mask) } else { None });
        let convention = match mask {
            None => return Ok(()),
            Some(mask) if mask.starts_with("csr_amdgpu_si_gfx") => Convention::Gfx,
            Some(mask) if matches!(&**mask, "csr_amdgpu" | "csr_amdgpu_gfx90ainsts" | "csr_amdgpu_highregs") => {
                Convention::C
            }
            Some(_) => return Err(Unsupported::new("a call with an unusual register mask")),
        };
        self.clobber_scc()?;
        let (function, target) = (self.wave.function, self.wave.target);
        for reg in dwords(function.instrs(), |operand| !operand.is_def()) {
            let is_allocatable =
                matches!(reg.file, RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr | RegFile::Vcc | RegFile::M0);
            if is_allocatable && !convention.preserves(reg, target) && !self.frame.is_reserved(reg, self.settings.side)
            {
                let place = self.wave.place(&RegOperand::new(reg, Default::default()))?;
                self.wave.forget(place);
            }
        }
        Ok(())
    }
}
