//! Moves, selects and swaps.

use super::{ANY, Args, SCALAR, dst, mask, src};
use crate::table::Type::*;
use crate::table::{Accepts as A, Role, Row, Slot, Traits as T, Type};
use crate::target::Feature as F;
use crate::value::Val;

pub(super) fn copy<'d>(x: &Args<'d>) -> Val<'d> {
    x.a
}

fn move_if_scc<'d>(x: &Args<'d>) -> Val<'d> {
    x.flag.select(x.a, x.old)
}

/// The scalar unit takes its first source if the flag is set, and the vector unit its second.
fn select<'d>(x: &Args<'d>) -> Val<'d> {
    x.flag.select(x.a, x.b)
}

fn cndmask<'d>(x: &Args<'d>) -> Val<'d> {
    x.flag.select(x.b, x.a)
}

fn swap(name: &str, ty: Type, accepts: A) -> Row {
    let second = Slot::new(Role::SecondDst, ty, accepts);
    let slots = [dst(ty, accepts), second, src(0, ty, accepts).tied_to(1), src(1, ty, accepts).tied_to(0)];
    Row::fixed(name, &slots, copy).also(|x, _| x.b)
}

pub(super) fn rows() -> Vec<Row> {
    let moving = |name, ty, to, from| Row::fixed(name, &[dst(ty, to), src(0, ty, from)], copy);
    let with_k = [dst(B32, A::SGPR), src(0, B32, A::SIMM16)];
    let [mov32, mov64] = [Row::scalar("S_MOV_B32", &[B32; 2], copy), Row::scalar("S_MOV_B64", &[B64; 2], copy)];
    let (wide, ballot) = (ANY | A::CONSTANT, T::PSEUDO | T::BECOMES_COPY);
    let selects = T::FLAG_IN | T::MODS | T::SIGN_MODS;
    vec![
        mov32.terminator(),
        mov64.terminator(),
        mov32,
        mov64,
        Row::fixed("S_MOVK_I32", &with_k, copy),
        moving("S_MOV_B64_IMM_PSEUDO", B64, A::SGPR, A::CONSTANT).with(T::PSEUDO),
        Row::scalar("S_INVERSE_BALLOT_U32", &[B32; 2], copy).with(ballot).on(F::WAVE32).since(17),
        Row::scalar("S_INVERSE_BALLOT_U64", &[B64; 2], copy).with(ballot).before(F::WAVE32).since(17),
        Row::fixed("SI_INIT_M0", &[src(0, B32, SCALAR)], copy).with(T::PSEUDO | T::WRITES_M0).without(T::FLAG_OUT),
        Row::scalar("S_CMOV_B32", &[B32; 2], move_if_scc).with(T::FLAG_IN | T::READS_DST),
        Row::scalar("S_CMOV_B64", &[B64; 2], move_if_scc).with(T::FLAG_IN | T::READS_DST),
        Row::fixed("S_CMOVK_I32", &with_k, move_if_scc).with(T::FLAG_IN | T::READS_DST),
        Row::scalar("S_CSELECT_B32", &[B32; 3], select).with(T::FLAG_IN),
        Row::scalar("S_CSELECT_B64", &[B64; 3], select).with(T::FLAG_IN),
        Row::short("V_MOV_B32", &[B32; 2], copy),
        Row::short("V_MOV_B16", &[B16; 2], copy).halves().only(|t| t.true16()),
        Row::short("V_MOV_B64", &[B64; 2], copy).only(|t| t.has(F::GFX940) || t.has(F::GFX1250)),
        moving("V_MOV_B64_PSEUDO", B64, A::VGPR, wide).with(T::PSEUDO),
        moving("V_ACCVGPR_READ_B32_e64", B32, A::VGPR, A::AGPR).on(F::MAI),
        moving("V_ACCVGPR_WRITE_B32_e64", B32, A::AGPR, A::VGPR | A::INLINE | A::SGPR).on(F::MAI),
        moving("V_ACCVGPR_MOV_B32", B32, A::AGPR, A::AGPR).on(F::GFX90A),
        moving("AV_MOV_B32_IMM_PSEUDO", B32, A::VGPR | A::AGPR, A::INLINE).with(T::PSEUDO).on(F::MAI).since(21),
        moving("AV_MOV_B64_IMM_PSEUDO", B64, A::VGPR | A::AGPR, A::INLINE | A::CONSTANT)
            .with(T::PSEUDO)
            .on(F::MAI)
            .since(22),
        Row::short("V_CNDMASK_B32", &[B32; 3], cndmask).with(selects),
        Row::long("V_CNDMASK_B16", &[B16; 3], cndmask).with(selects).halves().on(F::GFX11),
        Row::fixed(
            "V_CNDMASK_B64_PSEUDO",
            &[
                dst(B64, A::VGPR),
                src(0, B64, A::VGPR | A::INLINE),
                src(1, B64, A::VGPR | A::INLINE),
                mask(Role::MaskSrc),
            ],
            cndmask,
        )
        .with(T::FLAG_IN | T::PSEUDO)
        .before(F::WAVE32),
        swap("V_SWAP_B32", B32, A::VGPR).on(F::GFX9),
        swap("V_SWAP_B16", B16, A::VGPR | A::HALF | A::LOW128).only(|t| t.true16()).since(20),
    ]
}
