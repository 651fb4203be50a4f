//! The registers that an instruction reads and writes, down to 16-bit halves.

use smallvec::SmallVec;
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile, RegOperand, Span, VReg};

use super::{Indexed, Inert, Kind, asm_values};
use crate::class::RegClass;
use crate::generic::Type;
use crate::table::{self, Traits};
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Storage {
    File(RegFile),
    Virtual(VReg),
}

/// Some neighbouring halves of a register file or of a virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Part {
    pub storage: Storage,
    pub span: Span,
}

impl From<PhysReg> for Part {
    fn from(reg: PhysReg) -> Part {
        Part { storage: Storage::File(reg.file), span: reg.span }
    }
}

impl Part {
    /// `None` for a register outside the files. A virtual register of unknown size is as large as any.
    pub fn whole(reg: Reg, function: &Function) -> Option<Part> {
        match reg {
            Reg::Phys(reg) => Some(reg.into()),
            Reg::Virt(reg) => {
                let class = function.vregs.get(&reg).and_then(|info| RegClass::of(info.class));
                let typed =
                    || function.vregs.get(&reg)?.ty?.parse::<Type>().ok().filter(|ty| (2..=1024).contains(&ty.bits()));
                let typed = || typed().map(|ty| 2 * ty.bits().div_ceil(32) as u16);
                let len = class.map(|class| class.halves).filter(|&halves| halves > 0).or_else(typed).unwrap_or(64);
                Some(Part { storage: Storage::Virtual(reg), span: Span { start: 0, len } })
            }
            Reg::Named(_) | Reg::None => None,
        }
    }

    pub fn of(operand: &RegOperand, function: &Function) -> Option<Part> {
        match (operand.reg, operand.sub) {
            (Reg::Virt(reg), Some(sub)) => Some(Part { storage: Storage::Virtual(reg), span: sub.0 }),
            (reg, _) => Part::whole(reg, function),
        }
    }

    pub fn overlaps(self, other: Part) -> bool {
        self.storage == other.storage && self.span.overlaps(other.span)
    }

    pub fn contains(self, other: Part) -> bool {
        self.storage == other.storage && self.span.contains(other.span)
    }

    /// Each half by itself.
    pub fn halves(self) -> impl Iterator<Item = Part> {
        (self.span.start..self.span.end()).map(move |start| Part { span: Span { start, len: 1 }, ..self })
    }
}

/// A PHI reads nothing here: its sources are read at the ends of its predecessors.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    pub reads: SmallVec<[Part; 6]>,
    pub writes: SmallVec<[Part; 3]>,
}

impl Footprint {
    /// What the operand list says, which is all that LLVM's liveness sees.
    pub fn listed(instr: &Instr, function: &Function) -> Footprint {
        let kind = Kind::of(instr.opcode);
        let mut footprint = Footprint::default();
        for operand in instr.regs().filter(|_| kind != Kind::Inert(Inert::Debug)) {
            if operand.is_def() {
                footprint.writes.extend(Part::of(operand, function));
            } else if !operand.is_undef() && kind != Kind::Phi {
                footprint.reads.extend(Part::of(operand, function));
            }
        }
        footprint
    }

    /// What the hardware does, whatever flags and extra implicit operands say. A write to a vector register counts
    /// although it leaves the inactive lanes alone. Exec and the mode count only where an operand names them.
    pub fn real(instr: &Instr, function: &Function, target: &Target) -> Footprint {
        let kind = Kind::of(instr.opcode);
        let form = table::form_of(instr, target).filter(|_| matches!(kind, Kind::Other(_)));
        let mut footprint = Footprint::default();
        for operand in instr.regs().filter(|operand| is_real(instr, kind, form.is_some(), operand)) {
            let part = Part::of(operand, function);
            if operand.is_def() {
                footprint.writes.extend(part);
            }
            let is_read = if operand.is_def() { form.is_some_and(|form| form.is(Traits::READS_DST)) } else { true };
            if is_read && !operand.is_undef() && kind != Kind::Phi {
                footprint.reads.extend(part);
            }
        }
        if let Some(form) = form {
            let part = |&reg: &PhysReg| Part::from(if reg == PhysReg::VCC { target.vcc() } else { reg });
            footprint.reads.extend(form.implicit_uses.iter().map(part));
            footprint.writes.extend(form.implicit_defs.iter().map(part));
        }
        footprint
    }

    pub fn reads(&self, part: Part) -> bool {
        self.reads.iter().any(|read| read.overlaps(part))
    }

    pub fn writes(&self, part: Part) -> bool {
        self.writes.iter().any(|written| written.overlaps(part))
    }
}

/// The same for an instruction outside the ALU table.
pub fn is_real_operand(instr: &Instr, operand: &RegOperand) -> bool {
    is_real(instr, Kind::of(instr.opcode), false, operand)
}

/// Whether the instruction touches `operand`, as opposed to carrying it for the sake of liveness.
fn is_real(instr: &Instr, kind: Kind, has_form: bool, operand: &RegOperand) -> bool {
    let is_special = matches!(
        operand.reg,
        Reg::Phys(PhysReg {
            file: RegFile::M0 | RegFile::Scc | RegFile::Vcc | RegFile::FlatScratch | RegFile::Exec,
            ..
        })
    );
    match kind {
        Kind::Inert(_) => false,
        Kind::Kill => {
            !operand.is_implicit()
                && matches!(instr.explicit(), [Operand::Reg(to), Operand::Reg(from)] if to.is_def() && to.is_virtual() && !from.is_def())
        }
        _ if !operand.is_implicit() || operand.tied_def.is_some() => true,
        Kind::Other(_) if has_form => false,
        Kind::Memory(_) | Kind::Spill { .. } => is_special && !operand.is_def(),
        Kind::ImplicitDef => false,
        _ if kind.is_move() => false,
        _ if !operand.is_def() => true,
        // Only these make an implicit def of an ordinary register.
        Kind::Nop | Kind::Call => true,
        Kind::InlineAsm => asm_values(instr).iter().any(|value| value.as_reg() == Some(operand)),
        Kind::Indexed(Indexed::Write) => instr.regs().next().is_some_and(|base| match (base.reg, operand.reg) {
            (Reg::Phys(base), Reg::Phys(tuple)) => base.overlaps(tuple),
            (base, tuple) => base == tuple,
        }),
        _ => is_special || operand.reg == PhysReg::MODE.into(),
    }
}
