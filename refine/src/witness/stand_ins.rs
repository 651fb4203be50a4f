//! Events of the output that may do what the input's do, although they are of another kind or show other values.

use waveproof_isa::alias::{Claim, Ordering};
use waveproof_isa::decode::{self, Exit, ExportFamily, Fence, Footprint, Kind};
use waveproof_isa::value::Space;
use waveproof_machine::{Access, Event, EventKind, Label, Stream, split};

use waveproof_mir::Instr;

use super::compare::{Sides, Traced};

use crate::Side;

/// The last dwords of data with which some update changes nothing, or does what another does.
const IDENTITIES: [u64; 4] = [0, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff];
/// To repeat one of these updates changes nothing.
const IDEMPOTENT: [&str; 6] = ["OR", "AND", "MIN", "MAX", "SWAP", "XCHG"];

impl<'a, 'b> Sides<'_, 'a, 'b> {
    pub(super) fn may_stand_for(&self, source: &Event<'a>, target: &Event<'b>) -> bool {
        const TAIL: Option<Exit> = Some(Exit::TailCall);
        let kinds = |side| self.pair.function(side).instrs().map(|instr| Kind::of(instr.opcode));
        let lacks_tail_call = |side| kinds(side).all(|kind| kind != Kind::Exit(Exit::TailCall));
        let data = |side: &Traced, event: &Event| {
            let (operand, lane) = (event.operands.last()?, *side.active(event).first()?);
            Some(side.values.at(operand.pieces.first()?.id(), lane))
        };
        match (source.kind, target.kind) {
            // Beside a real exit, a block that leads nowhere is `unreachable`.
            (EventKind::Exit { exit: None, .. }, _) => kinds(Side::Before).any(Kind::is_exit),
            (EventKind::Call, EventKind::Exit { exit: TAIL, .. }) => lacks_tail_call(Side::Before),
            (EventKind::Exit { exit: TAIL, .. }, EventKind::Call) => lacks_tail_call(Side::After),
            (EventKind::Effect(_), EventKind::Effect(_)) => {
                self.are_exports_exchanged(source, target) || self.are_fences_exchanged(source, target)
            }
            (EventKind::Access(_), _) if self.may_have_overtaken(source, target).is_some_and(|may| may) => true,
            (EventKind::Access(_), EventKind::Access(_)) if is_turned(source, target).is_some_and(|is| is) => true,
            (EventKind::Access(_), _) if self.may_be_absorbed(source).is_some_and(|may| may) => true,
            (EventKind::Access(_), _) if self.may_be_regrouped(source, target).is_some_and(|may| may) => true,
            (EventKind::Access(ours), EventKind::Access(theirs))
                if ours == theirs && self.may_update_alike(&ours, source, target) =>
            {
                true
            }
            // An exchange is a store if no one reads its result.
            (EventKind::Access(ours), EventKind::Access(theirs)) if ours == "store" => is_exchange(&theirs),
            (EventKind::Access(ours), EventKind::Access(theirs)) if theirs == "store" && is_exchange(&ours) => {
                source.instr.is_some_and(|it| self.is_unread(it))
            }
            // An update that changes nothing is a load or any other such, most floats compare as their bits do, and one
            // lane may make the updates of all.
            (EventKind::Access(ours), EventKind::Access(theirs)) if ours != "load" && ours != "store" => {
                let (old, new) = (data(self.before, source), data(self.after, target));
                let is_alone = self.after.active(target).len() == 1 && self.before.active(source).len() > 1;
                let is_idempotent = IDEMPOTENT.iter().any(|word| ours.contains(word)) && !ours.contains("XOR");

                (theirs != ours && theirs != "store" && old.is_some_and(|it| IDENTITIES.contains(&it.value)))
                    || (theirs != ours && ours.contains("CMP") && theirs.contains("CMP"))
                    || (is_alone && (old != new || is_idempotent))
            }
            _ => false,
        }
    }

    /// Whether no instruction of the input reads a result of `instr`.
    fn is_unread(&self, instr: &Instr) -> bool {
        let input = self.pair.function(Side::Before);
        let results = Footprint::listed(instr, input).writes;
        !input.instrs().any(|it| results.iter().any(|part| Footprint::listed(it, input).reads(*part)))
    }

    /// Other data may give an update with two operands the same effect. A compare-and-swap of two equal ones has none.
    fn may_update_alike(&self, name: &str, source: &Event<'a>, target: &Event<'b>) -> bool {
        let data = |side: &Traced, event: &Event, lane| {
            let operands =
                event.operands.iter().filter(|it| matches!(it.label, Label::Other(what) if what.contains("data")));
            let dwords = operands.flat_map(|it| &it.pieces).flat_map(|piece| split(*piece));
            Vec::from_iter(dwords.map(|dword| side.values.at(dword.id(), lane)))
        };
        self.before.active(source).into_iter().any(|lane| {
            let [old, new] = [data(self.before, source, lane), data(self.after, target, lane)];
            let is_idle = |data: &[_]| data[..data.len() / 2] == data[data.len() / 2..];
            old != new && (name.contains("MSKOR") || (name.contains("CMP") && is_idle(&old) && is_idle(&new)))
        })
    }

    /// Whether each function sends the export of the other too. Only those of pixels or of positions have an order.
    fn are_exports_exchanged(&self, source: &Event<'a>, target: &Event<'b>) -> bool {
        let place = |event: &Event| event.instr.filter(|_| event.stream != Stream::Main)?.operands.first()?.as_imm();
        let sends = |side: &Traced, wanted| side.run.events.iter().any(|event| place(event) == Some(wanted));
        place(source).zip(place(target)).is_some_and(|(ours, theirs)| {
            let kind = ExportFamily::of(ours);
            let is_ordered =
                kind == ExportFamily::of(theirs) && matches!(kind, Some(ExportFamily::Pixel | ExportFamily::Position));
            ours != theirs && !is_ordered && sends(self.after, ours) && sends(self.before, theirs)
        })
    }

    /// Whether the output has fewer exports, and one of the input sends nothing, or is not the only one to its place.
    pub(super) fn may_drop_needless_export(&self) -> bool {
        let is_export = |event: &&Event| event.stream != Stream::Main;
        let old = Vec::from_iter(self.before.run.events.iter().filter(is_export).filter_map(|it| it.instr));
        let is_repeated = |own: &Instr| old.iter().filter(|it| it.operands.first() == own.operands.first()).count() > 1;
        self.after.run.events.iter().filter(is_export).count() < old.len()
            && old.iter().any(|own| decode::is_empty_export(own) || is_repeated(own))
    }

    /// Whether two fences in a row have changed places. That matters only to an atomic behind them, if at all.
    fn are_fences_exchanged(&self, source: &Event<'a>, target: &Event<'b>) -> bool {
        two_fences(self.before, source)
            .zip(two_fences(self.after, target))
            .is_some_and(|([first, second], theirs)| first != second && theirs == [second, first])
    }

    /// Whether `target` may be a later access of the input, which nothing keeps behind those from `source` on.
    fn may_have_overtaken(&self, source: &Event<'a>, target: &Event<'b>) -> Option<bool> {
        let (events, made) = (&self.before.run.events, first_part(self.after, target)?);
        let rest = events.iter().skip_while(|event| !std::ptr::eq(*event, source));
        let row = Vec::from_iter(rest.map_while(|event| first_part(self.before, event)));
        let at = row.iter().position(|it| self.before.bytes(it).eq(self.after.bytes(made)))?;
        let has = |access: &Access, ordering| access.claims.iter().any(|claim| claim.ordering.contains(ordering));
        let is_volatile = |access: &Access| access.claims.is_empty() || access.claims.iter().any(|it| it.is_volatile);
        let holds_back =
            |early: &&Access| has(early, Ordering::ACQUIRE) || (is_volatile(early) && is_volatile(row[at]));
        Some(at > 0 && !has(row[at], Ordering::RELEASE) && !row[..at].iter().any(holds_back))
    }

    /// Two atomics in a row at one address may become one, as no other thread need come between them.
    fn may_be_absorbed(&self, source: &Event<'a>) -> Option<bool> {
        let events = &self.before.run.events;
        let at = events.partition_point(|it| std::ptr::from_ref(it) < source);
        let access = |at| {
            first_part(self.before, events.get(at)?)
                .filter(|it| !it.claims.is_empty() && it.claims.iter().all(|claim| !claim.is_volatile))
        };
        let (own, mut neighbours) = (access(at)?, [at.wrapping_sub(1), at + 1].into_iter().filter_map(access));
        Some(self.latitude.has_fewer_atomics && neighbours.any(|it| self.before.bytes(it).eq(self.before.bytes(own))))
    }

    /// Atomics that order nothing may be merged across lanes, and dropped where no one can tell.
    fn may_be_regrouped(&self, source: &Event<'a>, target: &Event<'b>) -> Option<bool> {
        let events = &self.before.run.events;
        let (own, at) = (relaxed(self.before, source)?, events.partition_point(|it| std::ptr::from_ref(it) < source));
        let next = events.get(at + 1).and_then(|next| relaxed(self.before, next));
        let bytes = |access| self.before.bytes(access);
        let is_joined = |(next, made)| {
            let mut both = Vec::from_iter(bytes(own).chain(bytes(next)));
            both.sort_by_key(|(lane, _)| *lane);
            self.after.bytes(made).eq(both)
        };
        let is_unread = || !own.writes && self.is_unread(own.instr);
        let is_needless = || {
            own.space == Space::Private || next.zip(relaxed(self.after, target)).is_some_and(is_joined) || is_unread()
        };
        Some(self.latitude.has_fewer_atomics && is_needless())
    }
}

