//! The circuit of each primitive against the interpreter, whose floats are LLVM's APFloat.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use waveproof_isa::concrete::evaluate;
use waveproof_isa::value::{FloatOp, Format, Op, Rounding, ones};

use super::operators::{literal, text};
use super::*;

const LIMITS: Limits = Limits { resources: 4_000_000, time: Duration::MAX };
const FLOAT_WIDTHS: [u32; 3] = [16, 32, 64];

/// An operation, the width of its result, and those of its arguments.
type Case = (Op, u32, Vec<u32>);

fn cases() -> Vec<Case> {
    use {FloatOp::*, Rounding::*};
    let mut all = Vec::new();
    for width in [1, 5, 16, 24, 32, 33, 64] {
        let binary = [Op::Add, Op::Sub, Op::Mul, Op::UDiv, Op::Shl, Op::Lshr, Op::Ashr, Op::UMin, Op::SMax];
        all.extend(binary.map(|op| (op, width, vec![width; 2])));
        all.extend([Op::Eq, Op::Ult, Op::Slt].map(|op| (op, 1, vec![width; 2])));
        all.extend([Op::Not, Op::Popcount, Op::Clz, Op::Ctz, Op::Reverse].map(|op| (op, width, vec![width])));
    }
    for width in FLOAT_WIDTHS {
        let mut float = |op, result, args: &[u32]| all.push((Op::Float(op), result, args.to_vec()));
        [Add, Mul, Div, Min, Max].into_iter().for_each(|op| float(op, width, &[width; 2]));
        [Less, Equal].into_iter().for_each(|op| float(op, 1, &[width; 2]));
        [Sqrt, Flush, Saturate].into_iter().for_each(|op| float(op, width, &[width]));
        float(Fma, width, &[width; 3]);
        float(Ldexp, width, &[width, 32]);
        for mode in [NearestEven, TowardZero, Up, Down] {
            float(Round(mode), width, &[width]);
            FLOAT_WIDTHS.into_iter().for_each(|to| float(Convert(mode), to, &[width]));
        }
        for (bits, signed) in [8, 16, 32, 64].into_iter().flat_map(|bits| [(bits, false), (bits, true)]) {
            float(FromInt { signed }, width, &[bits]);
            float(ToInt { signed }, bits, &[width]);
        }
    }
    all
}

/// With long runs of equal bits, as ties and carries need.
fn bits(rng: &mut SmallRng, width: u32) -> u64 {
    let [high, low] = [(); 2].map(|()| u64::MAX >> rng.random_range(0..64));
    let patterns = [0, rng.random(), high, !high, high ^ low, high ^ low ^ 1, rng.random::<u64>() & !high, low & 127];
    (patterns.choose(rng).unwrap() >> if rng.random() { 64 - width } else { 0 }) & ones(width)
}

/// Mostly near the edge of some format, near the integers, or near `other`.
fn float(rng: &mut SmallRng, format: Format, other: u64) -> u64 {
    let (fraction, top) = (format.fraction_bits(), ones(format.exponent_bits()) as i64);
    let near = *[0, 1, 15, 31, 63, 127, -14, -24, -126, -149].choose(rng).unwrap() + top / 2;
    let theirs = (other >> fraction) as i64 & top;
    let fields = [0, top, near, near, theirs, theirs - i64::from(fraction), rng.random_range(0..top)];
    let field = (fields.choose(rng).unwrap() + rng.random_range(-2..3)).clamp(0, top) as u64;
    field << fraction | bits(rng, fraction) | format.sign_bit() & rng.random::<u64>()
}

fn arguments(rng: &mut SmallRng, (op, width, widths): &Case) -> [u64; 3] {
    let mut values = [0; 3];
    for (at, &own) in widths.iter().enumerate() {
        values[at] = match (op, at) {
            (Op::Float(FloatOp::Ldexp), 1) if rng.random() => rng.random_range(-300..300i32) as u32 as u64,
            (Op::Float(FloatOp::Ldexp), 1) | (Op::Float(FloatOp::FromInt { .. }), _) => bits(rng, own),
            (Op::Float(_), 2) => {
                let product = evaluate(Op::Float(FloatOp::Mul), *width, own, values).unwrap();
                let cancelling = product ^ Format::of_width(own).sign_bit();
                if rng.random_ratio(1, 4) { cancelling } else { float(rng, Format::of_width(own), product) }
            }
            (Op::Float(_), _) => float(rng, Format::of_width(own), values[0]),
            _ => bits(rng, own),
        };
    }
    values
}

/// Arguments are constants, which fold, or variables that the SAT solver has to carry through the gates.
fn agree(samples: usize, are_variables: bool) {
    let mut rng = SmallRng::seed_from_u64(1);
    for case @ (op, width, widths) in &cases() {
        for _ in 0..samples {
            let values = arguments(&mut rng, case);
            let (mut script, mut names) = (format!("(declare-const r0 (_ BitVec {width}))"), Vec::new());
            for (at, (&width, value)) in widths.iter().zip(values).enumerate() {
                script +=
                    &format!("(declare-const x{at} (_ BitVec {width})) (assert (= x{at} {}))", literal(width, value));
                names.push(if are_variables { format!("x{at}") } else { literal(width, value) });
            }
            let term = text(*op, *width, widths[0], &Vec::from_iter(names.iter().map(String::as_str)));
            let Answer::Model(model) = circuit::solve(&format!("{script} (assert (= r0 {term}))"), LIMITS) else {
                panic!("{case:?} has no value on {values:x?}");
            };
            assert_eq!(Some(model[0]), evaluate(*op, *width, widths[0], values), "{case:?} on {values:x?}");
        }
    }
}

#[test]
fn circuits_fold_to_the_interpreters_values() {
    agree(500, false);
}

#[test]
fn circuits_compute_the_interpreters_values() {
    agree(10, true);
}

#[test]
#[ignore = "takes minutes"]
fn circuits_fold_rightly_on_many_values() {
    agree(20_000, false);
}
