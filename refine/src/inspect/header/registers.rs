//! The registers that a header sets aside: for the stack, for whole-wave code, and as temporaries of later passes.

use waveproof_isa::abi::{self, AGPR_COPY_KEY, Convention, EXEC_COPY_KEY, LONG_BRANCH_KEY, Stage, TEMPORARY_KEYS};
use waveproof_isa::decode::{self, Kind, LaneControl, Named, SpillLanes};
use waveproof_isa::target::Feature;
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile, RegOperand};

use crate::layout::{has_call, writes};
use crate::{Outcome, Pair, Side, Verdict};

const LANES: &str = "spillPhysVGPRs";
const ASSIGNED: &str = "assigned-phys";

/// Where no header names a VGPR for copies, `llc` takes the last that the function may use. Older releases take `v32`.
const USUAL_FOR_COPIES: [PhysReg; 3] = [PhysReg::vgpr(32), PhysReg::vgpr(63), PhysReg::vgpr(255)];

fn operands_in(function: &Function, reg: Reg) -> impl Iterator<Item = &RegOperand> {
    let overlaps = move |own: &&RegOperand| matches!((own.reg, reg), (Reg::Phys(a), Reg::Phys(b)) if a.overlaps(b));
    function.instrs().flat_map(Instr::regs).filter(overlaps)
}

fn users(function: &Function, reg: PhysReg) -> impl Iterator<Item = &Instr> {
    function.instrs().filter(move |it| it.regs().any(|own| matches!(own.reg, Reg::Phys(own) if own.overlaps(reg))))
}

fn fills_wave(instr: &Instr) -> bool {
    match Kind::of(instr.opcode) {
        Kind::Spill { lanes, .. } => lanes == SpillLanes::All,
        Kind::Lanes(LaneControl::CopyAll | LaneControl::SetInactive) => true,
        _ => Named::SpillToLane.is(instr) || Named::WriteLane.is(instr),
    }
}

/// Frame layout saves the lanes that are off only of the registers in `wwmReservedRegs`.
pub(super) fn fault(pair: &Pair<'_>) -> Option<Outcome> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let is_written = |reg| after.instrs().any(|instr| writes(instr, Reg::Phys(reg)));
    let is_kept = |reg| abi::whole_wave_registers(after).any(|own| own == reg) || !is_written(reg);
    let lost = abi::whole_wave_registers(before).filter(|&reg| pair.stages[1] < Stage::LaidOut && !is_kept(reg));
    let is_needed =
        lost.map(|reg| after.instrs().any(decode::turns_helpers_on) || users(after, reg).any(fills_wave)).max()?;
    let verdict = if is_needed { Verdict::Invalid } else { Verdict::Unknown };
    Some(Outcome::because(verdict, "a whole-wave register is no longer reserved"))
}

/// The key of a temporary in which the output keeps a value. A later pass may overwrite one at any time. The passes
/// that use one leave nothing in it for long, and take a pseudo-instruction away when they do.
pub(super) fn occupied(pair: &Pair<'_>) -> Option<&'static str> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let pseudos = |function: &Function| {
        let kinds = function.instrs().map(|instr| Kind::of(instr.opcode));
        kinds.filter(|kind| matches!(kind, Kind::Copy | Kind::Spill { .. } | Kind::Lanes(LaneControl::CopyAll))).count()
    };
    let is_occupied = |reg| {
        let count = |function, is_def| operands_in(function, reg).filter(|own| own.is_def() == is_def).count();
        count(after, true) > 0 && count(before, true) == 0 && count(after, false) > count(before, false)
    };
    let named = |key| {
        let given = [before, after].map(|function| abi::header_register(function, key));
        let has_default = key == AGPR_COPY_KEY
            && given == [None; 2]
            && !pair.target.has(Feature::GFX90A)
            && pair.target.has(Feature::MAI)
            && after.instrs().any(|instr| may_need(instr, key));
        let vgprs = (0..256).take_while(move |_| has_default).map(|number| PhysReg::vgpr(number).into());
        let defaults = vgprs.filter(|&reg| is_filled_in(before, reg));
        given.into_iter().flatten().chain(defaults)
    };
    let expands = pair.is_laid_out_by_pass() || pseudos(after) < pseudos(before);
    let is_borrowed = |key, reg| match key {
        LONG_BRANCH_KEY => false,
        // No pass after layout needs this one.
        EXEC_COPY_KEY if pair.is_laid_out_by_pass() => true,
        _ => expands && is_short_lived(after, key, reg),
    };
    TEMPORARY_KEYS.into_iter().find(|&key| named(key).any(|reg| is_occupied(reg) && !is_borrowed(key, reg)))
}

