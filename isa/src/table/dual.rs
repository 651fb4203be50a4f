//! VOPD: the forms that pair two vector operations.

use smallvec::SmallVec;
use waveproof_mir::PhysReg;

use super::form::Spelling;
use super::layout::Layout;
use super::row::Shape;
use super::{Accepts, Encoding, Form, Role, Row, Slot, Traits};
use crate::ops;
use crate::target::{Feature, Target};

const BOTH: &[&str] = &[
    "V_MOV_B32",
    "V_CNDMASK_B32",
    "V_ADD_F32",
    "V_SUB_F32",
    "V_SUBREV_F32",
    "V_MUL_F32",
    "V_MUL_LEGACY_F32",
    "V_FMAC_F32",
    "V_MIN_F32",
    "V_MAX_F32",
    "V_DOT2C_F32_F16",
    "V_DOT2C_F32_BF16",
];
const WITH_CONSTANT: &[&str] = &["V_FMAAK_F32", "V_FMAMK_F32"];
const GFX11_Y: &[&str] = &["V_ADD_U32", "V_LSHLREV_B32", "V_AND_B32"];
const GFX1250_INTEGER: &[&str] = &["V_ADD_U32", "V_SUB_U32", "V_LSHLREV_B32", "V_LSHRREV_B32", "V_ASHRREV_I32"];
const GFX1250_Y: &[&str] = &["V_MIN_I32", "V_MAX_I32"];
const WIDE_X: &[&str] = &["V_ADD_F64_pseudo", "V_MUL_F64_pseudo", "V_MIN_NUM_F64", "V_MAX_NUM_F64", "V_FMA_F64"];

pub(super) fn forms(target: &Target) -> Vec<Form> {
    let narrow = [BOTH, WITH_CONSTANT].concat();
    if target.has(Feature::GFX1250) {
        let wide = [BOTH, GFX1250_INTEGER, &["V_FMA_F32"]].concat();
        let mut forms = pairs(target, "gfx1250", &narrow, &[&narrow, GFX1250_INTEGER, GFX1250_Y].concat());
        let (x, y) = ([&wide, WIDE_X].concat(), [&wide, GFX1250_Y, &["V_BITOP2_B32"]].concat());
        forms.extend(pairs(target, "e96_gfx1250", &x, &y));
        forms
    } else if target.has(Feature::GFX11) {
        let suffix = if target.has(Feature::GFX12) { "gfx12" } else { "gfx11" };
        pairs(target, suffix, &narrow, &[&narrow, GFX11_Y].concat())
    } else {
        Vec::new()
    }
}

fn pairs(target: &Target, suffix: &str, x: &[&str], y: &[&str]) -> Vec<Form> {
    let halves = |names: &[&str]| -> Vec<Form> {
        let rows = ops::rows().iter().filter(|row| names.contains(&row.name.as_str()));
        rows.map(|row| half(row, target, suffix.starts_with("e96"))).collect()
    };
    let (x, y) = (halves(x), halves(y));
    x.iter().flat_map(|x| y.iter().map(move |y| pair(x, y, suffix, target))).collect()
}

/// A half has the name of its shortest form. The 96-bit encoding adds `neg` and a named mask, and has no literal.
fn half(row: &'static Row, target: &Target, wide: bool) -> Form {
    let in_encoding = |encoding| Layout { row, encoding, spelling: Spelling::Plain, target }.form();
    let mut form = in_encoding(match row.shape {
        Shape::Short => Encoding::E32,
        Shape::Long => Encoding::E64,
        _ => Encoding::Fixed,
    });
    if wide {
        let long = in_encoding(Encoding::E64);
        form.implicit_uses = long.implicit_uses;
        form.slots = long.slots;
        form.slots.retain(|slot| match slot.role {
            Role::Mods(index) => index < 2 || !row.is(Traits::ACCUMULATES),
            role => role.is_value() || role == Role::Control,
        });
        for slot in &mut form.slots {
            match slot.role {
                Role::Src(0) => slot.accepts -= Accepts::LITERAL,
                Role::Src(_) => slot.accepts &= Accepts::VGPR | Accepts::ALIGNED,
                _ => {}
            }
        }
    }
    form
}

fn pair(x: &Form, y: &Form, suffix: &str, target: &Target) -> Form {
    let second = |slot: &Slot| Slot { second: true, tied: slot.tied.map(|_| 1), ..*slot };
    let mut slots = vec![x.slots[0], second(&y.slots[0])];
    slots.extend(x.slots[1..].iter().copied().chain(y.slots[1..].iter().map(second)));
    let mut implicit_uses: SmallVec<[PhysReg; 3]> = x.implicit_uses.clone();
    implicit_uses.extend(y.implicit_uses.iter().copied().filter(|reg| !x.implicit_uses.contains(reg)));
    let exists = |half: &Form| half.available || half.base() == "V_BITOP2_B32";
    Form {
        name: format!("V_DUAL_{}_X_{}_{suffix}", &x.name[2..], &y.name[2..]).into(),
        encoding: Encoding::Dual,
        slots,
        implicit_defs: SmallVec::new(),
        implicit_uses,
        available: exists(x) && exists(y) && target.wave_size() == 32 && target.release().is_none_or(|r| r >= 18),
        encodable: target.wave_size() == 32,
        row: x.row,
        second_row: Some(y.row),
        spelling: Spelling::Plain,
    }
}
