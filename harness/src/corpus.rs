//! Stored findings at work: replayed, tried on other builds of `llc`, and kept.

use std::collections::btree_map;
use std::path::{Path, PathBuf};

use waveproof_isa::target::Target;
use waveproof_mir::{Function, Module};
use waveproof_refine::{Outcome, Verdict};
use waveproof_search::Options;

use crate::finding::{self, BEFORE, Build, Finding, Release};
use crate::store::{self, At, StoreError};
use crate::surgery::repair::renumber;
use crate::trial::{Error, Trial};
use crate::{cause, ir};
use waveproof_driver::judge::{Judge, JudgeError, PassSpec};
use waveproof_driver::llc::{HANG, Llc, LlcError};

/// A finding and the folder that holds it.
pub struct Entry {
    pub folder: PathBuf,
    pub finding: Finding,
}

/// What [`Entry::replay`] found.
pub enum Replayed {
    /// The entry has no verdict for this release of `llc`, which refuses its pass or target.
    Refused {
        message: String,
        /// The release is older than one that took the entry, so it cannot be expected to.
        is_too_old: bool,
    },
    Ran {
        expected: Verdict,
        /// The newest release with a verdict, if the one in use has none.
        borrowed_from: Option<Release>,
        outcome: Outcome,
    },
}

impl Entry {
    pub fn load(folder: &Path) -> Result<Entry, StoreError> {
        Ok(Entry { folder: folder.to_owned(), finding: Finding::load(folder)? })
    }

    pub fn name(&self) -> String {
        self.folder
            .file_name()
            .map_or_else(|| self.finding.record.id.clone(), |name| name.to_string_lossy().into_owned())
    }

    pub fn target(&self) -> Result<Target, StoreError> {
        let record = &self.finding.record;
        Target::new(&record.mtriple, record.mcpu.as_deref(), &record.mattr).at(&self.folder)
    }

    fn pass(&self) -> Result<PassSpec, StoreError> {
        let pass = &self.finding.record.pass;
        if self.finding.is_from_ir() { Ok(PassSpec::Llc(pass.clone())) } else { pass.parse().at(&self.folder) }
    }

    /// The embedded IR and the function of one of the entry's files.
    fn parse(&self, text: &str, file: &str) -> Result<(Option<String>, Function), Error> {
        let (path, name) = (self.folder.join(file), &self.finding.record.function);
        let module = Module::parse(text, &path.to_string_lossy())?;
        let function = module.functions.into_iter().find(|function| function.name == *name);
        Ok((module.ir, function.ok_or_else(|| StoreError::new(&path, format!("has no function {name:?}")))?))
    }

    /// The compile of a finding from IR, and its input.
    fn compile(&self, llc: &Llc, options: &Options) -> Result<Option<(ir::Trial, &str)>, Error> {
        let (target, flags) = (self.target()?, self.finding.record.llc_flags.clone());
        let trial = flags.map(|flags| ir::Trial::new(llc.clone(), &target, flags, options.clone()));
        Ok(trial.zip(self.finding.input.as_deref()))
    }

    /// Has `llc` crash once more, for what it says then.
    pub fn fetch_backtrace(&mut self, llc: &Llc) -> Result<(), Error> {
        let log = match self.compile(llc, &Options::default())? {
            Some((trial, input)) => trial.transcript(input),
            None => {
                let flags = ["-x=mir".to_owned(), format!("-run-pass={}", self.finding.record.pass), "-o=-".to_owned()];
                llc.transcript(&[Llc::target_args(&self.target()?), flags.into()].concat(), &self.finding.before)
            }
        };
        let crashed = log.ok().filter(|run| run.fault.as_ref().is_some_and(|fault| fault.is_crash));
        self.finding.backtrace = crashed.map(|run| run.log).filter(|log| !log.is_empty());
        Ok(())
    }

    fn run(&self, judge: Judge, options: &Options) -> Result<Outcome, Error> {
        if let Some((trial, input)) = judge.llc().map(|llc| self.compile(llc, options)).transpose()?.flatten() {
            return Ok(trial.blame(input, &self.finding.record.function).map_err(JudgeError::Llc)?.outcome);
        }
        let (ir, before) = self.parse(&self.finding.before, BEFORE)?;
        // A reduced function takes no time, so a known hang needs no long wait to be told from a slow run.
        let judge = if self.finding.record.outcome.reason.as_deref() == Some(HANG) { judge.hasty() } else { judge };
        let trial = Trial::new(&self.finding.record.pass, judge, options.clone()).with_ir(ir.as_deref());
        Ok(trial.attempt(&before)?.outcome)
    }

