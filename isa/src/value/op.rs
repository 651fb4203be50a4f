//! The primitive operations that every domain provides, and the inputs of a function.

use waveproof_mir::{RegFile, StackRef, Symbol};

use super::Rounding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Not,
    And,
    Or,
    Xor,
    Add,
    Sub,
    Mul,
    /// All ones for a divisor of zero.
    UDiv,
    Shl,
    Lshr,
    Ashr,
    UMin,
    UMax,
    SMin,
    SMax,
    Eq,
    Ult,
    Slt,
    /// Condition, then, else.
    Ite,
    /// From this bit up.
    Extract(u8),
    /// High part, low part.
    Concat,
    Sext,
    Popcount,
    Clz,
    Ctz,
    Reverse,
    Float(FloatOp),
    Lane,
    MaskBit,
    Ballot,
    FirstLane,
    /// Value, lane number.
    AtLane,
    /// Condition, value.
    Poison,
    /// A float whose sign is a free choice if it is zero.
    AnyZeroSign,
    /// A float that may be any quiet NaN if it is a NaN.
    AnyNan,
    /// An unknown function of its arguments in the same lane.
    Uninterpreted(Symbol),
    /// An unknown function of its arguments in all lanes.
    Opaque {
        name: Symbol,
        result: u16,
        vector: bool,
    },
    /// Result `result` of the event whose number is the argument: arbitrary, and the same in both functions.
    Fresh {
        result: u16,
        vector: bool,
    },
    /// A set of stores: earlier stores that it may overwrite, active, address, data, epoch. An epoch lasts from one
    /// point at which others may read and write memory to the next; the first is 0.
    Store(Space),
    /// The union of sets of stores; with no arguments, the memory at entry.
    Join,
    /// Stores, address, epoch. It sees the lane's own stores of that epoch, over what memory held when that began.
    Load(Space),
}

/// IEEE 754 operations. The width of a value gives its format. Denormals are kept, results round to nearest even
/// unless stated, and a NaN result has the payload and sign of [`Format::quiet_nan`](super::Format::quiet_nan).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Mul,
    Fma,
    Div,
    Sqrt,
    /// A float and a signed 32-bit exponent.
    Ldexp,
    /// To an integral float.
    Round(Rounding),
    /// To the format of the result's width.
    Convert(Rounding),
    FromInt {
        signed: bool,
    },
    /// Toward zero, saturating, and 0 for a NaN.
    ToInt {
        signed: bool,
    },
    /// A denormal becomes the zero of its sign. All else, a NaN included, stays as it is.
    Flush,
    /// These two change the sign bit alone, also of a NaN.
    Neg,
    Abs,
    /// -0 becomes +0. All else, a NaN included, stays as it is.
    PlusZero,
    /// The nearest number from +0 to 1, and +0 for a NaN.
    Saturate,
    /// The smaller, with -0 below +0. A number wins over a NaN.
    Min,
    Max,
    IsNan,
    IsSignalling,
    Less,
    Equal,
}

impl FloatOp {
    /// Whether the result is a float that may be a NaN.
    pub fn makes_nan(self) -> bool {
        self.rounds() || matches!(self, Self::Min | Self::Max)
    }

    /// Whether it computes a float from floats, and rounds it.
    pub fn rounds(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::Fma | Self::Ldexp | Self::Round(_) | Self::Convert(_))
            || matches!(self, Self::Div | Self::Sqrt)
    }
}

impl Op {
    /// Whether it stands for a set of stores.
    pub fn is_memory(self) -> bool {
        matches!(self, Op::Store(_) | Op::Join)
    }

    /// Whether all that is known of it is that equal arguments, in all lanes, give equal results.
    pub fn is_black_box(self) -> bool {
        self.is_memory() || matches!(self, Op::Opaque { .. })
    }

    /// Whether the first two arguments can be exchanged.
    pub fn commutes(self) -> bool {
        use {FloatOp as F, Op::*};
        matches!(self, And | Or | Xor | Add | Mul | UMin | UMax | SMin | SMax | Eq)
            || matches!(self, Float(F::Add | F::Mul | F::Fma | F::Min | F::Max | F::Equal))
    }

    /// Whether the result in one lane can depend on an argument in another.
    pub fn crosses_lanes(self) -> bool {
        self.is_black_box() || matches!(self, Op::Ballot | Op::AtLane)
    }
}

/// Memory that an instruction addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    Global,
    /// LDS.
    Local,
    /// Scratch: each lane has its own.
    Private,
    /// GDS.
    Region,
    /// Whichever of the first three the apertures put the address in.
    Flat,
}

/// A part of the entry state, or a value that nothing determines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Input {
    /// The whole mask.
    Exec,
    Reg {
        file: RegFile,
        dword: u16,
    },
    /// A dword of a register outside the files, or of a symbol's address.
    Named {
        name: Symbol,
        dword: u16,
    },
    /// The bits of the stack pointer that alignment and range leave open.
    StackPointer,
    /// The same for an object that has no place in a frame yet.
    StackObject(StackRef),
    /// A free choice in the input function, and adversarial in the output.
    Undefined {
        key: u64,
        vector: bool,
        /// Bits beside a result that LLVM leaves unspecified, such as the high half of an f16.
        is_padding: bool,
    },
    /// What some registers hold at the head of a loop, in any iteration.
    Carried {
        key: u64,
        vector: bool,
    },
}

impl Input {
    pub fn is_vector(self) -> bool {
        match self {
            Input::Reg { file, .. } => matches!(file, RegFile::Vgpr | RegFile::Agpr),
            Input::Undefined { vector, .. } | Input::Carried { vector, .. } => vector,
            _ => false,
        }
    }
}
