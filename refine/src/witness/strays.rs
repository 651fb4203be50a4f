//! Finds an access of a concrete run of the output that goes wrong, whatever values it moves.

use std::collections::BTreeSet;

use waveproof_isa::alias::{Base, Claim};
use waveproof_isa::concrete::{Bits, Location};
use waveproof_isa::decode::Kind;
use waveproof_isa::value::{Domain, Id, Space};
use waveproof_machine::{Access, Fault};

use super::compare::{Contradiction, Sides, Traced, contradiction, in_lane};
use super::{admissible, show};
use crate::{Side, accesses};

/// The smallest that memory is mapped in.
const PAGE: u64 = 4096;

impl Sides<'_, '_, '_> {
    pub(super) fn scratch_base(&self) -> Option<Contradiction> {
        let (before, after) = (self.before.values, self.after.values);
        self.after.run.scratch_bases.iter().filter(|(_, lanes, _)| lanes.known() != Some(0)).find_map(|(_, _, base)| {
            let right = accesses::scratch_bases(self.pair, self.before.layout, self.before.run, base.len());
            let differs = |right: &waveproof_machine::Pieces| {
                right.iter().zip(base).any(|(a, b)| before.at(a.id(), 0).contradicted_by(after.at(b.id(), 0)) != 0)
            };
            let first = right.first().filter(|_| right.iter().all(differs))?;
            let values = (
                show::value(before, first.iter().map(|piece| piece.id()), 0),
                show::value(after, base.iter().map(|piece| piece.id()), 0),
            );
            Some(contradiction("memory differs", "the base of scratch memory", values.0, values.1))
        })
    }

    /// Whether a scalar load of the output promises no alignment, and is misaligned only by low bits that the hardware drops
    /// on the way to the input's address. The interpreter keeps those bits, so what it loads shows nothing.
    pub(super) fn drops_low_bits(&self) -> bool {
        let is_scalar_dword = |access: &&Access<'_>| {
            access.bytes == 4 && matches!(Kind::of(access.instr.opcode), Kind::Memory(op) if op.is_scalar())
        };
        let start = |side: &Traced<'_, '_>, access: &Access<'_>| side.bytes(access).next().map(|(_, at)| at.address);
        let is_given = |address: u64| {
            self.before.run.accesses.iter().filter(is_scalar_dword).any(|it| start(self.before, it) == Some(address))
        };
        self.after.run.accesses.iter().filter(is_scalar_dword).any(|access| {
            self.pair.programs[1].claims(access.instr).iter().all(|claim| claim.alignment == 1)
                && start(self.after, access).is_some_and(|address| address % 4 != 0 && is_given(address & !3))
        })
    }

    /// An access that the hardware gets wrong, or a load from where the input does not go, which may not be mapped.
    pub(super) fn stray_access(&self) -> Option<Contradiction> {
        let (input, values) = (&self.before.run.accesses, self.after.values);
        let is_exact = |access: &Access| {
            (0..values.wave_size()).all(|lane| {
                self.before.values.at(access.address.id(), lane).is_exact()
                    || self.before.values.at(access.lanes.id(), lane) == Bits::exact(0)
            })
        };
        input.iter().all(is_exact).then_some(())?;
        let is_in_range = |access: &Access| {
            self.before.bytes(access).all(|(_, location)| location.space == Space::Global || location.address < 1 << 16)
        };
        // A load that stays within the aligned block of one that is made cannot reach another page.
        let block = |location: Location| Location { address: location.address & !63, ..location };
        let mut touched: BTreeSet<Location> =
            input.iter().flat_map(|access| self.before.bytes(access)).map(|(_, location)| block(location)).collect();
        for access in input.iter().filter(|access| access.start == 0) {
            let rest = access.claims.iter().map(|claim| claim.alignment.clamp(1, PAGE) - 1).min().filter(|it| *it > 63);
            let last =
                |rest| self.before.bytes(access).map(move |(_, at)| Location { address: at.address | rest, ..at });
            touched.extend(rest.into_iter().flat_map(last).map(block));
        }
        // Nor can one between two that are at most a page apart.
        let is_mapped = |at: Location| {
            let around = touched.range(..=at).next_back().zip(touched.range(at..).next());
            around.is_some_and(|(low, high)| low.space == high.space && high.address.wrapping_sub(low.address) <= PAGE)
        };
        // The output may make a dereferenceable load where the input does not. A scalar one has only the one address.
        let is_made = |instr| input.iter().any(|access| std::ptr::eq(access.instr, instr));
        let facts =
            self.pair.programs[0].module.and_then(|module| module.facts(&self.pair.function(Side::Before).name));
        let is_attributed = facts.is_some_and(|facts| facts.arguments.iter().any(|it| it.is_dereferenceable));
        let may_be_mapped = |claim: &Claim| {
            claim.is_dereferenceable
                || claim.is_derived_from_variable()
                || matches!(claim.base, Base::Value(name) if is_attributed || name.contains('@'))
        };
        let has_safe = self.pair.function(Side::Before).instrs().any(|instr| {
            self.pair.programs[0].claims(instr).iter().any(may_be_mapped)
                && !(matches!(Kind::of(instr.opcode), Kind::Memory(op) if op.is_scalar()) && is_made(instr))
        });
        admissible::keeps_alignments(self.before).then_some(())?;
        self.after.run.accesses.iter().find_map(|access| {
            let is_sure = |condition: Id, lane| {
                values.at(condition, lane) == Bits::exact(1) && values.at(access.lanes.id(), lane) == Bits::exact(1)
            };
            let fault = access.faults.iter().find_map(|(fault, holds)| {
                Some((*fault, (0..values.wave_size()).find(|&lane| is_sure(holds.id(), lane))?))
            });
            // The runtime aligns its own tables.
            let fault = fault.filter(|_| !accesses::sets_up_scratch(self.after.layout, access));
            if let Some((fault, lane)) = fault.filter(|_| input.iter().all(is_in_range)) {
                let what = match fault {
                    Fault::Misaligned => "misaligned",
                    Fault::NegativeBase => "out of range, as its base is negative",
                    Fault::BeyondLimit => "beyond the limit in M0",
                    Fault::Offset => "not reached with this offset",
                    Fault::Stale => "not seen by the scalar cache",
                };
                return Some(in_lane(
                    contradiction(
                        "an access goes wrong",
                        format!("the address of {}", access.instr.opcode),
                        "valid",
                        what,
                    ),
                    lane,
                ));
            }
            // Helper lanes have addresses of their own, which are as good as the others'.
            let may_be_safe = self.pair.is_generic()
                || has_safe
                || self.pair.programs[0].needs_helpers()
                || accesses::sets_up_scratch(self.after.layout, access);
            let is_stray = |(lane, location): &(u32, Location)| {
                is_sure(access.lanes.id(), *lane)
                    && values.at(access.address.id(), *lane).is_exact()
                    && !is_mapped(block(*location))
            };
            let (lane, location) = self
                .after
                .bytes(access)
                .find(is_stray)
                .filter(|_| !may_be_safe && !access.writes && accesses::can_trap(access))?;
            Some(in_lane(
                contradiction(
                    "an access goes wrong",
                    show::location(location),
                    "not accessed",
                    "loaded, and perhaps not mapped",
                ),
                lane,
            ))
        })
    }
}
