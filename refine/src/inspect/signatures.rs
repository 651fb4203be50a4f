//! The operands that each opcode outside the ALU table takes. The machine reads those that it needs, and passes over
//! the rest. [`super::opaque`] speaks for the opcodes that are not modelled.

use smallvec::SmallVec;
use waveproof_isa::class::Bank;
use waveproof_isa::decode::Arg::{self, Block, Def, Imm, Object, SubReg, Symbol, Use, Words};
use waveproof_isa::decode::{
    self, Addressing, Effects, Exit, Family, Indexed, Inert, Kind, LaneControl, Marks, MemoryOp, ModeWrite, Named,
    Part, SpillLanes, Structured, Verb,
};
use waveproof_isa::table;
use waveproof_isa::target::Feature;
use waveproof_machine::Program;
use waveproof_mir::{Instr, MemFlags, Operand, PhysReg, Reg, RegFlags, RegOperand, Span};

use super::doubts::Doubt;

pub(super) const DOUBTS: [Doubt; 3] = [
    (|program, instr| !has_its_operands(program, instr), "an instruction does not have the operands of its opcode"),
    (has_odd_register, "a register operand has a flag, a tie or a part that it cannot have"),
    (misstates_access, "a memory operand on an instruction that makes no access, or none on an image access"),
];

fn bits(program: &Program<'_>, reg: &RegOperand) -> u32 {
    match program.bank(reg) {
        Some(Bank::LaneBit) => program.target.wave_size(),
        _ => Part::of(reg, program.function).map_or(32, |part| part.span.bits()),
    }
}

/// Without the register mask of a call.
fn args(program: &Program<'_>, instr: &Instr) -> SmallVec<[Arg; 8]> {
    let arg = |operand: &Operand| {
        Some(match operand {
            Operand::Reg(reg) if reg.is_def() => Def(bits(program, reg)),
            Operand::Reg(reg) => Use(bits(program, reg)),
            Operand::Imm(_) => Imm,
            Operand::Block(_) => Block,
            Operand::Stack(_) => Object,
            Operand::SubReg(_) => SubReg,
            Operand::Address(_) => Symbol,
            Operand::RegMask(_) if matches!(Kind::of(instr.opcode), Kind::Call | Kind::Exit(_)) => return None,
            Operand::RegMask(_) | Operand::Other(_) => Words,
        })
    };
    instr.explicit().iter().filter_map(arg).collect()
}

fn has_its_operands(program: &Program<'_>, instr: &Instr) -> bool {
    let (kind, own, args) = (Kind::of(instr.opcode), decode::own_operands(instr.opcode), &args(program, instr)[..]);
    // The machine reads the first register mask of a call, and later passes every one.
    let masks = instr.operands.iter().filter(|operand| matches!(operand, Operand::RegMask(_))).count();
    let fits = match kind {
        Kind::Generic | Kind::Refused => return true,
        Kind::InlineAsm => return masks == 0,
        Kind::Inert(Inert::Debug) => return masks == 0 && !instr.regs().any(RegOperand::is_def),
        _ if own.is_some() => own == Some(args),
        Kind::Inert(Inert::Lifetime) => args == [Object],
        Kind::Inert(Inert::CallFrame) => args == [Imm, Imm],
        Kind::Inert(Inert::Bundle) => args.is_empty(),
        Kind::Inert(_) => matches!(args, [Imm | Words]),
        Kind::Copy | Kind::InsertSubreg | Kind::ExtractSubreg | Kind::RegSequence | Kind::Phi => {
            fits_move(program, instr, args)
        }
        Kind::ImplicitDef => matches!(args, [Def(_)]),
        Kind::Kill => args.iter().all(|arg| matches!(arg, Def(_) | Use(_))),
        Kind::Nop => true,
        Kind::Branch(_) => args == [Block],
        Kind::Structured(pseudo) => fits_structured(pseudo, program.target.wave_size(), args),
        Kind::Exit(exit) => fits_exit(exit, args),
        Kind::Call if Named::LinkedCall.is(instr) => matches!(args, [Def(64), Use(64), Symbol | Imm]),
        Kind::Call => matches!(args, [Use(64), Symbol | Imm]),
        Kind::Memory(op) => fits_access(program, instr, op),
        Kind::Spill { save, lanes } => {
            let place: &[Arg] = if lanes == SpillLanes::Scalar { &[Object] } else { &[Object, Use(32), Imm] };
            matches!((save, args), (true, [Use(_), rest @ ..]) | (false, [Def(_), rest @ ..]) if rest == place)
        }
        Kind::SetMode(ModeWrite::SetReg) => args == [Use(32), Imm],
        Kind::SetMode(_) => args == [Imm],
        Kind::Lanes(control) => fits_lane_control(control, program, instr, args),
        Kind::Indexed(indexed) => fits_indexed(indexed, instr, args),
        Kind::ProgramCounter => args == [Def(64)],
        Kind::SymbolAddress => matches!(args, [Def(64), Symbol, Symbol | Imm]),
        Kind::Other(effects) => effects != Effects::Cache || args.is_empty(),
    };
    let is_extra = |operand: &Operand| operand.is_implicit() || matches!(operand, Operand::RegMask(_));
    // These hold their last constant in 16 bits.
    let is_short = matches!(
        kind,
        Kind::SetMode(_) | Kind::Nop | Kind::Exit(Exit::EndProgram) | Kind::Inert(Inert::Wait | Inert::Timing)
    );
    let field = instr.explicit().last().and_then(Operand::as_imm).filter(|_| is_short && Family::Scalar.has(instr));
    fits && field.is_none_or(|field| (i16::MIN.into()..=u16::MAX.into()).contains(&field))
        && masks <= usize::from(matches!(kind, Kind::Call | Kind::Exit(_)))
        && instr.operands[instr.explicit().len()..].iter().all(is_extra)
}

