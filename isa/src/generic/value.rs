//! What a generic register holds.

use smallvec::SmallVec;

use super::{Int, Type};
use crate::value::Val;

/// A condition under which something is poison or undefined. The default is never.
#[derive(Clone, Copy, Default)]
pub struct When<'d>(pub Option<Val<'d>>);

impl<'d> When<'d> {
    pub fn or(self, other: When<'d>) -> When<'d> {
        When(self.0.into_iter().chain(other.0).reduce(|a, b| a | b))
    }

    pub(super) fn or_if(self, condition: Val<'d>) -> When<'d> {
        self.or(When(Some(condition)))
    }

    fn select(condition: Val<'d>, yes: When<'d>, no: When<'d>) -> When<'d> {
        let [if_yes, if_no] = [yes, no].map(|when| when.0.unwrap_or_else(|| condition.lit(0)));
        When(yes.0.or(no.0).map(|_| condition.select(if_yes, if_no)))
    }
}

/// A scalar, or one element of a vector.
#[derive(Clone)]
pub struct Element<'d> {
    /// Where the element is poison, these are the bits that the usual machine code gives.
    pub bits: Int<'d>,
    pub poison: When<'d>,
    /// The factors, if this is a product that `contract` lets a sum take unrounded.
    pub(super) factors: Option<[Val<'d>; 2]>,
}

impl<'d> Element<'d> {
    pub fn new(bits: impl Into<Int<'d>>, poison: When<'d>) -> Element<'d> {
        Element { bits: bits.into(), poison, factors: None }
    }

    pub(super) fn select(condition: Val<'d>, yes: &Element<'d>, no: &Element<'d>) -> Element<'d> {
        Element::new(Int::select(condition, &yes.bits, &no.bits), When::select(condition, yes.poison, no.poison))
    }

    pub(super) fn poisoned(self, also: When<'d>) -> Element<'d> {
        Element { poison: self.poison.or(also), ..self }
    }
}

/// Poison is kept beside the bits, so that `freeze` can remove it and a branch can ask for it. A machine should
/// therefore keep a generic register's `Value`, and turn it into dwords only where other code reads it.
#[derive(Clone)]
pub struct Value<'d> {
    pub(super) ty: Type,
    pub(super) elements: SmallVec<[Element<'d>; 1]>,
}

impl<'d> Value<'d> {
    /// `None` unless `elements` are what `ty` says.
    pub fn new(ty: Type, elements: impl IntoIterator<Item = Element<'d>>) -> Option<Value<'d>> {
        let elements: SmallVec<[Element; 1]> = elements.into_iter().collect();
        let fits = elements.len() == ty.count as usize && elements.iter().all(|e| e.bits.width() == ty.width);
        fits.then_some(Value { ty, elements })
    }

    /// From the low bits of `pieces`, which may have any widths, with element 0 lowest. `None` if there are too few.
    /// `freeze` does not see poison that [`Val::poison_if`] has put into a piece.
    pub fn from_dwords(ty: Type, pieces: &[Val<'d>]) -> Option<Value<'d>> {
        let bits = (!pieces.is_empty()).then(|| Int::from_pieces(pieces.iter().copied()))?;
        Value::from_parts(ty, &[Element::new(bits, When::default())], 0)
    }

    /// The bits from `low` up of `parts` laid end to end. An element is poison if a part that it overlaps is.
    pub(super) fn from_parts(ty: Type, parts: &[Element<'d>], low: u32) -> Option<Value<'d>> {
        let element = |index: u32| {
            let (low, mut start) = (low + index * ty.width, 0);
            let (mut pieces, mut poison) = (Vec::new(), When::default());
            for part in parts {
                let (from, to) = (low.max(start), (low + ty.width).min(start + part.bits.width()));
                if (start, part.bits.width()) == (low, ty.width) {
                    return Some(part.clone());
                } else if from < to {
                    pieces.push(part.bits.extract(from - start, to - from));
                    poison = poison.or(part.poison);
                }
                start += part.bits.width();
            }
            (!pieces.is_empty()).then(|| Element::new(Int::join(&pieces), poison))
        };
        Value::new(ty, (0..ty.count).map_while(element))
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    pub fn elements(&self) -> &[Element<'d>] {
        &self.elements
    }

    /// The bits, 32 at a time and without their poison. The last piece may be shorter.
    pub fn dwords(&self) -> Vec<Val<'d>> {
        Int::join(self.elements.iter().map(|element| &element.bits)).pieces(32).collect()
    }

    /// The same with each element's poison in its bits, for a place where the value is observed.
    pub fn poisoned_dwords(&self) -> Vec<Val<'d>> {
        let pieces = self.elements.iter().flat_map(|element| {
            element.bits.pieces(32).map(|piece| element.poison.0.map_or(piece, |poison| piece.poison_if(poison)))
        });
        Int::from_pieces(pieces).pieces(32).collect()
    }

    /// Where some element is poison.
    pub fn poison(&self) -> When<'d> {
        self.elements.iter().fold(When::default(), |any, element| any.or(element.poison))
    }

    /// For joins of control flow. `None` if the types differ.
    pub fn select(condition: Val<'d>, yes: &Value<'d>, no: &Value<'d>) -> Option<Value<'d>> {
        let pairs = (yes.ty == no.ty).then(|| yes.elements.iter().zip(&no.elements))?;
        Value::new(yes.ty, pairs.map(|(yes, no)| Element::select(condition, yes, no)))
    }
}
