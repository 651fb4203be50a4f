//! Recognizes the loops that serve a divergent scalar operand, one group of lanes at a time.
//!
//! Such a loop reads some vectors in the first active lane, turns off the lanes that hold other values, does its work,
//! and repeats for the lanes that are left. Each lane is then served once, with its own values in the scalars. So the
//! loop equals one pass in which `V_READFIRSTLANE_B32` gives each lane its own value, provided that
//!
//! - every value so read is compared with its source before a vector instruction uses it,
//! - exec is written only to narrow it to a group, and to let that group go,
//! - the work runs in no other lane, looks at none and at none of the loop's masks, and takes no vector for a scalar,
//! - the groups of a call are those of its target,
//! - the values that it needs from outside last through it, as do the registers that locate the stack,
//! - one group does not hand memory to the next, other than from one plain access to another, and
//! - nothing is carried from one iteration to the next or out of the loop, but for the served lanes of vectors.

use rustc_hash::FxHashMap;
use waveproof_isa::abi;
use waveproof_isa::alias::address_space;
use waveproof_isa::decode::{self, Branch, Effects, Footprint, Helpers, Kind, MaskOp, Part, Storage, Verb};
use waveproof_isa::flow::{self, Loop};
use waveproof_isa::table::{self, Form, Role, Traits};
use waveproof_mir::{Function, Instr, MemFlags, MemOperand, Operand, PhysReg, Reg, RegFile, RegOperand, Span};

use crate::operands::{def, operand};
use crate::run::Machine;
use crate::{Lanes, Program, Result, Unsupported};

pub(crate) fn reads_first_lane(form: &Form) -> bool {
    form.base() == "V_READFIRSTLANE_B32"
}

impl Machine<'_, '_> {
    /// One iteration serves all lanes, each with the scalars that its own iteration would have.
    pub(crate) fn waterfall(&mut self, found: &Loop) -> Result<()> {
        let (is_given_vector, claims) = (self.has_scalar_for_each_lane(found), self.wave.uniformity.len());
        self.wave.serves_each_lane = true;
        self.iteration(found)?;
        self.wave.serves_each_lane = false;
        // What is one value for each group would be taken for one value of the wave.
        if is_given_vector || self.wave.uniformity.len() > claims {
            return Err(Unsupported::new("a waterfall loop that takes a vector for a scalar"));
        }
        match self.pending[found.head].take() {
            None => Ok(()),
            Some(_) => Err(Unsupported::new("a waterfall loop that does not serve every lane")),
        }
    }

    /// Whether the loop is given a virtual scalar register that holds a vector, by which it does not group the lanes.
    fn has_scalar_for_each_lane(&self, found: &Loop) -> bool {
        let Some((_, cells)) = &self.pending[found.head] else { return false };
        let (program, domain) = (self.program, self.wave.domain);
        let is_given = |used: &&RegOperand| {
            Part::of(used, program.function).is_some_and(|part| program.liveness.live_in[found.head].meets(part))
        };
        let places = instrs(program, found).flat_map(Instr::regs).filter(is_given).flat_map(|it| self.wave.place(it));
        let mut scalars = places.filter(|place| !place.is_vector()).flat_map(|place| place.cells());
        scalars.any(|cell| !domain.is_uniform(cells.get(domain, cell, Lanes::One).id()))
    }

    pub(crate) fn own_lane(&mut self, instr: &Instr) -> Result<()> {
        let value = self.wave.read(operand(instr, 1)?, 32)?;
        self.wave.write(def(instr)?, value)
    }
}

pub(crate) fn heads(program: &Program<'_>) -> Vec<usize> {
    let is_waterfall = |found: &&Loop| {
        let (tags, read, early, late) = Default::default();
        let mut reader = Reader { program, function: program.function, tags, read, early, late, is_narrowed: false };
        reader.reads(found).is_some()
            && !calls_clobber_scalars(program, found)
            && !instrs(program, found).any(|instr| moves_stack(instr, program))
            && !hands_memory_on(instrs(program, found))
    };
    flow::loops(&program.items).into_iter().filter(is_waterfall).map(|found| found.head).collect()
}

