//! Checks of the prover against the solvers, for tests and fuzz targets. An `Err` describes a fault in waveproof.

mod lowering;
mod simplifier;
mod values;

use arbitrary::Unstructured;
pub use lowering::{faulty_lowering_agrees, instruction_agrees, instruction_text, lowering_agrees, pinned_run_agrees};
pub use simplifier::{faulty_simplifier_agrees, simplifier_agrees, terms_text};
pub use values::values_agree;
use waveproof_isa::target::Target;
use waveproof_isa::value::Id;
use waveproof_mir::{Block, Function, Instr, Operand, PhysReg, RegFile, RegFlags, RegOperand};

use crate::{Options, Prover};
use waveproof_refine::Verdict;
use waveproof_smt::goal::Goal;
use waveproof_smt::graph::Terms;
use waveproof_smt::solver::{Answer, Limits, Precision, Query, Question, solve_by_each};

const LIMITS: Limits = Limits { resources: 3_000_000, time: std::time::Duration::from_secs(20) };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agreement {
    /// Both solvers have shown that the results are the interpreter's.
    Shown,
    /// One reached its limit.
    Undecided,
}

/// Asks both solvers at each precision in turn. `None` if one finds a state against `goal` at all of them.
fn ask(terms: &Terms, goal: Goal, requirements: &[Id], precisions: &[Precision]) -> Option<Agreement> {
    precisions.iter().find_map(|&precision| {
        let question = Question { is_lean: false, goal, requirements, aliases: &Default::default(), precision };
        match Query::of(terms, &question).map(|query| solve_by_each(&query, LIMITS)) {
            Some([Answer::Holds, Answer::Holds]) => Some(Agreement::Shown),
            Some([Answer::Model(_), _] | [_, Answer::Model(_)]) => None,
            _ => Some(Agreement::Undecided),
        }
    })
}

fn function(instrs: Vec<Instr>) -> Function {
    Function { name: "f".into(), blocks: vec![Block { instrs, ..Block::default() }], ..Function::default() }
}

/// An exit that observes all that `instr` writes, in all lanes.
fn observing_results(instr: &Instr, target: &Target) -> [Instr; 3] {
    let saved = PhysReg::tuple(RegFile::Sgpr, 96, (target.wave_size() / 32) as u16);
    let defs = instr.regs().filter(|operand| operand.is_def()).map(|def| def.reg).chain([saved.into()]);
    let uses = defs.map(|reg| Operand::Reg(RegOperand::new(reg, RegFlags::IMPLICIT)));
    let exit = Instr::new("S_ENDPGM", [Operand::Imm(0)].into_iter().chain(uses).collect());
    [mask_move(saved, used(target.exec())), mask_move(target.exec(), Operand::Imm(-1)), exit]
}

fn used(reg: PhysReg) -> Operand {
    Operand::Reg(RegOperand::new(reg, RegFlags::empty()))
}

fn mask_move(destination: PhysReg, source: Operand) -> Instr {
    let opcode = if destination.span.len == 2 { "S_MOV_B32" } else { "S_MOV_B64" };
    Instr::new(opcode, vec![Operand::Reg(RegOperand::new(destination, RegFlags::DEF)), source])
}

/// Has a solver prove that `instr` gives the same results under any two exec masks, with the simplifier off. `instr` may
/// name the first 64 SGPRs.
pub fn ignores_exec(instr: &Instr, target: &Target) -> bool {
    let mask = |first| PhysReg::tuple(RegFile::Sgpr, first, (target.wave_size() / 32) as u16);
    let under = |exec| {
        let body = [mask_move(target.exec(), used(exec)), instr.clone(), mask_move(target.exec(), Operand::Imm(-1))];
        function(body.into_iter().chain(observing_results(instr, target)).collect())
    };
    let options = Options { simplify: false, minimize: false, ..Options::default() };
    Prover::new(options).check(&under(mask(64)), &under(mask(66)), target).verdict == Verdict::Proved
}

/// The next number from `bytes`. When they run out, it goes on with a fixed sequence, so that no loop gets stuck.
fn numbers<'u>(bytes: &'u mut Unstructured<'_>) -> impl FnMut() -> u64 + 'u {
    use rand::{Rng, SeedableRng};
    let mut rest = rand::rngs::SmallRng::seed_from_u64(0);
    let mut draws = Vec::from_iter((0..bytes.len().min(4096) / 4).map(|_| bytes.arbitrary::<u32>().unwrap_or(0)));
    draws.reverse();
    move || draws.pop().map_or_else(|| rest.random(), |low| u64::from(low) * 0x1_0000_0001)
}
