//! Offsets that fit their field, and with which the hardware still does not reach the address.
//!
//! Each rule is one that LLVM keeps when it selects an addressing mode, and is named after its feature there.

use waveproof_isa::alias::address_space::{LOCAL, PRIVATE};
use waveproof_isa::decode::{self, Addressing, MemoryOp, MemoryOperands};
use waveproof_isa::target::{Feature, Generation};
use waveproof_isa::value::Val;
use waveproof_mir::{Instr, MemOperand, Operand};

use crate::Result;
use crate::run::Machine;

impl<'d> Machine<'_, 'd> {
    /// The condition under which an access goes wrong, if there is one.
    pub(crate) fn erratum(
        &mut self,
        instr: &Instr,
        op: MemoryOp,
        parts: &MemoryOperands<'_>,
    ) -> Result<Option<Val<'d>>> {
        let (target, offset) = (self.wave.target, parts.offsets.first().copied().unwrap_or(0));
        let (generation, always) = (target.generation(), self.wave.constant(1, 1));
        let is_gfx10_1 = generation == Generation::Gfx10 && !target.has(Feature::GFX10_3);
        let is_elsewhere = |mem: &MemOperand| matches!(mem.address_space, Some(LOCAL | PRIVATE));
        let mut read = |part: Option<&Operand>| part.map_or(Ok(always.sized(32, 0)), |part| self.wave.read(part, 32));
        Ok(match op.addressing {
            // `FlatSegmentOffsetBug`: global memory ignores the offset.
            Addressing::Flat { generic: true, .. } if is_gfx10_1 && offset != 0 => {
                (instr.mem.is_empty() || !instr.mem.iter().all(is_elsewhere)).then_some(always)
            }
            // `NegativeScratchOffsetBug` and `NegativeUnalignedScratchOffsetBug`.
            Addressing::Scratch { saddr: true, .. } if generation == Generation::Gfx9 && offset < 0 => Some(always),
            Addressing::Scratch { vaddr: true, .. } if is_gfx10_1 && offset < 0 && offset % 4 != 0 => Some(always),
            // `FlatScratchSVSSwizzleBug`: a carry out of the low two bits.
            Addressing::Scratch { vaddr: true, saddr: true } if generation == Generation::Gfx11 => {
                let (vector, scalar) = (read(parts.vector)?, read(parts.scalar)? + offset as u64);
                Some((vector.trunc(2).zext(3) + scalar.trunc(2).zext(3)).bit(2))
            }
            // The offsets of a scalar access may not add up to less than 0, and a buffer's own may not be negative.
            Addressing::Scalar { buffer: true, .. } if offset < 0 => Some(always),
            // From gfx12 each of a buffer's two offsets loses its low bits by itself, and so a carry out of those.
            Addressing::Scalar { buffer: true, .. } if generation >= Generation::Gfx12 && op.data.bytes >= 2 => {
                let bits = op.data.bytes.min(4).ilog2();
                let low = read(parts.scalar)?.trunc(bits).zext(3) + offset as u64 % (1 << bits);
                Some(low.bit(bits)).filter(|holds| holds.known() != Some(0))
            }
            // Only a form with a literal holds more than 8 bits.
            Addressing::Scalar { .. } if generation == Generation::Gfx7 && offset > 0xff => {
                (!decode::has_literal_offset(instr.opcode)).then_some(always)
            }
            Addressing::Scalar { buffer: false, .. } if generation >= Generation::Gfx8 => {
                let register = read(parts.scalar)?;
                let is_negative = register.ult(offset.min(0).unsigned_abs());
                // Each part of the address loses its low bits by itself. Nothing but the sum is known to be aligned.
                let loses_bits = !self.settings.is_replay && op.data.bytes >= 2;
                let is_odd =
                    (register | offset as u64).trunc(op.data.bytes.clamp(2, 4).ilog2()).ne(0) & u64::from(loses_bits);
                Some(is_negative | is_odd).filter(|holds| holds.known() != Some(0))
            }
            _ => None,
        })
    }
}
