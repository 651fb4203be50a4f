//! Finds the first thing that a concrete run of the output does and the input cannot.

use rustc_hash::FxHashSet;
use waveproof_isa::alias::{Base, Claim};
use waveproof_isa::concrete::{Bits, Concrete, Location};
use waveproof_isa::decode::{Effects, Exit, Kind};
use waveproof_isa::flow;
use waveproof_isa::value::{Domain, Id, Space};
use waveproof_machine::{Access, Event, EventKind, Fault, Label, Run, Seen, Stream};

use super::{admissible, one_way, show};
use crate::boundary::{Boundary, Comparison, corresponds};
use crate::generic::doubts;
use crate::{Difference, Layout, Pair, Side, accesses};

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

impl Traced<'_, '_> {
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

    fn active(&self, event: &Event<'_>) -> Vec<u32> {
        (0..self.values.wave_size()).filter(|&lane| self.values.at(event.active.id(), lane) == Bits::exact(1)).collect()
    }
}

fn contradiction(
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

fn in_lane(mut found: Contradiction, lane: u32) -> Contradiction {
    (found.difference.lane, found.difference.differing_lanes) = (Some(lane), vec![lane]);
    found
}

struct Sides<'r, 'a, 'b> {
    pair: &'r Pair<'r>,
    before: &'r Traced<'r, 'a>,
    after: &'r Traced<'r, 'b>,
}

/// Why a stream of events is compared no further.
enum Stop {
    Found(Box<Contradiction>),
    /// What follows may differ for a reason that is not a fault.
    InDoubt,
    /// The input has ended. The output has done the same so far, and is still in a loop.
    Unfinished,
}

