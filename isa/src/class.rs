//! Register classes, read from their names.

use waveproof_mir::Symbol;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    /// One value for the wave.
    Scalar,
    /// One value for each lane.
    Vector(VectorKind),
    /// `vreg_1`: one bit for each lane.
    LaneBit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorKind {
    Vgpr,
    Agpr,
    /// An `av_` class, which the allocator may put in either file.
    Either,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegClass {
    pub bank: Bank,
    /// The size in 16-bit halves; 0 for `vreg_1`.
    pub halves: u16,
    /// An `_align2` class: its tuples start at an even register.
    pub aligned: bool,
}

impl RegClass {
    /// `None` for a GlobalISel bank, and for a class without one bank and size, such as `vs_32` or `sreg_1`.
    pub fn of(name: Symbol) -> Option<RegClass> {
        cached!(name, Option<RegClass>, |name: Symbol| RegClass::read(&name))
    }

    /// Whether `name` is that of a class or of a GlobalISel bank.
    pub fn is_name(name: Symbol) -> bool {
        RegClass::of(name).is_some()
            || matches!(name.as_str(), "_" | "sgpr" | "vgpr" | "agpr" | "vcc")
            || name.starts_with("sreg_1")
            || name.starts_with("vs_")
    }

    fn read(name: &str) -> Option<RegClass> {
        // TableGen names the subclasses that it infers `A_with_..._in_B` and `A_and_B`. Each is a part of `A`.
        let aligned = name.contains("_align2");
        let name = name.trim_start_matches("gfx_").trim_start_matches("ccr_").trim_start_matches("pseudo_");
        let mut words = name.split('_');
        let (family, size) = (words.next()?, words.next()?);
        let bank = match family {
            "vreg" if size == "1" => return Some(RegClass { bank: Bank::LaneBit, halves: 0, aligned }),
            "sreg" | "sgpr" | "ttmp" | "sregorlds" | "m0" => Bank::Scalar,
            "vreg" | "vgpr" | "vregorlds" => Bank::Vector(VectorKind::Vgpr),
            "areg" | "agpr" => Bank::Vector(VectorKind::Agpr),
            "av" => Bank::Vector(VectorKind::Either),
            _ => return None,
        };
        let bits: u16 = match size {
            "lo16" | "hi16" => 16,
            "class" if words.next() == Some("lo16") => 16,
            "class" => 32,
            _ => size.parse().ok()?,
        };
        let is_size = bits == 16 || (bits.is_multiple_of(32) && (32..=1024).contains(&bits));
        is_size.then_some(RegClass { bank, halves: bits / 16, aligned })
    }

    /// Whether the register allocator takes the class `name`.
    pub fn is_allocated(name: Symbol) -> bool {
        const FAMILIES: [&str; 9] =
            ["sreg_", "sgpr_", "vreg_", "vgpr_", "areg_", "agpr_", "av_", "ccr_sgpr_", "gfx_ccr_sgpr_"];
        const SUBSETS: [&str; 7] = ["xm0", "xexec", "hi", "xnull", "align2", "lo128", "lo256"];
        cached!(name, bool, |name: Symbol| {
            // Halves are allocated only in VGPRs, and the longer `sreg_` classes take in the trap handler's registers.
            let has_size = |class: RegClass| match class.bits() {
                16 => name.starts_with("vgpr_16"),
                bits => bits <= 64 || !name.starts_with("sreg_"),
            };
            let words =
                FAMILIES.iter().find_map(|family| name.strip_prefix(family)).map(|rest| rest.split('_').skip(1));
            let own = words.map(|words| words.take_while(|word| !matches!(*word, "with" | "and")));
            own.is_some_and(|mut own| own.all(|word| SUBSETS.contains(&word)))
                && RegClass::of(name).is_some_and(has_size)
        })
    }

    pub fn bits(self) -> u32 {
        u32::from(self.halves) * 16
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_bank_and_size() {
        let of = |name: &str| RegClass::of(name.into()).map(|class| (class.bank, class.bits(), class.aligned));
        assert_eq!(of("sreg_32_xm0_xexec"), Some((Bank::Scalar, 32, false)));
        assert_eq!(of("gfx_ccr_sgpr_64"), Some((Bank::Scalar, 64, false)));
        assert_eq!(of("sgpr_lo16"), Some((Bank::Scalar, 16, false)));
        assert_eq!(of("vgpr_16_lo128"), Some((Bank::Vector(VectorKind::Vgpr), 16, false)));
        assert_eq!(of("av_96_align2"), Some((Bank::Vector(VectorKind::Either), 96, true)));
        assert_eq!(of("vreg_1"), Some((Bank::LaneBit, 0, false)));
        for unsized_name in ["vgpr", "_", "vs_32", "sreg_1", "sreg_33"] {
            assert_eq!(of(unsized_name), None);
        }
    }
}
