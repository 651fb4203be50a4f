//! Groups the places that enter a loop with the same value and go round it with the same value.

use rustc_hash::FxHashMap;
use waveproof_isa::value::{Domain, Id, Val};
use waveproof_machine::{Holder, Lanes};
use waveproof_refine::Side;
use waveproof_refine::induction::{Carry, Exec, Invariant, Location, Region, Value, Word, exec_of, is_fixed};
use waveproof_smt::graph::{Terms, Traits};

use super::{Fit, Round, Turn};
use crate::choices::is_undefined;
use crate::samples::{Draw, Samples};
use crate::sampling::Sampler;

pub(super) const DRAW: Draw = Draw { count: 8, seed: 3, state: Sampler::scattered_state };

fn agree(samples: &mut Samples<'_>, terms: &Terms, lanes: Id, before: Id, after: Id) -> bool {
    before == after || samples.agree(terms, [before, after], |test| test.lanes(terms, lanes))
}

/// A location in one region.
#[derive(Clone, Copy)]
struct Slot {
    carry: usize,
    region: Region,
    /// The lanes in which it enters and goes round, and the values. Unless exec may be anything, no lane enters
    /// that has left.
    entry: Option<(Id, Id)>,
    back: (Id, Id),
    /// What lanes that had left before get, unless they keep what they have.
    overwritten: Option<Id>,
    is_uniform: bool,
}

impl Slot {
    fn key(&self) -> (Region, Option<Id>, Id) {
        (self.region, self.entry.map(|(_, value)| value), self.back.1)
    }
}

