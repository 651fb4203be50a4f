//! The operands of instructions whose results are unknown functions: matrix products, images, inline assembly.

use smallvec::SmallVec;
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand, Symbol};

use super::names::starts;
use super::{Family, Marks, MatrixProduct, MatrixUnit, Named, Part, operation};

/// How to take an instruction as an unknown function.
pub struct Opaque {
    pub name: Symbol,
    /// Whether its result in an active lane may depend on a source in a lane that is off.
    pub reads_inactive_lanes: bool,
    /// For an image: the channel that each dword of the result is, and the operand that selects them.
    pub channels: SmallVec<[u16; 4]>,
    pub channel_mask: Option<usize>,
    /// For a matrix product: the operand that is added, and the bits of each element if it is a constant.
    pub accumulator: Option<(usize, u32)>,
}

impl Opaque {
    pub fn named(name: Symbol) -> Opaque {
        Opaque { name, reads_inactive_lanes: false, channels: SmallVec::new(), channel_mask: None, accumulator: None }
    }

    pub fn of(instr: &Instr, function: &Function) -> Opaque {
        let (name, mut opaque) = (instr.opcode.as_str(), Opaque::named(operation(instr.opcode)));
        if MatrixProduct::of(instr.opcode).is_some_and(|it| it.unit == MatrixUnit::Mfma && !it.is_scaled) {
            opaque.accumulator = Some((3, if name.starts_with("V_MFMA_F64") { 64 } else { 32 }));
        } else if starts(name, &["V_WMMA_F32_16X16X16", "V_WMMA_I32_16X16X16"]) && !name.contains("F8") {
            opaque.accumulator = Some((6, 32));
        } else if Family::Vector.has(instr) {
            opaque.reads_inactive_lanes = ["PERMLANE", "dpp", "LANE_B32"].iter().any(|word| name.contains(word));
        } else if starts(name, &["IMAGE_LOAD", "IMAGE_SAMPLE", "IMAGE_GET_"]) {
            opaque.split_channels(instr, function);
        }
        opaque.reads_inactive_lanes |=
            Family::Scalar.has(instr) || name.starts_with("GET_") || name.ends_with("_FI_B32");
        opaque
    }

    /// Each channel of an image is a function of its own, whichever others are fetched with it.
    fn split_channels(&mut self, instr: &Instr, function: &Function) {
        let result = instr.regs().next().filter(|first| first.is_def()).and_then(|def| Part::of(def, function));
        let Some((Fetch { index, mask, has_halves }, result)) = Fetch::of(instr).zip(result) else { return };
        let channels: SmallVec<[u16; 4]> = (0..4).filter(|channel| mask >> channel & 1 != 0).collect();
        let keeps_result = instr.regs().any(|reg| reg.tied_def.is_some());
        let name =
            self.name.split('_').filter(|word| word.strip_prefix('V').is_none_or(|count| count.parse::<u8>().is_err()));
        let is_packed = channels.len() > 1 && has_halves;
        if mask >> 4 == 0 && channels.len() * 2 == usize::from(result.span.len) && !keeps_result && !is_packed {
            (self.name, self.channels, self.channel_mask) =
                (name.collect::<Vec<_>>().join("_").into(), channels, Some(index));
        }
    }
}

/// What an image instruction fetches.
struct Fetch {
    /// Of the operand with the mask of channels.
    index: usize,
    mask: i64,
    /// The last operand of a load or sample says that two channels share a dword.
    has_halves: bool,
}

impl Fetch {
    fn of(instr: &Instr) -> Option<Fetch> {
        let operands = instr.explicit();
        let (index, mask) = operands.iter().enumerate().find_map(|(index, it)| Some((index, it.as_imm()?)))?;
        let has_halves = !Marks::QUERY.on(instr) && operands.last().and_then(Operand::as_imm) != Some(0);
        Some(Fetch { index, mask, has_halves })
    }
}

/// For an opaque instruction: the fixed register of its result, if it may leave a part of that alone.
pub fn partly_written(instr: &Instr) -> Option<&RegOperand> {
    let result = instr.regs().next().filter(|def| def.is_def() && !def.is_implicit() && !def.is_virtual())?;
    let is_partial = match Family::of(instr.opcode) {
        // A further dword is the status of a fetch that may fail.
        Family::Image => Fetch::of(instr).is_none_or(|Fetch { mask, has_halves, .. }| {
            has_halves || matches!(result.reg, Reg::Phys(reg) if reg.span.len > 2 * mask.count_ones() as u16)
        }),
        Family::Vector => {
            MatrixProduct::of(instr.opcode).is_none()
                && ["PKACCUM", "F16", "I16", "U16", "B16"].iter().any(|word| instr.opcode.contains(word))
        }
        _ => instr.opcode.contains("D16") || instr.opcode.contains("TFE"),
    };
    is_partial.then_some(result)
}

