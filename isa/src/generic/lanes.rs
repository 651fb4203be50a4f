//! Intrinsics that read other lanes. Those that move data take any type, a dword at a time.

use super::row::Width::{F, Narrow, T};
use super::row::{BIT, Call, Row, Step, each, whole};
use super::target::run;
use super::{Element, Int, Liberty, Value, When, float, integer};
use crate::ops::{self, Args};
use crate::table::SrcMods;
use crate::value::Val;

type Results<'d> = Option<Vec<Value<'d>>>;

/// The result of `permute` on each dword of operand `data`, and of operand `old`. Poison moves as the data does. The
/// other operands say where it goes.
fn moving<'d>(
    x: &mut Call<'_, '_, 'd>,
    [data, old]: [usize; 2],
    permute: impl Fn(&Call<'_, '_, 'd>, Val<'d>, Val<'d>, &[Val<'d>]) -> Option<Val<'d>>,
) -> Results<'d> {
    let controls = || x.operands.iter().enumerate().filter(|(index, _)| ![data, old].contains(index)).map(|c| c.1);
    let words: Vec<_> = controls().map(|c| (c.ty.bits() == 32).then(|| c.dwords()[0])).collect::<Option<_>>()?;
    let lost = controls().fold(When::default(), |any, control| any.or(control.poison()));
    let (data, old) = (x.operands.get(data)?, x.operands.get(old).filter(|old| old.ty == x.operands[data].ty)?);
    let (mut moved, active) = (Vec::new(), x.context.exec.mask_bit());
    for (source, old) in data.dwords().into_iter().zip(old.dwords()) {
        let source = match x.liberty(Liberty::InactiveLane) {
            Some(taken) => (taken & !active).select(x.undefined_bits(source.width()).low(), source),
            None => source,
        };
        moved.push(permute(x, source.zext(32), old.zext(32), &words)?.trunc(source.width()));
    }
    let mut result = Value::from_dwords(data.ty, &moved)?;
    for (element, (data, old)) in result.elements.iter_mut().zip(data.elements.iter().zip(&old.elements)) {
        element.poison = lost;
        if data.poison.0.or(old.poison.0).is_some() {
            let [data, old] = [data, old].map(|from| from.poison.0.unwrap_or(active.lit(0)).zext(32));
            element.poison = lost.or_if(permute(x, data, old, &words)?.bit(0));
        }
    }
    Some(vec![result])
}

/// By the row's machine instruction. The immediates are fetch-inactive and bound control.
fn like_machine<'d>(x: &mut Call<'_, '_, 'd>, data_and_old: [usize; 2]) -> Results<'d> {
    moving(x, data_and_old, |x, data, old, controls| {
        let args = x.machine_args(x.row.machine, &[&[data], controls].concat())?;
        let is_set = |index| x.immediate(index).is_some_and(|bit| bit != 0);
        let mods = [0, 1, 2].map(|index| if is_set(index) { SrcMods::OP_SEL } else { SrcMods::empty() });
        Some(run(&Args { old, mods, ..args }))
    })
}

/// The same, where the operands at `scalars` have to be uniform. A lane that differs from the first gets poison.
fn with_scalars<'d>(x: &mut Call<'_, '_, 'd>, data_and_old: [usize; 2], scalars: &[usize]) -> Results<'d> {
    let (exec, mut operands) = (x.context.exec, x.operands.to_vec());
    for &index in scalars {
        let (operand, own) = (operands.get(index)?, operands.get(index)?.dwords());
        let first = Vec::from_iter(own.iter().map(|dword| dword.at_lane(exec.first_lane())));
        let differs = own.iter().zip(&first).map(|(own, first)| own.ne(*first)).reduce(|a, b| a | b)?;
        let lost = operand.poison().or_if(differs);
        let mut scalar = Value::from_dwords(operand.ty, &first)?;
        scalar.elements.iter_mut().for_each(|element| element.poison = lost);
        operands[index] = scalar;
    }
    let Call { row, instr, results, undefined, .. } = *x;
    let call = &mut Call { row, instr, operands: &operands, results, undefined, context: &mut *x.context };
    like_machine(call, data_and_old)
}

