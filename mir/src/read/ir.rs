//! The little that is needed from embedded LLVM IR: each function's calling convention and string attributes.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use super::raw_lines;
use crate::IrFunction;

pub(super) fn functions(ir: &str) -> FxHashMap<String, IrFunction> {
    let mut groups = FxHashMap::default();
    let mut definitions = Vec::new();
    let mut sramecc = None;
    let mut offset = 0;
    for line in raw_lines(ir) {
        let text = line.trim_ascii_start();
        if text.starts_with("define ") {
            definitions.push(&ir[offset..]);
        } else if let Some((number, body)) = text.strip_prefix("attributes #").and_then(|rest| rest.split_once('{')) {
            groups.insert(number.trim_end_matches([' ', '=']), body);
        } else if let Some((_, value)) = text.split_once("!\"amdgpu.sramecc\", i32 ").filter(|_| text.starts_with('!'))
        {
            sramecc = value.split('}').next();
        }
        offset += line.len();
    }
    let mut functions: FxHashMap<_, _> = definitions.into_iter().filter_map(|text| definition(text, &groups)).collect();
    for function in functions.values_mut() {
        function.attributes.extend(sramecc.map(|value| ("amdgpu.sramecc".to_owned(), value.trim().to_owned())));
    }
    functions
}

pub(super) fn compiled_names(ir: &str) -> Vec<String> {
    let heads = ir.lines().filter_map(|line| line.trim_ascii_start().strip_prefix("define ")?.split_once('@'));
    let compiled = heads.filter(|(head, _)| !head.contains("available_externally"));
    compiled.filter_map(|(_, rest)| Cursor { rest }.identifier().ok().map(unquote)).collect()
}

fn definition(text: &str, groups: &FxHashMap<&str, &str>) -> Option<(String, IrFunction)> {
    let (head, rest) = text.split_once('@')?;
    let is_convention =
        |word: &&str| word.starts_with("amdgpu_") || matches!(*word, "spir_kernel" | "fastcc" | "coldcc");
    let calling_convention = head.split_ascii_whitespace().find(is_convention).map(Into::into);
    let mut cursor = Cursor { rest };
    let name = unquote(cursor.identifier().ok()?);
    cursor.skip_space();
    cursor.balanced_group();
    let mut attributes = BTreeMap::new();
    read_attributes(cursor, groups, &mut attributes);
    Some((name, IrFunction { calling_convention, attributes }))
}

impl Cursor<'_> {
    /// Skips a parameter list, which may span lines and hold braces.
    fn balanced_group(&mut self) {
        let mut depth = 0;
        let end = self.rest.bytes().position(|byte| {
            depth += i32::from(byte == b'(') - i32::from(byte == b')');
            depth == 0 && byte.is_ascii()
        });
        self.rest = end.map_or("", |end| &self.rest[end + 1..]);
    }
}

/// Reads up to the next brace.
fn read_attributes(mut cursor: Cursor, groups: &FxHashMap<&str, &str>, attributes: &mut BTreeMap<String, String>) {
    while let Some(at) = cursor.rest.find(['"', '#', '{', '}']) {
        if cursor.rest[..at].contains("alignstack") {
            attributes.insert("alignstack".to_owned(), String::new());
        }
        cursor.rest = &cursor.rest[at..];
        if cursor.eat_tight("#") {
            if let Some(group) = groups.get(cursor.word()) {
                read_attributes(Cursor { rest: group }, &FxHashMap::default(), attributes);
            }
        } else if let (Some(b'"'), Ok(key)) = (cursor.peek(), cursor.identifier()) {
            cursor.skip_space();
            let value = if cursor.eat("=") { cursor.identifier().unwrap_or("") } else { "" };
            attributes.insert(unquote(key), unquote(value));
        } else {
            break;
        }
    }
}

/// IR writes a byte in a quoted string as a backslash and two hexadecimal digits.
fn unquote(text: &str) -> String {
    let mut rest = text.trim_matches('"');
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let byte = escaped.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok());
        bytes.push(byte.unwrap_or(b'\\'));
        rest = if byte.is_some() { &escaped[2..] } else { escaped.strip_prefix('\\').unwrap_or(escaped) };
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}
