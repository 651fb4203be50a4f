//! The subtarget features that decide which instructions exist and what they compute.

use super::cpus;

bitflags::bitflags! {
    /// A set of features. `GFXn` means that generation or a later one.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Feature: u64 {
        const GFX7 = 1 << 0;
        const GFX8 = 1 << 1;
        const GFX9 = 1 << 2;
        const GFX10 = 1 << 3;
        const GFX10_3 = 1 << 4;
        const GFX11 = 1 << 5;
        const GFX11_5 = 1 << 6;
        const GFX12 = 1 << 7;
        const GFX1250 = 1 << 8;
        /// gfx90a and the CDNA processors after it.
        const GFX90A = 1 << 9;
        const GFX940 = 1 << 10;
        const GFX950 = 1 << 11;
        const WAVE32 = 1 << 12;
        const ENABLE_FLAT_SCRATCH = 1 << 13;
        const ARCHITECTED_FLAT_SCRATCH = 1 << 14;
        /// Set by `+real-true16`. [`Target::true16`](super::Target::true16) also knows the default.
        const REAL_TRUE16 = 1 << 15;
        const NO_REAL_TRUE16 = 1 << 16;
        /// AGPRs and the matrix instructions.
        const MAI = 1 << 17;
        const SDWA = 1 << 18;
        const DPP = 1 << 19;
        /// DPP on operations with 64-bit operands.
        const DPP64 = 1 << 20;
        const MAD_MAC_F32 = 1 << 21;
        const MAD_MIX = 1 << 22;
        const FMA_MIX = 1 << 23;
        /// `V_FMAC_F32` and `V_XNOR_B32`.
        const DL = 1 << 24;
        const FMAC_F64 = 1 << 25;
        const PACKED_F32 = 1 << 26;
        const PK_FMAC_F16 = 1 << 27;
        const SALU_FLOAT = 1 << 28;
        const LSHL_ADD_U64 = 1 << 29;
        const BITOP3 = 1 << 30;
        const FP8_CONVERSIONS = 1 << 31;
        const BF16_CONVERSIONS = 1 << 32;
        const PERMLANE16_SWAP = 1 << 33;
        const ASHR_PK = 1 << 34;
        const MINIMUM3_F32 = 1 << 35;
        const MINIMUM3_PK_F16 = 1 << 36;
        const PRNG = 1 << 37;
        const DOT1 = 1 << 38;
        const DOT2 = 1 << 39;
        const DOT3 = 1 << 40;
        const DOT4 = 1 << 41;
        const DOT5 = 1 << 42;
        const DOT6 = 1 << 43;
        const DOT7 = 1 << 44;
        const DOT8 = 1 << 45;
        const DOT9 = 1 << 46;
        const DOT10 = 1 << 47;
        const DOT12 = 1 << 48;
        /// Memory with ECC, where a D16 load may zero the other half of its register.
        const SRAMECC = 1 << 49;
        /// D16 buffer data takes a register for each element.
        const UNPACKED_D16 = 1 << 50;
        /// A load into half a register may depend on all of it.
        const D16_WRITES_DWORD = 1 << 51;
        /// A work-group keeps to one compute unit of a pair.
        const CU_MODE = 1 << 52;
        /// Every wave is given 96 SGPRs.
        const SGPR_INIT_BUG = 1 << 53;
        /// A SIMD has half as many VGPRs again.
        const MORE_VGPRS = 1 << 54;
        const DYNAMIC_VGPRS = 1 << 55;
    }
}

impl Feature {
    /// The feature that LLVM calls `name`; empty if the model does not depend on it.
    fn named(name: &str) -> Feature {
        match name {
            "enable-flat-scratch" => Feature::ENABLE_FLAT_SCRATCH,
            "architected-flat-scratch" => Feature::ARCHITECTED_FLAT_SCRATCH,
            "real-true16" => Feature::REAL_TRUE16,
            "mai-insts" => Feature::MAI,
            "mad-mac-f32-insts" => Feature::MAD_MAC_F32,
            "d16-write-vgpr32" => Feature::D16_WRITES_DWORD,
            "dl-insts" => Feature::DL,
            "packed-fp32-ops" => Feature::PACKED_F32,
            "salu-float" => Feature::SALU_FLOAT,
            "sramecc" => Feature::SRAMECC,
            "unpacked-d16-vmem" => Feature::UNPACKED_D16,
            "cumode" => Feature::CU_MODE,
            "sgpr-init-bug" => Feature::SGPR_INIT_BUG,
            "allocate1_5xvgprs" => Feature::MORE_VGPRS,
            "dynamic-vgpr" => Feature::DYNAMIC_VGPRS,
            _ => Feature::empty(),
        }
    }

    pub(super) fn with_named(self, name: &str) -> Feature {
        match name {
            "wavefrontsize32" => self | Feature::WAVE32,
            "wavefrontsize64" => self - Feature::WAVE32,
            _ => self | Feature::named(name) | cpus::generation(name).unwrap_or(Feature::empty()),
        }
    }

    pub(super) fn without_named(self, name: &str) -> Feature {
        let remaining = self - Feature::named(name);
        if name == "real-true16" { remaining | Feature::NO_REAL_TRUE16 } else { remaining }
    }
}