fn dpp<'d>(x: &Call<'_, '_, 'd>, data: Val<'d>, old: Val<'d>, _: &[Val<'d>]) -> Option<Val<'d>> {
    let [control, row_mask, bank_mask, bound] = [x.immediate(0)?, x.immediate(1)?, x.immediate(2)?, x.immediate(3)?];
    let dpp = ops::Dpp { control: control as u64, row_mask, bank_mask, bound_control: bound != 0 };
    let (fetched, enabled) = dpp.fetch(x.context.exec.mask_bit(), data)?;
    Some(enabled.map_or(fetched, |enabled| enabled.select(fetched, old)))
}

/// A lane that does not write has no defined value. The usual code leaves it its own.
fn dpp_without_old<'d>(x: &mut Call<'_, '_, 'd>) -> Results<'d> {
    let [data] = x.operands else { return None };
    let old = match x.liberty(Liberty::InactiveLane) {
        Some(taken) => {
            let any = Value::from_parts(data.ty, &[Element::new(x.undefined_bits(data.ty.bits()), When::default())], 0);
            Value::select(taken, &any?, data)?
        }
        None => data.clone(),
    };
    let Call { row, instr, results, undefined, .. } = *x;
    let operands = &[old, data.clone()];
    moving(&mut Call { row, instr, operands, results, undefined, context: &mut *x.context }, [1, 0], dpp)
}

fn ballot<'d>(x: &mut Step<'_, '_, 'd>, holds: Val<'d>) -> Int<'d> {
    let active = x.call.context.exec.mask_bit();
    x.poison = When(x.poison.0.map(|poison| (poison & active).any()));
    (holds & active).ballot().resize(x.width()).into()
}

fn compare_integers<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let predicate =
        x.call.immediate(0).and_then(|n| integer::PREDICATES.get(usize::try_from(n).ok()?.checked_sub(32)?));
    match predicate.and_then(|predicate| integer::holds(predicate, x.a(), x.b())) {
        Some(holds) => ballot(x, holds),
        None => x.refuse(),
    }
}

fn compare_floats<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let Some(predicate @ 0..16) = x.call.immediate(0) else { return x.refuse() };
    let holds = float::holds(x, predicate as usize);
    ballot(x, holds)
}

/// A mask that is not the same in all active lanes is undefined behaviour.
fn inverse_ballot<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let (own, exec) = (x.a().low(), x.call.context.exec);
    let mask = own.at_lane(exec.first_lane());
    x.call.undefined = x.call.undefined.or_if(own.ne(mask));
    if mask.width() == exec.width() { mask.mask_bit().into() } else { x.refuse() }
}

pub(super) fn rows() -> Vec<Row> {
    vec![
        whole("amdgcn.readfirstlane", |x| like_machine(x, [0, 0])).like("V_READFIRSTLANE_B32"),
        whole("G_AMDGPU_READANYLANE", |x| like_machine(x, [0, 0])).like("V_READFIRSTLANE_B32"),
        whole("amdgcn.readlane", |x| with_scalars(x, [0, 0], &[1])).like("V_READLANE_B32"),
        whole("amdgcn.writelane", |x| with_scalars(x, [0, 2], &[0, 1])).like("V_WRITELANE_B32"),
        whole("amdgcn.permlane16", |x| with_scalars(x, [1, 0], &[2, 3])).like("V_PERMLANE16_B32_e64"),
        whole("amdgcn.permlanex16", |x| with_scalars(x, [1, 0], &[2, 3])).like("V_PERMLANEX16_B32_e64"),
        whole("amdgcn.permlane16.var", |x| like_machine(x, [1, 0])).like("V_PERMLANE16_VAR_B32_e64"),
        whole("amdgcn.permlanex16.var", |x| like_machine(x, [1, 0])).like("V_PERMLANEX16_VAR_B32_e64"),
        whole("amdgcn.permlane64", |x| (x.context.exec.width() == 64).then(|| like_machine(x, [0, 0]))?)
            .like("V_PERMLANE64_B32"),
        whole("amdgcn.update.dpp", |x| moving(x, [1, 0], dpp)),
        whole("amdgcn.mov.dpp", dpp_without_old),
        whole("amdgcn.mov.dpp8", |x| {
            moving(x, [0, 0], |x, data, _, _| {
                Some(ops::within_eight(x.immediate(0)? as u64, Some(x.context.exec.mask_bit()), data))
            })
        }),
        each("amdgcn.ballot", &[Narrow, BIT], |x| ballot(x, x.a().low())),
        each("amdgcn.icmp", &[Narrow, T, T], compare_integers),
        each("amdgcn.fcmp", &[Narrow, F, F], compare_floats),
        each("amdgcn.inverse.ballot", &[BIT, Narrow], inverse_ballot),
    ]
}
