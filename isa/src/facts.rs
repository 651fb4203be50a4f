//! What a function's LLVM IR says and its translation into generic MIR has lost.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::alias::{IrModule, fields, name_length};
use crate::limits::{self, Limited};

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// From `!reqd_work_group_size`.
    pub group_size: Option<[u32; 3]>,
    /// The translator numbers its registers for these from 0. The list ends before the first aggregate.
    pub arguments: Vec<Argument>,
    /// What a caller sees to. `None` if some of that cannot be given a register.
    pub limits: Option<Vec<Limited>>,
    /// What any of its calls says of its result.
    pub result_limits: Vec<Limited>,
    /// One that keeps to each extension that its calls give their results.
    pub result_extension: Option<Extension>,
    pub has_fpmath: bool,
    pub has_undef: bool,
    /// The translator has decided whether `llvm.fmuladd` is fused, and the compile may decide otherwise.
    pub has_fmuladd: bool,
    /// For each call of `llvm.abs`, whether the smallest number gives poison.
    pub absolute_values: Vec<bool>,
    /// It takes, returns or passes a `half`.
    pub passes_half: bool,
    /// A float or 64-bit flat atomic lacks the metadata that says that the hardware's instruction works on its memory.
    pub has_delicate_atomic: bool,
    /// The widest scope of an integer update that a bus may not carry, and that may be of memory beyond one.
    pub remote_update: Option<Scope>,
    /// It has barriers, and right before each a fence that releases LDS to the work-group.
    pub releases_at_barriers: bool,
    /// A kernel's row in the tables by which its callees find their variables in LDS.
    pub kernel_id: Option<u64>,
    pub rounds_dynamically: bool,
    /// It has `strictfp`, so a callee may leave another rounding mode.
    pub is_strict: bool,
    /// The linker may put another function in its place.
    pub is_replaceable: bool,
    /// Poison in its result, or in an argument of a call, may be undefined behaviour.
    pub passes_defined: bool,
    /// Something in it may show that a pointer is not null, or differs from another.
    pub knows_pointers: bool,
    /// Its result is or has a vector of 16-bit elements.
    pub returns_halves: bool,
    /// The symbols that its calls name, intrinsics aside.
    called: Vec<String>,
    /// It calls a function that does not use all memory.
    pub has_limited_callee: bool,
    /// The IR rules out some states in a way that is not read here, such as by `llvm.assume`.
    pub is_incomplete: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// The agent or a part of it.
    Agent,
    System,
}

/// What makes an argument poison.
#[derive(Clone, Debug, Default)]
pub struct Argument {
    /// With its `%`.
    pub name: String,
    pub ty: String,
    pub range: Option<Range>,
    /// From `nofpclass`, in the bits of `llvm.is.fpclass`.
    pub excluded_classes: u32,
    pub alignment: Option<u64>,
    pub is_nonnull: bool,
    pub is_dereferenceable: bool,
    /// It has `noalias` and `readonly`.
    pub is_unchanging: bool,
    /// Poison in it is undefined behaviour.
    pub is_defined: bool,
    /// From `inreg`, even where no scalar register is left for it.
    pub is_uniform: bool,
}

/// From `zeroext` or `signext`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extension {
    pub bits: u32,
    pub is_signed: bool,
}

/// From the first number up to and without the second, wrapping round.
pub type Range = [i128; 2];

/// A global variable.
#[derive(Clone, Debug)]
pub struct Variable {
    pub address_space: u32,
    /// `None` for a type that is not understood.
    pub size: Option<u64>,
    pub alignment: u64,
    pub is_constant: bool,
    /// The module does not give its contents.
    pub is_external: bool,
    /// It is an alias, or has `!absolute_symbol`, so its address is not free.
    pub is_tied: bool,
    /// The offset and size of each field, if it has a named structure type.
    pub fields: Vec<(u64, u64)>,
}

