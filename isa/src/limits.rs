//! What the attributes of arguments and results say of the registers that hold them.
//!
//! Only counterexamples heed this. Where a place depends on the target or the release, each that it may be is limited.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use waveproof_mir::RegFile;

use crate::alias::{fields, name_length};
use crate::facts::{Argument, Extension, Range, size_and_alignment};
use crate::value::Format;

/// What an attribute says of a dword.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Extended(Extension),
    Within(Range),
    Aligned(u64),
    /// It is the low dword of a pointer that is not null, and has this alignment.
    NotNull(u64),
    /// It has the sign and exponent of a float that is in none of these classes, in the bits of `llvm.is.fpclass`.
    Excludes(Format, u32),
    /// Its high half may be another element, which does well to equal the low one.
    Repeated,
}

#[derive(Clone, Debug)]
pub struct Limited {
    pub file: RegFile,
    pub dwords: RangeInclusive<u16>,
    pub limit: Limit,
}

/// The least and the most of a number of registers.
type Count = [u16; 2];

/// A convention has so many registers of a file at the least, and then goes on in another or in memory.
const REGISTERS: u16 = 30;
const ANY: Count = [0, REGISTERS];

/// How many registers the type that `text` starts with takes, and the bits of its last scalar.
fn registers(text: &str) -> Option<(Count, u16)> {
    const MAX_DEPTH: usize = 32;
    (text.matches(['{', '[', '<']).count() <= MAX_DEPTH).then_some(())?;
    if let Some(members) = text.strip_prefix('{').or(text.strip_prefix("<{")) {
        return fields(members).into_iter().try_fold(([0, 0], 0), |(sum, _): (Count, _), member| {
            let (own, bits) = registers(member)?;
            Some(([sum[0].checked_add(own[0])?, sum[1].checked_add(own[1])?], bits))
        });
    }
    if let Some(rest) = text.strip_prefix(['[', '<']) {
        let (count, element) = rest.split_once(" x ")?;
        let (count, ([least, most], bits)) = (count.parse::<u16>().ok()?, registers(element)?);
        let packed = if text.starts_with('<') && bits <= 16 { count.div_ceil(2) } else { count };
        return Some(([least.checked_mul(packed)?, most.checked_mul(count)?], bits));
    }
    let (word, rest) = text.split_at(name_length(text));
    let bits: u16 = match (word, rest.strip_prefix(" addrspace(").and_then(|rest| Some(rest.split_once(')')?.0))) {
        ("half" | "bfloat", _) => 16,
        ("float", _) | ("ptr", Some("2" | "3" | "5" | "6")) => 32,
        ("double", _) | ("ptr", None | Some("1" | "4")) => 64,
        ("ptr", Some("8")) => 128,
        _ => word.strip_prefix('i')?.parse().ok().filter(|bits| (1..=128).contains(bits))?,
    };
    Some(([bits.div_ceil(32); 2], bits))
}

/// What `field` says of each scalar in it, by dword. `None` if that cannot be put so.
fn of_scalar(field: &str, bits: u16) -> Option<Vec<(u16, Limit)>> {
    let Argument { range, alignment, excluded_classes, .. } = Argument::read(field);
    let is_object = field.split(' ').any(|word| word == "nonnull" || word.starts_with("dereferenceable("));
    let mut found = Vec::from_iter(alignment.map(|bytes| (0, Limit::Aligned(bytes))));
    found.extend(is_object.then_some((0, Limit::NotNull(alignment.unwrap_or(1)))));
    if let Some([low, high]) = range {
        let is_unsigned = bits < 32 && Extension::read(field).is_some_and(|it| !it.is_signed);
        let [low, high] = [low, high].map(|bound| if is_unsigned { bound.rem_euclid(1 << bits) } else { bound });
        // At another width, the part of the range in which only the low bits differ.
        let block = 1i128 << (bits.clamp(1, 32) - 1);
        let room = block - low.rem_euclid(block);
        let count = if high > low { high.saturating_sub(low).min(room) } else { room };
        found.push((0, Limit::Within([low, if bits == 32 { high } else { low.wrapping_add(count) }])));
        let top = |dword: u16| (dword, Limit::Within([0, 1].map(|above| (low >> (32 * dword)) + above)));
        found.extend((1..bits.div_ceil(32)).map(top));
    }
    if excluded_classes != 0 {
        let format = matches!(bits, 16 | 32 | 64).then(|| Format::of_width(bits.into()));
        let format = format.filter(|_| !field.contains("bfloat"))?;
        found.push((u16::from(bits == 64), Limit::Excludes(format, excluded_classes)));
    }
    let is_packed = field.contains('<') && bits <= 16 && !found.is_empty();
    found.extend(is_packed.then_some((0, Limit::Repeated)));
    found.extend(Extension::read(field).map(|extension| (0, Limit::Extended(extension))));
    Some(found)
}

/// Those of `field`, if it begins at `start` of `file`.
fn placed(field: &str, file: RegFile, start: Count) -> Option<Vec<Limited>> {
    let ([_, most], bits) = registers(field).unwrap_or(([1, 1], 32));
    let (limits, step) = (of_scalar(field, bits)?, usize::from(bits.div_ceil(32).max(1)));
    let at = |first: u16| {
        limits.iter().map(move |&(dword, limit)| Limited {
            file,
            dwords: start[0] + first + dword..=start[1] + first + dword,
            limit,
        })
    };
    Some((0..most.min(REGISTERS + 2)).step_by(step).flat_map(at).collect())
}

