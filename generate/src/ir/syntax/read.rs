//! Reads the functions of a `.ll` file. Metadata, linkage and the attributes of calls are dropped.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::tree::{Argument, Block, Form, Function, Instr, Operand, Value};
use super::types::{Float, Type};

/// A function with something that the tree cannot hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreadable {
    pub function: String,
    pub line: usize,
    pub cause: String,
}

const BINARY: &str = "add sub mul udiv sdiv urem srem and or xor shl lshr ashr fadd fsub fmul fdiv frem icmp fcmp";
const CASTS: &str = "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint inttoptr bitcast addrspacecast";
const LISTED: &str = "fneg freeze select extractelement insertelement shufflevector extractvalue insertvalue store \
                      atomicrmw cmpxchg fence ret br unreachable";
const LINKAGES: &str = "private internal weak weak_odr linkonce linkonce_odr available_externally hidden protected \
                        dso_local unnamed_addr local_unnamed_addr";
/// Bounds the recursion on a type.
const LONGEST_TYPE: usize = 64;

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#";.*|[%@]?"[^"]*"(="[^"]*")?|[%@#!]?[-+\w.$]+|\S"#).expect("the pattern is valid"));

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

fn tokens(line: &str) -> Vec<&str> {
    TOKEN.find_iter(line).map(|token| token.as_str()).filter(|token| !token.starts_with(';')).collect()
}

/// LLVM wants numbered values in order, which an edit would upset.
fn local(name: &str) -> String {
    if name.starts_with(|letter: char| letter.is_ascii_digit()) { format!("n.{name}") } else { name.to_owned() }
}

