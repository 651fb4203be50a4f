//! Remembers what the names of recent opcodes decode to. Every check asks that of every instruction, dozens of times.

/// The value of `$decode`, a function from an opcode to a `$type`.
macro_rules! cached {
    ($opcode:expr, $type:ty, $decode:expr) => {{
        const SLOTS: usize = 1024;
        type Slot = std::cell::Cell<Option<(Symbol, $type)>>;
        thread_local!(static RECENT: [Slot; SLOTS] = const { [const { Slot::new(None) }; SLOTS] });
        #[cold]
        fn decode(opcode: Symbol, slot: &Slot) -> $type {
            let decoded = $decode(opcode);
            slot.set(Some((opcode, decoded)));
            decoded
        }
        RECENT.with(|recent| {
            let slot = &recent[$opcode.precomputed_hash() as usize % SLOTS];
            slot.get().filter(|(known, _)| *known == $opcode).map_or_else(|| decode($opcode, slot), |(_, it)| it)
        })
    }};
}
