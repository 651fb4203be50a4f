//! Entry states like those of a real dispatch. A kernel gets past its bounds checks and out of its loops only on these.
//!
//! What each argument is, is guessed from how the terms use it.

use std::collections::BTreeMap;

use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::abi;
use waveproof_isa::concrete::{Elements, EntryState, Fill, Location, Variable, evaluate};
use waveproof_isa::decode::is_matrix_product;
use waveproof_isa::value::{FloatOp, Id, Input, Op, Space, ones};
use waveproof_machine::{BUFFER_ADDRESS, BUFFER_ELEMENT};
use waveproof_mir::{Function, PhysReg, RegFile};
use waveproof_smt::graph::{Head, Term, Terms};

/// A function with fewer terms and no arguments in memory is served well enough by corner cases.
const LARGE_TERMS: usize = 1000;
/// How deep the term of an argument's address may be.
const ADDRESS_DEPTH: u32 = 8;
const COUNTS: [u64; 12] = [1, 2, 3, 5, 8, 16, 17, 32, 40, 64, 100, 200];
/// How many neighbours among those one state draws from.
const SPREAD: usize = 4;
const STRIDES: std::ops::Range<u64> = 256..1 << 28;
/// Of a structured buffer. Any offset that an instruction holds lies within an element.
const ELEMENT_BYTES: u64 = 0x2000;
/// The last dword of a descriptor that every target takes for a plain buffer.
pub(crate) const PLAIN_FORMAT: u64 = 0x3101_6fac;
/// Where the packed work-item ID has y.
const Y_SHIFT: u8 = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Count,
    Float,
    /// The low dword of a double.
    Fraction,
    PointerLow,
    PointerHigh(Elements),
    /// The second dword of a buffer descriptor, and whether the buffer has elements.
    BufferHigh(bool),
    Fixed(u64),
    GroupId,
    /// A vector. The number is its dimension.
    ItemId(u16),
}

pub(crate) struct Dispatch {
    registers: Vec<(Input, Role)>,
    /// The address, size and role of each argument in memory.
    loaded: Vec<(Id, u32, Role)>,
    /// The terms that those addresses are made of.
    addresses: FxHashMap<Id, Term>,
    /// What the arrays hold that are no indices, and LDS.
    data: Elements,
    /// A large number by which the code steps towards a count, or 0.
    stride: u64,
    has_packed_y: bool,
    wave_size: u32,
}

