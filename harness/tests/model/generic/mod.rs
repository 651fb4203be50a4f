//! The generic opcodes against LLVM's constant folder and against Z3.

mod cases;
mod freedom;

use std::collections::BTreeSet;
use std::fmt::Write;

use cases::{Case, USUAL_MODE, state};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use waveproof_driver::llc::Llc;
use waveproof_isa::concrete::Concrete;
use waveproof_isa::generic::{self, Liberty, Value, When};
use waveproof_isa::value::{Domain, Input, Val};
use waveproof_search::selfcheck::{Agreement, values_agree};

use crate::llvm;

/// A function that stores each result of `case`.
fn function(case: &Case, number: usize, operands: &[u128]) -> String {
    let mut text = format!("define void @f{number}(ptr %p) {{\n");
    for ((name, (spelled, ty)), value) in ["a", "b", "c"].iter().zip(&case.operands).zip(operands) {
        _ = writeln!(text, "%{name} = bitcast i{} {value} to {spelled}", ty.bits());
    }
    for (index, statement) in (1..).zip(&case.ir) {
        _ = writeln!(text, "%{index} = {statement}");
    }
    for (index, (spelled, ty)) in (case.ir.len() + 1 - case.results.len()..).zip(&case.results) {
        let bits = ty.bits();
        _ = writeln!(
            text,
            "%r{index} = bitcast {spelled} %{index} to i{bits}\nstore volatile i{bits} %r{index}, ptr %p"
        );
    }
    text + "ret void\n}\n"
}

/// The bits of `value`, and a mask of those that are certain.
fn bits(domain: &Concrete, value: &Value) -> (u128, u128) {
    value.dwords().iter().rev().fold((0, 0), |(value, certain), dword| {
        let bits = domain.at(dword.id(), 0);
        let known = !(bits.free | bits.opaque) & waveproof_isa::value::ones(dword.width());
        (value << 32 | u128::from(bits.value), certain << 32 | u128::from(known))
    })
}

fn holds(domain: &Concrete, when: When) -> bool {
    when.0.is_some_and(|when| domain.at(when.id(), 0).value == 1)
}

