//! Implicit operands. The machine reads those that it needs; the hardware finds its registers by name, and later passes
//! know of no others.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use waveproof_isa::class::Bank;
use waveproof_isa::decode::{self, Footprint, Inert, Kind, Part, Storage};
use waveproof_isa::table::{self, Form, Traits};
use waveproof_machine::Program;
use waveproof_mir::{Instr, Reg, RegFile, RegFlags, RegOperand, Symbol};

use super::likes::unmarked;
use crate::{Outcome, Pair, Side, Verdict};

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let doubt = |reason| move |instr| Outcome::because(Verdict::Unknown, reason).at(instr);
    let changes_lanes = || pair.function(Side::After).instrs().any(decode::writes_exec);
    (other_fixed_registers(pair).map(doubt("an instruction lists other special registers than its opcode may fix")))
        .or_else(|| lost_exec(pair).filter(|_| changes_lanes()).map(doubt("a vector copy no longer lists exec")))
        .or_else(|| {
            lost_kept_lanes(pair)
                .filter(|_| changes_lanes())
                .map(doubt("a vector write no longer says that it keeps the other lanes"))
        })
        .or_else(|| super::shadows::objection(pair, changes_lanes()))
}

/// A special register, and whether it is a def.
type Fixed = (RegFile, bool);

fn fixed_registers(instr: &Instr) -> SmallVec<[Fixed; 4]> {
    let fixed = |operand: &RegOperand| {
        let Reg::Phys(reg) = operand.reg else { return None };
        let is_numbered = matches!(reg.file, RegFile::Vgpr | RegFile::Agpr | RegFile::Sgpr | RegFile::Ttmp);
        (!is_numbered).then_some((reg.file, operand.is_def()))
    };
    instr.regs().filter(|operand| operand.is_implicit()).filter_map(fixed).collect()
}

/// Outside the ALU table, what all instructions of the input with one opcode list is taken to belong to that opcode.
/// Any other has to be one that some of them list, one around an explicit operand, or a use of exec or the mode.
fn other_fixed_registers<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let mut given = FxHashMap::<Symbol, [SmallVec<[Fixed; 4]>; 2]>::default();
    for instr in pair.function(Side::Before).instrs() {
        let own = fixed_registers(instr);
        let [all, some] = given.entry(instr.opcode).or_insert_with(|| [own.clone(), SmallVec::new()]);
        all.retain(|reg| own.contains(reg));
        own.into_iter().for_each(|reg| some.extend((!some.contains(&reg)).then_some(reg)));
    }
    let differs = |instr: &&Instr| {
        let (kind, form) = (Kind::of(instr.opcode), table::lookup(instr.opcode, pair.target));
        let (own, given) = (fixed_registers(instr), given.get(&instr.opcode));
        let is_known = |fixed @ &(file, is_def): &Fixed| {
            let of_form = |form: &Form| {
                (if is_def { &form.implicit_defs[..] } else { &form.implicit_uses }).iter().any(|it| it.file == file)
            };
            let is_part =
                |own: &RegOperand| !own.is_implicit() && matches!(own.reg, Reg::Phys(reg) if reg.file == file);
            matches!(fixed, (RegFile::Exec | RegFile::Mode, false))
                || instr.regs().any(is_part)
                || given.is_some_and(|[_, some]| some.contains(fixed))
                || form.map_or(given.is_none() && !kind.is_move(), of_form)
        };
        match kind {
            Kind::Inert(inert) if inert != Inert::CallFrame => false,
            Kind::Kill | Kind::ImplicitDef | Kind::Nop | Kind::Exit(_) | Kind::Call | Kind::InlineAsm => false,
            // Layout turns an add into a copy, and leaves it its def.
            _ if kind.is_move() => !own.iter().all(|fixed| *fixed == (RegFile::Scc, true) || is_known(fixed)),
            _ if !own.iter().all(is_known) => true,
            _ => form.is_none() && given.is_some_and(|[all, _]| !all.iter().all(|fixed| own.contains(fixed))),
        }
    };
    pair.function(Side::After).instrs().find(differs)
}

