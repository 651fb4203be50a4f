//! `remat`: computes a cheap def again where it is used, and sometimes rolls that back.
//!
//! The def itself goes down to its first reader. Each later reader that needs nothing else of the register gets a
//! copy of the def, in a new register.

mod faults;

use waveproof_isa::class::Bank;
use waveproof_isa::decode::{Inert, Kind, Part};
use waveproof_isa::table::{Encoding, Role, Traits};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, Operand, Reg, RegFlags, RegOperand, Span, SubReg};

use crate::Pass;
use crate::dependence::{Dependences, writes_exec};
use crate::flags::drop_stale_flags;
use crate::operands::{alu_form, bank, extra_operands, lot};

pub(crate) static PASS: Pass = Pass {
    name: "remat",
    about: "computes a cheap def again at its uses, and sometimes rolls that back",
    faults: faults::ALL,
    run: |function, target, seed| run(&CORRECT, function, target, seed),
};

/// One def in this many is put back.
const ROLLBACK_ODDS: u64 = 5;

struct Rules {
    /// The index of the new def, from that of the old one and the span of the whole register.
    subregister: fn(SubReg, Span) -> SubReg,
    changes_exec: fn(&Instr) -> bool,
}

const CORRECT: Rules = Rules { subregister: |index, _| index, changes_exec: writes_exec };

/// An instruction that computes a constant into a virtual register.
struct CheapDef {
    operand: RegOperand,
    part: Part,
    /// All of the register.
    whole: Part,
    is_vector: bool,
}

struct Remat<'a> {
    rules: &'a Rules,
    function: &'a mut Function,
    target: &'a Target,
}

fn run(rules: &Rules, function: &mut Function, target: &Target, seed: u64) {
    let mut remat = Remat { rules, function, target };
    let originals = remat.function.vregs.last_key_value().map(|(last, _)| Reg::Virt(*last));
    for block in 0..remat.function.blocks.len() {
        // From the end, so that no def is met twice.
        for index in (0..remat.function.blocks[block].instrs.len()).rev() {
            let instr = &remat.function.blocks[block].instrs[index];
            let Some(def) = remat.cheap_def(instr).filter(|def| Some(def.operand.reg) <= originals) else { continue };
            let rolls_back = lot(instr, seed).is_multiple_of(ROLLBACK_ODDS);
            let readers = remat.readers(&def, block, index);
            if !rolls_back {
                remat.copy_to_other_blocks(&def, block, index);
                for pair in readers.windows(2).rev().filter(|pair| pair[1] > pair[0] + 1) {
                    remat.copy_to(&def, (block, index), (block, pair[1]));
                }
            }
            if let Some(&first) = readers.first().filter(|&&first| first > index + 1) {
                remat.sink(&def, block, index, first - 1, rolls_back);
            }
        }
    }
}

