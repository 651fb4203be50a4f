//! Shows that proofs are not empty: alters one operand or opcode, and counts how many of those mutants are refuted. The
//! survivors are listed, to be read.
//!
//! For MIR tests, it alters a rewritten instruction in each output that `validate` proves. For IR, it alters
//! instructions of each function's final MIR, as many inside loops as outside, and checks that against the unaltered.
//! With `--against-ir`, it alters one instruction of the final MIR, and checks that against the IR.
//!
//!     cargo run --release --example mutants -- llvm/test/CodeGen/AMDGPU
//!     cargo run --release --example mutants -- gemm.ll amdgcn-amd-amdhsa gfx942
//!     cargo run --release --example mutants -- --seed 1 --against-ir gemm.ll amdgcn-amd-amdhsa gfx942

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Context;
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use waveproof_driver::judge::{check_pair, check_pair_of};
use waveproof_driver::llc::Llc;
use waveproof_driver::prove::{Proof, Steps};
use waveproof_driver::trace::{Compile, Pair};
use waveproof_driver::validate::{Checked, Validator, mir_files};
use waveproof_isa::alias::IrModule;
use waveproof_isa::table::{self, Role};
use waveproof_isa::target::Target;
use waveproof_isa::{flow, legality};
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFlags, RegOperand, read_text};
use waveproof_refine::Verdict;
use waveproof_search::{Options, Prover};

/// Parts of opcodes that can be exchanged without a change of operands.
const SWAPS: [(&str, &str); 12] = [
    ("_ADD_", "_SUB_"),
    ("_AND_", "_OR_"),
    ("_XOR_", "_AND_"),
    ("_ANDN2_", "_ORN2_"),
    ("_LSHL", "_LSHR"),
    ("_MIN_", "_MAX_"),
    ("_EQ_", "_LT_"),
    ("_MOV_B", "_NOT_B"),
    ("_SUBREV_", "_SUB_"),
    ("_SCC0", "_SCC1"),
    ("_VCCZ", "_VCCNZ"),
    ("_BITCMP0", "_BITCMP1"),
];

/// How many instructions of a compiled function are altered inside its loops, and how many outside.
const PLACES: usize = 6;

enum Subject {
    Tests(PathBuf),
    Compile(PathBuf, Target),
    Proof(PathBuf, Target),
}

fn main() -> anyhow::Result<()> {
    rayon::ThreadPoolBuilder::new().stack_size(256 << 20).build_global()?;
    let (mut subjects, mut args) = (Vec::new(), std::env::args().skip(1).peekable());
    let seed = args.next_if_eq("--seed").and_then(|_| args.next()).map_or(Ok(0), |seed| seed.parse())?;
    let compiled = if args.next_if_eq("--against-ir").is_some() { Subject::Proof } else { Subject::Compile };
    while let Some(path) = args.next().map(PathBuf::from) {
        if path.extension().is_some_and(|extension| extension == "ll") {
            let (triple, cpu) = args.next().zip(args.next()).context("an IR file needs a triple and a CPU after it")?;
            subjects.push(compiled(path, Target::new(&triple, Some(&cpu), "")?));
        } else {
            subjects.extend(mir_files(&path)?.into_iter().map(Subject::Tests));
        }
    }
    let llc = Llc::find(None)?;
    let results = subjects.par_iter().map(|subject| match subject {
        Subject::Tests(file) => mutants_of(&llc, file, seed),
        Subject::Compile(file, target) => final_mutants_of(&llc, file, target, seed),
        Subject::Proof(file, target) => proof_mutants_of(&llc, file, target, seed),
    });
    let results: Vec<_> = results.collect::<anyhow::Result<_>>()?;
    let mut counts = BTreeMap::<Verdict, usize>::new();
    for (verdict, description) in results.into_iter().flatten() {
        *counts.entry(verdict).or_default() += 1;
        if verdict != Verdict::Refuted {
            println!("{} {description}", verdict.name());
        }
    }
    let total: usize = counts.values().sum();
    for (verdict, count) in counts {
        println!("{count} of {total} mutants {} ({:.1}%)", verdict.name(), 100.0 * count as f64 / total as f64);
    }
    Ok(())
}

