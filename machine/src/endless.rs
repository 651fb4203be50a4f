//! Shows, in a replay, that a loop which has reached its bound will never end.
//!
//! The registers that the last iteration changed are made unknown. If the loop then goes round for certain, without an
//! effect and without changing any other register, it does so for ever.

use waveproof_isa::flow::Loop;
use waveproof_isa::value::{Op, Val};

use crate::run::Machine;
use crate::{Cell, Cells, Lanes};

/// How often more registers may be given up.
const WIDENINGS: usize = 4;

impl<'d> Machine<'_, 'd> {
    /// `earlier` and `cells` are the states at the head, one iteration apart. The run ends here either way.
    pub(crate) fn never_ends(&mut self, found: &Loop, earlier: &Cells, cells: &Cells) -> bool {
        let (events, accesses) = (self.run.events.len(), self.run.accesses.len());
        let is_endless = self.goes_round(found, earlier, cells.clone()).is_some();
        self.run.events.truncate(events);
        self.run.accesses.truncate(accesses);
        self.pending.fill(None);
        is_endless
    }

    fn goes_round(&mut self, found: &Loop, earlier: &Cells, mut assumed: Cells) -> Option<()> {
        let (domain, events, accesses) = (self.wave.domain, self.run.events.len(), self.run.accesses.len());
        let changed = |new: &Cells, old: &Cells| {
            let differs = |&(cell, lanes): &(Cell, Lanes)| {
                new.get(domain, cell, lanes).eq(old.get(domain, cell, lanes)).known() != Some(1)
            };
            Vec::from_iter(new.changed_since(old).into_iter().filter(differs))
        };
        let mut varying = changed(&assumed, earlier);
        for _ in 0..WIDENINGS {
            for &(cell, lanes) in &varying {
                let any = Op::Opaque { name: "any iteration".into(), result: 0, vector: lanes == Lanes::Each };
                assumed.set(cell, lanes, Val::apply(domain, any, assumed.get(domain, cell, lanes).width(), &[]));
            }
            self.pending[found.head] = Some((self.wave.constant(1, 1), assumed.clone()));
            self.iteration(found).ok()?;
            let (path, next) = self.pending[found.head].take()?;
            let is_silent =
                self.run.events.len() == events && self.run.accesses[accesses..].iter().all(|it| !it.writes);
            (is_silent && path.known() == Some(1)).then_some(())?;
            let known = varying.len();
            varying.extend(Vec::from_iter(changed(&next, &assumed).into_iter().filter(|it| !varying.contains(it))));
            if varying.len() == known {
                return Some(());
            }
        }
        None
    }
}
