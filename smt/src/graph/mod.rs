//! One hash-consed term graph for both functions, which normalizes as it builds.
//!
//! Every rule here is trusted: two functions that end in the same node are taken to be equal. The tests have Z3
//! check the rules on random terms. A rule may fail to fire; it may never change a value in any lane.

mod arithmetic;
mod bitwise;
mod boolean;
mod carries;
mod compare;
mod floats;
mod lanes;
mod select;
mod slices;
mod table;

use std::cell::{Ref, RefCell, RefMut};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use waveproof_isa::concrete::evaluate;
use waveproof_isa::value::{Domain, FloatOp, Id, Input, Op, Space, ones};

use self::table::{Key, Table};

pub const FALSE: Id = Id(0);
pub const TRUE: Id = Id(1);

/// About 300 MB.
const MAX_TERMS: usize = 1_500_000;

pub type Args = SmallVec<[Id; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Constant(u64),
    Input(Input),
    Op(Op),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub head: Head,
    pub width: u32,
    pub args: Args,
}

impl Term {
    /// Its value in another domain, given those of its arguments.
    pub fn value_in(&self, domain: &impl Domain, args: &[Id]) -> Id {
        match self.head {
            Head::Constant(bits) => domain.constant(self.width, bits),
            Head::Input(input) => domain.input(self.width, input),
            Head::Op(op) => domain.apply(op, self.width, args),
        }
    }
}

bitflags::bitflags! {
    /// What is true of a term or of something in it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u8 {
        /// May differ from lane to lane.
        const VARYING = 1;
        /// Holds an undefined value, a free sign of zero or a free NaN.
        const CHOICE = 2;
        const POISON = 4;
        const UNMODELLED = 8;
        /// Holds a step that does nothing but set the sign of a zero.
        const ZERO_SIGN = 16;
        /// Holds arithmetic that may give a NaN, whose payload is free.
        const PAYLOAD = 32;
        /// Holds a step that does nothing but set the bits of a NaN.
        const FREE_NAN = 64;
    }
}

struct Node {
    term: Term,
    traits: Traits,
    /// How many terms a sum adds up.
    addends: u8,
    /// An upper bound on the value.
    max: u64,
}

pub struct Terms {
    nodes: Vec<Node>,
    table: Table,
    /// The results of [`Terms::assuming`].
    assumed: FxHashMap<(Id, Id), Id>,
    /// Terms that were built as another term shifted left by so many bits.
    shifted: FxHashMap<Id, (Id, u32)>,
    /// The results of [`Terms::base_and_offset`].
    bases: FxHashMap<Id, (Id, u64)>,
    /// The results of [`Terms::up_to_zero_sign`].
    unsigned_zeros: FxHashMap<Id, Id>,
    simplify: bool,
    pub wave_size: u32,
    /// Whether a rule has counted on exec not being zero at entry.
    pub assumed_exec_not_zero: bool,
}

/// Runs `work` with enough stack for another level of recursion over a deep term.
pub fn deeper<R>(work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(128 << 10, 4 << 20, work)
}

impl Terms {
    pub fn term(&self, id: Id) -> &Term {
        &self.nodes[id.0 as usize].term
    }

    pub fn all(&self) -> impl Iterator<Item = (Id, &Term)> {
        (0..).map(Id).zip(self.nodes.iter().map(|node| &node.term))
    }

    pub fn simplifies(&self) -> bool {
        self.simplify
    }

    pub fn input(&mut self, width: u32, input: Input) -> Id {
        self.intern(Term { head: Head::Input(input), width, args: Args::new() })
    }

    #[expect(clippy::len_without_is_empty, reason = "it always holds the two truth values")]
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn width(&self, id: Id) -> u32 {
        self.term(id).width
    }

    pub fn has(&self, id: Id, traits: Traits) -> bool {
        self.nodes[id.0 as usize].traits.intersects(traits)
    }

    pub fn is_uniform(&self, id: Id) -> bool {
        !self.has(id, Traits::VARYING)
    }

    pub fn known(&self, id: Id) -> Option<u64> {
        if let Head::Constant(bits) = self.term(id).head { Some(bits) } else { None }
    }

    pub(crate) fn max(&self, id: Id) -> u64 {
        self.nodes[id.0 as usize].max
    }

    /// The operation of `id` and its first three arguments.
    pub fn op(&self, id: Id) -> Option<(Op, [Id; 3])> {
        let Term { head: Head::Op(op), args, .. } = self.term(id) else { return None };
        Some((*op, [0, 1, 2].map(|index| args.get(index).copied().unwrap_or(FALSE))))
    }

    /// The arguments of `id`, if its operation is `op`.
    pub fn args_of(&self, op: Op, id: Id) -> Option<[Id; 3]> {
        self.op(id).filter(|(found, _)| *found == op).map(|(_, args)| args)
    }

