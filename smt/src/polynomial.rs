//! Arithmetic as polynomials over the integers, in which a solver would take long to see that two terms are equal.
//!
//! Slices, carries and sign extensions all come down to quotients by a power of two, rounded down. Each quotient is
//! brought to one form, so those that wide arithmetic makes of its words cancel when the words are put together.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use waveproof_isa::value::{Id, Input, Op};

use crate::graph::{Head, Terms, deeper};

/// A term whose polynomial has more monomials is an atom.
const MAX_MONOMIALS: usize = 48;
/// A difference of more monomials is no simpler than the terms.
const FEW_MONOMIALS: usize = 8;

/// Of each of the three work-item IDs in a register.
const ID_BITS: u32 = 10;

/// How many low bits of a vector input may be work-item IDs. Only `v0` and a callee's `v31` pack three.
fn id_bits(terms: &Terms, input: Id) -> u32 {
    match terms.term(input).head {
        Head::Input(Input::Reg { dword, .. }) if !matches!(dword, 0 | 31) => ID_BITS,
        _ => 3 * ID_BITS,
    }
}

/// A number that is never negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Atom {
    Term(Id),
    /// One bit of a vector input. Work-item IDs are taken apart and put together in many ways.
    Bit(Id, u32),
    /// By its place in [`Expander::quotients`].
    Quotient(usize),
}

/// The factor of each product of atoms. None is 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Polynomial(BTreeMap<SmallVec<[Atom; 2]>, i128>);

impl Polynomial {
    fn constant(value: i128) -> Polynomial {
        Polynomial([(SmallVec::new(), value)].into_iter().filter(|_| value != 0).collect())
    }

    fn of(atom: Atom) -> Polynomial {
        Polynomial([([atom][..].into(), 1)].into())
    }

    /// `self + other * factor`.
    fn plus(mut self, other: &Polynomial, factor: i128) -> Option<Polynomial> {
        for (atoms, own) in &other.0 {
            let total = self.0.entry(atoms.clone()).or_default();
            *total = total.checked_add(own.checked_mul(factor)?)?;
        }
        self.0.retain(|_, factor| *factor != 0);
        (self.0.len() <= MAX_MONOMIALS).then_some(self)
    }

    fn times(&self, other: &Polynomial) -> Option<Polynomial> {
        self.0.iter().try_fold(Polynomial::default(), |sum, (atoms, &factor)| {
            let joined = |(others, scale): (&SmallVec<[Atom; 2]>, &i128)| {
                let mut all: SmallVec<[Atom; 2]> = atoms.iter().chain(others).copied().collect();
                all.sort_unstable();
                (all, *scale)
            };
            sum.plus(&Polynomial(other.0.iter().map(joined).collect()), factor)
        })
    }

    fn map(&self, change: impl Fn(i128) -> i128) -> Polynomial {
        let changed = self.0.iter().map(|(atoms, &factor)| (atoms.clone(), change(factor)));
        Polynomial(changed.filter(|(_, factor)| *factor != 0).collect())
    }

    /// With each factor cut to its low `bits`.
    fn low(&self, bits: u32) -> Polynomial {
        self.map(|factor| factor & ((1 << bits) - 1))
    }
}

/// A polynomial with positive factors, divided by 2 to the power of `shift`.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Quotient {
    dividend: Polynomial,
    shift: u32,
}

#[derive(Default)]
pub(crate) struct Expander {
    expanded: FxHashMap<Id, Rc<Polynomial>>,
    /// Each with an upper bound, if there is one below 2^127.
    quotients: Vec<(Quotient, Option<i128>)>,
    places: FxHashMap<Quotient, usize>,
}

impl Expander {
    /// A simple term that is 0 just where `a` equals `b`, if there is one.
    pub fn difference(&mut self, terms: &mut Terms, a: Id, b: Id) -> Option<Id> {
        let (width, ours, theirs) = (terms.width(a), self.modular(terms, a), self.modular(terms, b));
        let rest = (*ours).clone().plus(&theirs, -1)?.low(width);
        let Some(zeros) = rest.0.values().map(|factor| factor.trailing_zeros()).min() else {
            return Some(terms.constant(1, 0));
        };
        let is_simple = zeros >= width / 2 && rest.0.len() <= FEW_MONOMIALS;
        is_simple.then(|| self.term(terms, &rest.map(|factor| factor >> zeros), width - zeros))?
    }

