//! One module for each command, with its `Args` and its `run`.

mod bench;
mod blame;
mod check;
mod completions;
mod fuzz;
mod generate;
mod keep;
mod merge;
mod opcodes;
mod passes;
mod prove;
mod reduce;
mod replay;
mod report;
mod run;
mod stand_in;
mod validate;
mod verify;

use clap::Subcommand;

use crate::output::{Exit, Output};

#[derive(Subcommand)]
pub enum Command {
    Prove(prove::Args),
    Check(check::Args),
    Validate(validate::Args),
    Gen(generate::Args),
    Blame(blame::Args),
    Verify(verify::Args),
    Opcodes(opcodes::Args),
    Llc(stand_in::Args),
    Fuzz(fuzz::Args),
    Reduce(reduce::Args),
    Replay(replay::Args),
    Keep(keep::Args),
    Merge(merge::Args),
    Report(report::Args),
    Run(run::Args),
    Bench(bench::Args),
    Passes(passes::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(self, output: &mut Output) -> anyhow::Result<Exit> {
        match self {
            Command::Prove(args) => prove::run(args, output),
            Command::Validate(args) => validate::run(args, output),
            Command::Gen(args) => generate::run(args, output),
            Command::Blame(args) => blame::run(args, output),
            Command::Llc(args) => stand_in::run(args, output),
            Command::Check(args) => check::run(args, output),
            Command::Verify(args) => verify::run(args, output),
            Command::Opcodes(args) => opcodes::run(args, output),
            Command::Fuzz(args) => fuzz::run(args, output),
            Command::Reduce(args) => reduce::run(args, output),
            Command::Replay(args) => replay::run(args, output),
            Command::Keep(args) => keep::run(args, output),
            Command::Merge(args) => merge::run(args, output),
            Command::Report(args) => report::run(args, output),
            Command::Run(args) => run::run(args, output),
            Command::Bench(args) => bench::run(args, output),
            Command::Passes(args) => passes::run(args, output),
            Command::Completions(args) => completions::run(args, output),
        }
    }
}