pub(super) fn runs(pair: &Pair<'_>, before: &Traced<'_, '_>, after: &Traced<'_, '_>) -> Option<Contradiction> {
    if let Some(flaw) = &after.layout.flaw {
        return Some(contradiction("the frame layout is wrong", flaw, "1", "0"));
    }
    let sides = Sides { pair, before, after };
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
        for source in self.before.run.events.iter().filter(|event| event.stream == stream) {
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

    /// Whether `target` may be a fence that the output has added, or `source` one that adds nothing to the last and was
    /// dropped.
    fn may_be_redundant(&self, source: &Event<'a>, target: &Event<'b>) -> bool {
        const ACQUIRE_RELEASE: i64 = 6;
        const SYSTEM: i64 = 1;
        let may_cover = |(first, second): (&waveproof_mir::Instr, &waveproof_mir::Instr)| {
            let [ours, theirs] =
                [first, second].map(|it| [0, 1].map(|at| it.operands.get(at).and_then(|it| it.as_imm())));
            // The text does not say which of the other scopes is the wider.
            (ours[0] == theirs[0] || ours[0] >= theirs[0].max(Some(ACQUIRE_RELEASE)))
                && (ours[1] == theirs[1] || theirs[1] != Some(SYSTEM))
        };
        let only_orders = |event: &Event| {
            event
                .instr
                .is_some_and(|it| Kind::of(it.opcode) == Kind::Other(Effects::Fence) || it.opcode == "WAVE_BARRIER")
        };
        let count = |run: &Run| run.events.iter().filter(|event| only_orders(event)).count();
        let repeats = |two: &[Event<'a>]| {
            let [first, second] = [&two[0], &two[1]].map(|it| (it.kind, it.accesses));
            std::ptr::eq(&two[1], source) && first == second && two[0].instr.zip(two[1].instr).is_some_and(may_cover)
        };
        (only_orders(target) && count(self.after.run) > count(self.before.run))
            || (only_orders(source)
                && count(self.after.run) < count(self.before.run)
                && self.before.run.events.windows(2).any(repeats))
    }

    /// For two events of different kinds in one place.
    fn other_effect(&self, source: &Event<'a>, target: &Event<'b>) -> Result<Contradiction, Stop> {
        let is_fence = |instr: &waveproof_mir::Instr| Kind::of(instr.opcode) == Kind::Other(Effects::Fence);
        // Lowering leaves nothing of a fence for one wave, and the text does not say which scope that is.
        let may_be_lowered = source
            .instr
            .is_some_and(|fence| is_fence(fence) && fence.operands.get(1).and_then(|scope| scope.as_imm()) != Some(1))
            && !self.pair.function(Side::After).instrs().any(is_fence);
        let is_unknown = |event: &Event| matches!(event.kind, EventKind::Opaque(_));
        // A test's `S_NOP` is no effect of a real program, and may be respelled.
        let is_use = source.kind == EventKind::Use || target.kind == EventKind::Use;
        // Another update may do the same with other data.
        let is_update =
            |event: &Event| matches!(event.kind, EventKind::Access(name) if name != "load" && name != "store");
        let may_be_respelled = is_update(source) && is_update(target) && self.event(source, target)?.is_some();
        let is_barrier = source.instr.is_some_and(|instr| instr.opcode.contains("BARRIER"));
        let group = crate::inspect::largest_group(self.pair.function(Side::Before));
        // A barrier's number may be in M0 or in the opcode's own field.
        let [ours, theirs] = [source.instr, target.instr].map(|instr| instr?.opcode.as_str().rsplit_once('_'));
        let is_renamed = ours.zip(theirs).is_some_and(|(a, b)| a.0 == b.0 && [a.1, b.1].contains(&"M0"));
        if may_be_lowered
            || (is_barrier && is_renamed)
            || (is_barrier && group.is_some_and(|size| size <= self.pair.target.wave_size()))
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

    /// After the function its variables are dead. A callee sees one only if it has been given a way to.
    fn memory(
        &self,
        ours: &Seen<'a>,
        theirs: &Seen<'b>,
        hides_variables: bool,
        is_call: bool,
    ) -> Option<Contradiction> {
        let (before, after) = (self.before.values, self.after.values);
        let takes_address = |instr: &waveproof_mir::Instr| {
            !matches!(Kind::of(instr.opcode), Kind::Memory(_) | Kind::Spill { .. } | Kind::Inert(_))
                && instr.operands.iter().any(|operand| matches!(operand, waveproof_mir::Operand::Stack(_)))
        };
        let may_escape = is_call
            && (self.pair.stages[0] == waveproof_isa::abi::Stage::LaidOut
                || self.pair.function(Side::Before).instrs().any(takes_address));
        let is_passed = |start: u64, size: u64| {
            let mut passed = self
                .before
                .run
                .events
                .iter()
                .filter(|event| event.kind == EventKind::Call)
                .flat_map(|call| &call.operands)
                .flat_map(|operand| &operand.pieces);
            may_escape && passed.any(|piece| before.at(piece.id(), 0).value.wrapping_sub(start) < size && start != 0)
        };
        let is_hidden = |location: Location| {
            let contains = |&(start, size): &(waveproof_isa::value::Val, u64)| {
                let start = before.at(start.id(), 0).value;
                location.address.wrapping_sub(start) < size && !is_passed(start, size)
            };
            hides_variables && location.space == Space::Private && self.before.layout.variables.iter().any(contains)
        };
        // A kernel's scratch memory ends with it. A store of the output that goes astray still counts.
        let is_kernel = self.pair.function(Side::Before).info.as_ref().is_some_and(|info| info.is_entry_function);
        let left = (is_kernel
            && hides_variables
            && !is_call
            && ours.space == Space::Private
            && !after.is_in_doubt(theirs.stores.id()))
        .then(|| after.written(theirs.stores.id()));
        let is_dropped = |location: Location| left.as_ref().is_some_and(|left| !left.contains_key(&location));
        let counts = |location: Location| location.space == ours.space && !is_hidden(location) && !is_dropped(location);
        let epoch = ours.epoch.known().filter(|epoch| theirs.epoch.known() == Some(*epoch))?;
        let Some((location, lane, old, new)) =
            memory_difference((before, ours.stores.id()), (after, theirs.stores.id()), epoch, counts)
        else {
            return self.misplaced_store(ours, theirs, epoch, counts);
        };
        Some(in_lane(
            contradiction("memory differs", show::location(location), show::bits(old, 8), show::bits(new, 8)),
            lane,
        ))
    }

    /// A byte that only one side writes, with a value that is not modelled. If neither reads it, it may have held another.
    fn misplaced_store(
        &self,
        ours: &Seen<'a>,
        theirs: &Seen<'b>,
        epoch: u64,
        counts: impl Fn(Location) -> bool,
    ) -> Option<Contradiction> {
        let (before, after) = (self.before, self.after);
        let is_sure = |side: &Traced, stores| !side.values.is_in_doubt(stores) && side.run.opaque_loads.is_empty();
        (is_sure(before, ours.stores.id()) && is_sure(after, theirs.stores.id())).then_some(())?;
        let (old, new) = (before.values.written(ours.stores.id()), after.values.written(theirs.stores.id()));
        let lost = old.iter().filter(|(at, byte)| byte.bits.free == 0 && !new.contains_key(at));
        let added =
            new.iter().filter(|(at, _)| !old.contains_key(at) && before.values.held(**at, epoch, None).free == 0);
        let (location, byte) =
            lost.chain(added).find(|(at, byte)| byte.bits.opaque != 0 && byte.epoch == epoch && counts(**at))?;
        let may_read = |side: &Traced| {
            side.run.accesses.iter().filter(|access| !access.writes).any(|load| {
                let is_lost = |lane| {
                    side.values.at(load.lanes.id(), lane) != Bits::exact(0)
                        && !side.values.at(load.address.id(), lane).is_exact()
                };
                (0..side.values.wave_size()).any(is_lost) || side.bytes(load).any(|(_, at)| at == *location)
            })
        };
        let [was, is] = [&old, &new].map(|bytes| if bytes.contains_key(location) { "written" } else { "not written" });
        (!may_read(before) && !may_read(after))
            .then(|| in_lane(contradiction("memory differs", show::location(*location), was, is), byte.lane))
    }

    fn scratch_base(&self) -> Option<Contradiction> {
        let (before, after) = (self.before.values, self.after.values);
        self.after.run.scratch_bases.iter().filter(|(_, lanes, _)| lanes.known() != Some(0)).find_map(|(_, _, base)| {
            let right = accesses::scratch_bases(self.pair, self.before.layout, self.before.run, base.len());
            let differs = |right: &waveproof_machine::Pieces| {
                right.iter().zip(base).any(|(a, b)| before.at(a.id(), 0).contradicted_by(after.at(b.id(), 0)) != 0)
            };
            let first = right.first().filter(|_| right.iter().all(differs))?;
            let values = (
                show::value(before, first.iter().map(|piece| piece.id()), 0),
                show::value(after, base.iter().map(|piece| piece.id()), 0),
            );
            Some(contradiction("memory differs", "the base of scratch memory", values.0, values.1))
        })
    }

    /// An access that the hardware gets wrong, or a load from where the input does not go, which may not be mapped.
    fn stray_access(&self) -> Option<Contradiction> {
        let (input, values) = (&self.before.run.accesses, self.after.values);
        let is_exact = |access: &Access| {
            (0..values.wave_size()).all(|lane| {
                self.before.values.at(access.address.id(), lane).is_exact()
                    || self.before.values.at(access.lanes.id(), lane) == Bits::exact(0)
            })
        };
        input.iter().all(is_exact).then_some(())?;
        let is_in_range = |access: &Access| {
            self.before.bytes(access).all(|(_, location)| location.space == Space::Global || location.address < 1 << 16)
        };
        // A load that stays within the aligned block of one that is made cannot reach another page.
        let block = |location: Location| Location { address: location.address & !63, ..location };
        let touched: FxHashSet<Location> =
            input.iter().flat_map(|access| self.before.bytes(access)).map(|(_, location)| block(location)).collect();
        // The output may make a dereferenceable load where the input does not. A scalar one has only the one address.
        let is_made = |instr| input.iter().any(|access| std::ptr::eq(access.instr, instr));
        let facts =
            self.pair.programs[0].module.and_then(|module| module.facts(&self.pair.function(Side::Before).name));
        let is_attributed = facts.is_some_and(|facts| facts.arguments.iter().any(|it| it.is_dereferenceable));
        let may_be_mapped = |claim: &Claim| {
            claim.is_dereferenceable
                || claim.is_derived_from_variable()
                || matches!(claim.base, Base::Value(name) if is_attributed || name.contains('@'))
        };
        let has_safe = self.pair.function(Side::Before).instrs().any(|instr| {
            self.pair.programs[0].claims(instr).iter().any(may_be_mapped)
                && !(matches!(Kind::of(instr.opcode), Kind::Memory(op) if op.is_scalar()) && is_made(instr))
        });
        admissible::keeps_alignments(self.before).then_some(())?;
        self.after.run.accesses.iter().find_map(|access| {
            let is_sure = |condition: Id, lane| {
                values.at(condition, lane) == Bits::exact(1) && values.at(access.lanes.id(), lane) == Bits::exact(1)
            };
            let fault = access.faults.iter().find_map(|(fault, holds)| {
                Some((*fault, (0..values.wave_size()).find(|&lane| is_sure(holds.id(), lane))?))
            });
            // The runtime aligns its own tables.
            let fault = fault.filter(|_| !accesses::sets_up_scratch(self.after.layout, access));
            if let Some((fault, lane)) = fault.filter(|_| input.iter().all(is_in_range)) {
                let what = match fault {
                    Fault::Misaligned => "misaligned",
                    Fault::NegativeBase => "out of range, as its base is negative",
                    Fault::BeyondLimit => "beyond the limit in M0",
                    Fault::Offset => "not reached with this offset",
                    Fault::Stale => "not seen by the scalar cache",
                };
                return Some(in_lane(
                    contradiction(
                        "an access goes wrong",
                        format!("the address of {}", access.instr.opcode),
                        "valid",
                        what,
                    ),
                    lane,
                ));
            }
            // Helper lanes have addresses of their own, which are as good as the others'.
            let may_be_safe = self.pair.is_generic()
                || has_safe
                || self.pair.programs[0].needs_helpers()
                || accesses::sets_up_scratch(self.after.layout, access);
            let is_stray = |(lane, location): &(u32, Location)| {
                is_sure(access.lanes.id(), *lane)
                    && values.at(access.address.id(), *lane).is_exact()
                    && !touched.contains(&block(*location))
            };
            let (lane, location) = self
                .after
                .bytes(access)
                .find(is_stray)
                .filter(|_| !may_be_safe && !access.writes && accesses::can_trap(access))?;
            Some(in_lane(
                contradiction(
                    "an access goes wrong",
                    show::location(location),
                    "not accessed",
                    "loaded, and perhaps not mapped",
                ),
                lane,
            ))
        })
    }
}

/// A byte that `counts` on which two sets of stores surely differ in `epoch`: where, a lane that wrote it, and its values.
pub fn memory_difference(
    before: (&Concrete<'_>, Id),
    after: (&Concrete<'_>, Id),
    epoch: u64,
    counts: impl Fn(Location) -> bool,
) -> Option<(Location, u32, Bits, Bits)> {
    if before.0.is_in_doubt(before.1) || after.0.is_in_doubt(after.1) {
        return None;
    }
    let (source, target) = (before.0.written(before.1), after.0.written(after.1));
    source.iter().chain(&target).filter(|(location, _)| counts(**location)).find_map(|(location, byte)| {
        let [old, new] = [&source, &target].map(|bytes| before.0.held(*location, epoch, bytes.get(location).copied()));
        (old.contradicted_by(new) != 0).then_some((*location, byte.lane, old, new))
    })
}

/// Whether both are fences, and `target` orders more than `source`. The numbers are LLVM's.
fn is_stronger_fence(source: &Event<'_>, target: &Event<'_>) -> bool {
    const SYSTEM: i64 = 1;
    let numbers = |event: &Event| {
        let fence = event.instr.filter(|instr| Kind::of(instr.opcode) == Kind::Other(Effects::Fence))?;
        fence.operands.first()?.as_imm().zip(fence.operands.get(1)?.as_imm())
    };
    numbers(source).zip(numbers(target)).is_some_and(|(old, new)| {
        old != new
            && (new.0 == old.0 || new.0 >= old.0.max(one_way::ACQUIRE_RELEASE))
            && (new.1 == old.1 || new.1 == SYSTEM)
    })
}
