//! Scanning one line of a function's body.

use super::{excerpt, limits};

pub(super) type Scan<T> = Result<T, String>;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub rest: &'a str,
}

/// A letter of a register's name. Other identifiers may also hold `.` and `$`.
pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

impl<'a> Cursor<'a> {
    pub fn new(line: &'a str) -> Cursor<'a> {
        let mut cursor = Cursor { rest: line };
        cursor.skip_space();
        cursor
    }

    /// Skips blanks and comments.
    pub fn skip_space(&mut self) {
        loop {
            self.rest = self.rest.trim_ascii_start();
            match self.rest.as_bytes() {
                [b';', ..] => self.rest = "",
                [b'/', b'*', ..] => match self.rest[2..].split_once("*/") {
                    Some((_, rest)) => self.rest = rest,
                    None => return,
                },
                _ => return,
            }
        }
    }

    pub fn peek(&self) -> Option<u8> {
        self.rest.as_bytes().first().copied()
    }

    /// Takes `text`, and no space after it.
    pub fn eat_tight(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.eat_tight(text);
        if found {
            self.skip_space();
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Scan<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("'{text}'"))) }
    }

    pub fn expect_end(&self) -> Scan<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    pub fn expected(&self, what: &str) -> String {
        if self.rest.is_empty() {
            format!("expected {what} before the end of the line")
        } else {
            format!("expected {what}, found '{}'", excerpt(self.rest))
        }
    }

    /// `accept` must refuse all bytes outside ASCII.
    pub fn take_while(&mut self, accept: impl Fn(u8) -> bool) -> &'a str {
        let end = self.rest.bytes().position(|byte| !accept(byte)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    pub fn peek_word(mut self) -> &'a str {
        self.take_while(is_name_byte)
    }

    pub fn word(&mut self) -> &'a str {
        let word = self.take_while(is_name_byte);
        self.skip_space();
        word
    }

    /// An identifier, dots included, or a quoted string with its quotes.
    pub fn identifier(&mut self) -> Scan<&'a str> {
        let Some(quote @ (b'"' | b'`')) = self.peek() else {
            return Ok(self.take_while(|byte| is_name_byte(byte) || byte == b'.' || byte == b'$'));
        };
        let length = memchr::memchr(quote, &self.rest.as_bytes()[1..]).ok_or("a quote is not closed")?;
        let (taken, rest) = self.rest.split_at(length + 2);
        self.rest = rest;
        Ok(taken)
    }

    /// The number of a register, block or stack object, and no space after it.
    pub fn index(&mut self) -> Scan<u32> {
        match self.take_while(|byte| byte.is_ascii_digit()) {
            "" => Err(self.expected("a number")),
            digits => digits
                .parse()
                .ok()
                .filter(|number| *number <= limits::NUMBER)
                .ok_or_else(|| format!("the number {} is above the limit of {}", excerpt(digits), limits::NUMBER)),
        }
    }

    /// Decimal or hexadecimal.
    pub fn unsigned(&mut self) -> Scan<u64> {
        let start = *self;
        let word = self.word();
        let value = word.strip_prefix("0x").map_or_else(|| word.parse(), |hex| u64::from_str_radix(hex, 16));
        value.map_err(|_| start.expected("a number"))
    }

    /// Takes the text up to a comma, `::`, brace, comment or closing parenthesis that is outside all parentheses
    /// and quotes. With `past_commas`, commas do not end it.
    pub fn balanced(&mut self, past_commas: bool) -> Scan<&'a str> {
        let bytes = self.rest.as_bytes();
        let (mut at, mut depth) = (0, 0_usize);
        while at < bytes.len() {
            match bytes[at..] {
                [quote @ (b'"' | b'`'), ..] => {
                    at += 1 + memchr::memchr(quote, &bytes[at + 1..]).ok_or("a quote is not closed")?;
                }
                [b'(', ..] => depth += 1,
                [b')', ..] if depth > 0 => depth -= 1,
                [b',', ..] if past_commas => {}
                [b',' | b')' | b'{' | b'}' | b';', ..] | [b':', b':', ..] | [b'/', b'*', ..] if depth == 0 => break,
                _ => {}
            }
            at += 1;
        }
        if depth > 0 {
            return Err("a parenthesis is not closed".to_owned());
        }
        let (taken, rest) = self.rest.split_at(at);
        *self = Cursor::new(rest);
        Ok(taken.trim_ascii_end())
    }

    /// The text inside the parentheses that open here.
    pub fn parenthesized(&mut self) -> Scan<&'a str> {
        self.expect("(")?;
        let inner = self.balanced(true)?;
        self.expect(")")?;
        Ok(inner)
    }

    /// Reads items separated by commas, up to the end of the line.
    pub fn list(&mut self, mut item: impl FnMut(&mut Self) -> Scan<()>) -> Scan<()> {
        while !self.rest.is_empty() {
            item(self)?;
            if !self.eat(",") {
                break;
            }
        }
        self.expect_end()
    }
}
