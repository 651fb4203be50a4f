//! What AMDGPU instructions are and what they compute.
//!
//! Internal: any release may change this crate. Depend on `waveproof` instead.
//!
//! Targets, the opcode table, legality, and one machine that runs a function over any value domain, with the
//! concrete domain that makes it an interpreter. This crate may not know of solvers, passes or `llc`.

#[macro_use]
mod cache;

pub mod abi;
pub mod alias;
pub mod class;
pub mod concrete;
mod dead;
pub mod decode;
pub mod facts;
pub mod flow;
pub mod generic;
pub mod hints;
pub mod lapses;
pub mod legality;
pub mod limits;
pub mod linkage;
pub mod liveness;
pub mod mode;
pub mod ops;
pub mod spelling;
pub mod table;
pub mod target;
pub mod value;
