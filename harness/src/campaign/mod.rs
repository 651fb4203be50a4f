//! Campaigns: many generated functions through a pass, and one finding for each cause of failure.
//!
//! The results depend on the [`Plan`] and the count alone: not on jobs, shards or interruptions.

mod folder;
mod ir;
mod jobs;
mod journal;
mod ledger;
mod plan;
mod source;
mod suspects;
mod work;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use folder::Folder;
pub use folder::{Merged, is_campaign, merge, read_ledger};
pub use ir::Compiles;
use jobs::Turn;
use ledger::Entry;
pub use ledger::{Group, Ledger, Tally};
pub use plan::{CHUNK, IR_CHUNK, Shard, chunk_seed};
use plan::{Chunk, Plan, Subject};
pub use source::Originals;
use source::Source;
use waveproof_isa::target::Target;
use waveproof_mir::Function;
use waveproof_search::Options;
use work::{Claims, Tap, Work};

use crate::trial::{Error, Trial};
use waveproof_driver::judge::{Judge, JudgeError, Transformed};
use waveproof_driver::llc::LlcError;
use waveproof_generate::{COVERED_PASSES, DEFAULT_PASSES, Generator, Profile};
use xxhash_rust::xxh3::xxh3_64;

/// What to test.
pub struct Settings {
    /// `None` spreads over all covered passes.
    pub pass: Option<String>,
    /// The pass whose idioms the generator uses, if not `pass` itself.
    pub idioms: Option<String>,
    /// `None` spreads over each pass's CPUs.
    pub mcpu: Option<String>,
    pub mtriple: String,
    pub mattr: String,
    pub seed: u64,
    pub reduce: bool,
    pub mutate: Option<Originals>,
    pub shard: Shard,
    pub options: Options,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            pass: None,
            idioms: None,
            mcpu: None,
            mtriple: "amdgcn-amd-amdhsa".to_owned(),
            mattr: String::new(),
            seed: 0,
            reduce: true,
            mutate: None,
            shard: Shard::WHOLE,
            options: Options::default(),
        }
    }
}

/// How much of it to test now, and where to keep the results.
#[derive(Clone, Copy, Default)]
pub struct Run<'a> {
    /// Functions in the whole campaign, over all shards and earlier runs.
    pub count: Option<u64>,
    /// The run stops after this long.
    pub time: Option<Duration>,
    pub jobs: usize,
    pub out: Option<&'a Path>,
    /// Once set, the run stops. Chunks that are under way are given up, and their threads are left to end.
    pub stop: Option<&'a AtomicBool>,
}

/// A pass on one CPU.
struct Arm {
    trial: Trial,
    /// The functions to mutate, sorted out when the first chunk needs them.
    originals: OnceLock<Result<Vec<Function>, String>>,
    is_often_invalid: OnceLock<bool>,
    suspects: suspects::Suspects,
}

pub struct Campaign {
    plan: Plan,
    /// For each subject of the plan, its profile and an arm for each CPU.
    arms: Vec<(Profile, Vec<Arm>)>,
    mutate: Option<Originals>,
    /// In place of those two, if the campaign compiles IR.
    compiles: Option<ir::Arms>,
}

/// The release that knows every covered pass and CPU. A campaign that spreads leaves out what an older one refuses.
const KNOWS_ALL: u32 = 22;
/// A start of `llc` is taken to last at least this long, so that its time limit has room for noise.
const SHORTEST_START: Duration = Duration::from_millis(60);
/// From about one invalid output in this many, screening is cheaper than letting each of them end a run of `llc`.
const SAMPLE: u64 = 200;

/// Changes with nearly any change to the generator that matters to this profile.
fn generator_digest(profile: &Profile, target: &Target) -> String {
    let mut generator = Generator::new(profile, target, 0);
    let text: String = (0..SAMPLE).map(|_| generator.next("f").0.to_string()).collect();
    format!("{:016x}", xxh3_64(text.as_bytes()))
}

