//! GlobalISel ends a compile at the first function that it has no rule for. The others can still be checked.

use std::collections::HashSet;

use waveproof_mir::Source;

use crate::llc::{Finished, LlcError};
use crate::trace::Compile;

/// So many functions that crash `llc` are set aside, one after the other.
pub(super) const MAX_CRASHES: usize = 12;

/// The compile with `more` flags, and the functions that GlobalISel was asked for and could not compile.
pub(super) fn run(compile: &Compile<'_>, more: &[&str]) -> Result<(Finished, HashSet<String>), LlcError> {
    let (compiled, mut declined) = (compile.run(more, compile.ir)?, HashSet::new());
    if !compiled.has_given_up() || !compile.flags.iter().any(|flag| flag.ends_with("-global-isel")) {
        return Ok((compiled, declined));
    }
    let (flags, mut ir) = ([more, &["-global-isel-abort=2"]].concat(), compile.ir.to_owned());
    for _ in 0..MAX_CRASHES {
        let again = compile.run(&flags, &ir)?;
        let Some((name, ..)) = again.crash().filter(|_| !again.status.success()) else {
            let names = again.stderr.lines().filter_map(|line| line.split_once("used fallback path for "));
            declined.extend(names.map(|(_, name)| name.to_owned()));
            return Ok((again, declined));
        };
        ir = emptied(&ir, |defined| defined == name);
        declined.insert(name.to_owned());
    }
    Ok((compiled, HashSet::new()))
}

/// `ir`, with no code in the functions whose names pass the test.
pub(super) fn emptied(ir: &str, goes: impl Fn(&str) -> bool) -> String {
    let (mut text, mut lines) = (String::new(), ir.lines());
    while let Some(line) = lines.next() {
        text.extend([line, "\n"]);
        if line.trim_end().ends_with('{') && Source::defined_in(line).iter().any(|defined| goes(defined)) {
            lines.find(|line| line.trim() == "}");
            text.push_str("  unreachable\n}\n");
        }
    }
    text
}
