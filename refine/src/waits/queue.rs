//! The groups of accesses that finish in order.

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
