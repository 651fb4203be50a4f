//! A GPU with its features.

mod cpus;
mod feature;

use std::sync::OnceLock;

pub use feature::Feature;
use waveproof_mir::{PhysReg, Symbol};

use crate::table::Table;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TargetError(String);

/// The CDNA processors are `Gfx9`, and gfx1250 is `Gfx12`. [`Feature`] tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Generation {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

#[derive(Clone, Debug)]
pub struct Target {
    mtriple: Symbol,
    cpu: Option<Symbol>,
    mattr: Symbol,
    features: Feature,
    release: Option<u32>,
    pub(crate) table: OnceLock<&'static Table>,
}

impl Target {
    /// `mcpu` is `None` for `llc`'s default CPU, or for the one that a triple such as `amdgpu9.42` names.
    pub fn new(mtriple: &str, mcpu: Option<&str>, mattr: &str) -> Result<Target, TargetError> {
        let (arch, rest) = mtriple.split_at(mtriple.find('-').unwrap_or(mtriple.len()));
        let implied = match arch.strip_prefix("amdgpu") {
            Some("") => None,
            Some(version) => Some(cpus::of_version(version)),
            None if arch == "amdgcn" => None,
            None => return Err(TargetError(format!("`{mtriple}` is not an amdgcn triple"))),
        };
        let cpu = mcpu.filter(|cpu| !cpu.is_empty()).or(implied.as_deref());
        let features = match cpu {
            None | Some("generic" | "generic-hsa") => cpus::default(rest.contains("amdhsa")),
            Some(cpu) => cpus::features(cpu).ok_or_else(|| {
                TargetError(format!("unknown CPU `{cpu}`: expected a name such as gfx900, gfx90a or gfx1100"))
            })?,
        };
        let (mtriple, cpu) = (format!("amdgcn{rest}").into(), cpu.map(Symbol::from));
        Ok(Target { mtriple, cpu, mattr: Symbol::default(), features, release: None, table: OnceLock::new() }
            .with_features(mattr))
    }

    /// Applies a list such as `+wavefrontsize64,-real-true16`. Features that the model does not use are only kept.
    pub fn with_features(&self, list: &str) -> Target {
        let items = || list.split(',').map(str::trim).filter(|item| !item.is_empty());
        let features = items().fold(self.features, |features, item| match item.strip_prefix('-') {
            Some(name) => features.without_named(name),
            None => features.with_named(item.trim_start_matches('+')),
        });
        let mattr: Vec<&str> = self.mattr.split_terminator(',').chain(items()).collect();
        Target { mattr: mattr.join(",").into(), features, table: OnceLock::new(), ..*self }
    }

    /// The same GPU as seen by `llc` of this major release. Some operand lists and encodings differ between releases.
    pub fn with_release(&self, release: u32) -> Target {
        Target { release: Some(release), table: OnceLock::new(), ..*self }
    }

    pub fn release(&self) -> Option<u32> {
        self.release
    }