impl Dispatch {
    /// `None` if the terms do not look like a kernel's.
    pub fn of(terms: &Terms) -> Option<Dispatch> {
        let (mut addresses, mut roles) = (FxHashMap::default(), FxHashMap::default());
        let (indices, data) = (bases_of_indices(terms), usual_elements(terms));
        for (id, term) in terms.all() {
            let is_argument = match term.head {
                Head::Input(Input::Reg { file, .. }) => matches!(file, RegFile::Sgpr | RegFile::Vgpr | RegFile::Ttmp),
                Head::Op(Op::Load(Space::Global)) => {
                    terms.is_uniform(id) && copy_address(terms, term.args[1], ADDRESS_DEPTH, &mut addresses)
                }
                _ => false,
            };
            let mut mark = |id, role| {
                let known = roles.get_mut(&id).filter(|known| **known != Role::Float);
                known.into_iter().for_each(|known| *known = role);
            };
            match (term.head, &term.args[..]) {
                (Head::Op(Op::Concat), &[high, _]) if term.width == 64 && terms.width(high) == 32 => {
                    for addend in addends(terms, high, ADDRESS_DEPTH) {
                        let elements = if indices.contains(&addend) { Elements::SmallIntegers } else { data };
                        mark(addend, Role::PointerHigh(elements))
                    }
                }
                (Head::Op(Op::Float(op)), args) if !matches!(op, FloatOp::FromInt { .. }) => {
                    for &arg in args {
                        mark(whole(terms, arg), Role::Float);
                        if let Some([_, low, _]) = terms.args_of(Op::Concat, arg).filter(|_| terms.width(arg) == 64) {
                            mark(low, Role::Fraction);
                        }
                    }
                }
                _ => {}
            }
            roles.extend(is_argument.then_some((id, Role::Count)));
        }
        let descriptors = Vec::from_iter(descriptor_roles(terms).filter(|(id, _)| roles.contains_key(id)));
        roles.extend(descriptors.iter().copied());
        let step = |(_, term): (Id, &Term)| {
            let (Head::Op(Op::Slt | Op::Ult), &[a, b]) = (term.head, &term.args[..]) else { return None };
            let counter = [(a, b), (b, a)].into_iter().find(|(_, count)| roles.get(count) == Some(&Role::Count))?.0;
            terms.args_of(Op::Add, counter)?[..2].iter().find_map(|&addend| terms.known(addend))
        };
        let stride = terms.all().filter_map(step).filter(|step| STRIDES.contains(step)).min().unwrap_or(0);
        let (mut registers, mut loaded, mut roles) = (Vec::new(), Vec::new(), Vec::from_iter(roles));
        roles.sort_unstable_by_key(|(id, _)| *id);
        for (id, role) in roles {
            match terms.term(id) {
                Term { head: Head::Input(input), .. } => registers.push((*input, role)),
                load => loaded.push((load.args[1], load.width / 8, role)),
            }
        }
        registers.sort_unstable_by_key(|(input, _)| *input);
        for index in 1..registers.len() {
            if let [(Input::Reg { file, dword }, low), (next, Role::PointerHigh(_))] = &mut registers[index - 1..=index]
                && *next == (Input::Reg { file: *file, dword: *dword + 1 })
            {
                *low = Role::PointerLow;
            }
        }
        find_ids(&mut registers);
        let is_y = |term: &Term| {
            term.head == Head::Op(Op::Extract(Y_SHIFT))
                && terms.term(term.args[0]).head == Head::Input(Input::Reg { file: RegFile::Vgpr, dword: 0 })
        };
        (!loaded.is_empty() || !descriptors.is_empty() || terms.len() > LARGE_TERMS).then(|| Dispatch {
            registers,
            loaded,
            addresses,
            data,
            stride,
            has_packed_y: terms.all().any(|(_, term)| is_y(term)),
            wave_size: terms.wave_size,
        })
    }

    /// Takes the registers of the IDs from the header of `kernel`, if that names them.
    pub fn follow_header(&mut self, kernel: &Function) {
        if let Some(x) = abi::preloaded(kernel, "workItemIDX") {
            let y = abi::preloaded(kernel, "workItemIDY");
            self.has_packed_y &= y == Some(x);
            self.registers.retain(|(_, role)| !matches!(role, Role::ItemId(1..)) || y.is_some_and(|y| y != x));
        }
        let names = ["workGroupIDX", "workGroupIDY", "workGroupIDZ"];
        let named = Vec::from_iter(names.into_iter().filter_map(|name| abi::preloaded(kernel, name)));
        for (input, role) in self.registers.iter_mut().filter(|_| !named.is_empty()) {
            match (*input, *role) {
                (Input::Reg { file, dword }, _) if named.contains(&PhysReg::tuple(file, dword, 1)) => {
                    *role = Role::GroupId
                }
                (Input::Reg { file: RegFile::Sgpr, .. }, Role::GroupId) => *role = Role::Count,
                _ => {}
            }
        }
    }

