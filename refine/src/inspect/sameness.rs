//! Whether a pass has changed anything that matters.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::abi;
use waveproof_isa::alias::{Claim, IrModule};
use waveproof_isa::decode::{Effects, Inert, Kind, is_phi};
use waveproof_isa::decode::{Part, Storage};
use waveproof_isa::lapses::Cause;
use waveproof_isa::target::Target;
use waveproof_mir::{Block, Function, Instr, MemBase, MemOperand, PhysReg, Reg, RegFlags, RegOperand, StackObject};

use super::{doubts, header};
use crate::{Pair, Side};

/// Whether the two differ at most in spelling, which shows without a model of either. `target` is that of the function.
pub fn is_same(before: &Function, after: &Function, target: &Target, module: Option<&IrModule>) -> bool {
    is_identical(before, after)
        && header::keeps_target(before, after, target)
        && keeps_typed_spaces(before, after, module)
        && (target.wave_size() == 32 || !before.is_narrowed_in(after))
}

impl Pair<'_> {
    /// Whether the output differs only in names, and in annotations that give up no value that is read.
    pub fn is_unchanged(&self) -> bool {
        let [before, after] = &self.programs;
        self.objection.is_none()
            && has_same_meaning(self)
            && keeps_typed_spaces(before.function, after.function, before.module)
    }
}

/// For two functions with the same instructions: whether each address space that only the output spells out is that
/// of the pointer's type.
fn keeps_typed_spaces(before: &Function, after: &Function, module: Option<&IrModule>) -> bool {
    let [ours, theirs] = [before, after].map(|function| function.instrs().flat_map(|instr| &instr.mem));
    ours.zip(theirs).filter(|(old, new)| old.address_space.is_none() && new.address_space.is_some()).all(
        |(old, new)| Claim::of(old, before, module).address_space.is_none_or(|space| Some(space) == new.address_space),
    )
}

/// Whether the output is the input but for names, and for promises that it no longer makes. It needs no target, and
/// says no when in doubt.
pub fn is_identical(before: &Function, after: &Function) -> bool {
    const PROMISES: RegFlags = (RegFlags::KILLED.union(RegFlags::DEAD))
        .union(RegFlags::RENAMABLE.union(RegFlags::INTERNAL).union(RegFlags::DEBUG_USE));
    let promises_no_more = |(ours, theirs): (&RegOperand, &RegOperand)| {
        ours.flags.contains(theirs.flags & PROMISES) && theirs.flags.contains(ours.flags & RegFlags::INTERNAL)
    };
    let places = LazyCell::new(|| {
        [before, after].map(|it| FxHashMap::from_iter(it.blocks.iter().map(|block| block.id).zip(0usize..)))
    });
    // LLVM's verifier objects to a needless live-in in SSA form, and to a needless SCC. The prologue needs free ones.
    let has_phis =
        LazyCell::new(|| abi::key(&after.other_keys, "noPhis") == Some("false") || after.instrs().any(is_phi));
    let same_block = |(ours, theirs): (&Block, &Block)| {
        let targets = |side: usize, block: &Block| {
            block.successors.as_ref().map(|all| Vec::from_iter(all.iter().map(|(next, _)| places[side].get(next))))
        };
        let listed = FxHashSet::from_iter(&theirs.liveins);
        ours.liveins.iter().all(|live| listed.contains(live))
            && (listed.len() <= ours.liveins.len()
                || (ours.id != before.blocks[0].id && !*has_phis && !listed.contains(&(PhysReg::SCC.into(), None))))
            && (theirs.successors.is_none() || targets(0, ours) == targets(1, theirs))
    };
    same_text(before, after)
        && before.instrs().flat_map(Instr::regs).zip(after.instrs().flat_map(Instr::regs)).all(promises_no_more)
        && before.blocks.iter().zip(&after.blocks).all(same_block)
        && header::difference(before, after, false).is_none()
        && header::needs_no_target(before, after)
        && before.instrs().zip(after.instrs()).all(|(ours, theirs)| {
            (Kind::of(ours.opcode) != Kind::InlineAsm || ours.operands == theirs.operands)
                && (clobbers_source(ours) || !clobbers_source(theirs))
        })
}

