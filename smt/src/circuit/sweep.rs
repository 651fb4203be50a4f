//! Merges the gates that the solver shows to be equal, from the inputs up. The two sides of a goal mostly compute the same
//! values on their way, and once those are one, little is left.

use super::Budget;
use super::clauses::Clauses;
use super::gates::{Bit, Circuit, Gate, ZERO};
use super::script::Script;
use super::twins::Twins;

/// For one pair of gates.
const CONFLICTS: u64 = 200;
/// The guesses that one gate gets.
const GUESSES: usize = 3;
/// Many gates are set so rarely that they look constant. That guess is dropped once it has been wrong so much more often
/// than right.
const PATIENCE: i32 = 16;
/// Running so many gates on samples takes as long as one propagation.
const GATES_FOR_WORK: u64 = 16;

/// A script with the same models, if some gates were merged, and the work that this took.
pub fn merged(script: &Script, cone: &[usize], mut twins: Twins<'_>, budget: Budget) -> (Option<Script>, u64) {
    let old = script.circuit.gates();
    let (mut circuit, mut clauses, mut copies) = (Circuit::default(), Clauses::default(), vec![ZERO; old.len()]);
    let copy = |copies: &[Bit], bit: Bit| copies[bit.gate()].negated_if(bit.is_negated());
    let (mut has_merged, mut sampled, mut patience) = (false, 0, PATIENCE);
    for &gate in cone {
        let size = circuit.gates().len();
        let own = circuit.copy(old[gate], |bit| copy(&copies, bit));
        copies[gate] = own;
        for _ in (0..GUESSES).filter(|_| own.gate() >= size && old[gate] != Gate::Input) {
            let guess = twins.first(gate);
            let is_wanted = guess.gate() != gate && (patience > 0 || !guess.is_constant());
            if !is_wanted || !budget.covers(clauses.work() + sampled) {
                break;
            }
            let twin = copy(&copies, guess);
            let differs = match clauses.allows(&circuit, &[own, !twin], CONFLICTS) {
                Some(false) => clauses.allows(&circuit, &[!own, twin], CONFLICTS),
                other => other,
            };
            patience += i32::from(guess.is_constant()) * if differs == Some(false) { 1 } else { -1 };
            match differs {
                Some(true) => twins.part(gate, |input| clauses.value(copies[input])),
                Some(false) => {
                    circuit.replace(own, twin);
                    (copies[gate], has_merged) = (twin, true);
                    break;
                }
                None => break,
            }
            sampled += old.len() as u64 / GATES_FOR_WORK;
        }
    }
    let word = |word: &Vec<Bit>| word.iter().map(|&bit| copy(&copies, bit)).collect();
    let (assertion, variables) = (copy(&copies, script.assertion), script.variables.iter().map(word).collect());
    (has_merged.then_some(Script { circuit, assertion, variables }), clauses.work() + sampled)
}
