//! A function under construction, and the values that are at hand in it.

use arbitrary::Unstructured;
use waveproof_isa::decode::Kind;
use waveproof_isa::flow::Graph;
use waveproof_isa::table;
use waveproof_isa::target::Target;
use waveproof_mir::{
    BlockId, Function, Instr, MachineInfo, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand, StackObject, StackRef,
    SubReg, Symbol,
};

use super::catalog::Catalog;
use super::dice::Dice;
use super::form::Form;
use super::place::{self, Place, places};
use super::profile::Setting;
use super::shape::Shape;

/// Until it is finished, a draft of any form may hold virtual registers, and those with no def are its inputs.
pub(crate) struct Draft<'a, 'data> {
    pub function: Function,
    pub form: Form,
    /// Whether a COPY may go from a vector to a scalar register, as it may straight after instruction selection.
    pub uniform_copies: bool,
    pub setting: Setting,
    pub catalog: &'a Catalog,
    pub target: &'a Target,
    pub dice: Dice<'a, 'data>,
    pub next_block: u32,
    /// The opcode and the index of the operand that the last twist chose.
    pub last_twisted: Option<(Symbol, usize)>,
}

/// Whether the operands of `instr` are known only to the rule or the test that wrote it, and so must keep their shapes.
pub(crate) fn is_rigid(instr: &Instr, draft: &Draft) -> bool {
    !is_generic(instr) && table::lookup(instr.opcode, draft.target).is_none()
}

pub(crate) fn is_generic(instr: &Instr) -> bool {
    matches!(
        Kind::of(instr.opcode),
        Kind::Copy | Kind::Phi | Kind::RegSequence | Kind::InsertSubreg | Kind::ImplicitDef
    )
}

pub(crate) fn read(reg: impl Into<Reg>) -> RegOperand {
    RegOperand::new(reg, RegFlags::empty())
}

/// The same register and subregister, with other flags.
pub(crate) fn flagged(operand: RegOperand, flags: RegFlags) -> RegOperand {
    RegOperand { flags, tied_def: None, ..operand }
}

/// The part `sub` of what `operand` names.
pub(crate) fn part(operand: RegOperand, sub: SubReg) -> Option<RegOperand> {
    Some(match (operand.reg, operand.sub) {
        (Reg::Phys(reg), _) => RegOperand { reg: PhysReg { span: reg.span.select(sub)?, ..reg }.into(), ..operand },
        (_, Some(outer)) => RegOperand { sub: Some(SubReg(outer.0.select(sub)?)), ..operand },
        (_, None) => RegOperand { sub: Some(sub), ..operand },
    })
}

impl<'a, 'data> Draft<'a, 'data> {
    pub fn new(function: Function, form: Form, catalog: &'a Catalog, bytes: &'a mut Unstructured<'data>) -> Self {
        let next_block = function.blocks.iter().map(|block| block.id.0 + 1).max().unwrap_or(0);
        let (target, dice) = (&catalog.target, Dice::new(bytes));
        Draft {
            function,
            form,
            uniform_copies: false,
            setting: Setting::Plain,
            catalog,
            target,
            dice,
            next_block,
            last_twisted: None,
        }
    }

    pub fn shape(&self, operand: &RegOperand) -> Option<Shape> {
        Shape::of_operand(operand, &self.function)
    }

    pub fn instr(&self, at: Place) -> &Instr {
        &self.function.blocks[at.block].instrs[at.index]
    }

    pub fn instr_mut(&mut self, at: Place) -> &mut Instr {
        &mut self.function.blocks[at.block].instrs[at.index]
    }

    pub fn insert(&mut self, gap: Place, instr: Instr) {
        self.function.blocks[gap.block].instrs.insert(gap.index, instr);
    }

    pub fn regs_mut(&mut self) -> impl Iterator<Item = &mut RegOperand> {
        self.function.blocks.iter_mut().flat_map(|block| &mut block.instrs).flat_map(Instr::regs_mut)
    }

    pub fn fresh(&mut self, shape: Shape, plain: bool) -> RegOperand {
        read(self.function.new_vreg(shape.class(plain, self.target)))
    }

    pub fn fresh_mask(&mut self) -> RegOperand {
        self.fresh(Shape::mask(self.target), true)
    }

    /// Narrows the class of a scalar virtual register to one without exec and M0.
    pub fn constrain(&mut self, reg: Reg) {
        let Reg::Virt(vreg) = reg else { return };
        let plain = Shape::of(reg, &self.function).filter(|shape| shape.is_scalar() && matches!(shape.halves, 2 | 4));
        if let (Some(shape), Some(info)) = (plain, self.function.vregs.get_mut(&vreg)) {
            info.class = shape.class(true, self.target);
        }
    }

