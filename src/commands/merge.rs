use std::path::PathBuf;

use waveproof_harness::campaign::merge;

use crate::findings::{KnownArgs, conclude};
use crate::output::{Exit, Output};

/// Join the shards of a campaign into the folder that one run would have made
#[derive(clap::Args)]
#[command(after_help = "Example:\n  waveproof merge shard-1 shard-2 shard-3 shard-4 --out all")]
pub struct Args {
    /// The folders that `fuzz --shard` wrote
    #[arg(required = true, value_name = "SHARD")]
    shards: Vec<PathBuf>,
    /// A new folder for the result
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    known: KnownArgs,
}

pub fn run(args: Args, output: &mut Output) -> anyhow::Result<Exit> {
    let known = args.known.ids()?;
    let merged = merge(&args.shards, &args.out)?;
    merged.ledger.warnings.iter().for_each(|warning| output.note(format_args!("warning: {warning}")));
    if merged.missing_chunks > 0 {
        output.note(format_args!(
            "warning: missing chunks that no shard has: {}. Is a shard missing or unfinished?",
            merged.missing_chunks
        ));
    }
    let exit = conclude(&merged.ledger, &args.out, &known, output)?;
    output.summary.extra.insert("missing_chunks".to_owned(), merged.missing_chunks.into());
    Ok(exit)
}