    /// Runs the pass again. `llc` is called only if the pass needs it.
    pub fn replay(&self, llc: impl FnOnce() -> Result<Llc, LlcError>, options: &Options) -> Result<Replayed, Error> {
        let judge = Judge::new(&self.pass()?, &self.target()?, llc)?;
        let record = &self.finding.record;
        let release = judge.llc().map(|llc| Release(llc.release()));
        let own = release.and_then(|release| record.releases.get(&release));
        let newest = record.releases.last_key_value().filter(|_| release.is_some() && own.is_none());
        let expected = *own.or(newest.map(|(_, verdict)| verdict)).unwrap_or(&record.outcome.verdict);
        let borrowed_from = newest.map(|(release, _)| *release);
        match self.run(judge, options) {
            Err(Error::Judge(JudgeError::Llc(refusal @ LlcError::Refused { .. }))) if own.is_none() => {
                Ok(Replayed::Refused { message: refusal.to_string(), is_too_old: release < borrowed_from })
            }
            // An older reader may lack an opcode or an operand.
            Ok(Outcome { verdict: Verdict::Unsupported, reason: Some(message), .. })
                if release < borrowed_from && message.starts_with("invalid input") =>
            {
                Ok(Replayed::Refused { message, is_too_old: true })
            }
            outcome => Ok(Replayed::Ran { expected, borrowed_from, outcome: outcome? }),
        }
    }

    /// Notes the verdict of each `llc` in the record. One that does not know the pass or the CPU gets none. A release
    /// keeps the verdict that it has, and each further build of it is listed by itself.
    pub fn compare(&mut self, llcs: &[Llc], options: &Options) -> Result<(), Error> {
        let pass @ PassSpec::Llc(_) = self.pass()? else { return Ok(()) };
        for llc in llcs {
            let verdict = match self.run(Judge::new(&pass, &self.target()?, || Ok(llc.clone()))?, options) {
                Err(Error::Judge(JudgeError::Llc(LlcError::Refused { .. }))) => continue,
                outcome => outcome?.verdict,
            };
            let record = &mut self.finding.record;
            if let btree_map::Entry::Vacant(release) = record.releases.entry(Release(llc.release())) {
                release.insert(verdict);
                record.versions.insert(Release(llc.release()), finding::version(llc)?);
            } else {
                let (path, digest) = (llc.path().display().to_string(), llc.build()?.to_owned());
                record.builds.retain(|build| build.digest != digest);
                record.builds.push(Build { llc: path, version: llc.version().to_owned(), digest, verdict });
            }
        }
        Ok(())
    }

    /// As [`Entry::compare`], but the first of `llcs` for each release replaces the verdict of that release.
    pub fn refresh(&mut self, llcs: &[Llc], options: &Options) -> Result<(), Error> {
        let mut earlier = std::mem::take(&mut self.finding.record.releases);
        self.compare(llcs, options)?;
        earlier.append(&mut self.finding.record.releases);
        self.finding.record.releases = earlier;
        Ok(())
    }

    /// Writes the record back, and the IR that may have been attached.
    pub fn save_record(&self) -> Result<(), StoreError> {
        self.finding.input.iter().try_for_each(|input| store::write_file(&self.folder.join(finding::INPUT), input))?;
        store::write_file(&self.folder.join(finding::RECORD), &store::to_json(&self.finding.record))
    }

    /// Copies the finding into a corpus, without what belongs to its campaign. An entry called `name` is replaced only
    /// by one with the same input.
    pub fn keep(mut self, corpus: &Path, name: &str) -> Result<Entry, Error> {
        let folder = finding::folder(corpus, name);
        if folder.exists() {
            let kept = Finding::load(&folder)?;
            if kept.before != self.finding.before || kept.is_from_ir() && kept.input != self.finding.input {
                return Err(StoreError::new(&folder, "holds another finding; remove it or choose another name").into());
            }
            let record = &mut self.finding.record;
            record.releases = kept.record.releases.into_iter().chain(record.releases.clone()).collect();
            record.versions = kept.record.versions.into_iter().chain(record.versions.clone()).collect();
            record.title = record.title.take().or(kept.record.title);
        }
        (self.finding.record.hits, self.finding.record.first_seen) = (0, 0);
        if folder.exists() {
            self.folder = folder;
            self.save_record()?;
        } else {
            self.folder = self.finding.save(corpus, name, &[])?;
        }
        Ok(self)
    }

    /// The ID that a campaign would give this finding now, which is the stored one unless causes are named anew.
    pub(crate) fn current_id(&self) -> Result<String, Error> {
        // Its cause is read off from a compile, which is not repeated here.
        if self.finding.is_from_ir() {
            return Ok(self.finding.record.id.clone());
        }
        let (record, mut before) = (&self.finding.record, self.parse(&self.finding.before, BEFORE)?.1);
        renumber(&mut before);
        let after = self.finding.after.as_ref().map(|text| self.parse(text, finding::AFTER)).transpose()?;
        let cause = cause::describe(&before, after.map(|(_, after)| after).as_ref(), &record.outcome, &self.target()?);
        Ok(finding::id(&record.pass, record.outcome.verdict, &cause))
    }
}
