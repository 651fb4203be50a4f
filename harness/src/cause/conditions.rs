//! What a failing function needs besides its rewrite.

use std::collections::BTreeSet;

use waveproof_isa::table::{self, Form, Type};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, InstrFlags, ModeInfo, RegFile, RegOperand};

use super::diff::{Diff, Placed, same_register};
use super::family::{family, is_dpp};
use super::{file, overlaps};
use crate::surgery::operands::reads;
use crate::surgery::operands::{self, Field};

/// The flags that give poison when they are broken.
const PROMISES: InstrFlags = InstrFlags::NSW
    .union(InstrFlags::NUW)
    .union(InstrFlags::EXACT)
    .union(InstrFlags::DISJOINT)
    .union(InstrFlags::NNAN)
    .union(InstrFlags::NINF);

/// In the order in which they are taken to be what a pass forgot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Condition {
    LostResult,
    Promise,
    LiveScc,
    LiveVcc,
    Loop,
    ExecWrite,
    MixedTypes,
    NoDx10Clamp,
    Field(Field),
    Overlap,
    Subregister,
}

impl Condition {
    pub(super) fn name(self) -> &'static str {
        match self {
            Condition::Loop => "a loop",
            Condition::ExecWrite => "a write of exec",
            Condition::LostResult => "a reader of a result that is gone",
            Condition::Promise => "a flag such as nsw or nnan",
            Condition::LiveScc => "live SCC",
            Condition::LiveVcc => "live VCC",
            Condition::MixedTypes => "operations of different types",
            Condition::Field(field) => field.name(),
            Condition::NoDx10Clamp => "no DX10 clamp",
            Condition::Overlap => "overlapping operands",
            Condition::Subregister => "a subregister",
        }
    }

    /// Whether it is about the code around the rewrite, and not its operands.
    pub(super) fn is_of_surroundings(self) -> bool {
        self <= Condition::ExecWrite
    }
}

pub(super) fn conditions(before: &Function, after: &Function, diff: &Diff, target: &Target) -> BTreeSet<Condition> {
    let touches =
        |instr: &Instr, wanted, is_def| instr.regs().any(|reg| reg.is_def() == is_def && file(reg) == Some(wanted));
    let kept = || diff.kept.iter().map(|(old, _)| old.instr);
    // The flag that a compare writes is its result, not a side condition.
    let has_other_result = |instr: &Instr| instr.regs().any(|reg| reg.is_def() && !reg.is_implicit());
    let is_live = |wanted| {
        // Whether what a kept instruction reads, on either side, was last written by a rewritten one.
        let comes_from_rewrite = |function: &Function, reader: &Placed| {
            let writer = function.instrs().take(reader.order).filter(|instr| touches(instr, wanted, true)).last();
            let mut rewritten = diff.old().chain(diff.made());
            writer.is_some_and(|writer| has_other_result(writer) && rewritten.any(|instr| std::ptr::eq(instr, writer)))
        };
        let mut readers = diff.kept.iter().filter(|(old, _)| touches(old.instr, wanted, false));
        readers.any(|(old, new)| comes_from_rewrite(before, old) || comes_from_rewrite(after, new))
    };
    let is_lost = |def: &RegOperand| {
        let writes = |instr: &Instr| instr.regs().any(|other| other.is_def() && overlaps(def, other));
        diff.kept.iter().any(|(_, new)| reads(new.instr).any(|read| overlaps(def, read))) && !after.instrs().any(writes)
    };
    let mut results = diff.old().flat_map(Instr::regs).filter(|def| def.is_def() && !def.is_implicit());
    let overlaps_itself = |instr: &Instr| {
        let is_partial = |def: &RegOperand| reads(instr).any(|read| overlaps(def, read) && !same_register(def, read));
        instr.regs().filter(|def| def.is_def() && !def.is_implicit()).any(is_partial)
    };
    let is_rewritten = diff.old().chain(diff.made()).next().is_some();
    let writes_vcc = |instr| touches(instr, RegFile::Vcc, true);
    let mode = before.info.as_ref().map_or_else(ModeInfo::default, |info| info.mode);
    let has_loop = crate::surgery::blocks::has_loop(before);
    let count =
        |function: &Function, is_def| function.instrs().filter(|instr| touches(instr, RegFile::Scc, is_def)).count();
    let loses_scc = count(after, false) > 0 && count(after, true) < count(before, true);
    let fields = || diff.old().flat_map(|instr| operands::modifiers(instr, target));
    let tests = [
        (Condition::LostResult, results.any(is_lost)),
        (Condition::Promise, before.instrs().any(|instr| instr.flags.intersects(PROMISES))),
        (Condition::LiveScc, is_live(RegFile::Scc) || loses_scc),
        (Condition::LiveVcc, is_live(RegFile::Vcc) && diff.old().any(writes_vcc) != diff.made().any(writes_vcc)),
        (Condition::MixedTypes, mixes_types(diff, target)),
        (Condition::NoDx10Clamp, !mode.dx10_clamp && fields().any(|field| field == Field::Clamp)),
        (Condition::ExecWrite, is_rewritten && !has_loop && kept().any(|instr| touches(instr, RegFile::Exec, true))),
        (Condition::Loop, has_loop),
        (Condition::Subregister, diff.old().flat_map(Instr::regs).any(|reg| reg.sub.is_some())),
        (Condition::Overlap, !diff.added.is_empty() && diff.old().any(overlaps_itself)),
    ];
    tests
        .into_iter()
        .filter_map(|(condition, holds)| holds.then_some(condition))
        .chain(fields().map(Condition::Field))
        .collect()
}

