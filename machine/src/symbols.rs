//! The addresses of symbols, and the sequences that make them from the program counter.

use waveproof_isa::decode::{Inert, Kind, Named};
use waveproof_isa::table::Form;
use waveproof_isa::target::{Feature, Target};
use waveproof_isa::value::{Domain, Input, Val};
use waveproof_mir::{Instr, Operand, RegFlags, Symbol};

use crate::operands::{def, malformed, operand};
use crate::run::Machine;
use crate::{Result, Unsupported};

const WORD: i64 = 4;

/// An operand such as `target-flags(amdgpu-rel32-lo) @g + 4`.
struct Reference<'t> {
    /// Such as `rel32` or `gotprel32`; empty without flags.
    relocation: &'t str,
    is_high: bool,
    name: &'t str,
    offset: i64,
}

impl<'t> Reference<'t> {
    fn read(text: &'t str) -> Reference<'t> {
        let (flag, rest) =
            text.strip_prefix("target-flags(amdgpu-").and_then(|rest| rest.split_once(')')).unwrap_or(("", text));
        let with_offset = |(sign, factor)| {
            let (name, number) = rest.rsplit_once(sign)?;
            Some((name, number.trim().parse::<i64>().ok()? * factor))
        };
        let (name, offset) = [(" + ", 1), (" - ", -1)].into_iter().find_map(with_offset).unwrap_or((rest, 0));
        let relocation = flag.trim_end_matches("-lo").trim_end_matches("-hi");
        Reference { relocation, is_high: flag.ends_with("-hi"), name: name.trim(), offset }
    }

    fn of(operand: &'t Operand) -> Option<Reference<'t>> {
        if let Operand::Address(text) = operand { Some(Reference::read(text)) } else { None }
    }

    /// The address of the symbol, or of its entry in the GOT, plus the offset less `distance`.
    fn address<'d>(&self, domain: &'d dyn Domain, distance: i64) -> Val<'d> {
        let name = if self.relocation.starts_with("got") {
            format!("the GOT entry of {}", self.name)
        } else {
            self.name.to_owned()
        };
        named(domain, &name) + self.offset.wrapping_sub(distance) as u64
    }

    fn is_relative(&self) -> bool {
        self.relocation.is_empty() || self.relocation.contains("rel")
    }
}

fn named<'d>(domain: &'d dyn Domain, name: &str) -> Val<'d> {
    let dword = |dword| Val::input(domain, 32, Input::Named { name: Symbol::from(name), dword });
    dword(1).concat(dword(0))
}

/// What an operand that names a symbol stands for. One that is relative to where it stands is a value of its own.
pub(crate) fn value<'d>(domain: &'d dyn Domain, text: &str, width: u32) -> Val<'d> {
    let reference = Reference::read(text);
    match reference.relocation {
        "abs32" => {
            let literal = reference.address(domain, 0).extract(32 * u32::from(reference.is_high), 32);
            // How the hardware widens it depends on the operand's type.
            if width > 32 { Val::uninterpreted("a widened literal", width, &[literal]) } else { literal.trunc(width) }
        }
        "" | "abs64" => reference.address(domain, 0).trunc(width),
        _ => named(domain, text).trunc(width),
    }
}

/// The program counter has 48 bits. On gfx12 the hardware does not extend their sign, and the pseudo-instruction does.
fn zero_extends(get: &Instr, target: &Target) -> bool {
    target.has(Feature::GFX12) && !target.has(Feature::GFX1250) && !Named::GetPcPseudo.is(get)
}

/// How far the program counter that `get` reads lies before the next instruction. The pseudo-instruction is two on
/// targets that need the sign extended.
fn first_distance(get: &Instr, target: &Target) -> i64 {
    let is_two = target.has(Feature::GFX12) && !target.has(Feature::GFX1250) && Named::GetPcPseudo.is(get);
    if is_two { WORD } else { 0 }
}

