use anyhow::{Result, bail};
use waveproof_driver::explain::explain_compile;
use waveproof_driver::prove::{Proof, Proved, Steps};

use crate::args::CompileArgs;
use crate::output::{Exit, Output};

/// Compile LLVM IR, and give each function one verdict from the IR to the last machine pass
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  waveproof prove kernel.ll --mcpu gfx942
  waveproof prove kernel.bc --mcpu gfx1100 --llc build/bin/llc -- -O0 -global-isel")]
pub struct Args {
    #[command(flatten)]
    compile: CompileArgs,
    /// Compare the IR with the finished code only, and follow no step of the compile
    #[arg(long)]
    no_steps: bool,
}

pub fn run(args: Args, output: &mut Output) -> Result<Exit> {
    let (input, options) = (args.compile.read()?, args.compile.tools.prover_options()?);
    let (compile, wanted) = (input.compile(), &args.compile.function);
    let proof = Proof::new(&compile)?;
    let mut functions = proof.functions();
    if let Some(name) = wanted.iter().find(|name| !functions.contains(name)) {
        bail!("{}: no function `{name}` is compiled", compile.file);
    }
    functions.retain(|name| wanted.is_empty() || wanted.contains(name));
    let steps = if args.no_steps { Steps::Never } else { Steps::WithoutProof };
    let progress = output.progress(functions.len() as u64);
    proof.check_all(&functions, &options, steps, &|| progress.inc(1)).iter().for_each(|proved| show(proved, output));
    Ok(output.totals())
}

fn show(proved: &Proved, output: &mut Output) {
    let explanation = (proved.record.outcome.verdict.is_alarm() && !output.json).then(|| explain_compile(proved, true));
    output.record(&proved.record, explanation.as_deref());
    for step in proved.record.extra.get("open").and_then(|open| open.as_array()).into_iter().flatten() {
        let [pass, verdict, reason] = ["pass", "verdict", "reason"].map(|key| step[key].as_str().unwrap_or_default());
        let place = step["instruction"].as_str().map_or(String::new(), |instr| format!(", at `{}`", instr.trim()));
        output.text(format_args!("  open: {pass}: {verdict}: {reason}{place}"));
    }
}