fn mutants_of(llc: &Llc, file: &Path, seed: u64) -> anyhow::Result<Vec<(Verdict, String)>> {
    let validator = Validator { options: Options::default(), strengthen: true, against: None };
    let report = validator.run_lines(llc, &file.to_string_lossy(), &read_text(file)?)?;
    let (mut prover, mut rng) = (Prover::new(Options::default()), ChaCha8Rng::seed_from_u64(seed));
    let mut results = Vec::new();
    for Checked { record, target, before, after, .. } in &report.checked {
        let (Verdict::Proved, Some(before), Some(after)) = (record.outcome.verdict, before, after) else { continue };
        let Some((mutant, change)) = mutate(before, after, target, &mut rng) else { continue };
        let verdict = check_pair(&mut prover, before, &mutant, target).verdict;
        // Undoing the rewrite is no fault.
        if verdict != Verdict::Unchanged {
            results.push((
                verdict,
                format!("{} {} [{}]\n{change}", record.file, record.function, target.cpu().unwrap_or("")),
            ));
        }
    }
    Ok(results)
}

fn final_mutants_of(llc: &Llc, file: &Path, target: &Target, seed: u64) -> anyhow::Result<Vec<(Verdict, String)>> {
    let (name, ir) = (file.to_string_lossy(), read_text(file)?);
    let trace = Compile { llc, target, flags: &[], file: &name, ir: &ir }.trace()?;
    let mut options = Options::default();
    options.minimize = false;
    let (mut prover, mut rng) = (Prover::new(options), ChaCha8Rng::seed_from_u64(seed));
    let mut results = Vec::new();
    for function in trace.functions() {
        let last = trace.history(function).ok().and_then(|mut history| history.steps.pop()?.pair.ok());
        let Pair { after, ir, .. } = last.with_context(|| format!("{name}: {function} has no final MIR"))?;
        let (module, target) = (ir.as_deref().map(IrModule::read), target.of_function(&after));
        let items = flow::Graph::of(&after).items().unwrap_or_default();
        let looping: HashSet<usize> = flow::loops(&items).iter().flat_map(|found| found.blocks.clone()).collect();
        let (inside, outside): (Vec<_>, _) =
            places(&after, &mut rng).into_iter().partition(|(block, _)| looping.contains(block));
        for (places, region) in [(inside, "in a loop"), (outside, "outside loops")] {
            for (mutant, change) in
                places.into_iter().filter_map(|at| altered(&after, at, &target, &mut rng)).take(PLACES)
            {
                let outcome = check_pair_of(&mut prover, &after, &mutant, &target, [module.as_ref(), None]);
                let reason = outcome.reason.unwrap_or_default();
                results.push((outcome.verdict, format!("{name} {function}, {region}: {reason}\n{change}")));
            }
        }
    }
    Ok(results)
}

/// One mutant for each function that `prove` accepts.
fn proof_mutants_of(llc: &Llc, file: &Path, target: &Target, seed: u64) -> anyhow::Result<Vec<(Verdict, String)>> {
    let (name, ir, mut options) = (file.to_string_lossy(), read_text(file)?, Options::default());
    let compile = Compile { llc, target, flags: &[], file: &name, ir: &ir };
    options.minimize = false;
    let (proof, mut prover, mut rng) =
        (Proof::new(&compile)?, Prover::new(options.clone()), ChaCha8Rng::seed_from_u64(seed));
    let mutant = |function: String| {
        let proved = proof.check(&function, &options, Steps::Never);
        let Pair { before, after, .. } = proved.whole.filter(|_| proved.record.outcome.verdict.is_accepted())?;
        let target = target.of_function(&after);
        let (mutant, change) =
            places(&after, &mut rng).into_iter().find_map(|at| altered(&after, at, &target, &mut rng))?;
        let outcome = proof.check_code(&mut prover, &before, &mutant);
        Some((outcome.verdict, format!("{name} {function}: {}\n{change}", outcome.reason.unwrap_or_default())))
    };
    Ok(proof.functions().into_iter().filter_map(mutant).collect())
}