    /// One that equals `id` up to a multiple of 2 to the power of its width.
    fn modular(&mut self, terms: &Terms, id: Id) -> Rc<Polynomial> {
        if let Some(known) = self.expanded.get(&id) {
            return known.clone();
        }
        let found = Rc::new(deeper(|| self.expand(terms, id)).unwrap_or_else(|| Polynomial::of(Atom::Term(id))));
        self.expanded.insert(id, found.clone());
        found
    }

    fn expand(&mut self, terms: &Terms, id: Id) -> Option<Polynomial> {
        if let Some(bits) = terms.known(id) {
            return Some(Polynomial::constant(bits.into()));
        }
        let (op, [a, b, c]) = terms.op(id)?;
        let found = match op {
            Op::Add => (*self.modular(terms, a)).clone().plus(&self.modular(terms, b), 1),
            Op::Mul => self.modular(terms, a).times(&self.modular(terms, b)),
            Op::Not => Polynomial::constant(-1).plus(&self.modular(terms, a), -1),
            Op::Concat => self.exact(terms, b)?.plus(&self.modular(terms, a), 1 << terms.width(b)),
            Op::Extract(low)
                if terms.op(a).is_none()
                    && !terms.is_uniform(a)
                    && terms.width(id) <= ID_BITS
                    && u32::from(low) + terms.width(id) <= id_bits(terms, a) =>
            {
                let bit = |index| ([Atom::Bit(a, u32::from(low) + index)][..].into(), 1i128 << index);
                Some(Polynomial((0..terms.width(id)).map(bit).collect()))
            }
            Op::Extract(low) => {
                let whole = self.modular(terms, a);
                self.quotient(terms, &whole, low.into())
            }
            Op::Sext => {
                let (narrow, width) = (self.modular(terms, a), terms.width(a));
                let halves = self.quotient(terms, &narrow, width - 1)?;
                let wraps = halves.plus(&self.quotient(terms, &narrow, width)?, -1)?;
                (*narrow).clone().plus(&wraps, -(1 << width))
            }
            Op::Ite => {
                let (yes, no) = (i128::from(terms.known(b)?), i128::from(terms.known(c)?));
                Polynomial::constant(no).plus(&self.exact(terms, a)?, yes - no)
            }
            _ => None,
        };
        // Small factors of either sign keep products small.
        let unused = 128 - terms.width(id);
        found.map(|found| found.map(|factor| if factor == 1 { 1 } else { factor << unused >> unused }))
    }

    /// One that is `id` as an unsigned number.
    fn exact(&mut self, terms: &Terms, id: Id) -> Option<Polynomial> {
        if let Some([high, low, _]) = terms.args_of(Op::Concat, id) {
            return self.exact(terms, low)?.plus(&self.exact(terms, high)?, 1 << terms.width(low));
        }
        let (value, width) = (self.modular(terms, id), terms.width(id));
        (*value).clone().plus(&self.quotient(terms, &value, width)?, -(1 << width))
    }

    /// `value` divided by 2 to the power of `shift`, and rounded down.
    fn quotient(&mut self, terms: &Terms, value: &Polynomial, shift: u32) -> Option<Polynomial> {
        (shift < 100).then_some(())?;
        let (whole, rest) = (value.map(|factor| factor >> shift), value.low(shift));
        let varying = rest.0.iter().filter(|(atoms, _)| !atoms.is_empty());
        // What stays below the lowest bit of all the rest carries nothing into it.
        let below = |zeros: u32| {
            let part = |(atoms, factor): (&SmallVec<_>, &i128)| {
                (atoms.clone(), if atoms.is_empty() { factor % (1 << zeros) } else { *factor })
            };
            Polynomial(rest.0.iter().map(part).filter(|(_, factor)| factor.trailing_zeros() < zeros).collect())
        };
        let is_gap = |zeros: &u32| self.bound(terms, &below(*zeros)).is_some_and(|bound| bound >> zeros == 0);
        let Some(zeros) = varying.map(|(_, factor)| factor.trailing_zeros()).filter(is_gap).max() else {
            return Some(whole);
        };
        let (dividend, shift) = (rest.clone().plus(&below(zeros), -1)?.map(|factor| factor >> zeros), shift - zeros);
        let bound = self.bound(terms, &dividend).map(|bound| bound >> shift);
        if bound == Some(0) {
            return Some(whole);
        }
        let mut inner = dividend.0.iter().filter_map(|(atoms, factor)| match (&atoms[..], factor) {
            (&[Atom::Quotient(place)], 1) => Some(place),
            _ => None,
        });
        // A quotient of a quotient plus whole numbers is one quotient.
        if let (Some(place), None) = (inner.next(), inner.next()) {
            let inner = self.quotients[place].0.clone();
            let others = dividend.plus(&Polynomial::of(Atom::Quotient(place)), -1)?;
            let joined = inner.dividend.plus(&others, 1 << inner.shift)?;
            return whole.plus(&self.quotient(terms, &joined, shift + inner.shift)?, 1);
        }
        let quotient = Quotient { dividend, shift };
        let place = *self.places.entry(quotient.clone()).or_insert(self.quotients.len());
        self.quotients.extend((place == self.quotients.len()).then_some((quotient, bound)));
        whole.plus(&Polynomial::of(Atom::Quotient(place)), 1)
    }

