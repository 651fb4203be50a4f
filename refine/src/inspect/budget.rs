//! How many registers and how much scratch memory a wave may use, so that its work-group can be launched and its
//! callers have made room.

use waveproof_isa::abi;
use waveproof_isa::target::{Feature, Generation, Target};
use waveproof_mir::{Function, Instr, PhysReg, Reg, RegFile};

use crate::{Outcome, Pair, Side, Verdict, layout};

/// What LLVM allows for where a kernel or a callee names no size.
const DEFAULT_GROUP: u32 = 1024;
const ADDRESSABLE: u32 = 256;
/// The most blocks of dynamic VGPRs that a wave can have.
const DYNAMIC_BLOCKS: u32 = 8;
const FIXED_SGPRS: u32 = 96;
const EARLY_SGPRS: u32 = 104;
const TRAP_SGPRS: u32 = 16;

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    registers(pair).or_else(|| scratch(pair))
}

fn scratch(pair: &Pair<'_>) -> Option<Outcome> {
    // The field for a wave's size stops one unit short of the addresses.
    let limit = (1 << (32 - pair.target.frame_high_zero_bits())) - 2 * abi::STACK_ALIGNMENT;
    let [old, new] = [Side::Before, Side::After].map(|side| frame_bytes(pair.function(side)));
    (new > limit && old <= limit).then(|| Outcome::because(Verdict::Unknown, "a frame larger than scratch memory"))
}

/// What the header asks for, or the least that layout will.
fn frame_bytes(function: &Function) -> u64 {
    let objects = function.stack.iter().filter(|object| !object.id.fixed && !object.sgpr_spill);
    let size = objects.map(|object| object.size).fold(0, u64::saturating_add).max(function.frame.stack_size);
    // Realigning the frame may take as much again.
    size.saturating_add(if abi::is_bottom(function) { 0 } else { layout::frame_alignment(function) })
}

fn registers(pair: &Pair<'_>) -> Option<Outcome> {
    let [before, after] = [Side::Before, Side::After].map(|side| pair.function(side));
    let beyond = [RegFile::Sgpr, RegFile::Vgpr, RegFile::Agpr].into_iter().find_map(|file| {
        let [old, new] = [before, after].map(|function| budget(before, function, pair.target, file));
        let excess = before.instrs().map(|instr| needed(instr, file)).max().unwrap_or(0).saturating_sub(old?);
        let allowed = new? + excess;
        after.instrs().find(|instr| needed(instr, file) > allowed)
    })?;
    Some(Outcome::because(Verdict::Unknown, "a register is beyond those that the function may use").at(beyond))
}

fn numbers(function: &Function, attribute: &str) -> Option<Vec<u32>> {
    function.ir.as_ref()?.attributes.get(attribute)?.split(',').map(|number| number.trim().parse().ok()).collect()
}

/// The most work-items in a work-group, if the function says.
pub(crate) fn largest_group(function: &Function) -> Option<u32> {
    numbers(function, "amdgpu-flat-work-group-size")?.pop().filter(|size| *size > 0)
}

/// Whether `reg` is above as many as the function asks for or its waves leave it, where `llc` reserves them all.
pub(super) fn is_above_request(function: &Function, target: &Target, reg: PhysReg) -> bool {
    let request = |attribute| numbers(function, attribute)?.pop().filter(|count| *count > 0);
    let without_special = |count: u32| count.saturating_sub(special_sgprs(target, has_flat_scratch(function, target)));
    let count = match reg.file {
        RegFile::Sgpr => request("amdgpu-num-sgpr").map(without_special),
        RegFile::Vgpr | RegFile::Agpr => {
            request("amdgpu-num-vgpr").map(|count| count.saturating_mul(1 + u32::from(target.has(Feature::GFX90A))))
        }
        _ => None,
    };
    let waves =
        numbers(function, "amdgpu-waves-per-eu").and_then(|bounds| bounds.first().copied()).filter(|it| *it > 0);
    let for_waves = waves.and_then(|waves| match reg.file {
        RegFile::Sgpr if target.has(Feature::GFX10) => None,
        RegFile::Sgpr => {
            let (registers, block): (u32, u32) = if target.has(Feature::GFX8) { (800, 16) } else { (512, 8) };
            let for_traps = if target.mtriple().contains("amdhsa") { TRAP_SGPRS } else { 0 };
            Some(without_special((registers / waves).saturating_sub(for_traps) / block * block))
        }
        RegFile::Vgpr | RegFile::Agpr => Some(share_among(waves, target)),
        _ => None,
    });
    count.into_iter().chain(for_waves).any(|count| u32::from(reg.span.end().div_ceil(2)) > count)
}

