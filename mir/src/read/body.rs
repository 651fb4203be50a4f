//! The blocks of a function.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cursor::{Cursor, Scan};
use super::instr::{InstrReader, index_and_name};
use super::{Fault, excerpt, limits};
use crate::{Block, BlockId, Function, Operand, Reg, VReg};

/// `llc` 22 takes the first argument of such a call for its callee, and cannot read what it then prints.
const LOCAL_AS_GLOBAL: &str = "G_GLOBAL_VALUE names no global; is an intrinsic called that this llc does not know?";

struct BodyReader<'a> {
    instrs: InstrReader<'a>,
    blocks: Vec<Block>,
    in_bundle: bool,
    size: usize,
}

/// Reads numbered lines into a function whose header has been read.
pub(super) fn read<'a>(function: &mut Function, lines: impl Iterator<Item = (&'a str, u32)>) -> Result<(), Fault> {
    let instrs = InstrReader { vregs: std::mem::take(&mut function.vregs), ..InstrReader::default() };
    let mut reader = BodyReader { instrs, blocks: Vec::new(), in_bundle: false, size: 0 };
    let mut last_line = function.line;
    for (line, number) in lines {
        last_line = number;
        if line.contains("= G_GLOBAL_VALUE %") {
            return Err(Fault::at(number, LOCAL_AS_GLOBAL));
        }

        reader.line(Cursor::new(line), number).map_err(|message| Fault::at(number, message + pasted(line)))?;
    }
    if reader.in_bundle {
        return Err(Fault::at(last_line, "a bundle is not closed"));
    }
    function.blocks = reader.blocks;
    function.vregs = reader.instrs.vregs;
    let names = reader.instrs.named;
    check_references(function, |reg| names.iter().find(|(_, named)| **named == reg).map(|(name, _)| *name))?;

    if !names.is_empty() {
        number_named_registers(function, names);
    }
    Ok(())
}

/// Names the unseen characters that come with text pasted from a web page or a terminal.
fn pasted(line: &str) -> &'static str {
    if line.contains('\u{a0}') {
        "; the line has no-break spaces"
    } else if line.contains("\u{1b}[") {
        "; the line has a terminal's colour codes"
    } else {
        ""
    }
}

impl<'a> BodyReader<'a> {
    fn line(&mut self, mut cursor: Cursor<'a>, number: u32) -> Scan<()> {
        if matches!(cursor.peek(), None | Some(b'#')) {
            return Ok(());
        }
        if cursor.eat_tight("bb.") {
            self.label(&mut cursor)?;
            if cursor.rest.is_empty() {
                return Ok(());
            }
        }
        let block = self.blocks.last_mut().ok_or_else(|| cursor.expected("a block label such as 'bb.0:'"))?;
        if !block.instrs.is_empty() && matches!(cursor.peek_word(), "successors" | "liveins") {
            return Err(cursor.expected("an instruction; the lists of a block come before its first"));
        }
        if cursor.eat("successors") {
            cursor.expect(":")?;
            let successors = block.successors.get_or_insert_default();
            return cursor.list(|cursor| successor(cursor).map(|successor| successors.push(successor)));
        }
        if cursor.eat("liveins") {
            cursor.expect(":")?;
            return cursor.list(|cursor| {
                if cursor.peek() != Some(b'$') {
                    return Err(cursor.expected("a physical register"));
                }
                let reg = self.instrs.reg(cursor)?;
                cursor.skip_space();
                block.liveins.push((reg, if cursor.eat(":") { Some(cursor.unsigned()?) } else { None }));
                Ok(())
            });
        }
        while !cursor.rest.is_empty() {
            if self.in_bundle && cursor.eat("}") {
                self.in_bundle = false;
                continue;
            }
            if !block.instrs.is_empty() && cursor.eat("{") {
                self.in_bundle = true;
                continue;
            }
            let mut instr = self.instrs.instr(&mut cursor)?;
            (instr.in_bundle, instr.line) = (self.in_bundle, number);
            block.instrs.push(instr);
            count(&mut self.size)?;
            self.in_bundle = self.in_bundle || cursor.eat("{");
        }
        Ok(())
    }

    fn label(&mut self, cursor: &mut Cursor) -> Scan<()> {
        if self.in_bundle {
            return Err("a bundle is not closed".to_owned());
        }
        let id = BlockId(cursor.index()?);
        let start = cursor.rest;
        cursor.identifier()?;
        cursor.skip_space();
        if cursor.peek() == Some(b'(') {
            cursor.parenthesized()?;
        }
        let label = start[..start.len() - cursor.rest.len()].trim_end().into();
        cursor.expect(":")?;
        self.blocks.push(Block { id, label, ..Block::default() });
        count(&mut self.size)
    }
}

