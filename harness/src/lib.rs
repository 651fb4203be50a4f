//! What is done with many verdicts: campaigns, reduction, causes, corpora and reports.
//!
//! No proof rests on this crate. It prints nothing, and may not know of the command line.
//!
//! Internal: any release may change this crate. Depend on `waveproof` instead.

pub mod bench;
pub mod campaign;
mod cause;
pub mod corpus;
pub mod finding;
pub mod fuzzing;
pub mod ir;
pub mod known;
pub mod reach;
mod reduce;
pub mod report;
pub mod store;
mod surgery;
pub mod trial;
