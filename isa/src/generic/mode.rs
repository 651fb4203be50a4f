//! What surrounds a float operation: the denormal mode, fast-math flags, and bfloat's detour through f32.

use smallvec::SmallVec;
use waveproof_mir::InstrFlags as Flags;

use super::row::Step;
use super::{Guide, Int, Kind, Liberty};
use crate::mode::Denormals;
use crate::value::Val;

pub(super) type Floats<'d> = SmallVec<[Val<'d>; 3]>;

/// To the nearest bfloat, with ties to even.
fn to_bfloat(single: Val<'_>) -> Val<'_> {
    let rounded = single + single.bit(16).zext(32) + 0x7fff;
    single.is_nan().select(single | 1 << 22, rounded).extract(16, 16)
}

impl<'d> Step<'_, '_, 'd> {
    /// Operand `index`. A bfloat comes as the f32 of the same value.
    pub fn float(&self, index: usize) -> Val<'d> {
        let bits = self.args[index].bits.low();
        let is_bfloat = self.call.operands.get(index).or(self.call.operands.last()).map(|value| value.ty.kind);
        if is_bfloat == Some(Kind::BFloat) { bits.concat(bits.lit(0)) } else { bits }
    }

    /// The first `count` operands, which `nnan` and `ninf` speak of.
    pub fn floats(&mut self, count: usize) -> Floats<'d> {
        let floats: Floats = (0..count).map(|index| self.float(index)).collect();
        floats.iter().for_each(|&float| self.promise_finite(float));
        floats
    }

    pub fn promise_finite(&mut self, float: Val<'d>) {
        self.promise(Flags::NNAN, || float.is_nan());
        self.promise(Flags::NINF, || float.is_infinite());
    }

    fn denormals(&mut self, float: Val<'d>) -> Denormals {
        self.call.context.mode.map(|mode| mode.denormals(float.format())).unwrap_or_else(|| {
            self.refuse();
            Denormals { input: true, output: true }
        })
    }

    pub fn flush_input(&mut self, float: Val<'d>) -> Val<'d> {
        if self.denormals(float).input { float } else { float.flush_denormal() }
    }

    pub fn flush_inputs(&mut self, floats: &[Val<'d>]) -> Floats<'d> {
        floats.iter().map(|&float| self.flush_input(float)).collect()
    }

    pub fn flush_output(&mut self, float: Val<'d>) -> Val<'d> {
        if self.denormals(float).output { float } else { float.flush_denormal() }
    }

    pub fn ignores_zero_sign(&self) -> bool {
        self.call.has(Flags::NSZ) || self.call.context.mode.is_some_and(|mode| mode.no_signed_zeros)
    }

    /// `usual`, or `other` where the instruction takes `liberty`.
    pub fn or_by(&mut self, liberty: Liberty, usual: Val<'d>, other: impl FnOnce(&mut Self) -> Val<'d>) -> Val<'d> {
        self.call.liberty(liberty).map_or(usual, |taken| taken.select(other(self), usual))
    }

    /// `usual`, or one of the `others` that are allowed too.
    pub fn or_one_of(&mut self, usual: Val<'d>, others: impl FnOnce(&mut Self) -> Vec<Val<'d>>) -> Val<'d> {
        let others = if self.guide().is_some() { others(self) } else { return usual };
        let shown = others.into_iter().chain([usual]).filter(|value| self.guide().is_some_and(|it| it.has(value.id())));
        // One result may be a part of another, which is then the younger term.
        shown.max_by_key(|value| value.id()).unwrap_or(usual)
    }

    pub fn guide(&self) -> Option<&dyn Guide> {
        self.call.context.environment.guide()
    }

    /// `operation` under the denormal mode. LLVM may also leave denormals and a signalling NaN as they are.
    pub fn under_mode(&mut self, sources: &[Val<'d>], operation: impl Fn(&[Val<'d>]) -> Val<'d>) -> Val<'d> {
        let usual = operation(&self.flush_inputs(sources));
        let usual = self.flush_output(usual);
        self.or_by(Liberty::Uncanonical, usual, |_| {
            sources.iter().fold(operation(sources), |result, &source| {
                let signalling =
                    if source.width() == result.width() { source } else { result.lit(result.format().infinity() | 1) };
                source.is_signalling_nan().select(signalling, result)
            })
        })
    }

    /// `float`, or some number near it.
    pub fn rounded_loosely(&mut self, float: Val<'d>) -> Val<'d> {
        self.or_by(Liberty::Reassociate, float, |_| Val::uninterpreted("reassociated", float.width(), &[float]))
    }

    /// The result of arithmetic, under the instruction's flags.
    pub fn finish(&mut self, mut float: Val<'d>) -> Int<'d> {
        if self.call.has(Flags::REASSOC) {
            float = self.rounded_loosely(float);
        }
        self.promise_finite(float);
        if self.guide().is_some_and(Guide::frees_nans) {
            float = float.any_nan();
        }
        if self.ignores_zero_sign() {
            float = float.any_zero_sign();
        }
        if self.gives_bfloat() { to_bfloat(float) } else { float }.into()
    }

    /// All of the above, for an operation on the first `count` operands.
    pub fn arithmetic(&mut self, count: usize, operation: impl Fn(&[Val<'d>]) -> Val<'d>) -> Int<'d> {
        let sources = self.floats(count);
        let result = self.under_mode(&sources, operation);
        self.finish(result)
    }
}