const CLASSES: [(&str, u32); 16] = [
    ("snan", 1),
    ("qnan", 2),
    ("nan", 3),
    ("ninf", 4),
    ("nnorm", 8),
    ("nsub", 0x10),
    ("nzero", 0x20),
    ("pzero", 0x40),
    ("psub", 0x80),
    ("pnorm", 0x100),
    ("pinf", 0x200),
    ("inf", 0x204),
    ("norm", 0x108),
    ("sub", 0x90),
    ("zero", 0x60),
    ("all", 0x3ff),
];

/// What stands in the brackets after `word`.
fn bracketed<'t>(text: &'t str, word: &str) -> Option<&'t str> {
    Some(text.split_once(word)?.1.split_once(')')?.0)
}

fn number_after(text: &str, word: &str) -> Option<u64> {
    text.split_once(word)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The last word of each field, as in `i32 0, i32 9`.
fn numbers<'t>(fields: impl IntoIterator<Item = &'t str>) -> Option<Vec<i128>> {
    fields.into_iter().map(|field| field.rsplit(' ').next()?.parse().ok()).collect()
}

/// The ranges of a node that `!range` names.
pub fn ranges(module: &IrModule, node: &str) -> Option<Vec<Range>> {
    let bounds = numbers(module.node(node)?.iter().map(String::as_str))?;
    bounds.chunks(2).map(|pair| pair.try_into().ok()).collect()
}

impl Argument {
    pub(crate) fn read(field: &str) -> Argument {
        let class = |word: &str| CLASSES.iter().find(|(name, _)| *name == word).map_or(0, |(_, bits)| *bits);
        let has = |word| field.split(' ').any(|own| own == word);
        let is_copied = field.contains("byref(") || field.contains("byval(");
        Argument {
            name: field.rsplit(' ').next().unwrap_or_default().to_owned(),
            ty: field[..if field.starts_with('<') { field.find('>').map(|end| end + 1) } else { field.find(' ') }
                .unwrap_or(0)]
                .to_owned(),
            range: bracketed(field, " range(").and_then(|bounds| numbers(bounds.split(", "))?.try_into().ok()),
            excluded_classes: bracketed(field, " nofpclass(").map_or(0, |all| all.split(' ').map(class).sum()),
            alignment: number_after(field, " align ").filter(|bytes| bytes.is_power_of_two() && !is_copied),
            is_nonnull: field.starts_with("ptr") && !field.contains("addrspace") && has("nonnull"),
            is_dereferenceable: field.contains(" dereferenceable") || is_copied,
            is_unchanging: has("noalias") && has("readonly"),
            is_defined: has("noundef"),
            is_uniform: has("inreg"),
        }
    }
}

impl Extension {
    /// `text` is a type with its attributes.
    pub(crate) fn read(text: &str) -> Option<Extension> {
        let has = |word| text.split(' ').any(|own| own == word);
        let bits = text.split(' ').find_map(|word| word.strip_prefix('i')?.parse().ok())?;
        ((has("zeroext") || has("signext")) && (1..32).contains(&bits))
            .then(|| Extension { bits, is_signed: has("signext") })
    }

    /// Of the result, if `line` is a call.
    fn of_call(line: &str) -> Option<Extension> {
        let (_, call) = line.split_once("call ")?;
        Extension::read(call.split(['@', '%']).next()?)
    }

    /// One whose values keep to both.
    fn within(self, other: Extension) -> Extension {
        let magnitude = |it: Extension| it.bits - u32::from(it.is_signed);
        if self == other { self } else { Extension { bits: magnitude(self).min(magnitude(other)), is_signed: false } }
    }
}

/// The functions that return an extended number in a VGPR, by their names with the `@`.
pub(crate) fn extended_results(text: &str) -> FxHashMap<String, Extension> {
    let of_head = |head: &str| {
        let (result, rest) = head.split_once('@').filter(|(result, _)| !result.contains(" inreg "))?;
        let extension = Extension::read(result)?;
        Some((format!("@{}", &rest[..name_length(rest)]), extension))
    };
    text.lines().map(str::trim).filter(|line| line.starts_with("de")).filter_map(of_head).collect()
}

