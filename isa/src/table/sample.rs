//! Random valid instructions, for tests of the model.

use waveproof_mir::{Function, Instr, Operand, PhysReg, RegFile, RegFlags, RegOperand, Span};

use super::{Accepts, Encoding, Form, Role, Shape, Slot, SrcMods, Traits, Type, inline_floats};
use crate::legality;
use crate::target::{Feature, Target};

/// The first dwords of each register file, which are all that [`Form::sample`] names.
pub const SAMPLE_REGISTERS: u16 = 8;

impl Form {
    /// A legal instruction of this form on physical registers, with random operands and fields. It does not keep
    /// the register-bank rules of a dual instruction, which only the assembler checks.
    ///
    /// # Panics
    /// If the form is not `available` on `target`, it may.
    pub fn sample(&self, target: &Target, random: &mut dyn FnMut() -> u64) -> Instr {
        let mut sampler = Sampler { form: self, target, random, literal: 0 };
        let no_registers = Function::default();
        let attempts = (0..10_000).filter_map(|_| sampler.attempt());
        let mut legal = attempts.filter(|instr| legality::check(instr, &no_registers, target).is_ok());
        legal.next().expect("a form that its target has can be legal")
    }
}

struct Sampler<'a> {
    form: &'a Form,
    target: &'a Target,
    random: &'a mut dyn FnMut() -> u64,
    /// An instruction has one literal, however often it is used.
    literal: u64,
}