impl Remat<'_> {
    /// A float or 16-bit result may hold free choices, which two copies need not make alike.
    fn cheap_def(&self, instr: &Instr) -> Option<CheapDef> {
        let form = alu_form(instr, self.target)?;
        let operand = *form.operand(instr, Role::Dst)?.as_reg()?;
        let is_vector = match bank(operand.reg, self.function)? {
            Bank::Scalar if !form.is(Traits::VECTOR) => false,
            Bank::Vector(_) => true,
            _ => return None,
        };
        let is_cheap = matches!(operand.reg, Reg::Virt(_))
            && instr.explicit()[1..].iter().all(|source| matches!(source, Operand::Imm(_)))
            && form.implicit_defs.is_empty()
            && extra_operands(instr, form).next().is_none()
            && [Traits::FLAG_IN, Traits::READS_DST, Traits::TERMINATOR].iter().all(|&traits| !form.is(traits))
            && !form.is_float()
            && form.result_type().is_some_and(|ty| ty.bits() >= 32);
        let whole = Part::whole(operand.reg, self.function)?;
        is_cheap.then_some(CheapDef { operand, part: Part::of(&operand, self.function)?, whole, is_vector })
    }

    /// The instructions of the block that read this def, as far as running it again would give the same.
    fn readers(&self, def: &CheapDef, block: usize, index: usize) -> Vec<usize> {
        let mut readers = Vec::new();
        for (at, instr) in self.function.blocks[block].instrs.iter().enumerate().skip(index + 1) {
            let Some(dependences) = Dependences::of(instr, self.function, self.target) else {
                let reads = |read: &RegOperand| {
                    !read.is_def() && Part::of(read, self.function).is_some_and(|part| part.overlaps(def.part))
                };
                readers.extend(
                    (instr.regs().any(reads) && Kind::of(instr.opcode) != Kind::Inert(Inert::Debug)).then_some(at),
                );
                break;
            };
            readers.extend(dependences.reads(def.part).then_some(at));
            if dependences.writes(def.part) || (def.is_vector && (self.rules.changes_exec)(instr)) {
                break;
            }
        }
        readers
    }

    /// `instr` again, as a def of `reg`.
    fn rematerialized(&self, instr: &Instr, def: &CheapDef, reg: Reg, is_undef: bool) -> Instr {
        let sub = def.operand.sub.map(|index| (self.rules.subregister)(index, def.whole.span));
        let mut flags = def.operand.flags - RegFlags::DEAD;
        flags.set(RegFlags::UNDEF, is_undef && sub.is_some());
        let mut new = instr.clone();
        new.operands[0] = Operand::Reg(RegOperand { reg, sub, flags, tied_def: None });
        new
    }

    /// Moves the def from index `from` to index `to`, and back again if it `rolls_back`.
    fn sink(&mut self, def: &CheapDef, block: usize, from: usize, to: usize, rolls_back: bool) {
        // `undef` marks the def with which the register's life starts. If another part is written on the way, the
        // mark goes there.
        let mut heir = None;
        if def.operand.is_undef() || def.operand.sub.is_none() {
            let mentions = |at: &usize| self.mentions(def, block, *at).next().is_some();
            heir = (from + 1..=to).find(mentions);
            if heir.is_some_and(|at| !self.only_defines(def, block, at)) {
                return;
            }
        }
        let old = self.function.blocks[block].instrs.remove(from);
        let new = self.rematerialized(&old, def, def.operand.reg, def.operand.is_undef() && heir.is_none());
        self.function.blocks[block].instrs.insert(to, new);
        self.mark_undef(def, block, heir.map(|at| at - 1), true);
        if rolls_back {
            let moved = self.function.blocks[block].instrs.remove(to);
            let restored = self.rematerialized(&moved, def, def.operand.reg, def.operand.is_undef());
            self.function.blocks[block].instrs.insert(from, restored);
            self.mark_undef(def, block, heir, false);
        }
        drop_stale_flags(&mut self.function.blocks[block]);
    }

    fn mentions(&self, def: &CheapDef, block: usize, at: usize) -> impl Iterator<Item = &RegOperand> {
        let reg = def.operand.reg;
        self.function.blocks[block].instrs[at].regs().filter(move |operand| operand.reg == reg)
    }

    fn only_defines(&self, def: &CheapDef, block: usize, at: usize) -> bool {
        let dependences = Dependences::of(&self.function.blocks[block].instrs[at], self.function, self.target);
        self.mentions(def, block, at).count() == 1
            && dependences.is_some_and(|dependences| !dependences.reads(def.whole))
    }

    fn mark_undef(&mut self, def: &CheapDef, block: usize, at: Option<usize>, is_undef: bool) {
        let Some(at) = at else { return };
        for operand in self.function.blocks[block].instrs[at].regs_mut().filter(|part| part.reg == def.operand.reg) {
            operand.flags.set(RegFlags::UNDEF, is_undef);
        }
    }

    /// A register with one def holds the same value in every block, unless exec changes.
    fn copy_to_other_blocks(&mut self, def: &CheapDef, block: usize, index: usize) {
        let defs = self.function.instrs().flat_map(Instr::regs).filter(|other| other.reg == def.operand.reg);
        if self.function.blocks.len() == 1
            || defs.filter(|other| other.is_def()).count() > 1
            || (def.is_vector && self.function.instrs().any(self.rules.changes_exec))
        {
            return;
        }
        for other in (0..self.function.blocks.len()).filter(|&other| other != block) {
            for at in (0..self.function.blocks[other].instrs.len()).rev() {
                self.copy_to(def, (block, index), (other, at));
            }
        }
    }

    /// Gives a reader its own copy of the def, if it reads only what the def writes, and only in its own lane.
    fn copy_to(&mut self, def: &CheapDef, (home, index): (usize, usize), (block, at): (usize, usize)) {
        let reader = &self.function.blocks[block].instrs[at];
        let is_covered = |read: &RegOperand| {
            !read.is_def() && Part::of(read, self.function).is_some_and(|part| def.part.span.contains(part.span))
        };
        let is_plain = alu_form(reader, self.target).is_some_and(|form| {
            let crosses_lanes = form.is(Traits::CROSS_LANE)
                || matches!(form.encoding, Encoding::Dpp | Encoding::E64Dpp | Encoding::PackedDpp);
            !(form.is(Traits::TERMINATOR) || (def.is_vector && crosses_lanes))
        });
        let mut mentions = self.mentions(def, block, at).peekable();
        let is_suitable = is_plain && mentions.peek().is_some() && mentions.all(is_covered);
        drop(mentions);
        let (true, Reg::Virt(old)) = (is_suitable, def.operand.reg) else { return };
        let new = Reg::Virt(self.function.new_vreg(self.function.vregs[&old].class));
        let copy = self.rematerialized(&self.function.blocks[home].instrs[index], def, new, true);
        let instrs = &mut self.function.blocks[block].instrs;
        instrs[at].regs_mut().filter(|read| read.reg == def.operand.reg).for_each(|read| read.reg = new);
        instrs.insert(at, copy);
    }
}
