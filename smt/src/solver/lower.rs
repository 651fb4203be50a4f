//! Writes a goal as an SMT-LIB query about one symbolic lane.
//!
//! A term is lowered at a lane. A vector input is one variable for each lane at which it is needed, equal where the
//! lanes are. Whatever is left out or made a free variable only adds behaviours, so `unsat` is a proof at every
//! precision, and `sat` is a counterexample only once it has been replayed.

use std::fmt::Write;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::concrete::{Variable, evaluate};
use waveproof_isa::value::{FloatOp, Format, Id, Input, Op, Space};

use super::operators::{self, literal, resize, slice};
use super::query::{Precision, Query, Question, Readable};
use crate::goal::Goal;
use crate::graph::{Head, Terms, deeper};

/// A query of more bytes than this is not written.
const MAX_TEXT: usize = 1 << 20;
/// Pairs of a lane and a mask that are tied together when the lanes are not expanded.
const MAX_INSTANCES: usize = 600;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Expr {
    pub text: Rc<str>,
    known: Option<u64>,
}

pub(super) struct Lowering<'a> {
    pub terms: &'a Terms,
    question: &'a Question<'a>,
    query: Query,
    cut: FxHashSet<Id>,
    lowered: FxHashMap<(Id, Option<usize>), Expr>,
    lanes: Vec<Expr>,
    /// The lanes at which masks and requirements are spelled out.
    key_lanes: Vec<usize>,
    ballots: Vec<(Id, Expr)>,
    /// The lanes at which each free vector has a variable.
    instances: FxHashMap<Id, Vec<(usize, Expr)>>,
    functions: FxHashMap<(Op, u32, Vec<u32>), usize>,
    /// Nested `let`s, left open. Z3 4.8 takes quadratic time to read as many `define-fun`s.
    bindings: String,
    definitions: usize,
    assertions: String,
}

impl Query {
    /// `None` if the query would be too large.
    pub fn of(terms: &Terms, question: &Question<'_>) -> Option<Query> {
        let exact = Precision { whole_terms: false, arithmetic: false, all_lanes: false };
        let query = Query {
            text: String::new(),
            logic: "QF_BV",
            widths: Vec::new(),
            uses_exec_not_zero: false,
            has_floats: false,
            loose: exact,
            lanes: Vec::new(),
            inputs: Vec::new(),
            loads: Vec::new(),
        };
        let goal = question.goal;
        let mut cut = if question.precision.whole_terms { FxHashSet::default() } else { shared(terms, goal) };
        if question.is_lean {
            let [ours, theirs] = [goal.before, goal.after].map(|root| terms.cone([root]));
            let all = terms.cone([goal.path, goal.after_path, goal.lanes, goal.before]).into_iter();
            let is_compare = |id: Id| terms.is(id, |op| matches!(op, Op::Float(FloatOp::Less | FloatOp::Equal)));
            cut.extend(all.filter(|id| is_compare(*id) && ours.contains(id) == theirs.contains(id)));
        }
        let mut lowering = Lowering {
            terms,
            question,
            query,
            cut,
            lowered: FxHashMap::default(),
            lanes: Vec::new(),
            key_lanes: Vec::new(),
            ballots: Vec::new(),
            instances: FxHashMap::default(),
            functions: FxHashMap::default(),
            bindings: String::new(),
            definitions: 0,
            assertions: String::new(),
        };
        let lane = lowering.new_lane();
        for condition in [goal.path, goal.after_path, goal.lanes] {
            lowering.require(condition, lane)?;
        }
        let (before, after) = (lowering.lower(goal.before, lane)?, lowering.lower(goal.after, lane)?);
        lowering.assert(format_args!("(distinct {} {})", before.text, after.text));
        lowering.finish()
    }
}

/// The computations that both sides of `goal` contain.
fn shared(terms: &Terms, goal: Goal) -> FxHashSet<Id> {
    // Terms far below the two are shared or not as it happens; looking for them would make long functions slow.
    const NEAR: usize = 400;
    let cone = |root: Id| {
        let (mut seen, mut pending) = (FxHashSet::default(), std::collections::BinaryHeap::from([root]));
        while let Some(id) = pending.pop().filter(|_| seen.len() < NEAR) {
            if seen.insert(id) {
                pending.extend(terms.term(id).args.iter().copied());
            }
        }
        seen
    };
    let is_computation = |id: &Id| match terms.op(*id) {
        None | Some((Op::Extract(_) | Op::Concat | Op::Sext | Op::Not | Op::Lane, _)) => false,
        Some((Op::Float(FloatOp::Flush | FloatOp::PlusZero | FloatOp::Neg | FloatOp::Abs) | Op::AnyZeroSign, _)) => {
            false
        }
        Some((Op::Ballot | Op::FirstLane | Op::AtLane, _)) => false,
        Some(_) => terms.width(*id) > 1,
    };
    let ours = cone(goal.before);
    cone(goal.after).into_iter().filter(|id| ours.contains(id) && is_computation(id)).collect()
}

