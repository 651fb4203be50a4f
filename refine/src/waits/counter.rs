//! The counters of each generation, and the groups of accesses that finish in order.

use waveproof_isa::target::{Feature, Generation, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Counter {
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

/// Accesses of one queue leave their counter in the order of issue. Queues that share a counter overtake each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Queue {
    Vector,
    Store,
    Sample,
    Bvh,
    Lds,
    Gds,
    Message,
    /// Parameter and direct loads from LDS.
    Parameter,
    Export(ExportFamily),
    /// The reading of a GDS instruction's registers.
    GdsData,
    /// The reading of a store's data on gfx6.
    StoreData,
    AsyncLoad,
    AsyncStore,
    Tensor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ExportFamily {
    /// Colours, depth and the null target.
    Pixel,
    Position,
    Primitive,
    DualSource,
    Parameter,
}

impl ExportFamily {
    pub fn of(target: i64) -> Option<ExportFamily> {
        Some(match target {
            0..=9 => ExportFamily::Pixel,
            12..=16 => ExportFamily::Position,
            20 => ExportFamily::Primitive,
            21 | 22 => ExportFamily::DualSource,
            32..=63 => ExportFamily::Parameter,
            _ => return None,
        })
    }
}
