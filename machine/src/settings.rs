//! What a run is told: where it starts, and how to read the parts of a function that leave room.

use rustc_hash::FxHashMap;
use waveproof_isa::generic::Guide;
use waveproof_isa::value::{Domain, Id, Space, Val};
use waveproof_mir::{Reg, StackRef, VReg};

use crate::{Access, Cells, Claims};

/// The state at entry, as far as it is not arbitrary.
#[derive(Clone)]
pub struct Start<'d> {
    pub domain: &'d dyn Domain,
    pub stack: Stack<'d>,
    pub values: Vec<(Reg, Vec<Val<'d>>)>,
    pub undefined: Vec<Reg>,
    /// Registers that `S_NOP` and inline assembly leave alone even if they name them as defs, as real code must.
    pub anchors: Vec<Reg>,
    /// The numbers under which virtual registers are kept. They only name undefined values.
    pub numbers: FxHashMap<VReg, VReg>,
    /// The addresses of the variables in LDS that have been given one, by their names with the `@`.
    pub variables: FxHashMap<String, u64>,
}

impl<'d> Start<'d> {
    /// For a function without a stack.
    pub fn new(domain: &'d dyn Domain) -> Start<'d> {
        let (stack, values, undefined, anchors, numbers, variables) = Default::default();
        Start { domain, stack, values, undefined, anchors, numbers, variables }
    }
}

#[derive(Clone, Default)]
pub struct Stack<'d> {
    pub addresses: FxHashMap<StackRef, Val<'d>>,
    /// The spill and save slots with their addresses and sizes. Nothing else can point into one, so it is not memory.
    pub slots: Vec<(StackRef, Val<'d>, u64)>,
    /// The local objects that lie outside the frame or on an argument, so that what is stored there may outlive the function.
    pub astray: Vec<StackRef>,
}

#[derive(Clone, Copy)]
pub struct Settings<'a, 'd> {
    pub loops: Loops<'a, 'd>,
    /// Instructions that the run may execute, beyond one pass over the function.
    pub budget: usize,
    pub skips: Skips<'a>,
    pub ignored: Ignored,
    pub forget: Forget,
    /// Every access sees every earlier store, as on hardware, and others change memory only where they may.
    pub is_replay: bool,
    /// A load outside its range is undefined behaviour, and what a float attribute rules out is poison.
    pub believes_ir: bool,
    /// A copy that first defines a virtual register takes its inactive lanes along, for reads of other lanes.
    pub copies_all_lanes: bool,
    /// An undefined part of a virtual register has a new value each time that it is computed with.
    pub rereads_differ: bool,
    /// Generic instructions are among [`crate::Run::identities`].
    pub identifies_generic: bool,
    /// A constant that its encoding cannot hold keeps all its bits.
    pub keeps_wide_constants: bool,
    /// An instruction runs in the helper lanes that a later `WQM`, `STRICT_WWM` or sample needs it in.
    pub implies_helpers: bool,
    /// Any other instruction may run in helper lanes too. Off, it chooses not to.
    pub helpers_may_run: bool,
    /// A loop is cut before the terminators of its head, and not before the whole block.
    pub cuts_late: bool,
    /// After each of the first two iterations of an unrolled loop, its counters leap by an arbitrary amount, which may be 0.
    pub leaps: bool,
    /// An exit that sets exec also shows the mask that it is reached with, under which its epilogue will run.
    pub awaits_epilogue: bool,
    /// The half that a write keeps without listing it may be replaced by arbitrary bits, or stay.
    pub doubts_kept_bits: bool,
    /// An opaque instruction reads the fixed register that it may write only in part.
    pub keeps_opaque_parts: bool,
    /// An access without a memory operand is volatile.
    pub unmarked_is_volatile: bool,
    /// A `contract` multiply and add are fused. In a replay they may be.
    pub fuses: bool,
    pub claims: Option<Inheritance<'a, 'd>>,
    pub addresses: Option<Readdressing<'a, 'd>>,
    pub liberties: Liberties<'a>,
    /// The function was selected from generic MIR. A buffer descriptor beside a global pointer's memory operand then
    /// starts with that pointer, the GOT holds the addresses of its symbols, and lanes that exclude each other do not
    /// order their stores.
    pub is_from_generic: bool,
    /// Some access may reach any kind of memory, so all kinds have the same epochs.
    pub has_flat: bool,
    /// The work-group has no other wave, so in a replay none acts at a barrier.
    pub is_one_wave: bool,
    /// A flat load may have become a global one, or the reverse, so the two have to give the same term.
    pub mixes_flat: bool,
    /// The input has a loop that is no waterfall, so an IR pointer may stand for several addresses.
    pub input_has_loops: bool,
    /// It replays the output, so it looks for loops that never end, and gives the code a place in memory.
    pub is_output_replay: bool,
    pub trace: bool,
}

/// What is known of an access from elsewhere. It replaces the access's own memory operands.
pub type Inheritance<'a, 'd> = &'a dyn Fn(&Access<'d>) -> Option<Claims>;

