//! Questions and edits that reduction and the naming of causes share. No pass is run here.

pub(crate) mod blocks;
pub(crate) mod inputs;
pub(crate) mod operands;
pub(crate) mod repair;
pub(crate) mod slice;
