//! What the output may have relied on, as far as the text of the pair shows. A replay has to allow for it.

use rustc_hash::FxHashSet;
use waveproof_isa::abi::Stage;
use waveproof_isa::alias::{Claim, Ordering};
use waveproof_isa::decode::{Addressing, Family, Footprint, Kind, LaneControl, Marks, Named, Verb};
use waveproof_isa::liveness::RegSet;
use waveproof_isa::table;
use waveproof_machine::Program;
use waveproof_mir::{Instr, InstrFlags, MemBase, MemFlags, Operand};

use super::alignment;
use crate::generic::doubts;
use crate::{Pair, Side};

pub(super) struct Latitude {
    /// A pass may drop a memory operand or make it volatile, and nothing then says which accesses were.
    pub blurs_volatility: bool,
    /// The output has lost some of the input's `contract` sums. A product may stay for other users.
    pub may_have_fused: bool,
    /// It may have picked a value for an unwritten variable. A machine pass that does so drops a load.
    pub may_use_unwritten: bool,
    pub may_use_alignment: bool,
    pub has_fewer_atomics: bool,
    /// It is a kernel, whose waves all run this code, and nothing in it may read LDS.
    pub never_reads_lds: bool,
    /// A callee may be given the address of a variable, which then lives through every call.
    pub may_expose_variables: bool,
    /// It may rest on something that no state can be held to, so that none refutes it.
    pub is_unbounded: bool,
}

impl Latitude {
    pub fn of(pair: &Pair<'_>) -> Latitude {
        let has_fewer = |test: &dyn Fn(&Instr) -> bool| {
            let [before, after] = pair.counts(test);
            after < before
        };
        let is_fusable = |instr: &Instr| {
            instr.flags.contains(InstrFlags::CONTRACT)
                && table::lookup(instr.opcode, pair.target).is_some_and(|form| form.is_sum())
        };
        let takes_address = |instr: &Instr| {
            !matches!(Kind::of(instr.opcode), Kind::Memory(_) | Kind::Spill { .. } | Kind::Inert(_))
                && instr.operands.iter().any(|operand| matches!(operand, Operand::Stack(_)))
        };
        let is_machine = !pair.is_generic();
        let facts = pair.programs[0].module.and_then(|module| module.facts(&pair.function(Side::Before).name));
        Latitude {
            blurs_volatility: is_machine && blurs_volatility(pair),
            may_have_fused: has_fewer(&is_fusable),
            may_use_unwritten: !is_machine || has_fewer(&is_load) || uses_fewer_variables(pair),
            has_fewer_atomics: has_fewer(&|it| it.mem.iter().any(|mem| mem.flags.contains(MemFlags::ATOMIC))),
            never_reads_lds: super::is_unlimited(pair)
                && waveproof_isa::abi::calling_convention(pair.function(Side::Before)) == "amdgpu_kernel"
                && pair.counts(&may_read_lds) == [0; 2],
            may_use_alignment: is_machine && alignment::may_matter(pair),
            may_expose_variables: (pair.stages[0] == Stage::LaidOut
                || pair.function(Side::Before).instrs().any(takes_address))
                && !doubts::outlives_variable(&pair.programs[0]),
            is_unbounded: is_machine
                && (respells_symbol(pair)
                    || passes_limited_callee(pair)
                    || passes_demote(pair)
                    || crate::inspect::changed_assembly(pair).is_some_and(|it| it.verdict == crate::Verdict::Unknown)
                    || matches!(pair.counts(&|instr| instr.opcode == "FAKE_USE"), [old, new] if old != new)
                    || facts.is_some_and(|facts| facts.limits.is_none())),
        }
    }
}

fn blurs_volatility(pair: &Pair<'_>) -> bool {
    let accesses = |test: &dyn Fn(&[Claim]) -> bool| {
        pair.programs.each_ref().map(|program| {
            let all = program.function.instrs().filter(|it| matches!(Kind::of(it.opcode), Kind::Memory(_)));
            all.filter(|it| test(&program.claims(it))).count()
        })
    };
    // To a replay, an `unordered` access is a plain one.
    let is_marked =
        |claims: &[Claim]| claims.iter().any(|it| it.is_volatile || it.ordering.contains(Ordering::MONOTONIC));
    let [_, unmarked] = accesses(&|claims| claims.is_empty());
    let (plain, marked) = (accesses(&|claims| !claims.is_empty() && !is_marked(claims)), accesses(&is_marked));
    (unmarked > 0 && marked[1] < marked[0]) || (plain[1] < plain[0] && marked[1] >= marked[0] && marked[1] > 0)
}

