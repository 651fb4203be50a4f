//! The guesses behind a proof or a counterexample.
//!
//! Internal: any release may change this crate. Depend on `waveproof` instead.
//!
//! It proposes how two functions correspond, invariants for their loops, choices for the input, and states to try. All of
//! that is checked by `waveproof-refine`, so a fault here costs a verdict and cannot give a wrong one.

mod advice;
mod alignment;
mod attempt;
mod choices;
mod dispatch;
mod glance;
mod guide;
mod invariants;
mod minimize;
mod numbering;
mod partners;
mod prover;
mod samples;
mod sampling;
pub mod selfcheck;
mod testing;
mod twins;

pub use prover::{Options, Prover};
