use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;
use crate::output::{Exit, Output};

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  waveproof completions bash > ~/.local/share/bash-completion/completions/waveproof")]
pub struct Args {
    shell: Shell,
}

pub fn run(args: Args, output: &mut Output) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "waveproof", &mut script);
    let script = String::from_utf8(script)?;
    output.text(script.trim_end());
    output.object(&serde_json::json!({ "script": script }));
    Ok(Exit::Accepted)
}