/// Each source has the size of what it fills, where a half passes for a dword. Of parts that overlap, some passes take
/// the first and others the last.
fn fits_move(program: &Program<'_>, instr: &Instr, args: &[Arg]) -> bool {
    let (kind, operands) = (Kind::of(instr.opcode), instr.explicit());
    let [Def(result), sources @ ..] = args else { return false };
    let fills = |source: &Arg, bits: u32| matches!(source, Use(own) if bits.max(32) == *own.max(&32));
    let part = |at: usize| match operands[at] {
        Operand::SubReg(part) => Some(part.0),
        Operand::Imm(number) => decode::numbered_dword(number, program.target).map(|dword| Span::dwords(dword, 1)),
        _ => None,
    };
    let mut filled = 0u64;
    let mut fills_part = |at: usize| {
        part(at + 1).filter(|part| part.end() <= (*result / 16).min(64) as u16).is_some_and(|part| {
            let halves = u64::MAX >> (64 - part.len) << part.start;
            filled ^= halves;
            filled & halves == halves && fills(&args[at], part.bits())
        })
    };
    // SCC and `vreg_1` have no one size.
    let is_flag = |reg: &RegOperand| reg.reg == PhysReg::SCC.into() || program.bank(reg) == Some(Bank::LaneBit);
    let fills_all = |source: &Arg| fills(source, *result) || (matches!(source, Use(_)) && instr.regs().any(is_flag));
    let fits = match (kind, sources) {
        // `encoding` speaks for copies between physical registers, and `classes` for those of named ones.
        (Kind::Copy, [source @ Use(_)]) => {
            let is_named = |reg: &RegOperand| matches!(reg.reg, Reg::Named(_));
            return fills_all(source) || !instr.regs().any(RegOperand::is_virtual) || instr.regs().any(is_named);
        }
        (Kind::InsertSubreg, [rest, _, _]) => fills(rest, *result) && fills_part(2),
        (Kind::ExtractSubreg, [Use(_), _]) => part(2).is_some_and(|part| fills(&Use(part.bits()), *result)),
        (Kind::RegSequence, [_, _, ..]) => sources.len() % 2 == 0 && (1..args.len()).step_by(2).all(&mut fills_part),
        (Kind::Phi, _) => {
            sources.chunks(2).all(|edge| matches!(edge, [source, Block] if fills_all(source)))
                && instr.regs().all(RegOperand::is_virtual)
        }
        _ => false,
    };
    fits && !instr.regs().any(|reg| reg.flags.intersects(RegFlags::IMPLICIT | RegFlags::EARLY_CLOBBER))
}

fn fits_structured(pseudo: Structured, wave: u32, args: &[Arg]) -> bool {
    match pseudo {
        Structured::If | Structured::Else => args == [Def(wave), Use(wave), Block],
        Structured::IfBreak => args == [Def(wave), Use(wave), Use(wave)],
        Structured::Loop => args == [Use(wave), Block],
        Structured::EndCf => args == [Use(wave)],
    }
}

fn fits_exit(exit: Exit, args: &[Arg]) -> bool {
    match exit {
        Exit::EndProgram => args == [Imm],
        Exit::Return | Exit::Jump => args == [Use(64)],
        Exit::WholeWaveReturn => matches!(args, [Use(32 | 64)]),
        Exit::Epilog => args.iter().all(|arg| matches!(arg, Use(_))),
        Exit::TailCall => matches!(args, [Use(64), Symbol | Imm, Imm]),
        Exit::Chain => matches!(args, [Use(64), Symbol | Imm, Imm] | [Use(64), Symbol | Imm, Imm, Use(_) | Imm]),
    }
}

fn fits_access(program: &Program<'_>, instr: &Instr, op: MemoryOp) -> bool {
    let Some(it) = op.operands(instr) else { return false };
    let optional = [it.result.is_some(), it.vector.is_some(), it.scalar.is_some(), it.resource.is_some()];
    // Besides the cache bits or the bit for GDS, there are a format, the swizzle and up to LLVM 15 a texture-fail flag.
    let has_swizzle = matches!(op.addressing, Addressing::Buffer(_)) && !matches!(op.verb, Verb::Atomic(_));
    let is_old = program.target.release().is_some_and(|release| release <= 15);
    let fields = [true, matches!(op.verb, Verb::Typed { .. }), has_swizzle, it.kept.is_some()];
    let count = optional.into_iter().chain(fields).filter(|has| *has).count() + it.data.len() + it.offsets.len();
    (is_old || count == instr.explicit().len()) && it.data.is_empty() != op.writes()
}

