//! Terms, their normal forms, and the ways to show two of them equal: by structure, and by a solver.
//!
//! Internal: any release may change this crate. Depend on `waveproof` instead.
//!
//! This crate may not know of instructions or functions.

mod circuit;
pub mod congruence;
pub mod goal;
pub mod graph;
pub mod merge;
pub mod poison;
mod polynomial;
mod reshape;
pub mod solver;
