//! The instruction model against LLVM, which we did not write: its verifier, its assembler and its constant folder.

mod folder;
mod generic;
mod ir;
mod llvm;
mod table;
