//! Whether the output of a pass refines its input.
//!
//! Internal: any release may change this crate. Depend on `waveproof` instead.
//!
//! The output refines the input if all of this holds.
//!
//! 1. **Events.** From every entry state, each event of the input is met by the output's event of the same number, which
//!    shows values that the input could show for some choice of its undefined values ([`boundary`] says which values).
//! 2. **Accesses.** The output makes no access that can go wrong where the input's cannot, and promises nothing of
//!    memory that the input does not ([`accesses`]).
//! 3. **Loops** go round together, from states that a common invariant describes ([`induction`]).
//! 4. **Everything else in the text** is true, follows from the input, or is the same on both sides ([`inspect`]).
//!
//! The caller guesses: how to read the pair, the invariants, the input's choices, and states to try. A wrong guess costs
//! a proof and can never make one. Only [`Obligations::discharge`] gives `proved`, and only [`Replay`] gives `refuted`.
//! This crate may not know of `llc` or of any one pass.

mod accesses;
mod boundary;
mod choices;
mod discharge;
mod exceptions;
mod frozen;
mod generic;
mod goals;
pub mod induction;
mod inspect;
mod layout;
mod memory;
mod outcome;
mod pair;
mod pairing;
mod rereads;
mod twins;
pub mod waits;
mod witness;

pub use boundary::has_unlisted_results;
pub use choices::{Choices, Pick};
pub use discharge::{Advisor, Differs, Open, SOLVER_LIMIT, Solver};
pub use goals::Obligations;
pub use inspect::{is_identical, is_same};
pub use layout::Layout;
pub use outcome::*;
pub use pair::{Duties, Pair, Reading, Rounds, Runs, Setting, Side};
pub use witness::{Execution, Replay, Sighting, execute, memory_difference};
