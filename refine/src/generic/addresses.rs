//! Gives an access of the output the address term of the input's access that it stands for.
//!
//! Passes compute addresses in their own way, above all in loops. If the output kept its own terms, all that it loads
//! would differ from the input's too. So it runs with the input's term, and their equality in the lanes that make the
//! access becomes a goal. Each such goal rests only on earlier ones, so the first address that differs fails its own.

use std::cell::RefCell;

use waveproof_isa::value::{Id, Val};
use waveproof_machine::Access;
use waveproof_mir::Instr;
use waveproof_smt::graph::{TRUE, Traits};

use crate::goals::CHOSEN;
use crate::{Obligations, Outcome, Runs, Side, Verdict};

/// Picks, among the addresses of the input's accesses, one that seems to equal this address of the output.
pub type Aligner<'a> = &'a dyn Fn(&[Id], Id) -> Option<usize>;

/// In `lanes`, the output was run with `taken` for its address `own`.
pub(crate) struct Readdressed<'d> {
    instr: &'d Instr,
    cuts: usize,
    lanes: Val<'d>,
    own: Val<'d>,
    taken: Val<'d>,
}

/// The address to use for `access`, if that is not its own.
pub(crate) fn readdress<'d>(
    input: &[Access<'d>],
    access: &Access<'d>,
    aligner: Aligner<'_>,
    done: &RefCell<Vec<Readdressed<'d>>>,
) -> Option<Val<'d>> {
    let (own, lanes, domain) = (access.address, access.lanes, access.address.domain());
    let distance = |other: Val<'d>| (other.width() == own.width()).then(|| domain.distance(own.id(), other.id()))?;
    let is_like = |other: &&Access<'d>| {
        other.writes == access.writes
            && other.address.width() == own.width()
            && other.address.id() == other.position.id()
    };
    if own.id() != access.position.id() || input.iter().filter(is_like).any(|other| other.address.id() == own.id()) {
        return None;
    }
    let is_first_part = |first: &&Readdressed<'d>| access.start > 0 && first.lanes.id() == lanes.id();
    if let Some(first) = done.borrow().last().filter(is_first_part)
        && let Some(offset) = distance(first.own)
    {
        return Some(first.taken + offset);
    }
    // A scalar load has to give a scalar.
    let fits = |address: &Id| domain.is_uniform(*address) || !domain.is_uniform(own.id());
    let addresses = Vec::from_iter(input.iter().filter(is_like).map(|other| other.address.id()).filter(fits));
    let taken = Val::of(domain, *addresses.get(aligner(&addresses, own.id())?)?);
    done.borrow_mut().push(Readdressed { instr: access.instr, cuts: access.cuts, lanes, own, taken });
    Some(taken)
}

impl<'d> Obligations<'d> {
    /// Whether a later loop of the output ends was worked out with these addresses, so it is no condition of their goals.
    pub(crate) fn readdressed(&mut self, runs: &Runs<'_, 'd>) {
        for Readdressed { instr, cuts, lanes, own, taken } in &runs.readdressed {
            (self.path, self.after_path) = (self.after_cuts(runs, *cuts).0, runs.of(Side::After).finished[*cuts].id());
            self.source = ("the address of an access", Some(instr));
            self.pin(taken.id());
            // The input could make its choices in the goal one way, and in the output's run they would stay open.
            if self.graph.terms().has(taken.id(), Traits::CHOICE | Traits::POISON) {
                self.object(Outcome::because(Verdict::Unknown, "an address that is undefined").at(instr));
            } else if self.graph.terms().has(lanes.id(), CHOSEN | Traits::POISON) {
                self.push(TRUE, TRUE, (!*lanes | taken.eq(*own)).id());
            } else {
                self.push(lanes.id(), taken.assuming(*lanes).id(), own.assuming(*lanes).id());
            }
        }
    }
}