impl<'d> Round<'_, 'd> {
    /// Fills in what `invariant` carries.
    pub(super) fn group(
        &self,
        invariant: &mut Invariant,
        turns: [&Turn<'_, 'd>; 2],
        locations: [Vec<Location>; 2],
        samples: &mut Samples<'_>,
    ) -> Fit {
        invariant.carries.clear();
        let [inputs, outputs] = [0, 1].map(|side| {
            Vec::from_iter(
                locations[side].iter().flat_map(|&location| self.add(invariant, turns[side], location, samples)),
            )
        });
        let (mut classes, mut by_key, mut fit) = (Vec::<Vec<Slot>>::new(), FxHashMap::default(), Fit::Close);
        for slot in outputs {
            let class = *by_key.entry((slot.key(), slot.overwritten)).or_insert(classes.len());
            classes.resize(classes.len().max(class + 1), Vec::new());
            classes[class].push(slot);
        }
        for slot in inputs {
            let (location, terms) = (invariant.carries[slot.carry].location, self.graph.terms());
            let is_live = self.is_live(
                turns[0],
                location,
                slot.region == Region::Active || matches!(location, Location::Scalar(_)),
            );
            let is_alike =
                |model: &Slot| model.region == slot.region && terms.width(model.back.1) == terms.width(slot.back.1);
            let enters_alike = |samples: &mut Samples, model: &Slot| {
                slot.entry
                    .zip(model.entry)
                    .is_none_or(|(ours, theirs)| agree(samples, &terms, ours.0, ours.1, theirs.1))
            };
            let mut found = [slot.overwritten, None].iter().find_map(|it| by_key.get(&(slot.key(), *it))).copied();
            if found.is_none() && is_live {
                let merit = |class: &Vec<Slot>| {
                    let is_same_place = class.iter().any(|model| invariant.carries[model.carry].location == location);
                    let is_read = class.iter().any(|model| {
                        self.is_live(turns[1], invariant.carries[model.carry].location, slot.region == Region::Active)
                    });
                    let is_physical =
                        matches!(location.words().next().map(|word| word.cell.holder), Some(Holder::File(_)));
                    (
                        class[0].back.1 == slot.back.1,
                        is_same_place && is_physical,
                        is_read,
                        class[0].key().1 == slot.key().1,
                        is_same_place,
                    )
                };
                let fits = |(_, class): &(usize, &Vec<Slot>)| {
                    is_alike(&class[0])
                        && enters_alike(samples, &class[0])
                        && agree(samples, &terms, slot.back.0, slot.back.1, class[0].back.1)
                };
                found = classes
                    .iter()
                    .enumerate()
                    .rev()
                    .filter(fits)
                    .max_by_key(|(_, class)| merit(class))
                    .map(|(class, _)| class);
            }
            let is_defined = slot.entry.is_some_and(|(_, value)| !is_undefined(&terms, value));
            let has_rival = is_defined
                && classes.iter().any(|class| {
                    is_alike(&class[0])
                        && class[0].key().1 == slot.key().1
                        && class.iter().all(|member| invariant.carries[member.carry].side == Side::After)
                });
            drop(terms);
            match found {
                Some(class) => classes[class].push(slot),
                None if !is_live => {}
                None => match self.hoisted(invariant, turns[1], slot) {
                    Some(model) => classes.push(vec![model, slot]),
                    None if has_rival => {}
                    None => fit = Fit::Loose,
                },
            }
        }
        for (members, class) in
            classes.iter().zip(0..).filter(|(members, _)| members.len() > 1 || members[0].is_uniform)
        {
            let is_uniform = members.iter().all(|member| member.is_uniform);
            members.iter().for_each(|member| {
                invariant.carries[member.carry].values[member.region as usize] = Value::Shared { class, is_uniform }
            });
        }
        fit
    }

    /// Adds `location` with what can be said of it alone, and gives the regions of which nothing can.
    fn add(
        &self,
        invariant: &mut Invariant,
        turn: &Turn<'_, 'd>,
        location: Location,
        samples: &mut Samples<'_>,
    ) -> Vec<Slot> {
        if self.is_scratch(turn, location) {
            invariant.carries.push(Carry { side: turn.side, location, values: [Value::Own; 3] });
            return Vec::new();
        }
        let domain: &dyn Domain = self.graph;
        let (kept, value) =
            (location.read(domain, turn.on_entry), location.read(domain, turn.at_end).assuming(turn.back.path));
        let (entering, going) = (
            invariant.regions(domain, turn.on_entry, turn.on_entry),
            invariant.regions(domain, turn.on_entry, turn.at_end),
        );
        let (mut values, mut slots) = ([Value::Kept; 3], Vec::new());
        for &region in location.regions() {
            let within = |regions: &[Val<'d>; 3]| {
                if matches!(location, Location::Scalar(_)) { turn.back.path.lit(1) } else { regions[region as usize] }
            };
            let (first, lanes) = (within(&entering), within(&going));
            let (old, new) = (kept.assuming(turn.back.path).assuming(lanes), value.assuming(lanes));
            // Most registers are undefined before the loop, and to compare those would double the number of terms.
            let may_be_kept = || new.width() == 1 || !is_undefined(&self.graph.terms(), old.id());
            if (lanes & turn.back.path).known() == Some(0)
                || old.id() == new.id()
                || (may_be_kept() && (lanes & turn.back.path & old.ne(new)).known() == Some(0))
            {
                continue;
            }
            let is_always = |bit: &bool| {
                let is_it = |lanes: Val<'d>, value: Val<'d>| (lanes & value.ne(u64::from(*bit))).known() == Some(0);
                is_it(lanes & turn.back.path, new) && is_it(first, kept)
            };
            if let Some(bit) = [false, true].into_iter().filter(|_| new.width() == 1).find(is_always) {
                values[region as usize] = Value::Bit(bit);
                continue;
            }
            let is_plain =
                !self.graph.terms().has(old.id(), Traits::CHOICE) && !self.graph.terms().has(new.id(), Traits::CHOICE);
            if region == Region::Outside
                && new.width() > 1
                && is_plain
                && agree(samples, &self.graph.terms(), lanes.id(), old.id(), new.id())
            {
                continue;
            }
            let running = exec_of(domain, turn.at_head);
            let (lanes, waiting) =
                if region == Region::Left { (lanes & running, Some(lanes & !running)) } else { (lanes, None) };
            let overwritten =
                waiting.filter(|waiting| new.width() == 1 && waiting.known() != Some(0)).and_then(|waiting| {
                    let [old, new] = [location.read(domain, turn.at_head), value].map(|it| it.assuming(waiting).id());
                    (old != new).then_some(new)
                });
            let is_entered = region != Region::Left || invariant.exec == Exec::Any;
            let (entry, back) = (kept.assuming(turn.entry.path).assuming(first).id(), value.assuming(lanes).id());
            if !is_entered && new.width() > 1 && is_fixed(&self.graph.terms(), back) {
                values[region as usize] = Value::Fixed(back);
                continue;
            }
            let is_uniform = region == Region::Active && domain.is_uniform(entry) && domain.is_uniform(back);
            values[region as usize] = Value::Own;
            slots.push(Slot {
                carry: invariant.carries.len(),
                region,
                entry: is_entered.then_some((first.id(), entry)),
                back: (lanes.id(), back),
                overwritten,
                is_uniform,
            });
        }
        invariant.carries.push(Carry { side: turn.side, location, values });
        slots
    }

    /// For what the input computes anew in each iteration: the place where the output has put it before the loop.
    fn hoisted(&self, invariant: &mut Invariant, turn: &Turn<'_, 'd>, slot: Slot) -> Option<Slot> {
        (slot.region == Region::Left).then_some(())?;
        let (domain, lanes): (&dyn Domain, _) = (self.graph, Val::of(self.graph, slot.back.0));
        let cells = turn
            .on_entry
            .written()
            .into_iter()
            .filter(|(cell, _)| matches!(cell.holder, Holder::Virtual(_) | Holder::File(_)));
        let mut places = cells.map(|(cell, lanes)| {
            if lanes == Lanes::Each {
                Location::Vector(cell, true)
            } else {
                Location::Scalar(Word { cell, lane: None })
            }
        });
        let is_listed = |location: &Location| {
            invariant.carries.iter().any(|carry| {
                carry.side == Side::After
                    && carry.location.words().any(|word| location.words().any(|own| own.cell == word.cell))
            })
        };
        let holds_it = |location: &Location| {
            location.regions().contains(&slot.region)
                && location.read(domain, turn.on_entry).assuming(lanes).id() == slot.back.1
        };
        let location = places.find(|location| holds_it(location) && !is_listed(location))?;
        invariant.carries.push(Carry { side: Side::After, location, values: [Value::Kept; 3] });
        Some(Slot { carry: invariant.carries.len() - 1, ..slot })
    }
}
