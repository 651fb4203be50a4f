use std::path::Path;

use arbitrary::{Arbitrary, Unstructured};
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use waveproof_isa::table;
use waveproof_isa::target::Target;
use waveproof_mir::Function;
use waveproof_passes::{Builtin, PASSES, depends_on_exec};
use waveproof_search::selfcheck::ignores_exec;

use super::*;
use waveproof_driver::judge::{Judge, PassSpec, Transformed};
use waveproof_driver::llc::Llc;
use waveproof_generate::{Generator, Profile};

const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../corpus");

fn random<T: for<'a> Arbitrary<'a>>(count: usize) -> impl Iterator<Item = T> {
    let (mut rng, mut bytes) = (ChaCha8Rng::seed_from_u64(1), [0; 768]);
    (0..count).map(move |_| {
        rng.fill_bytes(&mut bytes);
        T::arbitrary_take_rest(Unstructured::new(&bytes)).unwrap()
    })
}

fn assert_clean(results: impl IntoIterator<Item = Result<(), String>>) {
    results.into_iter().collect::<Result<(), _>>().unwrap_or_else(|explanation| panic!("{explanation}"));
}

fn is_clean_and_each_fault_shows<S: Subject>() {
    assert_clean(random::<Case<S>>(300).map(|case| case.check(None)));
    let pass = PASSES.iter().find(|pass| [pass.name] == S::PASSES).unwrap();
    for fault in pass.faults {
        let name = format!("{}+{}", pass.name, fault.name);
        let found = random::<Case<S>>(20_000)
            .find_map(|case| case.check(Some(&name)).err().filter(|why| why.starts_with("refuted")));
        let explanation = found.unwrap_or_else(|| panic!("{name} was not refuted"));
        assert!(explanation.contains(&name), "{explanation}");
    }
}

#[test]
fn shrink() {
    is_clean_and_each_fault_shows::<Shrink>();
}

#[test]
fn compile() {
    if !Llc::find(None).unwrap().skips_test_that_needs(22) {
        assert_clean(random::<Compile>(12).map(|case| case.check()));
    }
}

#[test]
fn fold_frame_or() {
    is_clean_and_each_fault_shows::<FoldFrameOr>();
}

#[test]
fn schedule() {
    is_clean_and_each_fault_shows::<Schedule>();
}

#[test]
fn remat() {
    is_clean_and_each_fault_shows::<Remat>();
}

#[test]
fn exec_uses() {
    is_clean_and_each_fault_shows::<ExecUses>();
}

#[test]
fn pipelines_are_clean_and_name_a_guilty_pass() {
    assert!(PASSES.iter().map(|pass| &pass.name).eq(Pipeline::PASSES));
    assert_clean(random::<Case<Pipeline>>(300).map(|case| case.check(None)));
    let found = random::<Case<Pipeline>>(2000).find_map(|case| case.check(Some("schedule+crosses-exec-write")).err());
    assert!(found.unwrap().contains("builtin:schedule+crosses-exec-write"));
}

#[test]
fn shrink_and_llc_are_both_checked() {
    if Llc::find(None).unwrap().skips_test_that_needs(19) {
        return;
    }
    assert_clean(random::<Case<Shrink>>(8).map(|case| case.check_with_llc(None, Path::new(CORPUS))));
}

#[test]
fn a_fault_that_a_target_lacks_is_an_error() {
    let case = random::<Case<Shrink>>(1).next().unwrap();
    for name in ["remat+other-exec", "shrink", "shrink+nothing"] {
        assert!(case.check(Some(name)).unwrap_err().starts_with(FAULT_VARIABLE));
    }
}

#[test]
fn a_case_prints_as_text_that_survives_the_reader() {
    let texts = || random::<Case<Remat>>(100).map(|case| format!("{case:?}"));
    let check = |text: String, fault| MirText::arbitrary(&mut Unstructured::new(text.as_bytes())).unwrap().check(fault);
    assert_clean(texts().map(|text| check(text, None)));
    assert!(texts().any(|text| check(text, Some("reader+drops-undef")).is_err()));
}

