//! What may make a new promise of a memory operand true, although the input's does not say it. Such a promise is
//! `unknown`, and not `invalid`.

use rustc_hash::FxHashSet;
use waveproof_isa::abi;
use waveproof_isa::alias::{Base, Claim};
use waveproof_isa::facts::Argument;
use waveproof_isa::value::{Id, Input, Val, ones};
use waveproof_machine::Access;
use waveproof_mir::{PhysReg, Symbol};
use waveproof_smt::graph::Head;

use super::Checker;
use crate::Side;

impl<'d> Checker<'_, '_, 'd> {
    /// Whether `address` shares a source with one that the input promises to be aligned, at no fixed distance.
    pub(super) fn is_tied_to_aligned(&self, address: Val<'d>) -> bool {
        let domain = address.domain();
        let is_apart =
            |other: Val| other.width() != address.width() || domain.distance(address.id(), other.id()).is_none();
        self.is_tied_to(address, |it| it.claims.iter().any(|claim| claim.alignment > 1) && is_apart(it.address))
    }

    /// Whether `address` shares a source with that of an access of the input which is `wanted`.
    pub(super) fn is_tied_to(&self, address: Val<'d>, wanted: impl Fn(&Access<'d>) -> bool) -> bool {
        let (domain, others) = (address.domain(), self.runs.of(Side::Before).accesses.iter().filter(|it| wanted(it)));
        let sources = FxHashSet::from_iter(domain.sources(others.map(|other| other.address.id()).collect()));
        domain.sources(vec![address.id()]).iter().any(|id| sources.contains(id))
    }

    /// Whether more may be known of the memory than `given` says: from the IR, or as it is a symbol's or the dispatch's.
    pub(super) fn may_be_known(&self, given: &Claim, access: &Access<'d>) -> bool {
        let (pair, domain) = (self.runs.pair, self.runs.layout.domain());
        let pointers = crate::witness::POINTERS.map(|(name, _)| abi::preloaded(pair.function(Side::Before), name));
        let is_origin = |id: Id| match self.obligations.graph.terms().term(id).head {
            Head::Input(Input::Named { name, .. }) => name.contains('@'),
            Head::Input(Input::Reg { file, dword }) => pointers.contains(&Some(PhysReg::tuple(file, dword, 2))),
            _ => false,
        };
        pair.doubt.is_some()
            || matches!(given.base, Base::Pseudo(_))
            || crate::witness::lost_notes(pair, given).next().is_some()
            || domain.sources(vec![access.address.id()]).into_iter().any(is_origin)
    }

    /// Whether the input's other accesses may make new metadata on `given` true. One to the same bytes may show the
    /// range of their value. And where all lie at known distances, metadata on aliasing can say what those show.
    pub(super) fn may_be_shown(&self, kind: Symbol, given: &Access<'d>) -> bool {
        const MAX_ACCESSES: usize = 256;
        let all = &self.runs.of(Side::Before).accesses;
        let distance = |other: &Access<'d>| {
            let (own, theirs) = (given.address, other.address);
            (own.width() == theirs.width()).then(|| own.domain().distance(own.id(), theirs.id())).flatten()
        };
        let overlaps = |other: &Access<'d>, above: u64| {
            above < other.bytes.into() || above.wrapping_neg() & ones(given.address.width()) < given.bytes.into()
        };
        let may_meet = |other: &&Access<'d>| super::may_share_space(given, other);
        let mut others = all.iter().filter(|other| !std::ptr::eq(other.instr, given.instr)).filter(may_meet);
        match kind.as_str() {
            _ if !kind.starts_with('!') => false,
            _ if all.len() > MAX_ACCESSES => true,
            "!range" => others.any(|other| distance(other).is_some_and(|above| overlaps(other, above))),
            _ => others.all(|other| distance(other).is_some() || !(other.writes || given.writes)),
        }
    }

    /// Whether `given` names an IR value, and an argument from which that may derive has an attribute.
    pub(super) fn may_be_attributed(&self, given: &Claim, has: impl Fn(&Argument) -> bool) -> bool {
        let input = &self.runs.pair.programs[0];
        let facts = input.module.and_then(|module| module.facts(&input.function.name));
        matches!(given.base, Base::Value(_)) && facts.is_some_and(|facts| facts.arguments.iter().any(has))
    }
}
