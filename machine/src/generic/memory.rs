//! Generic loads, stores, atomics and memory intrinsics.

use waveproof_isa::alias::{Claim, address_space};
use waveproof_isa::generic::{self, Extension, Int, Kind, Type, Value, When};
use waveproof_isa::target::Generation;
use waveproof_isa::value::{Space, Val};
use waveproof_isa::{facts, generic::Element};
use waveproof_mir::{Instr, Operand, RegOperand};

use crate::event::supplied;
use crate::memory::Accesses;
use crate::operands::{def, malformed, register};
use crate::place::Cell;
use crate::run::Machine;
use crate::{Access, Claims, Lanes, Pieces, Result, Unsupported};

/// Each update, and the hardware's names for it outside and inside LDS.
const UPDATES: [(&str, &str, &str); 13] = [
    ("XCHG", "SWAP", "WRXCHG_B"),
    ("ADD", "ADD", "ADD_U"),
    ("SUB", "SUB", "SUB_U"),
    ("AND", "AND", "AND_B"),
    ("OR", "OR", "OR_B"),
    ("XOR", "XOR", "XOR_B"),
    ("MIN", "SMIN", "MIN_I"),
    ("MAX", "SMAX", "MAX_I"),
    ("UMIN", "UMIN", "MIN_U"),
    ("UMAX", "UMAX", "MAX_U"),
    ("UINC_WRAP", "INC", "INC_U"),
    ("UDEC_WRAP", "DEC", "DEC_U"),
    ("FADD", "ADD_F", "ADD_F"),
];

/// A longer memory intrinsic is not spelled out.
const MAX_MOVED_BYTES: u64 = 1024;

/// The offset and size of each access that so many bytes are moved by.
fn parts(bytes: u32) -> impl Iterator<Item = (u32, u32)> {
    let size = move |offset: u32| (offset < bytes).then(|| (offset, 1 << (bytes - offset).min(4).ilog2()));
    std::iter::successors(size(0), move |(offset, last)| size(offset + last))
}

fn as_parts<'d>(bits: &Int<'d>) -> Pieces<'d> {
    parts(bits.width() / 8).map(|(offset, size)| bits.extract(8 * offset, 8 * size).low()).collect()
}