struct Line<'a>(&'a [&'a str]);

impl<'a> Line<'a> {
    fn peek(&self) -> &'a str {
        self.0.first().copied().unwrap_or("")
    }

    fn next(&mut self) -> Option<&'a str> {
        self.0.split_off_first().copied()
    }

    fn eat(&mut self, token: &str) -> Option<()> {
        (self.peek() == token).then(|| self.next()).map(drop)
    }

    /// Items between commas, up to `end`.
    fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while self.eat(end).is_none() {
            items.push(item(self)?);
            self.eat(",");
        }
        Some(items)
    }

    fn ty(&mut self) -> Option<Type> {
        let opening = self.0.iter().take_while(|token| !token.starts_with('%'));
        (opening.filter(|token| matches!(**token, "<" | "[" | "{")).count() < LONGEST_TYPE).then_some(())?;
        Some(match self.next()? {
            "void" => Type::Void,
            "label" => Type::Label,
            "half" => Type::Float(Float::Half),
            "bfloat" => Type::Float(Float::Brain),
            "float" => Type::Float(Float::Single),
            "double" => Type::Float(Float::Double),
            "ptr" if self.eat("addrspace").is_some() => {
                self.eat("(")?;
                Type::Pointer(self.list(")", |line| line.next()?.parse().ok())?.pop()?)
            }
            "ptr" => Type::Pointer(0),
            "{" => Type::Struct(self.list("}", Line::ty)?),
            open @ ("<" | "[") => {
                let count = self.next()?.parse().ok().filter(|count| open == "[" || (2..=1024).contains(count))?;
                let element = Box::new(self.eat("x").and_then(|()| self.ty())?);
                self.next()?;
                if open == "<" { Type::Vector(count, element) } else { Type::Array(count, element) }
            }
            other => Type::Int(other.strip_prefix('i')?.parse().ok().filter(|bits| (1..=128).contains(bits))?),
        })
    }

    fn is_at_type(&self) -> bool {
        Line(self.0).ty().is_some()
    }

    /// A word with what belongs to it, such as `align 4` or `range(i32 0, 8)`.
    fn attribute(&mut self) -> Option<String> {
        let word = self.next()?;
        if word == "align" {
            return Some(format!("align {}", self.next()?));
        }
        let length = if self.peek() == "(" { self.0.iter().position(|token| *token == ")")? + 1 } else { 0 };
        let inside = self.0.split_off(..length)?.join(" ");
        Some(format!("{word}{}", inside.replace("( ", "(").replace(" )", ")").replace(" ,", ",").replace(" :", ":")))
    }

    fn attributes(&mut self, is_over: impl Fn(&Self) -> bool) -> Option<Vec<String>> {
        let mut all = Vec::new();
        while !is_over(self) {
            all.push(self.attribute()?);
        }
        Some(all)
    }

    fn value(&mut self, ty: &Type) -> Option<Value> {
        let token = self.next()?;
        let hex = |prefix| u128::from_str_radix(token.strip_prefix(prefix)?, 16).ok();
        Some(match (token, ty) {
            _ if token.starts_with('%') => Value::Local(local(&token[1..])),
            _ if token.starts_with('@') || is_among(token, "poison undef null") => Value::Word(token.to_owned()),
            ("zeroinitializer" | "false", _) => Value::Bits(0),
            ("true", _) => Value::Bits(1),
            ("splat", Type::Vector(..)) => {
                self.eat("(")?;
                Value::Bits(self.list(")", Line::element)?.pop()?.bits()?)
            }
            ("<", Type::Vector(..)) => {
                let elements: Vec<Value> = self.list(">", Line::element)?.into_iter().map(|it| it.value).collect();
                match elements.first()? {
                    first @ Value::Bits(_) if elements.iter().all(|other| other == first) => first.clone(),
                    _ => Value::Elements(elements),
                }
            }
            (_, Type::Int(_)) => Value::Bits(token.parse::<i128>().ok()? as u128 & ty.ones()),
            (_, Type::Float(format)) => Value::Bits(match (hex("0xH").or(hex("0xR")), hex("0x")) {
                (Some(bits), _) => bits,
                (_, Some(bits)) if *format == Float::Single && f64::from_bits(bits as u64).is_nan() => {
                    (bits >> 63) << 31 | 0xff << 23 | (bits >> 29) & 0x7f_ffff
                }
                (_, Some(bits)) => format.encode(f64::from_bits(bits as u64)),
                _ => format.encode(token.parse().ok()?),
            }),
            _ => return None,
        })
    }

    fn element(&mut self) -> Option<Operand> {
        let ty = self.ty().filter(|ty| !ty.is_vector())?;
        Some(Operand { value: self.value(&ty)?, ty })
    }

    fn operand(&mut self) -> Option<Operand> {
        let ty = self.ty()?;
        let is_attribute = |word| is_among(word, "noundef nonnull inreg signext zeroext immarg align range nofpclass");
        self.attributes(|line| !is_attribute(line.peek()))?;
        Some(Operand { value: self.value(&ty)?, ty })
    }

    /// Operands, each but a first one behind a comma.
    fn operands(&mut self) -> Option<Vec<Operand>> {
        let mut all = Vec::new();
        while self.is_at_type() || self.peek() == "," && Line(&self.0[1..]).is_at_type() {
            self.eat(",");
            all.push(self.operand()?);
        }
        Some(all)
    }

    /// What is left, up to any metadata.
    fn tail(&mut self) -> Option<String> {
        let is_metadata = |line: &Line| line.0.get(1).is_some_and(|next| line.peek() == "," && next.starts_with('!'));
        let words = self.attributes(|line| line.0.is_empty() || is_metadata(line))?;
        Some(words.iter().map(|word| if word == "," { word.clone() } else { format!(" {word}") }).collect())
    }

    fn instr(&mut self, unnamed: String) -> Option<Instr> {
        let name = match self.0 {
            [name, "=", ..] => self.0.split_off(..2).and(name.strip_prefix('%')).map(local)?,
            _ => unnamed,
        };
        self.attributes(|line| !is_among(line.peek(), "tail musttail notail"))?;
        let mut opcode = self.next()?;
        let mut words = self.attributes(|line| line.0.is_empty() || line.is_at_type())?;
        let (mut ty, mut operands) = (None, Vec::new());
        let form = match opcode {
            "call" => {
                ty = Some(self.ty()?);
                opcode = self.next()?.strip_prefix('@')?;
                operands = self.eat("(").and_then(|()| self.list(")", Line::operand))?;
                words.retain(|word| Instr::FLAGS.contains(&word.as_str()) || is_among(word, "fastcc amdgpu_gfx"));
                self.0 = &[];
                Form::Call
            }
            "phi" => {
                let own = ty.insert(self.ty()?);
                while self.eat("[").is_some() {
                    operands.push(Operand { value: self.value(own)?, ty: own.clone() });
                    operands.push(Operand::label(local(self.eat(",").and_then(|()| self.next())?.strip_prefix('%')?)));
                    self.eat("]")?;
                    self.eat(",");
                }
                self.0 = &[];
                Form::Phi
            }
            "switch" => {
                operands = self.operands().filter(|operands| operands.len() == 2)?;
                operands.extend(self.eat("[").and_then(|()| self.list("]", Line::operand))?);
                Form::Switch
            }
            "load" | "getelementptr" | "alloca" => {
                let first = self.ty()?;
                operands = self.operands()?;
                Form::Typed(first)
            }
            _ if is_among(opcode, BINARY) => {
                let first = self.operand()?;
                let value = self.eat(",").and_then(|()| self.value(&first.ty))?;
                operands = vec![first.clone(), Operand { value, ..first }];
                Form::Binary
            }
            _ if is_among(opcode, CASTS) => {
                operands.push(self.operand()?);
                ty = Some(self.eat("to").and_then(|()| self.ty())?);
                Form::Cast
            }
            "ret" if self.eat("void").is_some() => Form::Listed,
            _ => {
                operands = self.operands().filter(|_| is_among(opcode, LISTED))?;
                Form::Listed
            }
        };
        let tail = self.tail().filter(|tail| !tail.contains('%'))?;
        let ty = ty.or_else(|| result_type(opcode, &form, &operands, &tail))?;
        Some(Instr { name, ty, opcode: opcode.to_owned(), form, words, operands, tail })
    }

    fn header(&mut self, groups: &HashMap<&str, Vec<String>>) -> Option<Function> {
        self.eat("define")?;
        let mut prefix = self.attributes(Line::is_at_type)?;
        self.ty()?;
        let name = self.next()?.strip_prefix('@')?.to_owned();
        self.eat("(")?;
        let arguments = self.list(")", |line| {
            let (ty, attributes) = (line.ty()?, line.attributes(|line| line.peek().starts_with(['%', ',', ')']))?);
            Some(Argument { name: local(line.next()?.strip_prefix('%')?), ty, attributes })
        })?;
        let own = self.attributes(|line| line.peek().starts_with(['{', '!']))?;
        let resolve = |word: String| groups.get(word.as_str()).cloned().unwrap_or_else(|| vec![word]);
        let mut attributes: Vec<String> = own.into_iter().flat_map(resolve).collect();
        attributes.retain(|word| !word.starts_with('#') && !is_among(word, LINKAGES));
        prefix.retain(|word| !is_among(word, LINKAGES));
        Some(Function { name, prefix, arguments, attributes, ..Function::default() })
    }
}