fn is_exchange(update: &str) -> bool {
    ["SWAP", "XCHG"].iter().any(|word| update.contains(word)) && !update.contains("CMP")
}

/// Whether both access a pair of elements, and name them in the other order.
fn is_turned(source: &Event<'_>, target: &Event<'_>) -> Option<bool> {
    let ascends = |event: &Event| {
        let Kind::Memory(op) = Kind::of(event.instr?.opcode) else { return None };
        let offsets = op.operands(event.instr?)?.offsets;
        Some(offsets.first()? < offsets.get(1)?)
    };
    Some(ascends(source)? != ascends(target)?)
}

/// `event` and the next, if both are fences with no access between them.
fn two_fences<'d>(side: &Traced<'_, 'd>, event: &Event<'d>) -> Option<[Fence; 2]> {
    let next = side.run.events.iter().skip_while(|it| !std::ptr::eq(*it, event)).nth(1)?;

    (next.accesses == event.accesses).then_some([Fence::of(event.instr?)?, Fence::of(next.instr?)?])
}

/// The first part of the access that `event` is.
fn first_part<'r, 'd>(side: &Traced<'r, 'd>, event: &Event<'_>) -> Option<&'r Access<'d>> {
    side.run.accesses.get(event.accesses).filter(|it| event.instr.is_some_and(|own| std::ptr::eq(own, it.instr)))
}

/// The same, if that is atomic and no more.
fn relaxed<'r, 'd>(side: &Traced<'r, 'd>, event: &Event<'_>) -> Option<&'r Access<'d>> {
    let access = first_part(side, event)?;
    let is_relaxed = |claim: &Claim| !claim.is_volatile && claim.ordering == Ordering::ATOMIC | Ordering::MONOTONIC;
    (!access.claims.is_empty() && access.claims.iter().all(is_relaxed)).then_some(access)
}
