//! A function under construction, and conversions that make any value fit any operand.

use arbitrary::Unstructured;
use waveproof_isa::target::{Feature, Target};

use super::syntax::{Block, Float, Form, Function, Instr, Operand, Place, Type, Value};
use crate::dice::Dice;

/// The first release whose translator tells bfloat from half.
const TYPES_BFLOAT: u32 = 23;

/// The SGPRs for arguments. A further `inreg` argument would come in a VGPR.
const UNIFORM_WORDS: u32 = 14;

pub(super) struct Draft<'a, 'data> {
    pub function: Function,
    pub target: &'a Target,
    pub dice: Dice<'a, 'data>,
    /// New instructions go before the one with this name.
    pub cursor: String,
    /// The values that the function will return. They are the operands of its `ret` until it is finished.
    pub exit: String,
    /// How often a new argument is uniform, in percent.
    pub uniformity: u32,
}

impl<'a, 'data> Draft<'a, 'data> {
    /// `None` unless the function has one `ret`.
    pub fn new(function: Function, target: &'a Target, bytes: &'a mut Unstructured<'data>) -> Option<Self> {
        let returns: Vec<&Instr> = function.instrs().filter(|instr| instr.opcode == "ret").collect();
        let exit = returns.first().filter(|_| returns.len() == 1)?.name.clone();
        let mut dice = Dice::new(bytes);
        let uniformity = dice.pick(&[0, 0, 0, 100, 100, 40]);
        Some(Draft { function, target, dice, cursor: exit.clone(), exit, uniformity })
    }

    pub fn empty(name: &str) -> Function {
        let ret = Instr { name: "exit".to_owned(), ..Instr::new(Type::Void, "ret", Form::Listed, Vec::new()) };
        let blocks = vec![Block { label: "entry".to_owned(), instrs: vec![ret] }];
        Function { name: name.to_owned(), blocks, ..Function::default() }
    }

    pub fn place(&self, name: &str) -> Place {
        self.function.find(name).expect("no instruction is removed from a draft")
    }

    pub fn here(&self) -> Place {
        self.place(&self.cursor)
    }

    pub fn insert(&mut self, instr: Instr) -> Operand {
        let (at, instr) = (self.here(), Instr { name: self.function.fresh(), ..instr });
        let result = instr.result();
        self.function.blocks[at.block].instrs.insert(at.index, instr);
        result
    }

    pub fn emit(&mut self, ty: &Type, opcode: &str, form: Form, operands: Vec<Operand>) -> Operand {
        self.insert(Instr::new(ty.clone(), opcode, form, operands))
    }

    /// Ends the block before `at` with a branch to a new one, which takes the rest. Gives the labels of both.
    pub fn split(&mut self, at: Place) -> (Operand, Operand) {
        let (old, new) = (Operand::label(&self.function.blocks[at.block].label), Operand::label(self.function.fresh()));
        let phis = self.function.instrs_mut().filter(|instr| instr.form == Form::Phi);
        phis.flat_map(|phi| &mut phi.operands).filter(|edge| **edge == old).for_each(|edge| *edge = new.clone());
        let instrs = self.function.blocks[at.block].instrs.split_off(at.index);
        self.function.blocks.insert(at.block + 1, Block { label: new.name().unwrap_or_default().to_owned(), instrs });
        let branch = Instr { name: self.function.fresh(), ..Instr::branch(vec![new.clone()]) };
        self.function.blocks[at.block].instrs.push(branch);
        (old, new)
    }

    pub fn cast(&mut self, opcode: &str, value: Operand, to: &Type) -> Operand {
        if value.ty == *to { value } else { self.emit(to, opcode, Form::Cast, vec![value]) }
    }

    pub fn argument(&mut self, ty: &Type) -> Operand {
        let is_uniform = *ty == Type::Pointer(8) || self.dice.chance(self.uniformity);
        let passed = self.function.add_argument(&self.passed_as(ty), is_uniform && !self.function.is_kernel());
        self.coerce(passed, ty)
    }

    /// The two selectors disagree on how to pass a vector of an odd width, or a `half` without 16-bit instructions.
    fn passed_as(&self, ty: &Type) -> Type {
        match ty.width() {
            16 if ty.is_float() && !self.target.has(Feature::GFX8) => ty.as_int(),
            width if ty.is_vector() && ty.is_int() && !matches!(width, 1 | 8 | 16 | 32 | 64) => {
                ty.with_element(Type::Int(width.next_power_of_two().clamp(8, 64)))
            }
            _ => ty.clone(),
        }
    }

    /// `value` must dominate the `ret`.
    pub fn observe(&mut self, value: Operand) {
        let exit = self.place(&self.exit);
        let results = &mut self.function.at_mut(exit).operands;
        if value.ty != Type::Void && !results.contains(&value) {
            results.push(value);
        }
    }

    pub fn any_width(&mut self) -> Type {
        let common = [32, 32, 32, 32, 32, 32, 64, 64, 64, 16, 16, 16, 8];
        let widths: &[u32] = if self.dice.chance(8) { &[1, 4, 7, 24, 33, 48, 128, 8] } else { &common };
        Type::Int(self.dice.pick(widths))
    }

