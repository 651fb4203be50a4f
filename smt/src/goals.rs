//! Turns the events of two runs into pairs of terms that have to be equal.

use waveproof_isa::machine::{Event, EventKind, Observed, Run, Shape};
use waveproof_isa::value::{Id, Input, Op, Val};

use crate::graph::{FALSE, Graph, Head, TRUE, Terms, Traits, deeper};

/// `before` must equal `after` in each lane where all three conditions hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Goal {
    /// A uniform condition of the input function.
    pub path: Id,
    /// A uniform condition of the output function.
    pub after_path: Id,
    /// A condition of the input function on the lane.
    pub lanes: Id,
    pub before: Id,
    pub after: Id,
}

impl Goal {
    /// Whether the input's value, or its being observed, may be poison.
    pub fn has_poison(&self, terms: &Terms) -> bool {
        terms.has(self.before, Traits::POISON) || terms.has(self.lanes, Traits::POISON)
    }

    pub fn is_met(&self) -> bool {
        self.before == self.after || [self.path, self.after_path, self.lanes].contains(&FALSE)
    }
}

pub(crate) struct Goals {
    pub goals: Vec<Goal>,
    /// Whether the input shows anything that is defined.
    pub say_something: bool,
}

/// The events cannot be paired, for the reason given.
pub(crate) struct Mismatch(pub &'static str);

/// Beyond this many pairs of events, only runs with the same events are compared.
const MAX_PAIRINGS: usize = 20_000;

struct Builder<'g> {
    graph: &'g Graph,
    goals: Goals,
    path: Id,
    after_path: Id,
}

/// `loops_differ` says that the output has loops of its own, which may stop at the bound where the input goes on.
pub(crate) fn goals<'d>(
    graph: &'d Graph,
    before: &Run<'d>,
    after: &Run<'d>,
    loops_differ: bool,
) -> Result<Goals, Mismatch> {
    let goals = Goals { goals: Vec::new(), say_something: false };
    let finishes = if loops_differ { (!before.unfinished).id() } else { TRUE };
    let after_finishes = if loops_differ { (!after.unfinished).id() } else { TRUE };
    let mut builder = Builder { graph, goals, path: finishes, after_path: after_finishes };
    if !loops_differ {
        builder.push(TRUE, before.unfinished.id(), after.unfinished.id());
    }
    // A vector that the output newly reads as a scalar has to be uniform.
    for condition in
        after.uniformity.iter().filter(|ours| before.uniformity.iter().all(|theirs| theirs.id() != ours.id()))
    {
        if !graph.terms().has(condition.id(), Traits::CHOICE) {
            builder.push(TRUE, TRUE, condition.id());
        }
    }
    let (sources, targets) = (&before.events, &after.events);
    let in_step = sources.len() == targets.len() && sources.iter().zip(targets).all(|(a, b)| a.kind == b.kind);
    let is_twin = |(a, b): (&Event, &Event)| a.path.id() == b.path.id() && a.number.id() == b.number.id();
    // With undefined branch conditions, which events pair up depends on a choice. Position is the obvious one.
    let has_choice = |event: &Event| graph.terms().has(event.path.id(), Traits::CHOICE);
    if in_step && (sources.iter().zip(targets).all(is_twin) || sources.iter().any(has_choice)) {
        for (source, target) in sources.iter().zip(targets) {
            builder.path = finishes;
            builder.push(TRUE, source.path.id(), target.path.id());
            builder.path = graph.terms_mut().and(finishes, source.path.id());
            builder.push(TRUE, source.number.id(), target.number.id());
            builder.event(source, target)?;
        }
        return Ok(builder.goals);
    }
    if sources.len() * targets.len() > MAX_PAIRINGS {
        return Err(Mismatch("too many side effects to pair"));
    }
    // Each event of the input must be met by one of the output with its number. The last event of a finished run is
    // an exit, so the output then has no others.
    for source in sources {
        let mut met = Val::constant(graph, 1, 0);
        for target in targets.iter().filter(|target| target.kind == source.kind) {
            let same_number = source.number.eq(target.number);
            if (source.path & target.path & same_number).known() == Some(0) || !has_choice_free_number(graph, source) {
                continue;
            }
            builder.path = (source.path & Val::of(graph, finishes)).id();
            builder.after_path = (target.path & same_number & Val::of(graph, after_finishes)).id();
            let mark = builder.goals.goals.len();
            match builder.event(source, target) {
                Ok(()) => met = met | (target.path & same_number),
                Err(_) => builder.goals.goals.truncate(mark),
            }
        }
        if met.known() == Some(0) && source.path.known() == Some(1) {
            return Err(Mismatch("the side effects differ"));
        }
        (builder.path, builder.after_path) = ((source.path & Val::of(graph, finishes)).id(), after_finishes);
        builder.push(TRUE, TRUE, met.id());
    }
    Ok(builder.goals)
}

/// The number goes into a condition of the output, where the input's choices would not be substituted.
fn has_choice_free_number(graph: &Graph, event: &Event<'_>) -> bool {
    !graph.terms().has(event.number.id(), Traits::CHOICE)
}