/// `head` is all before the function's name. `None` if an attribute cannot be given a register.
pub(crate) fn of_arguments(head: &str, parameters: &[&str]) -> Option<Vec<Limited>> {
    /// A callee's scalar arguments come after as many as these, by the release.
    const SPECIAL: u16 = 16;
    const MAX_REGISTERS: u16 = 256;
    let convention = head.split(' ').find(|word| word.starts_with("amdgpu_") || word.ends_with("_kernel"));
    // The address for a large result takes the first VGPR.
    let is_large = head.contains('%') || result(head).is_some_and(|(_, [_, most])| most > REGISTERS);
    let first = [0, u16::from(is_large)];
    let (mut next, is_called) = match convention {
        None => ([[0, SPECIAL], first], true),
        Some("amdgpu_gfx") => ([[4, 4], first], true),
        Some("amdgpu_vs" | "amdgpu_ls" | "amdgpu_hs" | "amdgpu_es" | "amdgpu_gs" | "amdgpu_cs") => ([[0, 0]; 2], false),
        Some("amdgpu_ps") => ([[0, 0], ANY], false),
        Some("amdgpu_cs_chain" | "amdgpu_cs_chain_preserve") => ([[0, 0], [8, 8]], false),
        Some(_) => ([ANY; 2], false),
    };
    let (is_kernel, mut found) = (convention.is_some_and(|name| name.ends_with("_kernel")), Vec::new());
    let (is_dense, mut has_run_out) = (next.map(|start| start != ANY), false);
    for field in parameters.iter().filter(|field| !field.contains("byval(")) {
        let index = usize::from(!field.split(' ').any(|word| word == "inreg"));
        // A kernel finds the others in memory.
        if is_kernel && index == 1 {
            continue;
        }
        let limits = placed(field, [RegFile::Sgpr, RegFile::Vgpr][index], next[index])?;
        let ([least, most], [from, to]) = (registers(field).map_or(ANY, |(count, _)| count), next[index]);
        let least = if is_dense[index] { least } else { 0 };
        next[index] = [from.saturating_add(least), to.saturating_add(most)].map(|dword| dword.min(MAX_REGISTERS));
        has_run_out |= is_called && (next[0][1] > REGISTERS || next[1][0] > REGISTERS + 1);
        (!has_run_out || limits.is_empty()).then_some(())?;
        found.extend(limits);
    }
    Some(found)
}

/// Those of a kernel's arguments in memory, by the offsets of their dwords. `None` if one cannot be placed.
pub(crate) fn of_kernel(parameters: &[&str]) -> Option<Vec<(u64, Limit)>> {
    let (mut found, mut next) = (Vec::new(), Some(0u64));
    for field in parameters {
        let copied = field.split_once("byref(").map(|(_, ty)| ty);
        let layout = size_and_alignment(copied.unwrap_or(field), &FxHashMap::default(), 0).map(|(layout, _)| layout);
        let given = copied.and_then(|_| field.split_once(" align ")?.1.split(' ').next()?.parse().ok());
        let start = next.zip(layout).and_then(|(next, (_, own))| next.checked_next_multiple_of(given.unwrap_or(own)));
        next = start.zip(layout).and_then(|(start, (size, _))| start.checked_add(size));
        let (count, bits) = registers(field).unwrap_or(([0, 0], 32));
        for (dword, limit) in of_scalar(field, bits)?.into_iter().filter(|_| copied.is_none()) {
            if !matches!(limit, Limit::Extended(_)) {
                let is_scalar = bits.is_multiple_of(32) && count == [bits / 32; 2];
                found.push((start.filter(|_| is_scalar)?.checked_add(4 * u64::from(dword))?, limit));
            }
        }
    }
    Some(found)
}

/// Where the type begins in what stands before a callee's name, and its registers.
fn result(head: &str) -> Option<(usize, Count)> {
    let mut words = [0].into_iter().chain(head.match_indices(' ').map(|(at, _)| at + 1));
    words.find_map(|at| Some((at, registers(&head[at..])?.0)))
}

/// `head` is all before the callee's name, in a call or a declaration. The machine sees to extensions.
pub(crate) fn of_result(head: &str) -> Vec<Limited> {
    let field = result(head).map(|(at, _)| format!("{} {}", head[at..].trim_end(), &head[..at]));
    let found = field.and_then(|field| placed(&field, RegFile::Vgpr, [0, 0])).into_iter().flatten();
    found.filter(|it| !matches!(it.limit, Limit::Extended(_))).collect()
}

/// Those of each function that `text` declares or defines, by its name with the `@`.
pub(crate) fn of_results(text: &str) -> FxHashMap<String, Vec<Limited>> {
    let heads = text.lines().map(str::trim).filter(|line| line.starts_with("de")).filter_map(|it| it.split_once('@'));
    heads.map(|(head, rest)| (format!("@{}", &rest[..name_length(rest)]), of_result(head))).collect()
}
