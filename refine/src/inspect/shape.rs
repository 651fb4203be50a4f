//! The shape of a function. The machine runs any list of instructions, and later passes count on more.

use rustc_hash::FxHashSet;
use waveproof_isa::abi::Stage;
use waveproof_isa::decode::{self, Footprint, Inert, Kind, LaneControl, Part, Structured};
use waveproof_isa::liveness::Liveness;
use waveproof_machine::Program;
use waveproof_mir::{Block, Function, Instr, Operand, Reg, RegFlags, RegOperand};

/// Finds the instructions that are out of shape, and says how.
pub(super) type Flaw = (for<'f> fn(&Program<'f>) -> Vec<&'f Instr>, &'static str);

pub(super) const FLAWS: [Flaw; 7] = [
    (odd_phis, "a PHI does not have one value for each predecessor"),
    (|program| second_defs(program.function), "a register has two defs in a function that is said to be in SSA form"),
    (out_of_order, "a block does not have its PHIs first and its terminators last"),
    (stale_successors, "a block lists a successor that it never goes to"),
    (looping_entry, "a branch goes to the block that will hold the prologue"),
    (late_masks, "the mask of an SI_ELSE is defined in its own block"),
    (rootless_use, "a virtual register is read where it may have no def"),
];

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
        entries().any(|entry| {
            let [_, Operand::Block(from)] = entry else { return true };
            !graph.index_of(*from).is_some_and(precedes)
                || entries().any(|other| other.get(1) == entry.get(1) && value(other) != value(entry))
        })
    };
    let phis = blocks.iter().enumerate().flat_map(|(at, block)| block.instrs.iter().map(move |instr| (at, instr)));
    phis.filter(|(at, instr)| decode::is_phi(instr) && is_odd(*at, instr)).map(|(_, phi)| phi).collect()
}

fn second_defs(function: &Function) -> Vec<&Instr> {
    if !function.claims_ssa {
        return Vec::new();
    }
    let mut defined = FxHashSet::default();
    let is_virtual_def = |def: &&RegOperand| def.is_def() && matches!(def.reg, Reg::Virt(_));
    let instrs = function.instrs().filter(|instr| Kind::of(instr.opcode) != Kind::Inert(Inert::Bundle));
    instrs.filter(|instr| instr.regs().filter(is_virtual_def).any(|def| !defined.insert(def.reg))).collect()
}

/// Passes find the PHIs from the start of a block, and the terminators from its end.
fn out_of_order<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let ends_body =
        |instr: &Instr| decode::is_terminator(instr) && Kind::of(instr.opcode) != Kind::Lanes(LaneControl::Demote);
    let may_end =
        |instr: &Instr| ends_body(instr) || matches!(Kind::of(instr.opcode), Kind::Inert(Inert::Debug) | Kind::Refused);
    let strays = |block: &'f Block| {
        let late_phis = block.instrs.iter().skip_while(|instr| decode::is_phi(instr)).filter(|it| decode::is_phi(it));
        late_phis.chain(block.instrs.iter().skip_while(|instr| !ends_body(instr)).filter(|instr| !may_end(instr)))
    };
    program.function.blocks.iter().flat_map(strays).collect()
}

/// Passes take each listed edge for one that the block's branches make, unless it has an exit.
fn stale_successors<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let (function, graph) = (program.function, &program.graph);
    let is_stale = |(block, made): &(&Block, &[usize])| {
        !block.instrs.iter().any(|instr| Kind::of(instr.opcode).is_exit())
            && block
                .successors
                .iter()
                .flatten()
                .any(|(id, _)| graph.index_of(*id).is_none_or(|next| !made.contains(&next)))
    };
    let blocks = function.blocks.iter().zip(graph.successors.iter().map(|made| &made[..]));
    blocks.filter(is_stale).filter_map(|(block, _)| block.instrs.last().or(function.instrs().next())).collect()
}

/// The prologue will go into the first block, and must run once.
fn looping_entry<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let is_entered_again = program.graph.predecessors.first().is_some_and(|earlier| !earlier.is_empty());
    Vec::from_iter(
        program.function.instrs().next().filter(|_| program.frame.stage < Stage::LaidOut && is_entered_again),
    )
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
fn rootless_use<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let function = program.function;
    let whole =
        |operand: &RegOperand| Part::whole(operand.reg, function).filter(|_| matches!(operand.reg, Reg::Virt(_)));
    let footprint = |instr: &Instr| {
        let is_read = |it: &&RegOperand| !it.is_undef() && (!it.is_def() || it.sub.is_some()) && !decode::is_phi(instr);
        let is_fresh = |def: &RegOperand| def.is_def() && def.flags.intersects(RegFlags::UNDEF | RegFlags::DEAD);
        let starts = |reg: Reg| instr.regs().any(|def| is_fresh(def) && def.reg == reg);
        let operands = || instr.regs().filter(|_| !Kind::of(instr.opcode).is_inert());
        Footprint {
            reads: operands().filter(is_read).filter(|it| !it.is_def() || !starts(it.reg)).filter_map(whole).collect(),
            writes: operands().filter(|it| it.is_def()).filter_map(whole).collect(),
        }
    };
    if !function.instrs().flat_map(Instr::regs).any(|operand| whole(operand).is_some()) {
        return Vec::new();
    }
    let live = &Liveness::of(function, &program.graph, footprint).live_in[0];
    Vec::from_iter(function.instrs().find(|instr| instr.regs().filter_map(whole).any(|part| live.meets(part))))
}

/// The key of a property that the header claims, and that the code does not have.
pub(super) fn false_property(function: &Function) -> Option<&'static str> {
    let has_virtual = || function.instrs().flat_map(Instr::regs).any(|operand| matches!(operand.reg, Reg::Virt(_)));
    (function.claims_no_phis && function.instrs().any(decode::is_phi))
        .then_some("noPhis")
        .or_else(|| (function.claims_no_vregs && has_virtual()).then_some("noVRegs"))
        .or_else(|| (!second_defs(function).is_empty()).then_some("isSSA"))
}
