//! The image intrinsics.

use waveproof_mir::Operand;

use super::{Call, Speller, imm, opcode_of};
use crate::target::{Feature, Generation};

/// In the order of their numbers: each with how many directions it has derivatives in, and whether it has layers.
const DIMENSIONS: [(&str, usize, bool); 8] = [
    ("1d", 1, false),
    ("2d", 2, false),
    ("3d", 3, false),
    ("cube", 2, true),
    ("1darray", 1, true),
    ("2darray", 2, true),
    ("2dmsaa", 2, false),
    ("2darraymsaa", 2, true),
];

/// The words of an opcode that say what it does, the dwords of its address, and the words that name its encoding.
fn read_opcode(opcode: &str) -> Option<(String, usize, String)> {
    let count = |word: &str| word.strip_prefix('V')?.parse().ok();
    let words = Vec::from_iter(opcode.split('_'));
    let at = words.iter().position(|word| count(word).is_some())?;
    let address = count(words.get(at + 1)?)?;
    Some((words[..at].join("_"), address, words[at + 2..].iter().flat_map(|word| ["_", word]).collect()))
}

impl Speller<'_> {
    pub(super) fn image(&mut self, call: &Call) -> Option<()> {
        let (name, dimension) = call.name.strip_prefix("amdgcn.")?.rsplit_once('.')?;
        let number = DIMENSIONS.iter().position(|(own, ..)| *own == dimension)?;
        let (_, directions, has_layers) = DIMENSIONS[number];
        let has = |word: &str| name.split('.').any(|own| own == word);
        let (is_atomic, samples) = (has("atomic"), has("sample") || has("gather4") || has("getlod"));
        let [args @ .., Operand::Imm(0), Operand::Imm(policy)] = &call.args[..] else { return None };
        let (args, descriptors) = args.split_at(args.len().checked_sub(if samples { 3 } else { 1 })?);
        let data_count = usize::from(is_atomic || has("store")) + usize::from(has("cmpswap"));
        let (data, args) = args.split_at_checked(data_count)?;
        let (mask, address) = args.split_at_checked(usize::from(!is_atomic))?;
        let data = if data.is_empty() { None } else { Some(self.merged(data)?) };
        let ty = self.type_of(call.results.first().or(call.args.first())?).filter(|_| call.results.len() <= 1)?;
        let dwords = data.as_ref().map_or(Some(ty.bits()), |data| self.bits(data))?.div_ceil(32);
        let is_d16 = ty.width == 16 && !is_atomic;
        let mask = mask.first().map_or(Some((1 << dwords) - 1), Operand::as_imm)?;
        let channels = if has("gather4") || name == "image.msaa.load" { 4 } else { mask.count_ones() };
        (is_atomic || channels == ty.count).then_some(())?;
        (!(is_d16 && self.target.has(Feature::UNPACKED_D16)) && self.bits(&descriptors[0])? == 256).then_some(())?;

        let extras = ["o", "b", "c"].into_iter().filter(|word| has(word)).count();
        let derivatives = if has("d") || has("cd") { directions } else { 0 };
        let (extra, rest) = address.split_at_checked(extras)?;
        let (slopes, coordinates) = rest.split_at_checked(2 * derivatives)?;
        let is_short = |group: &[Operand]| group.first().and_then(|first| self.bits(first)) == Some(16);
        let (is_a16, is_g16) = (is_short(coordinates), is_short(slopes));
        let groups = extra.chunks(1).chain(slopes.chunks(derivatives.max(1))).chain([coordinates]);
        let mut packed = Vec::new();
        for group in groups {
            packed.extend(self.in_dwords(group)?);
        }

        let generation = self.target.generation();
        let mut operation = opcode_of(name).replace("GETRES", "GET_RES").replace("GETLOD", "GET_LOD");
        operation += if is_g16 && generation >= Generation::Gfx10 { "_G16" } else { "" };
        let is_quiet =
            is_atomic && !self.is_used(&call.results[0]) && self.target.release().is_none_or(|release| release >= 22);
        operation += if is_quiet { "_NORTN" } else { "" };
        // The hardware reads only as much of the address as the operation and the dimension have.
        let alike = self.like.instrs().filter_map(|instr| read_opcode(&instr.opcode));
        let fitting = alike.filter(|(own, address, _)| *own == operation && *address >= packed.len());
        let (_, padded, encoding) = fitting.min().unwrap_or((String::new(), packed.len(), String::new()));
        let opcode = format!("{operation}_V{dwords}_V{padded}{encoding}");
        while packed.len() < padded {
            packed.push(self.compute("G_IMPLICIT_DEF", 32, []));
        }

        let is_unnormalized = if samples { descriptors[2].as_imm()? != 0 } else { true };
        let (unorm, policy) = (Some(imm(is_unnormalized)), imm(policy & 0x1f | i64::from(is_atomic && !is_quiet)));
        let (zero, a16) = (Some(imm(0)), Some(imm(is_a16)));
        let fields = match generation {
            Generation::Gfx12 if !samples && name != "image.msaa.load" => {
                vec![Some(imm(number as i64)), Some(policy), zero.clone(), a16, zero]
            }
            _ if generation >= Generation::Gfx10 => {
                vec![Some(imm(number as i64)), unorm, Some(policy), zero.clone(), a16, zero.clone(), zero]
            }
            _ => vec![
                unorm,
                Some(policy),
                a16,
                zero.clone().filter(|_| !self.target.has(Feature::GFX90A)),
                zero,
                Some(imm(has_layers)),
            ],
        };
        let has_d16 = !is_atomic && !has("getlod") && !has("getresinfo");
        let registers = data.into_iter().chain(packed).chain(descriptors.iter().take(2).cloned());
        let sources =
            registers.chain([imm(mask)]).chain(fields.into_iter().flatten()).chain(has_d16.then(|| imm(is_d16)));
        let results = if is_quiet { Vec::new() } else { call.results.clone() };
        // A compare-and-swap returns the old value in the first half of a register as large as its data.
        if has("cmpswap") && !is_quiet {
            return None;
        }
        self.emit(&Call { results, args: Vec::new(), ..*call }, &opcode, Vec::from_iter(sources))
    }

    /// Halves go two to a dword.
    fn in_dwords(&mut self, group: &[Operand]) -> Option<Vec<Operand>> {
        match group.first().map(|first| self.bits(first)) {
            Some(Some(16)) => group.chunks(2).map(|halves| self.merged(halves)).collect(),
            _ => Some(group.to_vec()),
        }
    }
}
