//! Twists that change what one instruction computes or promises.

use super::Site;
use crate::ir::draft::Draft;
use crate::ir::operations::{ATOMICS, FLOAT_PREDICATES, INTEGER_PREDICATES};
use crate::ir::syntax::{Form, Instr};

/// Another predicate, or a like operation with the same operands.
pub(super) fn sibling(draft: &mut Draft, _: Site) -> Option<()> {
    let old = draft.instr().clone();
    let mut new = old.clone();
    let words = match old.opcode.as_str() {
        "icmp" => INTEGER_PREDICATES,
        "fcmp" => FLOAT_PREDICATES,
        "atomicrmw" if old.ty.is_int() => ATOMICS,
        _ => &[],
    };
    let casts = [["zext", "sext"], ["uitofp", "sitofp"], ["fptoui", "fptosi"]];
    if !words.is_empty() {
        *new.words.last_mut()? = draft.dice.pick(words).to_owned();
    } else if let Some(pair) = casts.iter().find(|pair| pair.contains(&old.opcode.as_str())) {
        (new.opcode, new.words) = (pair[usize::from(pair[0] == old.opcode)].to_owned(), Vec::new());
    } else {
        let (signature, name) = draft.named_signature(&old)?;
        new.opcode = old.opcode.replacen(name, draft.dice.pick(&signature.names), 1);
        let fitting = flags(&new);
        new.words.retain(|word| fitting.contains(&word.as_str()));
    }
    (new.opcode != old.opcode || !words.is_empty() && new != old).then(|| *draft.instr_mut() = new)
}

pub(super) fn commute(draft: &mut Draft, site: Site) -> Option<()> {
    let (instr, own) = (draft.instr(), draft.operand(site));
    let fits = |at: &usize| instr.operands[*at].ty == own.ty && instr.operands[*at] != own && draft.is_open(instr, *at);
    let others: Vec<usize> = (0..instr.operands.len()).filter(fits).collect();
    let other = draft.dice.choose(others.into_iter())?;
    draft.instr_mut().operands.swap(site.0, other);
    Some(())
}

/// `afn`, `arcp` and `reassoc` are left out, since they allow any result.
fn flags(instr: &Instr) -> &'static [&'static str] {
    const FAST: &[&str] = &["nnan", "nsz", "ninf", "contract", "nnan", "nsz"];
    match instr.opcode.as_str() {
        "add" | "sub" | "mul" | "shl" | "trunc" => &["nuw", "nsw"],
        "lshr" | "ashr" | "udiv" | "sdiv" => &["exact"],
        "or" => &["disjoint"],
        "zext" | "uitofp" => &["nneg"],
        "icmp" => &["samesign"],
        "getelementptr" => &["inbounds", "nuw"],
        "load" | "store" if !instr.words.iter().any(|word| word == "atomic") => &["volatile"],
        "fcmp" | "fneg" | "fpext" | "fptrunc" => FAST,
        opcode if instr.ty.is_float() && (opcode == "select" || matches!(instr.form, Form::Binary | Form::Call)) => {
            FAST
        }
        _ => &[],
    }
}

pub(super) fn add_flag(instr: &mut Instr, flag: &str) {
    if flags(instr).contains(&flag) && !instr.words.iter().any(|word| word == flag) {
        instr.words.insert(0, flag.to_owned());
    }
}

/// On one instruction, or on all that take it. Many rewrites ask for a flag on each instruction of their pattern.
pub(super) fn flag(draft: &mut Draft, _: Site) -> Option<()> {
    let flag = *draft.dice.choose(flags(draft.instr()).iter())?;
    if draft.instr().words.iter().any(|word| word == flag) {
        draft.instr_mut().words.retain(|word| word != flag);
    } else if draft.dice.chance(40) {
        draft.function.instrs_mut().for_each(|instr| add_flag(instr, flag));
    } else {
        add_flag(draft.instr_mut(), flag);
    }
    Some(())
}

/// The same operation once more, with a small difference or behind a branch. Both results are read.
pub(super) fn repeated(draft: &mut Draft, site: Site) -> Option<()> {
    let twin = Some(draft.instr().clone()).filter(|instr| instr.ty.is_number())?;
    let (twin, original) = (draft.insert(twin), draft.cursor.clone());
    if draft.dice.chance(25) {
        draft.keep(twin)?;
        return super::context::branch(draft, site);
    }
    draft.cursor = twin.name()?.to_owned();
    let changed = draft.dice.pick(&[sibling, commute, flag, super::operand::boundary_constant])(draft, site);
    draft.cursor = original;
    changed.and_then(|()| draft.keep(twin))
}
