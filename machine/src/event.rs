//! The points at which a function can be observed.

use waveproof_isa::class::Bank;
use waveproof_isa::decode::Exit;
use waveproof_isa::decode::Kind;
use waveproof_isa::value::{Op, Space, Val};
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, RegOperand, Symbol};

use crate::operands::plain;
use crate::place::{Cell, Holder};
use crate::run::Machine;
use crate::{Cells, Lanes, Pieces, Result, split};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// An `S_NOP` with implicit operands.
    Use,
    /// A volatile or atomic access, by its operation.
    Access(Symbol),
    /// An export, a message, a barrier, a fence or inline assembly, whose operands all count.
    Effect(Symbol),
    /// An instruction that may have side effects, and of which nothing more is known.
    Opaque(Symbol),
    Call,
    /// `None` where a block ends without a successor; `is_last` if code could be appended there.
    Exit {
        exit: Option<Exit>,
        is_last: bool,
    },
    /// With the number of the loop's head.
    LoopEntry(usize),
    LoopBack(usize),
    /// An unrolled loop of a generic pair would go round once more.
    Bound,
}

/// Events keep their order within a stream. LLVM sends positions before other exports, and lets accesses pass both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Main,
    Positions,
    Exports,
}

#[derive(Clone)]
pub struct Event<'d> {
    pub kind: EventKind,
    pub stream: Stream,
    pub instr: Option<&'d Instr>,
    /// The condition under which it happens.
    pub path: Val<'d>,
    /// That none of the cut loops before it goes round again. `path` leaves that out, so what the input promises here says
    /// nothing of their other iterations.
    pub last_round: Val<'d>,
    /// How many events of its stream come before it.
    pub number: Val<'d>,
    /// How many of [`EventKind::Bound`] come before it.
    pub cuts: usize,
    /// How many accesses the run has made before it.
    pub accesses: usize,
    /// The same for [`crate::Run::uniformity`].
    pub uniformity: usize,
    pub active: Val<'d>,
    pub operands: Vec<Observed<'d>>,
    /// What counts although no operand names it, the same for all events of a kind: exec, the mode, the exports so far.
    pub context: Vec<Observed<'d>>,
    /// The stores that it can see.
    pub memory: Vec<Seen<'d>>,
    /// At a call, an exit or a cut point: all registers.
    pub registers: Option<Cells>,
    /// On going round a loop: the registers at its head, and the memory that it has stored to.
    pub assumed: Option<Cells>,
    pub stored: Vec<Space>,
}

#[derive(Clone, Copy)]
pub struct Seen<'d> {
    pub space: Space,
    pub stores: Val<'d>,
    pub epoch: Val<'d>,
}

#[derive(Clone)]
pub struct Observed<'d> {
    pub label: Label,
    pub shape: Shape,
    pub pieces: Pieces<'d>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Register(RegOperand),
    /// Anything else, in words.
    Other(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    /// Counts in the active lanes.
    Vector,
    /// A mask whose bits count in the active lanes.
    LaneBits,
}

impl<'d> Observed<'d> {
    pub fn new(what: &'static str, shape: Shape, value: Val<'d>) -> Observed<'d> {
        Observed { label: Label::Other(what), shape, pieces: split(value) }
    }

    fn of(reg: PhysReg, value: Val<'d>) -> Observed<'d> {
        Observed { label: Label::Register(plain(reg)), shape: Shape::Scalar, pieces: split(value) }
    }
}

/// The events of a stream so far: so many that are certain, and groups that happen under one condition.
#[derive(Default)]
pub(crate) struct Counter<'d> {
    certain: u64,
    /// The path of control, the condition within it, and how many.
    groups: Vec<(Val<'d>, Val<'d>, u64)>,
}

impl<'d> Counter<'d> {
    /// How many have happened, where control is on `path` and `guard` holds. The sum does not depend on the order in
    /// which branches that exclude each other were run.
    pub fn count(&self, path: Val<'d>, guard: Val<'d>) -> Val<'d> {
        let possible = self.groups.iter().filter(|(theirs, ..)| (*theirs & path).known() != Some(0));
        let term = |&(_, theirs, count): &(Val<'d>, Val<'d>, u64)| theirs.assuming(guard).zext(32) * count;
        possible.map(term).fold(path.sized(32, self.certain), |sum, term| sum + term)
    }

    pub fn add(&mut self, path: Val<'d>, guard: Val<'d>) {
        if let Some(count) = guard.known() {
            self.certain += count;
            return;
        }
        match self.groups.binary_search_by_key(&guard.id(), |(_, theirs, _)| theirs.id()) {
            Ok(at) => self.groups[at] = (self.groups[at].0 | path, guard, self.groups[at].2 + 1),
            Err(at) => self.groups.insert(at, (path, guard, 1)),
        }
    }
}

