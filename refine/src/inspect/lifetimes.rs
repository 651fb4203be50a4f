//! Lifetime markers. They promise that an object is not used outside them, and `stack-coloring` acts on that.
//!
//! Which object an access reaches is not worked out. So a pass drops all the markers, or keeps each access between the
//! same two.

use waveproof_isa::alias::address_space::{FLAT, PRIVATE};
use waveproof_isa::decode::{Effects, Inert, Kind};
use waveproof_isa::flow::Item;
use waveproof_isa::table;
use waveproof_machine::{Passed, Program};
use waveproof_mir::{Instr, MemBase, MemOperand, Operand, RegFlags, RegOperand};
use waveproof_smt::graph::TRUE;

use crate::{Obligations, Outcome, Pair, Runs, Side, Verdict};

#[derive(PartialEq)]
enum Moment<'f> {
    /// A loop begins or ends. A run under induction does not show which markers lie in it.
    Loop(bool),
    Marker(&'f str, &'f [Operand]),
    /// By what its memory operands name, or else by its registers and frame indexes.
    Access(Vec<(&'f MemBase, i64)>, Vec<Operand>),
}

fn is_marker(instr: &&Instr) -> bool {
    Kind::of(instr.opcode) == Kind::Inert(Inert::Lifetime)
}

fn moment<'f>(instr: &'f Instr, pair: &Pair<'_>) -> Option<Moment<'f>> {
    match Kind::of(instr.opcode) {
        Kind::Other(_) if table::lookup(instr.opcode, pair.target).is_some() => None,
        Kind::Inert(Inert::Lifetime) => Some(Moment::Marker(instr.opcode.as_str(), &instr.operands)),
        Kind::Memory(op) if op.is_scalar() => None,
        Kind::Other(Effects::None) if instr.mem.is_empty() => None,
        Kind::Call | Kind::InlineAsm => Some(Moment::Access(Vec::new(), Vec::new())),
        Kind::Memory(_) | Kind::Other(_) => {
            let bases = instr.mem.iter().map(|mem| (&mem.base, mem.offset));
            let is_named = !instr.mem.is_empty() && bases.clone().all(|(base, _)| *base != MemBase::Unknown);
            let may_reach_stack = |mem: &MemOperand| matches!(mem.address_space, None | Some(FLAT | PRIVATE));
            let is_elsewhere = !instr.mem.is_empty() && !instr.mem.iter().any(may_reach_stack);
            let bare = |operand: &Operand| match operand {
                Operand::Reg(reg) => Some(Operand::Reg(RegOperand { flags: RegFlags::empty(), ..*reg })),
                Operand::Stack(_) => Some(operand.clone()),
                _ => None,
            };
            let operands = instr.explicit().iter().filter(|_| !is_named && !is_elsewhere).filter_map(bare);
            Some(Moment::Access(bases.collect(), operands.collect()))
        }
        _ => None,
    }
}

fn walk<'f>(items: &[Item], program: &Program<'f>, pair: &Pair<'_>, moments: &mut Vec<Moment<'f>>) {
    for item in items {
        match item {
            Item::Block(index) => {
                moments.extend(program.function.blocks[*index].instrs.iter().filter_map(|instr| moment(instr, pair)))
            }
            Item::Loop(found) => {
                let is_real = !program.waterfalls.contains(&found.head);
                moments.extend(is_real.then_some(Moment::Loop(true)));
                walk(&[Item::Block(found.head)], program, pair, moments);
                walk(&found.rest, program, pair, moments);
                moments.extend(is_real.then_some(Moment::Loop(false)));
            }
        }
    }
}

fn doubt(marker: &Instr) -> Outcome {
    Outcome::because(Verdict::Unknown, "an access changes between lifetime markers").at(marker)
}

/// The text shows which accesses stand between two markers.
pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let marker = pair.function(Side::After).instrs().find(is_marker)?;
    let [old, new] = pair.programs.each_ref().map(|program| {
        let mut moments = Vec::new();
        walk(&program.items, program, pair, &mut moments);
        moments
    });
    (old != new).then(|| doubt(marker))
}

impl<'d> Obligations<'d> {
    /// The runs show that each marker is passed on the same states, and behind as many accesses and events.
    pub(crate) fn lifetimes(&mut self, runs: &Runs<'_, 'd>) {
        let Some(marker) = runs.pair.function(Side::After).instrs().find(is_marker) else { return };
        let [ours, theirs] = [Side::Before, Side::After].map(|side| &runs.of(side).markers);
        let place = |it: &Passed<'d>| (it.instr.opcode, &it.instr.operands, it.accesses, it.opaque_loads);
        if ours.iter().map(place).ne(theirs.iter().map(place)) {
            return self.object(doubt(marker));
        }
        for (old, new) in ours.iter().zip(theirs) {
            self.source = ("where a lifetime marker is passed", Some(new.instr));
            self.push(TRUE, old.path.id(), new.path.id());
            self.push(old.path.id(), old.events[0].id(), new.events[0].id());
        }
    }
}
