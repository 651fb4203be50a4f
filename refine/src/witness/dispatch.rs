//! Brings a state within what a dispatch or a caller can set up. Refusing the others instead would leave hardly any.

use std::borrow::Cow;
use std::collections::BTreeSet;

use waveproof_isa::abi;
use waveproof_isa::alias::address_space::LOCAL;
use waveproof_isa::concrete::{APERTURES, EntryState, Location, Variable};
use waveproof_isa::facts::{Extension, Facts};
use waveproof_isa::hints::Hints;
use waveproof_isa::limits::Limit;
use waveproof_isa::value::{Format, Input, Space, ones, signed};
use waveproof_machine::{Program, WorkItems, argument_field};
use waveproof_mir::{PhysReg, RegFile};

use super::{environment, knowledge};
use crate::Pair;

/// Those that a kernel is given and hands on, with their alignments.
pub(crate) const POINTERS: [(&str, u64); 4] =
    [("kernargSegmentPtr", 16), ("dispatchPtr", 4), ("queuePtr", 4), ("implicitArgPtr", 8)];
/// Where the arguments begin, by the operating system.
const ARGUMENT_OFFSETS: [u64; 2] = [0, 36];
const CODE_ALIGNMENT: u64 = 256;
pub(super) const LDS_BYTES: u64 = 1 << 16;
/// So many events are taken to be calls even if a state gives them no result.
const FIRST_EVENTS: u32 = 16;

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
            Limit::Repeated => (dword & ones(16)) * 0x1_0001,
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

/// `state`, changed as far as is needed for a dispatch or a caller to set it up.
pub(super) fn possible<'s>(pair: &Pair<'_>, state: &'s EntryState) -> Cow<'s, EntryState> {
    if pair.is_generic() {
        return Cow::Borrowed(state);
    }
    let program = &pair.programs[0];
    let facts = program.module.and_then(|module| module.facts(&program.function.name));
    let mut limiter = Limiter { program, facts, hints: knowledge::hints(pair), state: Cow::Borrowed(state) };
    let symbols = program.symbols();
    limiter.symbols(&symbols);
    limiter.attributes(&symbols);
    limiter.pointers(knowledge::is_unlimited(pair));
    limiter.ids();
    if knowledge::is_unlimited(pair) {
        environment::set_up(pair, &mut limiter.state);
    }
    limiter.arguments_in_memory();
    limiter.state
}

struct Limiter<'a, 's> {
    program: &'a Program<'a>,
    facts: Option<&'a Facts>,
    hints: Option<&'a Hints>,
    state: Cow<'s, EntryState>,
}

fn register(file: RegFile, dword: u16) -> Variable {
    Variable::Input(Input::Reg { file, dword })
}

fn first(reg: PhysReg) -> Variable {
    register(reg.file, reg.span.start / 2)
}

impl Limiter<'_, '_> {
    fn limit(&mut self, variable: Variable, within: impl Fn(u64) -> u64) {
        let lanes = self.state.values.get(&variable).map_or(&[0][..], Vec::as_slice);
        if lanes.iter().any(|&it| within(it) != it) {
            let lanes = Vec::from_iter(lanes.iter().map(|&value| within(value)));
            self.state.to_mut().values.insert(variable, lanes);
        }
    }

    fn is_kernel(&self) -> bool {
        abi::calling_convention(self.program.function).ends_with("_kernel")
    }

    /// Variables lie within LDS, and code and apertures are aligned.
    fn symbols(&mut self, symbols: &BTreeSet<&str>) {
        let named = |name: &str| Variable::Input(Input::Named { name: name.into(), dword: 0 });
        for name in symbols {
            match self.program.module.map(|module| module.variable(name)) {
                Some(Some(it)) if it.address_space == LOCAL => self.limit(named(name), |address| address % LDS_BYTES),
                Some(None) => self.limit(named(name), |address| address - address % CODE_ALIGNMENT),
                _ => {}
            }
        }
        APERTURES.into_iter().for_each(|(name, _)| self.limit(named(name), |_| 0));
    }

