//! Float operations. The rules drop steps that cannot matter, and move signs to one place.

use waveproof_isa::concrete::evaluate;
use waveproof_isa::value::{FloatOp as F, Format, Id, Op, Rounding, ones};

use super::{Args, FALSE, Terms, Traits, deeper};

/// How far a property of a float is followed through the terms that only pass it on.
const DEPTH: u32 = 6;

impl Terms {
    pub fn is_nan(&mut self, value: Id) -> Id {
        self.make(Op::Float(F::IsNan), 1, &[value])
    }

    pub(super) fn rewrite_float(&mut self, op: F, width: u32, args: &[Id]) -> Option<Id> {
        let plain: Args = args.iter().enumerate().map(|(index, &arg)| self.plain_argument(op, index, arg)).collect();
        if plain[..] != *args {
            return Some(self.make(Op::Float(op), width, &plain));
        }
        let (a, b) = (args[0], args.get(1).copied().unwrap_or(FALSE));
        match (op, self.op(a)) {
            (F::Neg, Some((Op::Float(F::Neg), [inner, ..]))) => Some(inner),
            (F::Abs, Some((Op::Float(F::Neg | F::Abs), [inner, ..]))) => {
                Some(self.make(Op::Float(op), width, &[inner]))
            }
            (F::Abs, Some((Op::Concat, [_, rest, _]))) if self.width(rest) == width - 1 => {
                let [whole, ..] = self.args_of(Op::Extract(0), rest)?;
                let number = (self.width(whole) >= width).then(|| self.extract(whole, 0, width))?;
                self.args_of(Op::Concat, number).is_none().then(|| self.make(Op::Float(op), width, &[number]))
            }
            (F::Less, _) if a == b => Some(FALSE),
            (F::Equal, _) if a == b => {
                let is_nan = self.is_nan(a);
                Some(self.not(is_nan))
            }
            (F::Add, _) if a == b => {
                let two = self.constant(width, Format::of_width(width).power_of_two(1));
                Some(self.binary(Op::Float(F::Mul), a, two))
            }
            (F::Add, _) if self.known(b) == Some(Format::of_width(width).sign_bit()) => Some(self.quiet(a)),
            (F::Mul, _) if self.known(b) == Some(Format::of_width(width).power_of_two(0)) => Some(self.quiet(a)),
            (F::Fma, _) if self.known(b) == Some(Format::of_width(width).power_of_two(0)) => {
                Some(self.binary(Op::Float(F::Add), a, args[2]))
            }
            (F::Fma, _) if self.known(args[2]) == Some(Format::of_width(width).sign_bit()) => {
                Some(self.binary(Op::Float(F::Mul), a, b))
            }
            (F::Ldexp, _) => {
                let (format, exponent) = (Format::of_width(width), self.known(b)? as i32);
                let factor =
                    (1 - format.bias()..=format.bias()).contains(&exponent).then(|| format.power_of_two(exponent))?;
                let factor = self.constant(width, factor);
                Some(self.binary(Op::Float(F::Mul), a, factor))
            }
            (F::Mul | F::Fma, _) => self.with_one_negation(op, args),
            (F::Flush, Some((sign @ Op::Float(F::Neg | F::Abs), [inner, ..]))) => {
                let flushed = self.make(Op::Float(op), width, &[inner]);
                Some(self.make(sign, width, &[flushed]))
            }
            (F::FromInt { signed: true }, _) if self.max(a) >> (self.width(a) - 1) == 0 => {
                Some(self.make(Op::Float(F::FromInt { signed: false }), width, &[a]))
            }
            (F::Convert(_), Some((Op::Float(F::Convert(_)), [inner, ..]))) if self.width(inner) < self.width(a) => {
                Some(self.make(Op::Float(op), width, &[inner]))
            }
            // An f32 has more than twice the digits of an f16, so rounding to it first changes nothing.
            (F::Convert(Rounding::NearestEven), _) if width == 16 && self.on_halves(a).is_some() => {
                let (inner, halves) = self.on_halves(a)?;
                let halves: Args = halves.into_iter().map(|half| self.make(Op::Float(op), 16, &[half])).collect();
                Some(self.make(inner, 16, &halves))
            }
            (F::Convert(rounding), _) if width > self.width(a) && rounding != Rounding::NearestEven => {
                Some(self.make(Op::Float(F::Convert(Rounding::NearestEven)), width, &[a]))
            }
            (F::Convert(Rounding::NearestEven), Some((sign @ Op::Float(F::Neg | F::Abs), [inner, ..])))
                if width < self.width(a) && self.is_half(inner) =>
            {
                let converted = self.make(Op::Float(op), width, &[inner]);
                let signed = self.make(sign, width, &[converted]);
                Some(self.quiet(signed))
            }
            (F::Min | F::Max, _) if a == b => Some(self.quiet(a)),
            (F::Convert(_), _) if width == self.width(a) => Some(self.quiet(a)),
            (F::Flush, _) if self.has_no_denormal(a, DEPTH) => Some(a),
            (F::IsSignalling, _) if self.has_no_other_nan(a, DEPTH) => Some(FALSE),
            (F::IsSignalling, _) if self.without_payload_change(a) != a => Some(FALSE),
            (F::Saturate, Some((Op::Float(F::Saturate), _))) => Some(a),
            (F::IsNan, Some((Op::Float(F::Convert(_) | F::Round(_)), [inner, ..]))) => Some(self.is_nan(inner)),
            (F::IsNan, Some((Op::Float(F::FromInt { .. } | F::Saturate), _))) => Some(FALSE),
            (F::IsNan, Some((Op::Float(F::Min | F::Max), [x, y, _]))) => {
                let (x, y) = (self.is_nan(x), self.is_nan(y));
                Some(self.and(x, y))
            }
            (F::IsNan | F::Flush | F::Saturate, Some((Op::Ite, [test, yes, no])))
                if self.known(yes).or(self.known(no)).is_some() || (op == F::IsNan && self.is_nan_test(test)) =>
            {
                let [yes, no] = [yes, no].map(|arm| self.make(Op::Float(op), width, &[arm]));
                Some(self.select(test, yes, no))
            }
            _ => None,
        }
    }

