//! Walks the blocks of a function, and hands each instruction to the code that runs it.

use waveproof_isa::decode::{Branch, Exit, Kind, LaneControl, Storage, is_terminator};
use waveproof_isa::flow::Item;
use waveproof_isa::generic::When;
use waveproof_isa::lapses::{Cause, Lapse};
use waveproof_isa::table;
use waveproof_isa::value::{Id, Val};
use waveproof_mir::{Instr, PhysReg, Reg, RegFile, RegOperand, Span, SubReg};

use crate::event::Counter;
use crate::operands::plain;
use crate::place::Holder;
use crate::stores::Stores;
use crate::wave::Wave;
use crate::{
    Access, Cells, Computed, Event, Ignored, Loops, Pieces, Program, Repeats, Result, Settings, Start, Uniformity,
    Unsupported, alu,
};

pub struct Run<'d> {
    pub events: Vec<Event<'d>>,
    pub accesses: Vec<Access<'d>>,
    /// The accesses to spill and save slots, which are no memory. A replay lists none.
    pub slot_accesses: Vec<Access<'d>>,
    /// The descriptor, or the flat scratch base, of each access to scratch memory, and the lanes that use it.
    pub scratch_bases: Vec<(&'d Instr, Val<'d>, Pieces<'d>)>,
    /// The address of each flat access that may reach scratch memory, and the flat scratch base then.
    pub flat_bases: Vec<(&'d Instr, Val<'d>, Pieces<'d>)>,
    pub skews: Vec<Skew<'d>>,
    /// For each indexed move: the lanes in which it writes outside its tuple.
    pub strays: Vec<Val<'d>>,
    /// A replay lists none.
    pub waits: Vec<Passed<'d>>,
    /// The lifetime markers.
    pub markers: Vec<Passed<'d>>,
    /// Until layout: each value that a register gets which frame indexes may count from.
    pub base_writes: Vec<(&'d Instr, PhysReg, Id)>,
    /// Each opaque load from global memory, and each piece of assembly that is no event.
    pub opaque_loads: Vec<OpaqueLoad<'d>>,
    /// The condition under which a loop needs more than the bound, and the run stops.
    pub unfinished: Val<'d>,
    /// Before the first [`crate::EventKind::Bound`] and after each: that none has happened so far.
    pub finished: Vec<Val<'d>>,
    /// The operands of `G_FREEZE`.
    pub frozen: Vec<Id>,
    /// Whether some loop needs more than the bound on every state that enters it.
    pub is_cut_short: bool,
    /// Whether it has reached a loop that never ends. Only [`Settings::is_output_replay`] finds one.
    pub is_endless: bool,
    pub uniformity: Vec<Uniformity<'d>>,
    /// The conditions on which its instructions have selected a value.
    pub selectors: Vec<Val<'d>>,
    /// The optional branches over an empty exec that were kept, by their block and the mask that they test.
    pub skips: Vec<(usize, Id)>,
    /// For the head of each loop that is cut: the stores before it that no event has yet seen.
    pub stored_before: rustc_hash::FxHashMap<usize, [Id; 4]>,
    /// For each loop that is cut, by its head: the registers with which it is entered.
    pub entered_with: rustc_hash::FxHashMap<usize, Cells>,
    /// Whether [`Settings::copies_all_lanes`] makes a difference to some instruction.
    pub has_fresh_copy: bool,
    pub repeats: Repeats,
    /// The instructions that stand ahead of an `SI_END_CF` or `SI_ELSE` in their block, each with its first result or
    /// else its address. A replay lists none.
    pub ahead_of_rejoins: Vec<(&'d Instr, Option<Id>)>,
    /// Whether an opaque instruction was taken to read only the active lanes.
    pub masks_opaque_sources: bool,
    /// For each ALU or opaque instruction, call and piece of assembly.
    pub identities: Vec<Identity<'d>>,
    /// Under `strictfp`: the results of ALU and opaque instructions. A replay lists none.
    pub computed: Vec<(&'d Instr, Computed)>,
    pub trace: Vec<Step<'d>>,
    /// What keeps generic opcodes, and loads with a range, from undefined behaviour.
    pub definedness: Vec<Defined<'d>>,
    /// Whether the lanes of a generic function may have taken different sides of a branch.
    pub has_diverged: bool,
    /// Whether all 64 bits of a pointer were taken as the base of a buffer descriptor.
    pub has_pointer_descriptor: bool,
}

impl<'d> Run<'d> {
    pub fn has_finished(&self) -> Val<'d> {
        *self.finished.last().expect("it starts with one")
    }
}

/// The low bits of the scalar offset of a buffer access to scratch memory. They lead to the memory of other lanes, and are
/// no part of its address.
#[derive(Clone, Copy)]
pub struct Skew<'d> {
    pub instr: &'d Instr,
    pub lanes: Val<'d>,
    pub address: Id,
    pub bits: Val<'d>,
}

/// What tells which instruction of another function does the same.
#[derive(Clone, Copy)]
pub struct Identity<'d> {
    pub instr: &'d Instr,
    /// The number of its event, or else its first result.
    pub value: Id,
    pub path: Val<'d>,
}

/// A wait or a lifetime marker, and how much has come before it.
pub struct Passed<'d> {
    pub instr: &'d Instr,
    pub path: Val<'d>,
    /// Of each stream, on the states that pass it.
    pub events: [Val<'d>; 3],
    /// Of those that the run lists.
    pub accesses: usize,
    pub opaque_loads: usize,
}

pub struct OpaqueLoad<'d> {
    pub instr: &'d Instr,
    pub path: Val<'d>,
    pub lanes: Val<'d>,
    /// See [`Event::last_round`].
    pub last_round: Val<'d>,
    /// See [`Access::stops`].
    pub stops: Val<'d>,
    /// See [`Access::loops_left`].
    pub loops_left: usize,
    pub first_result: Option<Id>,
    /// The dwords of its first scalar operand that is wide enough for one, and what a buffer adds without a check.
    pub descriptor: Vec<Id>,
    /// That of assembly.
    pub text: Option<waveproof_mir::Symbol>,
}

