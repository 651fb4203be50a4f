//! Guesses which virtual register of the output each one of the input became.
//!
//! Undefined values are named after their registers, and two functions are easiest to compare when those names
//! agree. `llc` numbers registers in the order in which it meets them. A wrong guess costs only time.

use rustc_hash::FxHashMap;
use waveproof_mir::{Function, Reg, VReg};

/// A one-to-one renaming of the registers of `before`; empty if they seem to have kept their numbers.
pub(crate) fn renumbering(before: &Function, after: &Function) -> FxHashMap<VReg, VReg> {
    let mut numbers = FxHashMap::default();
    let mentioned = before.instrs().flat_map(|instr| instr.regs()).filter_map(|operand| match operand.reg {
        Reg::Virt(reg) => Some(reg),
        _ => None,
    });
    for reg in before.liveins.iter().filter_map(|(_, reg)| *reg).chain(mentioned) {
        let next = VReg(numbers.len() as u32);
        numbers.entry(reg).or_insert(next);
    }
    if numbers.iter().all(|(old, new)| old == new) {
        return FxHashMap::default();
    }
    let defs = |function: &Function| -> FxHashMap<Reg, _> {
        function
            .instrs()
            .filter_map(|instr| Some((instr.regs().next().filter(|reg| reg.is_def())?.reg, instr.opcode)))
            .collect()
    };
    let (ours, theirs) = (defs(before), defs(after));
    let agrees = |old: &VReg, new: &VReg| {
        ours.get(&Reg::Virt(*old)).is_some_and(|opcode| theirs.get(&Reg::Virt(*new)) == Some(opcode))
    };
    let (kept, renamed) = (
        numbers.keys().filter(|old| agrees(old, old)).count(),
        numbers.iter().filter(|(old, new)| agrees(old, new)).count(),
    );
    if renamed > kept { numbers } else { FxHashMap::default() }
}
