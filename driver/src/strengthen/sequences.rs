//! Old tests give the subregister indices of a `REG_SEQUENCE` as numbers, whose meaning has changed since.

use waveproof_isa::class::RegClass;
use waveproof_isa::decode::Kind;
use waveproof_mir::{Function, Instr, Operand, Reg, Span, SubReg};

/// Lays the sources of such an instruction side by side, as its author meant.
pub(super) fn name_indices(function: &mut Function) {
    let Function { blocks, vregs, .. } = function;
    let halves = |operand: &Operand| match operand.as_reg().map(|operand| (operand.reg, operand.sub))? {
        (_, Some(sub)) => Some(sub.0.len),
        (Reg::Virt(reg), None) => Some(RegClass::of(vregs.get(&reg)?.class)?.halves),
        _ => None,
    };
    let is_numbered = |instr: &&mut Instr| {
        Kind::of(instr.opcode) == Kind::RegSequence && instr.operands.iter().any(|o| o.as_imm().is_some())
    };
    for instr in blocks.iter_mut().flat_map(|block| &mut block.instrs).filter(is_numbered) {
        let explicit = instr.explicit().len();
        let [result, pairs @ ..] = &mut instr.operands[..explicit] else { continue };
        let sizes: Option<Vec<u16>> =
            pairs.chunks_exact(2).map(|pair| halves(&pair[0]).filter(|len| *len > 0)).collect();
        let fits =
            |sizes: &Vec<u16>| Some(sizes.iter().map(|len| u32::from(*len)).sum()) == halves(result).map(u32::from);
        let mut start = 0;
        for (pair, len) in pairs.chunks_exact_mut(2).zip(sizes.filter(fits).unwrap_or_default()) {
            pair[1] = Operand::SubReg(SubReg(Span { start, len }));
            start += len;
        }
    }
}
