//! Immediates at the boundaries that passes test for.

use waveproof_isa::table::Type;

use super::dice::Dice;

/// How an operand reads an immediate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Int16,
    Float16,
    /// Two 16-bit values.
    Packed,
    /// Also the format of a 32-bit move, whose value may be read as anything.
    Int32,
    Float32,
    Int64,
    Float64,
}

/// A kind of constant, written `#name` in a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Any,
    Inline,
    Literal,
    /// Near the limits of a 16-bit field.
    Short,
    Bit,
    Bit64,
    /// All ones but for one bit.
    Hole,
    /// The complement of an inline constant.
    Inverted,
    /// An inline constant with its bits reversed.
    Reversed,
    /// What leaves some integer operation's other operand as it is.
    Identity,
    Packed,
    /// 0.5, 2 or 4.
    Scale,
    /// A small displacement, mostly aligned.
    Offset,
    /// The offset and width of a scalar bitfield extract.
    Field,
}

impl Kind {
    pub fn named(name: &str) -> Option<Kind> {
        Some(match name {
            "" => Kind::Any,
            "inline" => Kind::Inline,
            "literal" => Kind::Literal,
            "short" => Kind::Short,
            "bit" => Kind::Bit,
            "bit64" => Kind::Bit64,
            "hole" => Kind::Hole,
            "inverted" => Kind::Inverted,
            "reversed" => Kind::Reversed,
            "identity" => Kind::Identity,
            "packed" => Kind::Packed,
            "scale" => Kind::Scale,
            "offset" => Kind::Offset,
            "field" => Kind::Field,
            _ => return None,
        })
    }

    pub fn draw(self, format: Format, dice: &mut Dice) -> i64 {
        let value = match self {
            Kind::Any => return any(format, dice),
            Kind::Inline => inline(format, dice),
            Kind::Literal => literal(format, dice),
            Kind::Short => dice.pick(&[100, 65, -17, 0x7fff, 0x8000, 0xffff, 0xfff0, 0x1_0000, -0x8000, -0x8001, 1000]),
            Kind::Bit => 1 << bit(32, dice),
            Kind::Bit64 => return 1 << bit(64, dice),
            Kind::Hole => !(1 << bit(32, dice)),
            Kind::Inverted => !inline(format, dice),
            Kind::Reversed => i64::from((inline(format, dice) as u32).reverse_bits()),
            Kind::Identity => dice.pick(&[0, -1, 1, i32::MAX.into(), i32::MIN.into()]),
            Kind::Packed => packed(dice),
            Kind::Scale => float(format, dice.pick(&[2.0, 0.5, 4.0])),
            Kind::Offset => dice.pick(&[4, 1, 4, 4, 16, 64, -4, -16]) * (1 + dice.below(20) as i64),
            Kind::Field => dice.pick(&[8, 0, 1, 16, 31, 32]) << 16 | dice.pick(&[0, 1, 8, 16, 24, 31]),
        };
        spell(value, format, dice)
    }
}

/// A value that a pass might take for `value`, or that lies just across a boundary from it.
pub(crate) fn neighbour(value: i64, format: Format, dice: &mut Dice) -> i64 {
    let changed = match dice.below(8) {
        0 => value.wrapping_add(1),
        1 => value.wrapping_sub(1),
        2 => value.wrapping_neg(),
        3 => !value,
        4 => value ^ (1 << (format.bits() - 1)),
        5 => value ^ (1 << (format.bits() / 2 + bit(format.bits() / 2, dice))),
        6 => value.wrapping_add(32),
        _ => value << (format.bits() / 2),
    };
    spell(changed, format, dice)
}

impl Format {
    pub fn of(ty: Type) -> Format {
        match ty {
            Type::B16 => Format::Int16,
            Type::F16 | Type::Bf16 => Format::Float16,
            Type::V2B16 | Type::V2F16 | Type::V2Bf16 => Format::Packed,
            Type::B32 | Type::V2B32 => Format::Int32,
            Type::F32 | Type::V2F32 => Format::Float32,
            Type::B64 | Type::I64 => Format::Int64,
            Type::F64 => Format::Float64,
        }
    }

    fn bits(self) -> u32 {
        match self {
            Format::Int16 | Format::Float16 => 16,
            Format::Packed | Format::Int32 | Format::Float32 => 32,
            Format::Int64 | Format::Float64 => 64,
        }
    }
}

