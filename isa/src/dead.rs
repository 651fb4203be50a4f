//! The instructions that a pass may delete, because they have no effect and feed nothing that has one.

use waveproof_mir::{Function, Instr, MemFlags};

use crate::decode::{self, Effects, Footprint, Inert, Kind, Part};
use crate::flow::Graph;
use crate::liveness::{Liveness, RegSet, hand_back};
use crate::table;
use crate::target::Target;

/// By block and position.
pub(crate) struct DeadCode(Vec<Vec<bool>>);

impl DeadCode {
    /// `live` says what the exits leave to the caller.
    pub fn of(function: &Function, target: &Target, graph: &Graph, live: &Liveness) -> DeadCode {
        let blocks = &function.blocks;
        let at_end = |block: usize| match graph.successors[block].is_empty() {
            true => live.live_out[block].clone(),
            false => RegSet::default(),
        };
        let mut needed_out = Vec::from_iter((0..blocks.len()).map(at_end));
        let mut dead = Vec::from_iter(blocks.iter().map(|block| vec![true; block.instrs.len()]));
        let (mut pending, mut is_pending) = (Vec::from_iter(0..blocks.len()), vec![true; blocks.len()]);
        while let Some(block) = pending.pop() {
            is_pending[block] = false;
            let (mut needed, mut merged) = (needed_out[block].clone(), Vec::new());
            for (instr, is_dead) in blocks[block].instrs.iter().zip(&mut dead[block]).rev() {
                let mut results = instr.regs().filter(|def| def.is_def()).filter_map(|def| Part::of(def, function));
                *is_dead = !has_effect(instr, target) && !results.any(|part| needed.meets(part));
                if !*is_dead {
                    needed.step_back(&Footprint::real(instr, function, target));
                    merged.extend(instr.regs().filter(|_| decode::is_phi(instr)));
                }
            }
            for &earlier in &graph.predecessors[block] {
                if hand_back(function, [earlier, block], &needed, &merged, &mut needed_out[earlier]) {
                    pending.extend((!std::mem::replace(&mut is_pending[earlier], true)).then_some(earlier));
                }
            }
        }
        DeadCode(dead)
    }

    pub fn has(&self, block: usize, position: usize) -> bool {
        self.0[block][position]
    }
}

/// Says no when in doubt.
fn has_effect(instr: &Instr, target: &Target) -> bool {
    let is_ordered = instr.mem.iter().any(|mem| mem.flags.intersects(MemFlags::VOLATILE | MemFlags::ATOMIC));
    match Kind::of(instr.opcode) {
        Kind::Inert(inert) => inert != Inert::Debug,
        Kind::Memory(op) => op.writes() || is_ordered,
        Kind::Spill { save, .. } => save,
        Kind::InlineAsm => decode::asm_has_effects(instr),
        Kind::Other(Effects::None | Effects::ReadsMemory | Effects::ReadsLds) => is_ordered,
        Kind::Other(_) => table::lookup(instr.opcode, target).is_none(),
        kind => matches!(kind, Kind::Nop | Kind::Call | Kind::SetMode(_)) || kind.transfers_control() || kind.is_exit(),
    }
}
