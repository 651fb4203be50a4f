//! The parts of MIR that a dump lacks, at each point of the pipeline.
//!
//! They change in few passes, so they are those of the nearest snapshot, less what later passes add.

use std::collections::BTreeSet;

use waveproof_mir::{
    FrameInfo, Function, Instr, MachineInfo, Operand, OtherKeys, PhysReg, Reg, RegFile, StackKind, Symbol, VReg,
};

use super::pipeline::{PassRun, Role};

/// The keys that a dump's title gives.
const PROPERTIES: [&str; 9] = [
    "legalized",
    "regBankSelected",
    "selected",
    "failedISel",
    "noPhis",
    "isSSA",
    "noVRegs",
    "failsVerification",
    "tracksDebugUserValues",
];

/// One function in the snapshots.
pub(super) struct Anchors {
    pub selected: Function,
    /// Only where it agrees with the dumps.
    pub allocated: Option<Function>,
    pub finished: Result<Function, String>,
}

/// Follows one function through the pipeline.
pub(super) struct Headers<'a> {
    anchors: &'a Anchors,
    done: Vec<Role>,
    max_alignment: Option<u64>,
    /// Where there is a frame, lowering SGPR spills frees or moves that register, and no dump shows it.
    keeps_exec_copy: bool,
    whole_wave: Vec<PhysReg>,
    whole_wave_vregs: BTreeSet<VReg>,
}

impl<'a> Headers<'a> {
    pub fn new(anchors: &'a Anchors) -> Headers<'a> {
        let max_alignment = anchors.selected.frame.max_alignment;
        Headers {
            anchors,
            done: Vec::new(),
            keeps_exec_copy: true,
            max_alignment,
            whole_wave: Vec::new(),
            whole_wave_vregs: BTreeSet::new(),
        }
    }

    pub fn is_after(&self, role: Role) -> bool {
        self.done.contains(&role)
    }

    /// Completes `dump`, which `run` made of `before`. It must see every pass that has a role or a dump.
    pub fn complete(&mut self, run: &PassRun, before: Option<&Function>, dump: &mut Function) -> Result<(), String> {
        self.done.extend(run.role());
        let is_laid_out = self.is_after(Role::LayOutFrame);
        let base = match &self.anchors.allocated {
            _ if is_laid_out => self.anchors.finished.as_ref().map_err(String::clone)?,
            Some(allocated) if self.is_after(Role::LowerSgprSpills) => allocated,
            _ => &self.anchors.selected,
        };
        dump.other_keys.extend(base.other_keys.iter().filter(|(key, _)| !PROPERTIES.contains(&key.as_str())).cloned());
        (dump.ir, dump.info, dump.frame) = (base.ir.clone(), base.info.clone(), base.frame.clone());
        self.stack(base, dump);
        self.registers(run, before, dump);
        if !is_laid_out {
            // GlobalISel's selector finishes the lowering by itself.
            let is_finalized = self.is_after(Role::FinalizeSelection) || has_key(&dump.other_keys, "selected");
            self.frame(&mut dump.frame);
            dump.info.iter_mut().for_each(|info| self.info(info, is_finalized));
        }
        Ok(())
    }

    fn later(&self) -> Option<&'a Function> {
        self.anchors.allocated.as_ref().or(self.anchors.finished.as_ref().ok())
    }

    fn stack(&mut self, base: &Function, dump: &mut Function) {
        for object in &mut dump.stack {
            let find = |function: &Function| function.stack.iter().find(|it| it.id == object.id).cloned();
            match find(base).or_else(|| find(&self.anchors.selected)) {
                Some(real) => (object.name, object.kind, object.other_keys) = (real.name, real.kind, real.other_keys),
                // Between selection and the frame's layout, only spilling makes objects.
                None if self.is_after(Role::FinalizeSelection) => object.kind = StackKind::SpillSlot,
                None => {}
            }
            let placed = self.later().filter(|_| self.is_after(Role::PlaceLocals));
            object.local_offset = placed.and_then(|it| it.stack.iter().find(|it| it.id == object.id)?.local_offset);
            self.max_alignment = self.max_alignment.max(object.alignment.filter(|_| !object.id.fixed));
        }
    }

    fn frame(&self, frame: &mut FrameInfo) {
        frame.max_alignment = self.max_alignment;
        frame.has_calls &= self.is_after(Role::Select);
        if !self.is_after(Role::FinalizeSelection) {
            frame.other_keys.retain(|(key, _)| *key != "adjustsStack");
        }
        for (role, key) in [(Role::LowerSgprSpills, "isCalleeSavedInfoValid"), (Role::PlaceLocals, "localFrameSize")] {
            if self.is_after(role) && !has_key(&frame.other_keys, key) {
                let later = self.later().into_iter().flat_map(|function| &function.frame.other_keys);
                frame.other_keys.extend(later.filter(|(name, _)| *name == key).cloned());
            }
        }
    }

