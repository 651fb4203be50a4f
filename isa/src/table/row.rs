//! One operation with its types, encodings and targets.

use waveproof_mir::Symbol;

use super::{Role, Slot, Type};
use crate::ops::{Operation, SecondResult};
use crate::target::{Feature, Generation, Target};

bitflags::bitflags! {
    /// Facts about an operation that hold in each of its encodings.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Traits: u64 {
        /// Runs on the vector unit.
        const VECTOR = 1 << 0;
        /// Reads SCC on the scalar unit, or a lane mask on the vector unit.
        const FLAG_IN = 1 << 1;
        /// Writes SCC on the scalar unit, or a lane mask on the vector unit.
        const FLAG_OUT = 1 << 2;
        /// Leaves an arbitrary value in SCC on the scalar unit, or in VCC on the vector unit.
        const CLOBBERS_FLAG = 1 << 3;
        /// `V_CMPX` and the saveexec family.
        const WRITES_EXEC = 1 << 4;
        /// A vector operation that neither reads nor obeys exec.
        const IGNORES_EXEC = 1 << 5;
        /// Reads other lanes than its own, or picks a lane by its number.
        const CROSS_LANE = 1 << 6;
        /// The last source is tied to the destination.
        const ACCUMULATES = 1 << 7;
        /// Reads its destination, which no operand says: `S_CMOV`.
        const READS_DST = 1 << 8;
        /// Takes its first two sources in the other order.
        const REVERSED = 1 << 9;
        /// An uninterpreted function, at least on some inputs.
        const APPROXIMATE = 1 << 10;
        /// Must stand among a block's terminators.
        const TERMINATOR = 1 << 11;
        /// Not a hardware instruction: some pass expands it.
        const PSEUDO = 1 << 12;
        /// Writes M0.
        const WRITES_M0 = 1 << 13;
        /// The destination may not overlap a source.
        const EARLY_CLOBBER = 1 << 14;
        /// Has a packed encoding, but does not work on each half apart: dot products and `V_PK_MOV_B32`.
        const WHOLE = 1 << 15;
        /// Mixed precision: each source is an f32, or the f16 that its modifiers select.
        const MIX = 1 << 16;
        /// The 16-bit result goes to the high half.
        const HIGH_RESULT = 1 << 17;
        /// Writes only exec, where other `V_CMPX` forms also write a mask.
        const NO_MASK_DST = 1 << 18;
        /// The long encoding has a modifier operand for each source.
        const MODS = 1 << 19;
        /// The long encoding has a clamp operand.
        const CLAMP = 1 << 20;
        /// The long encoding has an omod operand.
        const OMOD = 1 << 21;
        /// The long encoding can select halves of 32-bit registers.
        const OP_SEL = 1 << 22;
        /// Has a `Role::Control` operand.
        const CONTROL = 1 << 23;
        /// Carries an implicit use of `$mode`.
        const MODE = 1 << 24;
        /// Flushes denormals by a rule of its own, or not at all.
        const RAW = 1 << 25;
        /// `neg` and `abs` act on the top bit of its integer sources: the selects.
        const SIGN_MODS = 1 << 26;
        /// The second source is a class mask.
        const CLASS = 1 << 27;
        /// From gfx11 it goes by the names `_t16` and `_fake16`.
        const HALVES = 1 << 28;
        /// Has only those names.
        const ONLY_HALVES = 1 << 29;
        const NO_SDWA = 1 << 30;
        const NO_DPP = 1 << 31;
        /// On gfx10 a 64-bit shift still has one constant-bus slot.
        const ONE_SCALAR = 1 << 32;
        /// The flag is VCC in every encoding: `V_DIV_FMAS`.
        const READS_VCC = 1 << 33;
        /// A packed form without `neg_lo` and `neg_hi`.
        const NO_NEG = 1 << 34;
        /// Source 0 must be the same as one of the other two: `V_DIV_SCALE`.
        const REPEATS_SOURCE = 1 << 35;
        /// A pseudo that takes all 64 bits of a constant.
        const WHOLE_CONSTANTS = 1 << 36;
        /// An accumulating dot product, which LLVM can encode as e64 only before gfx10, and with DPP only from it.
        const DOT = 1 << 37;
        /// A pseudo that is expanded to a plain `COPY`.
        const BECOMES_COPY = 1 << 38;
    }
}

