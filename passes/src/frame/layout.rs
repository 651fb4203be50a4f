//! Gives each stack object its offset, and finds the registers that address computations may use.

use std::collections::BTreeMap;

use waveproof_isa::decode::{Exit, Kind};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile, StackKind, StackRef};

use super::has_frame_index;

pub(super) const STACK_ALIGNMENT: u64 = 16;

/// In each file, the first register that some release of LLVM has the callee save.
const FIRST_CALLEE_SAVED: [(RegFile, u16); 3] = [(RegFile::Sgpr, 30), (RegFile::Vgpr, 40), (RegFile::Agpr, 32)];
/// The SGPRs below hold a callable function's scratch descriptor.
const FIRST_FREE_SGPR: u16 = 4;

pub(super) struct Layout {
    offsets: BTreeMap<StackRef, u32>,
    size: u64,
    /// The base is rounded up to this, where an object needs more than the stack has.
    pub realignment: Option<u32>,
    /// `None` in an entry function.
    pub stack_register: Option<PhysReg>,
    /// Caller-saved registers that the function never names.
    pub free_sgprs: Vec<PhysReg>,
    pub free_vgprs: Vec<PhysReg>,
}

impl Layout {
    /// `None` for a function that has no frame index, or needs a prologue.
    pub fn of(function: &Function, target: &Target) -> Option<Layout> {
        if function.frame.stack_size > 0 || !function.instrs().any(has_frame_index) {
            return None;
        }
        let info = function.info.as_ref();
        let is_kernel = match function.ir.as_ref().and_then(|ir| ir.calling_convention).as_deref() {
            None | Some("ccc" | "fastcc" | "coldcc") => false,
            Some(other) if other.starts_with("amdgpu_gfx") || other.contains("chain") => return None,
            Some(_) => true,
        };
        let stack_register = match info.and_then(|info| info.stack_pointer) {
            _ if info.map_or(is_kernel, |info| info.is_entry_function) => None,
            None => Some(PhysReg::sgpr(32)),
            Some(Reg::Phys(reg)) => Some(reg),
            Some(_) => return None,
        };
        if needs_prologue(function, stack_register) {
            return None;
        }
        let (offsets, end) = place_objects(function)?;
        let locals = function.stack.iter().filter(|object| !object.id.fixed);
        let alignment = locals.filter_map(|object| object.alignment).chain(function.frame.max_alignment).max();
        let realignment = alignment.filter(|&alignment| alignment > STACK_ALIGNMENT && stack_register.is_some());
        let size = end.checked_add(realignment.unwrap_or(0))?;
        // Fixed objects would need a second base, the one before rounding.
        let has_two_bases = realignment.is_some() && offsets.keys().any(|object| object.fixed);
        if has_two_bases || size >= 1 << (32 - target.frame_high_zero_bits()) {
            return None;
        }
        let realignment = realignment.map(|alignment| alignment as u32);
        let [free_sgprs, free_vgprs, _] = FIRST_CALLEE_SAVED.map(|(file, end)| {
            let first = if file == RegFile::Sgpr { FIRST_FREE_SGPR } else { 0 };
            let candidates = (first..end).map(|index| PhysReg::tuple(file, index, 1));
            candidates.filter(|&reg| !is_named(function, reg)).take(4).collect()
        });
        Some(Layout { offsets, size, realignment, stack_register, free_sgprs, free_vgprs })
    }

    pub fn offset(&self, operand: &Operand) -> Option<u32> {
        if let Operand::Stack(object) = operand { self.offsets.get(object).copied() } else { None }
    }

    pub fn record(&self, function: &mut Function) {
        function.stack.iter_mut().for_each(|object| object.offset = self.offsets[&object.id].into());
        function.frame.stack_size = self.size;
        if let (Some(info), Some(reg)) = (&mut function.info, self.stack_register) {
            // `llc` reserves the stack register only if it is declared.
            info.stack_pointer = Some(reg.into());
        }
    }
}

/// Calls, a growing frame and callee-saved registers all need code at the entry and the exits.
fn needs_prologue(function: &Function, stack_register: Option<PhysReg>) -> bool {
    let is_call = |instr: &Instr| instr.operands.iter().any(|operand| matches!(operand, Operand::RegMask(_)));
    let grows = function.stack.iter().any(|object| object.kind == StackKind::VariableSized);
    if grows || function.frame.has_calls || function.instrs().any(is_call) {
        return true;
    }
    let Some(stack_register) = stack_register else { return false };
    let returns =
        function.instrs().any(|instr| matches!(Kind::of(instr.opcode), Kind::Exit(exit) if exit != Exit::EndProgram));
    let is_callee_saved =
        |reg: PhysReg| FIRST_CALLEE_SAVED.iter().any(|&(file, first)| reg.file == file && reg.span.end() > 2 * first);
    let must_survive = |reg: PhysReg| reg.overlaps(stack_register) || (returns && is_callee_saved(reg));
    let mut defs = function.instrs().flat_map(Instr::regs).filter(|operand| operand.is_def());
    defs.any(|def| matches!(def.reg, Reg::Phys(reg) if must_survive(reg)))
}

/// The offsets, and the size of the frame. Local objects follow the fixed ones, in the order of their list.
fn place_objects(function: &Function) -> Option<(BTreeMap<StackRef, u32>, u64)> {
    let (fixed, local): (Vec<_>, Vec<_>) = function.stack.iter().partition(|object| object.id.fixed);
    let (mut offsets, mut end) = (BTreeMap::new(), 0u64);
    for object in fixed.into_iter().chain(local) {
        // Another pass has already chosen where these go.
        if object.sgpr_spill || object.local_offset.is_some() {
            return None;
        }
        let offset = match object.id.fixed {
            true => u64::try_from(object.offset).ok()?,
            false => end.checked_next_multiple_of(object.alignment.unwrap_or(1))?,
        };
        offsets.insert(object.id, u32::try_from(offset).ok()?);
        end = end.max(offset.checked_add(object.size)?);
    }
    Some((offsets, end.max(1).checked_next_multiple_of(4)?))
}

fn is_named(function: &Function, reg: PhysReg) -> bool {
    let liveins = function.blocks.iter().flat_map(|block| &block.liveins).map(|live| live.0);
    let reserved = function.info.iter().flat_map(|info| {
        let registers = [info.scratch_rsrc, info.frame_offset, info.stack_pointer].into_iter().flatten();
        registers.chain(info.wwm_reserved.iter().copied().map(Reg::Phys))
    });
    let operands = function.instrs().flat_map(Instr::regs).map(|operand| operand.reg);
    let mut named = operands.chain(liveins).chain(function.liveins.iter().map(|live| live.0)).chain(reserved);
    named.any(|other| matches!(other, Reg::Phys(other) if other.overlaps(reg)))
}
