//! Fences and barriers do nothing but order what stands around them. One that orders nothing may come or go.

use waveproof_isa::abi;
use waveproof_isa::decode::{Effects, Exit, Fence, Kind, Named};
use waveproof_machine::{Event, EventKind, Run, Stream};
use waveproof_mir::Instr;

use super::compare::Sides;
use crate::Side;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Fence,
    /// It holds back only the compiler, and emits no code.
    WaveBarrier,
    Barrier,
    /// A signal or a wait.
    HalfBarrier,
}

impl Order {
    fn of<'d>(event: &Event<'d>) -> Option<(Order, &'d Instr)> {
        let instr = event.instr?;
        let order = match Kind::of(instr.opcode) {
            Kind::Other(Effects::Fence) => Order::Fence,
            _ if instr.opcode == "WAVE_BARRIER" => Order::WaveBarrier,
            _ if Named::Barrier.is(instr) => Order::Barrier,
            _ => (Named::BarrierSignal.is(instr) || Named::BarrierWait.is(instr)).then_some(Order::HalfBarrier)?,
        };
        Some((order, instr))
    }
}

fn count(run: &Run<'_>, order: Order) -> usize {
    run.events.iter().filter_map(Order::of).filter(|(own, _)| *own == order).count()
}

impl<'a, 'b> Sides<'_, 'a, 'b> {
    /// Whether `target` may be one that the output has added, or `source` one that orders nothing and was dropped.
    pub(super) fn may_be_redundant(&self, source: &Event<'a>, target: &Event<'b>) -> bool {
        let gain = |order| count(self.after.run, order).cmp(&count(self.before.run, order));
        // A new barrier makes the wave wait for others that may never come.
        Order::of(target)
            .is_some_and(|(order, _)| matches!(order, Order::Fence | Order::WaveBarrier) && gain(order).is_gt())
            || Order::of(source).is_some_and(|(order, own)| {
                let is_kept = target.instr.is_some_and(|it| (it.opcode, &it.operands) == (own.opcode, &own.operands));
                gain(order).is_lt() && !is_kept && self.orders_nothing(source)
            })
    }

    /// Whether nothing stands on one side of `own`, or another in its row orders as much.
    fn orders_nothing(&self, own: &Event<'a>) -> bool {
        let (run, Some((order, instr))) = (self.before.run, Order::of(own)) else { return false };
        let events = Vec::from_iter(run.events.iter().filter(|event| event.stream == Stream::Main));
        let at = events.partition_point(|event| std::ptr::from_ref(*event) < own);
        let is_in_row = |event: &&&Event| event.accesses == own.accesses && Order::of(event).is_some();
        let start = at - events[..at].iter().rev().take_while(is_in_row).count();
        let end = at + events[at..].iter().take_while(is_in_row).count();
        // Only a neighbour counts, since a barrier between two fences gives each its own work.
        let covers = |other: &&Event<'a>| match Order::of(other).filter(|_| !std::ptr::eq(*other, own)) {
            Some((Order::Fence, other)) => Fence::of(other).zip(Fence::of(instr)).is_some_and(|(a, b)| a.may_cover(b)),
            Some((other, _)) => (order == other && order != Order::HalfBarrier) || order == Order::WaveBarrier,
            None => false,
        };
        let is_covered = events[start.max(at.saturating_sub(1))..end.min(at + 2)].iter().any(covers);
        let [is_first, is_last] = [0, run.accesses.len()].map(|accesses| own.accesses == accesses);
        let starts_wave = start == 0 && abi::is_entry(self.pair.function(Side::Before));
        let ends_wave = matches!(events[end..], [last] if matches!(last.kind, EventKind::Exit { exit: Some(Exit::EndProgram), .. }));
        let is_alone = order == Order::WaveBarrier;
        is_covered || (is_first && (is_alone || starts_wave)) || (is_last && (is_alone || ends_wave))
    }
}
