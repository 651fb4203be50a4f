//! What a proof costs, against what `llc` needs for the same functions.
//!
//! Each side is a real process, so that start-up, reading and printing count. Times are CPU times, children included,
//! except where two jobs are compared with one.

mod large;
mod pairs;
mod shapes;
mod usage;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::Serialize;
use tempfile::TempDir;
use usage::Usage;
use waveproof_isa::target::Target;
use waveproof_mir::module_text;
use waveproof_refine::Step;

use crate::campaign::{Campaign, Run, Settings, read_ledger};
use crate::store::At;
use crate::trial::Error;
use waveproof_driver::judge::{Judge, Transformed};
use waveproof_driver::llc::Llc;

const CPU: &str = "gfx900";
const SHRINK: &str = "si-shrink-instructions";
const FOLD: &str = "si-fold-operands";
const BATCH: usize = 500;
/// The exit status of `check` when a pair gets no verdict.
const UNDECIDED: i32 = 3;

/// One measurement.
#[derive(Clone, Debug, Serialize)]
pub struct Figure {
    pub name: String,
    pub ratio: f64,
    /// What the ratio should be, such as `at most 3`.
    pub goal: &'static str,
    /// The two sides.
    pub detail: String,
    /// How many proofs and refutations each step of the prover settled.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub steps: BTreeMap<Step, u64>,
}

fn figure(name: impl Into<String>, [ours, base]: [f64; 2], unit: &str, goal: &'static str) -> Figure {
    let detail = format!("{ours:.3} against {base:.3} {unit}");
    Figure { name: name.into(), ratio: ours / base, goal, detail, steps: BTreeMap::new() }
}

fn target() -> Result<Target, Error> {
    Target::new("amdgcn-amd-amdhsa", Some(CPU), "").map_err(|error| Error::Usage(error.to_string()))
}

impl Figure {
    fn noting(mut self, check: Usage) -> Figure {
        if check.exit == Some(UNDECIDED) {
            self.detail += "; some stayed undecided";
        }
        self
    }
}

pub struct Bench {
    waveproof: PathBuf,
    llc: Llc,
    count: u64,
    scratch: TempDir,
}

impl Bench {
    /// `waveproof` is the program to measure, and `count` the number of functions in each measurement.
    pub fn new(waveproof: PathBuf, llc: Llc, count: u64) -> Result<Bench, Error> {
        Ok(Bench { waveproof, llc, count, scratch: TempDir::new().at(&std::env::temp_dir())? })
    }

    /// Campaigns without reduction, against `llc` alone on their functions.
    pub fn campaigns(&self) -> Result<Vec<Figure>, Error> {
        [SHRINK, FOLD].into_iter().map(|pass| self.campaign(pass, pass, "at most 2.5")).collect()
    }

    /// A campaign on a built-in pass, against `llc` alone running its counterpart on the same functions.
    pub fn builtin(&self) -> Result<Vec<Figure>, Error> {
        Ok(vec![self.campaign("builtin:shrink", SHRINK, "at most 1")?])
    }

    /// `check` on pairs of 12-instruction integer functions, against `llc` running a pass on the first of each pair.
    pub fn check(&self) -> Result<Vec<Figure>, Error> {
        let batches = (self.count as usize).div_ceil(BATCH);
        let ours = self.check_pairs(batches * BATCH, 12)?;
        let [batch, _] = pairs::pairs(BATCH, 12);
        let base = (0..batches).map(|_| self.llc_alone(SHRINK, &batch)).sum::<Result<f64, _>>()?;
        let each = [ours.cpu, base].map(|seconds| 1e3 * seconds / (batches * BATCH) as f64);
        Ok(vec![figure("check, 12 instructions", each, "ms a function", "at most 1").noting(ours)])
    }

    /// `check` on ten times the functions, and on functions ten times as long.
    pub fn scaling(&self) -> Result<Vec<Figure>, Error> {
        let count = (self.count as usize).div_ceil(10);
        let sizes = [
            ("instructions", [(count.div_ceil(50), 2000), (count.div_ceil(50), 200)]),
            ("functions", [(10 * count, 12), (count, 12)]),
        ];
        let mut figures = Vec::new();
        for (what, [large, small]) in sizes {
            let (small, large) = (self.check_pairs(small.0, small.1)?, self.check_pairs(large.0, large.1)?);
            figures.push(
                figure(format!("ten times the {what}, time"), [large.cpu, small.cpu], "s", "at most 12").noting(large),
            );
            figures.push(figure(
                format!("ten times the {what}, memory"),
                [large.memory, small.memory],
                "MB",
                "at most 12",
            ));
        }
        Ok(figures)
    }

    /// The throughput of two jobs against one, by the wall clock. It needs two idle cores.
    pub fn jobs(&self) -> Result<Vec<Figure>, Error> {
        let count = 4 * self.count;
        let rate = |jobs| Ok::<_, Error>(count as f64 / self.fuzz(SHRINK, count, jobs, self.folder()?.path())?.wall);
        Ok(vec![figure("two jobs", [rate(2)?, rate(1)?], "functions a second", "at least 1.8")])
    }

