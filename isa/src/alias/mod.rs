//! What memory operands, and the IR behind them, promise about which accesses overlap.

mod claim;
mod ir;
mod spelling;

use claim::Object;
pub use claim::{Base, Claim, Ordering, address_space};
pub use ir::{IrModule, names_in};
pub(crate) use ir::{fields, name_length, without_comment};

/// The flag of a load after which nothing needs its bytes.
pub const LAST_USE: &str = "\"amdgpu-last-use\"";
/// The flag of a load whose bytes nothing has written since the kernel began.
pub const NOT_CLOBBERED: &str = "\"amdgpu-noclobber\"";

/// Whether the function promises that two accesses do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Apart {
    No,
    /// LLVM's alias analysis may know so, and we cannot tell. Neither a proof nor a refutation may rest on it.
    Maybe,
    Yes,
}

/// Of two accesses, one of which writes. An IR value is one address only within one iteration of a loop.
pub fn apart(a: &[Claim], b: &[Claim], in_one_iteration: bool, module: Option<&IrModule>) -> Apart {
    let pairs = a.iter().flat_map(|a| b.iter().map(move |b| (a, b)));
    let is_constant = |claims: &[Claim]| !claims.is_empty() && claims.iter().all(|claim| claim.is_constant);
    if is_constant(a) || is_constant(b) {
        return Apart::Yes;
    }
    let of_pair = |(a, b): (&Claim, &Claim)| {
        let immutable = if a.is_immutable != b.is_immutable { Apart::Maybe } else { Apart::No };
        let lasting = by_space(a, b).max(by_type(a, b, module)).max(immutable).max(by_module(a, b, module));
        let passing = by_pointer(a, b).max(by_scope(a, b, module)).max(by_scope(b, a, module));
        lasting.max(if in_one_iteration { passing } else { passing.min(Apart::Maybe) })
    };
    pairs.map(of_pair).min().unwrap_or(Apart::No)
}

fn by_space(a: &Claim, b: &Claim) -> Apart {
    use address_space::*;
    match a.address_space.zip(b.address_space) {
        Some((a, b)) if a != b && a != FLAT && b != FLAT => {
            if [a, b].iter().any(|space| matches!(*space, REGION | LOCAL | PRIVATE)) { Apart::Yes } else { Apart::No }
        }
        // A flat pointer that a kernel is given, or that constant memory holds, is not in LDS or scratch.
        Some((x, y)) if x != y && a.base != Base::None && b.base != Base::None => Apart::Maybe,
        _ => Apart::No,
    }
}

/// No access fits into a smaller variable.
fn by_module(a: &Claim, b: &Claim, module: Option<&IrModule>) -> Apart {
    let is_too_small = |a: &Claim, b: &Claim| {
        a.globals(module).any(|it| it.size.zip(b.bytes).is_some_and(|(size, bytes)| (1..bytes.into()).contains(&size)))
    };
    let may_be_assumed = module.is_some_and(|module| module.has_separate_storage);
    let is_known = a.base != Base::None && b.base != Base::None && a.anchor.0 != b.anchor.0;
    if is_known && (may_be_assumed || is_too_small(a, b) || is_too_small(b, a)) { Apart::Maybe } else { Apart::No }
}

fn by_pointer(a: &Claim, b: &Claim) -> Apart {
    // An access of unknown size may begin before its pointer.
    let ends_before = |a: &Claim, b: &Claim| {
        a.bytes.zip(b.bytes).is_some_and(|(bytes, _)| a.anchor.1.saturating_add(bytes.into()) <= b.anchor.1)
    };
    match (a.anchor.0, b.anchor.0) {
        (Base::None, _) | (_, Base::None) => Apart::No,
        (x @ (Base::Value(_) | Base::Stack(_)), y) if x == y => {
            if ends_before(a, b) || ends_before(b, a) {
                Apart::Yes
            } else {
                Apart::No
            }
        }
        _ => by_objects(a, b),
    }
}

