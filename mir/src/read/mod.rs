//! Text to syntax tree. A file is split into documents first, and each is read only when asked for.

mod asm;
mod body;
mod cursor;
mod dump;
mod header;
mod instr;
mod ir;
mod mem;
mod schema;
mod yaml;

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use dump::Dump;
use rustc_hash::{FxHashMap, FxHashSet};
pub use schema::is_known_argument;

use crate::{Function, IrFunction, Module};

/// Input beyond these is refused.
pub mod limits {
    pub const FILE_BYTES: u64 = 256 << 20;
    pub const FUNCTION_BYTES: usize = 32 << 20;
    /// Instructions and blocks in one function.
    pub const FUNCTION_LINES: usize = 200_000;
    pub const OPERANDS: usize = 4096;
    /// The largest number of a virtual register or block.
    pub const NUMBER: u32 = 1 << 24;
    /// Depth of a YAML value.
    pub const NESTING: usize = 16;
    /// Scalars and collections under one YAML key.
    pub const YAML_NODES: usize = 2_000_000;
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {message}", if *line == 0 { String::new() } else { format!(":{line}") })]
pub struct ParseError {
    pub file: String,
    /// From 1; 0 where the fault is with the whole file.
    pub line: u32,
    pub message: String,
}

/// An error before the file's name is added.
struct Fault {
    line: u32,
    message: String,
}

impl Fault {
    fn at(line: u32, message: impl Into<String>) -> Fault {
        Fault { line, message: message.into() }
    }

    fn in_file(self, file: &str) -> ParseError {
        ParseError { file: file.to_owned(), line: self.line, message: self.message }
    }
}

/// Reads a text file of at most [`limits::FILE_BYTES`]. Every kind of line break becomes `\n`.
pub fn read_text(path: &Path) -> Result<String, ParseError> {
    decode_text(&read_bytes(path)?, &path.to_string_lossy())
}

/// The first half of [`read_text`], for a file that may be binary.
#[doc(hidden)]
pub fn read_bytes(path: &Path) -> Result<Vec<u8>, ParseError> {
    let fail = |message: String| Fault::at(0, message).in_file(&path.to_string_lossy());
    let too_large = || fail(format!("the file is larger than the limit of {} MiB", limits::FILE_BYTES >> 20));
    let file = File::open(path).map_err(|error| fail(error.to_string()))?;
    if file.metadata().is_ok_and(|data| data.len() > limits::FILE_BYTES) {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    file.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| fail(error.to_string()))?;
    if bytes.len() as u64 > limits::FILE_BYTES {
        return Err(too_large());
    }
    Ok(bytes)
}

/// The second half of [`read_text`]. `file` names the text in errors.
#[doc(hidden)]
pub fn decode_text(bytes: &[u8], file: &str) -> Result<String, ParseError> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(Fault::at(0, "this is a binary file, not text").in_file(file));
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() })
}

/// The text of one function.
#[derive(Clone, Copy, Debug)]
pub struct Document<'a> {
    /// Between the `---` and `...` lines.
    pub text: &'a str,
    /// Of the first line of `text`, from 1.
    pub line: u32,
}

impl Document<'_> {
    /// The function's name, without reading the rest.
    pub fn name(&self) -> Option<String> {
        header::name(self)
    }

    /// The text of the blocks and instructions, without reading them.
    pub fn body(&self) -> Option<&str> {
        header::body(self)
    }
}