/// The memory that other waves can reach, and all memory.
pub(crate) const SHARED: [Space; 3] = [Space::Global, Space::Local, Space::Region];
pub(crate) const ALL_SPACES: [Space; 4] = [Space::Global, Space::Local, Space::Region, Space::Private];

impl<'d> Machine<'_, 'd> {
    /// An event of the main stream that happens whichever lanes are on. [`Machine::record`] numbers it.
    pub(crate) fn event(&self, kind: EventKind, instr: Option<&'d Instr>, operands: Vec<Observed<'d>>) -> Event<'d> {
        let (path, active) = (self.wave.path, self.wave.active());
        let (context, memory, registers, assumed, stored) = Default::default();
        Event {
            kind,
            stream: Stream::Main,
            instr,
            path,
            last_round: self.wave.last_round,
            number: path,
            cuts: self.run.finished.len() - 1,
            accesses: self.run.accesses.len(),
            uniformity: self.wave.uniformity.len(),
            active,
            operands,
            context,
            memory,
            registers,
            assumed,
            stored,
        }
    }

    /// The same, for one that is nothing when no lane is on.
    pub(crate) fn lane_event(&self, kind: EventKind, instr: &'d Instr, operands: Vec<Observed<'d>>) -> Event<'d> {
        let (event, reached) = (self.event(kind, Some(instr), operands), self.wave.reached());
        Event { path: reached.any(), context: vec![Observed::of(self.wave.target.exec(), reached.ballot())], ..event }
    }

    /// The same, for one that sees exec and all the exports before it.
    pub(crate) fn wave_event(
        &self,
        kind: EventKind,
        instr: Option<&'d Instr>,
        operands: Vec<Observed<'d>>,
    ) -> Event<'d> {
        let mut event = self.event(kind, instr, operands);
        event.context = self.exports_so_far();
        event.context.push(self.observe_exec());
        event
    }

    pub(crate) fn exports_so_far(&self) -> Vec<Observed<'d>> {
        let count = |stream: Stream| self.counters[stream as usize].count(self.wave.path, self.wave.path);
        [("the number of position exports", Stream::Positions), ("the number of exports", Stream::Exports)]
            .map(|(what, stream)| Observed::new(what, Shape::Scalar, count(stream)))
            .into()
    }

    pub(crate) fn observe_exec(&self) -> Observed<'d> {
        Observed::of(self.wave.target.exec(), self.wave.exec())
    }

    pub(crate) fn observe_mode(&self) -> Observed<'d> {
        // From gfx12 the IEEE and DX10 clamp bits do not exist.
        let has_all = self.wave.target.generation() < waveproof_isa::target::Generation::Gfx12;
        Observed::of(PhysReg::MODE, if has_all { self.wave.mode() } else { self.wave.mode() & 0xff })
    }

    /// Adds `event`, which sees the stores to `seen`, and after which others may have changed `changed`. Gives its
    /// number.
    pub(crate) fn record(&mut self, mut event: Event<'d>, seen: &[Space], changed: &[Space]) -> Val<'d> {
        let is_joint = self.settings.has_flat && !self.settings.is_replay && !changed.is_empty();
        let (seen, changed) = if is_joint { (&ALL_SPACES[..], &ALL_SPACES[..]) } else { (seen, changed) };
        let (counter, path) = (&mut self.counters[event.stream as usize], self.wave.path);
        event.number = counter.count(path, event.path);
        let is_exit = matches!(event.kind, EventKind::Exit { .. } | EventKind::Bound);
        if !is_exit && !matches!(event.kind, EventKind::LoopBack(_)) {
            counter.add(path, event.path);
        }
        let view =
            |&space: &Space| Seen { space, stores: self.stores.seen(space, path, is_exit), epoch: self.epoch(space) };
        event.memory = seen.iter().map(view).collect();
        for &space in changed {
            let epoch = event.path.assuming(path).select(event.number + 1, self.epoch(space));
            self.wave.cells.set(Cell { holder: Holder::Epoch(space), dword: 0 }, Lanes::One, epoch);
            self.stores.retire(space, event.path);
        }
        let number = event.number;
        let can_happen = event.path.known() != Some(0) || matches!(event.kind, EventKind::LoopBack(_));
        self.run.events.extend(can_happen.then_some(event));
        number
    }

    pub(crate) fn epoch(&self, space: Space) -> Val<'d> {
        let space = if space == Space::Flat { Space::Global } else { space };
        self.wave
            .cells
            .get(self.wave.domain, Cell { holder: Holder::Epoch(space), dword: 0 }, Lanes::One)
            .assuming(self.wave.path)
    }

    /// Shows what has been done where a loop keeps `lanes` beyond its bound. The run goes on as if they
    /// had left it, which says nothing on those states.
    pub(crate) fn bound_point(&mut self, lanes: Val<'d>) {
        if self.wave.path.known() != Some(0) {
            // If lanes are surely on, the path is just that some have come this far.
            if (self.wave.path & !self.wave.active().any()).known() == Some(0) {
                self.wave.path = self.wave.reached().any();
            }
            self.record(self.wave_event(EventKind::Bound, None, Vec::new()), &ALL_SPACES, &[]);
            // That no lane is stuck follows from the path, and so holds in all lanes or none. Spelled out, it decides
            // selects.
            let stuck = self.wave.path | lanes;
            self.run.finished.push(self.run.has_finished() & !stuck);
        }
    }

    pub(crate) fn cut_point(&mut self, kind: EventKind, spaces: &[Space]) {
        let event = Event { registers: Some(self.wave.cells.clone()), ..self.wave_event(kind, None, Vec::new()) };
        self.record(event, spaces, spaces);
    }

    pub(crate) fn observe(&mut self, operand: &RegOperand) -> Result<Observed<'d>> {
        if self.is_generic(operand) {
            return self.observe_generic(operand);
        }
        // In wave32 `llc` reads and writes `$vcc` and `$exec` for their low halves.
        let narrowed = match operand.reg {
            Reg::Phys(PhysReg::EXEC) => self.wave.target.exec().into(),
            Reg::Phys(PhysReg::VCC)
                if operand.is_implicit() && !operand.flags.contains(waveproof_mir::RegFlags::RENAMABLE) =>
            {
                self.wave.target.vcc().into()
            }
            reg => reg,
        };
        let operand = &RegOperand { reg: narrowed, ..*operand };
        // The lanes that count are those of the input function, which need not be active here.
        let pieces = self.wave.read_pieces(operand, Some(self.wave.constant(1, 1)))?;
        let shape = match self.wave.place(operand)?.bank {
            Bank::Scalar if pieces.iter().all(|piece| self.wave.domain.is_uniform(piece.id())) => Shape::Scalar,
            Bank::Scalar | Bank::Vector(_) => Shape::Vector,
            Bank::LaneBit => Shape::LaneBits,
        };
        Ok(Observed { label: Label::Register(*operand), shape, pieces })
    }

    /// The values among `operands` that are read.
    pub(crate) fn observe_all<'i>(
        &mut self,
        operands: impl IntoIterator<Item = &'i Operand>,
    ) -> Result<Vec<Observed<'d>>> {
        let mut uses = Vec::new();
        for operand in operands {
            match operand {
                Operand::Reg(reg) if reg.is_def() || reg.reg == Reg::None => {}
                Operand::Reg(reg) => uses.push(self.observe(reg)?),
                Operand::Imm(_) | Operand::Stack(_) | Operand::Address(_) => {
                    uses.push(Observed::new("an operand", Shape::Scalar, self.wave.read_whole(operand)?));
                }
                Operand::Other(text) if !text.starts_with(['!', '<']) => {
                    uses.push(Observed::new(
                        "an operand",
                        Shape::Scalar,
                        crate::symbols::value(self.wave.domain, text, 32),
                    ));
                }
                _ => {}
            }
        }
        Ok(uses)
    }

    /// Gives each of `defs` the values that `result` makes from a dword's index, whether it is a vector, and its width.
    pub(crate) fn define<'i>(
        &mut self,
        instr: &Instr,
        defs: impl IntoIterator<Item = &'i RegOperand>,
        all_lanes_if_fresh: bool,
        result: impl Fn(u16, bool, u32) -> Val<'d>,
    ) -> Result<()> {
        for (def, position) in defs.into_iter().filter(|def| def.is_def() && def.reg != Reg::None).zip(0u16..) {
            let place = self.wave.place(def)?;
            let width = if def.reg == Reg::Phys(PhysReg::SCC) { 1 } else { place.span.bits().min(32) };
            let indexes = (position.wrapping_mul(32)..).zip(place.cells());
            let mut pieces: Pieces = indexes.map(|(index, _)| result(index, place.is_vector(), width)).collect();
            if place.holder == Holder::File(RegFile::Sgpr)
                && matches!(Kind::of(instr.opcode), Kind::Nop | Kind::InlineAsm)
            {
                for ((piece, cell), old) in pieces.iter_mut().zip(place.cells()).zip(self.wave.load(place, None)) {
                    let is_it =
                        |anchor: &Reg| matches!(anchor, Reg::Phys(reg) if reg.overlaps(PhysReg::sgpr(cell.dword)));
                    *piece = if self.wave.start.anchors.iter().any(is_it) { old } else { *piece };
                }
            }
            let enabled = (!all_lanes_if_fresh || !self.wave.is_fresh(place)).then(|| self.wave.active());
            self.wave.write_pieces(def, &pieces, enabled)?;
        }
        Ok(())
    }
}

/// What the environment supplies at event `number`: anything, but the same for any function.
pub(crate) fn supplied<'d>(number: Val<'d>) -> impl Fn(u16, bool, u32) -> Val<'d> {
    move |result, vector, width| {
        Val::apply(number.domain(), Op::Fresh { result, vector }, 32, &[number.id()]).trunc(width)
    }
}