    /// Arguments in registers keep theirs, and so do the results of the calls of `symbols`.
    fn attributes(&mut self, symbols: &BTreeSet<&str>) {
        let (module, facts) = (self.program.module, self.facts);
        for kept in facts.iter().flat_map(|facts| facts.limits.iter().flatten()) {
            kept.dwords.clone().for_each(|at| self.limit(register(kept.file, at), |bits| keeping(kept.limit, bits)));
        }
        let declared = module.iter().flat_map(|module| symbols.iter().flat_map(|name| module.result_limits(name)));
        for kept in facts.iter().flat_map(|facts| &facts.result_limits).chain(declared) {
            let event = |it: &Variable| if let Variable::Fresh { event, .. } = it { Some(*event) } else { None };
            for event in BTreeSet::from_iter(self.state.values.keys().filter_map(event).chain(0..FIRST_EVENTS)) {
                let result = Variable::Fresh { event, result: *kept.dwords.start(), vector: true };
                self.limit(result, |bits| keeping(kept.limit, bits));
            }
        }
    }

    /// Those of the dispatch, the return address and the stack register are aligned.
    fn pointers(&mut self, knows_abi: bool) {
        let (is_kernel, has_hints) = (self.is_kernel(), self.hints.is_some());
        for (name, alignment) in POINTERS.into_iter().filter(|_| is_kernel || has_hints) {
            let Some(pointer) = abi::preloaded(self.program.function, name) else { continue };
            let least = if has_hints { alignment } else { 0 };
            self.limit(first(pointer), |address| (address - address % alignment).max(least));
        }
        let names_stack = self
            .program
            .function
            .info
            .as_ref()
            .is_some_and(|info| info.stack_pointer == Some(abi::STACK_REGISTER.into()));
        if (has_hints || (knows_abi && names_stack)) && !self.program.frame.is_bottom {
            self.limit(first(abi::RETURN_ADDRESS), |address| (address & !3).max(4));
            let unit = abi::STACK_ALIGNMENT << self.program.frame.scale;
            self.limit(first(abi::STACK_REGISTER), |top| top - top % unit);
        }
    }

    /// They are below their counts.
    fn ids(&mut self) {
        let (function, counts) = (self.program.function, self.hints.map_or([None; 6], |hints| hints.counts));
        let groups = function.ir.as_ref().and_then(|ir| ir.attributes.get("amdgpu-max-num-workgroups"));
        let groups = groups.into_iter().flat_map(|counts| counts.split(',')).map(|it| it.trim().parse().unwrap_or(0));
        let names = ["workGroupIDX", "workGroupIDY", "workGroupIDZ"].into_iter();
        for (name, count) in names.clone().zip(groups).chain(names.zip(counts[3..].iter().map(|it| it.unwrap_or(0)))) {
            let Some(reg) = abi::preloaded(function, name) else { continue };
            self.limit(first(reg), |id| id.checked_rem(count).unwrap_or(id));
        }
        let sizes = WorkItems::of(function, self.facts).limits.map(u64::from);
        let sizes = sizes.into_iter().zip(counts).map(|(size, count)| size.min(count.unwrap_or(size)));
        for (name, size) in ["workItemIDX", "workItemIDY", "workItemIDZ"].into_iter().zip(sizes) {
            let field = argument_field(function, name).filter(|(_, mask)| self.is_kernel() || mask.is_some());
            let Some((reg, mask)) = field else { continue };
            let mask = u64::from(mask.unwrap_or(u32::MAX));
            let low = mask.trailing_zeros();
            self.limit(first(reg), |ids| ids & !mask | (((ids & mask) >> low) % size) << low);
        }
    }

    /// Those of a kernel keep their attributes.
    fn arguments_in_memory(&mut self) {
        let Some((hints, pointer)) = self.hints.zip(abi::preloaded(self.program.function, POINTERS[0].0)) else {
            return;
        };
        let dword = |at: u16| self.state.get(register(pointer.file, pointer.span.start / 2 + at), 32, 0);
        let starts = ARGUMENT_OFFSETS.map(|offset| (dword(1) << 32 | dword(0)).wrapping_add(offset));
        for (start, &(offset, kept)) in starts.into_iter().flat_map(|at| hints.arguments.iter().map(move |it| (at, it)))
        {
            let bytes = [0, 1, 2, 3].map(|byte| Location::new(Space::Global, 0, start.wrapping_add(offset), byte));
            let old = u32::from_le_bytes(bytes.map(|at| self.state.byte(at))).into();
            if keeping(kept, old) != old {
                self.state.to_mut().bytes.extend(bytes.into_iter().zip(keeping(kept, old).to_le_bytes()));
            }
        }
    }
}

/// One limit may undo another, so what [`possible`] gives need not keep to all.
pub(super) fn is_possible(pair: &Pair<'_>, state: &EntryState) -> bool {
    !knowledge::is_unlimited(pair) || matches!(possible(pair, state), Cow::Borrowed(_))
}