/// `after` with one legal change to an instruction that `before` does not have, and that change as a diff.
fn mutate(before: &Function, after: &Function, target: &Target, rng: &mut impl Rng) -> Option<(Function, String)> {
    let (old, mut places) = (before.instrs().map(outline).collect::<HashSet<_>>(), places(after, rng));
    // Where a pass only moves, renames or deletes, any instruction will do.
    places.sort_by_key(|&(block, index)| old.contains(&outline(&after.blocks[block].instrs[index])));
    places.into_iter().find_map(|at| altered(after, at, target, rng))
}

/// The block and position of each instruction, in a random order.
fn places(function: &Function, rng: &mut impl Rng) -> Vec<(usize, usize)> {
    let blocks = function.blocks.iter().enumerate();
    let mut places: Vec<_> = blocks.flat_map(|(b, block)| (0..block.instrs.len()).map(move |i| (b, i))).collect();
    places.shuffle(rng);
    places
}

fn altered(
    function: &Function,
    (block, index): (usize, usize),
    target: &Target,
    rng: &mut impl Rng,
) -> Option<(Function, String)> {
    let instr = &function.blocks[block].instrs[index];
    let mut changed = alterations(instr, function, target);
    changed.retain(|changed| legality::check(changed, function, target).is_ok());
    let changed = changed.choose(rng)?;
    let mut mutant = function.clone();
    mutant.blocks[block].instrs[index] = changed.clone();
    Some((mutant, format!("  - {}\n  + {}", function.display_instr(instr), function.display_instr(changed))))
}

/// The opcode and operands, without virtual registers' numbers and flags.
fn outline(instr: &Instr) -> String {
    let operand = |operand: &Operand| match operand.as_reg().map(|operand| operand.reg) {
        Some(Reg::Virt(_)) => "%".to_owned(),
        Some(reg) => reg.to_string(),
        None => operand.to_string(),
    };
    std::iter::once(instr.opcode.to_string()).chain(instr.explicit().iter().map(operand)).collect()
}

fn alterations(instr: &Instr, function: &Function, target: &Target) -> Vec<Instr> {
    let mut found = Vec::new();
    for (from, to) in SWAPS.iter().flat_map(|&(a, b)| [(a, b), (b, a)]).filter(|(from, _)| instr.opcode.contains(from))
    {
        let opcode = instr.opcode.replacen(from, to, 1).into();
        if table::lookup(opcode, target).is_some() || instr.opcode.starts_with("S_CBRANCH") {
            let mut changed = Instr { opcode, ..instr.clone() };
            if opcode.starts_with("S_NOT_") {
                let flags = RegFlags::IMPLICIT | RegFlags::DEF | RegFlags::DEAD;
                changed.operands.push(Operand::Reg(RegOperand::new(PhysReg::SCC, flags)));
            }
            found.push(changed);
        }
    }
    let form = table::lookup(instr.opcode, target);
    let is_copy = ["COPY", "REG_SEQUENCE"].contains(&instr.opcode.as_str());
    let is_source = |index| {
        form.and_then(|form| form.slots.get(index)).is_some_and(|slot: &table::Slot| matches!(slot.role, Role::Src(_)))
    };
    for (index, operand) in instr.explicit().iter().enumerate().filter(|(index, _)| is_copy || is_source(*index)) {
        let replacements: Vec<Operand> = match operand {
            Operand::Imm(value) => vec![Operand::Imm(value ^ 1)],
            Operand::Reg(read) if !read.is_def() && !read.is_undef() => {
                let reads =
                    function.instrs().take_while(|earlier| !std::ptr::eq(*earlier, instr)).flat_map(Instr::regs);
                let other =
                    reads.filter(|other| other.reg != read.reg && is_alike(function, other.reg, read.reg)).last();
                other.map(|other| Operand::Reg(RegOperand { reg: other.reg, ..*read })).into_iter().collect()
            }
            _ => Vec::new(),
        };
        for replacement in replacements {
            let mut changed = instr.clone();
            changed.operands[index] = replacement;
            found.push(changed);
        }
    }
    found
}

fn is_alike(function: &Function, a: Reg, b: Reg) -> bool {
    match (a, b) {
        (Reg::Phys(a), Reg::Phys(b)) => a.file == b.file && a.span.len == b.span.len,
        (Reg::Virt(a), Reg::Virt(b)) => function.vregs[&a].class == function.vregs[&b].class,
        _ => false,
    }
}
