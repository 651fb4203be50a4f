//! Instructions that are not modelled, and those that write hardware registers.

use waveproof_mir::{Instr, MemFlags, Operand, PhysReg, Reg, RegFile, RegOperand, Symbol};

use super::cells::Lanes;
use super::generic::{immediate, operand, subregister};
use super::kind::{Effects, ModeWrite};
use super::run::Machine;
use super::wave::MODE;
use super::{EventKind, Observed, Result, Unsupported};
use crate::value::{Id, Op, Val};

/// Bits of the flag word of `INLINEASM`.
const ASM_SIDE_EFFECTS: i64 = 1;
const ASM_MAY_LOAD_OR_STORE: i64 = 8 | 16;

/// Numbers of hardware registers, in the low six bits of the operand of `S_SETREG`.
const HW_MODE: i64 = 1;
const HW_FLAT_SCRATCH_LO: i64 = 20;
const HW_FLAT_SCRATCH_HI: i64 = 21;

impl<'d> Machine<'d> {
    pub(super) fn opaque(&mut self, instr: &Instr, effects: Effects) -> Result<()> {
        let is_ordered =
            instr.mem.iter().any(|mem| mem.flags.intersects(MemFlags::VOLATILE | MemFlags::ATOMIC | MemFlags::STORE));
        match if is_ordered { Effects::Any } else { effects } {
            Effects::None => self.function_of_uses(instr, operation(instr.opcode), None),
            Effects::ReadsMemory => {
                let memory = self.stores.seen_by_opaque_load(instr, self.wave.path);
                self.function_of_uses(instr, instr.opcode, Some(memory))
            }
            effects => {
                let uses = self.observe_uses(instr, true)?;
                self.effect(instr, instr.opcode, uses, effects == Effects::Any)
            }
        }
    }

    fn function_of_uses(&mut self, instr: &Instr, name: Symbol, memory: Option<Val<'d>>) -> Result<()> {
        let mut args: Vec<Id> = memory.iter().map(|memory| memory.id()).collect();
        for (index, operand) in instr.operands.iter().enumerate() {
            match operand {
                Operand::Imm(_) | Operand::SubReg(_) if instr.opcode == "REG_SEQUENCE" => {
                    let span = subregister(instr, index)?.0;
                    args.push(self.wave.constant(32, u64::from(span.start) << 16 | u64::from(span.len)).id());
                }
                Operand::Reg(reg) if reg.is_def() || reg.reg == Reg::None => {}
                // LLVM marks the base of an indexed move `undef`, though it says which register is meant.
                Operand::Reg(reg) if instr.opcode.contains("MOVREL") => {
                    let base = RegOperand { flags: Default::default(), ..*reg };
                    args.extend(self.wave.read_pieces(&base, None)?.iter().map(|piece| piece.id()));
                }
                Operand::Reg(reg) => args.extend(self.wave.read_pieces(reg, None)?.iter().map(|piece| piece.id())),
                Operand::Imm(bits) if i32::try_from(*bits).is_err() && u32::try_from(*bits).is_err() => {
                    args.push(self.wave.read(operand, 64)?.id());
                }
                Operand::Imm(_) | Operand::Stack(_) | Operand::Address(_) => {
                    args.push(self.wave.read(operand, 32)?.id());
                }
                Operand::RegMask(_) | Operand::Block(_) => return Err(Unsupported::new(instr.opcode.as_str())),
                _ => {}
            }
        }
        let domain = self.wave.domain;
        self.define_all(instr, |result, vector, width| {
            Val::apply(domain, Op::Opaque { name, result, vector }, width, &args)
        })
    }

    /// An event whose results are unknown functions of everything up to it.
    fn effect(&mut self, instr: &Instr, name: Symbol, uses: Vec<Observed<'d>>, touches_memory: bool) -> Result<()> {
        let (domain, number) = (self.wave.domain, self.record(EventKind::Effect(name), uses, touches_memory));
        let unknown =
            |result, vector, width| Val::apply(domain, Op::Opaque { name, result, vector }, width, &[number.id()]);
        if touches_memory {
            self.stores.clobber(unknown(u16::MAX, false, 64), self.wave.path);
        }
        self.define_all(instr, unknown)
    }

    pub(super) fn inline_asm(&mut self, instr: &Instr) -> Result<()> {
        let (Operand::Address(text), flags) = (operand(instr, 0)?, immediate(instr, 1)?) else {
            return Err(Unsupported::new("operands of INLINEASM"));
        };
        let (name, instr) = (Symbol::from(text), &asm_values(instr));
        if flags & (ASM_SIDE_EFFECTS | ASM_MAY_LOAD_OR_STORE) == 0 {
            return self.function_of_uses(instr, name, None);
        }
        let uses = self.observe_uses(instr, true)?;
        if flags & ASM_MAY_LOAD_OR_STORE != 0 {
            return self.effect(instr, name, uses, true);
        }
        let number = self.record(EventKind::Effect(name), uses, false);
        self.arbitrary(instr, number)
    }

    pub(super) fn call(&mut self, instr: &Instr) -> Result<()> {
        let mut uses = vec![self.observe(&RegOperand::new(PhysReg::EXEC, Default::default()))?, self.denormal_mode()];
        uses.extend(self.observe_uses(instr, true)?);
        self.clobber_caller_saved(instr)?;
        self.effect(instr, instr.opcode, uses, true)
    }

    pub(super) fn set_mode(&mut self, instr: &Instr, write: ModeWrite) -> Result<()> {
        let (low, width) = match write {
            ModeWrite::Round => (0, 4),
            ModeWrite::Denormal => (4, 4),
            ModeWrite::SetReg => {
                let field = immediate(instr, 1)?;
                let (register, low, width) = (field & 63, (field >> 6 & 31) as u32, (field >> 11 & 31) as u32 + 1);
                if matches!((register, low, width), (HW_FLAT_SCRATCH_LO | HW_FLAT_SCRATCH_HI, 0, 32)) {
                    let half = PhysReg::tuple(RegFile::FlatScratch, (register - HW_FLAT_SCRATCH_LO) as u16, 1);
                    let value = self.wave.read_scalar(operand(instr, 0)?, 32)?;
                    return self.wave.write(&RegOperand::new(half, Default::default()), value);
                }
                if register != HW_MODE || low + width > 10 {
                    return self.opaque(instr, Effects::Ordered);
                }
                (low, width)
            }
        };
        let value = self.wave.read_scalar(operand(instr, 0)?, width)?;
        let mode = self.wave.cells.get(self.wave.domain, MODE, Lanes::One);
        self.wave.cells.set(MODE, Lanes::One, mode.insert(low, value));
        Ok(())
    }
}

/// Inline assembly with just its values. Each group of them has a word before it that counts them and names a
/// register class, in numbers that passes change.
fn asm_values(asm: &Instr) -> Instr {
    let (mut values, mut left) = (Vec::new(), 0);
    for operand in asm.operands.iter().skip(2) {
        match operand {
            Operand::Imm(word) if left == 0 => left = word >> 3 & 0x1fff,
            _ => {
                values.push(operand.clone());
                left = (left - 1).max(0);
            }
        }
    }
    Instr::new(asm.opcode, values)
}

/// The name without what only says how the accumulator of a matrix instruction is allocated.
fn operation(opcode: Symbol) -> Symbol {
    if !["V_MFMA", "V_WMMA"].iter().any(|prefix| opcode.starts_with(prefix)) {
        return opcode;
    }
    ["_twoaddr", "_threeaddr", "_mac", "_vgprcd"]
        .iter()
        .fold(opcode.to_string(), |name, mark| name.replace(mark, ""))
        .into()
}
