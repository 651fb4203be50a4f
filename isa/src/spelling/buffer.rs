//! The raw, structured, typed and scalar buffer intrinsics.

use waveproof_mir::InstrFlags;

use super::{Call, Speller, imm, opcode_of};
use crate::target::{Feature, Generation};

/// In an intrinsic's last operand, what only the compiler reads.
const VOLATILE: i64 = 1 << 31;
/// The offset that the field of every generation holds.
const LARGEST_OFFSET: i64 = 4095;

/// The instruction's word for so many bits.
fn size(bits: u32, is_load: bool) -> Option<String> {
    let sign = if is_load { "U" } else { "" };
    match bits {
        8 => Some(format!("{sign}BYTE")),
        16 => Some(format!("{sign}SHORT")),
        32 => Some("DWORD".into()),
        _ => bits.is_multiple_of(32).then(|| format!("DWORDX{}", bits / 32)),
    }
}

impl Speller<'_> {
    pub(super) fn buffer(&mut self, call: &Call) -> Option<()> {
        let name = call.name.strip_prefix("amdgcn.")?.replacen(".ptr.", ".", 1);
        let (family, rest) = name.split_once('.')?;
        if name == "s.buffer.load" {
            return self.scalar_buffer(call);
        }
        let (is_typed, is_indexed) = (rest.starts_with('t'), family == "struct");
        let verb = rest.split_once("buffer.").filter(|(head, _)| head.len() <= 1 && (is_indexed || family == "raw"))?.1;
        let (aux, args) = call.args.split_last().filter(|_| call.results.len() <= 1)?;
        let (args, format) = args.split_at(args.len().checked_sub(is_typed.into())?);
        let (data, address) = args.split_at(args.len().checked_sub(3 + usize::from(is_indexed))?);
        let [descriptor, index @ .., voffset, soffset] = address else { return None };
        // On gfx1250 the two offsets do not wrap round.
        let may_wrap = self.definition(voffset, "G_ADD").is_some_and(|add| !add.flags.contains(InstrFlags::NUW));
        let largest = if may_wrap && self.target.has(Feature::GFX1250) { 0 } else { LARGEST_OFFSET };
        let (voffset, offset) = self.split_offset(voffset, largest);
        let mode = [["OFFSET", "OFFEN"], ["IDXEN", "BOTHEN"]][usize::from(is_indexed)][usize::from(voffset.is_some())];
        let parts = Vec::from_iter(index.iter().cloned().chain(voffset));
        let vector = if parts.is_empty() { None } else { Some(self.merged(&parts)?) };
        let swizzle = if self.target.generation() >= Generation::Gfx12 { 1 << 6 } else { 1 << 3 };
        let (aux, ty) = (aux.as_imm()? & (VOLATILE - 1), self.type_of(call.results.first().or(data.first())?)?);
        let address =
            vector.into_iter().chain([descriptor.clone(), soffset.clone(), imm(offset)]).chain(format.to_vec());
        let mut sources =
            Vec::from_iter((!data.is_empty()).then(|| self.merged(data)).flatten().into_iter().chain(address));
        let (policy, is_swizzled) = (aux & !swizzle, imm(aux & swizzle != 0));
        let channels = || {
            let is_packed = ty.width == 16 && !self.target.has(Feature::UNPACKED_D16);
            (ty.width == 32 || is_packed).then_some(())?;
            Some(format!("FORMAT_{}{}", if is_packed { "D16_" } else { "" }, "XYZW".get(..ty.count as usize)?))
        };
        let (operation, policy) = match verb {
            "load" | "store" if is_typed => (format!("TBUFFER_{}_{}", opcode_of(verb), channels()?), policy),
            "load.format" | "store.format" => {
                (format!("BUFFER_{}_{}", opcode_of(verb.split('.').next()?), channels()?), policy)
            }
            "load" | "store" if ty.bits() <= 128 => {
                (format!("BUFFER_{}_{}", opcode_of(verb), size(ty.bits(), verb == "load")?), policy)
            }
            _ => {
                let update = match (verb.strip_prefix("atomic.")?, ty.bits(), ty.count) {
                    ("fadd", bits @ (32 | 64), 1) => format!("ADD_F{bits}"),
                    (name, _, _) if name.starts_with(['f', 'c']) && name != "cmpswap" => return None,
                    (name, 32, 1) => opcode_of(name),
                    (name, 64, 1) => format!("{}_X2", opcode_of(name)),
                    _ => return None,
                };
                (format!("BUFFER_ATOMIC_{update}"), policy | 1)
            }
        };
        sources.extend([imm(policy), is_swizzled]);
        self.emit(call, &format!("{operation}_{mode}"), sources)
    }

    /// Where the lanes may disagree on its operands, selection makes a vector load of it.
    fn scalar_buffer(&mut self, call: &Call) -> Option<()> {
        let ([result], [descriptor, offset, policy]) = (&call.results[..], &call.args[..]) else { return None };
        let bits = self.bits(result).filter(|bits| *bits >= 32)?;
        let is_scalar = |instr: &waveproof_mir::Instr| {
            instr.opcode.starts_with("S_BUFFER") || crate::generic::name(instr) == call.name
        };
        let (descriptor, offset, policy) = (descriptor.clone(), offset.clone(), policy.clone());
        if self.like.instrs().any(is_scalar) {
            self.emit(call, &format!("S_BUFFER_LOAD_{}_SGPR", size(bits, true)?), [descriptor, offset, policy])?;
        } else {
            let sources = [offset, descriptor, imm(0), imm(0), policy, imm(0)];
            self.emit(call, &format!("BUFFER_LOAD_{}_OFFEN", size(bits, true)?), sources)?;
        }
        self.instrs.last_mut()?.mem = vec![format!("dereferenceable invariant load (s{bits}), align 4").parse().ok()?];
        Some(())
    }
}
