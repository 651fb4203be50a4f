//! What two events that are paired have to agree on. Proofs and replays both ask here.

mod forms;
mod operands;
mod owed;

use waveproof_isa::abi::{self, Convention, FLAT_SCRATCH};
use waveproof_isa::decode::{Exit, Kind};
use waveproof_isa::value::Val;
use waveproof_machine::{Cell, Event, EventKind, Label, Lanes, Pieces};
use waveproof_mir::{Function, Instr, PhysReg, Reg, RegFile, RegFlags, RegOperand};

use crate::{Duties, Layout, Outcome, Pair, Side, Verdict, inspect};

/// From gfx12 a callee finds them in `ttmp7` and `ttmp9`.
const WORKGROUP_IDS: PhysReg = PhysReg::tuple(RegFile::Ttmp, 6, 4);

/// Two values that have to be equal in some lanes. The first, and the lanes, are in the domain of the input's run.
pub(crate) struct Comparison<'a, 'b> {
    pub label: Label,
    /// `None` for a value of the whole wave.
    pub lanes: Option<Val<'a>>,
    pub pieces: Vec<(Val<'a>, Val<'b>)>,
    /// The output owes this value only where the input gives it back too.
    pub if_kept: Option<Val<'a>>,
}

pub(crate) struct Boundary<'p, 'a, 'b> {
    pub pair: &'p Pair<'p>,
    pub layouts: (&'p Layout<'a>, &'p Layout<'b>),
    pub events: (&'p Event<'a>, &'p Event<'b>),
}

/// Whether the output's event may stand for the input's.
pub(crate) fn corresponds(before: EventKind, after: EventKind) -> bool {
    use Exit::*;
    match (before, after) {
        (EventKind::Exit { exit: before, .. }, EventKind::Exit { exit: after, is_last }) => match (before, after) {
            // A block without a successor is never left, or ends a test.
            (None, _) => true,
            (Some(Epilog), None) => is_last,
            (Some(WholeWaveReturn), Some(Return)) | (Some(Chain), Some(TailCall)) => true,
            _ => before == after,
        },
        (EventKind::LoopEntry(_), EventKind::LoopEntry(_)) | (EventKind::LoopBack(_), EventKind::LoopBack(_)) => true,
        _ => before == after,
    }
}

/// Whether a shader returns values by falling off its last block, as it does from `si-late-branch-lowering` on.
pub fn has_unlisted_results(function: &Function) -> bool {
    let is_return = |instr: &Instr| matches!(Kind::of(instr.opcode), Kind::Exit(exit) if exit != Exit::EndProgram);
    function.info.as_ref().is_some_and(|info| abi::key(&info.other_keys, "returnsVoid") == Some("false"))
        && Convention::of(function) == Convention::None
        && !function.instrs().any(is_return)
}

fn lanes_of(reg: PhysReg) -> Lanes {
    if matches!(reg.file, RegFile::Vgpr | RegFile::Agpr) { Lanes::Each } else { Lanes::One }
}

/// What `reg` holds at `event`, whether or not the instruction names it.
fn held<'d>(event: &Event<'d>, reg: PhysReg) -> Pieces<'d> {
    let cells = event.registers.as_ref().expect("a boundary shows all registers");
    let dwords = abi::dwords(reg.into()).map(|dword| cells.get(event.path.domain(), Cell::of(dword), lanes_of(dword)));
    dwords
        .map(|value| if reg.span.len == 1 { value.extract(u32::from(reg.span.start % 2) * 16, 16) } else { value })
        .collect()
}

fn label(reg: impl Into<Reg>) -> Label {
    Label::Register(RegOperand::new(reg, RegFlags::empty()))
}

