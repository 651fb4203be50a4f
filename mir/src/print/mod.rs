//! Syntax tree to the text that `llc` reads.

mod header;
mod instr;

use std::fmt::{self, Display, Formatter, Write};

use rustc_hash::FxHashSet;

use self::instr::InstrText;
use crate::{Block, Function, Module, Reg, VReg};

/// A YAML scalar, quoted where it has to be.
pub(crate) struct Scalar<'a>(pub &'a str);

impl Display for Scalar<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-');
        if !matches!(self.0, "" | "-" | "null") && self.0.bytes().all(is_plain) {
            f.write_str(self.0)
        } else if !self.0.contains(char::is_control) {
            write!(f, "'{}'", self.0.replace('\'', "''"))
        } else {
            f.write_char('"')?;
            for c in self.0.chars() {
                let escape = c.is_control() || c == '"' || c == '\\';
                if escape { write!(f, "\\x{:02X}", c as u32) } else { f.write_char(c) }?;
            }
            f.write_char('"')
        }
    }
}

/// A quoted string of LLVM IR.
struct IrString<'a>(&'a str);

impl Display for IrString<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_char('"')?;
        for byte in self.0.bytes() {
            let is_plain = (b' '..=b'~').contains(&byte) && byte != b'"' && byte != b'\\';
            if is_plain { f.write_char(byte as char) } else { write!(f, "\\{byte:02X}") }?;
        }
        f.write_char('"')
    }
}

fn write_ir<'a>(
    f: &mut impl Write,
    ir: Option<&str>,
    functions: impl Iterator<Item = &'a Function> + Clone,
) -> fmt::Result {
    if let Some(ir) = ir {
        f.write_str("--- |\n")?;
        ir.lines().skip_while(|line| line.trim().is_empty()).enumerate().try_for_each(|(index, line)| {
            // YAML takes the indentation of the whole block from its first line.
            writeln!(f, "  {}", if index == 0 { line.trim_start() } else { line })
        })?;
        return f.write_str("...\n");
    }
    if functions.clone().all(|function| function.ir.is_none()) {
        return Ok(());
    }
    f.write_str("--- |\n")?;
    for function in functions {
        f.write_str("  define ")?;
        if let Some(convention) = function.ir.as_ref().and_then(|ir| ir.calling_convention) {
            write!(f, "{convention} ")?;
        }
        write!(f, "void @{}()", IrString(&function.name))?;
        for (key, value) in function.ir.iter().flat_map(|ir| &ir.attributes) {
            write!(f, " {}={}", IrString(key), IrString(value))?;
        }
        f.write_str(" { unreachable }\n")?;
    }
    f.write_str("...\n")
}

/// The document that `functions` need ahead of them: `ir`, or a module that is made up where some function has a
/// calling convention or attributes, or nothing.
pub fn ir_document<'a>(ir: Option<&str>, functions: impl Iterator<Item = &'a Function> + Clone) -> String {
    let mut text = String::new();
    write_ir(&mut text, ir, functions).expect("a string takes any text");
    text
}

/// A whole file, as [`Module`] prints it.
pub fn module_text<'a>(ir: Option<&str>, functions: impl Iterator<Item = &'a Function> + Clone) -> String {
    let mut text = ir_document(ir, functions.clone());
    functions.for_each(|function| write!(text, "{function}").expect("a string takes any text"));
    text
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write_ir(f, self.ir.as_deref(), self.functions.iter())?;
        self.functions.iter().try_for_each(|function| function.fmt(f))
    }
}

/// One YAML document, from `---` to `...`.
impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("---\n")?;
        header::write(f, self)?;
        if !self.blocks.is_empty() {
            write!(f, "body: |\n{}", self.display_body())?;
        }
        f.write_str("...\n")
    }
}

impl Function {
    /// The blocks and instructions, indented as in a file.
    pub fn display_body(&self) -> impl Display {
        Body(self)
    }
}

struct Body<'a>(&'a Function);

impl Display for Body<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let function = self.0;
        let mut defined = FxHashSet::<VReg>::with_capacity_and_hasher(function.vregs.len(), Default::default());
        if !function.vregs.is_empty() {
            let defs = function.instrs().flat_map(|instr| instr.regs()).filter(|operand| operand.is_def());
            defined.extend(defs.filter_map(|def| if let Reg::Virt(reg) = def.reg { Some(reg) } else { None }));
        }
        for (index, block) in function.blocks.iter().enumerate() {
            if index > 0 {
                f.write_char('\n')?;
            }
            write_block_head(f, block)?;
            for (at, instr) in block.instrs.iter().enumerate() {
                let in_bundle = instr.in_bundle && at > 0;
                f.write_str(if in_bundle { "      " } else { "    " })?;
                InstrText { instr, function: Some(function), defined: Some(&defined) }.fmt(f)?;
                f.write_str(match (in_bundle, block.instrs.get(at + 1).is_some_and(|next| next.in_bundle)) {
                    (false, true) => " {\n",
                    (true, false) => "\n    }\n",
                    _ => "\n",
                })?;
            }
        }
        Ok(())
    }
}

fn write_block_head(f: &mut Formatter, block: &Block) -> fmt::Result {
    let separator = |index| if index == 0 { " " } else { ", " };
    writeln!(f, "  bb.{}{}:", block.id.0, block.label)?;
    if let Some(successors) = &block.successors {
        f.write_str("    successors:")?;
        for (index, (id, probability)) in successors.iter().enumerate() {
            write!(f, "{}{id}", separator(index))?;
            probability.iter().try_for_each(|probability| write!(f, "({probability:#010x})"))?;
        }
        f.write_char('\n')?;
    }
    if !block.liveins.is_empty() {
        f.write_str("    liveins:")?;
        for (index, (reg, lanes)) in block.liveins.iter().enumerate() {
            write!(f, "{}{reg}", separator(index))?;
            lanes.iter().try_for_each(|lanes| write!(f, ":0x{lanes:016X}"))?;
        }
        f.write_char('\n')?;
    }
    Ok(())
}
