//! The domain of actual numbers, which makes the machine an interpreter.

mod arena;
mod bits;
mod matrix;
mod memory;
mod scalar;
mod state;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::BuildHasher;

use arena::Arena;
pub use bits::Bits;
pub use memory::{Byte, Location};
use rustc_hash::{FxBuildHasher, FxHashSet};
pub use scalar::evaluate;
pub use state::{Elements, EntryState, Fill, Variable};

use crate::value::{Domain, Id, Input, Op, Space, ones};

/// The registers whose high halves say which flat addresses are not global. No aperture starts at 0.
pub const APERTURES: [(&str, Space); 2] = [("src_shared_base", Space::Local), ("src_private_base", Space::Private)];

/// The values of one run from one entry state.
pub struct Concrete<'s> {
    state: &'s EntryState,
    wave_size: u32,
    free_is_unknown: bool,
    /// Bits that LLVM leaves unspecified beside a result count as not modelled.
    pub doubts_padding: bool,
    /// So do the sign and payload of a NaN that arithmetic gives.
    pub doubts_payloads: bool,
    /// No mask or shift makes a bit of poison defined.
    pub spreads_poison: bool,
    /// The bytes that others do not change.
    pub constant: FxHashSet<Location>,
    /// The addresses in scratch memory that start undefined.
    pub undefined: Vec<std::ops::Range<u64>>,
    arena: RefCell<Arena>,
    memory: RefCell<memory::Stores>,
}

