//! Matches the instructions of a pass's output with those of its input.

use waveproof_mir::{Function, Instr, Operand, RegOperand};

use super::family::family;

/// An instruction and its place.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub instr: &'a Instr,
    pub block: usize,
    pub order: usize,
}

#[derive(Default)]
pub(super) struct Diff<'a> {
    pub kept: Vec<(Placed<'a>, Placed<'a>)>,
    pub replaced: Vec<(Placed<'a>, Placed<'a>)>,
    pub removed: Vec<Placed<'a>>,
    pub added: Vec<Placed<'a>>,
}

fn placed(function: &Function) -> Vec<Placed<'_>> {
    let instrs =
        function.blocks.iter().enumerate().flat_map(|(at, block)| block.instrs.iter().map(move |instr| (at, instr)));
    instrs.enumerate().map(|(order, (block, instr))| Placed { instr, block, order }).collect()
}

pub(super) fn same_register(a: &RegOperand, b: &RegOperand) -> bool {
    (a.reg, a.sub) == (b.reg, b.sub)
}

/// Equal but for liveness flags and implicit operands.
fn is_same(a: &Instr, b: &Instr) -> bool {
    let same_operand = |(a, b): (&Operand, &Operand)| match (a, b) {
        (Operand::Reg(a), Operand::Reg(b)) => same_register(a, b),
        (Operand::Imm(a), Operand::Imm(b)) => *a as u32 == *b as u32 && (a >> 32 == b >> 32 || a >> 32 ^ b >> 32 == -1),
        _ => a == b,
    };
    a.opcode == b.opcode
        && a.flags.contains(b.flags)
        && a.explicit().len() == b.explicit().len()
        && a.explicit().iter().zip(b.explicit()).all(same_operand)
}

pub(super) fn same_result(a: &Instr, b: &Instr) -> bool {
    let result = |instr: &Instr| instr.regs().find(|reg| reg.is_def()).copied();
    result(a).zip(result(b)).is_some_and(|(a, b)| same_register(&a, &b))
}

impl<'a> Diff<'a> {
    /// The two functions must name their virtual registers alike.
    pub(super) fn new(before: &'a Function, after: &'a Function) -> Diff<'a> {
        let mut diff = Diff { removed: placed(before), added: placed(after), ..Diff::default() };
        diff.kept = diff.pair(is_same);
        diff.replaced = diff.pair(|a, b| same_result(a, b) && family(a) == family(b));
        let by_family = diff.pair(|a, b| family(a) == family(b) && family(a) != "move");
        let by_result = diff.pair(same_result);
        diff.replaced.extend(by_family.into_iter().chain(by_result));
        diff
    }

    /// Pairs from the end, since a pass that merges instructions leaves the result in place of the last.
    fn pair(&mut self, matches: impl Fn(&Instr, &Instr) -> bool) -> Vec<(Placed<'a>, Placed<'a>)> {
        let mut pairs = Vec::new();
        for at in (0..self.removed.len()).rev() {
            if let Some(other) = self.added.iter().rposition(|new| matches(self.removed[at].instr, new.instr)) {
                pairs.push((self.removed.remove(at), self.added.remove(other)));
            }
        }
        pairs.reverse();
        pairs
    }

    /// The instructions of the input that the pass removed or replaced.
    pub(super) fn old(&self) -> impl Iterator<Item = &'a Instr> + Clone {
        self.removed.iter().chain(self.replaced.iter().map(|(old, _)| old)).map(|old| old.instr)
    }

    /// The instructions of the output that the pass made.
    pub(super) fn made(&self) -> impl Iterator<Item = &'a Instr> + Clone {
        self.added.iter().chain(self.replaced.iter().map(|(_, new)| new)).map(|new| new.instr)
    }
}
