//! Twists that change where one operand comes from, or who else reads it.

use super::Site;
use crate::ir::constants;
use crate::ir::draft::Draft;
use crate::ir::syntax::{Argument, Operand, Type, Value};

pub(super) fn second_use(draft: &mut Draft, site: Site) -> Option<()> {
    let value = draft.variable(site, Type::is_number).filter(|_| draft.cursor != draft.exit)?;
    draft.function.source(&value)?;
    let value = if draft.dice.chance(30) { draft.apply("reader", &value.ty.clone(), &[value])? } else { value };
    draft.keep(value)
}

pub(super) fn shared_source(draft: &mut Draft, site: Site) -> Option<()> {
    let old = draft.operand(site);
    let others = draft.function.available(draft.here()).filter(|other| other.ty == old.ty && *other != old);
    let other = draft.dice.choose(others).filter(|_| draft.cursor != draft.exit)?;
    draft.set(site, other)
}

pub(super) fn known_bits(draft: &mut Draft, site: Site) -> Option<()> {
    draft.wrap(site, if draft.operand(site).ty.is_float() { "known-class" } else { "known-bits" }, Type::is_number)
}

pub(super) fn sign_operation(draft: &mut Draft, site: Site) -> Option<()> {
    draft.wrap(site, if draft.operand(site).ty.is_float() { "signed" } else { "inverted" }, Type::is_number)
}

pub(super) fn part_of_wider(draft: &mut Draft, site: Site) -> Option<()> {
    draft.wrap(site, "part-of-wider", Type::is_number)
}

pub(super) fn bitcast(draft: &mut Draft, site: Site) -> Option<()> {
    draft.wrap(site, "as-another-type", Type::is_number)
}

pub(super) fn selected(draft: &mut Draft, site: Site) -> Option<()> {
    draft.wrap(site, "selected", Type::is_number)
}

pub(super) fn from_memory(draft: &mut Draft, site: Site) -> Option<()> {
    argument(draft, site)?;
    draft.wrap(site, "loaded", Type::is_number)
}

pub(super) fn boundary_constant(draft: &mut Draft, site: Site) -> Option<()> {
    let old = Some(draft.operand(site)).filter(|old| old.ty.is_number())?;
    let variables = draft.instr().operands.iter().filter_map(Operand::name).count();
    let bits = match old.bits() {
        Some(bits) if draft.dice.chance(65) => constants::neighbour(bits, &old.ty, &mut draft.dice),
        // A constant in place of a result would cut off the idiom, and one beside constants leaves nothing to do.
        None if draft.function.source(&old).is_some() || variables == 1 => return None,
        _ => constants::draw("", &old.ty, &mut draft.dice),
    };
    draft.set(site, Operand::number(&old.ty, bits))
}

/// One element of a constant vector differs from the others, or is poison.
pub(super) fn uneven_constant(draft: &mut Draft, site: Site) -> Option<()> {
    let old = Some(draft.operand(site)).filter(|old| old.ty.is_vector())?;
    let (bits, lanes) = (old.bits()?, old.ty.lanes() as usize);
    let mut elements = vec![Value::Bits(bits); lanes];
    elements[draft.dice.below(lanes)] = match draft.dice.below(6) {
        0 => Operand::poison(&old.ty).value,
        1 => Value::Bits(0),
        2 | 3 => Value::Bits(constants::draw("", &old.ty, &mut draft.dice)),
        _ => Value::Bits(constants::neighbour(bits, &old.ty, &mut draft.dice)),
    };
    draft.set(site, Operand { value: Value::Elements(elements), ..old })
}

fn argument<'a>(draft: &'a mut Draft, site: Site) -> Option<&'a mut Argument> {
    let operand = draft.operand(site);
    draft.function.arguments.iter_mut().find(|argument| Some(argument.name.as_str()) == operand.name())
}

pub(super) fn uniformity(draft: &mut Draft, site: Site) -> Option<()> {
    if draft.function.is_kernel() || draft.dice.chance(20) {
        return draft.wrap(site, "uniform", |ty| ty.is_number() && matches!(ty.bits(), 16 | 32 | 64));
    }
    let attributes = &mut argument(draft, site)?.attributes;
    match attributes.iter().position(|attribute| attribute == "inreg") {
        Some(at) => drop(attributes.remove(at)),
        None => attributes.push("inreg".to_owned()),
    }
    Some(())
}

/// What the caller promises of an argument.
pub(super) fn argument_attribute(draft: &mut Draft, site: Site) -> Option<()> {
    let ty = draft.operand(site).ty;
    let attribute = match ty {
        Type::Int(..32) => draft.dice.pick(&["signext", "zeroext"]).to_owned(),
        Type::Int(width) => format!("range({ty} 0, {})", 1u128 << (1 + draft.dice.below(width as usize - 2))),
        Type::Pointer(_) => draft.dice.pick(&["noalias", "align 16", "dereferenceable(64)", "nonnull"]).to_owned(),
        _ if ty.is_float() => {
            format!("nofpclass({})", draft.dice.pick(&["nan", "snan", "inf", "nan inf", "sub", "zero"]))
        }
        _ => return None,
    };
    let attributes = &mut argument(draft, site)?.attributes;
    attributes.iter().all(|other| other == "inreg").then(|| attributes.push(attribute))
}
