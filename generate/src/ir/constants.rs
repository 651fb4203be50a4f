//! Constants at the edges of what rewrites test for.

use super::syntax::{Float, Type};
use crate::dice::Dice;

/// The widths of fields, encodings and narrow operations.
const EDGES: [u32; 14] = [8, 16, 24, 32, 8, 16, 31, 1, 4, 5, 7, 15, 23, 63];
const FLOATS: [f64; 24] = [
    1.0,
    0.0,
    2.0,
    0.5,
    4.0,
    0.0,
    1.0,
    3.0,
    0.25,
    1.5,
    10.0,
    64.0,
    127.0,
    255.0,
    32767.0,
    65504.0,
    65536.0,
    16_777_216.0,
    2_147_483_648.0,
    4_294_967_296.0,
    0.1,
    std::f64::consts::FRAC_1_PI / 2.0,
    f64::INFINITY,
    f64::NAN,
];

fn low_ones(count: u32) -> u128 {
    1u128.checked_shl(count).map_or(u128::MAX, |bit| bit - 1)
}

/// A bit position below `width`.
fn position(width: u32, dice: &mut Dice) -> u32 {
    match dice.below(8) {
        0 => width - 1,
        1 => width / 2,
        2..5 => dice.pick(&EDGES) % width,
        _ => dice.below(width as usize) as u32,
    }
}

fn integer(kind: &str, width: u32, dice: &mut Dice) -> u128 {
    let bytes =
        |dice: &mut Dice, choices: &[u128]| (0..width.div_ceil(8)).fold(0, |all, _| all << 8 | dice.pick(choices));
    match kind {
        "bits" => width.into(),
        "top" => (width - 1).into(),
        "half" => (width / 2).into(),
        "sign" => 1 << (width - 1),
        "max" => low_ones(width - 1),
        "shift" => position(width, dice).into(),
        "byte" => 8 * dice.below(width.div_ceil(8) as usize) as u128,
        "small" => (dice.below(82) as i128 - 17) as u128,
        "identity" => dice.pick(&[0, 0, 1, u128::MAX, 1 << (width - 1), low_ones(width - 1)]),
        "bit" => 1 << position(width, dice),
        "mask" => low_ones(position(width, dice).max(1)),
        "field" => low_ones(position(width, dice).max(1)) << position(width, dice),
        "bytes" => bytes(dice, &[0, 0xff]),
        "selector" => bytes(dice, &[0, 1, 2, 3, 4, 5, 6, 7, 0, 3, 4, 7, 8, 9, 10, 11, 12, 12, 13, 0xff]),
        "offset" => {
            let near = (1i128 << dice.pick(&[2, 3, 4, 8, 10, 11, 12, 12, 13, 16, 20, 23, 24, 31, 32]))
                + dice.pick(&[0, 0, -1, -4, 4, 1, -8]);
            (if dice.chance(30) { -near } else { near }) as u128
        }
        "random" => (0..4).fold(0, |all, _| all << 32 | u128::from(dice.word())),
        _ => {
            let kind = dice.pick(&["small", "small", "bit", "mask", "field", "bytes", "sign", "max", "random", "unit"]);
            let bits = if kind == "unit" { dice.pick(&[0, 1, u128::MAX, 2]) } else { integer(kind, width, dice) };
            dice.pick(&[bits, bits, bits, bits, bits, !bits, bits.wrapping_neg(), bits.wrapping_add(1), bits << 32])
        }
    }
}

fn float(kind: &str, format: Float, dice: &mut Dice) -> u128 {
    let (sign, normal, infinity) =
        (1 << (format.bits() - 1), 1 << format.fraction_bits(), format.encode(f64::INFINITY));
    let magnitude = match kind {
        "inf" => return infinity,
        "normal" => return normal,
        "identity" => format.encode(dice.pick(&[0.0, 1.0, f64::INFINITY])),
        "belowone" => return format.encode(1.0) - 1,
        "bit" => format.encode(2f64.powi(dice.pick(&[1, 2, -1, 3, 6, 14, -14, 15, 32, -24, 64, 127, -126]))),
        _ if dice.chance(12) => dice.pick(&[1, normal - 1, normal, infinity - 1, infinity + 1]),
        _ => format.encode(dice.pick(&FLOATS)),
    };
    if dice.chance(30) { magnitude | sign } else { magnitude }
}

/// One element of `ty`. `kind` is what follows `#` in a rule.
pub(super) fn draw(kind: &str, ty: &Type, dice: &mut Dice) -> u128 {
    match ty.float() {
        Some(format) => float(kind, format, dice),
        None => integer(kind, ty.width().clamp(1, 128), dice) & ty.ones(),
    }
}

/// A constant that a careless test would take for `bits`.
pub(super) fn neighbour(bits: u128, ty: &Type, dice: &mut Dice) -> u128 {
    let width = ty.width().clamp(1, 128);
    let changed = match dice.below(8) {
        0 | 1 => bits.wrapping_add(1),
        2 | 3 => bits.wrapping_sub(1),
        4 => bits ^ 1 << (width - 1),
        _ if ty.is_float() => bits ^ 1 << (width - 1),
        5 => dice.pick(&[bits.wrapping_neg(), !bits, bits << 1, bits >> 1]),
        6 => bits.wrapping_add(dice.pick(&[8, 16, 32, 1 << 32])),
        _ => bits ^ 1 << position(width, dice),
    };
    changed & ty.ones()
}
