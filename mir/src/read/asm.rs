//! The flag operands of inline assembly, where they are spelled by name.
//!
//! Dumps write `&"text" [sideeffect] [attdialect], $0:[regdef:VGPR_32]`, and releases after 22 write
//! `&"text", sideeffect attdialect, regdef:VGPR_32`. Both become the numbers that every release reads. A name of a
//! register class has no number that holds across releases, so that part of a flag is left out.

use super::cursor::Scan;
use super::excerpt;
use crate::Operand;

/// LLVM's `InlineAsm::Extra_*`.
const EFFECTS: [(&str, i64); 8] = [
    ("attdialect", 0),
    ("sideeffect", 1),
    ("alignstack", 2),
    ("inteldialect", 4),
    ("mayload", 8),
    ("maystore", 16),
    ("isconvergent", 32),
    ("unwind", 64),
];

/// LLVM's `InlineAsm::Kind`, from 1. The number of operands in the group follows it, from bit 3.
const KINDS: [&str; 7] = ["reguse", "regdef", "regdef-ec", "clobber", "imm", "mem", "func"];
/// Set where bits 16 and up give the group that this one is tied to.
const TIED: i64 = 1 << 31;

pub(super) fn number_flags(operands: &mut Vec<Operand>) -> Scan<()> {
    if let Some(Operand::Address(text)) = operands.first_mut()
        && text.ends_with(']')
        && let Some(end) = text.rfind('"').map(|quote| quote + 1).or(text.find(' '))
    {
        let effects = Operand::Other(text[end..].replace(['[', ']'], "").into());
        *text = text[..end].into();
        operands.insert(1, effects);
    }
    if let Some(Operand::Other(names)) = operands.get(1) {
        operands[1] = Operand::Imm(names.split_whitespace().map(effect).sum::<Scan<i64>>()?);
    }
    let flags: Vec<(usize, i64)> = (operands.iter().enumerate().skip(2))
        .filter_map(|(at, operand)| if let Operand::Other(text) = operand { Some((at, flag(text)?)) } else { None })
        .collect();
    for (index, &(at, flag)) in flags.iter().enumerate() {
        let count = flags.get(index + 1).map_or_else(|| last_group(&operands[at + 1..]), |(next, _)| next - at - 1);
        operands[at] = Operand::Imm(flag | (count as i64) << 3);
    }
    Ok(())
}

fn effect(name: &str) -> Scan<i64> {
    let known = EFFECTS.iter().find(|(known, _)| *known == name);
    known.map(|(_, bit)| *bit).ok_or_else(|| format!("unknown flag '{}' of inline assembly", excerpt(name)))
}

/// Without the number of operands.
fn flag(text: &str) -> Option<i64> {
    let text = text.split_once(":[").map_or(text, |(_, inner)| inner.trim_end_matches(']'));
    let name = text.split([':', ' ']).next()?;
    let kind = KINDS.iter().position(|kind| *kind == name)? as i64 + 1;
    match text.split_once("tiedto:$") {
        Some((_, group)) => Some(kind | TIED | i64::from(group.parse::<u16>().ok()?) << 16),
        None => Some(kind),
    }
}

/// The source location, and implicit operands that passes added, follow the last group.
fn last_group(rest: &[Operand]) -> usize {
    let belongs = |operand: &&Operand| !operand.is_implicit() && !matches!(operand, Operand::Other(_));
    rest.len().min(1) + rest.iter().skip(1).take_while(belongs).count()
}