    /// Whether `id` is an operation that passes `test`.
    pub fn is(&self, id: Id, test: fn(Op) -> bool) -> bool {
        self.op(id).is_some_and(|(op, _)| test(op))
    }

    /// The terms under `roots`.
    pub fn cone(&self, roots: impl IntoIterator<Item = Id>) -> FxHashSet<Id> {
        self.cone_where(roots, |_| true)
    }

    /// Those of them that have one of `traits`.
    pub fn cone_with(&self, traits: Traits, roots: impl IntoIterator<Item = Id>) -> FxHashSet<Id> {
        self.cone_where(roots, |id| self.has(id, traits))
    }

    /// The conditions on which something in `value` is poison.
    pub fn poisons(&self, value: Id) -> FxHashSet<Id> {
        let cone = self.cone_with(Traits::POISON, [value]).into_iter();
        cone.filter_map(|id| Some(self.args_of(Op::Poison, id)?[0])).collect()
    }

    fn cone_where(&self, roots: impl IntoIterator<Item = Id>, is_wanted: impl Fn(Id) -> bool) -> FxHashSet<Id> {
        let (mut found, mut pending) = (FxHashSet::default(), Vec::from_iter(roots));
        while let Some(id) = pending.pop() {
            if is_wanted(id) && found.insert(id) {
                pending.extend_from_slice(&self.term(id).args);
            }
        }
        found
    }

    /// The top `depth` levels of a term, for a report of a fault.
    pub fn text(&self, id: Id, depth: u32) -> String {
        let term = self.term(id);
        match term.head {
            Head::Constant(bits) => format!("{bits:#x}:{}", term.width),
            Head::Input(Input::Reg { file, dword }) => format!("{file:?}{dword}"),
            Head::Input(input) => format!("{input:?}"),
            Head::Op(_) if depth == 0 => format!("#{}", id.0),
            Head::Op(op) => {
                let args: String = term.args.iter().map(|&arg| format!(" {}", self.text(arg, depth - 1))).collect();
                format!("({op:?}:{}{args})", term.width)
            }
        }
    }

    pub fn constant(&mut self, width: u32, bits: u64) -> Id {
        match width {
            1 => Id((bits & 1) as u32),
            _ => self.intern(Term { head: Head::Constant(bits & ones(width)), width, args: Args::new() }),
        }
    }

    /// `op` on `args`, normalized.
    pub fn make(&mut self, op: Op, width: u32, args: &[Id]) -> Id {
        if let Some(bits) = self.fold(op, width, args) {
            return self.constant(width, bits);
        }
        let mut term = Term { head: Head::Op(op), width, args: args.into() };
        if !self.simplify {
            return self.intern(term);
        }
        // A set may have thousands of members, and is seldom asked for twice in one spelling.
        if op == Op::Join {
            return self.join(args);
        }
        // Constants go last.
        let rank = |id: Id| (self.known(id).is_some(), id);
        if op.commutes() && rank(args[0]) > rank(args[1]) {
            term.args.swap(0, 1);
        }
        let key = Key::of(&term);
        if let Some(id) = self.table.get(&self.nodes, key, &term) {
            return id;
        }
        let rewritten = deeper(|| self.rewrite(op, width, &term.args));
        self.enter(key, term, rewritten)
    }

    /// `op` on two terms of one width, with a result of that width.
    pub fn binary(&mut self, op: Op, a: Id, b: Id) -> Id {
        self.make(op, self.width(a), &[a, b])
    }

    /// Without the simplifier only control flow is folded, so that the solver sees every operation.
    fn fold(&self, op: Op, width: u32, args: &[Id]) -> Option<u64> {
        let mut values = [0; 3];
        for (value, &arg) in values.iter_mut().zip(args) {
            *value = self.known(arg)?;
        }
        evaluate(op, width, self.width(*args.first()?), values)
    }

