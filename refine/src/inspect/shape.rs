//! The shape of a function. The machine runs any list of instructions, and later passes count on more.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use waveproof_isa::abi::Stage;
use waveproof_isa::decode::{self, Branch, Exit, Footprint, Inert, Kind, LaneControl, Marks, Part, Structured};
use waveproof_isa::liveness::{Liveness, phi_sources};
use waveproof_machine::Program;
use waveproof_mir::{Block, Function, Instr, Operand, Reg, RegFlags, RegOperand};

use super::likes::unexcused;
use crate::{Duties, Outcome, Pair, Verdict};

/// Finds the instructions that are out of shape, and says how.
pub(super) type Flaw = (for<'f> fn(&Program<'f>) -> Vec<&'f Instr>, &'static str);

pub(super) const FLAWS: [Flaw; 7] = [
    (odd_phis, "a PHI does not have one value for each predecessor"),
    (late_sources, "a PHI takes a value that a terminator gives"),
    (super::leftovers::shared_results, "an instruction that is lowered as in SSA form has a result with two defs"),
    (out_of_order, "a block does not have its PHIs first and its terminators last"),
    (odd_ends, "a block does not end in one exit, or in branches of which the last may fall through"),
    (stale_successors, "a block lists a successor that it never goes to, or one twice"),
    (late_masks, "the mask of an SI_ELSE is defined in its own block"),
];

/// The flaws that depend on the pass, or belong to no one instruction.
pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let [before, after] = &pair.programs;
    let given = Some(before).filter(|_| !pair.duties.contains(Duties::TRANSLATES));
    if loops_to_entry(after) && !given.is_some_and(loops_to_entry) {
        return Some(Outcome::because(Verdict::Unknown, "a branch goes to the block that will hold the prologue"));
    }
    let needs_ssa = !pair.duties.contains(Duties::LEAVES_SSA);
    if let Some(def) = needs_ssa.then(|| unexcused(pair, |program| second_defs(program.function))).flatten() {
        let reason = "a register has two defs, or one of a part, in a function that has to be in SSA form";
        return Some(Outcome::because(Verdict::Unknown, reason).at(def));
    }
    // Registers are numbered anew, so their sizes stand for them.
    let new = Some(rootless(after)).filter(|new| !new.is_empty())?;
    let mut excused = FxHashMap::<u16, i64>::default();
    given.into_iter().flat_map(rootless).for_each(|part| *excused.entry(part.span.len).or_default() += 1);
    let part =
        new.into_iter().find(|part| *excused.entry(part.span.len).and_modify(|it| *it -= 1).or_insert(-1) < 0)?;
    let names_it = |instr: &&Instr| instr.regs().any(|it| Part::whole(it.reg, after.function) == Some(part));
    let instr = after.function.instrs().find(names_it)?;
    Some(Outcome::because(Verdict::Unknown, "a virtual register is read where it may have no def").at(instr))
}

/// Of two values for one edge the machine takes the first, and LLVM the last.
fn odd_phis<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let (blocks, graph) = (&program.function.blocks, &program.graph);
    let is_odd = |at: usize, phi: &Instr| {
        let precedes = |from: usize| {
            graph.successors[from].contains(&at)
                || blocks[from].successors.iter().flatten().any(|(id, _)| *id == blocks[at].id)
        };
        let value = |entry: &[Operand]| entry[0].as_reg().map(|source| (source.reg, source.sub));
        let entries = || phi.explicit().get(1..).unwrap_or_default().chunks(2);
        let is_given = |from: &usize| phi.operands.contains(&Operand::Block(blocks[*from].id));
        entries().next().is_none()
            || !graph.predecessors[at].iter().all(is_given)
            || entries().any(|entry| {
                let [_, Operand::Block(from)] = entry else { return true };
                !graph.index_of(*from).is_some_and(precedes)
                    || entries().any(|other| other.get(1) == entry.get(1) && value(other) != value(entry))
            })
    };
    let phis = blocks.iter().enumerate().flat_map(|(at, block)| block.instrs.iter().map(move |instr| (at, instr)));
    phis.filter(|(at, instr)| decode::is_phi(instr) && is_odd(*at, instr)).map(|(_, phi)| phi).collect()
}

