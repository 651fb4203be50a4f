//! Shrinks a counterexample to few lanes, few inputs and small values.

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use waveproof_isa::concrete::{EntryState, Fill, Variable};
use waveproof_isa::value::Input;
use waveproof_refine::{Replay, Side, Sighting};

/// Instructions that the search may replay in all.
const BUDGET: usize = 12_000;
/// A function of middling size gets these replays all the same, as long as they stay within so many instructions.
const FEW_REPLAYS: usize = 40;
const LARGEST_BUDGET: usize = 40_000;

const EXEC: Variable = Variable::Input(Input::Exec);

struct Shrinker<'a> {
    replay: &'a Replay<'a>,
    state: EntryState,
    replays_left: usize,
    deadline: Instant,
}

/// `rounds` is about how often a replay goes through the function. After `limit`, the state is as small as it gets.
pub(crate) fn minimize(replay: &Replay<'_>, mut state: EntryState, rounds: usize, limit: Duration) -> EntryState {
    let deadline = Instant::now() + limit;
    let Some(Sighting { variables, lane }) = replay.sighting(&state) else { return state };
    // The apertures decide where a flat address is, although no instruction reads them.
    let read = FxHashSet::from_iter(variables.into_iter().chain(crate::sampling::apertures()));
    state.values.retain(|variable, _| read.contains(variable));
    let size = replay.pair().function(Side::Before).instrs().count().max(1);
    let replays_left = (BUDGET / size).max(FEW_REPLAYS.min(LARGEST_BUDGET / size)) / rounds;
    let mut shrinker = Shrinker { replay, state, replays_left, deadline };
    // There is one of these for each virtual register, and few faults depend on any.
    let is_undefined = |variable: &Variable| matches!(variable, Variable::Input(Input::Undefined { .. }));
    shrinker.attempt(|state| state.values.retain(|variable, _| !is_undefined(variable)));
    shrinker.attempt(|state| state.others = None);
    shrinker.attempt(|state| state.bytes.clear());
    shrinker.attempt(|state| state.memory = Fill::Zero);
    shrinker.lanes(lane, replay.pair().target.wave_size());
    shrinker.values();
    shrinker.state
}

impl Shrinker<'_> {
    /// Keeps the edit if the state still refutes.
    fn attempt(&mut self, edit: impl FnOnce(&mut EntryState)) -> bool {
        if self.replays_left == 0 || Instant::now() >= self.deadline {
            return false;
        }
        let mut edited = self.state.clone();
        edit(&mut edited);
        if edited == self.state {
            return true;
        }
        self.replays_left -= 1;
        let refutes = self.replay.refutes(&edited);
        if refutes {
            self.state = edited;
        }
        refutes
    }

    fn lanes(&mut self, differing: Option<u32>, wave_size: u32) {
        let exec = self.state.get(EXEC, wave_size, 0);
        let suspects = differing.into_iter().chain((0..wave_size).filter(|lane| exec >> lane & 1 != 0));
        // Most faults show in one lane, whichever it is.
        let as_lane_zero = |lane: u32| {
            move |state: &mut EntryState| {
                state.values.values_mut().for_each(|lanes| *lanes = vec![lanes[lane as usize % lanes.len()]]);
                state.set(Input::Exec, [1]);
            }
        };
        if suspects.take(if differing.is_some() { 1 } else { 16 }).any(|lane| self.attempt(as_lane_zero(lane))) {
            return;
        }
        self.state.set(Input::Exec, [exec]);
        for variable in self.variables().into_iter().filter(|variable| variable.is_vector()) {
            let lane = differing.unwrap_or(exec.trailing_zeros()) as usize;
            _ = self.attempt(|state| _ = state.values.remove(&variable))
                || self.attempt(|state| {
                    _ = state.values.entry(variable).and_modify(|lanes| *lanes = vec![lanes[lane % lanes.len()]])
                });
        }
        if !self.attempt(|state| state.set(Input::Exec, [1])) {
            self.clear_bits(EXEC, 0, 0, wave_size);
        }
    }

    fn variables(&self) -> Vec<Variable> {
        self.state.values.keys().copied().filter(|variable| *variable != EXEC).collect()
    }

    fn values(&mut self) {
        for variable in self.variables() {
            self.attempt(|state| _ = state.values.remove(&variable));
        }
        for variable in self.variables() {
            let count = self.state.values[&variable].len();
            self.clear_lanes(variable, 0, count);
            for lane in 0..count {
                let set = |value| {
                    move |state: &mut EntryState| {
                        _ = state.values.entry(variable).and_modify(|lanes| lanes[lane] = value)
                    }
                };
                if self.state.values[&variable][lane] > 1 && !self.attempt(set(1)) {
                    self.clear_bits(variable, lane, 0, 32);
                }
            }
        }
    }

    /// Zeroes as many as it can of `count` lanes from `first`.
    fn clear_lanes(&mut self, variable: Variable, first: usize, count: usize) {
        let clear = |state: &mut EntryState| {
            _ = state.values.entry(variable).and_modify(|lanes| lanes[first..first + count].fill(0))
        };
        if !self.attempt(clear) && count > 1 {
            self.clear_lanes(variable, first + count / 2, count / 2);
            self.clear_lanes(variable, first, count / 2);
        }
    }

    /// Zeroes as many as it can of `count` bits from `low`, the high ones first.
    fn clear_bits(&mut self, variable: Variable, lane: usize, low: u32, count: u32) {
        let mask = waveproof_isa::value::ones(count) << low;
        if !self.attempt(|state| _ = state.values.entry(variable).and_modify(|lanes| lanes[lane] &= !mask)) && count > 1
        {
            self.clear_bits(variable, lane, low + count / 2, count / 2);
            self.clear_bits(variable, lane, low, count / 2);
        }
    }
}
