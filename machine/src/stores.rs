//! The stores that a run has made, and which of them an access may see.
//!
//! A load or store depends on just the earlier stores that may overlap it. So two runs that order independent
//! accesses differently build the same terms.

use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;
use waveproof_isa::alias::{self, Apart, Claim, IrModule};
use waveproof_isa::value::{Domain, Id, Op, Space, Val, ones, signed};
use waveproof_mir::Instr;

/// What an instruction's memory operands promise. With none it promises nothing.
pub type Claims = Rc<[Claim]>;

/// Up to a dword at one address in each lane.
#[derive(Clone)]
pub struct Access<'d> {
    pub instr: &'d Instr,
    /// Where its bytes start among those that the instruction moves.
    pub start: u32,
    pub bytes: u32,
    pub writes: bool,
    /// `Flat` where nothing says which memory a flat address is in.
    pub space: Space,
    pub address: Val<'d>,
    /// A value that differs from the address by what neighbouring accesses have in common.
    pub position: Val<'d>,
    /// For a vector access to a buffer: the condition under which it has no stride, swizzle or range check.
    pub is_plain: Option<Val<'d>>,
    /// The bits of a buffer's descriptor that say how it is cached, translated and compressed.
    pub attributes: Option<Val<'d>>,
    /// How often others may have changed its memory.
    pub epoch: Val<'d>,
    /// The lanes that make it.
    pub lanes: Val<'d>,
    pub claims: Claims,
    /// The number of its event, if it is volatile or atomic.
    pub event: Option<Val<'d>>,
    /// What it has loaded.
    pub value: Option<Val<'d>>,
    /// Where the hardware does not access the bytes addressed.
    pub faults: Vec<(Fault, Val<'d>)>,
    /// It lies within one of the function's own variables, which nothing can read after the function.
    pub is_local: bool,
    /// How many loops, calls and traps come before it.
    pub stops: Val<'d>,
    /// How many cut loops the run has left behind.
    pub loops_left: usize,
    /// How much assembly with effects and how many volatile stores the run has met. To the IR, neither need come back.
    pub endings: usize,
    /// How many loop iterations had begun.
    pub iteration: u32,
    /// As for an event.
    pub cuts: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    Misaligned,
    /// The hardware checks the range of the register before it adds the offset.
    NegativeBase,
    /// Up to gfx8, M0 is the size of LDS.
    BeyondLimit,
    /// The target cannot use the offset, although it fits its field.
    Offset,
    /// The scalar cache does not see the wave's vector stores.
    Stale,
}

impl Access<'_> {
    pub fn is_constant(&self) -> bool {
        !self.writes && !self.claims.is_empty() && self.claims.iter().all(|claim| claim.is_constant)
    }
}

struct Store<'d> {
    /// Apart from the rest, which every later access looks through.
    access: Box<Access<'d>>,
    bytes: u32,
    /// The condition under which it was made, and no event since has passed it on to others.
    pending: Val<'d>,
    token: Id,
    /// A bit for each earlier store that `token` includes, as the words that are not zero, with their places.
    includes: SmallVec<[(usize, u64); 2]>,
    /// The position of an earlier store or of itself, from which it is at one distance in every state.
    anchor: Id,
    /// That distance.
    offset: u64,
    /// The place of the first of a row of stores that differ only in their offsets and sizes. Each to LDS is alone.
    row: usize,
}

pub(crate) struct Stores<'d> {
    domain: &'d dyn Domain,
    module: Option<&'d IrModule>,
    /// Every access sees every store.
    is_replay: bool,
    /// Accesses that no lane makes both of are apart.
    pub heeds_lanes: bool,
    /// Nothing checks in which iteration the input makes an opaque load, so no promise for one iteration counts for it.
    pub input_has_loops: bool,
    pub iteration: u32,
    made: Vec<Store<'d>>,
    /// For each 64 of those that have one anchor: that, and the bytes from it among which they lie.
    spans: Vec<Option<(Id, Range<i64>)>>,
    /// In a replay, all that has been stored.
    all: Option<Id>,
}

/// Whether an access to one space may reach the other.
fn may_meet(a: Space, b: Space) -> bool {
    a == b || ((a == Space::Flat || b == Space::Flat) && a != Space::Region && b != Space::Region)
}

/// The bytes of `access` if it is `distance` from an anchor, and so near that no difference of two such wraps round.
fn bytes_at(access: &Access<'_>, distance: u64) -> Option<Range<i64>> {
    let width = access.position.width();
    let start = signed(distance, width);
    (width >= 32 && start.unsigned_abs() < 1 << 29).then(|| start..start + i64::from(access.bytes))
}

/// How many of the last stores may lend a new one their anchor.
const ANCHORS_TRIED: usize = 4;

