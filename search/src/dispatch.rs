//! Entry states like those of a real dispatch. A kernel gets past its bounds checks and out of its loops only on these.
//!
//! What each argument is, is guessed from how the terms use it.

use std::collections::BTreeMap;

use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rustc_hash::FxHashMap;
use waveproof_isa::concrete::{EntryState, Fill, Location, Variable, evaluate};
use waveproof_isa::value::{FloatOp, Id, Input, Op, Space, ones};
use waveproof_mir::RegFile;
use waveproof_smt::graph::{Head, Term, Terms};

/// A function with fewer terms and no arguments in memory is served well enough by corner cases.
const LARGE_TERMS: usize = 1000;
/// How deep the term of an argument's address may be.
const ADDRESS_DEPTH: u32 = 8;
const COUNTS: [u64; 12] = [1, 2, 3, 5, 8, 16, 17, 32, 40, 64, 100, 200];
/// Where the packed work-item ID has y.
const Y_SHIFT: u8 = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Count,
    Float,
    PointerLow,
    PointerHigh,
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
    has_packed_y: bool,
    wave_size: u32,
}

impl Dispatch {
    /// `None` if the terms do not look like a kernel's.
    pub fn of(terms: &Terms) -> Option<Dispatch> {
        let (mut addresses, mut roles) = (FxHashMap::default(), FxHashMap::default());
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
                    addends(terms, high, ADDRESS_DEPTH).into_iter().for_each(|addend| mark(addend, Role::PointerHigh))
                }
                (Head::Op(Op::Float(op)), args) if !matches!(op, FloatOp::FromInt { .. }) => {
                    args.iter().for_each(|&arg| mark(whole(terms, arg), Role::Float))
                }
                _ => {}
            }
            roles.extend(is_argument.then_some((id, Role::Count)));
        }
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
            if let [(Input::Reg { file, dword }, low), (next, Role::PointerHigh)] = &mut registers[index - 1..=index]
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
        (!loaded.is_empty() || terms.len() > LARGE_TERMS).then(|| Dispatch {
            registers,
            loaded,
            addresses,
            has_packed_y: terms.all().any(|(_, term)| is_y(term)),
            wave_size: terms.wave_size,
        })
    }

    /// Overwrites the arguments and the memory of `state`. `stride` is a number that the code may step by.
    pub fn arrange(&self, state: &mut EntryState, stride: u64, rng: &mut SmallRng) {
        (state.memory, state.others) = (Fill::Arrays(rng.random()), None);
        if rng.random_ratio(3, 4) {
            state.set(Input::Exec, [ones(self.wave_size)]);
        }
        let has_y = self.has_packed_y || self.registers.iter().any(|(_, role)| *role == Role::ItemId(1));
        let row = if has_y { 16 } else { 1 << Y_SHIFT };
        let first_item = if rng.random_ratio(1, 4) { u64::from(self.wave_size) } else { 0 };
        let (strides, mut arrays) = (if rng.random_ratio(1, 3) { rng.random_range(1..4) } else { 0 }, 0);
        let mut draw = |role| match role {
            Role::Count => strides * stride + COUNTS.choose(rng).expect("the list is not empty"),
            Role::Float => rng.random::<u64>() & 0x81ff_ffff | 0x3e00_0000,
            Role::PointerLow => rng.random_range(0..4) << 12,
            Role::PointerHigh => {
                arrays += 1;
                arrays << 8
            }
            Role::GroupId | Role::ItemId(_) => u64::from(rng.random_ratio(1, 6)),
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
            let is_pointer = matches!(placed.get(&address.wrapping_add(4)), Some((_, Role::PointerHigh)));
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
