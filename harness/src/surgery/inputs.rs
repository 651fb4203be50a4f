//! Turns a virtual register into an input of the function: a copy of a physical register that nothing else names.

use waveproof_isa::class::{Bank, RegClass, VectorKind};
use waveproof_isa::decode::Kind;
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand, Span, Symbol, VReg};

pub(crate) fn class(function: &Function, reg: VReg) -> Option<RegClass> {
    RegClass::of(function.vregs.get(&reg)?.class)
}

/// Whether `llc` takes `reg` to be live everywhere.
pub(crate) fn is_reserved(function: &Function, reg: PhysReg) -> bool {
    let info = function.info.iter();
    let mut frame = info.flat_map(|info| [info.scratch_rsrc, info.frame_offset, info.stack_pointer]).flatten();
    !matches!(reg.file, RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr | RegFile::Vcc | RegFile::Scc | RegFile::M0)
        || frame.any(|reserved| matches!(reserved, Reg::Phys(reserved) if reserved.overlaps(reg)))
}

/// `%0 = COPY $vgpr0`.
pub(crate) fn is_input(instr: &Instr) -> bool {
    let [Operand::Reg(to), Operand::Reg(from)] = instr.operands.as_slice() else { return false };
    let is_plain = |file| matches!(file, RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr);
    Kind::of(instr.opcode) == Kind::Copy
        && matches!((to.reg, to.sub, from.reg), (Reg::Virt(_), None, Reg::Phys(from)) if is_plain(from.file))
}

pub(crate) fn add_input(function: &mut Function, reg: VReg) -> Option<()> {
    let source = unused_register(function, class(function, reg)?)?;
    let operands = function.blocks.iter_mut().flat_map(|block| &mut block.instrs).flat_map(Instr::regs_mut);
    for def in operands.filter(|operand| operand.is_def() && operand.reg == reg.into()) {
        def.flags.remove(RegFlags::UNDEF);
    }
    let operands = [RegOperand::new(reg, RegFlags::DEF), RegOperand::new(source, RegFlags::empty())];
    function.blocks.first_mut()?.instrs.insert(0, Instr::new("COPY", operands.map(Operand::Reg).into()));
    Some(())
}

fn unused_register(function: &Function, class: RegClass) -> Option<PhysReg> {
    // The first four SGPRs may hold the scratch descriptor, and those from 30 the return address and the stack.
    let (file, starts) = match class.bank {
        Bank::Scalar => (RegFile::Sgpr, 4..96),
        Bank::Vector(VectorKind::Agpr) => (RegFile::Agpr, 0..128),
        Bank::Vector(_) => (RegFile::Vgpr, 0..128),
        Bank::LaneBit => return None,
    };
    let alignment = class.halves.div_ceil(2).next_power_of_two().min(4);
    let is_free = |reg: &PhysReg| {
        let mut named = function.instrs().flat_map(Instr::regs);
        !named.any(|other| matches!(other.reg, Reg::Phys(other) if other.overlaps(*reg)))
            && !reg.overlaps(PhysReg::tuple(RegFile::Sgpr, 30, 6))
            && !is_reserved(function, *reg)
    };
    let span = |first: u16| Span { start: first * 2, len: class.halves };
    starts.step_by(alignment.into()).map(|first| PhysReg { file, span: span(first) }).find(is_free)
}

/// The plainest class that holds `halves` of a register of class `whole`.
pub(crate) fn part_class(whole: RegClass, halves: u16) -> Option<Symbol> {
    let bits = halves * 16;
    let align = if whole.aligned { "_align2" } else { "" };
    let name = match (whole.bank, bits) {
        (Bank::Scalar, 32 | 64) => format!("sreg_{bits}"),
        (Bank::Scalar, 96..) => format!("sgpr_{bits}"),
        (Bank::Vector(VectorKind::Vgpr), 16 | 32) => format!("vgpr_{bits}"),
        (Bank::Vector(VectorKind::Vgpr), _) => format!("vreg_{bits}{align}"),
        (Bank::Vector(VectorKind::Agpr), 32) => "agpr_32".to_owned(),
        _ => return None,
    };
    Some(name.as_str().into())
}
