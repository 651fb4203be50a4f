//! One module for each command, with its `Args` and its `run`.

mod blame;
mod check;
mod completions;
mod stand_in;
mod validate;

use clap::Subcommand;

use crate::output::{Exit, Output};

#[derive(Subcommand)]
pub enum Command {
    Check(check::Args),
    Validate(validate::Args),
    Blame(blame::Args),
    Llc(stand_in::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(self, output: &mut Output) -> anyhow::Result<Exit> {
        match self {
            Command::Validate(args) => validate::run(args, output),
            Command::Blame(args) => blame::run(args, output),
            Command::Llc(args) => stand_in::run(args, output),
            Command::Check(args) => check::run(args, output),
            Command::Completions(args) => completions::run(args, output),
        }
    }
}
