//! What the generic opcodes and the intrinsics compute from registers to registers, by LLVM's language reference.
//!
//! [`evaluate`] takes an instruction and the [`Value`]s of its register operands. It knows nothing of registers,
//! control flow, memory or calls. Where the reference leaves a result open, it gives what the usual machine code
//! does, and asks the [`Environment`] whether to take a [`Liberty`] instead.

mod cast;
mod constant;
mod context;
mod convert;
mod float;
mod halves;
mod int;
mod integer;
mod lanes;
mod mode;
mod row;
mod storage;
mod target;
mod types;
mod value;
mod vector;

use std::sync::LazyLock;

pub use constant::POISON;
pub use context::{Context, Environment, Guide, Liberty};
pub use int::Int;
use row::{Call, Row};
use rustc_hash::FxHashMap;
pub use storage::Extension;
pub use types::{Kind, Type};
pub use value::{Element, Value, When};
use waveproof_mir::{Instr, Operand};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not modelled")]
pub struct NotModelled(String);

pub struct Evaluated<'d> {
    pub results: Vec<Value<'d>>,
    /// In which lanes it is undefined behaviour to run the instruction. Inactive lanes are not left out.
    pub undefined: When<'d>,
}

static ROWS: LazyLock<FxHashMap<&'static str, Row>> = LazyLock::new(|| {
    let families = [
        constant::rows,
        integer::rows,
        cast::rows,
        vector::rows,
        float::rows,
        convert::rows,
        target::rows,
        lanes::rows,
    ];
    families.iter().flat_map(|rows| rows()).map(|row| (row.name, row)).collect()
});

/// The opcode, or for a call of an intrinsic its name without `llvm.`.
pub fn name(instr: &Instr) -> &str {
    let intrinsic = instr.explicit().iter().find_map(|operand| match operand {
        Operand::Other(text) => text.strip_prefix("intrinsic(@llvm.")?.strip_suffix(')'),
        _ => None,
    });
    intrinsic.filter(|_| instr.opcode.starts_with("G_INTRINSIC")).unwrap_or(instr.opcode.as_str())
}

/// The opcodes and intrinsics that have a row, in order.
pub fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = ROWS.keys().copied().collect();
    names.sort_unstable();
    names
}

/// Whether a generic instruction may take some operand for a float.
pub fn may_take_floats(instr: &Instr) -> bool {
    const STARTS: [&str; 6] = ["G_F", "G_IS_FP", "G_STRICT_", "G_VECREDUCE_", "G_AMDGPU_", "G_INTRINSIC"];
    const OTHERS: [&str; 5] = ["G_FREEZE", "G_FRAME_INDEX", "G_FENCE", "G_FSHL", "G_FSHR"];
    STARTS.iter().any(|start| instr.opcode.starts_with(start))
        && !OTHERS.contains(&instr.opcode.as_str())
        && instr.regs().any(|used| !used.is_def())
}

/// Whether `instr` has a row. Such an instruction does nothing but define its results.
pub fn has_row(instr: &Instr) -> bool {
    ROWS.contains_key(name(instr))
}

/// `operands` are the values of the explicit registers that `instr` uses, and `results` the types of those it defines.
pub fn evaluate<'d>(
    instr: &Instr,
    operands: &[Value<'d>],
    results: &[Type],
    context: &mut Context<'_, 'd>,
) -> Result<Evaluated<'d>, NotModelled> {
    let row = ROWS.get(name(instr)).ok_or_else(|| NotModelled(name(instr).into()))?;
    let mut call = Call { row, instr, operands, results, context, undefined: When::default() };
    match call.run().filter(|values| values.iter().map(Value::ty).eq(results.iter().copied())) {
        Some(results) => Ok(Evaluated { results, undefined: call.undefined }),
        None => {
            let types = results.iter().copied().chain(operands.iter().map(Value::ty)).map(|ty| ty.to_string());
            Err(NotModelled(format!("this form of {} ({})", row.name, types.collect::<Vec<_>>().join(", "))))
        }
    }
}
