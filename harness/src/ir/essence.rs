//! What is left of a function after reduction, in words without types or constants.

use std::collections::BTreeSet;

use waveproof_generate::ir::syntax::{Function, Instr};
use waveproof_refine::{Outcome, Verdict};

/// Operations that one piece of LLVM treats alike.
const FAMILIES: &[(&str, &str)] = &[
    ("add", "add sub"),
    ("logic", "and or xor"),
    ("shift", "shl lshr ashr"),
    ("division", "udiv sdiv urem srem"),
    ("min/max", "smin smax umin umax"),
    ("saturating add", "uadd.sat usub.sat sadd.sat ssub.sat"),
    ("saturating shift", "ushl.sat sshl.sat"),
    ("add with overflow", "uadd.with.overflow usub.with.overflow sadd.with.overflow ssub.with.overflow"),
    ("mul with overflow", "umul.with.overflow smul.with.overflow"),
    ("three-way compare", "scmp ucmp"),
    ("funnel shift", "fshl fshr"),
    ("zero count", "ctlz cttz"),
    ("bit field", "amdgcn.ubfe amdgcn.sbfe"),
    ("24-bit mul", "amdgcn.mul.u24 amdgcn.mul.i24 amdgcn.mulhi.u24 amdgcn.mulhi.i24"),
    ("mbcnt", "amdgcn.mbcnt.lo amdgcn.mbcnt.hi"),
    ("fadd", "fadd fsub"),
    ("fma", "fma fmuladd"),
    ("sign", "fneg fabs"),
    ("float min/max", "minnum maxnum minimum maximum minimumnum maximumnum"),
    ("rounding", "floor ceil trunc rint nearbyint round roundeven"),
    ("int to float", "sitofp uitofp"),
    ("float to int", "fptosi fptoui"),
    ("saturating float to int", "fptosi.sat fptoui.sat"),
    ("extension", "zext sext"),
    ("element", "extractelement insertelement shufflevector"),
];

/// From the operations that any function has to those that say most. Those not listed are above them all.
const TIERS: [&str; 4] = [
    "ret br phi insertvalue extractvalue alloca unreachable",
    "bitcast trunc zext sext extractelement insertelement shufflevector getelementptr",
    "add sub and or xor shl lshr ashr icmp select fadd fsub fneg fabs fpext load store",
    "mul fmul fcmp fptrunc smin smax umin umax freeze canonicalize",
];

fn is_listed(list: &str, instr: &Instr) -> bool {
    // The cast `trunc` and the intrinsic have one name.
    list.split(' ').any(|name| name == instr.operation())
        && (instr.operation() != "trunc" || list.contains("floor") == instr.ty.is_float())
}

fn tier(instr: &Instr) -> usize {
    TIERS.iter().position(|list| is_listed(list, instr)).unwrap_or(TIERS.len())
}

fn family(instr: &Instr) -> &str {
    match FAMILIES.iter().find(|(_, list)| is_listed(list, instr)) {
        Some((name, _)) => name,
        None if instr.operation().starts_with("vector.reduce.") => "reduction",
        None => instr.operation(),
    }
}

/// The instructions that do more than hand values on, from the last to the first.
pub(crate) fn telling(function: &Function) -> impl Iterator<Item = &Instr> + Clone {
    let lowest = function.instrs().map(tier).max().unwrap_or(0).min(2);
    function.instrs().rev().filter(move |instr| tier(instr) >= lowest && !instr.is_terminator())
}

/// Whether it has several operations, and only such as many rewrites share.
pub(crate) fn is_common(function: &Function) -> bool {
    let is_shared =
        |instr: &Instr| tier(instr) < TIERS.len() || matches!(family(instr), "funnel shift" | "bswap" | "24-bit mul");
    function.instrs().all(is_shared) && function.instrs().filter(|instr| tier(instr) > 0).count() > 1
}

/// Whether it does nothing but choose a value by branching.
pub(crate) fn only_joins(function: &Function) -> bool {
    function.instrs().any(|instr| instr.opcode == "phi")
        && function.instrs().all(|instr| tier(instr) < 2 || instr.opcode == "icmp")
}

pub(crate) fn has_half(function: &Function) -> bool {
    function.instrs().flat_map(|instr| &instr.operands).any(|operand| operand.ty.is_float() && operand.ty.width() == 16)
}

/// Whether `instr` only shows a value, as a sum or a product with an argument that the function returns.
fn is_reader(function: &Function, instr: &Instr) -> bool {
    let computed = instr.operands.iter().filter(|operand| function.source(operand).is_some()).count();
    matches!(instr.opcode.as_str(), "add" | "fadd" | "fmul")
        && computed == 1
        && instr.operands.iter().all(|operand| operand.name().is_some())
        && function.instrs().any(|ret| ret.opcode == "ret" && ret.operands.contains(&instr.result()))
}

/// Whether `instr` only computes an index into a stack object.
fn is_index(function: &Function, instr: &Instr) -> bool {
    let is_into_stack = |user: &Instr| {
        let base = user.operands.iter().find_map(|operand| function.source(operand));
        user.opcode == "getelementptr" && base.is_some_and(|base| base.opcode == "alloca")
    };
    let mut users = function.instrs().filter(|user| user.operands.contains(&instr.result())).peekable();
    users.peek().is_some() && users.all(is_into_stack)
}

pub(crate) fn operations(function: &Function) -> BTreeSet<&str> {
    function.instrs().filter(|instr| tier(instr) > 0).map(Instr::operation).collect()
}

/// A line such as `fcmp, select`: the families of the rarest operations that the failure needs.
///
/// Whatever supplies or reads the operands of a rewrite is needed too, and differs from one example to the next. So a
/// lesser operation is named only where there is no greater. Signs and selects are the exception: they have rewrites
/// of their own for most operations. A crash is named by the last of the rarest alone, as it has no value to feed.
pub(crate) fn cause(function: &Function, outcome: &Outcome) -> String {
    let instrs = function.instrs().filter(|instr| !is_reader(function, instr) && !is_index(function, instr));
    let highest = instrs.clone().map(tier).max().unwrap_or(0);
    let is_named = |instr: &&Instr| tier(instr) == highest || matches!(family(instr), "sign" | "select");
    let families: BTreeSet<&str> = match outcome.verdict {
        Verdict::Crashed => {
            let rarity = |instr: &&Instr| (tier(instr), instr.operation().starts_with("amdgcn."));
            instrs.max_by_key(rarity).map(family).into_iter().collect()
        }
        _ => instrs.filter(is_named).map(family).collect(),
    };
    let families = Vec::from_iter(families).join(", ");
    match outcome.reason.as_deref() {
        // The type legalizer has a message for each way in which a type may be illegal.
        Some(reason) if reason.starts_with("Do not know how to ") => format!("an illegal type; with {families}"),
        Some(reason) if outcome.verdict != Verdict::Refuted => format!("{reason}; with {families}"),
        _ => families,
    }
}
