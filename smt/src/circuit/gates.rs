//! Boolean gates. Equal gates are one, and those with a constant or repeated input fold away.

use std::ops::Not;

use rustc_hash::FxHashMap;

/// The output of a gate, or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Bit(u32);

pub const ZERO: Bit = Bit(0);
pub const ONE: Bit = Bit(1);

impl Bit {
    pub fn of_gate(gate: usize) -> Bit {
        Bit(2 * gate as u32)
    }

    pub fn constant(value: bool) -> Bit {
        Bit(value.into())
    }

    pub fn gate(self) -> usize {
        self.0 as usize / 2
    }

    pub fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn is_constant(self) -> bool {
        self.gate() == 0
    }

    pub fn negated_if(self, negates: bool) -> Bit {
        Bit(self.0 ^ u32::from(negates))
    }
}

impl Not for Bit {
    type Output = Bit;

    fn not(self) -> Bit {
        self.negated_if(true)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gate {
    Zero,
    Input,
    And([Bit; 2]),
    Xor([Bit; 2]),
    /// The second if the first is set, and else the third.
    Select([Bit; 3]),
    Majority([Bit; 3]),
}

impl Gate {
    pub fn inputs(&self) -> &[Bit] {
        match self {
            Gate::Zero | Gate::Input => &[],
            Gate::And(inputs) | Gate::Xor(inputs) => inputs,
            Gate::Select(inputs) | Gate::Majority(inputs) => inputs,
        }
    }
}

/// A gate comes after those that it reads.
pub struct Circuit {
    gates: Vec<Gate>,
    known: FxHashMap<Gate, Bit>,
}

impl Default for Circuit {
    fn default() -> Circuit {
        Circuit { gates: vec![Gate::Zero], known: FxHashMap::default() }
    }
}

impl Circuit {
    pub fn gates(&self) -> &[Gate] {
        &self.gates
    }

    pub fn input(&mut self) -> Bit {
        self.gates.push(Gate::Input);
        Bit::of_gate(self.gates.len() - 1)
    }

    fn gate(&mut self, gate: Gate) -> Bit {
        *self.known.entry(gate).or_insert_with(|| {
            self.gates.push(gate);
            Bit::of_gate(self.gates.len() - 1)
        })
    }

    pub fn and(&mut self, a: Bit, b: Bit) -> Bit {
        let (a, b) = (a.min(b), a.max(b));
        match a {
            ZERO => ZERO,
            ONE => b,
            _ if a == b => a,
            _ if a == !b => ZERO,
            _ => self.gate(Gate::And([a, b])),
        }
    }

    pub fn or(&mut self, a: Bit, b: Bit) -> Bit {
        !self.and(!a, !b)
    }

    pub fn xor(&mut self, a: Bit, b: Bit) -> Bit {
        let negates = a.is_negated() != b.is_negated();
        let [a, b] = [a.min(b), a.max(b)].map(|bit| Bit::of_gate(bit.gate()));
        let plain = match a {
            ZERO => b,
            _ if a == b => ZERO,
            _ => self.gate(Gate::Xor([a, b])),
        };
        plain.negated_if(negates)
    }

    pub fn select(&mut self, test: Bit, yes: Bit, no: Bit) -> Bit {
        let (test, yes, no) = if test.is_negated() { (!test, no, yes) } else { (test, yes, no) };
        match () {
            _ if test == ZERO || yes == no => no,
            _ if yes == ONE || yes == test => self.or(test, no),
            _ if yes == ZERO || yes == !test => self.and(!test, no),
            _ if no == ZERO || no == test => self.and(test, yes),
            _ if no == ONE || no == !test => self.or(!test, yes),
            _ if yes == !no => self.xor(test, no),
            _ if yes.is_negated() => !self.gate(Gate::Select([test, !yes, !no])),
            _ => self.gate(Gate::Select([test, yes, no])),
        }
    }

    pub fn majority(&mut self, mut inputs: [Bit; 3]) -> Bit {
        inputs.sort_unstable();
        match inputs {
            [a, b, c] if a == b || b == !c => a,
            [a, b, c] if b == c || a == !b => c,
            [ZERO, b, c] => self.and(b, c),
            [ONE, b, c] => self.or(b, c),
            [a, ..] if a.is_negated() => !self.gate(Gate::Majority(inputs.map(Not::not))),
            _ => self.gate(Gate::Majority(inputs)),
        }
    }

    /// A gate of the kind of `gate`, on the bits that `map` gives for its inputs.
    pub fn copy(&mut self, gate: Gate, map: impl Fn(Bit) -> Bit) -> Bit {
        match gate {
            Gate::Zero => ZERO,
            Gate::Input => self.input(),
            Gate::And([a, b]) => self.and(map(a), map(b)),
            Gate::Xor([a, b]) => self.xor(map(a), map(b)),
            Gate::Select([test, yes, no]) => self.select(map(test), map(yes), map(no)),
            Gate::Majority(inputs) => self.majority(inputs.map(map)),
        }
    }

    /// The gate of `bit` is known to equal `twin`, which stands for it from here on.
    pub fn replace(&mut self, bit: Bit, twin: Bit) {
        self.known.insert(self.gates[bit.gate()], twin.negated_if(bit.is_negated()));
    }

    pub fn all(&mut self, bits: impl IntoIterator<Item = Bit>) -> Bit {
        bits.into_iter().fold(ONE, |all, bit| self.and(all, bit))
    }

    pub fn any(&mut self, bits: &[Bit]) -> Bit {
        !self.all(bits.iter().map(|&bit| !bit))
    }
}
