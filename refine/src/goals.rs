//! What is left to prove of two runs: pairs of terms that have to be equal.

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::class::Bank;
use waveproof_isa::decode::{self, Kind, MemoryOp, Verb};
use waveproof_isa::value::{Id, Input, Op, Val};
use waveproof_machine::{Access, Event, EventKind, Run, Uniformity};
use waveproof_mir::Instr;
use waveproof_smt::goal::Goal;
use waveproof_smt::graph::{FALSE, Graph, Head, TRUE, Terms, Traits, deeper};

use crate::choices::{with_one_undefined, with_uniform_undefined};
use crate::frozen::Frozen;
use crate::memory::Speller;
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

/// What is said behind a loop holds only in its last iteration. Even of a value that never changes, as the loop may not end.
fn is_of_last_round(uniform: &Uniformity<'_>) -> bool {
    uniform.last_round.known() != Some(1)
}

/// For each event that may not come back, how many vectors the run has taken as scalars by then.
fn promises_at_stops(run: &Run<'_>) -> Vec<usize> {
    let is_assembly = |event: &Event| event.instr.is_some_and(|instr| Kind::of(instr.opcode) == Kind::InlineAsm);
    let stops = |event: &&Event| matches!(event.kind, EventKind::Call | EventKind::Opaque(_)) || is_assembly(event);
    run.events.iter().filter(stops).map(|event| event.uniformity).collect()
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
        let is_usable = |id: &Id| !graph.terms().has(*id, Traits::CHOICE | Traits::POISON);
        let holds = |uniform: &Uniformity<'d>| (!uniform.last_round | uniform.holds).id();
        let claimed = (1..).zip(&before.uniformity).filter(|(_, it)| it.is_claimed).map(|(at, it)| (at, holds(it)));
        let of_entry = runs.layout.requirements.iter().map(|condition| (0, condition.id()));
        let (places, requirements) = of_entry.chain(claimed.filter(|(_, id)| is_usable(id))).unzip();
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
            requirements,
            places,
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
            heeds_last_round: before.uniformity.iter().any(is_of_last_round),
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
        // A vector that the output newly takes as a scalar has to be uniform. One that only went into a descriptor need
        // not be. Which undefined values it holds has no say in that.
        this.source = ("a vector that is taken as a scalar", None);
        let [given, made] = [before, after].map(|run| {
            let all = Vec::from_iter(run.uniformity.iter().map(holds));
            let shapes = with_one_undefined(&mut graph.terms_mut(), &all);
            // Values that cancel each other once they are one leave no shape to compare.
            let all = Vec::from_iter(
                shapes.into_iter().zip(all).map(|(shape, own)| (if shape == TRUE { own } else { shape }, own)),
            );
            Vec::from_iter(all.into_iter().zip(run.uniformity.iter().map(|uniform| uniform.is_claimed)))
        });
        let given = FxHashMap::from_iter(
            given.into_iter().enumerate().rev().map(|(at, ((shape, _), is_claimed))| ((shape, is_claimed), at)),
        );
        let [old_stops, new_stops] = [before, after].map(promises_at_stops);
        for (at, ((shape, holds), is_claimed)) in made.into_iter().enumerate() {
            let granted = old_stops.get(new_stops.partition_point(|&count| count <= at)).copied().unwrap_or(usize::MAX);
            let is_given = |is_claimed| given.get(&(shape, is_claimed)).is_some_and(|&at| at < granted || !is_claimed);
            if !is_given(true) && !is_given(is_claimed) {
                let (first, holds) = (this.goals.len(), with_uniform_undefined(&mut graph.terms_mut(), holds));
                this.push(TRUE, TRUE, holds);
                this.granted[first..].fill(granted);
            }
        }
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
        // The input's promises are not about the output's values.
        for requirement in this.requirements.iter_mut().filter(|_| this.carries_freedom) {
            let terms = graph.terms();
            if terms
                .cone([*requirement])
                .iter()
                .any(|id| matches!(terms.term(*id).head, Head::Input(Input::Carried { .. })))
            {
                *requirement = TRUE;
            }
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

    /// As [`Obligations::value`], in those of the input's `lanes` for which `condition` of the output holds.
    pub(crate) fn value_where(&mut self, lanes: Val<'d>, condition: Val<'d>, before: Id, after: Id) {
        if !self.graph.terms().has(condition.id(), CHOSEN | Traits::POISON) {
            return self.value((lanes & condition).id(), before, after);
        }
        // Among the input's lanes, what is free in the condition would be the input's to settle.
        let [before, after] = [before, after].map(|value| Val::of(self.graph, value));
        let is_undefined = self.graph.terms().has(before.id(), Traits::CHOICE);
        self.value(lanes.id(), before.id(), if is_undefined { after } else { condition.select(after, before) }.id());
    }

    /// Leaves the goals from number `first` on only what the input is sure to promise once it has come to `event`. It may
    /// never get past a call or an effect, and what it promises in a loop is worked out under an invariant yet to be shown.
    pub(crate) fn restrict(&mut self, first: usize, input: &Run<'d>, event: &Event<'d>) {
        if event.uniformity < input.uniformity.len() {
            let rest = &input.events[input.events.partition_point(|it| std::ptr::from_ref(it) < event)..];
            let stop = rest.iter().find(|it| !matches!(it.kind, EventKind::Use | EventKind::Access(_)));
            self.granted[first..].fill(stop.unwrap_or(event).uniformity);
        }
    }

    /// Adds the goals for two sets of stores. Selection drops stores of undefined values, and forwards such values
    /// through variables, which shows only byte by byte.
    pub(crate) fn stores(&mut self, before: Id, after: Id, is_generic: bool) {
        let is_doubtful = is_generic
            && before != after
            && {
                let terms = &*self.graph.terms();
                let is_astray = |id: &Id| matches!(terms.op(*id), Some((Op::Store(_), [.., address])) if terms.has(address, Traits::CHOICE));
                terms.has(before, Traits::CHOICE) && !terms.cone_with(Traits::CHOICE, [before]).iter().any(is_astray)
            };
        let spell = || Speller::default().goals(&mut self.graph.terms_mut(), Goal::equal(before, after));
        match is_doubtful.then(spell).flatten() {
            Some(bytes) => bytes.into_iter().for_each(|byte| self.value(byte.lanes, byte.before, byte.after)),
            None => self.push(TRUE, before, after),
        }
    }

    /// Adds the goals for one observed value. Where it is simply undefined, any value will do.
    pub(crate) fn value(&mut self, lanes: Id, before: Id, after: Id) {
        let (mut pending, mut goals) = (Vec::new(), Vec::new());
        {
            let terms = &mut *self.graph.terms_mut();
            let (before, after) = narrowed(terms, self.path, before, after);
            let (before, after) = narrowed(terms, lanes, before, after);
            pending.push((lanes, before, after, Vec::new()));
            while let Some((mut lanes, mut before, mut after, mut beside)) = pending.pop() {
                let is_doubtful = terms.has(before, Traits::CHOICE | Traits::POISON);
                let is_parted = before != after && (is_doubtful || terms.width(before) > 32);
                let parts = is_parted.then(|| fields(terms, before)).flatten();
                if before != after && terms.are_masks(before, after) && lanes == TRUE {
                    (before, after) = (terms.mask_bit(before), terms.mask_bit(after));
                    // One bit that is the same for all lanes fills many places.
                    let atoms = if is_doubtful { terms.atoms(before) } else { Default::default() };
                    beside.extend(atoms.into_iter().filter(|&atom| terms.is_uniform(atom)));
                } else if let Some((high, low)) = parts {
                    let theirs = terms.split(after, terms.width(low));
                    // One read may have filled several places of a dword with the same bits.
                    let is_dword = terms.width(before) <= 32;
                    let with = |other| Vec::from_iter(beside.iter().copied().chain(is_dword.then_some(other)));
                    pending.extend([(lanes, high, theirs.0, with(low)), (lanes, low, theirs.1, with(high))]);
                    continue;
                }
                let is_fixed =
                    !self.fixed.is_empty() && !terms.cone_with(Traits::CHOICE, [before]).is_disjoint(&self.fixed);
                if is_doubtful && !is_fixed {
                    let undefined = undefined_where(terms, before, &beside, 0);
                    let defined = terms.not(undefined);
                    lanes = terms.and(lanes, defined);
                }
                let (before, after) = narrowed(terms, lanes, before, after);
                goals.push((lanes, before, after));
            }
        }
        for (lanes, before, after) in goals {
            self.say_something |= lanes != FALSE && self.path != FALSE;
            self.push(lanes, before, after);
        }
    }
}

/// Two values, simplified for where `condition` of the input holds. If that depends on a choice which is yet to be
/// made, it says nothing about the output.
pub(crate) fn narrowed(terms: &mut Terms, condition: Id, before: Id, after: Id) -> (Id, Id) {
    let is_settled = !terms.has(condition, CHOSEN);
    (terms.assuming(condition, before), if is_settled { terms.assuming(condition, after) } else { after })
}

/// The high and the low part of a term that has fields. Undefined ones stay with the others of their dword.
fn fields(terms: &mut Terms, value: Id) -> Option<(Id, Id)> {
    let [high, low, _] = terms.args_of(Op::Concat, value)?;
    Some(if terms.width(value) > 32 && terms.has(value, Traits::CHOICE) { terms.split(value, 32) } else { (high, low) })
}

/// A condition under which `value` is nothing but an undefined value. One that `tests` depend on is no longer free: they
/// select it, as in a minimum, or stand beside it.
fn undefined_where(terms: &mut Terms, value: Id, tests: &[Id], depth: u32) -> Id {
    const MAX_DEPTH: u32 = 10;
    if !terms.has(value, Traits::CHOICE) || depth > MAX_DEPTH {
        return FALSE;
    }
    let unless_tested = |terms: &Terms, input: Id| {
        if terms.cone_with(Traits::CHOICE, tests.iter().copied()).contains(&input) { FALSE } else { TRUE }
    };
    match (terms.term(value).head, terms.op(value)) {
        (Head::Input(Input::Undefined { .. }), _) => unless_tested(terms, value),
        (_, Some((Op::Extract(_) | Op::MaskBit, [whole, ..]))) if matches!(terms.term(whole).head, Head::Input(_)) => {
            unless_tested(terms, whole)
        }
        (_, Some((Op::Concat, _))) => {
            let (high, low) = fields(terms, value).expect("it has some");
            let is_dword = terms.width(value) <= 32;
            let [high, low] = [(high, low), (low, high)].map(|(part, other)| {
                undefined_where(terms, part, &[tests, is_dword.then_some(other).as_slice()].concat(), depth + 1)
            });
            terms.and(high, low)
        }
        (_, Some((Op::Ite, _))) if terms.width(value) == 1 => {
            // A diagram tests an undefined bit like any other. It is that bit where the bit alone decides.
            let mut undefined = FALSE;
            for atom in terms.atoms(value) {
                if undefined_where(terms, atom, tests, depth + 1) == TRUE {
                    let [high, low] = [true, false].map(|bit| terms.cofactor(value, atom, bit));
                    let not_low = terms.not(low);
                    let follows = terms.and(high, not_low);
                    if !terms.has(follows, Traits::CHOICE) {
                        undefined = terms.or(undefined, follows);
                    }
                }
            }
            undefined
        }
        (_, Some((Op::Ite, [test, yes, no]))) => {
            let tests = [tests, &[test]].concat();
            let [yes, no] = [yes, no].map(|arm| deeper(|| undefined_where(terms, arm, &tests, depth + 1)));
            terms.select(test, yes, no)
        }
        _ => FALSE,
    }
}