    /// A product has at most one negated factor: the newer one, or a constant.
    fn with_one_negation(&mut self, op: F, args: &[Id]) -> Option<Id> {
        let plain = [args[0], args[1]].map(|arg| self.args_of(Op::Float(F::Neg), arg).map(|[inner, ..]| inner));
        let (width, mut factors) = (self.width(args[0]), [0, 1].map(|index| plain[index].unwrap_or(args[index])));
        factors.sort_unstable_by_key(|&id| (self.known(id).is_some(), id));
        if plain[0].is_some() != plain[1].is_some() {
            factors[1] = self.make(Op::Float(F::Neg), width, &[factors[1]]);
        }
        let is_new = factors != [args[0], args[1]] && factors != [args[1], args[0]];
        is_new.then(|| self.make(Op::Float(op), width, &[&factors, &args[2..]].concat()))
    }

    /// Whether `value` is an f32 that an f16 holds.
    fn is_half(&self, value: Id) -> bool {
        let convert = |bits, from, to| evaluate(Op::Float(F::Convert(Rounding::NearestEven)), to, from, [bits, 0, 0]);
        match self.op(value) {
            _ if self.width(value) != 32 => false,
            Some((Op::Float(F::Convert(_)), [inner, ..])) => self.width(inner) == 16,
            Some((Op::Float(F::Neg | F::Abs), [inner, ..])) => self.is_half(inner),
            _ => self
                .known(value)
                .is_some_and(|bits| convert(bits, 32, 16).and_then(|h| convert(h, 16, 32)) == Some(bits)),
        }
    }

    /// The operation and the operands of `value`, if it is f32 arithmetic on what an f16 holds.
    fn on_halves(&self, value: Id) -> Option<(Op, Args)> {
        let (op @ Op::Float(F::Add | F::Mul | F::Round(_) | F::Min | F::Max), _) = self.op(value)? else { return None };
        let args = &self.term(value).args;
        args.iter().all(|&arg| self.is_half(arg)).then(|| (op, args.clone()))
    }

