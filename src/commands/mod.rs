//! One module for each command, with its `Args` and its `run`.

mod check;
mod completions;
mod validate;

use clap::Subcommand;

use crate::output::{Exit, Output};

#[derive(Subcommand)]
pub enum Command {
    Check(check::Args),
    Validate(validate::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(self, output: &mut Output) -> anyhow::Result<Exit> {
        match self {
            Command::Validate(args) => validate::run(args, output),
            Command::Check(args) => check::run(args, output),
            Command::Completions(args) => completions::run(args, output),
        }
    }
}
