//! What selection knows of the state at entry: the ranges of IDs, the alignment of the arguments, and where stack
//! objects are.

use waveproof_isa::target::Target;
use waveproof_isa::value::{Input, Val, ones};
use waveproof_isa::{abi, generic};
use waveproof_machine::{WorkItems, argument_field};
use waveproof_mir::{Function, Instr, MemBase, PhysReg, Reg, RegFile, StackKind, StackObject};

use super::variables;
use crate::{Duties, Layout, Pair, Side};

const IDS: [&str; 3] = ["workItemIDX", "workItemIDY", "workItemIDZ"];
const POINTERS: [&str; 9] = [
    "dispatchPtr",
    "queuePtr",
    "kernargSegmentPtr",
    "dispatchID",
    "workGroupIDX",
    "workGroupIDY",
    "workGroupIDZ",
    "implicitArgPtr",
    "implicitBufferPtr",
];
/// Of the segment that holds a kernel's arguments.
pub(super) const ARGUMENT_ALIGNMENT: u64 = 16;
const ALIGNED: [(&str, u64); 5] = [
    ("kernargSegmentPtr", ARGUMENT_ALIGNMENT),
    ("dispatchPtr", 4),
    ("queuePtr", 4),
    ("implicitArgPtr", 4),
    ("implicitBufferPtr", 4),
];

/// Each variable of the translator's output that survives, with what it has become. Passes on IR remove some, and
/// selection numbers the rest anew. A wrong pairing costs a proof.
pub(crate) fn counterparts<'f>(before: &'f Function, after: &'f Function) -> Vec<(&'f StackObject, &'f StackObject)> {
    let is_variable = |object: &&StackObject| !object.id.fixed && object.kind != StackKind::SpillSlot;
    let mut left = Vec::from_iter(after.stack.iter().filter(is_variable));
    let partner = |old: &'f StackObject| {
        let at = left.iter().position(|new| (&new.name, new.size) == (&old.name, old.size))?;
        Some((old, left.remove(at)))
    };
    before.stack.iter().filter(is_variable).filter_map(partner).collect()
}

/// What the output's header does not ask for and the input needs.
pub(super) fn doubt(pair: &Pair<'_>) -> Option<&'static str> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let limits = WorkItems::of(before, pair.programs[0].facts).limits;
    // A callee may read anything.
    let reads = |intrinsic: &str| {
        variables::has_calls(after)
            || before.instrs().any(|it| generic::name(it).strip_prefix("amdgcn.") == Some(intrinsic))
    };
    let is_lost = |(&name, (letter, limit)): (&&str, (char, u32))| {
        let place =
            |function| argument_field(function, name).map(|(reg, mask)| (reg, mask.map_or(0, u32::trailing_zeros)));
        limit > 1
            && place(before).is_some_and(|own| Some(own) != place(after))
            && reads(&format!("workitem.id.{letter}"))
    };
    let size = |function| abi::kernel_arguments(function, pair.target).map(|(_, size)| size);
    let loses_implicit = pair.programs[1].frame.is_bottom
        && implicit_bytes(before).zip(implicit_bytes(after)).is_some_and(|(old, new)| new < old)
        && reads("implicitarg.ptr");
    let doubts = [
        (variables::reserves_too_little(pair), "the header reserves too little LDS or GDS"),
        (loses_implicit, "an attribute gives the kernel fewer bytes of implicit arguments"),
        (IDS.iter().zip("xyz".chars().zip(limits)).any(is_lost), "a work-item ID that the header does not ask for"),
        (
            is_flat_grid(after, pair.target) && !is_flat_grid(before, pair.target) && reads("workgroup.id.z"),
            "an attribute takes away the work-group's ID in Z",
        ),
        (size(after) < size(before), "the header gives the kernel fewer bytes of arguments"),
        (
            counterparts(before, after).iter().any(|(old, new)| new.alignment < old.alignment),
            "a stack object is less aligned",
        ),
    ];
    doubts.into_iter().find_map(|(applies, reason)| {
        (applies && pair.duties.intersects(Duties::TRANSLATES | Duties::SELECTS)).then_some(reason)
    })
}

/// Whether an entry function does not ask for its work-group's ID in Z, which leaves 0 beside the one in Y.
fn is_flat_grid(function: &Function, target: &Target) -> bool {
    let convention = abi::calling_convention(function);
    let has = |key| function.ir.as_ref().is_some_and(|ir| ir.attributes.contains_key(key));
    // LLVM 22 also asks for it on behalf of clusters.
    let has_no_z = has("amdgpu-no-workgroup-id-z") && (target.release() != Some(22) || has("amdgpu-no-cluster-id-z"));
    variables::is_entry(function) && (has_no_z || !(convention.ends_with("_kernel") || convention == "amdgpu_cs"))
}

/// How many bytes of implicit arguments a kernel's attributes leave it, if its IR is known.
fn implicit_bytes(kernel: &Function) -> Option<u64> {
    let attributes = &kernel.ir.as_ref()?.attributes;
    let given = attributes.get("amdgpu-implicitarg-num-bytes").and_then(|bytes| bytes.parse().ok());
    Some(if attributes.contains_key("amdgpu-no-implicitarg-ptr") { 0 } else { given.unwrap_or(u64::MAX) })
}

