//! Makes the output's terms those of the input, from the inputs up.
//!
//! One rewrite early in a long function leaves every later term different. Once the first pair behind it is shown equal
//! and the output is built anew on the input's term, the rest coincide.

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::value::Id;

use crate::goal::Goal;
use crate::graph::{Args, Terms, Traits};

/// Where to look. Nothing rests on it.
#[derive(Default)]
pub struct Guesses {
    /// The terms of the input.
    pub given: FxHashSet<Id>,
    /// Those that only the output has, each after its arguments, and perhaps with one of the input that it may equal.
    pub own: Vec<(Id, Option<Id>)>,
}

/// For terms of the output: others that have the same value in every lane.
pub struct Merged {
    given: FxHashSet<Id>,
    rebuilt: FxHashMap<Id, Id>,
    proved: FxHashMap<Id, Id>,
}

impl Merged {
    pub fn new(given: FxHashSet<Id>) -> Merged {
        Merged { given, rebuilt: FxHashMap::default(), proved: FxHashMap::default() }
    }

    fn of(&self, id: Id) -> Id {
        let id = self.rebuilt.get(&id).copied().unwrap_or(id);
        self.proved.get(&id).copied().unwrap_or(id)
    }

    /// Builds a term anew on what its arguments have become. Gives the goal on which it becomes `twin`, if that is needed.
    pub fn rebuild(&mut self, terms: &mut Terms, id: Id, twin: Option<Id>) -> Option<Goal> {
        let (op, _) = terms.op(id)?;
        let args: Args = terms.term(id).args.iter().map(|&arg| self.of(arg)).collect();
        if args != terms.term(id).args {
            self.rebuilt.insert(id, terms.make(op, terms.width(id), &args));
        }
        // A goal on sets of stores asks only that they leave the same.
        let twin = twin.filter(|_| !op.is_memory())?;
        Some(Goal::equal(twin, self.of(id))).filter(|&goal| self.may_merge(terms, goal))
    }

    /// Takes note of a goal that is proved.
    pub fn learn(&mut self, terms: &Terms, goal: Goal) {
        if self.may_merge(terms, goal) {
            self.proved.insert(goal.after, goal.before);
        }
    }

    /// A goal shows no equality if it has a condition, or if the input's poison may be anything in it.
    fn may_merge(&self, terms: &Terms, goal @ Goal { before, after, .. }: Goal) -> bool {
        self.given.contains(&before)
            && !self.given.contains(&after)
            && goal == Goal::equal(before, after)
            && !terms.has(before, Traits::POISON)
            && terms.width(before) == terms.width(after)
            && (terms.is_uniform(before) || !terms.is_uniform(after))
    }

    /// `goal`, with an output that has the same value.
    pub fn apply(&self, goal: Goal) -> Goal {
        Goal { after: self.of(goal.after), after_path: self.of(goal.after_path), ..goal }
    }
}