fn result_type(opcode: &str, form: &Form, operands: &[Operand], tail: &str) -> Option<Type> {
    let of = |index: usize| operands.get(index).map(|operand| operand.ty.clone());
    match (opcode, form) {
        ("icmp" | "fcmp", _) => Some(of(0)?.with_element(Type::BIT)),
        ("load", Form::Typed(loaded)) => Some(loaded.clone()),
        ("alloca", _) => Some(Type::Pointer(5)),
        ("select" | "atomicrmw", _) => of(1),
        ("cmpxchg", _) => Some(Type::Struct(vec![of(1)?, Type::BIT])),
        ("extractelement", _) => Some(of(0)?.element().clone()),
        ("shufflevector", _) => Some(of(0)?.with_lanes(of(2)?.lanes())),
        ("extractvalue", _) => tail.split(", ").skip(1).try_fold(of(0)?, |ty, index| match ty {
            Type::Struct(fields) => fields.get(index.parse::<usize>().ok()?).cloned(),
            Type::Array(_, element) => Some(*element),
            _ => None,
        }),
        ("store" | "fence" | "ret" | "br" | "switch" | "unreachable", _) => Some(Type::Void),
        _ => of(0),
    }
}

/// `lines` start with the header, and have their numbers. An error is the number of a line.
fn function(lines: &[(usize, Vec<&str>)], groups: &HashMap<&str, Vec<String>>) -> Result<Function, usize> {
    let (first, header) = &lines[0];
    let mut function = Line(header).header(groups).ok_or(*first)?;
    for (number, tokens) in &lines[1..] {
        if let [label, ":"] = tokens.as_slice() {
            function.blocks.push(Block { label: local(label), instrs: Vec::new() });
            continue;
        }
        if function.blocks.last().is_none_or(|block| block.instrs.last().is_some_and(Instr::is_terminator)) {
            // Only the entry block's number is known without counting all results.
            let numbered = function.arguments.iter().filter(|argument| argument.name.starts_with("n.")).count();
            let label = if function.blocks.is_empty() { format!("n.{numbered}") } else { format!("line.{number}") };
            function.blocks.push(Block { label, instrs: Vec::new() });
        }
        let instr = Line(tokens).instr(format!("at.{number}")).ok_or(*number)?;
        function.blocks.last_mut().expect("a block was started").instrs.push(instr);
    }
    let is_closed = |block: &Block| block.instrs.last().is_some_and(Instr::is_terminator);
    if !function.blocks.is_empty() && function.blocks.iter().all(is_closed) { Ok(function) } else { Err(*first) }
}

