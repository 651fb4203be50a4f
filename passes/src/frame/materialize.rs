//! Computes an object's address in a register.

use waveproof_isa::decode::{Addressing, BufferAddress, Kind};
use waveproof_isa::legality;
use waveproof_isa::table::Encoding;
use waveproof_isa::table::{Accepts, Traits};
use waveproof_mir::{Instr, Operand, PhysReg};

use super::Site;
use crate::operands::{alu_form, build, constant, register};

impl Site<'_> {
    pub(super) fn emit<const N: usize>(&mut self, opcode: &str, values: [Operand; N]) -> Option<()> {
        self.code.push(build(opcode, values, self.target)?);
        Some(())
    }

    /// The frame base as a source. This may write `temporary` and SCC.
    pub(super) fn base(&mut self, temporary: PhysReg) -> Option<Operand> {
        let Some(stack_register) = self.layout.stack_register else { return Some(constant(0)) };
        let shift = if self.target.flat_scratch() { 0 } else { (self.rules.wave_shift)(self.target) };
        let rounding = self.layout.realignment.into_iter().flat_map(|alignment| {
            [("S_ADD_I32", (alignment - 1) << shift), ("S_AND_B32", (alignment << shift).wrapping_neg())]
        });
        let mut base = stack_register;
        for (opcode, value) in rounding.chain((shift > 0).then_some(("S_LSHR_B32", shift))) {
            self.emit(opcode, [register(temporary), register(base), constant(value)])?;
            base = temporary;
        }
        Some(register(base))
    }

    /// Emits the instruction with a register for each frame index.
    pub(super) fn materialize(&mut self) -> Option<()> {
        let layout = self.layout;
        let (mut sgprs, mut vgprs) = (layout.free_sgprs.iter().copied(), layout.free_vgprs.iter().copied());
        let mut new = Instr { flags: (self.rules.kept_flags)(self.instr), ..self.instr.clone() };
        let start = self.code.len();
        for index in 0..new.operands.len() {
            let Some(offset) = layout.offset(&new.operands[index]) else { continue };
            let address = self.address(offset, sgprs.next()?)?;
            new.operands[index] = address.clone();
            if !self.takes(&new, index, Accepts::SGPR) {
                let vgpr = vgprs.next()?;
                self.emit("V_MOV_B32_e32", [register(vgpr), address])?;
                new.operands[index] = register(vgpr);
                self.takes(&new, index, Accepts::VGPR).then_some(())?;
            }
        }
        let writes_scc = |instr: &Instr| instr.regs().any(|def| def.is_def() && def.reg == PhysReg::SCC.into());
        if self.keeps_scc && self.code[start..].iter().any(writes_scc) {
            let saved = register(sgprs.next()?);
            self.code.insert(start, build("S_CSELECT_B32", [saved.clone(), constant(1), constant(0)], self.target)?);
            self.emit("S_CMP_LG_U32", [saved, constant(0)])?;
        }
        self.code.push(new);
        Some(())
    }

    /// An SGPR that holds the address at `offset`.
    fn address(&mut self, offset: u32, temporary: PhysReg) -> Option<Operand> {
        match self.base(temporary)? {
            Operand::Imm(_) => self.emit("S_MOV_B32", [register(temporary), constant(offset)])?,
            base if offset == 0 => return Some(base),
            base => self.emit("S_ADD_I32", [register(temporary), base, constant(offset)])?,
        }
        Some(register(temporary))
    }

    /// Whether operand `index` of `instr` may be the 32-bit register of `file` that now stands there.
    fn takes(&self, instr: &Instr, index: usize, file: Accepts) -> bool {
        if let Some(form) = alu_form(instr, self.target) {
            let reads_other_lanes = form.is(Traits::CROSS_LANE)
                || matches!(form.encoding, Encoding::Dpp | Encoding::E64Dpp | Encoding::PackedDpp);
            let slot = &form.slots[index];
            return !form.is(Traits::TERMINATOR)
                && slot.tied.is_none()
                && (file == Accepts::SGPR || !(reads_other_lanes || slot.accepts.contains(Accepts::HALF)))
                && legality::check(instr, self.function, self.target).is_ok();
        }
        let (Kind::Memory(op), false) = (Kind::of(instr.opcode), instr.in_bundle) else { return false };
        let address_file = match op.addressing {
            Addressing::Scratch { vaddr: false, saddr: true } => Accepts::SGPR,
            Addressing::Scratch { vaddr: true, saddr: false } | Addressing::Buffer(BufferAddress::Offset) => {
                Accepts::VGPR
            }
            _ => return false,
        };
        file == address_file
    }
}
