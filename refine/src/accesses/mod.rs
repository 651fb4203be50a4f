//! Holds each access of the output against those of the input to the same bytes.
//!
//! The output may not touch global memory on a new path unless that is dereferenceable, may not address memory in a way
//! that the hardware gets wrong where the input's way is right, and may promise nothing that the input does not.

mod claims;
mod demands;
pub(crate) mod forms;
mod grounds;
mod heritage;
mod marks;
mod mended;
mod reach;
pub(crate) mod rounds;
mod vouchers;

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::abi::FLAT_SCRATCH;
use waveproof_isa::alias::Claim;
use waveproof_isa::decode::{Addressing, ExecWrite, Kind, MemoryOp};
use waveproof_isa::value::{Id, Space, Val, ones};
use waveproof_machine::{Access, EventKind, Fault, Pieces, Run};
use waveproof_mir::{Instr, Reg, Symbol};
use waveproof_smt::graph::TRUE;
use waveproof_smt::poison::without_poison;

pub(crate) use self::heritage::Heritage;
use crate::goals::{Horizons, Partner};
use crate::{Layout, Obligations, Outcome, Pair, Runs, Side, Verdict};

/// An access of the input, and how far above its address that of the output lies.
type Covering<'r, 'd> = (&'r Access<'d>, i64);

/// No aperture of flat addresses begins within so many bytes of a global object.
const NEAR: u64 = 4096;

fn memory_op(instr: &Instr) -> MemoryOp {
    let Kind::Memory(op) = Kind::of(instr.opcode) else { unreachable!("only a decoded access is listed") };
    op
}

/// Whether a load from an address that is not mapped ends the program.
pub(crate) fn can_trap(access: &Access<'_>) -> bool {
    matches!(memory_op(access.instr).addressing, Addressing::Flat { .. } | Addressing::Scalar { buffer: false, .. })
}

/// The same, or it may: nothing limits flat scratch, and a descriptor need not be valid where the input does not use it.
fn may_trap(access: &Access<'_>) -> bool {
    match memory_op(access.instr).addressing {
        Addressing::Scratch { .. } => !access.is_local,
        _ => matches!(access.space, Space::Global | Space::Flat),
    }
}

/// Whether it is a prologue's load of the scratch set-up from the runtime's tables, or of the preloaded arguments.
pub(crate) fn sets_up_scratch(layout: &Layout<'_>, access: &Access<'_>) -> bool {
    let is_argument = |(start, bytes): (Val, u64)| {
        !access.writes
            && access.address.width() == 64
            && start.domain().distance(access.address.id(), start.id()).is_some_and(|offset| offset < bytes)
    };
    layout.preloaded.is_some_and(is_argument)
        || layout.trusts_scratch_setup
            && matches!(Kind::of(access.instr.opcode), Kind::Memory(op) if op.is_scalar())
            && access.is_constant()
            && access.claims.iter().all(|claim| claim.is_dereferenceable)
}

/// The descriptors or flat scratch bases through which the output may reach scratch memory.
pub(crate) fn scratch_bases<'d>(
    pair: &Pair<'_>,
    layout: &Layout<'d>,
    input: &Run<'d>,
    dwords: usize,
) -> Vec<Pieces<'d>> {
    let mut bases: Vec<Pieces> =
        input.scratch_bases.iter().map(|(.., base)| base.clone()).filter(|base| base.len() == dwords).collect();
    let reg = if dwords == 4 {
        pair.programs[0].frame.descriptor.or(pair.programs[1].frame.descriptor)
    } else {
        Some(FLAT_SCRATCH.into())
    };
    let is_written = |reg: Reg| {
        pair.function(Side::Before).instrs().any(|instr| {
            crate::layout::writes(instr, reg) || (dwords == 2 && matches!(Kind::of(instr.opcode), Kind::SetMode(_)))
        })
    };
    if let Some(reg) = reg.filter(|reg| bases.is_empty() || !is_written(*reg)) {
        let given = layout.starts[0].values.iter().rev().find(|(set, _)| *set == reg);
        bases.push(given.map_or_else(|| layout.at_entry(reg), |(_, value)| value[..].into()));
    }
    bases.retain(|base| base.len() == dwords);
    bases
}

