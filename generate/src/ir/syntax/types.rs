//! The types of IR values.

use std::fmt;

use rustc_apfloat::FloatConvert;
use rustc_apfloat::ieee::{BFloat, Double, Half};

fn convert<From: FloatConvert<To>, To: rustc_apfloat::Float>(bits: u128) -> u128 {
    From::from_bits(bits).convert(&mut false).value.to_bits()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    Half,
    Brain,
    Single,
    Double,
}

impl Float {
    pub fn bits(self) -> u32 {
        match self {
            Float::Half | Float::Brain => 16,
            Float::Single => 32,
            Float::Double => 64,
        }
    }

    pub fn fraction_bits(self) -> u32 {
        match self {
            Float::Half => 10,
            Float::Brain => 7,
            Float::Single => 23,
            Float::Double => 52,
        }
    }

    /// The bits of the nearest number.
    pub fn encode(self, number: f64) -> u128 {
        match self {
            Float::Half => convert::<Double, Half>(number.to_bits().into()),
            Float::Brain => convert::<Double, BFloat>(number.to_bits().into()),
            Float::Single => (number as f32).to_bits().into(),
            Float::Double => number.to_bits().into(),
        }
    }

    pub fn decode(self, bits: u128) -> f64 {
        match self {
            Float::Half => f64::from_bits(convert::<Half, Double>(bits) as u64),
            Float::Brain => f64::from_bits(convert::<BFloat, Double>(bits) as u64),
            Float::Single => f32::from_bits(bits as u32).into(),
            Float::Double => f64::from_bits(bits as u64),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Label,
    Int(u32),
    Float(Float),
    /// With its address space.
    Pointer(u32),
    Vector(u32, Box<Type>),
    Array(u32, Box<Type>),
    Struct(Vec<Type>),
}

impl Type {
    pub const BIT: Type = Type::Int(1);
    pub const WORD: Type = Type::Int(32);

    /// A scalar is its own element.
    pub fn element(&self) -> &Type {
        if let Type::Vector(_, element) = self { element } else { self }
    }

    pub fn lanes(&self) -> u32 {
        if let Type::Vector(lanes, _) = self { *lanes } else { 1 }
    }

    pub fn with_lanes(&self, lanes: u32) -> Type {
        if lanes == 1 { self.element().clone() } else { Type::Vector(lanes, Box::new(self.element().clone())) }
    }

    /// As many lanes of another element.
    pub fn with_element(&self, element: Type) -> Type {
        element.with_lanes(self.lanes())
    }

    pub fn is_vector(&self) -> bool {
        matches!(self, Type::Vector(..))
    }

    pub fn is_int(&self) -> bool {
        matches!(self.element(), Type::Int(_))
    }

    pub fn float(&self) -> Option<Float> {
        if let Type::Float(float) = self.element() { Some(*float) } else { None }
    }

    pub fn is_float(&self) -> bool {
        self.float().is_some()
    }

    /// Integers, floats and their vectors.
    pub fn is_number(&self) -> bool {
        self.is_int() || self.is_float()
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self, Type::Pointer(_))
    }

    /// Of one element; 0 for an aggregate.
    pub fn width(&self) -> u32 {
        match self.element() {
            Type::Int(bits) => *bits,
            Type::Float(float) => float.bits(),
            Type::Pointer(2 | 3 | 5 | 6) => 32,
            Type::Pointer(7) => 160,
            Type::Pointer(8) => 128,
            Type::Pointer(_) => 64,
            _ => 0,
        }
    }

    pub fn bits(&self) -> u32 {
        self.width().saturating_mul(self.lanes())
    }

    /// Integers of the same width and number.
    pub fn as_int(&self) -> Type {
        self.with_element(Type::Int(self.width()))
    }

    /// The ones of an element, as far as a constant here can hold them.
    pub fn ones(&self) -> u128 {
        u128::MAX >> 128u32.saturating_sub(self.width().max(1))
    }

    /// As the name of an intrinsic spells it, such as `v2f16`.
    pub fn mangled(&self) -> String {
        match self {
            Type::Float(Float::Brain) => "bf16".to_owned(),
            Type::Float(float) => format!("f{}", float.bits()),
            Type::Pointer(space) => format!("p{space}"),
            Type::Vector(lanes, element) => format!("v{lanes}{}", element.mangled()),
            Type::Array(count, element) => format!("a{count}{}", element.mangled()),
            Type::Struct(fields) => format!("sl_{}s", fields.iter().map(Type::mangled).collect::<String>()),
            other => other.to_string(),
        }
    }

    pub fn from_mangled(text: &str) -> Option<Type> {
        let (kind, rest) = text.split_at(text.find(|letter: char| letter.is_ascii_digit())?);
        Some(match (kind, rest) {
            ("f", "16") => Type::Float(Float::Half),
            ("bf", "16") => Type::Float(Float::Brain),
            ("f", "32") => Type::Float(Float::Single),
            ("f", "64") => Type::Float(Float::Double),
            ("i", _) => Type::Int(rest.parse().ok()?),
            ("p", _) => Type::Pointer(rest.parse().ok()?),
            ("v", _) => {
                let (lanes, element) = rest.split_at(rest.find(char::is_alphabetic)?);
                Type::from_mangled(element)?.with_lanes(lanes.parse().ok()?)
            }
            _ => return None,
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Void => out.write_str("void"),
            Type::Label => out.write_str("label"),
            Type::Int(bits) => write!(out, "i{bits}"),
            Type::Float(Float::Half) => out.write_str("half"),
            Type::Float(Float::Brain) => out.write_str("bfloat"),
            Type::Float(Float::Single) => out.write_str("float"),
            Type::Float(Float::Double) => out.write_str("double"),
            Type::Pointer(0) => out.write_str("ptr"),
            Type::Pointer(space) => write!(out, "ptr addrspace({space})"),
            Type::Vector(lanes, element) => write!(out, "<{lanes} x {element}>"),
            Type::Array(count, element) => write!(out, "[{count} x {element}]"),
            Type::Struct(fields) => {
                write!(out, "{{ {} }}", fields.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}