    /// Overwrites the arguments and the memory of `state`.
    pub fn arrange(&self, state: &mut EntryState, rng: &mut SmallRng) {
        let mut seeds = std::iter::repeat_with(|| rng.random());
        let seed = seeds.find(|&seed| Elements::of(seed, 0) == self.data).expect("they never end");
        (state.memory, state.others) = (Fill::Arrays(seed), None);
        if rng.random_ratio(3, 4) {
            state.set(Input::Exec, [ones(self.wave_size)]);
        }
        let has_y = self.has_packed_y || self.registers.iter().any(|(_, role)| *role == Role::ItemId(1));
        let row = if has_y { 16 } else { 1 << Y_SHIFT };
        let first_item = if rng.random_ratio(1, 4) { u64::from(self.wave_size) } else { 0 };
        let strides = if rng.random_ratio(1, 3) { rng.random_range(1..4) } else { 0 };
        let mut stretches = (1..0x80).map(|array| array << 8);
        // Nested loops need all counts small, and a tiled one all large.
        let first = rng.random_range(0..=COUNTS.len() - SPREAD);
        let mut draw = |role| match role {
            Role::Count => {
                strides * self.stride + COUNTS[first..][..SPREAD].choose(rng).expect("the list is not empty")
            }
            Role::Float => rng.random::<u64>() & 0x81ff_ffff | 0x3e00_0000,
            Role::Fraction => rng.random::<u64>() & ones(32),
            Role::PointerLow => rng.random_range(0..4) << 12,
            Role::PointerHigh(elements) => {
                let is_spoiled = elements != Elements::WholeHalves && rng.random_ratio(1, 5);
                let wanted = if is_spoiled { Elements::Noise } else { elements };
                stretches.find(|&stretch| Elements::of(seed, stretch) == wanted).unwrap_or(0)
            }
            Role::BufferHigh(has_elements) => {
                stretches.next().unwrap_or(0) | (u64::from(has_elements) * ELEMENT_BYTES) << 16
            }
            Role::Fixed(value) => value,
            Role::GroupId | Role::ItemId(_) => u64::from(rng.random_ratio(1, 4)),
        };
        for &(input, role) in &self.registers {
            let (value, items) = (draw(role), (0..u64::from(self.wave_size)).map(|lane| first_item + lane));
            let y_factor = u64::from(self.has_packed_y) << Y_SHIFT;
            let lanes = match role {
                Role::ItemId(0) => items.map(|item| item % row + item / row * y_factor).collect(),
                Role::ItemId(_) => items.map(|item| item / row).collect(),
                Role::PointerLow if input.is_vector() => items.map(|item| value + 64 * item).collect(),
                _ => vec![value],
            };
            state.set(input, lanes);
        }
        let placed =
            self.loaded.iter().filter_map(|&(address, bytes, role)| Some((self.value(address, state)?, (bytes, role))));
        let placed = BTreeMap::from_iter(placed);
        for (&address, &(bytes, role)) in &placed {
            let is_pointer = matches!(placed.get(&address.wrapping_add(4)), Some((_, Role::PointerHigh(_))));
            let role = if is_pointer { Role::PointerLow } else { role };
            let value = (0..bytes).zip(draw(role).to_le_bytes());
            state.bytes.extend(value.map(|(index, byte)| (Location::new(Space::Global, 0, address, index), byte)));
        }
    }

    fn value(&self, id: Id, state: &EntryState) -> Option<u64> {
        let term = &self.addresses[&id];
        match term.head {
            Head::Constant(bits) => Some(bits),
            Head::Input(input) => Some(state.get(Variable::Input(input), term.width, 0)),
            Head::Op(op) => {
                let mut args = [0; 3];
                for (value, &arg) in args.iter_mut().zip(&term.args) {
                    *value = self.value(arg, state)?;
                }
                evaluate(op, term.width, self.addresses[term.args.first()?].width, args)
            }
        }
    }
}

/// What makes each buffer descriptor one without a limit or a swizzle.
fn descriptor_roles(terms: &Terms) -> impl Iterator<Item = (Id, Role)> {
    let calls = |name: &str| {
        let call = Head::Op(Op::Uninterpreted(name.into()));
        terms.all().filter(move |(_, term)| term.head == call)
    };
    let with_elements = FxHashSet::from_iter(calls(BUFFER_ELEMENT).map(|(_, term)| term.args[1]));
    calls(BUFFER_ADDRESS).flat_map(move |(_, term)| {
        let high = Role::BufferHigh(with_elements.contains(&term.args[1]));
        term.args.iter().copied().zip([Role::PointerLow, high, Role::Fixed(ones(32)), Role::Fixed(PLAIN_FORMAT)])
    })
}

