//! Where stack objects are, seen alike from both functions.
//!
//! Until layout each object has a symbolic address. If the pass lays the frame out, the input's `%stack.N` means the
//! frame base plus the offset that the output gives the object.

mod layout;

use rustc_hash::FxHashMap;
use waveproof_mir::{
    Function, Instr, InstrFlags, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand, StackObject, StackRef,
};

use super::flow::Graph;
use super::kind::Kind;
use super::numbering::renumbering;
use super::preserved::padding;
use super::{Label, Observed, Result, Shape, Side, Unsupported, Wave};
use crate::target::Target;
use crate::value::{Domain, Input, Val};

/// Two functions that are to be compared, and what they have to agree on.
pub struct Frame<'d> {
    pub(super) domain: &'d dyn Domain,
    pub(super) target: &'d Target,
    functions: [&'d Function; 2],
    graphs: [Graph; 2],
    laid_out: [bool; 2],
    /// An entry or chain function, whose frame starts at 0.
    pub(super) is_bottom: bool,
    /// The stack register at entry, where the frame depends on it.
    pub(super) stack_pointer: Option<Val<'d>>,
    /// The address of offset 0 in the frame.
    base: Option<Val<'d>>,
    addresses: [FxHashMap<StackRef, Val<'d>>; 2],
    slots: [Vec<&'d StackObject>; 2],
    misplaced: Option<StackRef>,
    anchors: Vec<Reg>,
    requirements: Vec<Val<'d>>,
}

impl<'d> Frame<'d> {
    pub fn new(
        domain: &'d dyn Domain,
        target: &'d Target,
        before: &'d Function,
        after: &'d Function,
    ) -> Result<Frame<'d>> {
        let uses_stack = |function| referenced(function, |_| true).next().is_some();
        // A hand-written output may show its layout by nothing but having replaced the frame indexes.
        let was_replaced = uses_stack(before) && {
            let stack_register = stack_register(after);
            after.stack.iter().any(|object| {
                object.offset != 0
                    && !object.id.fixed
                    && before.stack.iter().all(|old| old.id != object.id || old.offset != object.offset)
            }) || (before.vregs.is_empty() && mentions(after, stack_register) > mentions(before, stack_register))
        };
        let convention = before.ir.as_ref().and_then(|ir| ir.calling_convention).unwrap_or_default();
        let is_entry = convention.starts_with("amdgpu_") && !convention.starts_with("amdgpu_gfx");
        let mut frame = Frame {
            domain,
            target,
            functions: [before, after],
            graphs: [Graph::of(before)?, Graph::of(after)?],
            laid_out: [
                !uses_stack(before) && is_marked(before),
                !uses_stack(after) && (is_marked(after) || was_replaced),
            ],
            is_bottom: before.info.as_ref().map_or(is_entry, |info| info.is_entry_function)
                || convention.contains("chain"),
            stack_pointer: None,
            base: None,
            addresses: Default::default(),
            slots: Default::default(),
            misplaced: None,
            anchors: Vec::new(),
            requirements: Vec::new(),
        };
        if !before.stack.is_empty() || frame.is_laid_out(Side::After) {
            frame.place_objects()?;
        }
        if frame.is_laid_out_by_pass() {
            let frame_register = frame.frame_register(Side::After);
            let has_frame_pointer = mentions(after, frame_register) > mentions(before, frame_register);
            frame.anchors.extend((!frame.is_bottom).then(|| stack_register(after)));
            frame.anchors.extend(has_frame_pointer.then_some(frame_register));
            // `S_NOP` stands for unknown code, which leaves reserved registers alone.
            let overwrites =
                |def: &RegOperand| def.is_def() && matches!(def.reg, Reg::Phys(reg) if frame.is_anchor(reg));
            if uses_stack(before)
                && before.instrs().any(|instr| Kind::of(instr.opcode) != Kind::Nop && instr.regs().any(overwrites))
            {
                return Err(Unsupported::new("the input overwrites the stack or frame register"));
            }
        }
        Ok(frame)
    }

    /// Conditions that every entry state meets.
    pub fn requirements(&self) -> &[Val<'d>] {
        &self.requirements
    }

    /// Whether the output's prologue sets up scratch memory, which is taken on trust.
    pub fn trusts_scratch_setup(&self) -> bool {
        self.is_bottom && self.is_laid_out_by_pass()
    }

    pub(super) fn loop_count(&self, side: Side) -> usize {
        self.graph(side).is_loop_head.iter().filter(|is_head| **is_head).count()
    }

    /// The stack register at entry and the addresses of the input's objects, as far as the frame decides them.
    pub fn anchors(&self) -> Vec<(Operand, Val<'d>)> {
        let register = Operand::Reg(RegOperand::new(self.stack_register(Side::Before), Default::default()));
        let address = |object: &StackObject| Some((Operand::Stack(object.id), *self.addresses[0].get(&object.id)?));
        self.stack_pointer
            .map(|value| (register, value))
            .into_iter()
            .chain(self.functions[0].stack.iter().filter_map(address))
            .collect()
    }

    pub(super) fn function(&self, side: Side) -> &'d Function {
        self.functions[side as usize]
    }

    pub(super) fn graph(&self, side: Side) -> &Graph {
        &self.graphs[side as usize]
    }

    pub(super) fn is_laid_out(&self, side: Side) -> bool {
        self.laid_out[side as usize]
    }

    pub(super) fn is_laid_out_by_pass(&self) -> bool {
        self.laid_out == [false, true]
    }

    pub(super) fn stack_register(&self, side: Side) -> Reg {
        stack_register(self.function(side))
    }

    pub(super) fn frame_register(&self, side: Side) -> Reg {
        self.function(side).info.as_ref().and_then(|info| info.frame_offset).unwrap_or(PhysReg::sgpr(33).into())
    }

    /// The descriptor of MUBUF scratch. Without one in the text, only a callable function has a known one.
    pub(super) fn scratch_descriptor(&self, side: Side) -> Option<Reg> {
        let default = (!self.is_bottom).then_some(PhysReg::tuple(RegFile::Sgpr, 0, 4).into());
        self.function(side)
            .info
            .as_ref()
            .map_or(default, |info| info.scratch_rsrc)
            .filter(|_| !self.target.flat_scratch())
    }

    pub(super) fn is_reserved(&self, reg: PhysReg, side: Side) -> bool {
        let reserved = [Some(self.stack_register(side)), self.scratch_descriptor(side)];
        reserved.into_iter().flatten().any(|reserved| matches!(reserved, Reg::Phys(reserved) if reserved.overlaps(reg)))
    }

    /// Whether the frame that the pass lays out depends on `reg`. Nothing in the input may overwrite it.
    pub(super) fn is_anchor(&self, reg: PhysReg) -> bool {
        self.is_laid_out_by_pass() && self.anchors.iter().any(|anchor| overlap(*anchor, reg.into()))
    }

    /// Whether the pass has added a prologue or epilogue that writes SCC. No convention passes anything in it.
    pub(super) fn prologue_clobbers_scc(&self) -> bool {
        let is_marked = |instr: &&Instr| instr.flags.intersects(InstrFlags::FRAME_SETUP | InstrFlags::FRAME_DESTROY);
        let count = |side| {
            let writes_scc = |instr: &&Instr| instr.regs().any(|def| def.is_def() && def.reg == PhysReg::SCC.into());
            self.function(side)
                .instrs()
                .filter(|instr| is_marked(instr) || instr.opcode.contains("_SAVEEXEC_"))
                .filter(writes_scc)
                .count()
        };
        self.is_laid_out_by_pass() && count(Side::After) > count(Side::Before)
    }

    /// Whether a spill in the output may use `pieces` as its descriptor.
    pub(super) fn is_scratch_descriptor(&self, pieces: &[Val<'d>]) -> bool {
        let Some(Reg::Phys(reg)) =
            self.scratch_descriptor(Side::After).filter(|_| !self.is_bottom && self.is_laid_out_by_pass())
        else {
            return true;
        };
        let at_entry = |dword| Val::input(self.domain, 32, Input::Reg { file: reg.file, dword });
        pieces.iter().zip(reg.span.start / 2..).all(|(piece, dword)| piece.eq(at_entry(dword)).known() == Some(1))
            || self.functions[0].instrs().flat_map(Instr::regs).any(|def| def.is_def() && overlap(def.reg, reg.into()))
    }

    fn sets_up_scratch(&self) -> bool {
        let reserved = [self.scratch_descriptor(Side::After), Some(PhysReg::tuple(RegFile::FlatScratch, 0, 2).into())];
        let mut defs = self.function(Side::After).instrs().flat_map(Instr::regs).filter(|operand| operand.is_def());
        defs.any(|def| reserved.iter().flatten().any(|reg| overlap(def.reg, *reg)))
    }

    /// The VGPR that gfx908 reserves for copies between AGPRs, which holds nothing else.
    pub(super) fn copy_register(&self) -> Option<Reg> {
        let keys = &self.function(Side::After).info.as_ref()?.other_keys;
        let (_, name) = keys.iter().find(|(key, _)| *key == "vgprForAGPRCopy")?;
        Reg::physical(name.trim().trim_matches(['\'', '"', '$']))
    }

    /// log2 of the bytes that the stack register counts for each byte of a lane.
    pub(super) fn scale(&self) -> u32 {
        if self.target.flat_scratch() { 0 } else { self.target.wave_size().ilog2() }
    }

    pub(super) fn is_slot(&self, side: Side, object: StackRef) -> bool {
        self.slots[side as usize].iter().any(|slot| slot.id == object)
    }

    /// The spill or save slot that `address` is known to lie in, and the offset in it.
    pub(super) fn slot_at(&self, side: Side, address: Val<'d>, bytes: u32) -> Option<(StackRef, u64)> {
        let slots = &self.slots[side as usize];
        let in_frame = self.base.filter(|_| self.is_laid_out(side)).map(|base| (address - base).known());
        slots.iter().find_map(|slot| {
            let offset = match in_frame {
                Some(offset) if !slot.id.fixed => offset?.wrapping_sub(slot.offset as u64),
                _ => (address - *self.addresses[side as usize].get(&slot.id)?).known()?,
            };
            (offset < slot.size && offset + u64::from(bytes) <= slot.size).then_some((slot.id, offset))
        })
    }

    /// Shows a fault in the layout as a difference between the two functions.
    pub(super) fn placements(&self, side: Side) -> Vec<Observed<'d>> {
        let is_sound = Val::constant(self.domain, 1, u64::from(side == Side::Before));
        Vec::from_iter(self.misplaced.map(|object| Observed::new(Label::Placement(object), Shape::Scalar, is_sound)))
    }

    pub(super) fn enter(&self, wave: &mut Wave<'d>, side: Side) -> Result<()> {
        let operand = |reg| RegOperand::new(reg, Default::default());
        wave.stack_addresses = self.addresses[side as usize].iter().map(|(&id, address)| (id, address.id())).collect();
        if let Some(stack_pointer) = self.stack_pointer {
            wave.write(&operand(self.stack_register(side)), stack_pointer)?;
        }
        if side == Side::Before {
            wave.numbers = renumbering(self.functions[0], self.functions[1]);
            if self.prologue_clobbers_scc() || (self.trusts_scratch_setup() && self.sets_up_scratch()) {
                let undefined = wave.read_pieces(&RegOperand::new(PhysReg::SCC, RegFlags::UNDEF), None)?[0];
                wave.set_scc(undefined);
            }
        }
        for reg in if side == Side::Before { padding(self.function(side)) } else { Vec::new() } {
            if !self.is_reserved(reg, side) {
                wave.forget(wave.place(&operand(reg.into()))?);
            }
        }
        if side == Side::After || !self.is_laid_out_by_pass() {
            return Ok(());
        }
        // The input's body starts where the output's prologue ends.
        let (stack, frame) = (self.stack_register(side), self.frame_register(side));
        let prologue =
            || self.function(Side::After).instrs().filter(|instr| instr.flags.contains(InstrFlags::FRAME_SETUP));
        if let (Some(entry), Some(base)) = (self.stack_pointer, self.base) {
            wave.write(&operand(stack), entry + stack_growth(self.function(Side::After)) as u64)?;
            if prologue().any(|instr| sets(instr, frame)) {
                wave.write(&operand(frame), base << self.scale())?;
            }
        } else {
            let flat_scratch = PhysReg::tuple(RegFile::FlatScratch, 0, 2).into();
            let reserved = [Some(stack), Some(frame), Some(flat_scratch), self.scratch_descriptor(side)];
            for reg in reserved.into_iter().flatten().filter(|reg| *reg != Reg::None) {
                let is_set = |instr: &Instr| instr.regs().any(|def| def.is_def() && overlap(def.reg, reg));
                if self.function(Side::After).instrs().any(is_set) {
                    wave.forget(wave.place(&operand(reg))?);
                }
            }
        }
        Ok(())
    }
}

