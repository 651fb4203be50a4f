//! Operations that read another lane, or the lane's number.

use super::moves::copy;
use super::{Args, Operation, SCALAR, SecondResult, dst, old, src};
use crate::table::Type::*;
use crate::table::{Accepts as A, Role, Row, Slot, SrcMods, Traits as T};
use crate::target::{Feature as F, Target};
use crate::value::Val;

fn read_lane<'d>(x: &Args<'d>) -> Val<'d> {
    x.a.at_lane(x.b)
}

fn write_lane<'d>(x: &Args<'d>) -> Val<'d> {
    let bits = x.target.wave_size().ilog2();
    x.lane().trunc(bits).eq(x.b.trunc(bits)).select(x.a, x.old)
}

/// Adds the number of bits in one half of a mask that belong to lower lanes.
fn count_below<'d, const HALF: u32>(x: &Args<'d>) -> Val<'d> {
    let below = (x.a.sized(64, 1) << x.lane()) - 1;
    (x.a & below.extract(32 * HALF, 32)).popcount() + x.b
}

/// Reads lane `index` of this row of 16, or of the other row of the pair. The op_sel bits of the first two sources
/// are fetch-inactive and bound control.
fn gather<'d, const OTHER_ROW: bool>(x: &Args<'d>, index: Val<'d>) -> Val<'d> {
    let source = (x.lane().extract(4, 2) ^ u64::from(OTHER_ROW)).concat(index.trunc(4));
    let [fetch_inactive, bound_control, _] = x.mods.map(|mods| mods.contains(SrcMods::OP_SEL));
    if fetch_inactive {
        return x.a.at_lane(source);
    }
    x.exec.mask_bit().at_lane(source).select(x.a.at_lane(source), if bound_control { x.a.lit(0) } else { x.old })
}

fn permute_row<'d, const OTHER_ROW: bool>(x: &Args<'d>) -> Val<'d> {
    gather::<OTHER_ROW>(x, x.c.concat(x.b) >> x.lane().trunc(4).concat(x.a.sized(2, 0)))
}

/// `DS_BPERMUTE_B32`: each lane reads the one whose number is a quarter of its address. An inactive lane supplies 0. On
/// gfx10 and gfx11, the halves of a wave64 keep to themselves.
pub fn permute_backward<'d>(target: &Target, active: Val<'d>, address: Val<'d>, data: Val<'d>) -> Val<'d> {
    let mut source = address.extract(2, target.wave_size().ilog2());
    if target.wave_size() == 64 && target.has(F::GFX10) && !target.has(F::GFX12) {
        source = Val::lane(data.domain()).bit(5).concat(source.trunc(5));
    }
    active.select(data, 0).at_lane(source)
}

/// In wave32 it does nothing.
fn swap_halves<'d>(x: &Args<'d>) -> Val<'d> {
    if x.target.wave_size() == 32 { x.old } else { x.a.at_lane(x.lane() ^ 32) }
}

/// Of each `2 * SIZE` lanes, the upper half of the first register changes places with the lower half of the second.
/// Only gfx1250's manual says what an inactive lane supplies.
fn exchange<'d, const SIZE: u32>(x: &Args<'d>, own: Val<'d>, other: Val<'d>, upper: bool) -> Val<'d> {
    let source = x.lane() ^ u64::from(SIZE);
    let mut fetched = other.at_lane(source);
    if !x.target.has(F::GFX1250) {
        let unknown = x.unknown(32, &[fetched, own, own.lit(x.control)]);
        fetched = x.exec.mask_bit().at_lane(source).select(fetched, unknown);
    }
    x.lane().bit(SIZE.ilog2()).eq(u64::from(upper)).select(fetched, own)
}

fn exchanging<const SIZE: u32>(needs: F) -> [Row; 2] {
    let (first, second): (Operation, SecondResult) =
        (|x| exchange::<SIZE>(x, x.a, x.b, true), |x, _| exchange::<SIZE>(x, x.b, x.a, false));
    let slots = [
        dst(B32, A::VGPR),
        Slot::new(Role::SecondDst, B32, A::VGPR),
        src(0, B32, A::VGPR).tied_to(0),
        src(1, B32, A::VGPR).tied_to(1),
        Slot::field(Role::FetchInactive),
        Slot::field(Role::BoundCtrl),
    ];
    let short = Row::fixed(&format!("V_PERMLANE{SIZE}_SWAP_B32_e32"), &slots[..4], first);
    let long = Row { function: short.function, ..Row::fixed(&format!("V_PERMLANE{SIZE}_SWAP_B32_e64"), &slots, first) };
    [short, long].map(|row| row.also(second).with(T::APPROXIMATE).on(needs).since(20))
}