impl Campaign {
    /// `judge_for` finds a pass by its name.
    pub fn new(
        settings: Settings,
        judge_for: impl Fn(&str, &Target) -> Result<Judge, Error>,
    ) -> Result<Campaign, Error> {
        let Settings { pass, idioms, mcpu, mtriple, mattr, seed, reduce, mutate, shard, options } = settings;
        // A triple such as `amdgpu9.42` names a CPU too.
        let mcpu = mcpu.or(Target::new(&mtriple, None, "")?.cpu().map(str::to_owned));
        let passes = pass
            .as_deref()
            .map_or_else(|| COVERED_PASSES[..DEFAULT_PASSES].iter().map(|pass| pass.name).collect(), |pass| vec![pass]);
        let (mut subjects, mut arms, mut llc, mut refusal) = (Vec::new(), Vec::new(), None, None);
        let (mut start, mut build) = (None, None);
        for name in passes {
            let covered = COVERED_PASSES.iter().find(|covered| covered.name == name).unwrap_or(&COVERED_PASSES[0]);
            let (mut cpus, mut trials) = (Vec::new(), Vec::new());
            for cpu in mcpu.as_deref().map_or_else(|| covered.cpus.to_vec(), |cpu| vec![cpu]) {
                let judge = judge_for(name, &Target::new(&mtriple, Some(cpu), &mattr)?)?;
                let is_old = judge.llc().is_some_and(|llc| llc.release() < KNOWS_ALL);
                let version = judge.llc().map(|llc| llc.version().to_owned());
                let clock = Instant::now();
                match (is_old || llc.is_none()).then(|| judge.probe()) {
                    Some(Err(error @ JudgeError::Llc(LlcError::Refused { .. }))) => refusal = refusal.or(Some(error)),
                    Some(Err(error)) => return Err(error.into()),
                    _ => {
                        // A pass that hangs on one function in a thousand would otherwise take all the time.
                        let start = *start.get_or_insert(clock.elapsed().max(SHORTEST_START));
                        let trial = Trial::new(name, judge.impatient(start), options.clone());
                        llc = version;
                        if build.is_none() {
                            build = judge.llc().map(|llc| llc.build().map(str::to_owned)).transpose()?;
                        }
                        cpus.push(cpu.to_owned());
                        let (originals, is_often_invalid, suspects) = Default::default();
                        trials.push(Arm { trial, originals, is_often_invalid, suspects });
                    }
                }
            }
            if !cpus.is_empty() {
                subjects.push(Subject { pass: name.to_owned(), cpus });
                arms.push((Profile::for_pass(idioms.as_deref().unwrap_or(name)), trials));
            }
        }
        if let Some(refusal) = refusal.filter(|_| subjects.is_empty()) {
            return Err(refusal.into());
        }
        let (waveproof, digest) =
            (env!("CARGO_PKG_VERSION").to_owned(), mutate.as_ref().map(|tests| tests.digest.clone()));
        let (loop_bound, resource_limit) = (options.loop_bound, options.resource_limit);
        let plan = Plan {
            waveproof,
            seed,
            subjects,
            mtriple,
            mattr,
            llc,
            reduce,
            mutate: digest,
            loop_bound,
            resource_limit,
            shard,
            build,
            generator: arms.first().map(|(profile, arms)| generator_digest(profile, arms[0].trial.target())),
            count: None,
            ir: false,
        };
        Ok(Campaign { plan, arms, mutate, compiles: None })
    }

    /// A campaign on whole compiles. The settings that are about passes and MIR are not used.
    pub fn of_ir(settings: Settings, compiles: Compiles) -> Result<Campaign, Error> {
        let Settings { mcpu, mtriple, mattr, seed, reduce, shard, options, .. } = settings;
        let (llc, build) = (compiles.llc.version().to_owned(), compiles.llc.build()?.to_owned());
        let (arms, subjects) = ir::Arms::new(compiles, &Target::new(&mtriple, mcpu.as_deref(), &mattr)?, &options)?;
        let (mutate, generator) = arms.digests();
        let plan = Plan {
            waveproof: env!("CARGO_PKG_VERSION").to_owned(),
            seed,
            subjects,
            mtriple,
            mattr,
            llc: Some(llc),
            reduce,
            mutate,
            loop_bound: options.loop_bound,
            resource_limit: options.resource_limit,
            shard,
            build: Some(build),
            generator: Some(generator),
            count: None,
            ir: true,
        };
        Ok(Campaign { plan, arms: Vec::new(), mutate: None, compiles: Some(arms) })
    }

