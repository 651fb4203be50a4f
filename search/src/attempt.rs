//! One way to treat loops, under each reading of the pair that could make a difference.

use waveproof_isa::concrete::APERTURES;
use waveproof_isa::decode::Kind;
use waveproof_isa::value::{Input, Space};
use waveproof_machine::{self as machine, Access};
use waveproof_mir::{Instr, InstrFlags, MemFlags};
use waveproof_refine::{Layout, Obligations, Outcome, Pair, Reading, Rounds, Runs, Side};
use waveproof_smt::graph::Graph;

use crate::choices::{Strategy, choose};
use crate::partners::Partners;

/// What is left to prove under one reading, and what the runs showed.
pub(crate) struct Attempt<'d> {
    pub obligations: Obligations<'d>,
    /// The blocks of the input whose optional skips the output has kept.
    pub kept_skips: Vec<usize>,
    pub has_lost_skips: bool,
    pub needs_uniform: bool,
    has_fresh_copy: bool,
    has_stores: bool,
}

/// Turns one flag of a reading on.
pub(crate) type Variation = fn(&mut Reading<'_>);

impl<'d> Attempt<'d> {
    pub fn of(graph: &'d Graph, runs: &Runs<'_, 'd>) -> Attempt<'d> {
        let (before, after, states) = (runs.of(Side::Before), runs.of(Side::After), Default::default());
        let mut partners = Partners::new(runs, &states);
        let mut partner = |access: &Access<'d>, others: &[&Access<'d>]| partners.find(&graph.terms(), access, others);
        // Samples are drawn for the variables of the graph, and where a flat address is depends on these.
        for (name, _) in
            APERTURES.into_iter().filter(|_| before.accesses.iter().any(|access| access.space == Space::Flat))
        {
            graph.terms_mut().input(32, Input::Named { name: name.into(), dword: 1 });
        }
        let obligations = Obligations::of(graph, runs, &mut partner);
        let is_kept = |(_, mask): &&(usize, _)| after.skips.iter().any(|(_, theirs)| theirs == mask);
        Attempt {
            obligations,
            kept_skips: before.skips.iter().filter(is_kept).map(|(block, _)| *block).collect(),
            has_lost_skips: !before.skips.iter().all(|skip| is_kept(&skip)),
            needs_uniform: before.uniformity.iter().any(|uniform| uniform.is_claimed),
            has_fresh_copy: after.has_fresh_copy && graph.terms().simplifies(),
            has_stores: before.accesses.iter().any(|access| access.writes),
        }
    }

    pub fn by_structure(&self, graph: &Graph) -> Option<Outcome> {
        self.obligations.by_structure(None).or_else(|| {
            let strategies = Strategy::all(&graph.terms(), self.obligations.goals());
            strategies.into_iter().find_map(|strategy| {
                let choices = choose(&mut graph.terms_mut(), self.obligations.goals(), strategy);
                self.obligations.by_structure(Some(&choices))
            })
        })
    }

    /// The flags that are worth turning on after the plain reading has failed.
    pub fn variations(&self, pair: &Pair<'_>) -> Vec<Variation> {
        let is_access = |instr: &Instr| matches!(Kind::of(instr.opcode), Kind::Memory(_));
        let ordered = pair
            .counts(&|instr| instr.mem.iter().any(|mem| mem.flags.intersects(MemFlags::VOLATILE | MemFlags::ATOMIC)));
        let (unmarked, contract) = (
            pair.counts(&|instr| is_access(instr) && instr.mem.is_empty()),
            pair.counts(&|instr| instr.flags.contains(InstrFlags::CONTRACT)),
        );
        let operands = |side| pair.function(side).instrs().filter(|instr| is_access(instr)).map(|instr| &instr.mem);
        let has_other_claims = operands(Side::After).any(|theirs| operands(Side::Before).all(|ours| ours != theirs));
        if pair.is_generic() {
            return Vec::new();
        }
        let all: [(bool, Variation); 6] = [
            (self.has_stores && has_other_claims, |reading| reading.inherits_claims = true),
            (unmarked[1] > 0 && ordered[1] < ordered[0], |reading| reading.unmarked_is_volatile = true),
            (contract[1] < contract[0], |reading| reading.fuses = true),
            (self.has_lost_skips, |reading| reading.mirrors_skips = true),
            (self.has_fresh_copy, |reading| reading.copies_all_lanes = true),
            (pair.programs[0].needs_helpers() && !pair.programs[1].needs_helpers(), |reading| {
                reading.helpers_may_run = true
            }),
        ];
        all.into_iter().filter_map(|(applies, variation)| applies.then_some(variation)).collect()
    }
}

/// The bound for a loop whose trip count is constant and above the usual bound.
const COUNTED_LOOP_BOUND: u32 = 130;

/// Runs both functions to `bound`, or to their ends if their loops count to a constant.
pub(crate) fn unrolled<'a, 'd>(
    pair: &'d Pair<'d>,
    layout: &'d Layout<'d>,
    reading: Reading<'a>,
    bound: u32,
) -> machine::Result<Runs<'a, 'd>> {
    let is_finished = |runs: &Runs| runs.of(Side::Before).unfinished.known() == Some(0);
    let runs = pair.run(layout, Reading { rounds: Rounds::Unroll(bound), ..reading })?;
    let counted =
        || pair.run(layout, Reading { rounds: Rounds::Count(COUNTED_LOOP_BOUND), ..reading }).ok().filter(is_finished);
    Ok((!is_finished(&runs)).then(counted).flatten().unwrap_or(runs))
}