fn instrs<'f>(program: &Program<'f>, found: &Loop) -> impl Iterator<Item = &'f Instr> {
    found.blocks.iter().flat_map(|&block| &program.function.blocks[block].instrs)
}

/// One pass cannot show that the next would miss a scalar.
fn calls_clobber_scalars(program: &Program<'_>, found: &Loop) -> bool {
    let is_clobbered = |mask: abi::Mask| {
        let is_lost = |reg: PhysReg| !mask.preserves(reg, program.target) && !program.reserved.meets(reg.into());
        let is_allocatable =
            |reg: &PhysReg| matches!(reg.file, RegFile::Sgpr | RegFile::Vcc | RegFile::M0 | RegFile::Scc);
        program.liveness.live_in[found.head].dwords().into_iter().filter(is_allocatable).any(is_lost)
    };
    let operands = instrs(program, found).flat_map(|instr| &instr.operands);
    operands
        .filter_map(|it| if let Operand::RegMask(mask) = it { abi::Mask::read(mask) } else { None })
        .any(is_clobbered)
}

/// Calls, spills and frame indexes read these registers without naming them, so liveness does not show them carried.
/// Nor does it follow their placeholders.
fn moves_stack(instr: &Instr, Program { function, target, frame, reserved, .. }: &Program<'_>) -> bool {
    let footprint = Footprint::real(instr, function, target);
    let bases = [frame.stack_register, frame.frame_register, abi::BASE_POINTER.into(), abi::FLAT_SCRATCH.into()];
    let mut bases = bases.into_iter().chain(frame.descriptor).filter_map(|reg| Part::whole(reg, function));
    let writes_placeholder = |def: &RegOperand| def.is_def() && matches!(def.reg, Reg::Named(_));
    bases.any(|base| footprint.writes(base) && reserved.meets(base))
        || (!Kind::of(instr.opcode).is_inert() && instr.regs().any(writes_placeholder))
}

/// Whether a group may use memory that an earlier one has written, where lanes may not be taken for threads.
fn hands_memory_on<'i>(instrs: impl Iterator<Item = &'i Instr>) -> bool {
    let is_unshared = |mem: &MemOperand| {
        use address_space::*;
        mem.flags.contains(MemFlags::INVARIANT) || matches!(mem.address_space, Some(PRIVATE | CONSTANT | CONSTANT_32))
    };
    let (mut count, mut any_writes, mut all_plain) = (0, false, true);
    for instr in instrs.filter(|instr| instr.mem.is_empty() || !instr.mem.iter().all(is_unshared)) {
        let is_event = instr.mem.iter().any(|mem| mem.flags.intersects(MemFlags::VOLATILE | MemFlags::ATOMIC));
        let (writes, is_plain) = match Kind::of(instr.opcode) {
            Kind::Memory(op) => (op.writes(), !is_event && matches!(op.verb, Verb::Load | Verb::Store)),
            Kind::Other(Effects::ReadsMemory) => (false, false),
            Kind::Other(Effects::LaneMemory) | Kind::Call => (true, false),
            _ => continue,
        };
        (count, any_writes, all_plain) = (count + 1, any_writes || writes, all_plain && is_plain);
    }
    count > 1 && any_writes && !all_plain
}

/// What a dword that the loop has written holds.
#[derive(Clone, PartialEq)]
enum Tag {
    /// This dword of a vector in the first active lane.
    First(Part),
    /// A copy of this dword of a vector from outside the loop.
    CopyOf(Part),
    /// The active lanes in which these dwords equal the first lane's.
    Agreeing(Vec<Part>),
    /// Exec at the head.
    Remaining,
    /// Any other mask, which has the bits of one group alone.
    Partial,
    /// Any other value that is the same for the lanes of a group.
    Shared,
    /// A vector that is written for the lanes of a group, or for all that remain.
    Served,
    Scratch,
}

struct Reader<'a> {
    program: &'a Program<'a>,
    function: &'a Function,
    tags: FxHashMap<Part, Tag>,
    /// The dwords that have been read in the first lane.
    read: Vec<Part>,
    /// The vectors that are written before exec is narrowed, so in some lanes several times.
    early: Vec<Part>,
    /// Those that are written after that, so in one group at a time.
    late: Vec<Part>,
    is_narrowed: bool,
}