    /// Runs the campaign, or the rest of the one in `run.out`. `observe` sees the ledger at the start and after each
    /// chunk.
    pub fn run(mut self, run: Run, mut observe: impl FnMut(&Ledger)) -> Result<Ledger, Error> {
        self.plan.count = run.count;
        let (mut folder, mut ledger, journal) = match run.out.map(|out| Folder::resume(out, &self.plan)).transpose()? {
            Some((folder, ledger, journal)) => (Some(folder), ledger, Some(journal)),
            None => (None, Ledger::default(), None),
        };
        observe(&ledger);
        let claims = Claims::settled(ledger.keys.keys().copied());
        let stored: BTreeSet<u64> = journal.iter().flat_map(|journal| journal.lines.keys().copied()).collect();
        let (start, first, has_time) = (Instant::now(), ledger.chunks, run.time.is_some());
        let has_work = self.plan.chunk(self.plan.shard.chunk(0), run.count).is_some();
        let work = move |turn: Turn<Entry>| {
            let chunk = self.plan.chunk(self.plan.shard.chunk(turn.number), self.plan.count)?;
            if let Some(read) = journal.iter().find_map(|journal| Some(journal.read(journal.lines.get(&chunk.index)?)))
            {
                return Some(read.map_err(Error::from));
            }
            // A run too short for one chunk keeps a part of it.
            let draft = (has_time && turn.number == 0).then_some(turn.draft);
            self.work(chunk, &claims, turn.is_stopped, draft, &mut |_, _| ()).transpose()
        };
        let mut last = start;
        let commit = |mut entry: Entry| {
            if !stored.contains(&entry.chunk) {
                entry.seconds = std::mem::replace(&mut last, Instant::now()).elapsed().as_secs_f64();
                ledger.trim(&mut entry);
                folder.iter_mut().try_for_each(|folder| folder.append(&entry))?;
            }
            for changed in ledger.add(entry) {
                folder.iter().try_for_each(|folder| folder.save(&ledger.groups[changed]))?;
            }
            observe(&ledger);
            Ok(())
        };
        let is_interrupted = || run.stop.is_some_and(|stop| stop.load(Ordering::Relaxed));
        let is_late = || run.time.is_some_and(|time| start.elapsed() >= time);
        jobs::in_order(run.jobs, first, work, || is_late() || is_interrupted(), commit)?;
        if has_work && ledger.chunks == 0 && !is_interrupted() {
            return Err(Error::Usage("time ran out before any function was checked".to_owned()));
        }
        // The counts of hits have grown since.
        folder.iter().try_for_each(|folder| ledger.groups.iter().try_for_each(|group| folder.save(group)))?;
        Ok(ledger)
    }

    /// Shows `tap` each batch of functions that a campaign of `count` gives to its pass.
    pub(crate) fn inputs(&self, count: u64, tap: Tap) -> Result<(), Error> {
        let mut chunks = (0..).map_while(|index| self.plan.chunk(index, Some(count)));
        chunks.try_for_each(|chunk| self.work(chunk, &Claims::default(), &|| false, None, tap).map(drop))
    }

    fn work(
        &self,
        chunk: Chunk,
        claims: &Claims,
        is_stopped: &dyn Fn() -> bool,
        draft: Option<&dyn Fn(Entry)>,
        tap: Tap,
    ) -> Result<Option<Entry>, Error> {
        if let Some(arms) = &self.compiles {
            let (subject, reduce) = (&self.plan.subjects[chunk.subject].pass, self.plan.reduce);
            return Ok(ir::Work { arms, chunk, subject, reduce, claims, is_stopped, draft }.run()?);
        }
        let (profile, arms) = &self.arms[chunk.subject];
        let (Arm { trial, originals, is_often_invalid, suspects }, pass) =
            (&arms[chunk.cpu], &self.plan.subjects[chunk.subject].pass);
        let suited = |tests: &Originals| tests.suited(pass, trial).map_err(|error| error.to_string());
        let originals = match self.mutate.as_ref().map(|tests| originals.get_or_init(|| suited(tests))) {
            Some(Err(message)) => return Err(Error::Usage(message.clone())),
            Some(Ok(none)) if none.is_empty() && self.arms.len() == 1 && arms.len() == 1 => {
                return Err(Error::Usage(format!(
                    "none of the functions to mutate is valid input for {pass} on this CPU"
                )));
            }
            Some(Ok(originals)) => originals.as_slice(),
            None => &[],
        };
        let source = |seed| Source::new(originals, profile, trial.target(), seed);
        // The sample is the same for every chunk, so the answer does not depend on which one asks first.
        let sample_has_invalid = || {
            let sample: Vec<Function> =
                (0..SAMPLE).map(|number| source(number).next(&format!("f{number}")).0).collect();
            trial
                .screen(&sample)
                .is_ok_and(|results| results.iter().any(|result| matches!(result, Transformed::Invalid { .. })))
        };
        let screen =
            trial.judge.llc().is_some() && (chunk.is_first_look || *is_often_invalid.get_or_init(sample_has_invalid));
        let (source, reduce, suspects) = (source(chunk.seed), self.plan.reduce, screen.then_some(suspects));
        Ok(Work { chunk, pass, trial, source, reduce, suspects, claims, is_stopped, draft }.run(tap)?)
    }
}
