//! The trusted parts of the prover, checked by Z3.

use std::collections::HashSet;

use rand::rngs::SmallRng;
use rand::{Rng, RngCore, SeedableRng};
use waveproof_isa::concrete::EntryState;
use waveproof_isa::table;
use waveproof_isa::target::Target;
use waveproof_mir::Module;
use waveproof_search::selfcheck::{
    Agreement, instruction_agrees, lowering_agrees, pinned_run_agrees, simplifier_agrees,
};

fn target(cpu: &str, mattr: &str) -> Target {
    Target::new("amdgcn-amd-amdhsa", Some(cpu), mattr).unwrap()
}

fn bytes(seed: u64) -> [u8; 600] {
    let mut bytes = [0; 600];
    SmallRng::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes
}

fn shown(results: impl Iterator<Item = Result<Agreement, String>>) -> usize {
    results.filter(|result| result.as_ref().unwrap_or_else(|fault| panic!("{fault}")) == &Agreement::Shown).count()
}

#[test]
fn simplified_terms_have_the_same_values() {
    for seed in 0..10_000 {
        if let Err(fault) = simplifier_agrees(&bytes(seed), false) {
            panic!("seed {seed}: {fault}");
        }
    }
}

#[test]
fn z3_proves_simplified_terms_equal() {
    let shown = shown((0..150).map(|seed| simplifier_agrees(&bytes(seed), true)));
    assert!(shown >= 140, "Z3 decided only {shown}");
}

#[test]
fn z3_and_the_interpreter_agree_on_every_opcode() {
    let (mut rng, mut seen) = (SmallRng::seed_from_u64(1), HashSet::new());
    let cpus = ["gfx1200", "gfx900", "gfx600", "gfx803", "gfx906", "gfx90a", "gfx950", "gfx1010", "gfx1100", "gfx1250"];
    let targets = cpus
        .map(|cpu| target(cpu, ""))
        .into_iter()
        .chain([target("gfx1200", "+real-true16"), target("gfx1200", "-real-true16")]);
    for target in targets {
        // A dual form is two rows, and each row is checked beside some other.
        let is_new = |form: &&table::Form| match form.name.as_str().split_once("_X_") {
            Some((x, y)) => seen.insert(x) | seen.insert(y),
            None => seen.insert(form.name.as_str()),
        };
        let forms: Vec<_> = table::forms(&target).iter().copied().filter(is_new).collect();
        for batch in forms.chunks(8) {
            let result = instruction_agrees(batch, &target, &mut || rng.random());
            assert_eq!(shown([result].into_iter()), 1, "undecided near {}", batch[0].name);
        }
    }
}

#[test]
fn any_bytes_describe_an_instruction() {
    assert_eq!(shown([&[][..], &[0xff; 9], &bytes(3)].into_iter().map(lowering_agrees)), 3);
}

/// Needs the file of captured results that `WAVEPROOF_VECTORS` names.
#[test]
#[ignore]
fn z3_reproduces_hardware_results() {
    let lines = std::fs::read_to_string(std::env::var("WAVEPROOF_VECTORS").unwrap()).unwrap();
    let target = target("gfx1200", "");
    for line in lines.lines() {
        let vector: serde_json::Value = serde_json::from_str(line).unwrap();
        let registers = |key: &str| {
            let value = |text: &serde_json::Value| u64::from_str_radix(&text.as_str().unwrap()[2..], 16).unwrap();
            Vec::from_iter(vector[key].as_object().unwrap().iter().map(|(name, text)| (name.clone(), value(text))))
        };
        let uses: String = registers("out").iter().map(|(name, _)| format!(", implicit {name}")).collect();
        let text = format!(
            "---\nname: f\nbody: |\n  bb.0:\n    {}\n    S_ENDPGM 0{uses}\n...\n",
            vector["mir"].as_str().unwrap()
        );
        let function = &Module::parse(&text, "vector").unwrap().functions[0];
        let mut state = EntryState::default();
        for (name, value) in registers("in") {
            let Some(waveproof_mir::Reg::Phys(reg)) = waveproof_mir::Reg::physical(&name[1..]) else {
                panic!("{name}")
            };
            state.set_register(reg, &[value], 32);
        }
        // The interpreter gives the captured results, and Z3 gives the interpreter's.
        let observed = waveproof_refine::execute(function, &target, &state, 0, None).unwrap().observed;
        let results = observed.iter().map(|result| u64::from_str_radix(result.value.trim_start_matches("0x"), 16).ok());
        assert!(results.eq(registers("out").iter().map(|(_, value)| Some(*value))), "{line}: {observed:?}");
        assert_eq!(pinned_run_agrees(function, &target, &state), Ok(Agreement::Shown), "{line}");
    }
}
