//! Calling conventions, and what a function's header says of its frame and its reserved registers.

use waveproof_mir::{Function, Instr, InstrFlags, Operand, OtherKeys, PhysReg, Reg, RegFile, StackRef};

use crate::decode::{Kind, Part};
use crate::liveness::RegSet;
use crate::target::{Feature, Target};

/// Which registers a callee gives back as it found them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    C,
    Gfx,
    /// `amdgpu_cs_chain_preserve`.
    ChainPreserve,
    /// An entry or chain function.
    None,
}

pub const RETURN_ADDRESS: PhysReg = PhysReg::tuple(RegFile::Sgpr, 30, 2);
pub const FLAT_SCRATCH: PhysReg = PhysReg::tuple(RegFile::FlatScratch, 0, 2);
/// Where a callee finds these, whatever its caller's header says.
pub const DESCRIPTOR: PhysReg = PhysReg::tuple(RegFile::Sgpr, 0, 4);
pub const CHAIN_DESCRIPTOR: PhysReg = PhysReg::tuple(RegFile::Sgpr, 48, 4);
pub const STACK_REGISTER: PhysReg = PhysReg::sgpr(32);
pub const FRAME_REGISTER: PhysReg = PhysReg::sgpr(33);
pub const BASE_POINTER: PhysReg = PhysReg::sgpr(34);
pub const STACK_ALIGNMENT: u64 = 16;
pub const AGPR_COPY_KEY: &str = "vgprForAGPRCopy";
pub const EXEC_COPY_KEY: &str = "sgprForEXECCopy";
pub const LONG_BRANCH_KEY: &str = "longBranchReservedReg";
/// The header keys that reserve a register as a temporary for later passes.
pub const TEMPORARY_KEYS: [&str; 3] = [AGPR_COPY_KEY, EXEC_COPY_KEY, LONG_BRANCH_KEY];

impl Convention {
    pub fn of(function: &Function) -> Convention {
        match calling_convention(function) {
            _ if is_entry(function) => Convention::None,
            "" | "ccc" | "fastcc" | "coldcc" => Convention::C,
            "amdgpu_gfx" | "amdgpu_gfx_whole_wave" => Convention::Gfx,
            "amdgpu_cs_chain_preserve" => Convention::ChainPreserve,
            _ => Convention::None,
        }
    }

    /// `None` for a mask that is not known.
    fn of_mask(mask: &str) -> Option<Convention> {
        match mask {
            "csr_amdgpu" | "csr_amdgpu_gfx90ainsts" | "csr_amdgpu_highregs" => Some(Convention::C),
            "csr_amdgpu_noregs" => Some(Convention::None),
            _ => mask.starts_with("csr_amdgpu_si_gfx").then_some(Convention::Gfx),
        }
    }

    /// Of one dword.
    pub fn preserves(self, reg: PhysReg, target: &Target) -> bool {
        let index = reg.span.start / 2;
        match (self, reg.file) {
            (Convention::None, _) => false,
            (Convention::ChainPreserve, file) => file == RegFile::Vgpr && index >= 8,
            (_, RegFile::Vgpr) => (40..256).contains(&index) && index % 16 >= 8,
            (_, RegFile::Agpr) => index >= 32 && target.has(Feature::GFX90A),
            (Convention::Gfx, RegFile::Sgpr) => matches!(index, 4..=33 | 64..=105),
            (_, RegFile::Sgpr) if target.release().is_some_and(|release| release < 15) => (32..=105).contains(&index),
            // Up to LLVM 20 all from 30 up are preserved. From 21, every other group of eight.
            (_, RegFile::Sgpr) if target.release().is_some_and(|release| release < 21) => (30..=105).contains(&index),
            (_, RegFile::Sgpr) => matches!(index, 30..=39 | 48..=55 | 64..=71 | 80..=87 | 96..=105),
            _ => false,
        }
    }
}

/// The register mask of a call.
pub enum Mask {
    Named { convention: Convention, has_agprs: bool },
    Listed(RegSet),
}

