use waveproof_driver::judge::PassSpec;
use waveproof_generate::{Generator, Profile};
use waveproof_harness::campaign::chunk_seed;
use waveproof_mir::module_text;

use crate::args::TargetArgs;
use crate::output::{Exit, Output};

/// As in a campaign, each run of this many functions favours idioms and twists of its own.
const SWARM: u64 = 1000;

/// Print random MIR functions from the generator that `fuzz` uses
#[derive(clap::Args)]
#[command(after_help = "Example:\n  waveproof gen --pass si-fold-operands --mcpu gfx900 --seed 1 --count 500 > in.mir")]
pub struct Args {
    /// The pass whose idioms to use: an llc pass name or list, or builtin:NAME
    #[arg(long, value_name = "PASS")]
    pass: PassSpec,
    /// The same seed gives the same functions
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many functions to print
    #[arg(long, value_name = "N", default_value_t = 10)]
    count: u64,
    /// The major release of the llc that is to read them [default: the newest known]
    #[arg(long, value_name = "N")]
    release: Option<u32>,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, output: &mut Output) -> anyhow::Result<Exit> {
    let target = args.target.target()?;
    let target = args.release.map_or(target.clone(), |release| target.with_release(release));
    let profile = Profile::for_pass(&args.pass.to_string());
    for first in (0..args.count).step_by(SWARM as usize) {
        let mut generator = Generator::new(&profile, &target, chunk_seed(args.seed, first / SWARM));
        for index in first..args.count.min(first.saturating_add(SWARM)) {
            let (function, _) = generator.next(&format!("f{}", index + 1));
            let text = module_text(None, std::iter::once(&function));
            output.text(text.trim_end());
            output.object(&serde_json::json!({ "function": function.name, "mir": text }));
            output.summary.functions += 1;
        }
    }
    Ok(Exit::Accepted)
}
