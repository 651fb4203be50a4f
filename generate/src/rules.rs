//! The notation of the files under `idioms/`, which docs/generator.md describes.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use waveproof_isa::table::Role;
use waveproof_isa::target::Feature;
use waveproof_mir::{Instr, InstrFlags, MemFlags, Reg, SubReg};

use super::constants::Kind;
use super::form::Form;
use super::shape::ShapeName;

const FILES: [&str; 10] = [
    include_str!("idioms/opcodes.rules"),
    include_str!("idioms/common.rules"),
    include_str!("idioms/shrink.rules"),
    include_str!("idioms/fold.rules"),
    include_str!("idioms/operand-select.rules"),
    include_str!("idioms/frame.rules"),
    include_str!("idioms/exec.rules"),
    include_str!("idioms/copies.rules"),
    include_str!("idioms/motion.rules"),
    include_str!("idioms/builtin.rules"),
];

/// A seed gives the same functions from [`FILES`] whatever these hold, as long as they add no alternative to a rule
/// there, and no opcode that a pattern there matches.
const FURTHER_FILES: [&str; 2] = [include_str!("idioms/memory.rules"), include_str!("idioms/flow.rules")];

/// The files are part of the program, so a fault in one is a bug, which any test of the generator shows.
pub(crate) static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let mut library = Library::default();
    library.read_files(&FILES);
    library.first_further = library.rules.len();
    library.read_files(&FURTHER_FILES);
    library
});

type Text = &'static str;

#[derive(Default)]
pub(crate) struct Library {
    pub rules: Vec<Rule>,
    /// The index of the first rule from [`FURTHER_FILES`].
    pub first_further: usize,
    /// The indices of the rules of each name.
    pub alternatives: FxHashMap<Text, Vec<usize>>,
    /// Each is a list of globs and `@set`s joined by `|`.
    pub patterns: Vec<Text>,
    pub sets: Vec<(Text, Vec<Text>)>,
    pub declared: Vec<Declared>,
}

/// An opcode that the table lacks. Rules spell out its explicit operands.
pub(crate) struct Declared {
    /// The opcode with its implicit operands.
    pub instr: Instr,
    pub when: Vec<Condition>,
}

pub(crate) struct Rule {
    pub weight: u32,
    pub when: Vec<Condition>,
    /// The parameters come first.
    pub variables: Vec<Text>,
    pub lines: Vec<Line>,
}

#[derive(Clone, Copy)]
pub(crate) struct Condition {
    pub holds: bool,
    pub fact: Fact,
}

#[derive(Clone, Copy)]
pub(crate) enum Fact {
    Form(Form),
    Feature(Feature),
    FlatScratch,
    True16,
}

pub(crate) struct Line {
    pub optional: bool,
    /// `again` and `same` repeat this line.
    pub recorded: bool,
    pub action: Action,
}

/// An index into [`Rule::variables`].
pub(crate) type Variable = usize;

pub(crate) enum Action {
    /// Starts a block.
    Label(Variable),
    /// Names the current block.
    Mark(Variable),
    Let(Variable, Choice),
    Call(Text, Vec<Choice>),
    /// Leaves IEEE mode, flushes denormals and ignores the sign of zero.
    RelaxFloats,
    Again,
    Same,
    Instr(Template),
}

pub(crate) struct Template {
    pub flags: InstrFlags,
    /// An index into [`Library::patterns`].
    pub pattern: usize,
    pub defs: Vec<Choice>,
    pub sources: Vec<(Position, Choice)>,
    pub early_clobber: bool,
    pub memory: Option<Access>,
}

#[derive(Clone, Copy)]
pub(crate) struct Access {
    /// What stands before the size in MIR, such as `invariant load`.
    pub words: Text,
    pub flags: MemFlags,
    pub space: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Position {
    Next,
    Anywhere,
    Role(Role),
    Implicit,
    ImplicitDef,
    /// The next operand, whose value is not read.
    Undef,
}

pub(crate) type Choice = Vec<Term>;

pub(crate) enum Term {
    /// `None` is `_`.
    Variable {
        variable: Option<Variable>,
        shapes: Vec<ShapeName>,
        sub: Option<SubReg>,
    },
    Number(i64),
    /// A number that a variable holds, plus another.
    Sum(Variable, i64),
    Constant(Kind),
    Register(Reg),
    Stack,
    Label(Variable),
}

impl Library {
    fn read_files(&mut self, files: &[Text]) {
        for line in files.iter().copied().flat_map(str::lines) {
            self.read(line).unwrap_or_else(|| panic!("malformed rule: {line}"));
        }
    }

