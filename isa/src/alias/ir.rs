//! What the embedded LLVM IR says about pointers: where each comes from, and the metadata that memory operands name.

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::spelling;
use crate::facts::{self, Extension, Facts, Variable};
use crate::hints::Hints;
use crate::limits::{self, Limited};
use crate::linkage::Linkage;

/// The lines of a module that alias analysis reads.
#[derive(Debug, Default)]
pub struct IrModule {
    /// By function, then by the value's name without its `%`.
    pointers: FxHashMap<String, FxHashMap<String, Pointer>>,
    /// The operands of each node, by a name such as `!5`.
    metadata: FxHashMap<String, Vec<String>>,
    /// Globals that are another name for something.
    aliases: Vec<String>,
    /// It is spelled as `llc` never prints it, and so keeps nothing apart.
    is_odd: bool,
    facts: FxHashMap<String, Facts>,
    /// Most checks need none of these, so they are read from `text` on demand.
    hints: OnceLock<FxHashMap<String, Hints>>,
    names: OnceLock<FxHashSet<String>>,
    text: String,
    /// An assumption may tell alias analysis that any two pointers are in different objects.
    pub(super) has_separate_storage: bool,
    /// Some function says that it does without an ID or a pointer of the dispatch.
    pub waives_inputs: bool,
    limited: Vec<String>,
    extended_results: FxHashMap<String, Extension>,
    result_limits: FxHashMap<String, Vec<Limited>>,
    variables: FxHashMap<String, Variable>,
    linkage: Linkage,
}

/// Where it comes from, and the address space of its type if that has been read.
type Pointer = (Origin, Option<u32>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Argument {
        noalias: bool,
    },
    Alloca,
    /// Another pointer, such as `%p` or `@g`, and the bytes added to it if those are constant.
    Offset(String, Option<i64>),
    /// One of these.
    Choice(Vec<String>),
    Loaded,
}

impl IrModule {
    /// What it does not understand it leaves out, and nothing is then promised of it.
    pub fn read(text: &str) -> IrModule {
        let (mut module, mut function) = (IrModule::default(), None);
        let spaced = text.replace('\t', " ");
        let lines = || spaced.lines().map(without_comment).filter(|line| !line.is_empty());
        let is_odd = !lines().all(spelling::is_statement);
        for line in lines().filter(|_| !is_odd) {
            if let Some((_, rest)) = line.strip_prefix("define ").and_then(|rest| rest.split_once('@')) {
                let (name, parameters) = rest.split_at(name_length(rest));
                let pointers =
                    module.pointers.entry(name.trim_matches('"').to_owned()).insert_entry(arguments(parameters));
                function = Some(pointers.key().clone());
            } else if line.starts_with('@') && line.split(' ').any(|word| word == "alias") {
                module.aliases.push(plain_global(&line[..=name_length(&line[1..])]));
            } else if let Some((name, definition)) = line.split_once(" = ") {
                if let Some(value) = name.strip_prefix('%') {
                    let pointers = function.as_ref().and_then(|function| module.pointers.get_mut(function));
                    pointers
                        .into_iter()
                        .zip(pointer(definition))
                        .for_each(|(all, new)| _ = all.insert(value.into(), new));
                } else if let Some(list) = definition.trim_start_matches("distinct ").strip_prefix("!{") {
                    module.metadata.insert(name.to_owned(), fields(list).into_iter().map(str::to_owned).collect());
                }
            }
        }
        let limited = facts::limited_callees(text);
        let (mut facts, variables) = (Facts::of_module(&module, text, &limited), Variable::of_module(text));
        facts.values_mut().for_each(|facts| facts.is_incomplete |= is_odd);
        let limited = limited.into_iter().map(str::to_owned).collect();
        let (extended_results, result_limits) = (facts::extended_results(text), limits::of_results(text));
        IrModule {
            is_odd,
            facts,
            text: spaced,
            waives_inputs: text.contains("\"amdgpu-no-"),
            has_separate_storage: text.contains("\"separate_storage\""),
            limited,
            extended_results,
            result_limits,
            variables,
            linkage: Linkage::read(text),
            ..module
        }
    }

    pub fn facts(&self, function: &str) -> Option<&Facts> {
        self.facts.get(function)
    }

    pub fn hints(&self, function: &str) -> Option<&Hints> {
        self.hints.get_or_init(|| Hints::of_module(&self.text)).get(function)
    }

