//! Executes an instruction of the opcode table: reads its sources, applies its operation, and writes its results.

mod dpp;
mod mode;
mod operands;
mod result;
mod source;

use operands::Operands;
use waveproof_mir::{Instr, Operand, PhysReg, RegFlags, RegOperand};

use crate::wave::Wave;
use crate::{Result, Unsupported};
use waveproof_isa::ops::Args;
use waveproof_isa::table::{Form, Role, Shape, Traits};
use waveproof_isa::value::Val;

pub(crate) fn execute(wave: &mut Wave<'_>, instr: &Instr, form: &Form) -> Result<()> {
    let Some(form) = form.as_used_in(instr, wave.target()) else {
        return Err(Unsupported::new(format!("{} with an unknown operand list", form.base())));
    };
    let first = Operands { instr, form, row: form.row, second: false };
    let outcome = compute(wave, first)?;
    // Both halves of a dual instruction read before either writes.
    if let Some(row) = form.second_row {
        let second = Operands { row, second: true, ..first };
        let outcome = compute(wave, second)?;
        result::write(wave, second, outcome)?;
    }
    result::write(wave, first, outcome)
}

/// What an operation gave, before it is placed in a register.
#[derive(Clone, Copy)]
struct Outcome<'d> {
    value: Val<'d>,
    second: Option<Val<'d>>,
    /// The lanes that DPP lets write, if it can stop any.
    enabled: Option<Val<'d>>,
}

fn compute<'d>(wave: &mut Wave<'d>, operands: Operands) -> Result<Outcome<'d>> {
    let (args, enabled) = sources(wave, operands)?;
    let (row, sources) = (operands.row, [args.a, args.b, args.c]);
    let selects = row.is(Traits::FLAG_IN) && row.second.is_none() && args.flag.known().is_none();
    wave.selectors.extend(selects.then_some(args.flag));
    if matches!(row.shape, Shape::Packed) && !row.is(Traits::WHOLE) && !row.is(Traits::MIX) {
        let bits = args.a.width() / 2;
        let [low, high] = [0, bits].map(|start| {
            let [a, b, c] = [0, 1, 2].map(|index| sources[index.min(row.srcs.len() - 1)].extract(start, bits));
            mode::apply(wave, &Args { a, b, c, ..args }, operands)
        });
        return Ok(Outcome { value: high.concat(low), second: None, enabled });
    }
    let value = mode::apply(wave, &args, operands);
    Ok(Outcome { value, second: row.second.map(|second| second(&args, value)), enabled })
}

/// What the operation gets, and the lanes that DPP lets write.
fn sources<'d>(wave: &mut Wave<'d>, operands: Operands) -> Result<(Args<'d>, Option<Val<'d>>)> {
    let row = operands.row;
    let mut args = controls(wave, operands)?;
    let mut sources = [args.a; 3];
    let mut enabled = None;
    for (index, source) in (0..).zip(&mut sources).take(row.srcs.len()) {
        let mut bits = source::read(wave, operands, index)?;
        if index == 0 && (operands.has(Role::DppCtrl) || operands.has(Role::Dpp8)) {
            (bits, enabled) = dpp::fetch(wave, operands, bits)?;
        }
        *source = source::modify(&args, operands, index, bits)?;
    }
    if row.is(Traits::REVERSED) {
        sources.swap(0, 1);
    }
    if row.is(Traits::WRITES_EXEC) && !row.is(Traits::VECTOR) {
        sources[1] = wave.read_scalar(&Operand::Reg(register(exec_of(sources[0]))), sources[0].width())?;
    }
    [args.a, args.b, args.c] = sources;

    Ok((args, enabled))
}

/// Everything that the operation gets but its sources.
fn controls<'d>(wave: &mut Wave<'d>, operands: Operands) -> Result<Args<'d>> {
    let (row, target, exec) = (operands.row, wave.target(), wave.exec());
    let is_float = row.dst.iter().chain(&row.srcs).any(|ty| ty.is_float());
    let old = match operands.get(Role::Old) {
        Some((_, old)) if row.is(Traits::IGNORES_EXEC) => wave.read_all_lanes(old, 32)?,
        Some((slot, old)) if operands.has(Role::Placeholder) && row.is(Traits::CROSS_LANE) => {
            wave.read(old, slot.ty.bits())?
        }
        _ if row.is(Traits::READS_DST) => {
            let dst = operands.register(Role::Dst)?;
            wave.read(&Operand::Reg(RegOperand { flags: RegFlags::empty(), ..*dst }), wave.bits(dst)?)?
        }
        _ => exec,
    };
    let swap_controls = operands.field(Role::FetchInactive) & 1 | operands.field(Role::BoundCtrl) << 1;
    Ok(Args {
        a: exec,
        b: exec,
        c: exec,
        old,
        flag: if row.is(Traits::FLAG_IN) { source::flag(wave, operands)? } else { exec },
        exec,
        // Before gfx8 the clamp bit is for floats only.
        clamp: operands.field(Role::Clamp) != 0 && (is_float || target.has(waveproof_isa::target::Feature::GFX8)),
        control: if operands.has(Role::SecondDst) { swap_controls } else { operands.field(Role::Control) } as u8 as u64,
        mods: [0, 1, 2].map(|index| operands.mods(index)),
        flags: operands.instr.flags | wave.implied_flags,
        mode: is_float.then(|| mode::nearest(wave)),
        target,
        row,
    })
}

fn register(reg: PhysReg) -> RegOperand {
    RegOperand::new(reg, RegFlags::empty())
}

/// The part of exec that a scalar operation on `value` uses, whatever the wave's size.
fn exec_of(value: Val<'_>) -> PhysReg {
    if value.width() == 32 { PhysReg::EXEC_LO } else { PhysReg::EXEC }
}
