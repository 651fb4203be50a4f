//! The interpreter against the solvers. Inputs stay variables and are pinned by assertions, with the simplifier off, so that
//! each computes every operation from its lowering.

use arbitrary::Unstructured;
use waveproof_isa::concrete::{Concrete, EntryState, Variable};
use waveproof_isa::table::{self, Form};
use waveproof_isa::target::Target;
use waveproof_isa::value::{Id, Input, Val};
use waveproof_machine::{self as machine, Loops, Program, Settings, Start};
use waveproof_mir::Function;

use super::{Agreement, ask, function, numbers, observing_results};
use crate::sampling::Sampler;
use waveproof_smt::goal::Goal;
use waveproof_smt::graph::{FALSE, Graph, Head, TRUE};
use waveproof_smt::solver::Precision;

const CPUS: [&str; 9] = ["gfx600", "gfx803", "gfx900", "gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1200", "gfx1250"];

/// Checks the instruction and the state that `bytes` describe.
pub fn lowering_agrees(bytes: &[u8]) -> Result<Agreement, String> {
    described(bytes, |form, target, random| instruction_agrees(&[form], target, random))
}

/// The same check with a seeded fault: the interpreter answers for the neighbouring lane.
pub fn faulty_lowering_agrees(bytes: &[u8]) -> Result<Agreement, String> {
    described(bytes, |form, target, random| samples_agree(&[form], target, random, |lane| lane ^ 1))
}

/// The instruction that `bytes` describe.
pub fn instruction_text(bytes: &[u8]) -> String {
    described(bytes, |form, target, random| {
        format!("{} on {}", form.sample(target, random), target.cpu().unwrap_or(""))
    })
}

fn described<T>(bytes: &[u8], then: impl FnOnce(&Form, &Target, &mut dyn FnMut() -> u64) -> T) -> T {
    let mut bytes = Unstructured::new(bytes);
    let cpu = bytes.choose(&CPUS).unwrap_or(&CPUS[0]);
    let target = Target::new("amdgcn-amd-amdhsa", Some(cpu), "").expect("a known CPU");
    let forms = table::forms(&target);
    let form = bytes.choose(forms).unwrap_or(&forms[0]);
    then(form, &target, &mut numbers(&mut bytes))
}

/// Checks one random instruction of each form, all from one random state.
pub fn instruction_agrees(
    forms: &[&Form],
    target: &Target,
    random: &mut dyn FnMut() -> u64,
) -> Result<Agreement, String> {
    samples_agree(forms, target, random, |lane| lane)
}

fn samples_agree(
    forms: &[&Form],
    target: &Target,
    random: &mut dyn FnMut() -> u64,
    interpreted_lane: fn(u32) -> u32,
) -> Result<Agreement, String> {
    let functions: Vec<Function> = (forms.iter().map(|form| form.sample(target, random)))
        .map(|instr| function([instr.clone()].into_iter().chain(observing_results(&instr, target)).collect()))
        .collect();
    let graph = Graph::new(target.wave_size(), false);
    for function in &functions {
        observed(&graph, target, function)?;
    }
    let mut sampler = Sampler::new(&graph.terms(), false, random());
    let mut state = (0..=random() % 4).map(|_| sampler.state()).last().unwrap_or_default();
    // Vectors are two values, in a pattern that most lane permutations disturb.
    let pattern = random() | 1;
    for lanes in state.values.values_mut().filter(|lanes| lanes.len() > 1) {
        *lanes = (0..lanes.len()).map(|lane| lanes[(pattern >> lane & 1) as usize]).collect();
    }
    let exec = state.get(Variable::Input(Input::Exec), target.wave_size(), 0);
    let lane = (random() % u64::from(target.wave_size())) as u32;
    state.set(Input::Exec, [if random().is_multiple_of(4) { exec } else { exec | 1 << lane }]);
    let lanes = (lane, interpreted_lane(lane));
    if agree(&functions, target, &state, lanes) == Ok(Agreement::Shown) {
        return Ok(Agreement::Shown);
    }
    // One at a time, the queries are smaller and a fault has a name.
    functions.chunks(1).try_fold(Agreement::Shown, |so_far, one| {
        Ok(if agree(one, target, &state, lanes)? == Agreement::Shown { so_far } else { Agreement::Undecided })
    })
}

/// Checks what `function` observes in lane 0, when run from `state`.
pub fn pinned_run_agrees(function: &Function, target: &Target, state: &EntryState) -> Result<Agreement, String> {
    agree(std::slice::from_ref(function), target, state, (0, 0))
}

fn observed(
    domain: &dyn waveproof_isa::value::Domain,
    target: &Target,
    function: &Function,
) -> Result<Vec<Id>, String> {
    let unsupported = |why| format!("{why} in\n{}", function.display_body());
    let (program, start) = (Program::new(function, target, None).map_err(unsupported)?, Start::new(domain));
    let run = machine::run(&program, &start, Settings::new(Loops::Unroll(1))).map_err(unsupported)?;
    Ok(run
        .events
        .iter()
        .flat_map(|event| &event.operands)
        .flat_map(|operand| &operand.pieces)
        .map(|piece| piece.id())
        .collect())
}

fn agree(
    functions: &[Function],
    target: &Target,
    state: &EntryState,
    (lane, interpreted_lane): (u32, u32),
) -> Result<Agreement, String> {
    let (graph, concrete) = (Graph::new(target.wave_size(), false), Concrete::new(state, target.wave_size()));
    let mut differs = Val::of(&graph, FALSE);
    for function in functions {
        for (term, value) in observed(&graph, target, function)?.into_iter().zip(observed(&concrete, target, function)?)
        {
            let (term, bits) = (Val::of(&graph, term), concrete.at(value, interpreted_lane));
            differs = differs | ((term ^ bits.value) & !(bits.free | bits.opaque)).ne(0);
        }
    }
    let inputs: Vec<(Id, Input)> = graph
        .terms()
        .all()
        .filter_map(|(id, term)| if let Head::Input(input) = term.head { Some((id, input)) } else { None })
        .collect();
    let mut pins = Vec::new();
    for (id, input) in inputs {
        let term = Val::of(&graph, id);
        let at = |lane| state.get(Variable::Input(input), term.width(), lane);
        let mut value = term.lit(at(0));
        let mut others: Vec<u64> = (0..target.wave_size()).map(at).filter(|other| *other != at(0)).collect();
        others.sort_unstable();
        others.dedup();
        for other in others {
            let lanes = (0..target.wave_size()).filter(|&lane| at(lane) == other).map(|lane| 1 << lane).sum();
            value = term.sized(target.wave_size(), lanes).mask_bit().select(term.lit(other), value);
        }
        pins.push(term.eq(value).id());
    }
    let lanes = Val::lane(&graph).eq(u64::from(lane)).id();
    let goal = Goal { path: TRUE, after_path: TRUE, lanes, before: differs.id(), after: FALSE };
    let precisions = [false, true].map(|all_lanes| Precision { whole_terms: true, arithmetic: true, all_lanes });
    if let Some(agreement) = ask(&graph.terms(), goal, &pins, &precisions) {
        return Ok(agreement);
    }
    let values = state
        .values
        .iter()
        .map(|(variable, lanes)| format!("  {variable:?} = {:#x}\n", lanes[lane as usize % lanes.len()]));
    let (cpu, body) = (target.cpu().unwrap_or("the default CPU"), functions[0].display_body());
    Err(format!(
        "a solver and the interpreter disagree on {cpu} in lane {lane} of\n{body}from\n{}",
        values.collect::<String>()
    ))
}
