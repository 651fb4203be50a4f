//! Loops by induction.
//!
//! An [`Invariant`] describes both functions at the heads of a pair of loops, in any iteration. The run goes once through
//! the body from there. The invariant is checked on entering the loop and on going round it, and both sides must go round
//! together, so what follows the loop may count on it.
//!
//! In a divergent loop a lane is in one of three [`Region`]s, and a register may hold a different kind of thing in each.
//! A cell that the invariant does not mention keeps its value from before the loop.

use rustc_hash::FxHashMap;
use waveproof_isa::value::{Domain, Id, Input, Op, Space, Val};
use waveproof_machine::{Cell, Cells, Event, Head, Holder, Lanes, join, split};
use waveproof_mir::RegFile;
use waveproof_smt::graph::{self, TRUE, Terms, Traits};
use waveproof_smt::poison::without_poison;

use crate::{Assumption, Obligations, Outcome, Runs, Side, Verdict};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invariant {
    /// The heads of the input's loop and of the output's.
    pub heads: [usize; 2],
    pub exec: Exec,
    /// The memory that the loop may change.
    pub spaces: Vec<Space>,
    pub carries: Vec<Carry>,
}

/// Those of a pair, to be found by the head of either loop.
#[derive(Default)]
pub struct Invariants {
    pub all: Vec<Invariant>,
    places: [FxHashMap<usize, usize>; 2],
}

impl Invariants {
    pub fn new(all: Vec<Invariant>) -> Invariants {
        let places = [0, 1].map(|side| all.iter().enumerate().rev().map(|(at, it)| (it.heads[side], at)).collect());
        Invariants { all, places }
    }

    /// The first for the loop at `head`, with its number.
    fn numbered(&self, side: Side, head: usize) -> Option<(&Invariant, u32)> {
        self.places[side as usize].get(&head).map(|&at| (&self.all[at], at as u32))
    }

    /// The one that pairs these loops.
    pub fn of(&self, heads: [usize; 2]) -> Option<&Invariant> {
        let (ours, theirs) = self.numbered(Side::Before, heads[0]).zip(self.numbered(Side::After, heads[1]))?;
        (ours.1 == theirs.1).then_some(ours.0)
    }
}

/// What exec is at the head.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exec {
    AsOnEntry,
    /// Some of the lanes that entered.
    Narrower,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Region {
    /// The lanes that run this iteration.
    Active,
    /// Those that entered the loop and have left it.
    Left,
    /// Those that did not enter.
    Outside,
}

pub const REGIONS: [Region; 3] = [Region::Active, Region::Left, Region::Outside];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Carry {
    pub side: Side,
    pub location: Location,
    /// For each region. A scalar has only the first.
    pub values: [Value; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    Scalar(Word),
    /// A cell with a value for each lane, which is in a vector register or else in a virtual scalar one.
    Vector(Cell, bool),
    /// A bit for each lane. Wave32 has no high word.
    Mask(Word, Option<Word>),
}

/// A scalar cell, or the one lane of a vector cell that an SGPR is spilled to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Word {
    pub cell: Cell,
    pub lane: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// What it held before the loop.
    Kept,
    Bit(bool),
    /// A term that is the same in every iteration.
    Fixed(Id),
    /// The same as all else of this class, region and width.
    Shared {
        class: u16,
        is_uniform: bool,
    },
    /// Nothing is known.
    Own,
}

impl Word {
    pub fn read<'d>(self, domain: &'d dyn Domain, cells: &Cells) -> Val<'d> {
        match self.lane {
            None => cells.get(domain, self.cell, Lanes::One),
            Some(lane) => cells.get(domain, self.cell, Lanes::Each).at_lane(Val::constant(domain, 32, lane.into())),
        }
    }
}

impl Location {
    pub fn read<'d>(self, domain: &'d dyn Domain, cells: &Cells) -> Val<'d> {
        match self {
            Location::Scalar(word) => word.read(domain, cells),
            Location::Vector(cell, is_vector) => {
                cells.get(domain, cell, if is_vector { Lanes::Each } else { Lanes::One })
            }
            Location::Mask(..) => join(&Vec::from_iter(self.words().map(|word| word.read(domain, cells)))).mask_bit(),
        }
    }

    pub fn words(self) -> impl Iterator<Item = Word> {
        let words = match self {
            Location::Scalar(word) => [Some(word), None],
            Location::Vector(cell, _) => [Some(Word { cell, lane: None }), None],
            Location::Mask(low, high) => [Some(low), high],
        };
        words.into_iter().flatten()
    }

    pub fn regions(self) -> &'static [Region] {
        if matches!(self, Location::Scalar(_)) { &REGIONS[..1] } else { &REGIONS }
    }
}

