//! What the output uses of the wave, beyond what it may or what it has told later passes of.

use rustc_hash::FxHashSet;
use waveproof_isa::abi::{self, Convention, Stage};
use waveproof_isa::class::Bank;
use waveproof_isa::decode::{self, ExecWrite, Kind, LaneControl, Named};
use waveproof_mir::{Function, Instr, PhysReg, Reg, RegFile, RegOperand};

use super::doubts::has_whole_wave_flag;
use super::implicit::vector_result;
use super::likes::{those, unexcused};
use crate::{Duties, Outcome, Pair, Side, Verdict};

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let doubt = |reason| move |instr| Outcome::because(Verdict::Unknown, reason).at(instr);
    (unreserved(pair)
        .or_else(|| unassigned(pair))
        .map(doubt("a register whose inactive lanes are written is not reserved for that")))
    .or_else(|| false_waterfall(pair).map(doubt("a loop is marked as a waterfall, and does not look like one")))
    .or_else(|| results_in_quads(pair).map(doubt("the results are wanted in helper lanes too")))
    .or_else(|| lost_workaround(pair).map(doubt("a wait for a hazard is gone")))
}

/// Frame layout saves the caller's inactive lanes only in the registers that the header lists.
fn unreserved<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let writers = |function: &'f Function| {
        let is_unlisted = |dword: PhysReg| {
            matches!(dword.file, RegFile::Vgpr | RegFile::Agpr)
                && !abi::whole_wave_registers(function).any(|own| own.overlaps(dword))
        };
        let spills = function.instrs().filter(|instr| Named::SpillToLane.is(instr));
        let writers = widened(function).into_iter().map(|(_, instr)| instr).chain(spills);
        let written = writers.flat_map(|instr| {
            let defs = instr.regs().filter(|def| def.is_def() && !def.is_implicit());
            defs.flat_map(|def| abi::dwords(def.reg)).map(move |dword| (instr, dword))
        });
        Vec::from_iter(written.filter(|(_, dword)| is_unlisted(*dword)))
    };
    (pair.stages[1] < Stage::LaidOut
        && after.info.is_some()
        && Convention::of(after) != Convention::None
        && !has_virtual_spill_lanes(before))
    .then_some(())?;
    let given = FxHashSet::from_iter(writers(before).into_iter().map(|(_, dword)| dword));
    writers(after).into_iter().find(|(_, dword)| !given.contains(dword)).map(|(instr, _)| instr)
}

/// The allocator takes a virtual register to be written in the active lanes alone. `si-pre-allocate-wwm-regs` takes
/// those away from it that are written between the markers of whole-wave mode.
fn unassigned<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let before = &pair.programs[0];
    let is_due = pair.function(Side::After).has_virtual_registers() && !has_virtual_spill_lanes(before.function);
    let is_fixed = |instr: &Instr| vector_result(before, instr).is_some_and(|def| !def.is_virtual());
    is_due.then_some(())?;
    let is_marker = |instr: &Instr| matches!(Kind::of(instr.opcode), Kind::Lanes(LaneControl::Enter(_)));
    let is_assigned = widened(before.function).into_iter().any(|(start, it)| is_marker(start) && is_fixed(it));
    let has_quads = before.needs_helpers() || before.function.instrs().any(decode::turns_helpers_on);
    let is_open =
        |start: &Instr| !decode::turns_helpers_on(start) || if is_marker(start) { is_assigned } else { !has_quads };
    unexcused(pair, |program| {
        let is_plain = |def: &RegOperand| def.is_virtual() && !has_whole_wave_flag(program.function, def.reg);
        let writes =
            |instr: &Instr| !Kind::of(instr.opcode).is_inert() && vector_result(program, instr).is_some_and(is_plain);
        let exposed = widened(program.function).into_iter().filter(|(start, it)| is_open(start) && writes(it));
        exposed.map(|(_, instr)| instr).collect()
    })
}

