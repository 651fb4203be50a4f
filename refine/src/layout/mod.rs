//! The state that both functions start from: where stack objects are, and what the stack registers hold.
//!
//! Until layout each object has a symbolic address. If the pass lays the frame out, the input's `%stack.N` means the
//! frame base plus the offset that the output gives the object, and its body starts where the output's prologue ends.

mod bases;
mod objects;
mod preloads;
mod room;
mod scratch;
mod slots;

pub(crate) use objects::{counterparts, frame_alignment, used_objects};
pub(crate) use preloads::{alters_skipped_block, loaded_arguments};
use rustc_hash::FxHashMap;
pub(crate) use scratch::lacks_flat_scratch;
use waveproof_isa::abi::{self, Stage};
use waveproof_isa::decode::{Kind, writes_exec};
use waveproof_isa::value::{Domain, Input, Val};
use waveproof_machine::{Pieces, Program, Result, Start, Unsupported};
use waveproof_mir::{Function, Instr, InstrFlags, Operand, PhysReg, Reg, RegFlags, RegOperand, StackKind, VReg};

use crate::{Obligations, Pair, Runs, Side};

pub struct Layout<'d> {
    pub(crate) starts: [Start<'d>; 2],
    /// Conditions that every entry state meets.
    pub(crate) requirements: Vec<Val<'d>>,
    /// The stack register at entry, where the frame depends on it.
    pub(crate) stack_pointer: Option<Val<'d>>,
    /// The address of offset 0 in the frame.
    base: Val<'d>,
    /// What is wrong with the frame that the pass has laid out.
    pub(crate) flaw: Option<String>,
    /// Why the output's objects may share their room with something else.
    pub(crate) doubt: Option<&'static str>,
    /// The addresses and sizes of the function's own variables, which nothing reads after it.
    pub(crate) variables: Vec<(Val<'d>, u64)>,
    /// Whether part of an entry function's scratch set-up is taken on trust.
    pub(crate) trusts_scratch_setup: bool,
    /// The kernel's arguments, and how many bytes of them the hardware has put into SGPRs.
    pub(crate) preloaded: Option<(Val<'d>, u64)>,
}

/// A hand-written output may show its layout by nothing but having replaced the frame indexes.
pub(crate) fn stages([before, after]: &[Program<'_>; 2]) -> [Stage; 2] {
    let uses_stack = |function| abi::stack_operands(function).next().is_some();
    let (old, new, stack_register) = (before.function, after.function, after.frame.stack_register);
    let has_moved = |object: &waveproof_mir::StackObject| {
        object.offset != 0
            && !object.id.fixed
            && old.stack.iter().all(|old| old.id != object.id || old.offset != object.offset)
    };
    let was_replaced = uses_stack(old)
        && !uses_stack(new)
        && (new.stack.iter().any(has_moved)
            || (old.vregs.is_empty() && mentions(new, stack_register) > mentions(old, stack_register)));
    [before.frame.stage, if was_replaced { Stage::LaidOut } else { after.frame.stage.max(before.frame.stage) }]
}

impl<'d> Layout<'d> {
    /// `numbers` renames the input's virtual registers, one to one.
    pub fn new(pair: &'d Pair<'d>, domain: &'d dyn Domain, numbers: FxHashMap<VReg, VReg>) -> Result<Layout<'d>> {
        let mut layout = Layout {
            starts: [Start { numbers, ..Start::new(domain) }, Start::new(domain)],
            requirements: Vec::new(),
            stack_pointer: None,
            base: Val::constant(domain, 32, 0),
            flaw: None,
            doubt: None,
            variables: Vec::new(),
            trusts_scratch_setup: false,
            preloaded: None,
        };
        if !pair.function(Side::Before).stack.is_empty() || pair.stages[1] == Stage::LaidOut {
            layout.place_objects(pair)?;
        }
        // One header may still have a placeholder for it.
        let registers = pair.programs.each_ref().map(|program| program.frame.stack_register);
        for (start, entry) in layout.starts.iter_mut().zip([layout.stack_pointer; 2]) {
            start.values.extend(entry.into_iter().flat_map(|entry| registers.map(|reg| (reg, vec![entry]))));
        }
        if pair.is_generic() {
            layout.start_generic(pair);
        }
        layout.resolve_placeholders(pair);
        layout.preload_arguments(pair);
        if pair.is_laid_out_by_pass() {
            layout.after_prologue(pair)?;
        }
        Ok(layout)
    }

    pub fn requirements(&self) -> &[Val<'d>] {
        &self.requirements
    }

    /// The stack register at entry and the addresses of the input's objects, as far as the frame decides them.
    pub(crate) fn anchors(&self, pair: &Pair<'_>) -> Vec<(Operand, Val<'d>)> {
        let register = Operand::Reg(RegOperand::new(pair.programs[0].frame.stack_register, RegFlags::empty()));
        let objects = pair.function(Side::Before).stack.iter();
        let addresses = objects
            .filter_map(|object| Some((Operand::Stack(object.id), *self.starts[0].stack.addresses.get(&object.id)?)));
        self.stack_pointer.map(|value| (register, value)).into_iter().chain(addresses).collect()
    }

    pub(crate) fn at_entry(&self, reg: Reg) -> Pieces<'d> {
        let dword = |reg: PhysReg| {
            Val::input(self.starts[0].domain, 32, Input::Reg { file: reg.file, dword: reg.span.start / 2 })
        };
        abi::dwords(reg).map(dword).collect()
    }

    /// Instruction selection names the stack registers by placeholders, until it knows which they are.
    fn resolve_placeholders(&mut self, pair: &Pair<'_>) {
        let (before, frame) = (pair.function(Side::Before), &pair.programs[1].frame);
        let real = [
            ("sp_reg", Some(frame.stack_register)),
            ("fp_reg", Some(frame.frame_register)),
            ("private_rsrc_reg", frame.descriptor),
        ];
        for (name, reg) in real {
            let placeholder = Reg::Named(name.into());
            if let Some(reg @ Reg::Phys(_)) = reg
                .filter(|_| mentions(before, placeholder) > 0 && mentions(pair.function(Side::After), placeholder) == 0)
            {
                let value = self.starts[1].values.iter().find(|(set, _)| *set == reg).map(|(_, value)| value.clone());
                self.starts[0].values.push((placeholder, value.unwrap_or_else(|| self.at_entry(reg).into_vec())));
            }
        }
    }

    fn after_prologue(&mut self, pair: &'d Pair<'d>) -> Result<()> {
        let (before, after, frame) = (pair.function(Side::Before), pair.function(Side::After), &pair.programs[1].frame);
        let has_frame_pointer = mentions(after, frame.frame_register) > mentions(before, frame.frame_register);
        let anchors = [
            (!frame.is_bottom && !is_dynamic(before)).then_some(frame.stack_register),
            has_frame_pointer.then_some(frame.frame_register),
        ];
        let anchors: Vec<Reg> = anchors.into_iter().flatten().collect();
        let overwrites = |instr: &&Instr| {
            !matches!(Kind::of(instr.opcode), Kind::Nop | Kind::Inert(_))
                && anchors.iter().any(|anchor| writes(instr, *anchor))
        };
        if let Some(instr) = before.instrs().find(overwrites).filter(|_| abi::stack_operands(before).next().is_some()) {
            return Err(Unsupported::new("the input overwrites the stack or frame register").at(instr));
        }
        // The output may not name one in place of another result.
        let writers = |function: &Function, anchor| {
            let is_stand_in = |it: &&Instr| matches!(Kind::of(it.opcode), Kind::Nop | Kind::InlineAsm);
            function.instrs().filter(is_stand_in).filter(|it| writes(it, anchor)).count()
        };
        let named = Vec::from_iter(anchors.into_iter().filter(|&it| writers(after, it) <= writers(before, it)));
        self.starts.iter_mut().for_each(|start| start.anchors.clone_from(&named));
        if adds_scc_clobber(pair) {
            self.starts[0].undefined.push(PhysReg::SCC.into());
        }
        let Some(entry) = self.stack_pointer else { return self.after_entry_prologue(pair) };
        let own = &pair.programs[0].frame;
        self.starts[0].values.push((own.stack_register, vec![entry + stack_growth(&pair.programs[1]) as u64]));
        if prologue(after).any(|instr| sets(instr, frame.frame_register)) {
            self.starts[0].values.push((own.frame_register, vec![self.base << frame.scale]));
        }
        Ok(())
    }
}

impl<'d> Obligations<'d> {
    /// What the runs show of the frame, besides their values.
    pub(crate) fn frame(&mut self, runs: &Runs<'_, 'd>) {
        self.flat_scratch(runs);
        if !runs.pair.is_generic() {
            self.frame_bases(runs);
            self.untraced_slots(runs);
            self.lifetimes(runs);
        }
    }
}

/// Whether the pass has added a prologue or epilogue that writes SCC. No convention passes anything in it.
pub(crate) fn adds_scc_clobber(pair: &Pair<'_>) -> bool {
    let is_marked = |instr: &&Instr| {
        instr.flags.intersects(InstrFlags::FRAME_SETUP | InstrFlags::FRAME_DESTROY) || writes_exec(instr)
    };
    let count = |side| {
        pair.function(side).instrs().filter(is_marked).filter(|instr| writes(instr, PhysReg::SCC.into())).count()
    };
    pair.is_laid_out_by_pass() && count(Side::After) > count(Side::Before)
}

/// Whether it allocates on the stack as it runs.
pub(crate) fn is_dynamic(function: &Function) -> bool {
    function.stack.iter().any(|object| object.kind == StackKind::VariableSized)
}

pub(crate) fn has_call(function: &Function) -> bool {
    function.instrs().any(|instr| Kind::of(instr.opcode) == Kind::Call)
}

fn has_virtual_registers(function: &Function) -> bool {
    function.instrs().flat_map(Instr::regs).any(|operand| matches!(operand.reg, Reg::Virt(_)))
}

/// How far above the caller's stack register the fixed objects reach.
pub(crate) fn end_of_arguments(function: &Function) -> u64 {
    let fixed = function.stack.iter().filter(|object| object.id.fixed);
    fixed.map(|object| object.size.saturating_add_signed(object.offset)).max().unwrap_or(0)
}

fn prologue(function: &Function) -> impl Iterator<Item = &Instr> {
    function.instrs().filter(|instr| instr.flags.contains(InstrFlags::FRAME_SETUP))
}

/// What the prologue adds to the stack register. An entry function moves it there.
fn stack_growth(program: &Program<'_>) -> i64 {
    let is_set_up = |instr: &&Instr| program.frame.is_bottom || instr.flags.contains(InstrFlags::FRAME_SETUP);
    let mut setters =
        program.function.instrs().filter(is_set_up).filter(|instr| sets(instr, program.frame.stack_register));
    setters.find_map(|instr| instr.explicit().last()?.as_imm()).unwrap_or(0)
}

fn sets(instr: &Instr, reg: Reg) -> bool {
    instr.regs().next().is_some_and(|def| def.is_def() && !def.is_implicit() && def.reg == reg)
}

pub(crate) fn writes(instr: &Instr, reg: Reg) -> bool {
    instr.regs().any(|def| def.is_def() && matches!((def.reg, reg), (Reg::Phys(a), Reg::Phys(b)) if a.overlaps(b)))
}

fn mentions(function: &Function, reg: Reg) -> usize {
    function.instrs().flat_map(Instr::regs).filter(|operand| operand.reg == reg).count()
}