/// Whether what is written to the temporary is read in the same block, before anything else may need the register.
fn is_short_lived(function: &Function, key: &str, reg: Reg) -> bool {
    let reads = |instr: &Instr| {
        let mut sources = instr.explicit().iter().filter_map(Operand::as_reg).filter(|used| !used.is_def());
        sources.any(|used| abi::dwords(used.reg).any(|dword| abi::dwords(reg).any(|own| own == dword)))
    };
    function.blocks.iter().enumerate().all(|(index, block)| {
        // A prologue may read it before any write, to save it.
        let (mut is_written, mut is_stale) = (index > 0, index > 0);
        block.instrs.iter().all(|instr| {
            let is_sound = !(is_stale && reads(instr));
            is_written |= writes(instr, reg);
            is_stale = !writes(instr, reg) && (is_stale || (is_written && may_need(instr, key)));
            is_sound
        })
    })
}

fn may_need(instr: &Instr, key: &str) -> bool {
    let is_to_agpr =
        || abi::dwords(instr.regs().next().map_or(Reg::None, |it| it.reg)).any(|it| it.file == RegFile::Agpr);
    match Kind::of(instr.opcode) {
        Kind::Spill { lanes: SpillLanes::All, .. } | Kind::Lanes(LaneControl::CopyAll) => key == EXEC_COPY_KEY,
        Kind::Spill { .. } | Kind::Copy => key == AGPR_COPY_KEY && is_to_agpr(),
        _ => false,
    }
}

pub(super) fn differing(before: &Function, after: &Function, lays_out: bool) -> Option<&'static str> {
    if has_other_stack_registers(before, after, lays_out) {
        return Some("of a stack register");
    }
    let mut added =
        abi::whole_wave_registers(after).filter(|reg| abi::whole_wave_registers(before).all(|old| old != *reg));
    if !lays_out && !added.all(|reg| may_be_moved(before, reg)) {
        return Some("wwmReservedRegs");
    }
    if !lays_out && !unreserved_lanes(after).all(|reg| unreserved_lanes(before).any(|old| old == reg)) {
        return Some(LANES);
    }
    (TEMPORARY_KEYS.into_iter().find(|key| !is_fit_temporary(before, after, key, lays_out)))
        .or_else(|| has_other_assignments(before, after).then_some(ASSIGNED))
}

/// The registers in whose lanes layout may save SGPRs, and that are not reserved for it.
fn unreserved_lanes(function: &Function) -> impl Iterator<Item = Reg> {
    let list = function.info.as_ref().and_then(|info| abi::key(&info.other_keys, LANES)).unwrap_or_default();
    let listed = list.split(['[', ']', ',', ' ', '\'', '"', '\n']).filter_map(|name| name.parse::<Reg>().ok());
    listed.filter(|reg| abi::whole_wave_registers(function).all(|own| *reg != own.into()))
}

/// The rewriter will put each virtual register where the header says, and a run keeps them all apart.
fn has_other_assignments(before: &Function, after: &Function) -> bool {
    fn assignments(function: &Function) -> impl Iterator<Item = Option<&str>> {
        function.instrs().flat_map(Instr::regs).map(|operand| match operand.reg {
            Reg::Virt(reg) => abi::key(&function.vregs.get(&reg)?.other_keys, ASSIGNED),
            _ => None,
        })
    }
    after.vregs.values().any(|info| abi::key(&info.other_keys, ASSIGNED).is_some())
        && !(before.same_instructions(after) && assignments(before).eq(assignments(after)))
}

/// The stack register, the frame register and the descriptor, as far as the header names them and has no placeholders.
fn stack_registers(function: &Function) -> [Option<PhysReg>; 3] {
    let named = function.info.as_ref().map(|info| [info.stack_pointer, info.frame_offset, info.scratch_rsrc]);
    named.unwrap_or_default().map(|reg| if let Some(Reg::Phys(reg)) = reg { Some(reg) } else { None })
}

