//! The float mode: the low ten bits of the MODE register.

use waveproof_mir::Function;

use crate::value::Format;

/// Which denormals an operation keeps. The others become zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Denormals {
    pub input: bool,
    pub output: bool,
}

/// A mode that rounds to nearest even. Under any other, a float result is an unknown function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode {
    pub ieee: bool,
    pub dx10_clamp: bool,
    /// The function has `no-signed-zeros-fp-math`.
    pub no_signed_zeros: bool,
    denormals: u8,
}

impl FloatMode {
    pub fn denormals(self, format: Format) -> Denormals {
        let field = if format == Format::F32 { self.denormals } else { self.denormals >> 2 };
        Denormals { input: field & 1 != 0, output: field & 2 != 0 }
    }

    pub fn decode(register: u64, no_signed_zeros: bool) -> Option<FloatMode> {
        (register & 0xf == 0).then_some(FloatMode {
            denormals: (register >> 4 & 0xf) as u8,
            dx10_clamp: register >> 8 & 1 != 0,
            ieee: register >> 9 & 1 != 0,
            no_signed_zeros,
        })
    }
}

/// Without a `machineFunctionInfo` key, `llc` takes that key's defaults, whatever the IR's attributes say.
pub fn register_at_entry(function: &Function) -> u64 {
    let mode = function.info.as_ref().map(|info| info.mode).unwrap_or_default();
    let bits = [
        mode.fp32_input_denormals,
        mode.fp32_output_denormals,
        mode.fp64_fp16_input_denormals,
        mode.fp64_fp16_output_denormals,
        mode.dx10_clamp,
        mode.ieee,
    ];
    bits.into_iter().zip(4..).map(|(bit, index)| u64::from(bit) << index).sum()
}

pub fn no_signed_zeros(function: &Function) -> bool {
    function.info.as_ref().is_some_and(|info| info.no_signed_zeros)
}
