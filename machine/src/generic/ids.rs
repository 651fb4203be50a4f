//! The intrinsics that read what the hardware or the caller has left in registers: IDs and pointers.

use waveproof_isa::facts::Facts;
use waveproof_isa::target::{Feature, Generation};
use waveproof_isa::value::Val;
use waveproof_isa::{abi, generic};
use waveproof_mir::{Function, Instr, PhysReg, RegFile};

use crate::operands::def;
use crate::run::Machine;
use crate::{Cell, Lanes, Result, Unsupported, join};

/// Each intrinsic, and its entry in `argumentInfo`.
const PRELOADED: [(&str, &str); 12] = [
    ("amdgcn.workitem.id.x", "workItemIDX"),
    ("amdgcn.workitem.id.y", "workItemIDY"),
    ("amdgcn.workitem.id.z", "workItemIDZ"),
    ("amdgcn.workgroup.id.x", "workGroupIDX"),
    ("amdgcn.workgroup.id.y", "workGroupIDY"),
    ("amdgcn.workgroup.id.z", "workGroupIDZ"),
    ("amdgcn.kernarg.segment.ptr", "kernargSegmentPtr"),
    ("amdgcn.implicitarg.ptr", "implicitArgPtr"),
    ("amdgcn.dispatch.ptr", "dispatchPtr"),
    ("amdgcn.queue.ptr", "queuePtr"),
    ("amdgcn.dispatch.id", "dispatchID"),
    ("amdgcn.implicit.buffer.ptr", "implicitBufferPtr"),
];

/// The shape of a function's work-groups.
pub struct WorkItems {
    /// In each dimension, one more than the largest ID.
    pub limits: [u32; 3],
    /// Whether the limits are the sizes.
    pub is_exact: bool,
}

impl WorkItems {
    pub fn of(function: &Function, facts: Option<&Facts>) -> WorkItems {
        const LARGEST: u32 = 1024;
        let given = function.ir.as_ref().and_then(|ir| ir.attributes.get("amdgpu-flat-work-group-size"));
        let most = given.and_then(|sizes| sizes.split_once(',')?.1.trim().parse().ok()).unwrap_or(LARGEST);
        let exact = facts.and_then(|facts| facts.group_size);
        WorkItems { limits: exact.unwrap_or([most; 3]).map(|limit| limit.clamp(1, LARGEST)), is_exact: exact.is_some() }
    }
}

/// The register of an entry of `argumentInfo`, and the bits of it that the entry takes if it shares it.
pub fn argument_field(function: &Function, name: &str) -> Option<(PhysReg, Option<u32>)> {
    let (_, entry) = abi::key(&function.info.as_ref()?.other_keys, "argumentInfo")?.split_once(name)?;
    let mask = entry.split('}').next()?.split_once("mask:").and_then(|(_, mask)| mask.trim().parse().ok());
    Some((abi::preloaded(function, name)?, mask.filter(|mask| *mask != 0)))
}

impl<'d> Machine<'_, 'd> {
    /// Runs `instr` if it is one of these intrinsics.
    pub(super) fn identifier(&mut self, instr: &Instr) -> Result<bool> {
        let intrinsic = generic::name(instr);
        let Some(index) = PRELOADED.iter().position(|(name, _)| *name == intrinsic) else { return Ok(false) };
        let (function, target) = (self.program.function, self.wave.target);
        let value = match (index, PRELOADED[index].1) {
            (0..3, _) if WorkItems::of(function, self.program.facts).limits[index] == 1 => {
                Some(self.wave.constant(32, 0))
            }
            // With clusters, an ID is worked out from several registers.
            (3..6, _) if target.has(Feature::GFX1250) => None,
            (3..6, _) if target.generation() >= Generation::Gfx12 || target.mattr().contains("+architected-sgprs") => {
                let [x, yz] = [9, 7].map(|number| self.at_entry(PhysReg::tuple(RegFile::Ttmp, number, 1)));
                Some([x, yz & 0xffff, yz >> 16][index - 3])
            }
            (_, "implicitArgPtr") if abi::calling_convention(function).ends_with("_kernel") => {
                self.implicit_arguments()
            }
            (_, name) => self.preloaded(name),
        };
        self.define_bits(def(instr)?, &[value.ok_or_else(|| Unsupported::new(intrinsic))?]).map(|()| true)
    }

    fn at_entry(&self, reg: PhysReg) -> Val<'d> {
        let lanes = if reg.file == RegFile::Vgpr { Lanes::Each } else { Lanes::One };
        let dwords =
            abi::dwords(reg.into()).take(2).map(|dword| self.entry.get(self.wave.domain, Cell::of(dword), lanes));
        join(&Vec::from_iter(dwords))
    }

    fn preloaded(&self, name: &str) -> Option<Val<'d>> {
        let (reg, mask) = argument_field(self.program.function, name)?;
        Some(mask.map_or(self.at_entry(reg), |mask| (self.at_entry(reg) & u64::from(mask)) >> mask.trailing_zeros()))
    }

    /// They follow a kernel's own.
    fn implicit_arguments(&self) -> Option<Val<'d>> {
        let (start, size) = abi::kernel_arguments(self.program.function, self.wave.target)?;
        let alignment = if self.wave.target.mtriple().contains("amdhsa") { 8 } else { 4 };
        Some(self.preloaded("kernargSegmentPtr")? + (start + size.next_multiple_of(alignment)))
    }
}
