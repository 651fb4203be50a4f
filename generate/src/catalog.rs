//! The opcodes of one target that each pattern of the rules matches.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;
use waveproof_isa::table::{self, Form, Traits};
use waveproof_isa::target::Target;
use waveproof_mir::{Instr, Symbol};

use super::dice::Dice;
use super::form;
use super::rules::{Condition, Fact, LIBRARY};

#[derive(Clone, Copy)]
pub(crate) enum Opcode {
    Form(&'static Form),
    /// The opcode and its implicit operands.
    Declared(&'static Instr),
}

impl Opcode {
    fn name(self) -> &'static str {
        match self {
            Opcode::Form(form) => form.name.as_str(),
            Opcode::Declared(instr) => instr.opcode.as_str(),
        }
    }

    /// Such as `ADD` or `CMP`.
    fn family(self) -> Option<&'static str> {
        self.name().split('_').skip(1).find(|word| *word != "PK")
    }
}

/// The opcodes that one glob or set matches.
struct Matches {
    opcodes: Vec<Opcode>,
    /// Each is one family. A large family has several, but not so many that the compares crowd out the rest.
    tickets: Vec<Range<usize>>,
}

const MOST_TICKETS: usize = 6;

/// LLVM never makes the conditional moves, and does not know that they read their destination.
fn is_usable(form: &Form) -> bool {
    !form.is(Traits::READS_DST)
}

pub(crate) struct Catalog {
    pub target: Target,
    /// Sorted by family.
    opcodes: Vec<Opcode>,
    patterns: Vec<OnceLock<Vec<Matches>>>,
    siblings: FxHashMap<Symbol, OnceLock<Vec<&'static Form>>>,
}

impl Catalog {
    pub fn of(target: &Target) -> Arc<Catalog> {
        static CATALOGS: Mutex<Vec<Arc<Catalog>>> = Mutex::new(Vec::new());
        let key = |target: &Target| (target.cpu(), target.mattr(), target.mtriple(), target.release());
        let mut catalogs = CATALOGS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = catalogs.iter().find(|catalog| key(&catalog.target) == key(target)) {
            return known.clone();
        }
        let catalog = Arc::new(Catalog::new(target));
        catalogs.push(catalog.clone());
        catalog
    }

    fn new(target: &Target) -> Catalog {
        let patterns = LIBRARY.patterns.iter().map(|_| OnceLock::new()).collect();
        let siblings = table::forms(target).iter().map(|form| (form.name, OnceLock::new())).collect();
        let mut catalog = Catalog { target: target.clone(), opcodes: Vec::new(), patterns, siblings };
        let declared = LIBRARY.declared.iter().filter(|declared| catalog.allows(&declared.when, None));
        let forms = table::forms(target).iter().filter(|form| is_usable(form)).map(|form| Opcode::Form(form));
        catalog.opcodes = forms.chain(declared.map(|declared| Opcode::Declared(&declared.instr))).collect();
        catalog.opcodes.sort_by_cached_key(|opcode| opcode.family());
        catalog
    }

    pub fn allows(&self, conditions: &[Condition], form: Option<form::Form>) -> bool {
        conditions.iter().all(|condition| {
            let holds = match condition.fact {
                Fact::Form(wanted) => form == Some(wanted),
                Fact::Feature(feature) => self.target.has(feature),
                Fact::FlatScratch => self.target.flat_scratch(),
                Fact::True16 => self.target.true16(),
            };
            holds == condition.holds
        })
    }

    /// `None` if the target has no opcode that matches.
    pub fn draw(&self, pattern: usize, dice: &mut Dice) -> Option<Opcode> {
        let matches = dice.choose(self.resolved(pattern).iter())?;
        loop {
            let family = matches.tickets[dice.below(matches.tickets.len())].clone();
            let opcode = dice.pick(&matches.opcodes[family]);
            // A wrong rewrite around an uninterpreted function has no counterexample, so these are rare.
            if !matches!(opcode, Opcode::Form(form) if form.is(Traits::APPROXIMATE)) || !dice.chance(95) {
                return Some(opcode);
            }
        }
    }

    /// The forms like `form` whose names differ from its name in one word, as `V_SUB_U32` does from `V_ADD_U32`.
    pub fn siblings(&self, form: &Form) -> &[&'static Form] {
        let words = |form: &Form| form.base().split('_');
        let kind = Traits::VECTOR | Traits::TERMINATOR | Traits::WRITES_EXEC | Traits::APPROXIMATE;
        let is_sibling = |other: &&Form| {
            (other.encoding, other.slots.len()) == (form.encoding, form.slots.len())
                && kind.iter().all(|fact| other.is(fact) == form.is(fact))
                && is_usable(other)
                && words(other).count() == words(form).count()
                && words(other).zip(words(form)).filter(|(a, b)| a != b).count() == 1
        };
        let find = || table::forms(&self.target).iter().copied().filter(is_sibling).collect();
        self.siblings.get(&form.name).map_or(&[], |known| known.get_or_init(find))
    }

    fn resolved(&self, pattern: usize) -> &[Matches] {
        self.patterns[pattern].get_or_init(|| {
            let alternatives = LIBRARY.patterns[pattern].split('|').map(|member| self.matching(member));
            alternatives.filter(|matches| !matches.opcodes.is_empty()).collect()
        })
    }

    fn matching(&self, member: &str) -> Matches {
        let included = self.included(member);
        let opcodes: Vec<Opcode> =
            self.opcodes.iter().zip(included).filter_map(|(op, yes)| yes.then_some(*op)).collect();
        let (mut tickets, mut start) = (Vec::new(), 0);
        for family in opcodes.chunk_by(|a, b| a.family() == b.family()) {
            tickets.extend(std::iter::repeat_n(start..start + family.len(), family.len().min(MOST_TICKETS)));
            start += family.len();
        }
        Matches { opcodes, tickets }
    }

    /// For each opcode, whether it matches a glob or belongs to a `@set`.
    fn included(&self, member: &str) -> Vec<bool> {
        let Some(name) = member.strip_prefix('@') else {
            let glob = member.replace("_Bw", &format!("_B{}", self.target.wave_size()));
            // A glob stands for ALU opcodes only, unless it starts with a whole word.
            let is_broad = glob.split('_').take(2).any(|word| word.contains('*'));
            let eligible = |opcode: &Opcode| !is_broad || matches!(opcode, Opcode::Form(_));
            return self.opcodes.iter().map(|op| eligible(op) && fast_glob::glob_match(&glob, op.name())).collect();
        };
        let members = &LIBRARY.sets.iter().find(|(known, _)| *known == name).expect("rules name only known sets").1;
        let mut included = vec![false; self.opcodes.len()];
        for member in members {
            let (adds, member) = member.strip_prefix('!').map_or((true, *member), |member| (false, member));
            included.iter_mut().zip(self.included(member)).filter(|(_, hit)| *hit).for_each(|(old, _)| *old = adds);
        }
        included
    }
}
