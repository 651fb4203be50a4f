//! One instruction and its operands.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::str::FromStr;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cursor::{Cursor, Scan, is_name_byte};
use super::{Fault, ParseError, asm, excerpt, limits, mem};
use crate::names::{INSTR_FLAGS, REG_FLAGS};
use crate::{
    BlockId, Function, Instr, InstrFlags, Operand, Reg, RegFlags, RegOperand, StackRef, Symbol, VReg, VRegInfo,
};

const TRAILER_WORDS: [&str; 9] = [
    "debug-location",
    "debug-instr-number",
    "pre-instr-symbol",
    "post-instr-symbol",
    "heap-alloc-marker",
    "pcsections",
    "cfi-type",
    "mmra",
    "deactivation-symbol",
];

/// The words, other than integer types, that begin an operand which is kept as text.
const OPERAND_WORDS: [&str; 14] = [
    "intrinsic",
    "intpred",
    "floatpred",
    "shufflemask",
    "blockaddress",
    "target-index",
    "liveout",
    "lanemask",
    "dbg-instr-ref",
    "half",
    "bfloat",
    "float",
    "double",
    "fp128",
];

/// Reads the instructions of one function, and collects what they say of its virtual registers.
#[derive(Default)]
pub(super) struct InstrReader<'a> {
    pub vregs: BTreeMap<VReg, VRegInfo>,
    /// Named registers, numbered above [`limits::NUMBER`] until the whole function is read.
    pub named: FxHashMap<&'a str, VReg>,
}

fn reg_flag(word: &str) -> Option<RegFlags> {
    match word {
        "implicit" => Some(RegFlags::IMPLICIT),
        "implicit-def" => Some(RegFlags::IMPLICIT | RegFlags::DEF),
        "def" => Some(RegFlags::DEF),
        _ => REG_FLAGS.iter().find(|(name, _)| *name == word).map(|(_, flag)| *flag),
    }
}

fn starts_register(cursor: Cursor) -> bool {
    match cursor.peek() {
        Some(b'$' | b'%') => true,
        Some(b'a'..=b'z' | b'_') => Some(cursor.peek_word()).is_some_and(|w| w == "_" || reg_flag(w).is_some()),
        _ => false,
    }
}

/// Reads up to the opcode. Also gives the words that are no known flag, each with a space behind it.
fn instr_flags(cursor: &mut Cursor) -> Scan<(InstrFlags, String)> {
    let (mut flags, mut unknown, mut first_unknown) = (InstrFlags::empty(), String::new(), None);
    while !cursor.peek().is_some_and(|byte| byte.is_ascii_uppercase()) {
        let (start, word) = (*cursor, cursor.word());
        match INSTR_FLAGS.iter().find(|(name, _)| *name == word) {
            Some((_, flag)) => flags |= *flag,
            None if word.starts_with(|c: char| c.is_ascii_lowercase()) => {
                first_unknown.get_or_insert(start);
                unknown.extend([word, " "]);
            }
            None => return Err(first_unknown.unwrap_or(start).expected("an opcode")),
        }
    }
    Ok((flags, unknown))
}

/// The number after `%bb.` or `%stack.`, without the name that may follow it.
pub(super) fn index_and_name(cursor: &mut Cursor) -> Scan<u32> {
    let index = cursor.index()?;
    if cursor.eat_tight(".") {
        cursor.identifier()?;
    }
    cursor.skip_space();
    Ok(index)
}

pub(super) fn stack_ref(cursor: &mut Cursor) -> Scan<Option<StackRef>> {
    let fixed = cursor.eat_tight("%fixed-stack.");
    if fixed || cursor.eat_tight("%stack.") {
        Ok(Some(StackRef { fixed, id: index_and_name(cursor)? }))
    } else {
        Ok(None)
    }
}

