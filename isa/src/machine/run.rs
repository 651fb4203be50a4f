//! Walks the blocks of a function, and hands each instruction to the code that runs it.

use waveproof_mir::{BlockId, Function, Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand, Span};

use super::cells::Cells;
use super::flow::{Graph, Item};
use super::kind::{Effects, Exit, Kind};
use super::place::Holder;
use super::stores::Stores;
use super::{Event, EventKind, Frame, Pieces, Result, Unsupported, Wave};
use crate::target::Target;
use crate::value::{Domain, Val};
use crate::{alu, table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

/// Which forward branches over an empty exec are taken. Hardware takes them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skips<'a> {
    All,
    /// Those that end one of these blocks.
    In(&'a [BlockId]),
}

#[derive(Clone, Copy, Debug)]
pub struct Settings<'a> {
    pub side: Side,
    /// How often a loop's head may run each time that the loop is entered.
    pub loop_bound: u32,
    /// A loop stops as soon as it is not certain to go round again.
    pub counted_loops_only: bool,
    pub skips: Skips<'a>,
    /// A copy that first defines a virtual register copies its inactive lanes too.
    pub copy_all_lanes: bool,
    pub forget: Forget,
    /// Accesses to different IR values never overlap. LLVM's alias analysis may know so; we cannot tell.
    pub distinct_ir_values: bool,
    pub trace: bool,
}

/// What a vector write leaves undefined where hardware keeps it, as LLVM's liveness has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forget {
    Nothing,
    /// The other half after a 16-bit operation.
    Halves,
    HalvesAndInactiveLanes,
}

impl Settings<'_> {
    pub fn new(side: Side, loop_bound: u32) -> Self {
        Settings {
            side,
            loop_bound,
            counted_loops_only: false,
            skips: Skips::All,
            copy_all_lanes: false,
            forget: Forget::Nothing,
            distinct_ir_values: false,
            trace: false,
        }
    }
}

pub struct Run<'d> {
    pub events: Vec<Event<'d>>,
    /// The condition under which a loop needs more than the bound, and the run stops.
    pub unfinished: Val<'d>,
    /// Conditions that hold in every lane if each vector that is read as a scalar is uniform.
    pub uniformity: Vec<Val<'d>>,
    /// The blocks that end in a branch over an empty exec.
    pub skip_blocks: Vec<BlockId>,
    /// Whether `copy_all_lanes` makes a difference to some instruction.
    pub has_fresh_copy: bool,
    pub loops: usize,
    pub trace: Vec<Step<'d>>,
}

pub struct Step<'d> {
    pub instr: &'d Instr,
    pub written: Vec<Written<'d>>,
    pub exec_change: Option<ExecChange>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExecChange {
    /// As control flow does it: by a terminator, or by turning lanes on at the start of a block.
    AtEdge,
    MidBlock,
}

pub struct Written<'d> {
    pub reg: Reg,
    /// The part of a virtual register.
    pub span: Span,
    pub is_vector: bool,
    pub pieces: Pieces<'d>,
}

/// Instructions that one run may execute, beyond one pass over the function.
const UNROLLING_BUDGET: usize = 100_000;

pub(super) struct Machine<'d> {
    pub wave: Wave<'d>,
    pub settings: Settings<'d>,
    pub frame: &'d Frame<'d>,
    pub graph: &'d Graph,
    pub events: Vec<Event<'d>>,
    pub stores: Stores<'d>,
    pub skip_blocks: Vec<BlockId>,
    pub has_fresh_copy: bool,
    /// The state in which control arrives at each block, and when it does.
    pending: Vec<Option<(Val<'d>, Cells)>>,
    unfinished: Val<'d>,
    budget: usize,
    trace: Vec<Step<'d>>,
}

/// Runs the function of `frame` that `settings` names, in the domain of `frame`.
pub fn run<'d>(frame: &'d Frame<'d>, settings: Settings<'d>) -> Result<Run<'d>> {
    let (domain, target, function): (&dyn Domain, &Target, &Function) =
        (frame.domain, frame.target, frame.function(settings.side));
    let graph = frame.graph(settings.side);
    let mut wave = Wave::new(domain, target, function);
    wave.take_mode_of(frame.function(Side::Before));
    wave.forget = settings.forget;

    frame.enter(&mut wave, settings.side)?;
    let mut machine = Machine {
        settings,
        frame,
        graph,
        events: Vec::new(),
        stores: Stores::new(domain, frame.function(Side::Before), function, settings.distinct_ir_values),
        skip_blocks: Vec::new(),
        has_fresh_copy: false,
        pending: vec![None; function.blocks.len()],
        unfinished: !wave.path,
        budget: UNROLLING_BUDGET + function.instrs().count(),
        trace: Vec::new(),
        wave,
    };
    if !function.blocks.is_empty() {
        machine.leave_for(0);
    }
    machine.items(&graph.order)?;
    let Machine { events, unfinished, skip_blocks, has_fresh_copy, trace, wave, .. } = machine;
    let uniformity = wave.uniformity.iter().map(|&id| Val::of(domain, id)).collect();
    Ok(Run {
        loops: frame.loop_count(settings.side),
        events,
        unfinished,
        uniformity,
        skip_blocks,
        has_fresh_copy,
        trace,
    })
}