impl<'d> Stores<'d> {
    pub fn new(domain: &'d dyn Domain, module: Option<&'d IrModule>, is_replay: bool) -> Stores<'d> {
        Stores {
            domain,
            module,
            is_replay,
            heeds_lanes: false,
            input_has_loops: false,
            iteration: 0,
            made: Vec::new(),
            spans: Vec::new(),
            all: None,
        }
    }

    pub fn next_iteration(&mut self) {
        self.iteration += 1;
    }

    /// A proof keeps all flat accesses with the global ones. Which of the two an access may be is checked apart.
    fn op_space(&self, space: Space) -> Space {
        if space == Space::Flat && !self.is_replay { Space::Global } else { space }
    }

    /// The stores to `space` that an event on `path` sees. An exit does not see those to local variables.
    pub fn seen(&self, space: Space, path: Val<'d>, is_exit: bool) -> Val<'d> {
        self.set_of(path, |store| self.op_space(store.space) == space && !(is_exit && store.is_local)).0
    }

    /// Notes that an event has begun a new epoch of `space` where `path` holds.
    pub fn retire(&mut self, space: Space, path: Val<'d>) {
        let is_in = |store: &&mut Store<'d>| {
            store.access.space == space || (store.access.space, space) == (Space::Flat, Space::Global)
        };
        for store in self.made.iter_mut().filter(|_| !self.is_replay).filter(is_in) {
            store.pending = store.pending & !path;
        }
        if self.made.iter().all(|store| store.pending.known() == Some(0)) {
            self.made.clear();
            self.spans.clear();
        }
    }

    /// The stores that may overlap `access`.
    pub fn before(&self, access: &Access<'d>, path: Val<'d>) -> Val<'d> {
        self.overlapping(access, path).0
    }

    pub fn load(&self, access: &Access<'d>, seen: Val<'d>, epoch: Val<'d>) -> Val<'d> {
        let args = [seen.id(), access.address.id(), epoch.id()];
        Val::apply(self.domain, Op::Load(self.op_space(access.space)), access.bytes * 8, &args)
    }

    /// The stores that an opaque load from `space` may see.
    pub fn before_opaque(&self, space: Space, claims: &[Claim], path: Val<'d>) -> Val<'d> {
        let is_apart =
            |store: &Access| alias::apart(claims, &store.claims, !self.input_has_loops, self.module) == Apart::Yes;
        self.set_of(path, |store| may_meet(space, store.space) && !is_apart(store)).0
    }

    pub fn store(&mut self, mut access: Access<'d>, path: Val<'d>, data: Val<'d>, epoch: Val<'d>) {
        if let Some(last) = self.made.last().filter(|last| last.access.claims == access.claims) {
            access.claims = last.access.claims.clone();
        }
        let ((earlier, includes), lanes) = (self.overlapping(&access, path), access.lanes);
        let args = [earlier, lanes, lanes.select(access.address, 0), lanes.select(data, 0), epoch].map(Val::id);
        let token = self.domain.apply(Op::Store(self.op_space(access.space)), 64, &args);
        self.all = Some(token);
        let own = (access.position.id(), 0);
        let near = |Store { anchor, .. }: &Store| Some((*anchor, self.distance(&access, *anchor)?));
        let anchor = self.made.iter().rev().take(ANCHORS_TRIED).find_map(near).unwrap_or(own);
        if !self.is_replay {
            let span = bytes_at(&access, anchor.1).map(|bytes| (anchor.0, bytes));
            match self.spans.get_mut(self.made.len() / 64) {
                None => self.spans.push(span),
                Some(all) => {
                    let both = all.take().zip(span).filter(|(old, new)| old.0 == new.0);
                    *all = both.map(|((id, old), (_, new))| (id, old.start.min(new.start)..old.end.max(new.end)));
                }
            }
            let includes = includes.into_iter().enumerate().filter(|(_, bits)| *bits != 0).collect();
            let kind = |it: &Access<'d>| (it.space, it.lanes.id(), it.claims.as_ptr(), it.iteration);
            let goes_on = |last: &&Store<'d>| {
                last.anchor == anchor.0 && kind(&last.access) == kind(&access) && access.space != Space::Local
            };
            let row = self.made.last().filter(goes_on).map_or(self.made.len(), |last| last.row);
            let (bytes, access) = (access.bytes, Box::new(access));
            self.made.push(Store {
                access,
                bytes,
                pending: path,
                token,
                includes,
                anchor: anchor.0,
                offset: anchor.1,
                row,
            });
        }
    }

    fn distance(&self, access: &Access<'d>, from: Id) -> Option<u64> {
        let is_comparable = access.position.width() == self.domain.width(from);
        is_comparable.then(|| self.domain.distance(access.position.id(), from)).flatten()
    }

    /// It passes over 64 stores at a time where they lie elsewhere.
    fn overlapping(&self, access: &Access<'d>, path: Val<'d>) -> (Val<'d>, Vec<u64>) {
        // Neighbouring stores mostly have one anchor.
        let last = std::cell::Cell::new(None::<(Id, Option<u64>)>);
        let distance = |anchor: Id| {
            let known = last.get().filter(|(id, _)| *id == anchor);
            let (_, distance) = known.unwrap_or_else(|| (anchor, self.distance(access, anchor)));
            last.set(Some((anchor, distance)));
            distance
        };
        let is_apart = |store: &Access<'d>| {
            alias::apart(&access.claims, &store.claims, store.iteration == access.iteration, self.module) == Apart::Yes
        };
        // What is far apart in the low bits is so at any width.
        let low_bits = access.position.width().min(32);
        // At an unknown distance, one answer serves a whole row.
        let answered = std::cell::Cell::new(None);
        let may_overlap = |store: &Store<'d>| match distance(store.anchor) {
            // No promise holds against addresses that are equal in every state.
            Some(bits) => {
                let distance = bits.wrapping_sub(store.offset);
                let low = signed(distance & ones(low_bits), low_bits);
                low.unsigned_abs() < access.bytes.max(store.bytes).into()
                    && self.may_overlap(access, &store.access, Some(distance))
            }
            None => {
                let ask = || (store.row, self.may_overlap(access, &store.access, None) && !is_apart(&store.access));
                let (_, may) = answered.get().filter(|(row, _)| *row == store.row).unwrap_or_else(ask);
                answered.set(Some((store.row, may)));
                may
            }
        };
        let is_near = |(anchor, span): &(Id, Range<i64>)| {
            let own = distance(*anchor).and_then(|distance| bytes_at(access, distance));
            own.is_none_or(|own| own.start < span.end && span.start < own.end)
        };
        self.set_among(path, |word| self.spans[word].as_ref().is_none_or(is_near), may_overlap)
    }

    /// In a replay: `effect` may have written anything.
    pub fn spoil(&mut self, effect: Val<'d>) {
        self.all = Some(self.domain.apply(Op::Join, 64, &[self.all.unwrap_or(effect.id()), effect.id()]));
    }

    pub fn none(&self) -> Val<'d> {
        Val::apply(self.domain, Op::Join, 64, &[])
    }

    fn set_of(&self, path: Val<'d>, matters: impl Fn(&Access<'d>) -> bool) -> (Val<'d>, Vec<u64>) {
        self.set_among(path, |_| true, |store| matters(&store.access))
    }

    /// The same, among each 64 stores whose number `may_matter` accepts.
    fn set_among(
        &self,
        path: Val<'d>,
        may_matter: impl Fn(usize) -> bool,
        matters: impl Fn(&Store<'d>) -> bool,
    ) -> (Val<'d>, Vec<u64>) {
        if self.is_replay {
            return (Val::apply(self.domain, Op::Join, 64, self.all.as_slice()), Vec::new());
        }
        let (mut tokens, mut includes) = (Vec::new(), vec![0u64; self.made.len().div_ceil(64)]);
        for (word, stores) in self.made.chunks(64).enumerate().rev() {
            if includes[word] == u64::MAX || !may_matter(word) {
                continue;
            }
            for (bit, store) in stores.iter().enumerate().rev() {
                let can_precede = || store.pending.id() == path.id() || (store.pending & path).known() != Some(0);
                if includes[word] >> bit & 1 == 0 && matters(store) && can_precede() {
                    tokens.push(store.token);
                    includes[word] |= 1 << bit;
                    store.includes.iter().for_each(|&(at, theirs)| includes[at] |= theirs);
                }
            }
        }
        (Val::apply(self.domain, Op::Join, 64, &tokens), includes)
    }

    /// Whether one ends, at the latest, where the other may start. Neither comes near wrapping around.
    fn lie_apart(&self, a: &Access<'d>, b: &Access<'d>) -> bool {
        let [ours, theirs] = [a, b].map(|access| {
            let (least, greatest) = self.domain.bounds(access.address.id());
            least..greatest.saturating_add(access.bytes.into())
        });
        ours.end.max(theirs.end) <= 1 << 16 && (ours.end <= theirs.start || theirs.end <= ours.start)
    }

    /// By their addresses. As in LLVM, lanes are threads: two accesses that are apart in each lane do not conflict.
    fn may_overlap(&self, a: &Access<'d>, b: &Access<'d>, distance: Option<u64>) -> bool {
        let exclude_each_other = || a.lanes.id() != b.lanes.id() && (a.lanes & b.lanes).known() == Some(0);
        if !may_meet(a.space, b.space) || (self.heeds_lanes && exclude_each_other()) {
            return false;
        }
        // The offsets into a buffer wrap round.
        let width = if a.is_plain.is_some() || b.is_plain.is_some() { 32 } else { a.position.width() };
        match distance.map(|bits| signed(bits & ones(width), width)) {
            Some(distance) => -i64::from(a.bytes) < distance && distance < i64::from(b.bytes),
            None => !(a.space == Space::Local && b.space == Space::Local && self.lie_apart(a, b)),
        }
    }
}
