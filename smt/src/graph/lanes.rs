//! Lane masks and reads of other lanes.
//!
//! Whatever is computed from exec or from a compare is kept as the ballot of a condition on the lane. Scalar logic
//! on masks is then logic on conditions, and a mask's bit is the condition itself.

use waveproof_isa::value::{Id, Input, Op, ones};

use super::{FALSE, Head, TRUE, Terms};

/// How many uniform atoms a test for an empty mask is split over.
const MAX_UNIFORM_ATOMS: usize = 4;
/// How many are looked through for one that every lane needs.
const MAX_NEEDED_ATOMS: usize = 16;

impl Terms {
    pub fn mask_bit(&mut self, mask: Id) -> Id {
        self.make(Op::MaskBit, 1, &[mask])
    }

    pub fn ballot(&mut self, condition: Id) -> Id {
        self.make(Op::Ballot, self.wave_size, &[condition])
    }

    pub fn is_mask(&self, value: Id) -> bool {
        matches!(self.term(value).head, Head::Input(Input::Exec) | Head::Op(Op::Ballot))
    }

    /// Whether one is a mask and the other a scalar.
    pub fn are_masks(&self, a: Id, b: Id) -> bool {
        (self.is_mask(a) || self.is_mask(b)) && self.is_uniform(a) && self.is_uniform(b)
    }

    pub(super) fn rewrite_mask_bit(&mut self, mask: Id) -> Option<Id> {
        match self.known(mask) {
            Some(0) => return Some(FALSE),
            Some(bits) if bits == ones(self.wave_size) => return Some(TRUE),
            // A constant and its complement share an atom.
            Some(bits) if bits & 1 == 0 => {
                let complement = self.constant(self.wave_size, !bits);
                let bit = self.mask_bit(complement);
                return Some(self.not(bit));
            }
            _ => {}
        }
        let (op, args) = match self.op(mask)? {
            (Op::Ballot, [condition, ..]) => return Some(condition),
            // A 64-bit operation is kept as the same operation on each half.
            (Op::Concat, [high, low, _]) if self.width(high) == self.width(low) => {
                match (self.op(high)?, self.op(low)?) {
                    ((Op::Not, high), (Op::Not, low)) => (Op::Not, [self.concat(high[0], low[0]); 3]),
                    ((op @ (Op::And | Op::Or | Op::Xor), high), (other, low)) if op == other => {
                        let swap = usize::from(!self.are_halves(high[0], low[0]) && self.are_halves(high[0], low[1]));
                        (op, [self.concat(high[0], low[swap]), self.concat(high[1], low[1 - swap]), FALSE])
                    }
                    _ => return None,
                }
            }
            found => found,
        };
        let bits: &[Id] = match op {
            Op::Not => &[self.mask_bit(args[0])],
            Op::And | Op::Or | Op::Xor => &[self.mask_bit(args[0]), self.mask_bit(args[1])],
            Op::Ite => &[args[0], self.mask_bit(args[1]), self.mask_bit(args[2])],
            _ => return None,
        };
        Some(self.make(op, 1, bits))
    }

    /// Whether two terms look like the halves of one. Only the quality of a normal form depends on this.
    fn are_halves(&self, high: Id, low: Id) -> bool {
        match (self.term(high).head, self.term(low).head) {
            (Head::Input(Input::Reg { file, dword }), Head::Input(low)) => low == Input::Reg { file, dword: dword ^ 1 },
            (Head::Op(Op::Extract(_)), Head::Op(Op::Extract(_))) => self.term(high).args == self.term(low).args,
            (Head::Op(a), Head::Op(b)) => a == b,
            _ => false,
        }
    }

    pub(super) fn rewrite_ballot(&mut self, condition: Id) -> Option<Id> {
        let condition = self.without_emptiness_tests(condition);
        Some(self.raw_ballot(condition))
    }

    pub(super) fn raw_ballot(&mut self, condition: Id) -> Id {
        let width = self.wave_size;
        if self.is_uniform(condition) {
            let (set, clear) = (self.constant(width, u64::MAX), self.constant(width, 0));
            return self.select(condition, set, clear);
        }
        let scalar = |terms: &Terms, atom| {
            terms.args_of(Op::MaskBit, atom).map(|[mask, ..]| mask).filter(|&mask| terms.is_uniform(mask))
        };
        match (scalar(self, condition), self.args_of(Op::Ite, condition)) {
            (Some(mask), _) => mask,
            (_, Some([atom, FALSE, TRUE])) if scalar(self, atom).is_some_and(|mask| !self.is_mask(mask)) => {
                self.not(self.term(atom).args[0])
            }
            _ => self.raw(Op::Ballot, width, &[condition]),
        }
    }