    /// The greatest value of a polynomial with positive factors.
    fn bound(&self, terms: &Terms, value: &Polynomial) -> Option<i128> {
        let greatest = |atom: &Atom| match *atom {
            Atom::Term(id) => Some(terms.max(id).into()),
            Atom::Bit(..) => Some(1),
            Atom::Quotient(place) => self.quotients[place].1,
        };
        value.0.iter().try_fold(0i128, |sum, (atoms, &factor)| {
            sum.checked_add(atoms.iter().try_fold(factor, |product, atom| product.checked_mul(greatest(atom)?))?)
        })
    }

    /// The low `width` bits of `value`.
    fn term(&self, terms: &mut Terms, value: &Polynomial, width: u32) -> Option<Id> {
        (width <= 64).then_some(())?;
        let mut sum = terms.constant(width, 0);
        for (atoms, &factor) in &value.0 {
            let mut product = terms.constant(width, factor as u64);
            for atom in atoms {
                let bits = match *atom {
                    Atom::Term(id) if terms.width(id) < width => terms.zext(id, width),
                    Atom::Term(id) => terms.extract(id, 0, width),
                    Atom::Bit(id, index) => {
                        let bit = terms.extract(id, index, 1);
                        terms.zext(bit, width)
                    }
                    Atom::Quotient(place) => {
                        let Quotient { dividend, shift } = &self.quotients[place].0;
                        let wide = self.term(terms, dividend, width + shift)?;
                        terms.extract(wide, *shift, width)
                    }
                };
                product = terms.binary(Op::Mul, product, bits);
            }
            sum = terms.binary(Op::Add, sum, product);
        }
        Some(sum)
    }
}

#[cfg(test)]
mod tests {
    use waveproof_isa::concrete::evaluate;
    use waveproof_isa::value::{Val, ones};
    use waveproof_mir::RegFile;

    use super::*;
    use crate::graph::Graph;

    fn words(graph: &Graph) -> [Val<'_>; 4] {
        [0, 1, 2, 3].map(|dword| Val::input(graph, 32, Input::Reg { file: RegFile::Vgpr, dword }))
    }

    #[test]
    fn equal_arithmetic_cancels() {
        let graph = Graph::new(64, true);
        let [x, y, n, p] = words(&graph);
        let (pointer, short) = (n.concat(p), |value: Val| Val::of(&graph, value.trunc(16).zext(32).id()));
        let pairs = [
            ((x + 16) * n + y, x * n + y + (n << 4), true),
            ((x + y) * (x - y), x * x - y * y, true),
            (!x * n, x.lit(0) - x * n - n, true),
            (pointer + ((x.sext(64) + y.sext(64)) << 2), pointer + (x.sext(64) << 2) + (y.sext(64) << 2), true),
            (pointer + (x.sext(64) << 1) + (x.sext(64) << 1), pointer + (x.sext(64) << 2), true),
            (
                ((n << 7) + (x & 15) + (y & 63)).sext(64),
                (n << 7).sext(64) + (x & 15).zext(64) + (y & 63).zext(64),
                true,
            ),
            (
                ((n << 6) + (x & 15) + (y & 63)).sext(64),
                (n << 6).sext(64) + (x & 15).zext(64) + (y & 63).zext(64),
                false,
            ),
            (pointer + ((x + 1).sext(64) << 2), pointer + (x.sext(64) << 2) + 4, false),
            ((x + 16) * n, x * n + (n << 3), false),
            (short((x + y) * n), short(x * n) + short(y * n), false),
            (((x + y) >> 1) * n, (x >> 1) * n + (y >> 1) * n, false),
        ];
        for (index, (a, b, is_equal)) in pairs.into_iter().enumerate() {
            let terms = &mut *graph.terms_mut();
            let rest = Expander::default().difference(terms, a.id(), b.id());
            assert_eq!(rest.and_then(|rest| terms.known(rest)) == Some(0), is_equal, "pair {index}");
        }
    }

