//! Promises that the machine gives no meaning: some flags, and the memory operands of opaque accesses.
//!
//! A pass may copy one and may not make one up. Here the two functions are compared as wholes, and in
//! [`crate::twins`] instruction by instruction.

use waveproof_isa::alias::{Base, Claim, address_space};
use waveproof_isa::decode::{self, Exit, Kind, Part};
use waveproof_isa::liveness::RegSet;
use waveproof_isa::table;
use waveproof_machine::Program;
use waveproof_mir::{Instr, InstrFlags, MemFlags, RegFlags, RegOperand, Symbol};

use super::likes::{outnumbered, unmarked};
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
    let flagged = || pair.function(Side::After).instrs().filter(|instr| !instr.flags.is_empty());
    let given = InstrFlags::from_iter(pair.function(Side::Before).instrs().map(|instr| instr.flags));
    InstrFlags::from_iter(flagged().map(|instr| unmodelled_flags(instr, pair))).iter_names().find_map(|(name, flag)| {
        let has = |instr: &Instr| instr.flags.contains(flag) && unmodelled_flags(instr, pair).contains(flag);
        // A scheduler may exchange two that are alike. Those that compute a value are paired by it, in `twins`.
        let lacks = |_: &Program<'_>, instr: &Instr| Some((operation(instr, pair), !has(instr)));
        let of_others = |program: &Program<'_>, instr: &Instr| {
            lacks(program, instr).filter(|_| !matches!(Kind::of(instr.opcode), Kind::Other(_)))
        };
        let instr = match given.contains(flag) {
            true => outnumbered(pair, lacks).or_else(|| unmarked(pair, of_others)),
            false => flagged().find(|instr| has(instr)),
        };
        Some(Outcome::because(Verdict::Unknown, format!("a new flag {}", name.to_lowercase())).at(instr?))
    })
}

/// The other side of a call or return finds such a register by its name, so no later pass may be told to rename it.
pub(super) fn newly_renamable(pair: &Pair<'_>) -> Option<Outcome> {
    let passed = |side| {
        pair.function(side).instrs().flat_map(|instr| {
            let passes = move |reg: &&RegOperand| match Kind::of(instr.opcode) {
                Kind::Exit(Exit::EndProgram) => false,
                Kind::Exit(Exit::Epilog) => true,
                Kind::Call | Kind::Exit(_) => reg.is_implicit() || reg.is_def(),
                _ => false,
            };
            instr.regs().filter(passes).map(move |reg| (instr, reg))
        })
    };
    let is_free = |reg: &RegOperand| reg.flags.contains(RegFlags::RENAMABLE) || reg.is_virtual();
    let part = |reg: &RegOperand| Part::of(reg, pair.function(Side::Before));
    let has_free = passed(Side::Before).any(|(_, reg)| is_free(reg));
    let fixed =
        RegSet::from_iter(passed(Side::Before).filter(|(_, reg)| !is_free(reg)).filter_map(|(_, reg)| part(reg)));
    let (marked, _) = passed(Side::After).find(|(_, reg)| {
        reg.flags.contains(RegFlags::RENAMABLE) && (!has_free || part(reg).is_some_and(|part| fixed.meets(part)))
    })?;
    let verdict = if has_free { Verdict::Unknown } else { Verdict::Invalid };
    Some(Outcome::because(verdict, "a register of the calling convention is marked renamable").at(marked))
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
