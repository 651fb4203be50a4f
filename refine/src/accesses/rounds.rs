//! An IR pointer is one address only within one iteration. So where a pass brings two iterations together, memory
//! operands that it has only copied may say that accesses to the same byte are apart.

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::alias::{self, Apart};
use waveproof_isa::value::{Id, Input, Op};
use waveproof_machine::Access;
use waveproof_smt::graph::{Graph, Head};

use super::{Covering, is_reached};
use crate::{Obligations, Outcome, Pair, Runs, Side, Verdict};

pub(super) fn objection(graph: &Graph, runs: &Runs<'_, '_>) -> Option<Outcome> {
    let input = &runs.pair.programs[0];
    matter(runs.pair).then_some(())?;
    let contradicted = |side: Side| {
        let mut users = FxHashMap::<_, Vec<_>>::default();
        runs.of(side).accesses.iter().find(|access| {
            let (base, offset) = graph.terms_mut().base_and_offset(access.address.id());
            let own = (runs.pair.programs[side as usize].claims(access.instr), access.writes);
            (0..access.bytes.into()).any(|byte| {
                let all = users.entry((access.space, access.iteration, base, offset.wrapping_add(byte))).or_default();
                all.extend((!all.contains(&own)).then(|| own.clone()));
                all.iter().any(|it| (it.1 || own.1) && alias::apart(&it.0, &own.0, true, input.module) == Apart::Yes)
            })
        })
    };
    let access = contradicted(Side::After).filter(|_| contradicted(Side::Before).is_none())?;
    Some(Outcome::because(Verdict::Unknown, "memory operands keep two accesses to one byte apart").at(access.instr))
}

/// An access of the output, and those of the input that speak for it.
pub(crate) type Vouched<'r, 'd> = (&'r Access<'d>, Vec<&'r Access<'d>>);

/// `None` where that is of no interest.
pub(crate) fn vouched<'r, 'd>(
    pair: &Pair<'_>,
    access: &'r Access<'d>,
    covering: &[Covering<'r, 'd>],
) -> Option<Vouched<'r, 'd>> {
    matter(pair).then(|| (access, covering.iter().map(|(other, _)| *other).collect()))
}

/// Whether the input has promises that hold for one iteration alone.
fn matter(pair: &Pair<'_>) -> bool {
    pair.programs[0].loops > 0 && pair.programs[0].module.is_some()
}

impl<'d> Obligations<'d> {
    /// Whether `values` may differ between the iterations of a loop that is cut. What is said of them behind it is said only
    /// of the last.
    pub(super) fn may_change_in_loop(&self, runs: &Runs<'_, 'd>, values: &[Id]) -> bool {
        let terms = self.graph.terms();
        let may_change = |id: &Id| match (terms.term(*id).head, &terms.term(*id).args[..]) {
            (Head::Op(Op::Load(_)), &[stores, _, epoch]) => {
                terms.known(epoch).is_none_or(|epoch| epoch > 0) || !terms.term(stores).args.is_empty()
            }
            (head, _) => {
                matches!(head, Head::Input(Input::Carried { .. }) | Head::Op(Op::Fresh { .. } | Op::Opaque { .. }))
            }
        };
        !runs.of(Side::Before).entered_with.is_empty() && terms.cone(values.iter().copied()).iter().any(may_change)
    }

    /// The output's run keeps two accesses of one of its own iterations apart. In each lane that makes both, the input has
    /// to do so in one of its own.
    pub(crate) fn apart_in_rounds(&mut self, pair: &Pair<'_>, all: &[Vouched<'_, 'd>]) {
        let are_apart = |a: &Access, b: &Access, in_one_iteration| {
            alias::apart(&a.claims, &b.claims, in_one_iteration, pair.programs[0].module) == Apart::Yes
        };
        let has_moved = |(access, given): &&Vouched<'_, 'd>| {
            let place = |it: &Access| (it.iteration, it.lanes.id());
            !given.iter().any(|old| {
                place(old) == place(access) && old.claims == access.claims && is_reached(access, old).known() == Some(1)
            })
        };
        let mut done = FxHashSet::default();
        for round in all.chunk_by(|a, b| a.0.iteration == b.0.iteration) {
            for (a, ours) in round.iter().filter(has_moved) {
                let is_passing = |b| are_apart(a, b, true) && !are_apart(a, b, false);
                for (b, theirs) in round.iter().filter(|(b, _)| (a.writes || b.writes) && is_passing(b)) {
                    let pairs = ours.iter().flat_map(|x| theirs.iter().map(move |y| (x, y)));
                    let promised = pairs.filter(|(x, y)| are_apart(x, y, x.iteration == y.iteration));
                    let (both, made) = (
                        a.lanes & b.lanes,
                        promised.fold(a.lanes.lit(0), |any, (x, y)| {
                            any | (x.lanes & y.lanes & is_reached(a, x) & is_reached(b, y))
                        }),
                    );
                    if done.insert([both.id(), made.id()]) {
                        self.source = ("whether two accesses are of one iteration", Some(a.instr));
                        self.only_where(both, made);
                    }
                }
            }
        }
    }
}
