//! Generic registers. Each has one definition, so its value is kept beside the register file, with its poison apart.

use rustc_hash::FxHashMap;
use waveproof_isa::class::{Bank, RegClass};
use waveproof_isa::facts::Argument;
use waveproof_isa::generic::{Type, Value};
use waveproof_isa::value::Val;
use waveproof_mir::{Function, Instr, InstrFlags, Operand, PhysReg, Reg, RegOperand, VReg, VRegInfo};

use crate::operands::def;
use crate::place::{Cell, Place};
use crate::run::Machine;
use crate::wave::Wave;
use crate::{Label, Lanes, Observed, Pieces, Result, Shape, Unsupported, Written, join, split};

#[derive(Default)]
pub(crate) struct Registers<'d> {
    /// With whether it holds the values of several iterations.
    values: FxHashMap<VReg, (Value<'d>, bool)>,
    /// What the predecessors have copied in for the PHI that defines a register.
    incoming: FxHashMap<VReg, Value<'d>>,
    /// What the current instruction has defined, if a trace is wanted.
    pub written: Vec<Written<'d>>,
}

fn info<'f>(operand: &RegOperand, function: &'f Function) -> Option<&'f VRegInfo> {
    if let Reg::Virt(reg) = operand.reg { function.vregs.get(&reg) } else { None }
}

pub(crate) fn is_typed(operand: &RegOperand, function: &Function) -> bool {
    info(operand, function).is_some_and(|info| info.ty.is_some())
}

pub(super) fn has_class(operand: &RegOperand, function: &Function) -> bool {
    info(operand, function).is_some_and(|info| RegClass::of(info.class).is_some())
}

pub(super) fn has_bank(operand: &RegOperand, function: &Function) -> bool {
    info(operand, function).is_none_or(|info| info.class != "_")
}

pub(super) fn lanes_of(place: Place) -> Lanes {
    if place.bank == Bank::Scalar { Lanes::One } else { Lanes::Each }
}

impl<'d> Wave<'d> {
    fn held(&self, operand: &RegOperand) -> Option<Value<'d>> {
        let Reg::Virt(reg) = operand.reg else { return None };
        let (value, is_merged) = self.generic.values.get(&reg).filter(|_| !operand.is_undef())?;
        Some(if *is_merged { value.assuming(self.path & self.active()) } else { value.clone() })
    }

    /// A dword of which `low` is the low part.
    pub(crate) fn undefined_above(&mut self, low: Val<'d>) -> Val<'d> {
        self.undefined_for(Cell::of(PhysReg::vgpr(0)), Lanes::Each, 32 - low.width()).concat(low)
    }

    /// What an instruction that is not generic finds in `operand`, if a generic one has defined it.
    pub(crate) fn generic_pieces(&mut self, operand: &RegOperand, place: Place) -> Option<Pieces<'d>> {
        let mut dwords = self.held(operand)?.poisoned_dwords();
        let (cell, lanes) = (Cell { holder: place.holder, dword: 0 }, lanes_of(place));
        if place.bank == Bank::LaneBit {
            let inactive = self.undefined_for(cell, lanes, 1);
            return Some(split(self.active().select(dwords[0], inactive).ballot()));
        }
        let last = dwords.last_mut()?;
        if last.width() < 32 {
            *last = self.undefined_for(cell, lanes, 32 - last.width()).concat(*last);
        }
        let piece = |cell: Cell| {
            let dword = *dwords.get(usize::from(cell.dword))?;
            Some(if place.span.len == 1 { dword.extract(u32::from(place.span.start % 2) * 16, 16) } else { dword })
        };
        place.cells().map(piece).collect()
    }
}

