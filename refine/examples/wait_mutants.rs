//! Measures the check of waits: compiles IR, deletes or weakens one wait of the final MIR at a time, and counts how
//! many of those mutants `waits::compare` catches. The survivors are listed, to be read.
//!
//!     cargo run --release --example wait_mutants -- gemm.ll gfx942 shader.ll gfx1100
//!
//! `LLC` names the compiler, which must print waits as numbers. The triple is the one in each file.

use std::process::Command;

use anyhow::{Context, ensure};
use waveproof_isa::target::{Generation, Target};
use waveproof_mir::{Function, Instr, Module, Operand};
use waveproof_refine::waits;

/// The bits of each count in a wait's immediate.
fn fields(instr: &Instr, generation: Generation) -> &'static [i64] {
    match instr.opcode.as_str() {
        "S_WAITCNT" => match generation {
            Generation::Gfx11 | Generation::Gfx12 => &[0xfc00, 0x3f0, 0x7],
            Generation::Gfx10 => &[0xc00f, 0x3f00, 0x70],
            Generation::Gfx9 => &[0xc00f, 0xf00, 0x70],
            _ => &[0xf, 0xf00, 0x70],
        },
        "S_WAIT_LOADCNT_DSCNT" | "S_WAIT_STORECNT_DSCNT" => &[0x3f00, 0x3f],
        "S_WAITCNT_VSCNT" | "S_WAIT_LOADCNT" | "S_WAIT_STORECNT" | "S_WAIT_SAMPLECNT" | "S_WAIT_DSCNT" => &[0x3f],
        "S_WAIT_KMCNT" => &[0x1f],
        "S_WAIT_EXPCNT" | "S_WAIT_BVHCNT" => &[0x7],
        _ => &[],
    }
}

/// The wait with one more access allowed on one counter, for each counter that it waits for.
fn weakened(wait: &Instr, generation: Generation) -> Vec<Instr> {
    let Some(bits) = wait.operands.last().and_then(Operand::as_imm) else { return Vec::new() };
    let waited = fields(wait, generation).iter().filter(|&&field| bits & field != field);
    let weaken = |field: &i64| {
        // With the other bits set, the carry crosses the gap in a field of two parts.
        let raised = ((bits | !field) + 1) & field;
        let mut weaker = wait.clone();
        weaker.operands.pop();
        weaker.operands.push(Operand::Imm(bits & !field | raised));
        weaker
    };
    waited.map(weaken).collect()
}

#[derive(Default)]
struct Tally {
    caught: u32,
    made: u32,
}

fn mutate(function: &Function, target: &Target, file: &str, [deleted, weaker]: &mut [Tally; 2]) {
    let mut mutant = function.clone();
    for (block, original) in function.blocks.iter().enumerate() {
        let waits =
            original.instrs.iter().enumerate().filter(|(_, instr)| !fields(instr, target.generation()).is_empty());
        for (place, wait) in waits {
            for replacement in weakened(wait, target.generation()).into_iter().map(Some).chain([None]) {
                let tally = if replacement.is_some() { &mut *weaker } else { &mut *deleted };
                let change = replacement.as_ref().map_or("nothing".into(), Instr::to_string);
                mutant.blocks[block].instrs.splice(place..=place, replacement);
                tally.made += 1;
                if waits::compare(function, &mutant, target, false).is_some_and(|fault| fault.is_alarm()) {
                    tally.caught += 1;
                } else {
                    println!("{file}: {}: line {}: {wait} -> {change}", function.name, wait.line);
                }
                mutant.blocks[block].clone_from(original);
            }
        }
    }
}

fn final_mir(file: &str, mcpu: &str) -> anyhow::Result<Module> {
    let llc = std::env::var("LLC").unwrap_or("llc-22".into());
    let run = Command::new(&llc)
        .args([&format!("-mcpu={mcpu}"), "-stop-after=branch-relaxation", "-o", "-", "--", file])
        .output();
    let output = run.with_context(|| format!("cannot run {llc}"))?;
    ensure!(output.status.success(), "{llc} failed on {file}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(Module::parse(&String::from_utf8(output.stdout)?, file)?)
}

fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (compiles, odd) = args.as_chunks::<2>();
    ensure!(!compiles.is_empty() && odd.is_empty(), "usage: wait_mutants FILE.ll CPU [FILE.ll CPU]...");
    let mut tallies = <[Tally; 2]>::default();
    for [file, mcpu] in compiles {
        let target = Target::new("amdgcn", Some(mcpu), "")?;
        for function in &final_mir(file, mcpu)?.functions {
            let features = function.ir.as_ref().and_then(|ir| ir.attributes.get("target-features"));
            let target = target.with_features(features.map_or("", String::as_str));
            waits::check(function, &target).with_context(|| format!("{file}: {} as compiled", function.name))?;
            mutate(function, &target, file, &mut tallies);
        }
    }
    for (name, Tally { caught, made }) in ["deleted", "weakened"].into_iter().zip(tallies) {
        println!("{name}: {caught} of {made} caught");
    }
    Ok(())
}
