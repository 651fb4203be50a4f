//! Instructions whose results are not modelled, and effects.

use std::fmt::Debug;

use waveproof_isa::alias::Base;
use waveproof_isa::decode::{
    self, Effects, ExportFamily, Family, Fence, HardwareField, Marks, MatrixProduct, MatrixUnit, Named, Opaque,
    is_real_operand,
};
use waveproof_isa::target::Generation;
use waveproof_isa::value::{Id, Op, Space, Val};
use waveproof_mir::{Instr, InstrFlags, MemFlags, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand, Symbol};

use crate::event::{ALL_SPACES, SHARED, supplied};
use crate::operands::{immediate, plain};
use crate::run::{Machine, OpaqueLoad};
use crate::{Event, EventKind, Ignored, Observed, Result, Shape, Stream, Unsupported};

pub const POISON_FLAGS: InstrFlags = (InstrFlags::NNAN.union(InstrFlags::NINF).union(InstrFlags::NSZ))
    .union(InstrFlags::NUW.union(InstrFlags::NSW).union(InstrFlags::EXACT).union(InstrFlags::DISJOINT));

/// The operands that an instruction outside the table really has. Exec and the mode count whether listed or not.
fn real_operands(instr: &Instr) -> impl Iterator<Item = &Operand> + Clone {
    let is_ambient = |reg: &RegOperand| {
        reg.is_implicit()
            && !reg.is_def()
            && matches!(reg.reg, Reg::Phys(PhysReg { file: RegFile::Exec | RegFile::Mode, .. }))
    };
    instr
        .operands
        .iter()
        .filter(move |operand| operand.as_reg().is_none_or(|reg| is_real_operand(instr, reg) && !is_ambient(reg)))
}

/// The registers that the hardware, or a trap handler, finds by name, each with whether it is written.
fn names(instr: &Instr) -> Vec<(Reg, bool)> {
    let is_trap = Marks::TRAP.on(instr);
    let is_named = |reg: &&RegOperand| {
        reg.is_implicit()
            && !reg.flags.contains(RegFlags::RENAMABLE)
            && matches!(reg.reg, Reg::Phys(own) if is_trap || !matches!(own.file, RegFile::Vgpr | RegFile::Agpr))
    };
    let named = real_operands(instr).filter_map(Operand::as_reg).filter(is_named);
    named.map(|reg| (reg.reg, reg.is_def())).collect()
}

/// Whether a fence concerns no other thread, or has a mark that may limit it to some kinds of memory.
fn may_order_less(fence: &Instr) -> bool {
    Fence::of(fence).is_some_and(Fence::is_for_one_thread) || fence.trailer.iter().any(|marks| marks.contains("mmra"))
}

/// A field of one bit is written as 1 or as -1.
fn as_field<'i>(instr: &Instr, operand: &'i Operand) -> &'i Operand {
    let index = || instr.operands.iter().position(|own| std::ptr::eq(own, operand));
    if operand.as_imm() == Some(-1) && index().is_some_and(|index| decode::is_one_bit(instr, index)) {
        &Operand::Imm(1)
    } else {
        operand
    }
}

