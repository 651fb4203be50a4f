use waveproof_driver::judge::PassSpec;
use waveproof_generate::ir::{self, syntax};
use waveproof_generate::{Generator, Profile};
use waveproof_harness::campaign::{CHUNK, IR_CHUNK, chunk_seed};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, ir_document, module_text};

use crate::args::TargetArgs;
use crate::output::{Exit, Output};

/// Print random MIR or LLVM IR functions from the generators that `fuzz` uses
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  waveproof gen --pass si-fold-operands --mcpu gfx900 --seed 1 --count 500 > in.mir
  waveproof gen --ir --mcpu gfx1100 --count 100 > in.ll")]
pub struct Args {
    /// The pass whose idioms to use: an llc pass name or list, or builtin:NAME
    #[arg(long, value_name = "PASS", required_unless_present = "ir")]
    pass: Option<PassSpec>,
    /// Print LLVM IR
    #[arg(long, conflicts_with = "pass")]
    ir: bool,
    /// The same seed gives the same functions
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many functions to print
    #[arg(long, value_name = "N", default_value_t = 10)]
    count: u64,
    /// The major release of the llc that is to read them [default: the newest known]
    #[arg(long, value_name = "N")]
    release: Option<u32>,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, output: &mut Output) -> anyhow::Result<Exit> {
    let target = args.target.target()?;
    let target = args.release.map_or(target.clone(), |release| target.with_release(release));
    match &args.pass {
        Some(pass) => print_mir(&args, &Profile::for_pass(&pass.to_string()), &target, output),
        None => print_ir(&args, &target, output),
    }
    output.summary.functions = args.count;
    Ok(Exit::Accepted)
}

/// The seed and the names of each run of `length` functions. As in a campaign, each run favours twists of its own.
fn chunks(args: &Args, length: u64) -> impl Iterator<Item = (u64, impl Iterator<Item = String>)> {
    (0..args.count).step_by(length as usize).map(move |first| {
        let indices = first..args.count.min(first.saturating_add(length));
        (chunk_seed(args.seed, first / length), indices.map(|index| format!("f{}", index + 1)))
    })
}

fn print_mir(args: &Args, profile: &Profile, target: &Target, output: &mut Output) {
    let functions = || {
        chunks(args, CHUNK).flat_map(|(seed, names)| {
            let mut generator = Generator::new(profile, target, seed);
            names.map(move |name| generator.next(&name).0)
        })
    };
    // A file has one IR document, ahead of all functions. A profile gives attributes to all of them or to none.
    if functions().take(20).any(|function| function.ir.is_some()) && !output.json {
        let header = |function: Function| Function { name: function.name, ir: function.ir, ..Function::default() };
        output.text(ir_document(None, functions().map(header).collect::<Vec<_>>().iter()).trim_end());
    }
    for function in functions() {
        output.text(function.to_string().trim_end());
        let text = module_text(None, std::iter::once(&function));
        output.object(&serde_json::json!({ "function": function.name, "mir": text }));
    }
}

fn print_ir(args: &Args, target: &Target, output: &mut Output) {
    let mut declarations = std::collections::BTreeSet::new();
    for (seed, names) in chunks(args, IR_CHUNK) {
        let mut generator = ir::Generator::new(target, seed);
        for function in names.map(|name| generator.next(&name).0) {
            output.text(&function);
            let text = syntax::module_text(std::iter::once(&function));
            declarations.extend(text.lines().filter(|line| line.starts_with("declare ")).map(str::to_owned));
            output.object(&serde_json::json!({ "function": function.name, "ir": text }));
        }
    }
    declarations.iter().for_each(|line| output.text(line));
}