/// The names of the functions and groups of attributes whose lines have `prefix`, and for which `holds` is true.
fn named<'t>(text: &'t str, prefix: &str, holds: &dyn Fn(&'t str) -> bool) -> Vec<&'t str> {
    let lines = text.lines().map(str::trim).filter(|line| line.starts_with(prefix) && holds(line));
    Vec::from_iter(lines.filter_map(|line| words(line).find(|word| word.starts_with(['#', '@']))))
}

/// The functions that do not use all memory, and the groups of attributes that say so.
pub(crate) fn limited_callees(text: &str) -> Vec<&str> {
    let limits = |line: &str| line.contains(" memory(");
    let groups = named(text, "attributes ", &limits);
    let functions = named(text, "de", &|line| limits(line) || words(line).any(|word| groups.contains(&word)));
    [groups, functions].concat()
}

fn restricts(text: &str) -> bool {
    let has_flag = || [" nnan ", " ninf ", " nsz ", " fast "].iter().any(|flag| text.contains(flag));
    [" range(", "nofpclass", " nonnull ", "@llvm.assume", "@llvm.invariant."].iter().any(|word| text.contains(word))
        || (text.contains("= phi ") && has_flag())
}

fn shows_pointer(text: &str) -> bool {
    ["nonnull", "dereferenceable", "inbounds", " nuw ", "load ", "store ", "alloca ", "byval(", "byref(", "sret("]
        .iter()
        .any(|word| text.contains(word))
}

/// The instruction does not work on all memory, flushes denormals on some targets, and for 64 bits not on scratch.
fn is_delicate_atomic(line: &str) -> bool {
    let lacks = |note| !line.contains(note);
    let is_float = line.contains(" fadd ")
        && lacks("addrspace(3)")
        && (lacks("!amdgpu.no.fine.grained.memory")
            || (line.contains(", float ") && lacks("!amdgpu.ignore.denormal.mode")));
    let is_wide_flat = lacks(" addrspace(")
        && lacks("!noalias.addrspace")
        && [", i64 ", ", double ", ", ptr "].iter().any(|ty| line.contains(ty));
    (line.contains("atomicrmw ") || line.contains("cmpxchg ")) && (is_float || is_wide_flat)
}

/// PCI Express carries only an add and the exchanges.
fn remote_update(line: &str) -> Option<Scope> {
    const NOT_CARRIED: [&str; 10] = ["sub", "and", "or", "xor", "min", "max", "umin", "umax", "uinc_wrap", "udec_wrap"];
    const NEAR: [&str; 5] =
        ["addrspace(2)", "addrspace(3)", "addrspace(5)", "!amdgpu.no.remote.memory", "!amdgpu.no.fine.grained.memory"];
    let (_, update) = line.split_once("atomicrmw ")?;
    let (operation, operands) = update.trim_start_matches("volatile ").split_once(' ')?;
    // A cast in the operand may name another address space than the pointer's own.
    let space = operands.split(' ').nth(1).unwrap_or_default();
    let is_near = NEAR.iter().any(|word| if word.starts_with('!') { line.contains(word) } else { space == *word });
    let is_system = bracketed(line, "syncscope(").is_none_or(|scope| scope == "\"one-as\"");
    (NOT_CARRIED.contains(&operation) && !is_near).then_some(if is_system { Scope::System } else { Scope::Agent })
}

fn releases_to_group(line: &str) -> bool {
    let is_wide = |scope: &str| ["workgroup", "cluster", "agent"].contains(&scope.trim_matches('"'));
    line.starts_with("fence ")
        && bracketed(line, "syncscope(").is_none_or(is_wide)
        && !line.contains(" acquire")
        && !line.contains("!mmra")
}

/// Names of functions and of groups of attributes.
struct Callees<'t> {
    /// They do not use all memory.
    limited: Vec<&'t str>,
    /// They rule out some arguments or results.
    restricted: Vec<&'t str>,
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|letter: char| " (),".contains(letter))
}

fn calls(line: &str, names: &[&str]) -> bool {
    line.contains("call ") && !line.contains("@llvm.") && words(line).any(|word| names.contains(&word))
}

