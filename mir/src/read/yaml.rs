//! The value under one key of a function's header.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use yaml_rust2::parser::{Event, Parser};

use super::cursor::{Scan, is_name_byte};
use super::{excerpt, limits};
use crate::print::Scalar;

pub(super) enum Value {
    Scalar(String),
    List(Vec<Value>),
    Map(Vec<(String, Value)>),
}

/// Every key of MIR is a short name, so keys are printed without quotes.
pub(super) fn is_key(text: &str) -> bool {
    text.len() <= 100 && text.starts_with(char::is_alphabetic) && text.bytes().all(is_name_byte)
}

/// Reads `key: value` and returns the value. An error comes with its line, counted from 0.
pub(super) fn entry_value(text: &str) -> Result<Value, (u32, String)> {
    let mut parser = Parser::new_from_str(text);
    let mut open: Vec<Vec<Value>> = Vec::new();
    for _ in 0..limits::YAML_NODES {
        let line_of = |marker: &yaml_rust2::scanner::Marker| {
            (marker.line() as u32).min(text.lines().count() as u32).saturating_sub(1)
        };
        let (event, marker) =
            parser.next_token().map_err(|error| (line_of(error.marker()), format!("bad YAML: {}", error.info())))?;
        let fail = |message: &str| (line_of(&marker), message.to_owned());
        let value = match event {
            Event::Scalar(text, ..) => Value::Scalar(text),
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() >= limits::NESTING => {
                return Err(fail(&format!("YAML is nested deeper than the limit of {}", limits::NESTING)));
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                open.push(Vec::new());
                continue;
            }
            Event::SequenceEnd => Value::List(open.pop().unwrap_or_default()),
            Event::MappingEnd if open.len() == 1 => return open[0].pop().ok_or_else(|| fail("expected a value")),
            Event::MappingEnd => {
                let mut items = open.pop().unwrap_or_default().into_iter();
                let (mut entries, mut names) = (Vec::new(), rustc_hash::FxHashSet::default());
                while let (Some(key), Some(value)) = (items.next(), items.next()) {
                    let name = key.text().ok().filter(|name| is_key(name));
                    let name = name.ok_or_else(|| fail(&key.expected("a name as the key")))?;
                    if !names.insert(name.to_owned()) {
                        return Err(fail(&format!("the key '{name}' is given twice")));
                    }
                    entries.push((name.to_owned(), value));
                }
                Value::Map(entries)
            }
            Event::Alias(_) => return Err(fail("MIR has no YAML aliases")),
            Event::StreamEnd => return Err(fail("expected 'key: value'")),
            _ => continue,
        };
        if let Some(parent) = open.last_mut() {
            parent.push(value);
        }
    }
    Err((0, format!("the value has more than the limit of {} YAML nodes", limits::YAML_NODES)))
}

impl Value {
    pub fn is_empty(&self) -> bool {
        match self {
            Value::Scalar(text) => text.is_empty(),
            Value::List(items) => items.is_empty(),
            Value::Map(entries) => entries.is_empty(),
        }
    }

    pub fn text(&self) -> Scan<&str> {
        if let Value::Scalar(text) = self { Ok(text) } else { Err(self.expected("a scalar")) }
    }

    /// To `llc`, one with a leading zero is octal.
    pub fn number<T: FromStr>(&self) -> Scan<T> {
        let text = self.text()?;
        let is_plain = text == "0" || text.trim_start_matches('-').starts_with(|digit| matches!(digit, '1'..='9'));
        text.parse().ok().filter(|_| is_plain).ok_or_else(|| self.expected("a number"))
    }

    pub fn alignment(&self) -> Scan<Option<u64>> {
        match self.number::<u64>()? {
            0 => Ok(None),
            bytes if bytes.is_power_of_two() => Ok(Some(bytes)),
            _ => Err(self.expected("a power of two")),
        }
    }

    pub fn boolean(&self) -> Scan<bool> {
        match self.text()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "y" => Ok(true),
            "false" | "no" | "off" | "n" => Ok(false),
            _ => Err(self.expected("true or false")),
        }
    }

    pub fn items(&self) -> Scan<&[Value]> {
        match self {
            Value::List(items) => Ok(items),
            _ if self.is_empty() => Ok(&[]),
            _ => Err(self.expected("a list")),
        }
    }

    pub fn entries(&self) -> Scan<impl Iterator<Item = (&str, &Value)>> {
        let entries = match self {
            Value::Map(entries) => entries.as_slice(),
            _ if self.is_empty() => &[],
            _ => return Err(self.expected("a table")),
        };
        Ok(entries.iter().map(|(key, value)| (key.as_str(), value)))
    }

    pub fn expected(&self, what: &str) -> String {
        format!("expected {what}, found {}", excerpt(&self.to_string()))
    }
}

/// On one line.
impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let separator = |index| if index == 0 { " " } else { ", " };
        match self {
            Value::Scalar(text) => Scalar(text).fmt(f),
            Value::List(items) => {
                f.write_str("[")?;
                items.iter().enumerate().try_for_each(|(index, item)| write!(f, "{}{item}", separator(index)))?;
                f.write_str(" ]")
            }
            Value::Map(entries) => {
                f.write_str("{")?;
                for (index, (key, value)) in entries.iter().enumerate() {
                    write!(f, "{}{key}: {value}", separator(index))?;
                }
                f.write_str(" }")
            }
        }
    }
}