impl Mask {
    /// `None` for a mask that is not known.
    pub fn read(mask: &str) -> Option<Mask> {
        let named = |convention| Mask::Named { convention, has_agprs: mask.ends_with("gfx90ainsts") };
        Convention::of_mask(mask).map(named).or_else(|| listed_in_mask(mask).map(Mask::Listed))
    }

    /// The text of the mask that `call` has.
    pub fn text(call: &Instr) -> Option<&str> {
        call.operands.iter().find_map(|it| if let Operand::RegMask(mask) = it { Some(&**mask) } else { None })
    }

    /// Of one dword.
    pub fn preserves(&self, reg: PhysReg, target: &Target) -> bool {
        match self {
            Mask::Named { convention, has_agprs } => {
                convention.preserves(reg, target) && (*has_agprs || reg.file != RegFile::Agpr)
            }
            Mask::Listed(listed) => listed.contains(reg.into()),
        }
    }
}

/// What a mask such as `CustomRegMask($sgpr4,$vgpr2)` preserves.
pub fn listed_in_mask(mask: &str) -> Option<RegSet> {
    const FILES: [(&str, RegFile); 3] = [("$sgpr", RegFile::Sgpr), ("$vgpr", RegFile::Vgpr), ("$agpr", RegFile::Agpr)];
    // It lists each dword as well as its halves and tuples.
    let dword = |name: &str| match name.trim() {
        "$vcc_lo" => Some(PhysReg::tuple(RegFile::Vcc, 0, 1)),
        "$vcc_hi" => Some(PhysReg::tuple(RegFile::Vcc, 1, 1)),
        "$m0" => Some(PhysReg::M0),
        name => FILES.iter().find_map(|(prefix, file)| {
            Some(PhysReg::tuple(
                *file,
                name.strip_prefix(prefix)?.parse::<u16>().ok().filter(|index| *index < 1024)?,
                1,
            ))
        }),
    };
    Some(mask.strip_prefix("CustomRegMask(")?.strip_suffix(')')?.split(',').filter_map(dword).map(Part::from).collect())
}

/// Empty for the C convention.
pub fn calling_convention(function: &Function) -> &'static str {
    function.ir.as_ref().and_then(|ir| ir.calling_convention).map_or("", |name| name.as_str())
}

pub fn is_entry(function: &Function) -> bool {
    function.info.as_ref().is_some_and(|info| info.is_entry_function)
}

pub fn is_chain(function: &Function) -> bool {
    calling_convention(function).starts_with("amdgpu_cs_chain")
}

/// Whether its frame starts at 0.
pub fn is_bottom(function: &Function) -> bool {
    is_entry(function) || is_chain(function)
}

/// Whether its calling convention is that of a kernel or a shader.
pub fn is_dispatched(function: &Function) -> bool {
    let convention = calling_convention(function);
    convention.ends_with("_kernel") || convention.strip_prefix("amdgpu_").is_some_and(|stage| stage.len() == 2)
}

/// How far the function's duties to its caller have been turned into code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Early,
    /// From `si-lower-sgpr-spills`, it saves the SGPRs that it must.
    SgprsSaved,
    /// From `prologepilog`, it has a frame and saves everything.
    LaidOut,
}

/// What one function says of its stack.
#[derive(Clone, Debug)]
pub struct Frame {
    pub stage: Stage,
    /// An entry or chain function, whose frame starts at 0.
    pub is_bottom: bool,
    pub stack_register: Reg,
    pub frame_register: Reg,
    /// The descriptor of MUBUF scratch, where the target uses one.
    pub descriptor: Option<Reg>,
    /// log2 of the bytes that the stack register counts for each byte of a lane.
    pub scale: u32,
}

