//! The SMT-LIB text of each lane-wise primitive. Conditions are bit vectors of one bit, and floats are their bits.

use waveproof_isa::value::{FloatOp, Format, Op, Rounding, ones};

pub(super) fn literal(width: u32, bits: u64) -> String {
    format!("(_ bv{} {width})", bits & ones(width))
}

pub(super) fn bit(condition: &str) -> String {
    format!("(ite {condition} #b1 #b0)")
}

pub(super) fn slice(value: &str, low: u32, width: u32) -> String {
    format!("((_ extract {} {low}) {value})", low + width - 1)
}

pub(super) fn resize(value: &str, from: u32, to: u32) -> String {
    if to < from { slice(value, 0, to) } else { format!("((_ zero_extend {}) {value})", to - from) }
}

/// `op` on `args`, whose first has `arg_width` bits.
pub(super) fn text(op: Op, width: u32, arg_width: u32, args: &[&str]) -> String {
    let (a, b) = (args[0], args.get(1).copied().unwrap_or_default());
    let call = |name: &str| format!("({name} {})", args.join(" "));
    let pick = |less: &str, first: &str, second: &str| format!("(ite ({less} {a} {b}) {first} {second})");
    // The position of the last set bit that `order` visits.
    let find = |order: &mut dyn Iterator<Item = (u32, u32)>, none: u32| {
        order.fold(literal(width, none.into()), |rest, (index, answer)| {
            format!("(ite (= {} #b1) {} {rest})", slice(a, index, 1), literal(width, answer.into()))
        })
    };
    match op {
        Op::Not => call("bvnot"),
        Op::And => call("bvand"),
        Op::Or => call("bvor"),
        Op::Xor => call("bvxor"),
        Op::Add => call("bvadd"),
        Op::Sub => call("bvsub"),
        Op::Mul => call("bvmul"),
        Op::UDiv => call("bvudiv"),
        Op::Shl => call("bvshl"),
        Op::Lshr => call("bvlshr"),
        Op::Ashr => call("bvashr"),
        Op::UMin => pick("bvult", a, b),
        Op::UMax => pick("bvult", b, a),
        Op::SMin => pick("bvslt", a, b),
        Op::SMax => pick("bvslt", b, a),
        Op::Eq => bit(&call("=")),
        Op::Ult => bit(&call("bvult")),
        Op::Slt => bit(&call("bvslt")),
        Op::Ite => format!("(ite (= {a} #b1) {b} {})", args[2]),
        Op::Extract(low) => slice(a, low.into(), width),
        Op::Concat => call("concat"),
        Op::Sext => format!("((_ sign_extend {}) {a})", width - arg_width),
        Op::Popcount | Op::Reverse if width == 1 => a.to_string(),
        Op::Popcount => {
            let count = width.ilog2() + 1;
            let bits: Vec<String> = (0..width).map(|index| resize(&slice(a, index, 1), 1, count)).collect();
            resize(&format!("(bvadd {})", bits.join(" ")), count, width)
        }
        Op::Clz => find(&mut (0..width).map(|index| (index, width - 1 - index)), width),
        Op::Ctz => find(&mut (0..width).rev().map(|index| (index, index)), width),
        Op::FirstLane => find(&mut (0..arg_width).rev().map(|index| (index, index)), 0),
        Op::Reverse => format!("(concat {})", (0..width).map(|index| slice(a, index, 1)).collect::<Vec<_>>().join(" ")),
        Op::Float(op) => float(op, width, arg_width, args),
        _ => unreachable!("{op:?} is not lane-wise"),
    }
}

/// Whether `op` needs SMT-LIB's theory of floats. What does not round is cheaper on the bits.
pub(super) fn needs_floats(op: Op) -> bool {
    matches!(op, Op::Float(op) if op.rounds() || matches!(op, FloatOp::FromInt { .. } | FloatOp::ToInt { .. }))
}

pub(super) fn is_nan(value: &str, format: Format) -> String {
    let magnitude = format.width() - 1;
    format!("(bvugt {} {})", slice(value, 0, magnitude), literal(magnitude, format.infinity()))
}

fn sort(format: Format) -> String {
    format!("(_ to_fp {} {})", format.exponent_bits(), format.fraction_bits() + 1)
}

