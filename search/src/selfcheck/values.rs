//! The interpreter against the solvers, on whatever a caller computes from pinned inputs.

use waveproof_isa::concrete::{Concrete, EntryState, Variable};
use waveproof_isa::value::{Domain, Val};

use super::{Agreement, ask};
use waveproof_smt::goal::Goal;
use waveproof_smt::graph::{FALSE, Graph, Head, TRUE};
use waveproof_smt::solver::Precision;

const WAVE_SIZE: u32 = 64;

/// Checks the results of `compute` in one of 64 lanes. Every input has its value in lane 0 of `state`.
pub fn values_agree(
    compute: &dyn for<'d> Fn(&'d dyn Domain) -> Vec<Val<'d>>,
    state: &EntryState,
    lane: u32,
    simplify: bool,
) -> Result<Agreement, String> {
    let (graph, concrete) = (Graph::new(WAVE_SIZE, simplify), Concrete::new(state, WAVE_SIZE));
    let mut differs = Val::of(&graph, FALSE);
    for (term, value) in compute(&graph).into_iter().zip(compute(&concrete)) {
        let bits = concrete.at(value.id(), lane);
        differs = differs | ((term ^ bits.value) & !(bits.free | bits.opaque)).ne(0);
    }
    let inputs: Vec<_> = graph.terms().all().map(|(id, term)| (id, term.head)).collect();
    let pins = inputs.into_iter().filter_map(|(id, head)| {
        let (term, Head::Input(input)) = (Val::of(&graph, id), head) else { return None };
        Some(term.eq(state.get(Variable::Input(input), term.width(), 0)).id())
    });
    let (pins, lanes): (Vec<_>, _) = (pins.collect(), Val::lane(&graph).eq(u64::from(lane)).id());
    let goal = Goal { path: TRUE, after_path: TRUE, lanes, before: differs.id(), after: FALSE };
    let precisions = [false, true].map(|all_lanes| Precision { whole_terms: true, arithmetic: true, all_lanes });
    let agreement = ask(&graph.terms(), goal, &pins, &precisions);
    agreement.ok_or_else(|| format!("a solver and the interpreter disagree in lane {lane} from {:x?}", state.values))
}