impl Stage {
    pub fn of(function: &Function) -> Stage {
        // SGPR spilling sets the first key, long before layout. Only layout sets both.
        let stage = match key(&function.frame.other_keys, "isCalleeSavedInfoValid") {
            Some("true") if key(&function.frame.other_keys, "maxCallFrameSize").is_none_or(|n| n == "4294967295") => {
                Stage::SgprsSaved
            }
            Some("true") => Stage::LaidOut,
            _ if function.frame.stack_size > 0 || function.instrs().any(is_prologue) => Stage::LaidOut,
            _ => Stage::Early,
        };
        if stack_operands(function).next().is_some() { stage.min(Stage::SgprsSaved) } else { stage }
    }
}

impl Frame {
    pub fn of(function: &Function, target: &Target) -> Frame {
        let info = function.info.as_ref();
        let is_bottom = is_bottom(function);
        let or = |reg: Option<Reg>, usual: PhysReg| reg.filter(|reg| *reg != Reg::None).unwrap_or(usual.into());
        let usual = (!is_bottom).then_some(DESCRIPTOR.into());
        Frame {
            stage: Stage::of(function),
            is_bottom,
            stack_register: or(info.and_then(|info| info.stack_pointer), STACK_REGISTER),
            frame_register: or(info.and_then(|info| info.frame_offset), FRAME_REGISTER),
            descriptor: info.map_or(usual, |info| info.scratch_rsrc).filter(|_| !target.flat_scratch()),
            scale: if target.flat_scratch() { 0 } else { target.wave_size().ilog2() },
        }
    }

    /// The registers that the allocator leaves alone, and whose liveness LLVM does not track.
    pub fn reserved(&self, function: &Function) -> RegSet {
        let files = [RegFile::Exec, RegFile::M0, RegFile::Mode, RegFile::FlatScratch, RegFile::Null, RegFile::Ttmp];
        let mut regs: Vec<Reg> = files.map(|file| PhysReg::tuple(file, 0, 16).into()).into();
        if let Some(info) = &function.info {
            regs.extend([info.stack_pointer, info.frame_offset, info.scratch_rsrc].into_iter().flatten());
            regs.extend(TEMPORARY_KEYS.into_iter().filter_map(|name| header_register(function, name)));
        }
        if !self.is_bottom {
            regs.extend([self.stack_register].into_iter().chain(self.descriptor));
        }
        regs.extend(has_base_pointer(function).then_some(Reg::from(BASE_POINTER)));
        regs.extend(whole_wave_registers(function).map(Reg::from));
        regs.into_iter().filter_map(|reg| Part::whole(reg, function)).collect()
    }
}

/// Whether the prologue keeps the caller's stack register in the base pointer, because it realigns the frame.
pub fn has_base_pointer(function: &Function) -> bool {
    let locals = function.stack.iter().filter(|object| !object.id.fixed);
    let alignment = locals.map(|object| object.alignment).fold(function.frame.max_alignment, Option::max);
    let has = |name: &str| function.ir.as_ref().is_some_and(|ir| ir.attributes.contains_key(name));
    let is_forced = (has("stackrealign") || has("alignstack")) && !has("no-realign-stack");
    !is_bottom(function) && (alignment > Some(STACK_ALIGNMENT) || is_forced)
}

/// The flag alone shows no layout.
fn is_prologue(instr: &Instr) -> bool {
    let is_of_stack = |reg: Reg| reg == STACK_REGISTER.into() || reg == FRAME_REGISTER.into();
    instr.flags.contains(InstrFlags::FRAME_SETUP) && instr.regs().any(|operand| is_of_stack(operand.reg))
}

/// The VGPRs that are written in lanes that are off, for SGPR spills or whole-wave code.
pub fn whole_wave_registers(function: &Function) -> impl Iterator<Item = PhysReg> {
    function.info.iter().flat_map(|info| info.wwm_reserved.iter().copied())
}

/// The value of a header key that has no field of its own, without its quotes.
pub fn key<'k>(keys: &'k OtherKeys, name: &str) -> Option<&'k str> {
    keys.iter().find(|(key, _)| *key == name).map(|(_, value)| value.trim().trim_matches(['\'', '"']))
}

