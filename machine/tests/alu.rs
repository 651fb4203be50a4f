//! What ALU instructions compute: the known answers of `answers.txt`, and the table's claims about related forms.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use waveproof_isa::concrete::{Bits, Concrete, EntryState};
use waveproof_isa::legality::{self, Violation};
use waveproof_isa::table::{self, Encoding, Role, SAMPLE_REGISTERS};
use waveproof_isa::target::Target;
use waveproof_isa::value::Input;
use waveproof_machine::{self as machine, Loops, Program, Settings, Start};
use waveproof_mir::{Function, Instr, Module, RegFile};

fn target(cpu: &str) -> Target {
    Target::new("amdgcn", Some(cpu), "").unwrap()
}

fn function(header: &str, instrs: &str, observed: &[String]) -> Function {
    let uses: String = observed.iter().map(|reg| format!(", implicit {reg}")).collect();
    let body = instrs.replace(';', "\n   ");
    let text = format!("---\nname: f\n{header}body: |\n  bb.0:\n    {body}\n    S_ENDPGM 0{uses}\n...\n");
    Module::parse(&text, "test").unwrap().functions.remove(0)
}

/// The first dword of each register that the exit names, in each lane.
fn run(function: &Function, target: &Target, state: &EntryState) -> Vec<Vec<Bits>> {
    let domain = Concrete::new(state, target.wave_size());
    let (program, start) = (Program::new(function, target, None).unwrap(), Start::new(&domain));
    // The function is run as an input, whose constants keep all their bits.
    let settings = Settings { keeps_wide_constants: true, ..Settings::new(Loops::Unroll(1)) };
    let run = machine::run(&program, &start, settings).unwrap();
    let lanes = |id| (0..target.wave_size()).map(|lane| domain.at(id, lane)).collect();
    run.events.last().unwrap().operands.iter().map(|observed| lanes(observed.pieces[0].id())).collect()
}

/// The input that `v1`, `s2`, `vcc`, `scc` or `exec` stands for, and its name in MIR.
fn register(name: &str) -> (Input, String) {
    let input = |file, dword| Input::Reg { file, dword };
    match (name, name[1..].parse()) {
        ("exec", _) => (Input::Exec, "$exec".into()),
        ("vcc", _) => (input(RegFile::Vcc, 0), "$vcc".into()),
        ("scc", _) => (input(RegFile::Scc, 0), "$scc".into()),
        (_, Ok(index)) if name.starts_with('v') => (input(RegFile::Vgpr, index), format!("$vgpr{index}")),
        (_, index) => (input(RegFile::Sgpr, index.clone().unwrap()), format!("$sgpr{}", &name[1..])),
    }
}

fn mode(words: &[&str]) -> String {
    let keys = words.iter().map(|word| match *word {
        "noieee" => "ieee: false",
        "nodx10" => "dx10-clamp: false",
        "flush" => "fp32-input-denormals: false, fp32-output-denormals: false",
        _ => panic!("unknown mode {word}"),
    });
    format!("machineFunctionInfo:\n  mode: {{ {} }}\n", keys.collect::<Vec<_>>().join(", "))
}

/// The results of one line of `answers.txt` that the model does not give.
fn wrong_results(line: &str) -> Vec<String> {
    let [setting, instrs, inputs, results] = line.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
        panic!("expected four columns: {line}")
    };
    let pairs = |text: &str| -> Vec<(String, String)> {
        text.split_whitespace().map(|pair| pair.split_once('=').unwrap()).map(|(a, b)| (a.into(), b.into())).collect()
    };
    let number = |text: &str| u64::from_str_radix(text, 16).unwrap();
    let mut state = EntryState::default();
    for (name, value) in pairs(inputs) {
        let lanes = if value.ends_with('+') { 64 } else { 1 };
        state.set(
            register(&name).0,
            (0..lanes).map(|lane| number(value.trim_end_matches('+')) + lane).collect::<Vec<_>>(),
        );
    }
    let (setting, results) = (setting.split_whitespace().collect::<Vec<_>>(), pairs(results));
    let place = |name: &str| {
        name.split_once('@').map_or((name.to_owned(), 0), |(reg, lane)| (reg.into(), lane.parse().unwrap()))
    };
    let observed: Vec<String> = results.iter().map(|(name, _)| register(&place(name).0).1).collect();
    // Turning every lane on lets the exit see the lanes that were off.
    let target = target(setting[0]);
    let restores = if observed.iter().any(|reg| reg == "$exec") { "" } else { "; $exec = S_MOV_B64 -1" };
    let values = run(&function(&mode(&setting[1..]), &format!("{instrs}{restores}"), &observed), &target, &state);
    let wrong = results.iter().zip(values).filter_map(|((name, expected), lanes): (_, Vec<Bits>)| {
        let bits = lanes[place(name).1];
        let is_right = if expected == "?" { bits.free != 0 } else { bits == Bits::exact(number(expected)) };
        (!is_right).then(|| format!("{line}\n    {name} is {bits:x?}"))
    });
    wrong.collect()
}

