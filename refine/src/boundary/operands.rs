//! Pairs the operands of two events.

use waveproof_isa::abi::{self, Convention, Stage};
use waveproof_isa::decode::{Exit, Footprint, Kind, Part};
use waveproof_isa::liveness::RegSet;
use waveproof_isa::target::Feature;
use waveproof_isa::value::Val;
use waveproof_machine::{EventKind, Label, Lanes, Observed, Shape, join};
use waveproof_mir::{Function, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand};

use super::{Boundary, Comparison, held, lanes_of};
use crate::{Duties, Outcome, Side, Verdict, layout};

impl<'a, 'b> Boundary<'_, 'a, 'b> {
    pub(super) fn compare(
        &self,
        before: &Observed<'a>,
        after: &Observed<'b>,
    ) -> Result<Comparison<'a, 'b>, &'static str> {
        let is_per_lane = before.shape != Shape::Scalar || after.shape != Shape::Scalar;
        let cut = self.pair.is_generic().then(|| cut_to(before, after)).flatten();
        let pieces =
            side_by_side(before, cut.as_ref().unwrap_or(after)).ok_or("an observed operand of another size")?;
        Ok(Comparison {
            label: before.label,
            lanes: is_per_lane.then_some(self.events.0.active),
            pieces,
            if_kept: None,
        })
    }

    /// At a call or a return, the other side finds a physical register by its name. All else goes by position.
    pub(super) fn operands(&self, objection: &mut Option<Outcome>) -> Result<Vec<Comparison<'a, 'b>>, &'static str> {
        let (before, after) = self.events;
        let is_named = match before.kind {
            EventKind::Exit { exit, .. } => exit.is_some_and(|exit| exit != Exit::EndProgram),
            kind => kind == EventKind::Call,
        };
        let (function, mut all) = (self.pair.function(Side::Before), Vec::new());
        for (index, source) in before.operands.iter().enumerate() {
            let fixed = match source.label {
                Label::Register(operand @ RegOperand { reg: Reg::Phys(reg), .. }) if is_named => {
                    (!operand.flags.contains(RegFlags::RENAMABLE)).then_some((reg, operand))
                }
                _ if self.is_unobserved(source) && self.pair.is_generic() && self.pair.stages[1] > Stage::Early => {
                    let pieces = self.layouts.0.at_entry(abi::RETURN_ADDRESS.into());
                    let target = after.operands.get(index).ok_or("an observed operand is missing")?;
                    all.push(self.compare(&Observed { pieces, ..source.clone() }, target)?);
                    continue;
                }
                _ if self.is_unobserved(source) => continue,
                _ => None,
            };
            let Some((reg, operand)) = fixed else {
                all.push(self.compare(source, after.operands.get(index).ok_or("an observed operand is missing")?)?);
                continue;
            };
            if operand.is_undef() {
                continue;
            }
            let is_marked_undef = |other: &&Observed| matches!(other.label, Label::Register(used) if used.reg == reg.into() && used.is_undef());
            if let Some(target) = after.operands.iter().find(is_marked_undef) {
                all.push(self.compare(source, target)?);
                continue;
            }
            let is_listed = |half: Part| {
                let reads = |used: &RegOperand| {
                    !used.is_def()
                        && !used.is_undef()
                        && matches!(used.reg, Reg::Phys(own) if Part::from(own).overlaps(half))
                };
                after.instr.is_none_or(|instr| instr.regs().any(reads)) || self.pair.programs[1].reserved.meets(half)
            };
            if !Part::from(reg).halves().all(is_listed) && !self.pair.duties.contains(Duties::FINISHES) {
                let reason = "a call or return no longer lists a register that it passes";
                let is_waived = self.may_be_waived(reg);

                let verdict =
                    if is_waived || may_be_undefined(function, reg) { Verdict::Unknown } else { Verdict::Invalid };
                objection.get_or_insert(Outcome::because(verdict, reason).at(after.instr.expect("it lists others")));
                if is_waived {
                    continue;
                }
            }
            let shape = if lanes_of(reg) == Lanes::Each { Shape::Vector } else { Shape::Scalar };
            all.push(self.compare(source, &Observed { label: source.label, shape, pieces: held(after, reg) })?);
        }
        if matches!(before.kind, EventKind::Access(_) | EventKind::Effect(_) | EventKind::Opaque(_))
            && after.operands.len() != before.operands.len()
        {
            return Err("an effect with other operands");
        }
        self.drop_unobserved(&mut all);
        Ok(all)
    }

    /// Whether `reg` hands a callee an ID or a pointer of the dispatch, which that may be declared to do without.
    fn may_be_waived(&self, reg: PhysReg) -> bool {
        (reg == PhysReg::vgpr(31) || PhysReg::tuple(RegFile::Sgpr, 4, 12).overlaps(reg))
            && matches!(self.events.0.kind, EventKind::Call | EventKind::Exit { exit: Some(Exit::TailCall), .. })
            && crate::witness::is_unlimited(self.pair)
            && self.pair.programs[0].module.is_some_and(|module| module.waives_inputs)
    }

    /// Until SGPRs are saved, the return address is for a later pass to keep.
    pub(super) fn is_unobserved(&self, operand: &Observed<'_>) -> bool {
        // The operand of a whole-wave return is its exec.
        let is_implied = self.events.0.instr.is_some_and(|exit| {
            Kind::of(exit.opcode) == Kind::Exit(Exit::WholeWaveReturn)
                || exit.explicit().first().and_then(Operand::as_reg).is_none_or(RegOperand::is_undef)
        });
        operand.label == Label::Other("the return address") && is_implied && self.pair.stages[0] == Stage::Early
    }

    /// Takes out of the operands what a new frame is entitled to overwrite.
    fn drop_unobserved(&self, all: &mut Vec<Comparison<'a, 'b>>) {
        let (pair, kind) = (self.pair, self.events.0.kind);
        let is_end = matches!(kind, EventKind::Exit { exit: Some(Exit::EndProgram), .. });
        let loses_scc = || matches!(kind, EventKind::Exit { .. }) && layout::adds_scc_clobber(pair);
        let convention = Convention::of(pair.function(Side::Before));
        let ends_callable = is_end && pair.stages[0] < pair.stages[1];
        // Only a test lists it, where the hardware reads nothing. `llc` fills it in for the targets that need one.
        let named = |side| abi::header_register(pair.function(side), abi::AGPR_COPY_KEY);
        let needs_one = pair.target.has(Feature::MAI) && !pair.target.has(Feature::GFX90A);
        let copy_register = (is_end || kind == EventKind::Use)
            .then(|| named(Side::Before).or_else(|| named(Side::After).filter(|_| needs_one)))
            .flatten();
        for comparison in all {
            let Label::Register(RegOperand { reg, .. }) = comparison.label else { continue };
            let is_gone = |dword: PhysReg| {
                copy_register == Some(dword.into())
                    || (dword == PhysReg::SCC && loses_scc())
                    || (ends_callable && convention.preserves(dword, pair.target))
            };
            if abi::dwords(reg).any(is_gone) {
                let halves = |(a, b): &(Val<'a>, Val<'b>)| {
                    waveproof_machine::split(*a).into_iter().zip(waveproof_machine::split(*b))
                };
                let dwords = comparison.pieces.iter().flat_map(halves).zip(abi::dwords(reg));
                comparison.pieces = dwords.filter(|(_, dword)| !is_gone(*dword)).map(|(pieces, _)| pieces).collect();
            }
        }
    }
}