impl Facts {
    /// `head` is the line that defines the function, and `body` the lines after it.
    fn read<'t>(
        module: &IrModule,
        head: &str,
        body: impl Iterator<Item = &'t str>,
        callees: &Callees<'_>,
    ) -> Option<(String, Facts)> {
        let (result, rest) = head.split_once('@')?;
        let (name, rest) = rest.split_at(name_length(rest));
        let parameters = fields(rest.strip_prefix('(')?);
        let plain =
            parameters.iter().take_while(|field| !field.starts_with(['{', '[', '%']) && !field.starts_with("<{"));
        let node = rest.split_once("!reqd_work_group_size ").and_then(|(_, node)| module.node(node.split(' ').next()?));
        let sizes = node.and_then(|node| numbers(node.iter().map(String::as_str)));
        let sizes =
            sizes.and_then(|all| all.into_iter().map(|size| size.try_into().ok()).collect::<Option<Vec<u32>>>());
        let mut facts = Facts {
            group_size: sizes.and_then(|sizes| sizes.try_into().ok()).filter(|sizes: &[u32; 3]| !sizes.contains(&0)),
            arguments: plain.map(|field| Argument::read(field)).collect(),
            limits: limits::of_arguments(result, &parameters),
            ..Facts::default()
        };
        facts.returns_halves = ["x i16>", "x half>", "x bfloat>"].iter().any(|end| result.contains(end));
        facts.is_replaceable = result.split(' ').any(|word| ["weak", "linkonce"].contains(&word));
        (facts.passes_defined, facts.knows_pointers) = (result.contains(" noundef "), shows_pointer(rest));
        // Such an argument also makes the others more aligned, or has high bits that are known.
        let says_more = |field: &&str| {
            (field.contains("byref(") && number_after(field, " align ") > Some(16)) || field.contains("sret(")
        };
        let tells_address = parameters.iter().any(says_more);
        facts.is_incomplete = restricts(result) || parameters[facts.arguments.len()..].iter().any(|it| restricts(it));
        let has_half =
            |text: &str| text.split(|c: char| !c.is_alphanumeric() && !"%@._".contains(c)).any(|word| word == "half");
        facts.passes_half = has_half(head) && !result.contains("_kernel");
        let id = rest.split_once("!llvm.amdgcn.lds.kernel.id ").and_then(|(_, id)| module.node(id.split(' ').next()?));
        facts.kernel_id = id.and_then(|id| number_after(id.first()?, " "));
        let (mut previous, mut barriers, mut results) = ("", Vec::new(), BTreeSet::new());
        for line in body {
            let arrives = line.contains("@llvm.amdgcn.s.barrier(") || line.contains("@llvm.amdgcn.s.barrier.signal");
            barriers.extend(arrives.then(|| releases_to_group(previous)));
            previous = line;
            facts.remote_update = facts.remote_update.max(remote_update(line));
            facts.passes_half |= line.contains("call ") && !line.contains("@llvm.") && has_half(line);
            facts.has_delicate_atomic |= is_delicate_atomic(line);
            facts.rounds_dynamically |= line.contains("round.dynamic");
            facts.passes_defined |= line.contains(" noundef ");
            facts.knows_pointers |= shows_pointer(line) || (line.contains('@') && !line.contains("call "));
            facts.is_incomplete |= (tells_address && line.contains("ptrtoint ")) || calls(line, &callees.restricted);
            let symbols = words(line).filter_map(|word| word.strip_prefix('@')).filter(|_| line.contains("call "));
            facts.called.extend(
                symbols.filter(|name| !name.starts_with("llvm.")).map(|name| name.trim_matches('"').to_owned()),
            );
            // The translator splits such an access, and its parts have no order.
            facts.is_incomplete |= ["{", "[", "%", "<{"]
                .iter()
                .any(|ty| line.split_once(" volatile ").is_some_and(|(_, rest)| rest.starts_with(ty)));
            let extensions = facts.result_extension.into_iter().chain(Extension::of_call(line));
            facts.result_extension = extensions.reduce(Extension::within);
            let call = line.split_once(" call ").filter(|_| !line.contains("@llvm."));
            results.extend(call.and_then(|(_, call)| call.split(['@', '%']).next()));
            facts.has_limited_callee |= calls(line, &callees.limited);
            facts.has_undef |= line.split(|c: char| !c.is_alphanumeric()).any(|word| word == "undef");
            facts.has_fpmath |= line.contains("!fpmath");
            facts.has_fmuladd |= line.contains("@llvm.fmuladd");
            facts.absolute_values.extend(line.split_once("@llvm.abs.").map(|(_, call)| call.contains(", i1 true)")));
            let is_noted = ["!range", "!nonnull", "!align"].iter().any(|note| line.contains(note));
            facts.is_incomplete |= (restricts(line) && !line.contains("@llvm.mem"))
                || (is_noted && !(line.contains("= load ") && line.contains("!range")));
        }
        facts.result_limits = results.into_iter().flat_map(limits::of_result).collect();
        facts.releases_at_barriers = !barriers.is_empty() && !barriers.contains(&false);
        Some((name.trim_matches('"').to_owned(), facts))
    }

    /// Those of each function that `text` defines.
    pub(crate) fn of_module<'t>(module: &IrModule, text: &'t str, limited: &[&'t str]) -> FxHashMap<String, Facts> {
        let (mut all, mut lines) = (FxHashMap::<String, Facts>::default(), text.lines().map(str::trim));
        let mut restricting =
            text.lines().map(str::trim).filter(|line| line.starts_with("declare ") && restricts(line));
        let has_restricted_callee = restricting.any(|line| !line.contains("@llvm."));
        let named = |prefix: &str, holds: &dyn Fn(&'t str) -> bool| named(text, prefix, holds);
        let callees = Callees { limited: limited.to_vec(), restricted: named("define ", &restricts) };
        let strict = named("attributes ", &|line| line.contains(" strictfp"));
        while let Some(head) = lines.find(|line| line.starts_with("define ")) {
            let is_strict = words(head).any(|word| word == "strictfp" || strict.contains(&word));
            // A person may write a whole function on one line.
            let body = match head.ends_with('}') {
                true => vec![head],
                false => Vec::from_iter(lines.by_ref().take_while(|line| !line.starts_with('}'))),
            };
            let found = Facts::read(module, head, body.into_iter(), &callees);
            all.extend(found.map(|(name, facts)| {
                (name, Facts { is_incomplete: facts.is_incomplete || has_restricted_callee, is_strict, ..facts })
            }));
        }
        let kept = named("attributes ", &|line| line.contains(" noinline"));
        let kept = named("define ", &|line| words(line).any(|word| word == "noinline" || kept.contains(&word)));
        let inlined = |name: &str| Facts::with_callees(name, &all, &kept);
        all.keys().map(|name| (name.clone(), inlined(name))).collect()
    }

    /// Those of `name`, with what its callees allow, as they may be inlined unless they are `kept`.
    fn with_callees(name: &str, all: &FxHashMap<String, Facts>, kept: &[&str]) -> Facts {
        let (mut facts, mut seen) = (all[name].clone(), FxHashSet::default());
        while let Some(name) = facts.called.pop() {
            let is_kept = kept.iter().any(|own| own.trim_matches(['@', '"']) == name);
            let Some(callee) = all.get(&name).filter(|_| !is_kept && seen.insert(name)) else { continue };
            facts.called.extend_from_slice(&callee.called);
            facts.has_fmuladd |= callee.has_fmuladd;
            facts.has_fpmath |= callee.has_fpmath;
            facts.is_incomplete |= callee.is_incomplete;
            facts.passes_defined |= callee.passes_defined;
            facts.knows_pointers |= callee.knows_pointers;
        }
        facts
    }
}

