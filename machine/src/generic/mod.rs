//! Runs GlobalISel's opcodes, and so LLVM IR as its translator spells it.
//!
//! What they compute from registers to registers is in `waveproof_isa::generic`. Here are the rest: the registers
//! themselves, control flow, memory, and the values that the hardware gives a wave when it starts.

mod ids;
mod memory;
mod registers;
mod threads;

pub use ids::{WorkItems, argument_field};
pub(crate) use registers::Registers;
pub(crate) use threads::{Threads, runs_as_threads};
use waveproof_isa::alias::address_space;
use waveproof_isa::generic::{self, Context, Environment, Guide, Liberty, Type, Value, When};
use waveproof_isa::mode::{self, FloatMode};
use waveproof_isa::target::{Feature, Generation};
use waveproof_isa::value::{Input, Val};
use waveproof_isa::{abi, decode::Kind};
use waveproof_mir::{Function, Instr, InstrFlags, Operand, RegOperand};

use crate::operands::{def, malformed, operand, register};
use crate::place::Cell;
use crate::run::Machine;
use crate::wave::Wave;
use crate::{Lanes, Liberties, Result, Unsupported, symbols};

/// Function attributes that stand for a flag on every float instruction.
const LOOSE_MATH: [(&str, InstrFlags); 4] = [
    ("no-nans-fp-math", InstrFlags::NNAN),
    ("no-infs-fp-math", InstrFlags::NINF),
    ("approx-func-fp-math", InstrFlags::AFN),
    ("unsafe-fp-math", InstrFlags::AFN.union(InstrFlags::ARCP).union(InstrFlags::CONTRACT).union(InstrFlags::REASSOC)),
];

/// Whether `function` has an opcode or a register of GlobalISel.
pub(crate) fn is_in(function: &Function) -> bool {
    let is_typed = |reg: &RegOperand| registers::is_typed(reg, function);
    function.instrs().any(|instr| Kind::of(instr.opcode) == Kind::Generic)
        || function.instrs().flat_map(Instr::regs).any(|reg| is_typed(reg) && !registers::has_class(reg, function))
}

impl crate::Program<'_> {
    /// The flags of `instr`, and those that its function's attributes give a generic float operation.
    pub fn flags(&self, instr: &Instr) -> InstrFlags {
        const FLOAT: [&str; 7] =
            ["G_F", "G_STRICT_", "G_INTRINSIC_", "G_VECREDUCE_F", "G_VECREDUCE_SEQ", "G_AMDGPU_F", "amdgcn."];
        let (name, attributes) = (generic::name(instr), self.function.ir.as_ref().map(|ir| &ir.attributes));
        let is_float =
            FLOAT.iter().any(|prefix| name.starts_with(prefix)) && !matches!(name, "G_FREEZE" | "G_FCONSTANT");
        let is_set =
            |key: &str| is_float && attributes.and_then(|all| all.get(key)).is_some_and(|value| value == "true");
        LOOSE_MATH.into_iter().filter(|(key, _)| is_set(key)).fold(instr.flags, |all, (_, flags)| all | flags)
    }
}

/// The choices of one instruction. They are named after its first result.
struct Chooser<'w, 'd> {
    wave: &'w mut Wave<'d>,
    cell: Cell,
    lanes: Lanes,
    liberties: Liberties<'w>,
}

impl<'d> Environment<'d> for Chooser<'_, 'd> {
    fn undefined(&mut self, width: u32) -> Val<'d> {
        self.wave.undefined_for(self.cell, self.lanes, width)
    }

    fn liberty(&mut self, liberty: Liberty) -> Option<Val<'d>> {
        match (self.liberties, liberty) {
            (Liberties::All { are_disputed: false }, Liberty::SignallingOperand) => None,
            (Liberties::All { .. }, Liberty::NanBits) if !self.wave.program.has_generic_floats() => None,
            (Liberties::All { .. }, _) | (Liberties::Output, Liberty::Freeze) => Some(self.undefined(1)),
            _ => None,
        }
    }

    fn guide(&self) -> Option<&dyn Guide> {
        if let Liberties::Guided(guide) = self.liberties { Some(guide) } else { None }
    }

    fn aperture(&mut self, space: u32) -> Option<Val<'d>> {
        let (target, domain) = (self.wave.target, self.wave.domain);
        let high_half = |name: &str| Val::input(domain, 32, Input::Named { name: name.into(), dword: 1 });
        match space {
            address_space::CONSTANT_32 => Some(self.wave.constant(32, high_address_bits(self.wave.program.function)?)),
            // Earlier targets load the apertures from the runtime's tables, and gfx1250 swizzles scratch addresses.
            _ if target.generation() < Generation::Gfx9 => None,
            address_space::LOCAL => Some(high_half("src_shared_base")),
            address_space::PRIVATE if !target.has(Feature::GFX1250) => Some(high_half("src_private_base")),
            _ => None,
        }
    }
}

