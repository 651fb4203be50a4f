//! Values for the fields that steer an instruction: modifiers, selects and DPP controls.

use waveproof_isa::table::{Encoding, Form, Role, SrcMods, Traits};
use waveproof_isa::target::Feature;
use waveproof_mir::{Instr, Operand, RegFlags, RegOperand};

use super::draft::{Draft, flagged};
use super::form;
use super::shape::Shape;

const DST_PRESERVE: i64 = 2;

impl Draft<'_, '_> {
    /// The bits of the modifiers of `source` that mean something.
    pub fn modifier_bits(&self, form: &Form, source: u8) -> SrcMods {
        let is_float =
            form.slot(Role::Src(source)).is_some_and(|slot| slot.ty.is_float()) || form.is(Traits::SIGN_MODS);
        let mut bits = if is_float { SrcMods::NEG | SrcMods::ABS } else { SrcMods::empty() };
        match form.encoding {
            Encoding::Sdwa if !is_float => bits |= SrcMods::sext(self.target),
            Encoding::Packed => bits |= SrcMods::OP_SEL | SrcMods::OP_SEL_HI,
            Encoding::E64 if form.is(Traits::OP_SEL) && !self.target.true16() => {
                let is_half = |role| form.slot(role).is_some_and(|slot| slot.ty.bits() == 16);
                bits.set(SrcMods::OP_SEL, is_half(Role::Src(source)));
                bits.set(SrcMods::OP_SEL_HI, source == 0 && is_half(Role::Dst));
            }
            _ => {}
        }
        bits
    }

    /// A value for a field that is not a modifier; `None` for one that is left alone.
    pub fn control_value(&mut self, role: Role) -> Option<i64> {
        let dice = &mut self.dice;
        Some(match role {
            Role::SrcSel(_) | Role::DstSel => dice.pick(&[6, 0, 1, 2, 3, 4, 5, 4, 5, 6]),
            Role::DstUnused => dice.pick(&[0, 0, 0, 1, DST_PRESERVE]),
            Role::RowMask | Role::BankMask if dice.chance(50) => dice.below(16) as i64,
            Role::RowMask | Role::BankMask => 0xf,
            Role::BoundCtrl | Role::FetchInactive => dice.below(2) as i64,
            Role::DppCtrl => self.dpp_control(),
            Role::Dpp8 => i64::from(dice.word() & 0xff_ffff),
            Role::Control => dice.below(256) as i64,
            _ => return None,
        })
    }

    fn dpp_control(&mut self) -> i64 {
        let (dice, target) = (&mut self.dice, self.target);
        match dice.below(6) {
            0 | 1 => dice.pick(&[0xb1, 0xe4, 0x00, 0x1b, 0x55]),
            // Row shifts and rotations.
            2 | 3 => dice.pick(&[0x100, 0x110, 0x120]) + dice.pick(&[1, 2, 4, 8, 15]),
            // Row share, which gfx90a calls row_newbcast.
            4 if target.has(Feature::GFX10) || target.has(Feature::GFX90A) => 0x150 + dice.below(16) as i64,
            _ if target.has(Feature::GFX10) => dice.pick(&[0x140, 0x141, 0x161, 0x168]),
            _ => dice.pick(&[0x130, 0x134, 0x138, 0x13c, 0x140, 0x141, 0x142, 0x143]),
        }
    }

    /// SDWA that preserves the rest of its destination reads it through a tied implicit operand; any other has none.
    pub fn tie_preserved(&mut self, form: &Form, instr: &mut Instr, old: Option<RegOperand>) -> Option<()> {
        if form.encoding != Encoding::Sdwa {
            return Some(());
        }
        instr
            .operands
            .retain(|operand| operand.as_reg().is_none_or(|reg| !reg.is_implicit() || reg.tied_def.is_none()));
        if form.field(instr, Role::DstUnused) == DST_PRESERVE {
            (!form.is(Traits::ACCUMULATES)).then_some(())?;
            let old = match self.form {
                form::Form::Ssa => old.unwrap_or_else(|| self.fresh(Shape::V32, false)),
                _ => *instr.operands[0].as_reg()?,
            };
            instr.operands.push(Operand::Reg(RegOperand { tied_def: Some(0), ..flagged(old, RegFlags::IMPLICIT) }));
        }
        Some(())
    }
}
