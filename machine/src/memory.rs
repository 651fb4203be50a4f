//! Loads, stores, atomics and spills.

use smallvec::SmallVec;
use waveproof_isa::alias::{self, Claim, Ordering};
use waveproof_isa::class::{Bank, VectorKind};
use waveproof_isa::decode::{
    Addressing, Data, Effects, Half, Kind, MemoryOp, MemoryOperands, SpillLanes, Verb, is_last_use_hint,
};
use waveproof_isa::target::{Feature, Generation};
use waveproof_isa::value::{Space, Val};
use waveproof_mir::{Instr, Operand, Reg, Span, StackRef, Symbol};

use crate::event::{ALL_SPACES, SHARED, supplied};
use crate::operands::{immediate, operand, register};
use crate::place::{Holder, Place};
use crate::run::Machine;
use crate::{Access, EventKind, Fault, Ignored, Observed, Pieces, Result, Shape, Unsupported};

pub(crate) type Accesses<'d> = SmallVec<[Access<'d>; 4]>;

impl<'d> Machine<'_, 'd> {
    pub(crate) fn access(&mut self, instr: &'d Instr, op: MemoryOp) -> Result<()> {
        let range = op.offset_range(self.wave.target);
        let operands =
            op.operands(instr).filter(|operands| operands.offsets.iter().all(|offset| range.contains(offset)));
        let Some(operands) = operands.filter(|it| !it.is_scaled || self.wave.target.has(Feature::GFX1250)) else {
            return self.opaque(instr, if op.is_scalar() { Effects::Any } else { Effects::LaneMemory });
        };
        // The manuals say both that such a pair makes one access and that it makes two.
        if matches!(operands.offsets[..], [first, second] if first == second) {
            return self.opaque(instr, if op.writes() { Effects::LaneMemory } else { Effects::ReadsLds });
        }
        let mut data = Pieces::new();
        for source in &operands.data {
            data.extend(self.wave.read_data(source)?);
        }
        match op.verb {
            Verb::Load => self.plain_load(instr, op, &operands),
            Verb::Store => {
                let (low, bits) = (if op.data.half == Some(Half::High) { 16 } else { 0 }, op.data.bytes.min(4) * 8);
                let accesses = self.accesses(instr, op, &operands, op.data.bytes, 4)?;
                if data.len() != accesses.len() || data[0].width() < low + bits {
                    return Err(Unsupported::new("a source of the wrong size"));
                }
                self.store_all(accesses, &data.iter().map(|piece| piece.extract(low, bits)).collect::<Pieces>())
            }
            Verb::Atomic(name) => self.atomic(instr, op, &operands, name, &data),
            Verb::Typed { components, .. } => self.typed(instr, op, &operands, components, &data),
        }
    }

    /// The parts of at most `step` bytes of each element of `bytes`.
    pub(crate) fn accesses(
        &mut self,
        instr: &'d Instr,
        op: MemoryOp,
        operands: &MemoryOperands<'_>,
        bytes: u32,
        step: u32,
    ) -> Result<Accesses<'d>> {
        let (own, mut accesses) = (self.program.claims(instr), Accesses::new());
        let (alignment, size) = (op.required_alignment(self.wave.target), bytes.min(step));
        let lanes = match op.addressing {
            Addressing::Scalar { .. } if !self.wave.serves_each_lane => self.wave.path,
            // With no lane to serve, a waterfall loop runs once all the same.
            Addressing::Scalar { buffer: false, .. } => self.wave.reached() | (self.wave.path & self.wave.exec().eq(0)),
            _ => self.wave.reached(),
        };
        let erratum = self.erratum(instr, op, operands)?.map(|holds| (Fault::Offset, holds));
        let first = self.wave.rereads.begin_address(self.settings.is_replay);
        let places = self.places(instr, op, operands, &own)?;
        self.wave.rereads.end_address(first);
        for (place, element) in places.into_iter().zip(0..) {
            let is_beyond = place.is_beyond.filter(|_| matches!(op.verb, Verb::Load | Verb::Store));
            let lanes = is_beyond.map_or(lanes, |is_beyond| lanes & !is_beyond);
            for offset in (0..bytes).step_by(step as usize) {
                let part = self.part_of(instr, &place, &own, (element * bytes, offset, size), (lanes, op.writes()));
                let faults = place.faults(offset, size, alignment).into_iter().chain(erratum).collect();
                accesses.push(Access { faults, ..part });
            }
        }
        Ok(accesses)
    }

    /// The access to `size` bytes from `offset` in an element that begins at `start` of what `instr` moves.
    pub(crate) fn part_of(
        &self,
        instr: &'d Instr,
        place: &crate::address::Place<'d>,
        own: &crate::Claims,
        (start, offset, size): (u32, u32, u32),
        (lanes, writes): (Val<'d>, bool),
    ) -> Access<'d> {
        let (address, position, is_plain) = place.at(offset, size);
        let access = Access {
            instr,
            start: start + offset,
            bytes: size,
            writes,
            space: place.space,
            address,
            position,
            is_plain,
            attributes: place.attributes(),
            epoch: self.epoch(if place.space == Space::Flat { Space::Global } else { place.space }),
            lanes,
            faults: Vec::new(),
            is_local: false,
            claims: own.clone(),
            event: None,
            value: None,
            stops: self.stops.count(self.wave.path, self.wave.path),
            loops_left: self.loops_left,
            endings: self.endings,
            iteration: self.stores.iteration,
            cuts: self.run.finished.len() - 1,
        };
        let taken = self.settings.addresses.and_then(|readdress| readdress(&access));
        let access = Access { address: taken.unwrap_or(address), position: taken.unwrap_or(position), ..access };
        let claims = self.settings.claims.and_then(|inherit| inherit(&access)).unwrap_or_else(|| own.clone());
        Access {
            is_local: place.space == Space::Private && self.is_in_variable(access.address, size, &claims),
            claims,
            ..access
        }
    }

    /// The part of a symbol's address that `access` loads from the GOT, if it is such a load.
    fn in_got(&self, access: &Access<'d>) -> Result<Option<Val<'d>>> {
        let is_got = |mem: &waveproof_mir::MemOperand| mem.base == waveproof_mir::MemBase::Pseudo("got".into());
        if !self.settings.is_from_generic || access.bytes != 4 || !access.instr.mem.iter().any(is_got) {
            return Ok(None);
        }
        let (domain, mut found) = (self.wave.domain, Vec::new());
        for name in self.program.symbols() {
            let entry = crate::symbols::value(domain, &format!("the GOT entry of {name}"), 64);
            let offset = domain.distance(access.address.id(), entry.id()).filter(|offset| matches!(offset, 0 | 4));
            found.extend(offset.map(|offset| crate::symbols::value(domain, name, 64).extract(8 * offset as u32, 32)));
        }
        if found.len() > 1 { Err(Unsupported::new("entries of the GOT that overlap")) } else { Ok(found.pop()) }
    }

    fn is_in_variable(&self, address: Val<'d>, bytes: u32, claims: &[Claim]) -> bool {
        let contains = |object: &waveproof_mir::StackObject| {
            let stack = &self.wave.start.stack;
            let start =
                stack.addresses.get(&object.id).filter(|_| !object.id.fixed && !stack.astray.contains(&object.id));
            let offset = start.and_then(|start| self.wave.domain.distance(address.id(), start.id()));
            offset.is_some_and(|offset| offset + u64::from(bytes) <= object.size)
        };
        (!claims.is_empty() && claims.iter().all(Claim::is_local)) || self.program.function.stack.iter().any(contains)
    }

    fn plain_load(&mut self, instr: &'d Instr, op: MemoryOp, operands: &MemoryOperands<'_>) -> Result<()> {
        let (Data { bytes, signed, half }, result) = (op.data, operands.result.expect("a load has one"));
        let accesses = self.accesses(instr, op, operands, bytes, 4)?;
        let mut pieces = self.load_all(accesses, op.is_scalar())?;
        if let Some(is_outside) = self.outside_range(instr, &pieces) {
            let lanes = if op.is_scalar() { self.wave.path } else { self.wave.reached() };
            self.run.definedness.push(crate::Defined { holds: !(lanes & is_outside), is_certain: true });
        }
        let size = self.wave.bits(result)?;
        if operands.kept.is_some() != (half.is_some() && size == 32) {
            return Err(crate::operands::malformed(instr));
        }
        // The other half would be zeroed, and no operand says so.
        if size == 16 && self.wave.target.has(Feature::SRAMECC) {
            return Err(Unsupported::new("a load into a 16-bit register with ECC"));
        }
        if bytes < 4 {
            let width = if half.is_none() { size.min(32) } else { 16 };
            pieces[0] = if signed { pieces[0].sext(width) } else { pieces[0].zext(width) };
        }
        if let Some(kept) = operands.kept {
            // With ECC on the register file, the other half is zeroed; LLVM then does not count on it.
            let old = match self.wave.target.has(Feature::SRAMECC) {
                true => self.wave.undefined(result, 32)?,
                false => self.wave.read(kept, 32)?,
            };
            pieces[0] = old.insert(if half == Some(Half::High) { 16 } else { 0 }, pieces[0]);
        }
        self.wave.write_pieces(result, &pieces, Some(self.wave.active()))
    }

    /// Makes an event of an access that is volatile or atomic, and gives its number.
    fn announce(
        &mut self,
        accesses: &[Access<'d>],
        name: Symbol,
        data: &[Val<'d>],
        is_update: bool,
    ) -> Option<Val<'d>> {
        let claims = || accesses.iter().flat_map(|access| access.claims.iter());
        let ordering = claims().fold(Ordering::empty(), |all, claim| all | claim.ordering);
        let is_volatile = claims().any(|claim| claim.is_volatile)
            || (self.settings.unmarked_is_volatile && claims().next().is_none());
        // LLVM moves, merges and deletes an `unordered` access as it does a plain one, so that refutes nothing.
        // No other thread sees scratch memory.
        let is_private = accesses[0].space == Space::Private;
        let is_plain = ordering.is_empty() || (self.settings.is_replay && (ordering == Ordering::ATOMIC || is_private));
        if !is_update && (self.settings.ignored.contains(Ignored::VOLATILITY) || (!is_volatile && is_plain)) {
            return None;
        }
        self.endings += usize::from(is_volatile && accesses[0].writes);
        let (first, constant) = (&accesses[0], |number: u32| self.wave.constant(32, number.into()));
        let space = if first.space == Space::Flat { Space::Global } else { first.space };
        let mut operands = vec![
            Observed::new("the kind of memory of a volatile or atomic access", Shape::Scalar, constant(space as u32)),
            Observed::new(
                "the bytes of a volatile or atomic access",
                Shape::Scalar,
                constant(accesses.iter().map(|part| part.bytes).sum()),
            ),
        ];
        operands.extend(
            accesses
                .iter()
                .map(|part| Observed::new("the address of a volatile or atomic access", Shape::Vector, part.address)),
        );
        operands.extend(
            data.iter().map(|&piece| Observed::new("the data of a volatile or atomic access", Shape::Vector, piece)),
        );
        // The name of a float atomic has an F, as in `ADD_F32` and `FMIN`. Its result may depend on the mode.
        if is_update && name.contains('F') && !self.settings.is_replay {
            operands.push(Observed::new("the mode at an atomic access", Shape::Scalar, self.wave.mode()));
        }
        let is_atomic = is_update || ordering.contains(Ordering::MONOTONIC);
        // A proof lets nothing pass an atomic. A replay stops only what its ordering stops.
        let is_for_one_space = self.settings.is_replay
            && first.space != Space::Flat
            && claims().all(|claim| claim.scope.is_some_and(|scope| scope.contains("one-as")));
        let is_for_one_thread = self.settings.is_replay
            && (is_private || claims().all(|claim| claim.scope.is_some_and(|it| it.contains("singlethread"))));
        let ordered: &[Space] = match (is_for_one_thread, is_for_one_space) {
            (true, _) => &[],
            (_, true) => std::slice::from_ref(&space),
            _ => &SHARED,
        };
        let spaces =
            |needed| if (is_atomic && !self.settings.is_replay) || ordering.contains(needed) { ordered } else { &[] };
        let (seen, changed) = (spaces(Ordering::RELEASE), spaces(Ordering::ACQUIRE));
        let all: &[Space] =
            if matches!(first.space, Space::Flat | Space::Private) && is_update && !self.settings.is_replay {
                &ALL_SPACES
            } else {
                &[]
            };
        let (seen, changed) = if all.is_empty() { (seen, changed) } else { (all, all) };
        let is_scalar =
            matches!(Kind::of(first.instr.opcode), Kind::Memory(op) if op.is_scalar()) && !self.wave.serves_each_lane;
        let event = match is_scalar {
            true => {
                operands.iter_mut().for_each(|operand| operand.shape = Shape::Scalar);
                self.event(EventKind::Access(name), Some(first.instr), operands)
            }
            false => self.lane_event(EventKind::Access(name), first.instr, operands),
        };
        Some(self.record(event, seen, changed))
    }

    pub(crate) fn load_all(&mut self, accesses: Accesses<'d>, is_scalar: bool) -> Result<Pieces<'d>> {
        let (event, mut pieces) = (self.announce(&accesses, "load".into(), &[], false), Pieces::new());
        for (mut access, index) in accesses.into_iter().zip(0..) {
            if let Some(address) = self.in_got(&access)? {
                pieces.push(address);
                continue;
            }
            let slot = self.slot(&access)?;
            let value = match slot {
                Some(slot) => {
                    let value = self.wave.load(slot, Some(self.wave.active()))[0];
                    self.discard_after_last_use(access.instr, slot);
                    value
                }
                None => self.load_from_memory(&mut access, is_scalar),
            };
            // Volatile memory may have changed since it was last read or written.
            let changing = event.filter(|_| !self.settings.ignored.contains(Ignored::VOLATILE_VALUES));
            let value =
                changing.map_or(value, |number| value ^ self.change(number, index, access.address, value.width()));
            pieces.push(value);
            self.run.accesses.extend(slot.is_none().then_some(Access { event, value: Some(value), ..access }));
        }
        Ok(pieces)
    }

    fn load_from_memory(&self, access: &mut Access<'d>, is_scalar: bool) -> Val<'d> {
        let (seen, none) = (self.stores.before(access, self.wave.path), self.stores.none());
        let epoch = match access.is_constant() && !self.settings.is_replay {
            true => self.wave.constant(32, 0),
            false => self.epoch(access.space),
        };
        let value = self.stores.load(access, seen, epoch);
        // With a cache bit it may miss the scalar cache.
        let has_policy = |op: MemoryOp| op.operands(access.instr).is_some_and(|it| it.policy != 0);
        let may_miss = || matches!(Kind::of(access.instr.opcode), Kind::Memory(op) if has_policy(op));
        if is_scalar && seen.id() != none.id() && !(self.settings.is_replay && may_miss()) {
            access.faults.push((Fault::Stale, value.ne(self.stores.load(access, none, epoch))));
        }
        if self.may_differ_by_lane(access) {
            let args = [value, access.address, epoch, Val::lane(self.wave.domain)];
            return Val::uninterpreted("flat load", value.width(), &args);
        }
        let Some(is_plain) = access.is_plain else { return value };
        // A descriptor may add each lane's number to the index.
        let may_add_lane = access.attributes.is_some_and(|it| it.bit(crate::address::ADDS_LANE).known() != Some(0));
        let is_by_lane = may_add_lane && !self.settings.is_replay && !self.settings.is_from_generic;
        let mut args = vec![value, access.address];
        args.extend(is_by_lane.then(|| Val::lane(self.wave.domain)));
        // A buffer drops a store that is out of range, so a load need not give what was stored.
        let value = is_plain.select(value, Val::uninterpreted("buffer range check", value.width(), &args));
        if self.settings.is_output_replay { access.lanes.select(value, 0) } else { value }
    }

    /// Whether a flat address may be in scratch memory, where lanes with one address each find their own value.
    fn may_differ_by_lane(&self, access: &Access<'d>) -> bool {
        let may_be_scratch = access.space == Space::Flat
            && (access.claims.is_empty() || !access.claims.iter().all(Claim::is_off_the_stack));
        let is_taken_alike = self.settings.mixes_flat
            && matches!(access.space, Space::Flat | Space::Global)
            && access.is_plain.is_none()
            && !self.wave.domain.is_uniform(access.address.id());
        (may_be_scratch || is_taken_alike) && !self.settings.is_replay && !self.settings.is_from_generic
    }

    /// What others have done to a part of what the event `number` loads from `address`.
    fn change(&self, number: Val<'d>, index: u16, address: Val<'d>, width: u32) -> Val<'d> {
        let change = |may_vary| supplied(number)(index, may_vary, width);
        if !self.settings.is_replay {
            // The groups of a waterfall loop load at different times.
            return change(!self.wave.domain.is_uniform(address.id()) || self.wave.serves_each_lane);
        }
        // Two functions may differ in the addresses of inactive lanes, and have to find the same.
        let (first, each) = (self.wave.exec().first_lane(), change(true));
        change(false) ^ address.eq(address.at_lane(first)).select(each.at_lane(first), each)
    }

    pub(crate) fn store_all(&mut self, accesses: Accesses<'d>, data: &[Val<'d>]) -> Result<()> {
        let event = self.announce(&accesses, "store".into(), data, false);
        for (access, &piece) in accesses.into_iter().zip(data) {
            if let Some(slot) = self.slot(&access)? {
                self.wave.store(Reg::None, slot, &[piece], Some(self.wave.active()));
            } else {
                let epoch = self.epoch(access.space);
                self.run.accesses.push(Access { event, ..access.clone() });
                self.stores.store(access, self.wave.path, piece, epoch);
            }
        }
        Ok(())
    }

    /// Other waves take part, so what it returns may be anything.
    fn atomic(
        &mut self,
        instr: &'d Instr,
        op: MemoryOp,
        operands: &MemoryOperands<'_>,
        name: Symbol,
        data: &[Val<'d>],
    ) -> Result<()> {
        let accesses = self.accesses(instr, op, operands, op.atomic_bytes(), 4)?;
        let number = self.update(accesses, name, data);
        // A buffer's compare-and-swap has a register of twice the size, and returns nothing in the rest.
        let returned = if self.settings.is_replay { op.atomic_bytes() / 4 } else { u32::MAX };
        self.define(instr, operands.result, false, |dword, vector, width| match u32::from(dword) < returned {
            true => supplied(number)(dword, vector, width),
            false => Val::uninterpreted(name, width, &[number]),
        })
    }

    /// Makes the event of an atomic update, and gives its number.
    pub(crate) fn update(&mut self, accesses: Accesses<'d>, name: Symbol, data: &[Val<'d>]) -> Val<'d> {
        let number = self.announce(&accesses, name, data, true).expect("an update is an event");
        for access in accesses {
            self.run.accesses.push(Access { event: Some(number), ..access.clone() });
            if self.settings.is_replay {
                let (updated, epoch) = (Val::uninterpreted(name, 32, &[number]), self.epoch(access.space));
                self.stores.store(access, self.wave.path, updated, epoch);
            }
        }
        number
    }

    /// The memory that the accesses from `first` on may have written.
    pub(crate) fn stored_spaces(&self, first: usize) -> Vec<Space> {
        let is_stored = |space: &Space| {
            let reaches =
                |access: &Access| access.space == *space || (access.space == Space::Flat && *space != Space::Region);
            self.run.accesses[first..].iter().any(|access| access.writes && reaches(access))
        };
        ALL_SPACES.into_iter().filter(is_stored).collect()
    }

    /// The part of a spill or save slot that `access` is, if it is one.
    fn slot(&mut self, access: &Access<'d>) -> Result<Option<Place>> {
        let slots = &self.wave.start.stack.slots;
        if access.space != Space::Private || slots.is_empty() {
            return Ok(None);
        }
        // Inactive lanes may hold any address.
        let (exec, mut address) = (self.wave.exec(), access.address.assuming(self.wave.active()));
        if self.settings.is_replay && !self.wave.domain.is_uniform(address.id()) {
            let first = address.at_lane(exec.first_lane());
            address = if (!self.wave.active() | address.eq(first)).known() == Some(1) { first } else { address };
        }
        let offset_in = |&(slot, start, size): &(StackRef, Val<'d>, u64)| {
            // An undefined bit of exec must not turn a slot into memory.
            let settled = || self.settings.is_output_replay.then(|| (address - start).known()).flatten();
            let offset = self.wave.domain.distance(address.id(), start.id()).or_else(settled);
            Some((slot, offset.filter(|offset| *offset < size)?, size))
        };
        match slots.iter().find_map(offset_in) {
            None => Ok(None),
            Some((slot, offset, size)) => {
                let bytes = u64::from(access.bytes);
                let fits = bytes > 1 && offset.is_multiple_of(bytes) && offset + bytes <= size.min(1 << 15);
                let place = slot_place(slot, Span { start: (offset / 2) as u16, len: (bytes / 2) as u16 }, false);
                self.run.slot_accesses.extend((!self.settings.is_replay).then(|| access.clone()));
                if fits { Ok(Some(place)) } else { Err(Unsupported::new("an unaligned access to a spill slot")) }
            }
        }
    }

    pub(crate) fn spill(&mut self, instr: &Instr, save: bool, lanes: SpillLanes) -> Result<()> {
        let (reg, is_scalar) = (register(instr, 0)?, lanes == SpillLanes::Scalar);
        let enabled = (lanes != SpillLanes::All).then(|| self.wave.active());
        let offset = if is_scalar { 0 } else { immediate(instr, 3)? };
        let (&Operand::Stack(slot), Ok(start), 0) = (operand(instr, 1)?, u8::try_from(offset / 2), offset % 4) else {
            return Err(Unsupported::new("a spill that is not to a frame index"));
        };
        let place = slot_place(slot, Span { start: start.into(), len: self.wave.place(reg)?.span.len }, is_scalar);
        if save {
            let pieces = self.wave.read_pieces(reg, enabled)?;
            self.wave.store(Reg::None, place, &pieces, enabled);
            Ok(())
        } else {
            self.wave.write_pieces(reg, &self.wave.load(place, enabled), enabled)?;
            self.discard_after_last_use(instr, place);
            Ok(())
        }
    }

    /// A load that says that it is the last lets the cache drop what was stored.
    fn discard_after_last_use(&mut self, load: &Instr, slot: Place) {
        let policy =
            if let Kind::Memory(op) = Kind::of(load.opcode) { op.operands(load).map(|it| it.policy) } else { None };
        let is_marked = self.program.claims(load).iter().any(|claim| claim.note(alias::LAST_USE).is_some());
        if self.wave.target.generation() == Generation::Gfx12 && (is_marked || policy.is_some_and(is_last_use_hint)) {
            self.wave.forget(slot);
        }
    }
}

fn slot_place(slot: StackRef, span: Span, scalar: bool) -> Place {
    match scalar {
        true => Place { holder: Holder::ScalarSlot(slot), span, bank: Bank::Scalar },
        false => Place { holder: Holder::Slot(slot), span, bank: Bank::Vector(VectorKind::Vgpr) },
    }
}