    /// A normal form of `op` on `args`, or `None` if that is one already.
    fn rewrite(&mut self, op: Op, width: u32, args: &[Id]) -> Option<Id> {
        let [a, b, c] = [0, 1, 2].map(|index| args.get(index).copied().unwrap_or(FALSE));
        match op {
            Op::Not | Op::And | Op::Or | Op::Xor | Op::Ite | Op::Add | Op::Sub | Op::Mul if width == 1 => {
                Some(self.boolean(op, a, b, c))
            }
            Op::Not => self.rewrite_not(a),
            Op::And | Op::Or | Op::Xor => self.rewrite_bitwise(op, a, b),
            Op::Add | Op::Sub | Op::Mul => self.rewrite_arithmetic(op, a, b),
            Op::UDiv => self.rewrite_quotient(a, b),
            Op::Shl | Op::Lshr | Op::Ashr => self.rewrite_shift(op, a, b),
            Op::UMin | Op::UMax | Op::SMin | Op::SMax => self.rewrite_extremum(op, a, b),
            Op::Eq => self.rewrite_equal(a, b),
            Op::Ult | Op::Slt => self.rewrite_less(op, a, b),
            Op::Ite => self.rewrite_select(a, b, c),
            Op::Extract(low) => self.rewrite_extract(a, low.into(), width),
            Op::Concat => self.rewrite_concat(a, b),
            Op::Sext => self.rewrite_sext(a, width),
            Op::Reverse => self.args_of(Op::Reverse, a).map(|[inner, ..]| inner),
            Op::Float(op) => self.rewrite_float(op, width, args),
            Op::MaskBit => self.rewrite_mask_bit(a),
            Op::Ballot => self.rewrite_ballot(a),
            Op::AtLane => self.rewrite_at_lane(a, b),
            Op::Poison => (a == FALSE).then_some(b),
            Op::AnyZeroSign => self.rewrite_any_zero_sign(a),
            Op::Store(_) => (b == FALSE).then_some(a),
            Op::Load(_) => self.rewrite_load(op, width, [a, b, c]),
            _ => None,
        }
    }

    /// A load gives each byte by itself, so it is a slice of the dwords that lie at multiples of 4 from its base.
    fn rewrite_load(&mut self, op: Op, width: u32, [stores, address, epoch]: [Id; 3]) -> Option<Id> {
        let skew = (self.base_and_offset(address).1 % 4) as u32;
        if skew == 0 && width == 32 {
            return None;
        }
        let dword = |terms: &mut Terms, index: u32| {
            let offset = terms.constant(terms.width(address), u64::from(4 * index).wrapping_sub(skew.into()));
            let start = terms.binary(Op::Add, address, offset);
            terms.raw(op, 32, &[stores, start, epoch])
        };
        let (low, in_low) = (dword(self, 0), width.min(32 - 8 * skew));
        let low = self.extract(low, 8 * skew, in_low);
        if in_low == width {
            return Some(low);
        }
        let high = dword(self, 1);
        let high = self.extract(high, 0, width - in_low);
        Some(self.concat(high, low))
    }

    fn join(&mut self, sets: &[Id]) -> Id {
        let mut members = Args::new();
        for &set in sets {
            match self.term(set) {
                Term { head: Head::Op(Op::Join), args, .. } => members.extend_from_slice(args),
                _ => members.push(set),
            }
        }
        members.sort_unstable();
        members.dedup();
        if let [only] = members[..] { only } else { self.raw(Op::Join, 64, &members) }
    }

    /// `op` on `args` as they are.
    fn raw(&mut self, op: Op, width: u32, args: &[Id]) -> Id {
        self.intern(Term { head: Head::Op(op), width, args: args.into() })
    }

    fn intern(&mut self, term: Term) -> Id {
        self.enter(Key::of(&term), term, None)
    }

    /// What `term` has become before, or else `rewritten`, or else a node of its own.
    fn enter(&mut self, key: Key, term: Term, rewritten: Option<Id>) -> Id {
        if let Some(id) = self.table.get(&self.nodes, key, &term) {
            return id;
        }
        if let Some(id) = rewritten {
            self.table.add_rewritten(key, term, id);
            return id;
        }
        let id = Id(self.nodes.len() as u32);
        let (traits, addends, max) = (self.traits_of(&term), self.addends_of(&term), self.max_of(&term));
        self.table.add_node(key, id);
        self.nodes.push(Node { term, traits, addends, max });
        id
    }

    fn traits_of(&self, term: &Term) -> Traits {
        let inherited = term.args.iter().map(|arg| self.nodes[arg.0 as usize].traits).collect::<Traits>();
        let varying = |varies: bool| if varies { inherited | Traits::VARYING } else { inherited - Traits::VARYING };
        match term.head {
            Head::Constant(_) => Traits::empty(),
            Head::Input(input @ Input::Undefined { .. }) => varying(input.is_vector()) | Traits::CHOICE,
            Head::Input(input) => varying(input.is_vector()),
            Head::Op(Op::Lane | Op::MaskBit | Op::Load(Space::Private)) => varying(true),
            Head::Op(Op::Ballot | Op::Store(_) | Op::Join) => varying(false),
            Head::Op(Op::AtLane) => varying(!self.is_uniform(term.args[1])),
            Head::Op(Op::Fresh { vector, .. }) => varying(vector),
            Head::Op(Op::Opaque { vector, .. }) => varying(vector) | Traits::UNMODELLED,
            Head::Op(Op::Uninterpreted(_)) => inherited | Traits::UNMODELLED,
            Head::Op(Op::Poison) => inherited | Traits::POISON,
            Head::Op(Op::AnyZeroSign) => inherited | Traits::CHOICE | Traits::ZERO_SIGN,
            Head::Op(Op::AnyNan) => inherited | Traits::CHOICE | Traits::FREE_NAN,
            Head::Op(Op::Float(FloatOp::PlusZero)) => inherited | Traits::ZERO_SIGN,
            Head::Op(Op::Float(op)) if op.makes_nan() => inherited | Traits::PAYLOAD,
            Head::Op(_) => inherited,
        }
    }

