//! What the prologue of an entry function has to leave in the stack and scratch registers.

use waveproof_isa::abi::{self, FLAT_SCRATCH};
use waveproof_isa::alias::address_space;
use waveproof_isa::decode::{Addressing, HardwareField, Kind, MemoryOp, ModeWrite};
use waveproof_isa::target::{Feature, Generation};
use waveproof_isa::value::{Input, Val};
use waveproof_machine::{self as machine, Cell, Cells, Head, Lanes, Loops, Pieces, Result, Unsupported, split};
use waveproof_mir::{Function, Instr, MemOperand, Operand, PhysReg, Reg};
use waveproof_smt::graph::TRUE;

use super::{Layout, has_call, stack_growth, writes};
use crate::{Obligations, Pair, Runs, Side, accesses};

/// Whether the function writes the low and the high half of the flat scratch base.
fn sets_flat_scratch(function: &Function) -> [bool; 2] {
    let sets = |instr: &Instr, dword| match Kind::of(instr.opcode) {
        Kind::SetMode(ModeWrite::SetReg) => {
            HardwareField::of(instr).and_then(HardwareField::flat_scratch_dword) == Some(dword)
        }
        kind => !kind.is_inert() && writes(instr, PhysReg::tuple(FLAT_SCRATCH.file, dword, 1).into()),
    };
    [0, 1].map(|dword| function.instrs().any(|instr| sets(instr, dword)))
}

/// Whether a kernel that is given the means to set the base up, and may need it, gives them up or leaves them unused.
pub(crate) fn lacks_flat_scratch(pair: &Pair<'_>) -> bool {
    let (after, is_given) =
        (pair.function(Side::After), |side| abi::preloaded(pair.function(side), "flatScratchInit").is_some());
    let is_flat = |mem: &MemOperand| mem.address_space.is_none_or(|space| space == address_space::FLAT);
    let may_need = |instr: &Instr| match Kind::of(instr.opcode) {
        Kind::Memory(MemoryOp { addressing: Addressing::Flat { generic: true, .. }, .. }) => {
            instr.mem.is_empty() || instr.mem.iter().any(is_flat)
        }
        Kind::Generic => instr.mem.iter().any(is_flat),
        kind => kind == Kind::Call,
    };
    is_given(Side::Before)
        && pair.programs[1].frame.is_bottom
        && (!is_given(Side::After) || (pair.is_laid_out_by_pass() && sets_flat_scratch(after).contains(&false)))
        && after.instrs().any(may_need)
}

/// The place of that field in a descriptor's last dword. `ADD_TID_ENABLE` is the bit above it.
const INDEX_STRIDE: u32 = 21;

/// The two fields that give each lane its own scratch memory.
fn swizzle_by_lane(pair: &Pair<'_>) -> u64 {
    0b100 | u64::from((pair.target.wave_size() / 8).ilog2())
}

fn plus<'d>([low, high]: [Val<'d>; 2], offset: Val<'d>) -> [Val<'d>; 2] {
    let (low, carry) = low.add_with_carry(offset, offset.sized(1, 0));
    [low, high.add_with_carry(offset.lit(0), carry).0]
}

impl<'d> Obligations<'d> {
    /// Across layout, a flat access that may reach scratch memory finds the base that the prologue has to leave.
    pub(super) fn flat_scratch(&mut self, runs: &Runs<'_, 'd>) {
        let ids = |pieces: &Pieces| Vec::from_iter(pieces.iter().map(|piece| piece.id()));
        let (before, after) = (runs.of(Side::Before), runs.of(Side::After));
        if after.flat_bases.is_empty() || !runs.pair.is_laid_out_by_pass() {
            return;
        }
        let right = accesses::scratch_bases(runs.pair, runs.layout, before, 2);
        let mut settled = Vec::from_iter(right.iter().chain(before.flat_bases.iter().map(|(.., base)| base)).map(ids));
        for (instr, _, base) in &after.flat_bases {
            if let Some(first) = right.first().filter(|_| !settled.contains(&ids(base))) {
                self.source = ("the base of scratch memory", Some(instr));
                first.iter().zip(base).for_each(|(ours, theirs)| self.push(TRUE, ours.id(), theirs.id()));
                settled.push(ids(base));
            }
        }
    }
}

