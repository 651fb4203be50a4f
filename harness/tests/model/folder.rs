//! LLVM's constant folder as a second opinion: `llc` compiles random IR, our interpreter runs the MIR, and the result
//! must be the one that `opt` folds from the same inputs.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use waveproof_isa::concrete::{Bits, Concrete, EntryState};
use waveproof_isa::table::{self, Encoding, SrcMods};
use waveproof_isa::target::{Generation, Target};
use waveproof_isa::value::Input;
use waveproof_machine::{self as machine, Loops, Settings, Start};
use waveproof_mir::{Function, Instr, Module, RegFile};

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
    faults: BTreeMap<&'static str, usize>,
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
    let (program, start) =
        (machine::Program::new(function, target, None).unwrap_or_else(|reason| fail(reason)), Start::new(&domain));
    let run = machine::run(&program, &start, Settings::new(Loops::Unroll(1))).unwrap_or_else(|reason| fail(reason));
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

/// The fault of `llc` that accounts for a difference, if a known one does. docs/opcodes.md has a reproducer of each.
fn known_fault(program: &Program, function: &Function, target: &Target, difference: u64) -> Option<&'static str> {
    let has_float_sext = |instr: &Instr| {
        let form = table::form_of(instr, target).filter(|form| form.encoding == Encoding::Sdwa);
        form.is_some_and(|form| {
            (0..).zip(form.source_types()).any(|(n, ty)| ty.is_float() && form.mods(instr, n).contains(SrcMods::SEXT))
        })
    };
    let (ir, mir) = (program.definition("f"), function.display_body().to_string());
    let (uses, only_signs) = (|word| ir.contains(word), difference & !0x8000_0000_8000_8000 == 0);
    match () {
        _ if function.instrs().any(has_float_sext) => Some("sext on a float SDWA source"),
        _ if uses(", 16777215") && mir.contains("V_MAD_U64_U32") && !mir.contains("16777215") => {
            Some("a 64-bit mad drops 24-bit masks")
        }
        _ if only_signs && uses("roundeven") && target.generation() == Generation::Gfx6 => Some("roundeven loses -0"),
        _ if only_signs && uses("fsub") => Some("0.0 - x is taken for -x"),
        _ => None,
    }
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
        let known = !((high.free | high.opaque) << 32 | low.free | low.opaque);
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
        let difference = (found ^ expected) & known;
        if difference == 0 {
            continue;
        }
        if let Some(fault) = known_fault(program, function, target, difference) {
            *tally.faults.entry(fault).or_default() += 1;
        } else {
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
    let Tally { compared, skipped, opcodes, operations, faults, disagreements } = &tally;
    println!("{}", disagreements.join("\n"));
    println!("{compared} compared, {skipped} skipped, {} opcodes of {} operations", opcodes.len(), operations.len());
    println!("differences with a known cause: {faults:#?}");
    assert_eq!(disagreements.len(), 0, "disagreements");
    tally
}

#[test]
fn compiled_functions_compute_what_the_folder_does() {
    if llvm::is_too_old() {
        return;
    }
    let tally = compare(25, 1);
    assert!(tally.compared > 5 * tally.skipped && tally.operations.len() > 100);
}

#[test]
#[ignore = "takes minutes"]
fn a_hundred_thousand_comparisons() {
    if llvm::is_too_old() {
        return;
    }
    assert!(compare(170, 6).compared >= 100_000);
}