/// A function that is called is handed these in the usual registers. An entry function may take any that hold nothing,
/// and frame layout moves its descriptor down.
fn has_other_stack_registers(before: &Function, after: &Function, lays_out: bool) -> bool {
    let descriptor = if abi::is_chain(before) { abi::CHAIN_DESCRIPTOR } else { abi::DESCRIPTOR };
    let is_free = |reg: PhysReg| abi::is_entry(before) && operands_in(before, reg.into()).next().is_none();
    let usual = [abi::STACK_REGISTER, abi::FRAME_REGISTER, descriptor];
    let mut all = stack_registers(before).into_iter().zip(stack_registers(after)).zip(usual);
    !all.all(|((old, new), usual)| match (old, new) {
        _ if old == new => true,
        (old, None) => after.info.is_none() && old == Some(usual),
        (old, Some(new)) if usual == descriptor && abi::is_entry(before) => {
            lays_out || is_free(new) || (old.is_none() && abi::preloaded(before, "privateSegmentBuffer") == Some(new))
        }
        (old, Some(new)) => old.is_none() && (new == usual || (is_free(new) && !has_call(before))),
    })
}

/// A run takes the descriptor to outlast every call. A callee sees to that only for its own.
pub(super) fn lost_in_call(pair: &Pair<'_>) -> Option<&'static str> {
    let [old, new] = [Side::Before, Side::After].map(|side| stack_registers(pair.function(side))[2]);
    let moved = new.filter(|&new| Some(new) != old && new != abi::DESCRIPTOR)?;
    let calls = pair.function(Side::After).instrs().filter(|instr| Kind::of(instr.opcode) == Kind::Call);
    let mut masks = calls.filter_map(|call| abi::Mask::read(abi::Mask::text(call)?));
    masks.any(|mask| !abi::dwords(moved.into()).all(|reg| mask.preserves(reg, pair.target))).then_some("scratchRSrcReg")
}

/// A temporary has to be an ordinary register with no other role, and is chosen before frame layout has saved the others.
fn is_fit_temporary(before: &Function, after: &Function, key: &str, lays_out: bool) -> bool {
    let [old, new] = [before, after].map(|function| abi::header_register(function, key));
    let Some(new) = new else {
        return old.is_none() || (key != AGPR_COPY_KEY && !after.instrs().any(|instr| may_need(instr, key)));
    };
    let roles = |function: &Function, has_descriptor: bool| {
        let [stack, frame, descriptor] = stack_registers(function);
        let link = (Convention::of(function) != Convention::None).then_some(abi::RETURN_ADDRESS);
        let fixed = [stack.or(Some(abi::STACK_REGISTER)), frame.or(Some(abi::FRAME_REGISTER)), link];
        let fixed = fixed.into_iter().chain([descriptor.filter(|_| has_descriptor)]).flatten();
        let others = TEMPORARY_KEYS.into_iter().filter(|other| *other != key);
        let others = others.filter_map(|other| abi::header_register(function, other));
        Vec::from_iter(
            fixed.chain(abi::whole_wave_registers(function)).map(Reg::from).chain(others).flat_map(abi::dwords),
        )
    };
    // Selection parks an entry function's descriptor in the highest SGPRs too, until layout moves it down.
    let taken = roles(after, !abi::is_bottom(after) || lays_out);
    if old == Some(new) {
        let was_taken = roles(before, true);
        return abi::dwords(new).all(|dword| !taken.contains(&dword) || was_taken.contains(&dword));
    }
    let file = if key == AGPR_COPY_KEY { RegFile::Vgpr } else { RegFile::Sgpr };
    let is_free = || Stage::of(before) < Stage::LaidOut && operands_in(before, new).next().is_none();
    abi::dwords(new).all(|dword| dword.file == file && !taken.contains(&dword))
        && ((old.is_none() && (before.info.is_none() || lays_out) && is_filled_in(before, new)) || is_free())
}

/// Whether `llc` may have chosen `reg` for copies as it read the function.
fn is_filled_in(function: &Function, reg: Reg) -> bool {
    const LIMITS: [&str; 3] = ["amdgpu-flat-work-group-size", "amdgpu-waves-per-eu", "amdgpu-num-vgpr"];
    let has_limit = function.ir.as_ref().is_some_and(|ir| LIMITS.iter().any(|key| ir.attributes.contains_key(*key)));
    matches!(reg, Reg::Phys(reg) if reg.file == RegFile::Vgpr && (has_limit || USUAL_FOR_COPIES.contains(&reg)))
}

/// Frame layout renames the whole-wave registers. So one may be reserved only if it is unused or holds whole-wave values,
/// and no call or exit finds it by its name.
fn may_be_moved(function: &Function, reg: PhysReg) -> bool {
    let users = || users(function, reg);
    users().next().is_none()
        || (users().any(fills_wave) && !users().any(|it| matches!(Kind::of(it.opcode), Kind::Call | Kind::Exit(_))))
}
