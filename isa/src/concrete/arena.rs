//! Holds the lanes of each value of a run, and applies an operation to all of them at once.

use super::bits::{self, Bits};
use super::state::Variable;
use crate::value::{FloatOp, Id, Op, ones};

/// About 200 MB.
const MAX_LANE_VALUES: usize = 8 << 20;

/// Where a value's lanes are. The last that is stored stands for all behind it, so a uniform value has one.
#[derive(Clone, Copy)]
struct Stored {
    start: u32,
    lanes: u8,
    width: u8,
}

#[derive(Default)]
pub(super) struct Arena {
    values: Vec<Stored>,
    bits: Vec<Bits>,
    /// The variables that have been read, with their widths.
    pub read: Vec<(Variable, u32)>,
    /// [`Arena::spreading_poison`] has made some.
    pub has_poison: bool,
}

impl Arena {
    pub fn is_full(&self) -> bool {
        self.bits.len() > MAX_LANE_VALUES
    }

    pub fn lanes(&self, value: Id) -> &[Bits] {
        let stored = self.values[value.0 as usize];
        &self.bits[stored.start as usize..][..stored.lanes.into()]
    }

    pub fn at(&self, value: Id, lane: u32) -> Bits {
        self.lane_of(self.values[value.0 as usize], lane)
    }

    #[inline(always)]
    fn lane_of(&self, stored: Stored, lane: u32) -> Bits {
        self.bits[(stored.start + lane.min(u32::from(stored.lanes) - 1)) as usize]
    }

    pub fn width(&self, value: Id) -> u32 {
        self.values[value.0 as usize].width.into()
    }

    pub fn uniform(&mut self, width: u32, bits: Bits) -> Id {
        self.push(width, 1, |_, _| bits)
    }

    #[inline(always)]
    pub fn push(&mut self, width: u32, lanes: u32, mut lane: impl FnMut(&Arena, u32) -> Bits) -> Id {
        let start = self.bits.len();
        for index in 0..lanes {
            let bits = lane(self, index);
            self.bits.push(bits);
        }
        self.close(width, start)
    }

    /// Makes a value of the lanes from `start` on.
    fn close(&mut self, width: u32, start: usize) -> Id {
        let repeats = self.bits[start..].windows(2).rev().take_while(|pair| pair[0] == pair[1]).count();
        self.bits.truncate(self.bits.len() - repeats);
        self.values.push(Stored { start: start as u32, lanes: (self.bits.len() - start) as u8, width: width as u8 });
        Id(self.values.len() as u32 - 1)
    }

    /// As [`Arena::lanewise`], but all that is computed from poison is poison, which is both free and opaque.
    pub fn spreading_poison(&mut self, op: Op, width: u32, args: &[Id]) -> Id {
        let plain = self.lanewise(op, width, args, false);
        let is_poison = |bits: &Bits| bits.free & bits.opaque != 0;
        let extends = || args.iter().any(|&arg| self.lanes(arg) == [Bits::exact(0)]);
        let (causes, is_cause): (_, fn(&Bits) -> bool) = match op {
            Op::Poison => (&args[..1], |broken| *broken != Bits::exact(0)),
            // The halves of a register stay apart, and so do the lanes of a mask.
            Op::Extract(_) => return plain,
            Op::Concat if !extends() => return plain,
            _ if width == 1 => return plain,
            Op::Ite => (&args[..1], is_poison),
            _ => (args, is_poison),
        };
        if !causes.iter().flat_map(|&cause| self.lanes(cause)).any(is_cause) {
            return plain;
        }
        self.has_poison = true;
        let lanes = args.iter().map(|&arg| self.lanes(arg).len() as u32).max().unwrap_or(1);
        self.push(width, lanes, |arena, lane| {
            let (bits, all) = (arena.at(plain, lane), ones(width));
            let is_hit = causes.iter().any(|&cause| is_cause(&arena.at(cause, lane)));
            if is_hit { Bits { free: all, opaque: all, ..bits } } else { bits }
        })
    }

    /// An operation that looks at one lane. With `doubts_payloads`, those of new NaNs count as not modelled.
    pub fn lanewise(&mut self, op: Op, width: u32, args: &[Id], doubts_payloads: bool) -> Id {
        let stored = |index: usize| args.get(index).map(|arg| self.values[arg.0 as usize]);
        let (a, b, c) = (stored(0).expect("it has an argument"), stored(1), stored(2));
        let lanes = [b, c].into_iter().flatten().fold(a.lanes, |most, other| most.max(other.lanes));
        // Each common operation gets a loop of its own, in which the compiler has settled every test of the operation.
        macro_rules! each_lane {
            ($op:expr) => {
                self.push(width, lanes.into(), |arena, lane| {
                    let at = |arg: Option<Stored>| arg.map_or(Bits::exact(0), |arg| arena.lane_of(arg, lane));
                    let result = bits::compute($op, width, a.width.into(), [arena.lane_of(a, lane), at(b), at(c)]);
                    let payload = if doubts_payloads { bits::payload($op, width, result.value) } else { 0 };
                    Bits { opaque: result.opaque | payload, ..result }
                })
            };
        }
        match op {
            Op::Extract(low) => each_lane!(Op::Extract(low)),
            Op::Concat => each_lane!(Op::Concat),
            Op::Ite => each_lane!(Op::Ite),
            Op::Not => each_lane!(Op::Not),
            Op::And => each_lane!(Op::And),
            Op::Or => each_lane!(Op::Or),
            Op::Xor => each_lane!(Op::Xor),
            Op::Add => each_lane!(Op::Add),
            Op::Eq => each_lane!(Op::Eq),
            Op::Ult => each_lane!(Op::Ult),
            Op::Float(FloatOp::Flush) => each_lane!(Op::Float(FloatOp::Flush)),
            _ => each_lane!(op),
        }
    }
}
