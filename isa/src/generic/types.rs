//! The types of generic registers.

use std::fmt;
use std::str::FromStr;

use super::NotModelled;

/// Far above the widest register, and low enough that no type makes a run slow.
const MAX_BITS: u32 = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// An integer or an IEEE float: the opcode says which.
    Plain,
    BFloat,
    /// With its address space.
    Pointer(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub kind: Kind,
    /// Of one element.
    pub width: u32,
    /// 1 for a scalar.
    pub count: u32,
}

impl Type {
    pub const fn scalar(width: u32) -> Type {
        Type { kind: Kind::Plain, width, count: 1 }
    }

    pub const fn bits(self) -> u32 {
        self.width * self.count
    }

    fn parse(text: &str) -> Option<Type> {
        if let Some(vector) = text.strip_prefix('<') {
            let (count, element) = vector.strip_suffix('>')?.split_once('x')?;
            let element = Type::parse(element.trim()).filter(|element| element.count == 1)?;
            return Some(Type { count: count.trim().parse().ok()?, ..element });
        }
        let (letters, number) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
        Some(match (letters, number.parse().ok()?) {
            ("s" | "i", width) | ("f", width @ (16 | 32 | 64)) => Type::scalar(width),
            ("bf", 16) => Type { kind: Kind::BFloat, ..Type::scalar(16) },
            ("p", space) => Type { kind: Kind::Pointer(space), ..Type::scalar(pointer_width(space)) },
            _ => return None,
        })
    }
}

/// By the back end's data layout.
fn pointer_width(space: u32) -> u32 {
    match space {
        2 | 3 | 5 | 6 => 32,
        7 => 160,
        8 => 128,
        9 => 192,
        _ => 64,
    }
}

impl FromStr for Type {
    type Err = NotModelled;

    fn from_str(text: &str) -> Result<Type, NotModelled> {
        let fits = |ty: &Type| ty.width.checked_mul(ty.count).is_some_and(|bits| (1..=MAX_BITS).contains(&bits));
        Type::parse(text).filter(fits).ok_or_else(|| NotModelled(format!("the type {text}")))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            _ if self.count > 1 => write!(f, "<{} x {}>", self.count, Type { count: 1, ..*self }),
            Kind::Plain => write!(f, "s{}", self.width),
            Kind::BFloat => f.write_str("bf16"),
            Kind::Pointer(space) => write!(f, "p{space}"),
        }
    }
}
