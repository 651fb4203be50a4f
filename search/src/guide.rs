//! Tells the generic opcodes of the input what the output has computed, so that they can take the same liberties.

use rustc_hash::FxHashSet;
use waveproof_isa::generic::Guide;
use waveproof_isa::value::{FloatOp, Id, Op};
use waveproof_smt::graph::{Graph, Terms};

pub(crate) struct Shown<'g> {
    graph: &'g Graph,
    terms: FxHashSet<Id>,
    outlines: FxHashSet<Outline>,
    pub frees_nans: bool,
}

/// A float operation, and the one that gives its first operand.
type Outline = [FloatOp; 2];

fn outline(terms: &Terms, id: Id) -> Option<Outline> {
    let (Op::Float(outer), [first, ..]) = terms.op(id)? else { return None };
    let first = terms.args_of(Op::Float(FloatOp::Flush), first).map_or(first, |[inner, ..]| inner);
    if let (Op::Float(inner), _) = terms.op(first)? { Some([outer, inner]) } else { None }
}

impl<'g> Shown<'g> {
    /// `roots` are the output's side of the goals that are open.
    pub fn under(graph: &'g Graph, roots: impl IntoIterator<Item = Id>) -> Shown<'g> {
        let terms = graph.terms().cone(roots);
        let outlines = terms.iter().filter_map(|&id| outline(&graph.terms(), id)).collect();
        Shown { graph, terms, outlines, frees_nans: false }
    }
}

impl Guide for Shown<'_> {
    fn has(&self, value: Id) -> bool {
        self.terms.contains(&value)
    }

    fn has_like(&self, value: Id) -> bool {
        outline(&self.graph.terms(), value).is_some_and(|outline| self.outlines.contains(&outline))
    }

    fn frees_nans(&self) -> bool {
        self.frees_nans
    }
}
