//! `schedule`: a random order of each block that keeps every dependence.

mod faults;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use waveproof_isa::decode::Part;
use waveproof_isa::table::{Encoding, Form, Role, SrcMods, Traits, Type};
use waveproof_isa::target::{Feature, Target};
use waveproof_mir::{Function, Instr, Span};

use crate::Pass;
use crate::dependence::Dependences;
use crate::flags::drop_stale_flags;
use crate::operands::{alu_form, lot};

pub(crate) static PASS: Pass = Pass {
    name: "schedule",
    about: "reorders each block at random, within a dependence graph over subregister lanes",
    faults: faults::ALL,
    run: |function, target, seed| run(&CORRECT, function, target, seed),
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Half {
    Low,
    High,
}

struct Rules {
    /// Whether op_sel and op_sel_hi say all that a VOP3P operation reads.
    obeys_op_sel: fn(&Form) -> bool,
    /// The half of a packed source that is read, if the other is not.
    only_half: fn(SrcMods) -> Option<Half>,
    /// The dependences that are scheduled, from the true ones.
    adjust: fn(Option<&Form>, Dependences) -> Dependences,
    must_precede: fn(&Dependences, &Dependences) -> bool,
}

const CORRECT: Rules = Rules {
    obeys_op_sel: |form| !form.is(Traits::WHOLE),
    only_half: |mods| {
        let (for_low, for_high) = (selected(mods, SrcMods::OP_SEL), selected(mods, SrcMods::OP_SEL_HI));
        (for_low == for_high).then_some(for_low)
    },
    adjust: |_, dependences| dependences,
    must_precede: Dependences::conflicts,
};

fn selected(mods: SrcMods, bit: SrcMods) -> Half {
    if mods.contains(bit) { Half::High } else { Half::Low }
}

fn run(rules: &Rules, function: &mut Function, target: &Target, seed: u64) {
    for block in 0..function.blocks.len() {
        let instrs = &function.blocks[block].instrs;
        let nodes: Vec<_> = instrs.iter().map(|instr| dependences(rules, instr, function, target)).collect();
        let mut order = Vec::with_capacity(instrs.len());
        for region in nodes.chunk_by(|a, b| a.is_some() && b.is_some()) {
            let start = order.len();
            let priority = |index: usize| lot(&instrs[start + index], seed);
            order.extend(list_schedule(rules, region, priority).map(|index| start + index));
        }
        if !order.is_sorted() {
            let block = &mut function.blocks[block];
            let mut old: Vec<_> = block.instrs.drain(..).map(Some).collect();
            block.instrs.extend(order.into_iter().filter_map(|index| old[index].take()));
            drop_stale_flags(block);
        }
    }
}

/// Takes, again and again, the instruction of highest priority among those that wait for no other.
fn list_schedule(
    rules: &Rules,
    region: &[Option<Dependences>],
    priority: impl Fn(usize) -> u64,
) -> impl Iterator<Item = usize> {
    let (mut successors, mut waits_for) = (vec![Vec::new(); region.len()], vec![0u32; region.len()]);
    for (later, second) in region.iter().flatten().enumerate() {
        for (earlier, first) in region[..later].iter().flatten().enumerate() {
            if (rules.must_precede)(first, second) {
                successors[earlier].push(later);
                waits_for[later] += 1;
            }
        }
    }
    let entry = move |index| (priority(index), Reverse(index));
    let mut ready: BinaryHeap<_> = (0..region.len()).filter(|&index| waits_for[index] == 0).map(&entry).collect();
    std::iter::from_fn(move || {
        let (_, Reverse(next)) = ready.pop()?;
        for &successor in &successors[next] {
            waits_for[successor] -= 1;
            if waits_for[successor] == 0 {
                ready.push(entry(successor));
            }
        }
        Some(next)
    })
}

fn dependences(rules: &Rules, instr: &Instr, function: &Function, target: &Target) -> Option<Dependences> {
    let form = alu_form(instr, target);
    let narrow = |index, mut part: Part| {
        let half = form.and_then(|form| half_read(rules, instr, form, index, target));
        if let Some(half) = half.filter(|_| part.span.len > 1) {
            let len = part.span.len / 2;
            part.span = Span { start: part.span.start + if half == Half::High { len } else { 0 }, len };
        }
        part
    };
    Some((rules.adjust)(form, Dependences::narrowed(instr, function, target, narrow)?))
}

/// The half of operand `index` that is read, if the other is known not to be.
fn half_read(rules: &Rules, instr: &Instr, form: &Form, index: usize, target: &Target) -> Option<Half> {
    let slot = form.slots.get(index).filter(|_| form.encoding == Encoding::Packed && (rules.obeys_op_sel)(form))?;
    let Role::Src(source) = slot.role else { return None };
    let mods = form.mods(instr, source);
    if form.is(Traits::MIX) {
        // Here op_sel_hi says that the source is an f16.
        return mods.contains(SrcMods::OP_SEL_HI).then(|| selected(mods, SrcMods::OP_SEL));
    }
    // gfx1250 gives both halves of a packed f32 operation the low dword of a scalar, whatever is selected.
    (rules.only_half)(mods).filter(|_| slot.ty != Type::V2F32 || !target.has(Feature::GFX1250))
}