impl Variable {
    /// Those that `text` declares, by their names with the `@`.
    pub(crate) fn of_module(text: &str) -> FxHashMap<String, Variable> {
        let definitions = || text.lines().filter_map(|line| line.trim().split_once(" = "));
        let types: FxHashMap<&str, &str> =
            definitions().filter_map(|(name, rest)| Some((name, rest.strip_prefix("type ")?))).collect();
        let variable = |(name, rest): (&str, &str)| {
            let split = |word| rest.split_once(word).filter(|(head, _)| !head.contains(['[', '{', '"']));
            let (head, ty) = split("global ").or_else(|| split("constant ")).or_else(|| split("alias "))?;
            let layout = size_and_alignment(ty, &types, 0).map(|(layout, _)| layout);
            let variable = Variable {
                address_space: number_after(head, "addrspace(").unwrap_or(0) as u32,
                size: layout.map(|(size, _)| size).filter(|_| split("alias ").is_none()),
                alignment: number_after(ty, ", align ").or(layout.map(|(_, alignment)| alignment)).unwrap_or(1),
                is_constant: split("global ").is_none() && split("constant ").is_some(),
                is_external: head.split(' ').any(|word| ["external", "extern_weak"].contains(&word)),
                is_tied: split("alias ").is_some() || ty.contains("!absolute_symbol"),
                fields: types
                    .get(ty.split(' ').next()?.trim_end_matches(','))
                    .and_then(|body| structure(body, &types, 0))
                    .map_or(Vec::new(), |(fields, ..)| fields),
            };
            Some((name.to_owned(), variable))
        };
        definitions().filter(|(name, _)| name.starts_with('@')).filter_map(variable).collect()
    }
}

