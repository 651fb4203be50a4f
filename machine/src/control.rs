//! Branches, PHIs, and the pseudo-instructions of structured control flow.
//!
//! Those pseudo-instructions mean what `si-lower-control-flow` makes of them. In particular they turn lanes back on
//! where [`crate::rejoins`] says, and branch only after the other terminators of their block.

use waveproof_isa::class::Bank;
use waveproof_isa::decode::{Branch, Footprint, Kind, Part, Structured, branch_targets};
use waveproof_isa::value::Val;
use waveproof_mir::{Instr, Operand, PhysReg, Reg};

use crate::operands::{def, operand, plain};
use crate::place::{Holder, Place};
use crate::run::Machine;
use crate::wave::Wave;
use crate::{Result, Unsupported};

impl<'d> Machine<'_, 'd> {
    pub(crate) fn enter_block(&mut self, block: usize) -> Result<()> {
        self.take_phis(block, false)?;
        self.rejoin(block, 0)?;
        self.take_phis(block, true)
    }

    fn phis(&self, block: usize) -> impl Iterator<Item = &'d Instr> + use<'d> {
        let instrs = self.program.function.blocks[block].instrs.iter().map(|instr| (Kind::of(instr.opcode), instr));
        instrs.filter(|(kind, _)| !kind.is_inert()).take_while(|(kind, _)| *kind == Kind::Phi).map(|(_, phi)| phi)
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
            if (place.bank != Bank::Scalar) == per_lane && self.is_generic(def(phi)?) {
                self.take_generic_phi(phi)?;
            } else if (place.bank != Bank::Scalar) == per_lane {
                // Lanes that have left a loop keep the value of their last iteration.
                let enabled = self.program.loop_blocks(block).map(|_| self.wave.active());
                self.wave.store(
                    Reg::None,
                    place,
                    &enabled
                        .map_or_else(|| self.wave.load_each(incoming), |lanes| self.wave.load(incoming, Some(lanes))),
                    enabled,
                );
            }
        }
        Ok(())
    }

    /// The copies for the PHIs of all successors: of vectors before the terminators, of scalars after them.
    pub(crate) fn feed_phis(&mut self, block: usize, per_lane: bool) -> Result<()> {
        let id = self.program.function.blocks[block].id;
        for &successor in &self.program.graph.successors[block] {
            for phi in self.phis(successor) {
                let (_, incoming) = self.phi_places(phi)?;
                let source = phi.operands[1..].chunks(2).find_map(|pair| match pair {
                    [Operand::Reg(source), Operand::Block(from)] if *from == id => Some(source),
                    _ => None,
                });
                if (incoming.bank != Bank::Scalar) == per_lane {
                    let source = source.ok_or_else(|| Unsupported::new("a PHI without a value for a predecessor"))?;
                    if self.is_generic(def(phi)?) {
                        self.feed_generic_phi(phi, source)?;
                        continue;
                    }
                    let active = Some(self.wave.active());
                    let pieces = self.read_sized(source, def(phi)?.reg, incoming, active)?;
                    self.wave.store(Reg::None, incoming, &pieces, active);
                }
            }
        }
        Ok(())
    }

    pub(crate) fn conditional_branch(
        &mut self,
        (block, position): (usize, usize),
        instr: &Instr,
        branch: Branch,
    ) -> Result<()> {
        let target = self.wave.target;
        let mut later = self.program.function.blocks[block].instrs[position + 1..].iter().map(|it| Kind::of(it.opcode));
        let is_last = later.all(|kind| kind.is_inert() || kind == Kind::Branch(Branch::Always));
        let condition = match branch {
            Branch::Always => self.wave.constant(1, 1),
            Branch::Scc(set) => self.wave.read_scalar(&Wave::implicit(instr, PhysReg::SCC), 1)?.eq(u64::from(set)),
            Branch::Undefined => self.wave.undefined_pieces(self.wave.place(&plain(PhysReg::SCC))?)[0],
            Branch::VccZero(zero) => self
                .wave
                .read_scalar(&Wave::implicit(instr, target.vcc()), target.wave_size())?
                .eq(0)
                .eq(u64::from(zero)),
            Branch::ExecZero(true) if is_last => return self.skip(block, instr),
            Branch::ExecZero(false) if is_last && self.skip_over_jump(block, instr)? => self.wave.constant(1, 1),
            Branch::ExecZero(true) => self.wave.exec().eq(0),
            Branch::ExecZero(false) => self.wave.exec().ne(0),
        };
        self.branch_to(block, instr, condition)
    }

    pub(crate) fn branch_to(&mut self, block: usize, instr: &Instr, condition: Val<'d>) -> Result<()> {
        self.feed_phis(block, false)?;
        [condition, !condition].into_iter().for_each(|either| self.wave.rereads.note_condition(either));
        self.branch(condition, self.target_of(instr)?);
        Ok(())
    }

    pub(crate) fn target_of(&self, branch: &Instr) -> Result<usize> {
        let index = branch_targets(branch).next().and_then(|id| self.program.graph.index_of(id));
        index.ok_or_else(|| Unsupported::new("a branch to no block"))
    }

    fn skip(&mut self, block: usize, instr: &Instr) -> Result<()> {
        if self.leaves_out_skip(block, self.target_of(instr)?) {
            return Ok(());
        }
        self.branch_to(block, instr, self.wave.exec().eq(0))
    }

    /// Block placement turns a skip round: it branches into the code if some lane is on, and falls past it otherwise.
    fn skip_over_jump(&mut self, block: usize, instr: &Instr) -> Result<bool> {
        let into = self.target_of(instr)?;
        let past = self.program.graph.successors[block].iter().find(|&&next| next != into);
        Ok(past.is_some_and(|&past| self.leaves_out_skip(block, past)))
    }

    pub(crate) fn structured(
        &mut self,
        block: usize,
        position: usize,
        instr: &Instr,
        pseudo: Structured,
    ) -> Result<()> {
        if self.program.rejoins(block).iter().any(|it| it.position == position && it.stays) {
            self.reconverge(instr, pseudo)?;
            if pseudo == Structured::EndCf {
                self.rejoin(block, position + 1)?;
            }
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
                // Its result has stood in for a temporary since the lanes came back.
                let (function, result) = (self.program.function, def(instr)?);
                let names_result = |other: &Instr| {
                    let footprint = Footprint::listed(other, function);
                    Part::of(result, function).is_some_and(|part| footprint.reads(part) || footprint.writes(part))
                };
                if function.blocks[block].instrs[..position].iter().any(names_result) {
                    return Err(Unsupported::new("an SI_ELSE whose result is in use before it"));
                }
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
        self.wave.clobber_scc();
        Ok(())
    }

    /// Takes the branches of the pseudo-instructions among `terminators`, once all of those have run.
    pub(crate) fn structured_branches(&mut self, block: usize, terminators: &[Instr]) -> Result<()> {
        for instr in terminators {
            let done = match Kind::of(instr.opcode) {
                _ if self.wave.path.known() == Some(0) => break,
                Kind::Structured(Structured::If | Structured::Else) => self.skip(block, instr),
                Kind::Structured(Structured::Loop) => self.branch_to(block, instr, self.wave.exec().ne(0)),
                _ => Ok(()),
            };
            done.map_err(|why| why.at(instr))?;
        }
        Ok(())
    }

    /// Turns on the lanes that come back where `block`, or a part of it that is split off, starts.
    fn rejoin(&mut self, block: usize, start: usize) -> Result<()> {
        for rejoin in self.program.rejoins(block).iter().filter(|rejoin| !rejoin.stays && rejoin.start == start) {
            let instr = &self.program.function.blocks[block].instrs[rejoin.position];
            match Kind::of(instr.opcode) {
                Kind::Structured(pseudo) => self.reconverge(instr, pseudo)?,
                _ => _ = self.structure(instr)?,
            }
        }
        Ok(())
    }

    /// Turns the saved lanes back on. `SI_ELSE` keeps the lanes of the `then` side in its def.
    fn reconverge(&mut self, instr: &Instr, pseudo: Structured) -> Result<()> {
        let (exec, saved) = (self.wave.exec(), self.mask(instr, usize::from(pseudo == Structured::Else))?);
        if pseudo == Structured::Else {
            self.wave.write(def(instr)?, exec)?;
        }
        self.wave.set_exec(exec | saved);
        self.wave.clobber_scc();
        Ok(())
    }

    fn mask(&mut self, instr: &Instr, index: usize) -> Result<Val<'d>> {
        self.wave.read_scalar(operand(instr, index)?, self.wave.target.wave_size())
    }

    /// Where nothing but one `SI_END_CF` reads the result, and no lane is killed, LLVM saves the whole mask.
    fn is_simple_if(&self, instr: &Instr) -> bool {
        instr.regs().next().is_some_and(|def| self.program.is_only_rejoined(def.reg))
    }
}
