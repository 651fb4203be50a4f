//! The choices that the input has made by the time that it enters a loop.
//!
//! Under induction one iteration stands for all. A choice from before the loop is the same in each, so it may not be
//! matched with anything that the loop changes. A register that is simply undefined is exempt: in LLVM each use of one
//! sees a value of its own.

use rustc_hash::FxHashSet;
use waveproof_isa::value::{Domain, Id, Input, Op};
use waveproof_machine::{Cells, Event, EventKind, Run};
use waveproof_smt::graph::{Graph, Head, TRUE, Terms, Traits};

use crate::goals::CHOSEN;
use crate::induction::Invariant;
use crate::{Choices, Pick, Rounds, Runs, Side};

/// For one pair of loops.
pub(crate) struct Frozen {
    /// The terms whose choice is made before the input's loop, and matters in it.
    choices: FxHashSet<Id>,
    /// What the output has computed before its loop, and what the input has without a choice.
    known: FxHashSet<Id>,
}

impl Frozen {
    pub fn all(graph: &Graph, runs: &Runs<'_, '_>) -> Vec<Frozen> {
        let Rounds::Induction(invariants) = runs.reading.rounds else { return Vec::new() };
        // A lane that has left keeps the choice with which it left.
        let kept = |invariant: &Invariant| graph.terms().cone_with(CHOSEN, invariant.fixed_terms());
        if invariants.all.len() > 1
            && invariants.all.iter().all(|invariant| kept(invariant).is_empty())
            && !may_compute_with_choices(graph, runs.of(Side::Before))
        {
            return Vec::new();
        }
        let of_loop = |invariant: &Invariant| {
            let [ours, theirs] = invariant.heads;
            let (inside, entry) = (turn(runs.of(Side::Before), ours)?, turn(runs.of(Side::After), theirs)?.first()?);
            let [held, theirs] =
                [(Side::Before, ours, &inside[0]), (Side::After, theirs, entry)].map(|(side, head, entry)| {
                    let stores = runs.of(side).stored_before.get(&head).into_iter().flatten().copied();
                    Vec::from_iter(registers(graph, entry).into_iter().chain(stores))
                });
            let input = runs.of(Side::Before);
            let accesses = input.accesses[inside[0].accesses..inside.last()?.accesses].iter();
            let places = accesses.flat_map(|access| [access.address.id(), access.lanes.id()]);
            let descriptors = input.opaque_loads.iter().flat_map(|load| load.descriptor.iter().copied());
            let shown = inside[1..].iter().flat_map(|event| shown(graph, event));
            let shown = Vec::from_iter(shown.chain(places).chain(descriptors));
            let computed = computed_with(&mut graph.terms_mut(), &held);
            let terms = &*graph.terms();
            let choices = &(&computed & &terms.cone_with(CHOSEN, shown)) | &kept(invariant);
            (!choices.is_empty()).then(|| {
                let ours = cone(terms, held).into_iter().filter(|id| !terms.has(*id, Traits::CHOICE));
                Frozen { choices, known: cone(terms, theirs).into_iter().chain(ours).collect() }
            })
        };
        invariants.all.iter().filter_map(of_loop).collect()
    }

    /// Whether the input may choose just as the output's terms of the same name have it.
    pub fn allows_same_names(&self, terms: &Terms) -> bool {
        self.is_steady(terms, Vec::from_iter(self.choices.iter().copied().filter(|id| is_undefined(terms, *id))))
    }

    /// `choices`, without the picks that would change from one iteration to the next.
    pub fn admitted(all: &[Frozen], terms: &Terms, choices: &Choices) -> Choices {
        let mut admitted = choices.clone();
        for frozen in all {
            admitted.picks.retain(|id, pick| match *pick {
                _ if !frozen.choices.contains(id) => true,
                Pick::Term(value) => frozen.is_steady(terms, vec![value]),
                Pick::Like(value) => !terms.has(value, Traits::CHOICE) && frozen.is_steady(terms, vec![value]),
            });
        }
        admitted
    }

