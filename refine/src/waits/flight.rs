//! The dataflow: which accesses may be in flight at each step.
//!
//! An access with `n` later ones behind it in its queue keeps its counter above `n` until it is done, whatever else
//! shares the counter. So a wait for at most `n` shows that it is done. Where paths join, the smaller `n` holds.

use waveproof_isa::decode::Kind;
use waveproof_isa::decode::waits::{Class, Counter, WaitForm};

use super::program::{Program, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Flight {
    /// An index into [`Program::accesses`].
    pub access: usize,
    /// How many accesses of its queue were issued after it, at least.
    pub behind: u8,
}

/// What is taken to complete an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Reading {
    pub waits: bool,
    /// A counter that is full.
    pub limits: bool,
    /// An instruction whose waits, or whose place in its queue, are not known.
    pub unknowns: bool,
}

impl Reading {
    /// What is not in flight here is surely done.
    pub const STRICT: Reading = Reading { waits: true, limits: true, unknowns: false };
    /// What is in flight here may surely be.
    pub const LENIENT: Reading = Reading { unknowns: true, ..Reading::STRICT };
    /// What is not in flight here is done on purpose.
    pub const WAITS_ALONE: Reading = Reading { limits: false, ..Reading::STRICT };
    pub const WITHOUT_WAITS: Reading = Reading { waits: false, ..Reading::STRICT };
}

/// Calls `visit` for each step that can be reached, with what may be in flight once the step's own waits are over.
/// The accesses of a step that `follows` refuses are left out, but still count behind the others.
pub(super) fn for_each_step(
    program: &Program,
    reading: Reading,
    follows: impl Fn(&Step) -> bool,
    mut visit: impl FnMut(usize, &[Flight]),
) {
    let flow = Flow { program, reading, follows: &follows };
    for (block, flights) in flow.entries().into_iter().enumerate() {
        let Some(mut flights) = flights else { continue };
        for index in program.blocks[block].steps.clone() {
            flow.wait(&program.steps[index], &mut flights);
            visit(index, &flights);
            flow.issue(&program.steps[index], &mut flights);
        }
    }
}

/// What may be in flight where control falls off the end of the last block.
pub(super) fn at_end(program: &Program, reading: Reading) -> Vec<Flight> {
    let ends = |step: &Step| Kind::of(step.instr.opcode).ends_block();
    let Some(steps) = program.blocks.last().map(|last| &program.steps[last.steps.clone()]) else { return Vec::new() };
    let flow = Flow { program, reading, follows: &|_| true };
    let entry = (!steps.iter().any(ends)).then(|| flow.entries().pop().flatten()).flatten();
    let Some(mut flights) = entry else { return Vec::new() };
    steps.iter().for_each(|step| flow.pass(step, &mut flights));
    flights
}

/// Sorted by access.
type Flights = Vec<Flight>;

struct Flow<'a> {
    program: &'a Program<'a>,
    reading: Reading,
    follows: &'a dyn Fn(&Step) -> bool,
}

impl Flow<'_> {
    /// What is in flight at the top of each block; `None` for a block that cannot be reached.
    fn entries(&self) -> Vec<Option<Flights>> {
        let program = self.program;
        let mut entries = vec![None; program.blocks.len()];
        let Some(entry) = entries.first_mut() else { return entries };
        let inherited = program.accesses.iter().take_while(|issued| issued.step.is_none()).count();
        *entry = Some((0..inherited).map(|access| Flight { access, behind: 0 }).collect::<Flights>());
        program.settle(entries, |step, flights| self.pass(step, flights), |entry, flights| join(entry, flights))
    }

    fn pass(&self, step: &Step, flights: &mut Flights) {
        self.wait(step, flights);
        self.issue(step, flights);
    }

    fn wait(&self, step: &Step, flights: &mut Flights) {
        let access = |flight: &Flight| &self.program.accesses[flight.access].access;
        match &step.waits {
            None if self.reading.unknowns => flights.clear(),
            Some(_) if self.reading.waits && step.class == Class::Wait(WaitForm::LoadsToLds) => {
                flights.retain(|flight| access(flight).lds.is_none());
            }
            Some(counts) if self.reading.waits && !counts.is_empty() => self.complete(flights, |flight| {
                counts.iter().any(|&(counter, count)| counter == access(flight).counter && count <= flight.behind)
            }),
            _ => {}
        }
    }

    fn issue(&self, step: &Step, flights: &mut Flights) {
        let accesses = &self.program.accesses;
        if step.class == Class::Call {
            flights.retain(|flight| !accesses[flight.access].access.counter.is_drained_by_callee());
        }
        for index in step.accesses.clone() {
            let new = &accesses[index].access;
            let may_overtake = new.may_overtake(self.program.generation) && !self.reading.unknowns;
            if new.queue.is_some() && !may_overtake {
                let (limit, mut is_full) = (new.counter.limit(self.program.generation), false);
                for flight in flights.iter_mut().filter(|flight| accesses[flight.access].access.queue == new.queue) {
                    flight.behind = limit.min(flight.behind + 1);
                    is_full |= flight.behind == limit;
                }
                if is_full && self.reading.limits {
                    self.complete(flights, |flight| {
                        flight.behind == limit && accesses[flight.access].access.queue == new.queue
                    });
                }
            }
            if !new.is_idle && (self.follows)(step) {
                match flights.binary_search_by_key(&index, |flight| flight.access) {
                    Ok(place) => flights[place].behind = 0,
                    Err(place) => flights.insert(place, Flight { access: index, behind: 0 }),
                }
            }
        }
    }

    /// An instruction that is done has also read its registers. That is its next access, if it has one on `expcnt`.
    fn complete(&self, flights: &mut Flights, is_done: impl Fn(&Flight) -> bool) {
        let accesses = &self.program.accesses;
        let mut last_done = None;
        flights.retain(|flight| {
            let issued = &accesses[flight.access];
            let has_read =
                issued.access.counter == Counter::Export && issued.step.is_some() && issued.step == last_done;
            let done = has_read || is_done(flight);
            last_done = issued.step.filter(|_| done);
            !done
        });
    }
}

/// Adds `flights` to what may be in flight at a block, and says whether that is news.
fn join(entry: &mut Option<Flights>, flights: &[Flight]) -> bool {
    let Some(known) = entry else {
        *entry = Some(flights.to_vec());
        return true;
    };
    let mut joined = [known, flights].concat();
    joined.sort_by_key(|flight| (flight.access, flight.behind));
    joined.dedup_by_key(|flight| flight.access);
    std::mem::replace(known, joined) != *known
}
