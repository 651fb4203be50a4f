//! Everything around a proof: generating functions, running passes, campaigns, reduction, corpora and reports.
//! This crate prints nothing and knows nothing of the command line.

pub mod bench;
pub mod campaign;
mod cause;
pub mod corpus;
pub mod finding;
pub mod fuzzing;
pub mod generate;
mod reduce;
pub mod report;
pub mod store;
pub mod trial;

pub mod blame;
pub mod explain;
pub mod judge;
pub mod junit;
pub mod llc;
pub mod record;
mod strengthen;
pub mod validate;