/// Whether some def of `reg` is computed from an undefined value.
fn may_be_undefined(function: &Function, reg: PhysReg) -> bool {
    let mut undefined = RegSet::default();
    for instr in function.instrs() {
        let Footprint { reads, writes } = Footprint::listed(instr, function);
        let is_marked = instr.regs().any(|used| used.is_undef() && !used.is_def());
        if Kind::of(instr.opcode) == Kind::ImplicitDef || is_marked || reads.iter().any(|part| undefined.meets(*part)) {
            writes.into_iter().for_each(|part| undefined.insert(part));
        }
    }
    undefined.meets(reg.into())
}

/// The bits of `after` that the type of a generic register has, if it has fewer.
fn cut_to<'b>(before: &Observed<'_>, after: &Observed<'b>) -> Option<Observed<'b>> {
    let cut = |(ours, theirs): (&Val, &Val<'b>)| (ours.width() <= theirs.width()).then(|| theirs.trunc(ours.width()));
    let is_mask = after.shape == Shape::LaneBits
        || (before.shape == Shape::LaneBits && after.pieces.iter().map(|piece| piece.width()).sum::<u32>() > 1);
    let pieces = before.pieces.iter().zip(&after.pieces).map(cut).collect::<Option<_>>().filter(|_| !is_mask)?;
    Some(Observed { pieces, ..after.clone() })
}

/// The pieces of two observed operands. `None` if their sizes differ.
fn side_by_side<'a, 'b>(before: &Observed<'a>, after: &Observed<'b>) -> Option<Vec<(Val<'a>, Val<'b>)>> {
    fn bit<'d>(observed: &Observed<'d>) -> Option<Val<'d>> {
        if let [bit] = observed.pieces[..]
            && bit.width() == 1
        {
            return Some(bit);
        }
        let mask = (observed.pieces.len() <= 2 && observed.shape != Shape::Vector).then(|| join(&observed.pieces))?;
        (mask.width() == mask.domain().wave_size()).then(|| mask.mask_bit())
    }
    if before.shape == Shape::LaneBits || after.shape == Shape::LaneBits {
        return Some(vec![(bit(before)?, bit(after)?)]);
    }
    let pairs: Vec<_> = match (before.pieces.len(), after.pieces.len()) {
        // Two dwords may be a lane mask or a double, which is best kept whole.
        (2, 2) => vec![(join(&before.pieces), join(&after.pieces))],
        (a, b) if a == b => before.pieces.iter().copied().zip(after.pieces.iter().copied()).collect(),
        _ => return None,
    };
    pairs.iter().all(|(a, b)| a.width() == b.width()).then_some(pairs)
}
