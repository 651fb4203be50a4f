//! The code behind one result, on both sides of a rewrite.

use waveproof_mir::{Function, Instr, Operand, RegOperand};

use super::blocks::is_observer;
use super::repair::sweep;

fn is_observation(operand: &RegOperand) -> bool {
    operand.is_implicit() && !operand.is_def()
}

/// Both functions without the other results, and without the code that only those need. `place` is a register as
/// `before` names it.
pub(crate) fn slice(before: &Function, after: &Function, place: &str) -> Option<(Function, Function)> {
    let observers = before.instrs().filter(|instr| is_observer(instr));
    let mut observed = observers.flat_map(Instr::regs).filter(|operand| is_observation(operand));
    let place = place.split(['.', ' ']).next()?;
    let wanted = observed.position(|operand| before.reg_name(operand.reg) == place);
    let keep = |function: &Function| {
        let (mut function, mut positions) = (function.clone(), 0..);
        for instr in function.blocks.iter_mut().flat_map(|block| &mut block.instrs).filter(|instr| is_observer(instr)) {
            let is_kept =
                |operand: &Operand| !operand.as_reg().is_some_and(is_observation) || positions.next() == wanted;
            instr.operands.retain(is_kept);
        }
        sweep(&mut function);
        function
    };
    Some((keep(before), keep(after)))
}
