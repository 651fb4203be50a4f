//! Runs a large pair from a plain state or two. A gross fault shows there, for far less than a search of its terms.

use waveproof_isa::concrete::{EntryState, Variable};
use waveproof_isa::decode::{Branch, Kind, Structured};
use waveproof_isa::flow;
use waveproof_isa::value::Input;
use waveproof_refine::{Pair, Replay, Side};

use crate::sampling::{apertures, with_all_registers};

/// From so many instructions, a pair that structure does not prove is run before its terms are tested.
const LARGE: usize = 600;
/// From so many instructions or loops, it is run first: on a wrong pair even the attempt at structure is slow.
const HUGE: usize = 1500;
const MANY_LOOPS: usize = 8;
/// With more accesses than this, one lane costs less than all. Otherwise lanes that are all alike cost least.
const MANY_ACCESSES: usize = 200;

pub(crate) struct Glance {
    size: usize,
    /// The first is the likelier to get through the function.
    states: Vec<EntryState>,
    is_first: bool,
}

impl Glance {
    pub fn of(pair: &Pair<'_>) -> Glance {
        let before = pair.function(Side::Before);
        let size = before.instrs().count();
        if size < LARGE {
            return Glance { size, states: Vec::new(), is_first: false };
        }
        let mut zero = EntryState::default();
        if before.instrs().filter(|instr| matches!(Kind::of(instr.opcode), Kind::Memory(_))).count() > MANY_ACCESSES {
            zero.set(Input::Exec, [1]);
        }
        zero.values.extend(apertures().into_iter().zip([vec![16], vec![32]]));
        // Pointers are aligned and apart.
        let mut apart = with_all_registers(zero.clone(), before);
        let registers = apart.values.iter_mut().filter(|(name, _)| matches!(name, Variable::Input(Input::Reg { .. })));
        registers.zip(1..).for_each(|((_, lanes), number)| *lanes = vec![number << 8]);
        let loops = flow::loops(&pair.programs[0].items).len();
        let states = if loops > 0 { vec![zero, apart] } else { vec![apart, zero] };
        Glance { size, states, is_first: (size >= HUGE || loops >= MANY_LOOPS) && keeps_skips(pair) }
    }

    /// The state to try before any term is built.
    pub fn first(&self, replay: &Replay<'_>) -> Option<EntryState> {
        self.states.first().filter(|state| self.is_first && replay.refutes(state)).cloned()
    }

    pub fn second(&self, replay: &Replay<'_>) -> Option<EntryState> {
        self.states.iter().skip(usize::from(self.is_first)).find(|state| replay.refutes(state)).cloned()
    }

    /// By how much to cut the effort of shrinking a state that is plain already.
    pub fn thrift(&self) -> usize {
        self.size.div_ceil(LARGE)
    }
}

/// Whether the output has the same branches over an empty exec. Otherwise only terms tell which it has kept.
fn keeps_skips(pair: &Pair<'_>) -> bool {
    let is_skip =
        |kind| matches!(kind, Kind::Branch(Branch::ExecZero(_)) | Kind::Structured(Structured::If | Structured::Else));
    let skips = |side| {
        let blocks = pair.function(side).blocks.iter();
        let all = blocks.flat_map(|block| block.instrs.iter().map(|instr| (block.id, instr.opcode)));
        Vec::from_iter(all.filter(|(_, opcode)| is_skip(Kind::of(*opcode))))
    };
    let before = skips(Side::Before);
    before.is_empty() || before == skips(Side::After)
}
