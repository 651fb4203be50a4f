//! What an instruction puts in flight: on which counters, in what order, and what it holds until it is done.

use smallvec::{SmallVec, smallvec};
use waveproof_isa::decode::waits::{Class, Counter, Shared, Vector};
use waveproof_isa::decode::{self, ExportFamily, Marks};
use waveproof_isa::target::{Generation, Target};
use waveproof_mir::{Instr, MemFlags, Operand, PhysReg, Reg, RegFile, RegOperand};

use super::memory::{self, LdsUse};
use super::queue::Queue;

pub(super) type Regs = SmallVec<[PhysReg; 2]>;
pub(super) type Accesses = SmallVec<[Access; 2]>;

/// One count on one counter. An instruction with two counters makes two.
#[derive(Clone, Debug)]
pub(super) struct Access {
    pub counter: Counter,
    /// `None` if it may finish at any time: then only a wait for zero shows that it has.
    pub queue: Option<Queue>,
    /// The registers that it has yet to write.
    pub results: Regs,
    /// Accesses that share this write their results in order, so one may overwrite another's without a wait.
    pub result_order: Option<Queue>,
    /// The registers that it has yet to read.
    pub sources: Regs,
    /// What it has yet to do to LDS, out of order with the wave's LDS instructions.
    pub lds: Option<LdsUse>,
    /// It takes a place in its queue, but nothing can depend on its being done.
    pub is_idle: bool,
}

impl Access {
    fn new(counter: Counter, queue: Option<Queue>) -> Access {
        let (results, sources) = (Regs::new(), Regs::new());
        Access { counter, queue, results, result_order: None, sources, lds: None, is_idle: false }
    }

    /// The manuals of gfx10 do not say that the unused half of a flat access keeps its place.
    pub fn may_overtake(&self, generation: Generation) -> bool {
        self.is_idle && generation == Generation::Gfx10
    }

    pub fn holds_something(&self) -> bool {
        !self.results.is_empty() || !self.sources.is_empty() || self.lds.is_some()
    }

    fn writing(self, instr: &Instr, result_order: Option<Queue>) -> Access {
        Access {
            results: explicit(instr).filter(|reg| reg.is_def()).filter_map(physical).collect(),
            result_order,
            ..self
        }
    }

    fn reading(queue: Option<Queue>, sources: Regs) -> Access {
        Access { sources, ..Access::new(Counter::Export, queue) }
    }
}

pub(super) fn physical(operand: &RegOperand) -> Option<PhysReg> {
    match operand.reg {
        Reg::Phys(reg) if reg.file != RegFile::Null => Some(reg),
        _ => None,
    }
}

fn explicit(instr: &Instr) -> impl Iterator<Item = &RegOperand> {
    instr.explicit().iter().filter_map(Operand::as_reg)
}

fn vector_sources(instr: &Instr) -> impl Iterator<Item = PhysReg> {
    let sent = instr.explicit().iter().enumerate().filter(|(index, _)| !decode::is_unsent(instr, *index));
    let read =
        sent.filter_map(|(_, it)| it.as_reg()).filter(|reg| !reg.is_def() && !reg.is_undef()).filter_map(physical);
    read.filter(|reg| matches!(reg.file, RegFile::Vgpr | RegFile::Agpr))
}

fn has_result(instr: &Instr) -> bool {
    explicit(instr).any(RegOperand::is_def)
}

fn immediates(operands: &[Operand]) -> impl DoubleEndedIterator<Item = i64> {
    operands.iter().filter_map(Operand::as_imm)
}