    fn read(&mut self, line: Text) -> Option<()> {
        let text = line.trim();
        let (keyword, rest) = text.split_once(' ').unwrap_or((text, ""));
        match keyword {
            "" | "#" => {}
            "set" => {
                let (name, members) = rest.split_once(" = ")?;
                self.sets.push((name, members.split(' ').collect()));
            }
            "opcode" => {
                let (head, implicit) = rest.split_once(':').unwrap_or((rest, ""));
                let (names, when) = conditions(head)?;
                for name in names.split(' ') {
                    self.declared
                        .push(Declared { instr: format!("{name}{implicit}").parse().ok()?, when: when.clone() });
                }
            }
            "rule" => {
                let (head, when) = conditions(rest)?;
                let weighted = head.rsplit_once(" x").and_then(|(head, weight)| Some((head, weight.parse().ok()?)));
                let (head, weight) = weighted.unwrap_or((head, 1));
                let (name, variables) = call(head).unwrap_or((head, Vec::new()));
                self.alternatives.entry(name).or_default().push(self.rules.len());
                self.rules.push(Rule { weight, when, variables, lines: Vec::new() });
            }
            _ => {
                let (optional, recorded) = (keyword == "?", keyword == "*");
                let rule = self.rules.last_mut()?;
                let action = rule.action(if optional || recorded { rest } else { text }, &mut self.patterns)?;
                rule.lines.push(Line { optional, recorded, action });
            }
        }
        Some(())
    }
}

fn conditions(text: Text) -> Option<(Text, Vec<Condition>)> {
    let (head, list) = text.split_once(" when ").unwrap_or((text, ""));
    let condition = |word: Text| {
        let fact = match word.trim_start_matches('!') {
            "ssa" => Fact::Form(Form::Ssa),
            "physical" => Fact::Form(Form::Physical),
            "flat-scratch" => Fact::FlatScratch,
            "true16" => Fact::True16,
            feature => Fact::Feature(Feature::from_name(&feature.to_uppercase())?),
        };
        Some(Condition { holds: !word.starts_with('!'), fact })
    };
    Some((head, list.split_whitespace().map(condition).collect::<Option<_>>()?))
}

fn call(text: Text) -> Option<(Text, Vec<Text>)> {
    let (name, arguments) = text.strip_suffix(')')?.split_once('(')?;
    Some((name, arguments.split_terminator(", ").collect()))
}

fn role(name: Text) -> Option<Role> {
    Some(match name {
        "clamp" => Role::Clamp,
        "mods0" => Role::Mods(0),
        "mask" => Role::MaskSrc,
        "old" => Role::Old,
        "dst_sel" => Role::DstSel,
        "dst_unused" => Role::DstUnused,
        "row_mask" => Role::RowMask,
        "bank_mask" => Role::BankMask,
        "bound_ctrl" => Role::BoundCtrl,
        _ => return None,
    })
}

fn access(text: Text) -> Option<Access> {
    let (words, space) = text.rsplit_once(' ')?;
    let flag = |word| match word {
        "load" => Some(MemFlags::LOAD),
        "store" => Some(MemFlags::STORE),
        "invariant" => Some(MemFlags::INVARIANT),
        "monotonic" => Some(MemFlags::ATOMIC),
        "dereferenceable" => Some(MemFlags::empty()),
        _ => None,
    };
    Some(Access { words, flags: words.split(' ').map(flag).collect::<Option<_>>()?, space: space.parse().ok()? })
}

fn index_of(list: &mut Vec<Text>, item: Text) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

impl Rule {
    fn action(&mut self, text: Text, patterns: &mut Vec<Text>) -> Option<Action> {
        Some(if text == "again" {
            Action::Again
        } else if text == "same" {
            Action::Same
        } else if text == "relax-floats" {
            Action::RelaxFloats
        } else if let Some(name) = text.strip_suffix(':') {
            Action::Label(index_of(&mut self.variables, name))
        } else if let Some(name) = text.strip_prefix("mark ") {
            Action::Mark(index_of(&mut self.variables, name))
        } else if let Some(binding) = text.strip_prefix("let ") {
            let (name, value) = binding.split_once(" = ")?;
            Action::Let(index_of(&mut self.variables, name), self.choice(value)?)
        } else if let Some((name, arguments)) = call(text) {
            Action::Call(name, arguments.into_iter().map(|argument| self.choice(argument)).collect::<Option<_>>()?)
        } else {
            Action::Instr(self.template(text, patterns)?)
        })
    }

