//! Entry states to test on: corner cases, the functions' own constants, and noise.

use std::hash::BuildHasher;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rustc_hash::FxBuildHasher;
use waveproof_isa::abi;
use waveproof_isa::concrete::{APERTURES, EntryState, Fill, Location, Variable};
use waveproof_isa::value::{Input, Op, Space, ones};
use waveproof_mir::{Function, Instr, Reg, RegFile};
use waveproof_refine::{Pair, Side};
use waveproof_smt::graph::{Head, Terms};

use crate::dispatch::{Dispatch, PLAIN_FORMAT};

/// Events whose number is not constant are given values up to this number.
const MAX_EVENT_NUMBER: u32 = 24;

/// With more, all lanes are alike: a value for each would take too much time and memory.
const MANY_VARIABLES: usize = 10_000;

/// In units of the stack's alignment. It is above the addresses that are drawn, and low in any scratch memory.
const HIGH_STACK: u64 = 0x800;

const CORNERS: [u32; 16] = [
    0,
    1,
    2,
    0xff,
    0x80,
    0xffff,
    0x8000,
    0x7fff,
    0x1_0000,
    0xff_ffff,
    0x80_0000,
    0x7fff_ffff,
    0x8000_0000,
    0xffff_fffe,
    0xffff_ffff,
    0xffff_0000,
];
/// Ones, halves, infinities, NaNs and the edges of the denormals, as f32 and as the high dword of f64.
const FLOATS: [u32; 14] = [
    0x3f80_0000,
    0x3f00_0000,
    0x4000_0000,
    0x3e80_0000,
    0x7f80_0000,
    0x7fc0_0000,
    0x7f80_0001,
    0x0080_0000,
    0x007f_ffff,
    0x7f7f_ffff,
    0x3ff0_0000,
    0x3fe0_0000,
    0x7ff0_0000,
    0x7ff8_0000,
];
const HALVES: [u32; 10] = [0, 1, 0x3c00, 0x3800, 0x4000, 0x7c00, 0x7e00, 0x7c01, 0x0400, 0x7bff];

/// The high halves of the flat addresses of LDS and of scratch memory.
pub(crate) fn apertures() -> [Variable; 2] {
    APERTURES.map(|(name, _)| Variable::Input(Input::Named { name: name.into(), dword: 1 }))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Any,
    /// Loops end.
    Small,
    /// Addresses are valid, and buffers are plain.
    Aligned(u64),
    /// Vector bases are negative, and valid with an offset.
    Below,
    /// Addresses are valid and meet.
    Meeting,
    /// Loops go round about so many times.
    Near(u64),
}

pub(crate) struct Sampler {
    variables: Vec<(Variable, u32)>,
    constants: Vec<u64>,
    /// Those of a dword or more. The narrow ones are mostly halves, and the masks of their fields.
    wide_constants: Vec<u64>,
    wave_size: u32,
    /// Some vector has to be uniform for a state to count.
    prefers_uniform: bool,
    has_memory: bool,
    /// The variables that are compared with all ones, as the size of an unbounded buffer is.
    limits: Vec<Variable>,
    dispatch: Option<Dispatch>,
    /// How many states in a row have been like a dispatch.
    dispatches: u32,
    rng: SmallRng,
    drawn: u32,
}

