//! Where a function's liveness annotations give up a value that the code goes on to read.
//!
//! Later passes act on `killed`, `dead`, implicit defs and lists of live-ins, so such a value is undefined from there
//! on. That may be harmless, as when a tuple is read for the sake of its other half. Running the function tells.

use std::cell::LazyCell;

use rustc_hash::FxHashMap;
use waveproof_mir::{Block, Function, Instr, PhysReg, Reg, RegFile, RegFlags, RegOperand, Span, StackObject};

use crate::abi::{self, Convention, Frame, Stage};
use crate::dead::DeadCode;
use crate::decode::{Exit, Footprint, Inert, Kind, Part, Storage};
use crate::flow::Graph;
use crate::liveness::{Liveness, RegSet};
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Killed,
    Dead,
    /// A def that the instruction does not make.
    ImplicitDef,
    NotLiveIn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lapse {
    /// One half of a register.
    pub half: Part,
    pub cause: Cause,
    /// The register that the annotation names.
    pub reg: Reg,
}

/// By block, and by how many of its instructions have run.
pub type Lapses = FxHashMap<(usize, usize), Vec<Lapse>>;

/// `real` is the liveness by [`Footprint::real`].
pub fn lapses(function: &Function, target: &Target, graph: &Graph, real: &Liveness, frame: &Frame) -> Lapses {
    // The annotations of reserved registers mean nothing.
    let (untracked, mut lapses) = (frame.reserved(function), Lapses::default());
    let written = LazyCell::new(|| {
        RegSet::from_iter(function.instrs().flat_map(|instr| Footprint::real(instr, function, target).writes))
    });
    let restored = with_restored(function, target, graph, frame.stage, &written);
    // Until then a pass deletes each instruction whose defs are listed again before a use.
    let is_allocated = LazyCell::new(|| !function.has_virtual_registers());
    let dead = LazyCell::new(|| DeadCode::of(function, target, graph, restored.as_ref().unwrap_or(real)));
    for (index, block) in function.blocks.iter().enumerate() {
        let mut live = restored.as_ref().unwrap_or(real).live_out[index].clone();
        let is_last = graph.successors[index].is_empty();
        // What a bundle's header says holds at the bundle's end.
        let mut bundle: Option<(usize, RegSet, Footprint)> = None;
        for (position, instr) in block.instrs.iter().enumerate().rev() {
            let footprint = Footprint::real(instr, function, target);
            if instr.in_bundle {
                let (.., whole) = bundle.get_or_insert_with(|| (position, live.clone(), Footprint::default()));
                whole.writes.extend(Footprint::listed(instr, function).writes);
            }
            let ended = bundle.take_if(|_| !instr.in_bundle).filter(|_| Kind::of(instr.opcode).is_inert());
            let (end, live_after, done) = ended.as_ref().map_or((position, &live, &footprint), |(a, b, c)| (*a, b, c));
            let is_of_own_tuple = |lapse: &Lapse| {
                let is_in_it = |part: &Part| matches!(lapse.reg, Reg::Phys(reg) if Part::from(reg).overlaps(*part));
                lapse.cause == Cause::ImplicitDef && done.writes.iter().any(is_in_it) && *is_allocated
            };
            // A value that is read right before a def of its whole tuple has no moment at which it seems dead.
            let was_just_read = |lapse: &Lapse| {
                let is_code = |it: &Instr| Kind::of(it.opcode) != Kind::Inert(Inert::Debug);
                let Some(reader) = block.instrs[..position].iter().rposition(is_code) else { return false };
                let passing = RegFlags::DEF | RegFlags::UNDEF | RegFlags::RENAMABLE;
                let mut uses = block.instrs[reader].regs().filter(|it| !it.flags.intersects(passing));
                uses.any(|used| physical_part(used).is_some_and(|part| part.overlaps(lapse.half)))
                    && !dead.has(index, reader)
            };
            // A tuple that is written in parts may be named as a def by each of them.
            let is_in_parts = |lapse: &Lapse| {
                let names_tuple =
                    |instr: &Instr| instr.regs().any(|def| def.is_def() && def.is_implicit() && def.reg == lapse.reg);
                // A copy may be deleted, and its expansion or that of a frame index may borrow a part that seems dead.
                let is_final = |instr: &&Instr| Kind::of(instr.opcode) != Kind::Copy && !abi::has_frame_index(instr);
                let mut earlier = block.instrs[..position].iter().rev().take_while(is_final);
                ended.is_none()
                    && earlier
                        .find(|instr| Footprint::real(instr, function, target).writes(lapse.half))
                        .is_some_and(names_tuple)
            };
            let found = given_up(instr, function, done, live_after)
                .filter(|lapse| !untracked.meets(lapse.half))
                .filter(|lapse| !(is_of_own_tuple(lapse) && (was_just_read(lapse) || is_in_parts(lapse))))
                .filter(|lapse| {
                    lapse.cause != Cause::Dead
                        || !(is_last && restores_for_caller(&block.instrs[position..], lapse.half))
                });
            found.for_each(|lapse| lapses.entry((index, end + 1)).or_default().push(lapse));
            live.step_back(&footprint);
        }
        if function.tracks_reg_liveness {
            let (listed, live) = (listed_liveins(block, function), &real.live_in[index]);
            let missing = live.dwords().into_iter().flat_map(|reg| {
                Part::from(reg).halves().map(move |half| Lapse { half, cause: Cause::NotLiveIn, reg: reg.into() })
            });
            let missing = missing.filter(|lapse| live.meets(lapse.half) && !listed.meets(lapse.half));
            // What the function has written to such a register needs its lists like any other value.
            let is_from_caller = |half: Part| index == 0 || !written.meets(half);
            missing
                .filter(|lapse| !untracked.meets(lapse.half))
                .filter(|lapse| {
                    frame.stage == Stage::Early
                        || !is_pristine(lapse.half, function, target)
                        || !is_from_caller(lapse.half)
                })
                .for_each(|lapse| lapses.entry((index, 0)).or_default().push(lapse));
        }
    }
    lapses
}

