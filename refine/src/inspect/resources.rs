//! What the output uses of the wave, beyond what it may or what it has told later passes of.

use rustc_hash::FxHashSet;
use waveproof_isa::abi::{self, Convention, Stage};
use waveproof_isa::class::Bank;
use waveproof_isa::decode;

use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile, RegOperand};

use super::likes::{those, unexcused};
use crate::{Duties, Outcome, Pair, Side, Verdict};

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let doubt = |reason| move |instr| Outcome::because(Verdict::Unknown, reason).at(instr);
    (unreserved(pair).map(doubt("a register whose inactive lanes are written is not reserved for that")))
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
        let mut is_whole_wave = false;
        let writers = function.instrs().filter(|instr| {
            let writes_exec = instr.regs().any(|def| def.is_def() && def.reg == pair.target.exec().into());
            let sets_all = writes_exec && may_add_lanes(instr);
            is_whole_wave = sets_all || decode::turns_helpers_on(instr) || (is_whole_wave && !writes_exec);
            is_whole_wave || instr.opcode == "SI_SPILL_S32_TO_VGPR"
        });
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

/// The registers that the allocator gives to those are listed only by the pass after it.
pub(crate) fn has_virtual_spill_lanes(function: &Function) -> bool {
    let is_virtual = |instr: &Instr| instr.regs().next().is_some_and(RegOperand::is_virtual);
    function.instrs().any(|instr| instr.opcode == "SI_SPILL_S32_TO_VGPR" && is_virtual(instr))
}

/// Whether a write of exec may turn on lanes that no mask of the function holds: by a constant, or by a negation.
fn may_add_lanes(instr: &Instr) -> bool {
    let has_constant = instr.explicit().iter().filter_map(Operand::as_imm).any(|value| value != 0);
    let negates = ["S_NOT_", "S_NAND_", "S_NOR_", "S_XNOR_", "S_ORN"].iter().any(|name| instr.opcode.starts_with(name));
    let combines =
        ["S_MOV_", "S_OR_", "S_XOR_", "S_CSELECT_", "ENTER_"].iter().any(|name| instr.opcode.starts_with(name));
    negates || (combines && has_constant)
}

/// Later passes take the lanes of such a loop to need nothing from one iteration to the next.
fn false_waterfall<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    // A new loop is the pass's own waterfall, which the machine need not take for one yet.
    (pair.programs[1].loops <= pair.programs[0].loops).then_some(())?;
    unexcused(pair, |program| {
        let is_served = |id| program.graph.index_of(id).is_some_and(|head| program.waterfalls.contains(&head));
        those(program, |instr| instr.opcode == "SI_WATERFALL_LOOP" && !decode::branch_targets(instr).all(is_served))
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