fn count(size: &mut usize) -> Scan<()> {
    *size += 1;
    if *size <= limits::FUNCTION_LINES {
        Ok(())
    } else {
        Err(format!("the function has more than the limit of {} instructions and blocks", limits::FUNCTION_LINES))
    }
}

fn successor(cursor: &mut Cursor) -> Scan<(BlockId, Option<u32>)> {
    cursor.expect("%bb.")?;
    let id = BlockId(index_and_name(cursor)?);
    if !cursor.eat("(") {
        return Ok((id, None));
    }
    let probability = cursor.unsigned()?.try_into().map_err(|_| "a probability has at most 32 bits")?;
    cursor.expect(")")?;
    Ok((id, Some(probability)))
}

/// Later stages rely on every register, block and stack object that is named to exist.
fn check_references<'a>(function: &Function, name_of: impl Fn(VReg) -> Option<&'a str>) -> Result<(), Fault> {
    let mut blocks = FxHashSet::default();
    if let Some(again) = function.blocks.iter().find(|block| !blocks.insert(block.id)) {
        return Err(Fault::at(function.line, format!("block {} is defined twice", again.id)));
    }
    let mut successors = function.blocks.iter().flat_map(|block| block.successors.iter().flatten());
    if let Some((id, _)) = successors.find(|(id, _)| !blocks.contains(id)) {
        return Err(Fault::at(function.line, format!("the successor {id} is not defined")));
    }
    let objects: FxHashSet<_> = function.stack.iter().map(|object| object.id).collect();
    for instr in function.instrs() {
        for operand in &instr.operands {
            let message = match operand {
                Operand::Reg(operand) => match operand.reg {
                    Reg::Virt(reg) if !function.vregs.contains_key(&reg) => {
                        let name = name_of(reg).map_or_else(|| reg.to_string(), |name| format!("%{name}"));
                        format!("the register {name} has no class")
                    }
                    _ => continue,
                },
                Operand::Block(id) if !blocks.contains(id) => format!("block {id} is not defined"),
                Operand::Stack(id) if !objects.contains(id) => format!("the stack object {id} is not defined"),
                _ => continue,
            };
            return Err(Fault::at(instr.line, message));
        }
    }
    Ok(())
}

/// A reference to a block or a stack object may repeat its name, which the tree does not keep. `first` is the line at which the
/// `body` of the function starts.
pub(super) fn check_names(function: &Function, body: &str, first: u32) -> Result<(), Fault> {
    let names = LazyCell::new(|| {
        let blocks = function.blocks.iter().map(|block| (("%bb.", block.id.0), block.name()));
        let objects = function.stack.iter().filter(|object| !object.id.fixed);
        FxHashMap::from_iter(blocks.chain(objects.map(|object| (("%stack.", object.id.id), object.name.as_deref()))))
    });
    for kind in ["%bb.", "%stack."] {
        for at in memchr::memmem::find_iter(body.as_bytes(), kind) {
            let mut cursor = Cursor { rest: &body[at + kind.len()..] };
            let Some(id) = cursor.index().ok().filter(|_| cursor.eat_tight(".")) else { continue };
            let Some(name) = cursor.identifier().ok().filter(|name| !name.starts_with('"')) else { continue };
            let is_comment = || body[..at].rsplit('\n').next().is_some_and(|line| line.contains([';', '#', '"']));
            if names.get(&(kind, id)) != Some(&Some(name)) && !is_comment() {
                let line = first + body[..at].matches('\n').count() as u32;
                return Err(Fault::at(line, format!("the name of {kind}{id} is not '{}'", excerpt(name))));
            }
        }
    }
    Ok(())
}

fn number_named_registers<'a>(function: &mut Function, names: impl IntoIterator<Item = (&'a str, VReg)>) {
    let first_named = limits::NUMBER + 1;
    let mut named = function.vregs.split_off(&VReg(first_named));
    let first_free = function.vregs.last_key_value().map_or(0, |(last, _)| last.0 + 1);
    let renumber = |reg: VReg| if reg.0 < first_named { reg } else { VReg(reg.0 - first_named + first_free) };
    for (name, reg) in names {
        if let Some(mut info) = named.remove(&reg) {
            info.name = Some(name.into());
            function.vregs.insert(renumber(reg), info);
        }
    }
    let instrs = function.blocks.iter_mut().flat_map(|block| &mut block.instrs);
    for operand in instrs.flat_map(|instr| instr.regs_mut()) {
        if let Reg::Virt(reg) = &mut operand.reg {
            *reg = renumber(*reg);
        }
    }
}
