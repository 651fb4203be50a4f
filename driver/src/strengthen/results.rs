//! Gives unused results a use.

use std::collections::{BTreeMap, HashMap};

use waveproof_isa::decode::{Exit, Inert, Kind};
use waveproof_isa::target::Target;
use waveproof_mir::{Block, Function, Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand};

use super::{Observe, bundle_start, covers, end_of, is_debug, is_phi, observer, overlap};

/// A result that nothing has read yet.
#[derive(Clone, Copy)]
struct Unread {
    reg: Reg,
    instr: usize,
}

pub(super) fn is_call(instr: &Instr) -> bool {
    instr.operands.iter().any(|operand| matches!(operand, Operand::RegMask(_)))
}

pub(super) fn observe(function: &mut Function, target: &Target, what: Observe) {
    add_uses(function, target, what);
    if !function.vregs.is_empty() {
        select_on_scc(function);
    }
}

/// Before allocation, real code reads SCC only by instructions that a pass knows how to rewrite.
fn select_on_scc(function: &mut Function) {
    let is_scc_use = |operand: &RegOperand| operand.reg == PhysReg::SCC.into() && !operand.is_def();
    for index in 0..function.blocks.len() {
        let block = &function.blocks[index];
        let is_added =
            |instr: &Instr| instr.line == 0 && Kind::of(instr.opcode) == Kind::Nop && instr.regs().any(is_scc_use);
        let Some(at) = block.instrs.iter().rposition(is_added) else { continue };
        let result = function.new_vreg("sreg_32");
        let select = format!("{result} = S_CSELECT_B32 1, 0, implicit $scc").parse().expect("a valid instruction");
        let instrs = &mut function.blocks[index].instrs;
        instrs[at].regs_mut().filter(|operand| is_scc_use(operand)).for_each(|operand| operand.reg = result.into());
        instrs.insert(at, select);
    }
}

fn add_uses(function: &mut Function, target: &Target, what: Observe) {
    let is_exec_write = |operand: &RegOperand| operand.is_def() && overlap(operand.reg, target.exec().into());
    let writes_exec = function.instrs().flat_map(Instr::regs).any(is_exec_write);
    let mut readers = HashMap::<Reg, Vec<usize>>::new();
    for (index, block) in function.blocks.iter().enumerate() {
        for instr in block.instrs.iter().filter(|instr| !is_debug(instr)) {
            for operand in instr.regs().filter(|operand| reads(operand)) {
                readers.entry(operand.reg).or_default().push(if is_phi(instr) { usize::MAX } else { index });
            }
        }
    }
    let liveins: Vec<Reg> =
        function.blocks.iter().skip(1).flat_map(|block| &block.liveins).map(|live| live.0).collect();
    for (index, block) in function.blocks.iter_mut().enumerate() {
        let is_exit = block.instrs.last().is_some_and(|last| Kind::of(last.opcode).is_exit());
        let is_elsewhere = |blocks: &Vec<usize>| blocks.iter().any(|reader| *reader != index);
        let is_read_later = |reg: Reg| match reg {
            _ if is_exit => false,
            Reg::Virt(_) => readers.get(&reg).is_some_and(is_elsewhere),
            _ => {
                liveins.iter().any(|live| covers(*live, reg))
                    && readers.iter().any(|(read, blocks)| covers(*read, reg) && is_elsewhere(blocks))
            }
        };
        let mut uses = unread_results(block, what, is_read_later);
        for unread in uses.values().flatten() {
            let first = bundle_start(block, unread.instr);
            for instr in &mut block.instrs[first..=unread.instr] {
                let defs = instr.regs_mut().filter(|operand| operand.is_def() && operand.reg == unread.reg);
                defs.for_each(|def| def.flags.remove(RegFlags::DEAD));
            }
        }
        if is_exit
            && writes_exec
            && block.instrs.last().is_some_and(|last| Kind::of(last.opcode) == Kind::Exit(Exit::EndProgram))
        {
            // On the exit itself, the use follows any terminator that writes exec.
            let exec = Operand::Reg(RegOperand::new(target.exec(), RegFlags::IMPLICIT));
            block.instrs.last_mut().into_iter().for_each(|exit| exit.operands.push(exec.clone()));
        } else if is_exit && writes_exec {
            uses.entry(end_of(block)).or_default().push(Unread { reg: target.exec().into(), instr: 0 });
        }
        for (at, unread) in uses.into_iter().rev().filter(|(_, unread)| !unread.is_empty()) {
            block.instrs.insert(at, observer(unread.iter().map(|unread| unread.reg)));
        }
    }
}

