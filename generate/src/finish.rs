//! Turns a draft into a function that `llc` accepts: results observed, inputs defined, liveness stated.

use waveproof_isa::decode::{Kind, Part, Structured, is_phi, is_terminator};
use waveproof_isa::flow::Graph;
use waveproof_isa::liveness::{Liveness, RegSet};
use waveproof_isa::table::{self, Accepts};
use waveproof_isa::target::Feature;
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand, Span, VReg};

use super::check::spoils_scc;
use super::draft::{Draft, flagged, read};
use super::flags::{is_tracked, set_flags, tracked_dwords};
use super::form::Form;
use super::place::{self, Place, places};
use super::profile::Setting;
use super::shape::{Bank, Shape};
use super::webs;

/// Hands out physical registers that the function does not mention.
pub(crate) struct Allocator {
    taken: RegSet,
    first_vgpr: u16,
}

fn copy(to: RegOperand, from: RegOperand) -> Instr {
    Instr::new("COPY", vec![Operand::Reg(flagged(to, RegFlags::DEF)), Operand::Reg(from)])
}

fn is_exit(instr: &Instr) -> bool {
    Kind::of(instr.opcode).is_exit()
}

impl Draft<'_, '_> {
    fn reserved(&self) -> RegSet {
        let named =
            self.function.info.iter().flat_map(|info| [info.scratch_rsrc, info.stack_pointer, info.frame_offset]);
        let all = named.flatten().chain([Self::SCRATCH_RSRC.into(), Self::STACK_POINTERS.into()]);
        all.filter_map(|reg| Part::whole(reg, &self.function)).collect()
    }

    pub fn allocator(&self, first_vgpr: u16) -> Allocator {
        let mut taken = self.reserved();
        let mentioned = self.function.instrs().flat_map(Instr::regs);
        mentioned.filter_map(|reg| Part::of(reg, &self.function)).for_each(|part| taken.insert(part));
        Allocator { taken, first_vgpr }
    }

    pub fn allocate(&self, allocator: &mut Allocator, shape: Shape) -> Option<PhysReg> {
        let file = shape.bank.file();
        let (first, end) = match shape.bank {
            Bank::Scalar => (0, 96),
            // Where VGPRs and AGPRs share one file, a function has 64 of each by default.
            Bank::Agpr => (0, 64),
            _ if self.target.has(Feature::MAI) => (allocator.first_vgpr, 62),
            // The others are reserved, so that a workgroup of the default size fits.
            _ if !self.target.has(Feature::GFX10) => (allocator.first_vgpr, 64),
            Bank::Vgpr | Bank::Vector => (allocator.first_vgpr, 256),
        };
        let starts = (first * 2..=end * 2 - shape.halves).step_by(shape.alignment(self.target).into());
        let mut candidates = starts.map(|start| PhysReg { file, span: Span { start, len: shape.halves } });
        let free = candidates.find(|&reg| !allocator.taken.meets(reg.into()))?;
        allocator.taken.insert(free.into());
        Some(free)
    }

    /// `None` if the registers run out, or if the function reads an SCC that means nothing.
    pub fn finish(&mut self) -> Option<()> {
        if self.target.has(Feature::WAVE32) {
            self.function.narrow_implicit_vcc();
        }
        self.define_scc()?;
        self.widen_stack_objects();
        self.drop_unused_vregs();
        if self.form == Form::Physical {
            self.assign_registers()?;
        } else {
            self.constrain_classes();
        }
        self.observe_results();
        place::renumber(&mut self.function);
        let graph = Graph::of(&self.function);
        let liveness = self.define_inputs(&graph)?;
        self.list_live_ins(&liveness);
        let (kills, reserved) = (self.dice.chance(if self.form == Form::Physical { 80 } else { 12 }), self.reserved());
        set_flags(&mut self.function, &liveness, kills, &reserved);
        if self.form == Form::Virtual {
            webs::separate(&mut self.function, &graph, &liveness);
        }
        let live_scc = |def: &RegOperand| def.reg == PhysReg::SCC.into() && !def.flags.contains(RegFlags::DEAD);
        let reads_garbage = self.function.instrs().any(|instr| spoils_scc(instr) && instr.regs().any(live_scc));
        (!reads_garbage).then_some(())
    }

    /// Removes the flags that [`Draft::finish`] works out anew.
    pub fn forget_liveness(&mut self) {
        for reg in self.regs_mut() {
            let partial = if reg.is_def() { RegFlags::UNDEF } else { RegFlags::empty() };
            reg.flags -= RegFlags::DEAD | RegFlags::KILLED | partial;
        }
    }

    fn drop_unused_vregs(&mut self) {
        let mut used: Vec<Reg> = self.function.instrs().flat_map(Instr::regs).map(|reg| reg.reg).collect();
        used.extend(self.function.liveins.iter().filter_map(|&(_, vreg)| vreg.map(Reg::Virt)));
        self.function.vregs.retain(|&vreg, _| used.contains(&vreg.into()));
    }

