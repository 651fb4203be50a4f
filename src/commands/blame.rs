use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde_json::json;
use waveproof_driver::blame::{Blame, Blamed, Scope};
use waveproof_driver::explain::explain;
use waveproof_driver::record::Record;
use waveproof_mir::module_text;
use waveproof_refine::Verdict;

use crate::args::CompileArgs;
use crate::output::{Exit, Output, verdict_style};
use crate::tables::Tables;

/// Compile LLVM IR, check each step that changes a function, and name the first one at fault
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  waveproof blame kernel.ll --mcpu gfx803
  waveproof blame kernel.ll --mcpu gfx1100 --llc build/bin/llc -- -O3 -global-isel
  waveproof blame kernel.ll --mcpu gfx942 --function gemm --pass si-fold-operands --save steps")]
pub struct Args {
    #[command(flatten)]
    compile: CompileArgs,
    /// Check only these passes
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    pass: Vec<String>,
    /// Write each checked step to this folder, as a pair of MIR files that `check` reads
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// List the passes that are proved, too
    #[arg(long, short)]
    verbose: bool,
}

pub fn run(args: Args, output: &mut Output) -> Result<Exit> {
    let (input, options) = (args.compile.read()?, args.compile.tools.prover_options()?);
    let compile = input.compile();
    let blame = Blame::new(&compile, Scope { functions: &args.compile.function, passes: &args.pass })?;

    let functions = blame.functions();
    let (mut tables, mut guilty, mut runs) = (Tables::default(), Vec::<Record>::new(), 0);
    // A few functions at a time, since each holds its MIR at every step.
    let chunks = functions.chunks(4 * rayon::current_num_threads());
    let checked = chunks.flat_map(|names| names.par_iter().map(|name| blame.check(name, &options)).collect::<Vec<_>>());
    for (index, mut steps) in checked.enumerate() {
        for step in &mut steps {
            args.save.iter().try_for_each(|folder| save(folder, index, step))?;
            show(step, args.verbose, output);
            runs += u64::from(step.record.pass.is_some());
            tables.add_step(&step.record, step.run.as_ref().map(|run| run.position));
        }
        guilty.extend(steps.into_iter().map(|step| step.record).find(|record| record.outcome.verdict.is_alarm()));
    }
    tables.print(output);
    let plural = |count| if count == 1 { "" } else { "s" };
    let count = functions.len() as u64;
    let exit = output.totals_of(&format!("{count} function{}, {runs} pass run{}", plural(count), plural(runs)));
    output.summary.functions = count;
    output.summary.extra.insert("pass_runs".into(), runs.into());
    name_the_guilty(&guilty, output);
    Ok(exit)
}

fn show(Blamed { record, pair, .. }: &Blamed, verbose: bool, output: &mut Output) {
    let verdict = record.outcome.verdict;
    output.count(record);
    if verbose || !verdict.is_accepted() {
        let alarm = pair.as_ref().filter(|_| verdict.is_alarm());
        let explanation = alarm.map(|pair| explain(&pair.before, Some(&pair.after), &record.outcome, true));
        output.show(record, explanation.as_deref());
    }
}

/// Writes the pair of a step of the `index`th function, and adds the two paths to its record.
fn save(folder: &Path, index: usize, step: &mut Blamed) -> Result<()> {
    let (Some(run), Some(pair)) = (&step.run, &step.pair) else { return Ok(()) };
    let is_safe = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    let safe = |name: &str| name.chars().filter(is_safe).take(80).collect::<String>();
    let folder = folder.join(format!("{index}-{}", safe(&step.record.function)));
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for (side, function) in [("before", &pair.before), ("after", &pair.after)] {
        let path = folder.join(format!("{:03}-{}.{side}.mir", run.position, safe(&run.pass)));
        let text = module_text(pair.ir.as_deref(), [&**function].into_iter());
        std::fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        step.record.extra.insert(format!("{side}_file"), path.to_string_lossy().into());
    }
    Ok(())
}

fn name_the_guilty(guilty: &[Record], output: &mut Output) {
    let style = verdict_style(Verdict::Refuted);
    for Record { function, pass, extra, outcome, .. } in guilty {
        let (function, pass) = (function.escape_debug(), pass.as_deref().unwrap_or_default());
        let input = match (extra.get("before_file").and_then(|path| path.as_str()), extra.get("instance")) {
            (Some(path), _) => format!("; its input is {path}"),
            (None, Some(instance)) => format!("; its input is at -stop-before={pass},{instance}"),
            (None, None) => String::new(),
        };
        let verdict = outcome.verdict.name();
        output.text(format_args!("{function}: {style}{pass}{style:#} is the first pass {verdict}{input}"));
    }
    if guilty.is_empty() {
        output.text("No pass is shown to be at fault.");
    }
    let named = |record: &Record| json!({ "function": record.function, "pass": record.pass, "instance": record.extra.get("instance") });
    output.summary.extra.insert("blamed".into(), guilty.iter().map(named).collect());
}
