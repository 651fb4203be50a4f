//! What a draft must obey, so that a twist or a random choice that breaks it can be taken back.

use smallvec::SmallVec;
use waveproof_isa::decode::{Kind, LaneControl, is_phi};
use waveproof_isa::flow::Graph;
use waveproof_isa::legality;
use waveproof_isa::table::{self, Accepts, Encoding, Form, Role, Slot, Type};
use waveproof_isa::target::Feature;
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand, Symbol};

use super::draft::{Draft, is_generic};
use super::form;
use super::place::{Place, places};
use super::profile::Setting;
use super::shape::{Bank, IMMEDIATES, Shape, shape_in};

/// Whether `instr` writes SCC only in that its expansion may.
pub(crate) fn spoils_scc(instr: &Instr) -> bool {
    is_structured(instr) || matches!(Kind::of(instr.opcode), Kind::Lanes(LaneControl::KillIf | LaneControl::Demote))
}

/// The pseudos of structured control flow.
fn is_structured(instr: &Instr) -> bool {
    matches!(Kind::of(instr.opcode), Kind::Structured(_))
}

impl Draft<'_, '_> {
    /// The opcodes of the instructions that break a rule. A function that is being mutated may start with some.
    pub fn faults(&self) -> Vec<Symbol> {
        let illegal = self.function.instrs().filter(|instr| !self.is_legal(instr));
        let mut faults: Vec<Symbol> = illegal.map(|instr| instr.opcode).collect();
        if self.form == form::Form::Ssa {
            self.add_misplaced(&mut faults);
        }
        faults
    }

    /// The instructions that set exec or handle its saved masks, and whether each restores it at the top of a block.
    /// Between the lowering of control flow and register allocation, passes rely on these being as they were made.
    pub fn exec_scaffold(&self) -> Vec<(Symbol, Vec<Operand>, bool)> {
        if self.setting == Setting::Plain {
            return Vec::new();
        }
        let is_exec = |reg: &RegOperand| matches!(reg.reg, Reg::Phys(PhysReg { file: RegFile::Exec, .. }));
        let sets_exec = |instr: &Instr| instr.regs().any(|reg| reg.is_def() && is_exec(reg));
        let operands = self.function.instrs().filter(|instr| sets_exec(instr)).flat_map(Instr::explicit);
        let masks: Vec<Reg> = operands.filter_map(Operand::as_reg).map(|reg| reg.reg).collect();
        let names_mask = |operand: &Operand| operand.as_reg().is_some_and(|reg| masks.contains(&reg.reg));
        places(&self.function)
            .filter(|(_, instr)| sets_exec(instr) || instr.explicit().iter().any(names_mask))
            .map(|(at, instr)| (instr.opcode, instr.operands.clone(), at.index == 0 && sets_exec(instr)))
            .collect()
    }

    /// Second defs of a virtual register, and uses that its def does not dominate.
    fn add_misplaced(&self, faults: &mut Vec<Symbol>) {
        let graph = Graph::of(&self.function);
        let mut defs: SmallVec<[(Reg, Place); 32]> = SmallVec::new();
        for (at, instr) in places(&self.function) {
            defs.extend(instr.regs().filter(|reg| reg.is_def()).map(|reg| (reg.reg, at)));
        }
        for (at, instr) in places(&self.function) {
            for (index, operand) in instr.operands.iter().enumerate() {
                let Operand::Reg(reg @ RegOperand { reg: Reg::Virt(_), .. }) = operand else { continue };
                let Some(&(_, def)) = defs.iter().find(|(defined, _)| *defined == reg.reg) else { continue };
                let is_in_order = match instr.operands.get(index + 1) {
                    _ if reg.is_def() => def == at && reg.sub.is_none(),
                    Some(Operand::Block(from)) if is_phi(instr) => {
                        let from = self.function.blocks.iter().position(|block| block.id == *from);
                        from.is_some_and(|from| graph.dominates(def.block, from))
                    }
                    _ => def.precedes(at, &graph),
                };
                faults.extend((!is_in_order).then_some(instr.opcode));
            }
        }
    }

