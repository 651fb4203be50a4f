//! The machine turns lanes back on at the start of the block of an `SI_END_CF` whose mask is a PHI. So does LLVM if
//! that PHI goes away. If it becomes a copy, what stands between the two runs without those lanes.

use rustc_hash::FxHashSet;
use waveproof_isa::class::Bank;
use waveproof_isa::decode::{Kind, Structured, is_phi};
use waveproof_machine::Program;
use waveproof_mir::{Block, Instr, PhysReg, Reg, RegFile, RegOperand};

use crate::{Outcome, Pair, Verdict};

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let [given, made] = pair.programs.each_ref().map(|program| {
        Vec::from_iter(program.function.blocks.iter().flat_map(|block| ahead_of_rejoin(program, block)))
    });
    let reason = "an instruction needs exec ahead of an SI_END_CF whose mask is a PHI";
    Some(Outcome::because(Verdict::Unknown, reason).at(made.get(given.len())?))
}

fn ahead_of_rejoin<'f>(program: &Program<'f>, block: &'f Block) -> impl Iterator<Item = &'f Instr> {
    let (phis, rest) = block.instrs.split_at(block.instrs.iter().take_while(|instr| is_phi(instr)).count());
    let merged = FxHashSet::from_iter(phis.iter().filter_map(|phi| phi.regs().next()).map(|def| def.reg));
    let rejoins = |instr: &Instr| Kind::of(instr.opcode) == Kind::Structured(Structured::EndCf);
    let end = rest.iter().rposition(|instr| rejoins(instr) && instr.regs().any(|mask| merged.contains(&mask.reg)));
    let has_lanes = |operand: &RegOperand| {
        matches!(operand.reg, Reg::Phys(PhysReg { file: RegFile::Exec, .. }))
            || program.bank(operand).is_some_and(|bank| bank != Bank::Scalar)
    };
    rest[..end.unwrap_or(0)].iter().filter(move |instr| {
        let kind = Kind::of(instr.opcode);
        !kind.is_inert() && kind != Kind::ImplicitDef && !rejoins(instr) && instr.regs().any(has_lanes)
    })
}