fn reads(operand: &RegOperand) -> bool {
    !operand.is_def() && !operand.is_undef()
}

/// The results to observe, by the position where each gets its use.
fn unread_results(block: &Block, what: Observe, is_read_later: impl Fn(Reg) -> bool) -> BTreeMap<usize, Vec<Unread>> {
    let mut uses = BTreeMap::<usize, Vec<Unread>>::new();
    let mut pending: Vec<Unread> = Vec::new();
    let end = end_of(block);
    for (at, instr) in block
        .instrs
        .iter()
        .enumerate()
        .filter(|(_, instr)| !is_debug(instr) && Kind::of(instr.opcode) != Kind::Inert(Inert::Bundle))
    {
        for operand in instr.regs().filter(|operand| reads(operand)) {
            let is_whole = operand.sub.is_none() || matches!(operand.reg, Reg::Virt(_)) && what == Observe::MainResults;
            let ends = operand.flags.contains(RegFlags::KILLED);
            let is_read = |unread: &Unread| is_whole && covers(operand.reg, unread.reg);
            pending.retain(|unread| !(is_read(unread) || ends && overlap(operand.reg, unread.reg)));
        }
        if at >= end {
            continue;
        }
        let is_lost = |unread: &mut Unread| {
            let overwrites =
                |def: &RegOperand| def.is_def() && overlap(def.reg, unread.reg) && is_real_write(instr, def);
            instr.regs().any(overwrites) || is_call(instr) && matches!(unread.reg, Reg::Phys(_))
        };
        let place = bundle_start(block, at);
        let lost: Vec<Unread> = pending.extract_if(.., is_lost).filter(|unread| unread.instr < place).collect();
        let is_partial = instr.regs().any(|def| def.is_def() && def.sub.is_some() && !def.is_undef());
        if what == Observe::Everything && !is_partial {
            uses.entry(place).or_default().extend(lost.into_iter().filter(|unread| !is_flag(unread.reg)));
        }
        pending.extend(results(instr, what).map(|reg| Unread { reg, instr: at }));
    }
    uses.entry(end).or_default().extend(pending.into_iter().filter(|unread| !is_read_later(unread.reg)));
    uses
}

fn is_flag(reg: Reg) -> bool {
    matches!(reg, Reg::Phys(reg) if matches!(reg.file, RegFile::Scc | RegFile::Vcc))
}

/// An `implicit-def` of a super-register only keeps liveness in order.
fn is_real_write(instr: &Instr, def: &RegOperand) -> bool {
    !def.is_implicit() || is_flag(def.reg) || Kind::of(instr.opcode) == Kind::Nop || def.flags.contains(RegFlags::DEAD)
}

fn results(instr: &Instr, what: Observe) -> impl Iterator<Item = Reg> {
    let computes = what != Observe::Exec
        && !matches!(Kind::of(instr.opcode), Kind::ImplicitDef | Kind::Nop | Kind::Kill)
        && !is_call(instr);
    let defs = instr.regs().filter(move |def| computes && def.is_def() && (!def.is_implicit() || is_flag(def.reg)));
    let is_chosen = move |(index, def): &(usize, &RegOperand)| match def.flags.contains(RegFlags::DEAD) {
        true => *index == 0 && !def.is_implicit(),
        false => *index == 0 || what == Observe::Everything || instr.opcode.starts_with("V_DUAL_"),
    };
    let is_observable = |reg: &Reg| match reg {
        Reg::Phys(reg) => !matches!(reg.file, RegFile::Exec | RegFile::Mode | RegFile::Null),
        _ => matches!(reg, Reg::Virt(_)),
    };
    defs.enumerate().filter(is_chosen).map(|(_, def)| def.reg).filter(is_observable)
}