    pub fn is_legal(&self, instr: &Instr) -> bool {
        let plain_virtual = |reg: &RegOperand| matches!(reg.reg, Reg::Virt(_)) && reg.sub.is_none() && !reg.is_undef();
        if !instr.regs().all(|reg| self.exists(reg)) {
            false
        } else if let Some(form) = table::lookup(instr.opcode, self.target) {
            form.fits(instr)
                && self.is_sensible(form, instr)
                && self.scalars_fit(form, instr)
                && legality::check(instr, &self.function, self.target).is_ok()
        } else if is_generic(instr) {
            self.generic_agrees(instr).unwrap_or(false)
        } else if Kind::of(instr.opcode) == Kind::Lanes(LaneControl::SetInactive) {
            // The last operand only holds a place for the mask that `si-wqm` saves.
            let mask = instr.explicit().last().and_then(Operand::as_reg);
            mask.is_some_and(|mask| matches!(mask.reg, Reg::Virt(_)) && mask.sub.is_none())
        } else if let Some(def) = instr.regs().find(|reg| reg.flags.contains(RegFlags::EARLY_CLOBBER)) {
            instr.regs().all(|source| source.is_def() || source.reg != def.reg)
        } else {
            !is_structured(instr) || instr.explicit().iter().filter_map(Operand::as_reg).all(plain_virtual)
        }
    }

    /// Whether the register has such a part, at such an alignment.
    fn exists(&self, reg: &RegOperand) -> bool {
        match (reg.reg, reg.sub, Shape::of(reg.reg, &self.function)) {
            (Reg::Phys(reg), _, Some(shape)) => reg.span.start % shape.alignment(self.target) == 0,
            (_, Some(sub), Some(shape)) => shape.parts(sub.0.len, self.target).any(|part| part == sub),
            _ => true,
        }
    }

    /// Rules beyond the verifier's, which the code that LLVM makes obeys too.
    fn is_sensible(&self, form: &Form, instr: &Instr) -> bool {
        let name = |index: usize| instr.operands[index].as_reg().map(|reg| (reg.reg, reg.sub));
        let tied = |index: usize, def: usize| match name(index) {
            None => false,
            _ if self.form != form::Form::Ssa => name(index) == name(def),
            Some((reg, _)) => matches!((reg, name(def)), (Reg::Virt(_), Some((Reg::Virt(_), _)))),
        };
        let slot_agrees = |(index, slot): (usize, &Slot)| {
            slot.tied.is_none_or(|def| tied(index, def.into())) && self.suits(&instr.operands[index], slot)
        };
        let implicit_tie =
            instr.operands.iter().rposition(|operand| operand.as_reg().is_some_and(|reg| reg.tied_def.is_some()));
        let clobbers_source = form.is(table::Traits::EARLY_CLOBBER) && {
            let same = |a: Reg, b: Reg| a == b || matches!((a, b), (Reg::Phys(a), Reg::Phys(b)) if a.overlaps(b));
            instr.regs().filter(|reg| !reg.is_def()).any(|source| name(0).is_some_and(|(def, _)| same(def, source.reg)))
        };
        let source = |index| form.index(Role::Src(index)).and_then(name);
        let repeats = !form.is(table::Traits::REPEATS_SOURCE) || [source(1), source(2)].contains(&source(0));
        repeats
            && form.slots.iter().enumerate().all(slot_agrees)
            && implicit_tie.is_none_or(|index| tied(index, 0))
            && !clobbers_source
    }

    /// The verifier takes two parts of one virtual register for one scalar, which they are not once allocated.
    fn scalars_fit(&self, form: &Form, instr: &Instr) -> bool {
        let sources = || form.slots.iter().zip(&instr.operands).filter(|(slot, _)| !slot.role.is_def());
        let regs = sources().filter_map(|(_, operand)| operand.as_reg());
        let scalars: SmallVec<[_; 4]> = regs.filter(|reg| self.shape(reg).is_some_and(Shape::is_scalar)).collect();
        let split = scalars.iter().any(|a| scalars.iter().any(|b| a.reg == b.reg && a.sub != b.sub));
        let is_literal = |(slot, operand): (&Slot, &Operand)| {
            slot.role.is_value() && operand.as_imm().is_some_and(|value| !table::is_inline(value, slot.ty, self.target))
        };
        let others = usize::from(sources().any(is_literal)) + usize::from(form.implicit_uses.contains(&PhysReg::VCC));
        let has_stack = sources().any(|(_, operand)| matches!(operand, Operand::Stack(_)));
        match form.encoding {
            Encoding::Scalar => true,
            Encoding::Sdwa | Encoding::Dpp | Encoding::E64Dpp | Encoding::PackedDpp if has_stack => false,
            // gfx1250 reads only one dword of a scalar source of these.
            Encoding::Packed if self.target.has(Feature::GFX1250) && form.slots[0].ty.bits() == 64 => {
                scalars.is_empty()
            }
            _ if form.name.starts_with("AV_MOV") => instr.operands[1].as_imm().is_some_and(|k| (-16..=64).contains(&k)),
            _ => !split || scalars.len() + others <= legality::constant_bus_limit(form, self.target),
        }
    }

