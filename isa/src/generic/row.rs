//! A row of the table, and what its operation sees.

use smallvec::SmallVec;
use waveproof_mir::{Instr, InstrFlags, Operand};

use super::{Context, Element, Int, Kind, Liberty, Type, Value, When};
use crate::value::Val;

/// What a row asks of the width of a result's or an operand's elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Width {
    /// The same for every `T` of the row.
    T,
    /// A float's, and the same for every `F` of the row.
    F,
    /// Any float's.
    G,
    Any,
    /// At most 64 bits.
    Narrow,
    Bits(u32),
}

pub(super) const BIT: Width = Width::Bits(1);
pub(super) const WORD: Width = Width::Bits(32);

pub(super) type Each = for<'s, 'c, 'd> fn(&mut Step<'s, 'c, 'd>) -> Int<'d>;
/// `None` if the operands do not fit the opcode.
pub(super) type Whole = for<'s, 'c, 'd> fn(&mut Call<'s, 'c, 'd>) -> Option<Vec<Value<'d>>>;

#[derive(Clone, Copy)]
pub(super) enum Operation {
    /// Works on each element apart, and gives poison for any poison operand. The widths are the results' and then
    /// the operands'.
    Each {
        results: usize,
        widths: &'static [Width],
        operation: Each,
    },
    Whole(Whole),
}

#[derive(Clone, Copy)]
pub(super) struct Row {
    /// An opcode, or an intrinsic without `llvm.`.
    pub name: &'static str,
    pub operation: Operation,
    /// The row of the machine's table that computes the same. `@` stands for the width of the first operand.
    pub machine: &'static str,
}

pub(super) fn each(name: &'static str, widths: &'static [Width], operation: Each) -> Row {
    Row { name, operation: Operation::Each { results: 1, widths, operation }, machine: "" }
}

/// With two results.
pub(super) fn pair(name: &'static str, widths: &'static [Width], operation: Each) -> Row {
    Row { name, operation: Operation::Each { results: 2, widths, operation }, machine: "" }
}

pub(super) fn whole(name: &'static str, operation: Whole) -> Row {
    Row { name, operation: Operation::Whole(operation), machine: "" }
}

impl Row {
    pub fn like(self, machine: &'static str) -> Row {
        Row { machine, ..self }
    }
}

/// One instruction as it is evaluated.
pub(super) struct Call<'s, 'c, 'd> {
    pub row: &'static Row,
    pub instr: &'s Instr,
    pub operands: &'s [Value<'d>],
    pub results: &'s [Type],
    pub context: &'s mut Context<'c, 'd>,
    /// Where the instruction is undefined behaviour.
    pub undefined: When<'d>,
}

