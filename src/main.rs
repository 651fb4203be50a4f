//! The `waveproof` command: arguments and printing. The work is done in the inner crates.

mod args;
mod commands;
mod findings;
mod output;
mod tables;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::output::Output;

/// It also serves Z3, which makes and drops megabytes for each query.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Symbolic terms of long functions are deep, and are walked recursively.
const STACK_BYTES: usize = 32 << 20;

const AFTER_HELP: &str = "\
Examples:
  waveproof prove kernel.ll --mcpu gfx942
  waveproof fuzz --pass si-fold-operands --mcpu gfx900 --time 60s
  waveproof check before.mir after.mir --mcpu gfx1100
  waveproof validate llvm/test/CodeGen/AMDGPU --llc build/bin/llc
  waveproof blame kernel.ll --mcpu gfx803

Exit status:
  0  every function is proved, bounded or unchanged
  1  some function is refuted, invalid or crashed
  2  bad usage or unreadable input
  3  some function is vacuous, unsupported or unknown";

/// Finds miscompiles in LLVM's AMDGPU back end, without a GPU.
#[derive(Parser)]
#[command(name = "waveproof", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON Lines: one object for each result, then a summary
    #[arg(long, global = true, help_heading = "Common options")]
    json: bool,
    /// Threads and llc processes to run at once [default: one for each core]
    #[arg(long, short, global = true, value_name = "N", help_heading = "Common options")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=4096))]
    jobs: Option<u16>,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut output = Output::new(cli.json);
    let leaves_threads = matches!(cli.command, Command::Fuzz(_));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cli.jobs.unwrap_or(0).into()).stack_size(STACK_BYTES);
    let result = pool.build_global().map_err(|error| anyhow::anyhow!("cannot start threads: {error}")).and_then(|()| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        std::thread::scope(|scope| {
            let command = thread.spawn_scoped(scope, || cli.command.run(&mut output))?;
            command.join().unwrap_or_else(|_| Err(anyhow::anyhow!("internal error; please report it with its input")))
        })
    });
    let exit = output.close(result);
    if leaves_threads {
        // A stopped campaign may still be inside Z3, whose destructors must not run under it.
        let _ = std::io::stdout().flush();
        signal_hook::low_level::exit(exit as i32);
    }
    exit.into()
}
