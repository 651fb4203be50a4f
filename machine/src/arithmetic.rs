//! What a function computes under `strictfp`, where an operation may raise a flag although its result is not used.

use waveproof_isa::decode::Kind;
use waveproof_isa::table::{self, Role};
use waveproof_isa::value::{Id, Val};
use waveproof_mir::{Instr, Operand};

use crate::run::Machine;
use crate::{Pieces, Stream, split};

/// A result, and where it is computed.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Computed {
    value: Option<Id>,
    /// Only where the result is a constant, and so tells nothing of them.
    sources: Option<Vec<Id>>,
    /// With that bit, a compare also signals a quiet NaN.
    clamps: bool,
    lanes: Id,
    /// How many events come before it.
    events: Id,
    /// Behind a loop it is computed once, and in the loop each time.
    last_round: Id,
}

/// What an instruction starts from. It may overwrite any of it.
pub(crate) struct Sources {
    lanes: Id,
    /// Sorted and without zeros, so that all forms of an operation have the same.
    dwords: Vec<Id>,
}

impl<'d> Machine<'_, 'd> {
    /// Those of an instruction that is about to run, if it counts.
    pub(crate) fn strict_sources(&self, instr: &Instr, kind: Kind) -> Option<Sources> {
        (self.program.is_strict && !self.settings.is_replay && matches!(kind, Kind::Other(_))).then_some(())?;
        let dwords = |operand: &Operand| match *operand {
            Operand::Reg(ref used) if !used.is_def() => {
                self.wave.place(used).map(|place| self.wave.load(place, Some(self.wave.active()))).unwrap_or_default()
            }
            Operand::Imm(bits) if i32::try_from(bits).is_ok() => split(self.wave.constant(32, u64::from(bits as u32))),
            Operand::Imm(bits) => split(self.wave.constant(64, bits as u64)),
            _ => Pieces::default(),
        };
        let all = instr.explicit().iter().flat_map(dwords).filter(|dword| dword.known() != Some(0));
        let mut dwords = Vec::from_iter(all.map(Val::id));
        dwords.sort_unstable();
        Some(Sources { lanes: self.wave.reached().id(), dwords })
    }

    /// Notes the results of `instr`, which has just run.
    pub(crate) fn note_computed(&mut self, instr: &'d Instr, Sources { lanes, dwords }: Sources) {
        let events = self.counters[Stream::Main as usize].count(self.wave.path, self.wave.path).id();
        let clamps = table::form_of(instr, self.wave.target).is_some_and(|form| form.field(instr, Role::Clamp) != 0);
        let last_round = self.wave.last_round.id();
        for value in [self.wave.first_written, self.wave.last_written] {
            let sources = value.and_then(|value| self.wave.domain.known(value)).map(|_| dwords.clone());
            self.run.computed.push((instr, Computed { value, sources, clamps, lanes, events, last_round }));
        }
    }
}
