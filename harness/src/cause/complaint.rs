//! Complaints of a verifier that one fault can give, depending on where the harm shows first.

pub(super) const STALE_KILL: &str = "a stale kill flag";

/// Each kind of complaint, and words from the messages of `llc` and of our own rules that are of that kind.
const KINDS: &[(&str, &[&str])] = &[
    ("a read of a register that is not live", &["undefined physical register", "live out from predecessor"]),
    (STALE_KILL, &["killed virtual register", "not live-out from predecessor", "killed in block"]),
    ("wrong live intervals", &["live segment", "live interval", "live range"]),
    ("too many constants or SGPRs", &["literal", "immediate constants", "constant bus"]),
    ("a register of the wrong class", &["register class", "illegal virtual register", "subregister index"]),
    ("an operand that SDWA cannot take", &["as operands in sdwa"]),
];

pub(super) fn kind(message: &str) -> &str {
    let lower = message.to_lowercase();
    KINDS.iter().find(|(_, words)| words.iter().any(|words| lower.contains(words))).map_or(message, |(kind, _)| kind)
}
