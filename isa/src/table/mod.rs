//! The opcode table: every scalar and vector ALU opcode that is modelled, with its operand list.
//!
//! A row is one operation. A [`Form`] is a row in one [`Encoding`] on one target, under its MIR name. Its explicit
//! operands are [`Slot`]s, each with a [`Role`], a [`Type`] and the registers and constants that it [`Accepts`].
//! Memory, control flow and the generic opcodes have no rows: the machine knows them itself.
//!
//! ```
//! use waveproof_isa::table::{self, Encoding, Role};
//! use waveproof_isa::target::Target;
//! use waveproof_mir::{Operand, PhysReg, RegFlags, RegOperand};
//!
//! let target = Target::new("amdgcn", Some("gfx900"), "").unwrap();
//! let form = table::lookup("V_SUB_F32_e64".into(), &target).unwrap();
//! let vgpr = |index| Operand::Reg(RegOperand::new(PhysReg::vgpr(index), RegFlags::empty()));
//! let instr = form.build([vgpr(0), vgpr(1), Operand::Imm(4)]);
//! assert_eq!(form.operand(&instr, Role::Src(1)), Some(&Operand::Imm(4)));
//!
//! let short = form.commuted(&target).unwrap().sibling(Encoding::E32, &target).unwrap();
//! assert_eq!(short.name, "V_SUBREV_F32_e32");
//! ```

mod constant;
mod dual;
mod form;
mod layout;
mod row;
mod sample;
mod slot;

use std::fmt;
use std::sync::{LazyLock, Mutex, PoisonError};

pub use constant::{inline_floats, is_inline};
use form::Spelling;
pub use form::{Encoding, Form};
pub use row::Traits;
pub use row::{Row, Shape};
use rustc_hash::FxHashMap;
pub use sample::SAMPLE_REGISTERS;
pub use slot::{Accepts, Role, Slot, SrcMods, Type};
use ustr::UstrMap;
use waveproof_mir::{Instr, Symbol};

use crate::ops;
use crate::target::{Feature, Target};

/// The form called `opcode`, even if `target` lacks it: see [`Form::available`].
pub fn lookup(opcode: Symbol, target: &Target) -> Option<&'static Form> {
    Table::of(target).by_name.get(&opcode).copied()
}

/// The form of `instr`, if its operands fit the operand list of `llc` 22 or a known one of an earlier release.
pub fn form_of(instr: &Instr, target: &Target) -> Option<&'static Form> {
    lookup(instr.opcode, target)?.as_used_in(instr, target)
}

/// The forms that `target` has, in a fixed order.
pub fn forms(target: &Target) -> &'static [&'static Form] {
    &Table::of(target).available
}

impl Form {
    /// This form, or its counterpart in an earlier release, whichever fits `instr`.
    pub fn as_used_in<'f>(&'f self, instr: &Instr, target: &Target) -> Option<&'f Form> {
        if self.fits(instr) {
            return Some(self);
        }
        Table::of(target).earlier.get(&self.name).filter(|form| form.fits(instr))
    }

    fn in_earlier_release(&self, target: &Target) -> Option<Form> {
        let mut form = self.clone();
        if self.spelling == Spelling::True16 {
            // A `_t16` opcode first had the operands that `_fake16` has now.
            let layout = layout::Layout { row: self.row, encoding: self.encoding, spelling: Spelling::Fake16, target };
            form.slots = layout.form().slots;
        } else if self.encoding == Encoding::Packed && self.is(Traits::WHOLE) {
            form.slots.extend([Slot::field(Role::Placeholder); 2]);
        } else if self.is(Traits::CLASS | Traits::NO_MASK_DST) && self.encoding != Encoding::Sdwa {
            form.slots.retain(|slot| slot.role != Role::Mods(1));
        } else {
            return None;
        }
        Some(form)
    }
}

/// The forms as one kind of target sees them. Each is built once, and lives as long as the process.
pub(crate) struct Table {
    by_name: UstrMap<&'static Form>,
    by_row: FxHashMap<(Symbol, Spelling, Encoding), &'static Form>,
    earlier: UstrMap<Form>,
    available: Vec<&'static Form>,
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} forms", self.available.len())
    }
}

impl Table {
    fn of(target: &Target) -> &'static Table {
        type Tables = FxHashMap<(Feature, Option<u32>), &'static Table>;
        static TABLES: LazyLock<Mutex<Tables>> = LazyLock::new(Mutex::default);
        target.table.get_or_init(|| {
            let mut tables = TABLES.lock().unwrap_or_else(PoisonError::into_inner);
            tables.entry((target.features(), target.release())).or_insert_with(|| Box::leak(Table::new(target).into()))
        })
    }

    fn new(target: &Target) -> Table {
        let single = ops::rows().iter().flat_map(|row| layout::forms_of(row, target));
        let forms: &'static [Form] = single.chain(dual::forms(target)).collect::<Vec<_>>().leak();
        let key = |form: &Form| (form.row.name, form.spelling, form.encoding);
        Table {
            by_name: forms.iter().map(|form| (form.name, form)).collect(),
            by_row: forms.iter().map(|form| (key(form), form)).collect(),
            earlier: forms.iter().filter_map(|form| Some((form.name, form.in_earlier_release(target)?))).collect(),
            available: forms.iter().filter(|form| form.available).collect(),
        }
    }
}
