//! Reads a load's or store's opcode: what moves, and how its operands form the address.

use waveproof_mir::{Instr, Operand};

use crate::target::{Generation, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct MemoryOp {
    pub is_store: bool,
    pub data: Data,
    pub addressing: Addressing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Data {
    pub bytes: u32,
    pub signed: bool,
    pub part: Part,
}

/// The part of the register that a byte or short goes to or comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Whole,
    Low,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Addressing {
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
    Local,
    /// Two elements, whose offsets count in this many elements.
    LocalPair {
        stride: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BufferAddress {
    None,
    Offset,
    Index,
    Both,
    Pointer,
}

impl MemoryOp {
    /// Whether the offset of `instr` fits its field.
    pub fn can_encode(self, instr: &Instr, target: &Target) -> bool {
        let generation = target.generation();
        let signed = |bits: u32| -(1 << (bits - 1))..1 << (bits - 1);
        let (range, count, after) = match self.addressing {
            Addressing::Scalar { .. } => return true,
            Addressing::Local => (0..1 << 16, 1, 1),
            Addressing::LocalPair { .. } => (0..1 << 8, 2, 1),
            // Up to LLVM 14 one more flag follows, and the test then falls on a flag.
            Addressing::Buffer(_) => (0..if generation >= Generation::Gfx12 { 1 << 23 } else { 1 << 12 }, 1, 2),
            Addressing::Flat { .. } | Addressing::Scratch { .. } => match generation {
                Generation::Gfx12 => (signed(24), 1, 1),
                Generation::Gfx10 => (signed(12), 1, 1),
                _ => (signed(13), 1, 1),
            },
        };
        let immediates = instr.explicit().iter().rev().filter_map(Operand::as_imm);
        immediates.skip(after).take(count).all(|offset| range.contains(&offset))
    }

    /// `None` for anything but a plain load or store.
    pub fn from_name(name: &str) -> Option<MemoryOp> {
        let ignored = ["exact", "gfx9", "VBUFFER", "ci", "ec", "t16"];
        let mut words: Vec<&str> = name.split('_').filter(|word| !ignored.contains(word)).collect();
        let mut take = |word| words.iter().position(|found| *found == word).map(|index| words.remove(index)).is_some();
        let part = match (take("D16"), take("HI")) {
            (true, true) => Part::High,
            (true, false) => Part::Low,
            (false, false) => Part::Whole,
            (false, true) => return None,
        };
        let (addressing, verb, size) = match words[..] {
            [family @ ("FLAT" | "GLOBAL"), verb, size, ref mode @ ..] if matches!(mode, [] | ["SADDR"]) => {
                (Addressing::Flat { generic: family == "FLAT", saddr: !mode.is_empty() }, verb, size)
            }
            ["SCRATCH", verb, size, ref mode @ ..] => {
                let (vaddr, saddr) = match mode {
                    [] => (true, false),
                    ["SADDR"] => (false, true),
                    ["SVS"] => (true, true),
                    ["ST"] => (false, false),
                    _ => return None,
                };
                (Addressing::Scratch { vaddr, saddr }, verb, size)
            }
            ["BUFFER", verb, size, mode] => {
                let address = match mode {
                    "OFFSET" => BufferAddress::None,
                    "OFFEN" => BufferAddress::Offset,
                    "IDXEN" => BufferAddress::Index,
                    "BOTHEN" => BufferAddress::Both,
                    "ADDR64" => BufferAddress::Pointer,
                    _ => return None,
                };
                (Addressing::Buffer(address), verb, size)
            }
            ["S", "LOAD", size, ref mode @ ..] | ["S", "BUFFER", "LOAD", size, ref mode @ ..] => {
                let (soffset, offset) = match mode {
                    ["IMM"] => (false, true),
                    ["SGPR"] => (true, false),
                    ["SGPR", "IMM"] => (true, true),
                    _ => return None,
                };
                (Addressing::Scalar { buffer: words[1] == "BUFFER", soffset, offset }, "LOAD", size)
            }
            ["DS", verb, size] => match verb.split_once('2') {
                None => (Addressing::Local, verb, size),
                Some((verb, "")) => (Addressing::LocalPair { stride: 1 }, verb, size),
                Some((verb, "ST64")) => (Addressing::LocalPair { stride: 64 }, verb, size),
                Some(_) => return None,
            },
            _ => return None,
        };
        let is_store = match verb {
            "LOAD" | "READ" => false,
            "STORE" | "WRITE" => true,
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
        Some(MemoryOp { is_store, data: Data { bytes, signed, part }, addressing })
    }
}
