//! The values that instructions compute with.
//!
//! A [`Val`] is a bit vector of 1 to 64 bits for each lane of the wave. A scalar is a value that is the same in all
//! lanes. Semantics is written once against `Val`; the [`Domain`] behind it decides whether that computes numbers
//! or builds terms.

mod float;
mod op;

use std::ops;

pub use float::{Format, Rounding};
pub use op::{FloatOp, Input, Op, Space};
use waveproof_mir::Symbol;

/// A domain's handle on a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

pub trait Domain {
    fn wave_size(&self) -> u32;
    fn constant(&self, width: u32, bits: u64) -> Id;
    fn input(&self, width: u32, input: Input) -> Id;
    /// `op` on `args`, with a result of `width` bits.
    fn apply(&self, op: Op, width: u32, args: &[Id]) -> Id;
    fn width(&self, value: Id) -> u32;
    /// The bits of `value`, if it is known to have just those in every lane.
    fn known(&self, value: Id) -> Option<u64>;
    /// Whether `value` is known to be the same in every lane.
    fn is_uniform(&self, value: Id) -> bool;
    /// `a - b`, if it is known. This makes no new values, since it is asked of every pair of addresses.
    fn distance(&self, a: Id, b: Id) -> Option<u64>;
    /// Whether `value` is known to be a lane mask, or a dword of one.
    fn is_of_mask(&self, _value: Id) -> bool {
        false
    }
    /// The least and the greatest that `value` may be.
    fn bounds(&self, value: Id) -> (u64, u64) {
        (0, ones(self.width(value)))
    }
    /// The inputs and the loaded values from which `values` are computed, where the domain knows that.
    fn sources(&self, _values: Vec<Id>) -> Vec<Id> {
        Vec::new()
    }
    /// Whether the domain has grown so large that the run should stop.
    fn is_full(&self) -> bool;
    /// Any value that equals `value` in the lanes where `condition` holds.
    fn assuming(&self, condition: Id, value: Id) -> Id;
}

/// The low `width` bits set.
pub const fn ones(width: u32) -> u64 {
    if width == 0 { 0 } else { u64::MAX >> (64 - width) }
}

/// The low `width` bits of `bits` as a signed number.
pub const fn signed(bits: u64, width: u32) -> i64 {
    ((bits << (64 - width)) as i64) >> (64 - width)
}

/// Operators take two values of one width, or a value and a `u64` that is cut to its width. They wrap. `>>` is
/// logical. A shift takes a count of any width, and gives zeros (or sign bits) from the value's width up.
/// Conditions are values of one bit.
#[derive(Clone, Copy)]
pub struct Val<'d> {
    domain: &'d dyn Domain,
    id: Id,
    width: u32,
}

/// The right-hand side of an operation: a value, or a number that takes the left side's width.
pub trait Rhs<'d>: Copy {
    fn beside(self, left: Val<'d>) -> Val<'d>;
}

impl<'d> Rhs<'d> for Val<'d> {
    fn beside(self, left: Val<'d>) -> Val<'d> {
        debug_assert_eq!(self.width, left.width);
        self
    }
}