#[derive(Clone, Copy)]
pub struct Defined<'d> {
    /// In every lane.
    pub holds: Val<'d>,
    /// Nothing comes before that might never come back.
    pub is_certain: bool,
}

pub struct Step<'d> {
    pub instr: &'d Instr,
    pub written: Vec<Written<'d>>,
    pub exec_change: Option<ExecChange>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExecChange {
    /// As control flow does it: by a terminator, or by turning lanes on before a block's first vector instruction.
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

/// A part of a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stretch {
    Whole,
    Body,
    Terminators,
}

pub(crate) struct Machine<'a, 'd> {
    pub wave: Wave<'d>,
    pub program: &'d Program<'d>,
    pub settings: Settings<'a, 'd>,
    pub run: Run<'d>,
    pub stores: Stores<'d>,
    pub counters: [Counter<'d>; 3],
    /// The loops, calls and traps that have been passed. Each may never give control back.
    pub stops: Counter<'d>,
    pub loops_left: usize,
    pub unplaced: Vec<crate::unplaced::Unplaced<'d>>,
    /// See [`Access::endings`].
    pub endings: usize,
    /// Masks that are known to consist of whole quads.
    pub quad_masks: rustc_hash::FxHashSet<Id>,
    pub has_fresh_copy: bool,
    /// Which operands GPR index mode applies to, while it is on.
    pub gpr_index: Option<i64>,
    /// The registers at entry.
    pub entry: Cells,
    /// Set while each lane follows a path of its own.
    pub threads: Option<crate::generic::Threads<'d>>,
    /// The state in which control arrives at each block, and when it does.
    pub pending: Vec<Option<(Val<'d>, Cells)>>,
    budget: usize,
}

pub fn run<'d>(program: &'d Program<'d>, start: &'d Start<'d>, settings: Settings<'_, 'd>) -> Result<Run<'d>> {
    let mut wave = Wave::new(program, start, &settings);
    for (reg, pieces) in &start.values {
        wave.write_pieces(&plain(*reg), pieces, None)?;
    }
    for &reg in &start.undefined {
        wave.forget(wave.place(&plain(reg))?);
    }
    let (events, accesses, scratch_bases, uniformity, skips, trace) = Default::default();
    let (unfinished, has_fresh_copy, masks_opaque_sources) = (!wave.path, false, false);
    let mut machine = Machine {
        run: Run {
            events,
            accesses,
            scratch_bases,
            unfinished,
            finished: vec![wave.path],
            frozen: Vec::new(),
            is_cut_short: false,
            is_endless: false,
            uniformity,
            skips,
            has_fresh_copy,
            masks_opaque_sources,
            identities: Vec::new(),
            computed: Vec::new(),
            flat_bases: Vec::new(),
            skews: Vec::new(),
            strays: Vec::new(),
            repeats: Repeats::default(),
            ahead_of_rejoins: Vec::new(),
            selectors: Vec::new(),
            stored_before: Default::default(),
            entered_with: Default::default(),
            slot_accesses: Vec::new(),
            waits: Vec::new(),
            markers: Vec::new(),
            base_writes: Vec::new(),
            opaque_loads: Vec::new(),
            definedness: Vec::new(),
            has_diverged: false,
            has_pointer_descriptor: false,
            trace,
        },
        stores: Stores::new(start.domain, program.aliasing, settings.is_replay),
        counters: Default::default(),
        stops: Counter::default(),
        loops_left: 0,
        unplaced: Vec::new(),
        endings: 0,
        quad_masks: Default::default(),
        has_fresh_copy,
        gpr_index: None,
        entry: wave.cells.clone(),
        threads: None,
        pending: vec![None; program.function.blocks.len()],
        budget: settings.budget + program.function.instrs().count(),
        settings,
        program,
        wave,
    };
    machine.stores.heeds_lanes = settings.is_from_generic;
    machine.stores.input_has_loops = settings.input_has_loops;
    if program.is_generic && crate::generic::runs_as_threads(program.function) {
        machine.initialize_lanes()?;
        machine.run_threads()?;
    } else if !program.function.blocks.is_empty() {
        machine.initialize_lanes()?;
        machine.leave_for(0);
        machine.items(&program.items)?;
    }
    machine.refuse_unplaced_scratch()?;
    Ok(Run {
        uniformity: machine.wave.uniformity,
        selectors: machine.wave.selectors,
        repeats: machine.wave.rereads.repeats(),
        has_fresh_copy: machine.has_fresh_copy,
        ..machine.run
    })
}

impl<'d> Machine<'_, 'd> {
    pub fn items(&mut self, items: &[Item]) -> Result<()> {
        items.iter().try_for_each(|item| match (item, self.settings.loops) {
            (Item::Block(block), _) => self.block(*block),
            (Item::Loop(found), _) if self.program.waterfalls.contains(&found.head) => self.waterfall(found),
            (Item::Loop(found), Loops::Unroll(bound)) => self.unroll(found, bound, false),
            (Item::Loop(found), Loops::Count(bound)) => self.unroll(found, bound, true),
            (Item::Loop(_), Loops::Cut(_)) if self.program.is_generic => {
                Err(Unsupported::new("induction over a loop of generic MIR"))
            }
            (Item::Loop(found), Loops::Cut(head)) => self.cut(found, head),
        })
    }

    /// Sends control to `block` where `condition` holds, and goes on where it does not.
    pub fn branch(&mut self, condition: Val<'d>, block: usize) {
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

    pub fn leave_for(&mut self, block: usize) {
        self.branch(self.wave.constant(1, 1), block);
    }

    /// Takes up the state in which control arrives at `block`, if it can.
    pub fn resume(&mut self, block: usize) -> bool {
        let Some((path, cells)) = self.pending[block].take() else { return false };
        (self.wave.path, self.wave.cells) = (path, cells);
        self.wave.reload_exec();
        true
    }

    pub fn block(&mut self, index: usize) -> Result<()> {
        if self.resume(index) { self.stretch(index, Stretch::Whole) } else { Ok(()) }
    }

    pub fn stretch(&mut self, index: usize, stretch: Stretch) -> Result<()> {
        let instrs = &self.program.function.blocks[index].instrs;
        self.spend(instrs.len())?;
        // A demote becomes a terminator only in `si-wqm`.
        let ends_body = |it: &Instr| is_terminator(it) && Kind::of(it.opcode) != Kind::Lanes(LaneControl::Demote);
        let body_end = instrs.iter().position(ends_body).unwrap_or(instrs.len());
        if stretch != Stretch::Terminators {
            self.lapse(index, 0)?;
            self.enter_block(index)?;
        }
        let positions = match stretch {
            Stretch::Whole => 0..instrs.len(),
            Stretch::Body => 0..body_end,
            Stretch::Terminators => body_end..instrs.len(),
        };
        let mut at_start = index != 0;
        for (position, instr) in positions.map(|position| (position, &instrs[position])) {
            if position == body_end {
                self.feed_phis(index, true).map_err(|why| why.at(instr))?;
            }
            if Kind::of(instr.opcode) == Kind::Branch(Branch::Always) {
                self.structured_branches(index, &instrs[body_end..position])?;
                if self.wave.path.known() == Some(0) {
                    return Ok(());
                }
            }
            self.step((index, position), instr, &mut at_start)?;
            if self.wave.path.known() == Some(0) {
                return Ok(());
            }
            self.lapse(index, position + 1)?;
        }
        if self.gpr_index.is_some() {
            return Err(Unsupported::new("GPR index mode across blocks"));
        }
        if stretch == Stretch::Body {
            return Ok(());
        }
        if body_end == instrs.len() {
            self.feed_phis(index, true)?;
        }
        self.structured_branches(index, &instrs[body_end..])?;
        if self.wave.path.known() == Some(0) {
            return Ok(());
        }
        self.feed_phis(index, false)?;
        match self.program.graph.fallthrough[index] {
            Some(next) => self.leave_for(next),
            None if self.program.is_generic && self.program.has_exit() => self.undefined_if(When(Some(self.wave.path))),
            None => self.fall_off(index + 1 == self.pending.len()),
        }
        Ok(())
    }

    pub fn spend(&mut self, instructions: usize) -> Result<()> {
        let left = self.budget.checked_sub(instructions.max(1));
        self.budget = left.ok_or_else(|| Unsupported::new("loops too large to unroll"))?;
        Ok(())
    }

    /// Runs one instruction, and notes what it did. `at_start` holds until a block's first vector instruction.
    pub fn step(&mut self, (block, position): (usize, usize), instr: &'d Instr, at_start: &mut bool) -> Result<()> {
        let (kind, exec) = (Kind::of(instr.opcode), self.wave.exec());
        if self.wave.domain.is_full() {
            return Err(Unsupported::new("a function that is too large").at(instr));
        }
        self.wave.written.clear();
        self.wave.undef_reads.iter_mut().for_each(Vec::clear);
        let (events, accesses) = (self.run.events.len(), self.run.accesses.len());
        (self.wave.first_written, self.wave.last_written) = (None, None);
        let sources = self.strict_sources(instr, kind);
        if !self.settings.is_replay {
            self.wave.rereads.begin(instr, kind, self.wave.target);
        }
        self.in_its_lanes((block, position), instr, kind).map_err(|why| why.at(instr))?;
        self.wave.end_reads();
        self.note_bases(instr, kind);
        if !self.settings.is_replay && self.program.rejoins(block).first().is_some_and(|last| position < last.position)
        {
            let address = self.run.accesses.get(accesses).map(|access| access.address.id());
            self.run.ahead_of_rejoins.push((instr, self.wave.first_written.or(address)));
        }
        if let Some(sources) = sources {
            self.note_computed(instr, sources);
        }
        let is_identified = kind == Kind::Generic && self.settings.identifies_generic;
        if !self.settings.is_replay && (is_identified || matches!(kind, Kind::Other(_) | Kind::InlineAsm | Kind::Call))
        {
            let identity = self.run.events.get(events).map(|event| event.number.id()).or(self.wave.first_written);
            self.run.identities.extend(identity.map(|value| Identity { instr, value, path: self.wave.path }));
        }
        if self.settings.trace {
            let instrs = &self.program.function.blocks[block].instrs;
            let is_at_edge =
                matches!(kind, Kind::Structured(_)) || instrs.iter().skip(position).take(2).any(is_terminator);
            self.trace_step(instr, exec, is_at_edge, at_start);
        }
        Ok(())
    }

    /// Makes undefined what the annotations give up after so many instructions of `block`.
    fn lapse(&mut self, block: usize, position: usize) -> Result<()> {
        if self.program.lapses.is_empty() || self.settings.ignored.contains(Ignored::LIVENESS) {
            return Ok(());
        }
        let is_heeded = |lapse: &&Lapse| match lapse.cause {
            Cause::NotLiveIn => !self.settings.ignored.contains(Ignored::LIVE_INS),
            // Assembly has given such a register a value.
            Cause::ImplicitDef => {
                let extras = self.asm_extras(&self.program.function.blocks[block].instrs[position - 1]);
                !extras.iter().filter_map(|extra| extra.as_reg()).any(|def| def.is_def() && def.reg == lapse.reg)
            }
            _ => true,
        };
        let mut halves: Vec<_> = self
            .program
            .lapses
            .get(&(block, position))
            .into_iter()
            .flatten()
            .filter(is_heeded)
            .map(|lapse| lapse.half)
            .collect();
        halves.sort_unstable();
        halves.dedup();
        for dword in halves.chunk_by(|a, b| a.storage == b.storage && a.span.start / 2 == b.span.start / 2) {
            let span = Span { len: dword.len() as u16, ..dword[0].span };
            let operand = match dword[0].storage {
                Storage::File(file) => plain(PhysReg { file, span }),
                Storage::Virtual(reg) => RegOperand { sub: Some(SubReg(span)), ..plain(reg) },
            };
            // Liveness takes a register of unknown size, such as a `vreg_1`, to be as large as any.
            self.wave.forget(self.wave.place(&operand).or_else(|_| self.wave.place(&plain(operand.reg)))?);
        }
        Ok(())
    }

    pub fn instruction(&mut self, (block, position): (usize, usize), instr: &'d Instr, kind: Kind) -> Result<()> {
        // M0 then holds the index in other bits than here.
        let is_harmless = || kind == Kind::Nop && instr.regs().all(|used| used.reg != PhysReg::M0.into());
        if self.gpr_index.is_some() && !matches!(kind, Kind::Indexed(_) | Kind::Inert(_)) && !is_harmless() {
            return Err(Unsupported::new("an ordinary instruction in GPR index mode"));
        }
        match kind {
            Kind::Inert(inert) => self.inert(instr, inert),
            Kind::Phi => Ok(()),
            Kind::Copy => self.copy(instr),
            Kind::RegSequence => self.reg_sequence(instr),
            Kind::Kill => self.kill(instr),
            Kind::InsertSubreg => self.insert_subreg(instr),
            Kind::ExtractSubreg => self.extract_subreg(instr),
            Kind::ImplicitDef => self.implicit_def(instr),
            Kind::Nop => self.nop(instr),
            Kind::Branch(branch) => self.conditional_branch((block, position), instr, branch),
            Kind::Structured(pseudo) => self.structured(block, position, instr, pseudo),
            Kind::Exit(Exit::Jump)
                if self.program.function.blocks[block].successors.iter().flatten().next().is_some() =>
            {
                Err(Unsupported::new("a computed jump to a block"))
            }
            Kind::Exit(exit) => self.exit(instr, exit),
            Kind::Memory(op) => self.access(instr, op),
            Kind::Spill { save, lanes } => self.spill(instr, save, lanes),
            Kind::SetMode(write) => self.set_mode(instr, write),
            Kind::InlineAsm => self.inline_asm(instr),
            Kind::Call => self.call(instr),
            Kind::Lanes(control) => self.lane_control(instr, control).and_then(|()| self.clobber_temporaries(instr)),
            Kind::Indexed(indexed) => self.indexed(instr, indexed).and_then(|()| self.clobber_temporaries(instr)),
            Kind::ProgramCounter => {
                self.program_counter(instr, &self.program.function.blocks[block].instrs[position..])
            }
            Kind::SymbolAddress => self.symbol_address(instr),
            Kind::Generic => self.generic(block, instr),
            Kind::Refused => Err(Unsupported::new(instr.opcode.as_str())),
            Kind::Other(_)
                if instr.opcode == ["S_WQM_B32", "S_WQM_B64"][usize::from(self.wave.target.wave_size() == 64)] =>
            {
                self.widen_to_quads(instr)
            }
            Kind::Other(_) if instr.opcode == "GET_GROUPSTATICSIZE" && self.static_lds_size().is_some() => {
                let size = self.wave.constant(32, self.static_lds_size().expect("it is known"));
                self.wave.write(crate::operands::def(instr)?, size)
            }
            Kind::Other(effects) => match table::lookup(instr.opcode, self.wave.target) {
                Some(form) if self.runs_linked(&self.program.function.blocks[block].instrs, position, form)? => Ok(()),
                Some(_) if self.completes_address(&self.program.function.blocks[block].instrs, position)? => Ok(()),
                Some(form) if self.wave.serves_each_lane && crate::waterfall::reads_first_lane(form) => {
                    self.own_lane(instr)
                }
                Some(form) => alu::execute(&mut self.wave, instr, form),
                None if instr.opcode == "DS_BPERMUTE_B32" && self.permute_backward(instr)? => Ok(()),
                None => self.opaque(instr, effects),
            },
        }
    }

    fn trace_step(&mut self, instr: &'d Instr, exec: Val<'d>, is_at_edge: bool, at_start: &mut bool) {
        let mut places = std::mem::take(&mut self.wave.written);
        let writes_exec = places.iter().any(|(_, place)| place.holder == Holder::File(RegFile::Exec));
        let joins = *at_start && (exec & !self.wave.exec()).known() == Some(0);
        let change = if joins || is_at_edge { ExecChange::AtEdge } else { ExecChange::MidBlock };
        let exec_change = (writes_exec && exec.eq(self.wave.exec()).known() != Some(1)).then_some(change);
        let kind = Kind::of(instr.opcode);
        *at_start &= kind.is_inert()
            || kind == Kind::Phi
            || !waveproof_isa::legality::needs_exec_use(instr.opcode, self.wave.target)
                && places.iter().all(|(_, place)| !place.is_vector());
        if let (Kind::Phi, Some(def)) = (kind, instr.regs().next()) {
            places.extend(self.wave.place(def).map(|place| (def.reg, place)));
        }
        // A branch that is taken has moved the state away.
        let is_gone = self.wave.path.known() == Some(0);
        let written = places.into_iter().filter(|(reg, _)| *reg != Reg::None && !is_gone).map(|(reg, place)| Written {
            reg,
            span: place.span,
            is_vector: place.is_vector(),
            pieces: self.wave.load_each(place),
        });
        let mut written = Vec::from_iter(written);
        written.append(&mut self.wave.generic.written);
        self.run.trace.push(Step { instr, written, exec_change });
    }
}
