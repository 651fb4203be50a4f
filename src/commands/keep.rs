use std::path::PathBuf;

use anyhow::{Result, ensure};
use waveproof_harness::corpus::Entry;
use waveproof_harness::finding::slug;
use waveproof_harness::report::releases;

use crate::args::ToolArgs;
use crate::findings::{CompareArgs, ReachArgs, record};
use crate::output::{Exit, Output};

/// Put a finding into a corpus, with the verdict to expect from each llc
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  waveproof keep out/findings/ID --name add-drops-clamp --title 'A shrunk add loses its clamp' --compare llc-19
  waveproof keep corpus/findings/add-drops-clamp --llc llc-23     # adds a release")]
pub struct Args {
    /// A finding's folder, as `fuzz` or `reduce --out` wrote it
    finding: PathBuf,
    /// Its name in the corpus [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    /// The cause, in one line
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The corpus
    #[arg(long, value_name = "DIR", default_value = "corpus")]
    corpus: PathBuf,
    #[command(flatten)]
    reach: ReachArgs,
    #[command(flatten)]
    compare: CompareArgs,
    #[command(flatten)]
    tools: ToolArgs,
}

pub fn run(args: Args, output: &mut Output) -> Result<Exit> {
    let mut entry = Entry::load(&args.finding)?;
    let name = args.name.unwrap_or_else(|| entry.name());
    ensure!(
        slug(&name) == name,
        "a name is words of letters, digits and `_` with `-` between them, such as {}",
        slug(&name)
    );
    if !entry.finding.record.releases.is_empty() {
        let llcs = [vec![args.tools.llc()?], args.compare.llcs(&args.tools)?].concat();
        entry.refresh(&llcs, &args.tools.prover_options()?)?;
    }
    args.reach.attach(vec![&mut entry.finding], &args.tools)?;
    entry.finding.record.title = args.title.or(entry.finding.record.title);
    let entry = entry.keep(&args.corpus, &name)?;
    output.count(&record(&entry, entry.finding.record.outcome.clone())?);
    output.text(
        format!("Kept as {}. {}", entry.folder.display(), releases(&entry.finding).unwrap_or_default()).trim_end(),
    );
    Ok(Exit::Accepted)
}