#[derive(Clone, Debug)]
pub enum Shape {
    Scalar,
    /// VOP1, VOP2 or VOPC: both e32 and e64, with SDWA and DPP.
    Short,
    /// VOP3: e64 only.
    Long,
    /// VOP3P.
    Packed,
    /// One encoding with these operands, named as the row is.
    Fixed(Vec<Slot>),
}

type Condition = fn(&Target) -> bool;

#[derive(Clone, Debug)]
pub struct Row {
    pub name: Symbol,
    /// The name of its uninterpreted function, which rows that compute the same share.
    pub function: Symbol,
    pub shape: Shape,
    /// `None` for a compare: the operation then gives the condition.
    pub dst: Option<Type>,
    pub srcs: Vec<Type>,
    pub traits: Traits,
    pub operation: Operation,
    /// The flag, the new exec of a saveexec, or the second register of a swap.
    pub second: Option<SecondResult>,
    /// The row that computes the same with the first two sources exchanged.
    pub commuted: Option<Symbol>,
    pub needs: Feature,
    pub lacks: Feature,
    pub condition: Condition,
    /// Where a `Short` row has its short encodings.
    pub short_where: Condition,
    pub since_release: u32,
}

/// In each constructor, `types` is the destination's type and then the sources'.
impl Row {
    fn new(name: &str, shape: Shape, dst: Option<Type>, srcs: &[Type], operation: Operation) -> Row {
        let (float_src, float_dst) = (srcs.iter().any(|ty| ty.is_float()), dst.is_some_and(Type::is_float));
        let mut traits = Traits::empty();
        traits.set(Traits::VECTOR, name.starts_with("V_") || name.starts_with("AV_"));
        traits.set(Traits::MODS, float_src);
        traits.set(Traits::CLAMP | Traits::MODE, float_src || float_dst);
        traits.set(Traits::OMOD, float_dst);
        traits.set(Traits::FLAG_OUT, dst.is_none());
        Row {
            name: name.into(),
            function: name.into(),
            shape,
            dst,
            srcs: srcs.to_vec(),
            traits,
            operation,
            second: None,
            commuted: None,
            needs: Feature::empty(),
            lacks: Feature::empty(),
            condition: |_| true,
            short_where: |_| true,
            since_release: 0,
        }
    }

    pub fn scalar(name: &str, types: &[Type], operation: Operation) -> Row {
        Row::new(name, Shape::Scalar, Some(types[0]), &types[1..], operation)
    }

    pub fn short(name: &str, types: &[Type], operation: Operation) -> Row {
        Row::new(name, Shape::Short, Some(types[0]), &types[1..], operation)
    }

    pub fn long(name: &str, types: &[Type], operation: Operation) -> Row {
        Row::new(name, Shape::Long, Some(types[0]), &types[1..], operation)
    }

    pub fn packed(name: &str, types: &[Type], operation: Operation) -> Row {
        Row::new(name, Shape::Packed, Some(types[0]), &types[1..], operation).on(Feature::GFX9)
    }

    pub fn compare(name: &str, srcs: [Type; 2], operation: Operation) -> Row {
        Row::new(name, if name.starts_with("V_") { Shape::Short } else { Shape::Scalar }, None, &srcs, operation)
    }

    pub fn fixed(name: &str, slots: &[Slot], operation: Operation) -> Row {
        let dst = slots.iter().find(|slot| slot.role == Role::Dst).map(|slot| slot.ty);
        let srcs: Vec<Type> = slots.iter().filter(|slot| matches!(slot.role, Role::Src(_))).map(|s| s.ty).collect();
        Row::new(name, Shape::Fixed(slots.to_vec()), dst, &srcs, operation)
    }

    pub fn with(mut self, traits: Traits) -> Row {
        self.traits |= traits;
        self
    }

