//! What an instruction needs to know of the machine around it.

use crate::mode::FloatMode;
use crate::target::Target;
use crate::value::{Id, Val};

/// Something that the IR allows and the usual machine code does not do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Liberty {
    /// A denormal is not flushed or a signalling NaN not quieted, as when `x * 1.0` is folded to `x`. A minimum or
    /// maximum takes the other zero, or the other view of a signalling NaN.
    Uncanonical,
    /// A `contract` sum takes this operand, a product, unrounded.
    Fuse(usize),
    /// A `reassoc` result is rounded in some unknown way.
    Reassociate,
    /// `freeze` turns poison into other bits than those that were computed.
    Freeze,
    /// `G_IMPLICIT_DEF`, or `undef` in a shuffle mask, stands for `poison`. MIR writes both alike.
    Poison,
    /// An inactive lane holds other bits than it would have computed.
    InactiveLane,
    /// Not allowed, and too slight to report: a select quiets a signalling NaN or changes a NaN's payload.
    NanBits,
    /// Not allowed, but LLVM is known to be loose here: a minimum or maximum of a signalling NaN is anything.
    SignallingOperand,
}

/// What the output has computed. By that, a proof picks among results of the input that are all allowed.
pub trait Guide {
    fn has(&self, value: Id) -> bool;
    /// Whether it has the last two float operations of `value`, on any operands.
    fn has_like(&self, value: Id) -> bool;
    /// Whether to leave the bits of each NaN to a later choice.
    fn frees_nans(&self) -> bool;
}

pub trait Environment<'d> {
    /// A new undefined value, of up to 64 bits, which may differ from lane to lane.
    fn undefined(&mut self, width: u32) -> Val<'d>;

    /// The condition under which this instruction takes `liberty`, or `None` for never. Any answer is right for a
    /// proof about the input function, and `None` gives the terms of the usual machine code. A refutation needs a new
    /// undefined bit each time, and so does [`Liberty::Freeze`] in the output function.
    fn liberty(&mut self, liberty: Liberty) -> Option<Val<'d>>;

    fn guide(&self) -> Option<&dyn Guide> {
        None
    }

    /// The high 32 bits of the flat addresses of a 32-bit address space, if the machine knows them.
    fn aperture(&mut self, _space: u32) -> Option<Val<'d>> {
        None
    }
}

pub struct Context<'c, 'd> {
    pub target: &'d Target,
    /// `None` where the mode is unknown or does not round to nearest even. Float arithmetic is then not modelled.
    pub mode: Option<FloatMode>,
    /// The mask of the lanes that run the instruction together.
    pub exec: Val<'d>,
    /// The function's IR has `!fpmath`, which the translator drops: no quotient or root is then taken to be exact.
    pub has_fpmath: bool,
    pub environment: &'c mut dyn Environment<'d>,
}
