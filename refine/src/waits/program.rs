//! A function as the counters see it: a list of steps that wait and issue.

use std::collections::BTreeSet;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use waveproof_isa::decode::waits::{Class, Counter, WaitForm};
use waveproof_isa::decode::{Exit, Kind, Marks, branch_targets};
use waveproof_isa::flow::Graph;
use waveproof_isa::target::{Generation, Target};
use waveproof_mir::{Function, Instr, Operand};

use super::access::{self, Access};
use super::wait::{self, Counts};

pub(super) struct Program<'a> {
    pub target: &'a Target,
    pub generation: Generation,
    pub steps: Vec<Step<'a>>,
    /// Those that the caller left come first, and the rest in the order of the steps.
    pub accesses: Vec<Issued>,
    pub blocks: Vec<Block>,
}

pub(super) struct Block {
    pub steps: Range<usize>,
    pub fallthrough: Option<usize>,
}

pub(super) struct Step<'a> {
    pub instr: &'a Instr,
    pub class: Class,
    /// What it waits for before it does anything else. `None` if that is not known.
    pub waits: Option<Counts>,
    pub accesses: Range<usize>,
    /// The blocks that it may branch to.
    pub targets: SmallVec<[usize; 1]>,
}

pub(super) struct Issued {
    /// `None` for the caller.
    pub step: Option<usize>,
    pub access: Access,
}

impl<'a> Program<'a> {
    pub fn of(function: &'a Function, target: &'a Target, has_caller: bool) -> Program<'a> {
        let graph = Graph::of(function);
        let (steps, accesses, blocks) = (Vec::with_capacity(function.instrs().count()), Vec::new(), Vec::new());
        let mut program = Program { target, generation: target.generation(), steps, accesses, blocks };
        if has_caller {
            program.accesses.extend(access::left_by_caller(target).map(|access| Issued { step: None, access }));
        }
        for (block, &fallthrough) in function.blocks.iter().zip(&graph.fallthrough) {
            let first = program.steps.len();
            for instr in &block.instrs {
                let kind = Kind::of(instr.opcode);
                let mut targets = SmallVec::new();
                if matches!(kind, Kind::Exit(Exit::Jump) | Kind::Refused) {
                    // A long branch computes its address, so only the list of successors says where it goes.
                    targets.extend(block.successors.iter().flatten().filter_map(|(id, _)| graph.index_of(*id)));
                } else if kind.transfers_control() {
                    targets.extend(branch_targets(instr).filter_map(|id| graph.index_of(id)));
                }
                program.push(instr, targets);
                if kind.ends_block() {
                    break;
                }
            }
            program.blocks.push(Block { steps: first..program.steps.len(), fallthrough });
        }
        program
    }

    fn push(&mut self, instr: &'a Instr, targets: SmallVec<[usize; 1]>) {
        let class = match Class::of(instr.opcode) {
            // It goes to memory in a way that the table does not know.
            Class::Plain if !instr.mem.is_empty() && !Marks::PREFETCH.on(instr) => Class::Unknown,
            class => class,
        };
        let (step, first) = (Some(self.steps.len()), self.accesses.len());
        let issued = access::issued_by(instr, class, self.target);
        self.accesses.extend(issued.into_iter().map(|access| Issued { step, access }));
        let waits = self.waits(instr, class);
        self.steps.push(Step { instr, class, waits, accesses: first..self.accesses.len(), targets });
    }

    fn waits(&self, instr: &Instr, class: Class) -> Option<Counts> {
        match class {
            Class::Wait(form) => wait::counts(form, instr, self.generation),
            Class::Interpolate => {
                let count = u8::try_from(instr.explicit().last()?.as_imm()?).ok()?;
                Some(if count < Counter::Export.limit(self.generation) {
                    smallvec![(Counter::Export, count)]
                } else {
                    Counts::new()
                })
            }
            Class::Barrier if self.target.mattr().contains("+auto-waitcnt-before-barrier") => Some(wait::idle()),
            Class::InlineAsm if mentions(instr, "s_wait") => None,
            Class::Unknown => None,
            _ => Some(Counts::new()),
        }
    }

    /// Carries the states at the tops of the blocks forwards until `join` finds no news. `None` is for a block not reached.
    pub fn settle<State: Clone>(
        &self,
        mut entries: Vec<Option<State>>,
        advance: impl Fn(&Step, &mut State),
        join: impl Fn(&mut Option<State>, &State) -> bool,
    ) -> Vec<Option<State>> {
        let (mut pending, mut last) = (BTreeSet::from_iter((0..entries.len()).filter(|&at| entries[at].is_some())), 0);
        // Sweeps forwards and starts again, so that many back edges share one round.
        while let Some(&index) = pending.range(last..).next().or(pending.first()) {
            pending.remove(&index);
            last = index + 1;
            let (steps, fallthrough) = (&self.steps[self.blocks[index].steps.clone()], self.blocks[index].fallthrough);
            let goes_on = fallthrough.is_some() || steps.iter().any(|step| !step.targets.is_empty());
            let Some(mut state) = entries[index].as_ref().filter(|_| goes_on).cloned() else { continue };
            for step in steps {
                advance(step, &mut state);
                pending.extend(step.targets.iter().filter(|&&next| join(&mut entries[next], &state)));
            }
            pending.extend(fallthrough.filter(|&next| join(&mut entries[next], &state)));
        }
        entries
    }

    /// The instruction that issued an access; `None` for the caller.
    pub fn issuer(&self, access: usize) -> Option<&Step<'a>> {
        self.accesses[access].step.map(|step| &self.steps[step])
    }

    pub fn has_waits(&self) -> bool {
        let waits = |step: &Step| step.waits.as_ref().is_some_and(|counts| !counts.is_empty());
        self.steps.iter().any(|step| waits(step) || step.class == Class::Wait(WaitForm::LoadsToLds))
    }
}

/// Whether it is inline assembly with `word` in its text.
pub(super) fn mentions(instr: &Instr, word: &str) -> bool {
    let Some(Operand::Address(text) | Operand::Other(text)) = instr.operands.first() else { return false };
    Class::of(instr.opcode) == Class::InlineAsm && text.to_ascii_lowercase().contains(word)
}

pub(super) fn has_caller(function: &Function) -> bool {
    if let Some(info) = &function.info {
        return !info.is_entry_function;
    }
    match &function.ir {
        Some(ir) => ir.calling_convention.is_none_or(|name| {
            let stage = name.strip_prefix("amdgpu_").or(name.strip_prefix("spir_"));
            !matches!(stage, Some("kernel" | "vs" | "gs" | "ps" | "cs" | "hs" | "es" | "ls"))
        }),
        // Nothing says what it is, so its way out must.
        None => function.instrs().any(|instr| matches!(Class::of(instr.opcode), Class::Return | Class::TailCall)),
    }
}