/// What a 32-bit constant address is extended with.
fn high_address_bits(function: &Function) -> Option<u64> {
    let given = function.info.as_ref().and_then(|info| abi::key(&info.other_keys, "highBitsOf32BitAddress"));
    given.map_or(Some(0), |bits| bits.parse().ok())
}

impl<'d> Machine<'_, 'd> {
    pub(crate) fn generic(&mut self, block: usize, instr: &'d Instr) -> Result<()> {
        let scalar = |machine: &mut Self, value: Val<'d>| machine.define_bits(def(instr)?, &[value]);
        match generic::name(instr) {
            "G_BRCOND" => self.branch_on(block, instr),
            "G_FRAME_INDEX" => {
                let address = self.wave.read(operand(instr, 1)?, 32)?;
                scalar(self, address)
            }
            "G_GLOBAL_VALUE" => {
                let (Operand::Address(name), ty) = (operand(instr, 1)?, self.type_of(def(instr)?)?) else {
                    return Err(malformed(instr));
                };
                let placed = self.wave.start.variables.get(&**name).map(|&address| self.wave.constant(32, address));
                scalar(self, placed.unwrap_or_else(|| symbols::value(self.wave.domain, name, ty.bits().min(64))))
            }
            "G_AMDGPU_WAVE_ADDRESS" => {
                let address = self.wave.read(operand(instr, 1)?, 32)? >> self.program.frame.scale;
                scalar(self, address)
            }
            "G_AMDGPU_COPY_VCC_SCC" => {
                let bit = self.read_bit(register(instr, 1)?)?;
                scalar(self, bit)
            }
            "G_AMDGPU_COPY_SCC_VCC" => {
                let bit = self.read_bit(register(instr, 1)?)?;
                scalar(self, (bit & self.wave.active()).any().zext(32))
            }
            _ if generic::has_row(instr) => self.compute(instr),
            name => {
                let is_done = self.generic_memory(instr)? || self.identifier(instr)? || self.structure(instr)?;
                if is_done { Ok(()) } else { Err(Unsupported::new(name)) }
            }
        }
    }

    /// Whether this is the input in a replay, where all results that it allows count.
    pub(super) fn allows_all(&self) -> bool {
        matches!(self.settings.liberties, Liberties::All { .. })
    }

    /// Notes that the function is undefined if a lane that is here meets `condition`.
    pub(crate) fn undefined_if(&mut self, condition: When<'d>) {
        let Some(condition) = condition.0.map(|condition| condition.assuming(self.wave.active())) else { return };
        let is_defined = !(self.wave.path & self.wave.active() & condition & self.run.has_finished());
        if is_defined.known() != Some(1) {
            let is_certain = self.endings == 0 && self.stops.count(self.wave.path, self.wave.path).known() == Some(0);
            self.run.definedness.push(crate::Defined { holds: is_defined, is_certain });
        }
    }

    /// Where all results are allowed, what may come from `llvm.fmuladd` is fused or not. It is rounded in any way if it
    /// may also take in other products, or be computed in a wider format.
    fn implied_flags(&self, instr: &Instr) -> InstrFlags {
        let (name, flags) = (generic::name(instr), self.program.flags(instr));
        let may_be_other = self.allows_all() && self.program.facts.is_some_and(|facts| facts.has_fmuladd);
        let is_narrow = || def(instr).and_then(|result| self.type_of(result)).is_ok_and(|ty| ty.width < 32);
        match name.strip_prefix("G_STRICT_").or(name.strip_prefix("G_")).filter(|_| may_be_other) {
            Some("FMA" | "FADD") if flags.contains(InstrFlags::CONTRACT) || is_narrow() => flags | InstrFlags::REASSOC,
            Some("FMA" | "FADD" | "FMUL") => flags | InstrFlags::CONTRACT,
            _ => flags,
        }
    }

    /// Passes know from attributes, accesses and objects that a pointer is not null or not another, and where a flat
    /// one points. No refutation rests on a state that they may have ruled out.
    fn may_be_ruled_out(&self, instr: &Instr, operands: &[Value<'d>], types: &[Type]) -> When<'d> {
        let is_pointer = |ty: Type| matches!(ty.kind, generic::Kind::Pointer(_)) && ty.count == 1 && ty.width <= 64;
        if !self.allows_all() || !operands.first().is_some_and(|first| is_pointer(first.ty())) {
            return When(None);
        }
        let (pointer, knows) = (
            |index: usize| operands[index].elements()[0].bits.low(),
            self.program.facts.is_none_or(|facts| facts.knows_pointers),
        );
        When(match (instr.opcode.as_str(), types) {
            ("G_ICMP", _) if knows && operands.len() == 2 => Some(pointer(0).eq(pointer(1))),
            ("G_ADDRSPACE_CAST", [to]) if to.width < pointer(0).width() => Some(!self.is_in_aperture(pointer(0), *to)),
            ("G_ADDRSPACE_CAST", _) if knows => Some(pointer(0).eq(0) | pointer(0).eq(u64::MAX)),
            _ => None,
        })
    }

    fn is_in_aperture(&self, flat: Val<'d>, to: Type) -> Val<'d> {
        let name = match to.kind {
            generic::Kind::Pointer(address_space::LOCAL) => "src_shared_base",
            generic::Kind::Pointer(address_space::PRIVATE) => "src_private_base",
            _ => return flat.sized(1, 1),
        };
        let is_null = flat.eq(0) & u64::from(self.program.facts.is_some_and(|facts| !facts.knows_pointers));
        // No aperture starts at 0, and the last address in one stands for null.
        let aperture = Val::input(self.wave.domain, 32, Input::Named { name: name.into(), dword: 1 });
        is_null | (flat.extract(32, 32).eq(aperture) & aperture.ne(0) & flat.trunc(32).ne(u64::MAX))
    }

    fn compute(&mut self, instr: &Instr) -> Result<()> {
        let regs = || instr.explicit().iter().filter_map(Operand::as_reg);
        let operands = regs().filter(|reg| !reg.is_def()).map(|reg| self.value(reg)).collect::<Result<Vec<Value>>>()?;
        let types = regs().filter(|reg| reg.is_def()).map(|reg| self.type_of(reg)).collect::<Result<Vec<_>>>()?;
        if instr.opcode == "G_FREEZE" {
            self.run.frozen.extend(operands.iter().flat_map(Value::dwords).map(Val::id));
        }
        self.undefined_if(self.may_be_ruled_out(instr, &operands, &types));
        let implied = self.implied_flags(instr);
        let flagged = (!instr.flags.contains(implied)).then(|| Instr { flags: instr.flags | implied, ..instr.clone() });
        let (function, place) = (self.program.function, self.wave.place(def(instr)?)?);
        let (mode, exec) = (self.wave.mode().known(), self.wave.exec());
        let mut context = Context {
            target: self.program.target,
            mode: mode.and_then(|mode| FloatMode::decode(mode, mode::no_signed_zeros(function))),
            exec,
            has_fpmath: self.program.facts.is_some_and(|facts| facts.has_fpmath),
            environment: &mut Chooser {
                wave: &mut self.wave,
                cell: Cell { holder: place.holder, dword: 0 },
                lanes: registers::lanes_of(place),
                liberties: self.settings.liberties,
            },
        };
        let evaluated = generic::evaluate(flagged.as_ref().unwrap_or(instr), &operands, &types, &mut context)
            .map_err(|why| Unsupported::new(why.to_string()))?;
        self.undefined_if(evaluated.undefined);
        // Passes merge a vector's elements into one integer, although a shift may have made one of them poison. No value
        // is wrong for that, so only poison that comes from a flag counts against the output of a replay.
        let is_lenient = self.settings.is_replay
            && matches!(self.settings.liberties, Liberties::Output)
            && instr.flags.is_empty()
            && operands.iter().all(|value| value.poison().0.is_none());
        let result =
            |value: Value<'d>| if is_lenient { value.without_poison() } else { value.poisoned_if(evaluated.undefined) };
        let mut results = regs().filter(|reg| reg.is_def()).zip(evaluated.results);
        results.try_for_each(|(reg, value)| self.define_value(reg, result(value)))
    }
}
