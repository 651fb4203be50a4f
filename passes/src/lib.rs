//! Built-in rewrites of machine functions, each with seeded faults. This crate may not know of the prover.
