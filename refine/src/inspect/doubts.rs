//! What an instruction may say or do that the machine gives no meaning. The output may have one only where the input has
//! its like, or the verdict is `unknown`.

use std::cell::LazyCell;
use std::iter::repeat;

use rustc_hash::FxHashSet;
use waveproof_isa::alias::address_space::{LOCAL, PRIVATE, REGION};
use waveproof_isa::class::Bank;
use waveproof_isa::decode::{
    self, ExecWrite, Footprint, Indexed, Inert, Kind, LaneControl, Marks, MaskOp, Named, Part, SpillLanes,
};
use waveproof_isa::facts::Variable;
use waveproof_isa::liveness::RegSet;
use waveproof_machine::Program;
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand};

use super::likes::{those, unexcused};
use super::{
    absent, alu, bundles, classes, encoding, implicit, lowerings, opaque, operands, rules, shape, signatures, variants,
    waiting,
};
use crate::{Duties, Outcome, Pair, Side, Verdict, waits};

pub(super) type Doubt = (fn(&Program<'_>, &Instr) -> bool, &'static str);

/// Only later passes would be misled by these.
const FOR_LATER_PASSES: [Doubt; 13] = [
    (writes_spare_exec, "the high half of exec is written in a wave of 32"),
    (implicit::hides_def, "an instruction does not list a special register that it writes"),
    (implicit::lists_half, "an instruction lists only half of a special register that its opcode has"),
    (implicit::misplaces_flag, "the implicit operands that an opcode has do not come first"),
    (implicit::hides_old_value, "a conditional move does not list the value that it may keep"),
    (hides_use, "a use is hidden from later passes"),
    (clobbers_listed_source, "an early clobber overlaps a use, and one of them is implicit"),
    (frees_special_register, "a special register is marked renamable"),
    (gives_up_special_register, "a def of a special register is marked dead"),
    (is_loose_address, "an address that depends on its place in the code is not in a bundle"),
    (feeds_waiting_lanes, "a PHI in a loop that is no waterfall, and whose lanes take turns"),
    (lacks_whole_wave_flag, "a whole-wave register lacks the flag WWM_REG"),
    (
        |_, instr| marks(instr).next().is_some() || names_label(instr),
        "a label or a relaxation of the memory model is new",
    ),
];

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    // The operands of generic MIR are in no register yet.
    (!pair.programs[1].is_generic).then_some(())?;
    if let Some(absent) = encoding::absent_opcode(pair) {
        return Some(absent);
    }
    let grown = |find: &dyn for<'f> Fn(&Program<'f>) -> Vec<&'f Instr>, reason: &str| {
        // What the translation of an intrinsic cannot encode excuses nothing.
        let new = if pair.duties.contains(Duties::TRANSLATES) {
            find(&pair.programs[1]).pop()
        } else {
            unexcused(pair, find)
        };
        new.map(|new| Outcome::because(Verdict::Unknown, reason).at(new))
    };
    let of_instruction =
        |(applies, reason): &Doubt| grown(&|program| those(program, |it| applies(program, it)), reason);
    let for_later_passes = || {
        (FOR_LATER_PASSES.iter().chain(&variants::DOUBTS).chain(&lowerings::DOUBTS).find_map(of_instruction))
            .or_else(|| {
                grown(&lowerings::unmasked_breaks, "the condition of an SI_IF_BREAK will not be masked by exec")
            })
            .or_else(|| grown(&live_special_defs, "a def of a special register is marked dead"))
            .or_else(|| grown(&bundles::false_internals, "a use is hidden from later passes"))
            .or_else(|| {
                grown(&|program| rules::partial_headers(program), "a bundle's header lists only some of its registers")
            })
            .or_else(|| (!pair.is_generic()).then(|| implicit::objection(pair)).flatten())
    };
    // These need the input to have the same opcodes and waits.
    let of_rewrite = || {
        (opaque::unlike_the_input(pair).or_else(|| variants::objection(pair)))
            .or_else(|| waiting::objection(pair))
            .or_else(|| signatures::DOUBTS.iter().chain(&opaque::DOUBTS).chain(&alu::DOUBTS).find_map(of_instruction))
    };
    ((!pair.duties.contains(Duties::FINISHES)).then(for_later_passes).flatten())
        .or_else(|| of_instruction(&(writes_trap_register, "a register of the trap handler is written")))
        .or_else(|| encoding::DOUBTS.iter().chain(&operands::DOUBTS).chain(&classes::DOUBTS).find_map(of_instruction))
        .or_else(|| shape::FLAWS.iter().chain(&bundles::FLAWS).find_map(|(find, reason)| grown(find, reason)))
        .or_else(|| {
            let early = "the VGPRs are freed while a store to scratch memory may be in flight";
            grown(&|program| waits::early_releases(program.function, program.target), early)
        })
        .or_else(|| shape::objection(pair))
        .or_else(|| unknown_register(pair))
        .or_else(|| absent::objection(pair))
        .or_else(|| (!pair.is_generic()).then(of_rewrite).flatten())
        .or_else(|| other_relocation(pair))
}