impl<'d> Machine<'_, 'd> {
    pub(crate) fn is_generic(&self, operand: &RegOperand) -> bool {
        self.program.is_generic && operand.sub.is_none() && is_typed(operand, self.program.function)
    }

    pub(super) fn type_of(&self, operand: &RegOperand) -> Result<Type> {
        let text = info(operand, self.program.function).and_then(|info| info.ty);
        let text = text.ok_or_else(|| Unsupported::new("a generic operand without a type"))?;
        text.parse().map_err(|why: waveproof_isa::generic::NotModelled| Unsupported::new(why.to_string()))
    }

    pub(super) fn value(&mut self, operand: &RegOperand) -> Result<Value<'d>> {
        match self.wave.held(operand) {
            Some(value) => Ok(value),
            None => self.value_as(operand, self.type_of(operand)?, self.wave.place(operand)?.bank),
        }
    }

    /// That of an intrinsic's load, whose operands have no bank yet. No part of its address is as wide.
    pub(crate) fn generic_descriptor(&self, instr: &Instr) -> Option<Vec<Val<'d>>> {
        let mut sources = instr.regs().filter(|used| !used.is_def()).filter_map(|used| self.wave.held(used));
        Some(sources.find(|value| value.ty().bits() >= 128)?.dwords().into_iter().collect())
    }

    /// The low bit, which must not be poison.
    pub(super) fn read_bit(&mut self, operand: &RegOperand) -> Result<Val<'d>> {
        let value = self.value(operand)?;
        self.undefined_if(value.poison());
        Ok(value.dwords()[0].bit(0))
    }

    /// Any register, as one of `ty` and `bank` would get it from a copy.
    fn value_as(&mut self, source: &RegOperand, ty: Type, bank: Bank) -> Result<Value<'d>> {
        let value = match self.wave.held(source).filter(|_| source.sub.is_none()) {
            Some(value) => value.cast(ty),
            None if source.reg == Reg::Phys(PhysReg::SCC) => {
                Value::from_dwords(ty, &[self.wave.read(&Operand::Reg(*source), ty.bits().min(64))?])
            }
            None => {
                let (from, active) = (self.wave.place(source)?, self.wave.active());
                let pieces = self.wave.read_pieces(source, Some(active))?;
                let is_untyped_mask = bank == Bank::LaneBit && from.bank == Bank::Scalar && !self.is_generic(source);
                match from.bank == Bank::LaneBit
                    || (is_untyped_mask && from.span.bits() == self.wave.target.wave_size())
                {
                    true => Value::from_dwords(ty, &[self.wave.uniform(join(&pieces)).mask_bit().assuming(active)]),
                    false if self.allows_all() => {
                        Value::from_dwords(ty, &pieces).map(|it| it.poisoned_where_in_doubt())
                    }
                    false => Value::from_dwords(ty, &pieces),
                }
            }
        };
        value.ok_or_else(|| Unsupported::new("a source of the wrong size"))
    }

    pub(crate) fn generic_copy(&mut self, destination: &RegOperand, source: &RegOperand) -> Result<()> {
        let value = self.value_as(source, self.type_of(destination)?, self.wave.place(destination)?.bank)?;
        self.define_value(destination, value)
    }

    /// A copy may promise that it moves no NaN or infinity.
    pub(crate) fn promise_of_copy(&mut self, instr: &Instr) -> Result<()> {
        let excluded = [(InstrFlags::NNAN, 0x3), (InstrFlags::NINF, 0x204)];
        let excluded_classes =
            excluded.into_iter().filter(|(flag, _)| instr.flags.contains(*flag)).map(|(_, bits)| bits).sum();
        if let (Reg::Virt(reg), 1..) = (def(instr)?.reg, excluded_classes)
            && let Some((value, _)) = self.wave.generic.values.get_mut(&reg)
        {
            *value = value.as_argument(&Argument { excluded_classes, ..Argument::default() });
        }
        Ok(())
    }

    pub(super) fn define_bits(&mut self, destination: &RegOperand, pieces: &[Val<'d>]) -> Result<()> {
        let value = Value::from_dwords(self.type_of(destination)?, pieces);
        self.define_value(destination, value.ok_or_else(|| Unsupported::new("a destination of the wrong size"))?)
    }

    /// The lanes in which a write of `place` takes effect.
    fn writers(&self, place: Place) -> Val<'d> {
        let is_whole = place.bank == Bank::Scalar && self.threads.is_none();
        if is_whole { self.wave.path } else { self.wave.reached() }
    }

    pub(super) fn define_value(&mut self, destination: &RegOperand, mut value: Value<'d>) -> Result<()> {
        let (Reg::Virt(reg), place) = (destination.reg, self.wave.place(destination)?) else {
            return Err(Unsupported::new("a generic opcode that defines a physical register"));
        };
        if let Some(argument) = self.program.facts.and_then(|facts| facts.arguments.get(reg.0 as usize)) {
            value = value.as_argument(argument);
            if argument.is_defined {
                self.undefined_if(value.poison());
                value = value.without_poison();
            }
            if argument.is_uniform {
                value.dwords().into_iter().for_each(|dword| _ = self.wave.take_as_scalar(dword, true));
            }
        }
        if place.bank == Bank::Scalar {
            value.dwords().into_iter().for_each(|dword| _ = self.wave.take_as_scalar(dword, true));
        }
        if self.settings.identifies_generic {
            self.wave.first_written = self.wave.first_written.or(value.dwords().first().map(|dword| dword.id()));
        }
        if self.settings.trace {
            let (pieces, is_vector) = (value.poisoned_dwords().into(), value.ty().width != 64);
            self.wave.generic.written.push(Written { reg: reg.into(), span: place.span, is_vector, pieces });
        }
        // Lanes that have left a loop keep the value of their last iteration.
        let earlier = self.wave.generic.values.get(&reg);
        let merged = earlier.and_then(|(earlier, _)| Value::select(self.writers(place), &value, earlier));
        self.wave.generic.values.insert(reg, merged.map_or((value, false), |merged| (merged, true)));
        Ok(())
    }

    pub(crate) fn feed_generic_phi(&mut self, phi: &Instr, source: &RegOperand) -> Result<()> {
        let (destination, place) = (def(phi)?, self.wave.place(def(phi)?)?);
        let (Reg::Virt(reg), value) = (destination.reg, self.value_as(source, self.type_of(destination)?, place.bank)?)
        else {
            return Err(Unsupported::new("a PHI of a physical register"));
        };
        let earlier = self.wave.generic.incoming.get(&reg);
        let merged = earlier.and_then(|earlier| Value::select(self.writers(place), &value, earlier));
        self.wave.generic.incoming.insert(reg, merged.unwrap_or(value));
        Ok(())
    }

    pub(crate) fn take_generic_phi(&mut self, phi: &Instr) -> Result<()> {
        let (destination, place) = (def(phi)?, self.wave.place(def(phi)?)?);
        let incoming = if let Reg::Virt(reg) = destination.reg { self.wave.generic.incoming.get(&reg) } else { None };
        let value = incoming.ok_or_else(|| Unsupported::new("a PHI without a value for a predecessor"))?;
        self.define_value(destination, value.assuming(self.writers(place)))
    }

    /// A typed register shows just the bits of its type.
    pub(crate) fn observe_generic(&mut self, operand: &RegOperand) -> Result<Observed<'d>> {
        let (pieces, label) = (Pieces::from(self.value(operand)?.poisoned_dwords()), Label::Register(*operand));
        let is_mask = self.wave.place(operand)?.bank == Bank::LaneBit;
        Ok(Observed { label, shape: if is_mask { Shape::LaneBits } else { Shape::Vector }, pieces })
    }
}
