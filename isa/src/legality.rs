//! The rules of LLVM's machine verifier for single instructions.
//!
//! What is rejected here, `llc` rejects too. The converse holds only for opcodes of the table, and not for liveness.

use smallvec::SmallVec;
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand, Span, Symbol};

use crate::class::{Bank, RegClass, VectorKind};
use crate::table::{self, Accepts, Encoding, Form, Role, Slot, SrcMods, Traits, Type};
use crate::target::{Feature, Target};

/// Operands are counted from 0, defs first, as `llc` counts them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Violation {
    #[error("it must have an implicit use of $exec")]
    MissingExecUse,
    #[error("it has {found} explicit operands, and must have {expected}")]
    OperandCount { expected: usize, found: usize },
    #[error("operand {index} must be {expected}")]
    Operand { index: usize, expected: String },
    #[error("operand {index} must be the same register as operand {def}")]
    Untied { index: usize, def: usize },
    #[error("it reads {used} scalar values, and the constant bus carries {limit}")]
    ConstantBus { used: usize, limit: usize },
    #[error("it has two different literals")]
    TwoLiterals,
    #[error("its first source must be the same as its second or third")]
    UnrepeatedSource,
    #[error("it uses a killed virtual register")]
    KilledUse,
}

type Result = std::result::Result<(), Violation>;

/// Each instruction of `function` that breaks a rule, with the first rule that it breaks.
pub fn violations<'f>(function: &'f Function, target: &'f Target) -> impl Iterator<Item = (&'f Instr, Violation)> {
    function.instrs().filter_map(|instr| Some((instr, check(instr, function, target).err()?)))
}

/// The first instruction that reads a virtual register which an earlier one of its block has killed.
pub fn killed_use(function: &Function) -> Option<(&Instr, Violation)> {
    let blocks = function.blocks.iter().filter(|_| function.tracks_reg_liveness);
    let mut faulty = blocks.filter_map(|block| {
        let mut killed: SmallVec<[Reg; 16]> = SmallVec::new();
        block.instrs.iter().filter(|instr| instr.opcode != "PHI" && !instr.opcode.starts_with("DBG_")).find(|instr| {
            let uses =
                || instr.regs().filter(|reg| matches!(reg.reg, Reg::Virt(_)) && !reg.is_def() && !reg.is_undef());
            let is_faulty = uses().any(|used| killed.contains(&used.reg));
            killed.extend(uses().filter(|used| used.flags.contains(RegFlags::KILLED)).map(|used| used.reg));
            killed.retain(|reg| !instr.regs().any(|def| def.is_def() && def.reg == *reg));
            is_faulty
        })
    });
    faulty.next().map(|instr| (instr, Violation::KilledUse))
}

/// `function` supplies the classes of virtual registers; `instr` need not be in it.
pub fn check(instr: &Instr, function: &Function, target: &Target) -> Result {
    let form = table::lookup(instr.opcode, target);
    let is_exec_use = |reg: &RegOperand| {
        reg.is_implicit() && !reg.is_def() && matches!(reg.reg, Reg::Phys(PhysReg { file: RegFile::Exec, .. }))
    };
    if needs_exec_use(instr.opcode, target) && !instr.regs().any(is_exec_use) {
        return Err(Violation::MissingExecUse);
    }
    let Some(form) = form else { return Ok(()) };
    let form = form.as_used_in(instr, target).unwrap_or(form);
    let (expected, found) = (form.slots.len(), instr.explicit().len());
    if expected != found {
        // Not every operand list of an earlier release is known.
        let is_known = target.release().is_none_or(|release| release >= 22);
        return if is_known { Err(Violation::OperandCount { expected, found }) } else { Ok(()) };
    }
    let checker = Checker { instr, form, function, target };
    (0..found).try_for_each(|index| checker.operand(index))?;
    checker.repeated_source()?;
    checker.scalar_values()
}

/// Whether the verifier demands an implicit use of exec: of every vector instruction but readlane and writelane,
/// and of everything else that is neither scalar nor generic. Of LLVM's own pseudos, only the spills are known.
pub fn needs_exec_use(opcode: Symbol, target: &Target) -> bool {
    if let Some(form) = table::lookup(opcode, target) {
        return form.is(Traits::VECTOR) && !form.is(Traits::IGNORES_EXEC);
    }
    const PER_LANE: [&str; 12] = [
        "V_",
        "DS_",
        "BUFFER_",
        "TBUFFER_",
        "FLAT_",
        "GLOBAL_",
        "SCRATCH_",
        "IMAGE_",
        "EXP",
        "SI_SPILL_V",
        "SI_SPILL_A",
        "SI_SPILL_WWM",
    ];
    let ignores_exec = ["V_READLANE", "V_WRITELANE", "V_SWAPREL"].iter().any(|name| opcode.starts_with(name));
    !ignores_exec && PER_LANE.iter().any(|prefix| opcode.starts_with(prefix))
}