/// Where the caller passes the address of a result that is too large for registers. Only the translator's own stores
/// name no IR value.
pub(super) fn result_address(translated: &Function) -> Option<PhysReg> {
    let reg = |instr: &Instr, at: usize| instr.operands.get(at)?.as_reg().map(|operand| operand.reg);
    let is_unnamed =
        |instr: &&Instr| instr.opcode == "G_STORE" && matches!(&instr.mem[..], [mem] if mem.base == MemBase::Unknown);
    let addresses = Vec::from_iter(translated.instrs().filter(is_unnamed).map(|store| reg(store, 1)));
    let mut copies = translated.instrs().filter(|instr| instr.opcode == "COPY" && addresses.contains(&reg(instr, 0)));
    copies.find_map(|copy| if let Reg::Phys(source) = reg(copy, 1)? { Some(source) } else { None })
}

impl<'d> Layout<'d> {
    pub(crate) fn start_generic(&mut self, pair: &Pair<'_>) {
        for (start, places) in self.starts.iter_mut().zip(variables::places(pair)) {
            start.variables = places;
        }

        // A test's header names the usual registers, whatever its code keeps in them.
        if pair.duties.intersects(Duties::TRANSLATES | Duties::SELECTS) {
            for (name, alignment) in ALIGNED {
                if let Some(reg) = abi::preloaded(pair.function(Side::After), name) {
                    let mut pointer = self.at_entry(reg.into());
                    pointer[0] = pointer[0] & alignment.wrapping_neg();
                    self.set_for_both(reg, &pointer);
                }
            }
            self.work_items(pair);
            self.follow_arguments(pair);
        }
        // It is that of a stack object, and so the same in all lanes.
        if pair.duties.contains(Duties::TRANSLATES)
            && let Some(reg) = result_address(pair.function(Side::Before)).filter(|reg| reg.file == RegFile::Vgpr)
        {
            let address = Input::Named { name: "the address of the result".into(), dword: 0 };
            self.set_for_both(reg, &[Val::input(self.starts[0].domain, 32, address)]);
        }
    }

    fn set_for_both(&mut self, reg: PhysReg, value: &[Val<'d>]) {
        self.starts.iter_mut().for_each(|start| start.values.push((reg.into(), value.to_vec())));
    }

    /// What the output finds in `reg`.
    pub(crate) fn given(&self, reg: PhysReg) -> Vec<Val<'d>> {
        let set = self.starts[1].values.iter().rev().find(|(own, _)| *own == Reg::Phys(reg));
        set.map_or_else(|| self.at_entry(reg.into()).into_vec(), |(_, value)| value.clone())
    }

    /// The two sides may ask for different values to be preloaded, which moves the others. The output cannot know
    /// one that it does not ask for.
    fn follow_arguments(&mut self, pair: &Pair<'_>) {
        for name in POINTERS {
            let [ours, theirs] = [Side::Before, Side::After].map(|side| abi::preloaded(pair.function(side), name));
            let Some(ours) = ours.filter(|ours| Some(*ours) != theirs) else { continue };
            let own = |dword| Val::input(self.starts[0].domain, 32, Input::Named { name: name.into(), dword });
            let value = theirs.map_or_else(|| (0..ours.span.len / 2).map(own).collect(), |theirs| self.given(theirs));
            self.starts[0].values.push((ours.into(), value));
        }
    }

    /// Work-items fill waves in order, so a row of them that is a multiple of the wave size starts at lane 0.
    fn work_items(&mut self, pair: &Pair<'_>) {
        let (after, domain, wave_size) = (pair.function(Side::After), self.starts[0].domain, pair.target.wave_size());
        let WorkItems { limits, is_exact } = WorkItems::of(pair.function(Side::Before), pair.programs[0].facts);
        let is_in_rows = is_exact && (limits[0].is_multiple_of(wave_size) || limits[1..] == [1, 1]);
        let (is_kernel, exec) = (pair.programs[1].frame.is_bottom, Val::input(domain, wave_size, Input::Exec));
        let mut registers = Vec::<(PhysReg, Val)>::new();
        for (dimension, name) in IDS.into_iter().enumerate() {
            let Some((reg, mask)) = argument_field(after, name).filter(|(reg, _)| reg.file == RegFile::Vgpr) else {
                continue;
            };
            let (low, limit) = (mask.map_or(0, u32::trailing_zeros), u64::from(limits[dimension]));
            let arbitrary = self.at_entry(reg.into())[0];
            let shared = Val::input(domain, 32, Input::Named { name: name.into(), dword: 0 });
            let id = match (is_in_rows, dimension) {
                (false, _) => arbitrary >> low,
                (true, 0) => shared.insert(0, Val::lane(domain).trunc(wave_size.ilog2())),
                (true, _) => shared,
            };
            let id = id & ones(limit.next_power_of_two().ilog2());
            if !limit.is_power_of_two() {
                self.requirements.push(!exec.mask_bit() | id.ult(limit));
            }
            if is_in_rows && dimension == 0 && limit < u64::from(wave_size) {
                self.requirements.push(!exec.mask_bit() | Val::lane(domain).ult(limit));
            }
            // The hardware leaves 0 beside the IDs. A caller may leave anything.
            if registers.iter().all(|(own, _)| *own != reg) {
                registers.push((reg, if is_kernel { arbitrary.lit(0) } else { arbitrary }));
            }
            for (_, value) in registers.iter_mut().filter(|(own, _)| *own == reg) {
                *value = value.insert(low, id.trunc(mask.map_or(32, u32::count_ones)));
            }
        }
        registers.into_iter().for_each(|(reg, value)| self.set_for_both(reg, &[value]));
        if limits == [1; 3] {
            self.requirements.push(exec.eq(1));
        }
        if is_flat_grid(after, pair.target) {
            let rows = PhysReg::tuple(RegFile::Ttmp, 7, 1);
            self.set_for_both(rows, &[self.at_entry(rows.into())[0] & 0xffff]);
        }
    }
}