fn permuting(name: &str, selectors: &[A], operation: Operation) -> Row {
    let mut slots = vec![dst(B32, A::VGPR)];
    for (index, &accepts) in (0..).zip([A::VGPR].iter().chain(selectors)) {
        slots.extend([Slot::field(Role::Mods(index)), src(index, B32, accepts)]);
    }
    slots.extend([old(B32), Slot::field(Role::Placeholder)]);
    Row::fixed(name, &slots, operation)
}

pub(super) fn rows() -> Vec<Row> {
    let (to_scalar, to_vector) = (dst(B32, A::SGPR | A::PLAIN_SGPR), dst(B32, A::VGPR));
    let (vector, lane, spill_lane) = (src(0, B32, A::VGPR), src(1, B32, A::SGPR | A::INLINE), src(1, B32, A::INLINE));
    let dpp = [Role::DppCtrl, Role::RowMask, Role::BankMask, Role::BoundCtrl].map(Slot::field);
    let dpp8 = |name| {
        Row::fixed(
            name,
            &[to_vector, old(B32), vector, Slot::field(Role::Dpp8), Slot::field(Role::FetchInactive)],
            copy,
        )
    };
    let spill = T::VECTOR | T::IGNORES_EXEC | T::PSEUDO;
    let mut rows = vec![
        Row::fixed("V_READFIRSTLANE_B32", &[to_scalar, vector], |x| x.a.at_lane(x.exec.first_lane())),
        Row::fixed("V_READLANE_B32", &[to_scalar, vector, lane], read_lane).with(T::IGNORES_EXEC),
        Row::fixed("V_WRITELANE_B32", &[to_vector, src(0, B32, A::SGPR | A::INLINE), lane, old(B32)], write_lane)
            .with(T::IGNORES_EXEC),
        Row::fixed("SI_RESTORE_S32_FROM_VGPR", &[to_scalar, vector, spill_lane], read_lane).with(spill).since(18),
        Row::fixed("SI_SPILL_S32_TO_VGPR", &[to_vector, src(0, B32, A::SGPR), spill_lane, old(B32)], write_lane)
            .with(spill)
            .since(18),
        permuting("V_PERMLANE16_B32_e64", &[SCALAR; 2], permute_row::<false>).on(F::GFX10),
        permuting("V_PERMLANEX16_B32_e64", &[SCALAR; 2], permute_row::<true>).on(F::GFX10),
        permuting("V_PERMLANE16_VAR_B32_e64", &[A::VGPR], |x| gather::<false>(x, x.b)).on(F::GFX12),
        permuting("V_PERMLANEX16_VAR_B32_e64", &[A::VGPR], |x| gather::<true>(x, x.b)).on(F::GFX12),
        Row::fixed("V_PERMLANE64_B32", &[to_vector, vector], swap_halves)
            .with(T::READS_DST)
            .on(F::GFX11)
            .before(F::WAVE32),
        Row::fixed(
            "V_MOV_B64_DPP_PSEUDO",
            &[&[dst(B64, A::VGPR), old(B64), src(0, B64, A::VGPR)], &dpp[..]].concat(),
            copy,
        )
        .with(T::PSEUDO)
        .on(F::DPP),
        dpp8("V_MOV_B32_dpp8_gfx10").on(F::GFX10).before(F::GFX11),
        dpp8("V_MOV_B32_dpp8_gfx11").on(F::GFX11).before(F::GFX12),
        dpp8("V_MOV_B32_dpp8_gfx12").on(F::GFX12),
    ];
    rows.extend(exchanging::<16>(F::PERMLANE16_SWAP).into_iter().chain(exchanging::<32>(F::GFX950)));
    let counts = [("V_MBCNT_LO_U32_B32", count_below::<0> as Operation), ("V_MBCNT_HI_U32_B32", count_below::<1>)];
    let counts = counts.map(|(name, operation)| Row::short(name, &[B32; 3], operation).long_from_gfx8());
    rows.into_iter().map(|row| row.with(T::CROSS_LANE)).chain(counts).collect()
}