fn is_vector(part: Part, function: &Function) -> bool {
    match part.storage {
        Storage::File(file) => matches!(file, RegFile::Vgpr | RegFile::Agpr),
        Storage::Virtual(reg) => !crate::place::is_scalar(reg, function),
    }
}

fn dwords(part: Part) -> impl Iterator<Item = Part> {
    (part.span.start / 2..part.span.end().div_ceil(2)).map(move |dword| Part { span: Span::dwords(dword, 1), ..part })
}

impl Reader<'_> {
    fn reads(&mut self, found: &Loop) -> Option<()> {
        let Program { graph, liveness, target, .. } = self.program;
        let (last, others) = found.blocks.split_last()?;
        others.iter().all(|&block| graph.successors[block].len() == 1).then_some(())?;
        let is_work = |instr: &&Instr| !matches!(Kind::of(instr.opcode), Kind::Inert(_) | Kind::Branch(Branch::Always));
        let work = Vec::from_iter(instrs(self.program, found).filter(is_work));
        let [body @ .., release, branch] = &work[..] else { return None };
        let (exec, released) = (Part::from(target.exec()), Footprint::real(release, self.function, target));
        (matches!(Kind::of(branch.opcode), Kind::Branch(Branch::ExecZero(_))) && released.writes(exec)).then_some(())?;
        self.set(exec, Tag::Remaining);
        for &block in &found.blocks {
            self.keeps_values(found, (block, 0), false)?;
            for (position, instr) in self.function.blocks[block].instrs.iter().enumerate() {
                let helpers = self.program.helpers_at((block, position));
                helpers.is_none_or(|helpers| helpers == Helpers::Quad).then_some(())?;
                if is_work(&instr) && ![release, branch].iter().any(|last| std::ptr::eq(**last, instr)) {
                    self.step(instr)?;
                }
                let compares = self.form(instr).is_some_and(|form| form.base().starts_with("V_CMP_EQ_"));
                self.keeps_values(found, (block, position + 1), compares)?;
            }
        }
        self.spoil_scc(&released);
        // The lanes that were served leave: exec becomes what remained, without them.
        let masks: Vec<_> =
            release.explicit().get(1..)?.iter().map(|source| self.mask(source)).collect::<Option<_>>()?;
        let served = self.tags.get(&dwords(exec).next()?)?;
        let leaves = MaskOp::of(self.form(release)?.name) == MaskOp::Xor
            && masks.contains(&Tag::Remaining)
            && masks.contains(served)
            && self.is_narrowed;
        let exits = graph.successors[*last].iter().filter(|&&next| next != found.head);
        let is_contained = |(&dword, tag): (&Part, &Tag)| {
            *tag == Tag::Served
                || exec.contains(dword)
                || !exits.clone().chain([&found.head]).any(|&block| liveness.live_in[block].meets(dword))
        };
        let repeats = self.early.iter().any(|&part| liveness.live_in[found.head].meets(part));
        // The lanes of a quad may be in different groups, and read each other's coordinates.
        let mut samples = body.iter().filter(|instr| decode::takes_derivatives(instr.opcode));
        let is_changed =
            |sample: &&Instr| self.late.iter().any(|&part| Footprint::listed(sample, self.function).reads(part));
        (!samples.any(is_changed)).then_some(())?;
        let mut phis = body.iter().filter(|instr| decode::is_phi(instr));
        (phis.all(|phi| decode::is_terminator(release) && self.keeps_waiting_lanes(phi, found))).then_some(())?;
        (leaves && !repeats && !self.read.is_empty() && self.tags.iter().all(is_contained)).then_some(())
    }

    /// Whether the flags at `at` give up nothing that the next iteration needs. A vector is given up in the active lanes
    /// alone, and LLVM kills one at the compare that picks the group.
    fn keeps_values(&self, found: &Loop, at: (usize, usize), compares: bool) -> Option<()> {
        let is_needed = |half: Part| {
            self.program.liveness.live_in[found.head].meets(half)
                && !(self.is_vector(half) && (self.is_narrowed || compares))
        };
        (!self.program.lapses.get(&at).into_iter().flatten().any(|lapse| is_needed(lapse.half))).then_some(())
    }

    /// Whether the lanes that wait find in `phi` what it had on entry, even if it shares a register with what comes
    /// round the loop.
    fn keeps_waiting_lanes(&self, phi: &Instr, found: &Loop) -> bool {
        let is_inside = |id| found.blocks.iter().any(|&block| self.function.blocks[block].id == id);
        let is_undefined = |source: &RegOperand| source.is_undef() || self.program.is_implicit_def(source.reg);
        let is_served = |source: &Operand| {
            let mut phis = instrs(self.program, found).filter(|instr| decode::is_phi(instr));
            self.contents(source).is_some_and(|tags| tags.iter().all(|tag| *tag == Tag::Served))
                && !phis.any(|phi| phi.regs().next().map(|def| def.reg) == source.as_reg().map(|used| used.reg))
        };
        phi.operands[1..].chunks(2).all(|pair| match pair {
            [source @ Operand::Reg(reg), Operand::Block(from)] => {
                !is_inside(*from) || is_served(source) || is_undefined(reg)
            }
            _ => false,
        })
    }

    /// A callee can tell which lanes call it together.
    fn groups_by_target(&self, call: &Instr) -> bool {
        let target = call.explicit().iter().find(|operand| operand.as_reg().is_some_and(|reg| !reg.is_def()));
        let tags = target.and_then(|target| self.contents(target)).unwrap_or_default();
        self.read.iter().all(|source| tags.contains(&Tag::First(*source)))
    }

    fn form(&self, instr: &Instr) -> Option<&'static Form> {
        table::form_of(instr, self.program.target)
    }

    fn set(&mut self, part: Part, tag: Tag) {
        self.tags.extend(dwords(part).map(|dword| (dword, tag.clone())));
    }

    /// After an operation on masks, SCC tells of the other groups.
    fn spoil_scc(&mut self, footprint: &Footprint) {
        if footprint.writes(PhysReg::SCC.into()) {
            self.set(PhysReg::SCC.into(), Tag::Partial);
        }
    }

    fn part(&self, operand: &Operand) -> Option<Part> {
        Part::of(operand.as_reg()?, self.function).filter(|part| part.span.len > 1 && part.span.len < 64)
    }

    fn is_vector(&self, part: Part) -> bool {
        is_vector(part, self.function)
    }

    /// What each dword of `operand` holds. One from outside the loop is a copy of itself.
    fn contents(&self, operand: &Operand) -> Option<Vec<Tag>> {
        Some(
            dwords(self.part(operand)?)
                .map(|dword| self.tags.get(&dword).cloned().unwrap_or(Tag::CopyOf(dword)))
                .collect(),
        )
    }

    fn mask(&self, operand: &Operand) -> Option<Tag> {
        let tags = self.contents(operand)?;
        (tags.len() as u32 * 32 == self.program.target.wave_size()
            && tags.iter().all(|tag| *tag == tags[0] && matches!(tag, Tag::Agreeing(_) | Tag::Remaining)))
        .then(|| tags[0].clone())
    }

    /// The lanes that are in both masks.
    fn both(a: &Tag, b: &Tag) -> Tag {
        let parts = [a, b].into_iter().flat_map(|tag| if let Tag::Agreeing(parts) = tag { &parts[..] } else { &[] });
        Tag::Agreeing(parts.copied().collect())
    }

    fn step(&mut self, instr: &Instr) -> Option<()> {
        let footprint = Footprint::real(instr, self.function, self.program.target);
        let exec = Part::from(self.program.target.exec());
        // What a copy makes of SCC or of a vector in a scalar depends on which lanes are on.
        let fills_scalar = footprint.writes.iter().any(|&part| !self.is_vector(part));
        let is_converted = (fills_scalar && footprint.reads.iter().any(|&part| self.is_vector(part)))
            || instr.explicit().iter().filter_map(Operand::as_reg).any(|it| it.reg == PhysReg::SCC.into());
        (!Kind::of(instr.opcode).is_move() || !is_converted).then_some(())?;
        if !decode::is_phi(instr) {
            let vectors = Vec::from_iter(footprint.writes.iter().copied().filter(|&part| self.is_vector(part)));
            if self.is_narrowed { &mut self.late } else { &mut self.early }.extend(vectors);
        }
        if !self.is_narrowed && self.prepares(instr, &footprint).is_some() {
            // Any other write of exec could turn lanes on again that have been served.
            let Some(Tag::Agreeing(compared)) = self.tags.get(&dwords(exec).next()?) else {
                return (!footprint.writes(exec)).then_some(());
            };
            self.is_narrowed = self.read.iter().all(|source| compared.contains(source));
            return self.is_narrowed.then_some(());
        }
        let kind = Kind::of(instr.opcode);
        let is_lane_wise = match (kind, self.form(instr)) {
            (_, Some(form)) => {
                !form.is(Traits::CROSS_LANE)
                    && form.index(Role::DppCtrl).is_none()
                    && form.slots.iter().all(|slot| slot.role != Role::MaskDst)
                    && form.result_type().is_some()
            }
            (Kind::Other(effects), _) => {
                matches!(effects, Effects::ReadsMemory | Effects::LaneMemory)
                    && self.is_narrowed
                    && !decode::transposes(instr.opcode)
            }
            // A scalar access is made once for each group, which must not show.
            (Kind::Memory(op), _) if op.is_scalar() => {
                let shows = instr.mem.iter().any(|mem| mem.flags.intersects(MemFlags::VOLATILE | MemFlags::ATOMIC));
                self.is_narrowed && !op.writes() && !shows
            }
            (Kind::Memory(_) | Kind::Indexed(_), _) => self.is_narrowed,
            (Kind::Call, _) => self.is_narrowed && self.groups_by_target(instr),
            (Kind::Spill { save: true, lanes }, _) => self.is_narrowed && lanes == decode::SpillLanes::Active,
            (Kind::Spill { lanes: decode::SpillLanes::All, .. }, _) => false,
            (Kind::Phi, _) => footprint.writes.iter().all(|&part| self.is_vector(part)),
            (Kind::Spill { .. } | Kind::ImplicitDef | Kind::Kill, _) => true,
            _ => kind.is_move() || (kind == Kind::Nop && instr.regs().next().is_none()),
        };
        let is_explicit = |part: Part| {
            instr.explicit().iter().any(|operand| self.part(operand).is_some_and(|named| named.overlaps(part)))
        };
        let sources = footprint.reads.iter().copied().filter(|&part| !exec.overlaps(part) || is_explicit(part));
        let tags: Vec<&Tag> = sources.flat_map(dwords).filter_map(|dword| self.tags.get(&dword)).collect();
        let writes_vector =
            footprint.writes.iter().any(|&part| self.is_vector(part)) || matches!(kind, Kind::Spill { save: true, .. });
        let sees_mask = tags.iter().any(|tag| matches!(tag, Tag::Agreeing(_) | Tag::Remaining | Tag::Partial));
        let is_vector_unit = self.form(instr).is_some_and(|form| form.is(Traits::VECTOR));
        let is_early =
            !self.is_narrowed && writes_vector && tags.iter().any(|tag| matches!(tag, Tag::First(_) | Tag::Shared));
        (is_lane_wise && !sees_mask && !is_early && !footprint.writes(exec)).then_some(())?;
        let copied = instr.explicit().get(1).filter(|_| kind == Kind::Copy).and_then(|source| self.contents(source));
        for &part in &footprint.writes {
            let overwrites_source = self.read.iter().any(|source| source.overlaps(part));
            (self.is_narrowed || !overwrites_source).then_some(())?;
            // `si-opt-vgpr-liverange` passes a source through a PHI that gets nothing round the loop.
            let carries = decode::is_phi(instr) && !instr.regs().any(RegOperand::is_undef);
            let vector = if self.is_narrowed || carries { Tag::Served } else { Tag::Scratch };
            let scalar = if is_vector_unit { Tag::Partial } else { Tag::Shared };
            self.set(part, if self.is_vector(part) { vector } else { scalar });
            let firsts =
                dwords(part).zip(copied.iter().flatten().cloned()).filter(|(_, tag)| matches!(tag, Tag::First(_)));
            let is_scalar = !self.is_vector(part);
            self.tags.extend(firsts.filter(|_| is_scalar));
        }
        Some(())
    }

    /// Follows an instruction that reads, compares, or moves and combines the results of those.
    fn prepares(&mut self, instr: &Instr, footprint: &Footprint) -> Option<()> {
        let (operands, form, exec) = (instr.explicit(), self.form(instr), Part::from(self.program.target.exec()));
        let is_plain = |form: &&Form| form.index(Role::DppCtrl).is_none() && form.encoding != table::Encoding::Sdwa;
        let base = form.filter(is_plain).map_or("", Form::base);
        let source = |index| form?.operand(instr, Role::Src(index));
        let result = operands
            .first()
            .filter(|first| first.as_reg().is_some_and(|reg| reg.is_def()))
            .and_then(|def| self.part(def));
        let origin = |tag: &Tag, dword: Part| match tag {
            Tag::CopyOf(part) => Some(*part),
            Tag::Scratch => Some(dword),
            _ => None,
        };
        let tags: Vec<Tag> = match (Kind::of(instr.opcode), base) {
            (_, "V_READFIRSTLANE_B32") => {
                let read = origin(&self.contents(source(0)?)?[0], self.part(source(0)?)?)?;
                self.read.push(read);
                vec![Tag::First(read)]
            }
            (_, "V_CMP_EQ_U32" | "V_CMP_EQ_U64") => {
                let agrees = |scalar, vector| {
                    let pairs =
                        self.contents(scalar)?.into_iter().zip(self.contents(vector)?).zip(dwords(self.part(vector)?));
                    pairs
                        .map(|((first, own), dword)| origin(&own, dword).filter(|own| first == Tag::First(*own)))
                        .collect::<Option<Vec<_>>>()
                };
                let compared = agrees(source(0)?, source(1)?).or_else(|| agrees(source(1)?, source(0)?))?;
                self.set(result.unwrap_or(self.program.target.vcc().into()), Tag::Agreeing(compared));
                return Some(());
            }
            (_, "S_AND_B32" | "S_AND_B64") => vec![Reader::both(&self.mask(source(0)?)?, &self.mask(source(1)?)?); 2],
            (_, "S_AND_SAVEEXEC_B32" | "S_AND_SAVEEXEC_B64") => {
                self.set(exec, Reader::both(&self.mask(source(0)?)?, &Tag::Remaining));
                vec![Tag::Remaining; 2]
            }
            (Kind::RegSequence, _) => {
                let mut tags = vec![Tag::Shared; dwords(result?).count()];
                for pair in operands[1..].chunks(2) {
                    let [part, Operand::SubReg(sub)] = pair else { return None };
                    tags.iter_mut()
                        .skip(usize::from(sub.0.start / 2))
                        .zip(self.contents(part)?)
                        .for_each(|(tag, own)| *tag = own);
                }
                tags
            }
            (Kind::Copy, _) => self.contents(operands.get(1)?)?,
            (_, "S_MOV_B32" | "S_MOV_B64" | "V_MOV_B32")
                if form?.index(Role::DppCtrl).is_none() && operands.len() == 2 =>
            {
                self.contents(source(0)?)?
            }
            _ => return None,
        };
        let (result, is_copy) = (result?, |tag: &Tag| matches!(tag, Tag::CopyOf(_)));
        // The halves of a mask stay together.
        let is_mask = |tag: &Tag| matches!(tag, Tag::Agreeing(_) | Tag::Remaining | Tag::Partial);
        let is_whole =
            result.span.bits() == self.program.target.wave_size() && Kind::of(instr.opcode) != Kind::RegSequence;
        (is_whole || !tags.iter().any(is_mask)).then_some(())?;
        // A vector may take only other vectors here: the lanes that a first value is wrong for are still on.
        (!self.is_vector(result) || tags.iter().all(is_copy)).then_some(())?;
        (!self.read.iter().any(|source| source.overlaps(result))).then_some(())?;
        self.spoil_scc(footprint);
        self.tags.extend(dwords(result).zip(tags));
        Some(())
    }
}
