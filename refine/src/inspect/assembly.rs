//! What inline assembly says beside its values: its flags, the kinds of its operands, and the registers that it fixes.

use rustc_hash::FxHashMap;
use waveproof_isa::abi;
use waveproof_isa::class::{Bank, VectorKind};
use waveproof_isa::decode::{self, Kind};
use waveproof_mir::{Instr, Operand, Reg, RegFile, RegFlags, RegOperand};

use super::doubts::is_special;
use crate::{Outcome, Pair, Side, Verdict};

/// Each piece of assembly has to be as some piece of the input with its text is.
pub(crate) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let of = |side| pair.function(side).instrs().filter(|instr| Kind::of(instr.opcode) == Kind::InlineAsm);
    let mut given = FxHashMap::<_, FxHashMap<_, &Instr>>::default();
    for ours in of(Side::Before) {
        given.entry(ours.operands.first()).or_default().insert(&ours.operands, ours);
    }
    let changed = of(Side::After).find(|theirs| {
        given
            .get(&theirs.operands.first())
            .is_some_and(|all| !all.values().any(|ours| is_same_assembly(pair, ours, theirs)))
    })?;
    // Any flag but the dialect only holds later passes back.
    let gains_flags = |ours: &&Instr| {
        let [old, new] = [*ours, changed].map(decode::asm_flags);
        (old & !new | (old ^ new) & decode::ASM_DIALECT) == 0 && has_same_operands(pair, ours, changed)
    };
    // Without a source, an early clobber says nothing.
    let has_no_source = |ours: &&Instr| {
        let results = |asm: &Instr| {
            Vec::from_iter(asm.regs().map(|it| (it.reg, it.is_def(), it.flags.contains(RegFlags::RENAMABLE))))
        };
        decode::asm_flags(ours) == decode::asm_flags(changed)
            && decode::asm_values(ours).iter().all(|it| it.as_reg().is_some_and(RegOperand::is_def))
            && results(ours) == results(changed)
    };
    let may_be_right = given[&changed.operands.first()].values().any(|ours| gains_flags(ours) || has_no_source(ours));
    let verdict = if may_be_right { Verdict::Unknown } else { Verdict::Invalid };
    Some(Outcome::because(verdict, "inline assembly has other flags, constraints or fixed registers").at(changed))
}

pub(crate) fn is_same_assembly(pair: &Pair<'_>, ours: &Instr, theirs: &Instr) -> bool {
    decode::asm_flags(ours) == decode::asm_flags(theirs)
        && has_same_operands(pair, ours, theirs)
        && extra_defs(ours).all(|old| theirs.regs().any(|new| new.is_def() && new.reg == old))
}

/// The fixed registers that it may write although no constraint says so. Later passes have to know, even of dead ones.
fn extra_defs(asm: &Instr) -> impl Iterator<Item = Reg> {
    decode::asm_extras(asm)
        .into_iter()
        .filter_map(Operand::as_reg)
        .filter(|it| it.is_def())
        .filter_map(decode::fixed_register)
}

fn has_same_operands(pair: &Pair<'_>, ours: &Instr, theirs: &Instr) -> bool {
    let files = |used: &RegOperand, side| match used.reg {
        Reg::Phys(reg) => {
            [!matches!(reg.file, RegFile::Vgpr | RegFile::Agpr), reg.file == RegFile::Vgpr, reg.file == RegFile::Agpr]
        }
        Reg::Virt(_) => match pair.programs[side as usize].bank(used) {
            Some(Bank::Vector(kind)) => [false, kind != VectorKind::Agpr, kind != VectorKind::Vgpr],
            _ => [true, false, false],
        },
        _ => [true; 3],
    };
    let bits = |used: &RegOperand, side| decode::Part::of(used, pair.function(side)).map(|part| part.span.len);
    // A constraint such as `{v0}` names a register that the text of the assembly may name too.
    let is_kept = |(ours, theirs): (&Operand, &Operand)| {
        // A constant or a symbol goes into the text as it is written.
        let is_text = |operand: &Operand| matches!(operand, Operand::Imm(_) | Operand::Address(_));
        if is_text(ours) || is_text(theirs) {
            return ours == theirs || matches!(ours, Operand::Stack(_));
        }
        let Some((ours, theirs)) = ours.as_reg().zip(theirs.as_reg()) else { return true };
        let may_move = ours.flags.contains(RegFlags::RENAMABLE)
            || abi::whole_wave_registers(pair.function(Side::Before)).any(|own| ours.reg == own.into());
        let is_fixed = matches!(ours.reg, Reg::Phys(_)) && !may_move;
        (!is_fixed || (ours.reg == theirs.reg && !theirs.flags.contains(RegFlags::RENAMABLE)))
            && bits(ours, Side::Before) == bits(theirs, Side::After)
            && theirs.flags.contains(ours.flags & RegFlags::EARLY_CLOBBER)
            && (ours.tied_def.is_none() || ours.tied_def == theirs.tied_def)
            && files(ours, Side::Before).into_iter().zip(files(theirs, Side::After)).all(|(old, new)| old || !new)
    };
    let special = |operand: &RegOperand| match operand.reg {
        Reg::Phys(reg) if is_special(operand) => Some((reg.file, operand.is_def())),
        _ => None,
    };
    ours.regs().filter_map(special).all(|old| theirs.regs().any(|new| special(new) == Some(old)))
        && groups(ours) == groups(theirs)
        && (pair.is_generic() || flag_words(ours).eq(flag_words(theirs)))
        && decode::asm_values(ours).into_iter().zip(decode::asm_values(theirs)).all(is_kept)
}

/// The kind of each group of operands, and how many it has.
fn groups(asm: &Instr) -> Vec<i64> {
    flag_words(asm).map(|word| word & 0xffff).collect()
}

/// Above those, each has a register class or a tie.
fn flag_words(asm: &Instr) -> impl Iterator<Item = i64> {
    let word_at = |at: usize| Some((at, asm.operands.get(at)?.as_imm()?));
    std::iter::successors(word_at(2), move |(at, word)| word_at(at + 1 + (word >> 3 & 0x1fff) as usize))
        .map(|(_, word)| word)
}
