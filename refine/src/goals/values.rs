//! The goals for what is observed. Where the input shows nothing but an undefined value, it asks for none.

use waveproof_isa::value::{Id, Input, Op, Val};
use waveproof_smt::goal::Goal;
use waveproof_smt::graph::{FALSE, Head, TRUE, Terms, Traits, deeper};

use super::{CHOSEN, Obligations};
use crate::memory::Speller;

impl<'d> Obligations<'d> {
    /// As [`Obligations::value`], in those of the input's `lanes` for which `condition` of the output holds.
    pub(crate) fn value_where(&mut self, lanes: Val<'d>, condition: Val<'d>, before: Id, after: Id) {
        if !self.graph.terms().has(condition.id(), CHOSEN | Traits::POISON) {
            return self.value((lanes & condition).id(), before, after);
        }
        // Among the input's lanes, what is free in the condition would be the input's to settle.
        let [before, after] = [before, after].map(|value| Val::of(self.graph, value));
        let is_undefined = self.graph.terms().has(before.id(), Traits::CHOICE);
        self.value(lanes.id(), before.id(), if is_undefined { after } else { condition.select(after, before) }.id());
    }

    /// Adds the goals for two sets of stores. Selection drops stores of undefined values, and forwards such values
    /// through variables, which shows only byte by byte.
    pub(crate) fn stores(&mut self, before: Id, after: Id, is_generic: bool) {
        let is_doubtful = is_generic
            && before != after
            && {
                let terms = &*self.graph.terms();
                let is_astray = |id: &Id| matches!(terms.op(*id), Some((Op::Store(_), [.., address])) if terms.has(address, Traits::CHOICE));
                terms.has(before, Traits::CHOICE) && !terms.cone_with(Traits::CHOICE, [before]).iter().any(is_astray)
            };
        let spell = || Speller::default().goals(&mut self.graph.terms_mut(), Goal::equal(before, after));
        match is_doubtful.then(spell).flatten() {
            Some(bytes) => bytes.into_iter().for_each(|byte| self.value(byte.lanes, byte.before, byte.after)),
            None => self.push(TRUE, before, after),
        }
    }

    /// Adds the goals for one observed value. Where it is simply undefined, any value will do.
    pub(crate) fn value(&mut self, lanes: Id, before: Id, after: Id) {
        let (mut pending, mut goals) = (Vec::new(), Vec::new());
        {
            let terms = &mut *self.graph.terms_mut();
            let (before, after) = narrowed(terms, self.path, before, after);
            let (before, after) = narrowed(terms, lanes, before, after);
            pending.push((lanes, before, after, Vec::new()));
            while let Some((mut lanes, mut before, mut after, mut beside)) = pending.pop() {
                let is_doubtful = terms.has(before, Traits::CHOICE | Traits::POISON);
                let is_parted = before != after && (is_doubtful || terms.width(before) > 32);
                let parts = is_parted.then(|| fields(terms, before)).flatten();
                if before != after && terms.are_masks(before, after) && lanes == TRUE {
                    (before, after) = (terms.mask_bit(before), terms.mask_bit(after));
                    // One bit that is the same for all lanes fills many places.
                    let atoms = if is_doubtful { terms.atoms(before) } else { Default::default() };
                    beside.extend(atoms.into_iter().filter(|&atom| terms.is_uniform(atom)));
                } else if let Some((high, low)) = parts {
                    let theirs = terms.split(after, terms.width(low));
                    // One read may have filled several places of a dword with the same bits.
                    let is_dword = terms.width(before) <= 32;
                    let with = |other| Vec::from_iter(beside.iter().copied().chain(is_dword.then_some(other)));
                    pending.extend([(lanes, high, theirs.0, with(low)), (lanes, low, theirs.1, with(high))]);
                    continue;
                }
                let is_fixed =
                    !self.fixed.is_empty() && !terms.cone_with(Traits::CHOICE, [before]).is_disjoint(&self.fixed);
                if is_doubtful && !is_fixed {
                    let undefined = undefined_where(terms, before, &beside, 0);
                    let defined = terms.not(undefined);
                    lanes = terms.and(lanes, defined);
                }
                let (before, after) = narrowed(terms, lanes, before, after);
                goals.push((lanes, before, after));
            }
        }
        for (lanes, before, after) in goals {
            self.say_something |= lanes != FALSE && self.path != FALSE;
            self.push(lanes, before, after);
        }
    }
}

/// Two values, simplified for where `condition` of the input holds. If that depends on a choice which is yet to be
/// made, it says nothing about the output.
pub(crate) fn narrowed(terms: &mut Terms, condition: Id, before: Id, after: Id) -> (Id, Id) {
    let is_settled = !terms.has(condition, CHOSEN);
    (terms.assuming(condition, before), if is_settled { terms.assuming(condition, after) } else { after })
}

/// The high and the low part of a term that has fields. Undefined ones stay with the others of their dword.
fn fields(terms: &mut Terms, value: Id) -> Option<(Id, Id)> {
    let [high, low, _] = terms.args_of(Op::Concat, value)?;
    Some(if terms.width(value) > 32 && terms.has(value, Traits::CHOICE) { terms.split(value, 32) } else { (high, low) })
}

/// A condition under which `value` is nothing but an undefined value. One that `tests` depend on is no longer free: they
/// select it, as in a minimum, or stand beside it.
fn undefined_where(terms: &mut Terms, value: Id, tests: &[Id], depth: u32) -> Id {
    const MAX_DEPTH: u32 = 10;
    if !terms.has(value, Traits::CHOICE) || depth > MAX_DEPTH {
        return FALSE;
    }
    let unless_tested = |terms: &Terms, input: Id| {
        if terms.cone_with(Traits::CHOICE, tests.iter().copied()).contains(&input) { FALSE } else { TRUE }
    };
    match (terms.term(value).head, terms.op(value)) {
        (Head::Input(Input::Undefined { .. }), _) => unless_tested(terms, value),
        (_, Some((Op::Extract(_) | Op::MaskBit, [whole, ..]))) if matches!(terms.term(whole).head, Head::Input(_)) => {
            unless_tested(terms, whole)
        }
        (_, Some((Op::Concat, _))) => {
            let (high, low) = fields(terms, value).expect("it has some");
            let is_dword = terms.width(value) <= 32;
            let [high, low] = [(high, low), (low, high)].map(|(part, other)| {
                undefined_where(terms, part, &[tests, is_dword.then_some(other).as_slice()].concat(), depth + 1)
            });
            terms.and(high, low)
        }
        (_, Some((Op::Ite, _))) if terms.width(value) == 1 => {
            // A diagram tests an undefined bit like any other. It is that bit where the bit alone decides.
            let mut undefined = FALSE;
            for atom in terms.atoms(value) {
                if undefined_where(terms, atom, tests, depth + 1) == TRUE {
                    let [high, low] = [true, false].map(|bit| terms.cofactor(value, atom, bit));
                    let not_low = terms.not(low);
                    let follows = terms.and(high, not_low);
                    if !terms.has(follows, Traits::CHOICE) {
                        undefined = terms.or(undefined, follows);
                    }
                }
            }
            undefined
        }
        (_, Some((Op::Ite, [test, yes, no]))) => {
            let tests = [tests, &[test]].concat();
            let [yes, no] = [yes, no].map(|arm| deeper(|| undefined_where(terms, arm, &tests, depth + 1)));
            terms.select(test, yes, no)
        }
        _ => FALSE,
    }
}
