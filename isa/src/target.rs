//! A GPU with its features.

mod cpus;
mod feature;

use std::sync::OnceLock;

pub use feature::Feature;
use waveproof_mir::{Function, PhysReg, Symbol};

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
    given_triple: Symbol,
    cpu: Option<Symbol>,
    is_modelled: bool,
    mattr: Symbol,
    features: Feature,
    release: Option<u32>,
    pub(crate) table: OnceLock<&'static Table>,
}

impl Target {
    /// `mcpu` is `None` for `llc`'s default CPU, or for the one that a triple such as `amdgpu9.42` names. A name
    /// that a newer GPU may have is no error, but see [`Target::is_modelled`].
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
            None | Some("generic" | "generic-hsa") => Some(cpus::default(rest.contains("amdhsa"))),
            Some(cpu) => cpus::features(cpu),
        };
        if let Some(cpu) = cpu.filter(|cpu| features.is_none() && !cpus::may_be_newer(cpu)) {
            return Err(TargetError(format!("unknown CPU `{cpu}`: expected a name such as gfx900, gfx90a or gfx1100")));
        }
        let target = Target {
            mtriple: format!("amdgcn{rest}").into(),
            given_triple: mtriple.into(),
            cpu: cpu.map(Symbol::from),
            is_modelled: features.is_some(),
            mattr: Symbol::default(),
            features: features.unwrap_or_else(cpus::newest),
            release: None,
            table: OnceLock::new(),
        };
        Ok(target.with_features(mattr))
    }

    /// The target that `llc` compiles `function` for: its own CPU wins, and the command line's features come last.
    pub fn of_function(&self, function: &Function) -> Target {
        let attribute = |key| function.ir.as_ref()?.attributes.get(key).map(String::as_str);
        let cpu = attribute("target-cpu").filter(|cpu| !cpu.is_empty()).or(self.cpu());
        let features = attribute("target-features").unwrap_or("");
        let own = if cpu == self.cpu() && (features.is_empty() || features == self.mattr()) {
            self.clone()
        } else if let Ok(own) = Target::new(&self.given_triple, cpu, features) {
            Target { release: self.release, ..own.with_features(self.mattr()) }
        } else {
            Target { cpu: cpu.map(Symbol::from), is_modelled: false, ..self.clone() }
        };
        match attribute("amdgpu.sramecc") {
            Some("0") => Target { features: own.features - Feature::SRAMECC, table: OnceLock::new(), ..own },
            _ => own,
        }
    }

    /// False for a CPU whose instructions are not known. Its features are a guess, on which no verdict may rest.
    pub fn is_modelled(&self) -> bool {
        self.is_modelled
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

    /// Always spelled `amdgcn`.
    pub fn mtriple(&self) -> &'static str {
        self.mtriple.as_str()
    }

    /// The triple as it was given, except for a release that knows only `amdgcn`.
    pub fn triple_for_llc(&self) -> &'static str {
        if self.release.is_some_and(|release| release <= 22) { self.mtriple } else { self.given_triple }.as_str()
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

    /// Whether a load may run again after a page fault. LLVM allows for that unless it is turned off.
    pub fn may_have_xnack(&self) -> bool {
        let has_hardware = match self.generation() {
            Generation::Gfx8 => matches!(self.cpu(), Some("gfx801" | "carrizo" | "gfx810" | "stoney")),
            Generation::Gfx9 | Generation::Gfx10 => !self.has(Feature::GFX10_3),
            _ => self.has(Feature::GFX1250),
        };
        has_hardware && !self.mattr().contains("-xnack")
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

    /// Whether the driver lets accesses be misaligned where the hardware can. Only HSA does unasked.
    pub fn has_unaligned_mode(&self) -> bool {
        let feature = self.mattr().rsplit(',').find(|feature| feature.ends_with("unaligned-access-mode"));
        feature.map_or(self.mtriple().contains("amdhsa"), |feature| !feature.starts_with('-'))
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
        let by_default = match self.generation() {
            Generation::Gfx12 => self.release.is_some_and(|release| release > 22),
            _ => self.release.is_none_or(|release| release >= default_since),
        };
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
    fn a_triple_is_respelled_only_for_releases_that_need_it() {
        let target = Target::new("amdgpu12.50s-amd-amdhsa", None, "").unwrap();
        assert_eq!(target.cpu(), Some("gfx1250-strict"));
        assert_eq!(target.with_release(24).triple_for_llc(), "amdgpu12.50s-amd-amdhsa");
        assert_eq!(target.with_release(22).triple_for_llc(), "amdgcn-amd-amdhsa");
    }

    #[test]
    fn a_newer_cpu_is_not_taken_for_another() {
        assert!(target("gfx1154", "").is_modelled() && !target("gfx1310", "").is_modelled());
        let with = |key: &str, value: &str| {
            let ir =
                waveproof_mir::IrFunction { attributes: [(key.into(), value.into())].into(), ..Default::default() };
            target("gfx906", "").of_function(&Function { ir: Some(ir), ..Function::default() })
        };
        assert!(!with("target-cpu", "later").is_modelled());
        assert_eq!(with("target-cpu", "gfx1100").generation(), Generation::Gfx11);
        assert!(
            with("amdgpu.sramecc", "1").has(Feature::SRAMECC) && !with("amdgpu.sramecc", "0").has(Feature::SRAMECC)
        );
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