    fn is_nan_test(&self, test: Id) -> bool {
        self.args_of(Op::Float(F::IsNan), test).is_some()
    }

    /// Argument `index` of `op`, without the steps that `op` cannot see.
    fn plain_argument(&mut self, op: F, index: usize, arg: Id) -> Id {
        match op {
            F::FromInt { .. } | F::Flush | F::Neg | F::Abs => arg,
            F::Ldexp if index == 1 => arg,
            _ if op != F::PlusZero && self.with_usual_nan(arg, DEPTH) != arg => self.with_usual_nan(arg, DEPTH),
            F::PlusZero => self.up_to_zero_sign(arg),
            F::IsSignalling => self.same_nan(arg),
            F::IsNan => {
                let number = self.up_to_zero_sign(arg);
                self.same_nan(number)
            }
            F::Saturate | F::Less | F::Equal | F::ToInt { .. } => {
                let number = self.without_payload_change(arg);
                self.up_to_zero_sign(number)
            }
            F::Add | F::Mul | F::Fma => {
                let number = self.without_payload_change(arg);
                self.with_signs_outside(number)
            }
            _ => self.without_payload_change(arg),
        }
    }

    /// A float that equals `value` unless that is a NaN, with a change of sign taken out of a conversion or a product.
    fn with_signs_outside(&mut self, value: Id) -> Id {
        let (Some((op, [a, b, _])), width) = (self.op(value), self.width(value)) else { return value };
        let is_negative = |id: Id| {
            self.args_of(Op::Float(F::Neg), id).is_some() || self.known(id).is_some_and(|bits| bits >> (width - 1) == 1)
        };
        let (sign, inner) = match (op, self.op(a)) {
            (Op::Float(F::Neg | F::Abs), _) => (op, a),
            (Op::Float(F::Convert(Rounding::NearestEven)), Some((sign @ Op::Float(F::Neg | F::Abs), [number, ..])))
                if self.width(a) < width =>
            {
                (sign, self.make(op, width, &[number]))
            }
            (Op::Float(F::Mul), _) if is_negative(a) != is_negative(b) => {
                let (negative, other) = if is_negative(a) { (a, b) } else { (b, a) };
                let positive = self.make(Op::Float(F::Neg), width, &[negative]);
                (Op::Float(F::Neg), self.binary(op, other, positive))
            }
            _ => return value,
        };
        let inner = if op == Op::Float(F::Mul) { inner } else { self.with_signs_outside(inner) };
        self.make(sign, width, &[inner])
    }

    pub(super) fn rewrite_any_zero_sign(&mut self, value: Id) -> Option<Id> {
        let is_nonzero = self.known(value).is_some_and(|bits| bits & ones(self.width(value) - 1) != 0);
        (is_nonzero || self.args_of(Op::AnyZeroSign, value).is_some()).then_some(value)
    }

    /// `value`, with a NaN replaced by the one that arithmetic gives.
    pub fn quiet(&mut self, value: Id) -> Id {
        if self.has_no_other_nan(value, DEPTH) {
            return value;
        }
        let width = self.width(value);
        let (is_nan, nan) = (self.is_nan(value), self.constant(width, Format::of_width(width).quiet_nan()));
        self.select(is_nan, nan, value)
    }

    /// `x`, if `value` only turns a NaN `x` into another.
    fn without_payload_change(&mut self, value: Id) -> Id {
        let Some([test, yes, no]) = self.args_of(Op::Ite, value) else { return value };
        let is_quiet_nan = self.known(yes) == Some(Format::of_width(self.width(value)).quiet_nan());
        if is_quiet_nan && self.is_nan(no) == test { no } else { value }
    }