    pub fn without(mut self, traits: Traits) -> Row {
        self.traits -= traits;
        self
    }

    /// Also writes SCC or a carry mask.
    pub fn flag(self, flag: SecondResult) -> Row {
        self.also(flag).with(Traits::FLAG_OUT)
    }

    /// Sets SCC if the result is not zero.
    pub fn nonzero(self) -> Row {
        self.flag(|_, result| result.ne(0))
    }

    pub fn also(self, second: SecondResult) -> Row {
        Row { second: Some(second), ..self }
    }

    pub fn commutes(self) -> Row {
        Row { commuted: Some(self.name), ..self }
    }

    pub fn commutes_to(self, other: &str) -> Row {
        Row { commuted: Some(other.into()), ..self }
    }

    /// This row and the one called `name`, which takes the first two sources in the other order.
    pub fn and_reversed(self, name: &str) -> [Row; 2] {
        let reversed = self.renamed(name).commutes_to(&self.name).with(Traits::REVERSED);
        [self.commutes_to(name), reversed]
    }

    pub fn renamed(&self, name: &str) -> Row {
        let name = Symbol::from(name);
        Row { name, commuted: self.commuted.map(|other| if other == self.name { name } else { other }), ..self.clone() }
    }

    /// This row as a terminator: the `_term` form.
    pub fn terminator(&self) -> Row {
        let row = self.renamed(&format!("{}_term", self.name)).with(Traits::TERMINATOR | Traits::PSEUDO);
        if self.dst == Some(Type::B32) { row.on(Feature::WAVE32) } else { row.before(Feature::WAVE32) }
    }

    /// Selects halves with op_sel.
    pub fn op_sel(self) -> Row {
        self.with(Traits::OP_SEL | Traits::MODS | Traits::CLAMP)
    }

    /// A 16-bit operation: gfx8 brought them, and gfx11 renamed them.
    pub fn halves(self) -> Row {
        self.with(Traits::HALVES).on(Feature::GFX8)
    }

    pub fn on(mut self, features: Feature) -> Row {
        self.needs |= features;
        self
    }

    /// Only on targets that have none of `features`.
    pub fn before(mut self, features: Feature) -> Row {
        self.lacks |= features;
        self
    }

    pub fn only(self, condition: Condition) -> Row {
        Row { condition, ..self }
    }

    pub fn short_where(self, short_where: Condition) -> Row {
        Row { short_where, ..self }
    }

    /// VOP2 on gfx6 and gfx7, VOP3 only after them.
    pub fn long_from_gfx8(self) -> Row {
        self.short_where(|target| !target.has(Feature::GFX8))
    }

    /// A 16-bit integer operation that gfx10 moved from VOP2 to VOP3, and the `_opsel` name that it has there.
    pub fn vop3_from_gfx10(self) -> [Row; 2] {
        let selecting = Row { shape: Shape::Long, ..self.renamed(&format!("{}_opsel", self.name)) };
        let selecting = selecting.op_sel().with(Traits::NO_DPP).on(Feature::GFX10).before(Feature::GFX11).since(21);
        [self.halves().renamed_on_gfx10().short_where(|target| !target.has(Feature::GFX10)), selecting]
    }

    /// From `llc` 21, gfx10 has this operation only under its `_opsel` name.
    pub fn renamed_on_gfx10(self) -> Row {
        self.only(|target| target.generation() != Generation::Gfx10 || target.release().is_some_and(|r| r < 21))
    }

    /// `llc` has this name and operand list from `release` on.
    pub fn since(self, release: u32) -> Row {
        Row { since_release: release, ..self }
    }

    pub fn is(&self, traits: Traits) -> bool {
        self.traits.contains(traits)
    }

    pub(super) fn is_in_hardware(&self, target: &Target) -> bool {
        target.has(self.needs) && !self.lacks.iter().any(|feature| target.has(feature)) && (self.condition)(target)
    }

    pub fn exists_on(&self, target: &Target) -> bool {
        self.is_in_hardware(target) && target.release().is_none_or(|release| release >= self.since_release)
    }
}
