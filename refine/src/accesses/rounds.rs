//! An IR pointer is one address only within one iteration. So where a pass brings two iterations together, memory
//! operands that it has only copied may say that accesses to the same byte are apart.

use rustc_hash::FxHashMap;
use waveproof_isa::alias::{self, Apart};
use waveproof_smt::graph::Graph;

use crate::{Outcome, Runs, Side, Verdict};

pub(super) fn objection(graph: &Graph, runs: &Runs<'_, '_>) -> Option<Outcome> {
    let input = &runs.pair.programs[0];
    (input.loops > 0 && input.module.is_some()).then_some(())?;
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
