//! Which places a loop changes, and whether each holds a number, a vector or a lane mask.

use waveproof_isa::decode::{Footprint, Part, Storage, is_terminator};
use waveproof_isa::value::{Domain, Op};
use waveproof_machine::{Cell, Cells, Holder, Lanes, join};
use waveproof_mir::{Instr, Reg, RegFile, Span, VReg};
use waveproof_refine::induction::{Invariant, Location, Word};
use waveproof_refine::{Side, has_unlisted_results};

use super::{Round, Turn};

impl<'d> Round<'_, 'd> {
    /// The places that `old` lists, and those that have changed since.
    pub(super) fn locations(&self, old: &Invariant, turn: &Turn<'_, 'd>) -> Vec<Location> {
        let domain: &dyn Domain = self.graph;
        let listed =
            Vec::from_iter(old.carries.iter().filter(|carry| carry.side == turn.side).map(|carry| carry.location));
        let (mut found, mut words) = (Vec::new(), Vec::new());
        for location in listed {
            match location {
                Location::Scalar(word) => words.push(word),
                _ => found.push(location),
            }
        }
        for (cell, lanes) in turn.at_end.changed_since(turn.at_head) {
            if matches!(cell.holder, Holder::Epoch(_))
                || (cell.holder == Holder::File(RegFile::Exec) && u32::from(cell.dword) * 32 < domain.wave_size())
            {
                continue;
            }
            match (lanes, self.spilled_lanes(cell, turn)) {
                (Lanes::One, _) => words.push(Word { cell, lane: None }),
                (Lanes::Each, Some(spilled)) => words.extend(spilled),
                (Lanes::Each, None) => found.push(Location::Vector(cell, true)),
            }
        }
        let is_vector = |word: &Word| found.contains(&Location::Vector(word.cell, true));
        words.retain(|word| !is_vector(word) && !found.iter().any(|location| location.words().any(|own| own == *word)));
        words.sort_unstable();
        words.dedup();
        let mut taken = None;
        for word in words {
            if taken == Some(word) {
                continue;
            }
            let high = (domain.wave_size() == 64).then(|| match word.lane {
                None => Word { cell: Cell { dword: word.cell.dword + 1, ..word.cell }, lane: None },
                Some(lane) => Word { lane: Some((lane + 1) % 64), ..word },
            });
            let is_uniform = |word: Word| {
                [turn.on_entry, turn.at_end].iter().all(|cells| domain.is_uniform(word.read(domain, cells).id()))
            };
            let is_mask = |cells: &Cells| {
                let whole = || {
                    join(&Vec::from_iter([Some(word), high].into_iter().flatten().map(|word| word.read(domain, cells))))
                        .id()
                };
                let low = word.read(domain, cells).id();
                let could_be = {
                    let terms = self.graph.terms();
                    terms.width(low) == 32 && terms.op(low).is_some_and(|(op, _)| op != Op::Add)
                };
                could_be && {
                    let whole = whole();
                    self.graph.terms().args_of(Op::Ballot, whole).is_some()
                }
            };
            let is_free =
                |high: Word| is_uniform(high) && found.iter().all(|location| location.words().all(|own| own != high));
            let location = match is_uniform(word) {
                false => Location::Vector(word.cell, false),
                true if is_mask(turn.at_end) && high.is_none_or(is_free) => Location::Mask(word, high),
                true => Location::Scalar(word),
            };
            taken = high.filter(|_| matches!(location, Location::Mask(..)));
            found.push(location);
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    /// The lanes of `cell` that the loop changes, if it changes just lanes that SGPRs are spilled to.
    fn spilled_lanes(&self, cell: Cell, turn: &Turn<'_, 'd>) -> Option<Vec<Word>> {
        let domain: &dyn Domain = self.graph;
        let names_it = |instr: &&Instr| {
            instr.regs().next().is_some_and(|def| match def.reg {
                Reg::Phys(reg) => Cell::of(reg) == cell,
                Reg::Virt(reg) => Holder::Virtual(self.number(turn.side, reg)) == cell.holder,
                _ => false,
            })
        };
        let spills = self.spills[turn.side as usize].iter().copied().filter(names_it);
        let lanes =
            spills.map(|instr| u8::try_from(instr.operands.get(2)?.as_imm()?).ok()).collect::<Option<Vec<u8>>>()?;
        let words = lanes.into_iter().map(|lane| Word { cell, lane: Some(lane) });
        let changed = Vec::from_iter(
            words.filter(|word| word.read(domain, turn.at_end).id() != word.read(domain, turn.at_head).id()),
        );
        (!changed.is_empty()).then_some(changed)
    }

    fn number(&self, side: Side, reg: VReg) -> VReg {
        self.numbers.get(&reg).copied().filter(|_| side == Side::Before).unwrap_or(reg)
    }

    /// Whether `location` is scalar, and each iteration writes it before anything reads it.
    pub(super) fn is_scratch(&self, turn: &Turn<'_, 'd>, location: Location) -> bool {
        let is_dead = |word: Word| {
            word.lane.is_none()
                && [true, false].iter().all(|&is_active| !self.is_live(turn, Location::Scalar(word), is_active))
        };
        !matches!(location, Location::Vector(..)) && location.words().all(is_dead)
    }

    /// Whether what `location` holds at the head may be read, by the lanes that are there or by those that have left.
    pub(super) fn is_live(&self, turn: &Turn<'_, 'd>, location: Location, is_active: bool) -> bool {
        let program = &self.pair.programs[turn.side as usize];
        let cell = location.words().next().expect("a location has a word").cell;
        let original = |reg| self.originals.get(&reg).copied().filter(|_| turn.side == Side::Before).unwrap_or(reg);
        let storage = match cell.holder {
            Holder::File(RegFile::Sgpr | RegFile::Vgpr) if has_unlisted_results(program.function) => return true,
            Holder::File(file) => Storage::File(file),
            Holder::Virtual(reg) => Storage::Virtual(original(reg)),
            Holder::Incoming(reg) => {
                let defines =
                    |instr: &Instr| instr.regs().next().is_some_and(|def| def.reg == Reg::Virt(original(reg)));
                return is_active && program.function.blocks[turn.head].instrs.iter().any(defines);
            }
            _ => return true,
        };
        let part = Part { storage, span: Span { start: cell.dword * 2, len: 2 } };
        if is_active && self.cuts_late {
            let mut terminators = program.function.blocks[turn.head].instrs.iter().filter(|instr| is_terminator(instr));
            return program.liveness.live_out[turn.head].meets(part)
                || terminators.any(|instr| Footprint::listed(instr, program.function).reads(part));
        }
        let is_live_in = |block: usize| program.liveness.live_in[block].meets(part);
        let blocks = &self.loops[turn.side as usize][&turn.head].blocks;
        let mut exits =
            blocks.iter().flat_map(|&block| &program.graph.successors[block]).filter(|next| !blocks.contains(next));
        if is_active { is_live_in(turn.head) } else { exits.any(|&exit| is_live_in(exit)) }
    }
}