/// Whether the operand at `index` is a field of one bit of an export or an image instruction.
pub fn is_one_bit(instr: &Instr, index: usize) -> bool {
    const VALID_MASK_AND_COMPRESSION: [usize; 2] = [5, 6];
    let name = instr.opcode.as_str();
    if !Family::Image.has(instr) {
        return Family::Export.has(instr) && VALID_MASK_AND_COMPRESSION.contains(&index);
    }
    let fields = |operands: &[Operand]| operands.iter().filter_map(Operand::as_imm).count();
    // The channels come first, then from gfx10 the dimension. The cache bits follow `unorm`, which the short forms of
    // gfx12 lack.
    let wide: &[usize] = match name.rsplit('_').next() {
        _ if name.contains("_BVH") => &[],
        Some("gfx12") if fields(&instr.operands) < 8 => &[0, 1, 2],
        Some("gfx10" | "gfx11" | "gfx12") => &[0, 1, 3],
        _ => &[0, 2],
    };
    !wide.contains(&fields(&instr.operands[..index]))
}

/// Whether it is an export that is not the last and sends no valid mask. LLVM takes the hardware to skip one with no lane on.
pub fn is_skipped_export(instr: &Instr) -> bool {
    const VALID_MASK: usize = 5;
    instr.opcode == "EXP" && instr.operands.get(VALID_MASK) == Some(&Operand::Imm(0))
}

/// Whether it is such an export, and sends no channel either.
pub fn is_empty_export(instr: &Instr) -> bool {
    is_skipped_export(instr) && instr.explicit().last() == Some(&Operand::Imm(0))
}

/// Whether the operand at `index` is a channel that an export leaves out. It has a target, four sources, and fields for the
/// valid mask, compression and the channels.
pub fn is_unsent(instr: &Instr, index: usize) -> bool {
    let [_, _, _, _, _, _, Operand::Imm(is_compressed), Operand::Imm(channels)] = instr.explicit() else {
        return false;
    };
    Family::Export.has(instr)
        && match index {
            1..=4 if *is_compressed != 0 => index > 2 || channels >> (2 * (index - 1)) & 3 == 0,
            1..=4 => channels >> (index - 1) & 1 == 0,
            _ => false,
        }
}

/// What an export sends, by its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportFamily {
    /// Colours, depth and the null target.
    Pixel,
    Position,
    Primitive,
    DualSource,
    Parameter,
}

impl ExportFamily {
    pub fn of(target: i64) -> Option<ExportFamily> {
        Some(match target {
            0..=9 => ExportFamily::Pixel,
            12..=16 => ExportFamily::Position,
            20 => ExportFamily::Primitive,
            21 | 22 => ExportFamily::DualSource,
            32..=63 => ExportFamily::Parameter,
            _ => return None,
        })
    }
}

/// Whether a pixel shader needs the whole quad for this opcode.
pub fn takes_derivatives(opcode: Symbol) -> bool {
    let has_own_level = opcode.split('_').any(|word| matches!(word, "L" | "LZ" | "D" | "CD"));
    opcode.starts_with("IMAGE_GET_LOD") || (starts(&opcode, &["IMAGE_SAMPLE", "IMAGE_GATHER4_"]) && !has_own_level)
}

/// Whether it is a load that hands each lane data from the addresses of others.
pub fn transposes(opcode: Symbol) -> bool {
    opcode.contains("_LOAD_TR")
}

/// Whether it is sent even with no lane on, and may then take its data from lane 0 (RDNA 3, section 13.4).
pub fn may_read_idle_lane(opcode: Symbol) -> bool {
    Named::of(opcode) == Some(Named::GlobalWaveSync) || opcode.starts_with("DS_ORDERED_COUNT")
}

/// Whether it spreads its result over a quad, and so runs in all of each.
pub fn loads_for_quad(opcode: Symbol) -> bool {
    starts(&opcode, &["LDS_PARAM_LOAD", "LDS_DIRECT_LOAD", "DS_PARAM_LOAD", "DS_DIRECT_LOAD"])
}

/// Whether it runs in the live lanes alone, whatever uses its result. LLVM's flag for that is `DisableWQM`.
pub fn shuns_helpers(opcode: Symbol) -> bool {
    starts(&opcode, &["BUFFER_ATOMIC_", "IMAGE_ATOMIC_"]) || Marks::of(opcode).contains(Marks::EXACT)
}

/// The values for the active and for the inactive lanes, unless they have modifiers.
pub fn set_inactive_sources(instr: &Instr) -> Option<[&Operand; 2]> {
    match instr.explicit() {
        _ if !instr.opcode.starts_with("V_SET_INACTIVE") => None,
        [_, active, inactive] | [_, Operand::Imm(0), active, Operand::Imm(0), inactive, _] => Some([active, inactive]),
        _ => None,
    }
}

/// Whether `old` is a store that is kept out of helper lanes, and `new` is not.
pub fn loses_exact(old: &Instr, new: &Instr) -> bool {
    (Marks::EXACT | Marks::STORE).on(old) && !Marks::EXACT.on(new)
}

