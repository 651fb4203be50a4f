//! LLVM Machine IR for AMDGPU, as text and as a syntax tree.
//!
//! This crate reads what `llc` reads and writes, and prints what `llc` accepts. It knows how registers and
//! operands are spelled. It may not know what any instruction does.

mod compare;
mod function;
mod instr;
mod names;
mod newer;
mod print;
mod read;
mod reg;
mod renumber;

pub use function::*;
pub use instr::*;
pub use print::{ir_document, module_text};
pub use read::{Document, Dump, ParseError, Source, decode_text, is_known_argument, limits, read_bytes, read_text};
pub use reg::*;
/// An interned string: opcodes, register classes and other names from a small vocabulary.
pub use ustr::Ustr as Symbol;
