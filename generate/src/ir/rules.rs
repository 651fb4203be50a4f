//! Reads the operations and idioms in `idioms/`. `docs/ir-generator.md` gives the notation.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use waveproof_isa::target::{Feature, Target};

use super::syntax::Type;

const FILES: [&str; 7] = [
    include_str!("idioms/operations.rules"),
    include_str!("idioms/integer.rules"),
    include_str!("idioms/float.rules"),
    include_str!("idioms/vector.rules"),
    include_str!("idioms/lanes.rules"),
    include_str!("idioms/memory.rules"),
    include_str!("idioms/flow.rules"),
];

pub(super) static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let mut library = Library::default();
    let lines = FILES.iter().flat_map(|file| file.lines()).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.for_each(|line| library.read(line).unwrap_or_else(|| panic!("a malformed rule: {line}")));
    library
});

type Word = &'static str;

/// Features that a target must have, or must not.
#[derive(Default)]
pub(super) struct Needs(Vec<(Feature, bool)>);

impl Needs {
    pub fn are_met(&self, target: &Target) -> bool {
        self.0.iter().all(|(feature, is_wanted)| target.has(*feature) == *is_wanted)
    }
}

/// Operations with one signature, any of which can stand for another.
pub(super) struct Operation {
    pub names: Vec<Word>,
    pub result: Word,
    pub parameters: Vec<Word>,
    /// What `X` may be: types, or classes of them.
    pub types: Vec<Word>,
    pub is_intrinsic: bool,
    pub needs: Needs,
}

impl Operation {
    pub fn allows(&self, ty: &Type) -> bool {
        self.types.iter().any(|class| match *class {
            "int" => ty.is_int(),
            "float" => ty.is_float(),
            "any" => ty.is_number() || ty.is_pointer(),
            "vector" => ty.is_vector(),
            "ints" => ty.is_vector() && ty.is_int(),
            "floats" => ty.is_vector() && ty.is_float(),
            "pointer" => ty.is_pointer(),
            "bytes" => ty.is_int() && ty.width().is_multiple_of(16),
            name => Type::from_mangled(name).as_ref() == Some(ty),
        })
    }
}

pub(super) enum Expr {
    /// A variable, a constant, or something that is applied to arguments.
    Term {
        head: Word,
        ty: Option<Word>,
        arguments: Option<Vec<Expr>>,
    },
    Choice(Vec<Expr>),
    Bind(Word, Box<Expr>),
}

/// An idiom, or one alternative of a part that idioms share.
pub(super) struct Rule {
    pub weight: u32,
    /// For an idiom, what `T` may be. For a part, its parameters.
    pub words: Vec<Word>,
    pub needs: Needs,
    pub body: Vec<Expr>,
}

#[derive(Default)]
pub(super) struct Library {
    pub operations: Vec<Operation>,
    pub sets: BTreeMap<Word, Vec<Word>>,
    pub parts: BTreeMap<Word, Vec<Rule>>,
    pub idioms: Vec<Rule>,
}

fn words(text: Word) -> Vec<Word> {
    text.split([' ', ',', '(', ')', '|']).filter(|word| !word.is_empty()).collect()
}

/// Splits `when ...` off the end of `text`.
fn needs(text: Word) -> Option<(Word, Needs)> {
    let (rest, list) = text.split_once(" when ").unwrap_or((text, ""));
    let need =
        |word: Word| Some((Feature::from_name(&word.trim_start_matches('!').to_uppercase())?, !word.starts_with('!')));
    Some((rest, Needs(words(list).into_iter().map(need).collect::<Option<_>>()?)))
}

/// Splits at the separators that are outside all parentheses.
fn split(text: Word, separator: char) -> impl Iterator<Item = Word> {
    let mut depth = 0;
    let is_cut = move |letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == separator && depth == 0
    };
    text.split(is_cut).map(str::trim).filter(|part| !part.is_empty())
}

fn is_value(head: Word) -> bool {
    head.len() == 1
        || matches!(head, "poison" | "u2")
        || head.starts_with(|first: char| "#-".contains(first) || first.is_ascii_digit())
}

fn expr(text: Word) -> Option<Expr> {
    if let Some((name, inner)) = text.split_once('=').filter(|(name, _)| name.chars().all(char::is_alphabetic)) {
        return Some(Expr::Bind(name, Box::new(expr(inner)?)));
    }
    // An alternative takes the type and the arguments that it lacks from those behind it.
    let (mut choices, mut ty, mut listed) = (Vec::new(), None, None);
    for choice in split(text, '|').collect::<Vec<_>>().into_iter().rev() {
        let (head, own) = choice.split_once('(').map_or((choice, None), |(head, rest)| (head, Some(rest)));
        let (head, own_type) = head.split_once(':').map_or((head, None), |(head, ty)| (head, Some(ty)));
        (ty, listed) = (own_type.or(ty), own.or(listed));
        let arguments = match is_value(head) {
            true => None,
            false => Some(split(listed?.strip_suffix(')')?, ',').map(expr).collect::<Option<_>>()?),
        };
        choices.insert(0, Expr::Term { head, ty, arguments });
    }
    Some(Expr::Choice(choices))
}

impl Library {
    fn read(&mut self, line: Word) -> Option<()> {
        let (keyword, rest) = line.split_once(' ')?;
        let (head, body) = rest.split_once(" = ")?;
        match keyword {
            "set" => drop(self.sets.insert(head, words(body))),
            "op" | "intrinsic" => {
                let (body, needs) = needs(body)?;
                let (signature, types) = body.split_once(" for ").unwrap_or((body, "any"));
                let mut parameters: Vec<Word> = signature.split(' ').collect();
                let (names, result, is_intrinsic) = (words(head), parameters.remove(0), keyword == "intrinsic");
                self.operations.push(Operation { names, result, parameters, types: words(types), is_intrinsic, needs });
            }
            "idiom" | "part" => {
                let (head, needs) = needs(head)?;
                let mut words = words(head);
                let weight = words.last()?.strip_prefix('x').and_then(|weight| weight.parse().ok());
                words.truncate(words.len() - usize::from(weight.is_some()));
                let rules =
                    if keyword == "part" { self.parts.entry(words.remove(0)).or_default() } else { &mut self.idioms };
                let body = split(body, ';').map(expr).collect::<Option<_>>()?;
                rules.push(Rule { weight: weight.unwrap_or(2), words, needs, body });
            }
            _ => return None,
        }
        Some(())
    }
}
