//! Whether a pass has changed anything that matters.

use waveproof_isa::abi;
use waveproof_isa::alias::{Base, Claim};
use waveproof_isa::decode::{Effects, Inert, Kind};
use waveproof_isa::decode::{Part, Storage};
use waveproof_isa::lapses::Cause;
use waveproof_mir::{Function, Instr, MemOperand, Reg, RegFlags, RegOperand, StackObject};

use super::{doubts, header};
use crate::Pair;

/// Whether the output is the input but for names, and for promises that it no longer makes. It needs no target, and
/// says no when in doubt.
pub fn is_identical(before: &Function, after: &Function) -> bool {
    const PROMISES: RegFlags = (RegFlags::KILLED.union(RegFlags::DEAD))
        .union(RegFlags::RENAMABLE.union(RegFlags::INTERNAL).union(RegFlags::DEBUG_USE));
    let promises_no_more = |(ours, theirs): (&RegOperand, &RegOperand)| ours.flags.contains(theirs.flags & PROMISES);
    let same_block = |(ours, theirs): (&waveproof_mir::Block, &waveproof_mir::Block)| {
        let targets = |function: &Function, block: &waveproof_mir::Block| {
            let position =
                |(next, _): &(waveproof_mir::BlockId, _)| function.blocks.iter().position(|other| other.id == *next);
            block.successors.as_ref().map(|all| Vec::from_iter(all.iter().map(position)))
        };
        ours.liveins.iter().all(|live| theirs.liveins.contains(live))
            && (theirs.successors.is_none() || targets(before, ours) == targets(after, theirs))
    };
    same_text(before, after)
        && before.instrs().flat_map(Instr::regs).zip(after.instrs().flat_map(Instr::regs)).all(promises_no_more)
        && before.blocks.iter().zip(&after.blocks).all(same_block)
        && header::difference(before, after, false).is_none()
        && header::needs_no_target(before, after)
        && before
            .instrs()
            .zip(after.instrs())
            .all(|(ours, theirs)| Kind::of(ours.opcode) != Kind::InlineAsm || ours.operands == theirs.operands)
}

/// The same, but the output may make new promises about registers that give up no value that is read.
pub(crate) fn has_same_meaning(pair: &Pair<'_>) -> bool {
    let [before, after] = &pair.programs;
    let rank =
        |function: &Function, reg| function.instrs().flat_map(Instr::regs).position(|it| it.reg == Reg::Virt(reg));
    let is_same = |old: Part, new: Part| match (old.storage, new.storage) {
        (Storage::Virtual(ours), Storage::Virtual(theirs)) => {
            old.span == new.span && rank(before.function, ours) == rank(after.function, theirs)
        }
        _ => old == new,
    };
    let is_old = |(at, lapses): (&(usize, usize), &Vec<_>)| {
        let count = |lapses: &Vec<waveproof_isa::lapses::Lapse>| {
            lapses.iter().filter(|lapse| lapse.cause != Cause::NotLiveIn || pair.heeds_liveins()).count()
        };
        count(lapses) == 0
            || before.lapses.get(at).is_some_and(|old| {
                old.len() == lapses.len() && old.iter().zip(lapses).all(|(a, b)| is_same(a.half, b.half))
            })
    };
    same_text(before.function, after.function)
        && before.graph.successors == after.graph.successors
        && after.lapses.iter().all(is_old)
}

/// All but the liveness annotations, the successors and the header keys without a field.
fn same_text(before: &Function, after: &Function) -> bool {
    let same_operand = |(ours, theirs): (&MemOperand, &MemOperand)| {
        ours.text == theirs.text
            || (super::bases::stated(theirs).is_none()
                || super::bases::stated(theirs) == super::bases::stated(ours)
                || theirs.offset == 0)
                && {
                    let (ours, theirs) = (Claim::of(ours, before, None), Claim::of(theirs, after, None));
                    ours.is_spelled_as(&theirs)
                        && (ours.base == theirs.base
                            || matches!((ours.base, theirs.base), (Base::Stack(_), Base::Stack(_)))
                                && before.stack.iter().map(|o| o.id).ne(after.stack.iter().map(|o| o.id)))
                }
    };
    let shape = |object: &StackObject| {
        (
            object.id.fixed,
            object.sgpr_spill,
            object.kind,
            object.offset,
            object.size,
            object.alignment.unwrap_or(1),
            object.local_offset,
        )
    };
    let facts = |function: &Function| {
        let info = function.info.clone().unwrap_or_default();
        let stage = ["isCalleeSavedInfoValid", "maxCallFrameSize"].map(|key| {
            abi::key(&function.frame.other_keys, key).is_some_and(|value| !matches!(value, "false" | "4294967295"))
        });
        let registers = [info.stack_pointer, info.frame_offset, info.scratch_rsrc]
            .map(|reg| reg.filter(|reg| matches!(reg, waveproof_mir::Reg::Phys(_))));
        (
            info.mode,
            info.no_signed_zeros,
            info.is_entry_function,
            info.wwm_reserved,
            registers,
            function.frame.stack_size,
            function.frame.has_calls,
            stage,
        )
    };
    before.same_instructions(after)
        && before
            .instrs()
            .flat_map(|instr| &instr.mem)
            .zip(after.instrs().flat_map(|instr| &instr.mem))
            .all(same_operand)
        && before.instrs().flat_map(Instr::regs).zip(after.instrs().flat_map(Instr::regs)).all(|(ours, theirs)| {
            (ours.tied_def.is_none() || theirs.tied_def.is_some() || !ours.is_implicit())
                && theirs.flags.contains(ours.flags & RegFlags::EARLY_CLOBBER)
                && (!doubts::has_whole_wave_flag(before, ours.reg) || doubts::has_whole_wave_flag(after, theirs.reg))
        })
        && before.instrs().zip(after.instrs()).all(|(ours, theirs)| doubts::marks(ours).eq(doubts::marks(theirs)))
        && before.stack.iter().map(shape).eq(after.stack.iter().map(shape))
        && facts(before) == facts(after)
        && has_same_roles(before, after)
}

/// Whether the blocks of the output have no attributes but harmless ones, or just those of the input.
pub(super) fn has_same_roles(before: &Function, after: &Function) -> bool {
    const HARMLESS: [&str; 5] =
        ["%ir-block.", "align ", "bb_id ", "ir-block-address-taken", "machine-block-address-taken"];
    fn roles(block: &waveproof_mir::Block) -> Vec<&str> {
        let attributes = block.label.split_once('(').into_iter().flat_map(|(_, list)| list.split([',', ')']));
        attributes
            .map(str::trim)
            .filter(|it| !it.is_empty() && !HARMLESS.iter().any(|word| it.starts_with(word)))
            .collect()
    }
    after.blocks.iter().all(|block| roles(block).is_empty())
        || before.blocks.iter().map(roles).eq(after.blocks.iter().map(roles))
}

/// Whether neither function has a fence, and the output has just the input's cache operations.
pub(crate) fn has_waits_alone_changed(before: &Function, after: &Function) -> bool {
    let ordering = |function: &Function| {
        let kinds =
            function.instrs().map(|instr| Kind::of(instr.opcode)).filter(|kind| *kind != Kind::Inert(Inert::Wait));
        kinds.filter(|kind| matches!(kind, Kind::Other(Effects::Fence | Effects::Cache))).collect::<Vec<_>>()
    };
    ordering(before) == ordering(after)
}
