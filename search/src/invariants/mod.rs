//! Finds invariants for the loops of a pair.
//!
//! It starts from the belief that nothing changes. Each round runs both functions under the invariants so far, and
//! groups the registers that enter a loop alike and go round it alike. It ends when a round changes nothing.

mod classes;
mod locations;

use rustc_hash::FxHashMap;
use waveproof_isa::decode::Named;
use waveproof_isa::flow;
use waveproof_isa::value::Domain;
use waveproof_machine::{self as machine, Cells, Event, EventKind, Holder, Run, Unsupported};
use waveproof_mir::{Instr, VReg};
use waveproof_refine::induction::{Exec, Invariant, Invariants, exec_of};
use waveproof_refine::{Layout, Pair, Reading, Rounds, Side};
use waveproof_smt::graph::Graph;

use crate::attempt::Attempt;
use crate::samples::{Samples, States};

const MAX_ROUNDS: usize = 14;

/// How well invariants describe the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    /// Some value that a loop carries has no counterpart at all.
    Loose,
    /// Each has one, or parts ways with one that entered the loop alike.
    Close,
}

/// One function's loop, as a round has seen it.
struct Turn<'r, 'd> {
    side: Side,
    head: usize,
    entry: &'r Event<'d>,
    back: &'r Event<'d>,
    on_entry: &'r Cells,
    at_head: &'r Cells,
    at_end: &'r Cells,
}

/// What a round works with.
struct Round<'a, 'd> {
    pair: &'d Pair<'d>,
    graph: &'d Graph,
    /// The numbers under which the input's virtual registers are kept.
    numbers: &'a FxHashMap<VReg, VReg>,
    cuts_late: bool,
    /// The reverse of `numbers`.
    originals: FxHashMap<VReg, VReg>,
    /// For each side: its loops by their heads, and its instructions that write an SGPR to a lane.
    loops: [FxHashMap<usize, &'d flow::Loop>; 2],
    spills: [Vec<&'d Instr>; 2],
}

/// Whether the head of some loop has grown and its other blocks have shrunk, or the other way round.
pub(crate) fn may_be_rotated(pair: &Pair<'_>) -> bool {
    let [before, after] = pair.programs.each_ref().map(|program| {
        let size = |block: &usize| program.function.blocks[*block].instrs.len();
        let sizes = |found: &&flow::Loop| (size(&found.head), found.blocks[1..].iter().map(size).sum::<usize>());
        Vec::from_iter(flow::loops(&program.items).iter().map(sizes))
    });
    before.iter().zip(after).any(|(old, new)| old.0 != new.0 && old.0.cmp(&new.0) == new.1.cmp(&old.1))
}

pub(crate) fn find<'d>(
    pair: &'d Pair<'d>,
    graph: &'d Graph,
    layout: &'d Layout<'d>,
    reading: Reading<'_>,
    numbers: &FxHashMap<VReg, VReg>,
) -> machine::Result<(Attempt<'d>, Fit)> {
    let is_spill = |instr: &&Instr| Named::SpillToLane.is(instr) || Named::WriteLane.is(instr);
    let programs = pair.programs.each_ref();
    let round = Round {
        pair,
        graph,
        numbers,
        cuts_late: reading.cuts_late,
        originals: numbers.iter().map(|(old, new)| (*new, *old)).collect(),
        loops: programs.map(|it| flow::loops(&it.items).into_iter().map(|found| (found.head, found)).collect()),
        spills: programs.map(|it| it.function.instrs().filter(is_spill).collect()),
    };
    let mut invariants = Invariants::default();
    for _ in 0..MAX_ROUNDS {
        let runs = pair.run(layout, Reading { rounds: Rounds::Induction(&invariants), ..reading })?;
        let (sides, states, mut fit) =
            ([Side::Before, Side::After].map(|side| turns(runs.of(side), side)), States::new(), Fit::Close);
        let mut samples = Samples::new(classes::DRAW, &states);
        let mut next = Vec::new();
        for turns in paired(&sides)? {
            let heads = turns.map(|turn| turn.head);
            let fresh = Invariant { heads, exec: Exec::AsOnEntry, spaces: Vec::new(), carries: Vec::new() };
            let (invariant, own_fit) = round.refined(invariants.of(heads).unwrap_or(&fresh), turns, &mut samples);
            fit = fit.min(own_fit);
            next.push(invariant);
        }
        if next == invariants.all {
            return Ok((Attempt::of(graph, &runs), fit));
        }
        drop(runs);
        invariants = Invariants::new(next);
    }
    Err(Unsupported::new("a loop without an invariant"))
}

fn turns<'r, 'd>(run: &'r Run<'d>, side: Side) -> Vec<Turn<'r, 'd>> {
    let with_head =
        |event: &'r Event<'d>| if let EventKind::LoopBack(head) = event.kind { Some((head, event)) } else { None };
    let backs = FxHashMap::from_iter(run.events.iter().rev().filter_map(with_head));
    let turn = |entry: &'r Event<'d>| {
        let EventKind::LoopEntry(head) = entry.kind else { return None };
        let back = *backs.get(&head)?;
        let (on_entry, at_head, at_end) = (entry.registers.as_ref()?, back.assumed.as_ref()?, back.registers.as_ref()?);
        Some(Turn { side, head, entry, back, on_entry, at_head, at_end })
    };
    run.events.iter().filter_map(turn).collect()
}

/// Loops that are entered under the same condition go together, and the rest in order.
fn paired<'t, 'r, 'd>([ours, theirs]: &'t [Vec<Turn<'r, 'd>>; 2]) -> machine::Result<Vec<[&'t Turn<'r, 'd>; 2]>> {
    if ours.len() != theirs.len() {
        return Err(Unsupported::new("loops that do not correspond"));
    }
    let mut spare = Vec::from_iter(theirs);
    let twins = Vec::from_iter(ours.iter().map(|turn| {
        spare.iter().position(|other| other.entry.path.id() == turn.entry.path.id()).map(|at| spare.remove(at))
    }));
    Ok(ours.iter().zip(twins).map(|(turn, twin)| [turn, twin.unwrap_or_else(|| spare.remove(0))]).collect())
}

impl<'d> Round<'_, 'd> {
    fn refined(&self, old: &Invariant, turns: [&Turn<'_, 'd>; 2], samples: &mut Samples<'_>) -> (Invariant, Fit) {
        let (domain, mut new): (&dyn Domain, _) = (self.graph, old.clone());
        for turn in turns {
            let epochs = turn.at_end.changed_since(turn.at_head).into_iter();
            new.spaces.extend(
                epochs.filter_map(|(cell, _)| if let Holder::Epoch(space) = cell.holder { Some(space) } else { None }),
            );
            new.spaces.extend(&turn.back.stored);
            let (entered, active) = (exec_of(domain, turn.on_entry), exec_of(domain, turn.at_end));
            let is_never = |lanes: waveproof_isa::value::Val<'d>| {
                (lanes & turn.back.path).known() == Some(0) || lanes.assuming(turn.back.path).known() == Some(0)
            };
            let exec = if !is_never(active & !entered) {
                Exec::Any
            } else if is_never(entered & !active) {
                Exec::AsOnEntry
            } else {
                Exec::Narrower
            };
            new.exec = new.exec.max(exec);
        }
        new.spaces.sort_unstable();
        new.spaces.dedup();
        let locations = turns.map(|turn| self.locations(old, turn));
        let fit = self.group(&mut new, turns, locations, samples);
        (new, fit)
    }
}
