//! What is said of the unknown functions and variables that stand in for arithmetic.

use waveproof_isa::value::{FloatOp, Format, Id, Op, Rounding};

use super::lower::{Expr, Lowering};
use super::operators::{self, literal, slice};

impl Lowering<'_> {
    /// An unknown function for `op`. Where rounding is the same on both sides of zero, it sees only the sizes of its
    /// factors, and their signs are worked out. The sign that this gives a NaN is for [`Self::with_float_facts`] to clear.
    pub(super) fn stand_in(&mut self, op: Op, width: u32, args: &[(u32, &Expr)]) -> Expr {
        use Rounding::{NearestEven, TowardZero};
        let factors = match op {
            Op::Float(FloatOp::Mul | FloatOp::Fma) => 2,
            Op::Float(
                FloatOp::Convert(NearestEven | TowardZero) | FloatOp::Round(NearestEven | TowardZero) | FloatOp::Ldexp,
            ) => 1,
            _ => return self.commuting_call(op, width, args),
        };
        let from = args[0].0;
        let signs = args[..factors].iter().map(|(_, factor)| slice(&factor.text, from - 1, 1));
        let sign = self.define(&format!("(bvxor #b0 {})", Vec::from_iter(signs).join(" ")));
        let sizes = args[..factors].iter().map(|(_, factor)| self.define(&slice(&factor.text, 0, from - 1)));
        let sizes = Vec::from_iter(sizes);
        let mut parts =
            Vec::from_iter(sizes.iter().map(|size| (from - 1, size)).chain(args[factors..].iter().copied()));
        if op == Op::Float(FloatOp::Fma) {
            parts.push((1, &sign));
            return self.commuting_call(op, width, &parts);
        }
        let size = self.commuting_call(op, width - 1, &parts);
        self.define(&format!("(concat {} {})", sign.text, size.text))
    }

    /// An unknown function for which the order of its factors does not matter.
    fn commuting_call(&mut self, op: Op, width: u32, args: &[(u32, &Expr)]) -> Expr {
        let mut args = args.to_vec();
        let sorted: [Expr; 2];
        if op.commutes() {
            let pair = [&*args[0].1.text, &*args[1].1.text];
            sorted =
                [Op::UMin, Op::UMax].map(|order| self.define(&operators::text(order, args[0].0, args[0].0, &pair)));
            (args[0].1, args[1].1) = (&sorted[0], &sorted[1]);
        }
        let call = self.call(op, width, &args);
        self.define(&call)
    }

    /// Says of an unknown function that stands for `op` that a NaN gives a NaN, and if that is the only way to one.
    pub(super) fn propagate_nan(&mut self, op: FloatOp, args: &[(u32, &Expr)], result: (u32, &Expr)) {
        let is_nan = |&(width, value): &(u32, &Expr)| operators::is_nan(&value.text, Format::of_width(width));
        let (floats, relation) = match op {
            FloatOp::Round(_) | FloatOp::Convert(_) | FloatOp::Ldexp => (&args[..1], "="),
            FloatOp::Add | FloatOp::Mul | FloatOp::Fma => (args, "=>"),
            _ => return,
        };
        let some: Vec<String> = floats.iter().map(is_nan).collect();
        self.assert(format_args!("({relation} (or false {}) {})", some.join(" "), is_nan(&result)));
    }

    /// `value`, which stands in for the term `id`, with what is cheap to say if that is a float operation.
    pub(super) fn with_float_facts(&mut self, value: Expr, id: Id) -> Expr {
        let (width, text) = (self.terms.width(id), &value.text);
        match self.terms.op(id) {
            Some((Op::Float(op), _)) if op.makes_nan() => {
                let format = Format::of_width(width);
                let (is_nan, nan) = (operators::is_nan(text, format), literal(width, format.quiet_nan()));
                self.define(&format!("(ite {is_nan} {nan} {text})"))
            }
            Some((Op::Float(FloatOp::Saturate), _)) => {
                self.assert(format_args!("(bvule {text} {})", literal(width, Format::of_width(width).power_of_two(0))));
                value
            }
            Some((Op::Float(FloatOp::FromInt { signed }), _)) => {
                let format = Format::of_width(width);
                let size = if signed {
                    format!("(bvand {text} {})", literal(width, !format.sign_bit()))
                } else {
                    text.to_string()
                };
                let [zero, one, infinity] =
                    [0, format.power_of_two(0), format.infinity()].map(|bits| literal(width, bits));
                self.assert(format_args!(
                    "(or (= {text} {zero}) (and (bvuge {size} {one}) (bvule {size} {infinity})))"
                ));
                value
            }
            _ => value,
        }
    }
}