/// The liveness in which a return also reads the callee-saved registers that the function has restored, although no
/// operand says so. `None` if there are none.
fn with_restored(
    function: &Function,
    target: &Target,
    graph: &Graph,
    stage: Stage,
    written: &LazyCell<RegSet, impl FnOnce() -> RegSet>,
) -> Option<Liveness> {
    let convention = Some(Convention::of(function)).filter(|&it| it != Convention::None && stage > Stage::Early)?;
    let is_owed =
        |reg: &PhysReg| convention.preserves(*reg, target) && (reg.file == RegFile::Sgpr || stage == Stage::LaidOut);
    let owed = Vec::from_iter(written.dwords().into_iter().filter(is_owed).map(Part::from));
    let footprint = |instr: &Instr| {
        let mut footprint = Footprint::real(instr, function, target);
        footprint.reads.extend(owed.iter().copied().filter(|_| returns(instr)));
        footprint
    };
    (!owed.is_empty()).then(|| {
        let mut liveness = Liveness::of(function, graph, footprint);
        for (block, live) in function.blocks.iter().zip(&mut liveness.live_out) {
            owed.iter().filter(|_| block.instrs.last().is_some_and(returns)).for_each(|&part| live.insert(part));
        }
        liveness
    })
}

fn returns(instr: &Instr) -> bool {
    matches!(Kind::of(instr.opcode), Kind::Exit(exit) if exit != Exit::EndProgram)
}

/// Whether the first of `rest` takes an SGPR out of a lane, and only the return that ends them could want it. That does
/// not list it, so the fast allocator marks each such def `dead`.
fn restores_for_caller(rest: &[Instr], half: Part) -> bool {
    let reads = |used: &RegOperand| {
        !used.is_def() && !used.is_undef() && physical_part(used).is_some_and(|part| part.overlaps(half))
    };
    ["SI_RESTORE_S32_FROM_VGPR", "V_READLANE_B32"].contains(&&*rest[0].opcode)
        && half.storage == Storage::File(RegFile::Sgpr)
        && rest.last().is_some_and(returns)
        && !rest.iter().flat_map(Instr::regs).any(reads)
}

/// A callee-saved register that frame layout has not saved is live throughout, and no block lists it.
fn is_pristine(half: Part, function: &Function, target: &Target) -> bool {
    let Storage::File(file) = half.storage else { return false };
    let reg = PhysReg::tuple(file, half.span.start / 2, 1);
    let is_saved = |object: &StackObject| {
        let saved = abi::key(&object.other_keys, "callee-saved-register");
        saved.is_some_and(|name| name.trim_matches('\'') == Reg::from(reg).to_string())
    };
    Convention::of(function).preserves(reg, target) && !function.stack.iter().any(is_saved)
}