impl<'a, 'b> Boundary<'_, 'a, 'b> {
    /// An error is why the two cannot be compared. The objection is what is wrong even if the values agree.
    pub fn comparisons(&self, objection: &mut Option<Outcome>) -> Result<Vec<Comparison<'a, 'b>>, &'static str> {
        let (before, after) = self.events;
        let mut all = self.operands(objection)?;
        let exit = if let EventKind::Exit { exit, .. } = before.kind { Some(exit) } else { None };
        // Nothing runs after the end of the program, so exec and the mode do not count there.
        let is_end = matches!(exit, Some(None | Some(Exit::EndProgram))) && !self.falls_into_epilog();
        if self.falls_into_epilog() && !matches!(after.kind, EventKind::Exit { is_last: true, .. }) {
            return Err("a shader that no longer reaches its epilog");
        }
        let loses_results =
            exit == Some(Some(Exit::Epilog)) && !matches!(after.kind, EventKind::Exit { exit: Some(_), .. });
        if loses_results && self.pair.function(Side::After).has_virtual_registers() {
            return Err("a shader that no longer lists its results for the allocator");
        }
        let is_due = || {
            self.pair.is_generic() || self.pair.duties.contains(Duties::LOWERS_EPILOG) || inspect::is_late(self.pair)
        };
        if let Some(exit) = before.instr.filter(|_| loses_results && !is_due()) {
            objection.get_or_insert(
                Outcome::because(Verdict::Unknown, "a shader no longer lists its results for later passes").at(exit),
            );
        }
        if before.context.len() != after.context.len() {
            return Err("an effect of another kind");
        }
        for (source, target) in before.context.iter().zip(&after.context) {
            if !(is_end && matches!(source.label, Label::Register(_))) {
                all.push(self.compare(source, target)?);
            }
        }
        if before.kind == EventKind::Call {
            self.stack_at_call(&mut all);
        }
        // A callee finds these, although no operand names them.
        if before.kind == EventKind::Call || matches!(exit, Some(Some(Exit::TailCall | Exit::Chain))) {
            all.extend([FLAT_SCRATCH, WORKGROUP_IDS].map(|reg| self.same_register(reg)));
        }
        // A jump may be a return, but LLVM gives it no epilogue.
        let may_return = exit == Some(Some(Exit::Jump)) && self.pair.stages[0] == self.pair.stages[1];
        if may_return || matches!(exit, Some(Some(Exit::Return | Exit::WholeWaveReturn | Exit::TailCall | Exit::Chain)))
        {
            self.given_back(&mut all);
        }
        if let Some(fault) = self.fixed_operands().or_else(|| self.other_form()).or_else(|| self.untranslated()) {
            objection.get_or_insert(fault);
        }
        Ok(all)
    }

    /// The cells that either side has written.
    fn written(&self) -> Vec<(Cell, Lanes)> {
        let of = |cells: &Option<waveproof_machine::Cells>| {
            cells.iter().flat_map(|cells| cells.written()).collect::<Vec<_>>()
        };
        let mut cells = [of(&self.events.0.registers), of(&self.events.1.registers)].concat();
        cells.sort_unstable_by_key(|(cell, _)| *cell);
        cells.dedup();
        cells
    }

    pub fn falls_into_epilog(&self) -> bool {
        self.events.0.kind == EventKind::Exit { exit: None, is_last: true }
            && has_unlisted_results(self.pair.function(Side::Before))
    }

    /// What a proof needs to agree, although a difference refutes nothing.
    pub fn precautions(&self) -> Vec<Comparison<'a, 'b>> {
        self.possible_results().into_iter().chain(self.unsaved_lanes()).chain(self.descriptor_at_call()).collect()
    }

    /// A callee with a stack needs the scratch descriptor of a callable function, whether the call lists it or not.
    fn descriptor_at_call(&self) -> Option<Comparison<'a, 'b>> {
        let program = &self.pair.programs[0];
        let Some(Reg::Phys(descriptor)) = program.function.info.as_ref()?.scratch_rsrc else { return None };
        (self.events.0.kind == EventKind::Call && !program.frame.is_bottom).then(|| self.same_register(descriptor))
    }

    /// Where nothing lists a shader's results, any register may be one.
    fn possible_results(&self) -> Vec<Comparison<'a, 'b>> {
        let (before, after) = self.events;
        let cells = if self.falls_into_epilog() { self.written() } else { Vec::new() };
        let compare = |(cell, lanes): (Cell, Lanes)| {
            let waveproof_machine::Holder::File(file @ (RegFile::Sgpr | RegFile::Vgpr)) = cell.holder else {
                return None;
            };
            let reg = PhysReg::tuple(file, cell.dword, 1);
            Some(Comparison {
                label: Label::Other("a register that the shader's epilog may read"),
                lanes: (lanes == Lanes::Each).then_some(before.active),
                pieces: vec![(held(before, reg)[0], held(after, reg)[0])],
                if_kept: None,
            })
        };
        cells.into_iter().filter_map(compare).collect()
    }

    fn same_register(&self, reg: PhysReg) -> Comparison<'a, 'b> {
        let pieces = held(self.events.0, reg).into_iter().zip(held(self.events.1, reg)).collect();
        Comparison { label: label(reg), lanes: None, pieces, if_kept: None }
    }

    /// A header that still has a placeholder leaves it to the other to say which the stack register is.
    fn stack_at_call(&self, all: &mut Vec<Comparison<'a, 'b>>) {
        let [ours, theirs] = [0, 1].map(|side| self.pair.programs[side].frame.stack_register);
        match (ours, theirs) {
            (Reg::Named(_), _) if self.pair.is_generic() => {}
            (Reg::Phys(reg), _) | (_, Reg::Phys(reg)) => all.push(self.same_register(reg)),
            _ => {}
        }
        // The translation of a kernel has only a placeholder, which starts where the prologue has to leave it.
        let top = self.layouts.0.starts[0].values.iter().rev().find(|(reg, _)| *reg == ours);
        if let (Some((Reg::Named(_), top)), Reg::Phys(theirs)) = (top, theirs)
            && self.pair.is_generic()
            && self.pair.is_laid_out_by_pass()
        {
            let pieces = top.iter().copied().zip(held(self.events.1, theirs)).collect();
            all.push(Comparison { label: label(theirs), lanes: None, pieces, if_kept: None });
        }
    }
}
