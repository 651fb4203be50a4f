//! What two events that are paired have to agree on. Proofs and replays both ask here.

use waveproof_isa::abi::{self, Convention, FLAT_SCRATCH, Stage};
use waveproof_isa::decode::{Exit, Inert, Kind, Part};
use waveproof_isa::liveness::RegSet;
use waveproof_isa::target::{Feature, Target};
use waveproof_isa::value::{Input, Val};
use waveproof_machine::{Cell, Event, EventKind, Label, Lanes, Observed, Pieces, Shape, join};
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand};

use crate::{Duties, Layout, Outcome, Pair, Side, Verdict, inspect, layout};

/// From gfx12 a callee finds them in `ttmp7` and `ttmp9`.
const WORKGROUP_IDS: PhysReg = PhysReg::tuple(RegFile::Ttmp, 6, 4);

/// Where a callee of the C convention finds the number of its kernel.
const KERNEL_ID: PhysReg = PhysReg::sgpr(15);

/// A chain function keeps nothing in the VGPRs below this one.
const CHAIN_ARGUMENTS: u16 = 8;

/// Two values that have to be equal in some lanes. The first, and the lanes, are in the domain of the input's run.
pub(crate) struct Comparison<'a, 'b> {
    pub label: Label,
    /// `None` for a value of the whole wave.
    pub lanes: Option<Val<'a>>,
    pub pieces: Vec<(Val<'a>, Val<'b>)>,
    /// The output owes this value only where the input gives it back too.
    pub if_kept: Option<Val<'a>>,
}

pub(crate) struct Boundary<'p, 'a, 'b> {
    pub pair: &'p Pair<'p>,
    pub layouts: (&'p Layout<'a>, &'p Layout<'b>),
    pub events: (&'p Event<'a>, &'p Event<'b>),
}

/// Whether the output's event may stand for the input's.
pub(crate) fn corresponds(before: EventKind, after: EventKind) -> bool {
    use Exit::*;
    match (before, after) {
        (EventKind::Exit { exit: before, .. }, EventKind::Exit { exit: after, is_last }) => match (before, after) {
            // A block without a successor is never left, or ends a test.
            (None, _) => true,
            (Some(Epilog), None) => is_last,
            (Some(WholeWaveReturn), Some(Return)) | (Some(Chain), Some(TailCall)) => true,
            _ => before == after,
        },
        (EventKind::LoopEntry(_), EventKind::LoopEntry(_)) | (EventKind::LoopBack(_), EventKind::LoopBack(_)) => true,
        _ => before == after,
    }
}

/// Whether a shader returns values by falling off its last block, as it does from `si-late-branch-lowering` on.
pub fn has_unlisted_results(function: &Function) -> bool {
    let is_return = |instr: &Instr| matches!(Kind::of(instr.opcode), Kind::Exit(exit) if exit != Exit::EndProgram);
    function.info.as_ref().is_some_and(|info| abi::key(&info.other_keys, "returnsVoid") == Some("false"))
        && Convention::of(function) == Convention::None
        && !function.instrs().any(is_return)
}

fn lanes_of(reg: PhysReg) -> Lanes {
    if matches!(reg.file, RegFile::Vgpr | RegFile::Agpr) { Lanes::Each } else { Lanes::One }
}

/// What `reg` holds at `event`, whether or not the instruction names it.
fn held<'d>(event: &Event<'d>, reg: PhysReg) -> Pieces<'d> {
    let cells = event.registers.as_ref().expect("a boundary shows all registers");
    let dwords = abi::dwords(reg.into()).map(|dword| cells.get(event.path.domain(), Cell::of(dword), lanes_of(dword)));
    dwords
        .map(|value| if reg.span.len == 1 { value.extract(u32::from(reg.span.start % 2) * 16, 16) } else { value })
        .collect()
}

fn label(reg: impl Into<Reg>) -> Label {
    Label::Register(RegOperand::new(reg, RegFlags::empty()))
}

