use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::gates::{Bit, Circuit, Gate, ONE, ZERO};
use super::*;

const INPUTS: usize = 12;
const AMPLE: Budget = Budget { work: u64::MAX, end: None };

/// One bit for each value of the inputs.
type Table = Vec<u64>;

fn table(value: impl Fn(usize) -> bool) -> Table {
    (0..1 << INPUTS).step_by(64).map(|first| (0..64).map(|at| u64::from(value(first + at)) << at).sum()).collect()
}

fn holds(table: &Table, row: usize) -> bool {
    table[row / 64] >> (row % 64) & 1 == 1
}

fn table_of(script: &Script) -> Table {
    let mut tables = Vec::<Table>::new();
    for (index, gate) in script.circuit.gates().iter().enumerate() {
        let input = script.variables[0].iter().position(|bit| bit.gate() == index);
        tables.push(table(|row| {
            let value = |bit: Bit| holds(&tables[bit.gate()], row) != bit.is_negated();
            match *gate {
                Gate::Zero => false,
                Gate::Input => row >> input.unwrap() & 1 == 1,
                Gate::And([a, b]) => value(a) && value(b),
                Gate::Xor([a, b]) => value(a) != value(b),
                Gate::Select([test, yes, no]) => value(if value(test) { yes } else { no }),
                Gate::Majority(inputs) => inputs.into_iter().filter(|&bit| value(bit)).count() > 1,
            }
        }));
    }
    table(|row| holds(&tables[script.assertion.gate()], row) != script.assertion.is_negated())
}

/// Random gates, often on constant, repeated or rarely set bits, and the table that they are meant to have.
fn random_script(seed: u64) -> (Script, Table) {
    let (mut rng, mut circuit) = (SmallRng::seed_from_u64(seed), Circuit::default());
    let inputs = circuit.variable(INPUTS);
    let mut pool = vec![(ZERO, table(|_| false)), (ONE, table(|_| true))];
    pool.extend(inputs.iter().enumerate().map(|(at, &bit)| (bit, table(|row| row >> at & 1 == 1))));
    pool.push((circuit.all(inputs.clone()), table(|row| row == (1 << INPUTS) - 1)));
    for _ in 0..rng.random_range(1..60) {
        let [(a, x), (b, y), (c, z)] = [(); 3].map(|()| {
            let from = if rng.random() { 0 } else { pool.len() - 3 };
            let ((bit, values), negates) = (pool[from..].choose(&mut rng).unwrap(), rng.random::<bool>());
            (bit.negated_if(negates), table(|row| holds(values, row) != negates))
        });
        let (bit, meaning): (Bit, fn(bool, bool, bool) -> bool) = match rng.random_range(0..5) {
            0 => (circuit.and(a, b), |a, b, _| a && b),
            1 => (circuit.or(a, b), |a, b, _| a || b),
            2 => (circuit.xor(a, b), |a, b, _| a != b),
            3 => (circuit.select(a, b, c), |a, b, c| if a { b } else { c }),
            _ => (circuit.majority([a, b, c]), |a, b, c| if a == b { a } else { c }),
        };
        pool.push((bit, table(|row| meaning(holds(&x, row), holds(&y, row), holds(&z, row)))));
    }
    let (assertion, meant) = pool.pop().unwrap();
    (Script { circuit, assertion, variables: vec![inputs] }, meant)
}

#[test]
fn folding_merging_and_solving_keep_the_truth_table() {
    let (mut merged, mut unmet) = (0, 0);
    for seed in 0..600 {
        let (script, meant) = random_script(seed);
        assert!(table_of(&script) == meant, "folding, seed {seed}");
        let cone = script.cone();
        let swept = sweep::merged(&script, &cone, Twins::among(&script, &cone).0, AMPLE).0;
        assert!(swept.iter().all(|swept| table_of(swept) == meant), "merging, seed {seed}");
        merged += usize::from(swept.is_some());

        let script = swept.unwrap_or(script);
        let mut clauses = Clauses::asserting(&script.circuit, script.assertion);
        let is_met = clauses.solve(|_| true).unwrap();
        match answer(is_met, &script, &clauses) {
            Answer::Model(values) => assert!(holds(&meant, values[0] as usize), "model, seed {seed}"),
            _ => assert!(meant.iter().all(|&rows| rows == 0), "no model, seed {seed}"),
        }
        unmet += usize::from(!is_met);
    }
    assert!(merged > 100 && unmet > 10, "{merged} were merged, and {unmet} had no model");
}

fn ask(assertion: &str, resources: u32) -> Answer {
    let declarations = "(declare-const x0 (_ BitVec 32)) (declare-const x1 (_ BitVec 32))
        (declare-fun f0 ((_ BitVec 32)) (_ BitVec 32))";
    solve(&format!("{declarations} (assert {assertion})"), Limits { resources, time: std::time::Duration::MAX })
}

#[test]
fn a_function_has_one_result_for_each_argument_and_is_otherwise_free() {
    assert_eq!(ask("(and (= x0 x1) (distinct (f0 x0) (f0 x1)))", 100_000), Answer::Holds);
    assert_eq!(
        ask("(and (= x1 (_ bv7 32)) (= (f0 x0) x0) (distinct (f0 x1) (f0 (_ bv7 32))))", 100_000),
        Answer::Holds
    );
    assert!(matches!(ask("(distinct (f0 x0) (f0 x1))", 100_000), Answer::Model(values) if values[0] != values[1]));
}

#[test]
fn what_is_too_hard_or_not_understood_stays_undecided() {
    let distributes = "(distinct (bvmul x0 (bvadd x0 x1)) (bvadd (bvmul x0 x0) (bvmul x0 x1)))";
    for assertion in [
        distributes,
        "(distinct (bvurem x0 x1) x0)",
        "(= x0 x2)",
        "(= x0 #b1)",
        "(and false",
        "(and x0 false)",
        "(= x0 (f0 #b1))",
    ] {
        assert_eq!(ask(assertion, 100_000), Answer::Undecided, "{assertion}");
    }
}
