//! What an instruction reads and writes, down to 16-bit halves of registers.

use smallvec::SmallVec;
use waveproof_isa::class::{Bank, RegClass};
use waveproof_isa::legality::needs_exec_use;
use waveproof_isa::table::{Role, Traits};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, PhysReg, Reg, RegFile, RegOperand, Span, VReg};

use crate::operands::{alu_form, bank};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Holder {
    File(RegFile),
    Virtual(VReg),
    /// All of memory, and the registers outside the files.
    Elsewhere,
}

/// A part of a register, or memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lanes {
    holder: Holder,
    pub span: Span,
}

/// The whole of a virtual register of unknown size.
const WHOLE: Span = Span::dwords(0, 32);

impl Lanes {
    pub const EXEC: Lanes = Lanes::physical(PhysReg::EXEC);
    const ELSEWHERE: Lanes = Lanes { holder: Holder::Elsewhere, span: WHOLE };

    pub const fn physical(reg: PhysReg) -> Lanes {
        Lanes { holder: Holder::File(reg.file), span: reg.span }
    }

    pub fn named_by(operand: &RegOperand, function: &Function) -> Lanes {
        let whole = match operand.reg {
            Reg::Phys(reg) => Lanes::physical(reg),
            Reg::Virt(reg) => {
                let class = function.vregs.get(&reg).and_then(|info| RegClass::of(info.class));
                let halves = class.map(|class| class.halves).filter(|&halves| halves > 0);
                Lanes { holder: Holder::Virtual(reg), span: halves.map_or(WHOLE, |len| Span { start: 0, len }) }
            }
            Reg::Named(_) | Reg::None => return Lanes::ELSEWHERE,
        };
        Lanes { span: operand.sub.and_then(|sub| whole.span.select(sub)).unwrap_or(whole.span), ..whole }
    }

    pub fn overlaps(self, other: Lanes) -> bool {
        self.holder == other.holder && self.span.overlaps(other.span)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Footprint {
    pub reads: SmallVec<[Lanes; 6]>,
    pub writes: SmallVec<[Lanes; 3]>,
}

/// Generic opcodes that only move bits between their operands.
const COPIES: [&str; 5] = ["COPY", "REG_SEQUENCE", "INSERT_SUBREG", "EXTRACT_SUBREG", "IMPLICIT_DEF"];
/// These have no rows in the opcode table, and touch nothing but their operands.
const MATRIX: [&str; 4] = ["V_WMMA_", "V_SWMMAC_", "V_MFMA_", "V_SMFMAC_"];
const MEMORY: [&str; 8] =
    ["DS_READ", "DS_WRITE", "BUFFER_", "GLOBAL_", "FLAT_", "SCRATCH_", "S_LOAD_", "S_BUFFER_LOAD_"];

fn is_among(instr: &Instr, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| instr.opcode.starts_with(prefix))
}

impl Footprint {
    /// `None` for an instruction that nothing may cross: control flow, calls, bundles, and whatever is not known.
    pub fn of(instr: &Instr, function: &Function, target: &Target) -> Option<Footprint> {
        Footprint::narrowed(instr, function, target, |_, lanes| lanes)
    }

    /// `narrow` gives the part that is read of the operand at an index.
    pub fn narrowed(
        instr: &Instr,
        function: &Function,
        target: &Target,
        narrow: impl Fn(usize, Lanes) -> Lanes,
    ) -> Option<Footprint> {
        let (mut this, form) = (Footprint::default(), alu_form(instr, target));
        match form {
            Some(form) if form.is(Traits::TERMINATOR) => return None,
            Some(form) => {
                this.reads.extend(form.implicit_uses.iter().copied().map(Lanes::physical));
                this.writes.extend(form.implicit_defs.iter().copied().map(Lanes::physical));
            }
            None if instr.in_bundle => return None,
            None if is_among(instr, &MEMORY) => this.writes.push(Lanes::ELSEWHERE),
            None if COPIES.contains(&instr.opcode.as_str()) || is_among(instr, &MATRIX) => {}
            None => return None,
        }
        for (index, operand) in instr.operands.iter().enumerate() {
            let Some(operand) = operand.as_reg() else { continue };
            let lanes = Lanes::named_by(operand, function);
            match operand.reg {
                // Some of these, such as `$src_vccz`, are computed from other registers.
                Reg::Named(_) => return None,
                Reg::None => {}
                _ if !operand.is_def() => this.reads.push(narrow(index, lanes)),
                // An `undef` def ends the life of the register's other parts.
                _ if operand.is_undef() => {
                    this.writes.push(Lanes::named_by(&RegOperand { sub: None, ..*operand }, function))
                }
                _ => this.writes.push(lanes),
            }
            if operand.is_def() && form.is_some_and(|form| form.is(Traits::READS_DST)) {
                this.reads.push(lanes);
            }
        }
        if depends_on_exec(instr, function, target) && !this.reads(Lanes::EXEC) {
            this.reads.push(Lanes::EXEC);
        }
        Some(this)
    }

    pub fn reads(&self, lanes: Lanes) -> bool {
        self.reads.iter().any(|read| read.overlaps(lanes))
    }

    pub fn writes(&self, lanes: Lanes) -> bool {
        self.writes.iter().any(|written| written.overlaps(lanes))
    }

    /// Whether `later` reads or overwrites what this writes: a true or an output dependence.
    pub fn feeds(&self, later: &Footprint) -> bool {
        self.writes.iter().any(|&lanes| later.reads(lanes) || later.writes(lanes))
    }

    pub fn conflicts(&self, other: &Footprint) -> bool {
        self.feeds(other) || other.feeds(self)
    }

    pub fn without_exec_read(mut self) -> Footprint {
        self.reads.retain(|lanes| !lanes.overlaps(Lanes::EXEC));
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
