//! Expands a rule into instructions and blocks.

use waveproof_isa::decode::is_phi;
use waveproof_isa::table::Role;
use waveproof_mir::{Block, BlockId, Instr, Operand, PhysReg, Reg, RegOperand, StackRef, SubReg, VReg};

use super::constants::{Format, Kind};
use super::draft::{Draft, part, read};
use super::form::Form;
use super::place::{self, Place};
use super::rules::{Action, Choice, LIBRARY, Line, Rule, Term, Variable};
use super::shape::{Shape, ShapeName};

/// How often a call tries another of its alternatives.
const ATTEMPTS: usize = 6;

/// What a variable of a rule stands for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Value {
    Unset,
    Reg(RegOperand),
    Imm(i64),
    Stack(StackRef),
    Label(BlockId),
}

/// An operand as a rule asks for it, before it is known where it goes.
#[derive(Clone, Copy)]
pub(crate) struct Wish {
    pub value: Value,
    /// The variable that is to hold the operand.
    pub cell: Option<usize>,
    pub shape: Option<ShapeName>,
    pub sub: Option<SubReg>,
    pub constant: Option<Kind>,
}

impl Wish {
    pub const FREE: Wish = Wish { value: Value::Unset, cell: None, shape: None, sub: None, constant: None };
}

#[derive(Clone)]
pub(crate) enum Item {
    Instr(Instr),
    Label(BlockId),
}

/// Code that is to go into one gap of a draft.
pub(crate) struct Expansion<'d, 'a, 'data> {
    pub draft: &'d mut Draft<'a, 'data>,
    pub items: Vec<Item>,
    pub cells: Vec<Value>,
    /// What may be read at the gap.
    at_hand: Vec<RegOperand>,
    first_block: BlockId,
}

/// Enough to undo what an expansion did after some point.
pub(crate) struct Checkpoint {
    items: usize,
    cells: Vec<Value>,
    next_vreg: VReg,
}

impl<'a, 'data> Draft<'a, 'data> {
    fn expansion(&mut self, gap: Place) -> Expansion<'_, 'a, 'data> {
        let (at_hand, first_block) = (self.values_at(gap), self.function.blocks[gap.block].id);
        Expansion { draft: self, items: Vec::new(), cells: Vec::new(), at_hand, first_block }
    }

    /// Puts one of the rules called `name` into `gap`. Returns the arguments as the rule left them.
    pub(crate) fn expand_at(&mut self, gap: Place, name: &str, arguments: &[Value]) -> Option<Vec<Value>> {
        let mut expansion = self.expansion(gap);
        expansion.cells.extend(arguments);
        expansion.call(name, &(0..arguments.len()).collect::<Vec<_>>(), None)?;
        Some(expansion.splice(gap))
    }

    /// Puts one of the rules called `name` before the function's exit, and says which.
    pub(crate) fn append_idiom(&mut self, name: &str, favour: &[u32]) -> Option<usize> {
        let gap = *self.gaps().last()?;
        let mut expansion = self.expansion(gap);
        let rule = expansion.call(name, &[], Some(favour))?;
        expansion.splice(gap);
        Some(rule)
    }

    pub(crate) fn any_constant(&mut self) -> i64 {
        Kind::Any.draw(Format::Int32, &mut self.dice)
    }
}

