//! Flags that several commands share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use waveproof_driver::files::own_triple;
use waveproof_driver::llc::{Llc, LlcError};
use waveproof_driver::trace::Compile;
use waveproof_driver::validate::{CompileRun, first_compile};
use waveproof_isa::target::Target;
use waveproof_mir::Source;
use waveproof_search::Options;

#[derive(Args, Clone)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// The GPU, such as gfx900 or gfx1100; `generic` is llc's default
    #[arg(long, value_name = "CPU")]
    pub mcpu: Option<String>,
    /// Target features, such as +wavefrontsize64
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true, value_delimiter = ',')]
    pub mattr: Vec<String>,
    /// The target triple [default: amdgcn-amd-amdhsa]
    #[arg(long, value_name = "TRIPLE")]
    pub mtriple: Option<String>,
}

impl TargetArgs {
    /// Without `--mtriple`, the module's own triple counts.
    pub fn or_triple_of(&self, ir: &str) -> TargetArgs {
        TargetArgs { mtriple: self.mtriple.clone().or(own_triple(ir).map(str::to_owned)), ..self.clone() }
    }

    /// Without `--mcpu`, the CPU that the triple names or else `llc`'s default.
    pub fn target(&self) -> Result<Target> {
        Ok(Target::new(
            self.mtriple.as_deref().unwrap_or("amdgcn-amd-amdhsa"),
            self.mcpu.as_deref(),
            &self.mattr.join(","),
        )?)
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Tools and limits")]
pub struct ToolArgs {
    /// The llc to test [default: the newest on PATH]
    #[arg(long, value_name = "PATH")]
    pub llc: Option<PathBuf>,
    /// The longest that one solver query, or llc on one function, may take [default: 10s, and 2m before llc is said to hang]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// The work that the solver may do on one query; unlike time, it gives the same verdict on every run
    #[arg(long, value_name = "N", default_value_t = Options::default().resource_limit)]
    pub resource_limit: u32,
    /// How many times a loop's body may run
    #[arg(long, value_name = "N", default_value_t = Options::default().loop_bound)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1024))]
    pub loop_bound: u32,
    /// Write each solver query to this folder as SMT-LIB
    #[arg(long, value_name = "DIR")]
    pub emit_smt: Option<PathBuf>,
}

impl ToolArgs {
    pub fn llc(&self) -> Result<Llc, LlcError> {
        self.llc_at(self.llc.as_deref())
    }

    /// Another `llc`, with the same limits.
    pub fn llc_at(&self, path: Option<&Path>) -> Result<Llc, LlcError> {
        Ok(self.timeout.into_iter().fold(Llc::find(path)?, Llc::with_timeout))
    }

    pub fn prover_options(&self) -> Result<Options> {
        if let Some(folder) = &self.emit_smt {
            std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        let mut options = Options::default();
        options.timeout = self.timeout.unwrap_or(options.timeout);
        options.resource_limit = self.resource_limit;
        options.loop_bound = self.loop_bound;
        options.emit_smt.clone_from(&self.emit_smt);
        Ok(options)
    }
}

/// A module of LLVM IR, and how to compile it.
#[derive(Args)]
pub struct CompileArgs {
    /// A module of LLVM IR, as text or bitcode
    #[arg(value_name = "FILE.ll", value_parser = input())]
    file: PathBuf,
    /// Further flags for llc
    #[arg(last = true, value_name = "LLC-FLAG")]
    flags: Vec<String>,
    /// Check only this function; may be repeated
    #[arg(long, value_name = "NAME")]
    pub function: Vec<String>,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    pub tools: ToolArgs,
}

impl CompileArgs {
    pub fn read(&self) -> Result<IrInput> {
        let llc = self.tools.llc()?;
        let ir = llc.read_ir(&self.file)?;
        let TargetArgs { mcpu, mattr, mtriple } = &self.target;
        let is_unsaid = mcpu.is_none() && mtriple.is_none() && mattr.is_empty() && self.flags.is_empty();
        let run = first_compile(&ir, &llc).filter(|_| is_unsaid);
        let mut input = IrInput::new(&self.file, ir, llc, &self.target, &self.flags)?;
        if let Some(CompileRun { target, flags }) = run {
            (input.target, input.flags) = (target, flags);
        }
        Ok(input)
    }
}

/// All that a [`Compile`] borrows.
pub struct IrInput {
    file: String,
    ir: String,
    llc: Llc,
    target: Target,
    flags: Vec<String>,
}

impl IrInput {
    pub fn new(path: &Path, ir: String, llc: Llc, target: &TargetArgs, flags: &[String]) -> Result<IrInput> {
        let file = path.to_string_lossy().into_owned();
        if ir.lines().any(|line| line.starts_with("body:") && line.contains('|')) {
            bail!("{file}: this is MIR, not LLVM IR; `waveproof validate` takes MIR");
        } else if Source::defined_in(&ir).is_empty() {
            bail!("{file}: no function of LLVM IR is defined in it");
        }
        Ok(IrInput { target: target.or_triple_of(&ir).target()?, file, ir, llc, flags: flags.to_vec() })
    }

    pub fn compile(&self) -> Compile<'_> {
        Compile { llc: &self.llc, target: &self.target, flags: &self.flags, file: &self.file, ir: &self.ir }
    }
}

/// Reads the path of an input file, where `-` is standard input.
pub fn input() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(|path| if path == Path::new("-") { "/dev/stdin".into() } else { path })
}

/// Reads `90s`, `5m` or `1h30m`. A bare number counts seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let duration = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string())?,
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string())?,
    };
    let sensible = Duration::from_millis(1)..=Duration::from_secs(365 * 24 * 3600);
    if sensible.contains(&duration) { Ok(duration) } else { Err("expected between 1ms and a year".to_owned()) }
}
