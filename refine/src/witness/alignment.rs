//! Which alignments a counterexample has to keep, and whether a state shows that one is false.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use waveproof_isa::concrete::{Concrete, EntryState};
use waveproof_isa::decode::{Kind, Part, Storage};
use waveproof_isa::table;
use waveproof_isa::value::{Domain, Id, Input, Op, ones};
use waveproof_machine::BUFFER_ADDRESS;
use waveproof_mir::{Function, Instr, Operand, Reg, RegFile, RegOperand, Symbol};
use waveproof_smt::graph::{Head, Terms};

use super::{dispatch, knowledge};
use crate::{Pair, Side};

/// Whether some state that a caller can set up leaves a bit of `low` set. Symbols count as aligned. It is false if
/// `low` is computed from anything but registers at entry, results of events, and memory that may hold anything.
pub(crate) fn is_seen_misaligned(pair: &Pair<'_>, terms: &Terms, low: Id) -> bool {
    const STATES: u64 = 8;
    let is_free = |op: Op| matches!(op, Op::Load(_) | Op::Fresh { .. });
    let input = &pair.programs[0];
    let has_contents = |name| input.module.and_then(|module| module.variable(name)).is_some_and(|it| it.is_constant);
    let is_memory_free = !input.function.instrs().flat_map(|it| &it.mem).any(|mem| mem.text.contains("!range"))
        && knowledge::hints(pair).is_none_or(|hints| hints.arguments.is_empty())
        && !input.symbols().into_iter().any(has_contents);
    let has_results = input.module.is_some() && input.function.instrs().any(|it| Kind::of(it.opcode) == Kind::Call);
    let (mut cone, mut pending) = (FxHashSet::default(), vec![low]);
    while let Some(id) = pending.pop() {
        match terms.term(id).head {
            _ if !cone.insert(id) => {}
            Head::Input(Input::Carried { .. } | Input::Undefined { .. }) => return false,
            Head::Op(Op::Load(_))
                if (knowledge::is_unlimited(pair) && !is_memory_free)
                    || !terms.term(terms.term(id).args[0]).args.is_empty() =>
            {
                return false;
            }
            Head::Op(Op::Uninterpreted(name)) if name == BUFFER_ADDRESS => pending.push(linear(terms, id)),
            Head::Op(Op::Fresh { .. }) if has_results => return false,
            Head::Op(op) if op.is_black_box() && !is_free(op) => return false,
            Head::Op(op) if !is_free(op) => pending.extend_from_slice(&terms.term(id).args),
            _ => {}
        }
    }
    // A term is younger than its arguments.
    let mut cone = Vec::from_iter(cone);
    cone.sort_unstable();
    (0..STATES).any(|seed| {
        let noise = |id: Id| FxBuildHasher.hash_one((seed, id)) & ones(terms.width(id));
        let mut state = EntryState::default();
        for &id in &cone {
            match terms.term(id).head {
                Head::Input(Input::Named { .. } | Input::Exec) | Head::Op(_) | Head::Constant(_) => {}
                Head::Input(input) => state.set(input, [noise(id)]),
            }
        }
        let state = dispatch::possible(pair, &state);
        let (domain, mut values) = (Concrete::new(&state, terms.wave_size), FxHashMap::<Id, Id>::default());
        for &id in &cone {
            let term = terms.term(id);
            let value = match term.head {
                Head::Op(Op::Uninterpreted(name)) if name == BUFFER_ADDRESS => values[&linear(terms, id)],
                Head::Op(op) if is_free(op) => domain.constant(term.width, noise(id)),
                _ => term.value_in(&domain, &Vec::from_iter(term.args.iter().map(|arg| values[arg]))),
            };
            values.insert(id, value);
        }
        dispatch::is_possible(pair, &state) && (0..terms.wave_size).any(|lane| domain.at(values[&low], lane).value != 0)
    })
}

/// The address that one in a buffer would have under a plain descriptor.
fn linear(terms: &Terms, address: Id) -> Id {
    *terms.term(address).args.iter().rfind(|&&arg| terms.width(arg) == 64).expect("it has one")
}

