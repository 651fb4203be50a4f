//! What is left to prove of two runs: pairs of terms that have to be equal.

mod uniformity;
mod values;

use rustc_hash::FxHashSet;
use waveproof_isa::class::Bank;
use waveproof_isa::decode::{self, Kind, MemoryOp, Verb};
use waveproof_isa::value::{Id, Val};
use waveproof_machine::{Access, Run};
use waveproof_mir::Instr;
use waveproof_smt::goal::Goal;
use waveproof_smt::graph::{FALSE, Graph, TRUE, Traits};

pub(crate) use self::uniformity::Horizons;
pub(crate) use self::values::narrowed;
use crate::frozen::Frozen;
use crate::{Assumption, Outcome, Runs, Side, Verdict};

/// What the input has a say in.
pub(crate) const CHOSEN: Traits = Traits::CHOICE.union(Traits::PAYLOAD);

/// Picks, for an access of the output whose address is no term of the input, the access that it seems to stand for.
pub type Partner<'a, 'd> = &'a mut dyn FnMut(&Access<'d>, &[&Access<'d>]) -> Option<usize>;

pub struct Obligations<'d> {
    pub(crate) graph: &'d Graph,
    pub(crate) goals: Vec<Goal>,
    /// For each goal, what it is about and the instruction that it comes from.
    pub(crate) sources: Vec<(&'static str, Option<&'d Instr>)>,
    /// Conditions that hold in every lane, in the order of the input's run.
    pub(crate) requirements: Vec<Id>,
    /// For each of those, how much of [`Run::uniformity`] it takes to have it. 0 if it holds from the start.
    pub(crate) places: Vec<usize>,
    /// For each goal, how much of that it may use.
    pub(crate) granted: Vec<usize>,
    /// What stands against a proof, whatever the goals say.
    pub(crate) objection: Option<Outcome>,
    pub(crate) assumes: Vec<Assumption>,
    pub(crate) frozen: Vec<Frozen>,
    /// The undefined values that the input freezes. They are the same each time that they are observed.
    fixed: FxHashSet<Id>,
    /// Whether the input shows anything that is defined.
    pub(crate) say_something: bool,
    /// The bound, if some state needs more.
    pub(crate) bound: Option<u32>,
    /// Some requirement holds only in the last iteration of a loop.
    pub(crate) heeds_last_round: bool,
    /// A loop carries a value of the output for one that is undefined or poison in the input.
    pub(crate) carries_freedom: bool,
    /// The conditions of the goals that are added next, and their source.
    pub(crate) path: Id,
    pub(crate) after_path: Id,
    pub(crate) source: (&'static str, Option<&'d Instr>),
}

/// Whether one lane could come upon what another has stored.
fn may_share(run: &Run<'_>) -> bool {
    run.accesses.len() + run.opaque_loads.len() > 1 && run.accesses.iter().any(|access| access.writes)
}

/// A PHI becomes a copy, and takes along the lanes that are off in its block.
fn has_new_vector_phi(pair: &crate::Pair<'_>) -> bool {
    let [ours, theirs] = pair.programs.each_ref().map(|program| {
        let phis = program.function.instrs().filter(|instr| decode::is_phi(instr)).filter_map(|phi| phi.regs().next());
        FxHashSet::from_iter(phis.filter(|def| matches!(program.bank(def), Some(Bank::Vector(_)))).map(|def| def.reg))
    });
    !pair.is_generic() && !theirs.is_subset(&ours)
}

/// The hardware checks the range of a typed access as a whole, and the machine that of each component.
fn regroups_components(before: &Run<'_>, after: &Run<'_>) -> bool {
    let components = |access: &Access| match Kind::of(access.instr.opcode) {
        Kind::Memory(MemoryOp { verb: Verb::Typed { components, .. }, .. }) => components,
        _ => 1,
    };
    let shapes = |run: &Run| {
        FxHashSet::from_iter(run.accesses.iter().map(|it| (it.address.id(), it.writes, it.start, components(it))))
    };
    before.accesses.iter().chain(&after.accesses).any(|access| components(access) > 1)
        && shapes(before) != shapes(after)
}

