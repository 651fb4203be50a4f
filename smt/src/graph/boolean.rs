//! Conditions, as ordered decision diagrams.
//!
//! A one-bit `Ite` tests an atom, and newer atoms are tested first. So all the ways in which passes save, narrow and
//! restore exec come to one term for one set of lanes. A diagram that grows too large becomes an atom itself.

use waveproof_isa::value::{Id, Op};

use super::{FALSE, Head, Key, TRUE, Term, Terms};

/// New diagram nodes that one operation may visit.
const BUDGET: u32 = 400;

impl Terms {
    pub fn not(&mut self, a: Id) -> Id {
        self.make(Op::Not, self.width(a), &[a])
    }

    pub fn and(&mut self, a: Id, b: Id) -> Id {
        self.binary(Op::And, a, b)
    }

    pub fn or(&mut self, a: Id, b: Id) -> Id {
        self.binary(Op::Or, a, b)
    }

    pub(super) fn boolean(&mut self, op: Op, a: Id, b: Id, c: Id) -> Id {
        let (test, yes, no) = match op {
            Op::Not => (a, FALSE, TRUE),
            Op::And | Op::Mul => (a, b, FALSE),
            Op::Or => (a, TRUE, b),
            Op::Ite => (a, b, c),
            _ => (a, self.not(b), b),
        };
        self.diagram(test, yes, no, &mut { BUDGET }).unwrap_or_else(|| {
            // `no ^ (test & (yes ^ no))`, from operations that no diagram looks into.
            let differs = self.raw(Op::Xor, 1, &[yes, no]);
            let flips = self.raw(Op::And, 1, &[test, differs]);
            self.raw(Op::Xor, 1, &[no, flips])
        })
    }

    /// The atom that `condition` tests first, if it is not constant.
    pub fn first_atom(&self, condition: Id) -> Option<Id> {
        (condition > TRUE).then(|| self.args_of(Op::Ite, condition).map_or(condition, |[atom, ..]| atom))
    }

    /// What `condition` is if `atom`, which it tests first or not at all, is true and if it is false.
    pub fn branches(&self, condition: Id, atom: Id) -> (Id, Id) {
        match self.args_of(Op::Ite, condition) {
            Some([tested, yes, no]) if tested == atom => (yes, no),
            _ if condition == atom => (TRUE, FALSE),
            _ => (condition, condition),
        }
    }

    fn diagram(&mut self, test: Id, yes: Id, no: Id, budget: &mut u32) -> Option<Id> {
        let (yes, no) = (if yes == test { TRUE } else { yes }, if no == test { FALSE } else { no });
        match (test, yes, no) {
            (TRUE, ..) => return Some(yes),
            (FALSE, ..) => return Some(no),
            (_, TRUE, FALSE) => return Some(test),
            _ if yes == no => return Some(yes),
            _ => {}
        }
        let term = Term { head: Head::Op(Op::Ite), width: 1, args: [test, yes, no][..].into() };
        let key = Key::of(&term);
        if let Some(id) = self.table.get(&self.nodes, key, &term) {
            return Some(id);
        }
        *budget = budget.checked_sub(1)?;
        let atom = [test, yes, no].into_iter().filter_map(|id| self.first_atom(id)).max()?;
        let [test, yes, no] = [test, yes, no].map(|id| self.branches(id, atom));
        let (high, low) = (self.diagram(test.0, yes.0, no.0, budget)?, self.diagram(test.1, yes.1, no.1, budget)?);
        let id = match (high, low) {
            (TRUE, FALSE) => atom,
            _ if high == low => high,
            // A part that outgrew the budget before is a newer atom, and cannot go below this one.
            _ if self.first_atom(high).max(self.first_atom(low)) >= Some(atom) => return None,
            _ => self.raw(Op::Ite, 1, &[atom, high, low]),
        };
        Some(self.enter(key, term, Some(id)))
    }

    /// A condition that equals `condition` where `care` holds, and tests no more atoms.
    pub(super) fn restrict(&mut self, condition: Id, care: Id) -> Id {
        let (Some(atom), Some(care_atom)) = (self.first_atom(condition), self.first_atom(care)) else {
            return condition;
        };
        if condition == care {
            return TRUE;
        }
        if care_atom > atom {
            let (high, low) = self.branches(care, care_atom);
            let either = self.or(high, low);
            let is_smaller = self.first_atom(either) < Some(care_atom);
            return if is_smaller { self.assuming(either, condition) } else { condition };
        }
        let ((high, low), cares) = (self.branches(condition, atom), self.branches(care, atom));
        // A mask is not empty for a lane that is in it.
        if let Some(lanes) = self.lanes_found_empty(atom).filter(|_| !self.is_uniform(care))
            && self.assuming(care, lanes) == TRUE
        {
            return self.assuming(care, low);
        }
        match cares {
            (care, FALSE) => self.assuming(care, high),
            (FALSE, care) => self.assuming(care, low),
            _ => {
                let (high, low) = (self.assuming(cares.0, high), self.assuming(cares.1, low));
                self.make(Op::Ite, 1, &[atom, high, low])
            }
        }
    }

    /// `condition` with `atom` fixed to `value`.
    pub fn cofactor(&mut self, condition: Id, atom: Id, value: bool) -> Id {
        let literal = if value { atom } else { self.not(atom) };
        self.assuming(literal, condition)
    }

    /// The atoms of `condition`, newest first.
    pub fn atoms(&self, condition: Id) -> Vec<Id> {
        let (mut atoms, mut seen, mut pending) = (Vec::new(), rustc_hash::FxHashSet::default(), vec![condition]);
        while let Some(id) = pending.pop() {
            if let Some(atom) = self.first_atom(id).filter(|_| seen.insert(id)) {
                atoms.push(atom);
                pending.extend(<[Id; 2]>::from(self.branches(id, atom)));
            }
        }
        atoms.sort_unstable_by(|a, b| b.cmp(a));
        atoms.dedup();
        atoms
    }

    /// Whether `condition` holds when all its atoms are false. Of a condition and its negation, one does.
    pub(super) fn is_negated(&self, mut condition: Id) -> bool {
        while let Some(atom) = self.first_atom(condition) {
            condition = self.branches(condition, atom).1;
        }
        condition == TRUE
    }
}
