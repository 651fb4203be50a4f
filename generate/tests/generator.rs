//! The generator against real `llc`.

use arbitrary::Unstructured;
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use waveproof_driver::judge::{Judge, Transformed};
use waveproof_driver::llc::Llc;
use waveproof_generate::{COVERED_PASSES, Generator, Profile, generate, mutate};
use waveproof_isa::target::Target;
use waveproof_mir::Function;
use waveproof_search::{Options, Prover};

const BUILTINS: [&str; 5] = ["shrink", "fold-frame-or", "schedule", "remat", "exec-uses"];

fn judge(pass: &str, cpu: &str, mattr: &str) -> Judge {
    let target = Target::new("amdgcn-amd-amdhsa", Some(cpu), mattr).unwrap();
    Judge::new(&pass.parse().unwrap(), &target, || Llc::find(None)).unwrap()
}

fn sample(pass: &str, target: &Target, count: u64) -> Vec<Function> {
    let profile = Profile::for_pass(pass);
    (0..count).map(|seed| Generator::new(&profile, target, seed).next(&format!("f{seed}")).0).collect()
}

fn all_passes() -> impl Iterator<Item = String> {
    let covered = COVERED_PASSES.iter().map(|pass| pass.name).chain(["dead-mi-elimination", "block-placement"]);
    covered.map(str::to_owned).chain(BUILTINS.map(|name| format!("builtin:{name}")))
}

fn assert_accepted(verifier: &Judge, functions: &[Function]) {
    for (function, result) in functions.iter().zip(verifier.transform(functions, 0).unwrap()) {
        assert!(matches!(result, Transformed::Unchanged), "{:?}: {result:?}\n{function}", verifier.target().cpu());
    }
}

#[test]
fn the_verifier_accepts_each_profile_and_its_mutants_on_each_generation() {
    if Llc::find(None).unwrap().skips_test_that_needs(22) {
        return;
    }
    let plain = ["gfx600", "gfx700", "gfx803", "gfx900", "gfx908", "gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1200"];
    let varied = [("gfx1010", "+wavefrontsize64"), ("gfx900", "+enable-flat-scratch"), ("gfx1250", "")];
    let (mut rng, mut bytes) = (ChaCha8Rng::seed_from_u64(1), [0; 256]);
    for (cpu, mattr) in plain.map(|cpu| (cpu, "")).into_iter().chain(varied) {
        let verifier = judge("machineverifier", cpu, mattr);
        let mut functions: Vec<Function> = all_passes().flat_map(|pass| sample(&pass, verifier.target(), 20)).collect();
        for index in (0..functions.len()).step_by(4) {
            rng.fill_bytes(&mut bytes);
            functions.push(mutate(&functions[index], verifier.target(), &mut Unstructured::new(&bytes)));
        }
        assert_accepted(&verifier, &functions);
    }
}

#[test]
fn each_covered_pass_changes_half_of_its_functions() {
    if Llc::find(None).unwrap().skips_test_that_needs(22) {
        return;
    }
    for pass in COVERED_PASSES {
        let judge = judge(pass.name, pass.cpus[0], "");
        let results = judge.transform(&sample(pass.name, judge.target(), 150), 0).unwrap();
        let changed = results.iter().filter(|result| result.after().is_some()).count();
        assert!(changed >= 75, "{} changed {changed} of 150", pass.name);
    }
}

#[test]
fn each_profile_brings_about_the_work_of_its_pass() {
    if Llc::find(None).unwrap().skips_test_that_needs(22) {
        return;
    }
    for (pass, opcode, at_least) in [
        ("greedy,virtregrewriter", "SI_SPILL_V", 30),
        ("greedy,virtregrewriter", "SI_SPILL_S", 5),
        ("si-wqm", "S_WQM", 25),
        ("si-wqm", "ENTER_STRICT_WWM", 10),
        ("si-load-store-opt", "DS_READ2", 2),
        ("si-load-store-opt", "GLOBAL_STORE_DWORDX3", 1),
    ] {
        let judge = judge(pass, "gfx900", "");
        let results = judge.transform(&sample(pass, judge.target(), 100), 0).unwrap();
        let has_it = |after: &&Function| after.instrs().any(|instr| instr.opcode.starts_with(opcode));
        let count = results.iter().filter_map(Transformed::after).filter(has_it).count();
        assert!(count >= at_least, "{pass} made {opcode} in {count} of 100");
    }
}

#[test]
fn few_bytes_give_a_small_valid_function() {
    if Llc::find(None).unwrap().skips_test_that_needs(22) {
        return;
    }
    let verifier = judge("machineverifier", "gfx900", "");
    let mut functions = Vec::new();
    for pass in all_passes() {
        let typical = sample(&pass, verifier.target(), 40).iter().flat_map(Function::instrs).count() / 40;
        for bytes in [&[][..], &[0; 9], &[0xff; 40]] {
            let function = generate(&mut Unstructured::new(bytes), &Profile::for_pass(&pass), verifier.target(), "f");
            assert!(!bytes.is_empty() || (2..typical).contains(&function.instrs().count()), "{pass}\n{function}");
            functions.push(function);
        }
    }
    assert_accepted(&verifier, &functions);
}

#[test]
fn a_seed_decides_the_functions() {
    let target = Target::new("amdgcn", Some("gfx1100"), "").unwrap();
    let text = |seed| Generator::new(&Profile::for_pass("si-fold-operands"), &target, seed).next("f").0.to_string();
    assert_eq!(text(1), text(1));
    assert_ne!(text(1), text(2));
}

#[test]
fn most_mutants_differ_from_their_original() {
    let target = Target::new("amdgcn", Some("gfx900"), "").unwrap();
    let (mut rng, mut bytes) = (ChaCha8Rng::seed_from_u64(2), [0; 256]);
    let differs = |function: &&Function| {
        rng.fill_bytes(&mut bytes);
        !mutate(function, &target, &mut Unstructured::new(&bytes)).same_instructions(function)
    };
    let originals = [sample("si-fold-operands", &target, 50), sample("machine-cp", &target, 50)].concat();
    assert!(originals.iter().filter(differs).count() > 70);
}

#[test]
fn each_function_refines_itself_without_the_simplifier() {
    let mut options = Options::default();
    options.simplify = false;
    let mut prover = Prover::new(options);
    for pass in COVERED_PASSES {
        let target = Target::new("amdgcn-amd-amdhsa", Some(pass.cpus[0]), "").unwrap();
        for function in sample(pass.name, &target, 5) {
            let outcome = prover.check(&function, &function, &target);
            assert!(outcome.verdict.is_accepted(), "{outcome:?}\n{function}");
        }
    }
}