fn may_share_space(a: &Access<'_>, b: &Access<'_>) -> bool {
    a.space == b.space || [a.space, b.space].contains(&Space::Flat)
}

pub(crate) fn may_be_same_memory(a: &Access<'_>, b: &Access<'_>) -> bool {
    a.address.width() == b.address.width() && may_share_space(a, b)
}

/// The condition under which nothing that may fail to come back lies between `access` and `other` of the input behind it.
fn is_reached<'d>(access: &Access<'d>, other: &Access<'d>) -> Val<'d> {
    if other.stops.id() == access.stops.id() { access.lanes.lit(1) } else { access.stops.uge(other.stops) }
}

/// The accesses of which `access` is the common tail: it has the address of each where that is made, and is made
/// nowhere else.
fn merged<'r, 'd>(access: &Access<'d>, candidates: &[&'r Access<'d>]) -> Vec<Covering<'r, 'd>> {
    const MAX_CANDIDATES: usize = 64;
    let is_arm = |other: &&&Access<'d>| {
        (other.start, other.bytes, other.space) == (access.start, access.bytes, access.space)
            && (other.lanes & access.lanes).known() != Some(0)
            && access.address.assuming(other.lanes).id() == other.address.assuming(other.lanes).id()
    };
    let arms = Vec::from_iter(candidates.iter().take(MAX_CANDIDATES).filter(is_arm).map(|other| (*other, 0)));
    let rest = arms.iter().fold(access.lanes, |rest, (other, _)| rest & !other.lanes);
    if rest.known() == Some(0) { arms } else { Vec::new() }
}

struct Checker<'o, 'r, 'd> {
    obligations: &'o mut Obligations<'d>,
    runs: &'r Runs<'r, 'd>,
    /// `llc` numbers metadata anew, but one to one.
    metadata: [FxHashMap<Symbol, Symbol>; 2],
    has_calls: bool,
    has_stores: bool,
    /// Whether the output may turn on lanes that were off at entry.
    fills_wave: bool,
    demands: demands::Demands,
}