    fn suits(&self, operand: &Operand, slot: &Slot) -> bool {
        let has = |accepts| slot.accepts.intersects(accepts);
        match operand {
            Operand::Reg(reg) => {
                let is_special = matches!(reg.reg, Reg::Phys(PhysReg { file: RegFile::Exec | RegFile::M0, .. }));
                let awaits_allocation = has(Accepts::LOW128) && self.form != form::Form::Physical;
                self.shape(reg).is_some_and(|shape| shape_in(slot, shape.bank) == Some(shape))
                    && !(is_special && has(Accepts::PLAIN_SGPR))
                    && !awaits_allocation
            }
            // Whether a 16-bit integer has the inline constants of an f16 varies with the opcode and the release.
            Operand::Imm(value) if slot.ty == Type::B16 && has(Accepts::INLINE) && !(-16..=64).contains(value) => {
                has(Accepts::LITERAL)
                    && self.reads_one_way(*value, slot)
                    && !table::is_inline(*value, Type::F16, self.target)
            }
            Operand::Imm(value) if slot.role.is_value() => {
                let is_free = has(Accepts::INLINE) && table::is_inline(*value, slot.ty, self.target);
                is_free || has(IMMEDIATES - Accepts::INLINE) && self.reads_one_way(*value, slot)
            }
            Operand::Stack(_) => slot.ty == Type::B32 && has(Accepts::VGPR | Accepts::LITERAL),
            _ => true,
        }
    }

    /// The verifier lets through immediates that no literal can hold, and LLVM's passes disagree on what they mean.
    fn reads_one_way(&self, value: i64, slot: &Slot) -> bool {
        let fits = |bits: u32| (-(1 << (bits - 1))..1 << bits).contains(&value);
        match slot.ty {
            ty if ty.bits() < 64 => fits(ty.bits()) || slot.accepts.intersects(Accepts::SIMM16 | Accepts::UIMM16),
            Type::V2B32 | Type::V2F32 => fits(32),
            _ if slot.accepts.contains(Accepts::CONSTANT) => true,
            Type::F64 => value as u32 == 0,
            _ => (0..1 << 31).contains(&value),
        }
    }

    fn generic_agrees(&self, instr: &Instr) -> Option<bool> {
        let scc = |reg: &RegOperand| reg.reg == PhysReg::SCC.into();
        let (to, rest) = (instr.operands.first()?.as_reg()?, instr.explicit().get(1..)?);
        if Kind::of(instr.opcode) == Kind::Copy && (scc(to) || scc(rest.first()?.as_reg()?)) {
            return Some(
                instr.regs().filter_map(|reg| self.shape(reg)).all(|shape| shape.is_scalar() && shape.halves <= 4),
            );
        }
        let (whole, is_copy) = (self.shape(to)?, Kind::of(instr.opcode) == Kind::Copy);
        for (index, source) in
            rest.iter().enumerate().filter(|(_, operand)| !matches!(operand, Operand::SubReg(_) | Operand::Block(_)))
        {
            let (source, from) = source.as_reg().and_then(|reg| Some((reg, self.shape(reg)?)))?;
            let (halves, is_part) = match rest.get(index + 1) {
                Some(Operand::SubReg(sub)) => (sub.0.len, whole.parts(sub.0.len, self.target).any(|part| part == *sub)),
                _ => (whole.halves, true),
            };
            let banks_agree = match (whole.bank, from.bank) {
                (to, from) if to == from => true,
                (Bank::Scalar, from) => self.uniform_copies && from == Bank::Vgpr,
                _ => is_copy || Kind::of(instr.opcode) == Kind::RegSequence,
            };
            let all_virtual = [to, source].iter().all(|reg| matches!(reg.reg, Reg::Virt(_)));
            if !(from.halves == halves && is_part && banks_agree && (is_copy || all_virtual)) {
                return Some(false);
            }
        }
        Some(true)
    }
}