/// Passes find the flag that an opcode defines, and the condition of a branch, right behind the explicit operands.
pub(super) fn misplaces_flag(program: &Program<'_>, instr: &Instr) -> bool {
    let kind = Kind::of(instr.opcode);
    let (own, are_defs) = match table::lookup(instr.opcode, program.target) {
        Some(form) => (form.implicit_defs.iter().map(|reg| reg.file).collect(), true),
        None if matches!(kind, Kind::Branch(_)) => {
            (decode::implicit_use(kind, program.target).map(|reg| reg.file).into_iter().collect(), false)
        }
        None => (SmallVec::<[RegFile; 2]>::from_slice(decode::implicit_defs(kind)), true),
    };
    let listed = || instr.regs().filter(|operand| operand.is_implicit());
    let is_own = |(first, file): (&RegOperand, &RegFile)| {
        let is_live =
            |other: &RegOperand| other.is_def() && other.reg == first.reg && !other.flags.contains(RegFlags::DEAD);
        first.is_def() == are_defs
            && matches!(first.reg, Reg::Phys(reg) if reg.file == *file)
            && (is_live(first) || !are_defs || !listed().any(is_live))
    };
    !listed().zip(&own).all(is_own)
}

/// A def that an opcode always makes, even where the input has no such instruction.
pub(super) fn hides_def(_: &Program<'_>, instr: &Instr) -> bool {
    decode::implicit_defs(Kind::of(instr.opcode))
        .iter()
        .any(|&file| !instr.regs().any(|def| def.is_def() && matches!(def.reg, Reg::Phys(reg) if reg.file == file)))
}

/// `llc` reads no such text, even where the other half does not count.
pub(super) fn lists_half(program: &Program<'_>, instr: &Instr) -> bool {
    let lists = |file, len, is_def| {
        let mut listed = instr.regs().filter(|it| it.is_implicit() && it.is_def() == is_def);
        listed.any(|it| matches!(it.reg, Reg::Phys(reg) if reg.file == file && reg.span.len == len))
    };
    let is_halved = |file| [false, true].into_iter().any(|is_def| lists(file, 2, is_def) && !lists(file, 4, is_def));
    match Kind::of(instr.opcode) {
        // Their opcodes have no implicit operands.
        Kind::Inert(_) | Kind::InlineAsm | Kind::Nop | Kind::Exit(_) => false,
        _ if is_halved(RegFile::FlatScratch) => true,
        Kind::Structured(_) => is_halved(RegFile::Exec),
        _ => is_halved(RegFile::Exec) && super::rules::lacks_implicit_operand(program, instr, |whole| whole),
    }
}

/// To LLVM, `S_CMOV_B32` always writes its result, so the def before it is dead, and a virtual one may move.
pub(super) fn hides_old_value(program: &Program<'_>, instr: &Instr) -> bool {
    let form = table::lookup(instr.opcode, program.target);
    form.is_some_and(|form| form.is(Traits::READS_DST) && !form.is(Traits::VECTOR)) && {
        let Footprint { reads, writes } = Footprint::listed(instr, program.function);
        let is_kept = |result: &Part| program.reserved.contains(*result) || reads.iter().any(|it| it.contains(*result));
        !writes.first().is_some_and(|result| matches!(result.storage, Storage::File(_)) && is_kept(result))
    }
}

pub(super) fn vector_result<'i>(program: &Program<'_>, instr: &'i Instr) -> Option<&'i RegOperand> {
    instr.regs().next().filter(|def| def.is_def() && matches!(program.bank(def), Some(Bank::Vector(_))))
}

/// After allocation, only that operand keeps a copy from sinking past a write of exec.
fn lost_exec<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    (!pair.function(Side::Before).has_virtual_registers()).then_some(())?;
    unmarked(pair, |program, instr| {
        let is_exec = |used: &RegOperand| matches!(used.reg, Reg::Phys(reg) if reg.file == RegFile::Exec);
        let lists_exec = instr.regs().any(|used| used.is_implicit() && is_exec(used));
        let def = vector_result(program, instr).filter(|_| lists_exec || Kind::of(instr.opcode) == Kind::Copy)?;
        Some((def.reg, lists_exec))
    })
}

/// To liveness a write kills all lanes, unless the instruction also lists the register as a use.
fn lost_kept_lanes<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    unmarked(pair, |program, instr| {
        let def = vector_result(program, instr)?;
        let part = Part::of(def, program.function)?;
        let keeps = |used: &RegOperand| {
            used.is_implicit()
                && !used.is_def()
                && !used.is_undef()
                && used.tied_def.is_none()
                && Part::of(used, program.function).is_some_and(|own| own.overlaps(part))
        };
        // Virtual registers are numbered anew, so their opcode stands for them.
        let key = if def.is_virtual() { Err(instr.opcode) } else { Ok(def.reg) };
        Some((key, instr.regs().any(keeps)))
    })
}
