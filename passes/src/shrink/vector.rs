//! From e64 to e32.

use waveproof_isa::legality;
use waveproof_isa::table::{Accepts, Encoding, Form, Role, Slot, Traits};
use waveproof_mir::{Instr, Operand, Reg, RegFile, RegFlags};

use super::Context;
use crate::operands::{is_vgpr, replacing};

/// A short encoding can name this many VGPRs as 16-bit operands.
const LOW_VGPRS: u16 = 128;

impl Context<'_> {
    /// `instr` in the short encoding, with its sources exchanged if it takes that.
    pub(super) fn shrunk(self, instr: &Instr, form: &'static Form) -> Option<Instr> {
        if form.encoding != Encoding::E64 {
            return None;
        }
        self.encoded_short(instr, form).or_else(|| {
            let (commuted, form) = self.commuted(instr, form)?;
            self.encoded_short(&commuted, form)
        })
    }

    /// Whether nothing in `instr` needs the long encoding.
    fn can_shrink(self, instr: &Instr, form: &Form) -> bool {
        let operand = |role| form.operand(instr, role);
        let is_vgpr = |source| is_vgpr(source, self.function);
        let is_vcc = |mask| (self.rules.is_vcc)(form, mask, self.target);
        // The third source of a carry operation or a select is its mask. Any other must be an accumulator.
        operand(Role::Src(2)).is_none_or(|third| form.is(Traits::ACCUMULATES) && is_vgpr(third))
            && operand(Role::Src(1)).is_none_or(is_vgpr)
            && !(self.rules.has_source_modifier)(form, instr)
            && !(self.rules.has_output_modifier)(form, instr)
            && [Role::Placeholder, Role::Control].iter().all(|&role| form.field(instr, role) == 0)
            && [Role::MaskDst, Role::MaskSrc].into_iter().filter_map(operand).all(is_vcc)
    }

    fn encoded_short(self, instr: &Instr, form: &Form) -> Option<Instr> {
        let short = form.sibling(Encoding::E32, self.target).filter(|_| self.can_shrink(instr, form))?;
        let mut new = short.build_with(|slot| form.operand(instr, slot.role).cloned());
        if form.operand(instr, Role::MaskSrc).and_then(Operand::as_reg).is_some_and(|mask| mask.is_undef()) {
            let is_vcc = |reg| matches!(reg, Reg::Phys(reg) if reg.file == RegFile::Vcc);
            let reads = new.regs_mut().filter(|read| read.is_implicit() && !read.is_def() && is_vcc(read.reg));
            reads.for_each(|read| read.flags |= RegFlags::UNDEF);
        }
        Some(replacing(instr, form, new)).filter(|new| self.is_legal(new, short))
    }

    /// `instr` with its first two sources exchanged, and its new form.
    pub(super) fn commuted(self, instr: &Instr, form: &'static Form) -> Option<(Instr, &'static Form)> {
        let commuted =
            (self.rules.commuted)(form, self.target).filter(|other| other.slots.len() == form.slots.len())?;
        let mut new = Instr { opcode: commuted.name, ..instr.clone() };
        new.operands.swap(form.index(Role::Src(0))?, form.index(Role::Src(1))?);
        match (form.index(Role::Mods(0)), form.index(Role::Mods(1))) {
            (Some(first), Some(second)) => new.operands.swap(first, second),
            (None, None) => {}
            _ => return None,
        }
        Some((new, commuted))
    }

    pub(super) fn is_legal(self, instr: &Instr, form: &Form) -> bool {
        let is_in_reach = |(slot, operand): (&Slot, &Operand)| match operand.as_reg().map(|operand| operand.reg) {
            _ if !slot.accepts.contains(Accepts::LOW128) || !is_vgpr(operand, self.function) => true,
            Some(Reg::Phys(reg)) => reg.span.start / 2 < LOW_VGPRS,
            Some(Reg::Virt(reg)) => self.function.vregs[&reg].class.ends_with("_lo128"),
            _ => false,
        };
        form.slots.iter().zip(&instr.operands).all(is_in_reach)
            && legality::check(instr, self.function, self.target).is_ok()
    }
}
