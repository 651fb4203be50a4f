//! Replays an entry state on the interpreter. Only what differs here is reported as a refutation.

mod abridge;
mod admissible;
mod alignment;
mod compare;
mod dispatch;
mod environment;
mod knowledge;
mod latitude;
mod memory;
mod one_way;
mod ordering;
mod show;
mod stand_ins;
mod strays;

use std::cell::{Cell, OnceCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::concrete::{Concrete, EntryState, Fill, Variable};
use waveproof_isa::decode::{Addressing, Effects, Kind, LaneControl, MaskOp};
use waveproof_isa::lapses::Cause;
use waveproof_isa::value::{Domain, Input, Val};
use waveproof_machine::{self as machine, ExecChange, Forget, Ignored, Liberties, Loops, Run, Settings, Skips};
use waveproof_mir::{Instr, MemFlags};

pub(crate) use self::alignment::is_seen_misaligned;
use self::compare::{Contradiction, Traced};
pub(crate) use self::dispatch::POINTERS;
pub(crate) use self::knowledge::{doubt, is_unlimited, lost_notes};
use self::latitude::Latitude;
pub use self::memory::memory_difference;
pub use self::show::{Execution, execute};
use crate::{Duties, Layout, Outcome, Pair, Reliance, Side, Verdict};

/// Concrete runs are cheap, so their loops go further than a proof's.
const LOOP_BOUND: u32 = 140;
/// Where noise has kept the input in a loop, it is likely to again, and is first given only so many iterations.
const SHORT_BOUND: u32 = 17;
/// Such a run is given up after so many instructions, and so many times those of the function.
const STEPS: usize = 8000;
const ROUNDS: usize = 10;

#[derive(Clone)]
pub struct Replay<'a> {
    pair: &'a Pair<'a>,
    /// The blocks of the input whose optional skips the output has kept.
    kept_skips: Vec<usize>,
    loop_bound: u32,
    /// On how many states the input has been seen to stay in a loop.
    unfinished: Rc<Cell<u32>>,
    /// Worked out for the first replay, which most checks never make.
    latitude: Rc<OnceCell<Latitude>>,
    zeros_leave_lds: Rc<OnceCell<bool>>,
    /// How differences are looked for.
    manner: Manner,
}

/// What a replay that shows a difference has read, and a lane in which it shows.
pub struct Sighting {
    pub variables: Vec<Variable>,
    pub lane: Option<u32>,
}

/// One way to replay.
#[derive(Clone, Copy)]
struct Manner {
    /// For the input.
    forget: Forget,
    doubts_signalling: bool,
    /// For the output.
    heeds_liveness: bool,
    doubts_padding: bool,
    trace: bool,
}

const PLAIN: Manner = Manner {
    forget: Forget::Nothing,
    doubts_signalling: false,
    heeds_liveness: true,
    doubts_padding: false,
    trace: false,
};

/// Both functions, run from one state to where they differ.
struct Replayed<'r, 'd> {
    sides: [Traced<'r, 'd>; 2],
    contradiction: Contradiction,
}

