//! A GPU with its features.

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TargetError(String);

#[derive(Clone, Debug)]
pub struct Target {
    wave_size: u32,
}

impl Target {
    /// `mcpu` is `None` for `llc`'s default CPU.
    pub fn new(_mtriple: &str, mcpu: Option<&str>, _mattr: &str) -> Result<Target, TargetError> {
        Err(TargetError(format!("unknown CPU {mcpu:?}")))
    }

    pub fn wave_size(&self) -> u32 {
        self.wave_size
    }
}