/// The adds that follow an `S_GETPC_B64` and make an address of it, each with the distance from the program counter
/// to its literal. Only instructions of known size may stand between.
fn address_adds<'i>(instrs: &'i [Instr], target: &Target) -> Option<Vec<(&'i Instr, i64)>> {
    let whole = instrs[0].regs().next()?.reg;
    let dwords: Vec<_> = waveproof_isa::abi::dwords(whole).map(Into::into).collect();
    let updates = |instr: &Instr, reg| {
        matches!(instr.explicit(), [Operand::Reg(to), Operand::Reg(from), ..] if to.reg == reg && from.reg == reg)
            && !instr.regs().any(|used| used.is_undef() && !used.is_def())
    };
    let carries = |instr: &Instr| !instr.regs().any(|def| def.flags.contains(RegFlags::DEAD));
    let symbol = |add: &'i Instr| Reference::of(add.explicit().get(2)?);
    let (mut adds, mut is_extended) = (Vec::new(), !zero_extends(&instrs[0], target));
    let mut distance = first_distance(&instrs[0], target);
    for instr in &instrs[1..] {
        match (instr.opcode.as_str(), adds.len()) {
            _ if Kind::of(instr.opcode).is_inert() || Kind::of(instr.opcode) == Kind::Nop => {}
            ("S_SEXT_I32_I16", 0) if updates(instr, *dwords.get(1)?) => is_extended = true,
            _ if !is_extended => return None,
            ("S_ADD_U64", 0) if updates(instr, whole) && !symbol(instr)?.relocation.ends_with("32") => {
                return Some(vec![(instr, distance + WORD)]);
            }
            ("S_ADD_U32", 0) if updates(instr, *dwords.first()?) && carries(instr) => {
                adds.push((instr, distance + WORD))
            }
            ("S_ADDC_U32", 1) if updates(instr, *dwords.get(1)?) => {
                adds.push((instr, distance + WORD));
                let is_high = symbol(instr).map_or(instr.explicit().get(2)?.as_imm() == Some(0), |it| it.is_relative());
                return (symbol(adds[0].0)?.is_relative() && is_high).then_some(adds);
            }
            _ => return None,
        }
        distance += size(instr)?;
    }
    None
}

/// The bytes of an instruction of the kinds that stand in such a sequence. A later pass may delete a wait with a suffix
/// such as `_soft`.
fn size(instr: &Instr) -> Option<i64> {
    match (instr.opcode.as_str(), Kind::of(instr.opcode), instr.explicit()) {
        (_, Kind::Inert(Inert::Debug | Inert::Hint | Inert::Bundle), _) => Some(0),
        (name, Kind::Inert(Inert::Wait | Inert::Timing), _) => {
            ((name.starts_with("S_") && !name.contains(char::is_lowercase)) || name == "V_NOP_e32").then_some(WORD)
        }
        (_, Kind::Nop, [Operand::Imm(_)]) if instr.regs().next().is_none() => Some(WORD),
        ("S_SEXT_I32_I16", _, [_, Operand::Reg(_)]) => Some(WORD),
        ("S_ADD_U32" | "S_ADDC_U32" | "S_SUB_U32" | "S_SUBB_U32", _, [_, Operand::Reg(_), Operand::Address(_)]) => {
            Some(2 * WORD)
        }
        _ => None,
    }
}

