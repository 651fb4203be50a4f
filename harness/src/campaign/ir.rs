//! The chunks of a campaign on IR: generate, compile, prove, and blame and reduce what looks new.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use waveproof_driver::llc::{Llc, LlcError};
use waveproof_generate::ir::syntax::{self, Function};
use waveproof_generate::ir::{Generator, Recipe};
use waveproof_isa::target::Target;
use waveproof_refine::{Outcome, Reliance, Verdict};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::ledger::{Entry, Sighting, Tally};
use super::plan::{Chunk, Subject};
use super::work::Claims;
use crate::ir::{Failure, Trial};
use crate::store::{At, StoreError};
use crate::trial::Error;
use waveproof_search::Options;

/// One of each generation, and those that have operations of their own.
const CPUS: [&str; 9] = ["gfx900", "gfx1100", "gfx950", "gfx1030", "gfx803", "gfx1200", "gfx90a", "gfx700", "gfx1250"];
/// Whether GlobalISel selects, and the level. The default compile comes round most often.
const PIPELINES: [(bool, &str); 8] = [
    (false, "-O2"),
    (true, "-O2"),
    (false, "-O3"),
    (false, "-O0"),
    (false, "-O2"),
    (true, "-O3"),
    (false, "-O1"),
    (true, "-O0"),
];
/// What GlobalISel cannot select yet is no finding.
const GLOBAL_ISEL: [&str; 2] = ["-global-isel", "-global-isel-abort=2"];
/// A compile that hangs may take all memory before long. It gets this many starts of `llc`, and at least this time.
const STARTS: u32 = 30;
const SHORTEST_LIMIT: Duration = Duration::from_secs(2);
/// Longer functions take long to prove and to reduce.
const LONGEST_ORIGINAL: usize = 60;

/// What a campaign on IR compiles with.
pub struct Compiles {
    pub llc: Llc,
    /// The campaign spreads over the selectors and the levels, as far as these leave them open.
    pub flags: Vec<String>,
    /// How long `llc` may take on a batch. By default, it follows from how fast `llc` starts.
    pub timeout: Option<Duration>,
    /// The functions to twist. If there are none, new ones are generated.
    pub originals: Vec<Function>,
}

impl Compiles {
    /// The functions of the `.ll` files at or under `path`, and why each of the others is left out.
    pub fn read_originals(path: &Path) -> Result<(Vec<Function>, Vec<String>), StoreError> {
        let (mut functions, mut unreadable) = (Vec::new(), Vec::new());
        for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
            let file = entry.at(path)?.into_path();
            if file.extension().is_none_or(|extension| extension != "ll") {
                continue;
            }
            let text = waveproof_mir::read_text(&file).map_err(|error| unreadable.push(error.to_string()));
            for function in syntax::read(&text.unwrap_or_default()) {
                match function {
                    Ok(function) => functions.push(function),
                    Err(error) => unreadable.push(format!("{}:{}: {}", file.display(), error.line, error.cause)),
                }
            }
        }
        // Global names of different files would clash in a batch.
        let is_global =
            |operand: &syntax::Operand| matches!(&operand.value, syntax::Value::Word(word) if word.starts_with('@'));
        let is_closed = |instr: &syntax::Instr| instr.operation() != "call" && !instr.operands.iter().any(is_global);
        functions.retain(|function| function.instrs().count() <= LONGEST_ORIGINAL && function.instrs().all(is_closed));
        if functions.is_empty() {
            return Err(StoreError::new(
                path,
                unreadable.first().map_or("holds no IR function to mutate", String::as_str),
            ));
        }
        Ok((functions, unreadable))
    }

    fn pipelines(&self) -> Vec<Vec<String>> {
        let has = |start: &str| self.flags.iter().any(|flag| flag.trim_start_matches('-').starts_with(start));
        let mut all = Vec::new();
        for (is_global, level) in PIPELINES {
            let selector = if is_global && !has("global-isel") { &GLOBAL_ISEL[..] } else { &[] };
            let own = selector.iter().chain((!has("O")).then_some(&level)).map(|flag| flag.to_string());
            all.push(own.chain(self.flags.iter().cloned()).collect());
        }
        all
    }
}

pub(super) struct Arms {
    /// For each subject of the plan, one for each CPU.
    trials: Vec<Vec<Trial>>,
    originals: Vec<Function>,
}

impl Arms {
    /// Without a CPU in `target`, it spreads over those that this `llc` knows.
    pub(super) fn new(compiles: Compiles, target: &Target, options: &Options) -> Result<(Arms, Vec<Subject>), Error> {
        let (pipelines, mut targets, mut refusal) = (compiles.pipelines(), Vec::new(), None);
        let mut start = Duration::MAX;
        for cpu in target.cpu().map_or_else(|| CPUS.to_vec(), |cpu| vec![cpu]) {
            let target = Target::new(target.mtriple(), Some(cpu), target.mattr())?;
            let (trial, clock) =
                (Trial::new(compiles.llc.clone(), &target, pipelines[0].clone(), options.clone()), Instant::now());
            match trial.transcript("define void @f() {\n  ret void\n}\n").map(|transcript| transcript.fault) {
                Ok(None) => targets.push(target),
                Ok(Some(fault)) => {
                    refusal = Some(LlcError::Refused { release: compiles.llc.release(), message: fault.reason })
                }
                Err(error @ LlcError::Refused { .. }) => refusal = Some(error),
                Err(error) => return Err(error.into()),
            }
            start = start.min(clock.elapsed());
        }
        if let Some(refusal) = refusal.filter(|_| targets.is_empty()) {
            return Err(refusal.into());
        }
        let llc = compiles.llc.with_timeout(compiles.timeout.unwrap_or((start * STARTS).max(SHORTEST_LIMIT)));
        let (mut trials, mut subjects) = (Vec::new(), Vec::new());
        for flags in pipelines {
            let cpus = targets.iter().filter_map(Target::cpu).map(str::to_owned).collect();
            subjects.push(Subject { pass: format!("llc {}", flags.join(" ")), cpus });
            trials.push(
                targets.iter().map(|target| Trial::new(llc.clone(), target, flags.clone(), options.clone())).collect(),
            );
            // So that a short run meets every CPU.
            targets.rotate_left(1);
        }
        Ok((Arms { trials, originals: compiles.originals }, subjects))
    }

