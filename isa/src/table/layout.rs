//! The forms of a row: the name and the operand list that LLVM gives each encoding.

use waveproof_mir::PhysReg;

use super::form::Spelling;
use super::row::Shape;
use super::{Accepts, Encoding, Form, Role, Row, Slot, SrcMods, Traits, Type};
use crate::target::{Feature, Target};

const CONSTANTS: Accepts = Accepts::INLINE.union(Accepts::LITERAL);

pub(super) fn forms_of(row: &'static Row, target: &Target) -> impl Iterator<Item = Form> {
    use Encoding::*;
    let encodings: &[Encoding] = match row.shape {
        Shape::Short => &[E32, E64, Sdwa, Dpp, E64Dpp],
        Shape::Long => &[E64, E64Dpp],
        Shape::Packed => &[Packed, PackedDpp],
        Shape::Fixed(_) if row.is(Traits::VECTOR) => &[Fixed],
        Shape::Scalar | Shape::Fixed(_) => &[Scalar],
    };
    let spellings: &[Spelling] = match () {
        _ if row.is(Traits::ONLY_HALVES) => &[Spelling::Fake16, Spelling::True16],
        _ if row.is(Traits::HALVES) => &[Spelling::Plain, Spelling::Fake16, Spelling::True16],
        _ => &[Spelling::Plain],
    };
    let layouts = spellings
        .iter()
        .flat_map(move |&spelling| encodings.iter().map(move |&encoding| Layout { row, encoding, spelling, target }));
    layouts.filter(Layout::is_named).map(Layout::form)
}

#[derive(Clone, Copy)]
pub(super) struct Layout<'t> {
    pub row: &'static Row,
    pub encoding: Encoding,
    pub spelling: Spelling,
    pub target: &'t Target,
}

