//! What a pass did to a function, in a form that can be compared between a test and its stronger variant.
//!
//! The two number their virtual registers differently, so such a register is known by what defines it.

use std::collections::HashMap;
use std::hash::Hash;
use std::mem::{Discriminant, discriminant};

use waveproof_isa::decode::Kind;
use waveproof_mir::{Function, Instr, InstrFlags, MemFlags, Operand, Reg, SubReg, Symbol};

/// An instruction without its registers.
type Shape = (Symbol, Vec<(Discriminant<Operand>, Option<i64>)>);

/// The operands that say something. `llc` prints by name a subregister index that a test wrote as a number.
fn operands(instr: &Instr) -> impl Iterator<Item = &Operand> {
    let is_index = |at: usize| Kind::of(instr.opcode) == Kind::RegSequence && at > 0 && at.is_multiple_of(2);
    instr.explicit().iter().enumerate().filter(move |(at, _)| !is_index(*at)).map(|(_, operand)| operand)
}

fn shape(instr: &Instr) -> Shape {
    (instr.opcode, operands(instr).map(|operand| (discriminant(operand), operand.as_imm())).collect())
}

/// Strengthening replaces these, and passes leave them behind.
fn only_marks_liveness(instr: &Instr) -> bool {
    Kind::of(instr.opcode) == Kind::ImplicitDef || Kind::of(instr.opcode) == Kind::Kill
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Origin {
    Physical(Reg),
    Result(Shape),
    /// Undefined in a test, and arbitrary in its variant.
    Any,
}

/// An instruction, where its sources come from, and its place among the accesses to memory.
#[derive(PartialEq, Eq, Hash)]
struct Detail {
    shape: Shape,
    flags: InstrFlags,
    registers: Vec<(Origin, Option<SubReg>)>,
    memory: Vec<MemFlags>,
    previous_access: Option<Shape>,
}

fn details(function: &Function) -> Vec<Detail> {
    let instrs = || function.instrs().filter(|instr| !only_marks_liveness(instr));
    let mut origins = HashMap::new();
    for instr in instrs() {
        let origin = match instr.operands.get(1).and_then(Operand::as_reg) {
            Some(source) if Kind::of(instr.opcode) == Kind::Copy && matches!(source.reg, Reg::Phys(_)) => {
                Origin::Physical(source.reg)
            }
            _ => Origin::Result(shape(instr)),
        };
        let defs = instr.regs().filter(|def| def.is_def() && !def.is_implicit());
        origins.extend(defs.map(|def| (def.reg, origin.clone())));
    }
    let origin = |reg: Reg| match reg {
        Reg::Virt(_) => origins.get(&reg).cloned().unwrap_or(Origin::Any),
        _ => Origin::Physical(reg),
    };
    let mut last_access = None;
    let detail = |instr: &Instr| Detail {
        shape: shape(instr),
        flags: instr.flags,
        registers: operands(instr).filter_map(Operand::as_reg).map(|reg| (origin(reg.reg), reg.sub)).collect(),
        memory: instr.mem.iter().map(|mem| mem.flags).collect(),
        previous_access: if instr.mem.is_empty() { None } else { last_access.replace(shape(instr)) },
    };
    instrs().map(detail).collect()
}

/// How many more of each the output has than the input. No count is zero.
fn balance<T: Eq + Hash>(before: Vec<T>, after: Vec<T>) -> HashMap<T, isize> {
    let mut counts = HashMap::new();
    for (items, sign) in [(before, -1), (after, 1)] {
        items.into_iter().for_each(|item| *counts.entry(item).or_default() += sign);
    }
    counts.retain(|_, count| *count != 0);
    counts
}

/// The instructions that a pass introduced and removed.
pub(super) struct Work {
    shapes: HashMap<Shape, isize>,
    details: HashMap<Detail, isize>,
}

impl Work {
    pub fn of(before: &Function, after: &Function) -> Work {
        let (before, after) = (details(before), details(after));
        let shapes = |details: &[Detail]| details.iter().map(|detail| detail.shape.clone()).collect();
        Work { shapes: balance(shapes(&before), shapes(&after)), details: balance(before, after) }
    }

    pub fn is_same_as(&self, other: &Work) -> bool {
        self.details == other.details
    }

    /// How many of the instructions that this work introduces `other` does not, whatever their registers.
    pub fn missing_from(&self, other: &Work) -> usize {
        let lacking =
            |(shape, count): (&Shape, &isize)| count - other.shapes.get(shape).map_or(0, |made| *made.max(&0));
        self.shapes.iter().map(|entry| lacking(entry).max(0).unsigned_abs()).sum()
    }
}

#[cfg(test)]
mod tests {
    use waveproof_mir::Module;

    use super::*;

    fn function(lines: &[&str]) -> Function {
        let body = lines.join("\n    ");
        let text = format!(
            "name: f\nbody: |\n  bb.0:\n    %0:vgpr_32 = COPY $vgpr0\n    %1:vgpr_32 = COPY $vgpr1\n    {body}\n"
        );
        Module::parse(&format!("---\n{text}"), "test").unwrap().functions.remove(0)
    }

    #[test]
    fn a_removal_a_swap_and_a_new_order_are_work() {
        let sub = "%2:vgpr_32 = V_SUB_U32_e32 %0, %1, implicit $exec";
        let load = "%3:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0, implicit $exec :: (load (s32), addrspace 3)";
        let store = "DS_WRITE_B32_gfx9 %0, %1, 0, 0, implicit $exec :: (store (s32), addrspace 3)";
        let observer = "S_NOP 0, implicit %2";
        let (written, stronger) = (function(&[sub, load, store]), function(&[sub, load, store, observer]));
        for output in [&[sub, store][..], &[&sub.replace("%0, %1", "%1, %0"), load, store], &[sub, store, load]] {
            let work = Work::of(&written, &function(output));
            assert!(!work.is_same_as(&Work::of(&stronger, &stronger)), "{output:?}");
            assert!(work.is_same_as(&Work::of(&stronger, &function(&[output, &[observer]].concat()))), "{output:?}");
        }
    }
}
