//! The decoder: what kind of instruction an opcode is, what it reads and writes, and what else it does.
//!
//! Names outside the ALU table are matched in this module, once. Everything else asks a [`Kind`], or one of the
//! other types here.

mod availability;
mod counter;
mod effects;
mod exec;
mod fence;
mod footprint;
mod hardware;
mod memory;
mod names;
mod opaque;
mod opcode;
mod signature;
pub mod waits;

pub use availability::{may_exist, orders_on};
pub use effects::{Effects, is_matrix_product, may_end_wave, operation};
pub use exec::{ExecWrite, MaskOp, makes_wide_mask, turns_all_lanes_on, turns_helpers_on, writes_exec};
pub use fence::Fence;
pub use footprint::{Footprint, Part, Storage, is_real_operand};
pub use hardware::HardwareField;
pub use memory::{
    Addressing, BufferAddress, Data, Half, MemoryOp, MemoryOperands, Verb, has_literal_offset, is_last_use_hint,
};
pub use opaque::{
    ASM_DIALECT, ExportFamily, Opaque, asm_extras, asm_flags, asm_has_effects, asm_values, fixed_register, is_data,
    is_empty_export, is_one_bit, is_signal, is_skipped_export, is_unsent, is_wait_for_signal, loads_for_quad,
    loses_exact, may_read_idle_lane, partly_written, set_inactive_sources, shuns_helpers, takes_derivatives,
    tied_accumulator, tied_source, transposes,
};
pub use opcode::{Family, Marks, Named};
pub use signature::{
    Arg, ImageSizes, MatrixProduct, MatrixUnit, indexed_bits, own_operands, source_type, spilled_class,
};
use waveproof_mir::{BlockId, Instr, Operand, PhysReg, Reg, RegFile, RegOperand, Symbol};