impl Layout<'_> {
    pub fn form(self) -> Form {
        let mut slots = match (&self.row.shape, self.encoding) {
            (Shape::Fixed(slots), _) => slots.clone(),
            (Shape::Scalar, _) => self.scalar_slots(),
            _ => self.vector_slots(),
        };
        slots.iter_mut().for_each(|slot| self.fit_to_target(slot));
        let [defs, uses] = self.implicit();
        let present = |(reg, is_present): (PhysReg, bool)| is_present.then_some(reg);
        Form {
            name: self.name().into(),
            encoding: self.encoding,
            slots,
            implicit_defs: defs.into_iter().filter_map(present).collect(),
            implicit_uses: uses.into_iter().filter_map(present).collect(),
            available: self.is_available(),
            encodable: self.is_encodable(),
            row: self.row,
            second_row: None,
            spelling: self.spelling,
        }
    }

    fn is(&self, traits: Traits) -> bool {
        self.row.is(traits)
    }

    fn is_dpp(&self) -> bool {
        matches!(self.encoding, Encoding::Dpp | Encoding::E64Dpp | Encoding::PackedDpp)
    }

    fn is_short(&self) -> bool {
        matches!(self.encoding, Encoding::E32 | Encoding::Dpp)
    }

    fn is_compare(&self) -> bool {
        self.row.dst.is_none()
    }

    fn is_64_bit(&self) -> bool {
        self.row.dst.iter().chain(&self.row.srcs).any(|ty| ty.bits() == 64)
    }

    /// Whether LLVM has such an opcode on any target.
    fn is_named(&self) -> bool {
        match self.encoding {
            Encoding::Sdwa => !self.is(Traits::NO_SDWA) && !self.is_64_bit() && self.spelling == Spelling::Plain,
            Encoding::PackedDpp => self.is(Traits::WHOLE | Traits::MODE) || self.is(Traits::MIX),
            Encoding::Dpp | Encoding::E64Dpp => !(self.is(Traits::NO_DPP) || self.is_compare() && self.is_64_bit()),
            _ => true,
        }
    }

    fn is_available(&self) -> bool {
        let has = |feature| self.target.has(feature);
        let spelled_so = match self.spelling {
            Spelling::Plain => !self.is(Traits::HALVES) || !has(Feature::GFX11),
            // Before `llc` 21, which operations have which of these names changes with each release.
            _ if self.target.release().is_some_and(|release| release < 21) => false,
            Spelling::Fake16 => has(Feature::GFX11) && !self.target.true16(),
            Spelling::True16 => self.target.true16(),
        };
        spelled_so && self.has_encoding() && self.row.exists_on(self.target)
    }

    fn is_encodable(&self) -> bool {
        let is_named = self.spelling == Spelling::Plain || self.target.has(Feature::GFX11);
        is_named && self.has_encoding() && self.row.is_in_hardware(self.target)
    }

    fn has_encoding(&self) -> bool {
        let (has, short) = (|feature| self.target.has(feature), (self.row.short_where)(self.target));
        match self.encoding {
            Encoding::E32 => short,
            Encoding::E64 | Encoding::E64Dpp if self.is(Traits::DOT) => !has(Feature::GFX10) && !self.is_dpp(),
            Encoding::Dpp if self.is(Traits::DOT) => has(Feature::GFX10),
            Encoding::Sdwa => short && has(Feature::SDWA) && !(self.is(Traits::ACCUMULATES) && has(Feature::GFX9)),
            Encoding::Dpp if self.is_64_bit() => short && has(Feature::DPP64),
            Encoding::Dpp => short && has(if self.is_compare() { Feature::GFX11 } else { Feature::DPP }),
            // LLVM ties a 32-bit accumulator to this form's 16-bit result.
            Encoding::E64Dpp if self.is(Traits::ACCUMULATES) && self.spelling == Spelling::True16 => false,
            Encoding::E64Dpp | Encoding::PackedDpp => has(Feature::GFX11) && !self.is_64_bit(),
            _ => true,
        }
    }

    fn name(&self) -> String {
        let (base, tail) = self.row.name.split_at(self.row.name.find("_nosdst").unwrap_or(self.row.name.len()));
        let spelling = ["", "_fake16", "_t16"][self.spelling as usize];
        let encoding = match self.encoding {
            Encoding::E32 => "_e32",
            Encoding::E64 => "_e64",
            Encoding::Sdwa => "_sdwa",
            Encoding::Dpp if self.is_compare() => "_e32_dpp",
            Encoding::Dpp | Encoding::PackedDpp => "_dpp",
            Encoding::E64Dpp => "_e64_dpp",
            _ => "",
        };
        [base, spelling, tail, encoding].concat()
    }

    fn implicit(&self) -> [[(PhysReg, bool); 4]; 2] {
        let vector = self.is(Traits::VECTOR);
        let flag = if vector { PhysReg::VCC } else { PhysReg::SCC };
        let flag_is_implicit =
            !vector && !self.is(Traits::CLOBBERS_FLAG) || self.is_short() || self.encoding == Encoding::Sdwa;
        // LLVM's SDWA compares name their mask, yet those of class also list VCC.
        let names_mask = self.encoding == Encoding::Sdwa && self.is_compare() && !self.is(Traits::CLASS);
        let writes_flag = self.is(Traits::FLAG_OUT) && flag_is_implicit && !names_mask && !self.is(Traits::NO_MASK_DST);
        let reads_flag = self.is(Traits::FLAG_IN) && flag_is_implicit || self.is(Traits::READS_VCC);
        let writes_flag = writes_flag || self.is(Traits::CLOBBERS_FLAG);
        let writes_exec = self.is(Traits::WRITES_EXEC);
        let reads_exec = if vector { !self.is(Traits::IGNORES_EXEC) } else { writes_exec };
        [
            [
                (flag, writes_flag && vector),
                (PhysReg::EXEC, writes_exec),
                (flag, writes_flag && !vector),
                (PhysReg::M0, self.is(Traits::WRITES_M0)),
            ],
            [(PhysReg::MODE, self.is(Traits::MODE)), (flag, reads_flag), (PhysReg::EXEC, reads_exec), (flag, false)],
        ]
    }

    fn fit_to_target(&self, slot: &mut Slot) {
        if matches!(slot.role, Role::MaskDst | Role::MaskSrc) {
            slot.ty = if self.target.wave_size() == 32 { Type::B32 } else { Type::B64 };
        }
        if self.is(Traits::WHOLE_CONSTANTS) && slot.accepts.contains(Accepts::LITERAL) {
            slot.accepts |= Accepts::CONSTANT;
        }
        if self.row.name == "V_ACCVGPR_WRITE_B32_e64" && !self.target.has(Feature::GFX90A) {
            slot.accepts -= Accepts::SGPR;
        }
        if slot.accepts.contains(Accepts::VGPR) {
            let is_half = slot.ty.bits() == 16 && self.spelling != Spelling::Plain;
            let is_short = self.is_short() || self.encoding == Encoding::Fixed;
            slot.accepts.set(Accepts::ALIGNED, slot.ty.bits() == 64 && self.target.aligned_vgprs());
            if is_half && self.spelling == Spelling::True16 {
                slot.accepts |= Accepts::HALF;
            }
            if is_half && is_short {
                slot.accepts |= Accepts::LOW128;
            }
        }
    }

    fn is_accumulator(&self, source: usize) -> bool {
        self.is(Traits::ACCUMULATES) && source + 1 == self.row.srcs.len()
    }

    fn scalar_slots(&self) -> Vec<Slot> {
        let dst = self.row.dst.map(|ty| Slot::new(Role::Dst, ty, Accepts::SGPR));
        let source = |(index, &ty): (usize, &Type)| match self.is_accumulator(index) {
            true => Slot::new(Role::Src(index as u8), ty, Accepts::SGPR).tied_to(0),
            false => Slot::new(Role::Src(index as u8), ty, Accepts::SGPR | CONSTANTS),
        };
        dst.into_iter().chain(self.row.srcs.iter().enumerate().map(source)).collect()
    }

    fn vector_slots(&self) -> Vec<Slot> {
        let mut slots = Vec::with_capacity(18);
        let sdwa = self.encoding == Encoding::Sdwa;
        let names_masks = !self.is_short() && !sdwa;
        let mask = |role| Slot::new(role, Type::B64, Accepts::SGPR | Accepts::PLAIN_SGPR);
        // A mix instruction merges its f16 result into a whole register.
        let merges = self.is(Traits::MIX) && self.row.dst == Some(Type::F16);
        let destination = |role| self.row.dst.map(|ty| Slot::new(role, ty, Accepts::VGPR));
        slots.extend(destination(Role::Dst));
        if self.is(Traits::FLAG_OUT) && !self.is(Traits::NO_MASK_DST) && (names_masks || sdwa && self.is_compare()) {
            slots.push(mask(Role::MaskDst));
        }
        if self.is_dpp() {
            slots.extend(match self.is(Traits::ACCUMULATES) || merges {
                true => destination(Role::Unread).filter(|_| !self.is_short()),
                false if self.is(Traits::MIX) => destination(Role::Old),
                false => destination(Role::Old).map(|slot| slot.tied_to(0)),
            });
        }
        (0..self.row.srcs.len()).for_each(|index| self.push_source(index, &mut slots));
        if self.is(Traits::FLAG_IN) && names_masks && !self.is(Traits::READS_VCC) {
            slots.push(mask(Role::MaskSrc));
        }
        let mut fields = |roles: &[(Role, bool)]| {
            let slot = |role| match role {
                Role::Old => Slot::new(role, Type::B32, Accepts::VGPR).tied_to(0),
                _ => Slot::field(role),
            };
            slots.extend(roles.iter().filter(|(_, present)| *present).map(|&(role, _)| slot(role)));
        };
        let (clamp, omod) = (self.is(Traits::CLAMP), self.is(Traits::OMOD));
        match self.encoding {
            Encoding::Sdwa => fields(&[
                (Role::Clamp, !self.is(Traits::NO_MASK_DST)),
                (Role::Omod, self.row.dst.is_some_and(Type::is_float)),
                (Role::DstSel, !self.is_compare()),
                (Role::DstUnused, !self.is_compare()),
                (Role::SrcSel(0), true),
                (Role::SrcSel(1), self.row.srcs.len() > 1),
            ]),
            Encoding::E64 | Encoding::E64Dpp => fields(&[
                (Role::Clamp, clamp),
                (Role::Omod, omod),
                (Role::Control, self.is(Traits::CONTROL)),
                (Role::Placeholder, self.is(Traits::OP_SEL) || self.spelling == Spelling::True16),
            ]),
            Encoding::Packed | Encoding::PackedDpp => {
                let both_pairs = !self.is(Traits::MIX) && self.row.srcs[0].is_packed() && !self.is(Traits::NO_NEG);
                let pair = |present| [(Role::Placeholder, present); 2];
                fields(&[&[(Role::Clamp, true), (Role::Old, merges)][..], &pair(true), &pair(both_pairs)].concat());
            }
            _ => {}
        }
        fields(&[Role::DppCtrl, Role::RowMask, Role::BankMask, Role::BoundCtrl].map(|role| (role, self.is_dpp())));
        slots
    }

    fn push_source(&self, index: usize, slots: &mut Vec<Slot>) {
        let has = |feature| self.target.has(feature);
        let accumulator = self.is_accumulator(index);
        let plain_class_mask =
            self.is(Traits::CLASS) && index == 1 && self.spelling == Spelling::Plain && !self.is(Traits::NO_MASK_DST);
        let has_mods = (self.is(Traits::MODS) || self.spelling == Spelling::True16) && !plain_class_mask;
        let long_constants = if has(Feature::GFX10) { CONSTANTS } else { Accepts::INLINE };
        let (has_mods, others) = match self.encoding {
            Encoding::E32 if index == 0 => (false, Accepts::SGPR | CONSTANTS),
            Encoding::E32 => (false, Accepts::empty()),
            Encoding::Sdwa => (!accumulator, if has(Feature::GFX9) { Accepts::SGPR } else { Accepts::empty() }),
            Encoding::Dpp => (has_mods && !accumulator, Accepts::empty()),
            Encoding::E64Dpp | Encoding::PackedDpp => {
                let scalar = index == 2 || index == 1 && has(Feature::GFX11_5) && !self.is(Traits::MIX);
                (has_mods, if scalar { Accepts::SGPR | Accepts::INLINE } else { Accepts::empty() })
            }
            Encoding::Packed if self.is(Traits::MIX) => (true, Accepts::SGPR | Accepts::INLINE),
            Encoding::Packed => (true, Accepts::SGPR | long_constants),
            _ => (has_mods, Accepts::SGPR | long_constants),
        };
        if has_mods {
            let reads_both_halves = matches!(self.row.shape, Shape::Packed) && !self.is(Traits::MIX);
            let default = if reads_both_halves { SrcMods::OP_SEL_HI.bits() as u8 } else { 0 };
            slots.push(Slot { default, ..Slot::field(Role::Mods(index as u8)) });
        }
        let slot = Slot::new(Role::Src(index as u8), self.row.srcs[index], Accepts::VGPR);
        slots.push(if accumulator { slot.tied_to(0) } else { Slot { accepts: Accepts::VGPR | others, ..slot } });
    }
}
