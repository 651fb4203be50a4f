//! Branches, PHIs, and the pseudo-instructions of structured control flow.
//!
//! Those pseudo-instructions mean what `si-lower-control-flow` makes of them. In particular `SI_END_CF` and
//! `SI_ELSE` turn lanes back on at the start of their block, wherever in it they stand.

use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegOperand};

use super::generic::{def, operand};
use super::kind::{Branch, Kind, Structured};
use super::place::{Holder, Place};
use super::run::{Machine, Skips};
use super::{Result, Unsupported};
use crate::class::Bank;
use crate::value::Val;

impl<'d> Machine<'d> {
    pub(super) fn enter_block(&mut self, block: usize) -> Result<()> {
        let instrs = &self.wave.function.blocks[block].instrs;
        self.take_phis(block, false)?;
        for (position, instr) in instrs.iter().enumerate() {
            if let Kind::Structured(pseudo @ (Structured::EndCf | Structured::Else)) = Kind::of(instr.opcode)
                && is_hoisted(instrs, position)
            {
                self.reconverge(instr, pseudo)?;
            }
        }
        self.take_phis(block, true)
    }

    fn phis(&self, block: usize) -> impl Iterator<Item = &'d Instr> + use<'d> {
        let instrs = self.wave.function.blocks[block].instrs.iter().map(|instr| (Kind::of(instr.opcode), instr));
        instrs.filter(|(kind, _)| *kind != Kind::Inert).take_while(|(kind, _)| *kind == Kind::Phi).map(|(_, phi)| phi)
    }

    /// A PHI's destination, and the place that its predecessors write.
    fn phi_places(&self, phi: &Instr) -> Result<(Place, Place)> {
        let place = self.wave.place(def(phi)?)?;
        let Holder::Virtual(reg) = place.holder else { return Err(Unsupported::new("a PHI of a physical register")) };
        Ok((place, Place { holder: Holder::Incoming(reg), ..place }))
    }

    fn take_phis(&mut self, block: usize, per_lane: bool) -> Result<()> {
        for phi in self.phis(block) {
            let (place, incoming) = self.phi_places(phi)?;
            if (place.bank != Bank::Scalar) == per_lane {
                // Lanes that have left a loop keep the value of their last iteration.
                let enabled = self.graph.is_loop_head[block].then(|| self.wave.active());
                self.wave.store(Reg::None, place, &self.wave.load(incoming, enabled), enabled);
            }
        }
        Ok(())
    }

    /// The copies for the PHIs of all successors: of vectors before the terminators, of scalars after them.
    pub(super) fn feed_phis(&mut self, block: usize, per_lane: bool) -> Result<()> {
        let id = self.wave.function.blocks[block].id;
        for &successor in &self.graph.successors[block] {
            for phi in self.phis(successor) {
                let (_, incoming) = self.phi_places(phi)?;
                let source = phi.operands[1..].chunks(2).find_map(|pair| match pair {
                    [Operand::Reg(source), Operand::Block(from)] if *from == id => Some(source),
                    _ => None,
                });
                if (incoming.bank != Bank::Scalar) == per_lane {
                    let source = source.ok_or_else(|| Unsupported::new("a PHI without a value for a predecessor"))?;
                    let active = Some(self.wave.active());
                    let pieces = self.read_sized(source, incoming, active)?;
                    self.wave.store(Reg::None, incoming, &pieces, active);
                }
            }
        }
        Ok(())
    }

    pub(super) fn conditional_branch(&mut self, block: usize, instr: &Instr, branch: Branch) -> Result<()> {
        // The operand that the text has may be marked `undef`.
        let implicit = |reg: PhysReg| {
            let listed = instr.regs().find(|used| matches!(used.reg, Reg::Phys(used) if used.overlaps(reg)));
            Operand::Reg(RegOperand::new(reg, listed.map(|used| used.flags).unwrap_or_default()))
        };
        let condition = match branch {
            Branch::Always => self.wave.constant(1, 1),
            Branch::Scc(set) => self.wave.read(&implicit(PhysReg::SCC), 1)?.eq(u64::from(set)),
            Branch::Undefined => {
                let scc = RegOperand::new(PhysReg::SCC, waveproof_mir::RegFlags::UNDEF);
                self.wave.read(&Operand::Reg(scc), 1)?
            }
            Branch::VccZero(zero) => {
                let target = self.wave.target;
                self.wave.read(&implicit(target.vcc()), target.wave_size())?.eq(0).eq(u64::from(zero))
            }
            Branch::ExecZero(true) => return self.skip(block, instr),
            Branch::ExecZero(false) => self.wave.exec().ne(0),
        };
        self.branch_to(block, instr, condition)
    }