impl Sampler {
    pub fn new(terms: &Terms, prefers_uniform: bool, seed: u64) -> Sampler {
        let (mut variables, mut constants, mut wide_constants) = (Vec::new(), vec![0], Vec::new());
        let (mut has_memory, mut limits) = (false, Vec::new());
        for (_, term) in terms.all() {
            match term.head {
                Head::Op(Op::Load(_) | Op::Store(_)) => has_memory = true,
                Head::Op(Op::Eq) if term.args.iter().any(|&arg| terms.known(arg) == Some(ones(32))) => {
                    let inputs = term.args.iter().filter_map(|&arg| {
                        if let Head::Input(input) = terms.term(arg).head { Some(input) } else { None }
                    });
                    limits.extend(inputs.map(Variable::Input));
                }
                Head::Constant(bits) if bits > 1 => {
                    constants.push(bits);
                    wide_constants.extend((term.width >= 32).then_some(bits));
                }
                Head::Input(input) => variables.push((Variable::Input(input), term.width)),
                Head::Op(Op::Fresh { result, vector }) => {
                    let events =
                        terms.known(term.args[0]).map_or(0..MAX_EVENT_NUMBER, |event| event as u32..event as u32 + 1);
                    variables.extend(events.map(|event| (Variable::Fresh { event, result, vector }, term.width)));
                }
                _ => {}
            }
        }
        Sampler {
            variables,
            constants,
            wide_constants,
            wave_size: terms.wave_size,
            prefers_uniform,
            has_memory,
            limits,
            dispatch: has_memory.then(|| Dispatch::of(terms)).flatten(),
            dispatches: 0,
            rng: SmallRng::seed_from_u64(seed),
            drawn: 0,
        }
    }

    /// The same, with what the header of `function` says of its registers.
    pub fn heeding(mut self, function: &Function) -> Sampler {
        let is_entry = function.info.as_ref().is_some_and(|info| info.is_entry_function);
        self.dispatch.iter_mut().filter(|_| is_entry).for_each(|dispatch| dispatch.follow_header(function));
        self
    }

    pub fn is_for_kernel(&self) -> bool {
        self.dispatch.is_some()
    }

    /// For what looks like a kernel, two states in three are like a dispatch.
    pub fn state(&mut self) -> EntryState {
        if !self.is_for_kernel() || self.dispatches == 2 {
            self.dispatches = 0;
            return self.scattered_state();
        }
        self.dispatches += 1;
        let mut state = self.draw(Style::Aligned(4), true);
        self.dispatch.iter().for_each(|dispatch| dispatch.arrange(&mut state, &mut self.rng));
        state
    }

    /// A dispatch of `kernel` with the arguments and registers of `model`. What the solver was not asked about is 0 in a
    /// model, so its pointers lead to the arguments themselves.
    pub fn dispatch_like(&mut self, model: &EntryState, kernel: &Function) -> Option<EntryState> {
        const SEGMENT_BYTES: u64 = 4096;
        let pointer = abi::dwords(abi::preloaded(kernel, "kernargSegmentPtr")?.into());
        let pointer = Vec::from_iter(
            pointer.map(|reg| Variable::Input(Input::Reg { file: reg.file, dword: reg.span.start / 2 })),
        );
        let segment =
            |state: &EntryState| pointer.iter().rev().fold(0, |high, &half| high << 32 | state.get(half, 32, 0));
        let mut state = self.draw(Style::Aligned(4), true);
        self.dispatch.as_ref()?.arrange(&mut state, &mut self.rng);
        let (from, to) = (segment(model), segment(&state));
        let moved = |at: Location| match at.address.wrapping_sub(from) {
            offset @ ..SEGMENT_BYTES if at.space == Space::Global => Location::new(at.space, 0, to, offset as u32),
            _ => at,
        };
        state.bytes.extend(model.bytes.iter().map(|(&at, &byte)| (moved(at), byte)));
        state.values.extend(model.values.clone().into_iter().filter(|(variable, _)| !pointer.contains(variable)));
        Some(state)
    }

    /// A state of small numbers, on which no computation of an address overflows.
    pub fn modest_state(&mut self) -> EntryState {
        self.drawn += 1;
        EntryState { memory: Fill::Arrays(self.rng.random()), others: None, ..self.draw(Style::Aligned(1), false) }
    }