/// Each function that `text` defines. It is taken to be valid IR, of which `llc` is the judge.
pub fn read(text: &str) -> Vec<Result<Function, Unreadable>> {
    let mut lines: Vec<(usize, Vec<&str>)> = Vec::new();
    for (number, tokens) in (1..).zip(text.lines().map(tokens)).filter(|(_, tokens)| !tokens.is_empty()) {
        match lines.last_mut() {
            Some((_, open)) if open[0] == "switch" && !open.contains(&"]") => open.extend(tokens),
            _ => lines.push((number, tokens)),
        }
    }
    let groups = lines.iter().filter_map(|(_, tokens)| match tokens.as_slice() {
        ["attributes", name, "=", "{", inside @ .., "}"] => {
            Some((*name, Line(inside).attributes(|line| line.0.is_empty())?))
        }
        _ => None,
    });
    let groups: HashMap<&str, Vec<String>> = groups.collect();
    let globals: Vec<String> = text.lines().filter(|line| line.starts_with('@')).map(str::to_owned).collect();
    let starts = (0..lines.len()).filter(|at| lines[*at].1[0] == "define");
    let one = |start: usize| {
        let body = lines[start + 1..].iter().take_while(|(_, tokens)| !matches!(tokens[0], "}" | "define")).count();
        let own = &lines[start..=start + body];
        let unreadable = |line: usize| Unreadable {
            function: own[0].1.iter().find_map(|token| token.strip_prefix('@')).unwrap_or_default().to_owned(),
            line,
            cause: format!("cannot edit `{:.80}`", text.lines().nth(line - 1).unwrap_or_default().trim()),
        };
        function(own, &groups).map(|function| Function { globals: globals.clone(), ..function }).map_err(unreadable)
    };
    starts.map(one).collect()
}