/// A PHI becomes a copy ahead of the terminators, or behind the first if that is an `SI_IF` or `SI_ELSE`.
fn late_sources<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let mut found = Vec::new();
    for (at, block) in program.function.blocks.iter().enumerate() {
        let mut terminators = block.instrs.iter().filter(|instr| decode::is_terminator(instr)).peekable();
        terminators.next_if(|first| matches!(Kind::of(first.opcode), Kind::Structured(_)));
        let is_merged = |def: &RegOperand| {
            let mut sources = program.graph.successors[at].iter().flat_map(|&to| phi_sources(program.function, at, to));
            def.is_def() && def.is_virtual() && sources.any(|source| source.reg == def.reg)
        };
        found.extend(terminators.filter(|instr| instr.regs().any(is_merged)));
    }
    found
}

fn second_defs(function: &Function) -> Vec<&Instr> {
    if !function.claims_ssa && !function.instrs().any(decode::is_phi) {
        return Vec::new();
    }
    let mut defined = FxHashSet::default();
    let is_virtual_def = |def: &&RegOperand| def.is_def() && def.is_virtual();
    function
        .instrs()
        .filter(|instr| instr.regs().filter(is_virtual_def).any(|def| !defined.insert(def.reg) || def.sub.is_some()))
        .collect()
}

/// Passes find the PHIs from the start of a block, and the terminators from its end.
fn out_of_order<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let ends_body =
        |instr: &Instr| decode::is_terminator(instr) && Kind::of(instr.opcode) != Kind::Lanes(LaneControl::Demote);
    let may_end = |instr: &Instr| ends_body(instr) || Kind::of(instr.opcode) == Kind::Refused;
    let strays = |block: &'f Block| {
        let late_phis = block.instrs.iter().skip_while(|instr| decode::is_phi(instr)).filter(|it| decode::is_phi(it));
        // Such a terminator becomes an ordinary instruction.
        let branched = block.instrs.iter().skip_while(|instr| !matches!(Kind::of(instr.opcode), Kind::Branch(_)));
        (late_phis.chain(branched.filter(|instr| Marks::TERMINATOR.on(instr))))
            .chain(block.instrs.iter().skip_while(|instr| !ends_body(instr)).filter(|instr| !may_end(instr)))
    };
    program.function.blocks.iter().flat_map(strays).collect()
}

/// Passes go by a block's last instruction, and layout puts an epilogue ahead of all its terminators.
fn odd_ends<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let odd = |(block, next): (&'f Block, &Option<usize>)| {
        let kinds = || block.instrs.iter().map(|instr| Kind::of(instr.opcode));
        let last = block.instrs.iter().rfind(|instr| Kind::of(instr.opcode).transfers_control())?;
        let transfers = SmallVec::<[_; 4]>::from_iter(kinds().filter(|kind| kind.transfers_control()));
        let is_known = match transfers[..] {
            // Late passes put branches ahead of an exit that has no epilogue.
            [ref earlier @ .., end @ Kind::Exit(exit)] => {
                let has_epilogue = !matches!(exit, Exit::EndProgram | Exit::Epilog | Exit::Jump);
                let is_alone = || block.instrs.iter().filter(|instr| decode::is_terminator(instr)).count() == 1;
                earlier.iter().all(|kind| matches!(kind, Kind::Branch(_)))
                    && kinds().next_back() == Some(end)
                    && (!has_epilogue || is_alone())
            }
            [Kind::Structured(_), Kind::Branch(Branch::Always)] => true,
            [Kind::Structured(_)] => next.is_some(),
            [ref earlier @ .., end @ Kind::Branch(_)] => {
                earlier.iter().all(|kind| matches!(kind, Kind::Branch(_)) && !kind.ends_block())
                    && (end.ends_block() || next.is_some())
            }
            _ => false,
        };
        (!is_known).then_some(last)
    };
    program.function.blocks.iter().zip(&program.graph.fallthrough).filter_map(odd).collect()
}

