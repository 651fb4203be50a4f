//! Brings a state to one in which symbols and apertures lie apart, and a kernel's work-items fill its lanes in order.

use std::borrow::Cow;

use waveproof_isa::abi;
use waveproof_isa::alias::address_space::LOCAL;
use waveproof_isa::concrete::{APERTURES, EntryState, Variable};
use waveproof_isa::value::{Input, ones};
use waveproof_machine::{WorkItems, argument_field};

use crate::Pair;

/// A high dword that no other address is likely to have.
const FAR: u64 = 0x5eed;

fn change(state: &mut Cow<'_, EntryState>, input: Input, lanes: u32, new: impl Fn(u64, u64) -> u64) {
    let old = Vec::from_iter((0..lanes).map(|lane| state.get(Variable::Input(input), 64, lane)));
    let new = Vec::from_iter(old.iter().zip(0..).map(|(&old, lane)| new(old, lane)));
    if new != old {
        state.to_mut().set(input, new);
    }
}

pub(super) fn set_up(pair: &Pair<'_>, state: &mut Cow<'_, EntryState>) {
    let program = &pair.programs[0];
    let is_local =
        |name: &str| program.module.and_then(|it| it.variable(name)).is_some_and(|it| it.address_space == LOCAL);
    let symbols = program.symbols().into_iter().filter(|name| !is_local(name));
    let mut taken = rustc_hash::FxHashSet::from_iter([0]);
    for (name, index) in APERTURES.into_iter().map(|(name, _)| name).chain(symbols).zip(0..) {
        let high = Input::Named { name: name.into(), dword: 1 };
        let free = |old| std::iter::once(old).chain(FAR + index..).find(|high| !taken.contains(high));
        change(state, high, 1, |old, _| free(old & ones(32)).expect("few are taken"));
        taken.insert(state.get(Variable::Input(high), 32, 0));
    }
    if matches!(abi::calling_convention(program.function), "amdgpu_kernel" | "spir_kernel" | "amdgpu_cs") {
        fill_lanes(pair, state);
    }
}

fn fill_lanes(pair: &Pair<'_>, state: &mut Cow<'_, EntryState>) {
    let (program, wave_size) = (&pair.programs[0], pair.target.wave_size());
    let items = WorkItems::of(program.function, program.module.and_then(|module| module.facts(&program.function.name)));
    let Some(sizes) = items.is_exact.then(|| items.limits.map(u64::from)) else {
        let is_filled = |exec: u64| exec & exec.wrapping_add(1) == 0;
        let filled = |exec: u64| u64::MAX >> (exec & ones(wave_size)).leading_zeros().min(63);
        return change(state, Input::Exec, 1, |exec, _| if is_filled(exec) { exec } else { filled(exec) });
    };
    let fields = ["workItemIDX", "workItemIDY", "workItemIDZ"].map(|name| {
        let (reg, mask) = argument_field(program.function, name)?;
        Some((Input::Reg { file: reg.file, dword: reg.span.start / 2 }, u64::from(mask.unwrap_or(u32::MAX))))
    });
    let first_id = |(ids, mask): (Input, u64)| (state.get(Variable::Input(ids), 32, 0) & mask) >> mask.trailing_zeros();
    let ranks = fields.into_iter().zip(sizes).rev();
    let rank = ranks.fold(0, |rank, (field, size)| rank * size + field.map_or(0, first_id) % size);
    let first = rank - rank % u64::from(wave_size);
    let lanes = ones((sizes.iter().product::<u64>() - first).min(wave_size.into()) as u32);
    change(state, Input::Exec, 1, |exec, _| if exec & ones(wave_size) == lanes { exec } else { lanes });
    let mut step = 1;
    for (field, size) in fields.into_iter().zip(sizes) {
        if let Some((ids, mask)) = field {
            let id = |lane: u64| ((first + lane) / step % size) << mask.trailing_zeros() & mask;
            change(state, ids, wave_size, |ids, lane| ids & !mask | id(lane));
        }
        step *= size;
    }
}