use crate::table;
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Changes no value.
    Inert(Inert),
    Copy,
    Kill,
    RegSequence,
    InsertSubreg,
    ExtractSubreg,
    ImplicitDef,
    Phi,
    /// `S_NOP` and `FAKE_USE`. Tests use them to observe their uses and to give their defs new values.
    Nop,
    Branch(Branch),
    Structured(Structured),
    Exit(Exit),
    Memory(MemoryOp),
    Spill {
        save: bool,
        lanes: SpillLanes,
    },
    SetMode(ModeWrite),
    InlineAsm,
    Call,
    Lanes(LaneControl),
    Indexed(Indexed),
    /// `S_GETPC_B64`.
    ProgramCounter,
    /// `SI_PC_ADD_REL_OFFSET`: the address of a symbol or of its GOT entry.
    SymbolAddress,
    /// An opcode of GlobalISel.
    Generic,
    /// In the ALU table, or else opaque in the way given.
    Other(Effects),
    /// It changes control flow or what other instructions mean, in a way that is not modelled.
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inert {
    /// Debug information and labels. Its operands are not uses.
    Debug,
    /// The header of a bundle.
    Bundle,
    /// A wait for a counter.
    Wait,
    /// Covers a hazard, or tunes how the hardware issues instructions.
    Timing,
    /// Speaks to the compiler alone.
    Hint,
    Lifetime,
    /// `ADJCALLSTACKUP` and `ADJCALLSTACKDOWN`.
    CallFrame,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branch {
    Always,
    Scc(bool),
    VccZero(bool),
    ExecZero(bool),
    /// `SI_BR_UNDEF`.
    Undefined,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structured {
    If,
    Else,
    IfBreak,
    Loop,
    EndCf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    EndProgram,
    /// To a caller, which expects its registers back.
    Return,
    /// The same from a whole-wave function. Its operand is the caller's exec.
    WholeWaveReturn,
    /// To code that is appended to a shader.
    Epilog,
    /// To a callee that returns to our caller.
    TailCall,
    /// To the next function of a chain. A second register operand, if there is one, is its exec.
    Chain,
    /// `S_SETPC_B64`.
    Jump,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpillLanes {
    Scalar,
    Active,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModeWrite {
    Round,
    Denormal,
    SetReg,
}

/// The lanes that a stretch of code runs in, beyond the live ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Helpers {
    /// The rest of each quad that was live at entry and has come this way.
    Quad,
    /// The rest of each quad that has an active lane.
    StrictQuad,
    Wave,
}

/// Pseudo-instructions that decide which lanes run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneControl {
    /// `WQM`, `STRICT_WQM`, `STRICT_WWM`: a copy whose source is computed in more lanes.
    Needs(Helpers),
    /// `SOFT_WQM`: as `WQM`, if anything else in the function needs whole quads.
    SoftQuad,
    Enter(Helpers),
    Leave,
    SetInactive,
    /// `WWM_COPY`.
    CopyAll,
    InitExec,
    InitExecFromInput,
    /// Turns all lanes on, and gives the mask of those that were on.
    InitWholeWave,
    KillIf,
    KillUnlessCompare,
    Demote,
    /// `SI_LIVE_MASK` and `SI_PS_LIVE`.
    LiveMask,
    /// `SI_EARLY_TERMINATE_SCC0`.
    EndUnlessScc,
}

/// Moves with a register number that is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indexed {
    /// `SI_INDIRECT_SRC`: result, tuple, index, offset.
    Extract,
    /// `SI_INDIRECT_DST`: result, tuple, index, offset, value.
    Insert,
    /// `*_INDIRECT_REG_WRITE_MOVREL`: result, tuple, value, subregister. M0 is the index.
    InsertByM0,
    /// `V_INDIRECT_REG_READ_GPR_IDX`: result, tuple, index, subregister.
    ExtractByMode,
    /// `V_INDIRECT_REG_WRITE_GPR_IDX`: result, tuple, value, index, subregister.
    InsertByMode,
    /// `*_MOVRELS`, and the move that reads in GPR index mode: result, base; the tuple is implicit.
    Read,
    /// `*_MOVRELD`, and the move that writes in GPR index mode: base, value; the tuple is implicit.
    Write,
    ModeOn,
    ModeOff,
}

impl Kind {
    #[inline]
    pub fn of(opcode: Symbol) -> Kind {
        cached!(opcode, Kind, |name: Symbol| names::kind(&name))
    }

    /// Whether control may leave the block here.
    pub fn transfers_control(self) -> bool {
        use Structured::*;
        matches!(self, Kind::Branch(_) | Kind::Exit(_) | Kind::Structured(If | Else | Loop))
    }

    /// Whether control never goes on to the next instruction.
    pub fn ends_block(self) -> bool {
        matches!(self, Kind::Exit(_) | Kind::Branch(Branch::Always))
    }

    pub fn is_exit(self) -> bool {
        matches!(self, Kind::Exit(_))
    }

    pub fn is_inert(self) -> bool {
        matches!(self, Kind::Inert(_))
    }

    /// Whether it only moves bits between its register operands.
    pub fn is_move(self) -> bool {
        matches!(self, Kind::Copy | Kind::RegSequence | Kind::InsertSubreg | Kind::ExtractSubreg | Kind::Phi)
    }

    /// Whether it does something even when no lane is on, beyond writing registers.
    pub fn acts_without_lanes(self) -> bool {
        match self {
            Kind::Exit(_) | Kind::SetMode(_) | Kind::InlineAsm | Kind::Call | Kind::Refused => true,
            Kind::Memory(op) => op.is_scalar() && op.verb != Verb::Load,
            Kind::Other(effects) => effects.acts_without_lanes(),
            _ => false,
        }
    }
}

pub fn is_phi(instr: &Instr) -> bool {
    Kind::of(instr.opcode) == Kind::Phi
}

/// Whether `instr` belongs among the terminators at the end of its block.
pub fn is_terminator(instr: &Instr) -> bool {
    Kind::of(instr.opcode).transfers_control() || names::is_marked_terminator(&instr.opcode)
}

/// The blocks that `instr` may branch to.
pub fn branch_targets(instr: &Instr) -> impl Iterator<Item = BlockId> {
    let operands = if is_phi(instr) { &[][..] } else { &instr.operands };
    operands.iter().filter_map(|operand| if let Operand::Block(id) = operand { Some(*id) } else { None })
}

/// Whether the machine knows what `opcode` does on `target`, as opposed to treating it as opaque or refusing it.
pub fn is_modelled(opcode: Symbol, target: &Target) -> bool {
    match Kind::of(opcode) {
        Kind::Other(_) => table::lookup(opcode, target).is_some(),
        Kind::Memory(op) => matches!(op.verb, Verb::Load | Verb::Store),
        Kind::InlineAsm | Kind::Call | Kind::Generic | Kind::Refused => false,
        _ => true,
    }
}

/// The dword that a subregister index names, where the text has the index's number. Indexes are numbered in the order
/// of their names, so a later release may number all but the first otherwise.
pub fn numbered_dword(number: i64, target: &Target) -> Option<u16> {
    let is_known = target.release().is_none_or(|release| release <= 22);
    match number {
        3 => Some(0),
        11..=171 if number % 10 == 1 && is_known => Some(number as u16 / 10),
        _ => None,
    }
}

/// The register, other than a vector instruction's exec, that an opcode outside the ALU table reads without an explicit
/// operand.
pub fn implicit_use(kind: Kind, target: &Target) -> Option<PhysReg> {
    match kind {
        Kind::Branch(Branch::Scc(_)) => Some(PhysReg::SCC),
        Kind::Branch(Branch::VccZero(_)) => Some(PhysReg::VCC),
        Kind::Branch(Branch::ExecZero(_)) => Some(PhysReg::EXEC),
        Kind::Memory(MemoryOp { addressing: Addressing::Local { reads_m0: true, .. }, .. }) => {
            (target.generation() < crate::target::Generation::Gfx9).then_some(PhysReg::M0)
        }
        _ => None,
    }
}

/// The special registers that an opcode outside the ALU table writes without an explicit operand.
pub fn implicit_defs(kind: Kind) -> &'static [RegFile] {
    use Indexed::*;
    match kind {
        Kind::SetMode(_) => &[RegFile::Mode],
        Kind::Indexed(Extract | Insert | ExtractByMode | InsertByMode | ModeOn) => &[RegFile::M0],
        Kind::Structured(Structured::IfBreak) | Kind::Inert(Inert::CallFrame) => &[RegFile::Scc],
        Kind::Structured(_) | Kind::Lanes(LaneControl::Enter(_)) => &[RegFile::Exec, RegFile::Scc],
        _ => &[],
    }
}