impl<'a, 'b> Boundary<'_, 'a, 'b> {
    /// An error is why the two cannot be compared. The objection is what is wrong even if the values agree.
    pub fn comparisons(&self, objection: &mut Option<Outcome>) -> Result<Vec<Comparison<'a, 'b>>, &'static str> {
        let (before, after) = self.events;
        let mut all = self.operands(objection)?;
        let exit = if let EventKind::Exit { exit, .. } = before.kind { Some(exit) } else { None };
        // Nothing runs after the end of the program, so exec and the mode do not count there.
        let is_end = matches!(exit, Some(None | Some(Exit::EndProgram))) && !self.falls_into_epilog();
        if self.falls_into_epilog() && !matches!(after.kind, EventKind::Exit { is_last: true, .. }) {
            return Err("a shader that no longer reaches its epilog");
        }
        let loses_results =
            exit == Some(Some(Exit::Epilog)) && !matches!(after.kind, EventKind::Exit { exit: Some(_), .. });
        if loses_results && self.pair.function(Side::After).has_virtual_registers() {
            return Err("a shader that no longer lists its results for the allocator");
        }
        if before.context.len() != after.context.len() {
            return Err("an effect of another kind");
        }
        for (source, target) in before.context.iter().zip(&after.context) {
            if !(is_end && matches!(source.label, Label::Register(_))) {
                all.push(self.compare(source, target)?);
            }
        }
        if before.kind == EventKind::Call {
            self.stack_at_call(&mut all);
        }
        // A callee finds these, although no operand names them.
        if before.kind == EventKind::Call || matches!(exit, Some(Some(Exit::TailCall | Exit::Chain))) {
            all.extend([FLAT_SCRATCH, WORKGROUP_IDS].map(|reg| self.same_register(reg)));
        }
        // A jump may be a return, but LLVM gives it no epilogue.
        let may_return = exit == Some(Some(Exit::Jump)) && self.pair.stages[0] == self.pair.stages[1];
        if may_return || matches!(exit, Some(Some(Exit::Return | Exit::WholeWaveReturn | Exit::TailCall | Exit::Chain)))
        {
            self.given_back(&mut all);
        }
        if let Some(fault) = self.fixed_operands().or_else(|| self.other_form()).or_else(|| self.untranslated()) {
            objection.get_or_insert(fault);
        }
        Ok(all)
    }

    /// The cells that either side has written.
    fn written(&self) -> Vec<(Cell, Lanes)> {
        let of = |cells: &Option<waveproof_machine::Cells>| {
            cells.iter().flat_map(|cells| cells.written()).collect::<Vec<_>>()
        };
        let mut cells = [of(&self.events.0.registers), of(&self.events.1.registers)].concat();
        cells.sort_unstable_by_key(|(cell, _)| *cell);
        cells.dedup();
        cells
    }

    pub fn falls_into_epilog(&self) -> bool {
        self.events.0.kind == EventKind::Exit { exit: None, is_last: true }
            && has_unlisted_results(self.pair.function(Side::Before))
    }

    /// What a proof needs to agree, although a difference refutes nothing.
    pub fn precautions(&self) -> Vec<Comparison<'a, 'b>> {
        self.possible_results().into_iter().chain(self.unsaved_lanes()).collect()
    }

    /// Layout will save the caller's inactive lanes only in the registers that the header lists. The allocator is
    /// not asked, since it only chooses where the input's own writes of such lanes go.
    fn unsaved_lanes(&self) -> Vec<Comparison<'a, 'b>> {
        let (pair, (before, after)) = (self.pair, self.events);
        let (input, output) = (pair.function(Side::Before), pair.function(Side::After));
        let is_due = matches!(before.kind, EventKind::Exit { exit: Some(Exit::Return | Exit::TailCall), .. })
            && pair.stages[1] < Stage::LaidOut
            && Convention::of(input) != Convention::None
            && output.info.is_some()
            && (output.has_virtual_registers() || !input.has_virtual_registers())
            && !inspect::has_virtual_spill_lanes(input);
        let compare = |(cell, lanes): (Cell, Lanes)| {
            let waveproof_machine::Holder::File(file) = cell.holder else { return None };
            let reg = PhysReg::tuple(file, cell.dword, 1);
            let is_listed = abi::whole_wave_registers(output).any(|listed| listed.overlaps(reg));
            (lanes == Lanes::Each && !is_listed).then(|| Comparison {
                label: Label::Other("a lane of the caller that layout will not save"),
                lanes: Some(!self.was_on()),
                pieces: vec![(held(before, reg)[0], held(after, reg)[0])],
                if_kept: Some(self.layouts.0.at_entry(reg.into())[0]),
            })
        };
        if is_due { self.written().into_iter().filter_map(compare).collect() } else { Vec::new() }
    }

    fn was_on(&self) -> Val<'a> {
        Val::input(self.events.0.path.domain(), self.pair.target.wave_size(), Input::Exec).mask_bit()
    }

    /// Where nothing lists a shader's results, any register may be one.
    fn possible_results(&self) -> Vec<Comparison<'a, 'b>> {
        let (before, after) = self.events;
        let cells = if self.falls_into_epilog() { self.written() } else { Vec::new() };
        let compare = |(cell, lanes): (Cell, Lanes)| {
            let waveproof_machine::Holder::File(file @ (RegFile::Sgpr | RegFile::Vgpr)) = cell.holder else {
                return None;
            };
            let reg = PhysReg::tuple(file, cell.dword, 1);
            Some(Comparison {
                label: Label::Other("a register that the shader's epilog may read"),
                lanes: (lanes == Lanes::Each).then_some(before.active),
                pieces: vec![(held(before, reg)[0], held(after, reg)[0])],
                if_kept: None,
            })
        };
        cells.into_iter().filter_map(compare).collect()
    }

    fn compare(&self, before: &Observed<'a>, after: &Observed<'b>) -> Result<Comparison<'a, 'b>, &'static str> {
        let is_per_lane = before.shape != Shape::Scalar || after.shape != Shape::Scalar;
        let cut = self.pair.is_generic().then(|| cut_to(before, after)).flatten();
        let pieces =
            side_by_side(before, cut.as_ref().unwrap_or(after)).ok_or("an observed operand of another size")?;
        Ok(Comparison {
            label: before.label,
            lanes: is_per_lane.then_some(self.events.0.active),
            pieces,
            if_kept: None,
        })
    }

    /// At a call or a return, the other side finds a physical register by its name. All else goes by position.
    fn operands(&self, objection: &mut Option<Outcome>) -> Result<Vec<Comparison<'a, 'b>>, &'static str> {
        let (before, after) = self.events;
        let is_named = match before.kind {
            EventKind::Exit { exit, .. } => exit.is_some_and(|exit| exit != Exit::EndProgram),
            kind => kind == EventKind::Call,
        };
        let (function, mut all) = (self.pair.function(Side::Before), Vec::new());
        for (index, source) in before.operands.iter().enumerate() {
            let fixed = match source.label {
                Label::Register(operand @ RegOperand { reg: Reg::Phys(reg), .. }) if is_named => {
                    (!operand.flags.contains(RegFlags::RENAMABLE)).then_some((reg, operand))
                }
                _ if self.is_unobserved(source) && self.pair.is_generic() && self.pair.stages[1] > Stage::Early => {
                    let pieces = self.layouts.0.at_entry(abi::RETURN_ADDRESS.into());
                    let target = after.operands.get(index).ok_or("an observed operand is missing")?;
                    all.push(self.compare(&Observed { pieces, ..source.clone() }, target)?);
                    continue;
                }
                _ if self.is_unobserved(source) => continue,
                _ => None,
            };
            let Some((reg, operand)) = fixed else {
                all.push(self.compare(source, after.operands.get(index).ok_or("an observed operand is missing")?)?);
                continue;
            };
            if operand.is_undef() {
                continue;
            }
            let is_marked_undef = |other: &&Observed| matches!(other.label, Label::Register(used) if used.reg == reg.into() && used.is_undef());
            if let Some(target) = after.operands.iter().find(is_marked_undef) {
                all.push(self.compare(source, target)?);
                continue;
            }
            let is_listed = |half: Part| {
                let reads = |used: &RegOperand| {
                    !used.is_def()
                        && !used.is_undef()
                        && matches!(used.reg, Reg::Phys(own) if Part::from(own).overlaps(half))
                };
                after.instr.is_none_or(|instr| instr.regs().any(reads)) || self.pair.programs[1].reserved.meets(half)
            };
            if !Part::from(reg).halves().all(is_listed) && !self.pair.duties.contains(Duties::FINISHES) {
                let reason = "a call or return no longer lists a register that it passes";
                let undefines = |it: &Instr| Kind::of(it.opcode) == Kind::ImplicitDef && layout::writes(it, reg.into());
                let verdict = if function.instrs().any(undefines) { Verdict::Unknown } else { Verdict::Invalid };
                objection.get_or_insert(Outcome::because(verdict, reason).at(after.instr.expect("it lists others")));
            }
            let shape = if lanes_of(reg) == Lanes::Each { Shape::Vector } else { Shape::Scalar };
            all.push(self.compare(source, &Observed { label: source.label, shape, pieces: held(after, reg) })?);
        }
        if matches!(before.kind, EventKind::Access(_) | EventKind::Effect(_) | EventKind::Opaque(_))
            && after.operands.len() != before.operands.len()
        {
            return Err("an effect with other operands");
        }
        self.drop_unobserved(&mut all);
        Ok(all)
    }

    /// Until SGPRs are saved, the return address is for a later pass to keep.
    fn is_unobserved(&self, operand: &Observed<'_>) -> bool {
        // The operand of a whole-wave return is its exec.
        let is_implied = self.events.0.instr.is_some_and(|exit| {
            Kind::of(exit.opcode) == Kind::Exit(Exit::WholeWaveReturn)
                || exit.explicit().first().and_then(Operand::as_reg).is_none_or(RegOperand::is_undef)
        });
        operand.label == Label::Other("the return address") && is_implied && self.pair.stages[0] == Stage::Early
    }

    /// Takes out of the operands what a new frame is entitled to overwrite.
    fn drop_unobserved(&self, all: &mut Vec<Comparison<'a, 'b>>) {
        let (pair, kind) = (self.pair, self.events.0.kind);
        let is_end = matches!(kind, EventKind::Exit { exit: Some(Exit::EndProgram), .. });
        let loses_scc = || matches!(kind, EventKind::Exit { .. }) && layout::adds_scc_clobber(pair);
        let convention = Convention::of(pair.function(Side::Before));
        let ends_callable = is_end && pair.stages[0] < pair.stages[1];
        // Only a test lists it, where the hardware reads nothing. `llc` fills it in for the targets that need one.
        let named = |side| abi::header_register(pair.function(side), abi::AGPR_COPY_KEY);
        let needs_one = pair.target.has(Feature::MAI) && !pair.target.has(Feature::GFX90A);
        let copy_register = (is_end || kind == EventKind::Use)
            .then(|| named(Side::Before).or_else(|| named(Side::After).filter(|_| needs_one)))
            .flatten();
        for comparison in all {
            let Label::Register(RegOperand { reg, .. }) = comparison.label else { continue };
            let is_gone = |dword: PhysReg| {
                copy_register == Some(dword.into())
                    || (dword == PhysReg::SCC && loses_scc())
                    || (ends_callable && convention.preserves(dword, pair.target))
            };
            if abi::dwords(reg).any(is_gone) {
                let halves = |(a, b): &(Val<'a>, Val<'b>)| {
                    waveproof_machine::split(*a).into_iter().zip(waveproof_machine::split(*b))
                };
                let dwords = comparison.pieces.iter().flat_map(halves).zip(abi::dwords(reg));
                comparison.pieces = dwords.filter(|(_, dword)| !is_gone(*dword)).map(|(pieces, _)| pieces).collect();
            }
        }
    }

    fn same_register(&self, reg: PhysReg) -> Comparison<'a, 'b> {
        let pieces = held(self.events.0, reg).into_iter().zip(held(self.events.1, reg)).collect();
        Comparison { label: label(reg), lanes: None, pieces, if_kept: None }
    }

    /// A header that still has a placeholder leaves it to the other to say which the stack register is.
    fn stack_at_call(&self, all: &mut Vec<Comparison<'a, 'b>>) {
        let [ours, theirs] = [0, 1].map(|side| self.pair.programs[side].frame.stack_register);
        match (ours, theirs) {
            (Reg::Named(_), _) if self.pair.is_generic() => {}
            (Reg::Phys(reg), _) | (_, Reg::Phys(reg)) => all.push(self.same_register(reg)),
            _ => {}
        }
        // The translation of a kernel has only a placeholder, which starts where the prologue has to leave it.
        let top = self.layouts.0.starts[0].values.iter().rev().find(|(reg, _)| *reg == ours);
        if let (Some((Reg::Named(_), top)), Reg::Phys(theirs)) = (top, theirs)
            && self.pair.is_generic()
            && self.pair.is_laid_out_by_pass()
        {
            let pieces = top.iter().copied().zip(held(self.events.1, theirs)).collect();
            all.push(Comparison { label: label(theirs), lanes: None, pieces, if_kept: None });
        }
    }

    /// What the output owes at an event, although no value of a generic input says so.
    fn untranslated(&self) -> Option<Outcome> {
        let (before, after) = self.events.0.instr.zip(self.events.1.instr).filter(|_| self.pair.is_generic())?;
        let reason = match Kind::of(before.opcode) {
            Kind::InlineAsm if !inspect::is_same_assembly(self.pair, before, after) => {
                "inline assembly has other flags, constraints or fixed registers"
            }
            Kind::Call if self.pair.duties.contains(Duties::TRANSLATES) => {
                let output = &self.pair.programs[1];
                let id = output.module?.facts(&output.function.name)?.kernel_id?;
                let is_passed = [before, after].iter().any(|call| call.regs().any(|used| used.reg == KERNEL_ID.into()));
                (is_passed && held(self.events.1, KERNEL_ID)[0].known() != Some(id)).then_some(())?;
                "a callee is not told the number of its kernel, by which it finds its variables in LDS"
            }
            _ => return None,
        };
        Some(Outcome::because(Verdict::Unknown, reason).at(after))
    }

    /// What the caller may rely on, as far as it is due at the output's stage.
    fn given_back(&self, all: &mut Vec<Comparison<'a, 'b>>) {
        let (pair, (before, after)) = (self.pair, self.events);
        let (function, frame, [from, to]) = (pair.function(Side::Before), &pair.programs[1].frame, pair.stages);
        let (convention, is_chain) = (Convention::of(function), abi::is_chain(function));
        if convention == Convention::None && !is_chain {
            return;
        }
        let says = |keys, key| abi::key(keys, key) == Some("true");
        // A chain function that turns all lanes on takes over those that were off.
        let takes_all_lanes = function.info.as_ref().is_some_and(|info| says(&info.other_keys, "hasInitWholeWave"));
        // Frame layout saves nothing in one whose header does not say that it goes on to another.
        let saves_lanes = !is_chain || says(&function.frame.other_keys, "hasTailCall");
        let runs_whole_wave = matches!(before.kind, EventKind::Exit { exit: Some(Exit::WholeWaveReturn), .. });
        // A header may have its own list of the registers that are to be saved.
        let is_to_be_saved = |reg: PhysReg| {
            let list = abi::key(&function.other_keys, "calleeSavedRegisters");
            let mut listed = list.into_iter().flat_map(|list| list.split(['[', ']', ',', ' ', '\'', '"', '\n']));
            list.is_none()
                || frame.frame_register == reg.into()
                || listed.any(|name| name.parse().ok() == Some(Reg::from(reg)))
        };
        let passed = |reg: PhysReg| {
            before.operands.iter().any(|operand| matches!(operand.label, Label::Register(RegOperand { reg: Reg::Phys(own), .. }) if own.overlaps(reg)))
        };
        let was_on = self.was_on();
        for (cell, lanes) in self.written() {
            let waveproof_machine::Holder::File(file) = cell.holder else { continue };
            let reg = PhysReg::tuple(file, cell.dword, 1);
            let is_stack = pair.programs.iter().any(|program| program.frame.stack_register == reg.into());
            let is_listed = |side| abi::whole_wave_registers(pair.function(side)).any(|own| own.overlaps(reg));
            let is_whole_wave = saves_lanes
                && (is_listed(Side::Before) || is_listed(Side::After) || (runs_whole_wave && file == RegFile::Vgpr));
            let is_scratch_base = matches!(file, RegFile::FlatScratch | RegFile::Ttmp)
                || frame.descriptor.into_iter().flat_map(abi::dwords).any(|own| own == reg);
            let is_preserved = is_stack
                || ((is_scratch_base || (convention.preserves(reg, pair.target) && is_to_be_saved(reg)))
                    && !passed(reg));
            // The stage from which the code keeps the register itself.
            let due = match file {
                _ if is_stack || is_scratch_base => Stage::Early,
                RegFile::Sgpr if frame.frame_register != reg.into() => Stage::SgprsSaved,
                _ => Stage::LaidOut,
            };
            if to < due || (lanes == Lanes::One && (frame.is_bottom || !is_preserved)) {
                continue;
            }
            let entry = self
                .layouts
                .0
                .stack_pointer
                .filter(|_| is_stack)
                .unwrap_or_else(|| self.layouts.0.at_entry(reg.into())[0]);
            let (ours, theirs) = (held(before, reg)[0], held(after, reg)[0]);
            // A register is owed by the pass that has to save it. Any other pass owes what the input gives back.
            let mut push = |lanes, is_owed: bool| {
                let (ours, if_kept) = if is_owed { (entry, None) } else { (ours, (!is_stack).then_some(entry)) };
                all.push(Comparison { label: label(reg), lanes, pieces: vec![(ours, theirs)], if_kept })
            };
            match file {
                _ if is_stack => push(None, pair.is_laid_out_by_pass()),
                // Frame layout alone saves no SGPR.
                RegFile::Sgpr => push(None, from < due && (to == due || !function.vregs.is_empty())),
                _ if lanes == Lanes::One => push(None, false),
                _ => {
                    if is_preserved {
                        push(Some(was_on), from < due);
                    }
                    // Nor does it save a lane that is off in a register that is not reserved for that.
                    if !is_chain || (cell.dword >= CHAIN_ARGUMENTS && !takes_all_lanes) {
                        push(Some(!was_on), from < due && is_whole_wave);
                    }
                }
            }
        }
    }

    /// What a call says in operands that have no value.
    fn fixed_operands(&self) -> Option<Outcome> {
        let (before, after) = self.events.0.instr.zip(self.events.1.instr)?;
        let mask = abi::Mask::text;
        let link =
            |call: &Instr| call.regs().next().filter(|def| def.is_def() && !def.is_implicit()).map(|def| def.reg);
        let callee =
            |call: &Instr| call.explicit().iter().find(|operand| matches!(operand, Operand::Address(_))).cloned();
        let faults = [
            (
                mask(before) != mask(after) && !self.pair.duties.contains(Duties::PROPAGATES_MASKS),
                "a call has another register mask",
            ),
            (
                link(after).is_some_and(|reg| reg != abi::RETURN_ADDRESS.into())
                    && link(before).is_none_or(|reg| reg == abi::RETURN_ADDRESS.into()),
                "a call leaves the return address in another register",
            ),
            (callee(after).is_some() && callee(before) != callee(after), "a call names another callee"),
        ];
        let (_, reason) = faults.into_iter().find(|(applies, _)| {
            *applies
                && matches!(Kind::of(before.opcode), Kind::Call | Kind::Exit(Exit::TailCall | Exit::Chain))
                && Kind::of(before.opcode) == Kind::of(after.opcode)
        })?;
        // A mask that preserves less is no false promise.
        let is_careful = faults.iter().skip(1).all(|(applies, _)| !applies)
            && mask(before).zip(mask(after)).is_some_and(|(old, new)| preserves_no_more(old, new, self.pair.target));
        // Where the input names no callee, the output may name the right one.
        let is_named = faults[..2].iter().all(|(applies, _)| !applies) && callee(before).is_none();
        Some(
            Outcome::because(if is_careful || is_named { Verdict::Unknown } else { Verdict::Invalid }, reason)
                .at(after),
        )
    }

    /// What a call or an exit says that the machine does not read: how the wave ends, by how much a tail call moves the
    /// stack, how large a call's frame is, and which results it has.
    fn other_form(&self) -> Option<Outcome> {
        let (before, after) = self.events.0.instr.zip(self.events.1.instr)?;
        let numbers = |instr: &Instr| Vec::from_iter(instr.explicit().iter().filter_map(Operand::as_imm));
        let frame_after = |side, call: &Instr| {
            let blocks = &self.pair.function(side).blocks;
            let place = std::ptr::from_ref(call);
            let block = blocks.iter().position(|it| it.instrs.as_ptr_range().contains(&place))?;
            let at = blocks[block].instrs.partition_point(|it| std::ptr::from_ref(it) < place);
            let rest = blocks[block..].iter().flat_map(|it| &it.instrs).skip(at + 1);
            let mut rest = rest.take_while(|instr| Kind::of(instr.opcode) != Kind::Call);
            rest.find(|instr| Kind::of(instr.opcode) == Kind::Inert(Inert::CallFrame)).map(numbers)
        };
        let differs = match (Kind::of(before.opcode), Kind::of(after.opcode)) {
            (Kind::Exit(Exit::EndProgram), Kind::Exit(Exit::EndProgram)) => before.opcode != after.opcode,
            // Its value is not compared while a later pass has yet to keep it.
            (Kind::Exit(Exit::Return), Kind::Exit(Exit::Return)) => {
                let named = |exit: &Instr| {
                    exit.explicit().first().and_then(Operand::as_reg).map_or(abi::RETURN_ADDRESS.into(), |it| it.reg)
                };
                named(before) != named(after) && self.events.0.operands.iter().any(|it| self.is_unobserved(it))
            }
            (Kind::Exit(Exit::TailCall), Kind::Exit(Exit::TailCall)) => {
                numbers(before).last() != numbers(after).last() || before.opcode != after.opcode
            }
            (Kind::Exit(Exit::Chain), Kind::Exit(_)) => before.explicit().get(1..3) != after.explicit().get(1..3),
            (Kind::Call, Kind::Call) => {
                let has_other_frame = || {
                    frame_after(Side::Before, before).is_some_and(|old| Some(old) != frame_after(Side::After, after))
                };
                (self.pair.stages[1] < Stage::LaidOut && has_other_frame())
                    || (!self.pair.is_generic() && hides_result(before, after, self.pair.target))
            }
            _ => false,
        };
        differs.then(|| Outcome::because(Verdict::Unknown, "a call or an exit of another form").at(after))
    }
}