/// With very many computed addresses there may be no state that keeps them all aligned. Natural alignments are then
/// waived for straight code in which the pass has left alone all that has to do with an access.
pub(super) fn may_matter(pair: &Pair<'_>) -> bool {
    const MANY_ADDRESSES: usize = 64;
    let [input, output] = [Side::Before, Side::After].map(|side| pair.function(side));
    let address = |instr: &Instr| {
        let Kind::Memory(op) = Kind::of(instr.opcode) else { return None };
        Some(op.operands(instr)?.vector?.as_reg()?.reg)
    };
    if FxHashSet::from_iter(input.instrs().filter_map(address)).len() <= MANY_ADDRESSES
        || input.blocks.len() > 1
        || input.instrs().flat_map(|instr| &instr.mem).any(|mem| mem.text.contains("align "))
    {
        return true;
    }
    let [ours, theirs] = [input, output].map(near_accesses);
    let operation = |instr: &Instr| Some(table::lookup(instr.opcode, pair.target)?.row.name);
    // Where no operation drops a bit, no alignment makes up for another constant in a register.
    let keeps_bits =
        |name: Symbol| ["_MOV_B", "_ADD_U", "_SUB_U", "_XOR_B", "_NOT_B"].iter().any(|word| name.contains(word));
    let may_mask = !ours.iter().copied().filter_map(operation).all(keeps_bits);
    let form = |instr: &Instr| {
        let reads = instr.regs().any(|used| !used.is_def() && !is_ambient(used));
        // Another encoding has other fields, which are 0 where they do nothing.
        let constants = instr.operands.iter().filter_map(Operand::as_imm).filter(|&it| it != 0 && (reads || may_mask));
        // Nor, where no operation drops a bit, for another order of the sources.
        let registers = instr.regs().filter(|reg| !is_ambient(reg)).map(|reg| (reg.is_def(), reg.reg, reg.sub));
        let (in_order, in_any): (Vec<_>, Vec<_>) = registers.partition(|_| !instr.mem.is_empty() || may_mask);
        (operation(instr).unwrap_or(instr.opcode), Vec::from_iter(constants), in_order, FxHashSet::from_iter(in_any))
    };
    ours.into_iter().map(form).ne(theirs.into_iter().map(form))
}

fn is_ambient(operand: &RegOperand) -> bool {
    let is_special = |file| matches!(file, RegFile::Exec | RegFile::Mode);
    !operand.is_def() && operand.is_implicit() && matches!(operand.reg, Reg::Phys(it) if is_special(it.file))
}

/// The accesses, and the instructions that share a register with one, directly or through others.
fn near_accesses(function: &Function) -> Vec<&Instr> {
    let cells = |instr: &Instr| {
        let parts = instr.regs().filter(|reg| !is_ambient(reg)).filter_map(|reg| Part::of(reg, function));
        Vec::from_iter(parts.flat_map(Part::halves).map(|half| (half.storage, half.span.start / 2)))
    };
    let (instrs, mut users) = (Vec::from_iter(function.instrs()), FxHashMap::<_, Vec<usize>>::default());
    for (index, instr) in instrs.iter().enumerate() {
        cells(instr).into_iter().for_each(|cell| users.entry(cell).or_default().push(index));
    }
    let mut pending = Vec::from_iter((0..instrs.len()).filter(|&index| !instrs[index].mem.is_empty()));
    let mut is_near = vec![false; instrs.len()];
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut is_near[index], true) {
            for cell in cells(instrs[index]) {
                // All runs under exec.
                let all = if cell.0 == Storage::File(RegFile::Exec) { 0..instrs.len() } else { 0..0 };
                pending.extend(users.remove(&cell).into_iter().flat_map(|own| own.into_iter().chain(all.clone())));
            }
        }
    }
    instrs.into_iter().zip(is_near).filter_map(|(instr, is_near)| is_near.then_some(instr)).collect()
}
