//! What each operation computes, and its rows of the opcode table, one file for each family.
//!
//! An operation sees plain values of its own types. Exec, source modifiers, op_sel, SDWA, DPP, denormal flushing,
//! omod and float clamping happen around it, in `alu`. Most work at any width, and so serve the scalar, vector,
//! 16-bit and packed opcodes alike.

mod add;
mod approximate;
mod bitfield;
mod bytes;
mod compare;
mod convert;
mod dot;
mod dpp;
mod float;
mod lanes;
mod logic;
mod minmax;
mod moves;
mod multiply;
mod shift;

use std::sync::LazyLock;

pub(crate) use bitfield::field;
pub(crate) use compare::{at_most, is_in_classes};
pub use dpp::{Dpp, within_eight};
pub(crate) use float::{binary_exponent, is_finite, significand};
pub use lanes::permute_backward;
pub(crate) use minmax::pick_float;
use waveproof_mir::InstrFlags;

use crate::mode::FloatMode;
use crate::table::{Accepts, Role, Row, Slot, SrcMods, Type};
use crate::target::{Feature, Target};
use crate::value::{Rounding, Val, ones};

pub type Operation = for<'d> fn(&Args<'d>) -> Val<'d>;
/// Also gets the operation's result.
pub type SecondResult = for<'d> fn(&Args<'d>, Val<'d>) -> Val<'d>;

/// What an operation may read. A value that its row does not ask for is a stand-in.
#[derive(Clone, Copy)]
pub struct Args<'d> {
    pub a: Val<'d>,
    pub b: Val<'d>,
    pub c: Val<'d>,
    /// The destination's earlier value.
    pub old: Val<'d>,
    /// SCC, or this lane's bit of the mask operand.
    pub flag: Val<'d>,
    pub exec: Val<'d>,
    pub clamp: bool,
    pub control: u64,
    pub mods: [SrcMods; 3],
    pub flags: InstrFlags,
    pub mode: Option<FloatMode>,
    pub target: &'d Target,
    pub row: &'static Row,
}

pub(crate) fn rows() -> &'static [Row] {
    static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
        let families = [
            moves::rows,
            add::rows,
            multiply::rows,
            logic::rows,
            shift::rows,
            bitfield::rows,
            bytes::rows,
            minmax::rows,
            compare::rows,
            lanes::rows,
            float::rows,
            convert::rows,
            dot::rows,
            approximate::rows,
        ];
        families.iter().flat_map(|rows| rows()).collect()
    });
    &ROWS
}

impl<'d> Args<'d> {
    fn result_bits(&self) -> u32 {
        self.row.dst.map_or(1, |ty| ty.element().bits())
    }

    fn lane(&self) -> Val<'d> {
        Val::lane(self.a.domain())
    }

    fn float_mode(&self) -> FloatMode {
        self.mode.expect("a row with a float type has a mode")
    }

    /// `value`, but poison if the instruction has `flag` and that promise is `broken`.
    pub fn promising(&self, flag: InstrFlags, value: Val<'d>, broken: impl FnOnce() -> Val<'d>) -> Val<'d> {
        if self.flags.contains(flag) { value.poison_if(broken()) } else { value }
    }

    /// A float source under the mode's rule for denormal inputs.
    pub fn flush_input(&self, value: Val<'d>) -> Val<'d> {
        if self.float_mode().denormals(value.format()).input { value } else { value.flush_denormal() }
    }

    pub fn flush_output(&self, value: Val<'d>) -> Val<'d> {
        if self.float_mode().denormals(value.format()).output { value } else { value.flush_denormal() }
    }

    /// To [+0, 1]. A NaN becomes 0 in DX10-clamp mode, and always on gfx12.
    pub fn clamped(&self, value: Val<'d>) -> Val<'d> {
        let keeps_nan = !self.float_mode().dx10_clamp && !self.target.has(Feature::GFX12);
        if keeps_nan { value.is_nan().select(quiet(value), value.saturate()) } else { value.saturate() }
    }

    /// A result of `width` bits that the manuals do not pin down: this row's unknown function of `args`.
    fn unknown(&self, width: u32, args: &[Val<'d>]) -> Val<'d> {
        Val::uninterpreted(format!("{}.{width}", self.row.function).as_str(), width, args)
    }
}

/// `value`, with a NaN replaced by the one that arithmetic gives.
pub fn quiet(value: Val<'_>) -> Val<'_> {
    value.convert(value.format(), Rounding::NearestEven)
}

fn extend(value: Val<'_>, signed: bool, width: u32) -> Val<'_> {
    if signed { value.sext(width) } else { value.zext(width) }
}

/// The nearest number that `width` bits hold.
pub(crate) fn saturate(value: Val<'_>, signed: bool, width: u32) -> Val<'_> {
    let limited = if signed { value.smin(ones(width - 1)).smax(!ones(width - 1)) } else { value.umin(ones(width)) };
    limited.trunc(width)
}

/// The `width`-bit parts of `value`, from the low end.
pub(crate) fn parts(value: Val<'_>, width: u32) -> impl Iterator<Item = Val<'_>> {
    (0..value.width() / width).map(move |index| value.extract(index * width, width))
}

/// The value with these parts, from the low end.
pub(crate) fn assemble<'d>(parts: impl IntoIterator<Item = Val<'d>>) -> Val<'d> {
    parts.into_iter().reduce(|low, high| high.concat(low)).expect("at least one part")
}

const SCALAR: Accepts = Accepts::SGPR.union(Accepts::INLINE).union(Accepts::LITERAL);
const ANY: Accepts = SCALAR.union(Accepts::VGPR);

const fn dst(ty: Type, accepts: Accepts) -> Slot {
    Slot::new(Role::Dst, ty, accepts)
}

const fn src(index: u8, ty: Type, accepts: Accepts) -> Slot {
    Slot::new(Role::Src(index), ty, accepts)
}

const fn old(ty: Type) -> Slot {
    Slot::new(Role::Old, ty, Accepts::VGPR).tied_to(0)
}

/// A lane mask; the table gives it the wave's width.
const fn mask(role: Role) -> Slot {
    Slot::new(role, Type::B64, Accepts::SGPR.union(Accepts::PLAIN_SGPR))
}

/// The operands of a scalar K form that updates its register.
const UPDATE_WITH_K: [Slot; 3] =
    [dst(Type::B32, Accepts::SGPR), src(0, Type::B32, Accepts::SGPR).tied_to(0), src(1, Type::B32, Accepts::SIMM16)];
