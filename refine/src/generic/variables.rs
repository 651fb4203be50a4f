//! Where the input's variables in LDS and GDS are, and whether the output reserves enough for them.

use rustc_hash::FxHashMap;
use waveproof_isa::abi;
use waveproof_isa::alias::address_space;
use waveproof_isa::decode::Kind;
use waveproof_isa::facts::Variable;
use waveproof_machine::Program;
use waveproof_mir::Function;

use crate::{Duties, Pair, Side};

/// The addresses of variables on each side, by their names with the `@`.
pub(super) type Places = [FxHashMap<String, u64>; 2];

const RESERVING_KEYS: [(u32, &str); 2] = [(address_space::LOCAL, "ldsSize"), (address_space::REGION, "gdsSize")];

pub(super) fn is_shared(variable: &Variable) -> bool {
    matches!(variable.address_space, address_space::LOCAL | address_space::REGION)
}

/// The header says so only once instructions are selected.
pub(super) fn has_calls(function: &Function) -> bool {
    function.frame.has_calls || function.instrs().any(|instr| Kind::of(instr.opcode) == Kind::Call)
}

pub(super) fn is_entry(function: &Function) -> bool {
    function.info.as_ref().is_some_and(|info| info.is_entry_function)
}

/// Whether the IR says where a variable is. LLVM's own structures for LDS are where [`usual_places`] puts them.
fn has_tied(program: &Program<'_>) -> bool {
    let own = program.symbols().into_iter().filter(|name| !name.starts_with("@llvm.amdgcn."));
    own.filter_map(|name| program.module?.variable(name)).any(|it| is_shared(it) && it.is_tied)
}

/// Any places will do that are aligned, apart and within what the function reserves.
pub(super) fn places(pair: &Pair<'_>) -> Places {
    // A callee may name the same variables.
    if !pair.duties.contains(Duties::TRANSLATES) || has_calls(pair.function(Side::After)) || has_tied(&pair.programs[0])
    {
        return Places::default();
    }
    known_places(pair).unwrap_or_else(|| {
        let usual = RESERVING_KEYS.into_iter().filter_map(|(space, key)| usual_places(pair, space, key));
        [usual.flatten().collect(), FxHashMap::default()]
    })
}

/// Where a kernel's variables in LDS are, if they are the fields of the one structure that the output's IR has for
/// them, and their sizes tell them apart.
fn known_places(pair: &Pair<'_>) -> Option<Places> {
    let [before, after] = &pair.programs;
    let structure = format!("@llvm.amdgcn.kernel.{}.lds", after.function.name);
    let whole = after.module?.variable(&structure)?;
    let (mut places, reserved) = (FxHashMap::default(), abi::reserved_bytes(after.function, "ldsSize"));
    let mut end = whole.size?;
    for name in before.symbols() {
        let Some(variable) = before.module?.variable(name).filter(|it| is_shared(it)) else { continue };
        let fields = Vec::from_iter(whole.fields.iter().filter(|(_, size)| Some(*size) == variable.size));
        let offset = match fields[..] {
            [&(offset, _)] => offset,
            // The runtime gives it its size, and puts it right behind what is reserved.
            [] if variable.size == Some(0) && !after.symbols().contains(name) => {
                end = end.next_multiple_of(variable.alignment);
                reserved
            }
            _ => return None,
        };
        (variable.address_space == address_space::LOCAL && places.values().all(|taken| *taken != offset))
            .then_some(())?;
        offset.is_multiple_of(variable.alignment).then_some(())?;
        places.insert(name.to_owned(), offset);
    }
    (end == reserved).then(|| [places, FxHashMap::from_iter([(structure, 0)])])
}

/// The ones that LLVM usually picks: the most aligned and then the largest come first. The runtime puts those without a
/// size right behind what is reserved.
fn usual_places(pair: &Pair<'_>, space: u32, key: &str) -> Option<Vec<(String, u64)>> {
    let ([before, after], named) = (&pair.programs, pair.programs[1].symbols());
    let module = before.module.filter(|_| is_entry(after.function))?;
    let variables = before.symbols().into_iter().filter(|name| !named.contains(name));
    let variables = variables.filter_map(|name| Some((name, module.variable(name)?)));
    let padded = |(name, variable): (&'_ str, &Variable)| {
        let size = variable.size?;
        let preferred = if size == 0 { 1 } else { size.next_power_of_two().min(16) };
        Some((name.to_owned(), size, variable.alignment.max(preferred)))
    };
    let mut all: Vec<_> = variables.filter(|(_, it)| it.address_space == space).map(padded).collect::<Option<_>>()?;
    all.sort_by_key(|&(_, size, alignment)| std::cmp::Reverse((size > 0, alignment, size)));
    let (reserved, mut end) = (abi::reserved_bytes(after.function, key), 0u64);
    let place = |(name, size, alignment): (String, u64, u64)| {
        let start = if size == 0 { reserved } else { end.next_multiple_of(alignment) };
        end = start.checked_add(size).filter(|end| *end <= reserved && start.is_multiple_of(alignment))?;
        Some((name, start))
    };
    all.into_iter().map(place).collect()
}

/// Whether the output's header leaves out memory that no place accounts for: what an attribute of either side asks for,
/// and the variables of callees.
pub(super) fn reserves_too_little(pair: &Pair<'_>) -> bool {
    let [before, after] = &pair.programs;
    let reached = before.module.filter(|_| is_entry(after.function) && has_calls(after.function)).map(|module| {
        let symbols = module.linkage().in_reach(&before.function.name);
        Vec::from_iter(symbols.into_iter().filter_map(|symbol| module.variable(symbol)))
    });
    let is_short = |(space, key): (u32, &str)| {
        let reserved = abi::reserved_bytes(after.function, key);
        let attribute = if space == address_space::LOCAL { "amdgpu-lds-size" } else { "amdgpu-gds-size" };
        let asked =
            |function: &Function| function.ir.as_ref()?.attributes.get(attribute)?.split(',').next()?.parse().ok();
        let variables = || reached.iter().flatten().filter(|variable| variable.address_space == space);
        let is_misaligned = |it: &&Variable| it.size == Some(0) && !reserved.is_multiple_of(it.alignment);
        reserved < abi::reserved_bytes(before.function, key).max(asked(after.function).unwrap_or(0))
            || reserved < variables().filter_map(|variable| variable.size).fold(0, u64::saturating_add)
            || variables().any(is_misaligned)
    };
    RESERVING_KEYS.into_iter().any(is_short)
}
