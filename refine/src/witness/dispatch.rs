//! Brings a state within what a dispatch or a caller can set up. Refusing the others instead would leave hardly any.

use std::borrow::Cow;

use waveproof_isa::abi;
use waveproof_isa::alias::address_space::LOCAL;
use waveproof_isa::concrete::{EntryState, Variable};
use waveproof_isa::facts::{Extension, Limit};
use waveproof_isa::value::{Format, Input, ones, signed};
use waveproof_machine::{WorkItems, argument_field};
use waveproof_mir::{PhysReg, RegFile};

use crate::Pair;

const ARGUMENT_ALIGNMENT: u64 = 16;
const LDS_BYTES: u64 = 1 << 16;

/// What the caller has seen to, by VGPR. `None` if the place of an extended argument is not known.
pub(super) fn limits<'f>(pair: &Pair<'f>) -> Option<&'f [(u16, Limit)]> {
    let program = &pair.programs[0];
    let Some(facts) = program.module.and_then(|module| module.facts(&program.function.name)) else { return Some(&[]) };
    match abi::calling_convention(program.function) {
        "" | "fastcc" | "coldcc" | "amdgpu_gfx" => facts.limits.as_deref(),
        other if other.ends_with("_kernel") => Some(&[]),
        _ => facts.limits.as_ref()?.iter().all(|(_, it)| !matches!(it, Limit::Extended(_))).then_some(&[]),
    }
}

/// `dword` if it keeps `limit`, and else one that does.
fn keeping(limit: Limit, dword: u64) -> u64 {
    ones(32)
        & match limit {
            Limit::Extended(Extension { bits, is_signed: true }) => signed(dword & ones(bits), bits) as u64,
            Limit::Extended(Extension { bits, .. }) => dword & ones(bits),
            Limit::Within([low, high]) => {
                let above = |number: u64| number.wrapping_sub(low as u64) & ones(32);
                above(dword).checked_rem(above(high as u64)).map_or(dword, |rest| rest.wrapping_add(low as u64))
            }
            Limit::Aligned(bytes) => dword - dword % bytes,
            Limit::NotNull(alignment) => dword.max(alignment),
            Limit::Excludes(format, classes) => outside(format, classes, dword),
        }
}

/// `top` is a float, or the high dword of one. Where it may be in one of `classes`, the first of a few that is not.
fn outside(format: Format, classes: u32, top: u64) -> u64 {
    let low = format.width().saturating_sub(32);
    let (sign, infinity, one) = (format.sign_bit() >> low, format.infinity() >> low, format.power_of_two(0) >> low);
    let is_allowed = |top: &u64| {
        let fraction = top & (sign - 1) & !infinity;
        // The positive classes, from zero up, mirror the negative ones.
        let class = |rank: u32| if top & sign == 0 { 0x40 << rank } else { 0x20 >> rank };
        let (exact, other) = match top & infinity {
            0 => (class(0), class(1)),
            exponent if exponent == infinity => (class(3), 3),
            _ => (class(2), class(2)),
        };
        let possible = if fraction != 0 { other } else { exact | if low > 0 { other } else { 0 } };
        possible & classes == 0
    };
    let others = [one, 0, 1, infinity, infinity | 1].into_iter().flat_map(|bits| [bits, bits | sign]);
    std::iter::once(top).chain(others).find(is_allowed).unwrap_or(top)
}

/// Variables lie within LDS, and arguments keep their attributes.
/// A kernel's work-item IDs are below its group's size, and its arguments are aligned.
pub(super) fn possible<'s>(pair: &Pair<'_>, state: &'s EntryState) -> Cow<'s, EntryState> {
    let (program, mut state) = (&pair.programs[0], Cow::Borrowed(state));
    if pair.is_generic() {
        return state;
    }
    let mut limit = |input: Input, within: &dyn Fn(u64) -> u64| {
        let lanes = state.values.get(&Variable::Input(input)).map_or(&[0][..], Vec::as_slice);
        if lanes.iter().any(|&it| within(it) != it) {
            let lanes = Vec::from_iter(lanes.iter().map(|&value| within(value)));
            state.to_mut().set(input, lanes);
        }
    };
    for name in program.symbols() {
        if program.module.and_then(|module| module.variable(name)).is_some_and(|it| it.address_space == LOCAL) {
            limit(Input::Named { name: name.into(), dword: 0 }, &|address| address % LDS_BYTES);
        }
    }
    for &(vgpr, kept) in limits(pair).unwrap_or_default() {
        limit(Input::Reg { file: RegFile::Vgpr, dword: vgpr }, &|dword| keeping(kept, dword));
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
