//! Finds the first thing that a concrete run of the output does and the input cannot.

use waveproof_isa::concrete::{Bits, Concrete, Location};
use waveproof_isa::decode::{self, Effects, Exit, Fence, Kind, Marks, Named};
use waveproof_isa::flow;
use waveproof_isa::value::Domain;
use waveproof_machine::{Access, Event, EventKind, Label, Run, Stream};

use super::latitude::Latitude;
use super::{one_way, show};
use crate::boundary::{Boundary, Comparison, corresponds};
use crate::generic::doubts;
use crate::{Difference, Layout, Pair, Side};

pub(super) struct Contradiction {
    pub reason: &'static str,
    pub difference: Difference,
}

#[derive(Clone, Copy)]
pub(super) struct Traced<'r, 'd> {
    pub values: &'r Concrete<'d>,
    pub layout: &'r Layout<'d>,
    pub run: &'r Run<'d>,
}

impl<'d> Traced<'_, 'd> {
    /// Up to the first at which the wave may end, although the run goes on.
    fn sure_events(&self) -> &[Event<'d>] {
        let may_end =
            |event: &Event| matches!(event.kind, EventKind::Opaque(_)) && event.instr.is_some_and(decode::may_end_wave);
        self.run.events.split_inclusive(may_end).next().unwrap_or_default()
    }

    /// The bytes that `access` may touch, each with its lane. An address that is not modelled touches none.
    pub fn bytes(&self, access: &Access<'_>) -> impl Iterator<Item = (u32, Location)> {
        let lanes =
            (0..self.values.wave_size()).filter(|&lane| self.values.at(access.lanes.id(), lane) != Bits::exact(0));
        let addresses = lanes
            .map(|lane| (lane, self.values.at(access.address.id(), lane)))
            .filter(|(_, address)| address.opaque == 0);
        addresses.flat_map(move |(lane, address)| {
            (0..access.bytes).map(move |index| (lane, self.values.locate(access.space, lane, address.value, index)))
        })
    }

    pub fn active(&self, event: &Event<'_>) -> Vec<u32> {
        (0..self.values.wave_size()).filter(|&lane| self.values.at(event.active.id(), lane) == Bits::exact(1)).collect()
    }
}

pub(super) fn contradiction(
    reason: &'static str,
    place: impl Into<String>,
    before: impl Into<String>,
    after: impl Into<String>,
) -> Contradiction {
    let (place, before, after) = (place.into(), before.into(), after.into());
    Contradiction {
        reason,
        difference: Difference {
            place,
            lane: None,
            active_lanes: Vec::new(),
            differing_lanes: Vec::new(),
            before,
            after,
        },
    }
}

pub(super) fn in_lane(mut found: Contradiction, lane: u32) -> Contradiction {
    (found.difference.lane, found.difference.differing_lanes) = (Some(lane), vec![lane]);
    found
}

pub(super) struct Sides<'r, 'a, 'b> {
    pub pair: &'r Pair<'r>,
    pub latitude: &'r Latitude,
    pub before: &'r Traced<'r, 'a>,
    pub after: &'r Traced<'r, 'b>,
}

/// Why a stream of events is compared no further.
enum Stop {
    Found(Box<Contradiction>),
    /// What follows may differ for a reason that is not a fault.
    InDoubt,
    /// The input has ended. The output has done the same so far, and is still in a loop.
    Unfinished,
}

pub(super) fn runs(
    pair: &Pair<'_>,
    latitude: &Latitude,
    before: &Traced<'_, '_>,
    after: &Traced<'_, '_>,
) -> Option<Contradiction> {
    if let Some(flaw) = &after.layout.flaw {
        return Some(contradiction("the frame layout is wrong", flaw, "1", "0"));
    }
    let sides = Sides { pair, latitude, before, after };
    (!sides.drops_low_bits() && !sides.may_drop_needless_export()).then_some(())?;
    let compared =
        [Stream::Main, Stream::Positions, Stream::Exports].into_iter().try_for_each(|stream| sides.stream(stream));
    match compared {
        Err(Stop::Found(found)) => Some(*found),
        Err(Stop::InDoubt) => None,
        Err(Stop::Unfinished) if after.run.is_endless => Some(contradiction(
            "the side effects differ",
            "the next effect",
            "comes",
            "never comes: a loop does not end",
        )),
        Err(Stop::Unfinished) => sides.stray_access(),
        Ok(()) if before.sure_events().len() < before.run.events.len() => None,
        Ok(()) => sides.scratch_base().or_else(|| sides.stray_access()),
    }
}