pub fn exec_of<'d>(domain: &'d dyn Domain, cells: &Cells) -> Val<'d> {
    let dword = |dword| cells.get(domain, Cell { holder: Holder::File(RegFile::Exec), dword }, Lanes::One);
    join(&Vec::from_iter((0..domain.wave_size() as u16 / 32).map(dword))).mask_bit()
}

/// Whether `term` is computed from the function's entry state alone. Loads, events and undefined values have one name in
/// all iterations, and not one value. A free sign of zero may stay, as each lane leaves the loop only once.
pub fn is_fixed(terms: &Terms, term: Id) -> bool {
    let may_change = |id: &Id| match terms.term(*id).head {
        graph::Head::Input(input) => matches!(input, Input::Carried { .. } | Input::Undefined { .. }),
        graph::Head::Op(op) => op.is_memory() || matches!(op, Op::Load(_) | Op::Fresh { .. } | Op::Opaque { .. }),
        graph::Head::Constant(_) => false,
    };
    !terms.cone([term]).iter().any(may_change)
}

impl Invariant {
    /// The terms that the lanes which have left keep in the input.
    pub(crate) fn fixed_terms(&self) -> impl Iterator<Item = Id> {
        let values = self.carries.iter().filter(|carry| carry.side == Side::Before).flat_map(|carry| carry.values);
        values.filter_map(|value| if let Value::Fixed(term) = value { Some(term) } else { None })
    }

    /// The lanes of each region, in a state `now` of a loop that was entered in the state `entry`.
    pub fn regions<'d>(&self, domain: &'d dyn Domain, entry: &Cells, now: &Cells) -> [Val<'d>; 3] {
        self.regions_of(exec_of(domain, entry), exec_of(domain, now))
    }

    fn regions_of<'d>(&self, entered: Val<'d>, active: Val<'d>) -> [Val<'d>; 3] {
        let inside = if self.exec == Exec::Any { entered.lit(1) } else { entered };
        [active, inside & !active, !inside]
    }

    /// Whether the class is one value for the wave.
    fn is_scalar_class(&self, class: Value) -> bool {
        let is_scalar = |carry: &Carry| carry.values[0] == class && matches!(carry.location, Location::Scalar(_));
        matches!(class, Value::Shared { is_uniform: true, .. }) || self.carries.iter().any(is_scalar)
    }

    /// The state at the head of a loop that is entered with `entry`. A loop without an invariant stays as it is.
    pub(crate) fn head<'d>(
        all: &Invariants,
        side: Side,
        head: usize,
        domain: &'d dyn Domain,
        entry: &Cells,
    ) -> Head<'d> {
        let Some((invariant, number)) = all.numbered(side, head) else {
            return Head { values: Vec::new(), spaces: Vec::new() };
        };
        let variable = |kind: u32, index: u32, region: Region, width, vector| {
            Val::input(
                domain,
                width,
                Input::Carried {
                    key: u64::from(number) << 22 | u64::from(kind << 20 | index << 2 | region as u32),
                    vector,
                },
            )
        };
        let (entered, some) = (exec_of(domain, entry), || variable(0, 0, Region::Active, 1, true));
        let active = match invariant.exec {
            Exec::AsOnEntry => entered,
            Exec::Narrower => entered & some(),
            Exec::Any => some(),
        };
        let exec = split(active.ballot()).into_iter().zip(0..).filter(|_| invariant.exec != Exec::AsOnEntry);
        let mut values: Vec<_> =
            exec.map(|(half, dword)| (Cell { holder: Holder::File(RegFile::Exec), dword }, Lanes::One, half)).collect();
        let [active, _, outside] = invariant.regions_of(entered, active);
        for (carry, index) in invariant.carries.iter().zip(0..).filter(|(carry, _)| carry.side == side) {
            let (kept, is_scalar) = (carry.location.read(domain, entry), matches!(carry.location, Location::Scalar(_)));
            let value = |region: Region| match carry.values[region as usize] {
                Value::Kept => kept,
                Value::Bit(bit) => kept.lit(bit.into()),
                Value::Fixed(term) => Val::of(domain, term),
                shared @ Value::Shared { class, .. } => variable(
                    1,
                    class.into(),
                    region,
                    kept.width(),
                    region != Region::Active || !invariant.is_scalar_class(shared),
                ),
                Value::Own => variable(2, index, region, kept.width(), !is_scalar),
            };
            let each =
                || outside.select(value(Region::Outside), active.select(value(Region::Active), value(Region::Left)));
            let pieces = match carry.location {
                Location::Scalar(_) => vec![value(Region::Active)],
                Location::Vector(cell, is_vector) => {
                    values.push((cell, if is_vector { Lanes::Each } else { Lanes::One }, each()));
                    continue;
                }
                Location::Mask(..) => split(each().ballot()).into_vec(),
            };
            for (Word { cell, lane }, piece) in carry.location.words().zip(pieces) {
                let so_far = || {
                    values
                        .iter()
                        .rev()
                        .find(|(set, ..)| *set == cell)
                        .map_or_else(|| entry.get(domain, cell, Lanes::Each), |set| set.2)
                };
                let is_it = |lane: u8| Val::lane(domain).trunc(domain.wave_size().ilog2()).eq(u64::from(lane));
                values.push(lane.map_or((cell, Lanes::One, piece), |lane| {
                    (cell, Lanes::Each, is_it(lane).select(piece, so_far()))
                }));
            }
        }
        Head { values, spaces: invariant.spaces.clone() }
    }
}