fn float(op: FloatOp, width: u32, arg_width: u32, args: &[&str]) -> String {
    let from = Format::of_width(if matches!(op, FloatOp::FromInt { .. }) { width } else { arg_width });
    let number = |index: usize| format!("({} {})", sort(from), args[index]);
    let mode = |rounding: Rounding| ["RNE", "RTZ", "RTP", "RTN"][rounding as usize];
    let ordered = || format!("(not {}) (not {})", is_nan(args[0], from), is_nan(args[1], from));
    // Sign and magnitude as a two's complement number, on which the order is that of the floats.
    let key = |value: &str| {
        let magnitude = format!("(concat #b0 {})", slice(value, 0, arg_width - 1));
        format!("(ite (= {} #b1) (bvneg {magnitude}) {magnitude})", slice(value, arg_width - 1, 1))
    };
    let result = match op {
        FloatOp::Flush => {
            let (a, exponent) = (args[0], slice(args[0], from.fraction_bits(), from.exponent_bits()));
            let (zero, sign) = (literal(from.exponent_bits(), 0), literal(width, from.sign_bit()));
            return format!("(ite (= {exponent} {zero}) (bvand {a} {sign}) {a})");
        }
        FloatOp::Neg => return format!("(bvxor {} {})", args[0], literal(width, from.sign_bit())),
        FloatOp::Abs => return format!("(bvand {} {})", args[0], literal(width, !from.sign_bit())),
        FloatOp::PlusZero => {
            return format!("(ite (= {0} {1}) {2} {0})", args[0], literal(width, from.sign_bit()), literal(width, 0));
        }
        FloatOp::Saturate => {
            // As unsigned numbers, NaNs and all that is negative lie above infinity.
            let [zero, one, infinity] = [0, from.power_of_two(0), from.infinity()].map(|bits| literal(width, bits));
            return format!("(ite (bvugt {0} {infinity}) {zero} (ite (bvugt {0} {one}) {one} {0}))", args[0]);
        }
        FloatOp::Min | FloatOp::Max => return extremum(op == FloatOp::Max, from, args[0], args[1]),
        FloatOp::IsNan => return bit(&is_nan(args[0], from)),
        FloatOp::IsSignalling => {
            return bit(&format!(
                "(and {} (= {} #b0))",
                is_nan(args[0], from),
                slice(args[0], from.fraction_bits() - 1, 1)
            ));
        }
        FloatOp::Less => return bit(&format!("(and {} (bvslt {} {}))", ordered(), key(args[0]), key(args[1]))),
        FloatOp::Equal => return bit(&format!("(and {} (= {} {}))", ordered(), key(args[0]), key(args[1]))),
        FloatOp::ToInt { signed } => return to_integer(&number(0), signed, width),
        FloatOp::Add => format!("(fp.add RNE {} {})", number(0), number(1)),
        FloatOp::Mul => format!("(fp.mul RNE {} {})", number(0), number(1)),
        FloatOp::Div => format!("(fp.div RNE {} {})", number(0), number(1)),
        FloatOp::Sqrt => format!("(fp.sqrt RNE {})", number(0)),
        FloatOp::Fma => format!("(fp.fma RNE {} {} {})", number(0), number(1), number(2)),
        FloatOp::Round(rounding) => format!("(fp.roundToIntegral {} {})", mode(rounding), number(0)),
        FloatOp::Convert(rounding) => format!("({} {} {})", sort(Format::of_width(width)), mode(rounding), number(0)),
        FloatOp::FromInt { signed } => {
            // One more bit makes any integer a signed one.
            let extension = if signed { "sign_extend" } else { "zero_extend" };
            format!("({} RNE ((_ {extension} 1) {}))", sort(from), args[0])
        }
        FloatOp::Ldexp => {
            // With 15 exponent bits the product is exact, so the only rounding is the last.
            let (wide, e) = (format!("(_ to_fp 15 {})", from.fraction_bits() + 1), args[1]);
            let (low, high) = (literal(32, -4096i64 as u64), literal(32, 4096));
            let clamped = format!("(ite (bvslt {e} {low}) {low} (ite (bvsgt {e} {high}) {high} {e}))");
            let biased = slice(&format!("(bvadd {clamped} {})", literal(32, 16383)), 0, 15);
            let power = format!("(fp #b0 {biased} {})", literal(from.fraction_bits(), 0));
            format!("({} RNE (fp.mul RNE ({wide} RNE {}) {power}))", sort(from), number(0))
        }
    };
    let nan = literal(width, Format::of_width(width).quiet_nan());
    format!("(let ((r {result})) (ite (fp.isNaN r) {nan} (fp.to_ieee_bv r)))")
}

fn extremum(larger: bool, format: Format, a: &str, b: &str) -> String {
    let (width, (a_is_nan, b_is_nan)) = (format.width(), (is_nan(a, format), is_nan(b, format)));
    // As signed numbers, floats are in order unless both are negative.
    let is_less = format!("(xor (bvslt {a} {b}) (= {} #b1))", slice(&format!("(bvand {a} {b})"), width - 1, 1));
    let (nan, [if_less, otherwise]) = (literal(width, format.quiet_nan()), if larger { [b, a] } else { [a, b] });
    format!("(ite {a_is_nan} (ite {b_is_nan} {nan} {b}) (ite {b_is_nan} {a} (ite {is_less} {if_less} {otherwise})))")
}

fn to_integer(number: &str, signed: bool, width: u32) -> String {
    let (min, max) = if signed { (1 << (width - 1), ones(width - 1)) } else { (0, ones(width)) };
    let limit = 2f64.powi((width - u32::from(signed)) as i32);
    let double = |value: f64| format!("((_ to_fp 11 53) {})", literal(64, value.to_bits()));
    let (floor, convert) = if signed { (-limit, "fp.to_sbv") } else { (0.0, "fp.to_ubv") };
    format!(
        "(let ((r ((_ to_fp 11 53) RNE {number}))) (ite (fp.isNaN r) {} (ite (fp.leq r {}) {} (ite (fp.geq r {}) {} ((_ {convert} {width}) RTZ r)))))",
        literal(width, 0),
        double(floor),
        literal(width, min),
        double(limit),
        literal(width, max),
    )
}
