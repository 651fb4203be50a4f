//! Control flow in which each lane is a thread with a path of its own.
//!
//! Each block runs once, with the lanes that reach it, after all the blocks that lead to it. So lanes come together
//! as early as they can, and those that leave a loop wait for the rest.

use waveproof_isa::decode::{Branch, Exit, Kind, Named, branch_targets};
use waveproof_isa::flow::{Item, Loop};
use waveproof_isa::generic::{self, When};
use waveproof_isa::value::Val;
use waveproof_mir::{Function, Instr, Operand};

use super::registers::has_bank;
use crate::operands::{malformed, register};
use crate::run::Machine;
use crate::{Loops, Result, Unsupported};

pub(crate) struct Threads<'d> {
    /// For each block, the lanes that are to run it next.
    arriving: Vec<Option<Val<'d>>>,
    /// The condition under which the wave still runs.
    running: Val<'d>,
    /// The lanes that wait at the function's exit.
    finished: Val<'d>,
    /// That exit, if all of them are alike. Otherwise the lanes may not part ways between them.
    exit: Option<&'d Instr>,
}

/// Once branches are for the whole wave, by their opcodes or the banks of their conditions, they run as those do.
pub(crate) fn runs_as_threads(function: &Function) -> bool {
    let branches = || function.instrs().filter(|instr| Named::GenericBranchIf.is(instr));
    let is_for_wave = |instr: &Instr| match Kind::of(instr.opcode) {
        Kind::Branch(branch) => branch != Branch::Always,
        kind => matches!(kind, Kind::Structured(_)),
    };
    branches().next().is_some()
        && !branches().flat_map(Instr::regs).any(|condition| has_bank(condition, function))
        && !function.instrs().any(is_for_wave)
}