pub(super) fn issued_by(instr: &Instr, class: Class, target: &Target) -> Accesses {
    let generation = target.generation();
    let scalar = Counter::Scalar.on(generation);
    match class {
        Class::Vector(vector) => vector_memory(instr, vector, target),
        Class::Shared(shared) => data_share(instr, shared, target),
        Class::Scalar => smallvec![Access::new(scalar, None).writing(instr, None)],
        // A message that is answered counts twice, and the answer comes in no stated order.
        Class::Message if has_result(instr) => smallvec![Access::new(scalar, None).writing(instr, None)],
        Class::Message => smallvec![Access::new(scalar, Some(Queue::Message))],
        Class::Parameter => {
            smallvec![Access::new(Counter::Export, Some(Queue::Parameter)).writing(instr, Some(Queue::Parameter))]
        }
        // An export reads its data and exec only when it is granted the bus (Vega, 11.3).
        Class::Export => {
            let family = immediates(&instr.operands).next().and_then(ExportFamily::of);
            let sources = vector_sources(instr).chain([target.exec()]).collect();
            smallvec![Access::reading(family.map(Queue::Export), sources)]
        }
        // The source program waits for these itself, so they hold nothing here.
        Class::AsyncLoad => smallvec![Access::new(Counter::Async, Some(Queue::AsyncLoad))],
        Class::AsyncStore => smallvec![Access::new(Counter::Async, Some(Queue::AsyncStore))],
        Class::Tensor => smallvec![Access::new(Counter::Tensor, Some(Queue::Tensor))],
        Class::Cache(Some(Counter::Scalar)) => smallvec![Access::new(scalar, None)],
        Class::Cache(Some(counter)) => smallvec![in_vector_queue(counter, generation)],
        Class::Call if Counter::Store.exists(target) => smallvec![Access::new(Counter::Store, None)],
        _ => Accesses::new(),
    }
}

/// A caller waits for nothing, so on entry any register may still be held.
pub(super) fn left_by_caller(target: &Target) -> impl Iterator<Item = Access> {
    const ALL: u16 = 1024;
    let [sgprs, vgprs, agprs] = [RegFile::Sgpr, RegFile::Vgpr, RegFile::Agpr].map(|file| PhysReg::tuple(file, 0, ALL));
    let counters = Counter::ALL.into_iter().filter(|counter| counter.exists(target));
    counters.map(move |counter| {
        let mut access = Access::new(counter, None);
        match counter {
            Counter::Load | Counter::Sample | Counter::Bvh | Counter::Lds => access.results.extend([vgprs, agprs]),
            Counter::Export => access.sources.extend([vgprs, target.exec()]),
            _ => {}
        }
        if counter == Counter::Scalar.on(target.generation()) {
            access.results.extend([sgprs, PhysReg::VCC]);
        }
        access
    })
}

/// Kinds of vector access that share a counter also leave it in order (Vega, 4.4; RDNA 3, 5.6).
fn in_vector_queue(kind: Counter, generation: Generation) -> Access {
    let counter = kind.on(generation);
    Access::new(counter, Some(vector_queue(counter)))
}

fn vector_queue(counter: Counter) -> Queue {
    match counter {
        Counter::Store => Queue::Store,
        Counter::Sample => Queue::Sample,
        Counter::Bvh => Queue::Bvh,
        _ => Queue::Vector,
    }
}

fn vector_memory(instr: &Instr, vector: Vector, target: &Target) -> Accesses {
    let generation = target.generation();
    let kind = match vector {
        Vector::Sample => Counter::Sample,
        Vector::Bvh => Counter::Bvh,
        Vector::ToLds => Counter::Load,
        _ if has_result(instr) => Counter::Load,
        _ => Counter::Store,
    };
    let result_order = match generation {
        // Even loads of one kind may write their registers out of order (RDNA 4, 5.7.1).
        Generation::Gfx12 => None,
        _ if may_bypass_sampler(instr, target) => None,
        Generation::Gfx10 | Generation::Gfx11 => Some(vector_queue(kind)),
        _ => Some(Queue::Vector),
    };
    let mut access = in_vector_queue(kind, generation).writing(instr, result_order);
    match vector {
        Vector::Flat => return flat(instr, access, target),
        Vector::ToLds if !is_marked_async(instr) => access.lds = Some(LdsUse::Write),
        Vector::FromLds => access.lds = Some(LdsUse::Read),
        _ => {}
    }
    let mut accesses: Accesses = smallvec![access];
    // gfx6 reads the data of a store late, under what `S_WAITCNT` calls the "mem-write-data count".
    let stores = kind == Counter::Store || Marks::ATOMIC.on(instr);
    if generation == Generation::Gfx6 && stores && vector == Vector::Plain {
        let data = explicit(instr).find(|reg| !reg.is_def()).filter(|reg| !reg.is_undef()).and_then(physical);
        accesses.push(Access::reading(Some(Queue::StoreData), data.into_iter().collect()));
    }
    accesses
}