    /// A state whose lanes are alike, but that the first may be the only one on. Its values take little room.
    pub fn plain_state(&mut self) -> EntryState {
        self.drawn += 1;
        let mut state = self.draw(if self.drawn.is_multiple_of(3) { Style::Small } else { Style::Any }, true);
        state.set(Input::Exec, [if self.drawn.is_multiple_of(2) { ones(self.wave_size) } else { 1 }]);
        state
    }

    /// A state that takes no notice of what the values are for.
    pub fn scattered_state(&mut self) -> EntryState {
        self.drawn += 1;
        let is_uniform =
            if self.prefers_uniform { !self.drawn.is_multiple_of(3) } else { self.drawn.is_multiple_of(4) };
        let style = match (self.drawn % 7, self.has_memory) {
            (1, true) => Style::Aligned(if self.drawn % 14 == 1 { 16 } else { 4 }),
            (5, true) if self.drawn % 14 == 12 => Style::Below,
            (5, true) => Style::Aligned(4),
            (2 | 4 | 0, true) => Style::Meeting,
            _ if self.drawn % 3 == 2 || (self.has_memory && self.drawn % 7 == 6) => Style::Small,
            _ => Style::Any,
        };
        self.draw(style, is_uniform)
    }

    /// The largest constant of the functions that could be a count of up to `limit` iterations.
    pub fn largest_count(&self, limit: u64) -> u64 {
        self.wide_constants.iter().copied().filter(|&constant| constant <= limit).max().unwrap_or(0)
    }

    /// A state in which all lanes are alike, and a loop that counts to an input goes round up to `count` times.
    pub fn long_state(&mut self, count: u64) -> EntryState {
        self.drawn += 1;
        EntryState { others: None, ..self.draw(Style::Near(count), true) }
    }

    fn draw(&mut self, style: Style, is_uniform: bool) -> EntryState {
        let others = (self.has_memory && self.drawn % 2 == 1).then(|| self.rng.random());
        let mut state = EntryState { memory: Fill::Noise(self.rng.random()), others, ..EntryState::default() };
        let (mut recent, mut symbols) = ([0; 64], 0);
        let is_uniform = is_uniform || self.variables.len() > MANY_VARIABLES;
        for index in 0..self.variables.len() {
            let (variable, width) = self.variables[index];
            let lanes = if variable.is_vector() && !is_uniform { self.wave_size as usize } else { 1 };
            let values = match variable {
                Variable::Input(Input::Exec) if matches!(style, Style::Near(_)) => vec![ones(width)],
                Variable::Input(Input::Exec) => vec![self.exec()],
                _ if style == Style::Below && variable.is_vector() => vec![ones(width) & !3],
                // Variables are aligned and apart, and may be in LDS.
                Variable::Input(Input::Named { name, dword: 0 }) if name.starts_with('@') && style != Style::Any => {
                    symbols += 1;
                    vec![symbols << 12]
                }
                // Frames must fit and objects must not meet.
                Variable::Input(Input::StackObject(_)) => vec![self.rng.random::<u64>() & ones(width - 1)],
                Variable::Input(Input::StackPointer) => {
                    vec![(HIGH_STACK | self.rng.random_range(0..128)) & ones(width - 1)]
                }
                _ => recent[..lanes].iter_mut().map(|recent| self.next_after(recent, style) & ones(width)).collect(),
            };
            state.values.insert(variable, values);
        }
        if apertures().iter().any(|aperture| state.values.contains_key(aperture)) {
            let order = [[16, 32], [32, 16], [16, 32], [48, 64]][self.rng.random_range(0..4)];
            state.values.extend(apertures().into_iter().zip(order.map(|high| vec![high])));
        }
        if !matches!(style, Style::Any | Style::Small) && self.drawn % 4 != 1 {
            for &limit in &self.limits {
                state.values.insert(limit, vec![ones(32)]);
                if let Variable::Input(Input::Reg { file, dword }) = limit {
                    state.set(Input::Reg { file, dword: dword + 1 }, [PLAIN_FORMAT]);
                }
            }
        }
        state
    }