impl<'d> Rhs<'d> for u64 {
    fn beside(self, left: Val<'d>) -> Val<'d> {
        left.lit(self)
    }
}

impl<'d> Val<'d> {
    pub fn of(domain: &'d dyn Domain, id: Id) -> Val<'d> {
        Val { domain, id, width: domain.width(id) }
    }

    pub fn constant(domain: &'d dyn Domain, width: u32, bits: u64) -> Val<'d> {
        Val { domain, id: domain.constant(width, bits & ones(width)), width }
    }

    pub fn input(domain: &'d dyn Domain, width: u32, input: Input) -> Val<'d> {
        Val { domain, id: domain.input(width, input), width }
    }

    pub fn apply(domain: &'d dyn Domain, op: Op, width: u32, args: &[Id]) -> Val<'d> {
        Val { domain, id: domain.apply(op, width, args), width }
    }

    /// Each lane's own number, in 32 bits.
    pub fn lane(domain: &'d dyn Domain) -> Val<'d> {
        Val::apply(domain, Op::Lane, domain.wave_size().ilog2(), &[]).zext(32)
    }

    /// A function of which nothing is known but that equal `args` in a lane give equal results.
    pub fn uninterpreted(name: impl Into<Symbol>, width: u32, args: &[Val<'d>]) -> Val<'d> {
        let ids: smallvec::SmallVec<[Id; 4]> = args.iter().map(|arg| arg.id).collect();
        args[0].op(Op::Uninterpreted(name.into()), width, &ids)
    }

    pub fn domain(self) -> &'d dyn Domain {
        self.domain
    }

    pub fn id(self) -> Id {
        self.id
    }

    pub fn width(self) -> u32 {
        self.width
    }

    /// See [`Domain::known`]. Use it to save work, never to change a result.
    pub fn known(self) -> Option<u64> {
        self.domain.known(self.id)
    }

    /// A constant of this value's width.
    pub fn lit(self, bits: u64) -> Val<'d> {
        self.sized(self.width, bits)
    }

    /// A constant of another width.
    pub fn sized(self, width: u32, bits: u64) -> Val<'d> {
        Val::constant(self.domain, width, bits)
    }

    fn op(self, op: Op, width: u32, args: &[Id]) -> Val<'d> {
        Val::apply(self.domain, op, width, args)
    }

    fn unary(self, op: Op) -> Val<'d> {
        self.op(op, self.width, &[self.id])
    }

    fn binary(self, op: Op, other: impl Rhs<'d>) -> Val<'d> {
        self.op(op, self.width, &[self.id, other.beside(self).id])
    }

    fn compare(self, op: Op, other: impl Rhs<'d>) -> Val<'d> {
        self.op(op, 1, &[self.id, other.beside(self).id])
    }

    fn shift(self, op: Op, count: Val<'d>) -> Val<'d> {
        let count = if count.width > self.width { count.umin(u64::from(self.width)) } else { count };
        self.binary(op, count.resize(self.width))
    }

    /// `width` bits from bit `low` up.
    pub fn extract(self, low: u32, width: u32) -> Val<'d> {
        debug_assert!(width > 0 && low + width <= self.width);
        if width == self.width { self } else { self.op(Op::Extract(low as u8), width, &[self.id]) }
    }

    pub fn bit(self, index: u32) -> Val<'d> {
        self.extract(index, 1)
    }

    /// The top bit.
    pub fn sign(self) -> Val<'d> {
        self.bit(self.width - 1)
    }

    pub fn trunc(self, width: u32) -> Val<'d> {
        self.extract(0, width)
    }

    /// `self` above `low`.
    pub fn concat(self, low: Val<'d>) -> Val<'d> {
        debug_assert!(self.width + low.width <= 64);
        self.op(Op::Concat, self.width + low.width, &[self.id, low.id])
    }

    pub fn zext(self, width: u32) -> Val<'d> {
        if width == self.width { self } else { self.sized(width - self.width, 0).concat(self) }
    }

    pub fn sext(self, width: u32) -> Val<'d> {
        if width == self.width { self } else { self.op(Op::Sext, width, &[self.id]) }
    }

    /// Truncates or zero-extends.
    pub fn resize(self, width: u32) -> Val<'d> {
        if width < self.width { self.trunc(width) } else { self.zext(width) }
    }

    /// `self` with `part` in place of the bits from `low` up.
    pub fn insert(self, low: u32, part: Val<'d>) -> Val<'d> {
        let top = low + part.width;
        let below = if low == 0 { part } else { part.concat(self.trunc(low)) };
        if top == self.width { below } else { self.extract(top, self.width - top).concat(below) }
    }

    /// `yes` where this condition holds, else `no`.
    pub fn select(self, yes: Val<'d>, no: impl Rhs<'d>) -> Val<'d> {
        debug_assert_eq!(self.width, 1);
        self.op(Op::Ite, yes.width, &[self.id, yes.id, no.beside(yes).id])
    }

