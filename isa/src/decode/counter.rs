//! The counters of accesses in flight, in each generation.

use crate::target::{Feature, Generation, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Counter {
    /// `vmcnt` or `loadcnt`.
    Load,
    /// `vscnt` or `storecnt`.
    Store,
    Sample,
    Bvh,
    /// `lgkmcnt` or `dscnt`.
    Lds,
    /// `kmcnt`.
    Scalar,
    Export,
    Async,
    Tensor,
}

impl Counter {
    pub const ALL: [Counter; 9] = {
        use Counter::*;
        [Load, Store, Sample, Bvh, Lds, Scalar, Export, Async, Tensor]
    };

    /// The counter that does this one's work on a generation that has not split it off yet.
    pub fn on(self, generation: Generation) -> Counter {
        match self {
            Counter::Store if generation < Generation::Gfx10 => Counter::Load,
            Counter::Sample | Counter::Bvh if generation < Generation::Gfx12 => Counter::Load,
            Counter::Scalar if generation < Generation::Gfx12 => Counter::Lds,
            _ => self,
        }
    }

    pub fn exists(self, target: &Target) -> bool {
        match self {
            Counter::Async | Counter::Tensor => target.has(Feature::GFX1250),
            Counter::Sample | Counter::Bvh if target.has(Feature::GFX1250) => false,
            Counter::Export => !target.has(Feature::GFX940) && !target.has(Feature::GFX1250),
            _ => self.on(target.generation()) == self,
        }
    }

    /// The largest value that it holds. An instruction that would take it further is stalled (RDNA 4, 5.7.1).
    pub fn limit(self, generation: Generation) -> u8 {
        match self {
            Counter::Load if generation < Generation::Gfx9 => 15,
            Counter::Lds if generation < Generation::Gfx10 => 15,
            Counter::Scalar => 31,
            Counter::Export | Counter::Bvh => 7,
            _ => 63,
        }
    }

    /// LLVM's calling convention: a callee waits for these on entry and again before it returns.
    pub fn is_drained_by_callee(self) -> bool {
        !matches!(self, Counter::Store | Counter::Async | Counter::Tensor)
    }

    pub fn name(self, generation: Generation) -> &'static str {
        let (old, new) = match self {
            Counter::Load => ("vmcnt", "loadcnt"),
            Counter::Store => ("vscnt", "storecnt"),
            Counter::Lds => ("lgkmcnt", "dscnt"),
            Counter::Sample => return "samplecnt",
            Counter::Bvh => return "bvhcnt",
            Counter::Scalar => return "kmcnt",
            Counter::Export => return "expcnt",
            Counter::Async => return "asynccnt",
            Counter::Tensor => return "tensorcnt",
        };
        if generation < Generation::Gfx12 { old } else { new }
    }
}