/// How many SGPRs and literals a vector instruction of this form may read.
pub fn constant_bus_limit(form: &Form, target: &Target) -> usize {
    if target.has(Feature::GFX10) && !form.is(Traits::ONE_SCALAR) { 2 } else { 1 }
}

/// Whether the target has this DPP16 control.
pub fn is_dpp_control(control: i64, form: &Form, target: &Target) -> bool {
    let is_wide = form.slots.iter().any(|slot| slot.ty.bits() == 64 && slot.accepts.contains(Accepts::VGPR));
    let has_row_share = target.has(Feature::GFX10) || target.has(Feature::GFX90A);
    match control {
        0x150..=0x15f => has_row_share,
        _ if is_wide && !form.is(Traits::PSEUDO) => false,
        0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 => true,
        0x130 | 0x134 | 0x138 | 0x13c | 0x142 | 0x143 => !target.has(Feature::GFX10),
        0x160..=0x16f => target.has(Feature::GFX10),
        _ => false,
    }
}

struct Checker<'a> {
    instr: &'a Instr,
    form: &'a Form,
    function: &'a Function,
    target: &'a Target,
}

/// What is known of a register operand.
struct Register {
    /// The files that it may be in.
    files: Accepts,
    bits: u32,
    aligned: bool,
    may_be_exec: bool,
}