/// A callee writes its results, even in registers that the mask preserves.
fn hides_result(before: &Instr, after: &Instr, target: &Target) -> bool {
    let mask = abi::Mask::text(after).and_then(abi::Mask::read);
    let is_preserved = |reg| mask.as_ref().is_none_or(|mask| mask.preserves(reg, target));
    let results = |call: &Instr| {
        let defs = call.regs().filter(|def| def.is_def());
        Vec::from_iter(defs.filter_map(|def| if let Reg::Phys(reg) = def.reg { Some(reg) } else { None }))
    };
    let listed = RegSet::from_iter(results(after).into_iter().map(Part::from));
    results(before).into_iter().any(|reg| !listed.contains(reg.into()) && abi::dwords(reg.into()).any(is_preserved))
}

fn preserves_no_more(old: &str, new: &str, target: &Target) -> bool {
    let files = [(RegFile::Sgpr, 106), (RegFile::Vgpr, 256), (RegFile::Agpr, 256), (RegFile::Vcc, 2), (RegFile::M0, 1)];
    let mut all = files.into_iter().flat_map(|(file, count)| (0..count).map(move |at| PhysReg::tuple(file, at, 1)));
    let masks = abi::Mask::read(old).zip(abi::Mask::read(new));
    masks.is_some_and(|(old, new)| all.all(|reg| old.preserves(reg, target) || !new.preserves(reg, target)))
}

