//! Side conditions that a rewrite might forget. Each applies to any function, and none knows of any pass.

mod context;
mod operation;
mod registers;

use waveproof_isa::decode::{Kind, Structured, is_phi};
use waveproof_mir::{Instr, Operand, RegOperand};

use super::draft::Draft;
use super::draft::is_rigid;
use super::form::Form;
use super::place::{Place, places};

/// Returns `None` if it found nothing to work on. It may leave the draft broken: the caller checks, and undoes it.
type Twist = fn(&mut Draft) -> Option<()>;

/// With their weights.
pub(super) const TWISTS: [(Twist, u32); 28] = [
    (operation::source_modifier, 8),
    (operation::output_modifier, 6),
    (operation::control, 4),
    (operation::boundary_immediate, 6),
    (operation::cancelling_immediate, 2),
    (operation::constant_source, 4),
    (operation::sibling_opcode, 6),
    (operation::commute, 4),
    (operation::flags, 3),
    (operation::float_mode, 2),
    (registers::part_of_wider, 7),
    (registers::other_part, 2),
    (registers::same_register, 5),
    (registers::overlap, 6),
    (registers::other_bank, 3),
    (registers::through_copy, 3),
    (registers::special_register, 3),
    (registers::undefined, 1),
    (context::scc_live, 6),
    (context::vcc_live, 4),
    (context::other_reader, 6),
    (context::overwrite, 5),
    (context::exec_change, 6),
    (context::divergent_branch, 2),
    (context::divergent_loop, 3),
    (context::split_block, 2),
    (context::reorder, 2),
    (context::bystander, 3),
];

/// How often a twist goes to the operand that the one before it went to, in percent.
const SAME_OPERAND: u32 = 40;

/// One operand of one instruction.
#[derive(Clone, Copy)]
struct Site {
    at: Place,
    operand: usize,
}

impl Draft<'_, '_> {
    /// Applies up to `count` twists, and says which.
    pub(super) fn twist(&mut self, count: usize, favour: &[u32]) -> Vec<usize> {
        let mut applied = Vec::new();
        if count == 0 {
            return applied;
        }
        let (mut before, faults, scaffold) = (self.function.clone(), self.faults(), self.exec_scaffold());
        self.last_twisted = None;
        for _ in 0..4 * count {
            let last_twisted = self.last_twisted;
            let weights = TWISTS.iter().zip(favour).map(|((_, weight), factor)| weight * factor);
            let Some(index) = self.dice.weighted(weights) else { break };
            let no_worse = |now: Vec<_>| now.len() <= faults.len() && now.iter().all(|fault| faults.contains(fault));
            if TWISTS[index].0(self).is_some() && no_worse(self.faults()) && self.exec_scaffold() == scaffold {
                applied.push(index);
                if applied.len() == count {
                    break;
                }
                before = self.function.clone();
            } else {
                (self.function, self.last_twisted) = (before.clone(), last_twisted);
                self.dice.note_setback();
            }
        }
        applied
    }

    fn site(&mut self, wanted: impl Fn(&Self, &Instr, usize) -> bool) -> Option<Site> {
        let operands =
            places(&self.function).flat_map(|(at, instr)| (0..instr.explicit().len()).map(move |i| (at, instr, i)));
        let sites: Vec<Site> = operands
            .filter(|(_, instr, i)| wanted(self, instr, *i))
            .map(|(at, _, operand)| Site { at, operand })
            .collect();
        // An earlier twist may have moved the instruction. A source's modifiers are the operand before it.
        let is_near = |site: &Site| {
            let own = self.function.blocks[site.at.block].instrs[site.at.index].opcode;
            self.last_twisted.is_some_and(|(opcode, operand)| opcode == own && operand.abs_diff(site.operand) <= 1)
        };
        let near: Vec<Site> = sites.iter().copied().filter(is_near).collect();
        let sites = if !near.is_empty() && self.dice.chance(SAME_OPERAND) { near } else { sites };
        let site = self.dice.choose(sites.into_iter())?;
        self.last_twisted = Some((self.instr(site.at).opcode, site.operand));
        Some(site)
    }

    /// An explicit register operand of a known shape.
    fn register_site(&mut self, wanted: impl Fn(&Self, &RegOperand) -> bool) -> Option<(Site, RegOperand)> {
        let site = self.site(|draft, instr, index| {
            let usable = |reg: &RegOperand| !reg.is_undef() || reg.is_def();
            let reg = instr.operands[index].as_reg().filter(|reg| usable(reg) && !is_phi(instr));
            reg.is_some_and(|reg| wanted(draft, reg) && draft.shape(reg).is_some())
        })?;
        Some((site, *self.operand(site).as_reg()?))
    }

    fn use_site(&mut self) -> Option<(Site, RegOperand)> {
        self.register_site(|_, reg| !reg.is_def())
    }

    fn operand(&mut self, site: Site) -> &mut Operand {
        &mut self.instr_mut(site.at).operands[site.operand]
    }

    /// Changes which register an operand names, and keeps its role.
    fn retarget(&mut self, site: Site, to: RegOperand) -> Option<()> {
        let old = *self.operand(site).as_reg()?;
        // These read the mask that their own region saved.
        if let Kind::Structured(Structured::Else | Structured::Loop | Structured::EndCf) =
            Kind::of(self.instr(site.at).opcode)
        {
            return None;
        }
        if is_rigid(self.instr(site.at), self) {
            self.stands_in(to, old.reg, self.shape(&old)).then_some(())?;
        }
        let reg = self.operand(site).as_reg_mut()?;
        let changed = (reg.reg, reg.sub) != (to.reg, to.sub);
        (reg.reg, reg.sub) = (to.reg, to.sub);
        changed.then_some(())
    }

    /// Two gaps in the order that they run, with at least one instruction between them.
    fn span(&mut self) -> Option<(Place, Place)> {
        let gaps = self.gaps();
        let first = self.dice.below(gaps.len().checked_sub(1)?);
        Some((gaps[first], self.dice.choose(gaps[first + 1..].iter().copied())?))
    }

    fn may_redefine(&self) -> Option<()> {
        (self.form != Form::Ssa).then_some(())
    }
}
