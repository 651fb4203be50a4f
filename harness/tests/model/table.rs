//! Every form that the table gives a target is one that LLVM accepts and can encode there.

use std::collections::BTreeSet;

use rand::{Rng, RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use waveproof_isa::legality;
use waveproof_isa::table::{self, Form, Traits};
use waveproof_isa::target::Target;
use waveproof_mir::{Block, BlockId, Function, Instr, Operand, PhysReg, RegFile, RegOperand};

use crate::llvm;

const TARGETS: [&str; 19] = [
    "gfx600",
    "gfx700",
    "gfx803",
    "gfx900",
    "gfx906",
    "gfx908",
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1010",
    "gfx1030",
    "gfx1030:+wavefrontsize64",
    "gfx1100",
    "gfx1100:-real-true16,+wavefrontsize64",
    "gfx1150",
    "gfx1200",
    "gfx1200:+real-true16,+wavefrontsize64",
    "gfx1250",
    "gfx1250:+real-true16",
];

fn samples(target: &Target, each: usize, wanted: impl Fn(&Form) -> bool) -> Vec<Instr> {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let forms = table::forms(target).iter().filter(|form| wanted(form));
    forms.flat_map(|form| vec![form; each]).map(|form| form.sample(target, &mut || random.next_u64())).collect()
}

/// Each instruction gets a block, whose number the verifier then reports.
fn function_of(instrs: &[Instr]) -> String {
    let block = |(id, instr): (u32, &Instr)| Block { id: BlockId(id), instrs: vec![instr.clone()], ..Block::default() };
    Function { name: "f".into(), blocks: (0..).zip(instrs).map(block).collect(), ..Function::default() }.to_string()
}

/// The indices of the instructions that the verifier rejects.
fn rejected(instrs: &[Instr], target: &Target) -> BTreeSet<usize> {
    let answer = llvm::llc(target, &["-x=mir", "-run-pass=none", "-verify-machineinstrs"], &function_of(instrs));
    let block = |line: &str| line.strip_prefix("- basic block: %bb.")?.split(' ').next()?.parse().ok();
    let blocks: BTreeSet<usize> = answer.errors.lines().filter_map(block).collect();
    assert!(answer.succeeded || !blocks.is_empty(), "{:?}: {}", target.cpu(), answer.errors);
    blocks
}

/// Fails with all that `faults` finds on any of `cpus`.
fn assert_none(cpus: &[&str], mut faults: impl FnMut(&Target) -> Vec<String>) {
    let mut all = Vec::new();
    for (cpu, target) in cpus.iter().filter_map(|cpu| Some((cpu, llvm::target(cpu)?))) {
        all.extend(faults(&target).iter().map(|fault| format!("{cpu}: {fault}")));
    }
    assert!(all.is_empty(), "\n{}", all.join("\n"));
}

#[test]
fn the_verifier_accepts_every_form() {
    if llvm::is_too_old() {
        return;
    }
    assert_none(&TARGETS, |target| {
        let instrs = samples(target, 3, |_| true);
        let faults = rejected(&instrs, target).into_iter().map(|index| instrs[index].to_string());
        faults.collect()
    });
}

/// The verifier does not ask whether the target has an opcode. Emission and the assembler do.
#[test]
fn every_form_exists_on_its_target() {
    if llvm::is_too_old() {
        return;
    }
    assert_none(&TARGETS, |target| {
        let instrs = samples(target, 1, |form| !form.is(Traits::PSEUDO));
        let emitted = llvm::llc(target, &["-x=mir", "-start-after=branch-relaxation"], &function_of(&instrs));
        if !emitted.succeeded {
            return emitted
                .errors
                .lines()
                .filter(|line| line.contains("error"))
                .chain(["llc failed"])
                .map(str::to_owned)
                .collect();
        }
        let flags = [format!("-mcpu={}", target.cpu().unwrap()), format!("-mattr={}", target.mattr())];
        let assembled = llvm::run("llvm-mc", &["-triple=amdgcn-amd-amdpal", &flags[0], &flags[1]], &emitted.output);
        assert!(assembled.output.contains("v_add_f32"), "{}", assembled.errors);
        let lines: Vec<&str> = assembled.errors.lines().collect();
        let lacking = lines.windows(2).filter(|pair| {
            ["instruction not supported", "instruction is not supported", "invalid instruction"]
                .iter()
                .any(|words| pair[0].contains(words))
        });
        lacking.map(|pair| pair[1].trim().to_owned()).collect()
    });
}

/// Puts a register or constant of a random kind in one source.
fn damage(instr: &mut Instr, target: &Target, random: &mut ChaCha8Rng) {
    let form = table::lookup(instr.opcode, target).unwrap();
    let sources = form.slots.iter().enumerate().filter(|(_, slot)| slot.role.is_value() && !slot.role.is_def());
    let sources: Vec<_> = sources.collect();
    let (index, slot) = sources[random.random_range(0..sources.len())];
    let register =
        |file, first, dwords| Operand::Reg(RegOperand::new(PhysReg::tuple(file, first, dwords), <_>::default()));
    let dwords = random.random_range(1..=2);
    let takes_registers = slot.vector_class().or(slot.scalar_class()).is_some();
    instr.operands[index] = match random.random_range(0..5) {
        0 | 1 if takes_registers => register(RegFile::Sgpr, 10, dwords),
        2 if takes_registers => register(RegFile::Vgpr, random.random_range(10..12), dwords),
        _ if slot.tied.is_some() => register(RegFile::Vgpr, 12, dwords),
        3 => Operand::Imm(7),
        _ => Operand::Imm(0x12345),
    };
}

#[test]
fn the_verifier_rejects_what_legality_rejects() {
    if llvm::is_too_old() {
        return;
    }
    let mut random = ChaCha8Rng::seed_from_u64(2);
    assert_none(&["gfx700", "gfx803", "gfx90a", "gfx1030", "gfx1100", "gfx1250"], |target| {
        let mut instrs = samples(target, 2, |_| true);
        instrs.iter_mut().for_each(|instr| damage(instr, target, &mut random));
        let no_registers = Function::default();
        instrs.retain(|instr| legality::check(instr, &no_registers, target).is_err());
        assert!(instrs.len() > 500);
        let rejected = rejected(&instrs, target);
        let accepted = (0..instrs.len()).filter(|index| !rejected.contains(index));
        accepted.map(|index| instrs[index].to_string()).collect()
    });
}