/// Whether the text says that the frame is laid out.
fn is_marked(function: &Function) -> bool {
    let key =
        |name: &str| function.frame.other_keys.iter().find(|(key, _)| *key == name).map(|(_, value)| value.trim());
    // SGPR spilling sets the first key too, long before layout. Only layout sets both.
    match key("isCalleeSavedInfoValid") {
        Some("true") => key("maxCallFrameSize").is_some_and(|size| size != "4294967295"),
        _ => {
            function.frame.stack_size > 0
                || function.instrs().any(|instr| instr.flags.contains(InstrFlags::FRAME_SETUP))
        }
    }
}

/// The bytes by which the prologue raises the stack register.
fn stack_growth(function: &Function) -> i64 {
    let prologue = function.instrs().filter(|instr| instr.flags.contains(InstrFlags::FRAME_SETUP));
    prologue
        .filter(|instr| sets(instr, stack_register(function)))
        .find_map(|add| add.operands.get(2)?.as_imm())
        .unwrap_or(0)
}

fn sets(instr: &Instr, reg: Reg) -> bool {
    instr.regs().next().is_some_and(|def| def.is_def() && def.reg == reg)
}

fn stack_register(function: &Function) -> Reg {
    function
        .info
        .as_ref()
        .and_then(|info| info.stack_pointer)
        .filter(|reg| *reg != Reg::None)
        .unwrap_or(PhysReg::sgpr(32).into())
}

fn overlap(a: Reg, b: Reg) -> bool {
    matches!((a, b), (Reg::Phys(a), Reg::Phys(b)) if a.overlaps(b))
}

fn mentions(function: &Function, reg: Reg) -> usize {
    function.instrs().flat_map(Instr::regs).filter(|operand| operand.reg == reg).count()
}

/// The stack objects that are operands of the instructions of some kinds.
fn referenced(function: &Function, among: impl Fn(Kind) -> bool) -> impl Iterator<Item = StackRef> {
    let operands = function.instrs().flat_map(|instr| instr.operands.iter().map(move |operand| (instr, operand)));
    operands.filter_map(move |(instr, operand)| match operand {
        Operand::Stack(object) if Kind::of(instr.opcode) != Kind::Inert && among(Kind::of(instr.opcode)) => {
            Some(*object)
        }
        _ => None,
    })
}
