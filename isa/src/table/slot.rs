//! What an explicit operand is for, and what may stand there.

use std::fmt;

use waveproof_mir::Operand;

/// How an operation reads or writes a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    B16,
    B32,
    B64,
    /// Like `B64`, but a 32-bit literal is sign-extended.
    I64,
    F16,
    F32,
    F64,
    Bf16,
    V2B16,
    V2F16,
    V2Bf16,
    V2B32,
    V2F32,
}

impl Type {
    pub fn bits(self) -> u32 {
        match self {
            Type::B16 | Type::F16 | Type::Bf16 => 16,
            Type::B32 | Type::F32 | Type::V2B16 | Type::V2F16 | Type::V2Bf16 => 32,
            Type::B64 | Type::I64 | Type::F64 | Type::V2B32 | Type::V2F32 => 64,
        }
    }

    /// The type of each half of a packed type; otherwise the type itself.
    pub fn element(self) -> Type {
        match self {
            Type::V2B16 => Type::B16,
            Type::V2F16 => Type::F16,
            Type::V2Bf16 => Type::Bf16,
            Type::V2B32 => Type::B32,
            Type::V2F32 => Type::F32,
            other => other,
        }
    }

    pub fn is_packed(self) -> bool {
        self.element() != self
    }

    pub fn is_float(self) -> bool {
        self.is_ieee() || self.element() == Type::Bf16
    }

    pub fn is_ieee(self) -> bool {
        matches!(self.element(), Type::F16 | Type::F32 | Type::F64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Dst,
    /// The other register that a swap writes.
    SecondDst,
    /// The lane mask that a compare or a carry writes. Short encodings write VCC instead.
    MaskDst,
    /// Sources are numbered as the operation takes them, so the constant of `V_FMAMK_F32` is `Src(1)`.
    Src(u8),
    /// The lane mask of a select or a carry. Short encodings read VCC instead.
    MaskSrc,
    /// What the destination holds where it is not written: DPP's `old`, or `vdst_in`.
    Old,
    /// A register that LLVM lists and the hardware does not read: `old` beside a tied accumulator.
    Unread,
    /// The [`SrcMods`] of `Src(n)`.
    Mods(u8),
    Clamp,
    /// 1 multiplies by 2, 2 by 4, and 3 by 0.5.
    Omod,
    /// `op_sel`, `op_sel_hi`, `neg_lo` or `neg_hi`. LLVM leaves these 0 and keeps their bits in `Mods`.
    Placeholder,
    /// 0 to 3 select a byte, 4 and 5 a half, and 6 the dword.
    SrcSel(u8),
    DstSel,
    /// 0 pads with zeros, 1 extends the sign, and 2 preserves a tied implicit operand.
    DstUnused,
    DppCtrl,
    /// Eight lane numbers of three bits.
    Dpp8,
    RowMask,
    BankMask,
    BoundCtrl,
    FetchInactive,
    /// The truth table of `V_BITOP3`, or the byte that an FP8 conversion selects.
    Control,
}

impl Role {
    pub fn is_def(self) -> bool {
        matches!(self, Role::Dst | Role::SecondDst | Role::MaskDst)
    }

    /// Whether this is a register or a source constant, and not a field that steers the instruction.
    pub fn is_value(self) -> bool {
        self.is_def() || matches!(self, Role::Src(_) | Role::MaskSrc | Role::Old | Role::Unread)
    }
}

bitflags::bitflags! {
    /// The bits of a `Role::Mods` operand.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct SrcMods: i64 {
        /// On a packed source, `neg_lo`.
        const NEG = 1;
        /// On a packed source, `neg_hi`.
        const ABS = 2;
        /// Reads the high half; on a packed source, for the low result.
        const OP_SEL = 4;
        /// On a packed source, the high result reads the high half. On a mix source, the source is an f16. On
        /// source 0 of any other instruction, the result goes to the high half.
        const OP_SEL_HI = 8;
        /// SDWA, from `llc` 21. See [`SrcMods::sext`].
        const SEXT = 16;
    }

    /// What may stand in a slot.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Accepts: u16 {
        const SGPR = 1 << 0;
        const VGPR = 1 << 1;
        const AGPR = 1 << 2;
        const INLINE = 1 << 3;
        /// A literal, a frame index or an address. The instruction as a whole has one literal at most.
        const LITERAL = 1 << 4;
        /// A constant that is part of the instruction, and is never inline: the K of `V_FMAAK_F32`, or all 64 bits
        /// of a pseudo's constant.
        const CONSTANT = 1 << 5;
        /// The 16-bit constant of a scalar K form, sign-extended.
        const SIMM16 = 1 << 6;
        const UIMM16 = 1 << 7;
        /// A vector register here has 16 bits. Without this, a 16-bit value lives in a 32-bit register.
        const HALF = 1 << 8;
        /// A vector register here is one of the first 128.
        const LOW128 = 1 << 9;
        /// A tuple of vector registers here starts at an even register.
        const ALIGNED = 1 << 10;
        /// A scalar register here is neither M0 nor exec.
        const PLAIN_SGPR = 1 << 11;
    }
}

