//! Where in a block `SI_END_CF` and `SI_ELSE` turn lanes back on.
//!
//! `si-lower-control-flow` does it at the start of the block. An `SI_END_CF` whose mask is written in the block stays
//! in its place and splits the block there, so that those behind it rise no further.

use waveproof_isa::decode::{Footprint, Kind, Part, Structured, is_phi};
use waveproof_isa::generic;
use waveproof_isa::liveness::RegSet;
use waveproof_mir::{Function, Instr};

#[derive(Clone, Copy)]
pub(crate) struct Rejoin {
    pub position: usize,
    /// Where its part of the block starts. It takes effect there, unless it stays.
    pub start: usize,
    pub stays: bool,
}

/// Of those that take effect in one place, the later comes first.
pub(crate) fn of_block(instrs: &[Instr], function: &Function) -> Vec<Rejoin> {
    let rejoins = |instr: &Instr| match Kind::of(instr.opcode) {
        Kind::Generic => generic::name(instr) == "amdgcn.end.cf",
        kind => matches!(kind, Kind::Structured(Structured::EndCf | Structured::Else)),
    };
    let end = instrs.iter().rposition(rejoins).map_or(0, |last| last + 1);
    let (mut found, mut start, mut written) = (Vec::new(), 0, RegSet::default());
    for (position, instr) in instrs[..end].iter().enumerate().filter(|(_, instr)| !is_phi(instr)) {
        if rejoins(instr) {
            let mask = instr.regs().find(|used| !used.is_def()).and_then(|mask| Part::whole(mask.reg, function));
            let stays = mask.is_none_or(|mask| written.meets(mask));
            found.push(Rejoin { position, start, stays });
            if stays && Kind::of(instr.opcode) == Kind::Structured(Structured::EndCf) {
                (start, written) = (position + 1, RegSet::default());
                continue;
            }
        }
        Footprint::listed(instr, function).writes.into_iter().for_each(|part| written.insert(part));
    }
    found.reverse();
    found
}
