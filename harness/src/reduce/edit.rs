//! The ways to make a function smaller. An edit may give nonsense: the reducer keeps only those that are valid and
//! still fail.

use waveproof_isa::class::Bank;
use waveproof_isa::decode::{Kind, is_phi};
use waveproof_isa::flow::Graph;
use waveproof_isa::target::Target;
use waveproof_mir::{
    Function, Instr, InstrFlags, MemBase, ModeInfo, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand, StackRef,
    SubReg,
};

use crate::surgery::blocks::{self, is_branch, is_exit, is_observer};
use crate::surgery::inputs::{class, is_input, part_class};
use crate::surgery::operands::reads;
use crate::surgery::operands::{is_field, is_number, plain_value, preserves};
use crate::surgery::repair::{drop_unused_liveins, sweep};

/// Names an instruction across edits. The reducer keeps it in `Instr::line`.
pub(super) type Id = u32;

/// Edits are tried in stages, so that the many fine ones only meet a function that is already short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// Keeps one result and what it depends on. These edits exclude each other.
    Slice,
    Structure,
    Operands,
    /// Makes the code shorter but less like what a compiler sees, so it is only for functions that stay long.
    Squeeze,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Edit {
    KeepOnly(Id, RegOperand),
    /// Exits after the instruction, observing its results.
    Cut(Id),
    Sweep,
    /// What the instruction defined becomes an input.
    Remove(Id),
    /// The readers of the instruction's result read its operand at this index instead.
    Forward(Id, usize),
    DropImplicit(Id, RegOperand),
    Straighten {
        from: usize,
        to: usize,
    },
    MergeNext(usize),
    SetImm(Id, usize, i64),
    /// Clears SDWA's `dst_unused`, which is at this index, and drops the operand that it preserved.
    StopPreserving(Id, usize),
    /// Reads a whole new input where the operand read a subregister.
    Narrow(Id, usize),
    DropFlag(Id, InstrFlags),
    DropHints(Id),
    DropLiveins,
    DropStackObject(StackRef),
    /// Resets one group of the float mode's flags.
    DefaultMode(ModeFlag),
    /// The readers of the first input read the second.
    ShareInput(Id, Id),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum ModeFlag {
    Ieee,
    Dx10Clamp,
    Denormals,
}

const HINTS: RegFlags = RegFlags::KILLED.union(RegFlags::RENAMABLE);

pub(super) fn list(function: &Function, target: &Target, stage: Stage) -> Vec<Edit> {
    let mut edits = Vec::new();
    for instr in function.instrs() {
        let id = instr.line;
        let sources =
            || (0..instr.explicit().len()).filter(|at| instr.operands[*at].as_reg().is_some_and(|reg| !reg.is_def()));
        match stage {
            Stage::Slice if is_observer(instr) => edits.extend(droppable(instr).map(|reg| Edit::KeepOnly(id, *reg))),
            Stage::Slice if !is_input(instr) && !is_branch(instr) => edits.push(Edit::Cut(id)),
            Stage::Slice => {}
            Stage::Structure => {
                edits.extend(droppable(instr).map(|reg| Edit::DropImplicit(id, *reg)));
                if !is_exit(instr) && !is_branch(instr) {
                    edits.push(Edit::Remove(id));
                }
                if !is_input(instr) && !is_phi(instr) && !is_branch(instr) {
                    edits.extend(sources().map(|at| Edit::Forward(id, at)));
                }
            }
            Stage::Operands => {
                for (at, value) in instr.operands.iter().enumerate().filter_map(|(at, op)| Some((at, op.as_imm()?))) {
                    edits.extend(preserves(instr, at, target).then_some(Edit::StopPreserving(id, at)));
                    let plain = plain_value(instr, at, target);
                    let values = if is_field(instr, at, target) {
                        let odd = Some(value ^ plain).filter(|odd| (1..32).contains(odd) && plain % 8 == 0);
                        let bits = (0..5)
                            .map(|bit| 1 << bit)
                            .filter(|bit| odd.is_some_and(|odd| odd & bit != 0 && odd != *bit));
                        bits.map(|bit| value ^ bit).chain([plain]).collect()
                    } else if is_number(instr, at, target) {
                        vec![0, 1, 1000]
                    } else {
                        Vec::new()
                    };
                    let simpler = values.into_iter().filter(|new| oddness(*new, plain) < oddness(value, plain));
                    edits.extend(simpler.map(|new| Edit::SetImm(id, at, new)));
                }
                edits.extend(sources().map(|at| Edit::Narrow(id, at)));
                edits.extend(instr.flags.iter().map(|flag| Edit::DropFlag(id, flag)));
                edits.push(Edit::DropHints(id));
            }
            Stage::Squeeze if is_input(instr) => {
                edits.push(Edit::Forward(id, 1));
                let earlier = function.instrs().take_while(|other| other.line != id).filter(|other| is_input(other));
                edits.extend(earlier.map(|other| Edit::ShareInput(id, other.line)));
            }
            Stage::Squeeze => {}
        }
    }
    match stage {
        Stage::Slice | Stage::Squeeze => {}
        Stage::Structure => {
            edits.push(Edit::Sweep);
            for (from, next) in Graph::of(function).successors.into_iter().enumerate() {
                match next.as_slice() {
                    [] => {}
                    [_] => edits.push(Edit::MergeNext(from)),
                    _ => edits.extend(next.into_iter().map(|to| Edit::Straighten { from, to })),
                }
            }
        }
        Stage::Operands => {
            edits.push(Edit::DropLiveins);
            edits.extend([ModeFlag::Ieee, ModeFlag::Dx10Clamp, ModeFlag::Denormals].map(Edit::DefaultMode));
            edits.extend(function.stack.iter().map(|object| Edit::DropStackObject(object.id)));
        }
    }
    edits
}

/// How far an immediate is from the plain value of its operand. 1000 stands for any literal.
pub(super) fn oddness(value: i64, plain: i64) -> u32 {
    match value ^ plain {
        0 => 0,
        1 => 1,
        odd @ 2..16 => 1 + odd.count_ones(),
        _ if (-16..=64).contains(&value) => 6,
        _ if value == 1000 => 7,
        _ => 8,
    }
}

/// Observations, and the implicit operands that no opcode demands.
fn droppable(instr: &Instr) -> impl Iterator<Item = &RegOperand> {
    instr.regs().filter(move |operand| {
        let is_special =
            matches!(operand.reg, Reg::Phys(reg) if !matches!(reg.file, RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr));
        operand.is_implicit() && operand.tied_def.is_none() && (is_observer(instr) || !is_special)
    })
}

fn locate(function: &Function, id: Id) -> Option<(usize, usize)> {
    let mut blocks = function.blocks.iter().enumerate();
    blocks.find_map(|(block, found)| Some((block, found.instrs.iter().position(|instr| instr.line == id)?)))
}

fn find(function: &mut Function, id: Id) -> Option<&mut Instr> {
    function.blocks.iter_mut().flat_map(|block| &mut block.instrs).find(|instr| instr.line == id)
}

fn is_same(operand: &Operand, wanted: &RegOperand) -> bool {
    let key = |reg: &RegOperand| (reg.reg, reg.sub, reg.is_implicit(), reg.is_def());
    operand.as_reg().is_some_and(|reg| key(reg) == key(wanted))
}

impl Edit {
    /// `None`, with the function as it was, where the edit does not apply.
    pub(super) fn apply(self, function: &mut Function) -> Option<()> {
        match self {
            Edit::KeepOnly(id, kept) => {
                drop_observations(function);
                find(function, id)?.operands.push(Operand::Reg(kept));
                sweep(function);
            }
            Edit::Cut(id) => cut(function, id)?,
            Edit::Sweep => sweep(function),
            Edit::Remove(id) => {
                let (block, at) = locate(function, id)?;
                let instrs = &mut function.blocks[block].instrs;
                // The head of a bundle takes its contents along.
                let inside = instrs[at + 1..].iter().take_while(|next| next.in_bundle && !instrs[at].in_bundle).count();
                instrs.drain(at..=at + inside);
            }
            Edit::Forward(id, at) => {
                let source = *find(function, id)?.operands.get(at)?.as_reg()?;
                forward(function, id, source)?;
            }
            Edit::ShareInput(id, other) => {
                let source = *find(function, other)?.regs().next()?;
                forward(function, id, source)?;
            }
            Edit::DropImplicit(id, dropped) => {
                let operands = &mut find(function, id)?.operands;
                operands.remove(operands.iter().rposition(|operand| is_same(operand, &dropped))?);
            }
            Edit::Straighten { from, to } => {
                Graph::of(function)
                    .successors
                    .get(from)?
                    .contains(&to)
                    .then(|| blocks::straighten(function, from, to))?;
            }
            Edit::MergeNext(at) => blocks::merge_next(function, at)?,
            Edit::SetImm(id, at, value) => *find(function, id)?.operands.get_mut(at)? = Operand::Imm(value),
            Edit::Narrow(id, at) => {
                let read = *find(function, id)?.operands.get(at)?.as_reg()?;
                let Reg::Virt(whole) = read.reg else { return None };
                let part = function.new_vreg(part_class(class(function, whole)?, read.sub?.0.len)?);
                find(function, id)?.operands[at] = Operand::Reg(RegOperand { reg: part.into(), sub: None, ..read });
                sweep_inputs(function);
            }
            Edit::DropFlag(id, flag) => find(function, id)?.flags.remove(flag),
            Edit::DropHints(id) => find(function, id)?.regs_mut().for_each(|reg| reg.flags.remove(HINTS)),
            Edit::DropLiveins => drop_unused_liveins(function),
            Edit::DropStackObject(object) => drop_stack_object(function, object)?,
            Edit::DefaultMode(flag) => {
                let mode = &mut function.info.as_mut()?.mode;
                *mode = match flag {
                    ModeFlag::Ieee => ModeInfo { ieee: true, ..*mode },
                    ModeFlag::Dx10Clamp => ModeInfo { dx10_clamp: true, ..*mode },
                    ModeFlag::Denormals => {
                        ModeInfo { ieee: mode.ieee, dx10_clamp: mode.dx10_clamp, ..ModeInfo::default() }
                    }
                };
            }
            Edit::StopPreserving(id, at) => {
                let operands = &mut find(function, id)?.operands;
                *operands.get_mut(at)? = Operand::Imm(0);
                operands
                    .retain(|operand| !operand.as_reg().is_some_and(|reg| reg.is_implicit() && reg.tied_def.is_some()));
                sweep_inputs(function);
            }
        }
        Some(())
    }
}

fn drop_observations(function: &mut Function) {
    for instr in function.blocks.iter_mut().flat_map(|block| &mut block.instrs).filter(|instr| is_observer(instr)) {
        instr.operands.retain(|operand| !operand.as_reg().is_some_and(|reg| reg.is_implicit() && !reg.is_def()));
    }
}

fn cut(function: &mut Function, id: Id) -> Option<()> {
    let (block, at) = locate(function, id)?;
    // An epilogue rightly restores a callee-saved register, so a new look at one would be a false alarm.
    let may_be_saved = |def: &RegOperand| match def.reg {
        Reg::Phys(PhysReg { file: RegFile::Sgpr, span }) => span.end() > 2 * 30,
        Reg::Phys(PhysReg { file: RegFile::Vgpr | RegFile::Agpr, span }) => span.end() > 2 * 32,
        _ => false,
    };
    let has_epilogue = function.info.as_ref().is_some_and(|info| !info.is_entry_function);
    if has_epilogue && function.blocks[block].instrs[at].regs().any(|def| def.is_def() && may_be_saved(def)) {
        return None;
    }
    drop_observations(function);
    let mut exit = function.instrs().find(|instr| is_exit(instr))?.clone();
    exit.line = 0;
    let block = &mut function.blocks[block];
    let results = block.instrs[at].regs().filter(|reg| reg.is_def() && !reg.flags.contains(RegFlags::DEAD));
    exit.operands.extend(
        results.map(|def| Operand::Reg(RegOperand { sub: def.sub, ..RegOperand::new(def.reg, RegFlags::IMPLICIT) })),
    );
    block.instrs.truncate(at + 1);
    block.instrs.push(exit);
    block.successors = None;
    blocks::drop_unreachable(function);
    sweep(function);
    Some(())
}

/// Whether an operand is in a vector register, and its size.
fn shape(function: &Function, operand: &RegOperand) -> Option<(bool, u16)> {
    let (is_vector, halves) = match operand.reg {
        Reg::Virt(reg) => class(function, reg).map(|class| (class.bank != Bank::Scalar, class.halves))?,
        Reg::Phys(reg) => (matches!(reg.file, RegFile::Vgpr | RegFile::Agpr), reg.span.len),
        Reg::Named(_) | Reg::None => return None,
    };
    Some((is_vector, operand.sub.map_or(halves, |sub| sub.0.len)))
}

/// Removes an instruction, and lets the readers of its first result read `source`.
fn forward(function: &mut Function, id: Id, source: RegOperand) -> Option<()> {
    let (block, at) = locate(function, id)?;
    let result = *function.blocks[block].instrs[at].regs().next().filter(|reg| reg.is_def() && reg.sub.is_none())?;
    let defines_source = |instr: &Instr| instr.regs().any(|def| def.is_def() && def.reg == source.reg);
    let is_undefined = source.is_undef()
        || function.instrs().any(|instr| Kind::of(instr.opcode) == Kind::ImplicitDef && defines_source(instr));
    if is_undefined || result.reg == source.reg || shape(function, &result)? != shape(function, &source)? {
        return None;
    }
    function.blocks[block].instrs.remove(at);
    let (first, rest) = function.blocks[block..].split_first_mut()?;
    for instr in first.instrs[at..].iter_mut().chain(rest.iter_mut().flat_map(|block| &mut block.instrs)) {
        for read in instr.regs_mut().filter(|reg| !reg.is_def() && reg.reg == result.reg) {
            (read.reg, read.sub) = part_of(&source, read.sub);
        }
        if instr.regs().any(|def| def.is_def() && def.reg == result.reg) {
            break;
        }
    }
    Some(())
}

fn part_of(whole: &RegOperand, part: Option<SubReg>) -> (Reg, Option<SubReg>) {
    match (whole.reg, whole.sub, part) {
        (Reg::Phys(mut reg), _, Some(part)) => {
            reg.span = reg.span.select(part).unwrap_or(reg.span);
            (reg.into(), None)
        }
        (reg, Some(outer), Some(part)) => (reg, outer.0.select(part).map(SubReg)),
        (reg, outer, part) => (reg, outer.or(part)),
    }
}

/// Removes the copies of inputs that nothing reads.
fn sweep_inputs(function: &mut Function) {
    let read: Vec<Reg> = function.instrs().flat_map(reads).map(|operand| operand.reg).collect();
    for block in &mut function.blocks {
        block.instrs.retain(|instr| !is_input(instr) || instr.regs().next().is_some_and(|def| read.contains(&def.reg)));
    }
}

/// Later objects move down by one, since `llc` numbers them without gaps.
fn drop_stack_object(function: &mut Function, object: StackRef) -> Option<()> {
    let is_later = |other: &StackRef| other.fixed == object.fixed && other.id > object.id;
    let is_in_the_way = |instr: &Instr| {
        instr.operands.contains(&Operand::Stack(object))
            || instr.mem.iter().any(|mem| matches!(mem.base, MemBase::Stack(base) if base == object || is_later(&base)))
    };
    if function.instrs().any(is_in_the_way) {
        return None;
    }
    function.stack.remove(function.stack.iter().position(|other| other.id == object)?);
    let operands = function.blocks.iter_mut().flat_map(|block| &mut block.instrs).flat_map(|instr| &mut instr.operands);
    let named = operands.filter_map(|operand| if let Operand::Stack(id) = operand { Some(id) } else { None });
    for id in named.chain(function.stack.iter_mut().map(|other| &mut other.id)).filter(|id| is_later(id)) {
        id.id -= 1;
    }
    Some(())
}

/// What the reducer makes smaller, most important first. Every step lowers it, so reduction ends.
pub(super) fn weight(function: &Function, target: &Target) -> [usize; 4] {
    let detail = |instr: &Instr| {
        let operand = |(at, operand): (usize, &Operand)| match operand {
            Operand::Imm(value) => oddness(*value, plain_value(instr, at, target)),
            Operand::Reg(reg) => (reg.flags & HINTS).bits().count_ones(),
            _ => 0,
        };
        (instr.operands.iter().enumerate().map(operand).sum::<u32>() + instr.flags.bits().count_ones()) as usize
    };
    let is_part = |reg: &&RegOperand| reg.sub.is_some();
    let mode = function.info.as_ref().map_or_else(ModeInfo::default, |info| info.mode);
    let odd_mode = [
        !mode.ieee,
        !mode.dx10_clamp,
        mode != ModeInfo { ieee: mode.ieee, dx10_clamp: mode.dx10_clamp, ..ModeInfo::default() },
    ];
    let liveins: usize = function.blocks.iter().map(|block| block.liveins.len()).sum();
    [
        function.instrs().filter(|instr| !is_input(instr)).count() + function.blocks.len(),
        function.instrs().map(|instr| droppable(instr).count() + instr.regs().filter(is_part).count()).sum(),
        function.instrs().count(),
        function.instrs().map(detail).sum::<usize>()
            + liveins
            + function.stack.len()
            + odd_mode.map(usize::from).iter().sum::<usize>(),
    ]
}
