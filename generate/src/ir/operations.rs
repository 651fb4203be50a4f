//! Makes one instruction from its signature and its operands.

use super::draft::Draft;
use super::rules::Operation;
use super::syntax::{Float, Form, Instr, Operand, Type};

pub(super) const INTEGER_PREDICATES: &[&str] = &["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];
pub(super) const FLOAT_PREDICATES: &[&str] =
    &["olt", "ogt", "ole", "oge", "ult", "ugt", "ule", "uge", "oeq", "one", "ueq", "une", "ord", "uno"];
pub(super) const ATOMICS: &[&str] =
    &["add", "sub", "and", "or", "xor", "max", "min", "umax", "umin", "xchg", "nand", "uinc_wrap", "udec_wrap"];

/// The values of an operand that must be an immediate, such as `i1=0|1`.
pub(super) fn immediates(slot: &str) -> Option<impl Iterator<Item = u128> + Clone> {
    let number =
        |text: &str| text.strip_prefix("0x").map_or(text.parse().ok(), |hex| u128::from_str_radix(hex, 16).ok());
    let ranges = slot.split_once('=')?.1.split('|').map(|range| range.split_once('-').unwrap_or((range, range)));
    Some(ranges.filter_map(move |(low, high)| Some(number(low)?..=number(high)?)).flatten())
}

impl Draft<'_, '_> {
    /// The type of a slot of a signature, given those of `X` and `P`.
    pub(super) fn slot_type(&self, slot: &str, own: &Type, pointer: &Type) -> Type {
        if let Some((first, second)) = slot.split_once('+') {
            return Type::Struct(vec![self.slot_type(first, own, pointer), self.slot_type(second, own, pointer)]);
        }
        match slot.split(['*', '=', '!']).next().unwrap_or(slot) {
            "X" => own.clone(),
            "P" => pointer.clone(),
            "E" => own.element().clone(),
            "B" => own.with_element(Type::BIT),
            "W" => own.with_element(Type::WORD),
            "M" => Type::Int(self.target.wave_size()),
            name => Type::from_mangled(name).unwrap_or(Type::Void),
        }
    }

    /// `word` is a predicate or an atomic operation; without it, any is taken.
    pub(super) fn operate(
        &mut self,
        (operation, name, word): (&Operation, &str, Option<&str>),
        (own, pointer): (&Type, &Type),
        operands: Vec<Operand>,
    ) -> Operand {
        let ty = self.slot_type(operation.result, own, pointer);
        let mut instr = Instr::new(ty, name, Form::Listed, operands);
        let mut choose =
            |draft: &mut Self, all| instr.words.push(word.unwrap_or_else(|| draft.dice.pick(all)).to_owned());
        match name {
            "icmp" => choose(self, INTEGER_PREDICATES),
            "fcmp" => choose(self, FLOAT_PREDICATES),
            "atomicrmw" => choose(self, ATOMICS),
            _ => {}
        }
        match name {
            _ if operation.is_intrinsic => {
                let slots = operation.result.split('+').chain(operation.parameters.iter().copied());
                let overloads = slots.filter(|slot| slot.contains('*')).map(|slot| self.slot_type(slot, own, pointer));
                instr.opcode = overloads.fold(format!("llvm.{name}"), |name, ty| format!("{name}.{}", ty.mangled()));
                instr.form = Form::Call;
            }
            "call" => {
                let types = instr.operands.iter().map(|operand| operand.ty.mangled());
                instr.opcode = types.fold(format!("external.{}", own.mangled()), |name, ty| format!("{name}.{ty}"));
                instr.form = Form::Call;
            }
            "load" | "store" => {
                let natural = own.bits().div_ceil(8).next_power_of_two();
                let wanted = self.dice.pick(&[natural, natural, natural, 4, 4, 1, 2, 8, 16]);
                let most = instr.operands.last().map_or(1, |pointer| self.most_alignment(pointer));
                instr.tail = format!(", align {}", wanted.min(most));
                instr.form = if name == "load" { Form::Typed(own.clone()) } else { Form::Listed };
            }
            "getelementptr" => {
                let element = self.stack_element(&instr.operands[0]).cloned();
                instr.form =
                    Form::Typed(element.unwrap_or_else(|| Type::Int(self.dice.pick(&[8, 8, 8, 32, 32, 16, 64]))));
            }
            "atomicrmw" => instr.tail = " syncscope(\"agent\") monotonic".to_owned(),
            _ if operation.parameters == ["X", "X"] => instr.form = Form::Binary,
            _ => {}
        }
        self.insert(instr)
    }

    /// The type of the elements of the stack object that `pointer` is into.
    fn stack_element(&self, pointer: &Operand) -> Option<&Type> {
        let source = self.function.source(pointer)?;
        match (source.opcode.as_str(), &source.form) {
            ("alloca", Form::Typed(Type::Array(_, element))) => Some(element),
            ("getelementptr", _) => self.stack_element(&source.operands[0]),
            ("select", _) => self.stack_element(&source.operands[1]),
            _ => None,
        }
    }

    /// More than this would make an access undefined, by itself or together with one through the pointer's base.
    fn most_alignment(&self, pointer: &Operand) -> u32 {
        let lowest_bit = |bytes: u128| 1 << bytes.trailing_zeros().min(4);
        match (self.stack_element(pointer), self.function.source(pointer)) {
            (Some(element), _) => lowest_bit(element.bits().div_ceil(8).into()).min(4),
            (_, Some(Instr { form: Form::Typed(Type::Int(width)), operands, .. })) if operands.len() == 2 => {
                operands[1].bits().map_or(16, |index| lowest_bit(index.wrapping_mul((width / 8).into())))
            }
            _ => 16,
        }
    }

    /// A float or integer type with wider or narrower elements, if there is one.
    pub(super) fn resized(&mut self, ty: &Type, is_wider: bool) -> Option<Type> {
        let all: &[Type] = match ty.is_float() {
            true => &[Float::Half, Float::Single, Float::Single, Float::Single, Float::Double].map(Type::Float),
            false if is_wider && ty.width() >= 64 => &[Type::Int(128)],
            false => &[1, 8, 8, 16, 16, 16, 24, 32, 32, 32, 32, 64, 64].map(Type::Int),
        };
        let fits = |other: &&Type| if is_wider { other.width() > ty.width() } else { other.width() < ty.width() };
        Some(ty.with_element(self.dice.choose(all.iter().filter(fits))?.clone()))
    }
}
