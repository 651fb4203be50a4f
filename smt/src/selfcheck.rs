//! Checks of the prover against itself.
