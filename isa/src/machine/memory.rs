//! Loads, stores and spills.

use smallvec::{SmallVec, smallvec};
use waveproof_mir::{Instr, MemBase, MemFlags, Operand, Reg, RegOperand, Span, StackRef};

use super::access::{Addressing, BufferAddress, Data, MemoryOp, Part};
use super::generic::{immediate, operand, register};
use super::kind::Effects;
use super::place::{Holder, Place};
use super::run::{Machine, Side};
use super::stores::Access;
use super::{EventKind, Label, Observed, Pieces, Result, Shape, Unsupported};
use crate::class::{Bank, VectorKind};
use crate::target::{Feature, Generation};
use crate::value::{Op, Space, Val};

const PRIVATE_ADDRESS_SPACE: u32 = 5;
/// In the cache-policy operand on gfx1250: the register offset counts in elements.
const SCALE_OFFSET: i64 = 1 << 11;

/// Where an instruction's data starts.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "it lives on the stack for one instruction")]
enum Start<'d> {
    Linear {
        space: Space,
        generic: bool,
        address: Val<'d>,
    },
    /// A descriptor, a condition under which it is a plain base address, and the parts of the offset.
    Described {
        descriptor: Pieces<'d>,
        is_plain: Val<'d>,
        linear: Val<'d>,
        others: SmallVec<[Val<'d>; 3]>,
    },
}

/// The explicit operands, taken in order.
struct Operands<'i> {
    instr: &'i Instr,
    next: usize,
}

impl<'i> Operands<'i> {
    fn advance(&mut self) -> usize {
        self.next += 1;
        self.next - 1
    }

    fn any(&mut self) -> Result<&'i Operand> {
        operand(self.instr, self.advance())
    }

    fn register(&mut self) -> Result<&'i RegOperand> {
        register(self.instr, self.advance())
    }

    fn immediate(&mut self) -> Result<i64> {
        immediate(self.instr, self.advance())
    }

    fn rest(&self) -> &'i [Operand] {
        &self.instr.explicit()[self.next..]
    }
}

