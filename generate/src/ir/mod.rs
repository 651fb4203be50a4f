//! Random LLVM IR: idioms that the selectors and the IR passes rewrite, crossed with twists.

mod compose;
mod constants;
mod draft;
mod expand;
mod operations;
mod rules;
pub mod syntax;
mod twist;

pub use compose::{Generator, Recipe, generate, mutate};
