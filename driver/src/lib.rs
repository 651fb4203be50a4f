//! Runs `llc` or a built-in pass, pairs each input with its output, and asks the prover for a verdict.
//!
//! Only the pairing must be right for `proved` to be true. This crate prints nothing, and may not know of the
//! generator, of campaigns or of the command line.
//!
//! Internal: any release may change this crate. Depend on `waveproof` instead.

pub mod blame;
pub mod explain;
pub mod files;
pub mod judge;
pub mod junit;
pub mod llc;
pub mod prove;
pub mod record;
pub mod strengthen;
pub mod trace;
mod transformed;
pub mod validate;
