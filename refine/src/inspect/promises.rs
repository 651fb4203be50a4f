//! Promises that the machine gives no meaning: some flags, and the memory operands of opaque accesses.
//!
//! A pass may copy one and may not make one up. Here the two functions are compared as wholes, and in
//! [`crate::twins`] instruction by instruction.

use rustc_hash::FxHashSet;
use waveproof_isa::alias::{Base, Claim, address_space};
use waveproof_isa::decode::{self, Exit, Kind};
use waveproof_isa::table;
use waveproof_mir::{Instr, InstrFlags, MemFlags, Reg, RegFlags, RegOperand, Symbol};

use crate::{Duties, Outcome, Pair, Side, Verdict};

const HARMLESS: InstrFlags = (InstrFlags::FRAME_SETUP.union(InstrFlags::FRAME_DESTROY))
    .union(InstrFlags::NOMERGE.union(InstrFlags::UNPREDICTABLE).union(InstrFlags::LR_SPLIT));

pub(crate) fn operation(instr: &Instr, pair: &Pair<'_>) -> Symbol {
    table::lookup(instr.opcode, pair.target)
        .map_or_else(|| decode::operation(instr.opcode), |form| Symbol::from(form.base()))
}

/// LLVM gives a dual instruction the flags of both its halves, so only their poison counts against it.
pub(crate) fn unmodelled_flags(instr: &Instr, pair: &Pair<'_>) -> InstrFlags {
    let is_modelled = |flag: &InstrFlags| {
        table::lookup(instr.opcode, pair.target).is_some_and(|form| form.second_row.is_some() || form.heeds(*flag))
    };
    (instr.flags - HARMLESS).iter().filter(|flag| !is_modelled(flag)).collect()
}

pub(super) fn new_flag(pair: &Pair<'_>) -> Option<Outcome> {
    let mut seen = FxHashSet::default();
    pair.function(Side::After).instrs().filter(|instr| !instr.flags.is_empty()).find_map(|instr| {
        let name = operation(instr, pair);
        let is_new = |flag: InstrFlags| {
            let count = |side, has| {
                pair.function(side)
                    .instrs()
                    .filter(|other| other.flags.contains(flag) == has && operation(other, pair) == name)
                    .count()
            };
            pair.function(Side::Before).instrs().all(|other| !other.flags.contains(flag))
                || (count(Side::After, true) > count(Side::Before, true)
                    && count(Side::After, false) < count(Side::Before, false))
        };
        let (flag, _) =
            unmodelled_flags(instr, pair).iter_names().find(|(_, flag)| seen.insert((*flag, name)) && is_new(*flag))?;
        Some(Outcome::because(Verdict::Unknown, format!("a new flag {}", flag.to_lowercase())).at(instr))
    })
}

/// The other side of a call or return finds such a register by its name, so no later pass may be told to rename it.
pub(super) fn newly_renamable(pair: &Pair<'_>) -> Option<Outcome> {
    let passes = |instr: &Instr, is_wanted: &dyn Fn(&RegOperand) -> bool| match Kind::of(instr.opcode) {
        Kind::Exit(Exit::EndProgram) => false,
        Kind::Exit(Exit::Epilog) => instr.regs().any(is_wanted),
        Kind::Call | Kind::Exit(_) => instr.regs().any(|reg| reg.is_implicit() && is_wanted(reg)),
        _ => false,
    };
    let marks = |instr: &&Instr| passes(instr, &|reg| reg.flags.contains(RegFlags::RENAMABLE));
    let is_free = |instr: &Instr| marks(&instr) || passes(instr, &|reg| matches!(reg.reg, Reg::Virt(_)));
    let marked = pair.function(Side::After).instrs().find(marks)?;
    (!pair.function(Side::Before).instrs().any(is_free)).then(|| {
        Outcome::because(Verdict::Invalid, "a register of the calling convention is marked renamable").at(marked)
    })
}

/// Whether the memory operands of `theirs` say no more than those of `ours`, and leave out nothing that it does.
pub(crate) fn covers(pair: &Pair<'_>, ours: &Instr, theirs: &Instr) -> bool {
    let (given, claims) = (pair.programs[0].claims(ours), pair.programs[1].claims(theirs));
    let verb = |instr: &Instr, index: usize| instr.mem[index].flags & (MemFlags::LOAD | MemFlags::STORE);
    let follows = |old, new| verb(theirs, new).contains(verb(ours, old)) && implies(pair, &given[old], &claims[new]);
    (0..claims.len()).all(|new| (0..given.len()).any(|old| follows(old, new)))
        && (claims.is_empty() || (0..given.len()).all(|old| (0..claims.len()).any(|new| follows(old, new))))
}

/// For two accesses that start at the same address.
fn implies(pair: &Pair<'_>, given: &Claim, claim: &Claim) -> bool {
    let keeps_numbers = pair.duties.contains(Duties::KEEPS_METADATA);
    let spaces = given.address_space.zip(claim.address_space);
    (given.is_constant || !claim.is_constant)
        && (given.is_dereferenceable || !claim.is_dereferenceable)
        && (given.is_volatile, given.ordering, given.scope) == (claim.is_volatile, claim.ordering, claim.scope)
        && ((given.base, given.offset) == (claim.base, claim.offset)
            || claim.base == Base::None
            || (claim.base == Base::Constant && claim.is_constant))
        && spaces.is_none_or(|(ours, theirs)| ours == theirs || theirs == address_space::FLAT)
        && claim.bytes.is_none_or(|bytes| given.bytes.is_some_and(|own| own <= bytes))
        && claim.alignment <= given.alignment
        && claim.notes.iter().all(|(kind, value)| given.note(kind).is_some_and(|old| old == *value || !keeps_numbers))
}

/// The addresses of an opaque access are not known, so its promises are held against all those of its kind.
pub(super) fn opaque_promise(pair: &Pair<'_>) -> Option<Outcome> {
    let of = |side: Side| {
        let program = &pair.programs[side as usize];
        let opaque = program
            .function
            .instrs()
            .filter(|instr| !instr.mem.is_empty() && matches!(Kind::of(instr.opcode), Kind::Other(_)));
        opaque.flat_map(move |instr| Vec::from_iter(program.claims(instr).iter().map(|claim| (instr, claim.clone()))))
    };
    let given = Vec::from_iter(of(Side::Before).map(|(_, claim)| claim));
    let (instr, _) = of(Side::After).find(|(_, claim)| !given.iter().any(|given| implies(pair, given, claim)))?;
    Some(
        Outcome::because(Verdict::Unknown, "an opaque access has a memory operand that none of the input has")
            .at(instr),
    )
}
