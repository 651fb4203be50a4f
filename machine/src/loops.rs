//! The ways to run a loop: unrolled to a bound, or once from a cut point.

use waveproof_isa::decode::Kind;
use waveproof_isa::flow::Loop;
use waveproof_isa::value::{Input, Val};
use waveproof_mir::RegFile;

use crate::event::ALL_SPACES;
use crate::run::{Machine, Stretch};
use crate::{Cells, EventKind, Holder, Lanes, Result, Unsupported};

/// A replay leaves a loop that it has surely entered unfinished, once it has been in doubt so often whether it goes round.
const DOUBTFUL_ROUNDS: u32 = 8;

impl<'d> Machine<'_, 'd> {
    pub(crate) fn iteration(&mut self, found: &Loop) -> Result<()> {
        self.stores.next_iteration();
        self.block(found.head)?;
        self.items(&found.rest)
    }

    pub(crate) fn unroll(&mut self, found: &Loop, bound: u32, must_be_counted: bool) -> Result<()> {
        let entered = self.pending[found.head].as_ref().map(|(path, _)| path.id());
        // After a loop, the relation of a generic pair speaks only of the states on which that has ended.
        let is_for_finished = self.settings.is_from_generic && !self.settings.is_replay;
        let exit = <[usize; 1]>::try_from(self.exits(found)).ok().filter(|_| is_for_finished).map(|[exit]| exit);
        let (mut earlier, mut leaving) = (None, Vec::from_iter(exit.and_then(|exit| self.pending[exit].take())));
        let bypasses = leaving.len();
        let entered_with = self.pending[found.head].as_ref().map(|(_, cells)| cells.clone()).unwrap_or_default();
        let is_sure = self.settings.is_replay && entered.is_some_and(|path| self.wave.domain.known(path).is_some());
        let mut doubtful = 0;
        for round in 1..=bound {
            if round == bound {
                earlier = self.pending[found.head].as_ref().map(|(_, cells)| cells.clone());
            }
            if is_for_finished && round > 1 {
                self.settle_scalars(found.head, &entered_with);
            }
            if self.settings.leaps && matches!(round, 2 | 3) {
                self.leap(found.head, &entered_with, round);
            }
            self.iteration(found)?;
            leaving.extend(exit.and_then(|exit| self.pending[exit].take()));
            let is_counted = |(path, _): &(Val, Cells)| Some(path.id()) == entered;
            let Some(next) = self.pending[found.head].as_ref().filter(|next| !must_be_counted || is_counted(next))
            else {
                break;
            };
            doubtful += u32::from(is_sure && next.0.known().is_none());
            if doubtful > DOUBTFUL_ROUNDS {
                break;
            }
        }
        if let Some((path, cells)) = self.pending[found.head].take() {
            if let Some(earlier) =
                earlier.as_ref().filter(|_| self.settings.is_output_replay && path.known() == Some(1))
            {
                self.run.is_endless = self.never_ends(found, earlier, &cells);
            }
            let is_stuck = earlier.is_some_and(|earlier| cells.changed_since(&earlier).is_empty());
            self.run.is_cut_short |= is_stuck || Some(path.id()) == entered;
            self.run.unfinished = self.run.unfinished | path;
            if is_for_finished {
                (self.wave.path, self.wave.cells) = (path, cells);
                self.wave.reload_exec();
                self.bound_point(path);
            }
            leaving[bypasses..].last_mut().into_iter().for_each(|(last, _)| *last = *last | path);
        }
        // Last first, so that each test for an empty exec stands above the code that it skips.
        for (path, cells) in leaving.into_iter().rev() {
            (self.wave.path, self.wave.cells) = (path, cells);
            self.leave_for(exit.expect("some have left by it"));
        }
        Ok(())
    }

    /// If some lane goes round the loop, no code that it ran was skipped, and the scalars need not say otherwise.
    fn settle_scalars(&mut self, head: usize, earlier: &Cells) {
        if !self.resume(head) {
            return;
        }
        let (active, domain) = (self.wave.active(), self.wave.domain);
        if (self.wave.path & !active.any()).known() == Some(0) {
            for (cell, lanes) in self.wave.cells.changed_since(earlier) {
                let value = self.wave.cells.get(domain, cell, lanes);
                let settled = value.assuming(active);
                if lanes == Lanes::One && domain.is_uniform(value.id()) && domain.is_uniform(settled.id()) {
                    self.wave.cells.set(cell, lanes, settled);
                }
            }
        }
        self.leave_for(head);
    }

    /// Adds an arbitrary amount to each counter: a register that has changed since `earlier`, and holds no lane mask. Those
    /// that have gone equally far get the same.
    fn leap(&mut self, head: usize, earlier: &Cells, round: u32) {
        if !self.resume(head) {
            return;
        }
        let (active, domain) = (self.wave.active(), self.wave.domain);
        for (cell, lanes) in self.wave.cells.changed_since(earlier) {
            let [old, new] = [earlier, &self.wave.cells].map(|cells| cells.get(domain, cell, lanes));
            let settled = |value: Val<'d>| value.assuming(self.wave.path).assuming(active).id();
            let is_data =
                !matches!(cell.holder, Holder::Epoch(_) | Holder::Live | Holder::File(RegFile::Exec | RegFile::Mode));
            if is_data && new.width() == 32 && settled(old) != settled(new) && !domain.is_of_mask(new.id()) {
                let key = u64::from(round) << 32 | u64::from(settled(new - old).0);
                let amount = Val::input(domain, 32, Input::Carried { key: !key, vector: false });
                let ahead = if lanes == Lanes::Each { active.select(new + amount, new) } else { new + amount };
                self.wave.cells.set(cell, lanes, ahead);
            }
        }
        self.leave_for(head);
    }

    /// The blocks outside the loop that it leads to.
    pub fn exits(&self, found: &Loop) -> Vec<usize> {
        let successors = found.blocks.iter().flat_map(|&block| self.program.graph.successors[block].iter().copied());
        let mut exits: Vec<usize> = successors.filter(|next| !found.blocks.contains(next)).collect();
        exits.dedup();
        exits
    }

    /// Runs any one iteration. Entering the loop and going round it are events, which show the registers.
    pub(crate) fn cut(&mut self, found: &Loop, head: &dyn Fn(usize, &Cells) -> crate::Head<'d>) -> Result<()> {
        let others_entered = found.blocks[1..].iter().any(|&block| self.pending[block].is_some());
        if others_entered {
            return Err(Unsupported::new("a loop with two entries"));
        }
        if !self.reach_cut(found.head)? {
            return Ok(());
        }
        let (entered, crate::Head { values, spaces }) = (self.wave.path, head(found.head, &self.wave.cells));
        self.run.entered_with.insert(found.head, self.wave.cells.clone());
        self.cut_point(EventKind::LoopEntry(found.head), &spaces);
        self.run.stored_before.insert(found.head, ALL_SPACES.map(|space| self.stores.seen(space, entered, false).id()));
        values.into_iter().for_each(|(cell, lanes, value)| self.wave.cells.set(cell, lanes, value));
        // From the second iteration on, its own calls lie behind.
        let mut instrs = found.blocks.iter().flat_map(|&block| &self.program.function.blocks[block].instrs);
        if instrs.any(|instr| Kind::of(instr.opcode) == Kind::Call) {
            self.stops.add(entered, entered);
        }
        let (assumed, first_access) = (self.wave.cells.clone(), self.run.accesses.len());
        let exits = self.exits(found);
        let bypass = exits.first().and_then(|&exit| self.pending[exit].take());
        if self.settings.cuts_late {
            self.wave.reload_exec();
            self.stores.next_iteration();
            self.stretch(found.head, Stretch::Terminators)?;
            self.items(&found.rest)?;
            self.stores.next_iteration();
        } else {
            self.leave_for(found.head);
            self.iteration(found)?;
        }
        if !self.reach_cut(found.head)? {
            (self.wave.path, self.wave.cells) = (entered.lit(0), assumed.clone());
            self.wave.reload_exec();
        }
        let (again, stored) = (self.wave.path, self.stored_spaces(first_access));
        self.cut_point(EventKind::LoopBack(found.head), &spaces);
        let event = self.run.events.last_mut().expect("just recorded");
        (event.assumed, event.stored) = (Some(assumed), stored);
        self.stops.add(entered, entered);
        self.loops_left += 1;
        // What follows matters only in the last iteration. With one way out, it need not depend on which that is.
        if let [exit] = exits[..] {
            self.pending[exit].iter_mut().for_each(|(path, _)| *path = *path | again);
            self.wave.last_round = self.wave.last_round & !again;
        }
        if let Some((path, cells)) = bypass {
            (self.wave.path, self.wave.cells) = (path, cells);
            self.leave_for(exits[0]);
        }
        Ok(())
    }

    /// Takes control from the start of `head` to where its loop is cut, if it gets there.
    fn reach_cut(&mut self, head: usize) -> Result<bool> {
        if !self.resume(head) {
            return Ok(false);
        }
        if self.settings.cuts_late {
            self.stretch(head, Stretch::Body)?;
        }
        Ok(self.wave.path.known() != Some(0))
    }
}
