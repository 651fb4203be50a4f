//! What keeps two instructions in their order. Beside the values that they read and write, that is memory, exec, and
//! the operands that only LLVM's liveness sees.

use waveproof_isa::class::Bank;
use waveproof_isa::decode::{Effects, Footprint, Kind, Part, is_terminator};
use waveproof_isa::legality::needs_exec_use;
use waveproof_isa::table::{Role, Traits};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, PhysReg, Reg, RegFile, RegOperand};

use crate::operands::{alu_form, bank};

#[derive(Clone, Debug, Default)]
pub(crate) struct Dependences {
    registers: Footprint,
    touches_memory: bool,
}

impl Dependences {
    /// `None` for an instruction that nothing may cross: control flow, calls, bundles, and whatever is not known.
    pub fn of(instr: &Instr, function: &Function, target: &Target) -> Option<Dependences> {
        Dependences::narrowed(instr, function, target, |_, part| part)
    }

    /// `narrow` gives the part that is read of the operand at an index.
    pub fn narrowed(
        instr: &Instr,
        function: &Function,
        target: &Target,
        narrow: impl Fn(usize, Part) -> Part,
    ) -> Option<Dependences> {
        let form = alu_form(instr, target);
        let touches_memory = match Kind::of(instr.opcode) {
            _ if instr.in_bundle || is_terminator(instr) => return None,
            _ if form.is_some() => false,
            Kind::Memory(_) | Kind::Other(Effects::ReadsMemory | Effects::ReadsLds | Effects::LaneMemory) => true,
            Kind::Phi => return None,
            Kind::ImplicitDef | Kind::Other(Effects::None) => false,
            kind if kind.is_move() => false,
            _ => return None,
        };
        let mut registers = Footprint::default();
        registers.reads.extend(form.iter().flat_map(|form| &form.implicit_uses[..]).map(|&reg| Part::from(reg)));
        registers.writes.extend(form.iter().flat_map(|form| &form.implicit_defs[..]).map(|&reg| Part::from(reg)));
        for (index, operand) in instr.operands.iter().enumerate() {
            let Some(operand) = operand.as_reg().filter(|operand| operand.reg != Reg::None) else { continue };
            // Some registers outside the files, such as `$src_vccz`, are computed from others.
            let part = Part::of(operand, function)?;
            match (operand.is_def(), operand.is_undef()) {
                (false, _) => registers.reads.push(narrow(index, part)),
                // An `undef` def ends the life of the register's other parts.
                (true, true) => registers.writes.push(Part::whole(operand.reg, function)?),
                (true, false) => registers.writes.push(part),
            }
            if operand.is_def() && form.is_some_and(|form| form.is(Traits::READS_DST)) {
                registers.reads.push(part);
            }
        }
        if depends_on_exec(instr, function, target) && !registers.reads(PhysReg::EXEC.into()) {
            registers.reads.push(PhysReg::EXEC.into());
        }
        Some(Dependences { registers, touches_memory })
    }

    pub fn reads(&self, part: impl Into<Part>) -> bool {
        self.registers.reads(part.into())
    }

    pub fn writes(&self, part: impl Into<Part>) -> bool {
        self.registers.writes(part.into())
    }

    /// Whether `later` reads or overwrites what this writes: a true or an output dependence.
    pub fn feeds(&self, later: &Dependences) -> bool {
        (self.touches_memory && later.touches_memory)
            || self.registers.writes.iter().any(|&part| later.reads(part) || later.writes(part))
    }

    pub fn conflicts(&self, other: &Dependences) -> bool {
        self.feeds(other) || other.feeds(self)
    }

    pub fn without_exec_read(mut self) -> Dependences {
        self.registers.reads.retain(|part| !part.overlaps(PhysReg::EXEC.into()));
        self
    }
}

/// Whether what `instr` does may depend on exec.
///
/// That holds for all that the verifier wants an implicit use of exec on, for anything that names exec, and for a
/// copy that involves more than scalar registers, although it carries no such use.
pub fn depends_on_exec(instr: &Instr, function: &Function, target: &Target) -> bool {
    let is_in = |operand: &RegOperand, file| matches!(operand.reg, Reg::Phys(reg) if reg.file == file);
    if needs_exec_use(instr.opcode, target) || instr.regs().any(|operand| is_in(operand, RegFile::Exec)) {
        return true;
    }
    let is_scalar =
        |operand: &RegOperand| operand.reg == Reg::None || bank(operand.reg, function) == Some(Bank::Scalar);
    match alu_form(instr, target) {
        Some(form) if form.is(Traits::IGNORES_EXEC) => false,
        // A scalar pseudo's carry is a lane mask.
        Some(form) if form.slots.iter().any(|slot| matches!(slot.role, Role::MaskDst | Role::MaskSrc)) => true,
        Some(_) => !instr.regs().all(is_scalar),
        // So is a copy of SCC, in a virtual register.
        None => !instr.regs().all(|operand| is_scalar(operand) && !is_in(operand, RegFile::Scc)),
    }
}

/// Whether `instr` may change exec.
pub(crate) fn writes_exec(instr: &Instr) -> bool {
    instr.regs().any(|operand| operand.is_def() && matches!(operand.reg, Reg::Phys(reg) if reg.file == RegFile::Exec))
}