/// The register that a key of `machineFunctionInfo` names.
pub fn header_register(function: &Function, name: &str) -> Option<Reg> {
    key(&function.info.as_ref()?.other_keys, name)?.parse().ok()
}

/// The register in which `argumentInfo` says that a preloaded argument, such as `flatScratchInit`, arrives.
pub fn preloaded(function: &Function, name: &str) -> Option<PhysReg> {
    let (_, entry) = key(&function.info.as_ref()?.other_keys, "argumentInfo")?.split_once(name)?;
    let (_, register) = entry.split('}').next()?.split_once('$')?;
    match Reg::physical(register.split(['\'', '"', ',', ' ']).next()?)? {
        Reg::Phys(reg) => Some(reg),
        _ => None,
    }
}

/// Whether GlobalISel has selected the function's instructions.
pub fn is_from_global_isel(function: &Function) -> bool {
    key(&function.other_keys, "selected") == Some("true")
}

/// What `ldsSize` or `gdsSize` says.
pub fn reserved_bytes(function: &Function, name: &str) -> u64 {
    function.info.as_ref().and_then(|info| key(&info.other_keys, name)?.parse().ok()).unwrap_or(0)
}

/// Where a kernel's own arguments start in their segment, and their size.
pub fn kernel_arguments(function: &Function, target: &Target) -> Option<(u64, u64)> {
    // Without a known system, the sizes of the grid come first.
    const LEGACY_HEADER: u64 = 36;
    let size =
        key(&function.info.as_ref()?.other_keys, "explicitKernArgSize").map_or(Some(0), |size| size.parse().ok())?;
    let system = target.mtriple().split('-').nth(2).unwrap_or_default();
    Some((if matches!(system, "amdhsa" | "amdpal" | "mesa3d") { 0 } else { LEGACY_HEADER }, size))
}

/// Each frame index that an instruction uses, with that instruction's kind.
pub fn stack_operands(function: &Function) -> impl Iterator<Item = (StackRef, Kind)> {
    let operands = function.instrs().flat_map(|instr| instr.operands.iter().map(move |operand| (instr, operand)));
    operands.filter_map(|(instr, operand)| match operand {
        Operand::Stack(object) => Some((*object, Kind::of(instr.opcode))).filter(|(_, kind)| !kind.is_inert()),
        _ => None,
    })
}

/// Whether frame layout has to rewrite `instr`.
pub fn has_frame_index(instr: &Instr) -> bool {
    instr.operands.iter().any(|operand| matches!(operand, Operand::Stack(_))) && !Kind::of(instr.opcode).is_inert()
}

/// The single registers that make up a physical one.
pub fn dwords(reg: Reg) -> impl Iterator<Item = PhysReg> {
    let tuple = if let Reg::Phys(tuple) = reg { Some(tuple) } else { None };
    tuple.into_iter().flat_map(|PhysReg { file, span }| {
        (span.start / 2..span.end().div_ceil(2)).map(move |index| PhysReg::tuple(file, index, 1))
    })
}

pub fn has_dynamic_vgprs(function: &Function, target: &Target) -> bool {
    dynamic_vgpr_block(function, target).is_some()
}

/// How many VGPRs the function allocates at a time, if it does. The smaller size stands for one that is not stated.
pub fn dynamic_vgpr_block(function: &Function, target: &Target) -> Option<u32> {
    let attribute = function.ir.as_ref().and_then(|ir| ir.attributes.get("amdgpu-dynamic-vgpr-block-size"));
    let header = function.info.as_ref().and_then(|info| key(&info.other_keys, "dynamicVGPRBlockSize"));
    let stated = attribute.map(String::as_str).into_iter().chain(header).find(|size| *size != "0");
    let is_large = stated.map_or_else(|| target.mattr().contains("+dynamic-vgpr-block-size-32"), |size| size == "32");
    (stated.is_some() || target.has(Feature::DYNAMIC_VGPRS)).then_some(if is_large { 32 } else { 16 })
}
