//! The groups of accesses that finish in order.

use waveproof_isa::decode::ExportFamily;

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
