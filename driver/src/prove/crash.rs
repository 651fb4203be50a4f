//! A function that crashes `llc` ends the compile. Those that have nothing to do with it are compiled without its code.

use std::collections::{HashMap, HashSet};

use waveproof_mir::Source;
use waveproof_search::Options;

use super::fallback::{MAX_CRASHES, emptied};
use super::{Proof, Proved, Steps, Tick};
use crate::llc::HANG;
use crate::trace::Compile;

impl Proof<'_> {
    /// One verdict for each of `names`, in order.
    pub fn check_all(&self, names: &[String], options: &Options, steps: Steps, tick: Tick<'_>) -> Vec<Proved> {
        self.check_past(MAX_CRASHES, names, &|proof, names| proof.check_each(names, options, steps, tick))
    }

    fn check_past(
        &self,
        crashes: usize,
        names: &[String],
        check: &dyn Fn(&Proof<'_>, &[String]) -> Vec<Proved>,
    ) -> Vec<Proved> {
        let beside = || {
            // Each further hang would cost the whole time limit again.
            let crash = self.crashed.as_ref()?.crash().filter(|crash| crashes > 0 && crash.reason != HANG)?;
            let involved = linked(self.compile.ir, &crash.function);
            let others = Vec::from_iter(names.iter().filter(|name| !involved.contains(*name)).cloned());
            let ir = emptied(self.compile.ir, |name| involved.contains(name));
            let compile = Some(Compile { ir: &ir, ..*self.compile }).filter(|_| !others.is_empty())?;
            let verdicts = Proof::new(&compile).ok()?.check_past(crashes - 1, &others, check);
            Some(others.into_iter().zip(verdicts).collect())
        };
        let mut beside: HashMap<String, Proved> = beside().unwrap_or_default();
        let own = Vec::from_iter(names.iter().filter(|name| !beside.contains_key(*name)).cloned());
        let mut own = check(self, &own).into_iter();
        names.iter().filter_map(|name| beside.remove(name).or_else(|| own.next())).collect()
    }
}

/// `start`, and the functions that a chain of references, in either direction, ties to it.
fn linked(ir: &str, start: &str) -> HashSet<String> {
    let mut bodies = Vec::<(String, String)>::new();
    for line in ir.lines() {
        bodies.extend(Source::defined_in(line).into_iter().map(|name| (name, String::new())));
        bodies.last_mut().into_iter().for_each(|(_, body)| body.extend([line, "\n"]));
    }
    let refers = |body: &str, name: &str| {
        let goes_on = |rest: &str| rest.starts_with(|next: char| next.is_alphanumeric() || "_.$-".contains(next));
        let mut symbols = body.split('@').skip(1).map(|symbol| symbol.trim_start_matches('"'));
        symbols.any(|symbol| symbol.strip_prefix(name).is_some_and(|rest| !goes_on(rest)))
    };
    let (mut found, mut pending) = (HashSet::from([start.to_owned()]), vec![start]);
    while let Some(name) = pending.pop() {
        let own = bodies.iter().find(|(defined, _)| defined == name).map_or("", |(_, body)| body);
        let near = bodies.iter().filter(|(other, body)| refers(body, name) || refers(own, other));
        pending.extend(near.map(|(other, _)| other.as_str()).filter(|other| found.insert((*other).to_owned())));
    }
    found
}
