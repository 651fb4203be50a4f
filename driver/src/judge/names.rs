//! What a machine function names outside itself. No pass can print a name that refers to nothing, but a person can write one,
//! and `llc` then stops.

use std::cell::LazyCell;
use std::collections::HashSet;

use waveproof_isa::abi;
use waveproof_isa::alias::{IrModule, names_in};
use waveproof_isa::class::RegClass;
use waveproof_mir::{Block, Function, Instr, Operand};

const SIGILS: [&str; 4] = ["%ir-block.", "%ir.", "@", "!"];

/// The first name that the output uses and does not define. Each function has its own module.
pub(super) fn dangling(before: &Function, after: &Function, modules: [Option<&IrModule>; 2]) -> Option<String> {
    let given = Vec::from_iter(undefined(before, modules[0]));
    // The IR does not spell out the number of its first block. An input that lacks more is an excerpt.
    let is_number = |name: &String| name.strip_prefix('%').is_some_and(|rest| rest.parse::<u32>().is_ok());
    given.iter().all(is_number).then_some(())?;
    let odd = LazyCell::new(|| oddities(before).collect::<HashSet<_>>());
    (undefined(after, modules[1]).find(|name| !given.contains(name)))
        .or_else(|| oddities(after).find(|text| !odd.contains(text)).map(str::to_owned))
}

/// The classes of its registers and the constants in its memory operands, but for those that `llc` surely reads.
fn oddities(function: &Function) -> impl Iterator<Item = &str> {
    let is_plain = |constant: &str| match Vec::from_iter(constant.split(' '))[..] {
        ["ptr", "poison" | "undef" | "null"] => true,
        ["ptr", space, "poison" | "undef" | "null"] => {
            matches!(space.strip_prefix("addrspace(").map(str::as_bytes), Some([b'0'..=b'9', b')']))
        }
        _ => false,
    };
    let classes = function.vregs.values().map(|info| info.class).filter(|class| !RegClass::is_name(*class));
    let constants = function.instrs().flat_map(|instr| &instr.mem).filter_map(|mem| mem.text.split('`').nth(1));
    classes.map(|class| class.as_str()).chain(constants.filter(move |it| !is_plain(it)))
}

fn undefined(function: &Function, module: Option<&IrModule>) -> impl Iterator<Item = String> {
    let nodes = abi::key(&function.other_keys, "machineMetadataNodes").unwrap_or_default();
    names(function).filter(move |name| match nodes.matches(&format!("{name} =")).count() {
        0 => !module.is_some_and(|module| module.has_name(name)),
        definitions => definitions > 1,
    })
}

fn texts(instr: &Instr) -> impl Iterator<Item = &str> {
    let operands = instr.operands.iter().filter_map(|operand| match operand {
        Operand::Address(text) | Operand::Other(text) if !text.contains('&') => Some(&**text),
        _ => None,
    });
    operands.chain(instr.mem.iter().map(|mem| &*mem.text)).chain(instr.trailer.as_deref())
}

/// Its globals, values, blocks and nodes of metadata, as the IR spells them but for quotes.
fn names(function: &Function) -> impl Iterator<Item = String> {
    let keys = function.other_keys.iter().chain(function.stack.iter().flat_map(|object| &object.other_keys));
    let labels = function.blocks.iter().map(|block| &*block.label);
    let texts = function.instrs().flat_map(texts).chain(keys.map(|(_, value)| &**value)).chain(labels);
    let spelled = texts.flat_map(|text| names_in(text, &SIGILS)).filter_map(|name| {
        let (sigil, text) = (name.chars().next()?, SIGILS.iter().find_map(|sigil| name.strip_prefix(sigil))?);
        (sigil != '!' || text.starts_with(|digit: char| digit.is_ascii_digit())).then_some((sigil, text))
    });
    let blocks = function.blocks.iter().filter_map(Block::name);
    let objects = function.stack.iter().filter_map(|object| object.name.as_deref());
    let all = spelled.chain(blocks.chain(objects).map(|text| ('%', text)));
    all.map(|(sigil, text)| format!("{sigil}{}", text.trim_matches('"')))
}