/// An instruction's operands, read. Each element of a pair has its own start.
struct Decoded<'d> {
    starts: SmallVec<[Start<'d>; 2]>,
    data: SmallVec<[&'d RegOperand; 2]>,
    /// The register whose other half a 16-bit load keeps.
    kept: Option<&'d Operand>,
}

impl<'d> Machine<'d> {
    pub(super) fn access(&mut self, instr: &'d Instr, op: MemoryOp) -> Result<()> {
        let has = |flags| instr.mem.iter().any(|mem| mem.flags.intersects(flags));
        let decoded = if has(MemFlags::ATOMIC) || !op.can_encode(instr, self.wave.target) {
            None
        } else {
            self.decode(instr, op)?
        };
        let Some(Decoded { starts, data, kept }) = decoded else { return self.opaque(instr, Effects::Any) };
        let (Data { bytes, signed, part }, active) = (op.data, self.wave.active());
        let mut accesses = SmallVec::<[Access<'d>; 4]>::new();
        for start in &starts {
            accesses.extend((0..bytes).step_by(4).map(|offset| self.locate(instr, start, offset, bytes.min(4))));
        }
        let event = has(MemFlags::VOLATILE).then(|| {
            let address = Observed::new(Label::Address, Shape::Vector, accesses[0].address);
            self.record(EventKind::Volatile, vec![address], false)
        });
        if op.is_store {
            let mut pieces = Pieces::new();
            for source in data {
                pieces.extend(self.wave.read_pieces(source, Some(active))?);
            }
            let low = if part == Part::High { 16 } else { 0 };
            if pieces.len() != accesses.len() || pieces[0].width() < low + bytes.min(4) * 8 {
                return Err(Unsupported::new("a source of the wrong size"));
            }
            for (access, piece) in accesses.into_iter().zip(pieces) {
                self.store(access, piece.extract(low, access.bytes * 8))?;
            }
            return Ok(());
        }
        let mut pieces = accesses.iter().map(|access| self.load(access)).collect::<Result<Pieces>>()?;
        // Volatile memory may have changed since it was last read or written.
        for (piece, result) in pieces.iter_mut().zip(0..) {
            if let Some(number) = event {
                let change = Val::apply(self.wave.domain, Op::Fresh { result, vector: false }, 32, &[number.id()]);
                *piece = *piece ^ change.trunc(piece.width());
            }
        }
        let width = if part == Part::Whole { self.wave.bits(data[0])?.min(32) } else { 16 };
        if bytes < 4 {
            pieces[0] = if signed { pieces[0].sext(width) } else { pieces[0].zext(width) };
        }
        if let Some(kept) = kept {
            // With ECC on the register file, the other half is zeroed; LLVM then does not count on it.
            let old = match self.wave.target.has(Feature::SRAMECC) {
                true => self.wave.undefined(data[0], 32)?,
                false => self.wave.read(kept, 32)?,
            };
            pieces[0] = old.insert(if part == Part::High { 16 } else { 0 }, pieces[0]);
        }
        self.wave.write_pieces(data[0], &pieces, Some(active))
    }

    /// `None` for a variant that is not modelled.
    fn decode(&mut self, instr: &'d Instr, op: MemoryOp) -> Result<Option<Decoded<'d>>> {
        let mut operands = Operands { instr, next: 0 };
        let mut data = SmallVec::new();
        let data_first = !op.is_store || matches!(op.addressing, Addressing::Scratch { .. } | Addressing::Buffer(_));
        if data_first {
            data.push(operands.register()?);
        }
        let linear = |space, address| Start::Linear { space, generic: false, address };
        let starts: SmallVec<[Start; 2]> = match op.addressing {
            Addressing::Flat { generic, saddr } => {
                let first = operands.any()?;
                if op.is_store {
                    data.push(operands.register()?);
                }
                let base = if saddr {
                    let second = operands.any()?;
                    let (scalar, vector) = if op.is_store { (second, first) } else { (first, second) };
                    let offset = self.wave.read(vector, 32)?;
                    let is_signed = self.wave.target.has(Feature::GFX1250);
                    self.wave.read_scalar(scalar, 64)? + if is_signed { offset.sext(64) } else { offset.zext(64) }
                } else {
                    self.wave.read(first, 64)?
                };
                smallvec![Start::Linear { space: Space::Global, generic, address: base + operands.immediate()? as u64 }]
            }
            Addressing::Scratch { vaddr, saddr } => {
                let mut address = self.wave.constant(32, 0);
                for _ in 0..u8::from(vaddr) + u8::from(saddr) {
                    address = address + self.wave.read(operands.any()?, 32)?;
                }
                smallvec![linear(Space::Private, address + operands.immediate()? as u64)]
            }
            Addressing::Buffer(mode) => smallvec![self.buffer(&mut operands, mode)?],
            Addressing::Scalar { buffer, soffset, offset } => {
                smallvec![self.scalar(&mut operands, buffer, soffset, offset)?]
            }
            Addressing::Local | Addressing::LocalPair { .. } => {
                let address = self.wave.read(operands.any()?, 32)?;
                let (count, unit) = match op.addressing {
                    Addressing::LocalPair { stride } => (2, u64::from(stride * op.data.bytes)),
                    _ => (1, 1),
                };
                for _ in 0..if op.is_store { count } else { 0 } {
                    data.push(operands.register()?);
                }
                let start = |_| Ok(linear(Space::Local, address + (operands.immediate()? as u64).wrapping_mul(unit)));
                let starts = (0..count).map(start).collect::<Result<_>>()?;
                // The next operand selects GDS. Up to gfx8, M0 is a limit that is only known to be harmless at -1.
                if operands.immediate()? != 0 {
                    return Ok(None);
                }
                if self.wave.target.generation() < Generation::Gfx9 && !instr.opcode.ends_with("_gfx9") {
                    self.limited_by_m0(starts)?
                } else {
                    starts
                }
            }
        };
        let mut flags = operands.rest().iter().filter_map(Operand::as_imm);
        let is_scaled = flags.next().is_some_and(|policy| policy & SCALE_OFFSET != 0);
        let kept = operands.rest().iter().find(|operand| operand.as_reg().is_some());
        let keeps_half = !op.is_store && op.data.part != Part::Whole && self.wave.bits(data[0])? == 32;
        Ok((!is_scaled && kept.is_some() == keeps_half).then_some(Decoded { starts, data, kept }))
    }

    fn limited_by_m0(&mut self, mut starts: SmallVec<[Start<'d>; 2]>) -> Result<SmallVec<[Start<'d>; 2]>> {
        let limit =
            self.wave.read(&Operand::Reg(RegOperand::new(waveproof_mir::PhysReg::M0, Default::default())), 32)?;
        for start in &mut starts {
            if let Start::Linear { address, .. } = start {
                *address =
                    *address + limit.eq(u64::MAX).select(limit.lit(0), Val::uninterpreted("LDS limit", 32, &[limit]));
            }
        }
        Ok(starts)
    }

    fn buffer(&mut self, operands: &mut Operands<'d>, mode: BufferAddress) -> Result<Start<'d>> {
        let vaddr = if mode == BufferAddress::None { None } else { Some(operands.any()?) };
        let (resource, soffset, offset) = (operands.register()?, operands.any()?, operands.immediate()? as u64);
        let (side, zero) = (self.settings.side, self.wave.constant(32, 0));
        let is_wide = matches!(mode, BufferAddress::Both | BufferAddress::Pointer);
        let vector = vaddr.map_or(Ok(zero), |vaddr| self.wave.read(vaddr, if is_wide { 64 } else { 32 }))?;
        let is_object = matches!(vaddr, Some(Operand::Stack(_)));
        let is_private = |mem: &waveproof_mir::MemOperand| {
            mem.address_space == Some(PRIVATE_ADDRESS_SPACE) || matches!(mem.base, MemBase::Stack(_))
        };
        let is_scratch = is_object
            || operands.instr.mem.iter().any(is_private)
            || self.frame.scratch_descriptor(side) == Some(resource.reg);
        if is_scratch && matches!(mode, BufferAddress::None | BufferAddress::Offset) {
            // A frame index is a whole address: layout replaces the frame register beside it.
            let frame_registers = [self.frame.stack_register(side), self.frame.frame_register(side)];
            let is_replaced = is_object && soffset.as_reg().is_some_and(|reg| frame_registers.contains(&reg.reg));
            let wave_offset = if is_replaced { zero } else { self.wave.read_scalar(soffset, 32)? };
            let address = (wave_offset >> self.wave.target.wave_size().ilog2()) + vector + offset;
            let is_spill = side == Side::After && self.frame.slot_at(side, address, 1).is_some();
            if !is_spill || self.frame.is_scratch_descriptor(&self.descriptor(resource)?) {
                return Ok(Start::Linear { space: Space::Private, generic: false, address });
            }
        }
        let soffset = self.wave.read(soffset, 32)?;
        let (index, offset, pointer) = match mode {
            BufferAddress::None | BufferAddress::Offset => (None, vector + offset, zero),
            BufferAddress::Index => (Some(vector), zero + offset, zero),
            BufferAddress::Both => (Some(vector.trunc(32)), vector.extract(32, 32) + offset, zero),
            BufferAddress::Pointer => (None, zero + offset, vector),
        };
        let descriptor = self.descriptor(resource)?;
        let in_range = descriptor[2].eq(u64::MAX) & !offset.sign() & !soffset.sign();
        let is_plain = descriptor[1].extract(16, 16).eq(0)
            & !descriptor[3].bit(23)
            & (in_range | u64::from(mode == BufferAddress::Pointer))
            & u64::from(index.is_none());
        let linear = base_of(&descriptor) + pointer.zext(64) + soffset.zext(64) + offset.zext(64);
        let others = [soffset, pointer].into_iter().chain(index).collect();
        Ok(Start::Described { descriptor, is_plain, linear, others })
    }

    fn scalar(&mut self, operands: &mut Operands<'d>, buffer: bool, soffset: bool, offset: bool) -> Result<Start<'d>> {
        let base = operands.register()?;
        let mut sum = if soffset { self.wave.read(operands.any()?, 32)?.zext(64) } else { self.wave.constant(64, 0) };
        if offset {
            let unit = if self.wave.target.generation() < Generation::Gfx8 { 4 } else { 1 };
            sum = sum + (operands.immediate()? as u64).wrapping_mul(unit);
        }
        if !buffer {
            let address = self.wave.read(&Operand::Reg(*base), 64)? + sum;
            return Ok(Start::Linear { space: Space::Global, generic: false, address });
        }
        let descriptor = self.descriptor(base)?;
        let is_plain = descriptor[1].extract(16, 16).eq(0) & descriptor[2].eq(u64::MAX) & sum.ult(1 << 31);
        Ok(Start::Described { linear: base_of(&descriptor) + sum, descriptor, is_plain, others: SmallVec::new() })
    }

    /// In a vector register, a descriptor may differ from lane to lane: a waterfall loop will serve each.
    fn descriptor(&mut self, resource: &RegOperand) -> Result<Pieces<'d>> {
        let pieces = self.wave.read_pieces(resource, Some(self.wave.active()))?;
        if pieces.len() == 4 { Ok(pieces) } else { Err(Unsupported::new("a descriptor of the wrong size")) }
    }

    fn locate(&self, instr: &'d Instr, start: &Start<'d>, offset: u32, bytes: u32) -> Access<'d> {
        // The output is held to the promises of the input, and cannot make new ones.
        let promise = instr.mem.first().filter(|mem| instr.mem.len() == 1 && self.stores.is_promised(mem));
        let lost_promise = promise.is_none() && !instr.mem.is_empty();
        match start {
            &Start::Linear { space, generic, address } => {
                let address = address + u64::from(offset);
                Access { space, generic, address, position: address, bytes, promise, lost_promise }
            }
            // Strides, swizzles and range checks are not modelled: they give an unknown address.
            Start::Described { descriptor, is_plain, linear, others } => {
                let position = *linear + u64::from(offset);
                let args: SmallVec<[Val; 8]> = descriptor.iter().chain(others).copied().chain([position]).collect();
                let address = is_plain.select(position, Val::uninterpreted("buffer address", 64, &args));
                // Offsets tell two accesses apart only within one element.
                let position = others.get(2).map_or(position, |index| {
                    position + Val::uninterpreted("buffer element", 64, &[*index, descriptor[1]])
                });
                Access { space: Space::Global, generic: false, address, position, bytes, promise, lost_promise }
            }
        }
    }

    /// The part of a spill or save slot that `access` is, if it is one.
    fn slot(&self, access: &Access<'d>) -> Result<Option<Place>> {
        if access.space != Space::Private {
            return Ok(None);
        }
        // Inactive lanes may hold any address.
        let address = access.address.assuming(self.wave.active());
        let address = if address.known().is_none() && self.is_concrete_uniform(address) {
            address.at_lane(self.wave.exec().first_lane())
        } else {
            address
        };
        match self.frame.slot_at(self.settings.side, address, access.bytes) {
            Some((slot, offset))
                if access.bytes > 1 && offset.is_multiple_of(access.bytes.into()) && offset < 1 << 15 =>
            {
                Ok(Some(slot_place(slot, Span { start: (offset / 2) as u16, len: (access.bytes / 2) as u16 }, false)))
            }
            Some(_) => Err(Unsupported::new("an unaligned access to a spill slot")),
            None if self.frame.is_laid_out_by_pass()
                && self.frame.slot_at(Side::After, address, 1).is_some()
                && self.settings.side == Side::Before =>
            {
                Err(Unsupported::new("the input reaches outside its stack objects"))
            }
            None => Ok(None),
        }
    }

    /// Whether the active lanes are known to agree on `value`.
    fn is_concrete_uniform(&self, value: Val<'d>) -> bool {
        let exec = self.wave.exec();
        exec.known().is_some() && (!self.wave.active() | value.eq(value.at_lane(exec.first_lane()))).known() == Some(1)
    }

    fn load(&mut self, access: &Access<'d>) -> Result<Val<'d>> {
        Ok(match self.slot(access)? {
            Some(slot) => self.wave.load(slot, Some(self.wave.active()))[0],
            None => self.stores.load(access, self.wave.path),
        })
    }

    fn store(&mut self, access: Access<'d>, data: Val<'d>) -> Result<()> {
        let active = self.wave.active();
        match self.slot(&access)? {
            Some(slot) => self.wave.store(Reg::None, slot, &[data], Some(active)),
            None => self.stores.store(access, self.wave.path, active, data),
        }
        Ok(())
    }

    pub(super) fn spill(&mut self, instr: &Instr, save: bool, scalar: bool) -> Result<()> {
        let (reg, active) = (register(instr, 0)?, Some(self.wave.active()));
        let offset = if scalar { 0 } else { immediate(instr, 3)? };
        let (&Operand::Stack(slot), Ok(start), 0) = (operand(instr, 1)?, u8::try_from(offset / 2), offset % 4) else {
            return Err(Unsupported::new("a spill that is not to a frame index"));
        };
        let place = slot_place(slot, Span { start: start.into(), len: self.wave.place(reg)?.span.len }, scalar);
        if save {
            let pieces = self.wave.read_pieces(reg, active)?;
            self.wave.store(Reg::None, place, &pieces, active);
            Ok(())
        } else {
            self.wave.write_pieces(reg, &self.wave.load(place, active), active)
        }
    }
}

fn slot_place(slot: StackRef, span: Span, scalar: bool) -> Place {
    match scalar {
        true => Place { holder: Holder::ScalarSlot(slot), span, bank: Bank::Scalar },
        false => Place { holder: Holder::Slot(slot), span, bank: Bank::Vector(VectorKind::Vgpr) },
    }
}

/// The 48-bit address in a buffer descriptor.
fn base_of<'d>(descriptor: &[Val<'d>]) -> Val<'d> {
    descriptor[1].trunc(16).concat(descriptor[0]).zext(64)
}