impl<'d> Obligations<'d> {
    /// `runs` are in the domain `graph`.
    pub fn of(graph: &'d Graph, runs: &Runs<'_, 'd>, partner: Partner<'_, 'd>) -> Obligations<'d> {
        let (before, after, pair) = (runs.of(Side::Before), runs.of(Side::After), runs.pair);
        let requirements = Vec::from_iter(runs.layout.requirements.iter().map(|condition| condition.id()));
        let assumes = [
            (before.uniformity.iter().any(|uniform| uniform.is_claimed), Assumption::UniformCopy),
            (runs.reading.mirrors_skips || !after.skips.is_empty(), Assumption::SkipBranchOptional),
            (runs.reading.copies_all_lanes && after.has_fresh_copy, Assumption::CopyAllLanes),
            (has_new_vector_phi(pair), Assumption::CopyAllLanes),
            (!pair.is_generic() && regroups_components(before, after), Assumption::TypedRange),
            (runs.layout.trusts_scratch_setup, Assumption::EntryScratchSetup),
            (after.masks_opaque_sources, Assumption::OpaqueActiveLanes),
            (after.has_pointer_descriptor, Assumption::CanonicalPointers),
            (may_share(before) || may_share(after), Assumption::LanesAreThreads),
        ];
        let mut this = Obligations {
            graph,
            goals: Vec::new(),
            sources: Vec::new(),
            places: vec![0; requirements.len()],
            requirements,
            granted: Vec::new(),
            objection: pair.objection.clone(),
            assumes: assumes
                .into_iter()
                .filter_map(|(applies, which)| applies.then_some(which))
                .chain(pair.unchecked())
                .collect(),
            say_something: before.accesses.iter().any(|access| access.writes),
            frozen: Frozen::all(graph, runs),
            fixed: graph.terms().cone_with(Traits::CHOICE, before.frozen.iter().copied()),
            bound: None,
            carries_freedom: false,
            heeds_last_round: before.uniformity.iter().any(|uniform| uniform.last_round.known() != Some(1)),
            path: TRUE,
            after_path: TRUE,
            source: ("the frame layout", None),
        };
        if runs.layout.flaw.is_some() {
            this.push(TRUE, TRUE, FALSE);
        }
        if let Some(reason) = runs.layout.doubt {
            this.object(Outcome::because(Verdict::Unknown, reason));
        }
        this.require_claims(before);
        this.new_claims(before, after);
        this.definedness(runs);
        if pair.is_generic() {
            this.licences(runs);
        } else {
            this.twins(runs);
            this.exceptions(runs);
            this.rejoins(runs);
        }
        this.readdressed(runs);
        (this.path, this.after_path) = (TRUE, TRUE);
        this.events(runs);
        (this.path, this.after_path) = this.within_bound(runs);
        this.scratch(runs);
        this.frame(runs);
        this.skews(runs);
        this.strays(runs);
        this.slot_accesses(runs);
        this.opaque_loads(runs);
        if pair.is_generic() {
            this.generic_accesses(runs, partner);
        } else {
            this.accesses(runs, partner);
            this.waits(runs);
        }
        if this.carries_freedom {
            this.drop_carried_claims();
        }
        // No test could show a difference beyond the bound.
        if this.bound.is_some() && crate::has_unlisted_results(pair.function(Side::Before)) {
            this.object(Outcome::because(
                Verdict::Unknown,
                "a loop without an invariant, and results that nothing lists",
            ));
        }
        this
    }

    pub fn goals(&self) -> &[Goal] {
        &self.goals
    }

    pub fn requirements(&self) -> &[Id] {
        &self.requirements
    }

    pub fn objection(&self) -> Option<&Outcome> {
        self.objection.as_ref()
    }

    /// Keeps the gravest.
    pub(crate) fn object(&mut self, objection: Outcome) {
        if self
            .objection
            .as_ref()
            .is_none_or(|old| old.verdict != Verdict::Invalid && objection.verdict == Verdict::Invalid)
        {
            self.objection = Some(objection);
        }
    }

    pub(crate) fn push(&mut self, lanes: Id, before: Id, after: Id) {
        let goal = Goal { path: self.path, after_path: self.after_path, lanes, before, after };
        // A value that is equal on both sides still ties down the choices in it.
        // A choice that another goal needs must not break this one.
        let has_choice = self.graph.terms().has(before, CHOSEN);
        if !goal.is_met() || has_choice || !self.graph.terms().simplifies() {
            self.goals.push(goal);
            self.sources.push(self.source);
            self.granted.push(usize::MAX);
        }
    }

    /// Has the input make its choices in `value` as their names say. That is needed where the output is held against it as it
    /// stands.
    pub(crate) fn pin(&mut self, value: Id) {
        self.push(TRUE, value, value);
    }

    /// Requires that `condition` of the output holds only where `excuse` of the input does.
    pub(crate) fn only_where(&mut self, condition: Val<'d>, excuse: Val<'d>) {
        if (condition & !excuse).known() != Some(0) {
            self.push((!excuse).id(), FALSE, condition.id());
        } else if self.graph.terms().has(condition.id(), CHOSEN) {
            self.pin(excuse.id());
        }
    }
}