    /// The value of each term, in the order of their age.
    fn values(terms: &Terms, inputs: [u64; 4]) -> Vec<u64> {
        let mut all = Vec::<u64>::new();
        for (_, term) in terms.all() {
            let arg = |index: usize| term.args.get(index).map_or(0, |arg| all[arg.0 as usize]);
            all.push(match term.head {
                Head::Constant(bits) => bits,
                Head::Input(Input::Reg { dword, .. }) => inputs[usize::from(dword)],
                Head::Op(op) => evaluate(op, term.width, terms.width(term.args[0]), [0, 1, 2].map(arg)).unwrap(),
                Head::Input(_) => unreachable!("the inputs are registers"),
            });
        }
        all
    }

    impl Expander {
        fn value(&self, polynomial: &Polynomial, of_terms: &[u64]) -> Option<i128> {
            let atom = |atom: &Atom| match *atom {
                Atom::Term(id) => Some(of_terms[id.0 as usize].into()),
                Atom::Bit(id, index) => Some((of_terms[id.0 as usize] >> index & 1).into()),
                Atom::Quotient(place) => {
                    let Quotient { dividend, shift } = &self.quotients[place].0;
                    Some(self.value(dividend, of_terms)? >> shift)
                }
            };
            polynomial.0.iter().try_fold(0i128, |sum, (atoms, &factor)| {
                sum.checked_add(atoms.iter().try_fold(factor, |product, it| product.checked_mul(atom(it)?))?)
            })
        }
    }

    #[test]
    fn a_polynomial_has_the_value_of_its_term() {
        let (mut seed, mut compared) = (1u64, 0);
        let mut random = |limit: u64| {
            seed = seed.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            (seed >> 24) % limit
        };
        for _ in 0..400 {
            let graph = Graph::new(64, true);
            let mut made = words(&graph).to_vec();
            for _ in 0..10 {
                let [a, b] = [0; 2].map(|_| made[random(made.len() as u64) as usize]);
                let (b, count) = (b.resize(a.width()), random(a.width().into()) as u32);
                made.push(match random(9) {
                    0 => a + b,
                    1 => a - b,
                    2 => a * b,
                    3 => a + (random(9) << count).wrapping_sub(4),
                    4 => a << count,
                    5 => !a >> count,
                    6 => a.trunc(count + 1).sext(64),
                    7 => a.extract(count, a.width() - count).zext(64).trunc(32),
                    _ => a.trunc(count.min(31) + 1).concat(b.resize(20)),
                });
            }
            let (terms, mut expander) = (&mut *graph.terms_mut(), Expander::default());
            let pairs = made.windows(2).map(|pair| (pair[0].id(), pair[1].id()));
            let pairs = Vec::from_iter(pairs.filter(|&(a, b)| terms.width(a) == terms.width(b)));
            let rests = Vec::from_iter(pairs.iter().map(|&(a, b)| expander.difference(terms, a, b)));
            for _ in 0..8 {
                let corners = [0, 1, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff, random(1 << 32), random(1 << 32)];
                let values = values(terms, [0; 4].map(|_| corners[random(7) as usize]));
                let at = |id: Id| values[id.0 as usize];
                for (&id, polynomial) in &expander.expanded {
                    let Some(value) = expander.value(polynomial, &values) else { continue };
                    assert_eq!(value as u64 & ones(terms.width(id)), at(id), "{}", terms.text(id, 6));
                    compared += 1;
                }
                for (&(a, b), rest) in pairs.iter().zip(&rests) {
                    assert!(rest.is_none_or(|rest| (at(rest) == 0) == (at(a) == at(b))));
                }
            }
        }
        assert!(compared > 40_000, "{compared}");
    }
}
