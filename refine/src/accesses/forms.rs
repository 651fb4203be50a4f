//! Ways to reach the same bytes that the hardware treats differently, beyond what the machine models.

use waveproof_isa::decode::{Addressing, MemoryOp, MemoryOperands, Verb};
use waveproof_isa::target::{Feature, Generation, Target};
use waveproof_isa::value::Space;
use waveproof_machine::Access;

use super::memory_op;

/// An access with its instruction decoded.
pub(crate) struct Form<'a, 'd> {
    pub access: &'a Access<'d>,
    pub op: MemoryOp,
    pub operands: MemoryOperands<'d>,
}

impl<'a, 'd> Form<'a, 'd> {
    pub fn of(access: &'a Access<'d>) -> Form<'a, 'd> {
        let op = memory_op(access.instr);
        Form { access, op, operands: op.operands(access.instr).expect("it was decoded") }
    }

    /// The size of an element. 0 for an atomic.
    pub fn bytes(&self) -> u32 {
        match self.op.verb {
            Verb::Typed { components, .. } => components * self.access.bytes,
            _ => self.op.data.bytes,
        }
    }

    pub fn offset(&self) -> i64 {
        self.operands.offsets.first().copied().unwrap_or(0)
    }

    pub(super) fn has_descriptor(&self) -> bool {
        self.access.space == Space::Global
            && matches!(self.op.addressing, Addressing::Buffer(_) | Addressing::Scalar { buffer: true, .. })
    }

    /// Where its bytes start among those that a memory operand describes. Each element of a pair has one of its own, in
    /// either order, unless they are neighbours and a single one takes in both.
    pub(super) fn start_in_operand(&self) -> i64 {
        let (element, start) = (self.op.data.bytes, self.access.start);
        let is_one = matches!(self.op.addressing, Addressing::Local { pair_stride: Some(1), .. })
            && self.operands.offsets[1] == self.offset() + 1
            && matches!(&self.access.instr.mem[..], [only] if only.bytes == Some(2 * element));
        i64::from(if element == 0 || is_one { start } else { start % element })
    }

    pub fn given(&self) -> Given {
        Given {
            bytes: self.bytes(),
            start: self.offset() + i64::from(self.access.start),
            part: Some(self.access.start),
            has_odd_part: self.offset() % i64::from(self.bytes().clamp(2, 4)) != 0 || self.operands.scalar.is_some(),
        }
    }
}

/// What an access of the input shows the hardware to take.
pub(crate) struct Given {
    pub bytes: u32,
    /// How far its bytes lie above its registers.
    pub start: i64,
    /// Where they start among those of the instruction, if that is known.
    pub part: Option<u32>,
    pub has_odd_part: bool,
}

/// Whether `theirs` is wider than `ours` or lies askew in it, and may be misaligned where the target does not allow that.
pub(super) fn needs_unaligned_mode(ours: &Form, theirs: &Form, above: i64, alignment: u64, target: &Target) -> bool {
    let size = theirs.bytes().clamp(1, 4);
    let is_new = (1..size).contains(&ours.bytes()) || above % i64::from(size) != 0;
    let is_allowed = target.has_unaligned_mode() && target.generation() >= unaligned_since(theirs.access.space);
    is_new && alignment < size.into() && !is_allowed
}

fn unaligned_since(space: Space) -> Generation {
    if space == Space::Global { Generation::Gfx7 } else { Generation::Gfx9 }
}