/// Liveness skips a `debug-use`, and takes an `undef` one to depend on nothing. A copy of that is dropped, and a pass may
/// fold any instruction to a copy.
fn hides_use(program: &Program<'_>, instr: &Instr) -> bool {
    // Turning the index mode on keeps a part of M0, which LLVM takes for undefined.
    let is_needed = |used: &RegOperand| {
        is_untracked(program, instr, used) && Kind::of(instr.opcode) != Kind::Indexed(Indexed::ModeOn)
    };
    let is_hidden =
        |used: &RegOperand| used.flags.contains(RegFlags::DEBUG_USE) || (used.is_undef() && is_needed(used));
    instr.regs().any(is_hidden) && Kind::of(instr.opcode) != Kind::Inert(Inert::Debug)
}

/// A tuple around a result is listed only for its other parts.
fn clobbers_listed_source(program: &Program<'_>, instr: &Instr) -> bool {
    let part = |operand| Part::of(operand, program.function);
    instr.regs().filter(|def| def.flags.contains(RegFlags::EARLY_CLOBBER)).any(|def| {
        let is_around = |used: &RegOperand| used.is_implicit() && !used.is_virtual() && used.reg != def.reg;
        let mut uses = instr.regs().filter(|used| !used.is_def() && !used.is_undef() && used.tied_def.is_none());
        uses.any(|used| {
            (def.is_implicit() || (used.is_implicit() && !is_around(used)))
                && part(used).zip(part(def)).is_some_and(|(used, def)| used.overlaps(def))
        })
    })
}

pub(super) fn is_special(operand: &RegOperand) -> bool {
    use RegFile::*;
    matches!(operand.reg, Reg::Phys(PhysReg { file: Exec | M0 | Mode | FlatScratch, .. }))
}

/// Whether later passes may believe a flag of `operand` that the machine ignores. That goes for special registers and those
/// that locate the stack, and in a copy for any reserved one.
fn is_untracked(program: &Program<'_>, instr: &Instr, operand: &RegOperand) -> bool {
    let (Reg::Phys(own), frame) = (operand.reg, &program.frame) else { return false };
    let of_stack = [Some(frame.stack_register), Some(frame.frame_register), frame.descriptor];
    let is_it = |reg: Reg| matches!(reg, Reg::Phys(reg) if reg.overlaps(own) && program.reserved.meets(reg.into()));
    let kind = Kind::of(instr.opcode);
    let is_copy = kind.is_move() || kind == Kind::Lanes(LaneControl::CopyAll) || Marks::TERMINATOR.on(instr);
    is_special(operand) || of_stack.into_iter().flatten().any(is_it) || (is_copy && is_it(operand.reg))
}

fn frees_special_register(program: &Program<'_>, instr: &Instr) -> bool {
    let is_fixed = |operand: &RegOperand| match operand.reg {
        Reg::Phys(reg) if super::budget::is_above_request(program.function, program.target, reg) => true,
        Reg::Phys(reg) => {
            program.reserved.meets(reg.into()) && (program.function.info.is_some() || reg.file != RegFile::Sgpr)
        }
        reg => matches!(reg, Reg::Named(_)),
    };
    instr.regs().any(|operand| operand.flags.contains(RegFlags::RENAMABLE) && is_fixed(operand))
}

