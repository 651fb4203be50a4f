//! Inline assembly: an event if it has effects, and else an unknown function of what it reads.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use waveproof_isa::decode::{self, ASM_DIALECT, Opaque, fixed_register};
use waveproof_isa::value::{Id, Space, Val};
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, RegOperand, Symbol};

use crate::event::{ALL_SPACES, SHARED, supplied};
use crate::operands::operand;
use crate::run::{Machine, OpaqueLoad};
use crate::{EventKind, Observed, Result, Shape, Unsupported};

/// Bits of the flag word of `INLINEASM`.
const ASM_SIDE_EFFECTS: i64 = 1;
const ASM_MAY_STORE: i64 = 16;
const ASM_MAY_LOAD_OR_STORE: i64 = 8 | ASM_MAY_STORE;
const ASM_CONVERGENT: i64 = 32;

impl<'d> Machine<'_, 'd> {
    /// The text of assembly need not touch a register that no constraint gives it, so no counterexample rests on that.
    pub(crate) fn asm_extras<'i>(&self, instr: &'i Instr) -> Vec<&'i Operand> {
        let counts = !self.settings.is_replay && !self.settings.is_from_generic;
        if counts && decode::Kind::of(instr.opcode) == decode::Kind::InlineAsm {
            decode::asm_extras(instr)
        } else {
            Vec::new()
        }
    }

    /// What else says how the text is read: its dialect, and the fixed registers of its values, which it may name.
    fn spelling(&self, instr: &Instr) -> Option<Val<'d>> {
        (!self.settings.is_replay && !self.settings.is_from_generic).then_some(())?;
        let fixed = Vec::from_iter(decode::asm_values(instr).into_iter().map(|value| fixed_register(value.as_reg()?)));
        Some(self.token((fixed, decode::asm_flags(instr) & ASM_DIALECT)))
    }

    /// Each result among those is an unknown function of `args`, which goes by the name of its register if that is fixed.
    fn define_extras(&mut self, instr: &Instr, text: Symbol, args: &[Id]) -> Result<()> {
        let defs = self.asm_extras(instr).into_iter().filter(|it| it.as_reg().is_some_and(RegOperand::is_def));
        defs.enumerate().try_for_each(|(rank, def)| {
            let own = def.as_reg().and_then(fixed_register).map_or(rank.to_string(), |reg| reg.to_string());
            self.define_opaque(instr, [def].into_iter(), &Opaque::named(format!("{text} {own}").into()), args)
        })
    }

    pub(crate) fn inline_asm(&mut self, instr: &'d Instr) -> Result<()> {
        let (Operand::Address(text), flags) = (operand(instr, 0)?, decode::asm_flags(instr)) else {
            return Err(Unsupported::new("operands of INLINEASM"));
        };
        let (name, mut values) = (Symbol::from(text), decode::asm_values(instr));
        let extras = self.asm_extras(instr).into_iter().filter(|it| it.as_reg().is_some_and(|reg| !reg.is_def()));
        let fixed = Vec::from_iter(extras.clone().filter_map(|it| fixed_register(it.as_reg()?)));
        let names = (!fixed.is_empty()).then(|| self.token(fixed));
        values.extend(extras);
        let values = || values.iter().copied();
        if !decode::asm_has_effects(instr) {
            let is_vector =
                |operand: &Operand| operand.as_reg().is_some_and(|reg| self.wave.is_vector(reg) == Ok(true));
            let is_scalar = !values().any(is_vector);
            // A compiler cannot know what it gives, so a replay may pick that where it reads nothing.
            let is_ordinary = |def: &RegOperand| {
                def.is_def() && !matches!(def.reg, Reg::Phys(PhysReg { file: RegFile::Exec | RegFile::Mode, .. }))
            };
            if self.settings.is_replay && values().all(|value| value.as_reg().is_some_and(is_ordinary)) {
                let domain = self.wave.domain;
                let picked =
                    |index, _, width| Val::constant(domain, 64, FxBuildHasher.hash_one((text, index))).trunc(width);
                return self.define(instr, values().filter_map(Operand::as_reg), false, picked);
            }
            let lists_exec = instr.regs().any(|it| matches!(it.reg, Reg::Phys(reg) if reg.file == RegFile::Exec));
            let mut args = Vec::from_iter(
                (!is_scalar || lists_exec || flags & ASM_CONVERGENT != 0).then(|| self.wave.exec().id()),
            );
            args.push(self.wave.mode().id());
            args.extend(names.into_iter().chain(self.spelling(instr)).map(Val::id));
            let lanes = (!is_scalar).then(|| self.wave.active());
            values().try_for_each(|value| self.push_source(&mut args, value, lanes))?;
            let load = OpaqueLoad { text: Some(name), ..self.opaque_load(instr) };
            self.define_opaque(instr, values(), &Opaque::named(name), &args)?;
            self.define_extras(instr, name, &args)?;
            // It may trap, for all that LLVM knows.
            self.run.opaque_loads.push(OpaqueLoad { first_result: self.wave.first_written, ..load });
            return Ok(());
        }
        let mut uses = vec![Observed::new("the flags", Shape::Scalar, self.wave.constant(32, flags as u64 & 0x19))];
        uses.extend(self.observe_all(values())?);
        uses.extend(names.map(|names| Observed::new("the names of its registers", Shape::Scalar, names)));
        self.note_masked_sources(&uses);
        let mut event = self.wave_event(EventKind::Effect(name), Some(instr), uses);
        event.context.push(self.observe_mode());
        // Without a memory clobber, only instruction selection may move an access across it.
        let is_private_too = flags & ASM_MAY_LOAD_OR_STORE != 0 && !self.settings.is_replay;
        let spaces: &[Space] = if is_private_too { &ALL_SPACES } else { &SHARED };
        let only_reads = self.settings.is_replay && flags & (ASM_SIDE_EFFECTS | ASM_MAY_STORE) == 0;
        let number = self.record(event, spaces, if only_reads { &[] } else { spaces });
        self.endings += 1;
        if !self.settings.is_from_generic {
            self.stops.add(self.wave.path, self.wave.path);
        }
        self.define(instr, values().filter_map(Operand::as_reg), false, supplied(number))?;
        self.define_extras(instr, name, &[number.id()])
    }
}