impl<'s, 'd> Call<'s, '_, 'd> {
    pub fn has(&self, flags: InstrFlags) -> bool {
        self.instr.flags.intersects(flags)
    }

    pub fn immediate(&self, index: usize) -> Option<i64> {
        self.instr.explicit().iter().filter_map(Operand::as_imm).nth(index)
    }

    /// The first operand that is text: a constant, a predicate or a shuffle mask.
    pub fn text(&self) -> Option<&'s str> {
        self.instr.explicit().iter().find_map(|operand| match operand {
            Operand::Other(text) => Some(&**text),
            _ => None,
        })
    }

    /// What is in the brackets of an operand such as `intpred(eq)`.
    pub fn argument(&self, name: &str) -> Option<&'s str> {
        self.text()?.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')
    }

    pub fn constant(&self, width: u32, bits: u64) -> Val<'d> {
        self.context.exec.sized(width, bits)
    }

    pub fn zero(&self, width: u32) -> Int<'d> {
        Int::from(self.constant(1, 0)).resize(false, width)
    }

    pub fn undefined_bits(&mut self, width: u32) -> Int<'d> {
        Int::from_pieces((0..width).step_by(32).map(|low| self.context.environment.undefined(32.min(width - low))))
    }

    pub fn liberty(&mut self, liberty: Liberty) -> Option<Val<'d>> {
        self.context.environment.liberty(liberty)
    }

    pub fn run(&mut self) -> Option<Vec<Value<'d>>> {
        let (widths, operation) = match self.row.operation {
            Operation::Each { results, widths, operation } => {
                (results == self.results.len()).then_some((widths, operation))?
            }
            Operation::Whole(operation) => return operation(self),
        };
        let (operands, count) = (self.operands, self.results.first()?.count);
        let types: Vec<Type> = self.results.iter().copied().chain(operands.iter().map(Value::ty)).collect();
        // A scalar operand goes with every element.
        if !fit(widths, &types) || types.iter().any(|ty| ty.count != count && ty.count != 1) {
            return None;
        }
        let mut results = vec![Vec::new(); self.results.len()];
        for index in 0..count as usize {
            let args = operands.iter().map(|value| value.elements[index % value.elements.len()].clone()).collect();
            let computed = self.step(operation, args).filter(|computed| computed.len() == results.len())?;
            results.iter_mut().zip(computed).for_each(|(result, element)| result.push(element));
        }
        self.results.iter().zip(results).map(|(&ty, elements)| Value::new(ty, elements)).collect()
    }

    /// `operation` on one element of each operand.
    pub fn step(&mut self, operation: Each, args: SmallVec<[Element<'d>; 3]>) -> Option<Vec<Element<'d>>> {
        let Call { row, instr, operands, results, undefined, .. } = *self;
        let call = Call { row, instr, operands, results, undefined, context: &mut *self.context };
        let poison = args.iter().fold(When::default(), |any, arg| any.or(arg.poison));
        let mut step = Step { call, args, poison, second: None, factors: None, refused: false };
        let bits = operation(&mut step);
        let Step { call, poison, second, factors, refused, .. } = step;
        self.undefined = call.undefined;
        let second = second.map(|bits| Element::new(bits, poison));
        (!refused).then(|| [Element { bits, poison, factors }].into_iter().chain(second).collect())
    }
}

pub(super) fn fit(widths: &[Width], types: &[Type]) -> bool {
    let first = |width| widths.iter().zip(types).find(|(other, _)| **other == width).map(|(_, ty)| ty);
    let is_float = |ty: &Type| matches!(ty.width, 16 | 32 | 64);
    let fits = |(&width, ty): (&Width, &Type)| match width {
        Width::T => first(width).is_some_and(|first| first.width == ty.width),
        Width::F => is_float(ty) && first(width).is_some_and(|first| (first.width, first.kind) == (ty.width, ty.kind)),
        Width::G => is_float(ty),
        Width::Any => true,
        Width::Narrow => ty.width <= 64,
        Width::Bits(bits) => ty.width == bits,
    };
    widths.len() == types.len() && widths.iter().zip(types).all(fits)
}

/// One element of an instruction that works on each apart.
pub(super) struct Step<'s, 'c, 'd> {
    pub call: Call<'s, 'c, 'd>,
    pub args: SmallVec<[Element<'d>; 3]>,
    pub poison: When<'d>,
    pub second: Option<Int<'d>>,
    pub factors: Option<[Val<'d>; 2]>,
    refused: bool,
}

impl<'d> Step<'_, '_, 'd> {
    /// The first `N` operands.
    pub fn ints<const N: usize>(&self) -> [Int<'d>; N] {
        std::array::from_fn(|index| self.args[index].bits.clone())
    }

    pub fn a(&self) -> &Int<'d> {
        &self.args[0].bits
    }

    pub fn b(&self) -> &Int<'d> {
        &self.args[1].bits
    }

    /// Of the first result.
    pub fn width(&self) -> u32 {
        self.call.results[0].width
    }

    pub fn gives_bfloat(&self) -> bool {
        self.call.results[0].kind == Kind::BFloat
    }

    pub fn poison_if(&mut self, condition: Val<'d>) {
        self.poison = self.poison.or_if(condition);
    }

    /// The result is poison if the instruction has `flags` and that promise is `broken`.
    pub fn promise(&mut self, flags: InstrFlags, broken: impl FnOnce() -> Val<'d>) {
        if self.call.has(flags) {
            self.poison_if(broken());
        }
    }

    /// Says that the instruction is not modelled with these operands, and gives a stand-in for the result.
    pub fn refuse(&mut self) -> Int<'d> {
        self.refused = true;
        self.call.zero(self.width())
    }
}
