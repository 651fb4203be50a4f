//! Instructions and operands.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashSet;

use crate::names::{INSTR_FLAGS, REG_FLAGS};
use crate::{Function, Instr, Operand, PhysReg, Reg, RegOperand, VReg, VRegInfo};

/// How the opcodes begin that LLVM describes as reading or writing `$vcc`.
const VCC_OPCODES: [&str; 10] = [
    "V_CMP",
    "V_CNDMASK",
    "V_ADD",
    "V_SUB",
    "V_DIV_",
    "V_DUAL_",
    "S_CBRANCH_VCC",
    "SI_KILL",
    "SI_DEMOTE",
    "WAVE_REDUCE",
];

pub(super) struct InstrText<'a> {
    pub instr: &'a Instr,
    /// Gives virtual registers their names and classes.
    pub function: Option<&'a Function>,
    /// The registers that have a def to carry their class; the others show it at each use.
    pub defined: Option<&'a FxHashSet<VReg>>,
}

impl Function {
    /// An instruction of this function, with register names, and classes on its defs.
    pub fn display_instr<'a>(&'a self, instr: &'a Instr) -> impl Display {
        InstrText { instr, function: Some(self), defined: None }
    }

    /// A register of this function, by its name if it has one.
    pub fn reg_name(&self, reg: Reg) -> String {
        let name =
            if let Reg::Virt(reg) = reg { self.vregs.get(&reg).and_then(|info| info.name.as_ref()) } else { None };
        name.map_or_else(|| reg.to_string(), |name| format!("%{name}"))
    }
}

impl InstrText<'_> {
    /// In wave32, `llc` prints an opcode's implicit `$vcc` as `$vcc_lo`, but reads only `$vcc`.
    fn needs_whole_vcc(&self, operand: &RegOperand) -> bool {
        let is_like = |other: &RegOperand, reg: PhysReg| {
            other.reg == Reg::Phys(reg) && other.is_implicit() && other.is_def() == operand.is_def()
        };
        is_like(operand, PhysReg::VCC_LO)
            && VCC_OPCODES.iter().any(|prefix| self.instr.opcode.starts_with(prefix))
            && !self.instr.regs().any(|other| is_like(other, PhysReg::VCC))
    }

    fn operand(&self, f: &mut Formatter, operand: &Operand, left_of_equals: bool) -> fmt::Result {
        let Operand::Reg(operand) = operand else { return operand.fmt(f) };
        let (info, with_class) = match (operand.reg, self.function) {
            (Reg::Virt(reg), Some(function)) => {
                (function.vregs.get(&reg), operand.is_def() || self.defined.is_some_and(|set| !set.contains(&reg)))
            }
            _ => (None, false),
        };
        let reg = if self.needs_whole_vcc(operand) { PhysReg::VCC.into() } else { operand.reg };
        write_reg(f, &RegOperand { reg, ..*operand }, left_of_equals, info, with_class)
    }
}

fn write_reg(
    f: &mut Formatter,
    operand: &RegOperand,
    left_of_equals: bool,
    info: Option<&VRegInfo>,
    with_class: bool,
) -> fmt::Result {
    match (operand.is_implicit(), operand.is_def()) {
        (true, true) => f.write_str("implicit-def ")?,
        (true, false) => f.write_str("implicit ")?,
        (false, true) if !left_of_equals => f.write_str("def ")?,
        _ => {}
    }
    for (name, _) in REG_FLAGS.iter().filter(|(_, flag)| operand.flags.contains(*flag)) {
        write!(f, "{name} ")?;
    }
    match info.and_then(|info| info.name.as_ref()) {
        Some(name) => write!(f, "%{name}")?,
        None => operand.reg.fmt(f)?,
    }
    if let Some(sub) = operand.sub {
        write!(f, ".{sub}")?;
    }
    if let Some(info) = info.filter(|_| with_class) {
        write!(f, ":{}", info.class)?;
        info.ty.iter().try_for_each(|ty| write!(f, "({ty})"))?;
    }
    operand.tied_def.map_or(Ok(()), |index| write!(f, "(tied-def {index})"))
}

impl Display for InstrText<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let instr = self.instr;
        let is_result = |operand: &&Operand| operand.as_reg().is_some_and(|reg| reg.is_def() && !reg.is_implicit());
        let (results, sources) = instr.operands.split_at(instr.operands.iter().take_while(is_result).count());
        for (index, result) in results.iter().enumerate() {
            self.operand(f, result, true)?;
            f.write_str(if index + 1 < results.len() { ", " } else { " = " })?;
        }
        if !instr.flags.is_empty() {
            let mut flags = INSTR_FLAGS.iter().filter(|(_, flag)| instr.flags.contains(*flag));
            flags.try_for_each(|(name, _)| write!(f, "{name} "))?;
        }
        f.write_str(&instr.opcode)?;
        for (index, source) in sources.iter().enumerate() {
            f.write_str(if index == 0 { " " } else { ", " })?;
            self.operand(f, source, false)?;
        }
        if let Some(trailer) = &instr.trailer {
            write!(f, "{} {trailer}", if sources.is_empty() { "" } else { "," })?;
        }
        for (index, mem) in instr.mem.iter().enumerate() {
            write!(f, "{} ({})", if index == 0 { " ::" } else { "," }, mem.text)?;
        }
        Ok(())
    }
}

/// Virtual registers are shown by number and without their class; see [`Function::display_instr`].
impl Display for Instr {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        InstrText { instr: self, function: None, defined: None }.fmt(f)
    }
}

impl Display for RegOperand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write_reg(f, self, true, None, false)
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Operand::Reg(operand) => operand.fmt(f),
            Operand::Imm(value) => write!(f, "{value}"),
            Operand::Block(id) => id.fmt(f),
            Operand::Stack(id) => id.fmt(f),
            Operand::SubReg(index) => write!(f, "%subreg.{index}"),
            Operand::RegMask(text) | Operand::Address(text) | Operand::Other(text) => f.write_str(text),
        }
    }
}
