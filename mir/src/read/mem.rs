//! Memory operands.

use std::str::FromStr;

use super::cursor::{Cursor, Scan};
use super::instr::stack_ref;
use crate::{MemBase, MemFlags, MemOperand};

/// Reads the text between a memory operand's outer parentheses.
impl FromStr for MemOperand {
    type Err = String;

    fn from_str(text: &str) -> Result<MemOperand, String> {
        operand(text)
    }
}

pub(super) fn operand(text: &str) -> Scan<MemOperand> {
    let mut cursor = Cursor::new(text);
    let mut mem = MemOperand {
        text: text.into(),
        flags: MemFlags::empty(),
        bytes: None,
        base: MemBase::Unknown,
        offset: 0,
        address_space: None,
        alias_scope: None,
        noalias: None,
    };
    flags(&mut cursor, &mut mem)?;
    let start = cursor;
    match cursor.peek() {
        Some(b'(') => {
            let bits = type_bits(cursor.parenthesized()?).ok_or_else(|| start.expected("a type of a fixed size"))?;
            mem.bytes = Some(bits.div_ceil(8));
        }
        Some(b'0'..=b'9') => mem.bytes = cursor.unsigned()?.try_into().ok(),
        _ if cursor.eat("unknown-size") => {}
        _ => return Err(start.expected("the size of a memory operand")),
    }
    cursor.skip_space();
    let preposition = match (mem.flags.contains(MemFlags::LOAD), mem.flags.contains(MemFlags::STORE)) {
        (true, true) => "on",
        (true, false) => "from",
        (false, _) => "into",
    };
    if !matches!(cursor.peek(), None | Some(b',')) {
        cursor.expect(preposition)?;
        mem.base = base(&mut cursor)?;
        mem.offset = offset(&mut cursor)?;
        cursor.skip_space();
    }
    while cursor.eat(",") {
        let start = cursor;
        if cursor.eat("addrspace") {
            mem.address_space = Some(cursor.index()?);
        } else if cursor.eat("align") || cursor.eat("basealign") {
            cursor.unsigned()?.is_power_of_two().then_some(()).ok_or_else(|| start.expected("a power of two"))?;
        } else if cursor.eat("!alias.scope") {
            mem.alias_scope = Some(cursor.balanced(false)?.into());
        } else if cursor.eat("!noalias ") {
            mem.noalias = Some(cursor.balanced(false)?.into());
        } else if !cursor.balanced(false)?.starts_with('!') {
            return Err(start.expected("an alignment, an address space or metadata"));
        }
        cursor.skip_space();
    }
    cursor.expect_end()?;
    Ok(mem)
}

/// All that comes before the size.
fn flags(cursor: &mut Cursor, mem: &mut MemOperand) -> Scan<()> {
    let mut seen = smallvec::SmallVec::<[&str; 4]>::new();
    while !matches!(cursor.peek_word(), "load" | "store") {
        let start = *cursor;
        let flag = cursor.identifier()?;
        match flag {
            _ if seen.contains(&flag) => return Err(start.expected("each flag of a memory operand once")),
            "volatile" => mem.flags |= MemFlags::VOLATILE,
            "invariant" => mem.flags |= MemFlags::INVARIANT,
            "non-temporal" | "dereferenceable" => {}
            _ if start.peek() == Some(b'"') => {}
            _ => return Err(start.expected("'load' or 'store' in the memory operand")),
        }
        seen.push(flag);
        cursor.skip_space();
    }
    mem.flags.set(MemFlags::LOAD, cursor.eat("load"));
    mem.flags.set(MemFlags::STORE, cursor.eat("store"));
    if cursor.eat("syncscope") {
        cursor.parenthesized()?;
        cursor.skip_space();
    }
    // The second is for a compare-and-swap that fails.
    for _ in 0..2 {
        if matches!(cursor.peek_word(), "unordered" | "monotonic" | "acquire" | "release" | "acq_rel" | "seq_cst") {
            cursor.word();
            mem.flags |= MemFlags::ATOMIC;
        }
    }
    Ok(())
}

fn base(cursor: &mut Cursor) -> Scan<MemBase> {
    if let Some(object) = stack_ref(cursor)? {
        return Ok(MemBase::Stack(object));
    }
    let start = cursor.rest;
    let is_ir = cursor.eat_tight("%ir.") || cursor.eat_tight("@") || cursor.peek() == Some(b'`');
    if !is_ir {
        cursor.eat_tight("%");
    }
    let first = cursor.identifier()?;
    if !is_ir && matches!(first, "custom" | "call-entry") {
        cursor.skip_space();
        let _sigil = cursor.eat_tight("@") || cursor.eat_tight("&");
        cursor.identifier()?;
    }
    let text = &start[..start.len() - cursor.rest.len()];
    cursor.skip_space();
    match first {
        "" => Err(cursor.expected("what the memory operand points to")),
        _ if is_ir => Ok(MemBase::Ir(text.into())),
        "unknown-address" => Ok(MemBase::Unknown),
        _ => Ok(MemBase::Pseudo(text.into())),
    }
}

fn offset(cursor: &mut Cursor) -> Scan<i64> {
    if cursor.eat("+") {
        Ok(cursor.unsigned()? as i64)
    } else if cursor.eat("-") {
        Ok((cursor.unsigned()? as i64).wrapping_neg())
    } else {
        Ok(0)
    }
}

/// The size of `s32`, `p3` or `<4 x s16>`.
pub(super) fn type_bits(ty: &str) -> Option<u32> {
    let (count, scalar) = match ty.strip_prefix('<').and_then(|ty| ty.strip_suffix('>')) {
        Some(vector) => {
            vector.split_once('x').and_then(|(n, ty)| Some((n.trim().parse().ok().filter(|&n| n > 1)?, ty.trim())))?
        }
        None => (1_u32, ty),
    };
    let number: u32 = scalar.trim_start_matches(|c: char| c.is_ascii_lowercase()).parse().ok()?;
    let bits = match (scalar.starts_with('p'), number) {
        (false, bits) => bits,
        (true, 2 | 3 | 5 | 6) => 32,
        (true, 7) => 160,
        (true, 8) => 128,
        (true, 9) => 192,
        (true, _) => 64,
    };
    count.checked_mul(bits).filter(|&all| all > 0 || scalar == ty)
}