    /// A float that equals `value`, except perhaps for the sign and payload of a quiet NaN.
    fn with_usual_nan(&mut self, value: Id, depth: u32) -> Id {
        let Some((op, mut args)) = self.op(value).filter(|_| depth > 0 && self.has(value, Traits::FREE_NAN)) else {
            return value;
        };
        let floats = match op {
            Op::AnyNan => return self.quiet(args[0]),
            Op::Ite => 1..3,
            Op::AnyZeroSign | Op::Float(F::Flush | F::Neg | F::Abs) => 0..1,
            _ => return value,
        };
        floats.for_each(|index| args[index] = self.with_usual_nan(args[index], depth - 1));
        self.make(op, self.width(value), &args[..self.term(value).args.len()])
    }

    /// A float that is a NaN where `value` is, with the same payload.
    fn same_nan(&self, mut value: Id) -> Id {
        while let Some((Op::Float(F::Flush | F::PlusZero | F::Neg | F::Abs) | Op::AnyZeroSign, [inner, ..])) =
            self.op(value)
        {
            value = inner;
        }
        value
    }

    /// A float that equals `value`, except perhaps for the sign of a zero.
    pub fn up_to_zero_sign(&mut self, value: Id) -> Id {
        let Some((op, mut args)) = self.op(value).filter(|_| self.has(value, Traits::ZERO_SIGN)) else { return value };
        if let Some(&known) = self.unsigned_zeros.get(&value) {
            return known;
        }
        let floats = match op {
            Op::Ite => 1..3,
            Op::AnyZeroSign | Op::Float(F::PlusZero | F::Flush | F::Neg | F::Abs) => 0..1,
            Op::Float(F::Ldexp | F::Round(_) | F::Convert(_)) => 0..1,
            Op::Float(F::Add | F::Mul | F::Min | F::Max) => 0..2,
            Op::Float(F::Fma) => 0..3,
            _ => return value,
        };
        for index in floats {
            args[index] = deeper(|| self.up_to_zero_sign(args[index]));
        }
        let result = match op {
            Op::AnyZeroSign | Op::Float(F::PlusZero) => args[0],
            _ => self.make(op, self.width(value), &args[..self.term(value).args.len()]),
        };
        self.unsigned_zeros.insert(value, result);
        result
    }

    /// Whether the only NaN that `value` can be is the one that arithmetic gives.
    fn has_no_other_nan(&self, value: Id, depth: u32) -> bool {
        let format = Format::of_width(self.width(value));
        match self.op(value) {
            Some((Op::Float(F::Flush | F::PlusZero) | Op::AnyZeroSign, [inner, ..])) => {
                depth > 0 && self.has_no_other_nan(inner, depth - 1)
            }
            Some((Op::Float(op), _)) => op.makes_nan() || matches!(op, F::FromInt { .. } | F::Saturate),
            Some((Op::Ite, [_, yes, no])) => {
                depth > 0 && [yes, no].iter().all(|&arm| self.has_no_other_nan(arm, depth - 1))
            }
            _ => self
                .known(value)
                .is_some_and(|bits| bits == format.quiet_nan() || bits & !format.sign_bit() <= format.infinity()),
        }
    }

    fn has_no_denormal(&self, value: Id, depth: u32) -> bool {
        let format = Format::of_width(self.width(value));
        let sources: &[Id] = match self.op(value) {
            Some((Op::Float(F::Flush | F::Round(_) | F::FromInt { .. }), _)) => return true,
            Some((Op::Float(F::Add | F::Mul), _)) => return self.on_halves(value).is_some(),
            Some((Op::Float(F::Convert(_)), [inner, ..])) => return self.width(inner) < format.width(),
            Some((Op::Float(F::PlusZero | F::Saturate | F::Neg | F::Abs) | Op::AnyZeroSign, [inner, ..])) => &[inner],
            Some((Op::Float(F::Min | F::Max), [a, b, _]) | (Op::Ite, [_, a, b])) => &[a, b],
            _ => {
                let is_normal = |bits: u64| bits & format.infinity() != 0 || bits & !format.sign_bit() == 0;
                return self.known(value).is_some_and(is_normal);
            }
        };
        depth > 0 && sources.iter().all(|&source| self.has_no_denormal(source, depth - 1))
    }
}