    /// Whether it has a global, value, block or node of this name, with its `@`, `%` or `!` and without quotes.
    pub fn has_name(&self, name: &str) -> bool {
        let all = || {
            let labels =
                self.text.lines().filter(|line| line.get(name_length(line)..).is_some_and(|it| it.starts_with(':')));
            let labels = labels.map(|line| format!("%{}", &line[..name_length(line)]));
            names_in(&self.text, &["@", "%", "!"])
                .map(str::to_owned)
                .chain(labels)
                .map(|name| name.replace('"', ""))
                .collect()
        };
        self.names.get_or_init(all).contains(name)
    }

    /// By its name with the `@`.
    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.get(name)
    }

    /// Whether the function of this name, with the `@`, is declared not to use all memory.
    pub fn is_limited(&self, callee: &str) -> bool {
        self.limited.iter().any(|name| name == callee)
    }

    /// By the function's name with the `@`.
    pub fn result_extension(&self, callee: &str) -> Option<Extension> {
        self.extended_results.get(callee).copied()
    }

    /// By the function's name with the `@`.
    pub fn result_limits(&self, callee: &str) -> &[Limited] {
        self.result_limits.get(callee).map_or(&[], Vec::as_slice)
    }

    pub fn linkage(&self) -> &Linkage {
        &self.linkage
    }

    pub fn has_metadata_of(&self, other: &IrModule) -> bool {
        self.metadata == other.metadata
    }

    pub(super) fn origin(&self, function: &str, value: &str) -> Option<&Origin> {
        Some(&self.pointers.get(function)?.get(value)?.0)
    }

    /// That of a value or variable, by its name with the `%` or `@`.
    pub(super) fn address_space(&self, function: &str, name: &str) -> Option<u32> {
        match name.strip_prefix('%') {
            Some(value) => self.pointers.get(function)?.get(value)?.1,
            None => Some(self.variable(name)?.address_space),
        }
    }

    pub(crate) fn node(&self, name: &str) -> Option<&[String]> {
        self.metadata.get(name).map(Vec::as_slice)
    }

    /// The width of the integer with which a node begins.
    pub fn integer_width(&self, node: &str) -> Option<u32> {
        self.node(node)?.first()?.strip_prefix('i')?.split_once(' ')?.0.parse().ok()
    }

    pub(super) fn may_be_alias(&self, global: &str) -> bool {
        self.is_odd || self.aliases.iter().any(|alias| alias == global)
    }
}

/// The length of the name, quoted or not, that `text` starts with.
pub(crate) fn name_length(text: &str) -> usize {
    match text.strip_prefix('"') {
        Some(rest) => rest.find('"').map_or(text.len(), |end| end + 2),
        None => text.find(|c: char| !c.is_alphanumeric() && !"_.$-".contains(c)).unwrap_or(text.len()),
    }
}

/// The parts of `text` between its top-level commas, up to a bracket that closes what it is in.
pub(crate) fn fields(text: &str) -> Vec<&str> {
    let (mut parts, mut start, mut depth, mut is_quoted) = (Vec::new(), 0, 0, false);
    for (at, letter) in text.char_indices().chain([(text.len(), ')')]) {
        match letter {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' if depth > 0 => depth -= 1,
            ',' if depth > 0 => {}
            ',' | ')' | ']' | '}' | '>' => {
                parts.extend(Some(text[start..at].trim()).filter(|part| !part.is_empty()));
                if letter != ',' {
                    break;
                }
                start = at + 1;
            }
            _ => {}
        }
    }
    parts
}

/// The places of `wanted` outside quotes.
fn places(text: &str, wanted: char) -> impl Iterator<Item = usize> {
    let mut is_quoted = false;
    text.char_indices().filter_map(move |(at, letter)| {
        is_quoted ^= letter == '"';
        (letter == wanted && !is_quoted).then_some(at)
    })
}

pub(super) fn unquoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('"').step_by(2)
}

pub(crate) fn without_comment(line: &str) -> &str {
    line[..places(line, ';').next().unwrap_or(line.len())].trim()
}

/// `@"g"` is `@g`.
pub(super) fn plain_global(name: &str) -> String {
    name.replace('"', "")
}

fn last_word(field: &str) -> &str {
    places(field, ' ').last().map_or(field, |at| &field[at + 1..])
}