impl<'d> Obligations<'d> {
    pub(crate) fn accesses(&mut self, runs: &Runs<'_, 'd>, partner: Partner<'_, 'd>) {
        let (before, after) = (runs.of(Side::Before), runs.of(Side::After));
        let graph = self.graph;
        rounds::objection(graph, runs).into_iter().for_each(|it| self.object(it));
        // A buffer address is compared whole, since its parts are no sum where the descriptor is not plain.
        let split = |access: &Access<'d>| graph.terms_mut().base_and_offset(access.address.id());
        let mut by_base = FxHashMap::<Id, FxHashMap<u64, Vec<&Access<'d>>>>::default();
        for access in &before.accesses {
            let (base, offset) = split(access);
            by_base.entry(base).or_default().entry(offset).or_default().push(access);
        }
        // In the order of the run. No access here is longer than a dword.
        let overlapping = |access: &Access<'d>| {
            let ((base, offset), width) = (split(access), access.address.width());
            let at = |above: i64| by_base.get(&base)?.get(&(offset.wrapping_sub(above as u64) & ones(width)));
            let near = (1 - i64::from(access.bytes)..4)
                .flat_map(|above| at(above).into_iter().flatten().map(move |other| (*other, above)));
            let mut found = Vec::from_iter(near.filter(|(other, above)| {
                *above < i64::from(other.bytes)
                    && may_share_space(access, other)
                    && (other.writes == access.writes || !access.writes)
            }));
            found.sort_unstable_by_key(|(other, _)| std::ptr::from_ref(*other));
            found
        };
        let has_calls = before.events.iter().any(|event| event.kind == EventKind::Call);
        let has_stores = before.accesses.iter().any(|access| access.writes);
        let adds_lanes = |instr: &Instr| ExecWrite::of(instr).is_some_and(|write| write.may_add_lanes);
        let fills_wave = !after.accesses.is_empty() && runs.pair.function(Side::After).instrs().any(adds_lanes);
        let (metadata, demands) = Default::default();
        let mut checker = Checker { obligations: self, runs, metadata, has_calls, has_stores, fills_wave, demands };
        let (mut vouched, horizons, mut made) = (Vec::new(), Horizons::of(before, after), 0);
        for parts in after.accesses.chunk_by(|a, b| std::ptr::eq(a.instr, b.instr) && a.start < b.start) {
            let (mut coverings, first) = (Vec::new(), checker.obligations.goals.len());
            for access in parts {
                let mut covering = overlapping(access);
                checker.obligations.source = ("the address of an access", Some(access.instr));
                covering.first().into_iter().for_each(|(other, _)| checker.obligations.pin(other.address.id()));
                if covering.is_empty() {
                    let is_alike =
                        |other: &&Access<'d>| other.writes == access.writes && may_be_same_memory(access, other);
                    let candidates: Vec<&Access> = before.accesses.iter().filter(is_alike).collect();
                    covering = merged(access, &candidates);
                    if covering.is_empty() {
                        covering
                            .extend(partner(access, &candidates).and_then(|index| Some((*candidates.get(index)?, 0))));
                        covering.iter().for_each(|(other, _)| checker.same_address(access, other));
                    }
                }
                if access.space == Space::Global && covering.iter().any(|(other, _)| other.space == Space::Flat) {
                    let reason = "a flat address is taken to be global";
                    // Only an access close by that the same lane makes shows which memory a flat address is in.
                    let (base, offset) = split(access);
                    let near = by_base.get(&base).into_iter().flatten();
                    let beside = near.filter(|(at, _)| at.wrapping_sub(offset).wrapping_add(NEAR) <= 2 * NEAR);
                    let in_same_space = beside.flat_map(|(_, all)| all).filter(|other| other.space == access.space);
                    match in_same_space
                        .map(|other| other.lanes & is_reached(access, other))
                        .reduce(|any, lanes| any | lanes)
                    {
                        Some(lanes) => checker.only_where(reason, access, access.lanes, lanes),
                        None => checker.object(Verdict::Unknown, reason, access.instr),
                    }
                }
                vouched.extend(rounds::vouched(runs.pair, access, &covering));
                coverings.push(covering);
            }
            parts.iter().zip(&coverings).for_each(|(access, covering)| checker.access(access, covering, &coverings));
            checker.obligations.granted[first..].fill(horizons.behind(|event| event.accesses <= made));
            made += parts.len();
        }
        self.apart_in_rounds(runs.pair, &vouched);
        self.mended_accesses(runs);
    }

    pub(crate) fn scratch(&mut self, runs: &Runs<'_, 'd>) {
        let (ours, theirs) = (&runs.of(Side::Before).flat_bases, &runs.of(Side::After).flat_bases);
        let ids = |pieces: &Pieces| Vec::from_iter(pieces.iter().map(|piece| piece.id()));
        let addresses = FxHashSet::from_iter(ours.iter().map(|(_, address, _)| address.id()));
        let given = ours.iter().flat_map(|(_, address, base)| [Some(address.id()), None].map(|at| (at, ids(base))));
        let given = FxHashSet::from_iter(given);
        // A kernel's prologue sets the base up, and need not if the kernel has no scratch memory.
        for (instr, address, base) in theirs.iter().filter(|_| !ours.is_empty() && !runs.pair.is_laid_out_by_pass()) {
            if !given.contains(&(addresses.get(&address.id()).copied(), ids(base))) {
                self.object(Outcome::because(Verdict::Unknown, "a flat access under another scratch base").at(instr));
            }
        }
        self.one_scratch_base(runs);
        let mut done = Vec::new();
        for (instr, _, base) in &runs.of(Side::After).scratch_bases {
            if done.contains(&ids(base)) {
                continue;
            }
            done.push(ids(base));
            let right = scratch_bases(runs.pair, runs.layout, runs.of(Side::Before), base.len());
            if let Some(first) = right.first().filter(|_| right.iter().all(|right| ids(right) != ids(base))) {
                self.source = ("the base of scratch memory", Some(instr));
                let said = self.say_something;
                first.iter().zip(base).for_each(|(ours, theirs)| self.value(TRUE, ours.id(), theirs.id()));
                self.say_something = said;
            }
        }
    }
}