impl Checker<'_> {
    fn register(&self, operand: &RegOperand) -> Option<Register> {
        let part = |whole: Span| operand.sub.map_or(Some(whole), |sub| whole.select(sub));
        match operand.reg {
            Reg::Phys(PhysReg { file: RegFile::Null | RegFile::Scc | RegFile::Mode, .. }) => None,
            Reg::Phys(PhysReg { file, span }) => {
                let files = match file {
                    RegFile::Vgpr => Accepts::VGPR,
                    RegFile::Agpr => Accepts::AGPR,
                    _ => Accepts::SGPR,
                };
                let span = part(span)?;
                Some(Register {
                    files,
                    bits: span.bits(),
                    aligned: span.start % 4 == 0,
                    may_be_exec: file == RegFile::Exec,
                })
            }
            Reg::Virt(reg) => {
                let name = self.function.vregs.get(&reg)?.class;
                let class = RegClass::of(name)?;
                let files = match class.bank {
                    Bank::Scalar => Accepts::SGPR,
                    Bank::Vector(VectorKind::Vgpr) => Accepts::VGPR,
                    Bank::Vector(VectorKind::Agpr) => Accepts::AGPR,
                    Bank::Vector(VectorKind::Either) => Accepts::VGPR | Accepts::AGPR,
                    Bank::LaneBit => return None,
                };
                let span = part(Span { start: 0, len: class.halves })?;
                let may_be_exec = operand.sub.is_none() && matches!(&*name, "sreg_32" | "sreg_32_xm0" | "sreg_64");
                Some(Register { files, bits: span.bits(), aligned: class.aligned && span.start % 4 == 0, may_be_exec })
            }
            _ => None,
        }
    }

    /// The 16-bit integer of a float operation may be an f16 or a 32-bit value to LLVM, with their constants. The
    /// sources of a scalar f16 compare are integers to it.
    fn is_inline(&self, value: i64, slot: &Slot) -> bool {
        let types: &[Type] = match slot.ty {
            Type::B16 if self.form.is_float() => &[Type::B32, Type::F16],
            Type::F16 if self.form.encoding == Encoding::Scalar && self.form.result_type().is_none() => &[Type::B16],
            ty => &[ty],
        };
        slot.accepts.contains(Accepts::INLINE) && types.iter().any(|&ty| table::is_inline(value, ty, self.target))
    }

    fn operand(&self, index: usize) -> Result {
        let (slot, operand) = (&self.form.slots[index], &self.instr.operands[index]);
        let must_be = |expected: &str| Err(Violation::Operand { index, expected: expected.into() });
        if !slot.role.is_value() {
            return operand.as_imm().and_then(|value| self.field(slot.role, value)).map_or(Ok(()), must_be);
        }
        // The verifier lets any target have a scalar as the second source of a long DPP form.
        let mut accepts = slot.accepts;
        if matches!(self.form.encoding, Encoding::E64Dpp | Encoding::PackedDpp) && slot.role == Role::Src(1) {
            accepts |= Accepts::SGPR | Accepts::INLINE;
        }
        let slot = &Slot { accepts, ..*slot };
        let is_allowed = match operand {
            Operand::Reg(_) if self.form.is(Traits::PSEUDO) && !slot.role.is_def() => true,
            Operand::Reg(reg) => self.register(reg).is_none_or(|register| self.takes(slot, &register)),
            Operand::Imm(value) if accepts.contains(Accepts::SIMM16) => i16::try_from(*value).is_ok(),
            Operand::Imm(value) if accepts.contains(Accepts::UIMM16) => u16::try_from(*value).is_ok(),
            Operand::Imm(_) if self.form.is(Traits::PSEUDO) || slot.role == Role::MaskSrc => true,
            Operand::Imm(value) => {
                accepts.intersects(Accepts::LITERAL | Accepts::CONSTANT) || self.is_inline(*value, slot)
            }
            // Until it is replaced, a frame index passes for a register.
            _ => true,
        };
        if !is_allowed {
            return must_be(&describe(slot));
        }
        let selects_high = |source| self.form.mods(self.instr, source).intersects(SrcMods::OP_SEL | SrcMods::OP_SEL_HI);
        if let (Type::V2F32, Role::Src(source), Operand::Reg(reg)) = (slot.ty, slot.role, operand)
            && self.target.has(Feature::GFX1250)
            && self.target.release() != Some(21)
            && self.register(reg).is_some_and(|register| register.files == Accepts::SGPR)
            && selects_high(source)
        {
            return must_be("a VGPR, as gfx1250 cannot select the high half of a scalar source");
        }
        let def = slot.tied.map(usize::from);
        match (operand.as_reg(), def.and_then(|def| Some((def, self.instr.operands[def].as_reg()?)))) {
            (Some(used), Some((def, defined))) if matches!(used.reg, Reg::Phys(_)) && used.reg != defined.reg => {
                if matches!(defined.reg, Reg::Phys(_)) { Err(Violation::Untied { index, def }) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }

    fn takes(&self, slot: &Slot, register: &Register) -> bool {
        let is_scalar = register.files == Accepts::SGPR;
        let has_size = match slot.role {
            Role::MaskDst | Role::MaskSrc => matches!(register.bits, 32 | 64),
            // A `_t16` opcode first had 32-bit registers.
            _ if slot.accepts.contains(Accepts::HALF) => matches!(register.bits, 16 | 32),
            _ => register.bits == slot.scalar_bits(),
        };
        let needs_alignment = slot.accepts.contains(Accepts::ALIGNED) && !is_scalar && !self.form.is(Traits::PSEUDO);
        let bars_exec = slot.role == Role::MaskSrc;
        slot.accepts.intersects(register.files)
            && has_size
            && (register.aligned || !needs_alignment)
            && !(bars_exec && register.may_be_exec)
    }

    /// What a field must be, if `value` is not that.
    fn field(&self, role: Role, value: i64) -> Option<&'static str> {
        let is_sdwa = self.form.encoding == Encoding::Sdwa;
        let is_tied = |reg: &RegOperand| reg.is_implicit() && reg.tied_def.is_some();
        let (is_allowed, expected) = match role {
            Role::SrcSel(_) | Role::DstSel => ((0..=6).contains(&value), "an SDWA selection, from 0 to 6"),
            Role::DstUnused => {
                (value != 2 || self.instr.regs().any(is_tied), "0 or 1, as no operand is tied to preserve")
            }
            Role::Omod if is_sdwa => (value == 0 || self.target.has(Feature::GFX9), "0: gfx8 has no omod in SDWA"),
            Role::DppCtrl => (is_dpp_control(value, self.form, self.target), "a DPP control that this target has"),
            Role::Mods(_) if self.form.is(Traits::REPEATS_SOURCE) => (value & SrcMods::ABS.bits() == 0, "free of abs"),
            _ => return None,
        };
        (!is_allowed).then_some(expected)
    }

    fn repeated_source(&self) -> Result {
        let register = |index| self.form.operand(self.instr, Role::Src(index))?.as_reg().map(|reg| (reg.reg, reg.sub));
        if self.form.is(Traits::REPEATS_SOURCE)
            && let [Some(first), Some(second), Some(third)] = [0, 1, 2].map(register)
            && first != second
            && first != third
        {
            return Err(Violation::UnrepeatedSource);
        }
        Ok(())
    }

    /// One literal in all, and no more scalar values than the constant bus carries.
    fn scalar_values(&self) -> Result {
        let mut registers: SmallVec<[Reg; 4]> = SmallVec::new();
        let mut literal: Option<&Operand> = None;
        for (slot, operand) in self.form.slots.iter().zip(&self.instr.operands) {
            // The verifier counts three sources, and of a dual instruction the first two of each half and one K.
            let counts = match slot.role {
                _ if is_k(slot) && !slot.second && self.form.slots.iter().any(|slot| is_k(slot) && slot.second) => {
                    false
                }
                Role::Src(2) if self.form.encoding == Encoding::Dual => !slot.accepts.contains(Accepts::VGPR),
                Role::MaskSrc => self.form.encoding != Encoding::Dual,
                role => matches!(role, Role::Src(_)),
            };
            match operand {
                _ if !counts || slot.accepts.intersects(Accepts::SIMM16 | Accepts::UIMM16) => {}
                Operand::Reg(reg) if self.register(reg).is_some_and(|register| register.files == Accepts::SGPR) => {
                    registers.retain(|earlier| *earlier != reg.reg);
                    registers.push(reg.reg);
                }
                Operand::Imm(value) if self.is_inline(*value, slot) || slot.role == Role::MaskSrc => {}
                Operand::Imm(_) | Operand::Address(_) => {
                    let is_checked = !self.form.is(Traits::PSEUDO) && !self.is_scalar_with_k();
                    if literal.replace(operand).is_some_and(|other| other != operand) && is_checked {
                        return Err(Violation::TwoLiterals);
                    }
                }
                _ => {}
            }
        }
        if !self.form.is(Traits::VECTOR) {
            return Ok(());
        }
        let overlaps_vcc = |reg: &Reg| matches!(reg, Reg::Phys(reg) if reg.file == RegFile::Vcc);
        let mut used = registers.len() + usize::from(literal.is_some());
        if self.form.is(Traits::IGNORES_EXEC) {
            // Writelane may take its lane from M0 for free.
            used = registers.iter().filter(|&&reg| reg != Reg::Phys(PhysReg::M0)).count();
        } else if self.form.implicit_uses.contains(&PhysReg::VCC) && !registers.iter().any(overlaps_vcc) {
            used += 1;
        }
        let limit = constant_bus_limit(self.form, self.target);
        let is_exempt = self.form.is(Traits::PSEUDO) && self.form.is(Traits::CLOBBERS_FLAG);
        if used > limit && !is_exempt { Err(Violation::ConstantBus { used, limit }) } else { Ok(()) }
    }

    /// The verifier does not compare the K of `S_FMAAK_F32` with its other sources.
    fn is_scalar_with_k(&self) -> bool {
        !self.form.is(Traits::VECTOR) && self.form.slots.iter().any(is_k)
    }
}

fn is_k(slot: &Slot) -> bool {
    slot.accepts.contains(Accepts::CONSTANT)
}

fn describe(slot: &Slot) -> String {
    let aligned = if slot.accepts.contains(Accepts::ALIGNED) { "an even-aligned" } else { "a" };
    let not_exec = if slot.role == Role::MaskSrc { " that cannot be exec" } else { "" };
    let kinds = [
        (Accepts::VGPR, format!("{aligned} {}-bit VGPR", slot.vector_bits())),
        (Accepts::AGPR, format!("{aligned} {}-bit AGPR", slot.vector_bits())),
        (Accepts::SGPR, format!("a {}-bit SGPR{not_exec}", slot.scalar_bits())),
        (Accepts::INLINE, "an inline constant".into()),
        (Accepts::LITERAL | Accepts::CONSTANT, "a literal".into()),
        (Accepts::SIMM16, "a signed 16-bit constant".into()),
        (Accepts::UIMM16, "an unsigned 16-bit constant".into()),
    ];
    let allowed = kinds.into_iter().filter(|(kind, _)| slot.accepts.intersects(*kind));
    allowed.map(|(_, words)| words).collect::<Vec<_>>().join(" or ")
}