impl<'d> Machine<'_, 'd> {
    pub(crate) fn run_threads(&mut self) -> Result<()> {
        if self.program.demand.as_ref().is_some_and(|demand| demand.exact_from[0] > 0) {
            return Err(Unsupported::new("whole quads in a generic function with branches"));
        }
        let mut exits = self.program.function.instrs().filter(|instr| Kind::of(instr.opcode).is_exit());
        let is_plain =
            |exit: &&Instr| matches!(Kind::of(exit.opcode), Kind::Exit(Exit::Return | Exit::EndProgram | Exit::Epilog));
        let first = exits.next();
        let exit = first
            .filter(is_plain)
            .filter(|one| exits.all(|it| (it.opcode, &it.operands) == (one.opcode, &one.operands)));
        let mut arriving = vec![None; self.program.function.blocks.len()];
        arriving[0] = Some(self.wave.active());
        let (running, finished) = (self.wave.path, self.wave.path.lit(0));
        self.threads = Some(Threads { arriving, running, finished, exit });
        self.thread_items(&self.program.items)?;
        let Threads { running, finished, .. } = *self.threads();
        let live = self.live();
        self.wave.set_exec(live);
        // A lane that has met `unreachable` never arrives.
        self.wave.path = if self.has_dead_end() { running & !(live.mask_bit() & !finished).any() } else { running };
        match exit {
            _ if self.wave.path.known() == Some(0) => Ok(()),
            Some(exit) => self.step((0, 0), exit, &mut false),
            None if first.is_none() => {
                self.fall_off(true);
                Ok(())
            }
            None => Ok(()),
        }
    }

    fn has_dead_end(&self) -> bool {
        let mut blocks = self.program.function.blocks.iter().zip(&self.program.graph.successors);
        blocks.any(|(block, next)| next.is_empty() && !block.instrs.iter().any(|it| Kind::of(it.opcode).is_exit()))
    }

    fn threads(&mut self) -> &mut Threads<'d> {
        self.threads.as_mut().expect("the lanes run as threads")
    }

    fn thread_items(&mut self, items: &[Item]) -> Result<()> {
        items.iter().try_for_each(|item| match (item, self.settings.loops) {
            (Item::Block(block), _) => self.thread_block(*block),
            (Item::Loop(found), Loops::Unroll(bound)) => self.thread_loop(found, bound, false),
            (Item::Loop(found), Loops::Count(bound)) => self.thread_loop(found, bound, true),
            (Item::Loop(_), Loops::Cut(_)) => Err(Unsupported::new("induction over a loop of generic MIR")),
        })
    }

    fn thread_loop(&mut self, found: &Loop, bound: u32, must_be_counted: bool) -> Result<()> {
        let waiting = |machine: &mut Self| {
            let Threads { arriving, running, .. } = machine.threads();
            found.blocks.iter().filter_map(|&block| arriving[block]).fold(running.lit(0), |all, lanes| all | lanes)
        };
        let entered = waiting(self);
        for _ in 0..bound {
            self.stores.next_iteration();
            self.thread_block(found.head)?;
            self.thread_items(&found.rest)?;
            let again = waiting(self);
            if again.known() == Some(0) || (must_be_counted && again.id() != entered.id()) {
                break;
            }
        }
        let left = waiting(self);
        let is_unfinished = self.threads().running & left.any();
        self.run.is_cut_short |= left.id() == entered.id() && left.known() != Some(0);
        self.run.unfinished = self.run.unfinished | is_unfinished;
        if !self.settings.is_replay {
            self.wave.path = is_unfinished;
            self.wave.set_exec(left.assuming(is_unfinished).ballot());
            let stuck = self.threads().running & left;
            self.bound_point(stuck);
        }
        let (is_replay, exits, threads) = (self.settings.is_replay, self.exits(found), self.threads());
        // A proof speaks only of the states on which all loops end, so it need not carry that condition along.
        if is_replay || is_unfinished.known() == Some(1) {
            threads.running = threads.running & !is_unfinished;
        }
        found.blocks.iter().for_each(|&block| threads.arriving[block] = None);
        // On those states, the lanes that have not left may be anywhere. With one way out, all that entered take it.
        if let (false, &[exit]) = (is_replay, &exits[..]) {
            threads.arriving[exit].iter_mut().for_each(|lanes| *lanes = *lanes | left);
        }
        Ok(())
    }

    fn thread_block(&mut self, index: usize) -> Result<()> {
        let Some(lanes) = self.threads().arriving[index].take() else { return Ok(()) };
        let (running, is_entered) = (self.threads().running, lanes.any());
        self.wave.path = running & is_entered;
        if self.wave.path.known() == Some(0) {
            return Ok(());
        }
        let skipped = (is_entered.known() != Some(1)).then(|| self.wave.cells.clone());
        self.wave.set_exec(lanes.assuming(is_entered).ballot());
        let (entered, has_ended) = (self.wave.path, self.thread_instructions(index, lanes)?);
        // A kill may have ended the wave.
        self.threads().running = if has_ended { running & !is_entered } else { running & (!entered | self.wave.path) };
        skipped.into_iter().for_each(|skipped| self.wave.cells.merge(!is_entered, &skipped));
        Ok(())
    }

    /// Gives whether the wave has left the function.
    fn thread_instructions(&mut self, index: usize, arrived: Val<'d>) -> Result<bool> {
        let instrs = &self.program.function.blocks[index].instrs;
        self.spend(instrs.len())?;
        self.enter_block(index)?;
        let body =
            instrs.iter().take_while(|it| !Kind::of(it.opcode).transfers_control() && !Named::GenericBranchIf.is(it));
        let body_end = body.clone().count();
        body.enumerate().try_for_each(|(position, instr)| self.step((index, position), instr, &mut false))?;
        self.feed_phis(index, true)?;
        self.feed_phis(index, false)?;
        let mut lanes = self.wave.active() & arrived;
        for (instr, position) in instrs[body_end..].iter().zip(body_end..) {
            match Kind::of(instr.opcode) {
                Kind::Exit(_) if self.threads().exit.is_some() => {
                    self.threads().finished = self.threads().finished | lanes;
                    return Ok(false);
                }
                Kind::Exit(_) if (self.wave.path & (lanes ^ self.live().mask_bit())).known() == Some(0) => {
                    return self.step((index, position), instr, &mut false).map(|()| true);
                }
                Kind::Exit(_) => return Err(Unsupported::new("lanes that leave by different exits").at(instr)),
                Kind::Branch(_) => return self.send(lanes, self.target_of(instr)?).map(|()| false),
                _ if Named::GenericBranchIf.is(instr) => {
                    let condition = self.read_bit(register(instr, 0)?).map_err(|why| why.at(instr))?;
                    let (taken, rest) = (lanes & condition, lanes & !condition);
                    self.run.has_diverged |= taken.known() != Some(0) && rest.known() != Some(0);
                    self.send(taken, self.target_of(instr)?)?;
                    lanes = rest;
                }
                kind if kind.is_inert() => {}
                _ => return Err(malformed(instr).at(instr)),
            }
        }
        match self.program.graph.fallthrough[index] {
            Some(next) => self.send(lanes, next)?,
            None if self.program.has_exit() => self.undefined_if(When(Some(lanes))),
            None => self.threads().finished = self.threads().finished | lanes,
        }
        Ok(false)
    }

    fn send(&mut self, lanes: Val<'d>, block: usize) -> Result<()> {
        let arriving = &mut self.threads().arriving[block];
        *arriving = Some(arriving.map_or(lanes, |earlier| earlier | lanes));
        Ok(())
    }

    /// `G_BRCOND` for the whole wave.
    pub(super) fn branch_on(&mut self, block: usize, instr: &Instr) -> Result<()> {
        branch_targets(instr).next().ok_or_else(|| malformed(instr))?;
        let condition = self.read_bit(register(instr, 0)?)?;
        let condition = self.wave.uniform(condition.assuming(self.wave.active()));
        self.branch_to(block, instr, condition)
    }

    /// Runs `instr` if it is one of the structurizer's intrinsics. To a thread, a mask is its own bit of it.
    pub(crate) fn structure(&mut self, instr: &Instr) -> Result<bool> {
        let name = generic::name(instr);
        if !matches!(name, "amdgcn.if" | "amdgcn.else" | "amdgcn.if.break" | "amdgcn.loop" | "amdgcn.end.cf") {
            return Ok(false);
        }
        let regs = || instr.explicit().iter().filter_map(Operand::as_reg);
        let sources = Vec::from_iter(regs().filter(|reg| !reg.is_def()));
        let wave_size = self.wave.target.wave_size();
        let is_threads = self.threads.is_some();
        let results = match (name, &sources[..]) {
            ("amdgcn.end.cf", [_]) if is_threads => Vec::new(),
            // Until it has a bank, a PHI holds the mask only in the lanes that are on.
            ("amdgcn.end.cf", [saved]) if self.wave.is_vector(saved)? => {
                return Err(Unsupported::new("a saved exec mask without a register bank"));
            }
            ("amdgcn.end.cf", [saved]) => {
                let saved = self.wave.read_scalar(&Operand::Reg(**saved), wave_size)?;
                self.wave.set_exec(self.wave.exec() | saved);
                Vec::new()
            }
            ("amdgcn.if.break", [condition, broken]) if !is_threads => {
                let lanes = self.read_bit(condition)? & self.wave.active();
                vec![lanes.ballot() | self.wave.read_scalar(&Operand::Reg(**broken), wave_size)?]
            }
            _ if !is_threads => return Ok(false),
            ("amdgcn.if" | "amdgcn.else", [source]) => {
                let enters = self.read_bit(source)?;
                vec![enters, (!enters).zext(64)]
            }
            ("amdgcn.if.break", [condition, broken]) => {
                vec![(self.read_bit(condition)? | self.read_bit(broken)?).zext(64)]
            }
            ("amdgcn.loop", [broken]) => vec![self.read_bit(broken)?],
            _ => return Err(malformed(instr)),
        };
        regs().filter(|reg| reg.is_def()).zip(results).try_for_each(|(reg, bits)| self.define_bits(reg, &[bits]))?;
        Ok(true)
    }
}
