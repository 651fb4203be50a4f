//! Side conditions that a rewrite might forget. Each applies to any function, and none knows of any rewrite.

mod context;
mod operand;
mod operation;

use super::draft::Draft;
use super::operations::immediates;
use super::rules::{LIBRARY, Operation};
use super::syntax::{Form, Instr, Operand, Type};

/// One operand of the instruction at the cursor.
#[derive(Clone, Copy)]
pub(super) struct Site(usize);

/// Returns `None` if it does not apply there. The caller undoes what it has done by then.
type Twist = fn(&mut Draft, Site) -> Option<()>;

/// With their weights.
pub(super) const TWISTS: [(Twist, u32); 21] = [
    (operand::second_use, 10),
    (operand::shared_source, 8),
    (operand::known_bits, 12),
    (operand::sign_operation, 8),
    (operand::boundary_constant, 14),
    (operand::uneven_constant, 5),
    (operand::part_of_wider, 6),
    (operand::bitcast, 4),
    (operand::selected, 4),
    (operand::uniformity, 6),
    (operand::argument_attribute, 3),
    (operand::from_memory, 2),
    (operation::sibling, 10),
    (operation::commute, 6),
    (operation::flag, 9),
    (operation::repeated, 5),
    (context::float_mode, 6),
    (context::branch, 3),
    (context::repeat_in_loop, 1),
    (context::stack_object, 1),
    (context::pressure, 1),
];

/// How often a twist goes where the one before it went, in percent.
const SAME_SITE: u32 = 40;

impl Draft<'_, '_> {
    /// Applies up to `count` twists, and says how many.
    pub(super) fn twist(&mut self, count: usize, favour: &[u32]) -> usize {
        let (mut applied, mut last) = (0, None);
        for _ in 0..8 * count {
            let weights = TWISTS.iter().zip(favour).map(|((_, weight), factor)| weight * factor);
            let Some(index) = self.dice.weighted(weights).filter(|_| applied < count) else { break };
            let again = last.clone().filter(|_| self.dice.chance(SAME_SITE));
            let Some((name, site)) = again.or_else(|| self.site()) else { break };
            let before = self.function.clone();
            self.cursor.clone_from(&name);
            if self.is_open(self.instr(), site.0) && TWISTS[index].0(self, site).is_some() {
                (applied, last) = (applied + 1, Some((name, site)));
            } else {
                self.function = before;
                self.dice.note_setback();
            }
        }
        self.cursor = self.exit.clone();
        applied
    }

    fn site(&mut self) -> Option<(String, Site)> {
        let operands = self.function.instrs().flat_map(|instr| (0..instr.operands.len()).map(move |at| (instr, at)));
        let sites: Vec<_> = operands.filter(|(instr, at)| self.is_open(instr, *at)).collect();
        self.dice.choose(sites.into_iter()).map(|(instr, at)| (instr.name.clone(), Site(at)))
    }

    /// Whether a twist may put another value there.
    fn is_open(&self, instr: &Instr, at: usize) -> bool {
        let ty = &instr.operands[at].ty;
        let slot = || self.signature(instr).and_then(|signature| signature.parameters.get(at));
        // A slot with `!` must stay uniform.
        let is_free = |slot: &&str| immediates(slot).is_none() && !slot.contains('!');
        (ty.is_number() || ty.is_pointer())
            && match instr.form {
                Form::Phi => false,
                Form::Call => slot().map_or(instr.takes_any_value(at), is_free),
                _ => instr.takes_any_value(at),
            }
    }

    /// The signature of `instr`, and the name that it has there.
    fn named_signature(&self, instr: &Instr) -> Option<(&'static Operation, &'static str)> {
        let whole = instr.opcode.strip_prefix("llvm.").unwrap_or(&instr.opcode);
        let mut all = LIBRARY.operations.iter().filter(|it| it.needs.are_met(self.target));
        all.find_map(|it| {
            let name = it.names.iter().find(|name| [whole, instr.operation()].contains(name))?;
            let own = it.parameters.iter().position(|slot| slot.starts_with('X')).and_then(|at| instr.operands.get(at));
            (it.is_intrinsic == (instr.form == Form::Call) && own.is_none_or(|own| it.allows(&own.ty)))
                .then_some((it, *name))
        })
    }

    fn signature(&self, instr: &Instr) -> Option<&'static Operation> {
        self.named_signature(instr).map(|(signature, _)| signature)
    }

    fn instr(&self) -> &Instr {
        self.function.at(self.here())
    }

    fn instr_mut(&mut self) -> &mut Instr {
        let here = self.here();
        self.function.at_mut(here)
    }

    fn operand(&self, site: Site) -> Operand {
        self.instr().operands[site.0].clone()
    }

    /// The operand, unless it is a constant or `is_wanted` refuses its type.
    fn variable(&self, site: Site, is_wanted: fn(&Type) -> bool) -> Option<Operand> {
        Some(self.operand(site)).filter(|operand| operand.name().is_some() && is_wanted(&operand.ty))
    }

    fn set(&mut self, site: Site, value: Operand) -> Option<()> {
        (std::mem::replace(&mut self.instr_mut().operands[site.0], value.clone()) != value).then_some(())
    }

    /// Sends the operand through a part of `operations.rules`.
    fn wrap(&mut self, site: Site, part: &str, is_wanted: fn(&Type) -> bool) -> Option<()> {
        let old = self.variable(site, is_wanted)?;
        let new = self.apply(part, &old.ty, std::slice::from_ref(&old))?;
        self.set(site, new)
    }

    /// Makes `value` a result, or stores it where it does not reach the `ret`.
    fn keep(&mut self, value: Operand) -> Option<()> {
        if !self.function.is_kernel() && self.function.available(self.place(&self.exit)).any(|other| other == value) {
            self.observe(value);
            return Some(());
        }
        let pointer = self.argument(&Type::Pointer(1));
        self.emit(&Type::Void, "store", Form::Listed, vec![value, pointer]);
        Some(())
    }
}
