//! Guesses which gates are equal, from their values on sample inputs. Nothing rests on a guess.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::gates::{Bit, Circuit, Gate};
use super::script::Script;
use super::words::Word;

/// Of 64 samples each.
const ROUNDS: usize = 8;

pub struct Twins<'a> {
    circuit: &'a Circuit,
    /// In 64 samples.
    values: Vec<u64>,
    /// For each gate, the first bit that it has always agreed with.
    firsts: Vec<Bit>,
    /// The gates that are not their own first.
    paired: Vec<usize>,
    noise: u64,
}

impl<'a> Twins<'a> {
    /// The twins among `gates`, and the values of the variables in some sample on which the assertion holds.
    pub fn among(script: &'a Script, gates: &[usize]) -> (Twins<'a>, Option<Rc<[u64]>>) {
        let (circuit, size) = (&script.circuit, script.circuit.gates().len());
        let (values, firsts) = (vec![0; size], Vec::from_iter((0..size).map(Bit::of_gate)));
        let mut twins = Twins { circuit, values, firsts, paired: Vec::new(), noise: 1 };
        let (mut digests, mut negated, mut model) = (vec![0u64; size], Vec::new(), None);
        for round in 0..ROUNDS {
            twins.draw(&script.variables);
            twins.run();
            let sample = twins.value(script.assertion).checked_ilog2();
            model = model.or_else(|| sample.map(|sample| script.model(|bit| twins.value(bit) >> sample & 1 == 1)));
            if round == 0 {
                negated.extend(twins.values.iter().map(|value| value & 1 == 1));
            }
            for &gate in gates {
                digests[gate] = mixed(digests[gate] ^ twins.value(Bit::of_gate(gate).negated_if(negated[gate])));
            }
        }
        let mut seen = FxHashMap::default();
        for &gate in gates {
            let first = *seen.entry(digests[gate]).or_insert(Bit::of_gate(gate).negated_if(negated[gate]));
            twins.firsts[gate] = first.negated_if(negated[gate]);
            twins.paired.extend((first.gate() != gate).then_some(gate));
        }
        (twins, model)
    }

    pub fn first(&self, gate: usize) -> Bit {
        self.firsts[gate]
    }

    fn value(&self, bit: Bit) -> u64 {
        self.values[bit.gate()] ^ u64::from(bit.is_negated()).wrapping_neg()
    }

    fn noise(&mut self) -> u64 {
        self.noise += 1;
        mixed(self.noise)
    }

    /// Set in one sample of 2 to the `rarity`.
    fn rare(&mut self, rarity: u32) -> u64 {
        (0..rarity).fold(u64::MAX, |bits, _| bits & self.noise())
    }

    /// Long runs of equal bits, and words that nearly equal another, bring out carries and compares.
    fn draw(&mut self, variables: &[Word]) {
        for (gate, _) in self.circuit.gates().iter().enumerate().filter(|(_, gate)| **gate == Gate::Input) {
            self.values[gate] = self.noise();
        }
        for (index, word) in variables.iter().enumerate() {
            let (has_runs, copies, mut level) = (self.rare(1), self.rare(2), self.noise());
            let other = &variables[self.noise() as usize % (index + 1)];
            for (at, bit) in word.iter().enumerate() {
                level ^= self.rare(4);
                let own = self.values[bit.gate()] & !has_runs | level & has_runs;
                let theirs = other.get(at).map_or(0, |&bit| self.value(bit)) ^ self.rare(5);
                self.values[bit.gate()] = own & !copies | theirs & copies;
            }
        }
    }

    fn run(&mut self) {
        for (index, gate) in self.circuit.gates().iter().enumerate() {
            self.values[index] = match *gate {
                Gate::Zero | Gate::Input => continue,
                Gate::And([a, b]) => self.value(a) & self.value(b),
                Gate::Xor([a, b]) => self.value(a) ^ self.value(b),
                Gate::Select([test, a, b]) => self.value(test) & self.value(a) | self.value(!test) & self.value(b),
                Gate::Majority([a, b, c]) => {
                    self.value(a) & self.value(b) | self.value(c) & (self.value(a) | self.value(b))
                }
            };
        }
    }

    /// Parts the gates from `start` on that differ on these inputs, or on some that are close to them.
    pub fn part(&mut self, start: usize, input: impl Fn(usize) -> Option<bool>) {
        for (gate, _) in self.circuit.gates().iter().enumerate().filter(|(_, gate)| **gate == Gate::Input) {
            self.values[gate] = match input(gate) {
                Some(value) => u64::from(value).wrapping_neg() ^ (1 << (self.noise() % 64)) & !1,
                None => self.noise(),
            };
        }
        self.run();
        let (mut seen, mut paired) = (FxHashMap::default(), std::mem::take(&mut self.paired));
        paired.retain(|&gate| {
            let (own, first) = (Bit::of_gate(gate), self.firsts[gate]);
            let difference = self.value(own) ^ self.value(first);
            if gate >= start && difference != 0 {
                let new = *seen.entry((first.gate(), difference)).or_insert(own.negated_if(first.is_negated()));
                self.firsts[gate] = new.negated_if(first.is_negated());
            }
            gate >= start && self.firsts[gate] != own
        });
        self.paired = paired;
    }
}

fn mixed(bits: u64) -> u64 {
    let product = u128::from(bits ^ 0x2545_f491_4f6c_dd1d).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let folded = u128::from((product >> 64) as u64 ^ product as u64).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (folded >> 64) as u64 ^ folded as u64
}
