//! Takes poison out of a goal.
//!
//! Where a value of the input function is poison, the output may do anything. The condition for that may say too
//! little, which costs a proof, but never too much. Any other poison of the input may be taken to be the value that
//! the hardware computes. The output's poison goes only where it plainly cannot arise; for the rest, the solver sees an
//! arbitrary value.

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::value::{Id, Op};

use crate::goal::Goal;
use crate::graph::{Args, FALSE, Terms, Traits, deeper};

#[derive(Default)]
pub struct Poison(FxHashMap<Id, Id>);

impl Poison {
    /// A goal that implies `goal`, and has as little poison in it as can be.
    pub fn remove(&mut self, terms: &mut Terms, goal: Goal) -> Goal {
        if !goal.has_poison(terms) {
            return goal;
        }
        let (value, lanes) = (self.of(terms, goal.before), self.of(terms, goal.lanes));
        let poisoned = terms.or(value, lanes);
        let sound = terms.not(poisoned);
        let [sound] = strip(terms, [sound], Op::is_black_box, |_, _| true);
        let cannot_arise = |terms: &mut Terms, [broken, _]: [Id; 2]| terms.assuming(sound, broken) == FALSE;
        let [before, after, lanes] =
            strip(terms, [goal.before, goal.after, goal.lanes], Op::crosses_lanes, cannot_arise);
        // The input imitates the poison that is left in the output.
        let left: FxHashSet<[Id; 2]> =
            (terms.cone_with(Traits::POISON, [after, goal.path, goal.after_path]).into_iter())
                .filter_map(|id| terms.args_of(Op::Poison, id).map(|[broken, value, _]| [broken, value]))
                .collect();
        let [before, lanes] = strip(terms, [before, lanes], Op::is_black_box, |_, args| !left.contains(&args));
        Goal { before, after, lanes: terms.and(lanes, sound), ..goal }
    }

    /// The condition under which all of `value` is poison.
    fn of(&mut self, terms: &mut Terms, value: Id) -> Id {
        let Some((op, [a, b, c])) = terms.op(value).filter(|_| terms.has(value, Traits::POISON)) else { return FALSE };
        if let Some(&known) = self.0.get(&value) {
            return known;
        }
        let args = terms.term(value).args.clone();
        let poisoned: Vec<Id> = match op {
            Op::Store(_) | Op::Join | Op::Opaque { .. } | Op::Fresh { .. } | Op::Load(_) => return FALSE,
            // These stand for a diagram that grew too large, and may hide a select.
            Op::And | Op::Xor if terms.width(value) == 1 => return FALSE,
            _ => args.iter().map(|&arg| deeper(|| self.of(terms, arg))).collect(),
        };
        let result = match op {
            Op::Ite => {
                // A poisoned test matters only where the arms differ: a diagram tests atoms that a select would not.
                let (chosen, both) = (terms.select(a, poisoned[1], poisoned[2]), terms.and(poisoned[1], poisoned[2]));
                let differ = terms.equal(b, c);
                let differ = if terms.width(value) == 1 { terms.not(differ) } else { crate::graph::TRUE };
                let either_way = terms.or(differ, both);
                terms.select(poisoned[0], either_way, chosen)
            }
            Op::Concat => terms.and(poisoned[0], poisoned[1]),
            Op::AtLane => terms.make(Op::AtLane, 1, &[poisoned[0], b]),
            Op::Ballot => FALSE,
            // A lane reads only one field of a mask.
            Op::MaskBit => poisoned[0],
            _ => {
                let own = if op == Op::Poison { a } else { FALSE };
                // An operation on a word spreads the poison of any field of it.
                let fields: Vec<Id> = args.iter().map(|&arg| self.in_some_field(terms, arg)).collect();
                fields.into_iter().fold(own, |any, field| terms.or(any, field))
            }
        };
        self.0.insert(value, result);
        result
    }

    fn in_some_field(&mut self, terms: &mut Terms, value: Id) -> Id {
        match terms.args_of(Op::Concat, value) {
            Some([high, low, _]) => {
                let (high, low) = (self.of(terms, high), self.in_some_field(terms, low));
                terms.or(high, low)
            }
            None => self.of(terms, value),
        }
    }
}

/// `value` as the hardware computes it.
pub fn without_poison(terms: &mut Terms, value: Id) -> Id {
    strip(terms, [value], |_| false, |_, _| true)[0]
}

/// `roots`, with each poison that `goes` replaced by its value. What lies below an operation that `stops` is kept.
fn strip<const N: usize>(
    terms: &mut Terms,
    roots: [Id; N],
    stops: fn(Op) -> bool,
    goes: impl Fn(&mut Terms, [Id; 2]) -> bool,
) -> [Id; N] {
    struct Stripping<'a> {
        stops: fn(Op) -> bool,
        goes: &'a dyn Fn(&mut Terms, [Id; 2]) -> bool,
        done: FxHashMap<Id, Id>,
    }
    fn rebuild(terms: &mut Terms, id: Id, how: &mut Stripping) -> Id {
        let Some((op, _)) = terms.op(id).filter(|(op, _)| terms.has(id, Traits::POISON) && !(how.stops)(*op)) else {
            return id;
        };
        if let Some(&done) = how.done.get(&id) {
            return done;
        }
        let old = terms.term(id).args.clone();
        let args: Args = old.iter().map(|&arg| deeper(|| rebuild(terms, arg, how))).collect();
        let is_gone = op == Op::Poison && (how.goes)(terms, [args[0], args[1]]);
        let result = if is_gone { args[1] } else { terms.make(op, terms.width(id), &args) };
        how.done.insert(id, result);
        result
    }
    let mut how = Stripping { stops, goes: &goes, done: FxHashMap::default() };
    roots.map(|root| rebuild(terms, root, &mut how))
}
