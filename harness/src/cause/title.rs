//! A rewrite in a sentence that names its instructions.

use waveproof_isa::decode::Kind;
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr};
use waveproof_refine::{Outcome, Verdict};

use super::conditions::conditions;
use super::diff::Diff;
use super::family::family;
use crate::surgery::operands::modifiers;

/// The last of `instrs` that is not a mere move, or else the last.
fn foremost<'a, T: Copy>(
    items: impl DoubleEndedIterator<Item = T> + Clone,
    instr: impl Fn(T) -> &'a Instr,
) -> Option<T> {
    items.clone().rfind(|item| family(instr(*item)) != "move").or(items.last())
}

/// Such as `V_ADD_U32_e64 becomes V_ADD_U32_e32, and loses its clamp`. `symptom` says what is wrong with the result.
pub(crate) fn title(before: &Function, after: &Function, outcome: &Outcome, target: &Target, symptom: &str) -> String {
    let diff = Diff::new(before, after);
    let replaced = foremost(diff.replaced.iter(), |(old, _)| old.instr).map(|(old, new)| (old.instr, new.instr));
    let [removed, added] =
        [&diff.removed, &diff.added].map(|all| foremost(all.iter(), |it| it.instr).map(|it| it.instr));
    let moved = diff.kept.iter().filter(|(old, new)| old.block != new.block || old.order < new.order);
    let action = match (replaced, removed, added) {
        (Some((old, new)), Some(gone), _) if old.opcode == new.opcode => {
            format!("{} is folded into {}", gone.opcode, old.opcode)
        }
        (Some((old, new)), ..) if old.opcode == new.opcode => format!("{} gets other operands", old.opcode),
        (Some((old, new)), Some(gone), _) if Kind::of(gone.opcode) != Kind::Copy => {
            format!("{} and {} become {}", gone.opcode, old.opcode, new.opcode)
        }
        (Some((old, new)), ..) => format!("{} becomes {}", old.opcode, new.opcode),
        (_, Some(gone), Some(new)) => format!("{} becomes {}", gone.opcode, new.opcode),
        (_, Some(gone), _) => format!("{} is removed", gone.opcode),
        (.., Some(new)) => format!("{} is inserted", new.opcode),
        _ => match foremost(moved, |(old, _)| old.instr) {
            Some((old, _)) => format!("{} is moved", old.instr.opcode),
            None => "Flags or implicit operands change".to_owned(),
        },
    };
    let kept: Vec<_> = diff.made().flat_map(|new| modifiers(new, target)).collect();
    let lost = diff.old().flat_map(|old| modifiers(old, target)).find(|field| !kept.contains(field));
    match (lost, conditions(before, after, &diff, target).first()) {
        _ if outcome.verdict != Verdict::Refuted => format!("{action}, which is invalid: {symptom}"),
        (Some(field), _) => format!("{action}, and {} is lost", field.name()),
        (_, Some(condition)) => format!("{action} without regard to {}", condition.name()),
        _ => format!("{action}, which {symptom}"),
    }
}