impl Sampler<'_> {
    fn below(&mut self, limit: usize) -> usize {
        ((self.random)() % limit as u64) as usize
    }

    fn attempt(&mut self) -> Option<Instr> {
        self.literal = (self.random)();
        let form = self.form;
        let mut instr = form.build_with(|slot| match slot.role.is_value() {
            true => Some(self.value(slot)),
            false => self.field(slot).map(Operand::Imm),
        });
        let defs: Vec<RegOperand> = instr.regs().filter(|reg| reg.is_def() && !reg.is_implicit()).copied().collect();
        let use_of = |def: usize| RegOperand::new(defs[def].reg, RegFlags::empty());
        for (slot, operand) in form.slots.iter().zip(&mut instr.operands) {
            if let Some(def) = slot.tied.or((slot.role == Role::Old).then_some(0)) {
                *operand = Operand::Reg(use_of(def.into()));
            }
        }
        if form.is(Traits::REPEATS_SOURCE) {
            *form.operand_mut(&mut instr, Role::Src(0))? = form.operand(&instr, Role::Src(1))?.clone();
        }
        if form.field(&instr, Role::DstUnused) == 2 {
            instr.operands.push(Operand::Reg(RegOperand { flags: RegFlags::IMPLICIT, tied_def: Some(0), ..use_of(0) }));
        }
        let overlap = |a: &RegOperand, b: &RegOperand| match (a.reg, b.reg) {
            (waveproof_mir::Reg::Phys(a), waveproof_mir::Reg::Phys(b)) => a.overlaps(b),
            _ => false,
        };
        let defs_overlap = defs.len() == 2 && overlap(&defs[0], &defs[1]);
        let is_clobbered = |reg: &RegOperand| form.is(Traits::EARLY_CLOBBER) && !reg.is_def() && overlap(reg, &defs[0]);
        (!defs_overlap && !instr.regs().any(is_clobbered)).then_some(instr)
    }

    fn value(&mut self, slot: &Slot) -> Operand {
        use Accepts as A;
        let kinds =
            [A::VGPR, A::VGPR, A::VGPR, A::AGPR, A::SGPR, A::INLINE, A::LITERAL, A::CONSTANT, A::SIMM16, A::UIMM16];
        let kinds: Vec<A> = kinds.into_iter().filter(|&kind| slot.accepts.contains(kind)).collect();
        let (kind, bits) = (kinds[self.below(kinds.len())], self.literal);
        let floats = inline_floats(slot.ty, self.target);
        let file = match kind {
            A::VGPR => RegFile::Vgpr,
            A::AGPR => RegFile::Agpr,
            A::SGPR => RegFile::Sgpr,
            // Each half of `AV_MOV_B64_IMM_PSEUDO`'s constant must be inline.
            _ if self.form.base().starts_with("AV_") => return Operand::Imm(self.below(81) as i64 - 16),
            A::INLINE if !floats.is_empty() && self.below(2) == 0 => {
                return Operand::Imm(floats[self.below(floats.len())] as i64);
            }
            A::INLINE => return Operand::Imm(self.below(81) as i64 - 16),
            A::SIMM16 => return Operand::Imm((bits as i16).into()),
            _ if kind == A::UIMM16 || slot.ty.bits() == 16 => return Operand::Imm((bits as u16).into()),
            _ if slot.ty == Type::F64 => return Operand::Imm((bits << 32) as i64),
            _ if slot.ty.bits() == 32 => return Operand::Imm((bits as i32).into()),
            _ => return Operand::Imm((bits >> 33) as i64),
        };
        // gfx8's SDWA compares can write only VCC.
        if slot.role == Role::MaskDst && self.form.encoding == Encoding::Sdwa && !self.target.has(Feature::GFX9) {
            return Operand::Reg(RegOperand::new(PhysReg::VCC, RegFlags::empty()));
        }
        let len = (if kind == A::SGPR { slot.scalar_bits() } else { slot.vector_bits() } / 16) as u16;
        let step = if kind == A::SGPR || slot.accepts.contains(A::ALIGNED) { len } else { len.min(2) };
        let start = step * self.below(usize::from((2 * SAMPLE_REGISTERS - len) / step + 1)) as u16;
        Operand::Reg(RegOperand::new(PhysReg { file, span: Span { start, len } }, RegFlags::empty()))
    }

    /// Each field is left at its default half of the time.
    fn field(&mut self, slot: &Slot) -> Option<i64> {
        let (form, bits) = (self.form, ((self.random)() >> 1) as i64);
        let (is_sdwa, is_compare) = (form.encoding == Encoding::Sdwa, form.result_type().is_none());
        if slot.role == Role::DppCtrl {
            return Some(if self.below(4) == 0 { bits & 0xff } else { 0x100 + bits % 0x70 });
        }
        (self.below(2) == 0).then_some(match slot.role {
            Role::Mods(index) => bits & self.modifiers(index, slot.second).bits(),
            Role::Clamp if is_sdwa && is_compare => 0,
            Role::Clamp | Role::BoundCtrl | Role::FetchInactive => bits & 1,
            Role::Omod => bits & 3,
            Role::DstSel if form.is(Traits::ACCUMULATES) => 6,
            Role::DstUnused if form.is(Traits::ACCUMULATES) => 0,
            Role::SrcSel(_) | Role::DstSel => bits % 7,
            Role::DstUnused => bits % 3,
            Role::Dpp8 => bits & 0xff_ffff,
            Role::RowMask | Role::BankMask => bits & 0xf,
            Role::Control if form.is_float() => bits & 3,
            Role::Control => bits & 0xff,
            _ => 0,
        })
    }

    /// The modifiers that mean something on source `index`.
    fn modifiers(&self, index: u8, second: bool) -> SrcMods {
        let form = self.form;
        let row = form.second_row.filter(|_| second).unwrap_or(form.row);
        let (ty, sign) = (row.srcs[usize::from(index)], SrcMods::NEG | SrcMods::ABS);
        let has_sign = ty.is_float() || row.is(Traits::SIGN_MODS);
        let selects_halves =
            row.is(Traits::OP_SEL) && !form.slots.iter().any(|slot| slot.accepts.contains(Accepts::HALF));
        match form.encoding {
            Encoding::Dual => SrcMods::NEG,
            Encoding::Sdwa if has_sign => sign,
            Encoding::Sdwa => SrcMods::sext(self.target),
            _ if row.is(Traits::CROSS_LANE) => {
                if index < 2 {
                    SrcMods::OP_SEL
                } else {
                    SrcMods::empty()
                }
            }
            _ if row.is(Traits::MIX) => sign | SrcMods::OP_SEL | SrcMods::OP_SEL_HI,
            _ if matches!(row.shape, Shape::Packed) => sign | SrcMods::OP_SEL | SrcMods::OP_SEL_HI,
            _ if row.is(Traits::ACCUMULATES) && index == 2 => SrcMods::empty(),
            _ => {
                let mut allowed = if has_sign { sign } else { SrcMods::empty() };
                allowed.set(SrcMods::OP_SEL, selects_halves && ty.bits() == 16);
                allowed
                    .set(SrcMods::OP_SEL_HI, selects_halves && index == 0 && row.dst.is_some_and(|ty| ty.bits() == 16));
                allowed
            }
        }
    }
}