/// By the objects that the pointers are derived from, whatever their offsets.
pub fn by_objects(a: &Claim, b: &Claim) -> Apart {
    let pairs = a.objects.iter().flat_map(|a| b.objects.iter().map(move |b| by_object(*a, *b).max(by_object(*b, *a))));
    pairs.min().unwrap_or(Apart::Maybe)
}

fn by_object(a: Object, b: Object) -> Apart {
    use Object::*;
    match (a, b) {
        _ if a == b => Apart::Maybe,
        (Stack { id: a, .. }, Stack { id: b, .. }) if a.fixed && b.fixed => Apart::Maybe,
        (Stack { is_slot: true, .. }, _) | (Stack { .. }, Stack { .. } | Global(_)) | (Global(_), Global(_)) => {
            Apart::Yes
        }
        (Alloca(_) | Argument { noalias: true, .. }, Alloca(_) | Argument { .. } | Global(_)) => Apart::Yes,
        (Stack { .. } | Alloca(_) | Argument { noalias: true, .. }, _) => Apart::Maybe,
        (Global(_) | Argument { .. } | Loaded(_), _) => Apart::No,
    }
}

/// `a` says `!noalias` of all the scopes that `b` has in some domain.
fn by_scope(a: &Claim, b: &Claim, module: Option<&IrModule>) -> Apart {
    let Some((excluded, own)) = a.note("!noalias").zip(b.note("!alias.scope")) else { return Apart::No };
    let Some((module, (excluded, own))) = module.and_then(|ir| Some((ir, ir.node(&excluded).zip(ir.node(&own))?)))
    else {
        return if excluded == own { Apart::Yes } else { Apart::Maybe };
    };
    let domain = |scope: &String| module.node(scope).and_then(|fields| fields.get(1));
    let excludes_domain = |is_one: &dyn Fn(&String, &String) -> bool| {
        let shares = |a, b| domain(a).zip(domain(b)).is_none_or(|(a, b)| is_one(a, b));
        own.iter().any(|scope| own.iter().filter(|other| shares(other, scope)).all(|it| excluded.contains(it)))
    };
    match (excludes_domain(&|a, b| may_be_one(module, a, b)), excludes_domain(&|a, b| a == b)) {
        (true, _) => Apart::Yes,
        (_, true) => Apart::Maybe,
        _ => Apart::No,
    }
}

/// LLVM makes one node of two with the same operands. Only a name as the first, or the node itself, tells them apart.
fn may_be_one(module: &IrModule, a: &str, b: &str) -> bool {
    let name = |node: &str| module.node(node)?.first().filter(|first| first.starts_with("!\"") || *first == node);
    name(a).zip(name(b)).is_none_or(|(a, b)| a == b)
}

/// Type-based alias analysis: neither accessed type descends from the other.
fn by_type(a: &Claim, b: &Claim, module: Option<&IrModule>) -> Apart {
    const MAX_DEPTH: usize = 32;
    let Some((a, b)) = a.note("!tbaa").zip(b.note("!tbaa")).filter(|(a, b)| a != b) else { return Apart::No };
    // A tag is a base type, an access type and an offset. A scalar type is a name, a parent and an offset.
    let lineage = |tag: &str| {
        let tag = module?.node(tag)?;
        let parent = |node: &&String| module?.node(node).filter(|fields| fields.len() <= 3)?.get(1);
        let chain: Vec<&String> = std::iter::successors(tag.get(1), parent).take(MAX_DEPTH).collect();
        (module?.node(chain.last()?)?.len() == 1).then_some((chain, tag[0] == tag[1]))
    };
    let Some(((a, a_is_scalar), (b, b_is_scalar))) = lineage(&a).zip(lineage(&b)) else { return Apart::Maybe };
    let is_repeated =
        |chain: &[&String], node: &str| module.is_some_and(|ir| chain.iter().any(|own| may_be_one(ir, own, node)));
    match (a.last() == b.last(), a.contains(&b[0]) || b.contains(&a[0])) {
        (true, false) if is_repeated(&a, b[0]) || is_repeated(&b, a[0]) => Apart::Maybe,
        (true, false) => Apart::Yes,
        (true, true) if !a_is_scalar || !b_is_scalar => Apart::Maybe,
        _ => Apart::No,
    }
}
