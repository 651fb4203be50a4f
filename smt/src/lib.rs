//! Decides whether one machine function refines another.
//!
//! Both functions run into one normalizing term graph. What that leaves open is tested on concrete states and
//! then put to Z3. This crate may not know where the two functions came from.

mod outcome;
mod prover;

pub use outcome::*;
pub use prover::{Options, Prover};
