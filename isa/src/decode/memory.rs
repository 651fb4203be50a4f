//! Reads a load, store or atomic: what moves, and which operands form the address.

use std::ops::Range;

use smallvec::SmallVec;
use waveproof_mir::{Instr, Operand, RegOperand, Symbol};

use crate::target::{Feature, Generation, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryOp {
    pub verb: Verb,
    pub data: Data,
    pub addressing: Addressing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Load,
    Store,
    /// A read-modify-write, by the name of its operation.
    Atomic(Symbol),
    /// A typed-buffer access of so many components, whose format is an operand.
    Typed {
        is_store: bool,
        components: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Data {
    /// 0 for an atomic or a typed access, whose operands tell.
    pub bytes: u32,
    pub signed: bool,
    /// The part of the register that a byte or short goes to or comes from.
    pub half: Option<Half>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    Low,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// `generic` is FLAT, which may reach any memory; the other is GLOBAL.
    Flat {
        generic: bool,
        saddr: bool,
    },
    Scratch {
        vaddr: bool,
        saddr: bool,
    },
    Buffer(BufferAddress),
    Scalar {
        buffer: bool,
        soffset: bool,
        offset: bool,
    },
    /// `reads_m0` is false for the forms that gfx9 added.
    Local {
        reads_m0: bool,
        /// For two elements, how many elements each unit of their offsets counts.
        pair_stride: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferAddress {
    None,
    Offset,
    Index,
    Both,
    Pointer,
}

/// The explicit operands of an access, by role.
#[derive(Clone, Debug, Default)]
pub struct MemoryOperands<'i> {
    pub result: Option<&'i RegOperand>,
    pub data: SmallVec<[&'i RegOperand; 2]>,
    /// The part of the address that may differ from lane to lane.
    pub vector: Option<&'i Operand>,
    /// A base or an offset for the whole wave.
    pub scalar: Option<&'i Operand>,
    /// A buffer descriptor, or the base of a scalar access.
    pub resource: Option<&'i RegOperand>,
    /// One for each element, in the units of its field.
    pub offsets: SmallVec<[i64; 2]>,
    pub format: i64,
    /// The cache bits.
    pub policy: i64,
    /// The buffer may be swizzled, so neighbouring dwords need not be neighbours in memory.
    pub swizzled: bool,
    /// The vector offset counts in units of the data's size.
    pub is_scaled: bool,
    pub gds: bool,
    /// The register whose other half a 16-bit load keeps.
    pub kept: Option<&'i Operand>,
}

/// In the cache-policy operand on gfx1250: the register offset counts in elements.
const SCALE_OFFSET: i64 = 1 << 11;

/// Whether the cache policy of a load on gfx12 lets a dirty line be dropped.
pub fn is_last_use_hint(policy: i64) -> bool {
    policy & 0b111 == 0b011
}

impl MemoryOp {
    pub fn is_scalar(self) -> bool {
        matches!(self.addressing, Addressing::Scalar { .. })
    }

    pub fn writes(self) -> bool {
        !matches!(self.verb, Verb::Load | Verb::Typed { is_store: false, .. })
    }

    /// Whether it is an atomic that some targets have only with a result.
    pub fn may_need_result(self) -> bool {
        const WORDS: [&str; 4] = ["CSUB", "COND_", "CLAMP", "ORDERED"];
        matches!(self.verb, Verb::Atomic(name) if WORDS.iter().any(|word| name.contains(word)))
    }

    /// The size of the value that an atomic updates.
    pub fn atomic_bytes(self) -> u32 {
        if matches!(self.verb, Verb::Atomic(name) if name.ends_with("X2") || name.ends_with("64")) { 8 } else { 4 }
    }

    /// What the offset field holds.
    pub fn offset_range(self, target: &Target) -> Range<i64> {
        let (signed, unsigned) = (|bits: u32| -(1 << (bits - 1))..1 << (bits - 1), |bits: u32| 0..1 << bits);
        let generation = target.generation();
        match self.addressing {
            Addressing::Scalar { buffer, .. } => match generation {
                Generation::Gfx6 => unsigned(8),
                Generation::Gfx7 => unsigned(32),
                Generation::Gfx8 => unsigned(20),
                Generation::Gfx12 => signed(24),
                _ if buffer => unsigned(20),
                _ => signed(21),
            },
            Addressing::Local { pair_stride, .. } => unsigned(if pair_stride.is_some() { 8 } else { 16 }),
            Addressing::Buffer(_) => unsigned(if generation >= Generation::Gfx12 { 23 } else { 12 }),
            _ if generation >= Generation::Gfx12 => signed(24),
            _ if generation < Generation::Gfx9 => 0..1,
            addressing => {
                let bits = if generation == Generation::Gfx10 { 12 } else { 13 };
                if matches!(addressing, Addressing::Flat { generic: true, .. }) {
                    unsigned(bits - 1)
                } else {
                    signed(bits)
                }
            }
        }
    }

    /// The alignment without which the hardware accesses other bytes than those addressed.
    pub fn required_alignment(self, target: &Target) -> u32 {
        // On gfx10.1 a wide access to LDS has to be aligned all the same, unless a work-group keeps to one compute unit.
        let has_bug = target.generation() == Generation::Gfx10
            && !target.has(Feature::GFX10_3)
            && self.data.bytes > 4
            && !target.has(Feature::CU_MODE);
        let is_lenient = target.has(Feature::GFX9) && !has_bug && target.has_unaligned_mode();
        match self.addressing {
            Addressing::Scalar { .. } => self.data.bytes.clamp(1, 4),
            Addressing::Local { .. } if !is_lenient => self.data.bytes.next_power_of_two(),
            _ => 1,
        }
    }

    /// `None` if the operands are not those of this opcode, or select a variant that is not modelled.
    pub fn operands(self, instr: &Instr) -> Option<MemoryOperands<'_>> {
        let mut rest = instr.explicit().iter().peekable();
        let result = rest.next_if(|first| first.as_reg().is_some_and(RegOperand::is_def)).and_then(Operand::as_reg);
        rest.clone().filter_map(Operand::as_reg).all(|source| !source.is_def()).then_some(())?;
        let mut found = MemoryOperands { result, ..MemoryOperands::default() };
        if !matches!(self.verb, Verb::Atomic(_)) && result.is_some() == self.writes() {
            return None;
        }
        let data_first = !matches!(self.addressing, Addressing::Flat { .. } | Addressing::Local { .. });
        if self.writes() && data_first {
            found.data.push(rest.next()?.as_reg()?);
        }
        let mut offsets = 1;
        match self.addressing {
            Addressing::Flat { saddr, .. } => {
                if saddr && !self.writes() {
                    found.scalar = Some(rest.next()?);
                }
                found.vector = Some(rest.next()?);
                if self.writes() {
                    found.data.push(rest.next()?.as_reg()?);
                    found.scalar = if saddr { Some(rest.next()?) } else { None };
                }
            }
            Addressing::Scratch { vaddr, saddr } => {
                found.vector = if vaddr { Some(rest.next()?) } else { None };
                found.scalar = if saddr { Some(rest.next()?) } else { None };
            }
            Addressing::Buffer(mode) => {
                found.vector = if mode == BufferAddress::None { None } else { Some(rest.next()?) };
                (found.resource, found.scalar) = (Some(rest.next()?.as_reg()?), Some(rest.next()?));
            }
            Addressing::Scalar { soffset, offset, .. } => {
                found.resource = Some(rest.next()?.as_reg()?);
                found.scalar = if soffset { Some(rest.next()?) } else { None };
                offsets = usize::from(offset);
            }
            Addressing::Local { pair_stride, .. } => {
                found.vector = Some(rest.next()?);
                found.data.extend(std::iter::from_fn(|| rest.next_if(|data| data.as_reg().is_some())?.as_reg()));
                offsets += usize::from(pair_stride.is_some());
            }
        }
        let mut fields = std::iter::from_fn(|| rest.next_if(|field| field.as_imm().is_some())?.as_imm());
        found.offsets = (0..offsets).map(|_| fields.next()).collect::<Option<_>>()?;
        // Selection writes these fields as signed numbers.
        if let Addressing::Local { pair_stride, .. } = self.addressing {
            let values = if pair_stride.is_some() { 1 << 8 } else { 1 << 16 };
            found
                .offsets
                .iter_mut()
                .filter(|offset| (-values / 2..0).contains(*offset))
                .for_each(|offset| *offset += values);
        }
        if matches!(self.verb, Verb::Typed { .. }) {
            found.format = fields.next()?;
        }
        match (self.addressing, &fields.collect::<SmallVec<[i64; 4]>>()[..]) {
            (Addressing::Local { .. }, &[gds]) => found.gds = gds != 0,
            // Up to LLVM 15 a texture-fail flag stands before the swizzle flag.
            (Addressing::Buffer(_), &[policy, swizzled] | &[policy, 0, swizzled]) => {
                (found.policy, found.swizzled) = (policy, swizzled != 0);
            }
            (_, &[policy]) => found.policy = policy,
            _ => return None,
        }
        found.kept = rest.next();
        let is_whole = rest.next().is_none() && (found.kept.is_none() || self.data.half.is_some());
        (found.is_scaled, found.policy) = (found.policy & SCALE_OFFSET != 0, found.policy & !SCALE_OFFSET);
        let may_be_scaled = matches!(self.verb, Verb::Load | Verb::Store)
            && matches!(
                self.addressing,
                Addressing::Flat { saddr: true, .. } | Addressing::Scratch { vaddr: true, .. }
            );
        (is_whole && (may_be_scaled || !found.is_scaled)).then_some(found)
    }

    /// `None` for anything but a load, store or atomic whose address is understood.
    pub(super) fn from_name(name: &str) -> Option<MemoryOp> {
        let mut words: Vec<&str> = name.split('_').collect();
        let mut take = |word| words.iter().position(|found| *found == word).map(|index| words.remove(index)).is_some();
        let (reads_m0, saddr) = (!take("gfx9"), take("SADDR"));
        for mark in ["exact", "VBUFFER", "ci", "ec", "t16", "RTN", "agpr"] {
            take(mark);
        }
        let half = match (take("D16"), take("HI")) {
            (true, high) => Some(if high { Half::High } else { Half::Low }),
            (false, false) => None,
            (false, true) => return None,
        };
        let (addressing, words) = match &words[..] {
            [family @ ("FLAT" | "GLOBAL"), rest @ ..] => (Addressing::Flat { generic: *family == "FLAT", saddr }, rest),
            ["SCRATCH", rest @ .., "SVS"] => (Addressing::Scratch { vaddr: true, saddr: true }, rest),
            ["SCRATCH", rest @ .., "ST"] => (Addressing::Scratch { vaddr: false, saddr: false }, rest),
            ["SCRATCH", rest @ ..] => (Addressing::Scratch { vaddr: !saddr, saddr }, rest),
            ["BUFFER" | "TBUFFER", rest @ .., mode] => (Addressing::Buffer(buffer_address(mode)?), rest),
            ["S", rest @ ..] => {
                let (buffer, rest) = rest.strip_prefix(&["BUFFER"]).map_or((false, rest), |rest| (true, rest));
                let (offset, rest) = rest.strip_suffix(&["IMM"]).map_or((false, rest), |rest| (true, rest));
                let (soffset, rest) = rest.strip_suffix(&["SGPR"]).map_or((false, rest), |rest| (true, rest));
                (Some(Addressing::Scalar { buffer, soffset, offset }).filter(|_| offset || soffset)?, rest)
            }
            ["DS", verb, size] if verb.contains('2') => {
                let (verb, stride) = verb.split_once('2')?;
                let pair_stride = Some([("", 1), ("ST64", 64)].iter().find(|(known, _)| *known == stride)?.1);
                return plain(Addressing::Local { reads_m0, pair_stride }, verb, size, half);
            }
            ["DS", rest @ ..] => (Addressing::Local { reads_m0, pair_stride: None }, rest),
            _ => return None,
        };
        const LOCAL_ATOMICS: [&str; 15] = [
            "ADD", "SUB", "RSUB", "INC", "DEC", "MIN", "MAX", "AND", "OR", "XOR", "MSKOR", "CMPST", "CMPSTORE",
            "WRXCHG", "PK",
        ];
        let unsized_op = |verb| Some(MemoryOp { verb, data: Data { bytes: 0, signed: false, half: None }, addressing });
        let is_local = matches!(addressing, Addressing::Local { .. });
        match words {
            [verb @ ("LOAD" | "STORE"), "FORMAT", channels] if name.starts_with('T') && half.is_none() => {
                let components = "XYZW".starts_with(channels).then_some(channels.len() as u32)?;
                unsized_op(Verb::Typed { is_store: *verb == "STORE", components })
            }
            ["ATOMIC", ..] if !is_local => unsized_op(Verb::Atomic(words.join("_").into())),
            [verb, ..]
                if is_local && LOCAL_ATOMICS.contains(verb) && !name.contains("SRC2") && !name.contains("GS_REG") =>
            {
                unsized_op(Verb::Atomic(words.join("_").into()))
            }
            [verb, size] => plain(addressing, verb, size, half),
            _ => None,
        }
    }
}

/// Whether it is a scalar access of gfx7 whose offset follows it as a literal.
pub fn has_literal_offset(opcode: Symbol) -> bool {
    opcode.contains("_ci")
}

fn buffer_address(mode: &str) -> Option<BufferAddress> {
    Some(match mode {
        "OFFSET" => BufferAddress::None,
        "OFFEN" => BufferAddress::Offset,
        "IDXEN" => BufferAddress::Index,
        "BOTHEN" => BufferAddress::Both,
        "ADDR64" => BufferAddress::Pointer,
        _ => return None,
    })
}

fn plain(addressing: Addressing, verb: &str, size: &str, half: Option<Half>) -> Option<MemoryOp> {
    let verb = match verb {
        "LOAD" | "READ" => Verb::Load,
        // A scalar store goes to a cache of its own, and is written back by a later instruction.
        "STORE" if matches!(addressing, Addressing::Scalar { .. }) => return None,
        "STORE" | "WRITE" => Verb::Store,
        _ => return None,
    };
    let bytes = match size {
        "BYTE" | "UBYTE" | "SBYTE" | "B8" | "U8" | "I8" => 1,
        "SHORT" | "USHORT" | "SSHORT" | "B16" | "U16" | "I16" => 2,
        "DWORD" | "B32" => 4,
        "B64" => 8,
        "B96" => 12,
        "B128" => 16,
        _ => 4 * size.strip_prefix("DWORDX")?.parse::<u32>().ok().filter(|count| (2..=16).contains(count))?,
    };
    let signed = matches!(size, "SBYTE" | "SSHORT" | "I8" | "I16");
    Some(MemoryOp { verb, data: Data { bytes, signed, half }, addressing })
}