/// `llc` adds the early clobbers of an opcode as it reads. One that meets a source has to be judged.
fn clobbers_source(instr: &Instr) -> bool {
    let mut early = instr.regs().filter(|def| def.flags.contains(RegFlags::EARLY_CLOBBER));
    let meet = |a: Reg, b: Reg| a == b || matches!((a, b), (Reg::Phys(a), Reg::Phys(b)) if a.overlaps(b));
    early.any(|def| is_phi(instr) || instr.regs().any(|used| !used.is_def() && meet(used.reg, def.reg)))
}

/// The same, but the output may make new promises about registers that give up no value that is read.
fn has_same_meaning(pair: &Pair<'_>) -> bool {
    let [before, after] = &pair.programs;
    let operands = |side| pair.function(side).instrs().flat_map(Instr::regs).map(|operand| operand.reg);
    let renamed = LazyCell::new(|| FxHashMap::from_iter(operands(Side::Before).zip(operands(Side::After))));
    let is_same = |old: Part, new: Part| match (old.storage, new.storage) {
        (Storage::Virtual(ours), Storage::Virtual(theirs)) => {
            old.span == new.span && renamed.get(&ours.into()) == Some(&Reg::Virt(theirs))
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
        && !before.function.is_narrowed_in(after.function)
        && before.graph.successors == after.graph.successors
        && after.lapses.iter().all(is_old)
}

/// All but the liveness annotations, the successors and the header keys without a field.
fn same_text(before: &Function, after: &Function) -> bool {
    let ranks = LazyCell::new(|| [before, after].map(Function::stack_ranks));
    let same_operand = |(ours, theirs): (&MemOperand, &MemOperand)| {
        let claims = || (Claim::of(ours, before, None), Claim::of(theirs, after, None));
        let same_object = match (&ours.base, &theirs.base) {
            (MemBase::Stack(ours), MemBase::Stack(theirs)) => Some(ranks[0].get(ours) == ranks[1].get(theirs)),
            _ => None,
        };
        let is_respelled = || {
            let (stated, (old, new)) = (super::bases::stated(theirs), claims());
            (stated.is_none() || stated == super::bases::stated(ours) || theirs.offset == 0)
                && old.is_spelled_as(&new)
                && (same_object.is_some() || old.base == new.base)
        };
        same_object != Some(false) && (ours.text == theirs.text || is_respelled())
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
            (ours.tied_def == theirs.tied_def || (theirs.tied_def.is_none() && !ours.is_implicit()))
                && theirs.flags.contains(ours.flags & RegFlags::EARLY_CLOBBER)
                && (!doubts::has_whole_wave_flag(before, ours.reg) || doubts::has_whole_wave_flag(after, theirs.reg))
        })
        && before.instrs().zip(after.instrs()).all(|(ours, theirs)| doubts::marks(ours).eq(doubts::marks(theirs)))
        && before.stack.iter().map(shape).eq(after.stack.iter().map(shape))
        && facts(before) == facts(after)
        && has_same_roles(before, after)
}

/// Whether the blocks of the output have no attributes but harmless ones, or just those of the input. The IR may hold the
/// address of a block, so none of those comes or goes.
pub(super) fn has_same_roles(before: &Function, after: &Function) -> bool {
    const TAKEN: &str = "ir-block-address-taken";
    const HARMLESS: [&str; 3] = ["%ir-block.", TAKEN, "machine-block-address-taken"];
    fn attributes(block: &Block) -> impl Iterator<Item = &str> {
        let listed = block.label.split_once('(').into_iter().flat_map(|(_, list)| list.split([',', ')']));
        listed.map(str::trim).filter(|it| !it.is_empty())
    }
    fn roles(block: &Block) -> Vec<&str> {
        // More padding may put a block out of the reach of a branch.
        let is_modest = |bytes: &str| bytes.parse().is_ok_and(|bytes: u32| bytes <= 256 && bytes.is_power_of_two());
        let is_harmless = |it: &str| {
            it.strip_prefix("align ").is_some_and(is_modest) || HARMLESS.iter().any(|word| it.starts_with(word))
        };
        attributes(block).filter(|it| !is_harmless(it)).collect()
    }
    let [old, new] = [before, after].map(|function| {
        FxHashSet::from_iter(function.blocks.iter().flat_map(attributes).filter(|it| it.starts_with(TAKEN)))
    });
    old == new
        && (after.blocks.iter().all(|block| roles(block).is_empty())
            || before.blocks.iter().map(roles).eq(after.blocks.iter().map(roles)))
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