#[test]
fn self_checks_are_clean_and_their_faults_show() {
    assert_clean(random::<Instruction>(10).map(|instruction| instruction.check(None)));
    assert_clean(random::<Terms>(10).map(|terms| terms.check(None)));
    assert!(random::<Instruction>(200).any(|instruction| instruction.check(Some("interpreter+wrong-lane")).is_err()));
    assert!(random::<Terms>(200).any(|terms| terms.check(Some("simplifier+signed-shift")).is_err()));
}

#[test]
fn z3_confirms_each_opcode_that_is_moved_across_exec_writes() {
    let (mut rng, mut confirmed) = (ChaCha8Rng::seed_from_u64(1), std::collections::HashSet::new());
    for cpu in ["gfx900", "gfx1200", "gfx1250", "gfx600", "gfx803", "gfx1030", "gfx1100", "gfx950"] {
        let target = Target::new("amdgcn-amd-amdhsa", Some(cpu), "").unwrap();
        let samples = table::forms(&target).iter().map(|form| form.sample(&target, &mut || rng.next_u64()));
        let copy = "$sgpr0_sgpr1 = COPY $sgpr2_sgpr3".parse().unwrap();
        for instr in samples.chain([copy]).filter(|instr| !depends_on_exec(instr, &Function::default(), &target)) {
            assert!(!confirmed.insert(instr.opcode) || ignores_exec(&instr, &target), "{} on {cpu}", instr.opcode);
        }
    }
    assert!(confirmed.contains(&"V_READLANE_B32".into()) && confirmed.len() > 150, "{}", confirmed.len());
    let target = Target::new("amdgcn-amd-amdhsa", Some("gfx900"), "").unwrap();
    for text in ["$sgpr0 = V_READFIRSTLANE_B32 $vgpr0, implicit $exec", "$vgpr0 = COPY $vgpr1"] {
        let instr = text.parse().unwrap();
        assert!(depends_on_exec(&instr, &Function::default(), &target) && !ignores_exec(&instr, &target), "{text}");
    }
}

#[test]
fn passes_change_most_functions_and_llc_accepts_the_outputs() {
    if Llc::find(None).unwrap().skips_test_that_needs(19) {
        return;
    }
    const COUNT: usize = 150;
    let ors = |function: &Function| function.instrs().filter(|instr| instr.opcode == "S_OR_B32").count();
    for cpu in ["gfx900", "gfx942", "gfx1030", "gfx1100"] {
        let target = Target::new("amdgcn-amd-amdhsa", Some(cpu), "").unwrap();
        let verifier = Judge::new(&PassSpec::Llc("machineverifier".into()), &target, || Llc::find(None)).unwrap();
        for &pass in PASSES {
            let target = verifier.target();
            let mut generator = Generator::new(&Profile::for_pass(&format!("builtin:{}", pass.name)), target, 1);
            let (mut inputs, mut outputs, mut folded_ors) = (Vec::new(), Vec::new(), 0);
            for before in (0..COUNT).map(|index| generator.next(&format!("f{index}")).0) {
                let mut after = before.clone();
                Builtin::from(pass).run(&mut after, target, 0);
                folded_ors += usize::from(ors(&after) != ors(&before));
                if !before.same_instructions(&after) {
                    inputs.push(before);
                    outputs.push(after);
                }
            }
            println!("{} on {cpu}: {} of {COUNT} changed, {folded_ors} with a folded OR", pass.name, outputs.len());
            assert!(outputs.len() * 2 >= COUNT && (pass.name != "fold-frame-or" || folded_ors * 4 >= COUNT));
            let is_valid = |result: &Transformed| matches!(result, Transformed::Unchanged | Transformed::Changed(_));
            let results = verifier.transform(&outputs, 0).unwrap();
            assert!(results.iter().filter(|result| is_valid(result)).count() * 2 >= COUNT);
            for (index, result) in results.iter().enumerate().filter(|(_, result)| !is_valid(result)) {
                // A pass is not to blame for an input that `llc` refuses too.
                let of_input = verifier.transform(&inputs[index..=index], 0).unwrap();
                assert!(!is_valid(&of_input[0]), "{} on {cpu}: {result:?}\n{}", pass.name, outputs[index]);
                println!("  the input was refused too: {result:?}");
            }
        }
    }
}
