//! DPP: source 0 comes from another lane, and some lanes do not write.

use super::Operands;
use crate::Result;
use crate::wave::Wave;
use waveproof_isa::table::Role;
use waveproof_isa::value::Val;

/// Source 0 as each lane gets it, and the lanes that write, if not all do.
pub(super) fn fetch<'d>(wave: &Wave<'d>, operands: Operands, source: Val<'d>) -> Result<(Val<'d>, Option<Val<'d>>)> {
    let lane = wave.lane().trunc(6);
    if operands.has(Role::Dpp8) {
        return Ok((within_eight(wave, operands, lane, source), None));
    }
    let (from, in_range) = source_lane(lane, operands.field(Role::DppCtrl) as u64)
        .ok_or_else(|| operands.unsupported("a DPP control that does not exist"))?;
    let valid = in_range & wave.active().at_lane(from);
    let in_mask = |role, index: Val<'d>| match operands.field(role) & 0xf {
        0xf => None,
        mask => Some((lane.sized(4, mask as u64) >> index).bit(0)),
    };
    let masks = [in_mask(Role::RowMask, lane.extract(4, 2)), in_mask(Role::BankMask, lane.extract(2, 2))];
    // With bound control an invalid source reads as zero. Without it, the lane does not write.
    let bound = (operands.field(Role::BoundCtrl) == 0).then_some(valid);
    let enabled = masks.into_iter().chain([bound]).flatten().reduce(|a, b| a & b);
    let fetched = source.assuming(wave.active()).at_lane(from);
    Ok((if bound.is_some() { fetched } else { valid.select(fetched, 0) }, enabled))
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

/// DPP8. An inactive lane supplies zero unless it is fetched.
fn within_eight<'d>(wave: &Wave<'d>, operands: Operands, lane: Val<'d>, source: Val<'d>) -> Val<'d> {
    const FETCH_INACTIVE: i64 = 0xea;
    let choice = lane.sized(24, operands.field(Role::Dpp8) as u64) >> (lane.trunc(3).zext(5) * 3);
    let from = lane.extract(3, 3).concat(choice.trunc(3));
    match operands.field(Role::FetchInactive) {
        1 | FETCH_INACTIVE => source.at_lane(from),
        _ => wave.active().at_lane(from).select(source.at_lane(from), 0),
    }
}