/// Each instruction that runs in lanes which may hold the values of others, with the one that has turned those on.
fn widened(function: &Function) -> Vec<(&Instr, &Instr)> {
    // Where nothing has run yet, and no caller waits, they hold none.
    let blocks = function.blocks.iter().skip(usize::from(Convention::of(function) == Convention::None));
    let (mut start, mut found) = (None, Vec::new());
    for block in blocks {
        let mut wide_masks = FxHashSet::default();
        for instr in &block.instrs {
            let result = instr.regs().next().filter(|def| def.is_def()).map(|def| def.reg);
            if let Some(write) = ExecWrite::of(instr) {
                let takes_mask = (write.op.takes_any_source() || Kind::of(instr.opcode) == Kind::Copy)
                    && instr.regs().any(|used| !used.is_def() && wide_masks.contains(&used.reg));
                start = (takes_mask || write.may_add_lanes).then_some(instr);
            }
            found.extend(start.map(|start| (start, instr)));
            result.inspect(|reg| _ = wide_masks.remove(reg));
            wide_masks.extend(result.filter(|_| decode::makes_wide_mask(instr)));
        }
    }
    found
}

/// The registers that the allocator gives to those are listed only by the pass after it.
pub(crate) fn has_virtual_spill_lanes(function: &Function) -> bool {
    let is_virtual = |instr: &Instr| instr.regs().next().is_some_and(RegOperand::is_virtual);
    function.instrs().any(|instr| Named::SpillToLane.is(instr) && is_virtual(instr))
}

/// Later passes take the lanes of such a loop to need nothing from one iteration to the next.
fn false_waterfall<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    // A new loop is the pass's own waterfall, which the machine need not take for one yet.
    (pair.programs[1].loops <= pair.programs[0].loops).then_some(())?;
    unexcused(pair, |program| {
        let is_served = |id| program.graph.index_of(id).is_some_and(|head| program.waterfalls.contains(&head));
        those(program, |instr| Named::WaterfallLoop.is(instr) && !decode::branch_targets(instr).all(is_served))
    })
}

/// Where a shader asks for its results in whole quads, and the output has had to see to that.
fn results_in_quads<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let [before, after] = [Side::Before, Side::After].map(|side| pair.function(side));
    before.ir.as_ref()?.attributes.get("amdgpu-ps-wqm-outputs")?;
    let lowers = |function: &Function| function.instrs().any(decode::turns_helpers_on);
    after.instrs().last().filter(|_| !lowers(before) && (lowers(after) || pair.duties.contains(Duties::LOWERS_HELPERS)))
}

fn lost_workaround<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    (!pair.duties.intersects(Duties::COVERS_HAZARDS | Duties::INSERTS_WAITS)).then_some(())?;
    let workarounds = |side| pair.function(side).instrs().filter(|instr| instr.opcode == "S_WAITCNT_DEPCTR");
    workarounds(Side::Before).nth(workarounds(Side::After).count())
}

/// `S_ALLOC_VGPR` changes how many VGPRs there are, so the code on each side of one may need no more than the input's.
pub(super) fn unallocated(pair: &Pair<'_>) -> Option<Outcome> {
    let allocates = |instr: &Instr| instr.opcode == "S_ALLOC_VGPR";
    let allocation = pair.function(Side::Before).instrs().find(|instr| allocates(instr))?;
    let [old, new] = pair.programs.each_ref().map(|program| {
        let end = |operand: &RegOperand| match operand.reg {
            Reg::Phys(reg) => (reg.file == RegFile::Vgpr).then(|| reg.span.end().div_ceil(2)),
            _ => matches!(program.bank(operand), Some(Bank::Vector(_))).then_some(u16::MAX),
        };
        let instrs = Vec::from_iter(program.function.instrs());
        let needed = |stretch: &[&Instr]| stretch.iter().flat_map(|instr| instr.regs()).filter_map(end).max();
        Vec::from_iter(instrs.split(|instr| allocates(instr)).map(needed))
    });
    (old.len() != new.len() || old.iter().zip(&new).any(|(old, new)| new > old))
        .then(|| Outcome::because(Verdict::Unknown, "a VGPR is used where it may not be allocated").at(allocation))
}
