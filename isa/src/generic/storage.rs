//! How a value lies in memory or in a machine register, and what attributes and metadata promise of it.

use super::{Element, Int, Kind, Type, Value, When};
use crate::facts::{Argument, Range};
use crate::ops;
use crate::value::Val;

/// What fills the bits of a loaded element that memory does not.
pub enum Extension<'e, 'd> {
    Zero,
    Sign,
    /// Gives so many undefined bits.
    Any(&'e mut dyn FnMut(u32) -> Val<'d>),
}

impl<'d> Value<'d> {
    fn map(&self, change: impl FnMut(&Element<'d>) -> Element<'d>) -> Value<'d> {
        Value { ty: self.ty, elements: self.elements.iter().map(change).collect() }
    }

    /// The low bits as another type. `None` if there are too few.
    pub fn cast(&self, ty: Type) -> Option<Value<'d>> {
        Value::from_parts(ty, &self.elements, 0)
    }

    /// Any value that equals this one in the lanes where `condition` holds.
    pub fn assuming(&self, condition: Val<'d>) -> Value<'d> {
        self.map(|element| {
            let bits = Int::from_pieces(element.bits.limbs().map(|limb| limb.assuming(condition)));
            Element::new(bits, When(element.poison.0.map(|poison| poison.assuming(condition))))
        })
    }

    pub fn poisoned_if(&self, condition: When<'d>) -> Value<'d> {
        self.map(|element| element.clone().poisoned(condition))
    }

    /// For a concrete run, in which poison has become free bits on its way through memory or a machine register: each
    /// element with such a bit may be poison.
    pub fn poisoned_where_in_doubt(&self) -> Value<'d> {
        let may_differ = |element: &Element<'d>| element.bits.limbs().map(|limb| limb.ne(limb)).reduce(|a, b| a | b);
        self.map(|element| element.clone().poisoned(When(may_differ(element))))
    }

    /// Just the bits.
    pub fn without_poison(&self) -> Value<'d> {
        self.map(|element| Element { poison: When::default(), ..element.clone() })
    }

    /// What a load of `stored` gives as `ty`, from its `bytes`. Padding bits that are set make it poison.
    pub fn loaded(bytes: &[Val<'d>], stored: Type, ty: Type, mut extension: Extension<'_, 'd>) -> Option<Value<'d>> {
        let bits = Int::from_pieces(bytes.iter().copied());
        let is_dirty = When((bits.width() > stored.bits()).then(|| !bits.fits(false, stored.bits())));
        if stored.bits() == ty.bits() {
            return Value::from_parts(ty, &[Element::new(bits, is_dirty)], 0);
        }
        let narrow = Value::from_parts(stored, &[Element::new(bits, is_dirty)], 0)?;
        let extra = ty.width.checked_sub(stored.width)?;
        let mut widen = |element: &Element<'d>| match &mut extension {
            Extension::Any(undefined) => {
                let high = Int::from_pieces((0..extra).step_by(32).map(|low| undefined(32.min(extra - low))));
                Int::join([&element.bits, &high])
            }
            other => element.bits.resize(matches!(other, Extension::Sign), ty.width),
        };
        Value::new(ty, narrow.elements.iter().map(|element| Element::new(widen(element), element.poison)))
    }

    /// The bytes that a store of `stored` writes, with their poison. It cuts each element, and pads with zeros.
    pub fn stored(&self, stored: Type) -> Option<Int<'d>> {
        let cut = |element: &Element<'d>| Element::new(element.bits.resize(false, stored.width), element.poison);
        let value = match self.ty.bits() == stored.bits() || self.ty.count != stored.count {
            true => self.cast(stored)?,
            false => Value::new(stored, self.elements.iter().map(cut)).filter(|_| stored.width < self.ty.width)?,
        };
        let padded = Type::scalar(stored.bits().next_multiple_of(8));
        let bits = Int::from_pieces(value.dwords()).resize(false, padded.width);
        let value = if padded.width == stored.bits() {
            value
        } else {
            Value::new(padded, [Element::new(bits, value.poison())])?
        };
        Some(Int::from_pieces(value.poisoned_dwords()))
    }

    /// Poison in each element that lies in none of `ranges`.
    pub fn within(&self, ranges: &[Range]) -> Value<'d> {
        let lit = |like: &Int<'d>, number: i128| {
            let words = [number as u64, (number >> 64) as u64].map(|word| like.low().sized(64, word));
            Int::from_pieces(words).resize(true, like.width())
        };
        self.map(|element| {
            let is_outside = |&[low, high]: &Range| {
                let bits = &element.bits;
                !(bits - &lit(bits, low)).less(false, &lit(bits, high.wrapping_sub(low)))
            };
            element.clone().poisoned(When(ranges.iter().map(is_outside).reduce(|a, b| a & b)))
        })
    }

    /// Poison where the attributes of `argument` are broken.
    pub fn as_argument(&self, argument: &Argument) -> Value<'d> {
        self.within(argument.range.as_slice()).map(|element| {
            let (bits, classes) = (element.bits.low(), u64::from(argument.excluded_classes));
            let float = if self.ty.kind == Kind::BFloat { bits.concat(bits.lit(0)) } else { bits };
            let is_float = classes != 0 && matches!(self.ty.width, 16 | 32 | 64);
            let broken = [
                is_float.then(|| ops::is_in_classes(float, bits.sized(32, classes))),
                argument.alignment.map(|bytes| (bits & (bytes - 1)).ne(0)),
                argument.is_nonnull.then(|| bits.eq(0)),
            ];
            element.clone().poisoned(When(broken.into_iter().flatten().reduce(|a, b| a | b)))
        })
    }
}

impl Type {
    /// The type in a memory operand such as `load (s32) from %ir.p`.
    pub fn in_memory(operand: &str) -> Option<Type> {
        operand.split(" (").nth(1)?.split(')').next()?.parse().ok()
    }
}