    fn max_of(&self, term: &Term) -> u64 {
        let (all, max) = (ones(term.width), |index: usize| self.max(term.args[index]));
        match term.head {
            Head::Constant(bits) => bits,
            Head::Op(Op::Concat) => max(0) << self.width(term.args[1]) | max(1),
            Head::Op(Op::Extract(low)) => (max(0) >> low).min(all),
            Head::Op(Op::Add) => max(0).saturating_add(max(1)).min(all),
            Head::Op(Op::Mul) => max(0).saturating_mul(max(1)).min(all),
            Head::Op(Op::And | Op::UMin) => max(0).min(max(1)),
            Head::Op(Op::Lshr) => max(0),
            Head::Op(Op::Ite) => max(1).max(max(2)),
            _ => all,
        }
    }
}

/// The symbolic domain.
pub struct Graph(RefCell<Terms>);

impl Graph {
    pub fn new(wave_size: u32, simplify: bool) -> Graph {
        let mut terms = Terms {
            nodes: Vec::with_capacity(256),
            table: Table::with_capacity(400),
            assumed: FxHashMap::default(),
            shifted: FxHashMap::default(),
            bases: FxHashMap::default(),
            unsigned_zeros: FxHashMap::default(),
            simplify,
            wave_size,
            assumed_exec_not_zero: false,
        };
        for bits in [0, 1] {
            terms.intern(Term { head: Head::Constant(bits), width: 1, args: Args::new() });
        }
        Graph(RefCell::new(terms))
    }

    pub fn terms(&self) -> Ref<'_, Terms> {
        self.0.borrow()
    }

    pub fn terms_mut(&self) -> RefMut<'_, Terms> {
        self.0.borrow_mut()
    }
}

impl Domain for Graph {
    fn wave_size(&self) -> u32 {
        self.terms().wave_size
    }

    fn constant(&self, width: u32, bits: u64) -> Id {
        self.terms_mut().constant(width, bits)
    }

    fn input(&self, width: u32, input: Input) -> Id {
        self.terms_mut().input(width, input)
    }

    fn apply(&self, op: Op, width: u32, args: &[Id]) -> Id {
        self.terms_mut().make(op, width, args)
    }

    fn width(&self, value: Id) -> u32 {
        self.terms().width(value)
    }

    fn known(&self, value: Id) -> Option<u64> {
        self.terms().known(value)
    }

    fn is_uniform(&self, value: Id) -> bool {
        self.terms().is_uniform(value)
    }

    fn distance(&self, a: Id, b: Id) -> Option<u64> {
        let terms = &mut *self.terms_mut();
        let ((a_base, a_offset), (b_base, b_offset)) = (terms.base_and_offset(a), terms.base_and_offset(b));
        (a_base == b_base).then_some(a_offset.wrapping_sub(b_offset) & ones(terms.width(a)))
    }

    fn is_of_mask(&self, value: Id) -> bool {
        let terms = self.terms();
        terms.is_mask(if let Some((Op::Extract(_), [whole, ..])) = terms.op(value) { whole } else { value })
    }

    fn bounds(&self, value: Id) -> (u64, u64) {
        let terms = &mut *self.terms_mut();
        let (base, offset) = terms.base_and_offset(value);
        let greatest = terms.max(base).checked_add(offset).filter(|&sum| sum <= ones(terms.width(value)));
        greatest.map_or((0, terms.max(value)), |greatest| (offset, greatest))
    }

    fn sources(&self, mut values: Vec<Id>) -> Vec<Id> {
        let (terms, mut seen, mut sources) = (self.terms(), FxHashSet::default(), Vec::new());
        while let Some(id) = values.pop() {
            match terms.term(id).head {
                _ if !seen.insert(id) => {}
                Head::Input(_) | Head::Op(Op::Load(_)) => sources.push(id),
                _ => values.extend_from_slice(&terms.term(id).args),
            }
        }
        sources
    }

    fn is_full(&self) -> bool {
        self.terms().len() > MAX_TERMS
    }

    fn assuming(&self, condition: Id, value: Id) -> Id {
        self.terms_mut().assuming(condition, value)
    }
}
