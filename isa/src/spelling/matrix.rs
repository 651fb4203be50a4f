//! The matrix intrinsics. Trailing fields of 0 are left out, as the machine does.

use waveproof_mir::{Operand, PhysReg};

use super::{Call, Speller, imm, implicit, opcode_of};
use crate::target::{Feature, Generation};

/// Source modifiers: what a packed source has by default, the bit that says "signed", and the one for the high half.
const PACKED: i64 = 8;
const SIGNED: i64 = 1;
const HIGH: i64 = 4;

impl Speller<'_> {
    pub(super) fn matrix(&mut self, call: &Call) -> Option<()> {
        let name =
            call.name.strip_prefix("amdgcn.").filter(|name| !name.contains("scale") && !name.contains("tied"))?;
        let modifiers = |flag: &Operand, bit: i64| Some(imm(PACKED | if flag.as_imm()? != 0 { bit } else { 0 }));
        let (is_gfx11, plain) = (self.target.generation() == Generation::Gfx11, imm(PACKED));
        let sources = match (name.split('.').next()?, call.args.clone().as_slice()) {
            ("mfma", all @ [_, _, _, _, _, _]) => [all, &[implicit(PhysReg::MODE)]].concat(),
            ("smfmac", [a, b, c, index, cbsz, abid]) => {
                [a, b, index, cbsz, abid, c, &implicit(PhysReg::MODE)].map(Operand::clone).into()
            }
            _ if self.target.has(Feature::GFX1250) => return None,
            ("wmma", [a, b, c]) if !name.contains("8.") => [&plain, a, &plain, b, &plain, c].map(Operand::clone).into(),
            ("wmma", [a, b, c, high]) if is_gfx11 || high.as_imm() == Some(0) => {
                [&plain, a, &plain, b, &modifiers(high, HIGH)?, c].map(Operand::clone).into()
            }
            ("wmma", [a_sign, a, b_sign, b, c, clamp]) => {
                let factors = [modifiers(a_sign, SIGNED)?, a.clone(), modifiers(b_sign, SIGNED)?, b.clone()];
                factors.into_iter().chain(is_gfx11.then_some(plain)).chain([c.clone(), clamp.clone()]).collect()
            }
            ("swmmac", [a_sign, a, b_sign, b, c, index, Operand::Imm(0)]) => {
                vec![
                    modifiers(a_sign, SIGNED)?,
                    a.clone(),
                    modifiers(b_sign, SIGNED)?,
                    b.clone(),
                    c.clone(),
                    index.clone(),
                ]
            }
            _ => return None,
        };
        self.emit(call, &format!("V_{}", opcode_of(name)), sources)
    }
}