/// A MIR file, split into documents but not yet read.
pub struct Source<'a> {
    file: &'a str,
    /// The embedded LLVM IR, still indented.
    ir: Option<&'a str>,
    ir_functions: FxHashMap<String, IrFunction>,
    pub documents: Vec<Document<'a>>,
    /// The last line, if it lacks its line break.
    open_line: Option<u32>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, file: &'a str) -> Source<'a> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut source =
            Source { file, ir: None, ir_functions: FxHashMap::default(), documents: Vec::new(), open_line: None };
        let (mut start, mut start_line, mut is_ir) = (0, 1, false);
        let (mut offset, mut number) = (0, 0);
        for line in raw_lines(text) {
            number += 1;
            let is_marker = line.starts_with("---") || line.starts_with("...");
            if is_marker && line.as_bytes().get(3).is_none_or(u8::is_ascii_whitespace) {
                source.add(Document { text: &text[start..offset], line: start_line }, is_ir);
                let rest = line[3..].trim();
                is_ir = rest.starts_with('|');
                let keeps_rest = !is_ir && !is_blank(rest);
                (start, start_line) = if keeps_rest { (offset + 4, number) } else { (offset + line.len(), number + 1) };
            }
            offset += line.len();
        }
        source.add(Document { text: &text[start..], line: start_line }, is_ir);
        source.open_line = (!text.ends_with('\n')).then_some(number);
        source
    }

    fn add(&mut self, document: Document<'a>, is_ir: bool) {
        if is_ir && self.ir.is_none() && self.documents.is_empty() {
            self.ir = Some(document.text);
            self.ir_functions = ir::functions(document.text);
        } else if !document.text.lines().all(is_blank) {
            self.documents.push(document);
        }
    }

    /// The embedded LLVM IR, without its YAML indentation.
    pub fn ir(&self) -> Option<String> {
        let lines = self.ir?.lines().filter(|line| !line.starts_with('#'));
        let indent = lines.clone().filter(|line| !line.trim().is_empty()).map(indent_of).min().unwrap_or(0);
        Some(lines.flat_map(|line| [line.get(indent..).unwrap_or(""), "\n"]).collect())
    }

    /// The functions that the embedded IR defines, in no particular order.
    pub fn ir_function_names(&self) -> impl Iterator<Item = &str> {
        self.ir_functions.keys().map(String::as_str)
    }

    /// What the embedded IR says of a function that it defines.
    pub fn ir_function(&self, name: &str) -> Option<&IrFunction> {
        self.ir_functions.get(name)
    }

    /// The functions that a module of LLVM IR defines and that `llc` makes code for, in the order of the text.
    pub fn defined_in(ir: &str) -> Vec<String> {
        ir::compiled_names(ir)
    }

    pub fn parse(&self, document: &Document) -> Result<Function, ParseError> {
        let mut function = header::function(document).map_err(|mut fault| {
            if self.open_line == Some(fault.line) {
                fault.message.push_str("; the file ends here and may be truncated");
            }
            fault.in_file(self.file)
        })?;
        function.ir = self.ir_functions.get(&function.name).cloned();
        Ok(function)
    }

    /// Reads every document. A file without a function, or with two of one name, is an error.
    pub fn module(&self) -> Result<Module, ParseError> {
        if self.documents.is_empty() {
            let message =
                if self.ir.is_some() { "no machine function follows the LLVM IR" } else { "the file is empty" };
            return Err(Fault::at(0, message).in_file(self.file));
        }
        let functions = self.documents.iter().map(|document| self.parse(document)).collect::<Result<Vec<_>, _>>()?;
        let mut names = FxHashSet::default();
        if let Some(again) = functions.iter().find(|function| !names.insert(&function.name)) {
            return Err(Fault::at(again.line, format!("function '{}' is defined twice", again.name)).in_file(self.file));
        }
        Ok(Module { ir: self.ir(), functions })
    }
}

impl Module {
    /// `file` names the text in errors.
    pub fn parse(text: &str, file: &str) -> Result<Module, ParseError> {
        Source::new(text, file).module()
    }

    pub fn read(path: &Path) -> Result<Module, ParseError> {
        Module::parse(&read_text(path)?, &path.to_string_lossy())
    }
}

/// Lines with their line breaks.
fn raw_lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', text.as_bytes()).map_or(text.len(), |at| at + 1);
        let (line, rest) = text.split_at(end);
        text = rest;
        (end > 0).then_some(line)
    })
}

fn indent_of(line: &str) -> usize {
    line.bytes().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
}

/// Empty or a YAML comment.
fn is_blank(line: &str) -> bool {
    matches!(line.trim_ascii_start().as_bytes().first(), None | Some(b'#'))
}

/// The start of some input, safe to show in a message.
fn excerpt(text: &str) -> String {
    text.trim().chars().take(40).map(|c| if c.is_control() { '?' } else { c }).collect()
}
