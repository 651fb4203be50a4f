//! What a failing function needs besides its rewrite.

use std::collections::BTreeSet;

use waveproof_isa::table::{self, Form, Type};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, ModeInfo, RegFile, RegOperand};

use super::diff::{Diff, same_register};
use super::family::{family, is_dpp};
use super::{file, operands, overlaps};
use crate::reduce::reads;

pub(super) fn conditions(before: &Function, diff: &Diff, target: &Target) -> BTreeSet<String> {
    let mut found: BTreeSet<&str> = diff.old().flat_map(|instr| operands::modifiers(instr, target)).collect();
    let touches =
        |instr: &Instr, wanted, is_def| instr.regs().any(|reg| reg.is_def() == is_def && file(reg) == Some(wanted));
    let kept = || diff.kept.iter().map(|(old, _)| old.instr);
    // The flag that a compare writes is its result, not a side condition.
    let has_other_result = |instr: &Instr| instr.regs().any(|reg| reg.is_def() && !reg.is_implicit());
    let is_live = |wanted| {
        kept().any(|instr| touches(instr, wanted, false))
            && diff.old().chain(diff.made()).any(|instr| touches(instr, wanted, true) && has_other_result(instr))
    };
    let overlaps_itself = |instr: &Instr| {
        let is_partial = |def: &RegOperand| reads(instr).any(|read| overlaps(def, read) && !same_register(def, read));
        instr.regs().filter(|def| def.is_def() && !def.is_implicit()).any(is_partial)
    };
    let is_rewritten = diff.old().chain(diff.made()).next().is_some();
    let writes_vcc = |instr| touches(instr, RegFile::Vcc, true);
    let mode = before.info.as_ref().map_or_else(ModeInfo::default, |info| info.mode);
    let has_loop = crate::reduce::has_loop(before);
    let tests = [
        ("live SCC", is_live(RegFile::Scc)),
        ("live VCC", is_live(RegFile::Vcc) && diff.old().any(writes_vcc) != diff.made().any(writes_vcc)),
        ("operations of different types", mixes_types(diff, target)),
        ("no DX10 clamp", !mode.dx10_clamp),
        ("a write of exec", is_rewritten && !has_loop && kept().any(|instr| touches(instr, RegFile::Exec, true))),
        ("a loop", has_loop),
        ("a subregister", diff.old().flat_map(Instr::regs).any(|reg| reg.sub.is_some())),
        ("overlapping operands", !diff.added.is_empty() && diff.old().any(overlaps_itself)),
    ];
    found.extend(tests.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| name));
    found.into_iter().map(str::to_owned).collect()
}

/// Whether an output modifier moved from an operation of one type to one of another.
fn mixes_types(diff: &Diff, target: &Target) -> bool {
    let result = |instr: &Instr| table::form_of(instr, target).and_then(Form::result_type);
    let gains = |old, new| {
        (&operands::modifiers(new, target) - &operands::modifiers(old, target))
            .iter()
            .any(|name| matches!(*name, "clamp" | "omod"))
    };
    let mut gainers = diff.replaced.iter().filter(|(old, new)| gains(old.instr, new.instr));
    gainers.any(|(old, _)| {
        let mut givers = diff.removed.iter().filter(|giver| family(giver.instr) != "move");
        givers.any(|giver| result(giver.instr) != result(old.instr))
    })
}

/// Where no side condition is left, the fault lies with the operations themselves. These words tell them apart.
pub(super) fn particulars(before: &Function, diff: &Diff, target: &Target) -> BTreeSet<String> {
    let form = |instr: &Instr| table::form_of(instr, target);
    let is_narrow = |instr: &Instr| form(instr).and_then(Form::result_type).is_some_and(|ty| ty.bits() == 16);
    let is_constant =
        |instr: &Instr| family(instr) == "move" && instr.explicit().iter().any(|operand| operand.as_imm().is_some());
    let particular = |old: &Instr, new: &Instr| {
        if new.opcode.ends_with("_sdwa") {
            let gained = &operands::modifiers(new, target) - &operands::modifiers(old, target);
            if form(new).is_some_and(Form::is_float) && gained.contains("a source modifier") {
                return Some("sext on a float".to_owned());
            }
            let is_select =
                |instr: &&Instr| instr.opcode != old.opcode && family(instr) != "move" && form(instr).is_some();
            let select = before.instrs().find(is_select)?;
            Some(format!("a {}{} as the select", if is_narrow(select) { "16-bit " } else { "" }, family(select)))
        } else if is_dpp(new) && !is_dpp(old) {
            before.instrs().any(is_constant).then(|| format!("a constant old value for {}", family(old)))
        } else if operands::constants(new, target) <= operands::constants(old, target) || family(old) != family(new) {
            None
        } else if family(old) == "move"
            || form(old).map(Form::base) != form(new).map(Form::base) && family(old) == "fma"
        {
            Some(format!("{} as the user", family(old)))
        } else {
            let user = match *form(old)?.source_types().last()? {
                _ if old.opcode.contains("_MIX") => "a mixed-precision",
                ty if ty.is_packed() => "a packed",
                Type::B64 | Type::I64 | Type::F64 => "a 64-bit",
                ty if ty.bits() == 16 => "a 16-bit",
                _ => return None,
            };
            Some(format!("{user} user"))
        }
    };
    // Each kind of move is expanded by code of its own.
    let is_expansion = !diff.added.is_empty() && diff.old().chain(diff.made()).all(|instr| family(instr) == "move");
    let expanded = diff.old().filter(|_| is_expansion).map(|instr| instr.opcode.to_string());
    diff.replaced.iter().filter_map(|(old, new)| particular(old.instr, new.instr)).chain(expanded).collect()
}