    fn branch_to(&mut self, block: usize, instr: &Instr, condition: Val<'d>) -> Result<()> {
        self.feed_phis(block, false)?;
        self.branch(condition, self.graph.target(instr)?);
        Ok(())
    }

    fn skip(&mut self, block: usize, instr: &Instr) -> Result<()> {
        let id = self.wave.function.blocks[block].id;
        if self.graph.is_optional_skip(block, self.graph.target(instr)?) {
            if !self.skip_blocks.contains(&id) {
                self.skip_blocks.push(id);
            }
            if matches!(self.settings.skips, Skips::In(taken) if !taken.contains(&id)) {
                return Ok(());
            }
        }
        self.branch_to(block, instr, self.wave.exec().eq(0))
    }

    pub(super) fn structured(
        &mut self,
        block: usize,
        position: usize,
        instr: &Instr,
        pseudo: Structured,
    ) -> Result<()> {
        let instrs = &self.wave.function.blocks[block].instrs;
        if matches!(pseudo, Structured::EndCf | Structured::Else) && !is_hoisted(instrs, position) {
            self.reconverge(instr, pseudo)?;
        }
        let exec = self.wave.exec();
        match pseudo {
            Structured::EndCf => {}
            Structured::If => {
                let then = exec & self.mask(instr, 1)?;
                let saved = if self.is_simple_if(instr) { exec } else { exec ^ then };
                self.wave.write(def(instr)?, saved)?;
                self.wave.set_exec(then);
            }
            Structured::Else => {
                let then = exec & self.mask(instr, 0)?;
                self.wave.write(def(instr)?, then)?;
                self.wave.set_exec(exec ^ then);
            }
            Structured::IfBreak => {
                let broken = (exec & self.mask(instr, 1)?) | self.mask(instr, 2)?;
                self.wave.write(def(instr)?, broken)?;
            }
            Structured::Loop => {
                let broken = self.mask(instr, 0)?;
                self.wave.set_exec(exec & !broken);
            }
        }
        self.clobber_scc()?;
        match pseudo {
            Structured::If | Structured::Else => self.skip(block, instr),
            Structured::Loop => self.branch_to(block, instr, self.wave.exec().ne(0)),
            Structured::EndCf | Structured::IfBreak => Ok(()),
        }
    }

    /// Turns the saved lanes back on. `SI_ELSE` keeps the lanes of the `then` side in its def.
    fn reconverge(&mut self, instr: &Instr, pseudo: Structured) -> Result<()> {
        let (exec, saved) = (self.wave.exec(), self.mask(instr, usize::from(pseudo == Structured::Else))?);
        if pseudo == Structured::Else {
            self.wave.write(def(instr)?, exec)?;
        }
        self.wave.set_exec(exec | saved);
        self.clobber_scc()
    }

    pub(super) fn clobber_scc(&mut self) -> Result<()> {
        let undefined =
            self.wave.read(&Operand::Reg(RegOperand::new(PhysReg::SCC, waveproof_mir::RegFlags::UNDEF)), 1)?;
        self.wave.set_scc(undefined);
        Ok(())
    }

    fn mask(&mut self, instr: &Instr, index: usize) -> Result<Val<'d>> {
        self.wave.read_scalar(operand(instr, index)?, self.wave.target.wave_size())
    }

    /// Where nothing but one `SI_END_CF` reads the result, and no lane is killed, LLVM saves the whole mask.
    fn is_simple_if(&self, instr: &Instr) -> bool {
        let (function, saved) = (self.wave.function, instr.regs().next().map(|def| def.reg));
        let reads = |user: &&Instr| user.regs().any(|used| !used.is_def() && Some(used.reg) == saved);
        let mut users = function.instrs().filter(|user| Kind::of(user.opcode) != Kind::Inert).filter(reads);
        users.next().is_some_and(|user| Kind::of(user.opcode) == Kind::Structured(Structured::EndCf))
            && users.next().is_none()
            && !function.instrs().any(|other| other.opcode.starts_with("SI_KILL"))
    }
}

/// Whether the mask that the instruction at `position` restores is ready at the start of the block.
fn is_hoisted(instrs: &[Instr], position: usize) -> bool {
    let Some(saved) = instrs[position].regs().find(|used| !used.is_def()) else { return false };
    let defines = |instr: &Instr| instr.regs().any(|def| def.is_def() && def.reg == saved.reg);
    !instrs[..position].iter().any(|instr| Kind::of(instr.opcode) != Kind::Phi && defines(instr))
}