impl<'a> InstrReader<'a> {
    /// Stops at the end of the line or at a bundle's brace.
    pub fn instr(&mut self, cursor: &mut Cursor<'a>) -> Scan<Instr> {
        let mut operands = SmallVec::<[Operand; 16]>::new();
        let mut push = |operand| {
            operands.push(operand);
            if operands.len() <= limits::OPERANDS {
                Ok(())
            } else {
                Err(format!("the instruction has more than the limit of {} operands", limits::OPERANDS))
            }
        };
        if starts_register(*cursor) {
            loop {
                push(Operand::Reg(self.reg_operand(cursor, RegFlags::DEF)?))?;
                if !cursor.eat(",") {
                    break;
                }
            }
            cursor.expect("=")?;
        }
        let (flags, unknown_flags) = instr_flags(cursor)?;
        let opcode = cursor.word();
        // A dump gives a label by its name, in quotes.
        let free_form = matches!(opcode, "CFI_INSTRUCTION" | "DBG_LABEL") || opcode.starts_with("INLINEASM");
        let mut trailer = None;
        while !matches!(cursor.peek(), None | Some(b':' | b'{' | b'}')) {
            if matches!(cursor.peek(), Some(b'c' | b'd' | b'h' | b'm' | b'p'))
                && TRAILER_WORDS.contains(&cursor.peek_word())
            {
                trailer = Some(cursor.balanced(true)?.into());
                break;
            }
            push(self.operand(cursor, free_form)?)?;
            if !cursor.eat(",") {
                break;
            }
        }
        let mut mem = Vec::new();
        if cursor.eat("::") {
            loop {
                mem.push(mem::operand(cursor.parenthesized()?)?);
                if !cursor.eat(",") {
                    break;
                }
            }
        }
        if !matches!(cursor.peek(), None | Some(b'{' | b'}')) {
            return Err(cursor.expected("',' or the end of the line"));
        }
        // As `llc` does, wherever the text has them.
        if !free_form && !operands.is_sorted_by_key(Operand::is_implicit) {
            operands.sort_by_key(Operand::is_implicit);
        }
        let mut operands = operands.into_vec();
        if opcode.starts_with("INLINEASM") {
            asm::number_flags(&mut operands)?;
        }
        let opcode = if unknown_flags.is_empty() { Symbol::from(opcode) } else { (unknown_flags + opcode).into() };
        Ok(Instr { flags, mem, trailer, ..Instr::new(opcode, operands) })
    }

