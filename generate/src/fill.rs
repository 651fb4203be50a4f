//! Builds one instruction from a line of a rule, choosing whatever the line leaves open.

use waveproof_isa::decode::{self, Structured};
use waveproof_isa::table::{self, Accepts, Role, Slot, Traits};
use waveproof_mir::{Instr, InstrFlags, MemBase, MemOperand, Operand, RegFlags, RegOperand, Span, SubReg};

use super::catalog::Opcode;
use super::constants::{Format, Kind};
use super::draft::{self, flagged, read};
use super::expand::{Expansion, Item, Value, Wish};
use super::form::Form;
use super::rules::{Access, Position, Template};
use super::shape::{Bank, IMMEDIATES, Shape, ShapeName, shape_in};

/// How many opcodes a line tries before it fails.
const ATTEMPTS: usize = 24;

impl Expansion<'_, '_, '_> {
    pub(crate) fn instruction(&mut self, template: &Template, scope: &[usize]) -> Option<()> {
        let start = self.checkpoint();
        for _ in 0..ATTEMPTS {
            let opcode = self.draft.catalog.draw(template.pattern, &mut self.draft.dice)?;
            let instr = self.attempt(opcode, template, scope);
            if let Some(mut instr) = instr.filter(|instr| self.draft.is_legal(instr)) {
                instr.flags |= template.flags;
                self.items.push(Item::Instr(instr));
                return Some(());
            }
            self.undo(&start);
        }
        None
    }

    fn attempt(&mut self, opcode: Opcode, template: &Template, scope: &[usize]) -> Option<Instr> {
        let defs: Option<Vec<Wish>> = template.defs.iter().map(|choice| self.wish(choice, scope)).collect();
        let sources: Option<Vec<(Position, Wish)>> =
            template.sources.iter().map(|(position, choice)| Some((*position, self.wish(choice, scope)?))).collect();
        let (defs, sources) = (defs?, sources?);
        match opcode {
            Opcode::Form(form) => self.alu(form, &defs, &sources),
            Opcode::Declared(pattern) => {
                let mut instr = self.spelled_out(pattern, defs.first(), &sources)?;
                instr.mem.extend(template.memory.and_then(|access| self.memory(&instr, access)));
                if template.early_clobber {
                    instr.regs_mut().next()?.flags |= RegFlags::EARLY_CLOBBER;
                }
                self.offsets_fit(&instr).then_some(instr)
            }
        }
    }

    fn alu(&mut self, form: &'static table::Form, defs: &[Wish], sources: &[(Position, Wish)]) -> Option<Instr> {
        let slots = &form.slots;
        let def_count = slots.iter().take_while(|slot| slot.role.is_def()).count();
        (defs.len() <= def_count).then_some(())?;
        let mut operands: Vec<Option<Operand>> = vec![None; slots.len()];
        let mut in_order = (0..slots.len()).filter(|&index| matches!(slots[index].role, Role::Src(_) | Role::MaskSrc));
        let (mut preserved, mut open) = (None, Vec::new());
        for (position, wish) in sources.iter().filter(|(position, _)| *position != Position::Anywhere) {
            let index = match *position {
                Position::Role(Role::Old) if form.index(Role::Old).is_none() => {
                    preserved = self.source(wish, &slots[0])?.as_reg().copied();
                    continue;
                }
                Position::Role(role) => form.index(role)?,
                _ => in_order.next()?,
            };
            operands[index] = Some(self.source(wish, &slots[index])?);
        }
        for (_, wish) in sources.iter().filter(|(position, _)| *position == Position::Anywhere) {
            open.clear();
            open.extend(in_order.clone().filter(|&index| operands[index].is_none()));
            let turn = self.draft.dice.below(open.len());
            open.rotate_left(turn);
            let (index, operand) = open.iter().find_map(|&index| Some((index, self.source(wish, &slots[index])?)))?;
            operands[index] = Some(operand);
        }
        for (index, slot) in slots.iter().enumerate().skip(def_count) {
            if operands[index].is_none() && (slot.tied.is_none() || self.draft.form == Form::Ssa) {
                operands[index] = match slot.role.is_value() {
                    true => Some(self.source(&Wish::FREE, slot)?),
                    false => self.draft.control_value(slot.role).map(Operand::Imm),
                };
            }
        }
        for (index, slot) in slots[..def_count].iter().enumerate() {
            let def = self.destination(defs.get(index).unwrap_or(&Wish::FREE), slot, &operands)?;
            operands[index] = Some(Operand::Reg(def));
            let tied = slots.iter().position(|slot| slot.tied == Some(index as u8));
            if let Some(tied) = tied.filter(|_| self.draft.form != Form::Ssa)
                && let Some(Operand::Reg(source)) = operands[tied].replace(Operand::Reg(def))
                && source != def
            {
                let copy = vec![Operand::Reg(flagged(def, RegFlags::DEF)), Operand::Reg(source)];
                self.items.push(Item::Instr(Instr::new("COPY", copy)));
            }
        }
        let mut operands = operands.into_iter();
        let mut instr = form.build_with(|_| operands.next().flatten());
        self.draft.tie_preserved(form, &mut instr, preserved)?;
        instr.flags.set(InstrFlags::NOFPEXCEPT, form.is(Traits::MODE));
        Some(instr)
    }

    /// The shape of a new register for `wish`, or `None` if the slot takes no such register.
    fn wished_shape(&self, name: ShapeName, slot: &Slot) -> Option<Shape> {
        let wanted = name.shape(None, self.draft.target);
        let natural = shape_in(slot, wanted.bank)?;
        match name {
            ShapeName::Bank(_) => Some(natural),
            // Where 16-bit values have registers of their own, a rule's 32-bit vector stands for those too.
            _ if wanted == Shape::V32 && natural.halves == 1 => Some(natural),
            _ => (wanted.halves >= natural.halves).then_some(wanted),
        }
    }

    fn free_bank(&mut self, slot: &Slot) -> Option<Bank> {
        let scalar = !slot.accepts.intersects(Accepts::VGPR | Accepts::AGPR) || self.draft.dice.chance(20);
        let order =
            if scalar { [Bank::Scalar, Bank::Vgpr, Bank::Agpr] } else { [Bank::Vgpr, Bank::Agpr, Bank::Scalar] };
        order.into_iter().find(|&bank| shape_in(slot, bank).is_some())
    }

    fn takes_vcc(&mut self, slot: &Slot) -> bool {
        let percent = if self.draft.form == Form::Physical { 50 } else { 6 };
        matches!(slot.role, Role::MaskSrc | Role::MaskDst) && self.draft.dice.chance(percent)
    }

    fn source(&mut self, wish: &Wish, slot: &Slot) -> Option<Operand> {
        let reg = match self.value(wish) {
            Value::Reg(reg) => reg,
            Value::Unset if wish.constant.is_some() => {
                return self.draft.constant(wish.constant?, slot).map(Operand::Imm);
            }
            Value::Unset => {
                let anything = wish.cell.is_none() && wish.shape.is_none();
                let only_constants = !slot.accepts.intersects(Accepts::SGPR | Accepts::VGPR | Accepts::AGPR);
                if anything && slot.accepts.intersects(IMMEDIATES) && (only_constants || self.draft.dice.chance(18)) {
                    return self.draft.constant(Kind::Any, slot).map(Operand::Imm);
                } else if anything && self.takes_vcc(slot) {
                    return Some(Operand::Reg(read(self.draft.target.vcc())));
                }
                let name = wish.shape.or_else(|| self.free_bank(slot).map(ShapeName::Bank))?;
                self.input(wish, self.wished_shape(name, slot)?, slot.accepts.contains(Accepts::PLAIN_SGPR))?
            }
            Value::Imm(_) if slot.role.is_value() && !slot.accepts.intersects(IMMEDIATES) => return None,
            other => return other.operand(),
        };
        let reg = wish.sub.map_or(Some(reg), |sub| self.part(reg, sub))?;
        let halves = shape_in(slot, self.draft.shape(&reg)?.bank)?.halves;
        if slot.accepts.contains(Accepts::PLAIN_SGPR) {
            self.draft.constrain(reg.reg);
        }
        self.draft.narrowed(reg, halves).map(Operand::Reg)
    }

    /// A register to read for a wish that names none yet.
    fn input(&mut self, wish: &Wish, shape: Shape, plain: bool) -> Option<RegOperand> {
        let reuse = self.draft.dice.chance(if wish.cell.is_some() || wish.shape.is_some() { 8 } else { 30 });
        let Some(reg) = reuse.then(|| self.existing(shape)).flatten() else { return self.register(wish, shape, plain) };
        self.bind(wish, reg);
        Some(reg)
    }

    /// The register that `wish` already names, or in SSA form a new one of its shape if that one is taken.
    fn named_def(&mut self, wish: &Wish, reg: RegOperand, is_read: bool, plain: bool) -> Option<RegOperand> {
        let reg = wish.sub.map_or(Some(reg), |sub| self.part(reg, sub))?;
        if self.is_writable(&reg) && !(is_read && self.draft.form == Form::Ssa && wish.cell.is_some()) {
            return Some(reg);
        }
        reg.sub.is_none().then(|| self.register(wish, self.draft.shape(&reg)?, plain))?
    }

    fn destination(&mut self, wish: &Wish, slot: &Slot, sources: &[Option<Operand>]) -> Option<RegOperand> {
        let plain = slot.accepts.contains(Accepts::PLAIN_SGPR);
        let reg = match self.value(wish) {
            Value::Reg(reg) => {
                let is_read = sources.iter().flatten().filter_map(Operand::as_reg).any(|source| source.reg == reg.reg);
                self.named_def(wish, reg, is_read, plain)?
            }
            Value::Unset if wish.cell.is_none() && self.takes_vcc(slot) => read(self.draft.target.vcc()),
            Value::Unset => {
                let name = wish.shape.or_else(|| self.free_bank(slot).map(ShapeName::Bank))?;
                self.register(wish, self.wished_shape(name, slot)?, plain)?
            }
            _ => return None,
        };
        let shape = self.draft.shape(&reg)?;
        (shape_in(slot, shape.bank) == Some(shape)).then_some(reg)
    }

    /// An operand of an opcode that has no slots to go by. `like` is the shape that suits it, if any does.
    fn loose_source(&mut self, wish: &Wish, like: Option<Shape>, written_later: bool) -> Option<Operand> {
        let reg = match self.value(wish) {
            Value::Reg(reg) => reg,
            Value::Unset if wish.constant.is_some() => return Some(Operand::Imm(self.draft.any_constant())),
            Value::Unset => {
                let named = wish.shape.map(|name| name.shape(like.map(|like| like.halves), self.draft.target));
                let shape = named.or(like).unwrap_or(Shape::V32);
                if written_later { self.register(wish, shape, false)? } else { self.input(wish, shape, false)? }
            }
            other => return other.operand(),
        };
        let reg = wish.sub.map_or(Some(reg), |sub| self.part(reg, sub))?;
        let named = wish.shape.map(|name| name.shape(None, self.draft.target));
        let is_sized = !matches!(wish.shape, Some(ShapeName::Bank(_))) && wish.sub.is_none();
        (named.is_none() || !is_sized || wish.shape.is_some() && self.draft.shape(&reg) == named)
            .then_some(Operand::Reg(reg))
    }

    fn spelled_out(&mut self, pattern: &Instr, def: Option<&Wish>, sources: &[(Position, Wish)]) -> Option<Instr> {
        let kind = decode::Kind::of(pattern.opcode);
        let is_generic = draft::is_generic(pattern);
        let def = def.or((is_generic || kind == decode::Kind::Structured(Structured::IfBreak)).then_some(&Wish::FREE));
        let mut like = def.and_then(|def| match (self.value(def), def.shape) {
            (Value::Reg(reg), _) => {
                self.draft.shape(&reg).map(|shape| shape.resized(def.sub.map_or(shape.halves, |sub| sub.0.len)))
            }
            (_, Some(ShapeName::Sized(shape))) => Some(shape),
            _ => None,
        });
        let (mut operands, mut implicit) = (Vec::new(), Vec::new());
        for (position, wish) in sources {
            let element = like.filter(|_| is_generic).map(|like| {
                if matches!(kind, decode::Kind::Copy | decode::Kind::Phi) { like } else { like.resized(2) }
            });
            match (position, self.loose_source(wish, element, kind == decode::Kind::Phi)?) {
                (Position::Implicit, Operand::Reg(reg)) => {
                    implicit.push(Operand::Reg(flagged(reg, RegFlags::IMPLICIT)))
                }
                (Position::ImplicitDef, Operand::Reg(reg)) => {
                    implicit.push(Operand::Reg(flagged(reg, RegFlags::IMPLICIT | RegFlags::DEF)))
                }
                (Position::Undef, Operand::Reg(reg)) => operands.push(Operand::Reg(flagged(reg, RegFlags::UNDEF))),
                (Position::Implicit | Position::ImplicitDef | Position::Undef, _) => return None,
                (_, operand) => operands.push(operand),
            }
            like = like.or(operands.first().and_then(Operand::as_reg).and_then(|reg| self.draft.shape(reg)));
        }
        if !is_generic {
            operands.iter().filter_map(Operand::as_reg).for_each(|reg| self.draft.constrain(reg.reg));
        }
        if let Some(def) = def {
            let natural = self.natural_result(kind, &mut operands)?;
            let reg = match self.value(def) {
                Value::Reg(reg) => self.named_def(def, reg, false, !is_generic)?,
                _ => {
                    let shape = def.shape.map_or(natural, |name| name.shape(Some(natural.halves), self.draft.target));
                    self.register(def, shape, !is_generic)?
                }
            };
            if let (false, Some(ShapeName::Sized(shape))) = (is_generic, def.shape) {
                (self.draft.shape(&reg) == Some(shape)).then_some(())?;
            }
            if let (decode::Kind::Copy, Some(shape), Some(Operand::Reg(from))) =
                (kind, self.draft.shape(&reg), operands.first_mut())
            {
                *from = self.draft.narrowed(*from, shape.halves).unwrap_or(*from);
                if !shape.is_scalar() && self.draft.form == Form::Physical && self.draft.dice.chance(50) {
                    implicit.push(Operand::Reg(RegOperand::new(waveproof_mir::PhysReg::EXEC, RegFlags::IMPLICIT)));
                }
            }
            operands.insert(0, Operand::Reg(flagged(reg, RegFlags::DEF)));
        }
        operands.extend(pattern.operands.iter().cloned().chain(implicit));
        Some(Instr::new(pattern.opcode, operands))
    }

    /// The shape of what an instruction makes of `operands`, to which it adds the subregister indices.
    fn natural_result(&mut self, kind: decode::Kind, operands: &mut Vec<Operand>) -> Option<Shape> {
        let shapes: Vec<Option<Shape>> = operands.iter().map(|operand| self.draft.shape(operand.as_reg()?)).collect();
        let first = shapes.first().copied().flatten().unwrap_or(Shape::S32);
        match kind {
            decode::Kind::RegSequence => {
                let mut whole = Shape { bank: Bank::Scalar, halves: 0 };
                for (index, shape) in shapes.into_iter().enumerate() {
                    let shape = shape?;
                    operands.insert(
                        2 * index + 1,
                        Operand::SubReg(SubReg(Span { start: whole.halves, len: shape.halves })),
                    );
                    whole = Shape {
                        bank: if shape.is_scalar() { whole.bank } else { shape.bank },
                        halves: whole.halves + shape.halves,
                    };
                }
                Some(whole)
            }
            decode::Kind::InsertSubreg => {
                operands
                    .push(Operand::SubReg(self.draft.dice.choose(first.parts(shapes[1]?.halves, self.draft.target))?));
                Some(first)
            }
            _ => Some(first),
        }
    }

    fn offsets_fit(&self, instr: &Instr) -> bool {
        let decode::Kind::Memory(op) = decode::Kind::of(instr.opcode) else { return true };
        let range = op.offset_range(self.draft.target);
        op.operands(instr).is_some_and(|operands| operands.offsets.iter().all(|offset| range.contains(offset)))
    }

    fn memory(&self, instr: &Instr, Access { words, flags, space }: Access) -> Option<MemOperand> {
        let bytes = match decode::Kind::of(instr.opcode) {
            decode::Kind::Memory(op) if op.data.bytes > 0 => op.data.bytes,
            // Images, typed buffers and atomics that return have their data first.
            _ => 2 * u32::from(self.draft.shape(instr.regs().next()?)?.halves),
        };
        let place = if space == 0 { String::new() } else { format!(", addrspace {space}") };
        Some(MemOperand {
            text: format!("{words} (s{}), align 4{place}", bytes * 8).into(),
            flags,
            bytes: Some(bytes),
            base: MemBase::Unknown,
            offset: 0,
            address_space: (space != 0).then_some(space),
            alias_scope: None,
            noalias: None,
        })
    }
}

impl super::draft::Draft<'_, '_> {
    /// A constant for `slot`, which is inline if nothing else may stand there.
    pub(crate) fn constant(&mut self, kind: Kind, slot: &Slot) -> Option<i64> {
        let format = Format::of(slot.ty);
        Some(match slot.accepts & IMMEDIATES {
            Accepts::INLINE if kind == Kind::Any => Kind::Inline.draw(format, &mut self.dice),
            Accepts::SIMM16 => i64::from(kind.draw(Format::Int16, &mut self.dice) as i16),
            Accepts::UIMM16 => i64::from(kind.draw(Format::Int16, &mut self.dice) as u16),
            none if none.is_empty() => return None,
            _ => kind.draw(format, &mut self.dice),
        })
    }
}
