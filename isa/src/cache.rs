//! Remembers what the recent names of opcodes and classes decode to. Every check asks that of every instruction, dozens of times.

/// The value of `$decode`, a function from a name to a `$type`.
macro_rules! cached {
    ($name:expr, $type:ty, $decode:expr) => {{
        const SLOTS: usize = 1024;
        type Slot = std::cell::Cell<Option<(Symbol, $type)>>;
        thread_local!(static RECENT: [Slot; SLOTS] = const { [const { Slot::new(None) }; SLOTS] });
        #[cold]
        fn decode(name: Symbol, slot: &Slot) -> $type {
            let decoded = $decode(name);
            slot.set(Some((name, decoded)));
            decoded
        }
        RECENT.with(|recent| {
            let slot = &recent[$name.precomputed_hash() as usize % SLOTS];
            slot.get().filter(|(known, _)| *known == $name).map_or_else(|| decode($name, slot), |(_, it)| it)
        })
    }};
}
