//! One opcode: a row in one encoding, with its operand list.

use smallvec::SmallVec;
use waveproof_mir::{Instr, InstrFlags, Operand, PhysReg, RegFlags, RegOperand, Symbol};

use super::{Role, Row, Slot, SrcMods, Table, Traits, Type};
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Encoding {
    Scalar,
    E32,
    E64,
    Sdwa,
    /// DPP on the e32 form.
    Dpp,
    E64Dpp,
    /// VOP3P.
    Packed,
    PackedDpp,
    /// A vector instruction with one operand list of its own: `V_READLANE_B32`, `V_FMAAK_F32`, the pseudos.
    Fixed,
    /// VOPD: two operations. The slots of the second are marked.
    Dual,
}

/// The spelling of a 16-bit operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Spelling {
    Plain,
    Fake16,
    True16,
}

#[derive(Clone, Debug)]
pub struct Form {
    /// The opcode as MIR spells it.
    pub name: Symbol,
    pub encoding: Encoding,
    /// The explicit operands, in the order of `Instr::operands`.
    pub slots: Vec<Slot>,
    /// As `llc` demands them, so `$vcc` and `$exec` even in wave32.
    pub implicit_defs: SmallVec<[PhysReg; 2]>,
    pub implicit_uses: SmallVec<[PhysReg; 3]>,
    /// Whether the target can run this form. LLVM's tests also use forms that their target lacks.
    pub available: bool,
    /// Whether the hardware has it, whatever name this release or these flags give it.
    pub encodable: bool,
    pub row: &'static Row,
    /// The Y half of a dual instruction.
    pub second_row: Option<&'static Row>,
    pub(super) spelling: Spelling,
}