impl<'a, 'b> Sides<'_, 'a, 'b> {
    fn stream(&self, stream: Stream) -> Result<(), Stop> {
        let mut targets = self.after.run.events.iter().filter(|event| event.stream == stream);
        // A loop that the output alone has may serve the lanes of one effect in turns.
        let [ours, theirs] =
            self.pair.programs.each_ref().map(|program| flow::loops(&program.items).len() - program.waterfalls.len());
        // So may a waterfall loop of the input that is recognized only in the output.
        let serves_at_once =
            ours > theirs && self.pair.programs[1].waterfalls.len() > self.pair.programs[0].waterfalls.len();
        let is_certain = |event: &Event| event.path.known() == Some(1) && event.number.known().is_some();
        for source in self.before.sure_events().iter().filter(|event| event.stream == stream) {
            let Some(target) = targets.next() else {
                let unfinished = [self.before.run.unfinished.known(), self.after.run.unfinished.known()];
                return match stream {
                    Stream::Main if is_certain(source) && unfinished == [Some(0), Some(1)] => Err(Stop::Unfinished),
                    Stream::Main => Err(Stop::InDoubt),
                    _ => Ok(()),
                };
            };
            let may_be_split = |event: &Event| {
                (theirs > ours || serves_at_once) && !matches!(event.kind, EventKind::Use | EventKind::Exit { .. })
            };
            let is_respelled = self.pair.is_generic() && doubts::may_respell(self.pair, source, target);
            if is_respelled
                || (!self.pair.is_generic() && self.may_stand_for(source, target))
                || self.may_be_redundant(source, target)
                || !is_certain(source)
                || !is_certain(target)
                || may_be_split(source)
                || may_be_split(target)
                || one_way::is_passed(self.pair, (self.before, source), (self.after, target))
            {
                return Err(Stop::InDoubt);
            }
            let found = if corresponds(source.kind, target.kind) {
                self.event(source, target)?
            } else {
                Some(self.other_effect(source, target)?)
            };
            if let Some(mut found) = found {
                found.difference.active_lanes = self.before.active(source);
                return Err(Stop::Found(Box::new(found)));
            }
        }
        if self.before.run.unfinished.known() == Some(0) { Ok(()) } else { Err(Stop::InDoubt) }
    }

    /// For two events of different kinds in one place.
    fn other_effect(&self, source: &Event<'a>, target: &Event<'b>) -> Result<Contradiction, Stop> {
        let is_fence = |instr: &waveproof_mir::Instr| Kind::of(instr.opcode) == Kind::Other(Effects::Fence);
        // Lowering leaves nothing of a fence for one wave, and the text does not say which scope that is.
        let may_be_lowered = source.instr.and_then(Fence::of).is_some_and(|fence| !fence.is_for_the_system())
            && !self.pair.function(Side::After).instrs().any(is_fence);
        let is_unknown = |event: &Event| matches!(event.kind, EventKind::Opaque(_));
        // A test's `S_NOP` is no effect of a real program, and may be respelled.
        let is_use = source.kind == EventKind::Use || target.kind == EventKind::Use;
        // Another update may do the same with other data.
        let is_update =
            |event: &Event| matches!(event.kind, EventKind::Access(name) if name != "load" && name != "store");
        let may_be_respelled = is_update(source) && is_update(target) && self.event(source, target)?.is_some();
        let is_barrier = source.instr.is_some_and(|instr| Marks::BARRIER.on(instr));
        // A barrier's number may be in M0 or in the opcode's own field, and a signal may or may not have a result.
        let [ours, theirs] = [source.instr, target.instr].map(|instr| instr?.opcode.as_str().rsplit_once('_'));
        let is_renamed = ours.zip(theirs).is_some_and(|(a, b)| a.0 == b.0 && [a.1, b.1].contains(&"M0"))
            || [source.instr, target.instr].iter().all(|it| it.is_some_and(|it| Named::BarrierSignal.is(it)));
        if may_be_lowered
            || (is_barrier && is_renamed)
            || (is_barrier && self.pair.is_one_wave())
            || may_be_respelled
            || is_unknown(source)
            || is_unknown(target)
            || (is_use
                && !matches!(
                    (source.kind, target.kind),
                    (EventKind::Use, EventKind::Exit { .. }) | (EventKind::Exit { .. }, EventKind::Use)
                )
                && self.has_same_effects())
        {
            return Err(Stop::InDoubt);
        }
        let name =
            |event: &Event| event.instr.map_or("the end of a block".to_owned(), |instr| instr.opcode.to_string());
        Ok(contradiction("the side effects differ", "the next effect", name(source), name(target)))
    }

    /// Whether both runs have the same effects in the same order, the uses aside.
    fn has_same_effects(&self) -> bool {
        let kinds = |run: &Run| {
            Vec::from_iter(run.events.iter().map(|event| event.kind).filter(|kind| *kind != EventKind::Use))
        };
        kinds(self.before.run) == kinds(self.after.run)
    }

    fn event(&self, source: &Event<'a>, target: &Event<'b>) -> Result<Option<Contradiction>, Stop> {
        let boundary =
            Boundary { pair: self.pair, layouts: (self.before.layout, self.after.layout), events: (source, target) };
        let Ok(comparisons) = boundary.comparisons(&mut None) else {
            let sizes = |event: &Event<'_>| event.operands.get(1).and_then(|bytes| bytes.pieces[0].known());
            return match source.kind {
                EventKind::Access(_) if sizes(source) != sizes(target) => {
                    let [before, after] = [sizes(source), sizes(target)].map(|bytes| bytes.unwrap_or(0).to_string());
                    Ok(Some(contradiction("memory differs", "the bytes of a volatile or atomic access", before, after)))
                }
                _ => Err(Stop::InDoubt),
            };
        };
        let found = comparisons.iter().find_map(|comparison| self.comparison(comparison));
        // What an opaque instruction does with its operands is not known, so other ones may do the same.
        if found.is_some() && (matches!(source.kind, EventKind::Opaque(_)) || is_stronger_fence(source, target)) {
            return Err(Stop::InDoubt);
        }
        let is_final = matches!(source.kind, EventKind::Exit { exit, .. } if exit != Some(Exit::Epilog));
        let both = source
            .memory
            .iter()
            .filter_map(|ours| Some((ours, target.memory.iter().find(|theirs| theirs.space == ours.space)?)));
        Ok(found.or_else(|| {
            both.into_iter().find_map(|(ours, theirs)| {
                self.memory(ours, theirs, is_final || source.kind == EventKind::Call, source.kind == EventKind::Call)
            })
        }))
    }

    fn comparison(&self, comparison: &Comparison<'a, 'b>) -> Option<Contradiction> {
        let (before, after, pieces) = (self.before.values, self.after.values, &comparison.pieces);
        let counts = |lane: &u32| {
            comparison.lanes.is_none_or(|lanes| before.at(lanes.id(), *lane) == Bits::exact(1))
                && comparison
                    .if_kept
                    .is_none_or(|entry| before.at(entry.id(), *lane) == before.at(pieces[0].0.id(), *lane))
        };
        let differs = |lane: &u32| {
            pieces.iter().any(|(a, b)| before.at(a.id(), *lane).contradicted_by(after.at(b.id(), *lane)) != 0)
        };
        let is_scalar = comparison.lanes.is_none();
        let lanes: Vec<u32> =
            (0..if is_scalar { 1 } else { before.wave_size() }).filter(counts).filter(differs).collect();
        let &lane = lanes.first()?;
        let (place, reason) = match comparison.label {
            Label::Register(operand) => (show::register(operand.reg, operand.sub), "a register differs"),
            Label::Other(what) if what.contains("access") => (what.into(), "memory differs"),
            Label::Other(what) if what.contains("exports") => (what.into(), "the side effects differ"),
            Label::Other(what) => (what.into(), "a register differs"),
        };
        let values = (
            show::value(before, pieces.iter().map(|(a, _)| a.id()), lane),
            show::value(after, pieces.iter().map(|(_, b)| b.id()), lane),
        );
        let mut found = contradiction(reason, place, values.0, values.1);
        if !is_scalar {
            (found.difference.lane, found.difference.differing_lanes) = (Some(lane), lanes);
        }
        Some(found)
    }
}

/// Whether both are fences, and `target` may order more than `source`.
fn is_stronger_fence(source: &Event<'_>, target: &Event<'_>) -> bool {
    let [old, new] = [source.instr, target.instr].map(|instr| instr.and_then(Fence::of));
    old.zip(new).is_some_and(|(old, new)| old != new && new.may_cover(old))
}