impl<'d> Machine<'d> {
    fn items(&mut self, items: &[Item]) -> Result<()> {
        for item in items {
            match item {
                Item::Block(block) => self.block(*block)?,
                Item::Loop { head, rest } => {
                    let entered = self.pending[*head].as_ref().map(|(path, _)| path.id());
                    for _ in 0..self.settings.loop_bound {
                        self.block(*head)?;
                        self.items(rest)?;
                        let is_counted = |(path, _): &(Val, Cells)| Some(path.id()) == entered;
                        if self.pending[*head]
                            .as_ref()
                            .is_none_or(|next| self.settings.counted_loops_only && !is_counted(next))
                        {
                            break;
                        }
                    }
                    if let Some((path, _)) = self.pending[*head].take() {
                        self.unfinished = self.unfinished | path;
                    }
                }
            }
        }
        Ok(())
    }

    /// Sends control to `block` where `condition` holds, and goes on where it does not.
    pub(super) fn branch(&mut self, condition: Val<'d>, block: usize) {
        let (taken, rest) = (self.wave.path & condition, self.wave.path & !condition);
        if taken.known() != Some(0) {
            let cells =
                if rest.known() == Some(0) { std::mem::take(&mut self.wave.cells) } else { self.wave.cells.clone() };
            match &mut self.pending[block] {
                Some((path, merged)) => {
                    *path = *path | taken;
                    merged.merge(taken.assuming(*path), &cells);
                }
                empty => *empty = Some((taken, cells)),
            }
        }
        self.wave.path = rest;
    }

    fn leave_for(&mut self, block: usize) {
        self.branch(self.wave.constant(1, 1), block);
    }

    fn block(&mut self, index: usize) -> Result<()> {
        let Some((path, cells)) = self.pending[index].take() else { return Ok(()) };
        (self.wave.path, self.wave.cells) = (path, cells);
        self.wave.reload_exec();
        let instrs = &self.wave.function.blocks[index].instrs;
        self.budget = self
            .budget
            .checked_sub(instrs.len().max(1))
            .ok_or_else(|| Unsupported::new("loops too large to unroll"))?;
        let body_end = instrs.iter().position(is_terminator).unwrap_or(instrs.len());
        self.enter_block(index)?;
        let mut at_start = true;
        for (position, instr) in instrs.iter().enumerate() {
            if position == body_end {
                self.feed_phis(index, true)?;
            }
            let (kind, exec) = (Kind::of(instr.opcode), self.wave.exec());
            if self.wave.domain.is_full() {
                return Err(Unsupported::new("a function that is too large"));
            }
            self.wave.written.clear();
            self.instruction(index, position, instr, kind)?;
            if self.settings.trace {
                let writes_exec =
                    self.wave.written.iter().any(|(_, place)| place.holder == Holder::File(RegFile::Exec));
                let joins = at_start && (exec & !self.wave.exec()).known() == Some(0);
                let is_at_edge = joins || position >= body_end || matches!(kind, Kind::Structured(_));
                let change = if is_at_edge { ExecChange::AtEdge } else { ExecChange::MidBlock };
                self.trace_step(instr, (writes_exec && exec.eq(self.wave.exec()).known() != Some(1)).then_some(change));
                at_start &= matches!(kind, Kind::Inert | Kind::Phi) || (writes_exec && index != 0);
            }
            if self.wave.path.known() == Some(0) {
                return Ok(());
            }
        }
        if body_end == instrs.len() {
            self.feed_phis(index, true)?;
        }
        self.feed_phis(index, false)?;
        match self.graph.fallthrough[index] {
            Some(next) => self.leave_for(next),
            None => _ = self.record(EventKind::Exit, Vec::new(), true),
        }
        Ok(())
    }