/// Whether LLVM keeps SGPRs for the flat scratch base. It goes by the IR, whatever the header lists.
fn has_flat_scratch(function: &Function, target: &Target) -> bool {
    let is_waived = function.ir.as_ref().is_some_and(|ir| ir.attributes.contains_key("amdgpu-no-flat-scratch-init"));
    let has_runtime = ["amdhsa", "mesa3d"].iter().any(|system| target.mtriple().contains(system));
    target.has(Feature::ARCHITECTED_FLAT_SCRATCH)
        || (abi::is_dispatched(function) && target.flat_scratch())
        || (abi::calling_convention(function).ends_with("_kernel") && has_runtime && !is_waived)
}

/// Before gfx10 the last of a wave's SGPRs are the flat scratch base, the XNACK mask and VCC.
fn special_sgprs(target: &Target, has_flat_scratch: bool) -> u32 {
    match target.generation() {
        Generation::Gfx8 | Generation::Gfx9 if has_flat_scratch => 6,
        Generation::Gfx8 | Generation::Gfx9 if target.may_have_xnack() => 4,
        Generation::Gfx7 if has_flat_scratch => 4,
        _ => 2,
    }
}

fn needed(instr: &Instr, file: RegFile) -> u32 {
    let ends = instr.regs().filter_map(|operand| match operand.reg {
        Reg::Phys(reg) if reg.file == file => Some(u32::from(reg.span.end().div_ceil(2))),
        _ => None,
    });
    ends.max().unwrap_or(0)
}

/// For `code`, under the attributes of `input`.
fn budget(input: &Function, code: &Function, target: &Target, file: RegFile) -> Option<u32> {
    if file == RegFile::Sgpr {
        let special = special_sgprs(target, abi::preloaded(input, "flatScratchInit").is_some());
        return match target.has(Feature::GFX8) {
            true => target.has(Feature::SGPR_INIT_BUG).then(|| FIXED_SGPRS - special),
            false => code.instrs().any(|instr| needed(instr, RegFile::Vcc) > 0).then(|| EARLY_SGPRS - special),
        };
    }
    let (agprs, convention) = (numbers(input, "amdgpu-agpr-alloc"), abi::calling_convention(input));
    // Each stage of graphics has groups of one wave.
    let is_graphics = abi::is_dispatched(input) && !convention.ends_with("_kernel") && convention != "amdgpu_cs";
    let has_default = input.ir.is_some() && !is_graphics;
    let of_group = largest_group(input).or(has_default.then_some(DEFAULT_GROUP)).map(|group| share(group, target));
    let of_blocks = abi::dynamic_vgpr_block(input, target).map(|block| block.saturating_mul(DYNAMIC_BLOCKS));
    // A test without IR takes any register that an instruction can name.
    let of_test = input.ir.is_none().then_some(ADDRESSABLE).filter(|_| target.has(Feature::GFX1250));
    let share = of_group.into_iter().chain(of_blocks).chain(of_test).min()?;
    if file == RegFile::Vgpr || !target.has(Feature::GFX90A) {
        return Some(share);
    }
    // The AGPRs follow the VGPRs in one file. The attribute leaves them what the VGPRs could not take.
    let vgprs = code.instrs().map(|instr| needed(instr, RegFile::Vgpr)).max().unwrap_or(0);
    let least = agprs.and_then(|bounds| bounds.first()?.checked_next_multiple_of(4));
    let allowed = least.map_or(share, |least| least.max(share.saturating_sub(ADDRESSABLE)));
    Some(share.saturating_sub(vgprs.next_multiple_of(4)).min(allowed))
}

/// The vector registers of each wave, where the waves of a work-group share the SIMDs of a compute unit or a pair.
fn share(group: u32, target: &Target) -> u32 {
    let simds = if target.has(Feature::GFX10 | Feature::CU_MODE) && !target.has(Feature::GFX1250) { 2 } else { 4 };
    share_among(group.div_ceil(simds * target.wave_size()), target)
}

/// The same, for so many waves on a SIMD.
fn share_among(waves: u32, target: &Target) -> u32 {
    // In a SIMD, and in each block that a wave is given, for a wave of 64.
    let (registers, block) = match () {
        _ if target.has(Feature::MORE_VGPRS) => (768, 12),
        _ if target.has(Feature::GFX10_3) || target.has(Feature::GFX90A) => (512, 8),
        _ if target.has(Feature::GFX10) => (512, 4),
        _ => (256, 4),
    };
    registers / waves / block * block * 64 / target.wave_size()
}
