//! Holds each doubtful instruction of the output against its like in the input, so that a pass cannot make up for a
//! new one by removing another.
//!
//! Two instructions are alike if they have one operation and the same explicit operands. While the input has virtual
//! registers, a register goes by its bank and size. Where both functions have equally many of a form, they are paired
//! in order.

use std::hash::Hash;
use std::mem::{Discriminant, discriminant};

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::class::Bank;
use waveproof_isa::decode::Part;
use waveproof_machine::Program;
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile};

use crate::{Pair, Side};

#[derive(PartialEq, Eq, Hash)]
enum Shape {
    Named(Reg),
    Any { is_vector: bool, halves: Option<u16> },
    Constant(i64),
    Other(Discriminant<Operand>),
}

fn form(program: &Program<'_>, instr: &Instr, has_names: bool) -> (&'static str, Vec<Shape>) {
    use RegFile::{Agpr, Sgpr, Vcc, Vgpr};
    let shape = |operand: &Operand| match operand {
        Operand::Reg(reg) => match reg.reg {
            Reg::Virt(_) | Reg::Phys(PhysReg { file: Sgpr | Vcc | Vgpr | Agpr, .. }) if !has_names => Shape::Any {
                is_vector: matches!(program.bank(reg), Some(Bank::Vector(_))),
                halves: Part::of(reg, program.function).map(|part| part.span.len),
            },
            name => Shape::Named(name),
        },
        Operand::Imm(value) => Shape::Constant(*value),
        other => Shape::Other(discriminant(other)),
    };
    let operation = ["_exact", "_ec", "_term"].into_iter().fold(instr.opcode.as_str(), str::trim_end_matches);
    (operation, instr.explicit().iter().map(shape).collect())
}

/// How many instructions of a form a function has, and how many of those are doubtful.
#[derive(Clone, Copy)]
struct Tally {
    all: usize,
    doubtful: usize,
}

/// The first of the output's `doubtful` whose like is not so. `is_excused` judges a form that cannot be paired.
fn first_without_like<'f>(
    pair: &Pair<'f>,
    doubtful: [Vec<&'f Instr>; 2],
    is_excused: fn([Tally; 2]) -> bool,
) -> Option<&'f Instr> {
    let has_names = !pair.function(Side::Before).has_virtual_registers();
    let mut forms = FxHashMap::<_, [Vec<(&Instr, bool)>; 2]>::default();
    for (side, program) in pair.programs.iter().enumerate() {
        let found = FxHashSet::from_iter(doubtful[side].iter().map(|instr| std::ptr::from_ref(*instr)));
        for instr in program.function.instrs() {
            let is_found = found.contains(&std::ptr::from_ref(instr));
            forms.entry(form(program, instr, has_names)).or_default()[side].push((instr, is_found));
        }
    }
    let first_of_form = |[old, new]: &[Vec<(&'f Instr, bool)>; 2]| {
        let tally = |all: &Vec<(_, bool)>| Tally { all: all.len(), doubtful: all.iter().filter(|it| it.1).count() };
        let are_excused = is_excused([old, new].map(tally));
        let has_like = |rank: usize| if old.len() == new.len() { old[rank].1 } else { are_excused };
        new.iter().enumerate().find_map(|(rank, &(instr, is_found))| (is_found && !has_like(rank)).then_some(instr))
    };
    forms.values().filter_map(first_of_form).min_by_key(|instr| instr.line)
}

/// An instruction that `find` gives for the output, and whose like it does not give for the input.
pub(super) fn unexcused<'f>(pair: &Pair<'f>, find: impl Fn(&Program<'f>) -> Vec<&'f Instr>) -> Option<&'f Instr> {
    let new = Some(find(&pair.programs[1])).filter(|new| !new.is_empty())?;
    let old = find(&pair.programs[0]);
    // Selection gives each instruction another opcode, so only their numbers can be compared.
    if old.is_empty() || pair.is_generic() {
        return new.get(old.len()).copied();
    }
    first_without_like(pair, [old, new], |[old, new]| old.doubtful == old.all && new.doubtful <= old.doubtful)
}

/// An instruction without a mark, if its family has fewer with it in the output and more without. `mark` gives the
/// family of an instruction, and whether it has the mark.
pub(super) fn outnumbered<'f, K: Eq + Hash>(
    pair: &Pair<'f>,
    mark: impl Fn(&Program<'f>, &Instr) -> Option<(K, bool)>,
) -> Option<&'f Instr> {
    let mut gains = FxHashMap::<K, [i64; 2]>::default();
    for (program, step) in pair.programs.iter().zip([-1, 1]) {
        for (key, has) in program.function.instrs().filter_map(|instr| mark(program, instr)) {
            gains.entry(key).or_default()[usize::from(has)] += step;
        }
    }
    let is_lost = |(key, has): (K, bool)| !has && gains[&key][0] > 0 && gains[&key][1] < 0;
    pair.function(Side::After).instrs().find(|instr| mark(&pair.programs[1], instr).is_some_and(is_lost))
}

/// The same, or one whose like has the mark. This is for marks that a pass need not give to new instructions.
pub(super) fn unmarked<'f, K: Eq + Hash>(
    pair: &Pair<'f>,
    mark: impl Fn(&Program<'f>, &Instr) -> Option<(K, bool)>,
) -> Option<&'f Instr> {
    let with = |program: &Program<'f>, has| those(program, |instr| mark(program, instr).is_some_and(|it| it.1 == has));
    let [before, after] = &pair.programs;
    let bare = Some(with(after, false)).filter(|bare| !bare.is_empty() && !with(before, true).is_empty())?;
    let is_excused =
        |[old, new]: [Tally; 2]| new.doubtful <= old.doubtful || new.all - new.doubtful >= old.all - old.doubtful;
    first_without_like(pair, [with(before, false), bare], is_excused).or_else(|| outnumbered(pair, &mark))
}

/// The instructions of `program` that `applies` to.
pub(super) fn those<'f>(program: &Program<'f>, applies: impl Fn(&Instr) -> bool) -> Vec<&'f Instr> {
    program.function.instrs().filter(|instr| applies(instr)).collect()
}