    fn info(&self, info: &mut MachineInfo, is_finalized: bool) {
        if !is_finalized {
            info.other_keys.retain(|(key, _)| *key != "sgprForEXECCopy");
            if info.is_entry_function {
                (info.scratch_rsrc, info.frame_offset, info.stack_pointer) = (None, None, None);
            }
        }
        if self.anchors.allocated.is_none() && self.is_after(Role::LowerSgprSpills) {
            info.other_keys.retain(|(key, _)| *key != "sgprForEXECCopy" || self.keeps_exec_copy);
            let later = self.later().and_then(|function| function.info.as_ref());
            let keys = later.into_iter().flat_map(|info| &info.other_keys);
            info.other_keys.extend(keys.filter(|(key, _)| *key == "hasSpilledSGPRs").cloned());
        }
        if self.anchors.allocated.is_none() || !self.is_after(Role::ReserveWholeWave) {
            // An old release has no pass that ends the reserving, and reserves by other rules.
            let is_real = |reg: &PhysReg| self.anchors.allocated.is_none() || info.wwm_reserved.contains(reg);
            info.wwm_reserved = self.whole_wave.iter().copied().filter(is_real).collect();
        }
    }

    fn registers(&mut self, run: &PassRun, before: Option<&Function>, dump: &mut Function) {
        let lanes = || dump.instrs().filter_map(spill_lanes);
        let reserved: Vec<Reg> = match (run.role(), before) {
            (Some(Role::LowerSgprSpills | Role::ReserveWholeWave), _) => lanes().collect(),
            (Some(Role::AllocateWholeWave), Some(before)) => assigned(before, dump).collect(),
            _ => Vec::new(),
        };
        if run.role() == Some(Role::LowerSgprSpills) {
            self.keeps_exec_copy = reserved.is_empty() && before.is_some_and(|before| before.stack.is_empty());
            // The slot of a callee-saved SGPR comes and goes within the pass.
            self.max_alignment = self.max_alignment.max((!reserved.is_empty()).then_some(4));
        }
        for reg in reserved {
            match reg {
                Reg::Phys(reg) if !self.whole_wave.contains(&reg) => self.whole_wave.push(reg),
                _ => {}
            }
        }
        if self.is_after(Role::LowerSgprSpills) {
            let moves = dump.instrs().filter(|it| it.opcode == "WWM_COPY" || it.opcode.starts_with("SI_SPILL_WWM_"));
            let regs = lanes().chain(moves.flat_map(Instr::regs).map(|operand| operand.reg));
            self.whole_wave_vregs
                .extend(regs.filter_map(|reg| if let Reg::Virt(reg) = reg { Some(reg) } else { None }));
        }
        for reg in &self.whole_wave_vregs {
            dump.vregs.entry(*reg).and_modify(|info| info.other_keys.push(("flags".into(), "[ WWM_REG ]".into())));
        }
        for (_, copy) in &mut dump.liveins {
            if let Some(reg) = copy.filter(|reg| !dump.vregs.contains_key(reg)) {
                match before.into_iter().chain([&self.anchors.selected]).find_map(|it| it.vregs.get(&reg)) {
                    Some(info) => drop(dump.vregs.insert(reg, info.clone())),
                    None => *copy = None,
                }
            }
        }
    }
}

fn has_key(keys: &OtherKeys, key: &str) -> bool {
    keys.iter().any(|(name, _): &(Symbol, _)| *name == key)
}

/// The VGPR in whose lanes `instr` keeps an SGPR.
fn spill_lanes(instr: &Instr) -> Option<Reg> {
    let index = ["SI_SPILL_S32_TO_VGPR", "SI_RESTORE_S32_FROM_VGPR"].iter().position(|name| instr.opcode == *name)?;
    Some(instr.operands.get(index)?.as_reg()?.reg)
}

/// The VGPRs that a pass which only assigns registers has put in the place of whole virtual ones. Of a part of a
/// virtual register, it gives the tuple that the part lies in.
fn assigned<'a>(before: &'a Function, after: &'a Function) -> impl Iterator<Item = Reg> {
    let operands = |function: &'a Function| function.instrs().flat_map(|instr| &instr.operands);
    let pairs = operands(before).zip(operands(after));
    let pairs = pairs.filter_map(|(old, new): (&Operand, &Operand)| old.as_reg().zip(new.as_reg()));
    pairs.filter_map(|(old, new)| match (old.reg, new.reg) {
        (Reg::Virt(virt), Reg::Phys(reg)) if reg.file == RegFile::Vgpr => {
            let Some(part) = old.sub else { return Some(reg.into()) };
            let bits = before.vregs.get(&virt)?.class.split('_').find_map(|word| word.parse::<u16>().ok())?;
            Some(PhysReg::tuple(reg.file, reg.span.start.checked_sub(part.0.start)? / 2, bits / 32).into())
        }
        _ => None,
    })
}
