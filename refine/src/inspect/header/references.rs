//! Debug information and hints change no value, but `llc` stops at one that is ill-formed or refers to nothing.

use rustc_hash::FxHashSet;
use waveproof_isa::abi;
use waveproof_isa::decode::{Exit, Inert, Kind};
use waveproof_mir::{Function, Instr, VReg};

const CALL_LISTS: [&str; 2] = ["callSites", "calledGlobals"];
const HINT: &str = "preferred-register";

/// The key that is at fault in the output, and not in the input.
pub(super) fn broken(before: &Function, after: &Function) -> Option<&'static str> {
    let is_new = |test: &dyn Fn(&Function) -> bool| test(after) && !test(before);
    (CALL_LISTS.into_iter().find(|key| is_new(&|function| names_no_call(function, key))))
        .or_else(|| is_new(&has_broken_debug_information).then_some("of debug information"))
        .or_else(|| {
            // A dump does not list the registers that have lost their last use.
            let given = FxHashSet::from_iter(hinted(before));
            hinted(after).any(|reg| !after.vregs.contains_key(&reg) && !given.contains(&reg)).then_some(HINT)
        })
}

fn annotation<'i>(instr: &'i Instr, word: &str) -> Option<&'i str> {
    instr.trailer.as_deref()?.split(',').find_map(|entry| entry.trim().strip_prefix(word))
}

fn has_broken_debug_information(function: &Function) -> bool {
    let mut numbers = FxHashSet::default();
    function.instrs().any(|instr| {
        let is_broken = Kind::of(instr.opcode) == Kind::Inert(Inert::Debug) && {
            let (count, is_located) = (instr.operands.len(), annotation(instr, "debug-location").is_some());
            match instr.opcode.as_str() {
                "DBG_VALUE" => count != 4 || !is_located,
                "DBG_LABEL" => count != 1 || !is_located,
                "DBG_PHI" => count < 2,
                _ => count < 2 || !is_located,
            }
        };
        is_broken || annotation(instr, "debug-instr-number").is_some_and(|number| !numbers.insert(number))
    })
}

/// Each entry of such a list starts with the number of a block, and a position in it.
fn names_no_call(function: &Function, key: &str) -> bool {
    let number = |text: &str| text.trim_start().split(|it: char| !it.is_ascii_digit()).next()?.parse::<usize>().ok();
    let named = |entry: &str| function.blocks.get(number(entry)?)?.instrs.get(number(entry.split_once("offset:")?.1)?);
    let is_call =
        |instr: &Instr| matches!(Kind::of(instr.opcode), Kind::Call | Kind::Exit(Exit::TailCall | Exit::Chain));
    let mut entries = abi::key(&function.other_keys, key).unwrap_or_default().split("bb:").skip(1);
    entries.any(|entry| !named(entry).is_some_and(is_call))
}

/// The virtual registers that the function's live-ins and the allocator's hints name.
fn hinted(function: &Function) -> impl Iterator<Item = VReg> {
    let hints = function.vregs.values().filter_map(|info| abi::key(&info.other_keys, HINT));
    let hints = hints.filter_map(|hint| Some(VReg(hint.trim_matches(['\'', '"']).strip_prefix('%')?.parse().ok()?)));
    hints.chain(function.liveins.iter().filter_map(|(_, copy)| *copy))
}
