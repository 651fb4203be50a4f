//! Matrix products of small integers.
//!
//! The manuals do not say how a matrix product rounds, so to a proof it is an unknown function. But where every element,
//! product and partial sum is a small integer, nothing is rounded in any order of addition. There a counterexample may
//! pass through it. The places of the elements are those of the CDNA3 manual, section 7.1.4.

use rustc_apfloat::ieee::{Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::{Arena, Bits};
use crate::value::{Id, ones, signed};

const LANES: u32 = 64;
/// Rows that a lane holds next to each other.
const GROUP: u32 = 4;
/// Far below the 24 bits that the narrowest adder must have.
const LARGEST_SUM: i64 = 1 << 16;

#[derive(Clone, Copy)]
enum Element {
    F16,
    Bf16,
    F32,
    I8,
    I32,
}

impl Element {
    fn bits(self) -> u32 {
        match self {
            Element::I8 => 8,
            Element::F16 | Element::Bf16 => 16,
            Element::F32 | Element::I32 => 32,
        }
    }

    fn integer(self, element: Bits) -> Option<i64> {
        let single = match self {
            Element::F16 => FloatConvert::<Single>::convert(Half::from_bits(element.value.into()), &mut false)
                .value
                .to_bits() as u32,
            Element::Bf16 => (element.value as u32) << 16,
            Element::F32 => element.value as u32,
            Element::I8 | Element::I32 => return element.is_exact().then(|| signed(element.value, self.bits())),
        };
        let number = f32::from_bits(single);
        let doubt = (element.free | element.opaque) & ones(self.bits() - u32::from(number == 0.0));
        (doubt == 0 && number.fract() == 0.0 && number.abs() < LARGEST_SUM as f32).then_some(number as i64)
    }
}

/// `D = A * B + C` in one block, where D has `size` rows and columns, and A has `depth` columns.
#[derive(Clone, Copy)]
pub(super) struct Product {
    size: u32,
    depth: u32,
    element: Element,
}

impl Product {
    /// From a name such as `V_MFMA_F32_32X32X8F16`.
    pub fn named(name: &str) -> Option<Product> {
        let (size, rest) = name.strip_prefix("V_MFMA_F32_").or(name.strip_prefix("V_MFMA_I32_"))?.split_once('X')?;
        let rest = rest.strip_prefix(size)?.strip_prefix('X')?;
        let (depth, ty) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let element = match ty.trim_start_matches('_') {
            "F16" => Element::F16,
            "BF16" | "BF16_1K" => Element::Bf16,
            "F32" => Element::F32,
            "I8" => Element::I8,
            _ => return None,
        };
        Some(Product {
            size: size.parse().ok().filter(|size| [16, 32].contains(size))?,
            depth: depth.parse().ok()?,
            element,
        })
    }

    /// One dword of D in each lane. `args` are exec, the mode, and the dwords of A, B and C. There are more of them if
    /// the product has several blocks, or a field that broadcasts.
    pub fn dword(&self, arena: &Arena, args: &[Id], index: u32) -> Option<Vec<Bits>> {
        let (Product { size, depth, element }, groups) = (*self, LANES / self.size);
        let (per_lane, bits) = (depth / groups, element.bits());
        let (factor, sum) = ((per_lane * bits / 32) as usize, (size / groups) as usize);
        let [exec, _, sources @ ..] = args else { return None };
        (factor > 0 && sources.len() == 2 * factor + sum && arena.at(*exec, 0) == Bits::exact(u64::MAX))
            .then_some(())?;
        let (a, b, c) = (&sources[..factor], &sources[factor..], *sources.get(2 * factor + index as usize)?);
        let of = |dwords: &[Id], line: u32, k: u32| {
            let at = k % per_lane * bits;
            let dword = arena.at(dwords[at as usize / 32], line + size * (k / per_lane));
            element.integer(dword.map(|dword| dword >> (at % 32) & ones(bits)))
        };
        let in_lane = |lane: u32| {
            let (row, column) = (index % GROUP + GROUP * (lane / size + groups * (index / GROUP)), lane % size);
            let is_integer = matches!(element, Element::I8);
            let mut total = if is_integer { Element::I32 } else { Element::F32 }.integer(arena.at(c, lane))?;
            let mut reach = total.abs();
            for k in 0..depth {
                let product = of(a, row, k)? * of(b, column, k)?;
                (total, reach) = (total + product, reach + product.abs());
            }
            if is_integer {
                return (reach <= i32::MAX.into()).then(|| Bits::exact(total as u64 & ones(32)));
            }
            let opaque = if total == 0 { 1 << 31 } else { 0 };
            (reach < LARGEST_SUM).then(|| Bits { opaque, ..Bits::exact((total as f32).to_bits().into()) })
        };
        (0..LANES).map(in_lane).collect()
    }
}
