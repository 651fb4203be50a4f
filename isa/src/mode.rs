//! The float mode: the low ten bits of the MODE register.

use waveproof_mir::{Function, ModeInfo};

use crate::value::Format;

/// Which denormals an operation keeps. The others become zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Denormals {
    pub input: bool,
    pub output: bool,
}

/// A mode that rounds to nearest even. Under any other, float instructions are opaque.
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

pub fn register_at_entry(function: &Function) -> u64 {
    let mode = function.info.as_ref().map_or_else(|| from_ir(function), |info| info.mode);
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
    function
        .info
        .as_ref()
        .map_or(attribute(function, "no-signed-zeros-fp-math") == Some("true"), |info| info.no_signed_zeros)
}

fn attribute<'f>(function: &'f Function, name: &str) -> Option<&'f str> {
    function.ir.as_ref()?.attributes.get(name).map(String::as_str)
}

fn from_ir(function: &Function) -> ModeInfo {
    let convention = function.ir.as_ref().and_then(|ir| ir.calling_convention);
    let is_shader =
        convention.is_some_and(|name| name.starts_with("amdgpu_") && !name.contains("kernel") && !name.contains("gfx"));
    let flag = |name, default| attribute(function, name).map_or(default, |value| value == "true");
    // The attribute is `output` or `output,input`.
    let keeps = |value: Option<&str>| {
        let value = value.unwrap_or("ieee");
        let (output, input) = value.split_once(',').unwrap_or((value, value));
        (input != "preserve-sign", output != "preserve-sign")
    };
    let general = attribute(function, "denormal-fp-math");
    let (single, double) = (keeps(attribute(function, "denormal-fp-math-f32").or(general)), keeps(general));
    ModeInfo {
        ieee: flag("amdgpu-ieee", !is_shader),
        dx10_clamp: flag("amdgpu-dx10-clamp", true),
        fp32_input_denormals: single.0,
        fp32_output_denormals: single.1,
        fp64_fp16_input_denormals: double.0,
        fp64_fp16_output_denormals: double.1,
    }
}