impl<'r, 'd> Checker<'_, 'r, 'd> {
    fn object(&mut self, verdict: Verdict, reason: &str, instr: &Instr) {
        self.obligations.object(Outcome::because(verdict, reason).at(instr));
    }

    fn same_address(&mut self, access: &Access<'d>, partner: &Access<'d>) {
        self.obligations.source = ("the address of an access", Some(access.instr));
        let said = self.obligations.say_something;
        let (all, either) = (access.lanes.lit(1), partner.lanes | access.lanes);
        self.obligations.value_where(all, either, partner.address.id(), access.address.id());
        // Poison in an address that the input does not use allows no other.
        let plain = without_poison(&mut self.obligations.graph.terms_mut(), partner.address.id());
        if plain != partner.address.id() {
            self.obligations.value_where(!partner.lanes, access.lanes, plain, access.address.id());
        }
        self.obligations.say_something = said;
    }

    /// Requires that `condition` of the output holds only where `excuse` of the input does.
    fn only_where(&mut self, what: &'static str, access: &Access<'d>, condition: Val<'d>, excuse: Val<'d>) {
        self.obligations.source = (what, Some(access.instr));
        self.obligations.only_where(condition, excuse);
    }

    fn access(&mut self, access: &Access<'d>, covering: &[Covering<'r, 'd>], whole: &[Vec<Covering<'r, 'd>>]) {
        let (claims, never) = (self.runs.pair.programs[1].claims(access.instr), access.lanes.lit(0));
        let any =
            |conditions: &mut dyn Iterator<Item = Val<'d>>| conditions.fold(never, |any, condition| any | condition);
        for &(fault, holds) in &access.faults {
            let is_aligned = |claim: &Claim| {
                claim.alignment >= u64::from(memory_op(access.instr).required_alignment(self.runs.pair.target))
            };
            if fault != Fault::Misaligned || claims.is_empty() || !claims.iter().all(is_aligned) {
                let excuses = |(other, _): &Covering<'r, 'd>| {
                    let is_outside = if other.address.width() == 32 { other.address.sign() } else { never };
                    other.lanes
                        & is_reached(access, other)
                        & other.faults.iter().fold(is_outside, |any, (_, holds)| any | *holds)
                };
                self.only_where(
                    "whether the hardware reaches an address",
                    access,
                    access.lanes & holds,
                    any(&mut whole.iter().flatten().map(excuses)),
                );
            }
        }
        if covering.is_empty() {
            // If a part of a load is beyond the end of LDS, all of it gives 0.
            let spoils_others =
                matches!(access.space, Space::Local | Space::Region) && whole.iter().any(|part| !part.is_empty());
            let is_plain_load = !access.writes && access.event.is_none();
            let is_harmless = is_plain_load && !may_trap(access) && !spoils_others && self.is_evident(access, &claims);
            if !is_harmless && !sets_up_scratch(self.runs.layout, access) {
                self.object(Verdict::Unknown, "an access that the input does not make", access.instr);
            }
            return;
        }
        self.marks(access, covering);
        self.inheritance(access, covering);
        let (mut kept, mut first_fault, marked) = (Vec::new(), None, self.marked_twins(access, covering));
        let is_same_event = |other: &Access<'d>| {
            other.event.zip(access.event).is_some_and(|(ours, theirs)| ours.id() == theirs.id())
                && (other.lanes & access.lanes).known() != Some(0)
        };
        // A store to the same bytes speaks for a load only if no load does.
        let has_own_kind = covering.iter().any(|(other, _)| other.writes == access.writes);
        for &(other, above) in covering.iter().filter(|(other, _)| !has_own_kind || other.writes == access.writes) {
            match self.follows(access, &claims, (other, above), whole) {
                Ok(()) => kept.push((other, above)),
                Err((verdict, reason)) if is_same_event(other) => return self.object(verdict, reason, access.instr),
                Err((_, reason)) if marked.iter().any(|twin| std::ptr::eq(*twin, other)) => {
                    return self.object(Verdict::Unknown, reason, access.instr);
                }
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
        if let Some((verdict, reason)) = first_fault.filter(|_| kept.is_empty()) {
            return self.object(verdict, reason, access.instr);
        }
        let promises = !self.is_evident(access, &claims);
        self.each_byte(access, covering, &kept, (promises, first_fault.is_some()));
    }
}