impl Lowering<'_> {
    fn finish(mut self) -> Option<Query> {
        let wave_size = self.terms.wave_size;
        if self.question.precision.all_lanes {
            self.key_lanes =
                (0..wave_size).map(|lane| self.lane(constant(wave_size.ilog2(), lane.into()))).chain([0]).collect();
        }
        // Spelling out a condition can bring new masks and lanes, so this goes on until nothing is new.
        let (mut done, mut witnessed) = (FxHashSet::default(), 0);
        let limit = if self.question.precision.all_lanes { usize::MAX } else { MAX_INSTANCES };
        loop {
            let count = done.len();
            for position in 0..self.key_lanes.len() {
                let lane = self.key_lanes[position];
                for (index, &requirement) in self.question.requirements.iter().enumerate() {
                    if done.len() < limit && done.insert((usize::MAX - index, lane)) {
                        self.require(requirement, lane)?;
                    }
                }
                for index in 0..self.ballots.len() {
                    if done.len() < limit && done.insert((index, lane)) {
                        let (condition, mask) = self.ballots[index].clone();
                        let (holds, bit) = (self.lower(condition, lane)?, self.mask_bit(&mask, lane));
                        self.assert(format_args!("(= {} {})", holds.text, bit.text));
                    }
                }
            }
            if done.len() == count {
                // A mask that is not empty has some lane in it.
                let has_room = count < limit && !self.question.is_lean;
                let Some((_, mask)) = self.ballots.get(witnessed).cloned().filter(|_| has_room) else { break };
                let witness = self.new_lane();
                let bit = self.mask_bit(&mask, witness);
                self.assert(format_args!("(or (= {} {}) (= {} #b1))", mask.text, literal(wave_size, 0), bit.text));
                witnessed += 1;
            }
        }
        self.query.loose.all_lanes |= !self.question.precision.all_lanes && self.query.lanes.len() > 1;
        self.query.uses_exec_not_zero &= self.query.lanes.len() > 1;
        self.query.logic = match (self.query.has_floats, self.functions.is_empty()) {
            (true, true) => "QF_FPBV",
            (true, false) => "ALL",
            (false, true) => "QF_BV",
            (false, false) => "QF_UFBV",
        };
        let close = ")".repeat(self.definitions);
        _ = writeln!(self.query.text, "(assert\n{} (and\n{} ){close})", self.bindings, self.assertions);
        Some(self.query)
    }

    pub(super) fn assert(&mut self, formula: std::fmt::Arguments<'_>) {
        _ = writeln!(self.assertions, "  {formula}");
    }

    fn require(&mut self, condition: Id, lane: usize) -> Option<()> {
        let holds = self.lower(condition, lane)?;
        if holds.known != Some(1) {
            self.assert(format_args!("(= {} #b1)", holds.text));
        }
        Some(())
    }

    fn variable(&mut self, width: u32) -> (usize, Expr) {
        let index = self.query.widths.len();
        self.query.widths.push(width);
        _ = writeln!(self.query.text, "(declare-const x{index} (_ BitVec {width}))");
        (index, Expr { text: format!("x{index}").into(), known: None })
    }

    pub(super) fn define(&mut self, text: &str) -> Expr {
        self.definitions += 1;
        _ = writeln!(self.bindings, " (let ((t{} {text}))", self.definitions);
        Expr { text: format!("t{}", self.definitions).into(), known: None }
    }

    fn new_lane(&mut self) -> usize {
        let (index, number) = self.variable(self.terms.wave_size.ilog2());
        self.query.lanes.push(Readable::Variable(index));
        self.lanes.push(number);
        self.key_lanes.push(self.lanes.len() - 1);
        self.lanes.len() - 1
    }

    fn lane(&mut self, number: Expr) -> usize {
        if let Some(lane) = self.lanes.iter().position(|lane| *lane == number) {
            return lane;
        }
        let readable = number
            .known
            .map_or_else(|| Readable::Variable(self.copy(&number, self.terms.wave_size.ilog2())), Readable::Constant);
        self.query.lanes.push(readable);
        self.lanes.push(number);
        self.lanes.len() - 1
    }

    fn mask_bit(&mut self, mask: &Expr, lane: usize) -> Expr {
        let (size, lane) = (self.terms.wave_size, self.lanes[lane].clone());
        match (mask.known, lane.known) {
            (Some(mask), Some(lane)) => constant(1, mask >> lane & 1),
            (_, Some(lane)) => self.define(&slice(&mask.text, lane as u32, 1)),
            _ => {
                self.define(&slice(&format!("(bvlshr {} {})", mask.text, resize(&lane.text, size.ilog2(), size)), 0, 1))
            }
        }
    }

    /// A variable for `id` at `lane`, which equals those at other lanes where the lanes are the same.
    fn free(&mut self, id: Id, lane: Option<usize>, input: Option<Variable>) -> Expr {
        let (index, value) = self.variable(self.terms.width(id));
        self.query.inputs.extend(input.map(|input| (input, lane, index)));
        if let Some(lane) = lane {
            let mut others = self.instances.remove(&id).unwrap_or_default();
            for (other, theirs) in &others {
                let (a, b) = (self.lanes[lane].clone(), self.lanes[*other].clone());
                if a.known.is_none() || b.known.is_none() {
                    self.assert(format_args!("(=> (= {} {}) (= {} {}))", a.text, b.text, value.text, theirs.text));
                }
            }
            others.push((lane, value.clone()));
            self.instances.insert(id, others);
        }
        value
    }

    /// A call of an unknown function, which `op` and the widths name.
    pub(super) fn call(&mut self, op: Op, width: u32, args: &[(u32, &Expr)]) -> String {
        let (widths, next) = (Vec::from_iter(args.iter().map(|(width, _)| *width)), self.functions.len());
        let sorts: String = widths.iter().map(|width| format!("(_ BitVec {width})")).collect();
        let index = *self.functions.entry((op, width, widths)).or_insert(next);
        if index == next {
            _ = writeln!(self.query.text, "(declare-fun f{index} ({sorts}) (_ BitVec {width}))");
        }
        format!("(f{index} {})", args.iter().map(|(_, arg)| &*arg.text).collect::<Vec<_>>().join(" "))
    }

    fn lower(&mut self, id: Id, lane: usize) -> Option<Expr> {
        let id = self.question.aliases.get(&id).copied().unwrap_or(id);
        let key = (id, (!self.terms.is_uniform(id)).then_some(lane));
        if let Some(done) = self.lowered.get(&key) {
            return Some(done.clone());
        }
        if self.bindings.len() + self.assertions.len() > MAX_TEXT {
            return None;
        }
        let expr = deeper(|| self.lower_new(id, lane, key.1))?;
        self.lowered.insert(key, expr.clone());
        Some(expr)
    }

    fn lower_new(&mut self, id: Id, lane: usize, at: Option<usize>) -> Option<Expr> {
        let (terms, precision) = (self.terms, self.question.precision);
        let (term, width) = (terms.term(id), terms.width(id));
        let op = match term.head {
            Head::Constant(bits) => return Some(constant(width, bits)),
            Head::Input(input) => {
                let value = self.free(id, at, Some(Variable::Input(input)));
                if input == Input::Exec {
                    self.assert(format_args!("(distinct {} {})", value.text, literal(width, 0)));
                    self.query.uses_exec_not_zero = true;
                }
                return Some(value);
            }
            Head::Op(_) if self.cut.contains(&id) => {
                self.query.loose.whole_terms = true;
                let value = self.free(id, at, None);
                return Some(self.with_float_facts(value, id));
            }
            Head::Op(op) => op,
        };
        match op {
            Op::Lane => return Some(self.lanes[lane].clone()),
            Op::Store(_) | Op::Join | Op::Opaque { .. } => return Some(self.free(id, at, None)),
            Op::Load(_) if self.question.is_lean => return Some(self.free(id, at, None)),
            Op::Fresh { result, vector } if terms.known(term.args[0]).is_some() => {
                let event = terms.known(term.args[0])? as u32;
                return Some(self.free(id, at, Some(Variable::Fresh { event, result, vector })));
            }
            Op::Ballot => return self.ballot(term.args[0]),
            Op::AtLane => {
                let number = self.lower(term.args[1], lane)?;
                let other = self.lane(number);
                if (lane == 0 || terms.is_uniform(term.args[1])) && !self.key_lanes.contains(&other) {
                    self.key_lanes.push(other);
                }
                return self.lower(term.args[0], other);
            }
            Op::Ite => {
                if let Some(test) = self.lower(term.args[0], lane)?.known {
                    return self.lower(term.args[2 - test as usize], lane);
                }
            }
            _ => {}
        }
        let args = term.args.iter().map(|&arg| self.lower(arg, lane)).collect::<Option<Vec<Expr>>>()?;
        let mut sized: Vec<(u32, &Expr)> = term.args.iter().map(|&arg| terms.width(arg)).zip(&args).collect();
        let (arg_width, number) = (sized[0].0, self.lanes[lane].clone());
        let is_product = op == Op::Mul && args.iter().all(|arg| arg.known.is_none());
        let text = match op {
            Op::MaskBit => return Some(self.mask_bit(&args[0], lane)),
            Op::Fresh { vector: true, .. } | Op::Load(Space::Private) => {
                sized.push((terms.wave_size.ilog2(), &number));
                self.call(op, width, &sized)
            }
            Op::Fresh { .. } | Op::Load(_) | Op::Uninterpreted(_) => self.call(op, width, &sized),
            Op::Poison if args[0].known == Some(0) => return Some(args[1].clone()),
            Op::Poison => format!("(ite (= {} #b1) {} {})", args[0].text, self.free(id, at, None).text, args[1].text),
            Op::AnyNan => {
                let format = Format::of_width(width);
                let nan = format!("(bvor {} {})", self.free(id, at, None).text, literal(width, format.quiet_nan()));
                format!("(ite {} {nan} {})", operators::is_nan(&args[0].text, format), args[0].text)
            }
            Op::AnyZeroSign => {
                let (magnitude, zero) = (slice(&args[0].text, 0, width - 1), literal(width - 1, 0));
                let sign = slice(&self.free(id, at, None).text, 0, 1);
                format!("(ite (= {magnitude} {zero}) (concat {sign} {zero}) {})", args[0].text)
            }
            _ if args.iter().all(|arg| arg.known.is_some()) => {
                let value = |index: usize| args.get(index).and_then(|arg| arg.known).unwrap_or(0);
                return Some(constant(width, evaluate(op, width, arg_width, [value(0), value(1), value(2)])?));
            }
            _ if !precision.arithmetic && (is_product || operators::needs_floats(op)) => {
                self.query.loose.arithmetic = true;
                let result = self.stand_in(op, width, &sized);
                if let Op::Float(op) = op {
                    self.propagate_nan(op, &sized, (width, &result));
                }
                return Some(self.with_float_facts(result, id));
            }
            _ => {
                self.query.has_floats |= operators::needs_floats(op);
                operators::text(op, width, arg_width, &args.iter().map(|arg| &*arg.text).collect::<Vec<_>>())
            }
        };
        let value = self.define(&text);
        if let (Op::Load(space), true) = (op, precision.whole_terms) {
            let copies = [self.copy(&args[1], terms.width(term.args[1])), self.copy(&value, width)];
            self.query.loads.push((space, lane, copies));
        }
        Some(value)
    }

    /// A variable that equals `value`, so that a model shows it.
    fn copy(&mut self, value: &Expr, width: u32) -> usize {
        let (index, copy) = self.variable(width);
        self.assert(format_args!("(= {} {})", copy.text, value.text));
        index
    }

    fn ballot(&mut self, condition: Id) -> Option<Expr> {
        let size = self.terms.wave_size;
        if !self.question.precision.all_lanes {
            let (_, mask) = self.variable(size);
            self.ballots.push((condition, mask.clone()));
            return Some(mask);
        }
        let mut bits = Vec::new();
        for number in (0..size).rev() {
            let lane = self.lane(constant(size.ilog2(), number.into()));
            bits.push(self.lower(condition, lane)?.text);
        }
        Some(self.define(&format!("(concat {})", bits.join(" "))))
    }
}

fn constant(width: u32, bits: u64) -> Expr {
    Expr { text: literal(width, bits).into(), known: Some(bits) }
}
