//! Many functions in one `llc` process, such that a function that fails costs only itself.
//!
//! `llc` prints nothing until it has finished every function, but names the one that it dies in. The functions
//! before that one are sound: they wait for one last run, and the search goes on behind it.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt::Write;
use std::time::Duration;

use waveproof_mir::{Document, Function, Source, module_text};

use super::failure::{Failure, Kind};
use super::{Finished, Job, Llc, LlcError};
use crate::transformed::Transformed;

/// After a failure, the search takes several times as many functions a run as have come between failures, and at least this
/// many. Reading them costs a fraction of a start.
const SMALLEST_RUN: usize = 64;

/// A function and the YAML document that stands for it, from `---` to `...`.
pub(crate) struct Unit<'a> {
    pub function: &'a Function,
    pub text: String,
}

impl<'a> Unit<'a> {
    pub fn printed(function: &'a Function) -> Unit<'a> {
        Unit { function, text: function.to_string() }
    }
}

pub(crate) struct Batch<'a> {
    llc: &'a Llc,
    /// The target, the passes and their options.
    args: &'a [String],
    /// The document of embedded IR, or nothing.
    ir: String,
    /// Their names must differ.
    units: &'a [Unit<'a>],
    results: Vec<Option<Transformed>>,
}

/// A run that failed, with the position of the function at fault where `llc` gave it away.
struct Setback {
    kind: Kind,
    reason: String,
    in_pass: bool,
    /// `llc` dumped its stack, and no pass was on it.
    outside_pass: bool,
    culprit: Option<usize>,
}

