//! The operand by which `S_GETREG` and `S_SETREG` name some bits of a hardware register.

use std::ops::Range;

use waveproof_mir::{Instr, Operand};

use crate::target::{Generation, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HardwareField(pub i64);

const MODE: i64 = 1;
/// From gfx10.
const FLAT_SCRATCH: [i64; 2] = [20, 21];

impl HardwareField {
    /// On gfx1250 it says how accesses are replayed after a page fault, which changes no value.
    pub const REPLAY_MODE: HardwareField = HardwareField(MODE | 25 << 6);

    pub fn of(instr: &Instr) -> Option<HardwareField> {
        instr.operands.get(1).and_then(Operand::as_imm).map(HardwareField)
    }

    fn register(self) -> i64 {
        self.0 & 63
    }

    pub fn bits(self) -> Range<u32> {
        let low = (self.0 >> 6 & 31) as u32;
        low..low + (self.0 >> 11 & 31) as u32 + 1
    }

    pub fn is_in_mode(self) -> bool {
        self.register() == MODE
    }

    /// The dword of the flat scratch base that it lies in.
    pub fn flat_scratch_dword(self) -> Option<u16> {
        (0..2).find(|&dword| FLAT_SCRATCH[usize::from(dword)] == self.register())
    }

    pub fn has_float_exceptions(self, target: &Target) -> bool {
        let registers: &[i64] = if target.generation() >= Generation::Gfx12 { &[17, 18] } else { &[3] };
        registers.contains(&self.register()) && self.bits().start < 7
    }

    /// Whether it has SCC, EXECZ or VCCZ, which follow registers that the instruction does not list.
    pub fn has_condition(self, target: &Target) -> bool {
        let scc = if target.generation() >= Generation::Gfx12 { (4, 9) } else { (2, 0) };
        [scc, (2, 9), (2, 10)].iter().any(|(register, bit)| *register == self.register() && self.bits().contains(bit))
    }
}
