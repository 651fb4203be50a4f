//! Undoes the renumbering that `llc` does as it reads, so that a diff shows only what a pass did.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Function, Instr, Reg, VReg};

impl Function {
    /// Gives the virtual registers of `llc`'s output the numbers that they had in `input`, which it read without a
    /// `registers` table and so numbered by first mention. Whatever `input` is, this only renames, one to one.
    pub fn restore_numbers(&mut self, input: &Function) {
        let mut seen = FxHashSet::default();
        let mentions = input.instrs().flat_map(Instr::regs).map(|operand| operand.reg);
        let order: Vec<VReg> = mentions
            .filter_map(|reg| if let Reg::Virt(reg) = reg { seen.insert(reg).then_some(reg) } else { None })
            .collect();
        // Numbers may also stand in the text of a register's other keys.
        if order.iter().zip(0..).all(|(reg, number)| reg.0 == number)
            || self.vregs.values().any(|v| !v.other_keys.is_empty())
        {
            return;
        }
        let is_numbered = |reg: &VReg| input.vregs.get(reg).is_some_and(|info| info.name.is_none());
        let mut fresh = order.iter().map(|reg| reg.0 + 1).max().unwrap_or(0)..;
        let mut renaming = FxHashMap::default();
        for (reg, info) in std::mem::take(&mut self.vregs) {
            let old = order.get(reg.0 as usize).copied().filter(|old| info.name.is_none() && is_numbered(old));
            let new = old.or_else(|| fresh.next().map(VReg)).unwrap_or(reg);
            renaming.insert(reg, new);
            self.vregs.insert(new, info);
        }
        let operands = self.blocks.iter_mut().flat_map(|block| &mut block.instrs).flat_map(Instr::regs_mut);
        let regs = operands.filter_map(|operand| if let Reg::Virt(reg) = &mut operand.reg { Some(reg) } else { None });
        for reg in regs.chain(self.liveins.iter_mut().filter_map(|(_, copy)| copy.as_mut())) {
            *reg = renaming.get(reg).copied().unwrap_or(*reg);
        }
    }
}