    fn template(&mut self, text: Text, patterns: &mut Vec<Text>) -> Option<Template> {
        let (text, memory) = match text.split_once(" :: ") {
            Some((text, memory)) => (text, Some(access(memory)?)),
            None => (text, None),
        };
        let (text, early_clobber) = text.strip_prefix("early-clobber ").map_or((text, false), |text| (text, true));
        let (defs, text) = text.split_once(" = ").unwrap_or(("", text));
        let (flags, text) = match text.strip_prefix("disjoint ") {
            Some(text) => (InstrFlags::DISJOINT, text),
            None => (InstrFlags::empty(), text),
        };
        let (pattern, sources) = text.split_once(' ').unwrap_or((text, ""));
        Some(Template {
            flags,
            pattern: index_of(patterns, pattern),
            defs: defs.split_terminator(", ").map(|def| self.choice(def)).collect::<Option<_>>()?,
            sources: sources.split_terminator(", ").map(|source| self.source(source)).collect::<Option<_>>()?,
            early_clobber,
            memory,
        })
    }

    fn source(&mut self, text: Text) -> Option<(Position, Choice)> {
        let (position, choice) = if let Some(choice) = text.strip_prefix('~') {
            (Position::Anywhere, choice)
        } else if let Some(choice) = text.strip_prefix("implicit ") {
            (Position::Implicit, choice)
        } else if let Some(choice) = text.strip_prefix("implicit-def ") {
            (Position::ImplicitDef, choice)
        } else if let Some(choice) = text.strip_prefix("undef ") {
            (Position::Undef, choice)
        } else {
            match text.split_once('=') {
                Some((name, choice)) => (Position::Role(role(name)?), choice),
                None => (Position::Next, text),
            }
        };
        Some((position, self.choice(choice)?))
    }

    fn choice(&mut self, text: Text) -> Option<Choice> {
        text.split('|').map(|term| self.term(term)).collect()
    }

    fn term(&mut self, text: Text) -> Option<Term> {
        if let Some((name, addend)) = text.split_once('+') {
            return Some(Term::Sum(index_of(&mut self.variables, name), addend.parse().ok()?));
        }
        Some(match text.split_at_checked(1)? {
            ("#", kind) => Term::Constant(Kind::named(kind)?),
            ("$", name) => Term::Register(Reg::physical(name)?),
            ("%", "stack") => Term::Stack,
            ("^", name) => Term::Label(index_of(&mut self.variables, name)),
            ("0", rest) if rest.starts_with('x') => Term::Number(i64::from_str_radix(&rest[1..], 16).ok()?),
            (first, _) if "-0123456789".contains(first) => Term::Number(text.parse().ok()?),
            _ => {
                let (text, sub) = text.split_once('.').map_or((text, None), |(text, sub)| (text, Some(sub)));
                let (name, shapes) = text.split_once(':').unwrap_or((text, ""));
                Term::Variable {
                    variable: (name != "_").then(|| index_of(&mut self.variables, name)),
                    shapes: shapes.split_terminator('/').map(ShapeName::named).collect::<Option<_>>()?,
                    sub: sub.map(str::parse).transpose().ok()?,
                }
            }
        })
    }
}
