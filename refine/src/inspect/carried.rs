//! Fixed registers that hold a value in SSA form. `livevars` takes one that may be allocated to die with its block, and
//! the passes that lower what selection leaves split blocks and write SCC and VCC without a look.

use waveproof_isa::class::Bank;
use waveproof_isa::decode::{self, Family, Indexed, Kind, LaneControl, Marks, Named, Part};
use waveproof_isa::lapses::listed_liveins;
use waveproof_isa::liveness::RegSet;
use waveproof_isa::table;
use waveproof_machine::Program;
use waveproof_mir::{Block, Instr, PhysReg};

use super::leftovers::{has_vectors_as_scalars, is_in_ssa};
use super::newcomers::is_expanded_with_selection;
use crate::{Pair, layout};

/// What a later pass may make of an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expansion {
    /// Arithmetic that writes SCC or VCC.
    Flags,
    /// A loop or a branch.
    Blocks,
}

/// With `may_move`, `si-fix-sgpr-copies` has yet to give some users of scalars a vector instead.
fn expansion(program: &Program<'_>, instr: &Instr, may_move: bool) -> Option<Expansion> {
    let has = |bank| instr.regs().any(|reg| reg.is_virtual() && program.bank(reg) == Some(bank));
    let (kind, form) = (Kind::of(instr.opcode), table::lookup(instr.opcode, program.target));
    let is_split = match kind {
        _ if instr.in_bundle || kind == Kind::Phi => return None,
        Kind::Indexed(Indexed::Extract | Indexed::Insert) => true,
        Kind::Lanes(LaneControl::KillIf | LaneControl::KillUnlessCompare) => !decode::is_terminator(instr),
        _ if Marks::BUFFER.on(instr) || Family::Image.has(instr) => may_move && has(Bank::Scalar),
        _ => Marks::TRAP.on(instr) || Named::GlobalWaveSync.is(instr) || instr.opcode.starts_with("WAVE_REDUCE_"),
    };
    let may_become_vector = may_move && form.is_some() && Family::Scalar.has(instr) && has(Bank::Scalar);
    let writes_flags = may_become_vector || has(Bank::LaneBit) || form.is_some_and(is_expanded_with_selection);
    if is_split { Some(Expansion::Blocks) } else { writes_flags.then_some(Expansion::Flags) }
}

/// The def of one that is newly live into a later block, or across such an instruction.
pub(super) fn first_new<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let [before, after] = &pair.programs;
    // Older releases do not say when SSA form ends, and the allocator may leave registers with one def each.
    let is_stated = pair.target.release().is_none_or(|release| release >= 20);
    (after.function.has_virtual_registers() && (is_stated || after.function.instrs().any(decode::is_phi)))
        .then_some(())?;
    let may_move = has_vectors_as_scalars(after);
    let expands =
        |program: &Program<'_>, code: &Block| code.instrs.iter().any(|it| expansion(program, it, may_move).is_some());
    (after.function.blocks.len() > 1 || after.function.blocks.iter().any(|block| expands(after, block)))
        .then_some(())?;
    let carried = |program: &Program<'_>| {
        let mut all = RegSet::default();
        for at in program.graph.reverse_postorder().into_iter().skip(1) {
            all.extend(&program.liveness.live_in[at]);
            all.extend(&listed_liveins(&program.function.blocks[at], program.function));
        }
        all.remove(PhysReg::SCC.into());
        if program.function.blocks.iter().any(|block| expands(program, block)) {
            program.liveness.walk_back(program.function, |instr, footprint, live| {
                let Some(expansion) = expansion(program, instr, may_move) else { return };
                let mut across = live.clone();
                footprint.writes.iter().for_each(|part| across.remove(*part));
                match expansion {
                    Expansion::Blocks => all.extend(&across),
                    Expansion::Flags => {
                        let flags = [PhysReg::SCC, PhysReg::VCC].map(Part::from).into_iter();
                        flags.filter(|flag| across.meets(*flag)).for_each(|flag| all.insert(flag));
                    }
                }
            });
        }
        all
    };
    let is_tracked = |reg: &PhysReg| !after.reserved.meets((*reg).into());
    let new =
        Some(Vec::from_iter(carried(after).dwords().into_iter().filter(is_tracked))).filter(|new| !new.is_empty())?;
    let given = carried(before);
    let reg = new.into_iter().find(|reg| !given.meets((*reg).into())).filter(|_| is_in_ssa(after.function))?;
    after.function.instrs().find(|instr| layout::writes(instr, reg.into())).or(after.function.instrs().next())
}
