//! Concrete runs as text: inputs, each instruction's results, and what is observed.

use serde::Serialize;
use waveproof_isa::concrete::{Bits, Concrete, EntryState, Fill, Location, Variable};
use waveproof_isa::target::Target;
use waveproof_isa::value::{Domain, Id, Input, Space, ones};
use waveproof_machine::{self as machine, EventKind, Ignored, Label, Loops, Run, Settings, Written};
use waveproof_mir::{Function, Operand, PhysReg, Reg, RegOperand, SubReg};

use super::abridge::Ran;
use super::{LOOP_BOUND, Replay, Replayed};
use crate::{Counterexample, Duties, Layout, NamedValue, Pair, Setting, Side, TraceStep};

/// A longer run of one function is cut in the middle.
const MAX_STEPS: usize = 400;

/// A run of one function, as one lane sees it.
#[derive(Clone, Debug, Serialize)]
pub struct Execution {
    pub trace: Vec<TraceStep>,
    /// The implicit uses of `S_NOP` and of the exit, in order.
    pub observed: Vec<NamedValue>,
    /// False if a loop was cut short.
    pub finished: bool,
}

/// Runs `function` from `state` on the interpreter.
pub fn execute(
    function: &Function,
    target: &Target,
    state: &EntryState,
    lane: u32,
    loop_bound: Option<u32>,
) -> machine::Result<Execution> {
    let domain = Concrete::new(state, target.wave_size());
    let pair = Pair::new(function, function, Setting { target, module: None, duties: Duties::empty() })?;
    let layout = Layout::new(&pair, &domain, Default::default())?;
    let loops = Loops::Unroll(loop_bound.unwrap_or(LOOP_BOUND));
    let settings =
        Settings { trace: true, is_replay: true, ignored: Ignored::LIVENESS, ..pair.settings(Side::After, loops) };
    let run = machine::run(&pair.programs[1], &layout.starts[1], settings)?;
    let events = run.events.iter().filter(|event| matches!(event.kind, EventKind::Use | EventKind::Exit { .. }));
    let observed = events.flat_map(|event| &event.operands).filter_map(|operand| match operand.label {
        Label::Register(used) => Some(NamedValue {
            name: register(used.reg, used.sub),
            value: value(&domain, operand.pieces.iter().map(|piece| piece.id()), lane),
        }),
        _ => None,
    });
    let (observed, finished) = (observed.collect(), run.unfinished.known() == Some(0));
    Ok(Execution { trace: ran(function, &domain, &run, lane).ends(MAX_STEPS), observed, finished })
}

pub(super) fn register(reg: Reg, sub: Option<SubReg>) -> String {
    Operand::Reg(RegOperand { sub, ..RegOperand::new(reg, Default::default()) }).to_string()
}

pub(super) fn location(location: Location) -> String {
    let space = match location.space {
        Space::Global | Space::Flat => "global",
        Space::Local => "LDS",
        Space::Private => "scratch",
        Space::Region => "GDS",
    };
    format!("{space} byte at {:#x}", location.address)
}

/// Hexadecimal, with `?` for a digit that is not determined.
pub(super) fn bits(bits: Bits, width: u32) -> String {
    match bits {
        Bits { free, .. } if free == ones(width) => "undef".into(),
        Bits { opaque: 1.., .. } => "opaque".into(),
        Bits { value, .. } if width == 1 => value.to_string(),
        Bits { value, free, .. } => {
            let digit = |at: u32| {
                if free >> at & 15 != 0 { '?' } else { char::from_digit((value >> at & 15) as u32, 16).unwrap_or('?') }
            };
            "0x".chars().chain((0..width.div_ceil(4)).rev().map(|index| digit(4 * index))).collect()
        }
    }
}

/// A register's pieces, from the low end up.
pub(super) fn value(domain: &Concrete<'_>, pieces: impl Iterator<Item = Id>, lane: u32) -> String {
    let pieces: Vec<String> = pieces.map(|piece| bits(domain.at(piece, lane), domain.width(piece))).collect();
    if let [only] = &pieces[..] { only.clone() } else { format!("({})", pieces.join(", ")) }
}

fn result(function: &Function, domain: &Concrete<'_>, written: &Written<'_>, lane: u32) -> NamedValue {
    let class = |reg| waveproof_isa::class::RegClass::of(function.vregs.get(&reg)?.class);
    let is_part =
        matches!(written.reg, Reg::Virt(reg) if class(reg).is_some_and(|class| class.halves > written.span.len));
    let name = register(written.reg, is_part.then_some(SubReg(written.span)));
    let value = match written.pieces[..] {
        [low, high] if !written.is_vector => bits(domain.at(high.concat(low).id(), lane), 64),
        _ => value(domain, written.pieces.iter().map(|piece| piece.id()), lane),
    };
    NamedValue { name, value }
}

fn ran<'r, 'd>(function: &Function, domain: &Concrete<'_>, run: &'r Run<'d>, lane: u32) -> Ran<'r, 'd> {
    let results = |step: &machine::Step<'_>| {
        let mut results = Vec::from_iter(step.written.iter().map(|written| result(function, domain, written, lane)));
        results.dedup();
        results
    };
    Ran { steps: &run.trace, results: run.trace.iter().map(results).collect() }
}

impl Replay<'_> {
    pub(super) fn counterexample(&self, state: &EntryState, replayed: &Replayed<'_, '_>) -> Counterexample {
        let (pair, difference) = (self.pair, replayed.contradiction.difference.clone());
        let lane = difference.lane.or(difference.active_lanes.first().copied()).unwrap_or(0);
        let [before, after] = [Side::Before, Side::After].map(|side| {
            let traced = &replayed.sides[side as usize];
            ran(pair.function(side), traced.values, traced.run, lane)
        });
        Counterexample {
            wave_size: pair.target.wave_size(),
            inputs: self.inputs(state, replayed),
            before: before.against(&after),
            after: after.against(&before),
            difference,
        }
    }

    fn inputs(&self, state: &EntryState, replayed: &Replayed<'_, '_>) -> Vec<NamedValue> {
        let target = self.pair.target;
        let named = |name: String, value: u64| NamedValue { name, value: format!("{value:#x}") };
        let mut inputs = vec![named(
            register(target.exec().into(), None),
            state.get(Variable::Input(Input::Exec), target.wave_size(), 0),
        )];
        let anchors = replayed.sides[0].layout.anchors(self.pair);
        inputs.extend(
            anchors
                .iter()
                .map(|(operand, value)| named(operand.to_string(), replayed.sides[0].values.at(value.id(), 0).value)),
        );
        for (variable, lanes) in &state.values {
            let name = match *variable {
                Variable::Input(Input::Reg { file, dword }) => register(PhysReg::tuple(file, dword, 1).into(), None),
                Variable::Input(Input::Named { name, dword }) => format!("{name}, dword {dword}"),
                Variable::Fresh { event, result, .. } => {
                    format!("event {event}, def {}, dword {}", result / 32, result % 32)
                }
                Variable::Input(_) => continue,
            };
            let set = lanes.iter().enumerate().filter(|(_, value)| **value != 0);
            inputs.extend(set.map(|(lane, &value)| {
                named(if lanes.len() == 1 { name.clone() } else { format!("{name}[{lane}]") }, value)
            }));
        }
        if state.memory != Fill::Zero || !state.bytes.is_empty() {
            inputs.push(NamedValue { name: "memory".into(), value: "as the loads below show".into() });
        }
        if state.others.is_some() {
            inputs.push(NamedValue {
                name: "other waves and callees".into(),
                value: "overwrite all that they may".into(),
            });
        }
        inputs
    }
}
