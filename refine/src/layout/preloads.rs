//! Kernel arguments that the hardware puts into SGPRs.
//!
//! Old firmware preloads nothing, and enters by a new first block that loads the same values. New firmware enters 256
//! bytes further on.

use waveproof_isa::abi;
use waveproof_isa::decode::{Branch, Inert, Kind, Verb, branch_targets};
use waveproof_isa::value::{Op, Space, Val};
use waveproof_mir::{Function, Instr, Operand, PhysReg};

use super::{Layout, writes};
use crate::{Pair, Side};

/// The preloaded SGPRs, if the pass has given the kernel a new first block that starts with a load of one.
pub(crate) fn loaded_arguments(before: &Function, after: &Function) -> Option<Vec<PhysReg>> {
    let (entry, registers) = (after.blocks.first()?, preloaded_registers(before)?);
    let load = entry.instrs.first()?;
    (is_scalar_load(load)
        && registers.iter().any(|&reg| writes(load, reg.into()))
        && before.blocks.iter().all(|block| block.id != entry.id))
    .then_some(registers)
}

fn preloaded_registers(function: &Function) -> Option<Vec<PhysReg>> {
    let count: u8 = abi::key(&function.info.as_ref()?.other_keys, "numKernargPreloadSGPRs")?.parse().ok()?;
    let first = abi::preloaded(function, "firstKernArgPreloadReg")?.span.start / 2;
    Some((first..).take(count.into()).map(PhysReg::sgpr).collect())
}

/// A run enters as old firmware does. So where the input has that first block, it has to keep its loads and its padding.
pub(crate) fn alters_skipped_block(before: &Function, after: &Function) -> bool {
    fn loads(function: &Function) -> impl Iterator<Item = impl PartialEq> {
        let all = function.blocks[0].instrs.iter().filter(|instr| is_scalar_load(instr));
        let bare = |operand: &Operand| (operand.as_reg().map(|it| it.reg), operand.as_imm());
        all.map(move |load| (load.opcode, Vec::from_iter(load.explicit().iter().map(bare))))
    }
    preloaded_registers(before).is_some_and(|registers| {
        can_be_skipped(before, &registers) && !(can_be_skipped(after, &registers) && loads(before).eq(loads(after)))
    })
}

fn is_scalar_load(instr: &Instr) -> bool {
    matches!(Kind::of(instr.opcode), Kind::Memory(op) if op.is_scalar() && op.verb == Verb::Load)
}

/// Whether the first block only loads `registers`, and goes on where new firmware enters.
fn can_be_skipped(function: &Function, registers: &[PhysReg]) -> bool {
    let [entry, padded, rest @ ..] = &function.blocks[..] else { return false };
    let next = rest.first().filter(|_| padded.instrs.is_empty()).unwrap_or(padded);
    let is_harmless = |instr: &Instr| match Kind::of(instr.opcode) {
        Kind::Inert(Inert::Wait) => true,
        Kind::Branch(Branch::Always) => branch_targets(instr).all(|target| target == next.id),
        _ => {
            let mut loaded = instr.regs().filter(|def| def.is_def()).flat_map(|def| abi::dwords(def.reg));
            is_scalar_load(instr) && loaded.all(|reg| registers.contains(&reg))
        }
    };
    padded.label.contains("align 256") && entry.instrs.iter().all(is_harmless)
}

impl Layout<'_> {
    pub(super) fn preload_arguments(&mut self, pair: &Pair<'_>) -> Option<()> {
        let (before, after, domain) = (pair.function(Side::Before), pair.function(Side::After), self.base.domain());
        let (registers, pointer) = (loaded_arguments(before, after)?, abi::preloaded(before, "kernargSegmentPtr")?);
        let (arguments, no_stores) =
            (waveproof_machine::join(&self.at_entry(pointer.into())), Val::apply(domain, Op::Join, 64, &[]));
        let is_for_old_firmware = can_be_skipped(after, &registers);
        for (&reg, index) in registers.iter().zip(0u64..) {
            let args = [no_stores, arguments + 4 * index, self.base.lit(0)].map(Val::id);
            let value = (reg.into(), vec![Val::apply(domain, Op::Load(Space::Global), 32, &args)]);
            self.starts[1].values.extend((!is_for_old_firmware).then(|| value.clone()));
            self.starts[0].values.push(value);
        }
        self.doubt = self.doubt.or((!is_for_old_firmware).then_some("new firmware skips more than it has preloaded"));
        self.requirements.push(arguments.trunc(4).eq(0));
        self.preloaded = Some((arguments, 4 * registers.len() as u64));
        Some(())
    }
}