/// Cuts `value` to the operand's width. MIR holds such a value sign-extended or, less often, zero-extended.
fn spell(value: i64, format: Format, dice: &mut Dice) -> i64 {
    let unused = 64 - format.bits();
    let signed = value << unused >> unused;
    let zero_extend = signed < 0 && dice.chance(if signed < -16 { 40 } else { 10 });
    if zero_extend { ((value as u64) << unused >> unused) as i64 } else { signed }
}

fn bit(width: u32, dice: &mut Dice) -> u32 {
    if dice.chance(25) {
        dice.pick(&[0, width - 1, width / 2, width / 2 - 1])
    } else {
        dice.below(width as usize) as u32
    }
}

fn any(format: Format, dice: &mut Dice) -> i64 {
    let kind = match dice.below(8) {
        0..=2 => Kind::Inline,
        3..=5 => Kind::Literal,
        _ if format.bits() == 64 => dice.pick(&[Kind::Identity, Kind::Bit64, Kind::Short]),
        _ => dice.pick(&[Kind::Identity, Kind::Short, Kind::Bit, Kind::Packed, Kind::Inverted, Kind::Identity]),
    };
    kind.draw(format, dice)
}

/// `value` must be a normal number of `format` with few significant bits.
fn float(format: Format, value: f32) -> i64 {
    let bits = value.to_bits();
    match format {
        Format::Int16 | Format::Float16 | Format::Packed => {
            i64::from((bits >> 16 & 0x8000) | ((bits >> 13 & 0x3ffff) - ((127 - 15) << 10)))
        }
        Format::Int32 | Format::Float32 => i64::from(bits),
        Format::Int64 | Format::Float64 => f64::from(value).to_bits() as i64,
    }
}

fn inline(format: Format, dice: &mut Dice) -> i64 {
    let is_float = matches!(format, Format::Float16 | Format::Float32 | Format::Float64);
    if dice.chance(if is_float { 70 } else { 15 }) {
        float(format, dice.pick(&[1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 4.0, -4.0]))
    } else if dice.chance(50) {
        dice.below(81) as i64 - 16
    } else {
        dice.pick(&[1, 0, -1, 2, 8, 16, 24, 31, 32, 63, 64, -16])
    }
}

fn packed(dice: &mut Dice) -> i64 {
    let half = |dice: &mut Dice| {
        let format = dice.pick(&[Format::Int16, Format::Float16]);
        let value = if dice.chance(20) { literal(format, dice) } else { inline(format, dice) };
        (if dice.chance(15) { -value } else { value }) & 0xffff
    };
    let low = half(dice);
    match dice.below(5) {
        0 => low << 16 | low,
        1 => low,
        2 => low << 16,
        3 => i64::from(low as i16),
        _ => half(dice) << 16 | low,
    }
}

fn literal(format: Format, dice: &mut Dice) -> i64 {
    const PLAIN_FLOATS: [f32; 4] = [3.0, -8.0, 0.25, 1.5];
    let sign = 1 << (format.bits() - 1);
    match (format, dice.below(4)) {
        (Format::Int16 | Format::Int32, 0) => dice.pick(&[1000, 65, -17, 255, 256, 0xffff, 0x1_0000, 0xff_ffff]),
        (Format::Int16 | Format::Float16 | Format::Int32 | Format::Float32, 1) => i64::from(dice.word()),
        (Format::Packed, _) => packed(dice),
        (Format::Int32, 2) => float(dice.pick(&[Format::Float32, Format::Float16]), dice.pick(&PLAIN_FLOATS)),
        (Format::Int32, _) if dice.chance(40) => inline(Format::Float16, dice),
        (Format::Int64, 0) => dice.pick(&[1000, -17, 0xffff_ffff, 0x8000_0000, -0x8000_0000, 0x7fff_ffff, 1 << 32]),
        (Format::Int64 | Format::Float64, 1) => {
            let high = any(Format::Int32, dice);
            high << 32 | (if dice.chance(30) { high } else { any(Format::Int32, dice) }) & 0xffff_ffff
        }
        (Format::Float16 | Format::Float32 | Format::Float64 | Format::Int64, 0 | 2) => {
            float(format, dice.pick(&PLAIN_FLOATS))
        }
        // Negative zero, a NaN, infinity and 1/(2 pi), which is inline from gfx8.
        (Format::Int16 | Format::Float16, _) => dice.pick(&[sign, sign - 1, 0x7c00, 0x3118]),
        (Format::Int32 | Format::Float32, _) => dice.pick(&[sign, sign - 1, 0x7f80_0000, 0x3e22_f983]),
        (Format::Int64 | Format::Float64, _) => dice.pick(&[sign, 0x7ff8 << 48, 0x7ff0 << 48, 0x3fc4_5f30_6dc9_c882]),
    }
}
