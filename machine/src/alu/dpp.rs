//! Reads the DPP fields of an instruction.

use waveproof_isa::ops::{Dpp, within_eight};
use waveproof_isa::table::Role;
use waveproof_isa::value::Val;

use super::Operands;
use crate::Result;
use crate::wave::Wave;

/// Source 0 as each lane gets it, and the lanes that write, if not all do.
pub(super) fn fetch<'d>(wave: &Wave<'d>, operands: Operands, source: Val<'d>) -> Result<(Val<'d>, Option<Val<'d>>)> {
    const FETCH_INACTIVE: i64 = 0xea;
    if operands.has(Role::Dpp8) {
        let active = (!matches!(operands.field(Role::FetchInactive), 1 | FETCH_INACTIVE)).then(|| wave.active());
        return Ok((within_eight(operands.field(Role::Dpp8) as u64, active, source), None));
    }
    let dpp = Dpp {
        control: operands.field(Role::DppCtrl) as u64,
        row_mask: operands.field(Role::RowMask),
        bank_mask: operands.field(Role::BankMask),
        bound_control: operands.field(Role::BoundCtrl) != 0,
    };
    let fetched = dpp.fetch(wave.active(), source.assuming(wave.active()));
    fetched.ok_or_else(|| operands.unsupported("a DPP control that does not exist"))
}
