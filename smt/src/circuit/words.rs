//! The operations of SMT-LIB on bit vectors, as gates. A word starts with its lowest bit.

use super::gates::{Bit, Circuit, ONE, ZERO};

pub type Word = Vec<Bit>;

pub fn constant(width: usize, value: i128) -> Word {
    (0..width).map(|index| Bit::constant(value >> index.min(127) & 1 == 1)).collect()
}

pub fn top(word: &[Bit]) -> Bit {
    word[word.len() - 1]
}

pub fn inverted(word: &[Bit]) -> Word {
    word.iter().map(|&bit| !bit).collect()
}

/// Cut, or filled up with `fill`.
pub fn resized(word: &[Bit], width: usize, fill: Bit) -> Word {
    (0..width).map(|index| word.get(index).copied().unwrap_or(fill)).collect()
}

impl Circuit {
    pub fn variable(&mut self, width: usize) -> Word {
        (0..width).map(|_| self.input()).collect()
    }

    pub fn bitwise(&mut self, gate: fn(&mut Circuit, Bit, Bit) -> Bit, a: &[Bit], b: &[Bit]) -> Word {
        a.iter().zip(b).map(|(&a, &b)| gate(self, a, b)).collect()
    }

    pub fn choose(&mut self, test: Bit, yes: &[Bit], no: &[Bit]) -> Word {
        yes.iter().zip(no).map(|(&yes, &no)| self.select(test, yes, no)).collect()
    }

    pub fn equal(&mut self, a: &[Bit], b: &[Bit]) -> Bit {
        let differences = self.bitwise(Circuit::xor, a, b);
        !self.any(&differences)
    }

    pub fn below(&mut self, a: &[Bit], b: &[Bit]) -> Bit {
        a.iter().zip(b).fold(ZERO, |borrow, (&a, &b)| self.majority([!a, b, borrow]))
    }

    pub fn less(&mut self, a: &[Bit], b: &[Bit]) -> Bit {
        let last = a.len() - 1;
        let borrow = self.below(&a[..last], &b[..last]);
        self.majority([a[last], !b[last], borrow])
    }

    pub fn sum(&mut self, a: &[Bit], b: &[Bit], mut carry: Bit) -> Word {
        let add = |(&a, &b)| {
            let half = self.xor(a, b);
            let bit = self.xor(half, carry);
            carry = self.majority([a, b, carry]);
            bit
        };
        a.iter().zip(b).map(add).collect()
    }

    pub fn difference(&mut self, a: &[Bit], b: &[Bit]) -> Word {
        self.sum(a, &inverted(b), ONE)
    }

    pub fn negated_if(&mut self, negates: Bit, word: &[Bit]) -> Word {
        let flipped = self.bitwise(Circuit::xor, word, &vec![negates; word.len()]);
        self.sum(&flipped, &constant(word.len(), 0), negates)
    }

    pub fn product(&mut self, a: &[Bit], b: &[Bit]) -> Word {
        // The factors get an order that a wider product of them has too, and a constant picks the rows.
        let is_constant = |word: &[Bit]| word.iter().all(|bit| bit.is_constant());
        let (rows, row) = if (!is_constant(a), a) <= (!is_constant(b), b) { (a, b) } else { (b, a) };
        let (mut total, mut rows) = (constant(a.len(), 0), rows.to_vec());
        let has_runs = is_constant(&rows);
        for at in 0..rows.len() {
            let part = self.bitwise(Circuit::and, row, &vec![rows[at]; row.len() - at]);
            let high = match rows[at..] {
                [ZERO, ..] => continue,
                // A run of ones is the bit above it less its lowest.
                [ONE, ONE, ..] if has_runs => {
                    let raised = self.sum(&rows[at..], &constant(part.len(), 0), ONE);
                    rows[at..].copy_from_slice(&raised);
                    self.difference(&total[at..], &part)
                }
                _ => self.sum(&total[at..], &part, ZERO),
            };
            total[at..].copy_from_slice(&high);
        }
        total
    }

    /// The quotient, which is all ones for a zero divisor, and the remainder. The divisor may be the narrower.
    pub fn divide(&mut self, dividend: &[Bit], divisor: &[Bit]) -> (Word, Word) {
        let (mut quotient, mut rest) = (Word::new(), constant(divisor.len(), 0));
        let wide = resized(divisor, divisor.len() + 1, ZERO);
        for &bit in dividend.iter().rev() {
            rest.insert(0, bit);
            let (fits, reduced) = (!self.below(&rest, &wide), self.difference(&rest, &wide));
            rest = self.choose(fits, &reduced[..divisor.len()], &rest);
            quotient.push(fits);
        }
        quotient.reverse();
        (quotient, rest)
    }

    /// Shifted right, with `fill` coming in. Also whether a set bit was lost, if `fill` is zero.
    pub fn shift_right(&mut self, word: &[Bit], by: &[Bit], fill: Bit) -> (Word, Bit) {
        let stages = by.len().min(word.len().next_power_of_two().ilog2() as usize);
        let clears = self.any(&by[stages..]);
        let (mut word, mut lost) = (word.to_vec(), ZERO);
        for (stage, &moves) in by[..stages].iter().chain([&clears]).enumerate() {
            let (out, kept) = word.split_at(if stage < stages { 1 << stage } else { word.len() });
            let has_bits = self.any(out);
            let loses = self.and(moves, has_bits);
            lost = self.or(lost, loses);
            word = self.choose(moves, &resized(kept, word.len(), fill), &word);
        }
        (word, lost)
    }

    pub fn shift_left(&mut self, word: &[Bit], by: &[Bit]) -> Word {
        let reversed = |word: &[Bit]| Word::from_iter(word.iter().rev().copied());
        reversed(&self.shift_right(&reversed(word), by, ZERO).0)
    }
}
