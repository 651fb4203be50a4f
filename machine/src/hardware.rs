//! Writes of the mode and of other hardware registers.

use waveproof_isa::decode::{HardwareField, ModeWrite, Named};
use waveproof_isa::target::{Feature, Generation};
use waveproof_isa::value::Space;
use waveproof_mir::{Instr, PhysReg, RegFile};

use crate::event::ALL_SPACES;
use crate::operands::{immediate, operand, plain};
use crate::run::Machine;
use crate::{EventKind, Result, Unsupported};

const TRAPS_OR_BANKS: &str = "a mode that enables traps or selects a bank of VGPRs";
const MODE_TRAPS_OR_BANKS: std::ops::Range<u32> = 12..21;
const MODES_NOT_MODELLED: [(u32, &str); 2] =
    [(23, "a mode in which f16 results saturate"), (28, "a mode in which vector instructions are skipped")];
/// Up to gfx9.
const MODE_GPR_INDEX: u32 = 27;

impl<'d> Machine<'_, 'd> {
    pub(crate) fn set_mode(&mut self, instr: &'d Instr, write: ModeWrite) -> Result<()> {
        let (low, width) = match write {
            ModeWrite::Round => (0, 4),
            ModeWrite::Denormal => (4, 4),
            ModeWrite::SetReg => {
                let field = HardwareField(immediate(instr, 1)?);
                let (bits, is_mode) = (field.bits(), field.is_in_mode());
                let is_new = self.wave.target.generation() >= Generation::Gfx10;
                if let Some(dword) = field.flat_scratch_dword().filter(|_| is_new) {
                    if bits != (0..32) {
                        return Err(Unsupported::new("a write of a part of the flat scratch base"));
                    }
                    let half = PhysReg::tuple(RegFile::FlatScratch, dword, 1);
                    let value = self.wave.read_scalar(operand(instr, 0)?, 32)?;
                    return self.wave.write(&plain(half), value);
                }
                // On gfx1250 a constant's bits for the banks are written whatever the field.
                let spills_over = |value: i64| value >> MODE_TRAPS_OR_BANKS.start & 0xff != 0;
                if is_mode
                    && self.wave.target.has(Feature::GFX1250)
                    && operand(instr, 0)?.as_imm().is_some_and(spills_over)
                {
                    return Err(Unsupported::new(TRAPS_OR_BANKS));
                }
                let banks = MODE_TRAPS_OR_BANKS.map(|bit| (bit, TRAPS_OR_BANKS));
                for (bit, what) in MODES_NOT_MODELLED
                    .into_iter()
                    .chain(banks)
                    .chain((!is_new).then_some((MODE_GPR_INDEX, "GPR index mode, turned on by a write of the mode")))
                    .filter(|(bit, _)| is_mode && bits.contains(bit))
                {
                    let value = self.wave.read_scalar(operand(instr, 0)?, 32)?;
                    // To clear one matters too, if assembly or a callee may have set it.
                    if value.bit(bit - bits.start).known() != Some(0) || self.program.may_set_any_mode() {
                        return Err(Unsupported::new(what));
                    }
                }
                if is_mode
                    && bits == HardwareField::REPLAY_MODE.bits()
                    && self.wave.target.has(Feature::GFX1250)
                    && !self.program.function.instrs().any(|it| {
                        Named::GetRegister.is(it)
                            && HardwareField::of(it)
                                .is_none_or(|read| read.is_in_mode() && read.bits().contains(&bits.start))
                    })
                {
                    return Ok(());
                }
                if !is_mode || bits.end > 10 {
                    let uses = self.observe_all(instr.explicit())?;
                    // Another register may say what an address means.
                    let is_wall = !is_mode && !self.settings.is_replay && !self.settings.is_from_generic;
                    let spaces: &[Space] = if is_wall { &ALL_SPACES } else { &[] };
                    self.record(self.event(EventKind::Opaque("S_SETREG".into()), Some(instr), uses), spaces, spaces);
                }
                if !is_mode || bits.start >= 10 {
                    return Ok(());
                }
                (bits.start, bits.end.min(10) - bits.start)
            }
        };
        let value = self.wave.read_scalar(operand(instr, 0)?, width)?;
        self.wave.set_mode(self.wave.mode().insert(low, value));
        Ok(())
    }
}
