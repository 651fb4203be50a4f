//! What the memory operands say about an access. They are promises, which another check holds the pass to.

use waveproof_isa::alias::address_space::{CONSTANT, CONSTANT_32, FLAT, LOCAL as LDS, PRIVATE};
use waveproof_isa::decode::Marks;
use waveproof_isa::target::Target;
use waveproof_mir::{Instr, MemBase, MemFlags, MemOperand};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LdsUse {
    Read,
    Write,
}

fn address_space(mem: &MemOperand) -> u32 {
    let of_base = || match &mem.base {
        MemBase::Stack(_) => Some(PRIVATE),
        MemBase::Ir(text) => text.split_once("addrspace(")?.1.split_once(')')?.0.parse().ok(),
        _ => None,
    };
    mem.address_space.or_else(of_base).unwrap_or(FLAT)
}

pub(super) fn may_be_lds(mem: &&MemOperand) -> bool {
    matches!(address_space(mem), FLAT | LDS)
}

/// Whether a flat access may reach LDS, and whether it may reach other memory.
pub(super) fn flat_reach(instr: &Instr, target: &Target) -> (bool, bool) {
    // A work-group that may be split over compute units has no LDS.
    let split = target.mattr().rsplit(',').find(|feature| feature.ends_with("tgsplit"));
    if split.is_some_and(|feature| !feature.starts_with('-')) {
        return (false, true);
    }
    let is_bare = instr.mem.is_empty();
    (
        is_bare || instr.mem.iter().any(|mem| may_be_lds(&mem)),
        is_bare || instr.mem.iter().any(|mem| address_space(mem) != LDS),
    )
}

/// The memory operand of a transfer between LDS and memory that is about LDS.
pub(super) fn moved(transfer: &Instr) -> Option<&MemOperand> {
    transfer.mem.iter().find(|mem| address_space(mem) == LDS)
}

/// Whether a transfer may share a byte of LDS with a later access, whatever the IR says. [`super::transfers`] judges the
/// others.
pub(super) fn may_share_lds(transfer: &Instr, later: &Instr) -> bool {
    let Some(moved) = moved(transfer) else { return true };
    let may_be_apart = |mem: &MemOperand| {
        let global = |mem: &MemOperand| matches!(&mem.base, MemBase::Ir(name) if name.starts_with('@'));
        let is_annotated = mem.alias_scope.is_some() || mem.noalias.is_some() || mem.text.contains("!tbaa");
        let differs = mem.base != moved.base || mem.offset != moved.offset || mem.alias_scope != moved.alias_scope;
        is_annotated && differs || global(mem) && global(moved) && mem.base != moved.base
    };
    later.mem.is_empty() || !later.mem.iter().filter(may_be_lds).all(may_be_apart)
}

/// Whether no other wave can tell when it happens, so that a pass may move it past any wait.
pub(super) fn is_unshared(instr: &Instr) -> bool {
    // Older releases put buffers and images into constant memory, and give a transfer no operand for LDS.
    let has_pointer = instr.opcode.starts_with("S_LOAD_") || instr.opcode.starts_with("GLOBAL_LOAD_");
    let unshared = |mem: &MemOperand| match address_space(mem) {
        PRIVATE => true,
        CONSTANT | CONSTANT_32 if has_pointer => true,
        _ => mem.flags.contains(MemFlags::INVARIANT),
    };
    !instr.mem.is_empty() && instr.mem.iter().all(unshared) && !is_ordered(instr) && !Marks::TRANSFER.on(instr)
}

pub(super) fn is_ordered(instr: &Instr) -> bool {
    instr.mem.iter().any(|mem| mem.flags.intersects(MemFlags::ATOMIC | MemFlags::VOLATILE))
}

/// Whether it is atomic, but too weak for a fence to synchronise by it.
pub(super) fn is_unordered(instr: &Instr) -> bool {
    let is_weak = |mem: &MemOperand| mem.text.contains(" unordered ") && !mem.flags.contains(MemFlags::VOLATILE);
    !instr.mem.is_empty() && instr.mem.iter().all(is_weak)
}

/// A release fence leaves only its waits behind, so any atomic write may be the one that publishes.
pub(super) fn may_release(instr: &Instr) -> bool {
    instr.mem.iter().any(|mem| mem.flags.contains(MemFlags::ATOMIC | MemFlags::STORE))
}
