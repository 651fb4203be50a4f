//! The register file: what each dword holds, in all lanes.

use rustc_hash::FxHashMap;
use waveproof_mir::RegFile;

use super::place::{Cell, Holder, file_bank};
use crate::class::Bank;
use crate::value::{Domain, Id, Input, Val};

/// The cells that have been written. The others hold their entry values.
#[derive(Clone, Default)]
pub(super) struct Cells(FxHashMap<Cell, (Id, Lanes)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lanes {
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
        self.0.get(&cell).map_or_else(|| at_entry(domain, cell, lanes), |&(id, _)| Val::of(domain, id))
    }

    pub fn set(&mut self, cell: Cell, lanes: Lanes, value: Val<'_>) {
        self.0.insert(cell, (value.id(), lanes));
    }

    pub fn is_written(&self, cell: Cell) -> bool {
        self.0.contains_key(&cell)
    }

    /// Takes the values of `other` where `condition` holds.
    pub fn merge(&mut self, condition: Val<'_>, other: &Cells) {
        let domain = condition.domain();
        // A virtual register that one path leaves undefined stays so on that path: it is adversarial in the output.
        for (&cell, (id, lanes)) in &mut self.0 {
            if other.0.get(&cell).is_none_or(|theirs| theirs.0 != *id) {
                *id = condition.select(other.get(domain, cell, *lanes), Val::of(domain, *id)).id();
            }
        }
        for (&cell, &(id, lanes)) in &other.0 {
            let merged = || condition.select(Val::of(domain, id), at_entry(domain, cell, lanes)).id();
            self.0.entry(cell).or_insert_with(|| (merged(), lanes));
        }
    }
}

pub(super) fn at_entry(domain: &dyn Domain, cell: Cell, lanes: Lanes) -> Val<'_> {
    let Cell { holder, dword } = cell;
    match holder {
        Holder::File(RegFile::Exec) if u32::from(dword) * 32 < domain.wave_size() => {
            Val::input(domain, domain.wave_size(), Input::Exec).extract(u32::from(dword) * 32, 32)
        }
        Holder::File(RegFile::Scc) => Val::input(domain, 1, Input::Reg { file: RegFile::Scc, dword }),
        Holder::File(RegFile::Null) | Holder::EventCount => Val::constant(domain, 32, 0),
        Holder::File(file) => {
            debug_assert_eq!(Lanes::of(file_bank(file)), lanes);
            Val::input(domain, 32, Input::Reg { file, dword })
        }
        Holder::Named(name) => Val::input(domain, 32, Input::Named { name, dword }),
        Holder::Virtual(_) | Holder::Incoming(_) | Holder::Slot(_) | Holder::ScalarSlot(_) => Val::input(
            domain,
            32,
            Input::Undefined { key: cell.key(), vector: lanes == Lanes::Each, is_padding: false },
        ),
    }
}
