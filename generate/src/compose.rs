//! Puts one function together from idioms and twists.

use arbitrary::Unstructured;
use waveproof_mir::{Block, Function, Instr, Operand};

use super::catalog::Catalog;
use super::draft::Draft;
use super::form::Form;
use super::profile::{Profile, Setting};
use super::rules::LIBRARY;
use super::twist::TWISTS;

/// Drafts that cannot be finished are rare, so this many in a row mean that the target has none of the idioms.
const ATTEMPTS: usize = 8;
const MOST_IDIOMS: usize = 6;

/// The idioms and twists that a function was made from.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    pub(crate) idioms: Vec<usize>,
    pub(crate) twists: Vec<usize>,
}

/// A factor on the weight of each rule and each twist.
pub(crate) struct Favour {
    pub rules: Vec<u32>,
    pub twists: Vec<u32>,
}

pub(crate) const NEUTRAL: u32 = 16;

impl Favour {
    pub fn even() -> Favour {
        Favour { rules: vec![NEUTRAL; LIBRARY.rules.len()], twists: vec![NEUTRAL; TWISTS.len()] }
    }
}

fn empty_function(name: &str) -> Function {
    let blocks = vec![Block { instrs: vec![Instr::new("S_ENDPGM", vec![Operand::Imm(0)])], ..Block::default() }];
    Function { name: name.to_owned(), tracks_reg_liveness: true, blocks, ..Function::default() }
}

pub(crate) fn build(
    bytes: &mut Unstructured,
    profile: &Profile,
    catalog: &Catalog,
    favour: &Favour,
    name: &str,
) -> (Function, Recipe) {
    let mut draft = Draft::new(empty_function(name), Form::Ssa, catalog, bytes);
    (draft.uniform_copies, draft.setting) = (profile.uniform_copies, profile.setting);
    for _ in 0..ATTEMPTS {
        if let Some(recipe) = draft.compose(profile, favour) {
            return (draft.function, recipe);
        }
        draft.function = empty_function(name);
        draft.dice.note_setback();
    }
    (draft.function, Recipe::default())
}

impl Draft<'_, '_> {
    fn compose(&mut self, profile: &Profile, favour: &Favour) -> Option<Recipe> {
        self.form = self.dice.pick(profile.forms);
        let (mut recipe, length) = (Recipe::default(), self.dice.pick(&[0, 5, 7, 8, 8, 9, 10, 11]));
        // Each idiom may read the results of those before it, so that one rewrite meets the output of another.
        while recipe.idioms.is_empty() || self.function.instrs().count() < length && recipe.idioms.len() < MOST_IDIOMS {
            recipe.idioms.push(self.append_idiom(profile.idioms, &favour.rules)?);
            let count = self.dice.pick(if recipe.twists.is_empty() { &[0, 1, 1, 1, 2, 2, 3] } else { &[0, 1, 1, 2] });
            recipe.twists.extend(self.twist(count, &favour.twists));
        }
        if profile.returns && self.dice.chance(30) {
            *self.function.blocks.last_mut()?.instrs.last_mut()? = Instr::new("SI_RETURN", Vec::new());
        } else if profile.returns && self.dice.chance(25) {
            self.info().is_entry_function = true;
        }
        match profile.setting {
            Setting::Plain => self.finish()?,
            Setting::PixelShader => {
                self.function.ir.get_or_insert_default().calling_convention = Some("amdgpu_ps".into());
                let info = self.info();
                (info.is_entry_function, info.mode.ieee) = (true, false);
                self.finish()?;
            }
            Setting::FewRegisters => {
                self.crowd()?;
                self.finish()?;
                self.limit_registers();
            }
        }
        Some(recipe)
    }
}
