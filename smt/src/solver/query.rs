//! A question for the solver, its text, and the entry states that a model of it stands for.

use rustc_hash::FxHashMap;
use waveproof_isa::concrete::{EntryState, Location, Variable};
use waveproof_isa::value::{Id, Input, Space};

use crate::goal::Goal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Precision {
    /// Otherwise, what the two sides share is cut to variables.
    pub whole_terms: bool,
    /// Otherwise, products and float arithmetic are unknown functions.
    pub arithmetic: bool,
    /// Otherwise, a mask is known only at the lanes that the query names.
    pub all_lanes: bool,
}

impl Precision {
    /// The next to try, after `query` at this one has given a model that does not replay.
    pub fn above(self, query: &Query) -> Option<Precision> {
        if self.all_lanes {
            None
        } else if query.loose.arithmetic {
            Some(Precision { arithmetic: true, ..self })
        } else {
            // No solver gets through float arithmetic in every lane.
            query.loose.all_lanes.then_some(Precision { all_lanes: true, arithmetic: !query.has_floats, ..self })
        }
    }
}

pub struct Question<'a> {
    pub goal: Goal,
    /// Conditions that hold in every lane.
    pub requirements: &'a [Id],
    /// Each load is a variable, and so is each float compare that the two sides do not differ in. No lane is added to
    /// show that a mask has one.
    pub is_lean: bool,
    /// Stores and opaque results that are known to equal others.
    pub aliases: &'a FxHashMap<Id, Id>,
    pub precision: Precision,
}

/// A variable's value, or a constant.
#[derive(Clone, Copy, Debug)]
pub(super) enum Readable {
    Variable(usize),
    Constant(u64),
}

pub struct Query {
    pub text: String,
    pub logic: &'static str,
    /// Of the variables `x0`, `x1`, ...
    pub widths: Vec<u32>,
    /// Whether it says more of exec than its bit in one lane.
    pub uses_exec_not_zero: bool,
    pub(super) has_floats: bool,
    /// What a higher precision would refine.
    pub loose: Precision,
    pub(super) lanes: Vec<Readable>,
    /// Each input's variable at a lane.
    pub(super) inputs: Vec<(Variable, Option<usize>, usize)>,
    /// Each load's space, lane, and the variables that copy its address and value.
    pub(super) loads: Vec<(Space, usize, [usize; 2])>,
}

impl Query {
    pub fn mixes_theories(&self) -> bool {
        self.logic == "ALL"
    }

    /// Entry states that may be what a model stands for. It knows a few lanes; the others follow the first.
    pub fn states(&self, model: &[u64], wave_size: u32) -> Vec<EntryState> {
        let lane_of = |lane: usize| match self.lanes[lane] {
            Readable::Variable(index) => model[index],
            Readable::Constant(number) => number,
        };
        let mut state = EntryState::default();
        for &(variable, lane, index) in &self.inputs {
            let lanes = if lane.is_some() { wave_size as usize } else { 1 };
            let values = state.values.entry(variable).or_insert_with(|| vec![model[index]; lanes]);
            values[lane.map_or(0, lane_of) as usize] = model[index];
        }
        for &(space, lane, [address, value]) in &self.loads {
            let bytes = (0..self.widths[value] / 8).zip(model[value].to_le_bytes());
            state.bytes.extend(
                bytes.map(|(index, byte)| (Location::new(space, lane_of(lane) as u32, model[address], index), byte)),
            );
        }
        let named = (0..self.lanes.len()).fold(0, |mask, lane| mask | 1 << lane_of(lane));
        let exec = state.get(Variable::Input(Input::Exec), wave_size, 0);
        let mut narrowed = state.clone();
        narrowed.set(Input::Exec, [exec & named]);
        if exec & named != 0 && exec & !named != 0 { vec![narrowed, state] } else { vec![state] }
    }
}