/// To LLVM `SI_PS_LIVE` is a constant, so it may end up on either side of a demote.
fn passes_demote(pair: &Pair<'_>) -> bool {
    let demotes = |instr: &Instr| Kind::of(instr.opcode) == Kind::Lanes(LaneControl::Demote);
    let [ours, theirs] = [Side::Before, Side::After].map(|side| {
        let instrs = pair.function(side).instrs();
        Vec::from_iter(instrs.filter(|instr| demotes(instr) || Named::LiveAtEntry.is(instr)).map(demotes))
    });
    ours != theirs && ours.contains(&false) && theirs.contains(&false) && theirs.contains(&true)
}

fn is_load(instr: &Instr) -> bool {
    matches!(Kind::of(instr.opcode), Kind::Memory(op) if !op.writes())
}

fn may_read_lds(instr: &Instr) -> bool {
    match Kind::of(instr.opcode) {
        Kind::Memory(op) => {
            op.verb != Verb::Store
                && matches!(op.addressing, Addressing::Local { .. } | Addressing::Flat { generic: true, .. })
        }
        Kind::Other(_) => Family::Lds.has(instr) || Marks::TRANSFER.on(instr),
        kind => matches!(kind, Kind::Call | Kind::InlineAsm | Kind::Generic),
    }
}

/// Whether the output has fewer loads from stack objects whose result some instruction names.
fn uses_fewer_variables(pair: &Pair<'_>) -> bool {
    let [old, new] = [Side::Before, Side::After].map(|side| {
        let function = pair.function(side);
        let read = RegSet::from_iter(function.instrs().flat_map(|instr| Footprint::listed(instr, function).reads));
        let is_used = |load: &&Instr| Footprint::listed(load, function).writes.iter().any(|part| read.meets(*part));
        let is_of_variable =
            |instr: &&Instr| is_load(instr) && instr.mem.iter().any(|mem| matches!(mem.base, MemBase::Stack(_)));
        function.instrs().filter(is_of_variable).filter(is_used).count()
    });
    new < old
}

/// `&g` may be another spelling of `@g`.
fn respells_symbol(pair: &Pair<'_>) -> bool {
    let [ours, theirs] = pair.programs.each_ref().map(Program::symbols);
    let is_respelled = |operand: &Operand| {
        let Operand::Address(text) = operand else { return false };
        let name = text.split_once('&').and_then(|(_, rest)| rest.split(' ').next()).map(|name| format!("@{name}"));
        name.is_some_and(|name| ours.contains(&*name) || theirs.contains(&*name))
    };
    pair.programs[0].module.is_some()
        && pair.programs.iter().flat_map(|it| it.function.instrs()).flat_map(|it| &it.operands).any(is_respelled)
}

/// Whether some callee does not use all memory, and the output has other accesses between two calls. Spills aside.
fn passes_limited_callee(pair: &Pair<'_>) -> bool {
    let (before, Some(module)) = (pair.function(Side::Before), pair.programs[0].module) else { return false };
    let is_call = |instr: &Instr| Kind::of(instr.opcode) == Kind::Call;
    let mut callees = before.instrs().filter(|instr| is_call(instr)).flat_map(|call| &call.operands);
    let is_limited = callees.any(|operand| matches!(operand, Operand::Address(name) if module.is_limited(name)))
        || module.facts(&before.name).is_some_and(|facts| facts.has_limited_callee);
    let accesses = |side| {
        let function = pair.function(side);
        let slots = function.stack.iter().filter(|object| object.kind == waveproof_mir::StackKind::SpillSlot);
        let slots = FxHashSet::from_iter(slots.map(|object| MemBase::Stack(object.id)));
        let (mut calls, mut found) = (0, Vec::new());
        for instr in function.instrs() {
            calls += usize::from(is_call(instr));
            let is_access = matches!(Kind::of(instr.opcode), Kind::Memory(_)) || !instr.mem.is_empty();
            let first = instr.mem.first();
            found.extend(
                (is_access && first.is_none_or(|mem| !slots.contains(&mem.base)))
                    .then(|| (calls, first.map(|mem| &mem.text))),
            );
        }
        found.sort_unstable();
        (calls, found)
    };
    is_limited && accesses(Side::Before) != accesses(Side::After)
}
