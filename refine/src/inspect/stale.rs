//! Reads of a register that the annotations say holds nothing. A run shows one only if a result depends on it, and LLVM
//! rejects each.

use rustc_hash::FxHashSet;
use waveproof_isa::abi::{self, Convention, Mask, Stage};
use waveproof_isa::decode::{Inert, Kind, Part, is_phi};
use waveproof_isa::lapses::{Cause, listed_liveins};
use waveproof_isa::liveness::Liveness;
use waveproof_machine::Program;
use waveproof_mir::{Block, Instr, PhysReg, Reg, RegFlags, RegOperand};

use super::bundles::is_header;
use super::likes::unexcused;
use super::rules::physical;
use crate::{Outcome, Pair, Verdict};

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    pair.heeds_liveins().then_some(())?;
    let instr = unexcused(pair, |program| {
        let physical = program.function.blocks.iter().flat_map(|block| reads_in(program, block));
        physical.chain(early_ends(program)).collect()
    })?;
    Some(Outcome::because(Verdict::Unknown, "a register is read where it is not live").at(instr))
}

/// Those that end a virtual register which is read later. One that is written in parts may start anew.
fn early_ends<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let mut ends = Vec::new();
    for (&(block, position), lapses) in &program.lapses {
        let flagged =
            lapses.iter().filter(|it| matches!((it.reg, it.cause), (Reg::Virt(_), Cause::Killed | Cause::Dead)));
        ends.extend(flagged.map(|lapse| (&program.function.blocks[block].instrs[position - 1], lapse.reg)));
    }
    ends.extend(ends_before_listed_uses(program));
    let operands = program.function.instrs().take_while(|_| !ends.is_empty()).flat_map(Instr::regs);
    let in_parts = FxHashSet::from_iter(operands.filter(|it| it.is_def() && it.sub.is_some()).map(|def| def.reg));
    ends.into_iter().filter(|(_, reg)| !in_parts.contains(reg)).map(|(instr, _)| instr).collect()
}

/// The machine sees no use that is only listed, and so no lapse ahead of one.
fn ends_before_listed_uses<'f>(program: &Program<'f>) -> Vec<(&'f Instr, Reg)> {
    let (function, mut found) = (program.function, Vec::new());
    let only_lists = |instr: &Instr| match Kind::of(instr.opcode) {
        Kind::Kill => true,
        Kind::Nop | Kind::Exit(_) | Kind::Call | Kind::Inert(Inert::Bundle) => false,
        _ => instr.regs().any(|used| used.is_implicit() && used.is_virtual() && !used.is_def()),
    };
    if !function.instrs().any(only_lists) {
        return found;
    }
    Liveness::listed(function, &program.graph).walk_back(function, |instr, footprint, live| {
        let is_early = |it: &&RegOperand| {
            Part::of(it, function).is_some_and(|part| {
                live.meets(part)
                    && (it.flags.contains(RegFlags::DEAD)
                        || (it.flags.contains(RegFlags::KILLED) && !footprint.writes(part)))
            })
        };
        let virtuals = instr.regs().filter(|it| it.is_virtual() && !is_phi(instr) && !is_header(instr));
        found.extend(virtuals.filter(is_early).map(|it| (instr, it.reg)));
    });
    found
}

/// All reads of a bundle come before its writes. The next blocks read SCC if they list it.
fn reads_in<'f>(program: &Program<'f>, block: &'f Block) -> Vec<&'f Instr> {
    let (function, target, mut found) = (program.function, program.target, Vec::new());
    let mut live = listed_liveins(block, function);
    for group in block.instrs.chunk_by(|_, next| next.in_bundle) {
        let code = || group.iter().filter(|instr| Kind::of(instr.opcode) != Kind::Inert(Inert::Debug));
        let with = |flags, without| {
            let operands = code().flat_map(Instr::regs);
            operands.filter(move |it| it.flags.contains(flags) && !it.flags.intersects(without)).filter_map(physical)
        };
        let uses = |flags| with(flags, RegFlags::DEF | RegFlags::UNDEF | RegFlags::INTERNAL);
        let is_pristine = |reg| program.frame.stage > Stage::Early && Convention::of(function).preserves(reg, target);
        let is_live = |reg: PhysReg| {
            live.meets(reg.into()) || program.reserved.meets(reg.into()) || abi::dwords(reg.into()).any(is_pristine)
        };
        // An implicit use of a tuple that is partly defined vouches for the rest.
        let is_vouched = |reg| uses(RegFlags::IMPLICIT).any(|tuple| tuple.overlaps(reg) && is_live(tuple));
        found.extend(group.first().filter(|_| !uses(RegFlags::empty()).all(|reg| is_live(reg) || is_vouched(reg))));

        for mask in code().filter_map(Mask::text).filter_map(Mask::read) {
            live.dwords()
                .into_iter()
                .filter(|reg| !mask.preserves(*reg, target))
                .for_each(|reg| live.remove(reg.into()));
        }
        uses(RegFlags::KILLED).chain(with(RegFlags::DEAD, RegFlags::empty())).for_each(|reg| live.remove(reg.into()));
        with(RegFlags::DEF, RegFlags::DEAD).for_each(|reg| live.insert(reg.into()));
    }
    let at = program.graph.index_of(block.id).into_iter();
    let mut listed = at.flat_map(|at| &program.graph.successors[at]).flat_map(|&next| &function.blocks[next].liveins);
    let lacks_scc = !live.meets(Part::from(PhysReg::SCC)) && listed.any(|(reg, _)| *reg == PhysReg::SCC.into());
    found.extend(block.instrs.last().filter(|_| lacks_scc));
    found
}
