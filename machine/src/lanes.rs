//! Whole-wave and whole-quad mode, kill and demote: the lanes that run, as opposed to those that are live.

use waveproof_isa::abi;
use waveproof_isa::class::Bank;
use waveproof_isa::decode::{self, Exit, Helpers, Kind, LaneControl};
use waveproof_isa::target::Generation;
use waveproof_isa::value::{Input, Val};
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile};

use crate::event::ALL_SPACES;
use crate::helpers::{Demand, compared_into, sees_other_lanes};
use crate::operands::{def, immediate, malformed, operand, plain, register};
use crate::place::{Holder, Place};
use crate::run::Machine;
use crate::wave::Wave;
use crate::{Cell, Event, EventKind, Lanes, Observed, Result, Shape, Unsupported, join, split};

impl<'d> Machine<'_, 'd> {
    /// The mask with all four lanes of each quad in which `mask` has one.
    pub(crate) fn whole_quads(&mut self, mask: Val<'d>) -> Val<'d> {
        if self.quad_masks.contains(&mask.id()) {
            return mask;
        }
        let (bit, lane) = (mask.mask_bit(), Val::lane(mask.domain()));
        let quads = (1..4).fold(bit, |any, neighbour| any | bit.at_lane(lane ^ neighbour)).ballot();
        self.quad_masks.insert(quads.id());
        quads
    }

    /// `S_WQM` on a mask of the wave's size.
    pub(crate) fn widen_to_quads(&mut self, instr: &Instr) -> Result<()> {
        let mask = self.wave.read_scalar(operand(instr, 1)?, self.wave.target.wave_size())?;
        let quads = self.whole_quads(mask);
        self.wave.write(def(instr)?, quads)?;
        self.wave.write(&plain(PhysReg::SCC), mask.ne(0))
    }

    /// `DS_BPERMUTE_B32`. Whether it has the operands that the hardware takes.
    pub(crate) fn permute_backward(&mut self, instr: &Instr) -> Result<bool> {
        let is_vector =
            |source: &waveproof_mir::Operand| source.as_reg().is_some_and(|reg| self.wave.is_vector(reg) == Ok(true));
        let [_, address, data, waveproof_mir::Operand::Imm(offset @ 0..=0xffff)] = instr.explicit() else {
            return Ok(false);
        };
        if !is_vector(address) || !is_vector(data) {
            return Ok(false);
        }
        let (address, data) = (self.wave.read(address, 32)? + *offset as u64, self.wave.read(data, 32)?);
        let value = waveproof_isa::ops::permute_backward(self.wave.target, self.wave.active(), address, data);
        self.wave.write(def(instr)?, value).map(|()| true)
    }

    fn live_place(&self) -> Place {
        Place { holder: Holder::Live, span: self.wave.target.exec().span, bank: Bank::Scalar }
    }

    pub(crate) fn live(&self) -> Val<'d> {
        join(&self.wave.load(self.live_place(), None))
    }

    fn set_live(&mut self, mask: Val<'d>) {
        self.wave.store(Reg::None, self.live_place(), &split(mask), None);
    }

    fn demand(&self) -> Option<&'d Demand> {
        self.program.demand.as_ref().filter(|_| self.settings.implies_helpers)
    }

    /// What holds from the function's first instruction, wherever the pseudo-instruction that says so stands.
    pub(crate) fn initialize_lanes(&mut self) -> Result<()> {
        let (wave_size, entry) = (self.wave.target.wave_size(), self.wave.exec());
        for instr in &self.program.function.blocks[0].instrs {
            let mask = match Kind::of(instr.opcode) {
                Kind::Lanes(LaneControl::InitExec) => self.wave.constant(wave_size, immediate(instr, 0)? as u64),
                Kind::Lanes(LaneControl::InitWholeWave) => entry.lit(u64::MAX),
                // Seven bits of an argument count the threads.
                Kind::Lanes(LaneControl::InitExecFromInput) => {
                    let argument = self.argument_behind(register(instr, 0)?.reg).map_err(|why| why.at(instr))?;
                    let count =
                        (self.wave.read(&Operand::Reg(plain(argument)), 32)? >> immediate(instr, 1)? as u32) & 0x7f;
                    let below = (entry.lit(1) << (count & u64::from(wave_size - 1))) - 1;
                    count.eq(u64::from(wave_size)).select(entry.lit(u64::MAX), below)
                }
                _ => continue,
            };
            self.wave.set_exec(mask);
            self.set_live(mask);
        }
        if self.demand().is_some_and(|demand| demand.exact_from[0] > 0) {
            let quads = self.whole_quads(self.wave.exec());
            self.wave.set_exec(quads);
        }
        Ok(())
    }

    /// Each takes effect at the start of its own block, and of two the later comes first.
    fn is_sole_initializer(&self, instr: &Instr) -> bool {
        use LaneControl::*;
        let initializes = |other: &&Instr| {
            matches!(Kind::of(other.opcode), Kind::Lanes(InitExec | InitExecFromInput | InitWholeWave))
        };
        let mut all = self.program.function.blocks[0].instrs.iter().filter(initializes);
        all.next().is_some_and(|first| std::ptr::eq(first, instr)) && all.next().is_none()
    }

    /// The physical register that `reg` is, or is a copy of.
    fn argument_behind(&self, mut reg: Reg) -> Result<PhysReg> {
        for instr in self.program.function.blocks[0].instrs.iter().rev() {
            if instr.regs().any(|def| def.is_def() && def.reg == reg) {
                let is_copy = Kind::of(instr.opcode) == Kind::Copy && register(instr, 1)?.sub.is_none();
                reg = if is_copy { register(instr, 1)?.reg } else { Reg::None };
            }
        }
        if let Reg::Phys(reg) = reg { Ok(reg) } else { Err(Unsupported::new("a thread count that is not an argument")) }
    }

    /// Runs `instr` in the lanes that need it.
    pub(crate) fn in_its_lanes(&mut self, at: (usize, usize), instr: &'d Instr, kind: Kind) -> Result<()> {
        let Some(demand) = self.demand() else { return self.instruction(at, instr, kind) };
        let has_quads = demand.exact_from[0] > 0;
        if has_quads && at.1 >= demand.exact_from[at.0] {
            self.wave.set_exec(self.wave.exec() & self.live());
        }
        let (exec, steers) = (self.wave.exec(), decode::writes_exec(instr));
        let exact = if has_quads { exec & self.live() } else { exec };
        let is_scalar_copy = kind == Kind::Copy
            && instr.regs().any(|reg| matches!(reg.reg, Reg::Phys(PhysReg { file: RegFile::Exec, .. })));
        // What nothing needs in helper lanes may run there all the same.
        let is_open = has_quads && self.settings.helpers_may_run && !demand.needs.contains_key(&at);
        let lanes = match demand.needs.get(&at) {
            _ if matches!(
                kind,
                Kind::Lanes(LaneControl::KillIf | LaneControl::KillUnlessCompare | LaneControl::Demote)
            ) =>
            {
                self.instruction(at, instr, kind)?;
                let kept = if at.1 < demand.exact_from[at.0] { self.whole_quads(self.live()) } else { self.live() };
                if kind == Kind::Lanes(LaneControl::Demote) {
                    self.wave.set_exec(exec & kept);
                }
                return Ok(());
            }
            _ if steers || kind.transfers_control() || matches!(kind, Kind::Structured(_)) => {
                return self.instruction(at, instr, kind);
            }
            Some(Helpers::Wave) => exec.lit(u64::MAX),
            Some(Helpers::StrictQuad) => self.whole_quads(exec),
            Some(Helpers::Quad) => exec,
            None if is_open && sees_other_lanes(instr, kind, self.wave.target) => {
                let is_on = self.wave.undefined_for(Cell { holder: Holder::Live, dword: 0 }, Lanes::Each, 1);
                self.is_helper(demand).select(is_on, exact.mask_bit()).ballot()
            }
            None if is_scalar_copy => exec,
            None => exact,
        };
        self.wave.set_exec(lanes);
        self.wave.written.clear();
        let done = match (kind, decode::set_inactive_sources(instr)) {
            (Kind::Lanes(LaneControl::SetInactive), Some(sources)) => self.set_inactive(instr, sources, exec),
            _ => self.instruction(at, instr, kind),
        };
        if self.wave.path.known() != Some(0) {
            self.wave.set_exec(exec);
            self.wave.written.pop();
            if let Some(mask) = compared_into(instr, self.wave.target).filter(|_| is_open) {
                let bit = join(&self.wave.load(self.wave.place(&mask)?, None)).mask_bit();
                let (is_helper, any) = (self.is_helper(demand), self.wave.undefined(&mask, 1)?);
                self.wave.write(&mask, is_helper.select(any, bit).ballot())?;
            }
        }
        done
    }

    /// Whether each lane could be on as a helper.
    fn is_helper(&mut self, demand: &Demand) -> Val<'d> {
        let at_entry = Val::input(self.wave.domain, self.wave.target.wave_size(), Input::Exec);
        let live = if demand.changes_helpers { self.live() } else { at_entry };
        (self.whole_quads(live) & !live).mask_bit()
    }

    /// The lanes of `chosen` take the first source, and the other active ones the second.
    fn set_inactive(&mut self, instr: &Instr, [active, inactive]: [&Operand; 2], chosen: Val<'d>) -> Result<()> {
        let (result, width) = (def(instr)?, self.wave.bits(def(instr)?)?.min(64));
        let value = chosen.mask_bit().select(self.wave.read(active, width)?, self.wave.read(inactive, width)?);
        // Up to LLVM 19 it inverts exec twice, and says so.
        if instr.regs().any(|def| def.is_def() && def.reg == PhysReg::SCC.into()) {
            self.wave.clobber_scc();
        }
        self.wave.write(result, value.assuming(self.wave.active()))
    }

    pub(crate) fn lane_control(&mut self, instr: &'d Instr, control: LaneControl) -> Result<()> {
        let (exec, wave_size) = (self.wave.exec(), self.wave.target.wave_size());
        match control {
            LaneControl::Needs(_) | LaneControl::SoftQuad => self.copy(instr),
            // It becomes an `S_OR_SAVEEXEC` with this operand.
            LaneControl::Enter(Helpers::Wave) if !decode::turns_all_lanes_on(instr) => {
                Err(Unsupported::new("whole-wave mode for only some lanes"))
            }
            LaneControl::Enter(helpers) => {
                self.wave.write(def(instr)?, exec)?;
                let lanes = if helpers == Helpers::Wave { exec.lit(u64::MAX) } else { self.whole_quads(exec) };
                self.wave.set_exec(lanes);
                self.wave.clobber_scc();
                Ok(())
            }
            LaneControl::Leave => {
                let saved = self.wave.read_scalar(operand(instr, 1)?, wave_size)?;
                self.wave.write(def(instr)?, saved)
            }
            LaneControl::SetInactive => {
                // From LLVM 20, `si-wqm` gives it the mask from before whole-wave mode. Earlier it sets exec itself.
                let sources = decode::set_inactive_sources(instr).ok_or_else(|| malformed(instr))?;
                let saved = operand(instr, 5).map_err(|_| Unsupported::new("V_SET_INACTIVE of LLVM 19 or earlier"))?;
                let saved = self.program.selecting_mask(instr, saved);
                let chosen =
                    if self.program.turns_helpers_on { self.wave.read_scalar(&saved, wave_size)? } else { exec };
                self.set_inactive(instr, sources, chosen)
            }
            LaneControl::CopyAll => {
                let pieces = self.wave.read_pieces(register(instr, 1)?, None)?;
                self.wave.write_pieces(def(instr)?, &pieces, None)
            }
            LaneControl::InitExec | LaneControl::InitExecFromInput | LaneControl::InitWholeWave
                if !self.is_sole_initializer(instr) =>
            {
                Err(Unsupported::new("exec is initialized twice, or outside the first block"))
            }
            LaneControl::InitExec | LaneControl::InitExecFromInput => Ok(()),
            LaneControl::InitWholeWave => {
                self.wave.write(def(instr)?, Val::input(self.wave.domain, wave_size, Input::Exec))
            }
            LaneControl::KillIf | LaneControl::Demote => {
                let bit = self.wave.read_mask_bit(operand(instr, 0)?)?;
                self.kill_lanes(instr, bit.eq(u64::from(immediate(instr, 1)? != 0)));
                Ok(())
            }
            LaneControl::KillUnlessCompare => {
                let mut source = |index| self.wave.read(operand(instr, index)?, 32);
                let (a, b) = (source(0)?, source(1)?);
                let flushes = (self.wave.mode() >> 4).bit(0).eq(0);
                let [a, b] = [a, b].map(|value| flushes.select(value.flush_denormal(), value));
                self.kill_lanes(instr, !compare(a, b, immediate(instr, 2)?));
                Ok(())
            }
            LaneControl::LiveMask => self.wave.write(def(instr)?, self.live()),
            LaneControl::EndUnlessScc => {
                let goes_on = self.wave.read_scalar(&Wave::implicit(instr, PhysReg::SCC), 1)?;
                self.end_unless(instr, goes_on);
                Ok(())
            }
        }
    }

    fn kill_lanes(&mut self, instr: &'d Instr, killed: Val<'d>) {
        let killed = (killed & self.wave.active()).ballot();
        self.set_live(self.live() & !killed);
        self.end_unless(instr, self.live().ne(0));
        self.wave.set_exec(self.wave.exec() & !killed);
    }

    /// A wave with no live lane ends. A pixel shader that is expected to export first makes an empty export.
    fn end_unless(&mut self, instr: &'d Instr, goes_on: Val<'d>) {
        let (path, exec, function) = (self.wave.path, self.wave.exec(), self.program.function);
        // A geometry shader has to send its closing message, so LLVM lets it run on.
        if abi::calling_convention(function) == "amdgpu_gs" {
            return;
        }
        self.wave.path = path & !goes_on;
        self.wave.set_exec(exec.lit(0));
        let attribute = |name| function.ir.as_ref().and_then(|ir| ir.attributes.get(name)).map(|value| value != "0");
        let (color, depth) =
            (attribute("amdgpu-color-export").unwrap_or(true), attribute("amdgpu-depth-export").unwrap_or(false));
        let generation = self.wave.target.generation();
        if abi::calling_convention(function) == "amdgpu_ps" && (color || depth || generation < Generation::Gfx10) {
            const TARGETS: [i64; 3] = [9, 0, 8];
            let target = TARGETS[if generation < Generation::Gfx11 { 0 } else { 1 + usize::from(!color) }];
            let field = |value: i64| Observed::new("an operand", Shape::Scalar, self.wave.constant(32, value as u64));
            let valid_mask = i64::from(self.heeds_valid_mask(target));
            self.record_export(instr, "EXP_DONE".into(), target, [target, valid_mask, 0, 0].map(field).into());
        }
        let mut event =
            self.wave_event(EventKind::Exit { exit: Some(Exit::EndProgram), is_last: false }, Some(instr), Vec::new());
        event.context.push(self.observe_mode());
        self.record(Event { registers: Some(self.wave.cells.clone()), ..event }, &ALL_SPACES, &[]);
        self.wave.path = path & goes_on;
        self.wave.set_exec(exec);
    }
}

/// LLVM's condition codes have a bit each for equal, greater, less and unordered, and one for "any NaN will do".
fn compare<'d>(a: Val<'d>, b: Val<'d>, code: i64) -> Val<'d> {
    let cases = [a.feq(b), b.flt(a), a.flt(b), a.is_nan() | b.is_nan()];
    let chosen = cases.into_iter().zip(0..).filter(|(_, bit)| code >> bit & 1 != 0);
    chosen.fold(a.sized(1, 0), |any, (case, _)| any | case)
}