/// The bits of `after` that the type of a generic register has, if it has fewer.
fn cut_to<'b>(before: &Observed<'_>, after: &Observed<'b>) -> Option<Observed<'b>> {
    let cut = |(ours, theirs): (&Val, &Val<'b>)| (ours.width() <= theirs.width()).then(|| theirs.trunc(ours.width()));
    let is_mask = after.shape == Shape::LaneBits
        || (before.shape == Shape::LaneBits && after.pieces.iter().map(|piece| piece.width()).sum::<u32>() > 1);
    let pieces = before.pieces.iter().zip(&after.pieces).map(cut).collect::<Option<_>>().filter(|_| !is_mask)?;
    Some(Observed { pieces, ..after.clone() })
}

/// The pieces of two observed operands. `None` if their sizes differ.
fn side_by_side<'a, 'b>(before: &Observed<'a>, after: &Observed<'b>) -> Option<Vec<(Val<'a>, Val<'b>)>> {
    fn bit<'d>(observed: &Observed<'d>) -> Option<Val<'d>> {
        if let [bit] = observed.pieces[..]
            && bit.width() == 1
        {
            return Some(bit);
        }
        let mask = (observed.pieces.len() <= 2 && observed.shape != Shape::Vector).then(|| join(&observed.pieces))?;
        (mask.width() == mask.domain().wave_size()).then(|| mask.mask_bit())
    }
    if before.shape == Shape::LaneBits || after.shape == Shape::LaneBits {
        return Some(vec![(bit(before)?, bit(after)?)]);
    }
    let pairs: Vec<_> = match (before.pieces.len(), after.pieces.len()) {
        // Two dwords may be a lane mask or a double, which is best kept whole.
        (2, 2) => vec![(join(&before.pieces), join(&after.pieces))],
        (a, b) if a == b => before.pieces.iter().copied().zip(after.pieces.iter().copied()).collect(),
        _ => return None,
    };
    pairs.iter().all(|(a, b)| a.width() == b.width()).then_some(pairs)
}
