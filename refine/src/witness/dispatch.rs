//! Brings a state within what a dispatch or a caller can set up. Refusing the others instead would leave hardly any.

use std::borrow::Cow;

use waveproof_isa::abi;
use waveproof_isa::alias::address_space::LOCAL;
use waveproof_isa::concrete::{EntryState, Variable};
use waveproof_isa::facts::Extension;
use waveproof_isa::value::{Input, ones, signed};
use waveproof_machine::{WorkItems, argument_field};
use waveproof_mir::{PhysReg, RegFile};

use crate::Pair;

const ARGUMENT_ALIGNMENT: u64 = 16;
const LDS_BYTES: u64 = 1 << 16;

/// The arguments that the caller has extended. `None` if the place of one is not known.
pub(super) fn extensions<'f>(pair: &Pair<'f>) -> Option<&'f [Extension]> {
    let program = &pair.programs[0];
    let Some(facts) = program.module.and_then(|module| module.facts(&program.function.name)) else { return Some(&[]) };
    match abi::calling_convention(program.function) {
        "" | "fastcc" | "coldcc" | "amdgpu_gfx" => facts.extensions.as_deref(),
        other if other.ends_with("_kernel") => Some(&[]),
        _ => facts.extensions.as_deref().filter(|all| all.is_empty()),
    }
}

/// Variables lie within LDS, and narrow arguments are extended. A kernel's work-item IDs are below its group's size, and its arguments are aligned.
pub(super) fn possible<'s>(pair: &Pair<'_>, state: &'s EntryState) -> Cow<'s, EntryState> {
    let (program, mut state) = (&pair.programs[0], Cow::Borrowed(state));
    if pair.is_generic() {
        return state;
    }
    let mut limit = |input: Input, within: &dyn Fn(u64) -> u64| {
        let lanes = state.values.get(&Variable::Input(input)).filter(|lanes| lanes.iter().any(|&it| within(it) != it));
        if let Some(lanes) = lanes.map(|lanes| Vec::from_iter(lanes.iter().map(|&value| within(value)))) {
            state.to_mut().set(input, lanes);
        }
    };
    for name in program.symbols() {
        if program.module.and_then(|module| module.variable(name)).is_some_and(|it| it.address_space == LOCAL) {
            limit(Input::Named { name: name.into(), dword: 0 }, &|address| address % LDS_BYTES);
        }
    }
    for &Extension { vgpr, bits, is_signed } in extensions(pair).unwrap_or_default() {
        let extend = |value: u64| {
            if is_signed { signed(value & ones(bits), bits) as u64 & ones(32) } else { value & ones(bits) }
        };
        limit(Input::Reg { file: RegFile::Vgpr, dword: vgpr }, &extend);
    }
    let function = program.function;
    if abi::calling_convention(function).ends_with("_kernel") {
        let first = |reg: PhysReg| Input::Reg { file: reg.file, dword: reg.span.start / 2 };
        if let Some(pointer) = abi::preloaded(function, "kernargSegmentPtr") {
            limit(first(pointer), &|address| address - address % ARGUMENT_ALIGNMENT);
        }
        let sizes = WorkItems::of(function, program.module.and_then(|module| module.facts(&function.name))).limits;
        for (name, size) in ["workItemIDX", "workItemIDY", "workItemIDZ"].into_iter().zip(sizes) {
            let Some((reg, mask)) = argument_field(function, name) else { continue };
            let mask = u64::from(mask.unwrap_or(u32::MAX));
            let low = mask.trailing_zeros();
            limit(first(reg), &|ids| ids & !mask | (((ids & mask) >> low) % u64::from(size)) << low);
        }
    }
    state
}
