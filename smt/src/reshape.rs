//! Gives the output's trees of selects the shapes that the input's have.
//!
//! Two trees are equal if they come to each leaf under the same condition, in whatever order they test. Coalescing
//! changes that order, and above a sum or a read of another lane the terms then no longer look alike.

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::value::{Id, Op};

use crate::goal::Goal;
use crate::graph::{Args, FALSE, TRUE, Terms, deeper};

/// A tree with more paths is left as it is.
const MAX_PATHS: usize = 8;

/// Each leaf of a tree, in order, with the condition under which it is chosen.
type Leaves = Vec<(Id, Id)>;

#[derive(Default)]
pub(crate) struct Reshaper {
    /// The terms of the input that have been looked at.
    seen: FxHashSet<Id>,
    trees: FxHashMap<Leaves, Id>,
    done: FxHashMap<Id, Id>,
}

impl Reshaper {
    /// `goal`, with an output that has the same value.
    pub fn apply(&mut self, terms: &mut Terms, goal: Goal) -> Goal {
        let (mut pending, known) = (vec![goal.before], self.trees.len());
        while let Some(id) = pending.pop() {
            if self.seen.insert(id) {
                pending.extend_from_slice(&terms.term(id).args);
                self.trees.extend(leaves(terms, id).map(|leaves| (leaves, id)));
            }
        }
        if self.trees.len() > known {
            self.done.clear();
        }
        Goal { after: self.rebuild(terms, goal.after), ..goal }
    }

    fn rebuild(&mut self, terms: &mut Terms, id: Id) -> Id {
        let Some((op, _)) = terms.op(id).filter(|_| !self.seen.contains(&id)) else { return id };
        if let Some(&done) = self.done.get(&id) {
            return done;
        }
        let old = terms.term(id).args.clone();
        let args: Args = old.iter().map(|&arg| deeper(|| self.rebuild(terms, arg))).collect();
        let rebuilt = if args == old { id } else { terms.make(op, terms.width(id), &args) };
        let twin = leaves(terms, rebuilt).and_then(|leaves| self.trees.get(&leaves).copied());
        let result = twin.filter(|_| !self.seen.contains(&rebuilt)).unwrap_or(rebuilt);
        self.done.insert(id, result);
        result
    }
}

/// `None` for anything but a small tree of selects. Conditions have a normal form of their own.
fn leaves(terms: &mut Terms, tree: Id) -> Option<Leaves> {
    terms.args_of(Op::Ite, tree).filter(|_| terms.width(tree) > 1)?;
    let (mut found, mut pending, mut paths) = (Leaves::new(), vec![(tree, TRUE)], 1);
    while let Some((id, condition)) = pending.pop() {
        if let Some([test, yes, no]) = terms.args_of(Op::Ite, id) {
            paths += 1;
            (paths <= MAX_PATHS).then_some(())?;
            let opposite = terms.not(test);
            let arms = [(yes, terms.and(condition, test)), (no, terms.and(condition, opposite))];
            pending.extend(arms.into_iter().filter(|(_, condition)| *condition != FALSE));
        } else if let Some((_, known)) = found.iter_mut().find(|(leaf, _)| *leaf == id) {
            *known = terms.or(*known, condition);
        } else {
            found.push((id, condition));
        }
    }
    found.sort_unstable();
    Some(found)
}
