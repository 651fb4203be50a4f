//! The registers and lanes that a function owes its caller.

use waveproof_isa::abi::{self, Convention, Stage};
use waveproof_isa::decode::Exit;
use waveproof_isa::value::{Input, Val};
use waveproof_machine::{Cell, EventKind, Label, Lanes};
use waveproof_mir::{PhysReg, Reg, RegFile, RegOperand};

use super::{Boundary, Comparison, held, label};
use crate::{Side, inspect};

/// A chain function keeps nothing in the VGPRs below this one.
const CHAIN_ARGUMENTS: u16 = 8;

impl<'a, 'b> Boundary<'_, 'a, 'b> {
    /// What the caller may rely on, as far as it is due at the output's stage.
    pub(super) fn given_back(&self, all: &mut Vec<Comparison<'a, 'b>>) {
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

    /// Layout will save the caller's inactive lanes only in the registers that the header lists. The allocator is
    /// not asked, since it only chooses where the input's own writes of such lanes go.
    pub(super) fn unsaved_lanes(&self) -> Vec<Comparison<'a, 'b>> {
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
}