/// LLVM's `point-sample-accel`, from release 21: such a sample may return as a plain load does.
fn may_bypass_sampler(instr: &Instr, target: &Target) -> bool {
    matches!(target.cpu(), Some("gfx1150" | "gfx1151" | "gfx1152"))
        && target.release().is_none_or(|release| release >= 21)
        && ["IMAGE_SAMPLE_V", "IMAGE_SAMPLE_L_V", "IMAGE_SAMPLE_LZ_V"].iter().any(|name| instr.opcode.starts_with(name))
}

/// Releases after 22 end a load into LDS with an operand that says whether the source program waits for it itself.
fn is_marked_async(instr: &Instr) -> bool {
    let operands = instr.explicit();
    let is_descriptor = |operand: &Operand| {
        operand.as_reg().and_then(physical).is_some_and(|reg| reg.file != RegFile::Vgpr && reg.span.bits() == 128)
    };
    // After a descriptor come the scalar offset, the offset, the cache bits and the swizzle bit. Without one there
    // are only the offset and the cache bits.
    let mark = match operands.iter().position(is_descriptor) {
        Some(descriptor) => operands.get(descriptor + 5).and_then(Operand::as_imm),
        None => immediates(operands).nth(2),
    };
    mark.is_some_and(|mark| mark != 0)
}

/// A flat access is a vector access and an LDS access under complementary masks (RDNA 4, 5.7.1.3).
fn flat(instr: &Instr, mut vector: Access, target: &Target) -> Accesses {
    let mut lds = Access::new(Counter::Lds, Some(Queue::Lds)).writing(instr, Some(Queue::Lds));
    let (to_lds, to_memory) = memory::flat_reach(instr, target);
    if target.generation() < Generation::Gfx10 {
        // The halves race, so that only a wait for zero means anything (Vega, 9.2.2).
        if to_lds && to_memory {
            (vector.queue, lds.queue) = (None, None);
        }
        return [(vector, to_memory), (lds, to_lds)].into_iter().filter(|half| half.1).map(|half| half.0).collect();
    }
    let half = |access: Access, is_taken: bool| match is_taken {
        true => access,
        false => Access { is_idle: true, ..Access::new(access.counter, access.queue) },
    };
    smallvec![half(vector, to_memory), half(lds, to_lds)]
}

pub(super) fn is_gds(instr: &Instr, shared: Shared) -> bool {
    shared == Shared::Gds
        || shared == Shared::Either && immediates(instr.explicit()).next_back().is_some_and(|gds| gds != 0)
}

fn data_share(instr: &Instr, shared: Shared, target: &Target) -> Accesses {
    let queue = Some(if is_gds(instr, shared) { Queue::Gds } else { Queue::Lds });
    let mut accesses: Accesses = smallvec![Access::new(Counter::Lds, queue).writing(instr, queue)];
    // Up to RDNA 2, GDS takes its registers over the export bus.
    if queue == Some(Queue::Gds) && target.generation() < Generation::Gfx11 && Counter::Export.exists(target) {
        accesses.push(Access::reading(Some(Queue::GdsData), vector_sources(instr).collect()));
    }
    accesses
}

/// What `instr` does to LDS as an ordinary, ordered access.
pub(super) fn lds_use(instr: &Instr, class: Class, target: &Target) -> Option<LdsUse> {
    let reaches = match class {
        Class::Shared(shared) => shared != Shared::Lanes && !is_gds(instr, shared),
        Class::Vector(Vector::Flat) => memory::flat_reach(instr, target).0,
        _ => false,
    };
    let stores = || !has_result(instr) || instr.mem.iter().any(|mem| mem.flags.contains(MemFlags::STORE));
    reaches.then(|| if stores() { LdsUse::Write } else { LdsUse::Read })
}
