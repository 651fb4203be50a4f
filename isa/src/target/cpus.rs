//! The processors that `llc` knows, and the features of each.

use super::Feature as F;

/// The features that every processor of a generation has, by LLVM's name for the generation.
pub(super) fn generation(name: &str) -> Option<F> {
    let gfx8 = F::GFX7 | F::GFX8 | F::DPP;
    let gfx10 = gfx8 | F::GFX9 | F::GFX10 | F::FMA_MIX | F::DL | F::PK_FMAC_F16;
    let gfx11 = gfx10 | F::GFX10_3 | F::GFX11 | F::D16_WRITES_DWORD | F::ARCHITECTED_FLAT_SCRATCH | F::DOT7 | F::DOT8;
    Some(match name {
        "southern-islands" => F::MAD_MAC_F32,
        "sea-islands" => F::GFX7 | F::MAD_MAC_F32,
        "volcanic-islands" => gfx8 | F::SDWA | F::MAD_MAC_F32,
        "gfx9" => gfx8 | F::GFX9 | F::SDWA,
        "gfx10" => gfx10 | F::SDWA,
        "gfx11" => gfx11,
        "gfx12" => gfx11 | F::GFX11_5 | F::GFX12 | F::SALU_FLOAT | F::FP8_CONVERSIONS | F::MINIMUM3_F32,
        _ => return None,
    })
}

/// Without `-mcpu`, `llc` takes the oldest generation that the operating system supports.
pub(super) fn default(amdhsa: bool) -> F {
    if amdhsa { F::GFX7 } else { F::empty() }
}

/// The CPU that a triple's `amdgpu9.42` or `amdgpu10.3` stands for.
pub(super) fn of_version(version: &str) -> String {
    match version.split_once('.') {
        Some((major, minor)) if minor.len() == 2 => format!("gfx{major}{minor}"),
        Some(("12", "50s")) => "gfx1250-strict".into(),
        None if matches!(version, "6" | "7") => format!("gfx{version}00"),
        None if version == "8" => "gfx803".into(),
        _ => format!("gfx{}-generic", version.replace('.', "-")),
    }
}

/// Whether `cpu` is spelled like a processor of gfx11 or later, such as `gfx1310` or `gfx13-generic`.
pub(super) fn may_be_newer(cpu: &str) -> bool {
    let Some(version) = cpu.strip_prefix("gfx") else { return false };
    let number = version.split('-').next().unwrap_or(version);
    let is_recent = number.get(..2).and_then(|major| major.parse().ok()).is_some_and(|major| (11..30).contains(&major));
    is_recent && number.len() == if version.ends_with("-generic") { 2 } else { 4 }
}

/// What stands in for the features of a processor that is not known.
pub(super) fn newest() -> F {
    features("gfx1200").unwrap_or(F::empty())
}

pub(super) fn features(cpu: &str) -> Option<F> {
    let gfx906 = F::FMA_MIX | F::DL | F::DOT1 | F::DOT2 | F::DOT7 | F::DOT10 | F::SRAMECC;
    let gfx908 = gfx906 | F::DOT3 | F::DOT4 | F::DOT5 | F::DOT6 | F::MAI | F::PK_FMAC_F16;
    let gfx90a = gfx908 | F::GFX90A | F::FMAC_F64 | F::DPP64 | F::PACKED_F32;
    let gfx940 = gfx90a | F::GFX940 | F::ARCHITECTED_FLAT_SCRATCH | F::LSHL_ADD_U64;
    let recent = F::BITOP3 | F::BF16_CONVERSIONS | F::PERMLANE16_SWAP | F::ASHR_PK | F::MINIMUM3_PK_F16 | F::PRNG;
    let gfx10_dots = F::DOT1 | F::DOT2 | F::DOT5 | F::DOT6 | F::DOT7 | F::DOT10;
    let gfx11_dots = F::DOT9 | F::DOT10 | F::DOT12;
    let gfx11 = gfx11_dots | F::DOT5;
    let gfx11_5 = gfx11 | F::GFX11_5 | F::SALU_FLOAT;
    let gfx1250 = recent | F::GFX1250 | F::FMAC_F64 | F::PACKED_F32 | F::LSHL_ADD_U64 | F::SRAMECC;
    let (family, own) = match cpu {
        "gfx600" | "gfx601" | "gfx602" | "tahiti" | "pitcairn" | "verde" | "hainan" | "oland" => {
            ("southern-islands", F::empty())
        }
        "gfx700" | "gfx701" | "gfx702" | "gfx703" | "gfx704" | "gfx705" | "kaveri" | "hawaii" | "kabini"
        | "mullins" | "bonaire" => ("sea-islands", F::empty()),
        "gfx801" | "gfx803" | "carrizo" | "fiji" | "polaris10" | "polaris11" => ("volcanic-islands", F::UNPACKED_D16),
        "gfx802" | "gfx805" | "iceland" | "tonga" | "tongapro" => {
            ("volcanic-islands", F::UNPACKED_D16 | F::SGPR_INIT_BUG)
        }
        "gfx810" | "stoney" => ("volcanic-islands", F::empty()),
        "gfx900" | "gfx902" | "gfx909" | "gfx90c" => ("gfx9", F::MAD_MAC_F32 | F::MAD_MIX),
        "gfx9-generic" => ("gfx9", F::MAD_MAC_F32),
        "gfx904" => ("gfx9", F::MAD_MAC_F32 | F::FMA_MIX),
        "gfx906" => ("gfx9", F::MAD_MAC_F32 | gfx906),
        "gfx908" => ("gfx9", F::MAD_MAC_F32 | gfx908),
        "gfx90a" => ("gfx9", F::MAD_MAC_F32 | gfx90a),
        "gfx9-4-generic" => ("gfx9", gfx940),
        "gfx940" | "gfx941" | "gfx942" => ("gfx9", gfx940 | F::FP8_CONVERSIONS),
        "gfx950" => ("gfx9", gfx940 | recent | F::GFX950 | F::FP8_CONVERSIONS | F::MINIMUM3_F32 | F::DOT12),
        "gfx1010" | "gfx1013" | "gfx10-1-generic" => ("gfx10", F::MAD_MAC_F32),
        "gfx1011" | "gfx1012" => ("gfx10", F::MAD_MAC_F32 | gfx10_dots),
        "gfx1030" | "gfx1031" | "gfx1032" | "gfx1033" | "gfx1034" | "gfx1035" | "gfx1036" | "gfx10-3-generic" => {
            ("gfx10", F::GFX10_3 | gfx10_dots)
        }
        "gfx1100" | "gfx1101" => ("gfx11", gfx11 | F::MORE_VGPRS),
        "gfx1102" | "gfx1103" | "gfx11-generic" => ("gfx11", gfx11),
        "gfx1151" => ("gfx11", gfx11_5 | F::MORE_VGPRS),
        "gfx1150" | "gfx1152" | "gfx1153" | "gfx1154" => ("gfx11", gfx11_5),
        "gfx1200" | "gfx1201" | "gfx12-generic" => ("gfx12", gfx11_dots | F::MORE_VGPRS),
        "gfx1250" | "gfx1250-strict" | "gfx12-5-generic" => ("gfx12", gfx1250),
        "gfx1251" => ("gfx12", gfx1250 | F::DPP64),
        _ => return None,
    };
    let features = generation(family)? | own;
    Some(if features.contains(F::GFX10) { features | F::WAVE32 } else { features })
}
