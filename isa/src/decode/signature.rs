//! What the name of an opcode outside the ALU table says of its operands.

use waveproof_mir::Symbol;

use super::Family;
use crate::class::VectorKind;
use crate::table::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    /// With its bits.
    Def(u32),
    Use(u32),
    Imm,
    Block,
    Object,
    SubReg,
    Symbol,
    /// Such as the counts of a wait, where they are printed by name.
    Words,
}

/// The explicit operands of an opcode whose kind does not tell them. Of the opaque opcodes, it has those that a pass may
/// bring in.
pub fn own_operands(opcode: Symbol) -> Option<&'static [Arg]> {
    use Arg::{Def, Imm, Use};
    cached!(opcode, Option<&'static [Arg]>, |name: Symbol| Some::<&[Arg]>(match name.trim_end_matches("_soft") {
        "SI_RETURN" | "S_ENDPGM_SAVED" | "SI_MASKED_UNREACHABLE" | "S_WAIT_IDLE" | "S_WAITCNT_lds_direct" => &[],
        "V_NOP_e32" | "V_NOP_e64" | "DS_NOP" => &[],
        "S_NOP" | "S_SETPRIO" | "S_SENDMSG" => &[Imm],
        "BUFFER_WBL2" | "BUFFER_INV" | "GLOBAL_INV" | "GLOBAL_WB" | "GLOBAL_WBINV" => &[Imm],
        "SCHED_GROUP_BARRIER" => &[Imm, Imm, Imm],
        "S_WAITCNT_VMCNT" | "S_WAITCNT_VSCNT" | "S_WAITCNT_EXPCNT" | "S_WAITCNT_LGKMCNT" => &[Use(32), Imm],
        "SI_PC_ADD_REL_OFFSET64" => &[Def(64), Arg::Symbol],
        "EXP_DONE" => &[Imm, Use(32), Use(32), Use(32), Use(32), Imm, Imm, Imm],
        _ if name.starts_with("S_SETREG_IMM32") => &[Imm, Imm],
        _ => return None,
    }))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixUnit {
    Mfma,
    SparseMfma,
    /// The sparse ones too.
    Wmma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixProduct {
    pub unit: MatrixUnit,
    pub is_scaled: bool,
    pub is_two_address: bool,
    /// Where an MFMA has its accumulator and its result.
    pub sums: VectorKind,
}

impl MatrixProduct {
    pub fn of(opcode: Symbol) -> Option<MatrixProduct> {
        cached!(opcode, Option<MatrixProduct>, |name: Symbol| Some(MatrixProduct {
            unit: match name.strip_prefix("V_")?.split('_').next()? {
                "MFMA" => MatrixUnit::Mfma,
                "SMFMAC" => MatrixUnit::SparseMfma,
                "WMMA" | "SWMMAC" => MatrixUnit::Wmma,
                _ => return None,
            },
            is_scaled: name.contains("SCALE"),
            is_two_address: name.contains("_mac") || name.contains("_twoaddr"),
            sums: if name.contains("_vgprcd") { VectorKind::Vgpr } else { VectorKind::Agpr },
        }))
    }
}

/// `IMAGE_LOAD_V2_V3` counts the dwords of its data, and then those of its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageSizes {
    pub data: u16,
    pub address: Option<u16>,
    /// Whether the address is in several operands. From gfx12 it always is.
    pub is_split: bool,
}

impl ImageSizes {
    pub fn of(opcode: Symbol) -> Option<ImageSizes> {
        (Family::of(opcode) == Family::Image).then_some(())?;
        let mut counts = opcode.split('_').filter_map(|word| word.strip_prefix('V')?.parse().ok());
        let (data, address) = (counts.next()?, counts.next());
        let is_split = opcode.contains("_nsa") || (opcode.ends_with("_gfx12") && address > Some(1));
        Some(ImageSizes { data, address, is_split })
    }
}

/// The vector file and the bits that a spill such as `SI_SPILL_V64_SAVE` names.
pub fn spilled_class(opcode: Symbol) -> (Option<VectorKind>, Option<u32>) {
    let file = match opcode.trim_start_matches("SI_SPILL_").trim_start_matches("WWM_").as_bytes() {
        [b'A', b'V', ..] => Some(VectorKind::Either),
        [b'A', ..] => Some(VectorKind::Agpr),
        [b'V', ..] => Some(VectorKind::Vgpr),
        _ => None,
    };
    (file, opcode.matches(|c: char| c.is_ascii_digit()).collect::<String>().parse().ok())
}

/// The bits of an element and of the tuple of an indexed move. `SI_INDIRECT_SRC_V4` counts the elements.
pub fn indexed_bits(opcode: Symbol) -> (u32, u32) {
    let element = if opcode.contains("B64") { 64 } else { 32 };
    let count = opcode.rsplit_once("_V").and_then(|(_, count)| count.parse().ok()).unwrap_or(0);
    (element, count * element)
}

/// The type of the constants that an opaque opcode may have inline, if that is known. The last type in its name is that
/// of the sources, but for a scale or a sum.
pub fn source_type(opcode: Symbol, is_first: bool) -> Option<Type> {
    let is_type = |word: &&str| word.starts_with(['F', 'B', 'I', 'U']) && word.ends_with(|c: char| c.is_ascii_digit());
    match opcode.rsplit('_').find(is_type) {
        _ if opcode.contains("SCALEF32") && !is_first => Some(Type::B32),
        Some("F16") if !opcode.contains("F32") => Some(Type::F16),
        Some(last) if last.ends_with("16") || last.ends_with("64") => None,
        _ => Some(Type::B32),
    }
}
