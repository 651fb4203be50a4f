//! Decides whether one machine function refines another.
//!
//! Internal: any release may change this crate. Depend on `waveproof` instead.
//!
//! The output refines the input if, from every entry state, each event of the output (an exit, an `S_NOP` with
//! implicit uses, a side effect) matches the input's event of the same number, and shows values that the input could
//! show for some choice of its undefined values.
//!
//! Both functions run into one normalizing term graph. What that leaves open is tested on concrete states and
//! then put to Z3. This crate may not know where the two functions came from.

mod choices;
mod congruence;
mod goals;
mod graph;
mod outcome;
mod poison;
mod prover;
mod sampling;
mod search;
pub mod selfcheck;
mod solver;
mod testing;
mod witness;

pub use outcome::*;
pub use prover::{Options, Prover};
pub use witness::{Execution, execute};