    /// Always spelled `amdgcn`, which every release reads.
    pub fn mtriple(&self) -> &'static str {
        self.mtriple.as_str()
    }

    pub fn cpu(&self) -> Option<&'static str> {
        self.cpu.map(|cpu| cpu.as_str())
    }

    pub fn mattr(&self) -> &'static str {
        self.mattr.as_str()
    }

    pub(crate) fn features(&self) -> Feature {
        self.features
    }

    /// Whether the target has all of `features`.
    pub fn has(&self, features: Feature) -> bool {
        self.features.contains(features)
    }

    pub fn generation(&self) -> Generation {
        let newest_first = [
            (Feature::GFX12, Generation::Gfx12),
            (Feature::GFX11, Generation::Gfx11),
            (Feature::GFX10, Generation::Gfx10),
            (Feature::GFX9, Generation::Gfx9),
            (Feature::GFX8, Generation::Gfx8),
            (Feature::GFX7, Generation::Gfx7),
        ];
        newest_first.into_iter().find(|&(feature, _)| self.has(feature)).map_or(Generation::Gfx6, |found| found.1)
    }

    pub fn wave_size(&self) -> u32 {
        if self.has(Feature::WAVE32) { 32 } else { 64 }
    }

    /// `$exec` or `$exec_lo`.
    pub fn exec(&self) -> PhysReg {
        if self.has(Feature::WAVE32) { PhysReg::EXEC_LO } else { PhysReg::EXEC }
    }

    /// `$vcc` or `$vcc_lo`.
    pub fn vcc(&self) -> PhysReg {
        if self.has(Feature::WAVE32) { PhysReg::VCC_LO } else { PhysReg::VCC }
    }

    /// Whether the stack is reached by scratch instructions, with an unscaled stack pointer, and not by MUBUF.
    pub fn flat_scratch(&self) -> bool {
        self.has(Feature::ARCHITECTED_FLAT_SCRATCH) || self.has(Feature::ENABLE_FLAT_SCRATCH | Feature::GFX9)
    }

    /// How many high bits of a 32-bit frame address are zero: LLVM's `getKnownHighZeroBitsForFrameIndex`.
    pub fn frame_high_zero_bits(&self) -> u32 {
        let wave_scratch_bits = match self.generation() {
            Generation::Gfx12 => 26,
            _ => 23,
        };
        32 - wave_scratch_bits + self.wave_size().ilog2()
    }

    /// Whether `llc` selects the `_t16` opcodes, on 16-bit registers, and not the `_fake16` ones.
    pub fn true16(&self) -> bool {
        let default_since = if self.has(Feature::GFX11_5) { 22 } else { 21 };
        let by_default = self.generation() == Generation::Gfx11 && self.release.is_none_or(|r| r >= default_since);
        self.has(Feature::GFX11) && (self.has(Feature::REAL_TRUE16) || by_default && !self.has(Feature::NO_REAL_TRUE16))
    }

    /// Whether a tuple of vector registers must start at an even register.
    pub fn aligned_vgprs(&self) -> bool {
        self.features.intersects(Feature::GFX90A | Feature::GFX1250)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(cpu: &str, mattr: &str) -> Target {
        Target::new("amdgcn-amd-amdhsa", Some(cpu), mattr).unwrap()
    }

    #[test]
    fn the_default_cpu_depends_on_the_triple() {
        assert_eq!(Target::new("amdgcn--", None, "").unwrap().generation(), Generation::Gfx6);
        assert_eq!(Target::new("amdgcn-amd-amdhsa", None, "").unwrap().generation(), Generation::Gfx7);
        assert_eq!(Target::new("amdgcn", None, "+volcanic-islands").unwrap().generation(), Generation::Gfx8);
    }

    #[test]
    fn a_triple_may_name_the_cpu() {
        let target = Target::new("amdgpu9.42-amd-amdhsa", None, "").unwrap();
        assert_eq!((target.mtriple(), target.cpu()), ("amdgcn-amd-amdhsa", Some("gfx942")));
        assert_eq!(Target::new("amdgpu10.3", None, "").unwrap().cpu(), Some("gfx10-3-generic"));
    }

    #[test]
    fn unknown_targets_are_errors() {
        assert!(Target::new("amdgcn", Some("gfx9000"), "").is_err());
        assert!(Target::new("r600--", None, "").is_err());
    }

    #[test]
    fn later_features_win() {
        assert_eq!(target("gfx1030", "").wave_size(), 32);
        assert_eq!(target("gfx1030", "-wavefrontsize32,+wavefrontsize64").wave_size(), 64);
        assert_eq!(target("gfx1030", "+wavefrontsize64").with_features("+wavefrontsize32").wave_size(), 32);
        assert!(target("gfx1100", "").true16() && !target("gfx1100", "-real-true16").true16());
        assert!(target("gfx900", "+enable-flat-scratch").flat_scratch());
        assert!(!target("fiji", "+enable-flat-scratch").flat_scratch());
    }

    #[test]
    fn frame_addresses_are_small() {
        let bits = ["gfx900", "gfx1100", "gfx1200"].map(|cpu| target(cpu, "").frame_high_zero_bits());
        assert_eq!(bits, [15, 14, 11]);
    }
}