/// Another term for the address of an access. Whoever gives one has to show that it is equal.
pub type Readdressing<'a, 'd> = &'a dyn Fn(&Access<'d>) -> Option<Val<'d>>;

/// Which of the results that the IR allows a generic opcode gives.
#[derive(Clone, Copy)]
pub enum Liberties<'a> {
    Usual,
    /// One that the output has, or else the usual one.
    Guided(&'a dyn Guide),
    /// The usual one, but `freeze` may give anything.
    Output,
    /// Any of them, as undefined values decide, and perhaps also those that are disputed.
    All {
        are_disputed: bool,
    },
}

#[derive(Clone, Copy)]
pub enum Loops<'a, 'd> {
    /// How often a loop's head may run each time that the loop is entered.
    Unroll(u32),
    /// The same, but a loop stops as soon as it is not certain to go round again.
    Count(u32),
    /// Each loop runs once, from the state that this makes of its head's number and its state at entry.
    Cut(&'a dyn Fn(usize, &Cells) -> Head<'d>),
}

/// The state at the head of a loop, in any iteration.
pub struct Head<'d> {
    pub values: Vec<(crate::Cell, crate::Lanes, Val<'d>)>,
    /// The memory that the loop may change.
    pub spaces: Vec<Space>,
}

/// Which optional branches over an empty exec are taken. Hardware takes them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skips<'a> {
    All,
    /// Those that end one of these blocks.
    In(&'a [usize]),
    /// Those that test one of these masks.
    Of(&'a [Id]),
}

bitflags::bitflags! {
    /// What a run takes no notice of.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Ignored: u8 {
        /// `killed`, `dead`, implicit defs, lists of live-ins, and `undef` on a physical register.
        const LIVENESS = 1;
        /// The lists of live-ins alone.
        const LIVE_INS = 2;
        /// Fences and the cache operations that they become.
        const FENCES = 4;
        const PRIORITY = 8;
        /// That a load or store is volatile or atomic.
        const VOLATILITY = 16;
        /// That such a load may find another value than memory last held.
        const VOLATILE_VALUES = 32;
    }
}

/// What a vector write leaves undefined where hardware keeps it, as LLVM's liveness has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forget {
    Nothing,
    /// The other half after a 16-bit operation.
    Halves,
    HalvesAndInactiveLanes,
}

impl<'a, 'd> Settings<'a, 'd> {
    pub fn new(loops: Loops<'a, 'd>) -> Self {
        Settings {
            loops,
            budget: 100_000,
            skips: Skips::All,
            ignored: Ignored::empty(),
            forget: Forget::Nothing,
            is_replay: false,
            believes_ir: false,
            copies_all_lanes: false,
            rereads_differ: false,
            identifies_generic: false,
            keeps_wide_constants: false,
            implies_helpers: true,
            helpers_may_run: false,
            cuts_late: false,
            leaps: false,
            awaits_epilogue: false,
            doubts_kept_bits: false,
            keeps_opaque_parts: false,
            unmarked_is_volatile: false,
            fuses: false,
            claims: None,
            addresses: None,
            liberties: Liberties::Output,
            is_from_generic: false,
            has_flat: false,
            is_one_wave: false,
            mixes_flat: false,
            input_has_loops: false,
            is_output_replay: false,
            trace: false,
        }
    }
}