impl<'a> Replay<'a> {
    pub fn new(pair: &'a Pair<'a>, kept_skips: Vec<usize>) -> Replay<'a> {
        Replay {
            pair,
            kept_skips,
            loop_bound: LOOP_BOUND,
            unfinished: Rc::default(),
            latitude: Rc::default(),
            zeros_leave_lds: Rc::default(),
            manner: PLAIN,
        }
    }

    /// The same, for an output that has kept the skips of these blocks.
    pub fn keeping(&self, kept_skips: Vec<usize>) -> Replay<'a> {
        Replay { kept_skips, ..self.clone() }
    }

    /// The same, for loops of up to so many iterations.
    pub fn with_loop_bound(&self, loop_bound: u32) -> Replay<'a> {
        Replay { loop_bound, ..self.clone() }
    }

    /// The same, where the output's registers keep their values whatever it says of their liveness.
    pub fn of_values_alone(&self) -> Replay<'a> {
        Replay { manner: Manner { heeds_liveness: false, ..PLAIN }, ..self.clone() }
    }

    pub fn pair(&self) -> &'a Pair<'a> {
        self.pair
    }

    fn latitude(&self) -> &Latitude {
        self.latitude.get_or_init(|| Latitude::of(self.pair))
    }

    /// Whether the output does, from `state`, something that the input cannot.
    pub fn refutes(&self, state: &EntryState) -> bool {
        let state = &*dispatch::possible(self.pair, state);
        let is_hopeless =
            self.unfinished() > 0 && self.loop_bound == LOOP_BOUND && !matches!(state.memory, Fill::Arrays(_));
        let is_promising = || {
            let unfinished = self.unfinished();
            self.with_loop_bound(SHORT_BOUND).replay(state, self.manner, |_| ()).is_some()
                || self.unfinished() == unfinished
        };
        (!is_hopeless || is_promising()) && self.replay(state, self.manner, |_| ()).is_some()
    }

    /// On how many states so far the input has stayed in a loop.
    pub fn unfinished(&self) -> u32 {
        self.unfinished.get()
    }

    fn ends_within(&self, state: &EntryState, side: Side, bound: u32) -> Option<bool> {
        let domain = Concrete::new(state, self.pair.target.wave_size());
        let layout = Layout::new(self.pair, &domain, FxHashMap::default()).ok()?;
        let run = self.run(&layout, side, Settings { loops: Loops::Unroll(bound), ..self.settings(side) })?;
        run.unfinished.known().map(|unfinished| unfinished == 0)
    }

    fn leaves_lds_on_zeros(&self) -> bool {
        let zeros = EntryState::default();
        let values = Concrete::new(&zeros, self.pair.target.wave_size());
        let Ok(layout) = Layout::new(self.pair, &values, FxHashMap::default()) else { return false };
        let run = self.run(
            &layout,
            Side::Before,
            Settings { loops: Loops::Unroll(SHORT_BOUND), ..self.settings(Side::Before) },
        );
        run.is_some_and(|run| admissible::leaves_lds(&Traced { values: &values, layout: &layout, run: &run }))
    }

    pub fn sighting(&self, state: &EntryState) -> Option<Sighting> {
        self.replay(&dispatch::possible(self.pair, state), self.manner, |replayed| Sighting {
            variables: replayed
                .sides
                .iter()
                .flat_map(|side| side.values.variables())
                .map(|(variable, _)| variable)
                .collect(),
            lane: replayed.contradiction.difference.lane,
        })
    }

    /// Whether, from `state`, the input ends within `bound` iterations of each loop and the output goes on and on.
    pub fn outlasts(&self, state: &EntryState, bound: u32) -> bool {
        self.ends_within(state, Side::Before, bound) == Some(true)
            && self.ends_within(state, Side::After, LOOP_BOUND) == Some(false)
    }

    /// The alarm that `state` gives, written out for a person.
    pub fn explain(&self, state: &EntryState) -> Option<Outcome> {
        let state = &*dispatch::possible(self.pair, state);
        let (counterexample, reason, exec_change) =
            self.replay(state, Manner { trace: true, ..self.manner }, |replayed| {
                let exec_change = replayed.sides[0].run.trace.iter().filter_map(|step| step.exec_change).max();
                (self.counterexample(state, replayed), replayed.contradiction.reason, exec_change)
            })?;
        let shows = |manner| self.replay(state, manner, |_| ()).is_some();
        if self.manner.heeds_liveness && !shows(Manner { heeds_liveness: false, ..PLAIN }) {
            return Some(Outcome { counterexample: Some(Box::new(counterexample)), ..self.false_annotation() });
        }
        // LLVM's liveness follows a lane along the edges that it takes, so there it does see merged values.
        let forget =
            if exec_change == Some(ExecChange::AtEdge) { Forget::Halves } else { Forget::HalvesAndInactiveLanes };
        let (exec, lanes) = (self.entry_exec(state), &counterexample.difference.differing_lanes);
        let is_off_at_entry = !lanes.is_empty()
            && lanes.iter().all(|lane| exec >> lane & 1 == 0)
            && !counterexample.difference.active_lanes.iter().all(|lane| !lanes.contains(lane));
        let relies_on = [
            (
                is_off_at_entry || self.may_rest_on_helpers() || !shows(Manner { forget, ..self.manner }),
                Reliance::InactiveLanes,
            ),
            (exec_change == Some(ExecChange::MidBlock) && !self.pair.is_generic(), Reliance::MidBlockExecWrite),
            (!shows(Manner { doubts_padding: true, ..self.manner }), Reliance::UndefinedBits),
            (
                self.pair.is_generic() && !shows(Manner { doubts_signalling: true, ..self.manner }),
                Reliance::SignallingNan,
            ),
        ];
        Some(Outcome {
            relies_on: relies_on.into_iter().filter_map(|(holds, reliance)| holds.then_some(reliance)).collect(),
            counterexample: Some(Box::new(counterexample)),
            ..Outcome::because(Verdict::Refuted, reason)
        })
    }

    /// Nothing says whether a helper lane counts as active for `V_SET_INACTIVE`, or has its bit in the mask that a demote
    /// tests. And LLVM keeps helper lanes only from the effects of buffers, images and exports.
    fn may_rest_on_helpers(&self) -> bool {
        let [before, after] = &self.pair.programs;
        let is_open = |instr: &Instr| match Kind::of(instr.opcode) {
            Kind::Lanes(LaneControl::SetInactive | LaneControl::Demote)
            | Kind::InlineAsm
            | Kind::Other(Effects::Signal) => true,
            Kind::Memory(op) if matches!(op.addressing, Addressing::Flat { .. } | Addressing::Local { .. }) => {
                op.writes() || instr.mem.iter().any(|mem| mem.flags.contains(MemFlags::VOLATILE))
            }
            _ => false,
        };
        let widens = |instr: &Instr| MaskOp::of(instr.opcode) == MaskOp::WholeQuads;
        before.needs_helpers() && before.function.instrs().any(is_open) && after.function.instrs().any(widens)
    }

    /// For an output that computes the right values, and says that it does not need one of them.
    fn false_annotation(&self) -> Outcome {
        let [before, after] = &self.pair.programs;
        let is_old = |lapse: &waveproof_isa::lapses::Lapse| before.lapses.values().flatten().any(|old| old == lapse);
        let new = after
            .lapses
            .iter()
            .flat_map(|(at, lapses)| lapses.iter().map(move |lapse| (*at, lapse)))
            .filter(|(_, lapse)| !is_old(lapse));
        let Some(((block, position), lapse)) = new.min() else {
            let is_marked = |instr: &&Instr| instr.regs().any(|used| used.is_undef() && !used.is_def());
            let outcome = Outcome::because(Verdict::Invalid, "an operand is marked undef, and its value is needed");
            return after.function.instrs().find(is_marked).map_or(outcome.clone(), |instr| outcome.at(instr));
        };
        let reason = match lapse.cause {
            Cause::Killed => "a register is marked killed, and its value is needed later",
            Cause::Dead => "a def is marked dead, and its value is needed",
            Cause::ImplicitDef => "an implicit def covers a value that is needed later",
            Cause::NotLiveIn => "a value is needed in a block that does not list it as live-in",
        };
        let block = &after.function.blocks[block];
        let place = position
            .checked_sub(1)
            .map_or_else(|| format!("{} at {}", lapse.reg, block.id), |at| block.instrs[at].to_string());
        Outcome::because(Verdict::Invalid, reason).at(place)
    }

    fn entry_exec(&self, state: &EntryState) -> u64 {
        state.get(Variable::Input(Input::Exec), self.pair.target.wave_size(), 0)
    }

    fn settings<'s, 'd>(&self, side: Side) -> Settings<'s, 'd> {
        let mut settings = self.pair.settings(side, Loops::Unroll(self.loop_bound));
        settings.ignored.set(Ignored::VOLATILITY, self.latitude().blurs_volatility);
        Settings {
            budget: match self.loop_bound {
                LOOP_BOUND => STEPS + ROUNDS * self.pair.function(side).instrs().count(),
                bound => settings.budget.max(bound as usize * 6),
            },
            is_replay: true,
            believes_ir: side == Side::Before && !self.pair.is_generic(),
            helpers_may_run: side == Side::Before,
            copies_all_lanes: side == Side::After,
            is_output_replay: side == Side::After,
            fuses: side == Side::Before && self.latitude().may_have_fused,
            ..settings
        }
    }

    fn run<'d>(&self, layout: &'d Layout<'d>, side: Side, settings: Settings<'_, 'd>) -> Option<Run<'d>>
    where
        'a: 'd,
    {
        machine::run(&self.pair.programs[side as usize], &layout.starts[side as usize], settings).ok()
    }

    /// The other sets of blocks whose skips `input` might take: those that the output seems to have kept, and none. Where
    /// the output has met fewer skips, also each choice among the first few that matter.
    fn other_skips(&self, input: &Traced<'_, '_>, kept: usize) -> Vec<Vec<usize>> {
        const MAX_CHOICES: usize = 4;
        let skips = &input.run.skips;
        let taken = skips.iter().filter(|(_, mask)| input.values.known(*mask).is_none_or(|mask| mask == 0));
        let taken = Vec::from_iter(BTreeSet::from_iter(taken.map(|(block, _)| *block)));
        if taken.is_empty() {
            return Vec::new();
        }
        let choices = if kept < skips.len() && taken.len() > 1 { taken.len().min(MAX_CHOICES) } else { 0 };
        let without = |dropped: usize| {
            let stays = |(index, _): &(usize, usize)| *index >= choices || dropped >> index & 1 == 0;
            taken.iter().copied().enumerate().filter(stays).map(|(_, block)| block).collect()
        };
        [self.kept_skips.clone(), Vec::new()].into_iter().chain((1..1 << choices).map(without)).collect()
    }

    /// `state` is one that [`dispatch::possible`] has given.
    fn replay<R>(&self, state: &EntryState, manner: Manner, inspect: impl FnOnce(&Replayed<'_, '_>) -> R) -> Option<R> {
        const MAX_ROUNDS: usize = 5;
        let latitude = self.latitude();
        // To the IR, a variable starts undefined.
        let (mut undefined, mut ignored) = (Vec::new(), Ignored::empty());
        let (pair, wave_size, mut constant) = (self.pair, self.pair.target.wave_size(), FxHashSet::default());
        (self.entry_exec(state) != 0 && pair.doubt.is_none() && !latitude.is_unbounded).then_some(())?;
        // Others leave alone what the input says is constant. Which bytes those are shows only as it runs.
        for _ in 0..MAX_ROUNDS {
            let (mut open, mut settled) =
                (Concrete::keeping_choices_open(state, wave_size), Concrete::new(state, wave_size));
            (open.constant, settled.constant, settled.doubts_padding) =
                (constant.clone(), constant.clone(), manner.doubts_padding);
            (open.undefined, settled.doubts_payloads) = (undefined.clone(), pair.is_generic());
            // Generic opcodes hand poison on by themselves.
            open.spreads_poison = !pair.is_generic();
            let layouts = (
                Layout::new(pair, &open, FxHashMap::default()).ok()?,
                Layout::new(pair, &settled, FxHashMap::default()).ok()?,
            );
            let liberties = Liberties::All { are_disputed: manner.doubts_signalling };

            let mut input =
                Settings { liberties, forget: manner.forget, trace: manner.trace, ..self.settings(Side::Before) };
            input.ignored |= ignored;
            let source = self.run(&layouts.0, Side::Before, input)?;
            let before = Traced { values: &open, layout: &layouts.0, run: &source };
            if source.unfinished.known() != Some(0) {
                self.unfinished.set(self.unfinished() + 1);
                source.events.first()?;
            }
            if undefined.is_empty() && latitude.may_use_unwritten && !layouts.0.variables.is_empty() {
                let extent = |&(start, size): &(Val, u64)| (open.at(start.id(), 0).value, size);
                undefined.extend(
                    layouts.0.variables.iter().map(extent).map(|(start, size)| start..start.saturating_add(size)),
                );
                continue;
            }
            // Passes on IR take memory to hold what a volatile load has just found.
            if pair.is_generic() && ignored.is_empty() && admissible::shares_volatile_bytes(&before) {
                ignored = Ignored::VOLATILE_VALUES;
                continue;
            }
            let known = constant.len();
            constant.extend(state.others.map(|_| admissible::constant_bytes(pair, &before)).into_iter().flatten());
            if constant.len() > known {
                continue;
            }
            admissible::meets_requirements(&before).then_some(())?;
            let is_defined = match pair.is_generic() {
                true => admissible::is_defined(pair, &before),
                false => {
                    admissible::has_possible_symbols(pair, &before)
                        && (!latitude.may_use_alignment || admissible::keeps_alignments(&before))
                        && !admissible::reads_dead_variable(pair, &before)
                }
            };
            (is_defined && admissible::keeps_ranges(&before)).then_some(())?;
            let output = self.settings(Side::After);
            ignored |= output.ignored | if manner.heeds_liveness { Ignored::empty() } else { Ignored::LIVENESS };
            let result = self.run(&layouts.1, Side::After, Settings { ignored, trace: manner.trace, ..output })?;
            let after = Traced { values: &settled, layout: &layouts.1, run: &result };
            // A test may put a value that differs from lane to lane where the output has to have one for the wave.
            let is_faithful = pair.duties.intersects(Duties::TRANSLATES | Duties::SELECTS) || !pair.is_generic();
            (is_faithful || result.uniformity.iter().all(|uniform| uniform.holds.known() == Some(1))).then_some(())?;
            let contradiction = compare::runs(pair, latitude, &before, &after)?;
            admissible::keeps_promises(pair, &before).then_some(())?;
            // Noise leads beyond LDS where a smaller address would show the same, unless even zeros lead there.
            (!admissible::leaves_lds(&before) || !*self.zeros_leave_lds.get_or_init(|| self.leaves_lds_on_zeros()))
                .then_some(())?;
            (pair.is_generic() || !admissible::may_know_bytes(pair, &before, &after)).then_some(())?;
            (dispatch::is_possible(pair, state) && !knowledge::parts_pointer(pair, &before)).then_some(())?;
            // A skip branch is optional, so the input must be contradicted whichever it takes.
            for taken in &self.other_skips(&before, result.skips.len()) {
                let rival =
                    self.run(&layouts.0, Side::Before, Settings { skips: Skips::In(taken), trace: false, ..input })?;
                let rival = Traced { run: &rival, ..before };
                admissible::meets_requirements(&rival).then_some(())?;
                compare::runs(pair, latitude, &rival, &after)?;
            }
            return Some(inspect(&Replayed { sides: [before, after], contradiction }));
        }
        None
    }
}