    /// Whether `new` may stand for `old` in an instruction whose operands are not known.
    pub fn stands_in(&mut self, new: RegOperand, old: Reg, old_shape: Option<Shape>) -> bool {
        self.constrain(new.reg);
        let is_ordinary = |reg| matches!(reg, Reg::Virt(_)) || self.is_allocatable(reg);
        self.shape(&new) == old_shape && is_ordinary(old) && is_ordinary(new.reg)
    }

    /// Puts `to` wherever the function names `from`.
    pub fn rename(&mut self, from: Reg, to: RegOperand) -> Option<()> {
        let names_it =
            |instr: &Instr| instr.explicit().iter().any(|operand| operand.as_reg().is_some_and(|reg| reg.reg == from));
        if self.function.instrs().any(|instr| names_it(instr) && is_rigid(instr, self)) {
            self.stands_in(to, from, Shape::of(from, &self.function)).then_some(())?;
        }
        for reg in self.regs_mut().filter(|reg| reg.reg == from) {
            let renamed = reg.sub.map_or(Some(to), |sub| part(to, sub))?;
            *reg = RegOperand { reg: renamed.reg, sub: renamed.sub, ..*reg };
        }
        Some(())
    }

    pub fn new_block_id(&mut self) -> BlockId {
        self.next_block += 1;
        BlockId(self.next_block - 1)
    }

    pub fn def_of(&self, reg: Reg) -> Option<Place> {
        places(&self.function)
            .find(|(_, instr)| instr.regs().any(|def| def.is_def() && def.reg == reg))
            .map(|(at, _)| at)
    }

    /// `operand`, or a part of it, of the size `halves`.
    pub fn narrowed(&mut self, operand: RegOperand, halves: u16) -> Option<RegOperand> {
        let shape = self.shape(&operand)?;
        if shape.halves == halves {
            return Some(operand);
        }
        part(operand, self.dice.choose(shape.parts(halves, self.target))?)
    }

    /// The registers that an instruction at `gap` may read: inputs, and what has been written on every path to it.
    pub fn values_at(&self, gap: Place) -> Vec<RegOperand> {
        let graph = (gap.block > 0).then(|| Graph::of(&self.function));
        let (mut values, mut unreached) = (Vec::new(), Vec::new());
        for (at, instr) in places(&self.function) {
            for reg in instr.explicit().iter().filter_map(Operand::as_reg) {
                let reached = graph.as_ref().map_or(at < gap, |graph| !reg.is_def() || at.precedes(gap, graph));
                if reg.is_def() && !reached && self.form == Form::Ssa {
                    unreached.push(reg.reg);
                } else if matches!(reg.reg, Reg::Virt(_)) || self.form == Form::Physical && self.is_allocatable(reg.reg)
                {
                    values.push(read(reg.reg));
                }
            }
        }
        values.retain(|value| !unreached.contains(&value.reg));
        values.sort_by_key(|value| value.reg);
        values.dedup();
        values
    }

    /// The registers that hold the frame, where the function does not name others.
    pub const SCRATCH_RSRC: PhysReg = PhysReg::tuple(RegFile::Sgpr, 0, 4);
    pub const STACK_POINTERS: PhysReg = PhysReg::tuple(RegFile::Sgpr, 32, 3);

    pub fn is_allocatable(&self, reg: Reg) -> bool {
        let Reg::Phys(reg) = reg else { return false };
        let reserved = reg.overlaps(Self::SCRATCH_RSRC) || reg.overlaps(Self::STACK_POINTERS);
        !reserved && matches!(reg.file, RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr | RegFile::Vcc)
    }

    /// The gaps where an ordinary instruction may go.
    pub fn gaps(&self) -> Vec<Place> {
        let blocks = self.function.blocks.iter().enumerate();
        blocks.flat_map(|(block, b)| place::body(b).map(move |index| Place { block, index })).collect()
    }

    pub fn info(&mut self) -> &mut MachineInfo {
        self.function.info.get_or_insert_with(|| MachineInfo {
            scratch_rsrc: Some(Self::SCRATCH_RSRC.into()),
            stack_pointer: Some(PhysReg::sgpr(32).into()),
            frame_offset: Some(PhysReg::sgpr(33).into()),
            ..MachineInfo::default()
        })
    }

    pub fn stack_object(&mut self) -> StackRef {
        if self.function.stack.is_empty() {
            self.info();
            for id in 0..=self.dice.below(3) as u32 {
                let size = self.dice.pick(&[16, 4, 4, 8, 12, 32, 48, 64, 80, 96, 128, 4096]);
                let alignment = if self.dice.chance(6) { 64 } else { self.dice.pick(&[4, 4, 4, 8, 16, 16]) };
                let id = StackRef { fixed: false, id };
                self.function.stack.push(StackObject {
                    id,
                    size,
                    alignment: Some(alignment),
                    ..StackObject::default()
                });
            }
        }
        // Later objects have offsets other than zero.
        let last = self.function.stack.len() - 1;
        self.function.stack[last - self.dice.below(last + 1).min(self.dice.below(last + 2))].id
    }
}