fn given_up<'a>(
    instr: &'a Instr,
    function: &'a Function,
    done: &'a Footprint,
    live: &'a RegSet,
) -> impl Iterator<Item = Lapse> {
    let kind = Kind::of(instr.opcode);
    let lists = move |half: Part, is_wanted: &dyn Fn(&RegOperand) -> bool| {
        instr.regs().any(|other| is_wanted(other) && Part::of(other, function).is_some_and(|part| part.overlaps(half)))
    };
    let claims = instr.regs().filter(move |_| kind != Kind::Inert(Inert::Debug)).filter_map(move |operand| {
        // An `undef` def of a part gives up the other parts. The machine sees to that for an explicit one.
        let defined = || match operand.is_implicit() && operand.is_undef() {
            true => Part::whole(operand.reg, function),
            false => Part::of(operand, function),
        };
        let (cause, part) = match operand.is_def() {
            true if operand.flags.contains(RegFlags::DEAD) => (Cause::Dead, defined()?),
            true => (Cause::ImplicitDef, defined().filter(|part| !done.writes.contains(part))?),
            false if operand.flags.contains(RegFlags::KILLED) && kind != Kind::Phi => {
                (Cause::Killed, Part::whole(operand.reg, function)?)
            }
            false => return None,
        };
        live.meets(part).then_some((operand.reg, cause, part))
    });
    let halves = claims.flat_map(|(reg, cause, part)| part.halves().map(move |half| Lapse { half, cause, reg }));
    halves.filter(move |&Lapse { half, cause, reg }| {
        let is_kept = match cause {
            // A def of one part of a virtual register reads the others.
            Cause::Killed => {
                done.writes(half)
                    || instr.regs().any(|def| def.is_def() && def.reg == reg)
                    || lists(half, &RegOperand::is_def)
            }
            Cause::Dead => lists(half, &|other| other.is_def() && !other.flags.contains(RegFlags::DEAD)),
            // The allocator may give a def and a use two registers, unless a part that is written holds them together.
            _ => {
                let stays = matches!(reg, Reg::Phys(_)) || done.writes.iter().any(|part| part.storage == half.storage);
                done.writes(half) || (stays && lists(half, &|other| !other.is_def() && !other.is_undef()))
            }
        };
        live.meets(half) && !is_kept
    })
}

/// A lane mask has a bit for each half. In each dword, the high half has the lower bit.
pub fn listed_liveins(block: &Block, function: &Function) -> RegSet {
    let mut listed = RegSet::default();
    for (whole, mask) in block.liveins.iter().filter_map(|(reg, mask)| Some((Part::whole(*reg, function)?, *mask))) {
        let halves =
            whole.halves().zip(0..).filter(|(_, bit)| mask.is_none_or(|mask| mask >> ((bit ^ 1) % 64) & 1 != 0));
        halves.for_each(|(half, _)| listed.insert(half));
    }
    listed
}

/// The first physical operand of which no part is defined in its block or listed as live into it.
pub fn undeclared_use<'f>(
    function: &'f Function,
    graph: &Graph,
    always_live: &dyn Fn(Part) -> bool,
) -> Option<(&'f Instr, Reg)> {
    graph.reverse_postorder().into_iter().map(|index| &function.blocks[index]).find_map(|block| {
        let mut defined = listed_liveins(block, function);
        block.instrs.iter().filter(|instr| !Kind::of(instr.opcode).is_inert()).find_map(|instr| {
            let physical = || instr.regs().filter_map(|op| Some((op, physical_part(op)?)));
            let is_missing =
                |part: Part| !defined.meets(part) && !always_live(Part { span: Span { len: 1, ..part.span }, ..part });
            // An implicit use of a tuple that is partly defined vouches for the rest.
            let is_vouched = |part: Part| {
                physical().any(|(used, whole)| {
                    used.is_implicit() && !used.is_def() && whole.overlaps(part) && !is_missing(whole)
                })
            };
            let missing = physical()
                .find(|(used, part)| !used.is_def() && !used.is_undef() && is_missing(*part) && !is_vouched(*part));
            let missing = missing.map(|(used, _)| (instr, used.reg));
            physical().filter(|(def, _)| def.is_def()).for_each(|(_, part)| defined.insert(part));
            missing
        })
    })
}

fn physical_part(operand: &RegOperand) -> Option<Part> {
    let Reg::Phys(reg) = operand.reg else { return None };
    Some(Part { storage: Storage::File(reg.file), span: reg.span })
}
