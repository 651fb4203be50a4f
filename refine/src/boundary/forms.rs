//! What a call, an exit or a piece of assembly says that is no value.

use waveproof_isa::abi::{self, Stage};
use waveproof_isa::decode::{Exit, Inert, Kind, Part};
use waveproof_isa::liveness::RegSet;
use waveproof_isa::target::Target;
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand};

use super::{Boundary, held};
use crate::{Duties, Outcome, Side, Verdict, inspect};

/// Where a callee of the C convention finds the number of its kernel.
const KERNEL_ID: PhysReg = PhysReg::sgpr(15);

impl Boundary<'_, '_, '_> {
    /// What a call says in operands that have no value.
    pub(super) fn fixed_operands(&self) -> Option<Outcome> {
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
        // Where the input names no callee, the output may name the right one. An alias is another name for one.
        let is_alias = |call| {
            let Some(Operand::Address(name)) = callee(call) else { return false };
            self.pair.programs[0].module.and_then(|module| module.variable(&name)).is_some_and(|it| it.is_tied)
        };
        let is_named = faults[..2].iter().all(|(applies, _)| !applies)
            && (callee(before).is_none() || is_alias(before) || is_alias(after));
        Some(
            Outcome::because(if is_careful || is_named { Verdict::Unknown } else { Verdict::Invalid }, reason)
                .at(after),
        )
    }

    /// What a call or an exit says that the machine does not read: how the wave ends, by how much a tail call moves the
    /// stack, how large a call's frame is, and which results it has.
    pub(super) fn other_form(&self) -> Option<Outcome> {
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
            (Kind::Exit(Exit::Chain), Kind::Exit(exit)) => {
                // Layout gives a chain call another epilogue than a tail call.
                before.explicit().get(1..3) != after.explicit().get(1..3)
                    || (exit != Exit::Chain && self.pair.stages[1] < Stage::LaidOut)
            }
            (Kind::Call, Kind::Call) => {
                let has_other_frame = || {
                    frame_after(Side::Before, before).is_some_and(|old| Some(old) != frame_after(Side::After, after))
                };
                (self.pair.stages[1] < Stage::LaidOut && has_other_frame())
                    || (!self.pair.is_generic() && hides_result(before, after, self.pair.target))
            }
            _ => false,
        };
        let is_early = self.pair.stages[1] < Stage::LaidOut && !self.pair.is_generic();
        let is_exit = matches!(Kind::of(after.opcode), Kind::Exit(exit) if exit != Exit::EndProgram);
        (differs || (is_early && is_exit && gains_result(before, after)))
            .then(|| Outcome::because(Verdict::Unknown, "a call or an exit of another form").at(after))
    }

    /// What the output owes at an event, although no value of a generic input says so.
    pub(super) fn untranslated(&self) -> Option<Outcome> {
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
}

/// Layout takes each VGPR that an exit lists for a result, and does not restore it.
fn gains_result(before: &Instr, after: &Instr) -> bool {
    let vectors = |exit: &Instr| {
        let dwords = exit.regs().filter(|it| it.is_implicit()).flat_map(|it| abi::dwords(it.reg));
        Vec::from_iter(dwords.filter(|it| matches!(it.file, RegFile::Vgpr | RegFile::Agpr)).map(Part::from))
    };
    let given = RegSet::from_iter(vectors(before));
    let is_free = |it: &RegOperand| it.is_virtual() || it.flags.contains(RegFlags::RENAMABLE);
    let has_free = |exit: &Instr| exit.regs().any(|it| it.is_implicit() && is_free(it));
    !has_free(before) && (has_free(after) || !vectors(after).into_iter().all(|it| given.contains(it)))
}

/// A callee writes its results, even in registers that the mask preserves. No mask speaks of the mode.
fn hides_result(before: &Instr, after: &Instr, target: &Target) -> bool {
    let mask = abi::Mask::text(after).and_then(abi::Mask::read);
    let is_preserved = |reg| mask.as_ref().is_none_or(|mask| mask.preserves(reg, target));
    let results = |call: &Instr| {
        let defs = call.regs().filter(|def| def.is_def());
        Vec::from_iter(defs.filter_map(|def| if let Reg::Phys(reg) = def.reg { Some(reg) } else { None }))
    };
    let listed = RegSet::from_iter(results(after).into_iter().map(Part::from));
    let is_kept = |reg: PhysReg| reg.file == RegFile::Mode || abi::dwords(reg.into()).any(is_preserved);
    results(before).into_iter().any(|reg| !listed.contains(reg.into()) && is_kept(reg))
}

fn preserves_no_more(old: &str, new: &str, target: &Target) -> bool {
    let files = [(RegFile::Sgpr, 106), (RegFile::Vgpr, 256), (RegFile::Agpr, 256), (RegFile::Vcc, 2), (RegFile::M0, 1)];
    let mut all = files.into_iter().flat_map(|(file, count)| (0..count).map(move |at| PhysReg::tuple(file, at, 1)));
    let masks = abi::Mask::read(old).zip(abi::Mask::read(new));
    masks.is_some_and(|(old, new)| all.all(|reg| old.preserves(reg, target) || !new.preserves(reg, target)))
}