    fn constrain_classes(&mut self) {
        let slots = |instr: &Instr| table::lookup(instr.opcode, self.target).map_or(&[][..], |form| &form.slots);
        let operands = self.function.instrs().flat_map(|instr| slots(instr).iter().zip(&instr.operands));
        let plain = operands.filter(|(slot, _)| slot.accepts.contains(Accepts::PLAIN_SGPR));
        let regs: Vec<Reg> = plain.filter_map(|(_, operand)| Some(operand.as_reg()?.reg)).collect();
        regs.into_iter().for_each(|reg| self.constrain(reg));
        // The scalar base of a global access cannot be the null register either.
        let base = |instr: &Instr| match Kind::of(instr.opcode) {
            Kind::Memory(op) => op.operands(instr)?.scalar?.as_reg().filter(|reg| reg.sub.is_none()).map(|reg| reg.reg),
            _ => None,
        };
        for reg in self.function.instrs().filter_map(base).collect::<Vec<_>>() {
            if let (Reg::Virt(vreg), Some(Shape { halves: 4, .. })) = (reg, Shape::of(reg, &self.function)) {
                self.function.vregs.entry(vreg).and_modify(|info| info.class = "sgpr_64".into());
            }
        }
    }

    fn assign_registers(&mut self) -> Option<()> {
        // From v40 on, some registers are callee-saved.
        let first_vgpr = if self.dice.chance(10) { 38 } else { self.dice.below(4) as u16 & 2 };
        let mut allocator = self.allocator(first_vgpr);
        for vreg in self.function.vregs.keys().copied().collect::<Vec<VReg>>() {
            let shape = Shape::of(vreg.into(), &self.function)?;
            if !shape.is_scalar() && self.dice.chance(20) {
                self.allocate(&mut allocator, shape.resized(2));
            }
            let reg = self.allocate(&mut allocator, shape)?;
            self.rename(vreg.into(), read(reg))?;
        }
        self.function.vregs.clear();
        if !self.dice.chance(15) {
            let reserved = self.reserved();
            for reg in self.regs_mut().filter(|reg| !reg.is_implicit()) {
                let Reg::Phys(phys) = reg.reg else { continue };
                let free = is_tracked(&phys.into()) && !reserved.meets(phys.into());
                reg.flags.set(RegFlags::RENAMABLE, free && !matches!(phys.file, RegFile::Scc | RegFile::Vcc));
            }
        }
        Some(())
    }

    /// What is written and then never touched, but for most carries, which passes treat better when they are dead.
    fn results(&mut self) -> Vec<(Place, RegOperand)> {
        let mut touched = RegSet::default();
        let (mut results, mut writes_exec, mut writes_m0) = (Vec::new(), None, None);
        for (at, instr) in places(&self.function).rev() {
            for (index, def) in instr.regs().filter(|reg| reg.is_def()).enumerate() {
                if matches!(def.reg, Reg::Phys(reg) if reg.file == RegFile::Exec) {
                    writes_exec.get_or_insert(at);
                }
                if def.reg == PhysReg::M0.into() {
                    writes_m0.get_or_insert(at);
                }
                let unread =
                    Part::of(def, &self.function).is_some_and(|part| is_tracked(&part) && !touched.meets(part));
                let is_carry = index > 0 && (def.is_implicit() || self.shape(def).is_some_and(Shape::is_scalar));
                let sets_scc = def.reg == PhysReg::SCC.into() && is_terminator(instr);
                let is_join = Kind::of(instr.opcode) == Kind::Structured(Structured::EndCf);
                if unread && !sets_scc && !is_join && (!is_carry || self.dice.chance(8)) {
                    results.push((at, flagged(*def, RegFlags::IMPLICIT)));
                }
            }
            instr.regs().filter_map(|reg| Part::of(reg, &self.function)).for_each(|part| touched.insert(part));
        }
        results.reverse();
        let exec = RegOperand::new(self.target.exec(), RegFlags::IMPLICIT);
        let is_observed = self.function.instrs().any(|instr| is_exit(instr) && instr.regs().any(|reg| *reg == exec));
        // A pixel shader may end with its helper lanes on.
        let is_open = self.setting == Setting::PixelShader;
        results.extend(writes_exec.filter(|_| !is_observed && !is_open).map(|at| (at, exec)));
        // LLVM tracks the liveness of neither exec nor M0.
        results.extend(writes_m0.map(|at| (at, RegOperand::new(PhysReg::M0, RegFlags::IMPLICIT))));
        results
    }

