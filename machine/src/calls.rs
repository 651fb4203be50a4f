//! Calls and exits: the boundaries at which physical registers count by name.

use waveproof_isa::abi::{self, RETURN_ADDRESS};
use waveproof_isa::decode::{self, Exit, Inert};
use waveproof_isa::facts::Extension;
use waveproof_isa::value::{Space, ones};
use waveproof_mir::{Instr, Operand, Reg, RegFile, RegOperand};

use crate::event::{ALL_SPACES, SHARED, supplied};
use crate::operands::{immediate, operand, plain};
use crate::run::Machine;
use crate::{Event, EventKind, Label, Observed, Result, Unsupported};

/// In the numbering of a call's results, where those of each file begin.
const RESULT_BASES: [(RegFile, u16); 6] = [
    (RegFile::Vgpr, 0),
    (RegFile::Sgpr, 1024),
    (RegFile::Agpr, 2048),
    (RegFile::Vcc, 3080),
    (RegFile::M0, 3082),
    (RegFile::Scc, 3083),
];
const MODE_RESULT: u16 = 3072;
/// How many low bits of the mode a callee may change: under `strictfp`, and where the call lists a def of the mode.
const ROUNDING_BITS: u32 = 4;
const MODE_BITS: u32 = 10;

impl<'d> Machine<'_, 'd> {
    pub(crate) fn inert(&mut self, instr: &'d Instr, inert: Inert) -> Result<()> {
        match inert {
            Inert::CallFrame if immediate(instr, 0)? != 0 => Err(Unsupported::new("a call frame that moves the stack")),
            Inert::Wait if self.settings.is_replay => Ok(()),
            Inert::Wait | Inert::Lifetime if !self.settings.is_from_generic => {
                let (path, accesses, opaque_loads) =
                    (self.wave.path, self.run.accesses.len(), self.run.opaque_loads.len());
                let events = self.counters.each_ref().map(|counter| counter.count(path, path));
                let passed = if inert == Inert::Wait { &mut self.run.waits } else { &mut self.run.markers };
                passed.push(crate::Passed { instr, path, events, accesses, opaque_loads });
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// The target of a call or jump. It is a value, wherever it is kept.
    fn observe_target(&mut self, target: &Operand) -> Result<Vec<Observed<'d>>> {
        let observed = self.observe_all([target])?.into_iter();
        Ok(observed.map(|value| Observed { label: Label::Other("the target"), ..value }).collect())
    }

    fn boundary(&self, kind: EventKind, instr: &'d Instr, operands: Vec<Observed<'d>>) -> Event<'d> {
        let mut event = self.wave_event(kind, Some(instr), operands);
        event.context.push(self.observe_mode());
        Event { registers: Some(self.wave.cells.clone()), ..event }
    }

    pub(crate) fn call(&mut self, instr: &'d Instr) -> Result<()> {
        let is_use = |operand: &&Operand| operand.as_reg().is_none_or(|reg| !reg.is_def());
        let target = instr.explicit().iter().find(is_use).ok_or_else(|| crate::operands::malformed(instr))?;
        let mut operands = self.observe_target(target)?;
        operands.extend(self.observe_all(instr.operands.iter().filter(|operand| operand.is_implicit()))?);
        // A callee reaches only the stack objects whose addresses it has, which a replay cannot tell.
        let changed: &[Space] = if self.settings.is_replay { &SHARED } else { &ALL_SPACES };
        let number = self.record(self.boundary(EventKind::Call, instr, operands), &ALL_SPACES, changed);
        self.stops.add(self.wave.path, self.wave.path);
        self.clobber_caller_saved(instr)?;
        let result = supplied(number);
        let changed = if decode::may_set_any_mode(instr) {
            Some(MODE_BITS)
        } else {
            self.program.is_strict.then_some(ROUNDING_BITS)
        };
        if let Some(bits) = changed.filter(|_| !self.settings.is_replay && !self.settings.is_from_generic) {
            self.wave.set_mode(self.wave.mode().insert(0, result(MODE_RESULT, false, bits)));
        }
        let extension = self.result_extension(instr);
        let is_mode = |def: &RegOperand| matches!(def.reg, Reg::Phys(reg) if reg.file == RegFile::Mode);
        for def in instr.regs().filter(|def| def.is_def() && !is_mode(def)) {
            let name = |(file, base): &(RegFile, u16)| match def.reg {
                Reg::Phys(reg) if reg.file == *file => Some((base + reg.span.start / 2, reg.span.start % 2 * 16)),
                _ => None,
            };
            match RESULT_BASES.iter().find_map(name).filter(|_| def.is_implicit()) {
                Some((first, low)) => self.define(instr, [def], false, |index, vector, width| {
                    let dword = result(first + index, vector, 32);
                    let extended = |it: Extension| {
                        if it.is_signed { dword.trunc(it.bits).sext(32) } else { dword & ones(it.bits) }
                    };
                    extension.filter(|_| first + index == 0).map_or(dword, extended).extract(low.into(), width)
                })?,
                None if def.is_implicit() => return Err(Unsupported::new("a call that writes a special register")),
                // The return address.
                None => self.wave.forget(self.wave.place(def)?),
            }
        }
        Ok(())
    }

    fn clobber_caller_saved(&mut self, call: &Instr) -> Result<()> {
        let Some(mask) = abi::Mask::text(call) else { return Ok(()) };
        let mask = abi::Mask::read(mask).ok_or_else(|| Unsupported::new("a call with an unusual register mask"))?;
        self.wave.clobber_scc();
        // A callee gives the frame register back, although its own mask counts that as a write.
        let frame = &self.program.frame;
        let kept = [frame.stack_register, abi::FRAME_REGISTER.into()].into_iter().chain(frame.descriptor);
        let kept = Vec::from_iter(kept.flat_map(abi::dwords));
        for &reg in self.program.read_registers() {
            let is_allocatable =
                matches!(reg.file, RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr | RegFile::Vcc | RegFile::M0);
            if is_allocatable && !mask.preserves(reg, self.wave.target) && !kept.contains(&reg) {
                self.wave.forget(self.wave.place(&plain(reg))?);
            }
        }
        Ok(())
    }

    pub(crate) fn exit(&mut self, instr: &'d Instr, exit: Exit) -> Result<()> {
        let mut operands = Vec::new();
        match exit {
            Exit::EndProgram => {}
            Exit::Epilog => operands = self.observe_all(instr.explicit())?,
            Exit::Return | Exit::WholeWaveReturn => {
                let named = instr.explicit().first().filter(|_| exit == Exit::Return).and_then(Operand::as_reg);
                // LLVM marks the return address `undef`, since it is kept as a callee-saved register.
                let address =
                    named.copied().filter(|named| named.reg != RETURN_ADDRESS.into()).unwrap_or(plain(RETURN_ADDRESS));
                operands.push(Observed { label: Label::Other("the return address"), ..self.observe(&address)? });
            }
            Exit::TailCall | Exit::Chain | Exit::Jump => operands = self.observe_target(operand(instr, 0)?)?,
        }
        let exec = match exit {
            Exit::WholeWaveReturn => Some(operand(instr, 0)?),
            Exit::Chain => instr.explicit().get(3).filter(|mask| !matches!(mask, Operand::RegMask(_))),
            _ => None,
        };
        if let Some(mask) = exec {
            if self.settings.awaits_epilogue {
                operands.push(Observed::new("exec in the epilogue", crate::Shape::Scalar, self.wave.exec()));
            }
            let mask = self.wave.read_scalar(mask, self.wave.target.wave_size())?;
            self.wave.set_exec(mask);
        }
        operands.extend(self.observe_all(instr.operands.iter().filter(|operand| operand.is_implicit()))?);
        let last = self.program.function.blocks.last().and_then(|block| block.instrs.last());
        let is_last = exit == Exit::Epilog && last.is_some_and(|last| std::ptr::eq(last, instr));
        let event = self.boundary(EventKind::Exit { exit: Some(exit), is_last }, instr, operands);
        self.record(event, &ALL_SPACES, &[]);
        self.wave.path = self.wave.constant(1, 0);
        Ok(())
    }

    /// The end of a block that has no successor.
    pub(crate) fn fall_off(&mut self, is_last: bool) {
        let mut event = self.wave_event(EventKind::Exit { exit: None, is_last }, None, Vec::new());
        event.context.push(self.observe_mode());
        self.record(Event { registers: Some(self.wave.cells.clone()), ..event }, &ALL_SPACES, &[]);
    }
}
