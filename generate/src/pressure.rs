//! Leaves a function fewer registers than it has live values, so that an allocator must split and spill.

use waveproof_isa::target::Feature;
use waveproof_mir::{Instr, Operand, Reg, RegFile};

use super::draft::Draft;
use super::expand::Value;
use super::place::Place;
use super::shape::Shape;

/// The limit on SGPRs counts VCC, the flat scratch base and the XNACK mask.
const SPECIAL_SGPRS: u16 = 6;
/// Room for the operands of an instruction to be aligned.
const PADDING: u16 = 4;

impl Draft<'_, '_> {
    /// Adds values that are live through all of the function.
    pub fn crowd(&mut self) -> Option<()> {
        let (rule, fewest) = self.dice.pick(&[("long-lived", 7), ("long-lived", 7), ("long-lived-scalars", 5)]);
        // They share their inputs, since each input raises the limit.
        let mut arguments = vec![Value::Unset; 5];
        for _ in 0..fewest + self.dice.below(5) {
            arguments[0] = Value::Unset;
            arguments = self.expand_at(Place { block: 0, index: 0 }, rule, &arguments)?;
            arguments.truncate(5);
            let end = *self.gaps().last()?;
            self.expand_at(end, "observe", &arguments[..1])?;
        }
        Some(())
    }

    /// Allows little more than the registers that the inputs arrive in, or that one instruction needs.
    pub fn limit_registers(&mut self) {
        let vgprs = self.fewest(RegFile::Vgpr).max(self.fewest(RegFile::Agpr)) + self.dice.below(3) as u16;
        // gfx908 keeps its last VGPR for copies between AGPRs.
        let kept = u16::from(self.target.has(Feature::MAI) && !self.target.has(Feature::GFX90A));
        let mut limits = vec![("amdgpu-num-vgpr", vgprs + kept)];
        if self.dice.chance(80) {
            limits.push(("amdgpu-num-sgpr", self.fewest(RegFile::Sgpr) + SPECIAL_SGPRS));
        }
        // Spills need the registers that hold the frame.
        self.info();
        let attributes = &mut self.function.ir.get_or_insert_default().attributes;
        attributes.extend(limits.into_iter().map(|(name, limit)| (name.to_owned(), limit.to_string())));
    }

    /// How many registers of `file` an allocation is sure to fit in.
    fn fewest(&self, file: RegFile) -> u16 {
        let named = self.function.instrs().flat_map(Instr::regs).filter_map(|reg| match reg.reg {
            Reg::Phys(reg) if reg.file == file => Some((reg.span.start + reg.span.len).div_ceil(2)),
            _ => None,
        });
        let operands = |instr: &Instr| {
            let regs = instr.operands.iter().filter_map(Operand::as_reg).filter(|reg| matches!(reg.reg, Reg::Virt(_)));
            let shapes = regs.filter_map(|reg| Shape::of(reg.reg, &self.function));
            shapes.filter(|shape| shape.bank.file() == file).map(|shape| shape.halves.div_ceil(2)).sum::<u16>()
        };
        let reserved = if file == RegFile::Sgpr { Self::SCRATCH_RSRC.span.len / 2 } else { 0 };
        let widest = self.function.instrs().map(operands).max().unwrap_or(0);
        named.max().unwrap_or(0).max(reserved + widest + PADDING)
    }
}