impl<'a> Batch<'a> {
    fn new(llc: &'a Llc, args: &'a [String], ir: Option<&str>, units: &'a [Unit<'a>]) -> Batch<'a> {
        let ir = waveproof_mir::ir_document(ir, units.iter().map(|unit| unit.function));
        Batch { llc, args, ir, units, results: units.iter().map(|_| None).collect() }
    }

    /// Gives one result for each unit. A changed one may only be respelled. Without `verify`, no output is found invalid.
    pub fn run(
        llc: &'a Llc,
        args: &'a [String],
        ir: Option<&str>,
        units: &'a [Unit<'a>],
        verify: bool,
    ) -> Result<Vec<Transformed>, LlcError> {
        let mut batch = Batch::new(llc, args, ir, units);
        let mut waiting = batch.search((0..units.len()).collect(), verify)?;
        while !waiting.is_empty() {
            waiting = batch.search(waiting.into(), false)?;
        }
        Ok(batch.results.into_iter().map(|result| result.expect("each function has run or failed")).collect())
    }

    /// Fails if `llc` refuses `args`.
    pub fn probe(llc: &Llc, args: &[String]) -> Result<(), LlcError> {
        Batch::new(llc, args, None, &[]).check_usage()
    }

    /// Fails if `llc` takes longer than `limit` on no function at all.
    pub fn starts_within(llc: &Llc, args: &[String], limit: Duration) -> Result<(), LlcError> {
        let llc = llc.clone().with_timeout(limit);
        let batch = Batch::new(&llc, args, None, &[]);
        match batch.invoke(Job::Batch, args, false, &batch.input(&[]).0) {
            Ok(Finished { timed_out: true, .. }) => {
                let message = format!("it is still at work on an empty function after {limit:?}");
                Err(LlcError::Broken { path: llc.path().to_owned(), message })
            }
            _ => Ok(()),
        }
    }

    /// Fails if `llc` gives an error even without any of the functions.
    fn check_usage(&self) -> Result<(), LlcError> {
        let probe = self.invoke(Job::Batch, self.args, false, &self.input(&[]).0)?;
        match probe.status.code() {
            _ if probe.overflowed => Err(LlcError::Output(probe.complaint())),
            None | Some(0) => Ok(()),
            Some(_) => self.llc.check_refusal(&probe).and_then(|()| Err(self.llc.refused(probe.complaint()))),
        }
    }

    /// Settles each of `queue`, or returns it as needing only a run without the verifier.
    fn search(&mut self, mut queue: VecDeque<usize>, verify: bool) -> Result<Vec<usize>, LlcError> {
        let mut waiting = Vec::new();
        let (count, mut size, mut failures) = (queue.len(), queue.len(), 0);
        while !queue.is_empty() {
            let mut chunk: Vec<usize> = queue.drain(..size.min(queue.len())).collect();
            let Some(setback) = self.attempt(&chunk, verify)? else {
                size = (size * 2).max(SMALLEST_RUN);
                continue;
            };
            match setback.culprit.or((chunk.len() == 1).then_some(0)) {
                // The clock may have run out on an innocent function or a slow one, so it gets a longer run of its own.
                Some(at) if setback.kind == Kind::Hang && chunk.len() > 1 => {
                    chunk[..=at].rotate_right(1);
                    size = 1;
                }
                Some(at) => {
                    let culprit = chunk.remove(at);
                    if setback.in_pass {
                        waiting.extend(chunk.drain(..at));
                    }
                    failures += 1;
                    size = (4 * (count - queue.len() - chunk.len() + SMALLEST_RUN) / failures).max(SMALLEST_RUN);
                    if setback.kind == Kind::BadOutput && self.results[culprit].is_none() {
                        waiting.push(culprit);
                    }
                    self.blame(culprit, setback)?;
                }
                None => size = chunk.len() / 2,
            }
            chunk.into_iter().rev().for_each(|index| queue.push_front(index));
        }
        waiting.sort_unstable();
        Ok(waiting)
    }

    fn blame(&mut self, index: usize, Setback { kind, reason, outside_pass, .. }: Setback) -> Result<(), LlcError> {
        if self.results[index].is_some() {
            return Ok(());
        }
        self.results[index] = Some(match kind {
            Kind::BadOutput => Transformed::Invalid { after: None, reason },
            Kind::BadInput => Transformed::Rejected { reason },
            Kind::Diagnostic => Transformed::Declined { reason },
            Kind::Crash | Kind::Hang if outside_pass && self.reader_fails(index)? => Transformed::Rejected { reason },
            Kind::Crash | Kind::Hang => Transformed::Crashed { reason },
        });
        Ok(())
    }

    /// Whether `llc` fails on this function, and not on every function, with no pass to run.
    fn reader_fails(&self, index: usize) -> Result<bool, LlcError> {
        let is_target = |arg: &&String| ["-mtriple", "-mcpu", "-mattr"].iter().any(|flag| arg.starts_with(flag));
        let args: Vec<String> = self.args.iter().filter(is_target).cloned().chain(["-run-pass=none".into()]).collect();
        let reads = |chunk: &[usize]| Ok(self.invoke(Job::Batch, &args, false, &self.input(chunk).0)?.status.success());
        Ok(!reads(&[index])? && reads(&[])?)
    }

    /// The text for `llc`, and the offsets at which the functions of `chunk` begin and end.
    fn input(&self, chunk: &[usize]) -> (String, Vec<usize>) {
        let mut text = self.ir.clone();
        let mut bounds = vec![text.len()];
        for &index in chunk {
            text.push_str(&self.units[index].text);
            bounds.push(text.len());
        }
        // `llc` would give the other functions of the IR no block at all, which many passes do not survive.
        let source = Source::new(&self.ir, "");
        let mut absent: Vec<&str> = source.ir_function_names().collect();
        if !absent.is_empty() {
            let present: HashSet<&str> = chunk.iter().map(|&index| self.units[index].function.name.as_str()).collect();
            absent.retain(|name| !present.contains(name));
        } else if chunk.is_empty() {
            absent.push("empty");
        }
        for name in absent {
            let header = Function { name: name.to_owned(), tracks_reg_liveness: true, ..Function::default() };
            let header = module_text(None, [&header].into_iter());
            let _ = write!(text, "{}body: |\n  bb.0:\n    S_ENDPGM 0\n...\n", header.trim_end_matches("...\n"));
        }
        (text, bounds)
    }

    fn invoke(&self, job: Job, args: &[String], verify: bool, input: &str) -> Result<Finished, LlcError> {
        let fixed =
            ["-x", "mir", "-simplify-mir", "-o", "-"].into_iter().chain(verify.then_some("-verify-machineinstrs"));
        self.llc.compile_as(job, &args.iter().map(String::as_str).chain(fixed).collect::<Vec<_>>(), input)
    }

    /// Runs `chunk`, and stores its results if all went well.
    fn attempt(&mut self, chunk: &[usize], verify: bool) -> Result<Option<Setback>, LlcError> {
        let (input, bounds) = self.input(chunk);
        let job = if chunk.len() == 1 { Job::Alone } else { Job::Batch };
        let finished = self.invoke(job, self.args, verify, &input)?;
        if finished.status.success() {
            return self.store(chunk, finished.mir()?).map(|()| None);
        }
        let Failure { kind, reason, in_pass, function, line, .. } = finished.failure();
        let by_name = function.and_then(|name| chunk.iter().position(|&index| self.units[index].function.name == name));
        let by_line = line.and_then(|line| {
            let offset: usize = input.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
            bounds.windows(2).position(|span| (span[0]..span[1]).contains(&offset))
        });
        let culprit = by_name.or(by_line);
        if culprit.is_none() && (finished.status.code().is_some() || finished.overflowed) {
            self.check_usage()?;
        }
        let outside_pass = !in_pass && finished.stderr.contains("Stack dump:");
        Ok(Some(Setback { kind, reason, in_pass, outside_pass, culprit }))
    }

    fn store(&mut self, chunk: &[usize], output: &str) -> Result<(), LlcError> {
        let source = Source::new(output, "<output>");
        let documents: HashMap<String, &Document> =
            source.documents.iter().filter_map(|document| Some((document.name()?, document))).collect();
        for &index in chunk {
            let Unit { function: before, text } = &self.units[index];
            let missing = || LlcError::Output(format!("function '{}' is missing", before.name));
            let document = documents.get(&before.name).ok_or_else(missing)?;
            if self.results[index].is_none() && same_lines(text, document) {
                self.results[index] = Some(Transformed::Unchanged);
                continue;
            }
            let mut parsed = source.parse(document);
            if let Some(after) = parsed.as_mut().ok().filter(|_| !text.contains("\nregisters:")) {
                after.restore_numbers(before);
            }
            self.results[index] = Some(match (self.results[index].take(), parsed) {
                (Some(Transformed::Invalid { reason, .. }), after) => {
                    Transformed::Invalid { after: after.ok(), reason }
                }
                (_, Ok(after)) => Transformed::Changed(after),
                (_, Err(error)) => Transformed::Declined { reason: format!("unreadable output: {}", error.message) },
            });
        }
        Ok(())
    }
}

/// Spares reading most of the functions that a pass left alone. Only those without a frame qualify.
fn same_lines(input: &str, output: &Document) -> bool {
    fn lines(body: &str) -> impl Iterator<Item = &str> {
        body.lines().map(str::trim_ascii).filter(|line| !matches!(*line, "" | "..."))
    }
    let bodies = input.split_once("\nbody: |\n").zip(output.body());
    let has_frame = |header: &str| header.contains("tack:") || header.contains("\nframeInfo:");
    bodies.is_some_and(|((header, input), output)| !has_frame(header) && lines(input).eq(lines(output)))
}
