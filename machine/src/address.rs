//! Where a load, store or atomic goes, and where the hardware would not go there.

use smallvec::{SmallVec, smallvec};
use waveproof_isa::abi::FLAT_SCRATCH;
use waveproof_isa::alias::{Base, Claim, address_space};
use waveproof_isa::decode::{Addressing, BufferAddress, MemoryOp, MemoryOperands};
use waveproof_isa::target::{Feature, Generation};
use waveproof_isa::value::{Space, Val};
use waveproof_mir::{Instr, Operand, PhysReg, RegOperand};

use crate::operands::plain;
use crate::run::{Machine, Skew};
use crate::wave::Wave;
use crate::{Fault, Pieces, Result, Unsupported};

/// The unknown function that gives an address in a buffer. Its first arguments are the descriptor.
pub const BUFFER_ADDRESS: &str = "buffer address";
/// The unknown function of an index and the descriptor's second dword that gives an element of a buffer.
pub const BUFFER_ELEMENT: &str = "buffer element";
/// The bits of a descriptor above its stride turn swizzling on.
const STRIDES: u64 = 1 << 14;
/// `ADD_TID_ENABLE`, in a descriptor's last dword.
pub(crate) const ADDS_LANE: u32 = 23;
const WIDEST_ACCESS: u64 = 16;
/// From gfx10, the `OOB_SELECT` that holds an offset against the buffer's size and not against its stride.
const RAW_CHECK: u64 = 3;

/// Where an element's data starts.
#[derive(Clone)]
pub(crate) struct Place<'d> {
    pub space: Space,
    linear: Val<'d>,
    descriptor: Option<Described<'d>>,
    /// The register that the hardware checks before it adds an offset that is not 0.
    checked_base: Option<Val<'d>>,
    /// The first address that is out of range.
    limit: Option<Val<'d>>,
    /// Where it is surely beyond its buffer, so that a load gives 0 and a store is dropped. Only a replay of the output asks.
    pub is_beyond: Option<Val<'d>>,
}