fn usual_elements(terms: &Terms) -> Elements {
    let has = |test: fn(Op) -> bool| terms.all().any(|(id, _)| terms.is(id, test));
    if has(|op| matches!(op, Op::Opaque { name, .. } if is_matrix_product(name))) {
        Elements::WholeHalves
    } else if has(|op| matches!(op, Op::Float(_))) {
        Elements::Floats
    } else {
        Elements::SmallIntegers
    }
}

/// The terms in the addresses of those loads whose values lead to further addresses, or are compared as integers.
fn bases_of_indices(terms: &Terms) -> FxHashSet<Id> {
    let (mut steering, mut bases) = (FxHashSet::default(), FxHashSet::default());
    for (id, term) in Vec::from_iter(terms.all()).into_iter().rev() {
        match term.head {
            Head::Op(Op::Load(_)) => {
                bases.extend(steering.contains(&id).then_some(term.args[1]));
                steering.insert(term.args[1]);
            }
            Head::Op(Op::Store(_)) => steering.extend([term.args[2]]),
            Head::Op(Op::Float(_) | Op::Join) => {}
            Head::Op(op) => {
                if steering.contains(&id) || matches!(op, Op::Slt | Op::Ult) {
                    steering.extend(&term.args);
                }
                if bases.contains(&id) {
                    bases.extend(&term.args);
                }
            }
            _ => {}
        }
    }
    bases
}

/// Copies the terms under `id`, and says whether it is a shallow computation on inputs.
fn copy_address(terms: &Terms, id: Id, depth: u32, copies: &mut FxHashMap<Id, Term>) -> bool {
    let term = terms.term(id);
    let is_plain = depth > 0
        && !terms.is(id, |op| op.crosses_lanes() || matches!(op, Op::Load(_) | Op::Uninterpreted(_)))
        && term.args.iter().all(|&arg| copy_address(terms, arg, depth - 1, copies));
    copies.extend(is_plain.then(|| (id, term.clone())));
    is_plain
}

/// The terms that `id` adds up, on any side of a select.
fn addends(terms: &Terms, id: Id, depth: u32) -> Vec<Id> {
    let parts = match terms.op(id).filter(|_| depth > 0) {
        Some((Op::Add, [a, b, _]) | (Op::Ite, [_, a, b])) => [a, b],
        _ => return vec![id],
    };
    parts.into_iter().flat_map(|part| addends(terms, part, depth - 1)).collect()
}

/// The value whose top bits `id` has.
fn whole(terms: &Terms, id: Id) -> Id {
    match terms.op(id) {
        Some((Op::Extract(_) | Op::Concat, [inner, ..])) => whole(terms, inner),
        _ => id,
    }
}

/// Hardware puts the work-item IDs into the first VGPRs, and the work-group IDs after the other SGPRs or, from gfx12,
/// into trap temporaries.
fn find_ids(registers: &mut [(Input, Role)]) {
    let is_scalar_count = |(input, role): &&(Input, Role)| *role == Role::Count && !input.is_vector();
    let mut groups = match registers.iter().filter(is_scalar_count).count() {
        few @ 0..=3 => few,
        _ => 1,
    };
    for (input, role) in registers.iter_mut().rev().filter(|(_, role)| *role == Role::Count) {
        match *input {
            Input::Reg { file: RegFile::Vgpr, dword: dimension @ 0..3 } => *role = Role::ItemId(dimension),
            Input::Reg { file: RegFile::Ttmp, .. } => *role = Role::GroupId,
            Input::Reg { file: RegFile::Sgpr, .. } if groups > 0 => (*role, groups) = (Role::GroupId, groups - 1),
            _ => {}
        }
    }
}
