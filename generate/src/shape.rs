//! What kind of register a value needs.

use waveproof_isa::class::{self, RegClass, VectorKind};
use waveproof_isa::table::{Accepts, Slot};
use waveproof_isa::target::{Feature, Target};
use waveproof_mir::{Function, Reg, RegFile, RegOperand, Span, SubReg, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bank {
    Scalar,
    Vgpr,
    Agpr,
    /// A VGPR or an AGPR, as the allocator likes.
    Vector,
}

impl Bank {
    pub fn file(self) -> RegFile {
        match self {
            Bank::Scalar => RegFile::Sgpr,
            Bank::Vgpr | Bank::Vector => RegFile::Vgpr,
            Bank::Agpr => RegFile::Agpr,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub bank: Bank,
    /// The size in 16-bit halves.
    pub halves: u16,
}

impl Shape {
    pub const S32: Shape = Shape { bank: Bank::Scalar, halves: 2 };
    pub const V32: Shape = Shape { bank: Bank::Vgpr, halves: 2 };

    pub fn mask(target: &Target) -> Shape {
        Shape { bank: Bank::Scalar, halves: target.wave_size() as u16 / 16 }
    }

    /// `None` for a register that cannot stand in for another of its size, such as SCC or a `vreg_1`.
    pub fn of(reg: Reg, function: &Function) -> Option<Shape> {
        match reg {
            Reg::Virt(reg) => Shape::of_class(function.vregs.get(&reg)?.class),
            Reg::Phys(reg) => {
                let bank = match reg.file {
                    RegFile::Vgpr => Bank::Vgpr,
                    RegFile::Agpr => Bank::Agpr,
                    RegFile::Sgpr | RegFile::Vcc | RegFile::Exec | RegFile::M0 => Bank::Scalar,
                    _ => return None,
                };
                Some(Shape { bank, halves: reg.span.len })
            }
            Reg::Named(_) | Reg::None => None,
        }
    }

    fn of_class(name: Symbol) -> Option<Shape> {
        let class = RegClass::of(name)?;
        let bank = match class.bank {
            class::Bank::Scalar => Bank::Scalar,
            class::Bank::Vector(VectorKind::Vgpr) => Bank::Vgpr,
            class::Bank::Vector(VectorKind::Agpr) => Bank::Agpr,
            class::Bank::Vector(VectorKind::Either) => Bank::Vector,
            class::Bank::LaneBit => return None,
        };
        Some(Shape { bank, halves: class.halves })
    }

    pub fn of_operand(operand: &RegOperand, function: &Function) -> Option<Shape> {
        let whole = Shape::of(operand.reg, function)?;
        Some(operand.sub.map_or(whole, |sub| whole.resized(sub.0.len)))
    }

    pub fn resized(self, halves: u16) -> Shape {
        Shape { halves, ..self }
    }

    pub fn is_scalar(self) -> bool {
        self.bank == Bank::Scalar
    }

    /// In halves. A register of this shape starts at a multiple of it.
    pub fn alignment(self, target: &Target) -> u16 {
        match (self.bank, self.halves) {
            (Bank::Vgpr, 1) => 1,
            (_, 1 | 2) => 2,
            (Bank::Scalar, 4) => 4,
            (Bank::Scalar, _) => 8,
            _ if target.aligned_vgprs() => 4,
            _ => 2,
        }
    }

    /// The subregisters of `halves` that a register of this shape has.
    pub fn parts(self, halves: u16, target: &Target) -> impl Iterator<Item = SubReg> + Clone + use<> {
        let step = self.resized(halves).alignment(target);
        let starts = (0..(self.halves + 1).saturating_sub(halves)).step_by(step.into());
        starts.filter(move |_| halves < self.halves).map(move |start| SubReg(Span { start, len: halves }))
    }

    /// A `plain` scalar class leaves out exec and M0, as lane masks and the results of lane reads must.
    pub fn class(self, plain: bool, target: &Target) -> Symbol {
        let name = match (self.bank, self.halves, plain) {
            (Bank::Scalar, 2, false) => "sreg_32",
            (Bank::Scalar, 2, true) => "sreg_32_xm0_xexec",
            (Bank::Scalar, 4, false) => "sreg_64",
            (Bank::Scalar, 4, true) => "sreg_64_xexec",
            (Bank::Vgpr, 1, _) => "vgpr_16",
            (Bank::Vgpr, 2, _) => "vgpr_32",
            (Bank::Agpr, 2, _) => "agpr_32",
            (bank, halves, _) => {
                let family = match bank {
                    Bank::Scalar => "sgpr",
                    Bank::Vgpr => "vreg",
                    Bank::Agpr => "areg",
                    Bank::Vector => "av",
                };
                let aligned = !self.is_scalar() && halves > 2 && target.aligned_vgprs();
                return format!("{family}_{}{}", halves * 16, if aligned { "_align2" } else { "" }).into();
            }
        };
        name.into()
    }

    /// Whether instruction selection makes virtual registers of this shape.
    pub fn exists(self, target: &Target) -> bool {
        match (self.bank, self.halves) {
            (Bank::Vgpr, 1) => target.true16(),
            (_, halves) if halves % 2 == 1 || halves > 16 => false,
            (Bank::Agpr | Bank::Vector, _) => target.has(Feature::MAI),
            _ => true,
        }
    }
}

/// A shape as a rule writes it: `v32`, `s64`, `mask`, or a bank alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ShapeName {
    Mask,
    Bank(Bank),
    Sized(Shape),
}

impl ShapeName {
    pub fn named(name: &str) -> Option<ShapeName> {
        let (bank, bits) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
        let bank = match bank {
            "mask" => return Some(ShapeName::Mask),
            "s" => Bank::Scalar,
            "v" => Bank::Vgpr,
            "a" => Bank::Agpr,
            "av" => Bank::Vector,
            _ => return None,
        };
        if bits.is_empty() {
            return Some(ShapeName::Bank(bank));
        }
        Some(ShapeName::Sized(Shape { bank, halves: bits.parse::<u16>().ok()? / 16 }))
    }

    /// `halves` is the size that the operand asks for, if it asks for one.
    pub fn shape(self, halves: Option<u16>, target: &Target) -> Shape {
        match self {
            ShapeName::Mask => Shape::mask(target),
            ShapeName::Bank(bank) => Shape { bank, halves: halves.unwrap_or(2) },
            ShapeName::Sized(shape) => shape,
        }
    }
}

/// The shape of a register of `bank` in `slot`, if one may stand there.
pub(crate) fn shape_in(slot: &Slot, bank: Bank) -> Option<Shape> {
    let (needs, bits) = match bank {
        Bank::Scalar => (Accepts::SGPR, slot.scalar_bits()),
        Bank::Vgpr => (Accepts::VGPR, slot.vector_bits()),
        Bank::Agpr => (Accepts::AGPR, slot.vector_bits()),
        Bank::Vector => (Accepts::VGPR | Accepts::AGPR, slot.vector_bits()),
    };
    slot.accepts.contains(needs).then_some(Shape { bank, halves: bits as u16 / 16 })
}

pub(crate) const IMMEDIATES: Accepts =
    Accepts::INLINE.union(Accepts::LITERAL).union(Accepts::CONSTANT).union(Accepts::SIMM16).union(Accepts::UIMM16);