impl Expansion<'_, '_, '_> {
    pub fn checkpoint(&self) -> Checkpoint {
        let next_vreg = VReg(self.draft.function.vregs.last_key_value().map_or(0, |(last, _)| last.0 + 1));
        Checkpoint { items: self.items.len(), cells: self.cells.clone(), next_vreg }
    }

    pub fn undo(&mut self, to: &Checkpoint) {
        self.items.truncate(to.items);
        self.cells.clone_from(&to.cells);
        while let Some(last) = self.draft.function.vregs.last_entry().filter(|last| *last.key() >= to.next_vreg) {
            last.remove();
        }
        self.draft.dice.note_setback();
    }

    fn splice(self, gap: Place) -> Vec<Value> {
        let function = &mut self.draft.function;
        let (mut first, mut blocks) = (Vec::new(), Vec::<Block>::new());
        for item in self.items {
            match item {
                Item::Instr(instr) => blocks.last_mut().map_or(&mut first, |block| &mut block.instrs).push(instr),
                Item::Label(id) => blocks.push(Block { id, ..Block::default() }),
            }
        }
        if let Some(last) = blocks.pop() {
            place::split(function, gap, last.id);
            function.blocks[gap.block + 1].instrs.splice(0..0, last.instrs);
            function.blocks.splice(gap.block + 1..gap.block + 1, blocks);
        }
        function.blocks[gap.block].instrs.splice(gap.index..gap.index, first);
        self.cells
    }

    fn call(&mut self, name: &str, arguments: &[usize], favour: Option<&[u32]>) -> Option<usize> {
        let (alternatives, catalog, form) = (&LIBRARY.alternatives[name], self.draft.catalog, self.draft.form);
        let weight = |&index: &usize| match &LIBRARY.rules[index] {
            rule if catalog.allows(&rule.when, Some(form)) => rule.weight * favour.map_or(1, |factors| factors[index]),
            _ => 0,
        };
        let start = self.checkpoint();
        for _ in 0..ATTEMPTS {
            let index = alternatives[self.draft.dice.weighted(alternatives.iter().map(weight))?];
            if self.run(&LIBRARY.rules[index], arguments).is_some() {
                return Some(index);
            }
            self.undo(&start);
        }
        None
    }

    fn new_cell(&mut self, value: Value) -> usize {
        self.cells.push(value);
        self.cells.len() - 1
    }

    fn run(&mut self, rule: &Rule, arguments: &[usize]) -> Option<()> {
        let mut scope = arguments.to_vec();
        scope.resize_with(rule.variables.len(), || self.new_cell(Value::Unset));
        let mut recorded = 0..0;
        for line in &rule.lines {
            let start = self.items.len();
            if !line.optional {
                self.perform(line, &scope, recorded.clone())?;
            } else if self.draft.dice.chance(50) {
                // A line that fails leaves nothing behind.
                self.perform(line, &scope, recorded.clone());
            }
            if line.recorded {
                recorded = start..self.items.len();
            }
        }
        Some(())
    }

    fn perform(&mut self, line: &Line, scope: &[usize], recorded: std::ops::Range<usize>) -> Option<()> {
        match &line.action {
            Action::Label(label) => {
                let id = self.label(*label, scope)?;
                self.items.push(Item::Label(id));
            }
            Action::Mark(label) => {
                let mut labels =
                    self.items.iter().filter_map(|item| if let Item::Label(id) = item { Some(*id) } else { None });
                self.cells[scope[*label]] = Value::Label(labels.next_back().unwrap_or(self.first_block));
            }
            Action::Let(variable, choice) => {
                let cell = self.argument(choice, scope)?;
                self.cells[scope[*variable]] = self.cells[cell];
            }
            Action::Call(name, choices) => {
                let arguments: Option<Vec<usize>> = choices.iter().map(|choice| self.argument(choice, scope)).collect();
                self.call(name, &arguments?, None)?;
            }
            Action::RelaxFloats => {
                let info = self.draft.info();
                (info.mode.ieee, info.no_signed_zeros) = (false, true);
                (info.mode.fp32_input_denormals, info.mode.fp32_output_denormals) = (false, false);
                (info.mode.fp64_fp16_input_denormals, info.mode.fp64_fp16_output_denormals) = (false, false);
            }
            Action::Again => self.repeat(recorded)?,
            Action::Same => self.items.extend_from_within(recorded),
            Action::Instr(template) => self.instruction(template, scope)?,
        }
        Some(())
    }

    /// Computes the same values into new registers, at times with the sources exchanged.
    fn repeat(&mut self, items: std::ops::Range<usize>) -> Option<()> {
        let mut renamed: Vec<(Reg, Reg)> = Vec::new();
        for index in items {
            let Item::Instr(instr) = &self.items[index] else { return None };
            let mut instr = instr.clone();
            for reg in instr.regs_mut() {
                if let (Reg::Virt(old), true) = (reg.reg, reg.is_def()) {
                    let class = self.draft.function.vregs[&old].class;
                    renamed.push((reg.reg, self.draft.function.new_vreg(class).into()));
                }
                reg.reg = renamed.iter().find(|(old, _)| *old == reg.reg).map_or(reg.reg, |(_, new)| *new);
            }
            let exchanged = self.draft.dice.chance(25).then(|| self.draft.commuted(&instr)).flatten();
            self.items.push(Item::Instr(exchanged.filter(|new| self.draft.is_legal(new)).unwrap_or(instr)));
        }
        Some(())
    }

    fn label(&mut self, variable: Variable, scope: &[usize]) -> Option<BlockId> {
        if let Value::Unset = self.cells[scope[variable]] {
            self.cells[scope[variable]] = Value::Label(self.draft.new_block_id());
        }
        if let Value::Label(id) = self.cells[scope[variable]] { Some(id) } else { None }
    }

    pub fn wish(&mut self, choice: &Choice, scope: &[usize]) -> Option<Wish> {
        let value = match &choice[self.draft.dice.below(choice.len())] {
            Term::Variable { variable, shapes, sub } => {
                let (cell, shape) =
                    (variable.map(|variable| scope[variable]), self.draft.dice.choose(shapes.iter().copied()));
                return Some(Wish { cell, shape, sub: *sub, ..Wish::FREE });
            }
            Term::Constant(kind) => return Some(Wish { constant: Some(*kind), ..Wish::FREE }),
            Term::Number(number) => Value::Imm(*number),
            Term::Sum(variable, addend) => {
                let Value::Imm(number) = self.cells[scope[*variable]] else { return None };
                Value::Imm(number + addend)
            }
            Term::Register(Reg::Phys(PhysReg::EXEC)) => Value::Reg(read(self.draft.target.exec())),
            Term::Register(Reg::Phys(PhysReg::VCC)) => Value::Reg(read(self.draft.target.vcc())),
            Term::Register(reg) => Value::Reg(read(*reg)),
            Term::Stack => Value::Stack(self.draft.stack_object()),
            Term::Label(label) => Value::Label(self.label(*label, scope)?),
        };
        Some(Wish { value, ..Wish::FREE })
    }

    /// What a wish stands for so far.
    pub fn value(&self, wish: &Wish) -> Value {
        wish.cell.map_or(wish.value, |cell| self.cells[cell])
    }

    /// The cell that a called rule shares with its caller, or a new one that holds the argument.
    fn argument(&mut self, choice: &Choice, scope: &[usize]) -> Option<usize> {
        let wish = self.wish(choice, scope)?;
        let mut value = self.value(&wish);
        if let Some(kind) = wish.constant {
            value = Value::Imm(kind.draw(Format::Int32, &mut self.draft.dice));
        } else if let (Value::Unset, Some(name)) = (value, wish.shape) {
            value = Value::Reg(self.register(&wish, name.shape(None, self.draft.target), false)?);
        }
        Some(match (value, wish.sub, wish.cell) {
            (Value::Reg(reg), Some(sub), _) => {
                let reg = self.part(reg, sub)?;
                self.new_cell(Value::Reg(reg))
            }
            (_, _, Some(cell)) => cell,
            _ => self.new_cell(value),
        })
    }

    pub fn part(&self, reg: RegOperand, sub: SubReg) -> Option<RegOperand> {
        let shape = self.draft.shape(&reg)?;
        shape.parts(sub.0.len, self.draft.target).any(|known| known == sub).then(|| part(reg, sub))?
    }

    /// A new register for a wish.
    pub fn register(&mut self, wish: &Wish, shape: Shape, plain: bool) -> Option<RegOperand> {
        shape.exists(self.draft.target).then_some(())?;
        let reg = self.draft.fresh(shape, plain || wish.shape == Some(ShapeName::Mask));
        self.bind(wish, reg);
        Some(reg)
    }

    pub fn bind(&mut self, wish: &Wish, reg: RegOperand) {
        if let Some(cell) = wish.cell {
            self.cells[cell] = Value::Reg(reg);
        }
    }

    /// A register of `shape` that already holds something, and that every path here has written.
    pub fn existing(&mut self, shape: Shape) -> Option<RegOperand> {
        let is_label = |item: &Item| matches!(item, Item::Label(_));
        let first_label = self.items.iter().position(is_label).unwrap_or(self.items.len());
        let last_label = self.items.iter().rposition(is_label).unwrap_or(self.items.len());
        let near = self.items[..first_label].iter().chain(&self.items[last_label..]);
        let instrs = near.filter_map(|item| if let Item::Instr(instr) = item { Some(instr) } else { None });
        let defs = instrs.filter_map(|instr| instr.operands.first()?.as_reg()).filter(|reg| reg.is_def());
        let all = defs
            .filter(|def| matches!(def.reg, Reg::Virt(_)))
            .map(|def| read(def.reg))
            .chain(self.at_hand.iter().copied());
        let fits = |reg: &RegOperand| {
            self.draft.shape(reg).is_some_and(|it| it.bank == shape.bank && it.halves >= shape.halves)
        };
        let candidates: Vec<RegOperand> = all.filter(fits).collect();
        let reg = self.draft.dice.choose(candidates.into_iter())?;
        self.draft.narrowed(reg, shape.halves)
    }

    /// Whether an instruction may write `reg`. In SSA form, a virtual register is written before any use but a PHI's.
    pub fn is_writable(&self, reg: &RegOperand) -> bool {
        let mentions = |instr: &Instr| {
            let read_too_early = |other: &RegOperand| other.is_def() || !is_phi(instr);
            instr.regs().any(|other| other.reg == reg.reg && read_too_early(other))
        };
        let is_mentioned = || {
            let in_items = self.items.iter().any(|item| matches!(item, Item::Instr(instr) if mentions(instr)));
            in_items || self.draft.def_of(reg.reg).is_some()
        };
        self.draft.form != Form::Ssa || !matches!(reg.reg, Reg::Virt(_)) || reg.sub.is_none() && !is_mentioned()
    }
}

impl Draft<'_, '_> {
    /// `instr` with its first two sources and their modifiers exchanged, and the opcode that computes the same.
    pub(crate) fn commuted(&self, instr: &Instr) -> Option<Instr> {
        let form = waveproof_isa::table::form_of(instr, self.target)?;
        let mut new = Instr { opcode: form.commuted(self.target)?.name, ..instr.clone() };
        for role in [Role::Src, Role::Mods, Role::SrcSel] {
            if let (Some(first), Some(second)) = (form.index(role(0)), form.index(role(1))) {
                new.operands.swap(first, second);
            }
        }
        Some(new)
    }
}

impl Value {
    pub fn operand(self) -> Option<Operand> {
        match self {
            Value::Unset => None,
            Value::Reg(reg) => Some(Operand::Reg(reg)),
            Value::Imm(number) => Some(Operand::Imm(number)),
            Value::Stack(object) => Some(Operand::Stack(object)),
            Value::Label(id) => Some(Operand::Block(id)),
        }
    }
}