    fn operand(&mut self, cursor: &mut Cursor<'a>, free_form: bool) -> Scan<Operand> {
        let start = *cursor;
        match cursor.rest.as_bytes() {
            [b'0', b'x', ..] | [b'$', b'0'..=b'9', ..] if free_form => {
                return Ok(Operand::Other(cursor.balanced(false)?.into()));
            }
            [b'0'..=b'9' | b'-', ..] => {
                let word = cursor.word();
                let value = word.parse().or_else(|_| word.parse::<u64>().map(|value| value as i64));
                return value.map(Operand::Imm).map_err(|_| start.expected("a decimal integer of at most 64 bits"));
            }
            [b'%', b'a'..=b'z', ..] => {
                if cursor.eat_tight("%bb.") {
                    return Ok(Operand::Block(BlockId(index_and_name(cursor)?)));
                } else if cursor.eat_tight("%subreg.") {
                    return Ok(Operand::SubReg(cursor.word().parse()?));
                } else if let Some(object) = stack_ref(cursor)? {
                    return Ok(Operand::Stack(object));
                } else if ["%const.", "%jump-table.", "%ir-block."].iter().any(|p| cursor.rest.starts_with(p))
 // A virtual register may be named `%const`.
 && !cursor.rest.starts_with("%const.sub")
                {
                    return Ok(Operand::Other(cursor.balanced(false)?.into()));
                }
            }
            _ => {}
        }
        if starts_register(*cursor) {
            return Ok(Operand::Reg(self.reg_operand(cursor, RegFlags::empty())?));
        }
        let word = cursor.peek_word();
        let text = cursor.balanced(false)?;
        let is_type = word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok());
        if text.starts_with(['@', '&']) || text.starts_with("<mcsymbol") || word == "target-flags" {
            Ok(Operand::Address(text.into()))
        } else if word == "CustomRegMask" || (word == text && (word.starts_with("csr_") || word.starts_with("amdgpu_")))
        {
            Ok(Operand::RegMask(text.into()))
        } else if text.starts_with(['!', '<', '.'])
            || is_type
            || OPERAND_WORDS.contains(&word)
            || (free_form && !text.is_empty())
        {
            Ok(Operand::Other(text.into()))
        } else {
            Err(start.expected("an operand"))
        }
    }

    /// A register, and no space after it.
    pub fn reg(&mut self, cursor: &mut Cursor<'a>) -> Scan<Reg> {
        if cursor.eat_tight("$") {
            let name = cursor.take_while(is_name_byte);
            Reg::physical(name).ok_or_else(|| format!("unknown register '${}'", excerpt(name)))
        } else if cursor.eat_tight("_") {
            Ok(Reg::None)
        } else if !cursor.eat_tight("%") {
            Err(cursor.expected("a register"))
        } else if cursor.peek().is_some_and(|byte| is_name_byte(byte) && !byte.is_ascii_digit()) {
            let next = VReg(limits::NUMBER + 1 + self.named.len() as u32);
            Ok(Reg::Virt(*self.named.entry(cursor.take_while(is_name_byte)).or_insert(next)))
        } else {
            Ok(Reg::Virt(VReg(cursor.index()?)))
        }
    }

    fn reg_operand(&mut self, cursor: &mut Cursor<'a>, mut flags: RegFlags) -> Scan<RegOperand> {
        while cursor.peek().is_some_and(|byte| byte.is_ascii_lowercase()) {
            let start = *cursor;
            let flag = reg_flag(cursor.word()).ok_or_else(|| start.expected("a register"))?;
            if flags.contains(flag) {
                return Err(start.expected("each flag of a register once"));
            }
            flags |= flag;
        }
        let mut operand = RegOperand::new(self.reg(cursor)?, flags);
        if let Reg::Virt(reg) = operand.reg {
            if cursor.eat(".") {
                operand.sub = Some(cursor.word().parse()?);
            }
            cursor.skip_space();
            if !cursor.rest.starts_with("::") && cursor.eat(":") {
                match cursor.word() {
                    "" => return Err(cursor.expected("a register class")),
                    class => self.declare(reg, class)?,
                }
            }
        }
        cursor.skip_space();
        while cursor.peek() == Some(b'(') {
            let inner = cursor.parenthesized()?;
            if let Some(index) = inner.strip_prefix("tied-def") {
                operand.tied_def = Some(index.trim().parse().map_err(|_| "expected a number after 'tied-def'")?);
            } else if let Reg::Virt(reg) = operand.reg {
                mem::type_bits(inner).ok_or_else(|| format!("expected a type, found '{}'", excerpt(inner)))?;
                self.vregs.entry(reg).or_insert_with(|| VRegInfo::of_class("_".into())).ty = Some(inner.into());
            } else {
                return Err(format!("the physical register {} cannot have a type", operand.reg));
            }
        }
        Ok(operand)
    }

    fn declare(&mut self, reg: VReg, class: &str) -> Scan<()> {
        match self.vregs.entry(reg) {
            Entry::Vacant(entry) => drop(entry.insert(VRegInfo::of_class(class.into()))),
            Entry::Occupied(entry) if entry.get().class == class => {}
            Entry::Occupied(mut entry) if entry.get().class == "_" => entry.get_mut().class = class.into(),
            Entry::Occupied(entry) => {
                return Err(format!("the register has the class {} here and {} before", class, entry.get().class));
            }
        }
        Ok(())
    }
}

fn one_line(line: &str, vregs: &mut BTreeMap<VReg, VRegInfo>) -> Result<Instr, ParseError> {
    let mut reader = InstrReader { vregs: std::mem::take(vregs), named: FxHashMap::default() };
    let mut cursor = Cursor::new(line);
    let instr = reader.instr(&mut cursor).and_then(|instr| {
        cursor.expect_end()?;
        if reader.named.is_empty() { Ok(instr) } else { Err("a lone instruction cannot name its registers".to_owned()) }
    });
    *vregs = reader.vregs;
    instr.map_err(|message| Fault::at(0, message).in_file(&format!("'{}'", line.trim())))
}

/// Reads one line. Register classes are accepted and dropped; [`Function::parse_instr`] keeps them.
impl FromStr for Instr {
    type Err = ParseError;

    fn from_str(line: &str) -> Result<Instr, ParseError> {
        one_line(line, &mut BTreeMap::new())
    }
}

impl Function {
    /// Reads one line, and declares the virtual registers that it gives a class. The caller places the instruction.
    pub fn parse_instr(&mut self, line: &str) -> Result<Instr, ParseError> {
        one_line(line, &mut self.vregs)
    }
}
