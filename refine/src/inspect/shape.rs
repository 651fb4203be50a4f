//! The shape of a function. The machine runs any list of instructions, and later passes count on more.

use rustc_hash::FxHashSet;
use waveproof_isa::decode::{self, Inert, Kind};
use waveproof_machine::Program;
use waveproof_mir::{Block, Instr, Operand, Reg, RegOperand};

/// Finds the instructions that are out of shape, and says how.
pub(super) type Flaw = (for<'f> fn(&Program<'f>) -> Vec<&'f Instr>, &'static str);

pub(super) const FLAWS: [Flaw; 4] = [
    (odd_phis, "a PHI does not have one value for each predecessor"),
    (second_defs, "a register has two defs in a function that is said to be in SSA form"),
    (after_kills, "an ordinary instruction follows a terminator"),
    (headless_bundles, "a bundle has no header"),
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

fn second_defs<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    if !program.function.claims_ssa {
        return Vec::new();
    }
    let mut defined = FxHashSet::default();
    let is_virtual_def = |def: &&RegOperand| def.is_def() && matches!(def.reg, Reg::Virt(_));
    let instrs = program.function.instrs().filter(|instr| Kind::of(instr.opcode) != Kind::Inert(Inert::Bundle));
    instrs.filter(|instr| instr.regs().filter(is_virtual_def).any(|def| !defined.insert(def.reg))).collect()
}

fn after_kills<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let stray = |block: &'f Block| {
        let mut rest = block.instrs.iter().skip_while(|instr| !instr.opcode.ends_with("_TERMINATOR"));
        rest.find(|instr| !decode::is_terminator(instr) && !Kind::of(instr.opcode).is_inert())
    };
    program.function.blocks.iter().filter_map(stray).collect()
}

/// Only its first instruction is emitted. The allocator makes such bundles of copies, and takes them apart itself.
fn headless_bundles<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let bundles = program.function.blocks.iter().flat_map(|block| block.instrs.chunk_by(|_, next| next.in_bundle));
    let is_headless = |bundle: &&[Instr]| {
        bundle.len() > 1
            && Kind::of(bundle[0].opcode) != Kind::Inert(Inert::Bundle)
            && !bundle.iter().all(|member| member.opcode.ends_with("COPY"))
    };
    bundles.filter(is_headless).map(|bundle| &bundle[0]).collect()
}
