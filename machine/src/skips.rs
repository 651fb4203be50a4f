//! The branches that skip code when exec is empty, and which of them LLVM may leave out.

use rustc_hash::FxHashSet;
use waveproof_isa::decode::{Branch, Effects, Footprint, Helpers, Kind, LaneControl};
use waveproof_isa::table::{self, Traits};
use waveproof_mir::{Instr, MemFlags, PhysReg};

use crate::run::Machine;
use crate::waterfall::reads_first_lane;
use crate::{Program, Skips};

bitflags::bitflags! {
    /// What code may do if it is entered with no lane on, besides writing registers.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Deeds: u8 {
        /// Something that shows, such as an exit or a message.
        const ACTS = 1;
        /// Something that no proof overlooks and no refutation rests on: a sleep, a scalar load or branch.
        const IS_DOUBTFUL = 2;
        /// It moves a value between a lane and a scalar, or to or from a slot whichever lanes are on.
        const PICKS_LANE = 4;
        const TURNS_LANES_ON = 8;
        /// It accesses memory for the lanes that are on, or kills them.
        const USES_LANES = 16;
    }
}

impl Machine<'_, '_> {
    /// Notes the last conditional branch of `block`, to `past` for an empty exec. Whether this run goes on without it.
    pub(crate) fn leaves_out_skip(&mut self, block: usize, past: usize) -> bool {
        let skipped = self.program.skipped(block, past);
        if skipped.contains(Deeds::ACTS) {
            return false;
        }
        let mask = self.wave.exec().id();
        let is_taken = match self.settings.skips {
            Skips::All => true,
            Skips::In(blocks) => blocks.contains(&block),
            Skips::Of(masks) => masks.contains(&mask),
        } || skipped.contains(Deeds::PICKS_LANE)
            || skipped.contains(Deeds::TURNS_LANES_ON | Deeds::USES_LANES)
            || (skipped.contains(Deeds::IS_DOUBTFUL) && !self.settings.is_replay);
        self.run.skips.extend(is_taken.then_some((block, mask)));
        !is_taken
    }
}

impl Program<'_> {
    /// The deeds of the code that a branch from `from` to `past` skips. It acts unless it surely comes to `past`.
    fn skipped(&self, from: usize, past: usize) -> Deeds {
        let (blocks, successors) = (self.deeds.get_or_init(|| self.deeds_of_blocks()), &self.graph.successors);
        let goes_round = self.loop_blocks(past).is_some_and(|blocks| blocks.contains(&from));
        let jumps = |instr: &Instr| Kind::of(instr.opcode) == Kind::Branch(Branch::Always);
        let goes_on =
            self.graph.fallthrough[from].is_some() || self.function.blocks[from].instrs.iter().rev().any(jumps);
        if successors[from].len() != 2 || !goes_on || goes_round {
            return Deeds::ACTS;
        }
        let (mut deeds, mut seen, mut pending) = (Deeds::empty(), FxHashSet::default(), successors[from].to_vec());
        while let Some(block) = pending.pop().filter(|_| !deeds.contains(Deeds::ACTS)) {
            if block != past && seen.insert(block) {
                let may_stay = successors[block].is_empty() || self.loop_blocks(block).is_some();
                deeds |= if may_stay || block == from { Deeds::ACTS } else { blocks[block] };
                pending.extend(&successors[block]);
            }
        }
        deeds
    }

    fn deeds_of_blocks(&self) -> Vec<Deeds> {
        let of_block = |(block, instrs): (usize, &Vec<Instr>)| {
            instrs.iter().enumerate().map(|(position, instr)| self.deeds_of((block, position), instr)).collect()
        };
        self.function.blocks.iter().map(|block| &block.instrs).enumerate().map(of_block).collect()
    }

    /// Whether `instr` may not run with no lane on where a branch had skipped it.
    pub fn needs_skip(&self, instr: &Instr) -> bool {
        self.own_deeds(instr).intersects(Deeds::ACTS | Deeds::PICKS_LANE)
    }

    fn own_deeds(&self, instr: &Instr) -> Deeds {
        use LaneControl::*;
        match (Kind::of(instr.opcode), table::lookup(instr.opcode, self.target)) {
            (_, Some(form)) if form.is(Traits::IGNORES_EXEC) || reads_first_lane(form) => Deeds::PICKS_LANE,
            (_, Some(_)) => Deeds::empty(),
            (Kind::Spill { lanes, .. }, _) if lanes != waveproof_isa::decode::SpillLanes::Active => Deeds::PICKS_LANE,
            (kind, _) if kind.acts_without_lanes() || kind == Kind::Lanes(EndUnlessScc) => Deeds::ACTS,
            (Kind::Memory(op), _) if op.is_scalar() => {
                let claims = self.claims(instr);
                let is_mapped = !claims.is_empty() && claims.iter().all(|claim| claim.is_dereferenceable);
                if instr.mem.iter().any(|mem| mem.flags.contains(MemFlags::VOLATILE)) {
                    Deeds::ACTS
                } else if is_mapped {
                    Deeds::USES_LANES
                } else {
                    Deeds::USES_LANES | Deeds::IS_DOUBTFUL
                }
            }
            (Kind::Other(Effects::Cache | Effects::Fence | Effects::Priority | Effects::Ordered), _) => {
                Deeds::IS_DOUBTFUL
            }
            (Kind::Memory(_) | Kind::Other(Effects::ReadsMemory | Effects::LaneMemory), _) => Deeds::USES_LANES,
            (Kind::Branch(Branch::Scc(_) | Branch::VccZero(_) | Branch::Undefined), _) => Deeds::IS_DOUBTFUL,
            (Kind::Lanes(KillIf | KillUnlessCompare | Demote), _) => Deeds::USES_LANES,
            _ if !instr.mem.is_empty() => Deeds::USES_LANES,
            _ => Deeds::empty(),
        }
    }

    fn deeds_of(&self, at: (usize, usize), instr: &Instr) -> Deeds {
        use LaneControl::*;
        let own = self.own_deeds(instr);
        let writes_exec = Footprint::real(instr, self.function, self.target).writes(PhysReg::EXEC.into());
        let only_narrows = matches!(Kind::of(instr.opcode), Kind::Lanes(KillIf | KillUnlessCompare | Demote));
        let widens = (writes_exec && !only_narrows) || self.helpers_at(at) == Some(Helpers::Wave);
        if widens { own | Deeds::TURNS_LANES_ON } else { own }
    }
}
