//! The points at which a function can be observed.

use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, RegOperand, StackRef, Symbol};

use super::cells::Lanes;
use super::place::{Cell, Holder};
use super::run::{Machine, Side};
use super::{Pieces, Result};
use crate::class::Bank;
use crate::value::{Op, Val};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// An `S_NOP` with implicit operands.
    Use,
    /// A volatile load or store.
    Volatile,
    /// An opaque instruction with side effects, by its opcode or assembly text.
    Effect(Symbol),
    Exit,
}

#[derive(Clone)]
pub struct Event<'d> {
    pub kind: EventKind,
    /// The condition under which it happens.
    pub path: Val<'d>,
    /// How many events come before it.
    pub number: Val<'d>,
    pub active: Val<'d>,
    /// Matched by position. A pass may append operands.
    pub operands: Vec<Observed<'d>>,
    /// What the calling convention promises, in the same order in both functions.
    pub promises: Vec<Observed<'d>>,
    /// The stores so far, if this event can see them.
    pub memory: Option<Val<'d>>,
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
    /// An operand that is not a register.
    Immediate,
    Address,
    /// 1 if the frame gives this object an aligned place of its own.
    Placement(StackRef),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    /// Counts in the active lanes.
    Vector,
    /// Counts in all lanes.
    WholeWave,
    /// A mask whose bits count in the active lanes.
    LaneBits,
}

impl Label {
    pub(super) fn of(reg: impl Into<Reg>) -> Label {
        Label::Register(RegOperand::new(reg, Default::default()))
    }
}

impl<'d> Observed<'d> {
    pub(super) fn new(label: Label, shape: Shape, value: Val<'d>) -> Observed<'d> {
        Observed { label, shape, pieces: super::wave::split(value) }
    }
}

const COUNT: Cell = Cell { holder: Holder::EventCount, dword: 0 };

impl<'d> Machine<'d> {
    /// Adds an event, and returns its number.
    pub(super) fn record(&mut self, kind: EventKind, operands: Vec<Observed<'d>>, sees_memory: bool) -> Val<'d> {
        let wave = &mut self.wave;
        let number = wave.cells.get(wave.domain, COUNT, Lanes::One);
        wave.cells.set(COUNT, Lanes::One, number + 1);
        let memory = sees_memory.then(|| self.stores.all(wave.path));
        let (path, active) = (wave.path, wave.active());
        self.events.push(Event { kind, path, number, active, operands, promises: Vec::new(), memory });
        number
    }

    pub(super) fn observe(&mut self, operand: &RegOperand) -> Result<Observed<'d>> {
        // In wave32 `llc` reads and writes `$vcc` and `$exec` for their low halves.
        let narrowed = match operand.reg {
            Reg::Phys(PhysReg::EXEC) => self.wave.target.exec().into(),
            Reg::Phys(PhysReg::VCC) if operand.is_implicit() => self.wave.target.vcc().into(),
            reg => reg,
        };
        let operand = &RegOperand { reg: narrowed, ..*operand };
        let shape = match self.wave.place(operand)?.bank {
            Bank::Scalar => Shape::Scalar,
            Bank::Vector(_) => Shape::Vector,
            Bank::LaneBit => Shape::LaneBits,
        };
        // The lanes that count are those of the input function, which need not be active here.
        let mut pieces = self.wave.read_pieces(operand, None)?;
        if let (Reg::Phys(reg @ PhysReg { file: RegFile::Vgpr, .. }), Side::Before) = (operand.reg, self.settings.side)
            && let Some(Reg::Phys(reserved)) = self.frame.copy_register()
            && reg.span.contains(reserved.span)
        {
            let dword = usize::from(reserved.span.start - reg.span.start) / 2;
            pieces[dword] = self.wave.undefined(&RegOperand::new(reserved, Default::default()), 32)?;
        }
        Ok(Observed { label: Label::Register(*operand), shape, pieces })
    }

    /// What `instr` reads: its implicit uses, after its explicit operands if those are asked for.
    pub(super) fn observe_uses(&mut self, instr: &Instr, explicit: bool) -> Result<Vec<Observed<'d>>> {
        let mut uses = Vec::new();
        for operand in instr.operands.iter().filter(|operand| explicit || operand.is_implicit()) {
            match operand {
                Operand::Reg(reg) if reg.is_def() || reg.reg == Reg::None => {}
                Operand::Reg(reg) => uses.push(self.observe(reg)?),
                Operand::Imm(_) | Operand::Stack(_) | Operand::Address(_) => {
                    uses.push(Observed::new(Label::Immediate, Shape::Scalar, self.wave.read(operand, 32)?));
                }
                _ => {}
            }
        }
        Ok(uses)
    }

    /// Gives each def of `instr` a value that `result` makes from its position and whether it is a vector.
    pub(super) fn define_all(&mut self, instr: &Instr, result: impl Fn(u16, bool, u32) -> Val<'d>) -> Result<()> {
        let mut defined = Vec::<&RegOperand>::new();
        for def in instr.regs().filter(|reg| reg.is_def() && reg.reg != Reg::None) {
            // An implicit def of a register that an earlier def is a part of only speaks of liveness.
            let covers = |earlier: &&RegOperand| match (def.reg, earlier.reg) {
                (Reg::Phys(def), Reg::Phys(earlier)) => def.overlaps(earlier) && !instr.opcode.contains("MOVREL"),
                _ => false,
            };
            if def.is_implicit() && defined.iter().any(|earlier| !earlier.is_implicit() && covers(earlier)) {
                continue;
            }
            let place = self.wave.place(def)?;
            let width = if def.reg == Reg::Phys(PhysReg::SCC) { 1 } else { place.span.bits().min(32) };
            let first = defined.len() as u16 * 32;
            let mut pieces: Pieces =
                (first..).zip(place.cells()).map(|(index, _)| result(index, place.is_vector(), width)).collect();
            if let Holder::File(file @ RegFile::Sgpr) = place.holder {
                for ((piece, cell), old) in pieces.iter_mut().zip(place.cells()).zip(self.wave.load(place, None)) {
                    if self.frame.is_anchor(PhysReg::tuple(file, cell.dword, 1)) {
                        *piece = old;
                    }
                }
            }
            let enabled = (!self.wave.is_fresh(place)).then(|| self.wave.active());
            self.wave.write_pieces(def, &pieces, enabled)?;
            defined.push(def);
        }
        Ok(())
    }

    /// An event that reads `uses`, and gives the defs of `instr` arbitrary values.
    pub(super) fn arbitrary(&mut self, instr: &Instr, number: Val<'d>) -> Result<()> {
        let domain = self.wave.domain;
        self.define_all(instr, |result, vector, width| {
            Val::apply(domain, Op::Fresh { result, vector }, 32, &[number.id()]).trunc(width)
        })
    }
}