    fn exec(&mut self) -> u64 {
        let (all, lane) = (ones(self.wave_size), self.rng.random_range(0..self.wave_size));
        match self.drawn % 5 {
            2 => all,
            4 => 1 << lane,
            0 => ones(lane + 1),
            _ => self.rng.random::<u64>() & all | 1 << lane,
        }
    }

    /// A value, which now and then is the one that the previous variable has in this lane.
    fn next_after(&mut self, previous: &mut u64, style: Style) -> u64 {
        let rng = &mut self.rng;
        let noise: u64 = rng.random();
        let pick = |rng: &mut SmallRng, values: &[u32]| u64::from(*values.choose(rng).expect("the list is not empty"));
        let alignment = if let Style::Aligned(alignment) = style { alignment } else { 0 };
        let near = if let Style::Near(count) = style { count.next_multiple_of(16) } else { 0 };
        *previous = match noise >> 60 {
            _ if alignment > 0 => noise & 0x3fff & alignment.wrapping_neg(),
            _ if style == Style::Below => noise & 16,
            _ if style == Style::Meeting => noise & 16,
            0..12 if style == Style::Small => noise & 3,
            0..10 if near > 0 => near,
            _ if near > 0 => noise & 16,
            0 => *previous,
            1 => noise & 0x3f,
            2..5 => pick(rng, &CORNERS),
            5..7 => pick(rng, &FLOATS) | noise & 1 << 31,
            7 => pick(rng, &HALVES) << 16 | pick(rng, &HALVES) | noise & 0x8000_8000,
            8..10 => {
                self.constants.choose(rng).expect("it holds 0").wrapping_add([0, 0, 1, u64::MAX][noise as usize & 3])
            }
            // A float of modest size.
            10 => noise & 0x83ff_ffff | 0x3c00_0000,
            11 => 1 << (noise & 31),
            _ => noise,
        };
        *previous
    }
}

/// A pointer into scratch memory that a function is given lies below its frame, so that must not be at 0.
pub(crate) fn with_room_for_callers(mut state: EntryState) -> EntryState {
    state.values.entry(Variable::Input(Input::StackPointer)).or_insert_with(|| vec![HIGH_STACK]);
    state
}

/// Whether the input is machine code with memory operands, whose alignments a replay insists on.
pub(crate) fn promises_alignment(pair: &Pair<'_>) -> bool {
    !pair.is_generic() && pair.function(Side::Before).instrs().any(|instr| !instr.mem.is_empty())
}

/// The nearest state in which any SGPR or VGPR may be the address of the widest access.
pub(crate) fn aligned(mut state: EntryState) -> EntryState {
    for (variable, lanes) in &mut state.values {
        if matches!(variable, Variable::Input(Input::Reg { file: RegFile::Sgpr | RegFile::Vgpr, .. })) {
            lanes.iter_mut().for_each(|value| *value &= !15);
        }
    }
    state
}

/// Sets the other registers of `function`, each to all ones or to noise. One that is read but not live is in no term.
pub(crate) fn with_all_registers(mut state: EntryState, function: &Function) -> EntryState {
    use RegFile::*;
    let mut rng = SmallRng::seed_from_u64(FxBuildHasher.hash_one(&state.values));
    for operand in function.instrs().flat_map(Instr::regs) {
        if let Reg::Phys(reg) = operand.reg
            && matches!(reg.file, Sgpr | Vgpr | Agpr | Vcc | Scc | M0)
        {
            for dword in reg.span.start / 2..reg.span.end().div_ceil(2) {
                let variable = Variable::Input(Input::Reg { file: reg.file, dword });
                let value = if rng.random() { u64::MAX } else { rng.random() };
                state
                    .values
                    .entry(variable)
                    .or_insert_with(|| vec![value & ones(if reg.file == Scc { 1 } else { 32 })]);
            }
        }
    }
    state
}
