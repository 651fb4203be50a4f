use serde_json::json;
use waveproof_passes::PASSES;

use crate::output::{Exit, Output};

/// List the built-in passes and their seeded faults
#[derive(clap::Args)]
#[command(after_help = "\
Each fault is listed with a CPU on which it shows.

Example:
  waveproof fuzz --pass builtin:shrink+ignores-clamp --mcpu gfx900 --count 20000")]
pub struct Args {}

pub fn run(_: Args, output: &mut Output) -> anyhow::Result<Exit> {
    let bold = anstyle::Style::new().bold();
    let width = PASSES.iter().flat_map(|pass| pass.faults).map(|fault| fault.name.len()).max().unwrap_or(0);
    for pass in PASSES {
        output.text(format_args!("{bold}builtin:{}{bold:#} {}", pass.name, pass.about));
        let mut faults = Vec::new();
        for fault in pass.faults {
            output.text(format_args!("  +{:width$}  {:7}  {}", fault.name, fault.mcpu, fault.about));
            faults.push(json!({ "name": fault.name, "mcpu": fault.mcpu, "about": fault.about }));
        }
        output.object(&json!({ "name": pass.name, "about": pass.about, "faults": faults }));
    }
    Ok(Exit::Accepted)
}