    fn functions(
        &self,
        target: &Target,
        seed: u64,
        numbers: impl Iterator<Item = u64>,
    ) -> (Vec<Function>, Vec<Recipe>) {
        let mut generator = Generator::new(target, seed);
        let next = |name: String| match self.originals.as_slice() {
            [] => generator.next(&name),
            originals => generator.mutant(originals, &name),
        };
        numbers.map(|number| format!("f{number}")).map(next).unzip()
    }

    /// Digests of the originals, if there are any, and of what is generated.
    pub(super) fn digests(&self) -> (Option<String>, String) {
        let digest = |functions: &[Function]| {
            format!("{:016x}", xxh3_64(functions.iter().map(Function::to_string).collect::<String>().as_bytes()))
        };
        let sample = self.functions(&self.trials[0][0].target, 0, 0..500).0;
        ((!self.originals.is_empty()).then(|| digest(&self.originals)), digest(&sample))
    }
}

pub(super) struct Work<'a> {
    pub arms: &'a Arms,
    pub chunk: Chunk,
    pub subject: &'a str,
    pub reduce: bool,
    pub claims: &'a Claims,
    pub is_stopped: &'a dyn Fn() -> bool,
    /// Is shown what has been found so far.
    pub draft: Option<&'a dyn Fn(Entry)>,
}

impl Work<'_> {
    /// `None` if it was stopped.
    pub(super) fn run(self) -> Result<Option<Entry>, LlcError> {
        let (chunk, trial) = (self.chunk, &self.arms.trials[self.chunk.subject][self.chunk.cpu]);
        let (functions, recipes) =
            self.arms.functions(&trial.target, chunk.seed, chunk.first + 1..=chunk.first + chunk.len);
        let (pass, tally, sightings) = (self.subject.to_owned(), Tally::default(), Vec::new());
        let mut entry = Entry { chunk: chunk.index, pass, tally, seconds: 0.0, sightings, is_cut_short: false };
        let flow = trial.check(&functions, &mut |at, mut blamed| {
            if blamed.outcome.verdict.is_alarm() {
                match trial.failure(&functions[at])? {
                    Some(failure) => {
                        let key = self.key(trial, &failure, &recipes[at]);
                        self.sight(trial, failure, chunk.first + 1 + at as u64, key, &mut entry.sightings)?;
                    }
                    None => blamed.outcome = Outcome::because(Verdict::Unknown, "it fails only among other functions"),
                }
            }
            entry.tally.note(&blamed.outcome);
            self.draft.iter().for_each(|draft| draft(Entry { is_cut_short: true, ..entry.clone() }));
            Ok(if (self.is_stopped)() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(flow.is_continue().then_some(entry))
    }

    fn sight(
        &self,
        trial: &Trial,
        failure: Failure,
        number: u64,
        key: u64,
        sightings: &mut Vec<Sighting>,
    ) -> Result<(), LlcError> {
        if let Some(sighting) = sightings.iter_mut().find(|sighting| sighting.key == key) {
            sighting.hits += 1;
            return Ok(());
        }
        let mut example = None;
        if self.claims.claim(key, self.chunk.index) {
            let failure = if self.reduce { trial.reduced(failure, self.is_stopped)? } else { failure };
            example.insert(trial.finding(failure)?).record.first_seen = number;
        }
        sightings.push(Sighting { key, hits: 1, example });
        Ok(())
    }

    /// Failures that look alike before reduction are taken to have one cause, until the campaign has doubled. A
    /// selector has too many rewrites for that to hold across idioms.
    fn key(&self, trial: &Trial, failure: &Failure, recipe: &Recipe) -> u64 {
        let (pass, verdict) = (&failure.blamed.pass, failure.blamed.outcome.verdict);
        let idioms = (verdict != Verdict::Crashed && !trial.is_located(failure)).then_some(recipe);
        let look = match verdict {
            Verdict::Crashed => format!("{:?} {:?}", failure.blamed.outcome.reason, trial.target.cpu()),
            // The rest of such a frame varies with the function, and these take long to reduce.
            _ if failure.blamed.outcome.relies_on.contains(&Reliance::InactiveLanes) => String::new(),
            _ => trial.cause(failure),
        };
        let text = format!("{pass} {verdict:?} {look} {idioms:?}");
        xxh3_64_with_seed(text.as_bytes(), (self.chunk.first / 4000).checked_ilog2().map_or(0, |era| era + 1).into())
    }
}