#[test]
fn known_answers() {
    let lines = include_str!("answers.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let wrong: Vec<String> = lines.flat_map(wrong_results).collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

/// Runs each instruction that `rewrite` accepts beside its rewritten form, on one random state.
fn assert_rewrites_agree(rewrite: impl Fn(&table::Form, &Instr, &Target) -> Option<Instr>) {
    let mut counter = 0u64;
    let mut random = || {
        counter += 1;
        FxBuildHasher.hash_one((counter, FxBuildHasher.hash_one(counter)))
    };
    let files = (0..SAMPLE_REGISTERS).flat_map(|index| [format!("v{index}"), format!("s{index}")]);
    let registers: Vec<_> = files.chain(["vcc", "scc", "exec"].map(String::from)).map(|name| register(&name)).collect();
    let observed: Vec<String> = registers.iter().map(|(_, name)| name.clone()).collect();
    let (empty, mut compared) = (function("", "S_NOP 0", &observed), 0);
    for target in ["gfx700", "gfx900", "gfx1030", "gfx1100", "gfx1250"].map(target) {
        let mut state = EntryState::default();
        for &(input, _) in &registers {
            state.set(input, (0..if input.is_vector() { 64 } else { 1 }).map(|_| random()).collect::<Vec<_>>());
        }
        for form in table::forms(&target) {
            let instr = form.sample(&target, &mut random);
            let Some(rewritten) = rewrite(form, &instr, &target) else { continue };
            let [first, second] = [&instr, &rewritten].map(|instr| {
                let mut function = empty.clone();
                function.blocks[0].instrs[0] = instr.clone();
                let values = run(&function, &target, &state).concat();
                values.into_iter().map(|bits| bits.value & !bits.free).collect::<Vec<_>>()
            });
            assert!(first == second, "{:?}: {instr} differs from {rewritten}", target.cpu());
            compared += 1;
        }
    }
    assert!(compared > 1000);
}

#[test]
fn a_commuted_form_computes_the_same() {
    assert_rewrites_agree(|form, instr, target| {
        let mut commuted = Instr { opcode: form.commuted(target)?.name, ..instr.clone() };
        for role in [Role::Src, Role::Mods, Role::SrcSel] {
            if let Some((first, second)) = form.index(role(0)).zip(form.index(role(1))) {
                commuted.operands.swap(first, second);
            }
        }
        // That bit of source 0 is the destination's op_sel.
        let moves_result = form.encoding == Encoding::E64 && form.mods(instr, 0).contains(table::SrcMods::OP_SEL_HI);
        (!moves_result).then_some(commuted)
    });
}

#[test]
fn a_short_form_computes_what_its_long_form_does() {
    assert_rewrites_agree(|form, instr, target| {
        let long = form.sibling(Encoding::E64, target).filter(|_| form.encoding == Encoding::E32)?;
        let vcc = waveproof_mir::Operand::Reg(waveproof_mir::RegOperand::new(target.vcc(), Default::default()));
        Some(long.build_with(|slot| match slot.role {
            Role::MaskDst | Role::MaskSrc => Some(vcc.clone()),
            role => form.operand(instr, role).cloned(),
        }))
    });
}

#[test]
fn legality_names_the_broken_rule() {
    let check = |cpu, text: &str| {
        let function = function("", text, &[]);
        legality::check(&function.blocks[0].instrs[0], &function, &target(cpu)).map_err(|fault| fault.to_string())
    };
    let two_sgprs = "$vgpr0 = V_AND_B32_e64 $sgpr0, $sgpr1, implicit $exec";
    assert_eq!(check("gfx900", two_sgprs), Err(Violation::ConstantBus { used: 2, limit: 1 }.to_string()));
    assert_eq!(check("gfx1030", two_sgprs), Ok(()));
    assert_eq!(check("gfx900", "$vgpr0 = V_MOV_B32_e32 0"), Err(Violation::MissingExecUse.to_string()));
    assert_eq!(check("gfx900", "DS_NOP"), Err(Violation::MissingExecUse.to_string()));
    assert_eq!(check("gfx900", "$sgpr0 = V_READLANE_B32 $vgpr0, 1"), Ok(()));
    assert_eq!(check("gfx900", "$sgpr0 = S_OR_B32 100, 101"), Err(Violation::TwoLiterals.to_string()));
    let unaligned = check("gfx90a", "%0:vreg_64 = V_FRACT_F64_e32 0, implicit $exec");
    assert_eq!(unaligned, Err("operand 0 must be an even-aligned 64-bit VGPR".into()));
}

#[test]
fn a_constant_that_a_pass_made_too_wide_loses_bits() {
    let [before, after] = ["S_MOV_B64_IMM_PSEUDO", "S_MOV_B64"]
        .map(|opcode| function("", &format!("$sgpr0_sgpr1 = {opcode} 34359738368"), &["$sgpr1".into()]));
    let (target, state) = (target("gfx900"), EntryState::default());
    let domain = Concrete::new(&state, 64);
    let high_halves = [&before, &after].map(|function| {
        let (program, start) = (Program::new(function, &target, None).unwrap(), Start::new(&domain));
        let run = machine::run(&program, &start, Settings::new(Loops::Unroll(1))).unwrap();
        run.events[0].operands[0].pieces[0].known()
    });
    assert_eq!(high_halves, [Some(8), Some(0)]);
}