/// The number of comparisons.
fn compare(inputs_per_case: usize, seed: u64, decided: &mut BTreeSet<String>) -> usize {
    let (cases, mut random) = (Case::all(), ChaCha8Rng::seed_from_u64(seed));
    let foldable = cases.iter().filter(|case| !case.ir.is_empty());
    let trials: Vec<_> = (foldable.flat_map(|case| std::iter::repeat_n(case, inputs_per_case)))
        .map(|case| (case, case.random_operands(&mut random)))
        .collect();
    let module: String = trials.iter().enumerate().map(|(n, (case, operands))| function(case, n, operands)).collect();
    let folded = llvm::run("opt", &["-S", "-mtriple=amdgcn", "-passes=instsimplify"], &module);
    assert!(folded.succeeded, "{}", folded.errors);
    let (mut compared, mut faults) = (0, Vec::new());
    for ((case, operands), body) in trials.iter().zip(folded.output.split("define void").skip(1)) {
        let state = state(operands);
        let domain = Concrete::new(&state, 64);
        let ours = case.run(&domain, USUAL_MODE, &[Liberty::Uncanonical], |dword| dword);
        let stored = body.split("store volatile ").skip(1).map(|store| store.split([' ', ',']).nth(1).unwrap());
        for (value, folded) in ours.results.iter().zip(stored) {
            let (is_undefined, (bits, certain)) = (holds(&domain, ours.undefined), bits(&domain, value));
            let is_poison = holds(&domain, value.poison());
            let agrees = match folded.replace("true", "1").replace("false", "0").parse::<i128>() {
                // The folder may give undefined behaviour any result.
                Ok(_) if is_undefined || certain == 0 => continue,
                Ok(number) => !is_poison && (number as u128 ^ bits) & certain == 0,
                Err(_) if folded == "poison" => is_poison || is_undefined,
                Err(_) => continue,
            };
            compared += 1;
            decided.insert(case.text.clone());
            if !agrees {
                faults.push(format!(
                    "{} on {operands:x?}: folded {folded}, ours {bits:#x}, poison {is_poison}",
                    case.text
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{} disagreements:\n{}", faults.len(), faults[..faults.len().min(60)].join("\n"));
    compared
}

fn compare_with_folder(inputs_per_case: usize, batches: u64, least: usize) {
    if !Llc::find(std::env::var_os("WAVEPROOF_LLC").as_ref().map(AsRef::as_ref)).is_ok_and(|llc| llc.release() >= 22) {
        return eprintln!("skipped: this test needs opt 22");
    }
    let mut decided = BTreeSet::new();
    let compared: usize = (0..batches).map(|seed| compare(inputs_per_case, seed, &mut decided)).sum();
    let is_missing = |case: &Case| !case.ir.is_empty() && !decided.contains(&case.text);
    let missing: Vec<_> = Case::all().into_iter().filter(is_missing).map(|case| case.text).collect();
    println!("{compared} comparisons over {} typed instructions", decided.len());
    assert!(missing.is_empty() && compared >= least, "{compared} comparisons, and none of {missing:#?}");
}

#[test]
fn results_are_the_folders() {
    compare_with_folder(8, 1, 8000);
}

#[test]
#[ignore = "takes a minute"]
fn a_hundred_thousand_comparisons() {
    compare_with_folder(20, 6, 100_000);
}

#[test]
fn every_row_has_a_case() {
    let cases = Case::all();
    let is_missing = |name: &&str| !cases.iter().any(|case| case.text.split(' ').any(|word| word == *name));
    assert_eq!(generic::names().into_iter().filter(is_missing).collect::<Vec<_>>(), [""; 0]);
}

fn observed<'d>(case: &Case, domain: &'d dyn Domain, mode: u64) -> Vec<Val<'d>> {
    let ours = case.run(domain, mode, &[], |dword| dword ^ (Val::lane(dword.domain()) & 5));
    let conditions = ours.results.iter().map(Value::poison).chain([ours.undefined]).filter_map(|when| when.0);
    conditions.chain(ours.results.iter().flat_map(Value::dwords)).collect()
}

/// Each opcode on one of its types, as it is and simplified.
#[test]
fn z3_and_the_interpreter_agree_on_every_generic_opcode() {
    let (cases, mut random) = (Case::all(), ChaCha8Rng::seed_from_u64(1));
    for family in cases.chunk_by(|a, b| a.instr.opcode == b.instr.opcode && a.instr.operands == b.instr.operands) {
        let small: Vec<_> = family.iter().filter(|case| case.operands.iter().all(|(_, ty)| ty.width <= 64)).collect();
        let case = small.get(random.random_range(0..small.len().max(1))).copied().unwrap_or(&family[0]);
        let (mut state, lane) = (state(&case.random_operands(&mut random)), random.random_range(0..64));
        state.set(Input::Exec, [random.random::<u64>() | 1 << lane]);
        let mode = if random.random() { USUAL_MODE } else { 0 };
        for simplify in [false, true] {
            let agreement = values_agree(&|domain| observed(case, domain, mode), &state, lane, simplify);
            assert_eq!(agreement, Ok(Agreement::Shown), "{}, simplify: {simplify}", case.text);
        }
    }
}

/// Any type in any place gives a result or an error.
#[test]
fn operands_that_do_not_fit_cause_no_panic() {
    let types = ["s1", "s2", "s7", "s16", "bf16", "s32", "s64", "s96", "p0", "p3", "p7", "<2 x s16>", "<3 x s32>"];
    let (mut random, state, mut refused) = (ChaCha8Rng::seed_from_u64(2), state(&[]), 0);
    for mut case in Case::all().into_iter().chain(Case::all()).chain(Case::all()) {
        for _ in 0..4 {
            let list = if random.random() { &mut case.operands } else { &mut case.results };
            let (place, ty) = (random.random_range(0..=list.len()), types[random.random_range(0..types.len())]);
            list.splice(
                place..list.len().min(place + 1),
                random.random_ratio(7, 8).then(|| (String::new(), ty.parse().unwrap())),
            );
            let domain = Concrete::new(&state, 64);
            let dwords = [Val::constant(&domain, 32, 3); 8];
            let operands: Vec<_> =
                case.operands.iter().map(|(_, ty)| Value::from_dwords(*ty, &dwords).unwrap()).collect();
            let mode = if random.random_ratio(1, 8) { USUAL_MODE | 1 } else { USUAL_MODE };
            refused += usize::from(case.apply(&domain, &operands, mode, &[Liberty::Uncanonical]).is_err());
        }
    }
    assert!(refused > 1000);
}
