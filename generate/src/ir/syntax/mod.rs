//! A syntax tree for the part of LLVM IR that is generated, twisted and reduced.
//!
//! No verdict rests on it: the prover gets its IR from `llc`'s own translator.

mod print;
mod read;
mod tree;
mod types;

pub use print::module_text;
pub use read::{Unreadable, read};
pub use tree::{Argument, Block, Form, Function, Instr, Operand, Place, Value};
pub use types::{Float, Type};
