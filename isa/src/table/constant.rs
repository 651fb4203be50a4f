//! Inline constants and literals.

use super::{Accepts, Slot, Type};
use crate::target::{Feature, Target};

/// 0.5, 1, 2 and 4 with both signs, and last 1/(2 pi), which gfx8 added.
const F16: [u64; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
const BF16: [u64; 9] = [0x3f00, 0xbf00, 0x3f80, 0xbf80, 0x4000, 0xc000, 0x4080, 0xc080, 0x3e22];
const F32: [u64; 9] =
    [0x3f000000, 0xbf000000, 0x3f800000, 0xbf800000, 0x40000000, 0xc0000000, 0x40800000, 0xc0800000, 0x3e22f983];
const F64: [u64; 9] = [
    0x3fe << 52,
    0xbfe << 52,
    0x3ff << 52,
    0xbff << 52,
    0x400 << 52,
    0xc00 << 52,
    0x401 << 52,
    0xc01 << 52,
    0x3fc45f306dc9c882,
];

/// The bit patterns that are inline for an operand of type `ty`, beside the integers -16 to 64.
pub fn inline_floats(ty: Type, target: &Target) -> &'static [u64] {
    let all: &[u64] = match ty {
        Type::B16 => return &[],
        Type::F16 | Type::V2F16 => &F16,
        Type::Bf16 | Type::V2Bf16 => &BF16,
        Type::B32 | Type::F32 | Type::V2B16 | Type::V2B32 | Type::V2F32 => &F32,
        Type::B64 | Type::I64 | Type::F64 => &F64,
    };
    if target.has(Feature::GFX8) { all } else { &all[..8] }
}

/// Whether `value` costs an operand of type `ty` no literal. It may be spelled signed or unsigned.
pub fn is_inline(value: i64, ty: Type, target: &Target) -> bool {
    let (signed, bits) = match ty {
        Type::B16 | Type::B64 | Type::I64 | Type::F64 => (value, value as u64),
        Type::F16 | Type::Bf16 if !target.has(Feature::GFX8) || !(-0x8000..=0xffff).contains(&value) => return false,
        Type::F16 | Type::Bf16 => (i64::from(value as i16), u64::from(value as u16)),
        _ => (i64::from(value as i32), u64::from(value as u32)),
    };
    (-16..=64).contains(&signed) || inline_floats(ty, target).contains(&bits)
}

impl Slot {
    /// Whether `value` is a 64-bit constant that no literal in this slot can hold. The verifier lets that pass.
    pub fn overflows(&self, value: i64, target: &Target) -> bool {
        let fits_32_bits = self.ty != Type::F64 && (i64::from(i32::MIN)..=i64::from(u32::MAX)).contains(&value);
        let is_wide = matches!(self.ty, Type::B64 | Type::I64 | Type::F64);
        is_wide && !fits_32_bits && self.constant_bits(value, target) != value as u64
    }

    /// The bits that the hardware sees for the immediate `value` in this slot, at least 32 of them.
    ///
    /// A literal has 32 bits. They are the top half of an f64, and are zero-extended for any other 64-bit operand
    /// but a signed integer. gfx1250 also has 64-bit literals.
    pub fn constant_bits(&self, value: i64, target: &Target) -> u64 {
        let low = u64::from(value as u32);
        match self.ty {
            _ if self.accepts.contains(Accepts::SIMM16) => u64::from(value as i16 as u32),
            _ if self.accepts.contains(Accepts::UIMM16) => u64::from(value as u16),
            Type::V2B32 | Type::V2F32 if (-16..0).contains(&(value as i32)) => value as i32 as u64,
            Type::B64 | Type::I64 | Type::F64
                if self.accepts.contains(Accepts::CONSTANT)
                    || target.has(Feature::GFX1250)
                    || is_inline(value, self.ty, target) =>
            {
                value as u64
            }
            Type::I64 => value as i32 as u64,
            Type::F64 => value as u64 & !0xffff_ffff,
            _ => low,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::Role;

    #[test]
    fn inline_constants_depend_on_type_and_generation() {
        let [gfx7, gfx9] = ["gfx700", "gfx900"].map(|cpu| Target::new("amdgcn", Some(cpu), "").unwrap());
        assert!(is_inline(4294967280, Type::B32, &gfx7) && !is_inline(4294967280, Type::B64, &gfx7));
        assert!(is_inline(0x3e22f983, Type::F32, &gfx9) && !is_inline(0x3e22f983, Type::F32, &gfx7));
        assert!(is_inline(-17408, Type::F16, &gfx9) && !is_inline(0x3c00, Type::B16, &gfx9));
        assert!(is_inline(0x3c00, Type::V2F16, &gfx9) && !is_inline(0x3c003c00, Type::V2F16, &gfx9));
    }

    #[test]
    fn a_literal_is_extended_by_its_type() {
        let bits = |cpu, ty, value| {
            let target = Target::new("amdgcn", Some(cpu), "").unwrap();
            Slot::new(Role::Src(0), ty, Accepts::LITERAL).constant_bits(value, &target)
        };
        assert_eq!(bits("gfx900", Type::B64, -17), 0xffff_ffef);
        assert_eq!(bits("gfx900", Type::B64, -16), -16i64 as u64);
        assert_eq!(bits("gfx900", Type::I64, 0xffff_ffef), -17i64 as u64);
        assert_eq!(bits("gfx900", Type::F64, 0x4009_21fb_5444_2d18), 0x4009_21fb_0000_0000);
        assert_eq!(bits("gfx1250", Type::B64, -17), -17i64 as u64);
    }
}
