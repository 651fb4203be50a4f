//! The IR is read a line at a time, and names are compared as text. That is right only for IR as `llc` prints it.

use super::ir::{name_length, unquoted};

/// The first words of statements that define no name. None of them can go on with a statement that does.
const OPENINGS: [&str; 14] = [
    "define",
    "declare",
    "ret",
    "br",
    "switch",
    "store",
    "fence",
    "call",
    "tail",
    "musttail",
    "notail",
    "unreachable",
    "module",
    "}",
];

/// Whether `line`, which has no comment, begins a statement, defines at most one name, and has each string in its one
/// spelling.
pub(super) fn is_statement(line: &str) -> bool {
    // The sign of an attribute stands between two strings.
    let signs: usize = unquoted(line).filter(|part| *part != "=").map(|part| part.matches('=').count()).sum();
    let first = line.split(' ').next().unwrap_or_default();
    let is_whole = match first {
        _ if line.starts_with(['%', '@', '!', '$']) => {
            signs == 1 && line[1 + name_length(&line[1..])..].trim_start().starts_with("= ")
        }
        "attributes" | "target" | "source_filename" => signs > 0 && unquoted(line).all(|part| !part.contains('@')),
        _ => signs == 0 && (OPENINGS.contains(&first) || is_aside(line)),
    };
    is_whole && has_plain_strings(line) && unquoted(line).all(|part| !part.contains("/*"))
}

/// A label, a debug record, or a later line of a `switch`.
fn is_aside(line: &str) -> bool {
    &line[name_length(line)..] == ":"
        || line.starts_with("#dbg_")
        || (line.starts_with('i') && line.contains(", label %"))
        || line == "]"
        || line.starts_with("], !")
}

/// `llc` escapes just the quote, the backslash and what cannot be printed.
fn has_plain_strings(line: &str) -> bool {
    let is_needed = |escaped: &str| {
        let digits = escaped.get(..2).filter(|digits| !digits.contains(char::is_lowercase));
        let byte = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        byte.is_some_and(|byte| byte == b'"' || !matches!(byte, b' '..=b'~'))
    };
    line.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && line.matches('"').count().is_multiple_of(2)
        && line.split("\\\\").all(|part| part.split('\\').skip(1).all(is_needed))
}
