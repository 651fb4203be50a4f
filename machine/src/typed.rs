//! Typed-buffer accesses. A component is an unknown function of its own bytes and its number format.

use waveproof_isa::decode::{Effects, MemoryOp, MemoryOperands};
use waveproof_isa::target::{Generation, Target};
use waveproof_isa::value::Val;
use waveproof_mir::Instr;

use crate::run::Machine;
use crate::{Pieces, Result};

/// A format whose components are all of one size.
struct Format {
    components: u32,
    bytes: u32,
    /// As gfx9 numbers them: unorm, snorm, uscaled, sscaled, uint, sint, and 7 for float.
    number: i64,
}

const INTEGERS: [i64; 2] = [4, 5];
const FLOAT: i64 = 7;

impl Format {
    fn decode(format: i64, target: &Target) -> Option<Format> {
        // The first format of each data layout, with its components and their bytes.
        let layouts: [(i64, u32, u32); 10] = match target.generation() {
            Generation::Gfx10 => [
                (1, 1, 1),
                (7, 1, 2),
                (14, 2, 1),
                (20, 1, 4),
                (23, 2, 2),
                (56, 4, 1),
                (62, 2, 4),
                (65, 4, 2),
                (72, 3, 4),
                (75, 4, 4),
            ],
            Generation::Gfx11 | Generation::Gfx12 => [
                (1, 1, 1),
                (7, 1, 2),
                (14, 2, 1),
                (20, 1, 4),
                (23, 2, 2),
                (42, 4, 1),
                (48, 2, 4),
                (51, 4, 2),
                (58, 3, 4),
                (61, 4, 4),
            ],
            _ => {
                let layouts = [
                    (1, 1, 1),
                    (2, 1, 2),
                    (3, 2, 1),
                    (4, 1, 4),
                    (5, 2, 2),
                    (10, 4, 1),
                    (11, 2, 4),
                    (12, 4, 2),
                    (13, 3, 4),
                    (14, 4, 4),
                ];
                let (_, components, bytes) = layouts.into_iter().find(|(data, ..)| *data == format & 15)?;
                return Some(Format { components, bytes, number: format >> 4 });
            }
        };
        layouts.into_iter().find_map(|(first, components, bytes)| {
            let numbers: &[i64] = match bytes {
                1 => &[0, 1, 2, 3, 4, 5],
                2 => &[0, 1, 2, 3, 4, 5, FLOAT],
                _ => &[4, 5, FLOAT],
            };
            Some(Format { components, bytes, number: *numbers.get(usize::try_from(format - first).ok()?)? })
        })
    }
}

impl<'d> Machine<'_, 'd> {
    pub(crate) fn typed(
        &mut self,
        instr: &'d Instr,
        op: MemoryOp,
        operands: &MemoryOperands<'_>,
        components: u32,
        data: &[Val<'d>],
    ) -> Result<()> {
        let format = Format::decode(operands.format, self.wave.target).filter(|format| format.components == components);
        let Some(Format { bytes, number, .. }) = format.filter(|_| !op.writes() || data.len() == components as usize)
        else {
            return self.opaque(instr, if op.writes() { Effects::LaneMemory } else { Effects::ReadsMemory });
        };
        let accesses = self.accesses(instr, op, operands, components * bytes, bytes)?;
        let is_unconverted = self.settings.is_replay && bytes == 4 && INTEGERS.contains(&number);
        let converted = |name, width| {
            move |&value: &Val<'d>| match is_unconverted {
                true => value,
                false => Val::uninterpreted(name, width, &[value, value.sized(8, number as u64)]),
            }
        };
        match operands.result {
            None => self
                .store_all(accesses, &data.iter().map(converted("to a buffer format", bytes * 8)).collect::<Pieces>()),
            Some(result) => {
                let pieces: Pieces =
                    self.load_all(accesses, false)?.iter().map(converted("from a buffer format", 32)).collect();
                self.wave.write_pieces(result, &pieces, Some(self.wave.active()))
            }
        }
    }
}
