//! Twists that change the surroundings of an instruction.

use super::Site;
use super::operation::add_flag;
use crate::ir::constants;
use crate::ir::draft::Draft;
use crate::ir::syntax::{Form, Instr, Operand, Place, Type, Value};

fn set_attribute(draft: &mut Draft, key: &str, value: &str) {
    let key = format!("\"{key}\"=");
    draft.function.attributes.retain(|attribute| !attribute.starts_with(&key));
    draft.function.attributes.push(format!("{key}\"{value}\""));
}

pub(super) fn float_mode(draft: &mut Draft, site: Site) -> Option<()> {
    draft.operand(site).ty.float()?;
    let flush = "preserve-sign,preserve-sign";
    // The mode of a graphics shader, in which output modifiers work.
    if draft.dice.chance(40) {
        set_attribute(draft, "amdgpu-ieee", "false");
        set_attribute(draft, "denormal-fp-math", flush);
        draft.function.instrs_mut().for_each(|instr| add_flag(instr, "nsz"));
        return Some(());
    }
    let modes = [
        ("denormal-fp-math-f32", flush),
        ("denormal-fp-math", flush),
        ("amdgpu-ieee", "false"),
        ("amdgpu-dx10-clamp", "false"),
    ];
    for _ in 0..=draft.dice.below(2) {
        let (key, value) = draft.dice.pick(&modes);
        set_attribute(draft, key, value);
    }
    Some(())
}

/// Gives a few instructions around the cursor a block of their own. Returns its index, and the labels of the block
/// before it, of itself and of the block after it.
fn isolate(draft: &mut Draft) -> Option<(usize, [Operand; 3])> {
    let here = Some(draft.here()).filter(|_| !draft.instr().is_terminator())?;
    let instrs = &draft.function.blocks[here.block].instrs;
    let fixed =
        instrs.iter().rposition(|instr| instr.form == Form::Phi || instr.opcode == "alloca").map_or(0, |at| at + 1);
    let first = here.index.saturating_sub(draft.dice.below(3)).max(fixed);
    let end = Some((here.index + 1 + draft.dice.below(3)).min(instrs.len() - 1)).filter(|end| *end > first)?;
    let (before, inside) = draft.split(Place { index: first, ..here });
    let (_, after) = draft.split(Place { block: here.block + 1, index: end - first });
    Some((here.block + 1, [before, inside, after]))
}

fn move_to_end(draft: &mut Draft, block: usize) -> Option<()> {
    draft.cursor = draft.function.blocks[block].instrs.last()?.name.clone();
    Some(())
}

fn add_phi(draft: &mut Draft, block: usize, edges: Vec<Operand>) -> Operand {
    draft.cursor = draft.function.blocks[block].instrs[0].name.clone();
    draft.emit(&edges[0].ty.clone(), "phi", Form::Phi, edges)
}

/// Some lanes, or some waves, skip the instructions.
pub(super) fn branch(draft: &mut Draft, _: Site) -> Option<()> {
    let (block, [before, inside, after]) = isolate(draft)?;
    move_to_end(draft, block - 1)?;
    let known: Vec<Operand> = draft.function.available(draft.here()).collect();
    let condition = match draft.dice.choose(known.iter().filter(|value| value.ty == Type::BIT)) {
        Some(condition) => condition.clone(),
        None => {
            let tested = draft.dice.choose(known.iter().filter(|value| value.ty.is_number())).cloned();
            let tested = tested.filter(|_| draft.dice.chance(50)).unwrap_or_else(|| draft.argument(&Type::WORD));
            draft.apply("tested", &Type::BIT, &[tested])?
        }
    };
    let mut targets = [inside.clone(), after];
    targets.rotate_left(draft.dice.below(2));
    draft.instr_mut().operands = [condition].into_iter().chain(targets).collect();
    let results: Vec<Operand> = draft.function.blocks[block].instrs.iter().map(Instr::result).collect();
    for result in results.into_iter().filter(|result| result.ty != Type::Void) {
        let other = match draft.dice.choose(known.iter().filter(|value| value.ty == result.ty)) {
            Some(value) if draft.dice.chance(60) => value.clone(),
            _ if result.ty.is_number() => Operand::number(&result.ty, constants::draw("", &result.ty, &mut draft.dice)),
            _ => draft.function.add_argument(&result.ty, false),
        };
        let phi = add_phi(draft, block + 1, vec![result.clone(), inside.clone(), other, before.clone()]);
        let outside = draft.function.blocks.iter_mut().enumerate().filter(|(at, _)| *at != block);
        let readers =
            outside.flat_map(|(_, block)| &mut block.instrs).filter(|it| Some(it.name.as_str()) != phi.name());
        readers.flat_map(|it| &mut it.operands).filter(|it| **it == result).for_each(|it| *it = phi.clone());
    }
    Some(())
}

/// The instructions run one to four times. The operand becomes a result of the turn before, or depends on the turn.
pub(super) fn repeat_in_loop(draft: &mut Draft, site: Site) -> Option<()> {
    let (user, operand) = (draft.cursor.clone(), draft.variable(site, Type::is_number)?);
    let (block, [before, inside, after]) = isolate(draft)?;
    let is_inside = |draft: &Draft, name| draft.function.find(name).is_some_and(|at| at.block == block);
    (is_inside(draft, &user) && !is_inside(draft, operand.name()?)).then_some(())?;
    let number = |bits| Operand::number(&Type::WORD, bits);
    let results = draft.function.blocks[block].instrs.iter().map(Instr::result).filter(|it| it.ty == operand.ty);
    let carried = draft.dice.choose(results).filter(|_| draft.dice.chance(60));
    let turn = add_phi(draft, block, vec![number(0), before.clone(), number(0), inside.clone()]);
    let new = match carried {
        Some(carried) => add_phi(draft, block, vec![operand, before, carried, inside.clone()]),
        None => {
            draft.cursor.clone_from(&user);
            draft.apply("varied", &operand.ty.clone(), &[operand, turn.clone()])?
        }
    };
    draft.cursor = user;
    draft.set(site, new)?;
    move_to_end(draft, block)?;
    let next = draft.emit(&Type::WORD, "add", Form::Binary, vec![turn.clone(), number(1)]);
    let goes_on = draft.apply("goes-on", &Type::BIT, std::slice::from_ref(&turn))?;
    draft.instr_mut().operands = vec![goes_on, inside, after];
    let phi = draft.place(turn.name()?);
    draft.function.at_mut(phi).operands[2] = next;
    Some(())
}

pub(super) fn stack_object(draft: &mut Draft, site: Site) -> Option<()> {
    draft.wrap(site, "through-stack", |ty| ty.is_number() && ty.width().is_multiple_of(8))
}

/// Many values are live across the function, and it may use few registers.
pub(super) fn pressure(draft: &mut Draft, _: Site) -> Option<()> {
    let ty = Type::WORD.with_lanes(8);
    let values = draft.argument(&ty);
    let steps = Value::Elements((1..=ty.lanes()).map(|step| Value::Bits(step.into())).collect());
    let changed = draft.emit(&ty, "xor", Form::Binary, vec![values.clone(), Operand { ty: ty.clone(), value: steps }]);
    draft.keep(changed)?;
    let (key, value) =
        draft.dice.pick(&[("amdgpu-num-vgpr", "32"), ("amdgpu-waves-per-eu", "10,10"), ("amdgpu-num-sgpr", "48")]);
    set_attribute(draft, key, value);
    draft.keep(values)
}
