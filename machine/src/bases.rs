//! Notes what is written to the registers that frame layout will make addresses from.

use waveproof_isa::abi::{self, BASE_POINTER, FLAT_SCRATCH, Stage};
use waveproof_isa::decode::Kind;
use waveproof_mir::Instr;

use crate::run::Machine;
use crate::{Cell, Lanes};

impl<'d> Machine<'_, 'd> {
    pub(crate) fn note_bases(&mut self, instr: &'d Instr, kind: Kind) {
        let frame = &self.program.frame;
        // Real code of these kinds leaves such a register alone, even if it names it as a def.
        let is_exempt = matches!(kind, Kind::Inert(_) | Kind::Call | Kind::Nop | Kind::InlineAsm);
        if is_exempt || self.settings.is_replay || frame.stage == Stage::LaidOut {
            return;
        }
        let bases = [frame.stack_register, frame.frame_register, BASE_POINTER.into(), FLAT_SCRATCH.into()];
        for dword in instr.regs().filter(|def| def.is_def()).flat_map(|def| abi::dwords(def.reg)) {
            if bases.into_iter().chain(frame.descriptor).flat_map(abi::dwords).any(|base| base == dword) {
                let value = self.wave.cells.get(self.wave.domain, Cell::of(dword), Lanes::One);
                self.run.base_writes.push((instr, dword, value.id()));
            }
        }
    }
}
