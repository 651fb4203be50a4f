//! Makes a failing function smaller, while the same step fails in the same way.

use std::cell::Cell;
use std::collections::HashSet;
use std::ops::ControlFlow;

use waveproof_driver::llc::{HANG, LlcError};
use waveproof_generate::ir::syntax::{self, Function};
use waveproof_isa::target::Feature;
use waveproof_refine::{Outcome, Verdict};

use super::edit::{renamed, smaller_forms};
use super::trial::{Blamed, Failure, Trial};
use crate::finding::Finding;
use crate::trial::Error;

/// Forms in one run of `llc`.
const BATCH: usize = 16;
/// Each round of a hang costs a time limit or two.
const ROUNDS_OF_A_HANG: usize = 4;
/// Machine instructions, over all the forms whose compiles one reduction follows step by step. Without a limit, that takes
/// many minutes for a function with nested loops or high register pressure.
const BLAMED_INSTRUCTIONS: usize = 2500;

fn repeats(failure: &Outcome, outcome: &Outcome) -> bool {
    outcome.verdict == failure.verdict
        && (outcome.verdict == Verdict::Refuted || outcome.reason == failure.reason)
        && outcome.relies_on.iter().all(|relied| failure.relies_on.contains(relied))
}

fn passes_half(function: &Function) -> bool {
    let mut types = function.arguments.iter().map(|argument| &argument.ty).chain([function.result_type()]);
    types.any(|ty| ty.is_float() && ty.width() == 16)
}

fn is_same_step(first: &Blamed, second: &Blamed) -> bool {
    repeats(&first.outcome, &second.outcome) && first.pass == second.pass
}

impl Trial {
    /// The first function of `ir` that fails, reduced; of those called `name`, if it is given. Otherwise, the outcome of
    /// each. `file` is for messages.
    pub fn reduce(&self, ir: &str, file: &str, name: Option<&str>) -> Result<Result<Finding, Vec<Outcome>>, Error> {
        if let Some(fault) = self.transcript(ir)?.fault.filter(|fault| !fault.is_crash && fault.function.is_none()) {
            return Err(Error::Usage(format!("{file}: llc refuses it: {}", fault.reason)));
        }
        let (mut outcomes, mut unreadable) = (Vec::new(), None);
        for function in syntax::read(ir) {
            match function {
                Ok(function) if name.is_none_or(|name| name == function.name) => {
                    let blamed = self.blame(&syntax::module_text([&function].into_iter()), &function.name)?;
                    if blamed.outcome.verdict.is_alarm() {
                        return Ok(Ok(self.finding(self.reduced(Failure { function, blamed }, &|| false)?)?));
                    }
                    outcomes.push(blamed.outcome);
                }
                Err(error) if name.is_none_or(|name| name == error.function) => unreadable = unreadable.or(Some(error)),
                _ => {}
            }
        }
        match (unreadable, name) {
            (Some(error), _) => Err(Error::Usage(format!("{file}:{}: {}", error.line, error.cause))),
            (_, Some(name)) if outcomes.is_empty() => {
                Err(Error::Usage(format!("{file}: no function is called {name:?}")))
            }
            _ => Ok(Err(outcomes)),
        }
    }

    /// Once `is_stopped`, it returns what it has.
    pub(crate) fn reduced(&self, failure: Failure, is_stopped: &dyn Fn() -> bool) -> Result<Failure, LlcError> {
        if failure.blamed.needs_steps {
            return self.reduced_by_steps(failure, is_stopped);
        }
        // To find the guilty step costs far more than to see a failure, and it seldom changes. So only the result is asked.
        let forms = self.descend(&failure, is_stopped, &|_| Ok(true))?;
        let same = |form: &Function| self.failure_like(&failure, form);
        let Some(smallest) = forms.last() else { return Ok(failure) };
        if let Some(reduced) = same(&renamed(smallest.clone()))? {
            return Ok(reduced);
        }
        // Some edit has changed the step. Go back to the form before it, and ask for each edit from there.
        let (mut best, mut doubtful) = (failure.clone(), &forms[..forms.len() - 1]);
        while !doubtful.is_empty() && !is_stopped() {
            let middle = doubtful.len() / 2;
            match same(&doubtful[middle])? {
                Some(form) => (best, doubtful) = (form, &doubtful[middle + 1..]),
                None => doubtful = &doubtful[..middle],
            }
        }
        self.reduced_by_steps(best, is_stopped)
    }