/// No pass works out the liveness of these, but one that sinks or hoists code believes the flag.
fn gives_up_special_register(program: &Program<'_>, instr: &Instr) -> bool {
    // On a pseudo-instruction, LLVM marks an implicit def so as a matter of course.
    let is_real = || bundles::is_header(instr) || waveproof_isa::table::lookup(instr.opcode, program.target).is_some();
    // Any other physical register that it defines keeps it in its place.
    let is_pinned =
        instr.regs().any(|def| def.is_def() && matches!(def.reg, Reg::Phys(_)) && !def.flags.contains(RegFlags::DEAD));
    !is_pinned
        && instr.regs().any(|def| {
            def.flags.contains(RegFlags::DEAD) && is_untracked(program, instr, def) && (!def.is_implicit() || is_real())
        })
}

/// Those whose flag is also false, or may be. One of the input that is overwritten at once does not excuse them.
fn live_special_defs<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let gives_up = |instr: &Instr| gives_up_special_register(program, instr);
    let mut found = Vec::new();
    for block in program.function.blocks.iter().filter(|block| block.instrs.iter().any(gives_up)) {
        let mut overwritten = RegSet::default();
        for instr in block.instrs.iter().rev() {
            let Footprint { reads, writes } = Footprint::listed(instr, program.function);
            found.extend((gives_up(instr) && !writes.iter().all(|part| overwritten.contains(*part))).then_some(instr));
            writes.into_iter().for_each(|part| overwritten.insert(part));
            reads.into_iter().for_each(|part| overwritten.remove(part));
        }
    }
    found
}

/// Only a bundle keeps later passes from putting code between `S_GETPC_B64` and its adds.
fn is_loose_address(_: &Program<'_>, instr: &Instr) -> bool {
    let is_relative = |operand: &Operand| matches!(operand, Operand::Address(text) if text.contains("rel32"));
    !instr.in_bundle && instr.opcode.starts_with("S_ADD") && instr.operands.iter().any(is_relative)
}

/// A ballot of 64 bits, also a caller's or a callee's, takes it for 0.
fn writes_spare_exec(program: &Program<'_>, instr: &Instr) -> bool {
    let spare = PhysReg::tuple(RegFile::Exec, 1, 1);
    let is_real = |def: &RegOperand| def.is_def() && (!def.is_implicit() || instr.opcode.ends_with("EXEC_B64"));
    program.target.wave_size() == 32
        && instr.regs().any(|def| is_real(def) && matches!(def.reg, Reg::Phys(reg) if reg.overlaps(spare)))
}

fn writes_trap_register(_: &Program<'_>, instr: &Instr) -> bool {
    instr.regs().any(|def| def.is_def() && matches!(def.reg, Reg::Phys(PhysReg { file: RegFile::Ttmp, .. })))
}

/// What a register such as `$xnack_mask` steers is not known. The placeholders of the stack registers steer nothing.
fn unknown_register(pair: &Pair<'_>) -> Option<Outcome> {
    let is_unknown = |def: &RegOperand| def.is_def() && matches!(def.reg, Reg::Named(name) if !name.ends_with("_reg"));
    // A trap writes its return address to the first trap temporaries.
    let traps = LazyCell::new(|| pair.function(Side::After).instrs().any(|instr| Marks::TRAP.on(instr)));
    let is_trapped = |own: &RegOperand| {
        matches!(own.reg, Reg::Phys(reg) if reg.overlaps(PhysReg::tuple(RegFile::Ttmp, 0, 2))) && *traps
    };
    let writers =
        |side| pair.function(side).instrs().filter(|instr| instr.regs().any(|it| is_unknown(it) || is_trapped(it)));
    let writer = writers(Side::After).chain(writers(Side::Before)).next()?;
    (!pair.function(Side::Before).same_instructions(pair.function(Side::After)))
        .then(|| Outcome::because(Verdict::Unknown, "a write of a register that is not modelled").at(writer))
}