    pub fn any_float(&mut self) -> Type {
        let has_bfloat = self.target.release().is_some_and(|release| release >= TYPES_BFLOAT);
        let formats = [Float::Single, Float::Single, Float::Single, Float::Half, Float::Half, Float::Double];
        Type::Float(if has_bfloat && self.dice.chance(10) { Float::Brain } else { self.dice.pick(&formats) })
    }

    /// How many elements a vector of `element` has.
    pub fn any_lanes(&mut self, element: &Type) -> u32 {
        self.dice.pick(match element.width() {
            ..=8 => &[4, 4, 2, 3, 8, 5],
            9..=16 => &[2, 2, 2, 2, 3, 4, 4],
            17..=32 => &[2, 2, 2, 3, 4],
            _ => &[2],
        })
    }

    /// Another type of as many bits.
    pub fn same_size(&mut self, ty: &Type) -> Type {
        let elements = [8, 16, 32, 64]
            .map(Type::Int)
            .into_iter()
            .chain([Float::Half, Float::Single, Float::Double].map(Type::Float));
        let fitting =
            elements.filter(|element| ty.bits().is_multiple_of(element.bits()) && ty.bits() <= 8 * element.bits());
        let others = fitting.map(|element| element.with_lanes(ty.bits() / element.bits())).filter(|other| other != ty);
        self.dice.choose(others).unwrap_or(Type::Int(ty.bits().min(128)))
    }

    /// `value` as a `to`, by the plainest conversion. Both are numbers or pointers.
    pub fn coerce(&mut self, value: Operand, to: &Type) -> Operand {
        let from = value.ty.clone();
        match (value.bits(), from.float(), to.float()) {
            _ if from == *to => value,
            (Some(bits), Some(old), Some(new)) => Operand::number(to, new.encode(old.decode(bits))),
            (Some(bits), ..) if to.is_number() => Operand::number(to, bits),
            _ if from.element().is_pointer() => {
                let int = self.cast("ptrtoint", value, &from.as_int());
                self.coerce(int, to)
            }
            _ if to.element().is_pointer() => {
                let int = self.coerce(value, &to.as_int());
                self.cast("inttoptr", int, to)
            }
            _ if from.bits() == to.bits() => self.cast("bitcast", value, to),
            _ if from.lanes() != to.lanes() => {
                let resized = self.with_lanes(value, to.lanes());
                self.coerce(resized, to)
            }
            (_, Some(_), Some(_)) => self.cast(if from.bits() < to.bits() { "fpext" } else { "fptrunc" }, value, to),
            _ => {
                let int = self.cast("bitcast", value, &from.as_int());
                let opcode = if from.bits() > to.bits() { "trunc" } else { self.dice.pick(&["zext", "sext"]) };
                let resized = self.cast(opcode, int, &to.as_int());
                self.cast("bitcast", resized, to)
            }
        }
    }

    fn with_lanes(&mut self, value: Operand, lanes: u32) -> Operand {
        let (from, to) = (value.ty.clone(), value.ty.with_lanes(lanes));
        let lane = |draft: &mut Self| draft.dice.below(from.lanes() as usize) as u128;
        if lanes == 1 {
            let index = Operand::number(&Type::WORD, lane(self));
            return self.emit(&to, "extractelement", Form::Listed, vec![value, index]);
        }
        let mask = Value::Elements((0..lanes).map(|_| Value::Bits(lane(self))).collect());
        let vector = if from.is_vector() { value } else { self.build_vector(&to, vec![value]) };
        let (unused, mask) = (Operand::poison(&vector.ty), Operand { ty: Type::WORD.with_lanes(lanes), value: mask });
        self.emit(&to, "shufflevector", Form::Listed, vec![vector, unused, mask])
    }

    pub fn build_vector(&mut self, ty: &Type, elements: Vec<Operand>) -> Operand {
        (0..).zip(elements).fold(Operand::poison(ty), |vector, (index, element)| {
            self.emit(ty, "insertelement", Form::Listed, vec![vector, element, Operand::number(&Type::WORD, index)])
        })
    }

    /// Packs several results into a structure, and tidies up.
    pub fn finish(mut self) -> Function {
        self.cursor = self.exit.clone();
        let at = self.here();
        let mut results = std::mem::take(&mut self.function.at_mut(at).operands);
        for result in &mut results {
            *result = self.coerce(result.clone(), &self.passed_as(&result.ty));
        }
        if results.len() > 1 {
            let ty = Type::Struct(results.iter().map(|result| result.ty.clone()).collect());
            results = vec![results.into_iter().enumerate().fold(Operand::poison(&ty), |all, (index, result)| {
                let instr = Instr::new(ty.clone(), "insertvalue", Form::Listed, vec![all, result]);
                self.insert(Instr { tail: format!(", {index}"), ..instr })
            })];
            // They were the attributes of one result.
            self.function.prefix.retain(|word| word.starts_with("amdgpu_"));
        }
        let at = self.here();
        self.function.at_mut(at).operands = results;
        self.function.sweep();
        self.function.rename();
        let mut words = 0;
        for argument in self.function.arguments.iter_mut().filter(|it| it.attributes.iter().any(|word| word == "inreg"))
        {
            words += argument.ty.width().div_ceil(32) * argument.ty.lanes();
            argument.attributes.retain(|word| word != "inreg" || words <= UNIFORM_WORDS);
        }
        self.function
    }
}