fn fits_lane_control(control: LaneControl, program: &Program<'_>, instr: &Instr, args: &[Arg]) -> bool {
    use LaneControl::*;
    let wave = program.target.wave_size();
    let is_vector = |reg: &RegOperand| matches!(program.bank(reg), Some(Bank::Vector(_)));
    let is_scalar = !instr.explicit().iter().filter_map(Operand::as_reg).any(is_vector);
    match control {
        Needs(_) | SoftQuad | CopyAll => matches!(args, [Def(_), Use(_)]),
        SetInactive => decode::set_inactive_sources(instr).is_some() || args.len() == 6,
        KillUnlessCompare => matches!(args, [Use(32) | Imm, Imm, Imm]),
        Enter(_) => is_scalar && args == [Def(wave), Imm],
        Leave => is_scalar && args == [Def(wave), Use(wave)],
        InitExec => args == [Imm],
        InitExecFromInput => is_scalar && args == [Use(32), Imm],
        InitWholeWave | LiveMask => is_scalar && args == [Def(wave)],
        KillIf | Demote => is_scalar && (args == [Use(wave), Imm] || args == [Imm, Imm]),
        EndUnlessScc => args.is_empty(),
    }
}

fn fits_indexed(indexed: Indexed, instr: &Instr, args: &[Arg]) -> bool {
    let (element, tuple) = decode::indexed_bits(instr.opcode);
    let starts = |result| args.starts_with(&[Def(result), Use(tuple)]);
    match indexed {
        Indexed::Extract => starts(element) && args[2..] == [Use(32), Imm],
        Indexed::ExtractByMode => starts(element) && matches!(args[2..], [Use(32) | Imm, Imm]),
        Indexed::Insert => starts(tuple) && args[2..] == [Use(32), Imm, Use(32)],
        Indexed::InsertByM0 => starts(tuple) && matches!(args[2..], [_, Imm | SubReg]),
        Indexed::InsertByMode => starts(tuple) && matches!(args[2..], [_, Use(32) | Imm, Imm]),
        Indexed::Read => args == [Def(element), Use(element)],
        Indexed::Write => matches!(args, [Use(_), _]),
        Indexed::ModeOn => matches!(args, [Use(32) | Imm, Imm]),
        Indexed::ModeOff => args.is_empty(),
    }
}

fn has_odd_register(program: &Program<'_>, instr: &Instr) -> bool {
    // The ties of other opcodes are not all known.
    let may_be_tied = |at: usize| match table::form_of(instr, program.target) {
        Some(form) => form.slots.get(at).map_or(form.encoding == table::Encoding::Sdwa, |slot| slot.tied.is_some()),
        None => Kind::of(instr.opcode) != Kind::Copy,
    };
    let is_odd = |at: usize, reg: &RegOperand| {
        let is_outside = |sub| Part::whole(reg.reg, program.function).is_none_or(|all| all.span.select(sub).is_none());
        let of_other_role = if reg.is_def() { RegFlags::KILLED } else { RegFlags::DEAD | RegFlags::EARLY_CLOBBER };
        // Only the VGPRs of gfx11 are allocated by the half.
        let exists = |part: Part| match part.span.bits() {
            16 if reg.is_virtual() => {
                program.target.has(Feature::GFX11) && (part.span.start == 0 || program.bank(reg) != Some(Bank::Scalar))
            }
            bits => matches!(bits, 0..=384 | 512 | 1024),
        };
        reg.flags.intersects(of_other_role)
            || !Part::of(reg, program.function).is_none_or(exists)
            || reg.sub.map_or(reg.is_virtual() && reg.is_def() && reg.is_undef(), is_outside)
            || (reg.tied_def.is_some() && !may_be_tied(at))
    };
    Kind::of(instr.opcode) != Kind::Inert(Inert::Debug)
        && instr.operands.iter().enumerate().any(|(at, operand)| operand.as_reg().is_some_and(|reg| is_odd(at, reg)))
}

fn misstates_access(program: &Program<'_>, instr: &Instr) -> bool {
    let may_access = match Kind::of(instr.opcode) {
        Kind::Other(_) => table::lookup(instr.opcode, program.target).is_none(),
        kind => matches!(kind, Kind::Memory(_) | Kind::Spill { .. } | Kind::InlineAsm | Kind::Inert(Inert::Bundle)),
    };
    let needs_one = Family::Image.has(instr) && !Marks::QUERY.on(instr);
    let other_verb = match Kind::of(instr.opcode) {
        Kind::Memory(MemoryOp { verb: Verb::Load, .. }) | Kind::Spill { save: false, .. } => MemFlags::STORE,
        Kind::Memory(MemoryOp { verb: Verb::Store, .. }) | Kind::Spill { save: true, .. } => MemFlags::LOAD,
        _ => MemFlags::empty(),
    };
    if instr.mem.is_empty() {
        needs_one
    } else {
        !may_access || instr.mem.iter().any(|mem| mem.flags.intersects(other_verb))
    }
}