    /// The resident memory of a campaign over all passes, in the last quarter of `time` against the second.
    pub fn memory(&self, time: Duration, jobs: usize) -> Result<Vec<Figure>, Error> {
        let (out, mut peaks) = (self.folder()?, [0.0f64; 4]);
        let run = Run { time: Some(time), jobs, out: Some(out.path()), ..Run::default() };
        let ledger = self.plan(Settings::default())?.run(run, |ledger| {
            let quarter = &mut peaks[((4.0 * ledger.seconds / time.as_secs_f64()) as usize).min(3)];
            *quarter = quarter.max(usage::resident().unwrap_or(f64::NAN));
        })?;
        if peaks.contains(&0.0) {
            return Err(Error::Usage("no chunk ended in some quarter of the run; give a longer --time".to_owned()));
        }
        let mut figure = figure("memory, late against early", [peaks[3], peaks[1]], "MB", "about 1");
        let (functions, findings) = (ledger.total().functions(), ledger.groups.len());
        figure.detail =
            format!("peaks by quarter {peaks:.0?} MB, without llc; {functions} functions, {findings} findings");
        Ok(vec![Figure { steps: ledger.total().steps, ..figure }])
    }

    fn plan(&self, settings: Settings) -> Result<Campaign, Error> {
        Campaign::new(settings, |pass, target| {
            Ok(Judge::new(&pass.parse().map_err(Error::Usage)?, target, || Ok(self.llc.clone()))?)
        })
    }

    fn folder(&self) -> Result<TempDir, Error> {
        Ok(TempDir::new_in(&self.scratch).at(self.scratch.path())?)
    }

    fn campaign(&self, pass: &str, llc_pass: &str, goal: &'static str) -> Result<Figure, Error> {
        let out = self.folder()?;
        let ours = self.fuzz(pass, self.count, 1, out.path())?.cpu;
        let settings =
            Settings { pass: Some(pass.into()), mcpu: Some(CPU.into()), reduce: false, ..Settings::default() };
        let mut times = Vec::new();
        // A function that stops `llc` would take the rest of its batch along.
        let llc = Judge::new(&llc_pass.parse().map_err(Error::Usage)?, &target()?, || Ok(self.llc.clone()))?;
        self.plan(settings)?.inputs(self.count, &mut |batch, results| {
            let under_llc = (pass != llc_pass).then(|| llc.transform(batch, 0).ok()).flatten();
            let results = under_llc.as_deref().unwrap_or(results);
            let is_sound = |result: &Transformed| matches!(result, Transformed::Unchanged | Transformed::Changed(_));
            let sound = batch.iter().zip(results).filter(|(_, result)| is_sound(result)).map(|(function, _)| function);
            times.push(self.llc_alone(llc_pass, &module_text(None, sound)));
        })?;
        let base: f64 = times.into_iter().sum::<Result<_, _>>()?;
        let each = [ours, base].map(|seconds| 1e3 * seconds / self.count as f64);
        let steps = read_ledger(out.path())?.total().steps;
        Ok(Figure { steps, ..figure(format!("fuzz {pass}"), each, "ms a function", goal) })
    }

    fn fuzz(&self, pass: &str, count: u64, jobs: u32, out: &Path) -> Result<Usage, Error> {
        let mut command = Command::new(&self.waveproof);
        command.args(["fuzz", "--no-reduce", "--pass", pass, "--mcpu", CPU]);
        command.args([format!("--count={count}"), format!("--jobs={jobs}")]).arg("--out").arg(out);
        self.measure(command.arg("--llc").arg(self.llc.path()), &[0, 1])
    }

    fn check_pairs(&self, count: usize, length: usize) -> Result<Usage, Error> {
        let paths = ["before.mir", "after.mir"].map(|name| self.scratch.path().join(name));
        for (path, text) in paths.iter().zip(pairs::pairs(count, length)) {
            fs::write(path, text).at(path)?;
        }
        self.measure(
            Command::new(&self.waveproof).args(["check", "--jobs=1", "--mcpu", CPU]).args(paths),
            &[0, UNDECIDED],
        )
    }

    fn llc_alone(&self, pass: &str, batch: &str) -> Result<f64, Error> {
        let path = self.scratch.path().join("batch.mir");
        fs::write(&path, batch).at(&path)?;
        let flags = ["-mtriple=amdgcn-amd-amdhsa".to_owned(), format!("-mcpu={CPU}"), format!("-run-pass={pass}")];
        Ok(self.measure(Command::new(self.llc.path()).args(flags).args(["-o", "-"]).arg(path), &[0])?.cpu)
    }

    /// A run that ends with another status than `expected` did not do the work, so its time says nothing.
    fn measure(&self, command: &mut Command, expected: &[i32]) -> Result<Usage, Error> {
        let path = self.scratch.path().join("output");
        let usage = usage::measure(command.stdout(Stdio::from(File::create(&path).at(&path)?))).at(&path)?;
        match usage.exit {
            Some(exit) if expected.contains(&exit) => Ok(usage),
            Some(exit) => Err(Error::Usage(format!("{command:?} ended with status {exit}"))),
            None => Err(Error::Usage(format!("{command:?} was killed"))),
        }
    }
}