/// The offsets and sizes of the fields, the alignment, and the text after the structure.
type Structure<'t> = (Vec<(u64, u64)>, u64, &'t str);

fn structure<'t>(text: &'t str, types: &FxHashMap<&str, &'t str>, depth: u32) -> Option<Structure<'t>> {
    let (mut rest, mut fields, mut end, mut alignment) = (text.strip_prefix('{')?, Vec::new(), 0u64, 1);
    while !rest.trim_start().starts_with('}') {
        let ((size, own_alignment), after) = size_and_alignment(rest, types, depth + 1)?;
        let offset = end.checked_next_multiple_of(own_alignment)?;
        fields.push((offset, size));
        (end, alignment, rest) =
            (offset.checked_add(size)?, alignment.max(own_alignment), after.trim_start_matches(','));
    }
    Some((fields, alignment, &rest.trim_start()[1..]))
}

/// Of the type that `text` starts with, by the back end's data layout, and the text after it.
pub(crate) fn size_and_alignment<'t>(
    text: &'t str,
    types: &FxHashMap<&str, &'t str>,
    depth: u32,
) -> Option<((u64, u64), &'t str)> {
    const MAX_DEPTH: u32 = 32;
    let text = Some(text.trim_start()).filter(|_| depth < MAX_DEPTH)?;
    let inner = |text| size_and_alignment(text, types, depth + 1);
    if text.starts_with('{') {
        let (fields, alignment, rest) = structure(text, types, depth)?;
        let end = fields.last().map_or(0, |(offset, size)| offset + size);
        return Some(((end.checked_next_multiple_of(alignment)?, alignment), rest));
    }
    if let Some(rest) = text.strip_prefix(['[', '<']) {
        let (count, element) = rest.split_once(" x ").filter(|(_, element)| !element.starts_with("i1>"))?;
        let ((size, alignment), rest) = inner(element)?;
        let size = size.checked_mul(count.parse().ok()?)?;
        let whole = size.checked_next_power_of_two()?;
        return Some((if text.starts_with('[') { (size, alignment) } else { (whole, whole) }, rest.get(1..)?));
    }
    if let Some(name) = text.strip_prefix('%') {
        let (name, rest) = text.split_at(1 + name_length(name));
        return Some((inner(types.get(name)?)?.0, rest));
    }
    let (word, rest) = text.split_at(name_length(text));
    let (size, rest) = match (word, rest.strip_prefix(" addrspace(").and_then(|rest| rest.split_once(')'))) {
        ("ptr", Some(("2" | "3" | "5" | "6", rest))) => (4, rest),
        ("ptr", Some(("1" | "4", rest))) => (8, rest),
        ("i1" | "i8", _) => (1, rest),
        ("i16" | "half" | "bfloat", _) => (2, rest),
        ("i32" | "float", _) => (4, rest),
        ("i64" | "double" | "ptr", None) => (8, rest),
        _ => return None,
    };
    Some(((size, size), rest))
}