impl Form {
    /// The name without encoding and 16-bit spelling, such as `V_ADD_F16`. For a dual form, that of its X half.
    pub fn base(&self) -> &'static str {
        self.row.name.as_str()
    }

    /// Whether the operation has all of `traits`. For a dual form, whether either half has.
    pub fn is(&self, traits: Traits) -> bool {
        self.row.is(traits) || self.second_row.is_some_and(|row| row.is(traits))
    }

    /// Whether a source or the result is a float.
    pub fn is_float(&self) -> bool {
        self.slots.iter().any(|slot| slot.ty.is_float())
    }

    /// Whether it is a float sum or difference, into which a product may be fused.
    pub fn is_sum(&self) -> bool {
        let adds = |row: &Row| row.name.split('_').any(|word| matches!(word, "ADD" | "SUB" | "SUBREV"));
        self.is_float() && (adds(self.row) || self.second_row.is_some_and(adds))
    }

    /// Whether the model gives `flag` a meaning on this form, so that a proof shows it to hold.
    pub fn heeds(&self, flag: InstrFlags) -> bool {
        match flag {
            InstrFlags::NNAN | InstrFlags::NINF | InstrFlags::NSZ => self.is_float(),
            InstrFlags::NUW | InstrFlags::NSW => {
                matches!(self.base(), "V_ADD_U32" | "V_SUB_U32" | "S_ADD_I32" | "S_SUB_I32")
            }
            InstrFlags::DISJOINT => matches!(self.base(), "S_OR_B32" | "S_OR_B64" | "V_OR_B32"),
            _ => false,
        }
    }

    /// `None` for a compare.
    pub fn result_type(&self) -> Option<Type> {
        self.row.dst
    }

    pub fn source_types(&self) -> &'static [Type] {
        &self.row.srcs
    }

    /// The position of `role` among the operands; in a dual form, in the X half.
    pub fn index(&self, role: Role) -> Option<usize> {
        self.slots.iter().position(|slot| slot.role == role && !slot.second)
    }

    pub fn slot(&self, role: Role) -> Option<&Slot> {
        self.index(role).map(|index| &self.slots[index])
    }

    pub fn operand<'i>(&self, instr: &'i Instr, role: Role) -> Option<&'i Operand> {
        instr.operands.get(self.index(role)?)
    }

    pub fn operand_mut<'i>(&self, instr: &'i mut Instr, role: Role) -> Option<&'i mut Operand> {
        instr.operands.get_mut(self.index(role)?)
    }

    /// Whether its result fills half a register.
    pub fn writes_half(&self) -> bool {
        self.slots.first().is_some_and(|slot| slot.ty.bits() == 16)
    }

    /// The value of a field such as `Role::Clamp`; 0 if the form has none.
    pub fn field(&self, instr: &Instr, role: Role) -> i64 {
        self.operand(instr, role).and_then(Operand::as_imm).unwrap_or(0)
    }

    pub fn mods(&self, instr: &Instr, source: u8) -> SrcMods {
        SrcMods::from_bits_retain(self.field(instr, Role::Mods(source)))
    }

    /// Whether `instr` has this operand list: as many operands, with registers for defs and numbers for fields.
    pub fn fits(&self, instr: &Instr) -> bool {
        let fits = |(slot, operand): (&Slot, &Operand)| match operand {
            Operand::Reg(reg) => slot.role.is_value() && reg.is_def() == slot.role.is_def(),
            Operand::Imm(_) => !slot.role.is_def(),
            Operand::Stack(_) | Operand::Address(_) => slot.role.is_value() && !slot.role.is_def(),
            _ => false,
        };
        let explicit = instr.explicit();
        explicit.len() == self.slots.len() && self.slots.iter().zip(explicit).all(fits)
    }

    /// An instruction from its defs and sources (the slots whose role `is_value`), in order. The fields change
    /// nothing, defs are marked, and the implicit operands follow.
    ///
    /// # Panics
    /// If there are too few `values`.
    pub fn build(&self, values: impl IntoIterator<Item = Operand>) -> Instr {
        let mut values = values.into_iter();
        self.build_with(|slot| slot.role.is_value().then(|| values.next().expect("an operand for each value slot")))
    }

    /// Like [`Form::build`], asking `choose` for each slot in order. `None` stands for a field's default.
    pub fn build_with(&self, mut choose: impl FnMut(&Slot) -> Option<Operand>) -> Instr {
        let mut operands = Vec::with_capacity(self.slots.len() + self.implicit_defs.len() + self.implicit_uses.len());
        for slot in &self.slots {
            let mut operand = choose(slot).unwrap_or_else(|| slot.default_operand());
            if let Some(reg) = operand.as_reg_mut() {
                reg.flags.set(RegFlags::DEF, slot.role.is_def());
                reg.flags.set(RegFlags::EARLY_CLOBBER, slot.role == Role::Dst && self.is(Traits::EARLY_CLOBBER));
            }
            operands.push(operand);
        }
        let implicit = |flags| move |&reg: &PhysReg| Operand::Reg(RegOperand::new(reg, RegFlags::IMPLICIT | flags));
        operands.extend(self.implicit_defs.iter().map(implicit(RegFlags::DEF)));
        operands.extend(self.implicit_uses.iter().map(implicit(RegFlags::empty())));
        Instr::new(self.name, operands)
    }

    /// The same operation in another encoding, if `target` has it.
    pub fn sibling(&self, encoding: Encoding, target: &Target) -> Option<&'static Form> {
        self.relative(self.row.name, encoding, target)
    }

    /// The form that computes the same once `Src(0)` and `Src(1)` are exchanged along with their modifiers: this
    /// one, the reversed opcode, or the mirrored predicate. The operands may not be legal in their new slots.
    pub fn commuted(&self, target: &Target) -> Option<&'static Form> {
        let moves_source_0 = self.index(Role::DppCtrl).is_some();
        self.relative(self.row.commuted.filter(|_| !moves_source_0)?, self.encoding, target)
    }

    fn relative(&self, base: Symbol, encoding: Encoding, target: &Target) -> Option<&'static Form> {
        let form = Table::of(target).by_row.get(&(base, self.spelling, encoding))?;
        (form.available && self.encoding != Encoding::Dual).then_some(form)
    }
}