    pub(super) fn rewrite_masks_equal(&mut self, a: Id, b: Id) -> Option<Id> {
        let [a_bit, b_bit] = [a, b].map(|mask| self.mask_bit(mask));
        let (differs, zero) = (self.binary(Op::Xor, a_bit, b_bit), self.constant(self.wave_size, 0));
        let uniform: Vec<Id> = self.atoms(differs).into_iter().filter(|&atom| self.is_uniform(atom)).collect();
        // Splitting over an atom that every lane needs leaves one case, however many there are.
        let is_few = uniform.len() <= MAX_UNIFORM_ATOMS;
        let is_worthwhile =
            |atom: &Id| is_few || [true, false].into_iter().any(|value| self.cofactor(differs, *atom, value) == FALSE);
        if let Some(atom) = uniform.into_iter().take(MAX_NEEDED_ATOMS).find(is_worthwhile) {
            let cofactors = [true, false].map(|value| self.cofactor(differs, atom, value));
            if cofactors.iter().all(|&cofactor| !self.atoms(cofactor).contains(&atom)) {
                let [yes, no] = cofactors.map(|cofactor| {
                    let mask = self.ballot(cofactor);
                    self.equal(mask, zero)
                });
                return Some(self.select(atom, yes, no));
            }
        }
        let mask = self.ballot(differs);
        (b != zero && mask != a && mask != b).then(|| self.equal(mask, zero))
    }

    /// If `atom` says that a mask is empty, the condition for a lane to be in that mask.
    pub(super) fn lanes_found_empty(&mut self, atom: Id) -> Option<Id> {
        let [mask, zero, _] = self.args_of(Op::Eq, atom)?;
        let is_test = self.known(zero) == Some(0) && self.width(mask) == self.wave_size && self.is_mask(mask);
        is_test.then(|| self.mask_bit(mask))
    }

    /// Drops the tests for an empty mask that make no difference: a lane that is in a mask shows it not to be empty.
    pub(super) fn without_emptiness_tests(&mut self, mut condition: Id) -> Id {
        if self.is_uniform(condition) || self.args_of(Op::Ite, condition).is_none() {
            return condition;
        }
        for atom in self.atoms(condition) {
            if let Some(lanes) = self.lanes_found_empty(atom) {
                let [empty, occupied] = [true, false].map(|value| self.cofactor(condition, atom, value));
                if self.or(empty, lanes) == self.or(occupied, lanes) {
                    condition = occupied;
                }
            }
        }
        condition
    }

    fn at_lane(&mut self, value: Id, index: Id) -> Id {
        self.make(Op::AtLane, self.width(value), &[value, index])
    }

    pub(super) fn rewrite_at_lane(&mut self, value: Id, index: Id) -> Option<Id> {
        if self.is_uniform(value) || self.args_of(Op::Lane, index).is_some() {
            return Some(value);
        }
        if let Some([mask, ..]) = self.args_of(Op::FirstLane, index).filter(|_| self.is_uniform(index)) {
            let on = self.mask_bit(mask);
            let narrowed = self.assuming(on, value);
            if narrowed != value {
                let (zero, lane_zero) = (self.constant(self.wave_size, 0), self.constant(self.width(index), 0));
                let (is_empty, first) = (self.equal(mask, zero), self.at_lane(narrowed, index));
                if is_empty == FALSE {
                    return Some(first);
                }
                let fallback = self.at_lane(value, lane_zero);
                return Some(self.select(is_empty, fallback, first));
            }
        }
        let (op, args) = self.op(value)?;
        let lane = self.known(index);
        match op {
            Op::Lane => Some(index),
            Op::MaskBit if self.is_uniform(args[0]) => Some(self.extract(args[0], lane? as u32, 1)),
            Op::Ite if lane.is_some() => match self.at_lane(args[0], index) {
                TRUE => Some(self.at_lane(args[1], index)),
                FALSE => Some(self.at_lane(args[2], index)),
                test => {
                    let [yes, no] = [args[1], args[2]].map(|arm| self.at_lane(arm, index));
                    Some(self.select(test, yes, no))
                }
            },
            Op::Extract(_) | Op::Concat | Op::Not | Op::Eq if self.is_uniform(index) => {
                let count = self.term(value).args.len();
                let moved: Vec<Id> = args[..count].iter().map(|&arg| self.at_lane(arg, index)).collect();
                Some(self.make(op, self.width(value), &moved))
            }
            _ => None,
        }
    }
}