    fn instruction(&mut self, block: usize, position: usize, instr: &'d Instr, kind: Kind) -> Result<()> {
        match kind {
            Kind::Inert | Kind::Phi => Ok(()),
            Kind::Copy | Kind::RegSequence => {
                let moved = if kind == Kind::Copy { self.copy(instr) } else { self.reg_sequence(instr) };
                if moved == Err(Unsupported::Sizes) { self.opaque(instr, Effects::None) } else { moved }
            }
            Kind::Kill => self.kill(instr),
            Kind::InsertSubreg => self.insert_subreg(instr),
            Kind::ExtractSubreg => self.extract_subreg(instr),
            Kind::ImplicitDef => self.implicit_def(instr),
            Kind::Nop if instr.regs().next().is_none() => Ok(()),
            Kind::Nop => {
                let uses = self.observe_uses(instr, instr.opcode != "S_NOP")?;
                let number = self.record(EventKind::Use, uses, false);
                self.arbitrary(instr, number)
            }
            Kind::Branch(branch) => self.conditional_branch(block, instr, branch),
            Kind::Structured(pseudo) => self.structured(block, position, instr, pseudo),
            Kind::Exit(exit) => self.exit(instr, exit),
            Kind::Memory(op) => self.access(instr, op),
            Kind::Spill { save, scalar } => self.spill(instr, save, scalar),
            Kind::SetMode(write) => self.set_mode(instr, write),
            Kind::InlineAsm => self.inline_asm(instr),
            Kind::Call => self.call(instr),
            Kind::Refused => Err(Unsupported::new(instr.opcode.as_str())),
            Kind::Other(effects) => match table::lookup(instr.opcode, self.wave.target) {
                Some(form) => match self.alu(instr, form) {
                    // An unusual mode or operand leaves an ALU instruction a function of what it reads.
                    Err(_) if self.wave.written.is_empty() => self.opaque(instr, Effects::None),
                    done => done,
                },
                None => self.opaque(instr, effects),
            },
        }
    }

    /// In the output, `undef` on a tied physical use only speaks of liveness: the bits that are not written stay.
    fn alu(&mut self, instr: &Instr, form: &table::Form) -> Result<()> {
        let is_kept = |(index, operand): (usize, &Operand)| {
            let Some(used @ RegOperand { reg: Reg::Phys(_), .. }) = operand.as_reg().filter(|used| used.is_undef())
            else {
                return false;
            };
            !used.is_def() && (used.tied_def.is_some() || form.slots.get(index).is_some_and(|slot| slot.tied.is_some()))
        };
        let kept = instr.operands.iter().enumerate().position(is_kept).filter(|_| self.settings.side == Side::After);
        let Some(kept) = kept else { return alu::execute(&mut self.wave, instr, form) };
        let mut instr = instr.clone();
        instr.operands[kept].as_reg_mut().into_iter().for_each(|used| used.flags -= RegFlags::UNDEF);
        alu::execute(&mut self.wave, &instr, form)
    }

    fn exit(&mut self, instr: &Instr, exit: Exit) -> Result<()> {
        self.apply_epilogue(instr, exit)?;
        let operands = self.observe_uses(instr, matches!(exit, Exit::Jump { .. } | Exit::Epilog))?;
        let mut promises = self.frame.placements(self.settings.side);
        if exit != Exit::EndProgram {
            promises.push(self.observe(&RegOperand::new(PhysReg::EXEC, Default::default()))?);
        }
        if exit == Exit::Return {
            promises.push(self.return_address(instr)?);
            promises.push(self.denormal_mode());
        }
        if matches!(exit, Exit::Return | Exit::Jump { preserves: true }) {
            self.preserved_registers(instr, &mut promises)?;
        }
        self.record(EventKind::Exit, operands, true);
        self.events.last_mut().expect("just recorded").promises = promises;
        self.wave.path = self.wave.constant(1, 0);
        Ok(())
    }

    fn trace_step(&mut self, instr: &'d Instr, exec_change: Option<ExecChange>) {
        let mut places = std::mem::take(&mut self.wave.written);
        if let (Kind::Phi, Some(def)) = (Kind::of(instr.opcode), instr.regs().next()) {
            places.extend(self.wave.place(def).map(|place| (def.reg, place)));
        }
        // A branch that is taken has moved the state away.
        let is_gone = self.wave.path.known() == Some(0);
        let written = places.into_iter().filter(|(reg, _)| *reg != Reg::None && !is_gone).map(|(reg, place)| Written {
            reg,
            span: place.span,
            is_vector: place.is_vector(),
            pieces: self.wave.load(place, None),
        });
        self.trace.push(Step { instr, written: written.collect(), exec_change });
    }
}

fn is_terminator(instr: &Instr) -> bool {
    Kind::of(instr.opcode).transfers_control()
        || instr.opcode.ends_with("_term")
        || instr.opcode.ends_with("_TERMINATOR")
}