    /// Whether `pending` are functions of the entry state and of what is known before the loop.
    fn is_steady(&self, terms: &Terms, mut pending: Vec<Id>) -> bool {
        let mut seen = FxHashSet::default();
        while let Some(id) = pending.pop() {
            match terms.term(id).head {
                _ if self.known.contains(&id) || !seen.insert(id) => {}
                Head::Input(Input::Undefined { .. } | Input::Carried { .. }) => return false,
                Head::Op(op) if op.is_black_box() || matches!(op, Op::Load(_) | Op::Fresh { .. }) => return false,
                _ => pending.extend_from_slice(&terms.term(id).args),
            }
        }
        true
    }
}

/// Whether any register or store is computed from a choice on entry to any loop. It looks at each value once.
fn may_compute_with_choices(graph: &Graph, run: &Run<'_>) -> bool {
    let entries = run.events.iter().filter(|event| matches!(event.kind, EventKind::LoopEntry(_)));
    let (mut held, mut earlier) = (Vec::from_iter(run.stored_before.values().flatten().copied()), &Cells::default());
    for cells in entries.filter_map(|event| event.registers.as_ref()) {
        held.extend(cells.changed_since(earlier).into_iter().map(|(cell, lanes)| cells.get(graph, cell, lanes).id()));
        earlier = cells;
    }
    !computed_with(&mut graph.terms_mut(), &held).is_empty()
}

/// The events from entering the loop at `head` to going round it.
fn turn<'r, 'd>(run: &'r Run<'d>, head: usize) -> Option<&'r [Event<'d>]> {
    let position = |kind| run.events.iter().position(|event| event.kind == kind);
    run.events.get(position(EventKind::LoopEntry(head))?..=position(EventKind::LoopBack(head))?)
}

/// What the registers hold at `event`. On going round a loop, only those that the loop has changed.
fn registers(domain: &dyn Domain, event: &Event<'_>) -> Vec<Id> {
    let Some(cells) = &event.registers else { return Vec::new() };
    let places = event.assumed.as_ref().map_or_else(|| cells.written(), |assumed| cells.changed_since(assumed));
    places.into_iter().map(|(cell, lanes)| cells.get(domain, cell, lanes).id()).collect()
}

fn shown(domain: &dyn Domain, event: &Event<'_>) -> Vec<Id> {
    let values = event.operands.iter().chain(&event.context).flat_map(|observed| observed.pieces.iter().copied());
    let all = values.chain(event.memory.iter().map(|seen| seen.stores)).chain([event.path, event.active]);
    all.map(|value| value.id()).chain(registers(domain, event)).collect()
}

fn is_undefined(terms: &Terms, id: Id) -> bool {
    matches!(terms.term(id).head, Head::Input(Input::Undefined { .. }))
}

/// The terms with a choice in them from which one of `held` is computed, as opposed to copied.
fn computed_with(terms: &mut Terms, held: &[Id]) -> FxHashSet<Id> {
    let (mut copied, mut computed, mut seen) = (held.to_vec(), Vec::new(), FxHashSet::default());
    while let Some(id) = copied.pop() {
        match terms.op(id).filter(|_| terms.has(id, CHOSEN) && seen.insert(id)) {
            Some((Op::Ite, [test, yes, no])) => {
                copied.extend([yes, no]);
                // A diagram tests a bit of a mask even where it only hands that on.
                let is_of_mask = terms.width(id) == 1 && !terms.is_uniform(test);
                let is_copied = is_of_mask && terms.select(no, yes, TRUE) == TRUE;
                if is_copied { copied.push(test) } else { computed.push(test) }
            }
            // One bit in a word is what a select of two constants comes to.
            Some((Op::Concat, [high, low, _])) if terms.width(high).min(terms.width(low)) == 1 => computed.push(id),
            Some((Op::Concat | Op::Extract(_) | Op::Ballot | Op::MaskBit, _)) => {
                copied.extend_from_slice(&terms.term(id).args)
            }
            Some(_) => computed.push(id),
            None => {}
        }
    }
    terms.cone_with(CHOSEN, computed)
}

fn cone(terms: &Terms, mut pending: Vec<Id>) -> FxHashSet<Id> {
    let mut found = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if found.insert(id) {
            pending.extend_from_slice(&terms.term(id).args);
        }
    }
    found
}
