//! A file that was cut inside its last instruction often still parses.

use waveproof_isa::decode::{Exit, Kind};
use waveproof_isa::legality;
use waveproof_isa::target::Target;
use waveproof_mir::{Module, ParseError};

/// Fails if `text`, which `module` was read from, stops without a line break in an instruction that is not whole.
pub fn refuse_truncated(text: &str, module: &Module, file: &str, target: &Target) -> Result<(), ParseError> {
    let last = module.functions.last().and_then(|function| Some((function, function.instrs().last()?)));
    let Some((function, instr)) = last.filter(|_| !text.ends_with('\n')) else { return Ok(()) };
    let has_sources = instr.operands.iter().any(|operand| operand.as_reg().is_none_or(|reg| !reg.is_def()));
    let needs_none = matches!(Kind::of(instr.opcode), Kind::ImplicitDef | Kind::Exit(Exit::Return | Exit::Epilog));
    let is_whole = !text.trim_end().ends_with(',')
        && (has_sources || needs_none)
        && legality::check(instr, function, target).is_ok();
    if is_whole || text.lines().count() != instr.line as usize {
        return Ok(());
    }
    let message = "the file ends inside an instruction and may be truncated".to_owned();
    Err(ParseError { file: file.to_owned(), line: instr.line, message })
}
