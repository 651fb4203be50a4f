use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use waveproof_isa::concrete::EntryState;
use waveproof_isa::value::ones;
use waveproof_mir::{Module, PhysReg, Reg, RegFile};
use waveproof_refine::{Execution, NamedValue, execute};

use crate::args::TargetArgs;
use crate::output::{Exit, Output};

/// Execute a function on given inputs, and show what each instruction writes
#[derive(clap::Args)]
#[command(after_help = "\
Registers that are not set hold 0, exec has all lanes on, and memory holds zeros.

Examples:
  waveproof run f.mir --mcpu gfx900 --set vgpr0=0xffffffff --set sgpr4_sgpr5=3
  waveproof run f.mir --mcpu gfx1100 --set exec_lo=0x6 --set vgpr1=10,20,30 --lane 2
  waveproof run f.mir --mcpu gfx900 --set vgpr0=-0.5")]
pub struct Args {
    /// The MIR file
    #[arg(value_parser = crate::args::input())]
    file: PathBuf,
    /// The function to run [default: all]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// A register's value at entry: an integer, or a float with a point. A list gives lanes 0, 1, ... of a vector
    /// register, and leaves the others 0
    #[arg(long = "set", value_name = "REG=VALUE[,VALUE...]", value_parser = assignment)]
    inputs: Vec<Assignment>,
    /// The lane whose vector values are shown
    #[arg(long, value_name = "N", default_value_t = 0)]
    lane: u32,
    /// How many times a loop's body may run
    #[arg(long, value_name = "N", default_value_t = 1000)]
    loop_bound: u32,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(Clone)]
struct Assignment {
    reg: PhysReg,
    lanes: Vec<u64>,
}

fn assignment(text: &str) -> anyhow::Result<Assignment> {
    let (name, values) = text.split_once('=').context("expected REG=VALUE")?;
    let Some(Reg::Phys(reg)) = Reg::physical(name.trim_start_matches('$')) else {
        bail!("{name} is not a physical register")
    };
    ensure!(
        matches!(reg.span.len, 2 | 4) && reg.file != RegFile::Mode,
        "{name} is not a register of one or two dwords"
    );
    let width = if reg.file == RegFile::Scc { 1 } else { reg.span.bits() };
    let lanes = values.split(',').map(|value| number(value.trim(), width)).collect::<anyhow::Result<Vec<u64>>>()?;
    ensure!(
        lanes.len() == 1 || matches!(reg.file, RegFile::Vgpr | RegFile::Agpr),
        "{name} has one value for all lanes"
    );
    Ok(Assignment { reg, lanes })
}

fn number(text: &str, width: u32) -> anyhow::Result<u64> {
    let not_a_number = || format!("{text:?} is not a number");
    if text.contains('.') && width > 1 {
        let value: f64 = text.parse().with_context(not_a_number)?;
        return Ok(if width == 64 { value.to_bits() } else { text.parse::<f32>()?.to_bits().into() });
    }
    let value = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16));
    let value = value.with_context(not_a_number)?;
    ensure!((-(1 << (width - 1))..1 << width).contains(&value), "{text} does not fit in {width} bits");
    Ok(value as u64 & ones(width))
}

pub fn run(args: Args, output: &mut Output) -> anyhow::Result<Exit> {
    let (target, module) = (args.target.target()?, Module::read(&args.file)?);
    let wave_size = target.wave_size();
    ensure!(args.lane < wave_size, "there is no lane {} in a wave of {wave_size}", args.lane);
    let mut state = EntryState::default();
    for Assignment { reg, mut lanes } in args.inputs {
        ensure!(
            lanes.len() <= wave_size as usize,
            "{} has {} values for {wave_size} lanes",
            Reg::from(reg),
            lanes.len()
        );
        if lanes.len() > 1 {
            lanes.resize(wave_size as usize, 0);
        }
        state.set_register(reg, &lanes, wave_size);
    }
    let is_chosen = |name: &str| args.function.as_deref().is_none_or(|wanted| wanted == name);
    let functions: Vec<_> = module.functions.iter().filter(|function| is_chosen(&function.name)).collect();
    ensure!(!functions.is_empty(), "{}: no function {:?}", args.file.display(), args.function.unwrap_or_default());
    for function in functions {
        match execute(function, &target, &state, args.lane, Some(args.loop_bound)) {
            Ok(execution) if output.json => output.object(&serde_json::json!({
                "file": args.file.to_string_lossy(), "function": function.name, "lane": args.lane, "execution": execution,
            })),
            Ok(execution) => show(&function.name, &execution, args.lane, output),
            Err(why) => output.error(format!("{}:{}: cannot run {:?}: {why}", args.file.display(), function.line, function.name)),
        }
    }
    Ok(Exit::Accepted)
}

fn show(name: &str, execution: &Execution, lane: u32, output: &Output) {
    let list = |values: &[NamedValue]| {
        Vec::from_iter(values.iter().map(|named| format!("{} = {}", named.name, named.value))).join(", ")
    };
    output.text(format!("{name}, lane {lane}:"));
    for step in &execution.trace {
        output.text(format!("  {}", step.instruction));
        if !step.results.is_empty() {
            output.text(format!("      {}", list(&step.results)));
        }
    }
    output.text(format!("observed: {}", list(&execution.observed)));
    if !execution.finished {
        output.text("stopped at the loop bound");
    }
}
