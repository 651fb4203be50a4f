//! Float operations. No rule here looks into rounding: they only drop steps that cannot matter.

use waveproof_isa::value::{FloatOp, Format, Id, Op, ones};

use super::{Args, FALSE, Terms};

/// How far a property of a float is followed through the terms that only pass it on.
const DEPTH: u32 = 4;

impl Terms {
    fn is_nan(&mut self, value: Id) -> Id {
        self.make(Op::Float(FloatOp::IsNan), 1, &[value])
    }

    pub(super) fn rewrite_float(&mut self, op: FloatOp, width: u32, args: &[Id]) -> Option<Id> {
        let (a, b) = (args[0], args.get(1).copied().unwrap_or(FALSE));
        let floats = match op {
            FloatOp::FromInt { .. } | FloatOp::Flush => 0,
            FloatOp::Ldexp => 1,
            _ => args.len(),
        };
        let mut plain = Args::from(args);
        for arg in &mut plain[..floats] {
            *arg = self.without_payload_change(*arg);
            if matches!(op, FloatOp::IsNan | FloatOp::Less | FloatOp::Equal | FloatOp::ToInt { .. }) {
                *arg = self.args_of(Op::AnyZeroSign, *arg).map_or(*arg, |[inner, ..]| inner);
            }
        }
        if plain[..] != *args {
            return Some(self.make(Op::Float(op), width, &plain));
        }
        match (op, self.op(a)) {
            (FloatOp::Less, _) if a == b => Some(FALSE),
            (FloatOp::Equal, _) if a == b => {
                let is_nan = self.is_nan(a);
                Some(self.not(is_nan))
            }
            (FloatOp::Add, _) if a == b => {
                let two = self.constant(width, Format::of_width(width).power_of_two(1));
                Some(self.binary(Op::Float(FloatOp::Mul), a, two))
            }
            (FloatOp::Convert(_), _) if width == self.width(a) => {
                let (is_nan, nan) = (self.is_nan(a), self.constant(width, Format::of_width(width).quiet_nan()));
                Some(if self.has_no_other_nan(a, DEPTH) { a } else { self.select(is_nan, nan, a) })
            }
            (FloatOp::Flush, _) if self.has_no_denormal(a, DEPTH) => Some(a),
            (
                FloatOp::IsNan,
                Some((Op::Float(FloatOp::Flush | FloatOp::Convert(_) | FloatOp::Round(_)), [inner, ..])),
            ) => Some(self.is_nan(inner)),
            (FloatOp::IsNan, Some((Op::Float(FloatOp::FromInt { .. }), _))) => Some(FALSE),
            (FloatOp::IsNan | FloatOp::Flush, Some((Op::Ite, [test, yes, no])))
                if self.known(yes).or(self.known(no)).is_some() =>
            {
                let [yes, no] = [yes, no].map(|arm| self.make(Op::Float(op), width, &[arm]));
                Some(self.select(test, yes, no))
            }
            _ => None,
        }
    }

    pub(super) fn rewrite_any_zero_sign(&mut self, value: Id) -> Option<Id> {
        let is_nonzero = self.known(value).is_some_and(|bits| bits & ones(self.width(value) - 1) != 0);
        (is_nonzero || self.args_of(Op::AnyZeroSign, value).is_some()).then_some(value)
    }

    /// `x`, if `value` only turns a NaN `x` into another.
    fn without_payload_change(&self, value: Id) -> Id {
        let Some([test, nan, number]) = self.args_of(Op::Ite, value) else { return value };
        let is_nan = self.known(nan) == Some(Format::of_width(self.width(value)).quiet_nan());
        if is_nan && self.args_of(Op::Float(FloatOp::IsNan), test).is_some_and(|[tested, ..]| tested == number) {
            number
        } else {
            value
        }
    }

    /// Whether the only NaN that `value` can be is the one that arithmetic gives.
    fn has_no_other_nan(&self, value: Id, depth: u32) -> bool {
        let format = Format::of_width(self.width(value));
        match self.op(value) {
            Some((Op::Float(FloatOp::Flush) | Op::AnyZeroSign, [inner, ..])) => {
                depth > 0 && self.has_no_other_nan(inner, depth - 1)
            }
            Some((Op::Float(op), _)) => op.makes_nan() || matches!(op, FloatOp::FromInt { .. }),
            Some((Op::Ite, [_, yes, no])) => {
                depth > 0 && [yes, no].iter().all(|&arm| self.has_no_other_nan(arm, depth - 1))
            }
            _ => self
                .known(value)
                .is_some_and(|bits| bits == format.quiet_nan() || bits & !format.sign_bit() <= format.infinity()),
        }
    }

    fn has_no_denormal(&self, value: Id, depth: u32) -> bool {
        match self.op(value) {
            Some((Op::Float(FloatOp::Flush | FloatOp::Round(_) | FloatOp::FromInt { .. }), _)) => true,
            Some((Op::AnyZeroSign, [inner, ..])) => depth > 0 && self.has_no_denormal(inner, depth - 1),
            _ => false,
        }
    }
}