impl<'d> Layout<'d> {
    /// Starts the input with the right values, so that the output differs wherever it uses another.
    pub(super) fn after_entry_prologue(&mut self, pair: &'d Pair<'d>) -> Result<()> {
        let (after, own, frame) = (pair.function(Side::After), &pair.programs[0].frame, &pair.programs[1].frame);
        // On a compute queue such a frame starts above the room in which the VGPRs are saved.
        let saves_vgprs = abi::has_dynamic_vgprs(after, pair.target) && abi::calling_convention(after) == "amdgpu_cs";
        if saves_vgprs && (!after.stack.is_empty() || has_call(after)) {
            return Err(Unsupported::new("the frame of a shader with dynamic VGPRs"));
        }
        let is_set = |reg: Reg| after.instrs().any(|instr| !Kind::of(instr.opcode).is_inert() && writes(instr, reg));
        let constant = |value: u64| Pieces::from_iter([self.base.lit(value)]);
        if after.frame.has_calls || is_set(frame.stack_register) {
            let top = if is_set(frame.stack_register) {
                stack_growth(&pair.programs[1]) as u64
            } else {
                after.frame.stack_size << frame.scale
            };
            self.starts[0].values.push((own.stack_register, constant(top).into_vec()));
        }
        if matches!(own.frame_register, Reg::Phys(_))
            && after.instrs().any(|instr| super::sets(instr, frame.frame_register))
        {
            self.starts[0].values.push((own.frame_register, constant(0).into_vec()));
        }
        // Only a chain function is given these ready-made.
        if !abi::is_entry(after) {
            return Ok(());
        }
        let sets_flat_scratch = sets_flat_scratch(after).contains(&true);
        let uses_flat_scratch = pair.target.flat_scratch() && !pair.target.has(Feature::ARCHITECTED_FLAT_SCRATCH);
        let flat_scratch = (sets_flat_scratch || uses_flat_scratch).then_some((
            FLAT_SCRATCH.into(),
            FLAT_SCRATCH.into(),
            "flatScratchInit",
        ));
        let descriptor = own.descriptor.zip(frame.descriptor).filter(|(_, theirs)| matches!(theirs, Reg::Phys(_)));
        let registers =
            descriptor.map(|(ours, theirs)| (ours, theirs, "privateSegmentBuffer")).into_iter().chain(flat_scratch);
        let mut left = None;
        for (ours, theirs, argument) in registers {
            if is_set(theirs) {
                self.starts[0].undefined.push(PhysReg::SCC.into());
            }
            let value = match self.offset_for_wave(pair, argument) {
                Some(right) => right,
                None => {
                    let cells = match &mut left {
                        Some(cells) => cells,
                        None => left.insert(self.left_by_prologue(pair)?),
                    };
                    self.trusts_scratch_setup |= is_set(theirs) || (theirs == FLAT_SCRATCH.into() && sets_flat_scratch);
                    let mut value = self.on_trust(cells, theirs, self.wave_offset(pair).is_some());
                    if let Some(base) = self.relocated_base(pair).filter(|_| value.len() == 4) {
                        value[..2].copy_from_slice(&base);
                        value[3] = value[3].insert(INDEX_STRIDE, value[3].sized(3, swizzle_by_lane(pair)));
                    }
                    value
                }
            };
            self.starts[0].values.push((ours, value.into_vec()));
        }
        Ok(())
    }

    /// A preloaded argument plus the wave's offset, where the runtime gives the base that way.
    fn offset_for_wave(&self, pair: &Pair<'_>, argument: &str) -> Option<Pieces<'d>> {
        let (after, triple) = (pair.function(Side::After), pair.target.mtriple());
        let (mut pieces, offset) = (self.at_entry(abi::preloaded(after, argument)?.into()), self.wave_offset(pair)?);
        ((triple.contains("amdhsa") || triple.contains("mesa3d")) && pieces.len() >= 2).then_some(())?;
        // Up to gfx8, the flat scratch register holds a size and then the base in units of 256 bytes.
        let base = match argument == "flatScratchInit" && pair.target.generation() < Generation::Gfx9 {
            true => [pieces[1], (pieces[0] + offset) >> 8],
            false => plus([pieces[0], pieces[1]], offset),
        };
        pieces[..2].copy_from_slice(&base);
        Some(pieces)
    }

    fn wave_offset(&self, pair: &Pair<'_>) -> Option<Val<'d>> {
        Some(self.at_entry(abi::preloaded(pair.function(Side::After), "privateSegmentWaveByteOffset")?.into())[0])
    }

    /// The first two dwords of the descriptor, where the loader fills in the base.
    fn relocated_base(&self, pair: &Pair<'_>) -> Option<[Val<'d>; 2]> {
        let names = ["&SCRATCH_RSRC_DWORD0", "&SCRATCH_RSRC_DWORD1"];
        let mut operands = pair.function(Side::After).instrs().flat_map(|instr| &instr.operands);
        operands.find(|operand| matches!(operand, Operand::Address(name) if names.contains(&&**name)))?;
        let base = names.map(|name| Val::input(self.base.domain(), 32, Input::Named { name: name.into(), dword: 0 }));
        Some(plus(base, self.wave_offset(pair)?))
    }

    /// The registers at the output's first call, loop or exit.
    fn left_by_prologue(&self, pair: &'d Pair<'d>) -> Result<Cells> {
        let (once, start) = (|_, _: &Cells| Head { values: Vec::new(), spaces: Vec::new() }, self.starts[1].clone());
        let run = machine::run(&pair.programs[1], &start, pair.settings(Side::After, Loops::Cut(&once)))?;
        Ok(run.events.into_iter().find_map(|event| event.registers).unwrap_or_default())
    }

    /// What the output has put into `reg`. If it could set the register up and has left a dword alone, that is wrong.
    fn on_trust(&self, cells: &Cells, reg: Reg, has_arguments: bool) -> Pieces<'d> {
        let (domain, written) = (self.base.domain(), cells.written());
        let dword =
            |(part, dword): (PhysReg, u16)| match written.contains(&(Cell::of(part), Lanes::One)) || !has_arguments {
                true => split(cells.get(domain, Cell::of(part), Lanes::One))[0],
                false => Val::input(domain, 32, Input::Named { name: "the scratch base".into(), dword }),
            };
        abi::dwords(reg).zip(0..).map(dword).collect()
    }
}