/// The value of a field that is a pointer type and one word. Anything else gives no name.
fn pointer_in(field: &str) -> String {
    let (value, is_number) = (last_word(field), |text: &str| text.parse::<u32>().is_ok());
    let ty = field[..field.len() - value.len()].trim_end();
    let is_pointer = ty == "ptr"
        || ty.strip_prefix("ptr addrspace(").and_then(|rest| rest.strip_suffix(')')).is_some_and(is_number)
        || (ty.ends_with('*') && !ty.contains("* ") && !ty.contains("ptr "));
    if is_pointer { value.to_owned() } else { String::new() }
}

/// The address space of the pointer type with which `field` begins.
fn space_of(field: &str) -> Option<u32> {
    let rest = &field[field.find("ptr").filter(|_| !field.contains('*'))? + 3..];
    match rest.strip_prefix(" addrspace(") {
        Some(rest) => rest.split_once(')')?.0.parse().ok(),
        None => Some(0),
    }
}

fn arguments(parameters: &str) -> FxHashMap<String, Pointer> {
    let mut unnamed = 0..;
    let argument = |field: &str| {
        let name = last_word(field).strip_prefix('%').map(str::to_owned);
        let number = name.as_ref().is_none_or(|name| name.parse::<u32>().is_ok()).then(|| unnamed.next()).flatten();
        let mut words = unquoted(field).flat_map(|part| part.split(' '));
        let noalias = words.any(|word| word == "noalias" || word.starts_with("byval"));
        (
            name.unwrap_or_else(|| number.unwrap_or_default().to_string()),
            (Origin::Argument { noalias }, space_of(field)),
        )
    };
    fields(parameters.trim_start().strip_prefix('(').unwrap_or("")).into_iter().map(argument).collect()
}

fn pointer(definition: &str) -> Option<Pointer> {
    let (opcode, rest) = definition.split_once(' ')?;
    let is_known =
        matches!(opcode, "alloca" | "load" | "getelementptr" | "bitcast" | "addrspacecast" | "select" | "phi");
    let mut parts = is_known.then(|| fields(rest))?;
    parts.retain(|part| !part.starts_with('!'));
    let typed = match opcode {
        "load" | "phi" => parts.first().copied(),
        "getelementptr" | "select" => parts.get(1).copied(),
        "addrspacecast" => parts.first().and_then(|cast| Some(cast.rsplit_once(" to ")?.1)),
        _ => None,
    };
    let origin = match (opcode, &parts[..]) {
        ("alloca", _) => Origin::Alloca,
        ("load", _) => Origin::Loaded,
        ("getelementptr", [element, base, indexes @ ..]) => {
            let bytes = match last_word(element) {
                "i8" => Some(1),
                "i16" | "half" | "bfloat" => Some(2),
                "i32" | "float" => Some(4),
                "i64" | "double" => Some(8),
                _ => None,
            };
            // A narrower index is sign-extended, and a larger one may wrap round in a 32-bit pointer.
            let index = match indexes {
                [index] => index.strip_prefix("i32 ").or(index.strip_prefix("i64 ")).and_then(|it| it.parse().ok()),
                _ => None,
            };
            let index = index.filter(|index: &i64| index.unsigned_abs() < 1 << 23);
            Origin::Offset(pointer_in(base), bytes.zip(index).map(|(bytes, index)| bytes * index))
        }
        ("bitcast" | "addrspacecast", [cast]) => Origin::Offset(pointer_in(cast.split_once(" to ")?.0), Some(0)),
        ("select", [_, yes, no]) => Origin::Choice(vec![pointer_in(yes), pointer_in(no)]),
        ("phi", _) => {
            let value = |part: &&str| Some(fields(part.split_once('[')?.1).first()?.to_string());
            Origin::Choice(parts.iter().map(value).collect::<Option<_>>()?)
        }
        _ => return None,
    };
    Some((origin, typed.and_then(space_of)))
}

/// The names in `text` that follow one of `sigils`, with that.
pub fn names_in<'t>(text: &'t str, sigils: &'static [&str]) -> impl Iterator<Item = &'t str> {
    text.match_indices(['@', '%', '!']).filter_map(move |(at, _)| {
        let start = at + sigils.iter().find(|sigil| text[at..].starts_with(**sigil))?.len();
        Some(&text[at..start + name_length(&text[start..])])
    })
}