    fn observe_results(&mut self) {
        let graph = Graph::of(&self.function);
        let exit = places(&self.function).rev().find(|(_, instr)| is_exit(instr)).map(|(at, _)| at.block);
        // An epilogue may come before the exit, and may write SCC and callee-saved registers.
        let has_frame = self.form == Form::Physical && !self.function.stack.is_empty();
        let mut before_exit = vec![Operand::Imm(0)];
        for (def, result) in self.results() {
            let reaches = |&exit: &usize| match result.reg {
                _ if self.form == Form::Physical => true,
                Reg::Phys(reg) => reg.file == RegFile::Exec || def.block == exit,
                _ => graph.dominates(def.block, exit),
            };
            if has_frame && exit.is_some() {
                before_exit.push(Operand::Reg(result));
            } else if let Some(block) = exit.filter(reaches).filter(|_| self.setting == Setting::FewRegisters) {
                // One instruction that read them all would need them all in registers.
                let index = *place::body(&self.function.blocks[block]).end();
                self.insert(Place { block, index }, Instr::new("S_NOP", vec![Operand::Imm(0), Operand::Reg(result)]));
            } else if let Some(exit) = exit.filter(reaches) {
                self.function.blocks[exit]
                    .instrs
                    .last_mut()
                    .into_iter()
                    .for_each(|end| end.operands.push(Operand::Reg(result)));
            } else {
                let block = &self.function.blocks[def.block];
                let gap = Place { index: *place::body(block).end(), ..def };
                if def.index < gap.index {
                    self.insert(gap, Instr::new("S_NOP", vec![Operand::Imm(0), Operand::Reg(result)]));
                }
            }
        }
        if let Some(block) = exit.filter(|_| before_exit.len() > 1) {
            let index = *place::body(&self.function.blocks[block]).end();
            self.insert(Place { block, index }, Instr::new("S_NOP", before_exit));
        }
    }

    /// No calling convention passes a value in SCC.
    fn define_scc(&mut self) -> Option<()> {
        let first = self.function.instrs().find(|instr| instr.regs().any(|reg| reg.reg == PhysReg::SCC.into()));
        if first.is_some_and(|instr| instr.regs().any(|reg| reg.reg == PhysReg::SCC.into() && !reg.is_def())) {
            self.expand_at(Place { block: 0, index: 0 }, "first-scc", &[])?;
        }
        Some(())
    }

    /// An access beyond the end of a stack object has no meaning.
    fn widen_stack_objects(&mut self) {
        let accesses = self.function.instrs().filter(|instr| instr.mem.iter().any(|mem| mem.address_space == Some(5)));
        let offsets = accesses.flat_map(|instr| instr.operands.iter().filter_map(Operand::as_imm));
        let Some(offset) = offsets.max().and_then(|offset| u64::try_from(offset).ok()) else { return };
        self.function.stack.iter_mut().for_each(|object| object.size = object.size.max(offset + 4));
    }

    /// Copies each virtual register that is read before it is written from a physical one.
    fn define_inputs(&mut self, graph: &Graph) -> Option<Liveness> {
        let mut liveness = Liveness::listed(&self.function, graph);
        if self.form == Form::Physical {
            return Some(liveness);
        }
        // Beside a PHI, no allocatable physical register may be live into a block.
        while self.function.instrs().any(is_phi) {
            let crosses = |reg: &PhysReg| reg.file != RegFile::Scc && self.is_allocatable((*reg).into());
            let mut later = liveness.live_in.iter().enumerate().skip(1).rev();
            let Some((block, reg)) =
                later.find_map(|(block, live)| Some((block, tracked_dwords(live).into_iter().find(crosses)?)))
            else {
                break;
            };
            let input = self.fresh(Shape::of(reg.into(), &self.function)?, false);
            let index = self.function.blocks[block].instrs.iter().take_while(|instr| is_phi(instr)).count();
            self.insert(Place { block, index }, copy(read(reg), input));
            liveness = Liveness::listed(&self.function, graph);
        }
        let mut allocator = self.allocator(0);
        let mut copies = Vec::new();
        for &vreg in self.function.vregs.keys() {
            if liveness.live_in[0].meets(Part::whole(vreg.into(), &self.function)?) {
                let source = self.allocate(&mut allocator, Shape::of(vreg.into(), &self.function)?)?;
                copies.push(copy(read(vreg), read(source)));
            }
        }
        self.function.blocks[0].instrs.splice(0..0, copies);
        Some(Liveness::listed(&self.function, graph))
    }

    fn list_live_ins(&mut self, liveness: &Liveness) {
        let mut tuples: Vec<PhysReg> = (self.function.instrs().flat_map(Instr::regs))
            .filter_map(|reg| if let Reg::Phys(reg) = reg.reg { Some(reg) } else { None })
            .filter(|reg| reg.span.len > 2)
            .collect();
        tuples.sort_by_key(|reg| std::cmp::Reverse(reg.span.len));
        for (block, live) in self.function.blocks.iter_mut().zip(&liveness.live_in) {
            block.liveins.clear();
            let mut last: Option<PhysReg> = None;
            for dword in tracked_dwords(live) {
                if last.is_some_and(|last| last.overlaps(dword)) {
                    continue;
                }
                let starts_here = |reg: &&PhysReg| reg.file == dword.file && reg.span.start == dword.span.start;
                let is_live = |reg: &&PhysReg| live.contains((**reg).into());
                let reg = *tuples.iter().filter(starts_here).find(is_live).unwrap_or(&dword);
                block.liveins.push((reg.into(), None));
                last = Some(reg);
            }
        }
        self.function.tracks_reg_liveness = true;
    }
}
