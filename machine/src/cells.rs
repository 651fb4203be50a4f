//! The register file: what each dword holds, in all lanes.

use waveproof_isa::class::Bank;
use waveproof_isa::value::{Domain, Id, Input, Val};
use waveproof_mir::RegFile;

use crate::place::{Cell, Holder};
use crate::shared_map::{Key, SharedMap};

/// The cells that have been written. The others hold their entry values.
#[derive(Clone, Default)]
pub struct Cells(SharedMap<Cell, Held>);

impl Key for Cell {
    fn neighbourhood(self) -> impl std::hash::Hash {
        const NEIGHBOURS: u32 = 8;
        let place = match self.holder {
            Holder::Virtual(reg) | Holder::Incoming(reg) => reg.0,
            Holder::Slot(slot) | Holder::ScalarSlot(slot) => slot.id,
            Holder::File(_) | Holder::Named(_) | Holder::Live | Holder::Epoch(_) => 0,
        };
        (place / NEIGHBOURS, u32::from(self.dword) / NEIGHBOURS)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Held {
    value: Id,
    /// What a read of other lanes finds. It differs from `value` only after a copy that took inactive lanes along.
    across: Id,
    lanes: Lanes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    One,
    Each,
}

impl Lanes {
    pub fn of(bank: Bank) -> Lanes {
        if matches!(bank, Bank::Vector(_)) { Lanes::Each } else { Lanes::One }
    }
}

impl Cells {
    pub fn get<'d>(&self, domain: &'d dyn Domain, cell: Cell, lanes: Lanes) -> Val<'d> {
        self.0.get(cell).map_or_else(|| at_entry(domain, cell, lanes), |held| Val::of(domain, held.value))
    }

    pub(crate) fn get_across<'d>(&self, domain: &'d dyn Domain, cell: Cell, lanes: Lanes) -> Val<'d> {
        self.0.get(cell).map_or_else(|| at_entry(domain, cell, lanes), |held| Val::of(domain, held.across))
    }

    pub(crate) fn set(&mut self, cell: Cell, lanes: Lanes, value: Val<'_>) {
        self.set_both(cell, lanes, value, value);
    }

    pub(crate) fn set_both(&mut self, cell: Cell, lanes: Lanes, value: Val<'_>, across: Val<'_>) {
        self.0.insert(cell, Held { value: value.id(), across: across.id(), lanes });
    }

    pub(crate) fn is_written(&self, cell: Cell) -> bool {
        self.0.get(cell).is_some()
    }

    /// Whether a read of other lanes finds something else than an ordinary read.
    pub(crate) fn is_two_faced(&self, cell: Cell) -> bool {
        self.0.get(cell).is_some_and(|held| held.value != held.across)
    }

    /// The cells that have been written, in order.
    pub fn written(&self) -> Vec<(Cell, Lanes)> {
        let mut cells = Vec::new();
        self.0.for_each(&mut |cell, held| cells.push((cell, held.lanes)));
        cells.sort_unstable_by_key(|(cell, _)| *cell);
        cells
    }

    /// The cells that hold something else here than in `earlier`, in order.
    pub fn changed_since(&self, earlier: &Cells) -> Vec<(Cell, Lanes)> {
        let changed = self.0.differences(&earlier.0).into_iter();
        let mut cells: Vec<_> = changed.filter_map(|(cell, held, _)| Some((cell, held?.lanes))).collect();
        cells.sort_unstable_by_key(|(cell, _)| *cell);
        cells
    }

    /// Takes the values of `other` where `condition` holds.
    pub(crate) fn merge(&mut self, condition: Val<'_>, other: &Cells) {
        let domain = condition.domain();
        let unwritten = |cell, lanes| {
            let value = at_entry(domain, cell, lanes).id();
            Held { value, across: value, lanes }
        };
        let merged = |theirs: Held, ours: Held| {
            let select = |theirs, ours| condition.select(Val::of(domain, theirs), Val::of(domain, ours)).id();
            let value = select(theirs.value, ours.value);
            let is_plain = theirs.value == theirs.across && ours.value == ours.across;
            Held { value, across: if is_plain { value } else { select(theirs.across, ours.across) }, ..ours }
        };
        // A virtual register that one path leaves undefined stays so on that path: it is adversarial in the output.
        for (cell, ours, theirs) in self.0.differences(&other.0) {
            let lanes = ours.or(theirs).expect("one side has it").lanes;
            let [ours, theirs] = [ours, theirs].map(|held| held.unwrap_or_else(|| unwritten(cell, lanes)));
            self.0.insert(cell, if theirs == ours { ours } else { merged(theirs, ours) });
        }
    }
}

fn at_entry(domain: &dyn Domain, cell: Cell, lanes: Lanes) -> Val<'_> {
    let Cell { holder, dword } = cell;
    match holder {
        Holder::File(RegFile::Exec) | Holder::Live if u32::from(dword) * 32 < domain.wave_size() => {
            Val::input(domain, domain.wave_size(), Input::Exec).extract(u32::from(dword) * 32, 32)
        }
        Holder::File(RegFile::Scc) => Val::input(domain, 1, Input::Reg { file: RegFile::Scc, dword }),
        Holder::File(RegFile::Null) | Holder::Epoch(_) | Holder::Live => Val::constant(domain, 32, 0),
        Holder::File(file) => Val::input(domain, 32, Input::Reg { file, dword }),
        Holder::Named(name) => Val::input(domain, 32, Input::Named { name, dword }),
        Holder::Virtual(_) | Holder::Incoming(_) | Holder::Slot(_) | Holder::ScalarSlot(_) => Val::input(
            domain,
            32,
            Input::Undefined { key: cell.key(), vector: lanes == Lanes::Each, is_padding: false },
        ),
    }
}
