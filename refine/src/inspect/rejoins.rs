//! The machine turns lanes back on at the start of the block of an `SI_END_CF` whose mask is a PHI. So does LLVM if
//! that PHI goes away. If it becomes a copy, what stands between the two runs without those lanes.

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::class::Bank;
use waveproof_isa::decode::{Kind, Structured, is_phi};
use waveproof_machine::Program;
use waveproof_mir::{Block, Instr, PhysReg, Reg, RegFile, RegOperand};

use crate::{Obligations, Outcome, Runs, Side, Verdict};

impl<'d> Obligations<'d> {
    /// Each instruction that stands there needs one of the input that does too, and gives the same value.
    pub(crate) fn rejoins(&mut self, runs: &Runs<'_, 'd>) {
        let exposed = |side: Side| {
            let (program, ahead) = (&runs.pair.programs[side as usize], &runs.of(side).ahead_of_rejoins);
            let blocks = program.function.blocks.iter().filter(|_| !ahead.is_empty());
            let found =
                FxHashSet::from_iter(blocks.flat_map(|it| ahead_of_rejoin(program, it)).map(std::ptr::from_ref));
            ahead.iter().filter(move |(instr, _)| found.contains(&std::ptr::from_ref(*instr)))
        };
        let mut given = FxHashMap::<_, usize>::default();
        exposed(Side::Before).for_each(|(_, value)| *given.entry(value).or_default() += 1);
        for (instr, value) in exposed(Side::After) {
            let Some(left) = given.get_mut(value).filter(|left| **left > 0) else {
                let reason = "an instruction needs exec ahead of an SI_END_CF whose mask is a PHI";
                return self.object(Outcome::because(Verdict::Unknown, reason).at(instr));
            };
            *left -= 1;
        }
    }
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
