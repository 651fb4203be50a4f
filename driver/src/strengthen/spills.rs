//! Pairs a lone spill with its partner. A spill slot is not observed, so only a round trip says anything.

use std::collections::HashSet;

use waveproof_isa::decode::Kind;
use waveproof_mir::{Function, Instr, Operand, Reg, RegFlags, RegOperand, StackRef};

use super::{definer, overlap};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Spill {
    is_save: bool,
    slot: StackRef,
}

fn as_spill(instr: &Instr) -> Option<(Spill, Reg)> {
    let Kind::Spill { save: is_save, .. } = Kind::of(instr.opcode) else { return None };
    match instr.operands[..] {
        [Operand::Reg(RegOperand { reg: reg @ Reg::Phys(_), .. }), Operand::Stack(slot), ..] => {
            (!instr.in_bundle).then_some((Spill { is_save, slot }, reg))
        }
        _ => None,
    }
}

pub(super) fn pair(function: &mut Function) {
    let present: HashSet<Spill> = function.instrs().filter_map(as_spill).map(|(spill, _)| spill).collect();
    for block in &mut function.blocks {
        for instr in std::mem::take(&mut block.instrs) {
            match as_spill(&instr).filter(|(spill, _)| !present.contains(&Spill { is_save: !spill.is_save, ..*spill }))
            {
                Some((spill, reg)) if spill.is_save => {
                    let restore = partner(&instr, spill, reg);
                    block.instrs.extend([instr, definer([reg]), restore]);
                }
                Some((spill, reg)) => {
                    block.instrs.extend([definer([reg]), partner(&instr, spill, reg), definer([reg]), instr]);
                }
                None => block.instrs.push(instr),
            }
        }
    }
}

/// The restore for a save, or the save for a restore.
fn partner(instr: &Instr, spill: Spill, reg: Reg) -> Instr {
    const WORDS: [(&str, &str); 3] = [("_SAVE", "_RESTORE"), ("store ", "load "), (" into ", " from ")];
    let turn = |text: &str| {
        let turn = |text: String, &(save, restore)| {
            if spill.is_save { text.replace(save, restore) } else { text.replace(restore, save) }
        };
        WORDS.iter().fold(text.to_owned(), turn)
    };
    let data = RegOperand::new(reg, if spill.is_save { RegFlags::DEF } else { RegFlags::KILLED });
    let is_address = |operand: &&Operand| operand.as_reg().is_none_or(|other| !overlap(other.reg, reg));
    let operands = std::iter::once(Operand::Reg(data)).chain(instr.operands[1..].iter().filter(is_address).cloned());
    let mem = instr.mem.iter().filter_map(|mem| turn(&mem.text).parse().ok()).collect();
    Instr { mem, ..Instr::new(turn(&instr.opcode), operands.collect()) }
}
