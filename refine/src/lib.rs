//! What the output of a pass owes to its input. This crate may not know of `llc` or of any one pass.

pub mod waits;