/// Whether `instr` is a message that the manuals give no data in exec, although LLVM lists it with all.
pub fn sends_no_exec(instr: &Instr) -> bool {
    const REQUEST_SPACE: i64 = 9;
    Named::Message.is(instr) && instr.operands.first() == Some(&Operand::Imm(REQUEST_SPACE))
}

/// The bits of M0 that the manuals give a meaning in a message or a barrier. LLVM lists the whole register with each.
pub fn payload_bits(instr: &Instr, target: &Target) -> u32 {
    const USER_DATA: u32 = 0xff_ffff;
    const WAVE_ID: u32 = 0x1f;
    const VERTICES_AND_PRIMITIVES: u32 = 0x7f_f3ff;
    const BARRIER_AND_MEMBERS: u32 = 0x7f_001f;
    let is_old = target.generation() < crate::target::Generation::Gfx11;
    let number = instr.operands.first().and_then(Operand::as_imm).filter(|_| Named::Message.is(instr));
    match number.map(|number| number & if is_old { 0xf } else { 0xff }) {
        Some(1) => USER_DATA,
        Some(2 | 3) if is_old => WAVE_ID,
        // Whether the tessellation factors are all one.
        Some(2) => 1,
        // A stall, a halt, or the end of a turn.
        Some(5..=7) => 0,
        Some(9) => VERTICES_AND_PRIMITIVES,
        _ if Marks::BARRIER.on(instr) && Family::Scalar.has(instr) => BARRIER_AND_MEMBERS,
        _ => u32::MAX,
    }
}

/// Whether `instr` is the message by which a wave gives up its VGPRs while its last stores are in flight.
pub fn frees_vgprs(instr: &Instr, target: &Target) -> bool {
    const DEALLOCATE_VGPRS: i64 = 3;
    target.generation() >= crate::target::Generation::Gfx11
        && instr.opcode == "S_SENDMSG"
        && instr.operands.first() == Some(&Operand::Imm(DEALLOCATE_VGPRS))
}

/// Whether `instr` has neither a row in the ALU table nor a kind that the machine knows.
pub fn is_opaque(instr: &Instr, target: &Target) -> bool {
    matches!(Kind::of(instr.opcode), Kind::Other(_)) && table::lookup(instr.opcode, target).is_none()
}

/// Whether `instr` is a call or assembly that may leave any bit of the mode changed.
pub fn may_set_any_mode(instr: &Instr) -> bool {
    let is_mode = |def: &RegOperand| def.is_def() && matches!(def.reg, Reg::Phys(reg) if reg.file == RegFile::Mode);
    matches!(Kind::of(instr.opcode), Kind::Call | Kind::InlineAsm) && instr.regs().any(is_mode)
}