impl Builder<'_> {
    fn push(&mut self, lanes: Id, before: Id, after: Id) {
        self.goals.goals.push(Goal { path: self.path, after_path: self.after_path, lanes, before, after });
    }

    fn event<'d>(&mut self, before: &Event<'d>, after: &Event<'d>) -> Result<(), Mismatch> {
        if after.operands.len() < before.operands.len() || after.promises.len() != before.promises.len() {
            return Err(Mismatch("the observed operands differ"));
        }
        self.goals.say_something |= matches!(before.kind, EventKind::Effect(_));
        if before.kind == EventKind::Volatile {
            self.push(TRUE, before.active.id(), after.active.id());
        }
        for (source, target) in
            before.operands.iter().zip(&after.operands).chain(before.promises.iter().zip(&after.promises))
        {
            let pairs = comparable(source, target).ok_or(Mismatch("the observed operands differ in size"))?;
            let lanes = if counts_in_active_lanes(source, target) { before.active.id() } else { TRUE };
            for (source, target) in pairs {
                self.value(lanes, source.id(), target.id());
            }
        }
        match (before.memory, after.memory) {
            (Some(source), Some(target)) => {
                self.goals.say_something |= !self.graph.terms().term(source.id()).args.is_empty();
                self.push(TRUE, source.id(), target.id());
                Ok(())
            }
            (None, None) => Ok(()),
            _ => Err(Mismatch("the side effects differ")),
        }
    }

    /// Adds the goals for one observed value. Where it is simply undefined, any value will do.
    fn value(&mut self, lanes: Id, before: Id, after: Id) {
        let terms = &mut *self.graph.terms_mut();
        let (before, after) = narrowed(terms, self.path, before, after);
        let (before, after) = narrowed(terms, lanes, before, after);
        let (mut pending, goals) = (vec![(lanes, before, after)], &mut self.goals);
        while let Some((mut lanes, mut before, mut after)) = pending.pop() {
            let is_doubtful = terms.has(before, Traits::CHOICE | Traits::POISON);
            if before != after && terms.are_masks(before, after) && lanes == TRUE {
                (before, after) = (terms.mask_bit(before), terms.mask_bit(after));
            } else if let Some([high, low, _]) = terms
                .args_of(Op::Concat, before)
                .filter(|_| before != after && (is_doubtful || terms.width(before) > 32))
            {
                let parts = terms.split(after, terms.width(low));
                pending.extend([(lanes, high, parts.0), (lanes, low, parts.1)]);
                continue;
            }
            if is_doubtful {
                let undefined = undefined_where(terms, before, 0);
                let defined = terms.not(undefined);
                lanes = terms.and(lanes, defined);
            }
            goals.say_something |= lanes != FALSE && self.path != FALSE;
            let (before, after) = narrowed(terms, lanes, before, after);
            goals.goals.push(Goal { path: self.path, after_path: self.after_path, lanes, before, after });
        }
    }
}

/// Two values, simplified for where `condition` of the input holds. If that depends on a choice which is yet to be
/// made, it says nothing about the output.
fn narrowed(terms: &mut Terms, condition: Id, before: Id, after: Id) -> (Id, Id) {
    let is_settled = !terms.has(condition, Traits::CHOICE);
    (terms.assuming(condition, before), if is_settled { terms.assuming(condition, after) } else { after })
}

pub(crate) fn counts_in_active_lanes(before: &Observed<'_>, after: &Observed<'_>) -> bool {
    [before.shape, after.shape].iter().any(|shape| matches!(shape, Shape::Vector | Shape::LaneBits))
}

/// The pieces of two observed operands, side by side. `None` if their sizes differ.
pub(crate) fn comparable<'a, 'b>(before: &Observed<'a>, after: &Observed<'b>) -> Option<Vec<(Val<'a>, Val<'b>)>> {
    fn whole<'d>(observed: &Observed<'d>) -> Option<Val<'d>> {
        match observed.pieces[..] {
            [only] => Some(only),
            [low, high] => Some(high.concat(low)),
            _ => None,
        }
    }
    fn bit<'d>(observed: &Observed<'d>) -> Option<Val<'d>> {
        whole(observed)
            .filter(|mask| observed.shape != Shape::Vector && mask.width() == mask.domain().wave_size())
            .map(Val::mask_bit)
    }
    if before.shape == Shape::LaneBits || after.shape == Shape::LaneBits {
        return Some(vec![(bit(before)?, bit(after)?)]);
    }
    let pairs: Vec<_> = match (before.pieces.len(), after.pieces.len()) {
        // Two dwords may be a lane mask or a double, which is best kept whole.
        (2, 2) => vec![(whole(before)?, whole(after)?)],
        (a, b) if a == b => before.pieces.iter().copied().zip(after.pieces.iter().copied()).collect(),
        _ => return None,
    };
    pairs.iter().all(|(a, b)| a.width() == b.width()).then_some(pairs)
}

/// A condition under which `value` is nothing but an undefined value.
fn undefined_where(terms: &mut Terms, value: Id, depth: u32) -> Id {
    const MAX_DEPTH: u32 = 10;
    if !terms.has(value, Traits::CHOICE) || depth > MAX_DEPTH {
        return FALSE;
    }
    match (terms.term(value).head, terms.op(value)) {
        (Head::Input(Input::Undefined { .. }), _) => TRUE,
        (_, Some((Op::Extract(_) | Op::MaskBit, [whole, ..]))) if matches!(terms.term(whole).head, Head::Input(_)) => {
            TRUE
        }
        (_, Some((Op::Concat, [high, low, _]))) => {
            let [high, low] = [high, low].map(|part| undefined_where(terms, part, depth + 1));
            terms.and(high, low)
        }
        (_, Some((Op::Ite, _))) if terms.width(value) == 1 => {
            // A diagram tests an undefined bit like any other. It is that bit where the bit alone decides.
            let mut undefined = FALSE;
            for atom in terms.atoms(value) {
                if undefined_where(terms, atom, depth + 1) == TRUE {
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
            let [yes, no] = [yes, no].map(|arm| deeper(|| undefined_where(terms, arm, depth + 1)));
            terms.select(test, yes, no)
        }
        _ => FALSE,
    }
}