impl<'d> Machine<'_, 'd> {
    /// In a replay of the output: an instruction of a sequence that has gone wrong, with the number that the linker
    /// puts for its relative address.
    fn linked(&self, instrs: &[Instr], position: usize) -> Option<Instr> {
        let instr = &instrs[position];
        let reference = Reference::of(instr.explicit().get(2).filter(|_| self.settings.is_output_replay)?)?;
        let start = instrs[..position].iter().rposition(|instr| Kind::of(instr.opcode) == Kind::ProgramCounter)?;
        let is_broken = address_adds(&instrs[start..], self.wave.target).is_none();
        (is_broken && reference.relocation.ends_with("rel32") && size(instr).is_some()).then_some(())?;
        let distance = instrs[start + 1..position].iter().map(size).sum::<Option<i64>>()?
            + first_distance(&instrs[start], self.wave.target)
            + WORD;
        let relative = reference.address(self.wave.domain, distance) - self.place_of_code().sext(64);
        let mut linked = instr.clone();
        linked.operands[2] =
            Operand::Imm(relative.extract(32 * u32::from(reference.is_high), 32).known()? as i32 as i64);
        Some(linked)
    }

    /// Runs the instruction at `position` if it is such a one.
    pub(crate) fn runs_linked(&mut self, instrs: &[Instr], position: usize, form: &'static Form) -> Result<bool> {
        let Some(linked) = self.linked(instrs, position) else { return Ok(false) };
        crate::alu::execute(&mut self.wave, &linked, form).map(|()| true)
    }

    fn place_of_code(&self) -> Val<'d> {
        named(self.wave.domain, "the program counter").trunc(48)
    }

    pub(crate) fn symbol_address(&mut self, instr: &Instr) -> Result<()> {
        // Up to LLVM 17 the operands already hold the distances of their literals.
        let distances = if self.wave.target.release().is_some_and(|release| release < 18) { [4, 12] } else { [0, 0] };
        let parts: Vec<_> = instr.explicit().iter().skip(1).zip(distances).collect();
        let address = self.relocated(&parts).ok_or_else(|| malformed(instr))?;
        if instr.opcode != "SI_PC_ADD_REL_OFFSET64" {
            self.wave.clobber_scc();
        }
        self.wave.write(def(instr)?, address)
    }

    /// The program counter plus the low and the high part of a relative reference, each at its distance.
    fn relocated(&self, parts: &[(&Operand, i64)]) -> Option<Val<'d>> {
        let address = |&(operand, distance): &(&Operand, i64), is_high| {
            let reference = Reference::of(operand).filter(|found| found.is_relative() && found.is_high == is_high)?;
            Some((reference.address(self.wave.domain, distance), reference.relocation.is_empty()))
        };
        let (low, is_near) = address(parts.first()?, false)?;
        match parts.get(1) {
            // A relocation of 32 bits fills only half of the literal.
            None => (!Reference::of(parts[0].0)?.relocation.ends_with("32")).then_some(low),
            Some((Operand::Imm(0), _)) if is_near => Some(low),
            Some(high) => Some(address(high, true)?.0).map(|high| {
                let code = self.place_of_code().sext(64);
                let relative = (high - code).extract(32, 32).concat((low - code).trunc(32));
                if (high - low).known() == Some(0) { low } else { code + relative }
            }),
        }
    }

    /// Under HSA and PAL the compiler knows it, and elsewhere the linker.
    pub(crate) fn static_lds_size(&self) -> Option<u64> {
        let (info, triple) = (self.program.function.info.as_ref()?, self.wave.target.mtriple());
        (triple.contains("amdhsa") || triple.contains("amdpal")).then_some(())?;
        waveproof_isa::abi::key(&info.other_keys, "ldsSize").map_or(Some(0), |size| size.parse().ok())
    }

    /// `instrs` start with `instr`. Outside a sequence that makes an address, only the high half has a meaning.
    pub(crate) fn program_counter(&mut self, instr: &Instr, instrs: &[Instr]) -> Result<()> {
        let value = self.place_of_code();
        let is_used_whole = address_adds(instrs, self.wave.target).is_none() && !self.settings.is_output_replay;
        let low = if is_used_whole {
            let earlier = self.program.function.instrs().take_while(|other| !std::ptr::eq(*other, instr));
            let rank = value.lit(earlier.filter(|other| other.opcode == instr.opcode).count() as u64);
            Val::uninterpreted("the place in the code", 32, &[value, rank])
        } else {
            value.trunc(32)
        };
        let high = value.extract(32, 16);
        let high = if zero_extends(instr, self.wave.target) { high.zext(32) } else { high.sext(32) };
        self.wave.write(def(instr)?, high.concat(low))
    }

    /// If the instruction at `position` is the last add of such a sequence, gives its register the address.
    pub(crate) fn completes_address(&mut self, instrs: &[Instr], position: usize) -> Result<bool> {
        const LONGEST: usize = 12;
        let instr = &instrs[position];
        let mut references = instr.explicit().iter().filter_map(Reference::of);
        let is_relative =
            references.any(|found| found.relocation.contains("rel") && found.name.parse::<i64>().is_err());
        if !is_relative && !matches!(instr.opcode.as_str(), "S_ADDC_U32" | "S_ADD_U64") {
            return Ok(false);
        }
        let back =
            instrs[..position].iter().rev().take(LONGEST).position(|it| Kind::of(it.opcode) == Kind::ProgramCounter);
        let sequence = back.map(|back| &instrs[position - 1 - back..]);
        let found = sequence.and_then(|sequence| Some((&sequence[0], address_adds(sequence, self.wave.target)?)));
        let Some((get, adds)) = found.filter(|(_, adds)| adds.iter().any(|(add, _)| std::ptr::eq(*add, instr))) else {
            return if is_relative {
                Err(Unsupported::new("a relative address apart from its S_GETPC_B64"))
            } else {
                Ok(false)
            };
        };
        // The first add of a sequence waits for the second.
        if adds.last().is_some_and(|(last, _)| !std::ptr::eq(*last, instr)) {
            return Ok(false);
        }
        let parts = adds.iter().map(|&(add, distance)| Ok((operand(add, 2)?, distance))).collect::<Result<Vec<_>>>()?;
        let address = self.relocated(&parts).ok_or_else(|| malformed(instr))?;
        // The 64-bit add has no carry.
        if instr.opcode != "S_ADD_U64" {
            self.wave.clobber_scc();
        }
        self.wave.write(def(get)?, address).map(|()| true)
    }
}