impl SrcMods {
    /// The bit that makes SDWA extend an integer's sign.
    pub fn sext(target: &crate::target::Target) -> SrcMods {
        if target.release().is_some_and(|release| release <= 20) { SrcMods::NEG } else { SrcMods::SEXT }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub role: Role,
    /// A lane mask is `B32` or `B64`, as the wave is. A field is `B32`.
    pub ty: Type,
    /// Empty for a field.
    pub accepts: Accepts,
    /// The index of the def that must be the same register after allocation.
    pub tied: Option<u8>,
    /// In the Y half of a dual instruction.
    pub second: bool,
    /// The value of a field that changes nothing.
    pub default: u8,
}

impl Slot {
    pub(crate) const fn new(role: Role, ty: Type, accepts: Accepts) -> Slot {
        Slot { role, ty, accepts, tied: None, second: false, default: 0 }
    }

    pub(crate) const fn field(role: Role) -> Slot {
        let default = match role {
            Role::SrcSel(_) | Role::DstSel => 6,
            Role::DppCtrl => 0xe4,
            Role::RowMask | Role::BankMask => 0xf,
            _ => 0,
        };
        Slot { default, ..Slot::new(role, Type::B32, Accepts::empty()) }
    }

    pub(crate) const fn tied_to(self, def: u8) -> Slot {
        Slot { tied: Some(def), ..self }
    }

    pub(super) fn default_operand(&self) -> Operand {
        Operand::Imm(self.default.into())
    }

    /// The size of a vector register in this slot.
    pub fn vector_bits(&self) -> u32 {
        if self.accepts.contains(Accepts::HALF) { 16 } else { self.scalar_bits() }
    }

    /// The size of a scalar register in this slot.
    pub fn scalar_bits(&self) -> u32 {
        self.ty.bits().max(32)
    }

    /// A class for a virtual vector register in this slot, if it takes one.
    pub fn vector_class(&self) -> Option<&'static str> {
        let has = |flag| self.accepts.contains(flag);
        Some(match (self.vector_bits(), has(Accepts::VGPR)) {
            (16, true) if has(Accepts::LOW128) => "vgpr_16_lo128",
            (16, true) => "vgpr_16",
            (32, true) if has(Accepts::LOW128) => "vgpr_32_lo128",
            (32, true) => "vgpr_32",
            (_, true) if has(Accepts::ALIGNED) => "vreg_64_align2",
            (_, true) => "vreg_64",
            _ if has(Accepts::AGPR) => "agpr_32",
            _ => return None,
        })
    }

    /// A class for a virtual scalar register in this slot, if it takes one.
    pub fn scalar_class(&self) -> Option<&'static str> {
        let class = match (self.scalar_bits(), self.accepts.contains(Accepts::PLAIN_SGPR)) {
            (32, true) => "sreg_32_xm0_xexec",
            (32, false) => "sreg_32",
            (_, true) => "sreg_64_xexec",
            (_, false) => "sreg_64",
        };
        self.accepts.contains(Accepts::SGPR).then_some(class)
    }
}

/// Such as `src0:f32`, or `clamp`.
impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = match self.role {
            Role::Dst => "dst",
            Role::SecondDst => "dst1",
            Role::MaskDst => "mask_out",
            Role::Src(index) => &format!("src{index}"),
            Role::MaskSrc => "mask_in",
            Role::Old => "old",
            Role::Unread | Role::Placeholder => "unused",
            Role::Mods(index) => &format!("src{index}_modifiers"),
            Role::Clamp => "clamp",
            Role::Omod => "omod",
            Role::SrcSel(index) => &format!("src{index}_sel"),
            Role::DstSel => "dst_sel",
            Role::DstUnused => "dst_unused",
            Role::DppCtrl => "dpp_ctrl",
            Role::Dpp8 => "dpp8",
            Role::RowMask => "row_mask",
            Role::BankMask => "bank_mask",
            Role::BoundCtrl => "bound_ctrl",
            Role::FetchInactive => "fi",
            Role::Control => "control",
        };
        write!(f, "{}{name}", if self.second { "y_" } else { "" })?;
        if self.role.is_value() { write!(f, ":{}", format!("{:?}", self.ty).to_lowercase()) } else { Ok(()) }
    }
}
