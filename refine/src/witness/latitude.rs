//! What the output may have relied on, as far as the text of the pair shows. A replay has to allow for it.

use rustc_hash::FxHashSet;
use waveproof_isa::abi::Stage;
use waveproof_isa::decode::{Kind, LaneControl, Part};
use waveproof_isa::liveness::RegSet;
use waveproof_isa::table;
use waveproof_machine::Program;
use waveproof_mir::{Instr, InstrFlags, MemBase, MemFlags, Operand};

use super::dispatch;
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
    /// A callee may be given the address of a variable, which then lives through every call.
    pub may_expose_variables: bool,
    /// It may rest on something that no state can be held to, so that none refutes it.
    pub is_unbounded: bool,
}

impl Latitude {
    pub fn of(pair: &Pair<'_>) -> Latitude {
        let has_fewer = |test: &dyn Fn(&Instr) -> bool| {
            let [before, after] = counts(pair, test);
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
        Latitude {
            blurs_volatility: is_machine && blurs_volatility(pair),
            may_have_fused: has_fewer(&is_fusable),
            may_use_unwritten: !is_machine
                || has_fewer(&|it| matches!(Kind::of(it.opcode), Kind::Memory(op) if !op.writes())),
            may_use_alignment: is_machine && may_use_alignment(pair),
            may_expose_variables: (pair.stages[0] == Stage::LaidOut
                || pair.function(Side::Before).instrs().any(takes_address))
                && !doubts::outlives_variable(&pair.programs[0]),
            is_unbounded: is_machine
                && (respells_symbol(pair)
                    || passes_limited_callee(pair)
                    || passes_demote(pair)
                    || dispatch::limits(pair).is_none()),
        }
    }
}

fn counts(pair: &Pair<'_>, test: &dyn Fn(&Instr) -> bool) -> [usize; 2] {
    [Side::Before, Side::After].map(|side| pair.function(side).instrs().filter(|instr| test(instr)).count())
}

fn blurs_volatility(pair: &Pair<'_>) -> bool {
    let accesses =
        |test: &dyn Fn(&Instr) -> bool| counts(pair, &|it| matches!(Kind::of(it.opcode), Kind::Memory(_)) && test(it));
    let is_marked =
        |instr: &Instr| instr.mem.iter().any(|mem| mem.flags.intersects(MemFlags::VOLATILE | MemFlags::ATOMIC));
    let [_, unmarked] = accesses(&|instr| instr.mem.is_empty());
    let (plain, marked) = (accesses(&|instr| !instr.mem.is_empty() && !is_marked(instr)), accesses(&is_marked));
    (unmarked > 0 && marked[1] < marked[0]) || (plain[1] < plain[0] && marked[1] >= marked[0] && marked[1] > 0)
}

/// With very many computed addresses there may be no state that keeps them all aligned. Then that is asked only if the
/// input spells an alignment out, the output has an access of a new form, or it has lost a computation that reads what
/// an address is computed from, or what is computed from that.
fn may_use_alignment(pair: &Pair<'_>) -> bool {
    const MANY_ADDRESSES: usize = 64;
    let accesses = |side| pair.function(side).instrs().filter(|instr| !instr.mem.is_empty());
    let address = |instr: &Instr| {
        let Kind::Memory(op) = Kind::of(instr.opcode) else { return None };
        Some(op.operands(instr)?.vector?.as_reg()?.reg)
    };
    let form = |instr: &Instr| (instr.opcode, Vec::from_iter(instr.operands.iter().map(Operand::as_imm)));
    let has_new_form = || {
        let given = FxHashSet::from_iter(accesses(Side::Before).map(form));
        accesses(Side::After).any(|instr| !given.contains(&form(instr)))
    };
    let (input, addresses) =
        (pair.function(Side::Before), FxHashSet::from_iter(accesses(Side::Before).filter_map(address)));
    let has_lost_form = || {
        let mut related = RegSet::from_iter(addresses.iter().filter_map(|&reg| Part::whole(reg, input)));
        let parts = |instr: &Instr, are_defs: bool| {
            let named = instr.regs().filter(|reg| !reg.is_implicit() && reg.is_def() == are_defs);
            Vec::from_iter(named.filter_map(|reg| Part::of(reg, input)))
        };
        let steps = Vec::from_iter(input.instrs().filter(|instr| instr.mem.is_empty()));
        let (back, forth) = (steps.iter().rev().map(|it| (it, true)), steps.iter().map(|it| (it, false)));
        for (instr, from_defs) in back.chain(forth) {
            if parts(instr, from_defs).into_iter().any(|part| related.meets(part)) {
                parts(instr, !from_defs).into_iter().for_each(|part| related.insert(part));
            }
        }
        let reads_address = |instr: &Instr| parts(instr, false).into_iter().any(|part| related.meets(part));
        // Another encoding has other fields, which are 0 where they do nothing.
        let computation = |instr: &Instr| {
            let constants = instr.operands.iter().filter_map(Operand::as_imm).filter(|&constant| constant != 0);
            Some((table::lookup(instr.opcode, pair.target)?.row.name, Vec::from_iter(constants)))
        };
        let kept = FxHashSet::from_iter(pair.function(Side::After).instrs().filter_map(computation));
        input.instrs().any(|instr| computation(instr).is_some_and(|it| !kept.contains(&it)) && reads_address(instr))
    };
    addresses.len() <= MANY_ADDRESSES
        || accesses(Side::Before).flat_map(|instr| &instr.mem).any(|mem| mem.text.contains("align "))
        || has_new_form()
        || has_lost_form()
}

/// To LLVM `SI_PS_LIVE` is a constant, so it may end up on either side of a demote.
fn passes_demote(pair: &Pair<'_>) -> bool {
    let demotes = |instr: &Instr| Kind::of(instr.opcode) == Kind::Lanes(LaneControl::Demote);
    let [ours, theirs] = [Side::Before, Side::After].map(|side| {
        let instrs = pair.function(side).instrs();
        Vec::from_iter(instrs.filter(|instr| demotes(instr) || instr.opcode == "SI_PS_LIVE").map(demotes))
    });
    ours != theirs && ours.contains(&false) && theirs.contains(&false) && theirs.contains(&true)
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