/// Each kind of relocation reaches other addresses, and the machine gives them all the whole one.
fn other_relocation(pair: &Pair<'_>) -> Option<Outcome> {
    let references = |side| {
        let computes = |instr: &&Instr| matches!(Kind::of(instr.opcode), Kind::Other(_) | Kind::SymbolAddress);
        let operands = pair.function(side).instrs().filter(computes).flat_map(|it| it.operands.iter().zip(repeat(it)));
        operands.filter_map(|(operand, instr)| {
            let Operand::Address(text) = operand else { return None };
            let (flags, rest) = text.split_at(text.find(['@', '&'])?);
            Some((flags.trim(), rest.split(' ').next()?, instr))
        })
    };
    let given = FxHashSet::from_iter(references(Side::Before).map(|(flags, name, _)| (flags, name)));
    // PAL and Mesa link all code together. Elsewhere only the GOT follows a symbol that the loader replaces.
    let is_dynamic = !["amdpal", "mesa3d"].iter().any(|system| pair.target.mtriple().contains(system));
    let needs_got = |name: &str| {
        let Some(module) = pair.programs[0].module.filter(|_| pair.is_generic() && is_dynamic) else { return false };
        let is_global = |it: &Variable| !matches!(it.address_space, LOCAL | REGION | PRIVATE);
        module.linkage().is_preemptible(name) && module.variable(name).is_none_or(is_global)
    };
    let is_new = |&(flags, name, _): &(&str, &str, _)| {
        let is_direct = flags.contains("amdgpu-rel") || flags.contains("amdgpu-abs");
        !given.contains(&(flags, name))
            && (given.iter().any(|(_, known)| *known == name) || (is_direct && needs_got(name)))
    };
    let (.., instr) = references(Side::After).find(is_new)?;
    Some(Outcome::because(Verdict::Unknown, "a symbol is reached by another relocation").at(instr))
}

/// The machine copies into a PHI before the terminators, so the lanes that those turn on get nothing. Once the copy is
/// coalesced they may.
fn feeds_waiting_lanes(program: &Program<'_>, phi: &Instr) -> bool {
    let takes_turns = |from: usize| {
        let mut terminators = program.function.blocks[from].instrs.iter().filter(|instr| decode::is_terminator(instr));
        terminators.any(|instr| ExecWrite::of(instr).is_some_and(|write| write.op == MaskOp::Xor))
            && terminators.flat_map(decode::branch_targets).filter_map(|id| program.graph.index_of(id)).any(|head| {
                let holds_it = program.function.blocks[head].instrs.iter().any(|own| std::ptr::eq(own, phi));
                holds_it && head <= from && !program.waterfalls.contains(&head)
            })
    };
    let is_fed = |pair: &[Operand]| match pair {
        [source, Operand::Block(from)] => {
            phi.regs().skip(1).any(|other| Some(other) != source.as_reg())
                && program.graph.index_of(*from).is_some_and(takes_turns)
        }
        _ => false,
    };
    decode::is_phi(phi)
        && phi.regs().next().is_some_and(|def| matches!(program.bank(def), Some(Bank::Vector(_))))
        && phi.operands[1..].chunks(2).any(is_fed)
}

/// Without it the allocator copies and spills only the active lanes. Releases before 20 do not print it.
fn lacks_whole_wave_flag(program: &Program<'_>, instr: &Instr) -> bool {
    let is_whole_wave = Named::SpillToLane.is(instr)
        || matches!(
            Kind::of(instr.opcode),
            Kind::Lanes(LaneControl::CopyAll) | Kind::Spill { lanes: SpillLanes::All, .. }
        );
    let lacks = |own: &RegOperand| own.is_virtual() && !has_whole_wave_flag(program.function, own.reg);
    is_whole_wave && instr.regs().next().is_some_and(lacks) && program.target.release().is_none_or(|it| it >= 20)
}

pub(super) fn has_whole_wave_flag(function: &Function, reg: Reg) -> bool {
    let info = if let Reg::Virt(reg) = reg { function.vregs.get(&reg) } else { None };
    info.is_some_and(|info| info.other_keys.iter().any(|(key, value)| *key == "flags" && value.contains("WWM_REG")))
}

fn names_label(instr: &Instr) -> bool {
    instr
        .operands
        .iter()
        .any(|operand| matches!(operand, Operand::Address(text) | Operand::Other(text) if text.contains("<mcsymbol")))
}

/// The entries behind the operands that are more than debug information.
pub(crate) fn marks(instr: &Instr) -> impl Iterator<Item = &str> {
    let words = instr.trailer.iter().flat_map(|trailer| trailer.split(',').map(str::trim));
    const KINDS: [&str; 7] = [
        "mmra",
        "pre-instr-symbol",
        "post-instr-symbol",
        "pcsections",
        "heap-alloc-marker",
        "cfi-type",
        "deactivation-symbol",
    ];
    words.filter(|word| word.split(' ').next().is_some_and(|kind| KINDS.contains(&kind)))
}
