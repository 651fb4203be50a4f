//! What the IR behind a machine function says of its values. Only a replay heeds it, so that no
//! counterexample rests on a value that the IR rules out.

use waveproof_isa::facts;
use waveproof_isa::value::Val;
use waveproof_mir::{Function, Instr, InstrFlags, Operand};

use crate::run::Machine;

const ATTRIBUTES: [(&str, InstrFlags); 3] = [
    ("no-nans-fp-math", InstrFlags::NNAN),
    ("no-infs-fp-math", InstrFlags::NINF),
    ("no-signed-zeros-fp-math", InstrFlags::NSZ),
];

/// The flags that the function's attributes give each of its float operations.
pub(crate) fn flags(function: &Function) -> InstrFlags {
    let is_set = |name| function.ir.as_ref().and_then(|ir| ir.attributes.get(name)).is_some_and(|it| it == "true");
    ATTRIBUTES.into_iter().filter(|(name, _)| is_set(*name)).map(|(_, flag)| flag).collect()
}

impl<'d> Machine<'_, 'd> {
    /// How the callee extends its result. Both sides of a replay have to find the same.
    pub(crate) fn result_extension(&self, call: &Instr) -> Option<facts::Extension> {
        let module = self.program.aliasing.filter(|_| self.settings.is_replay && !self.settings.is_from_generic)?;
        let declared = call.explicit().iter().find_map(|operand| match operand {
            Operand::Address(callee) => module.result_extension(callee),
            _ => None,
        });
        // Nothing says which call of the IR this is.
        declared.or_else(|| module.facts(&self.program.function.name)?.result_extension)
    }

    /// The condition under which some element of what `load` has found may be outside its `!range`.
    pub(crate) fn outside_range(&self, load: &Instr, pieces: &[Val<'d>]) -> Option<Val<'d>> {
        let module = self.program.module.filter(|_| self.settings.believes_ir)?;
        let node = self.program.claims(load).iter().find_map(|claim| claim.note("!range"))?;
        let read = || {
            let (ranges, width) = (facts::ranges(module, &node)?, module.integer_width(&node)?);
            let is_outside = |element: Val<'d>| {
                let misses =
                    |&[low, high]: &facts::Range| (element - low as u64).uge(element.lit(high as u64) - low as u64);
                ranges.iter().map(misses).reduce(|all, this| all & this)
            };
            let mut words = pieces.chunks(if width > 32 { 2 } else { 1 }).map(crate::join);
            words.try_fold(self.wave.constant(1, 0), |any, word| {
                word.width().is_multiple_of(width).then_some(())?;
                let mut elements = (0..word.width() / width).map(|index| word.extract(index * width, width));
                elements.try_fold(any, |any, element| Some(any | is_outside(element)?))
            })
        };
        Some(read().unwrap_or(self.wave.constant(1, 1)))
    }
}