/// Passes take each listed edge for one that the block's branches make. Only the list says where a jump goes,
/// and `llc` may leave one behind the end of the program.
fn stale_successors<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let (function, graph) = (program.function, &program.graph);
    let is_stale = |(block, made): &(&Block, &[usize])| {
        let (listed, mut seen) = (|| block.successors.iter().flatten().map(|(id, _)| *id), FxHashSet::default());
        let is_made = |id| graph.index_of(id).is_some_and(|next| made.contains(&next));
        let stops = |instr: &Instr| matches!(Kind::of(instr.opcode), Kind::Exit(Exit::Jump | Exit::EndProgram));
        let is_free = block.instrs.iter().any(stops);
        !listed().all(|id| (is_free || is_made(id)) && seen.insert(id))
    };
    let blocks = function.blocks.iter().zip(graph.successors.iter().map(|made| &made[..]));
    blocks.filter(is_stale).filter_map(|(block, _)| block.instrs.last().or(function.instrs().next())).collect()
}

/// The prologue will go into the first block, and must run once.
fn loops_to_entry(program: &Program<'_>) -> bool {
    program.frame.stage < Stage::LaidOut
        && program.graph.predecessors.first().is_some_and(|earlier| !earlier.is_empty())
}

/// `SI_ELSE` reads its mask at the start of its block, whatever comes between.
fn late_masks<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let late = |block: &'f Block| {
        let at = block.instrs.iter().position(|instr| Kind::of(instr.opcode) == Kind::Structured(Structured::Else))?;
        let mask = Part::of(block.instrs[at].operands.get(1)?.as_reg()?, program.function)?;
        let defines = |instr: &Instr| !decode::is_phi(instr) && Footprint::listed(instr, program.function).writes(mask);
        block.instrs[..at].iter().find(|instr| defines(instr))
    };
    program.function.blocks.iter().filter_map(late).collect()
}

/// A live range has to start at a def on every path. A def of a part reads the rest, unless it is `undef` or `dead`.
fn rootless(program: &Program<'_>) -> Vec<Part> {
    let function = program.function;
    let whole = |operand: &RegOperand| Part::whole(operand.reg, function).filter(|_| operand.is_virtual());
    let footprint = |instr: &Instr| {
        let is_read = |it: &&RegOperand| !it.is_undef() && (!it.is_def() || it.sub.is_some()) && !decode::is_phi(instr);
        let is_fresh = |def: &RegOperand| def.is_def() && def.flags.intersects(RegFlags::UNDEF | RegFlags::DEAD);
        let starts = |reg: Reg| instr.regs().any(|def| is_fresh(def) && def.reg == reg);
        let operands =
            || instr.regs().filter(|_| !matches!(Kind::of(instr.opcode), Kind::Inert(Inert::Debug | Inert::Bundle)));
        Footprint {
            reads: operands().filter(is_read).filter(|it| !it.is_def() || !starts(it.reg)).filter_map(whole).collect(),
            writes: operands().filter(|it| it.is_def()).filter_map(whole).collect(),
        }
    };
    if !function.has_virtual_registers() {
        return Vec::new();
    }
    let live_in = Liveness::of(function, &program.graph, footprint).live_in;
    let mut live = live_in[0].clone();
    // A block that is never reached may read what any other defines.
    for (_, needed) in program.graph.predecessors.iter().zip(&live_in).skip(1).filter(|(earlier, _)| earlier.is_empty())
    {
        live.extend(needed);
    }
    if live != live_in[0] {
        function.instrs().flat_map(|instr| footprint(instr).writes).for_each(|part| live.remove(part));
        live.extend(&live_in[0]);
    }
    live.virtuals().into_iter().filter_map(|reg| Part::whole(reg.into(), function)).collect()
}

/// The key of a property that the header claims, and that the code does not have.
pub(super) fn false_property(function: &Function) -> Option<&'static str> {
    (function.claims_no_phis && function.instrs().any(decode::is_phi))
        .then_some("noPhis")
        .or_else(|| (function.claims_no_vregs && function.has_virtual_registers()).then_some("noVRegs"))
        .or_else(|| (function.claims_ssa && !second_defs(function).is_empty()).then_some("isSSA"))
}