impl<'s> Concrete<'s> {
    pub fn new(state: &'s EntryState, wave_size: u32) -> Concrete<'s> {
        let (constant, undefined, arena, memory) = Default::default();
        Concrete {
            state,
            wave_size,
            free_is_unknown: false,
            doubts_padding: false,
            doubts_payloads: false,
            spreads_poison: false,
            constant,
            undefined,
            arena,
            memory,
        }
    }

    /// A domain in which a branch on a free choice goes both ways, as a run of the input function needs.
    pub fn keeping_choices_open(state: &'s EntryState, wave_size: u32) -> Concrete<'s> {
        Concrete { free_is_unknown: true, ..Concrete::new(state, wave_size) }
    }

    pub fn at(&self, value: Id, lane: u32) -> Bits {
        self.arena.borrow().at(value, lane)
    }

    /// The variables of the entry state that have been read so far, with their widths.
    pub fn variables(&self) -> Vec<(Variable, u32)> {
        self.arena.borrow().read.clone()
    }

    /// What the set `stores` leaves in memory, in the order of addresses.
    pub fn written(&self, stores: Id) -> BTreeMap<Location, Byte> {
        self.memory.borrow().written(stores).collect()
    }

    /// Whether it is in doubt where the set `stores` has written.
    pub fn is_in_doubt(&self, stores: Id) -> bool {
        let doubt = self.memory.borrow().set(stores).doubt;
        self.memory.borrow().is_spent() || doubt.opaque != 0 || (doubt.free != 0 && self.free_is_unknown)
    }

    /// The byte at `location` in `epoch`, given the last that was stored there.
    pub fn held(&self, location: Location, epoch: u64, stored: Option<Byte>) -> Bits {
        let is_changed =
            |since| epoch != since && location.space != Space::Private && !self.constant.contains(&location);
        match (self.state.others, stored) {
            (Some(seed), _) if is_changed(stored.map_or(0, |byte| byte.epoch)) => {
                Bits::exact(state::noise(seed ^ epoch, location).into())
            }
            (_, Some(byte)) => byte.bits,
            (_, None) => {
                let is_undefined =
                    location.space == Space::Private && self.undefined.iter().any(|it| it.contains(&location.address));
                Bits { free: if is_undefined { 0xff } else { 0 }, ..Bits::exact(self.state.byte(location).into()) }
            }
        }
    }

    /// Byte `index` of what `lane` accesses at `address`.
    pub fn locate(&self, space: Space, lane: u32, address: u64, index: u32) -> Location {
        let is_in = |(name, _): &(&str, Space)| {
            let aperture = self.state.get(Variable::Input(Input::Named { name: (*name).into(), dword: 1 }), 32, 0);
            aperture != 0 && aperture == address >> 32
        };
        let space = if space == Space::Flat {
            APERTURES.into_iter().find(is_in).map_or(Space::Global, |found| found.1)
        } else {
            space
        };
        Location::new(space, lane, address, index)
    }

    fn variable(&self, width: u32, variable: Variable) -> Id {
        let mut arena = self.arena.borrow_mut();
        arena.read.push((variable, width));
        let free = if matches!(variable, Variable::Input(Input::Undefined { .. })) { ones(width) } else { 0 };
        let lanes = if variable.is_vector() { self.wave_size } else { 1 };
        let is_padding = matches!(variable, Variable::Input(Input::Undefined { is_padding: true, .. }));
        let opaque = if is_padding && self.doubts_padding { free } else { 0 };
        let given = self.state.values.get(&variable).map_or(&[][..], Vec::as_slice);
        let first = self.state.get(variable, width, 0);
        arena.push(width, if given.len() > 1 { lanes } else { 1 }, |_, lane| Bits {
            free,
            opaque,
            ..Bits::exact(given.get(lane as usize).map_or(first, |value| value & ones(width)))
        })
    }
}

impl Domain for Concrete<'_> {
    fn wave_size(&self) -> u32 {
        self.wave_size
    }

    fn constant(&self, width: u32, bits: u64) -> Id {
        self.arena.borrow_mut().uniform(width, Bits::exact(bits))
    }

    fn input(&self, width: u32, input: Input) -> Id {
        self.variable(width, Variable::Input(input))
    }

    fn apply(&self, op: Op, width: u32, args: &[Id]) -> Id {
        if let Op::Fresh { result, vector } = op {
            let event = self.at(args[0], 0).value as u32;
            return self.variable(width, Variable::Fresh { event, result, vector });
        }
        let (arena, wave) = (&mut *self.arena.borrow_mut(), self.wave_size);
        let lanes = args.iter().map(|&arg| arena.lanes(arg).len() as u32).max().unwrap_or(1);
        let unknown = |hash: u64| Bits { value: hash.rotate_left(23) & ones(width), free: 0, opaque: ones(width) };
        if let Op::Opaque { name, result, .. } = op
            && let Some(lanes) = matrix::Product::named(&name).and_then(|it| it.dword(arena, args, result.into()))
        {
            return arena.push(width, wave, |_, lane| lanes[lane as usize]);
        }
        match op {
            Op::Ite if matches!(arena.lanes(args[0]), [test] if test.is_exact()) => {
                args[2 - arena.at(args[0], 0).value as usize]
            }
            Op::Lane => arena.push(width, wave, |_, lane| Bits::exact(lane.into())),
            Op::MaskBit => {
                let is_alike = lanes == 1 && [0, ones(wave)].map(Bits::exact).contains(&arena.at(args[0], 0));
                let lanes = if is_alike { 1 } else { wave };
                arena.push(1, lanes, |arena, lane| arena.at(args[0], lane).map(|mask| mask >> lane & 1))
            }
            Op::Ballot if lanes == 1 => {
                arena.push(width, 1, |arena, _| arena.at(args[0], 0).map(|bit| bit * ones(wave)))
            }
            Op::Ballot => arena.push(width, 1, |arena, _| {
                (0..wave).map(|lane| arena.at(args[0], lane).map(|bit| bit << lane)).fold(Bits::exact(0), Bits::union)
            }),
            Op::AtLane => arena.push(width, arena.lanes(args[1]).len() as u32, |arena, lane| {
                let index = arena.at(args[1], lane);
                arena.at(args[0], index.value as u32 % wave).doubted_by(index, width)
            }),
            // The values are arbitrary, but equal arguments give equal ones, as a real function's would.
            Op::Uninterpreted(name) => arena.push(width, lanes, |arena, lane| {
                let hash = |hash: u64, &arg: &Id| FxBuildHasher.hash_one((hash, arena.at(arg, lane).value));
                let result = unknown(args.iter().fold(FxBuildHasher.hash_one(name.as_str()), hash));
                args.iter().fold(result, |result, &arg| result.doubted_by(arena.at(arg, lane), width))
            }),
            Op::Opaque { name, result, .. } => arena.push(width, 1, |arena, _| {
                let defined = args.iter().flat_map(|&arg| arena.lanes(arg)).map(|bits| bits.value & !bits.free);
                unknown(defined.fold(FxBuildHasher.hash_one((name.as_str(), result)), |hash, value| {
                    FxBuildHasher.hash_one((hash, value))
                }))
            }),
            Op::Store(_) | Op::Join => {
                let id = arena.push(width, 1, |_, _| Bits::exact(0));
                match op {
                    Op::Store(space) => {
                        self.memory.borrow_mut().store(arena, id, args, wave, |lane, address, index| {
                            self.locate(space, lane, address, index)
                        })
                    }
                    _ => self.memory.borrow_mut().join(id, args),
                }
                id
            }
            Op::Load(space) => {
                let memory = self.memory.borrow();
                let seen = memory.set(args[0]);
                let is_for_all = lanes == 1 && matches!(space, Space::Global | Space::Local) && {
                    let address = arena.at(args[1], 0).value;
                    (0..width / 8).all(|index| !memory.is_written(Location::new(space, 0, address, index)))
                };
                arena.push(width, if is_for_all { 1 } else { wave }, |arena, lane| {
                    let (address, epoch) = (arena.at(args[1], lane), arena.at(args[2], lane));
                    let bytes = (0..width / 8).map(|index| {
                        let location = self.locate(space, lane, address.value, index);
                        let stored = memory.byte(seen, location, lane);
                        let mut byte = self.held(location, epoch.value, stored.map(|(byte, _)| byte));
                        // Nothing orders this load against another lane's store.
                        if stored.is_some_and(|(byte, is_own)| byte.epoch == epoch.value && !is_own) {
                            byte.opaque = 0xff;
                        }
                        byte.map(|bits| bits << (8 * index))
                    });
                    let loaded = bytes.fold(Bits::exact(0), Bits::union).doubted_by(address.union(epoch), width);
                    loaded.doubted_by(seen.doubt, width)
                })
            }
            _ if self.spreads_poison && (arena.has_poison || op == Op::Poison) => {
                arena.spreading_poison(op, width, args)
            }
            _ => arena.lanewise(op, width, args, self.doubts_payloads),
        }
    }

    fn width(&self, value: Id) -> u32 {
        self.arena.borrow().width(value)
    }

    fn known(&self, value: Id) -> Option<u64> {
        match self.arena.borrow().lanes(value) {
            [bits] if bits.opaque == 0 && (bits.free == 0 || !self.free_is_unknown) => Some(bits.value),
            _ => None,
        }
    }

    fn is_uniform(&self, value: Id) -> bool {
        self.arena.borrow().lanes(value).len() == 1
    }

    fn distance(&self, a: Id, b: Id) -> Option<u64> {
        let arena = self.arena.borrow();
        let at = |lane| {
            let (x, y) = (arena.at(a, lane), arena.at(b, lane));
            (x.is_exact() && y.is_exact()).then_some(x.value.wrapping_sub(y.value) & ones(arena.width(a)))
        };
        at(0).filter(|&first| (1..self.wave_size).all(|lane| at(lane) == Some(first)))
    }

    fn is_full(&self) -> bool {
        self.arena.borrow().is_full() || self.memory.borrow().is_spent()
    }

    fn assuming(&self, _condition: Id, value: Id) -> Id {
        value
    }
}