    /// What becomes of `form`, if the same step fails in the same way.
    fn failure_like(&self, failure: &Failure, form: &Function) -> Result<Option<Failure>, LlcError> {
        Ok(self.failure(form)?.filter(|other| is_same_step(&failure.blamed, &other.blamed)))
    }

    /// It asks for the guilty step after each edit.
    fn reduced_by_steps(&self, failure: Failure, is_stopped: &dyn Fn() -> bool) -> Result<Failure, LlcError> {
        let spent = Cell::new(0);
        let is_spent = || is_stopped() || spent.get() > BLAMED_INSTRUCTIONS;
        let keeps_step = |form: &Function| {
            spent.set(spent.get() + failure.blamed.size());
            Ok(!is_spent() && self.failure_like(&failure, form)?.is_some())
        };
        let smallest =
            self.descend(&failure, &is_spent, &keeps_step)?.pop().unwrap_or_else(|| failure.function.clone());
        Ok(self.failure_like(&failure, &renamed(smallest))?.unwrap_or(failure))
    }

    /// Ever smaller forms that still fail.
    fn descend(
        &self,
        Failure { function, blamed }: &Failure,
        is_stopped: &dyn Fn() -> bool,
        is_wanted: &dyn Fn(&Function) -> Result<bool, LlcError>,
    ) -> Result<Vec<Function>, LlcError> {
        let (trial, mut chain) = (self.for_forms_of(&blamed.outcome), Vec::new());
        // Without 16-bit instructions the selectors pass a `half` in two ways, and one would pass for a failure.
        let is_settled =
            |form: &Function| self.target.has(Feature::GFX8) || !passes_half(form) || passes_half(function);
        let rounds = if blamed.outcome.reason.as_deref() == Some(HANG) { ROUNDS_OF_A_HANG } else { usize::MAX };
        // An edit that has lost the failure seldom keeps it later, so it waits until all others have been tried.
        let mut in_vain = HashSet::new();
        'rounds: for _ in 0..rounds {
            let mut all = smaller_forms(chain.last().unwrap_or(function));
            all.retain(|(_, form)| is_settled(form));
            all.sort_by_key(|(edit, _)| in_vain.contains(edit));
            for batch in all.chunks(BATCH).take_while(|_| !is_stopped()) {
                let named =
                    |(at, (_, form)): (usize, &(_, Function))| Function { name: format!("form.{at}"), ..form.clone() };
                let forms: Vec<Function> = batch.iter().enumerate().map(named).collect();
                let found = trial.first_like(blamed, &forms, is_wanted)?;
                in_vain.extend(batch[..found.unwrap_or(batch.len())].iter().map(|(edit, _)| edit.clone()));
                if let Some(at) = found {
                    chain.push(batch[at].1.clone());
                    continue 'rounds;
                }
            }
            break;
        }
        Ok(chain)
    }

    /// The index of the first of `forms` that fails as `failure` does.
    fn first_like(
        &self,
        failure: &Blamed,
        forms: &[Function],
        is_wanted: &dyn Fn(&Function) -> Result<bool, LlcError>,
    ) -> Result<Option<usize>, LlcError> {
        if failure.outcome.verdict == Verdict::Crashed {
            let mut start = 0;
            while let Some((at, fault)) = self.first_fault(&forms[start..])? {
                if is_same_step(failure, &fault) {
                    return Ok(Some(start + at));
                }
                start += at + 1;
            }
            return Ok(None);
        }
        let mut last = 0;
        let flow = self.check_values(forms, &mut |at, blamed| {
            last = at;
            let may_hide_it = failure.needs_steps && !blamed.outcome.verdict.is_accepted();
            let is_found = (may_hide_it || repeats(&failure.outcome, &blamed.outcome)) && is_wanted(&forms[at])?;
            Ok(if is_found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(flow.is_break().then_some(last))
    }
}
