use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use waveproof_driver::llc::Llc;
use waveproof_harness::bench::{Bench, Figure};

use crate::args::duration;
use crate::output::{Exit, Output};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// `check` on ten times the functions, and on ten times the instructions
    Scaling,
    /// `check` against llc running a pass
    Check,
    /// Campaigns on two llc passes against llc alone
    Campaigns,
    /// A campaign on a built-in pass against llc alone
    Builtin,
    /// `check` on functions of 2,000 and 20,000 instructions, right and wrong
    Large,
    /// `prove` and `blame` against the plain compile
    Compiles,
    /// Two jobs against one, by the wall clock; needs two idle cores
    Jobs,
    /// Memory through a long campaign over all passes
    Memory,
}

/// Measure what proofs cost, against llc alone on the same functions
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  waveproof bench
  waveproof bench jobs
  waveproof bench memory --time 30m")]
pub struct Args {
    /// What to measure
    #[arg(value_name = "PART", default_values = ["scaling", "check", "campaigns", "builtin", "large", "compiles"])]
    parts: Vec<Part>,
    /// Functions in each measurement
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    count: u64,
    /// How long `memory` runs
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = duration)]
    time: Duration,
    /// The llc to compare with [default: the newest on PATH]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
}

pub fn run(args: Args, output: &mut Output) -> Result<Exit> {
    if cfg!(debug_assertions) {
        output.note("warning: this is not a release build");
    }
    let bench = Bench::new(std::env::current_exe()?, Llc::find(args.llc.as_deref())?, args.count)?;
    for part in args.parts {
        let figures = match part {
            Part::Scaling => bench.scaling(),
            Part::Check => bench.check(),
            Part::Campaigns => bench.campaigns(),
            Part::Builtin => bench.builtin(),
            Part::Large => bench.large(),
            Part::Compiles => bench.compiles(),
            Part::Jobs => bench.jobs(),
            Part::Memory => bench.memory(args.time, rayon::current_num_threads()),
        };
        figures?.iter().try_for_each(|figure| show(figure, output))?;
    }
    Ok(Exit::Accepted)
}

fn show(figure: &Figure, output: &Output) -> Result<()> {
    let Figure { name, ratio, goal, detail, steps } = figure;
    output.object(figure);
    output.text(format_args!("{name:40}{ratio:6.2}x  {:22}{detail}", format!("(goal: {goal})")));
    let (total, mut shares) = (steps.values().sum::<u64>() as f64, Vec::new());
    for (step, count) in steps {
        let step = serde_json::to_value(step)?;
        shares.push(format!("{} {:.1}%", step.as_str().unwrap_or_default(), 100.0 * *count as f64 / total));
    }
    if !shares.is_empty() {
        output.text(format_args!("  settled by: {}", shares.join(", ")));
    }
    Ok(())
}
