//! DPP: a source comes from another lane, and some lanes do not write.

use crate::value::Val;

#[derive(Clone, Copy)]
pub struct Dpp {
    pub control: u64,
    pub row_mask: i64,
    pub bank_mask: i64,
    pub bound_control: bool,
}

impl Dpp {
    /// `source` as each lane gets it, and the lanes that write, if not all do. `None` if there is no such control.
    pub fn fetch<'d>(self, active: Val<'d>, source: Val<'d>) -> Option<(Val<'d>, Option<Val<'d>>)> {
        let lane = Val::lane(source.domain()).trunc(6);
        let (from, in_range) = source_lane(lane, self.control)?;
        let valid = in_range & active.at_lane(from);
        let in_mask =
            |mask: i64, index: Val<'d>| (mask & 0xf != 0xf).then(|| (lane.sized(4, mask as u64) >> index).bit(0));
        let masks = [in_mask(self.row_mask, lane.extract(4, 2)), in_mask(self.bank_mask, lane.extract(2, 2))];
        // With bound control an invalid source reads as zero. Without it, the lane does not write.
        let bound = (!self.bound_control).then_some(valid);
        let enabled = masks.into_iter().chain([bound]).flatten().reduce(|a, b| a & b);
        let fetched = source.at_lane(from);
        Some((if self.bound_control { valid.select(fetched, 0) } else { fetched }, enabled))
    }
}

/// DPP8. A lane that is not `active` supplies zero; with `None`, every lane is fetched.
pub fn within_eight<'d>(selectors: u64, active: Option<Val<'d>>, source: Val<'d>) -> Val<'d> {
    let lane = Val::lane(source.domain()).trunc(6);
    let choice = lane.sized(24, selectors) >> (lane.trunc(3).zext(5) * 3);
    let from = lane.extract(3, 3).concat(choice.trunc(3));
    active.map_or(source.at_lane(from), |active| active.at_lane(from).select(source.at_lane(from), 0))
}

/// The lane that each lane reads, and whether there is one.
fn source_lane(lane: Val<'_>, control: u64) -> Option<(Val<'_>, Val<'_>)> {
    let (column, count, always) = (lane.trunc(4), control & 0xf, lane.sized(1, 1));
    let in_row = |column| lane.extract(4, 2).concat(column);
    Some(match control {
        0..=0xff => {
            let choice = lane.sized(8, control) >> lane.trunc(2).concat(lane.sized(1, 0));
            (lane.extract(2, 4).concat(choice.trunc(2)), always)
        }
        0x101..=0x10f => (in_row(column + count), column.ule(15 - count)),
        0x111..=0x11f => (in_row(column - count), column.uge(count)),
        0x121..=0x12f => (in_row(column - count), always),
        0x130 => (lane + 1, lane.ne(63)),
        0x134 => (lane + 1, always),
        0x138 => (lane - 1, lane.ne(0)),
        0x13c => (lane - 1, always),
        0x140 => (lane ^ 15, always),
        0x141 => (lane ^ 7, always),
        0x142 => ((lane & 0x30) - 1, lane.uge(16)),
        0x143 => (lane.lit(31), lane.uge(32)),
        0x150..=0x15f => (in_row(column.lit(count)), always),
        0x160..=0x16f => (lane ^ count, always),
        _ => return None,
    })
}