impl<'d> Machine<'_, 'd> {
    pub(crate) fn nop(&mut self, instr: &'d Instr) -> Result<()> {
        if instr.regs().next().is_some() {
            let uses = self.observe_all(instr.operands.iter().filter(|operand| operand.as_imm().is_none()))?;
            let number = self.record(self.event(EventKind::Use, Some(instr), uses), &[], &[]);
            self.define(instr, instr.regs(), true, supplied(number))?;
        }
        Ok(())
    }

    pub(crate) fn opaque(&mut self, instr: &'d Instr, effects: Effects) -> Result<()> {
        let field = Named::GetRegister.is(instr).then(|| immediate(instr, 1)).transpose()?.map(HardwareField);
        if field.is_some_and(|field| field.has_float_exceptions(self.wave.target)) {
            return Err(Unsupported::new("a read of the float exception flags"));
        }
        if field.is_some_and(|field| field.has_condition(self.wave.target)) {
            return Err(Unsupported::new("a read of SCC, EXECZ or VCCZ through a hardware register"));
        }
        if instr.opcode == "S_SETVSKIP" {
            return Err(Unsupported::new("a mode in which vector instructions are skipped"));
        }
        if effects != Effects::None && self.may_reach_slot(instr) {
            return Err(Unsupported::new("an opaque access that may reach a spill slot"));
        }
        // An opcode without a result is there for some effect.
        let effects =
            if effects == Effects::None && !instr.regs().any(RegOperand::is_def) { Effects::Any } else { effects };
        let has = |flags| instr.mem.iter().any(|mem| mem.flags.intersects(flags));
        let is_ordered = has(MemFlags::VOLATILE | MemFlags::ATOMIC | MemFlags::STORE);
        let (name, ignored) = (decode::operation(instr.opcode), self.settings.ignored);
        let (kind, seen, changed): (_, &[Space], &[Space]) = match effects {
            Effects::None | Effects::ReadsMemory | Effects::ReadsLds if !is_ordered => {
                return self.function_of_uses(instr, effects);
            }
            Effects::Fence | Effects::Cache if ignored.contains(Ignored::FENCES) => return Ok(()),
            Effects::Priority if ignored.contains(Ignored::PRIORITY) => return Ok(()),
            Effects::Export
                if self.settings.is_replay
                    && decode::is_skipped_export(instr)
                    && self.wave.exec().known() == Some(0) =>
            {
                return Ok(());
            }
            Effects::Export => return self.export(instr),
            Effects::Signal if self.is_deallocation(instr) => return Ok(()),
            Effects::Fence if !self.settings.is_replay && self.repeats_fence(instr) => return Ok(()),
            Effects::Fence if self.settings.is_replay && may_order_less(instr) => (EventKind::Effect(name), &[], &[]),
            // Later accesses may pass a fence that only releases.
            Effects::Fence if self.settings.is_replay && Fence::of(instr).is_some_and(Fence::only_releases) => {
                (EventKind::Effect(name), &SHARED, &[])
            }
            Effects::Signal if self.settings.is_replay && self.meets_no_wave(instr) => {
                (EventKind::Effect(name), &[], &[])
            }
            // It waits for no one, so later accesses may pass it too.
            Effects::Signal if self.settings.is_replay && decode::is_signal(instr) => {
                (EventKind::Effect(name), &SHARED, &[])
            }
            Effects::Signal | Effects::Fence => (EventKind::Effect(name), &SHARED, &SHARED),
            // A message with an answer is a message all the same.
            Effects::Ordered
                if name.starts_with("S_SENDMSG") && !self.settings.is_replay && !self.settings.is_from_generic =>
            {
                (EventKind::Opaque(name), &SHARED, &SHARED)
            }
            Effects::Ordered | Effects::Priority => (EventKind::Opaque(name), &[], &[]),
            _ => (EventKind::Opaque(name), &ALL_SPACES, &ALL_SPACES),
        };
        let mut uses = self.observe_all(real_operands(instr).map(|operand| as_field(instr, operand)))?;
        uses.extend(self.old_result(instr).map(|old| self.observe(&old)).transpose()?);
        if effects == Effects::Signal && self.settings.is_replay {
            uses = self.payload(instr, uses)?;
        }
        // The address of an image may be in one register or in several.
        if Family::Image.has(instr) {
            let whole = |piece: Val<'d>| if piece.width() < 32 { self.wave.undefined_above(piece) } else { piece };
            let dwords = Vec::from_iter(uses.iter().flat_map(|used| used.pieces.clone()));
            uses =
                dwords.into_iter().map(whole).map(|dword| Observed::new("an operand", Shape::Vector, dword)).collect();
        }
        if self.reads_whole_quads(instr) && !self.settings.is_replay {
            let lane = Val::lane(self.wave.domain);
            let own = Vec::from_iter(uses.iter().flat_map(|used| used.pieces.clone()));
            let others = own.into_iter().flat_map(|piece| (1..4).map(move |neighbour| piece.at_lane(lane ^ neighbour)));
            uses.extend(others.map(|other| Observed::new("an operand in the quad", Shape::Vector, other)));
        }
        if matches!(kind, EventKind::Opaque(_)) {
            self.note_masked_sources(&uses);
        }
        if decode::may_read_idle_lane(instr.opcode) && !self.settings.is_replay {
            let (is_idle, lane) = (self.wave.exec().eq(0), self.wave.constant(32, 0));
            let vectors = uses.iter().filter(|used| used.shape == Shape::Vector).flat_map(|used| used.pieces.clone());
            let firsts = Vec::from_iter(vectors.map(|piece| is_idle.select(piece.at_lane(lane), 0)));
            uses.extend(firsts.into_iter().map(|first| Observed::new("lane 0 with no lane on", Shape::Scalar, first)));
        }
        if !self.settings.is_replay && !self.settings.is_from_generic {
            uses.insert(0, Observed::new("the names of its registers", Shape::Scalar, self.token(names(instr))));
        }
        // It may update floats, by the denormal mode.
        let may_update = Marks::ATOMIC.on(instr) || (effects == Effects::Any && Family::Lds.has(instr));
        if may_update && !self.settings.is_replay {
            uses.push(Observed::new("the mode at an atomic access", Shape::Scalar, self.wave.mode()));
        }
        let event = match effects {
            Effects::None | Effects::ReadsMemory | Effects::ReadsLds | Effects::LaneMemory => {
                self.lane_event(kind, instr, uses)
            }
            Effects::Ordered if field.is_some_and(HardwareField::is_in_mode) => {
                Event { context: vec![self.observe_mode()], ..self.event(kind, Some(instr), uses) }
            }
            Effects::Ordered if field.and_then(HardwareField::flat_scratch_dword).is_some() => Event {
                context: vec![self.observe(&plain(waveproof_isa::abi::FLAT_SCRATCH))?],
                ..self.event(kind, Some(instr), uses)
            },
            // An export may sink below a fence and may not rise above it. No proof lets it do either.
            Effects::Fence if !self.settings.is_replay => {
                Event { context: self.exports_so_far(), ..self.event(kind, Some(instr), uses) }
            }
            // A barrier counts waves, whichever lanes are on.
            Effects::Signal
                if self.settings.is_replay && (Marks::BARRIER.on(instr) || decode::sends_no_exec(instr)) =>
            {
                Event { context: self.exports_so_far(), ..self.event(kind, Some(instr), uses) }
            }
            // These do not look at exec, and passes move them across writes of it.
            Effects::Fence | Effects::Cache | Effects::Ordered | Effects::Priority => {
                self.event(kind, Some(instr), uses)
            }
            _ => self.wave_event(kind, Some(instr), uses),
        };
        // What is not known may end the wave. Selection moves constant loads past all but a trap.
        if effects == Effects::Any && (Marks::TRAP.on(instr) || !self.settings.is_from_generic) {
            self.stops.add(self.wave.path, self.wave.path);
        }
        let (domain, defs) = (self.wave.domain, real_operands(instr).filter_map(Operand::as_reg));
        // A generic register may hold a vector, but a scalar instruction gives none.
        let may_vary = !Family::Scalar.has(instr);
        // A hardware register may hold what was written to it, so a replay may not pick its value.
        let is_free = !(self.settings.is_replay && field.is_some());
        if matches!(kind, EventKind::Effect(_)) || (effects == Effects::Ordered && is_free) {
            let number = self.record(event, seen, changed);
            return self.define(instr, defs, false, |result, vector, width| {
                supplied(number)(result, vector && may_vary, width)
            });
        }
        // A replay may not pick what an unknown instruction does to memory, so it stops trusting memory here.
        let number =
            if self.settings.is_replay { self.record(event, &[], &[]) } else { self.record(event, seen, changed) };
        if self.settings.is_replay && !changed.is_empty() && effects != Effects::Cache {
            self.stores.spoil(Val::apply(domain, Op::Opaque { name, result: 0, vector: false }, 64, &[number.id()]));
        }
        self.define(instr, defs, false, |result, vector, width| {
            Val::apply(domain, Op::Opaque { name, result, vector: vector && may_vary }, width, &[number.id()])
        })
    }

    /// As a source, the register of which `instr` may keep a part.
    fn old_result(&self, instr: &Instr) -> Option<RegOperand> {
        let result = self.settings.keeps_opaque_parts.then(|| decode::partly_written(instr))??;
        Some(RegOperand::new(result.reg, RegFlags::empty()))
    }

    /// A term that no proof can take for that of other `facts`.
    pub(crate) fn token(&self, facts: impl Debug) -> Val<'d> {
        Val::uninterpreted(format!("{facts:?}"), 64, &[self.wave.constant(1, 0)])
    }

    /// A sample takes derivatives from the whole quad, whichever of its lanes are on.
    fn reads_whole_quads(&self, instr: &Instr) -> bool {
        decode::takes_derivatives(instr.opcode)
            && waveproof_isa::abi::calling_convention(self.program.function) == "amdgpu_ps"
    }

    /// An event shows a vector only in the active lanes, and what is not modelled may read others.
    pub(crate) fn note_masked_sources(&mut self, uses: &[Observed<'d>]) {
        self.run.masks_opaque_sources |= uses.iter().any(|used| used.shape == Shape::Vector);
    }

    /// Whether the last thing that was done to memory on this path is the same fence.
    fn repeats_fence(&self, fence: &Instr) -> bool {
        let is_same = |last: &Instr| {
            (last.opcode, &last.operands, &last.trailer) == (fence.opcode, &fence.operands, &fence.trailer)
        };
        let is_latest =
            |last: &&Event| (last.path.id(), last.accesses) == (self.wave.path.id(), self.run.accesses.len());
        // No list of the run has these.
        let reads_lds = |instr: &Instr| decode::Kind::of(instr.opcode) == decode::Kind::Other(Effects::ReadsLds);
        self.run.opaque_loads.is_empty()
            && self.run.events.last().filter(is_latest).and_then(|last| last.instr).is_some_and(is_same)
            && !self.program.function.instrs().any(reads_lds)
    }

    /// Whether `instr` is the message that frees the VGPRs, with nothing but the end of the program after it.
    fn is_deallocation(&self, instr: &Instr) -> bool {
        let rest = self.program.function.instrs().skip_while(|other| !std::ptr::eq(*other, instr)).skip(1);
        let mut kinds = rest.map(|other| decode::Kind::of(other.opcode));
        // A wave that allocates its VGPRs as it goes may not send it.
        decode::frees_vgprs(instr, self.wave.target)
            && !waveproof_isa::abi::has_dynamic_vgprs(self.program.function, self.wave.target)
            && kinds.find(|kind| !kind.is_inert()) == Some(decode::Kind::Exit(decode::Exit::EndProgram))
    }

    fn export(&mut self, instr: &'d Instr) -> Result<()> {
        const VALID_MASK: usize = 5;
        const COMPRESSED: usize = 6;
        const CHANNELS: usize = 7;
        const NULL_TARGET: i64 = 9;
        let (target, channels) = (immediate(instr, 0)?, immediate(instr, CHANNELS)?);
        if immediate(instr, COMPRESSED)? != 0 && self.wave.target.generation() >= Generation::Gfx11 {
            return Err(Unsupported::new("a compressed export, which the target does not have"));
        }
        // The null target takes no data. A proof compares them all the same.
        let is_null = self.settings.is_replay && target == NULL_TARGET;
        let (heeds_valid_mask, heeds_format) =
            (self.heeds_valid_mask(target), !is_null && (channels != 0 || !self.settings.is_replay));
        let field = |(index, operand)| match index {
            VALID_MASK if !heeds_valid_mask => &Operand::Imm(0),
            COMPRESSED | CHANNELS if !heeds_format => &Operand::Imm(0),
            _ => as_field(instr, operand),
        };
        let is_lost = |index| is_null && (1..=4).contains(&index);
        let is_sent = |&(index, _): &(usize, _)| !decode::is_unsent(instr, index) && !is_lost(index);
        let sent = real_operands(instr).enumerate().filter(is_sent).map(field);
        let uses = self.observe_all(sent)?;
        self.record_export(instr, instr.opcode, target, uses);
        Ok(())
    }

    /// The hardware reads that bit only of a pixel's export, and up to gfx10. A proof compares it all the same.
    pub(crate) fn heeds_valid_mask(&self, target: i64) -> bool {
        !self.settings.is_replay
            || (ExportFamily::of(target) == Some(ExportFamily::Pixel)
                && self.wave.target.generation() < Generation::Gfx11)
    }

    pub(crate) fn record_export(&mut self, instr: &'d Instr, name: Symbol, target: i64, uses: Vec<Observed<'d>>) {
        let stream =
            if ExportFamily::of(target) == Some(ExportFamily::Position) { Stream::Positions } else { Stream::Exports };
        let event = self.event(EventKind::Effect(name), Some(instr), uses);
        let mut context = vec![self.observe_exec()];
        // Where waves take turns on a pixel, an export lets the next one in.
        if !self.settings.is_replay && !self.settings.is_from_generic && self.program.takes_turns() {
            let count = self.counters[Stream::Main as usize].count(self.wave.path, self.wave.path);
            context.push(Observed::new("the number of effects ahead of an export", Shape::Scalar, count));
        }
        self.record(Event { stream, context, ..event }, &[], &[]);
    }

    fn function_of_uses(&mut self, instr: &'d Instr, effects: Effects) -> Result<()> {
        let opaque = Opaque::of(instr, self.program.function);
        let is_derived = self.reads_whole_quads(instr);
        let read = if is_derived { self.whole_quads(self.wave.exec()) } else { self.wave.exec() };
        let lanes =
            (!opaque.reads_inactive_lanes).then(|| if is_derived { read.mask_bit() } else { self.wave.active() });
        let mut args = vec![read.id()];
        args.extend(instr.regs().any(|reg| reg.reg == PhysReg::MODE.into()).then(|| self.wave.mode().id()));
        if effects != Effects::None {
            let claims = self.program.claims(instr);
            let is_constant = !claims.is_empty() && claims.iter().all(|claim| claim.is_constant);
            for &space in self.spaces_read(instr, effects) {
                args.push(self.stores.before_opaque(space, &claims, self.wave.path).id());
                args.push(if is_constant { self.wave.constant(32, 0) } else { self.epoch(space) }.id());
            }
        }
        let product = MatrixProduct::of(instr.opcode);
        let is_mfma = product.is_some_and(|product| product.unit == MatrixUnit::Mfma);
        // The forms of a matrix product have more or fewer fields at their ends.
        let is_needed = |(index, operand): &(usize, &Operand)| {
            operand.as_imm() != Some(0) || opaque.accumulator.is_some_and(|(at, _)| at == *index && is_mfma)
        };
        let last = real_operands(instr).enumerate().filter(is_needed).last().map_or(0, |(index, _)| index);
        let operands = real_operands(instr).map(|operand| as_field(instr, operand)).enumerate();
        let count = if product.is_some() { last + 1 } else { usize::MAX };
        for (index, operand) in operands.take(count).filter(|(index, _)| Some(*index) != opaque.channel_mask) {
            let splat = opaque.accumulator.filter(|(at, _)| *at == index);
            match (operand, splat) {
                (Operand::Imm(bits), Some((_, element))) => {
                    let dwords = self.wave.bits(crate::operands::def(instr)?)? / 32;
                    let dword = |index: u32| self.wave.constant(32, *bits as u64 >> (32 * index % element));
                    args.extend((0..dwords).map(|index| self.wave.active().select(dword(index), 0).id()));
                }
                _ => self.push_source(&mut args, operand, lanes)?,
            }
        }
        if let Some(old) = self.old_result(instr) {
            self.push_source(&mut args, &Operand::Reg(old), lanes)?;
        }
        let may_fault = effects == Effects::ReadsMemory && !Marks::QUERY.on(instr);
        if may_fault && Marks::BUFFER.on(instr) && !self.spaces_read(instr, effects).contains(&Space::Private) {
            self.note_unplaced(instr, false);
        }
        let load =
            may_fault.then(|| OpaqueLoad { descriptor: self.opaque_descriptor(instr), ..self.opaque_load(instr) });
        self.define_opaque(instr, real_operands(instr), &opaque, &args)?;
        self.run.opaque_loads.extend(load.map(|load| OpaqueLoad { first_result: self.wave.first_written, ..load }));
        Ok(())
    }

    /// Taken before `instr` runs, as that may write exec.
    pub(crate) fn opaque_load(&self, instr: &'d Instr) -> OpaqueLoad<'d> {
        let (path, lanes, last_round) = (self.wave.path, self.wave.reached(), self.wave.last_round);
        let stops = self.stops.count(path, path);
        OpaqueLoad {
            instr,
            path,
            lanes,
            last_round,
            stops,
            loops_left: self.loops_left,
            first_result: None,
            descriptor: Vec::new(),
            text: None,
        }
    }

    /// See [`OpaqueLoad::descriptor`].
    pub(crate) fn opaque_descriptor(&self, instr: &Instr) -> Vec<Id> {
        let places = instr.regs().filter(|used| !used.is_def()).filter_map(|used| self.wave.place(used).ok());
        let descriptor = { places }.find(|place| !place.is_vector() && place.span.bits() >= 128);
        let dwords = descriptor.into_iter().flat_map(|place| self.wave.load(place, Some(self.wave.active())));
        let mut all = self.generic_descriptor(instr).unwrap_or_else(|| dwords.collect());
        if Marks::BUFFER.on(instr) && !self.settings.is_from_generic {
            all.extend(self.unchecked_parts(instr));
        }
        all.into_iter().map(Val::id).collect()
    }

    /// What a buffer's range check leaves out: the scalar offset, and a 64-bit address in the lanes that use it.
    fn unchecked_parts(&self, instr: &Instr) -> Vec<Val<'d>> {
        let (wave, mut parts) = (&self.wave, Vec::new());
        let place = |operand: &Operand| wave.place(operand.as_reg().filter(|used| !used.is_def())?).ok();
        let is_descriptor =
            |operand: &Operand| place(operand).is_some_and(|it| !it.is_vector() && it.span.bits() == 128);
        let (operands, active) = (instr.explicit(), wave.active());
        let Some(at) = operands.iter().position(is_descriptor) else { return parts };
        let dwords = |operand| place(operand).map(|place| wave.load(place, Some(active)));
        if let Some(offset) = operands.get(at + 1) {
            parts.push(
                dwords(offset)
                    .map_or_else(|| wave.constant(32, offset.as_imm().unwrap_or(0) as u32 as u64), |it| it[0]),
            );
        }
        if instr.opcode.contains("_ADDR64") {
            let address = operands[..at].last().and_then(dwords).into_iter().flatten();
            parts.extend(address.map(|dword| active.select(dword, dword.lit(0))));
        }
        parts
    }

    /// Whether an opaque access may reach a spill or save slot. Those are no memory here, so it would miss them.
    fn may_reach_slot(&self, instr: &Instr) -> bool {
        let (slots, claims) = (&self.wave.start.stack.slots, self.program.claims(instr));
        let is_slot = |object| slots.iter().any(|(slot, ..)| *slot == object);
        let is_scratch = || {
            Family::Scratch.has(instr)
                || (Marks::BUFFER.on(instr) && instr.regs().any(|used| Some(used.reg) == self.program.frame.descriptor))
        };
        instr.operands.iter().any(|operand| matches!(operand, Operand::Stack(object) if is_slot(*object)))
            || claims.iter().any(|claim| matches!(claim.base, Base::Stack(object) if is_slot(object)))
            || (!slots.is_empty() && claims.is_empty() && is_scratch())
    }

    /// The memory that an opaque load may read.
    fn spaces_read(&self, instr: &Instr, effects: Effects) -> &'static [Space] {
        let claims = self.program.claims(instr);
        let mut spaces = claims.iter().filter_map(|claim| claim.address_space).peekable();
        let is_scratch = match spaces.peek() {
            None => instr.regs().any(|used| Some(used.reg) == self.program.frame.descriptor),
            Some(_) => spaces.any(|space| space == waveproof_isa::alias::address_space::PRIVATE),
        };
        let has_gds_bit =
            instr.opcode.starts_with("DS_READ") && instr.explicit().last().and_then(Operand::as_imm) != Some(0);
        match effects {
            Effects::ReadsLds if has_gds_bit => &[Space::Local, Space::Region],
            Effects::ReadsLds => &[Space::Local],
            _ if is_scratch && Marks::BUFFER.on(instr) => &[Space::Global, Space::Private],
            _ => &[Space::Global],
        }
    }

    pub(crate) fn push_source(&mut self, args: &mut Vec<Id>, operand: &Operand, active: Option<Val<'d>>) -> Result<()> {
        let pieces = match operand {
            Operand::Reg(reg) if reg.is_def() || reg.reg == Reg::None => return Ok(()),
            Operand::Reg(reg) => self.wave.read_pieces(reg, active)?,
            Operand::Other(text) if text.starts_with(['!', '<']) => return Ok(()),
            _ => crate::split(self.wave.read_whole(operand)?),
        };
        self.run.masks_opaque_sources |= active.is_some();
        args.extend(pieces.into_iter().map(|piece| active.map_or(piece, |active| active.select(piece, 0)).id()));
        Ok(())
    }

    pub(crate) fn define_opaque<'i>(
        &mut self,
        instr: &Instr,
        operands: impl Iterator<Item = &'i Operand>,
        opaque: &Opaque,
        args: &[Id],
    ) -> Result<()> {
        let domain = self.wave.domain;
        // In a waterfall loop, what is one value for each group of lanes is not one for the wave.
        let each_lane = self.wave.serves_each_lane;
        self.define(instr, operands.filter_map(Operand::as_reg), false, |index, vector, width| {
            let (name, result) = (opaque.name, opaque.channels.get(usize::from(index)).copied().unwrap_or(index));
            let value = Val::apply(domain, Op::Opaque { name, result, vector: vector || each_lane }, width, args);
            let broken = |(flag, _)| Val::uninterpreted(flag, 1, &[value]);
            (instr.flags & POISON_FLAGS).iter_names().map(broken).fold(value, Val::poison_if)
        })
    }
}
