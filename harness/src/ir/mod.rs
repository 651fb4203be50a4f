//! Whole compiles of LLVM IR, and the way from a failing function to a finding.

mod edit;
pub(crate) mod essence;
mod reduce;
mod trial;
mod witness;

pub(crate) use trial::Failure;
pub use trial::Trial;
