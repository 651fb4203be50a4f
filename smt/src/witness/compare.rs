//! Finds the first thing that a concrete run of the output does and the input cannot.

use waveproof_isa::concrete::{Bits, Concrete, Location};
use waveproof_isa::machine::{Event, EventKind, Label, Observed, Run, Shape};
use waveproof_isa::value::{Domain, Id, Space};
use waveproof_mir::Operand;

use super::show;
use crate::Difference;
use crate::goals::{comparable, counts_in_active_lanes};

pub(super) struct Contradiction {
    pub reason: &'static str,
    pub difference: Difference,
}

type Traced<'r, 'd> = (&'r Concrete<'d>, &'r Run<'d>);

pub(super) fn runs(before: Traced<'_, '_>, after: Traced<'_, '_>) -> Option<Contradiction> {
    for (source, target) in before.1.events.iter().zip(&after.1.events) {
        let is_certain = |event: &Event| event.path.known() == Some(1) && event.number.known().is_some();
        if !is_certain(source) || !is_certain(target) {
            return None;
        }
        let lanes = 0..before.0.wave_size();
        let active: Vec<u32> = lanes.filter(|&lane| before.0.at(source.active.id(), lane) == Bits::exact(1)).collect();
        if source.kind != target.kind {
            return effects(before.1, after.1, active);
        }
        // A waterfall loop splits an effect, and passes may reorder opaque accesses that they know to be apart.
        let is_movable =
            source.memory.is_some() && before.1.events.iter().filter(|other| other.kind == source.kind).count() > 1;
        if !matches!(source.kind, EventKind::Use | EventKind::Exit) && (is_movable || after.1.loops > before.1.loops) {
            return None;
        }
        let sides = Sides { before: before.0, after: after.0, active };
        // What an opaque instruction does with its operands depends on its immediates in ways that are not known.
        let immediates = |event: &Event| {
            Vec::from_iter(
                event
                    .operands
                    .iter()
                    .map(|operand| (operand.label == Label::Immediate).then(|| operand.pieces[0].known())),
            )
        };
        if matches!(source.kind, EventKind::Effect(_)) && immediates(source) != immediates(target) {
            return None;
        }
        let operands =
            source.operands.iter().zip(&target.operands).filter(|_| target.operands.len() >= source.operands.len());
        let pairs = operands.chain(source.promises.iter().zip(&target.promises));
        let found = pairs.into_iter().find_map(|(source, target)| sides.operand(source, target));
        // Passes may move an access across an effect where LLVM knows that they are apart.
        let memory = || source.memory.zip(target.memory).filter(|_| source.kind == EventKind::Exit);
        if let Some(found) =
            found.or_else(|| memory().and_then(|(source, target)| sides.memory(source.id(), target.id())))
        {
            return Some(found);
        }
    }
    None
}

/// The effects that no pass may drop, add or reorder, by what they are, since a pass may respell one.
fn fixed_effects(run: &Run<'_>) -> Option<Vec<&'static str>> {
    let family = |kind| match kind {
        EventKind::Effect(name) => {
            ["S_SENDMSG", "S_BARRIER", "SI_CALL", "_ATOMIC_"].into_iter().find(|word| name.contains(word))
        }
        EventKind::Volatile => Some("volatile access"),
        EventKind::Use | EventKind::Exit => None,
    };
    let is_whole = run.unfinished.known() == Some(0) && run.events.iter().all(|event| event.path.known() == Some(1));
    is_whole.then(|| run.events.iter().filter_map(|event| family(event.kind)).collect())
}

fn effects(before: &Run<'_>, after: &Run<'_>, active_lanes: Vec<u32>) -> Option<Contradiction> {
    let (source, target) = (fixed_effects(before)?, fixed_effects(after)?);
    let list = |effects: &[&str]| {
        format!("[{}]", effects.iter().map(|name| name.trim_matches('_')).collect::<Vec<_>>().join(", "))
    };
    // A waterfall loop repeats an effect for each group of lanes.
    let is_repeated = after.loops > before.loops && target.len() > source.len();
    (source != target && !is_repeated && !active_lanes.is_empty()).then(|| Contradiction {
        reason: "the side effects differ",
        difference: Difference {
            place: "side effects".into(),
            lane: None,
            active_lanes,
            differing_lanes: Vec::new(),
            before: list(&source),
            after: list(&target),
        },
    })
}

struct Sides<'r, 'a, 'b> {
    before: &'r Concrete<'a>,
    after: &'r Concrete<'b>,
    active: Vec<u32>,
}

impl Sides<'_, '_, '_> {
    fn operand(&self, source: &Observed<'_>, target: &Observed<'_>) -> Option<Contradiction> {
        let pairs = comparable(source, target)?;
        let is_scalar = source.shape == Shape::Scalar && target.shape == Shape::Scalar;
        let differs = |lane: &u32| {
            pairs.iter().any(|(a, b)| self.before.at(a.id(), *lane).contradicted_by(self.after.at(b.id(), *lane)) != 0)
        };
        let all = 0..if is_scalar { 1 } else { self.before.wave_size() };
        let counts = |lane: &u32| !counts_in_active_lanes(source, target) || self.active.contains(lane);
        let lanes: Vec<u32> = all.filter(counts).filter(differs).collect();
        let &lane = lanes.first()?;
        let (place, reason) = match source.label {
            Label::Register(operand) => (show::register(operand.reg, operand.sub), "a register differs"),
            Label::Immediate => ("an operand".into(), "a register differs"),
            Label::Address => ("the address of a volatile access".into(), "memory differs"),
            Label::Placement(object) => {
                (format!("{} is aligned and apart", Operand::Stack(object)), "the frame layout is wrong")
            }
        };
        let difference = Difference {
            place,
            lane: (!is_scalar).then_some(lane),
            active_lanes: self.active.clone(),
            differing_lanes: if is_scalar { Vec::new() } else { lanes },
            before: show::value(self.before, pairs.iter().map(|(a, _)| a.id()), lane),
            after: show::value(self.after, pairs.iter().map(|(_, b)| b.id()), lane),
        };
        Some(Contradiction { reason, difference })
    }

    fn memory(&self, source: Id, target: Id) -> Option<Contradiction> {
        let (location, lane, before, after) = memory_difference((self.before, source), (self.after, target))?;
        let space = match location.space {
            Space::Global => "global",
            Space::Local => "LDS",
            _ => "scratch",
        };
        let difference = Difference {
            place: format!("{space} byte at {:#x}", location.address),
            lane: Some(lane),
            active_lanes: self.active.clone(),
            differing_lanes: vec![lane],
            before: show::bits(before, 8),
            after: show::bits(after, 8),
        };
        Some(Contradiction { reason: "memory differs", difference })
    }
}

/// A byte on which two sets of stores surely differ: where, a lane that wrote it, and its two values.
pub(crate) fn memory_difference(
    before: (&Concrete<'_>, Id),
    after: (&Concrete<'_>, Id),
) -> Option<(Location, u32, Bits, Bits)> {
    if before.0.is_in_doubt(before.1) || after.0.is_in_doubt(after.1) {
        return None;
    }
    let source = before.0.written(before.1);
    let target = after.0.written(after.1);
    source.iter().chain(&target).find_map(|(location, byte)| {
        let [old, new] =
            [&source, &target].map(|bytes| bytes.get(location).map_or(before.0.initial(*location), |byte| byte.bits));
        (old.contradicted_by(new) != 0).then_some((*location, byte.lane, old, new))
    })
}