/// Whether an output modifier moved from an operation of one type to one of another.
fn mixes_types(diff: &Diff, target: &Target) -> bool {
    let result = |instr: &Instr| table::form_of(instr, target).and_then(Form::result_type);
    let gains = |old, new| {
        (&operands::modifiers(new, target) - &operands::modifiers(old, target))
            .iter()
            .any(|field| matches!(field, Field::Clamp | Field::Omod))
    };
    let mut gainers = diff.replaced.iter().filter(|(old, new)| gains(old.instr, new.instr));
    gainers.any(|(old, _)| {
        let mut givers = diff.removed.iter().filter(|giver| family(giver.instr) != "move");
        givers.any(|giver| result(giver.instr) != result(old.instr))
    })
}

/// Where no side condition is left, the fault lies with the operations themselves. These words tell them apart.
pub(super) fn particulars(before: &Function, diff: &Diff, target: &Target) -> Vec<String> {
    let form = |instr: &Instr| table::form_of(instr, target);
    let is_narrow = |instr: &Instr| form(instr).and_then(Form::result_type).is_some_and(|ty| ty.bits() == 16);
    let is_constant =
        |instr: &Instr| family(instr) == "move" && instr.explicit().iter().any(|operand| operand.as_imm().is_some());
    let particular = |old: &Instr, new: &Instr| {
        if new.opcode.ends_with("_sdwa") {
            let gained = &operands::modifiers(new, target) - &operands::modifiers(old, target);
            if form(new).is_some_and(Form::is_float) && gained.contains(&Field::SourceModifier) {
                return Some("sext on a float".to_owned());
            }
            let is_select =
                |instr: &&Instr| instr.opcode != old.opcode && family(instr) != "move" && form(instr).is_some();
            let select = before.instrs().find(is_select)?;
            if operands::modifiers(select, target).contains(&Field::OpSel) {
                return Some("op_sel on the select".to_owned());
            }
            Some(format!("a {}{} as the select", if is_narrow(select) { "16-bit " } else { "" }, family(select)))
        } else if family(new) == "saveexec" && family(old) != "saveexec" {
            let is_ordered = |instr: &Instr| {
                family(instr) == "logic" && form(instr).is_some_and(|form| form.commuted(target).is_none())
            };
            diff.old().any(is_ordered).then(|| "an operation that does not commute".to_owned())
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