impl<'d> Machine<'_, 'd> {
    /// Runs `instr` if it is one of these.
    pub(super) fn generic_memory(&mut self, instr: &'d Instr) -> Result<bool> {
        match generic::name(instr) {
            "G_LOAD" | "G_ZEXTLOAD" | "G_SEXTLOAD" => self.generic_load(instr)?,
            "G_STORE" => {
                let bits =
                    self.value(register(instr, 0)?)?.stored(stored_type(instr)?).ok_or_else(|| malformed(instr))?;
                let accesses = self.reach(instr, register(instr, 1)?, bits.width() / 8, true)?;
                self.store_all(accesses, &as_parts(&bits))?;
            }
            "G_MEMCPY" | "G_MEMCPY_INLINE" | "G_MEMMOVE" | "G_MEMSET" => self.move_bytes(instr)?,
            "G_ATOMIC_CMPXCHG" | "G_ATOMIC_CMPXCHG_WITH_SUCCESS" | "G_AMDGPU_ATOMIC_CMPXCHG" => self.exchange(instr)?,
            name => {
                let found = UPDATES.iter().find(|(own, ..)| name.strip_prefix("G_ATOMICRMW_") == Some(own));
                let Some(&(_, outside, inside)) = found else { return Ok(false) };
                let data = self.value(register(instr, 2)?)?;
                let old = self.generic_update(instr, register(instr, 1)?, [outside, inside], &[data])?;
                self.define_value(def(instr)?, old)?;
            }
        }
        Ok(true)
    }

    fn space_of(&self, pointer: &RegOperand) -> Result<Space> {
        use address_space::*;
        match self.type_of(pointer)? {
            Type { count: 2.., .. } => Err(Unsupported::new("a vector of addresses")),
            Type { kind: Kind::Pointer(FLAT), .. } => Ok(Space::Flat),
            Type { kind: Kind::Pointer(GLOBAL | CONSTANT | CONSTANT_32), .. } => Ok(Space::Global),
            Type { kind: Kind::Pointer(LOCAL), .. } => Ok(Space::Local),
            Type { kind: Kind::Pointer(REGION), .. } => Ok(Space::Region),
            Type { kind: Kind::Pointer(PRIVATE), .. } => Ok(Space::Private),
            other => Err(Unsupported::new(format!("an access through {other}"))),
        }
    }

    /// The accesses to so many bytes at `pointer`. One that is poison, or less aligned than promised, is undefined.
    fn reach(&mut self, instr: &'d Instr, pointer: &RegOperand, bytes: u32, writes: bool) -> Result<Accesses<'d>> {
        let (space, pointer, all) = (self.space_of(pointer)?, self.value(pointer)?, self.program.claims(instr));
        let mut start = pointer.elements()[0].bits.low();
        if space == Space::Global && start.width() == 32 {
            let high = super::high_address_bits(self.program.function).ok_or_else(|| malformed(instr))?;
            start = start.lit(high).concat(start);
        }
        // A memory intrinsic has one operand for what it writes, and one for what it reads.
        let own: Claims = if all.len() == 2 { [all[usize::from(!writes)].clone()].into() } else { all };
        let alignment = own.iter().map(|claim: &Claim| claim.alignment).min().unwrap_or(1);
        self.undefined_if(pointer.poison());
        self.undefined_if(When((alignment > 1).then(|| start.trunc(alignment.ilog2().min(31)).ne(0))));
        let variable =
            own.first().and_then(|claim| claim.variable(self.program.function)).filter(|_| space == Space::Private);
        if let Some((object, &base)) = variable.and_then(|it| Some((it, self.wave.start.stack.addresses.get(&it.id)?)))
        {
            let last = object.size.checked_sub(bytes.into()).filter(|_| object.size > 0);
            self.undefined_if(When(last.map(|last| (start - base).ugt(last))));
        }
        let (place, lanes) = (crate::address::Place::new(space, start), self.wave.reached());
        Ok(parts(bytes)
            .map(|(offset, size)| self.part_of(instr, &place, &own, (0, offset, size), (lanes, writes)))
            .collect())
    }

    fn generic_load(&mut self, instr: &'d Instr) -> Result<()> {
        let (result, stored) = (def(instr)?, stored_type(instr)?);
        let accesses = self.reach(instr, register(instr, 1)?, stored.bits().div_ceil(8), false)?;
        let (pieces, ty, place) = (self.load_all(accesses, false)?, self.type_of(result)?, self.wave.place(result)?);
        let (cell, lanes) = (Cell { holder: place.holder, dword: 0 }, super::registers::lanes_of(place));
        let mut undefined = |width| self.wave.undefined_for(cell, lanes, width);
        let extension = match instr.opcode.as_str() {
            "G_ZEXTLOAD" => Extension::Zero,
            "G_SEXTLOAD" => Extension::Sign,
            _ => Extension::Any(&mut undefined),
        };
        let mut value = Value::loaded(&pieces, stored, ty, extension).ok_or_else(|| malformed(instr))?;
        if self.allows_all() {
            let raw = Value::from_dwords(stored, &pieces).ok_or_else(|| malformed(instr))?.poisoned_where_in_doubt();
            value = if stored.bits() == ty.bits() {
                value.poisoned_where_in_doubt()
            } else {
                value.poisoned_if(raw.poison())
            };
        } else if self.settings.is_output_replay {
            // A pass may widen a load of odd size into bits that it does not use.
            value = value.without_poison();
        }
        if let Some(node) = self.program.claims(instr).iter().find_map(|claim| claim.note("!range")) {
            let ranges = self.program.module.and_then(|module| facts::ranges(module, &node));
            let ranges = ranges.filter(|_| stored.width == ty.width);
            value = value.within(&ranges.ok_or_else(|| Unsupported::new("a range that cannot be read"))?);
        }
        self.define_value(result, value)
    }

    fn move_bytes(&mut self, instr: &'d Instr) -> Result<()> {
        let length = self.value(register(instr, 2)?)?.elements()[0].bits.low().known();
        let length = length.filter(|bytes| *bytes <= MAX_MOVED_BYTES && !instr.mem.is_empty());
        let length = length.ok_or_else(|| Unsupported::new("a memory intrinsic of variable or great length"))? as u32;
        if length == 0 {
            return Ok(());
        }
        let data = if instr.opcode == "G_MEMSET" {
            let byte = self.value(register(instr, 1)?)?.poisoned_dwords()[0].trunc(8);
            as_parts(&Int::from_pieces(std::iter::repeat_n(byte, length as usize)))
        } else {
            let accesses = self.reach(instr, register(instr, 1)?, length, false)?;
            let to = self.value(register(instr, 0)?)?;
            if instr.opcode != "G_MEMMOVE" && self.settings.is_replay && to.ty().width == accesses[0].address.width() {
                let distance = to.elements()[0].bits.low() - accesses[0].address;
                let overlaps = (distance + u64::from(length - 1)).ult(u64::from(2 * length - 1));
                self.undefined_if(When(Some(overlaps & distance.ne(0))));
            }
            self.load_all(accesses, false)?
        };
        let accesses = self.reach(instr, register(instr, 0)?, length, true)?;
        self.store_all(accesses, &data)
    }

    fn exchange(&mut self, instr: &'d Instr) -> Result<()> {
        let (results, sources): (Vec<&RegOperand>, Vec<_>) =
            instr.explicit().iter().filter_map(Operand::as_reg).partition(|reg| reg.is_def());
        let (pointer, ty) = (*sources.first().ok_or_else(|| malformed(instr))?, self.type_of(def(instr)?)?);
        let [new, expected] = match sources[1..] {
            [expected, new] => [self.value(new)?, self.value(expected)?],
            [both] => {
                let half = |element: &Element<'d>| Value::new(ty, [element.clone()]);
                let halves = self.value(both)?.elements().iter().map(half).collect::<Option<Vec<_>>>();
                halves.and_then(|halves| halves.try_into().ok()).ok_or_else(|| malformed(instr))?
            }
            _ => return Err(malformed(instr)),
        };
        let is_local = matches!(self.space_of(pointer)?, Space::Local | Space::Region);
        let old = match is_local && self.wave.target.generation() < Generation::Gfx11 {
            true => self.generic_update(instr, pointer, ["", "CMPST_B"], &[expected.clone(), new])?,
            false => self.generic_update(instr, pointer, ["CMPSWAP", "CMPSTORE_B"], &[new, expected.clone()])?,
        };
        if let Some(success) = results.get(1) {
            let [old, expected] = [&old, &expected].map(|value| value.elements()[0].bits.low());
            self.define_bits(success, &[old.eq(expected)])?;
        }
        self.define_value(results[0], old)
    }

    /// The same event as the hardware's instruction makes. Gives what memory held.
    fn generic_update(
        &mut self,
        instr: &'d Instr,
        pointer: &RegOperand,
        [outside, inside]: [&str; 2],
        data: &[Value<'d>],
    ) -> Result<Value<'d>> {
        let (ty, space) = (data[0].ty(), self.space_of(pointer)?);
        let name = match (space, ty.bits()) {
            _ if ty.count > 1 && outside.ends_with("_F") => None,
            (Space::Local | Space::Region, bits @ (32 | 64)) => Some(format!("{inside}{bits}")),
            (Space::Global | Space::Flat, bits @ (32 | 64)) if outside.ends_with("_F") => {
                Some(format!("ATOMIC_{outside}{bits}"))
            }
            (Space::Global | Space::Flat, 32) => Some(format!("ATOMIC_{outside}")),
            (Space::Global | Space::Flat, 64) => Some(format!("ATOMIC_{outside}_X2")),
            _ => None,
        };
        let name = name.ok_or_else(|| Unsupported::new("an atomic update that no one instruction makes"))?;
        let accesses: Accesses = self.reach(instr, pointer, ty.bits() / 8, true)?;
        let dwords = accesses.iter().map(|part: &Access| part.start as u16 / 4).collect::<Vec<_>>();
        let number = self.update(accesses, name.into(), &Vec::from_iter(data.iter().flat_map(Value::poisoned_dwords)));
        let is_vector = super::registers::lanes_of(self.wave.place(def(instr)?)?) == Lanes::Each;
        let old = Vec::<Val>::from_iter(dwords.into_iter().map(|dword| supplied(number)(dword, is_vector, 32)));
        Value::from_dwords(ty, &old).ok_or_else(|| malformed(instr))
    }
}

fn stored_type(instr: &Instr) -> Result<Type> {
    let [operand] = &instr.mem[..] else { return Err(malformed(instr)) };
    Type::in_memory(&operand.text).ok_or_else(|| malformed(instr))
}