/// The register of `operand`, unless a pass may pick another. The text of assembly may name such a one.
pub fn fixed_register(operand: &RegOperand) -> Option<Reg> {
    (!operand.is_virtual() && !operand.flags.contains(RegFlags::RENAMABLE)).then_some(operand.reg)
}

/// Whether it tells others something, and waits for no one.
pub fn is_signal(instr: &Instr) -> bool {
    let is_semaphore = || starts(&instr.opcode, &["DS_GWS_INIT", "DS_GWS_SEMA_"]) && !is_wait_for_signal(instr);
    Named::BarrierSignal.is(instr) || Named::Message.is(instr) || is_semaphore()
}

/// Whether it waits for others, and tells them nothing.
pub fn is_wait_for_signal(instr: &Instr) -> bool {
    Named::BarrierWait.is(instr) || instr.opcode == "DS_GWS_SEMA_P"
}

/// A bit of [`asm_flags`].
pub const ASM_DIALECT: i64 = 4;

/// The flag word of inline assembly.
pub fn asm_flags(asm: &Instr) -> i64 {
    asm.operands.get(1).and_then(Operand::as_imm).unwrap_or(-1)
}

/// Whether it has side effects, or may load or store.
pub fn asm_has_effects(asm: &Instr) -> bool {
    asm_flags(asm) & (1 | 8 | 16) != 0
}

/// The operands of inline assembly that are values. Each group of them has a word before it that counts them and
/// names a register class, in numbers that passes change.
pub fn asm_values(asm: &Instr) -> Vec<&Operand> {
    let (mut values, mut left) = (Vec::new(), 0);
    for operand in asm.operands.iter().skip(2) {
        match operand {
            Operand::Imm(word) if left == 0 => left = word >> 3 & 0x1fff,
            _ if left == 0 => {}
            _ => {
                values.push(operand);
                left -= 1;
            }
        }
    }
    values
}

/// The registers behind the groups, which the text may name. One around a value that the allocator has placed only speaks
/// of liveness, and a use of exec or the mode is counted apart.
pub fn asm_extras(asm: &Instr) -> Vec<&Operand> {
    let values = asm_values(asm);
    let is_extra = |own: &RegOperand| {
        let meets = |value: &RegOperand| match (own.reg, value.reg) {
            (Reg::Phys(own), Reg::Phys(reg)) if value.flags.contains(RegFlags::RENAMABLE) => own.overlaps(reg),
            (own, value) => own == value,
        };
        (own.is_def() || !matches!(own.reg, Reg::Phys(PhysReg { file: RegFile::Exec | RegFile::Mode, .. })))
            && !values.iter().filter_map(|value| value.as_reg()).any(meets)
    };
    asm.operands.iter().filter(|operand| operand.as_reg().is_some_and(is_extra)).collect()
}

/// The position of the accumulator of a two-address matrix product, which is tied to its result.
pub fn tied_accumulator(instr: &Instr) -> Option<usize> {
    MatrixProduct::of(instr.opcode).filter(|it| it.is_two_address && it.unit != MatrixUnit::SparseMfma)?;
    let mut values = instr.explicit().iter().enumerate().filter(|(_, operand)| operand.as_reg().is_some());
    values.nth(3).map(|(index, _)| index)
}

/// The position of the source that is tied to the result of an opcode outside the ALU table, where that is known.
pub fn tied_source(instr: &Instr) -> Option<usize> {
    use super::{Addressing, Indexed, Kind, Verb};
    let operands = instr.explicit();
    operands.first()?.as_reg().filter(|result| result.is_def())?;
    let last = || operands.iter().rposition(|operand| operand.as_reg().is_some());
    match Kind::of(instr.opcode) {
        Kind::Memory(op) => match (op.verb, op.addressing) {
            (Verb::Atomic(_), Addressing::Buffer(_) | Addressing::Scalar { .. }) => Some(1),
            _ => op.operands(instr)?.kept.and_then(|_| last()),
        },
        Kind::Indexed(Indexed::InsertByM0 | Indexed::InsertByMode) => Some(1),
        _ if starts(&instr.opcode, &["IMAGE_ATOMIC_", "V_INTERP_P2_F32"]) && !instr.opcode.contains("inreg") => Some(1),
        _ if instr.opcode.starts_with("V_SMFMAC_") => last(),
        _ => tied_accumulator(instr),
    }
}

/// Whether the vector source of this rank holds data of an access, and no address.
pub fn is_data(opcode: Symbol, rank: usize) -> bool {
    use Family::*;
    match Family::of(opcode) {
        Buffer | TypedBuffer | Image => rank == 0 && Marks::of(opcode).intersects(Marks::STORE | Marks::ATOMIC),
        Lds | Flat | Global => rank > 0 || Named::of(opcode) == Some(Named::GlobalWaveSync),
        _ => false,
    }
}
