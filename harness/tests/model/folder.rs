//! LLVM's constant folder as a second opinion: `llc` compiles random IR, our interpreter runs the MIR, and the result
//! must be the one that `opt` folds from the same inputs.

use std::collections::{BTreeSet, HashMap};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use waveproof_isa::concrete::{Bits, Concrete, EntryState};
use waveproof_isa::machine::{self, Frame, Settings, Side};
use waveproof_isa::table;
use waveproof_isa::target::Target;
use waveproof_isa::value::Input;
use waveproof_mir::{Function, Module, RegFile};

use crate::ir::{ARGUMENTS, Program};
use crate::llvm;

const TARGETS: [&str; 14] = [
    "gfx600",
    "gfx700",
    "gfx803",
    "gfx900",
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1010",
    "gfx1030:+wavefrontsize64",
    "gfx1100",
    "gfx1150:-real-true16",
    "gfx1200",
    "gfx1200:+real-true16,+wavefrontsize64",
    "gfx1250",
];
/// Early MIR has the pseudos and the long encodings. Late MIR has the short ones, SDWA and VOPD.
const STAGES: [&str; 2] = ["-stop-before=si-memory-legalizer", "-stop-after=si-fix-sgpr-copies"];
const INPUTS_PER_FUNCTION: usize = 8;

#[derive(Default)]
struct Tally {
    compared: usize,
    /// The folder gave no number, or all of our result rests on a NaN's payload or an approximate operation.
    skipped: usize,
    opcodes: BTreeSet<&'static str>,
    operations: BTreeSet<&'static str>,
    disagreements: Vec<String>,
}

/// The two dwords that `function` returns in one lane.
fn interpret(function: &Function, target: &Target, program: &Program, inputs: &[u32; ARGUMENTS]) -> [Bits; 2] {
    let mut state = EntryState::default();
    for (index, &value) in inputs.iter().enumerate() {
        let (file, dword) = index.checked_sub(program.scalars).map_or((RegFile::Sgpr, index), |n| (RegFile::Vgpr, n));
        state.set(Input::Reg { file, dword: dword as u16 }, [value.into()]);
    }
    let domain = Concrete::new(&state, target.wave_size());
    let fail = |reason| -> ! { panic!("{reason}\n{function}") };
    let frame = Frame::new(&domain, target, function, function).unwrap_or_else(|reason| fail(reason));
    let run = machine::run(&frame, Settings::new(Side::Before, 1)).unwrap_or_else(|reason| fail(reason));
    let returned = &run.events.last().expect("the function returns").operands;
    [0, 1].map(|index| domain.at(returned[index].pieces[0].id(), 5))
}

/// The value of each function of `module` that folds to a number.
fn fold(module: &str) -> HashMap<String, u64> {
    let folded =
        llvm::run("opt", &["-S", "-mtriple=amdgcn", "-passes=instsimplify,instcombine<no-verify-fixpoint>"], module);
    assert!(folded.succeeded, "{}", folded.errors);
    let value = |text: &str| {
        let (name, body) = text.split_once("() {\n")?;
        let number: i64 = body.strip_prefix("  ret i64 ")?.lines().next()?.parse().ok()?;
        Some((name.to_owned(), number as u64))
    };
    folded.output.split("define i64 @").filter_map(value).collect()
}

fn compare_batch(target: &Target, stage: &str, functions: usize, seed: u64, tally: &mut Tally) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let programs: Vec<Program> = (0..functions).map(|_| Program::random(target, &mut random)).collect();
    let source: String = programs.iter().enumerate().map(|(n, program)| program.definition(&format!("f{n}"))).collect();
    let compiled = llvm::llc(target, &[stage], &source);
    assert!(compiled.succeeded, "{:?}, seed {seed}: {}", target.cpu(), compiled.errors);
    let module = Module::parse(&compiled.output, "llc").unwrap();
    let cases: Vec<_> =
        (0..functions * INPUTS_PER_FUNCTION).map(|n| programs[n % functions].inputs(&mut random)).collect();
    let applied = cases.iter().enumerate().map(|(n, inputs)| programs[n % functions].applied(&format!("c{n}"), inputs));
    let folded = fold(&applied.collect::<String>());
    for (n, inputs) in cases.iter().enumerate() {
        let (program, function) = (&programs[n % functions], &module.functions[n % functions]);
        let [low, high] = interpret(function, target, program, inputs);
        // IR may pass a signalling NaN on, so the quiet bit above a free payload is open too.
        let [low_open, high_open] =
            [low, high].map(|bits| u64::from((bits.free | bits.free << 1 | bits.opaque) as u32));
        let known = !(high_open << 32 | low_open);
        let Some(&expected) = folded.get(&format!("c{n}")).filter(|_| known as u32 != 0) else {
            tally.skipped += 1;
            continue;
        };
        tally.compared += 1;
        for form in function.instrs().filter_map(|instr| table::lookup(instr.opcode, target)) {
            tally.opcodes.insert(form.name.as_str());
            tally.operations.insert(form.base());
        }
        let found = high.value << 32 | low.value;
        if (found ^ expected) & known != 0 {
            let (cpu, ir, mir) = (target.cpu().unwrap(), program.definition("f"), function.display_body());
            let mattr = target.mattr();
            tally
                .disagreements
                .push(format!("{cpu} {mattr} {inputs:x?}: folded {expected:x}, ran {found:x}\n{ir}{mir}"));
        }
    }
}

fn compare(functions_per_batch: usize, batches_per_target: usize) -> Tally {
    let mut tally = Tally::default();
    for (index, target) in TARGETS.into_iter().filter_map(llvm::target).enumerate() {
        for batch in 0..batches_per_target {
            let stage = STAGES[usize::from((index + batch) % 3 == 2)];
            compare_batch(&target, stage, functions_per_batch, (index * 1000 + batch) as u64, &mut tally);
        }
    }
    let Tally { compared, skipped, opcodes, operations, disagreements } = &tally;
    println!("{}", disagreements.join("\n"));
    println!("{compared} compared, {skipped} skipped, {} opcodes of {} operations", opcodes.len(), operations.len());
    assert_eq!(disagreements.len(), 0, "disagreements");
    tally
}

#[test]
fn compiled_functions_compute_what_the_folder_does() {
    let tally = compare(25, 1);
    assert!(tally.compared > 5 * tally.skipped && tally.operations.len() > 100);
}

#[test]
#[ignore = "takes minutes"]
fn a_hundred_thousand_comparisons() {
    assert!(compare(170, 6).compared >= 100_000);
}