    pub fn eq(self, other: impl Rhs<'d>) -> Val<'d> {
        self.compare(Op::Eq, other)
    }

    pub fn ne(self, other: impl Rhs<'d>) -> Val<'d> {
        !self.eq(other)
    }

    pub fn ult(self, other: impl Rhs<'d>) -> Val<'d> {
        self.compare(Op::Ult, other)
    }

    pub fn ugt(self, other: impl Rhs<'d>) -> Val<'d> {
        other.beside(self).ult(self)
    }

    pub fn ule(self, other: impl Rhs<'d>) -> Val<'d> {
        !self.ugt(other)
    }

    pub fn uge(self, other: impl Rhs<'d>) -> Val<'d> {
        !self.ult(other)
    }

    pub fn slt(self, other: impl Rhs<'d>) -> Val<'d> {
        self.compare(Op::Slt, other)
    }

    pub fn sgt(self, other: impl Rhs<'d>) -> Val<'d> {
        other.beside(self).slt(self)
    }

    pub fn sle(self, other: impl Rhs<'d>) -> Val<'d> {
        !self.sgt(other)
    }

    pub fn sge(self, other: impl Rhs<'d>) -> Val<'d> {
        !self.slt(other)
    }

    pub fn umin(self, other: impl Rhs<'d>) -> Val<'d> {
        self.binary(Op::UMin, other)
    }

    pub fn umax(self, other: impl Rhs<'d>) -> Val<'d> {
        self.binary(Op::UMax, other)
    }

    pub fn smin(self, other: impl Rhs<'d>) -> Val<'d> {
        self.binary(Op::SMin, other)
    }

    pub fn smax(self, other: impl Rhs<'d>) -> Val<'d> {
        self.binary(Op::SMax, other)
    }

    /// All ones for a divisor of zero.
    pub fn udiv(self, divisor: impl Rhs<'d>) -> Val<'d> {
        self.binary(Op::UDiv, divisor)
    }

    pub fn ashr(self, count: Val<'d>) -> Val<'d> {
        self.shift(Op::Ashr, count)
    }

    /// `self + other + carry`, and the carry out.
    pub fn add_with_carry(self, other: Val<'d>, carry: Val<'d>) -> (Val<'d>, Val<'d>) {
        self.with_carry(other, carry, |a, b, c| a + b + c)
    }

    /// `self - other - borrow`, and the borrow out.
    pub fn sub_with_borrow(self, other: Val<'d>, borrow: Val<'d>) -> (Val<'d>, Val<'d>) {
        self.with_carry(other, borrow, |a, b, c| a - b - c)
    }

    fn with_carry(self, other: Val<'d>, carry: Val<'d>, sum: fn(Self, Self, Self) -> Self) -> (Val<'d>, Val<'d>) {
        let width = self.width;
        if width == 64 {
            let (low, carry) = self.trunc(32).with_carry(other.trunc(32), carry, sum);
            let (high, carry) = self.extract(32, 32).with_carry(other.extract(32, 32), carry, sum);
            return (high.concat(low), carry);
        }
        let wide = sum(self.zext(width + 1), other.zext(width + 1), carry.zext(width + 1));
        (sum(self, other, carry.zext(width)), wide.sign())
    }

    pub fn popcount(self) -> Val<'d> {
        self.unary(Op::Popcount)
    }

    /// The width for zero.
    pub fn leading_zeros(self) -> Val<'d> {
        self.unary(Op::Clz)
    }

    /// The width for zero.
    pub fn trailing_zeros(self) -> Val<'d> {
        self.unary(Op::Ctz)
    }

    pub fn reverse_bits(self) -> Val<'d> {
        self.unary(Op::Reverse)
    }

    /// The scalar mask whose bit `i` is this condition in lane `i`.
    pub fn ballot(self) -> Val<'d> {
        debug_assert_eq!(self.width, 1);
        self.op(Op::Ballot, self.domain.wave_size(), &[self.id])
    }

    /// Whether this condition holds in some lane.
    pub fn any(self) -> Val<'d> {
        self.ballot().ne(0)
    }

    /// In lane `i`, bit `i` of this scalar mask.
    pub fn mask_bit(self) -> Val<'d> {
        debug_assert_eq!(self.width, self.domain.wave_size());
        self.op(Op::MaskBit, 1, &[self.id])
    }

    /// The number of the lowest lane set in this scalar mask, in 32 bits; 0 if there is none.
    pub fn first_lane(self) -> Val<'d> {
        self.op(Op::FirstLane, self.domain.wave_size().ilog2(), &[self.id]).zext(32)
    }

    /// This value in lane `index` modulo the wave size. The index may differ from lane to lane.
    pub fn at_lane(self, index: Val<'d>) -> Val<'d> {
        self.op(Op::AtLane, self.width, &[self.id, index.resize(self.domain.wave_size().ilog2()).id])
    }

    /// This value, but poison where `broken` holds.
    pub fn poison_if(self, broken: Val<'d>) -> Val<'d> {
        self.op(Op::Poison, self.width, &[broken.id, self.id])
    }

    /// See [`Domain::assuming`].
    pub fn assuming(self, condition: Val<'d>) -> Val<'d> {
        Val { id: self.domain.assuming(condition.id, self.id), ..self }
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl<'d, R: Rhs<'d>> ops::$name<R> for Val<'d> {
            type Output = Val<'d>;
            fn $method(self, other: R) -> Val<'d> {
                self.binary(Op::$op, other)
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

macro_rules! shifts {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl<'d> ops::$name<Val<'d>> for Val<'d> {
            type Output = Val<'d>;
            fn $method(self, count: Val<'d>) -> Val<'d> {
                self.shift(Op::$op, count)
            }
        }

        impl<'d> ops::$name<u32> for Val<'d> {
            type Output = Val<'d>;
            fn $method(self, count: u32) -> Val<'d> {
                self.binary(Op::$op, u64::from(count.min(self.width)))
            }
        }
    )*};
}
shifts!(Shl shl Shl, Shr shr Lshr);

impl<'d> ops::Not for Val<'d> {
    type Output = Val<'d>;
    fn not(self) -> Val<'d> {
        self.unary(Op::Not)
    }
}

impl<'d> ops::Neg for Val<'d> {
    type Output = Val<'d>;
    fn neg(self) -> Val<'d> {
        self.lit(0) - self
    }
}