#[derive(Clone)]
struct Described<'d> {
    /// The condition under which the descriptor is a plain base address.
    is_plain: Val<'d>,
    /// The descriptor and the other parts of the offset, on which the address depends otherwise.
    parts: SmallVec<[Val<'d>; 8]>,
    index: Option<Val<'d>>,
    /// Whether the instruction says that the buffer may be swizzled. The descriptor may say so too.
    is_swizzled: bool,
    /// It is one of gfx1250, whose fields lie elsewhere and are not read, and whose offsets do not wrap round.
    is_wide: bool,
    /// A vector access: the base, and the 32-bit offset that each dword adds its own to.
    sum: Option<[Val<'d>; 2]>,
}

impl<'d> Place<'d> {
    pub fn new(space: Space, linear: Val<'d>) -> Place<'d> {
        Place { space, linear, descriptor: None, checked_base: None, limit: None, is_beyond: None }
    }

    /// The address and the position of the `bytes` from `offset`, and the condition under which no range is checked.
    pub fn at(&self, offset: u32, bytes: u32) -> (Val<'d>, Val<'d>, Option<Val<'d>>) {
        let position = self.linear + u64::from(offset);
        let Some(Described { is_plain, parts, index, is_swizzled, is_wide, sum }) = &self.descriptor else {
            return (position, position, None);
        };
        let (linear, is_plain) =
            sum.filter(|_| !is_wide).map_or((position, *is_plain & u64::from(!is_wide)), |[base, first]| {
                let own = first + u64::from(offset);
                (base + own.zext(64), *is_plain & !own.sign())
            });
        // Strides, swizzles and range checks are not modelled: they give an unknown address. The last byte
        // decides whether an access is in range, so its size counts too.
        let args: SmallVec<[Val; 9]> =
            parts.iter().copied().chain([linear]).chain((bytes < 4).then(|| linear.sized(8, bytes.into()))).collect();
        let address = is_plain.select(linear, Val::uninterpreted(BUFFER_ADDRESS, 64, &args));
        // Offsets compare only under one layout: with a stride, a swizzle or the lane's number they lead elsewhere.
        let layout = [parts[1].extract(16, 16), parts[3]];
        let is_linear = layout[0].eq(0) & !layout[1].bit(ADDS_LANE) & u64::from(!is_wide);
        let position = position + is_linear.select(position.lit(0), Val::uninterpreted("buffer layout", 64, &layout));
        // The base and the scalar offset are added after the other offsets have been swizzled.
        let position = sum.map_or(position, |[base, _]| {
            let swizzles = parts[1].extract(30, 2).ne(0) | u64::from(*is_swizzled || *is_wide);
            position + swizzles.select(Val::uninterpreted("swizzled", 64, &[base]), position.lit(0))
        });
        // Offsets tell two accesses apart only within one element.
        (
            address,
            index.map_or(position, |index| position + Val::uninterpreted(BUFFER_ELEMENT, 64, &[index, parts[1]])),
            sum.map(|_| is_plain),
        )
    }

    /// The last dword of a vector access's descriptor, less its type and what only typed accesses read.
    pub fn attributes(&self) -> Option<Val<'d>> {
        self.descriptor.as_ref().filter(|it| it.sum.is_some()).map(|described| described.parts[3] & 0x3ff8_0000)
    }

    /// What can go wrong with the `bytes` from `offset`, if the element needs this alignment.
    pub fn faults(&self, offset: u32, bytes: u32, alignment: u32) -> Vec<(Fault, Val<'d>)> {
        let misaligned = (alignment > 1 && offset == 0).then(|| self.linear.trunc(alignment.ilog2()).ne(0));
        let beyond = |limit: Val<'d>| limit.ne(u64::MAX) & (self.linear + u64::from(offset + bytes - 1)).uge(limit);
        let faults = [
            (Fault::Misaligned, misaligned),
            (Fault::NegativeBase, self.checked_base.map(Val::sign)),
            (Fault::BeyondLimit, self.limit.filter(|limit| limit.known() != Some(0xffff_ffff)).map(beyond)),
        ];
        faults
            .into_iter()
            .filter_map(|(fault, holds)| Some((fault, holds?)))
            .filter(|(_, holds)| holds.known() != Some(0))
            .collect()
    }
}

impl<'d> Machine<'_, 'd> {
    /// One place for each element.
    pub(crate) fn places(
        &mut self,
        instr: &'d Instr,
        op: MemoryOp,
        operands: &MemoryOperands<'_>,
        claims: &[Claim],
    ) -> Result<SmallVec<[Place<'d>; 2]>> {
        let (target, offset) = (self.wave.target, operands.offsets.first().copied().unwrap_or(0) as u64);
        let scaled = |vector: Val<'d>| if operands.is_scaled { vector * u64::from(op.data.bytes) } else { vector };
        let place = match op.addressing {
            Addressing::Flat { generic, saddr } => {
                let mut address = self.part(operands.vector, if saddr { 32 } else { 64 })?;
                if saddr {
                    let extended = if target.has(Feature::GFX1250) { address.sext(64) } else { address.zext(64) };
                    address = self.scalar_part(operands.scalar, 64)? + scaled(extended);
                }
                let is_global = |claim: &Claim| {
                    claim.address_space.is_some_and(|space| {
                        !matches!(space, address_space::FLAT | address_space::LOCAL | address_space::PRIVATE)
                    })
                };
                // The hardware goes where the address leads, whatever the output says of it.
                let is_believed = !claims.is_empty() && !self.settings.is_output_replay;
                let is_global = !generic || (is_believed && claims.iter().all(is_global));
                if !is_global && !target.has(Feature::ARCHITECTED_FLAT_SCRATCH) {
                    let base = self.wave.read_pieces(&plain(FLAT_SCRATCH), None)?;
                    self.run.flat_bases.push((instr, address + offset, base));
                }
                Place::new(if is_global { Space::Global } else { Space::Flat }, address + offset)
            }
            Addressing::Scratch { .. } => {
                let (vector, scalar) =
                    (scaled(self.part(operands.vector, 32)?), self.scalar_part(operands.scalar, 32)?);
                if !target.has(Feature::ARCHITECTED_FLAT_SCRATCH) {
                    let base = self.wave.read_pieces(&plain(FLAT_SCRATCH), None)?;
                    self.run.scratch_bases.push((instr, self.wave.reached(), base));
                }
                let has_sum = offset != 0 || (operands.vector.is_some() && operands.scalar.is_some());
                let checked_base = (has_sum && target.generation() < Generation::Gfx12).then(|| vector | scalar);
                Place { checked_base, ..Place::new(Space::Private, vector + scalar + offset) }
            }
            Addressing::Buffer(mode) => self.buffer(instr, operands, mode, claims)?,
            Addressing::Scalar { buffer, .. } => self.scalar(operands, buffer)?,
            Addressing::Local { reads_m0, pair_stride } => {
                let base = self.part(operands.vector, 32)?;
                let is_limited = reads_m0 && target.generation() < Generation::Gfx9;
                let m0 = (operands.gds || is_limited)
                    .then(|| self.wave.read(&Wave::implicit(instr, PhysReg::M0), 32))
                    .transpose()?;
                let unit = pair_stride.map_or(1, |stride| u64::from(stride * op.data.bytes));
                let place = |&offset: &i64| {
                    let address = base + (offset as u64).wrapping_mul(unit);
                    let checked_base = (offset != 0 && target.generation() == Generation::Gfx6).then_some(base);
                    match m0.filter(|_| operands.gds) {
                        // M0 holds the base and the size of the wave's part of GDS.
                        Some(m0) => Place {
                            checked_base,
                            limit: Some(address.lit(0) + m0.trunc(16).zext(32) + (m0 >> 16)),
                            ..Place::new(Space::Region, address + (m0 >> 16))
                        },
                        None => {
                            // How many bits of M0 count is not certain, so a proof relies on no limit above 17 bits
                            // but -1.
                            let certain = |m0: Val<'d>| (m0.eq(0xffff_ffff) | (m0 >> 17).eq(0)).select(m0, m0.lit(0));
                            let limit = if self.settings.is_replay { m0 } else { m0.map(certain) };
                            Place { checked_base, limit, ..Place::new(Space::Local, address) }
                        }
                    }
                };
                return Ok(operands.offsets.iter().map(place).collect());
            }
        };
        if place.space == Space::Global {
            let base = place.descriptor.as_ref().map_or(place.linear, |described| described.parts[0]);
            self.note_base(instr, op.writes(), base.id());
        }
        Ok(smallvec![place])
    }

    fn part(&mut self, operand: Option<&Operand>, width: u32) -> Result<Val<'d>> {
        operand.map_or(Ok(self.wave.constant(width, 0)), |operand| self.wave.read(operand, width))
    }

    fn scalar_part(&mut self, operand: Option<&Operand>, width: u32) -> Result<Val<'d>> {
        match operand {
            // Nothing says that the lanes agree on an intrinsic's operand.
            Some(operand) if operand.as_reg().is_none_or(|reg| !self.is_generic(reg)) => {
                self.wave.read_for_scalar_unit(operand, width)
            }
            _ => self.part(operand, width),
        }
    }

    fn buffer(
        &mut self,
        instr: &'d Instr,
        operands: &MemoryOperands<'_>,
        mode: BufferAddress,
        claims: &[Claim],
    ) -> Result<Place<'d>> {
        let (frame, zero) = (&self.program.frame, self.wave.constant(32, 0));
        let (resource, offset) = (operands.resource.expect("a buffer has one"), operands.offsets[0] as u64);
        let vector = self.part(
            operands.vector,
            if matches!(mode, BufferAddress::Both | BufferAddress::Pointer) { 64 } else { 32 },
        )?;
        let descriptor = self.descriptor(resource)?;
        let is_object = matches!(operands.vector, Some(Operand::Stack(_)));
        let is_private =
            |claim: &Claim| claim.address_space == Some(address_space::PRIVATE) || matches!(claim.base, Base::Stack(_));
        let is_elsewhere =
            claims.iter().any(|claim| claim.address_space.is_some_and(|space| space != address_space::FLAT));
        let is_scratch =
            is_object || claims.iter().any(is_private) || (frame.descriptor == Some(resource.reg) && !is_elsewhere);
        if is_scratch && matches!(mode, BufferAddress::None | BufferAddress::Offset) {
            // A frame index is a whole address: layout replaces the frame register beside it.
            let soffset = operands.scalar.filter(|soffset| {
                !(is_object
                    && soffset
                        .as_reg()
                        .is_some_and(|reg| [frame.stack_register, frame.frame_register].contains(&reg.reg)))
            });
            let (soffset, scale) = (self.scalar_part(soffset, 32)?, self.wave.target.wave_size().ilog2());
            // It is added behind the swizzle, and so stands for a lane's offset only in whole dwords.
            let (wave_offset, skew) = (soffset >> scale, soffset.trunc(scale + 2));
            let address = wave_offset + vector + offset;
            self.run.skews.push(Skew { instr, lanes: self.wave.reached(), address: address.id(), bits: skew });
            self.run.scratch_bases.push((instr, self.wave.reached(), descriptor));
            let has_sum = offset != 0 || wave_offset.known() != Some(0);
            let checked_base = (has_sum && self.wave.target.generation() < Generation::Gfx9).then_some(vector);
            return Ok(Place { checked_base, ..Place::new(Space::Private, address) });
        }
        let soffset = self.part(operands.scalar, 32)?;
        let (index, variable, pointer) = match mode {
            BufferAddress::None | BufferAddress::Offset => (None, vector, zero),
            BufferAddress::Index => (Some(vector), zero, zero),
            BufferAddress::Both => (Some(vector.trunc(32)), vector.extract(32, 32), zero),
            BufferAddress::Pointer => (None, zero, vector),
        };
        let is_pointer = |claim: &Claim| {
            matches!(
                claim.address_space,
                Some(address_space::GLOBAL | address_space::CONSTANT | address_space::CONSTANT_32)
            )
        };
        let is_linear = is_linear(descriptor[3], self.wave.target.generation());
        let is_unlimited = mode == BufferAddress::Pointer || descriptor[2].known() == Some(u32::MAX.into());
        if self.settings.is_from_generic
            && matches!(mode, BufferAddress::None | BufferAddress::Pointer)
            && (is_unlimited && is_linear.known() == Some(1) && soffset.sign().known() == Some(0))
            && (!claims.is_empty() && claims.iter().all(is_pointer))
        {
            let base = descriptor[1].concat(descriptor[0]);
            self.run.has_pointer_descriptor = true;
            return Ok(Place::new(Space::Global, base + pointer.zext(64) + soffset.zext(64) + offset));
        }
        let target = self.wave.target;
        let is_wide = target.has(Feature::GFX1250);
        let is_checked = mode != BufferAddress::Pointer && !is_wide;
        let is_beyond = (is_checked && self.settings.is_output_replay).then(|| {
            let counted = index.filter(|_| target.generation() < Generation::Gfx10);
            let is_late = counted.map(|index| index.uge(descriptor[2]) & descriptor[1].extract(16, 14).ne(0));
            is_late.into_iter().fold(descriptor[2].eq(0), |any, is_late| any | is_late) & is_linear
        });
        let in_range = descriptor[2].eq(u64::MAX) & !soffset.sign();
        let (stride, mut base) = (descriptor[1] >> 16, base_of(&descriptor) + pointer.zext(64) + soffset.zext(64));
        let is_plain = match index {
            None => descriptor[1].extract(16, 16).eq(0) & (in_range | u64::from(mode == BufferAddress::Pointer)),
            // Targets differ in how they check the range of an element, and none objects to such a one.
            Some(index) if self.settings.is_replay => {
                base = base + (index * stride).zext(64);
                let is_in_element = variable.ult(STRIDES) & (variable + offset + WIDEST_ACCESS).ule(stride);
                let is_raw =
                    descriptor[3].extract(28, 2).eq(RAW_CHECK) & u64::from(target.generation() >= Generation::Gfx10);
                in_range & stride.ult(STRIDES) & index.ult(1 << 16) & (is_in_element | (is_raw & variable.ult(1 << 28)))
            }
            Some(_) => in_range.lit(0),
        } & is_linear;
        // LLVM counts on offsets that wrap round. The manuals do not say that they do, so that refutes nothing.
        let is_plain = if self.settings.is_replay { is_plain & !variable.sign() } else { is_plain };
        let (linear, sum) = (base + variable.zext(64) + offset, Some([base, variable + offset]));
        let parts = descriptor.into_iter().chain([soffset, pointer]).chain(index).collect();
        Ok(Place {
            descriptor: Some(Described { is_plain, parts, index, is_swizzled: operands.swizzled, is_wide, sum }),
            is_beyond,
            ..Place::new(Space::Global, linear)
        })
    }

    fn scalar(&mut self, operands: &MemoryOperands<'_>, buffer: bool) -> Result<Place<'d>> {
        let unit = if self.wave.target.generation() < Generation::Gfx8 { 4 } else { 1 };
        let offset = operands.offsets.first().map_or(0, |&offset| (offset as u64).wrapping_mul(unit));
        let sum = self.scalar_part(operands.scalar, 32)?.zext(64) + offset;
        let base = operands.resource.expect("a scalar access has one");
        if !buffer {
            return Ok(Place::new(Space::Global, self.scalar_part(Some(&Operand::Reg(*base)), 64)? + sum));
        }
        let descriptor = self.descriptor(base)?;
        let is_plain = descriptor[1].extract(16, 16).eq(0) & descriptor[2].eq(u64::MAX) & sum.ult(1 << 31);
        let place = Place::new(Space::Global, base_of(&descriptor) + sum);
        Ok(Place {
            descriptor: Some(Described {
                is_plain,
                parts: descriptor.into_iter().collect(),
                index: None,
                is_swizzled: false,
                is_wide: self.wave.target.has(Feature::GFX1250),
                sum: None,
            }),
            ..place
        })
    }

    /// A descriptor may differ from lane to lane: a waterfall loop will serve each.
    fn descriptor(&mut self, resource: &RegOperand) -> Result<Pieces<'d>> {
        let pieces = self.wave.read_pieces(resource, Some(self.wave.active()))?;
        if pieces.len() == 4 { Ok(pieces) } else { Err(Unsupported::new("a descriptor of the wrong size")) }
    }
}

/// Whether the last dword of a descriptor leaves the address alone. Without a format the buffer counts as unbound, with
/// another type it is none, and from gfx10 one kind of range check holds the offset against the stride.
fn is_linear(dword: Val<'_>, generation: Generation) -> Val<'_> {
    let is_bound = if generation < Generation::Gfx10 {
        dword.extract(15, 4).ne(0)
    } else {
        dword.extract(12, 6).ne(0) & dword.extract(28, 2).ne(0)
    };
    let adds_lane = dword.bit(ADDS_LANE);
    is_bound & !adds_lane & dword.extract(30, 2).eq(0)
}

/// The 48-bit address in a buffer descriptor.
fn base_of<'d>(descriptor: &[Val<'d>]) -> Val<'d> {
    descriptor[1].trunc(16).concat(descriptor[0]).zext(64)
}