/// A location's value in one region, where the invariant is checked.
#[derive(Clone, Copy)]
struct Member<'d> {
    side: Side,
    is_scalar: bool,
    lanes: Val<'d>,
    value: Val<'d>,
}

impl<'d> Obligations<'d> {
    /// Adds the goals under which `invariant` describes the registers at `events`, which enter or go round its loops.
    pub(crate) fn invariant(&mut self, runs: &Runs<'_, 'd>, invariant: &Invariant, events: [&Event<'d>; 2]) {
        let (domain, said): (&'d dyn Domain, _) = (self.graph, self.say_something);
        let mut classes = std::collections::BTreeMap::<_, Vec<Member<'d>>>::new();
        let mut is_sound = invariant.carries.len() < 1 << 18;
        for (side, event) in [Side::Before, Side::After].into_iter().zip(events) {
            let entry = runs.of(side).entered_with.get(&invariant.heads[side as usize]);
            let (entry, now) = entry.zip(event.registers.as_ref()).expect("a loop is entered before it goes round");
            let regions = invariant.regions(domain, entry, now);
            let may_be_poison = regions.iter().any(|lanes| self.graph.terms().has(lanes.id(), Traits::POISON));
            self.assumes.extend((side == Side::Before && may_be_poison).then_some(Assumption::NoBranchOnPoison));
            let carries = || invariant.carries.iter().filter(|carry| carry.side == side);
            for carry in carries() {
                let (kept, value) =
                    (carry.location.read(domain, entry), carry.location.read(domain, now).assuming(event.path));
                let is_scalar = matches!(carry.location, Location::Scalar(_));
                is_sound &= !is_scalar || domain.is_uniform(value.id());
                for &region in carry.location.regions() {
                    let lanes = if is_scalar { event.path.lit(1) } else { regions[region as usize] };
                    match carry.values[region as usize] {
                        Value::Kept => self.holds(side, event, lanes, value, kept),
                        Value::Bit(bit) => self.holds(side, event, lanes, value, value.lit(bit.into())),
                        Value::Fixed(term) => {
                            is_sound &= region == Region::Left && is_fixed(&self.graph.terms(), term);
                            self.holds(side, event, lanes, value, Val::of(domain, term));
                        }
                        Value::Shared { class, is_uniform } => {
                            is_sound &= !is_uniform
                                || region != Region::Active
                                || domain.is_uniform(value.assuming(lanes).id());
                            let is_same_class = |other: Value| matches!(other, Value::Shared { class: own, is_uniform: theirs } if own == class && theirs != is_uniform);
                            is_sound &= region != Region::Active
                                || !invariant.carries.iter().any(|other| is_same_class(other.values[0]));
                            classes.entry((class, region, value.width())).or_default().push(Member {
                                side,
                                is_scalar,
                                lanes,
                                value,
                            });
                        }
                        Value::Own => {}
                    }
                }
            }
            let Some(assumed) = &event.assumed else { continue };
            let (entered, active) = (exec_of(domain, entry), regions[0]);
            match invariant.exec {
                Exec::AsOnEntry => self.holds(side, event, entered.lit(1), active, entered),
                Exec::Narrower => self.holds(side, event, active, entered, entered.lit(1)),
                Exec::Any => {}
            }
            is_sound &= event.stored.iter().all(|space| invariant.spaces.contains(space));
            let words: Vec<Word> = carries().flat_map(|carry| carry.location.words()).collect();
            for (cell, lanes) in now.changed_since(assumed) {
                let own = || words.iter().filter(|word| word.cell == cell);
                let is_covered = match cell.holder {
                    Holder::Epoch(space) => invariant.spaces.contains(&space),
                    Holder::File(RegFile::Exec) if u32::from(cell.dword) * 32 < domain.wave_size() => true,
                    _ => own().any(|word| word.lane.is_none()),
                };
                if !is_covered {
                    let lane = Val::lane(domain).trunc(domain.wave_size().ilog2());
                    let others = own()
                        .flat_map(|word| word.lane)
                        .fold(entered.lit(1), |others, own| others & lane.ne(u64::from(own)));
                    self.holds(side, event, others, now.get(domain, cell, lanes), assumed.get(domain, cell, lanes));
                }
            }
        }
        for (&(class, region, width), members) in &classes {
            // One scalar makes the class uniform at every width.
            let is_alone = || classes.keys().all(|other| (other.0, other.1) != (class, region) || other.2 == width);
            is_sound &= members.iter().all(|member| !member.is_scalar) || is_alone();
            is_sound &= self.are_equal(members, events);
        }
        if !is_sound {
            self.object(Outcome::because(Verdict::Unknown, "a loop without an invariant"));
        }
        self.say_something = said;
    }

    /// Requires `value` of one function to be `assumed` in `lanes`, where `event` happens. What follows takes that for the
    /// value, so the input may not owe this to its being undefined.
    fn holds(&mut self, side: Side, event: &Event<'d>, lanes: Val<'d>, value: Val<'d>, assumed: Val<'d>) {
        self.agree(side, event, lanes, [value, assumed], Traits::CHOICE | Traits::POISON);
    }

    /// Requires two values of one function to be equal. If the second has one of `doubts`, the input has no choice in that.
    fn agree(&mut self, side: Side, event: &Event<'d>, lanes: Val<'d>, values: [Val<'d>; 2], doubts: Traits) {
        let [a, b] = values.map(|value| value.assuming(event.path).assuming(lanes));
        let holds = (!lanes | !event.path | a.eq(b)).id();
        let may_choose = side == Side::Before && !self.graph.terms().has(b.id(), doubts);
        if may_choose {
            // Poison in one field would excuse the others.
            let holds = without_poison(&mut self.graph.terms_mut(), holds);
            self.push(TRUE, holds, TRUE);
        } else {
            self.push(TRUE, TRUE, holds);
        }
    }

    /// Each member has to equal one of the output. The input's undefined values may then be whatever that is.
    fn are_equal(&mut self, members: &[Member<'d>], events: [&Event<'d>; 2]) -> bool {
        let outputs = || members.iter().filter(|member| member.side == Side::After);
        let Some(model) = outputs().find(|member| member.is_scalar).or(outputs().next()) else { return false };
        let first_scalar = members.iter().find(|member| member.is_scalar);
        for member in members {
            let [own, theirs] = [member, model].map(|it| it.value.assuming(member.lanes).id());
            let freedoms = if own == theirs { Traits::CHOICE } else { Traits::CHOICE | Traits::POISON };
            self.carries_freedom |= member.side == Side::Before && self.graph.terms().has(own, freedoms);
            match member.side {
                Side::After => self.holds(Side::After, events[1], member.lanes, member.value, model.value),
                Side::Before if member.is_scalar && !model.is_scalar => {
                    // With no lane on, nothing else would tie two scalars together.
                    let first = first_scalar.expect("it is one").value;
                    self.agree(Side::Before, events[0], member.lanes, [member.value, first], Traits::POISON);
                    self.value(events[0].active.id(), member.value.id(), model.value.id());
                    // The class is taken to be uniform, and a scalar that is undefined or poison equals anything.
                    if self.graph.terms().has(member.value.id(), Traits::CHOICE | Traits::POISON) {
                        let (vector, first) = (model.value.assuming(model.lanes), model.lanes.ballot().first_lane());
                        self.holds(Side::After, events[1], model.lanes, vector, vector.at_lane(first));
                    }
                }
                Side::Before => self.value(member.lanes.id(), member.value.id(), model.value.id()),
            }
        }
        true
    }
}