/// Why `theirs` may not do what `ours` does, whose address lies `above` below its own. `alignment` is what the output
/// says of its address.
pub(crate) fn doubt(ours: &Given, theirs: &Form, above: i64, alignment: u64, target: &Target) -> Option<&'static str> {
    let (generation, size) = (target.generation(), theirs.bytes().min(4));
    let is_wider = ours.bytes > 0 && theirs.bytes() > ours.bytes;
    let is_shifted = ours.part.is_some_and(|part| part != theirs.access.start);
    let is_misaligned = match theirs.op.verb {
        Verb::Typed { .. } => theirs.offset() % i64::from(size.next_power_of_two()) != 0,
        _ => generation < unaligned_since(theirs.access.space) && alignment < size.into(),
    };
    let Given { start, has_odd_part, .. } = theirs.given();
    let has_other_base = ours.start + above != start;
    let (is_flat, is_scalar) = (theirs.access.space == Space::Flat, theirs.op.is_scalar());

    let doubts = [
        (is_wider && size > ours.bytes && is_misaligned, "a wider access may be misaligned"),
        // Up to gfx8 only a dword at a time reaches scratch memory.
        (
            is_wider && is_flat && theirs.bytes() > 4 && generation < Generation::Gfx9,
            "a wide flat access may reach scratch",
        ),
        // On gfx10.1 a wide access to LDS has to be aligned, also through a flat address.
        (
            (is_wider || is_shifted)
                && is_flat
                && theirs.bytes() > 4
                && alignment < theirs.bytes().into()
                && generation == Generation::Gfx10
                && !target.has(Feature::GFX10_3)
                && !target.has(Feature::CU_MODE),
            "a wide flat access may reach LDS misaligned",
        ),
        (is_shifted && theirs.operands.swizzled && theirs.bytes() > 4, "an access may span two swizzled elements"),
        // The register alone says which memory is meant.
        (is_flat && has_other_base && theirs.offset() != 0, "a flat access has another base"),
        // Each part of the address loses its low bits by itself.
        (
            is_scalar && size > 1 && generation >= Generation::Gfx8 && has_odd_part && !ours.has_odd_part,
            "a part of a scalar address may be misaligned",
        ),
    ];
    doubts.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
}

/// The cache bits of `ours` for which `theirs` has nothing as strong. Some fields are numbers, not sets of bits.
pub(super) fn lost_policy(ours: &Form, theirs: &Form, target: &Target) -> i64 {
    /// On gfx1250 the line then escapes invalidation and write-back.
    const NON_VOLATILE: i64 = 1 << 5;
    const GFX12_SCOPE: i64 = 0b1_1000;
    const SC0: i64 = 1;
    const SC1: i64 = 0b1_0000;
    let (old, new) = (ours.operands.policy, theirs.operands.policy);
    let scope = match target.generation() {
        Generation::Gfx12 => GFX12_SCOPE,
        _ if target.has(Feature::GFX940) && !ours.op.is_scalar() => SC0 | SC1,
        _ => 0,
    };
    let lost = old & !new & if new & scope >= old & scope { !scope } else { !0 };
    let escapes = if target.has(Feature::GFX1250) { new & !old & NON_VOLATILE } else { 0 };
    // On an atomic, the top bit of the hint puts off its wider scopes.
    let cascades =
        target.generation() == Generation::Gfx12 && matches!(theirs.op.verb, waveproof_isa::decode::Verb::Atomic(_));
    lost | escapes
        | if cascades { new & !old & 0b100 } else { 0 }
        | if theirs.discards(target) && !ours.discards(target) { LAST_USE } else { 0 }
}

const LAST_USE: i64 = 0b11;

/// The cache bits that only say how long a line is worth keeping. Before gfx940, `slc` also bypasses a cache.
pub(super) fn hints(target: &Target) -> i64 {
    match target.generation() {
        Generation::Gfx12 => 0b111,
        generation => i64::from(generation >= Generation::Gfx10 || target.has(Feature::GFX940)) << 1,
    }
}

impl Form<'_, '_> {
    /// Whether it is a load whose hint says that no one needs the data any more.
    pub(super) fn discards(&self, target: &Target) -> bool {
        target.generation() == Generation::Gfx12
            && !self.op.writes()
            && waveproof_isa::decode::is_last_use_hint(self.operands.policy)
    }
}
