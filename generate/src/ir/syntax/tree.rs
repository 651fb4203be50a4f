//! Functions, and the edits that keep them valid.

use std::collections::{HashMap, HashSet};

use super::types::Type;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// An argument, a result or a block, without its `%`.
    Local(String),
    /// A number; of a vector, in each element.
    Bits(u128),
    Elements(Vec<Value>),
    /// `poison`, `null`, `@global` and the like.
    Word(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub ty: Type,
    pub value: Value,
}

impl Operand {
    pub fn local(ty: Type, name: impl Into<String>) -> Operand {
        Operand { ty, value: Value::Local(name.into()) }
    }

    pub fn label(name: impl Into<String>) -> Operand {
        Operand::local(Type::Label, name)
    }

    /// `bits` are cut to the width of an element.
    pub fn number(ty: &Type, bits: u128) -> Operand {
        Operand { ty: ty.clone(), value: Value::Bits(bits & ty.ones()) }
    }

    pub fn poison(ty: &Type) -> Operand {
        Operand { ty: ty.clone(), value: Value::Word("poison".to_owned()) }
    }

    pub fn name(&self) -> Option<&str> {
        if let Value::Local(name) = &self.value { Some(name) } else { None }
    }

    pub fn bits(&self) -> Option<u128> {
        if let Value::Bits(bits) = self.value { Some(bits) } else { None }
    }
}

/// How an instruction is spelled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// Two operands of one type, which is written once.
    Binary,
    Cast,
    /// Each operand with its type.
    Listed,
    /// A type and then the operands, as in `load`, `getelementptr` and `alloca`.
    Typed(Type),
    /// The opcode is the callee.
    Call,
    /// Values and blocks take turns.
    Phi,
    /// The value and the default, and then cases and blocks take turns.
    Switch,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instr {
    /// Even one without a result has a name, by which it is found again after an edit.
    pub name: String,
    pub ty: Type,
    pub opcode: String,
    pub form: Form,
    /// Between the opcode and the operands: flags, and last a predicate or an atomic operation.
    pub words: Vec<String>,
    pub operands: Vec<Operand>,
    /// What follows the operands, such as `, align 4`.
    pub tail: String,
}

impl Instr {
    /// Words that an instruction is valid without.
    pub const FLAGS: &[&str] = &[
        "nuw", "nsw", "exact", "disjoint", "nneg", "samesign", "inbounds", "nusw", "volatile", "nnan", "ninf", "nsz",
        "arcp", "contract", "afn", "reassoc", "fast",
    ];

    /// It is named when it is inserted.
    pub fn new(ty: Type, opcode: &str, form: Form, operands: Vec<Operand>) -> Instr {
        let opcode = opcode.to_owned();
        Instr { name: String::new(), ty, opcode, form, words: Vec::new(), operands, tail: String::new() }
    }

    pub fn branch(operands: Vec<Operand>) -> Instr {
        Instr::new(Type::Void, "br", Form::Listed, operands)
    }

    pub fn result(&self) -> Operand {
        Operand::local(self.ty.clone(), &self.name)
    }

    pub fn is_terminator(&self) -> bool {
        self.form != Form::Call && matches!(self.opcode.as_str(), "ret" | "br" | "switch" | "unreachable")
    }

    /// The opcode, or an intrinsic without `llvm.` and its types. Any other callee is `call`.
    pub fn operation(&self) -> &str {
        if self.form != Form::Call {
            return &self.opcode;
        }
        let Some(mut name) = self.opcode.strip_prefix("llvm.") else { return "call" };
        let is_own_type = |ty: Type| {
            let fields = if let Type::Struct(fields) = &self.ty { fields.as_slice() } else { &[] };
            self.ty == ty || fields.contains(&ty) || self.operands.iter().any(|operand| operand.ty == ty)
        };
        while let Some((start, _)) =
            name.rsplit_once('.').filter(|(_, last)| Type::from_mangled(last).is_some_and(is_own_type))
        {
            name = start;
        }
        name
    }

    /// Whether it stays though nothing reads its result.
    fn has_effect(&self) -> bool {
        self.ty == Type::Void
            || matches!(self.operation(), "call" | "atomicrmw" | "cmpxchg")
            || self.operation().contains("atomic")
            || self.words.iter().any(|word| word == "volatile")
    }

    /// Whether another value of the same type could stand at `index`, for all that the syntax says.
    pub fn takes_any_value(&self, index: usize) -> bool {
        let operand = &self.operands[index];
        operand.ty != Type::Label
            && match (&self.form, self.opcode.as_str()) {
                // An intrinsic may demand an immediate.
                (Form::Call, _) => operand.name().is_some(),
                (Form::Switch, _) => index == 0,
                (_, "shufflevector" | "getelementptr") => index < 2,
                (_, opcode) => opcode != "alloca",
            }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    pub label: String,
    pub instrs: Vec<Instr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    pub name: String,
    pub ty: Type,
    pub attributes: Vec<String>,
}

/// An instruction, or the gap before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub block: usize,
    pub index: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: String,
    /// Before the result's type: the calling convention and the result's attributes.
    pub prefix: Vec<String>,
    pub arguments: Vec<Argument>,
    pub attributes: Vec<String>,
    pub blocks: Vec<Block>,
    /// The lines that define the global variables which it may use.
    pub globals: Vec<String>,
}

impl Function {
    pub fn instrs(&self) -> impl DoubleEndedIterator<Item = &Instr> + Clone {
        self.blocks.iter().flat_map(|block| &block.instrs)
    }

    pub fn instrs_mut(&mut self) -> impl Iterator<Item = &mut Instr> {
        self.blocks.iter_mut().flat_map(|block| &mut block.instrs)
    }

    pub fn places(&self) -> impl DoubleEndedIterator<Item = (Place, &Instr)> + Clone {
        self.blocks.iter().enumerate().flat_map(|(block, own)| {
            own.instrs.iter().enumerate().map(move |(index, instr)| (Place { block, index }, instr))
        })
    }

    pub fn at(&self, place: Place) -> &Instr {
        &self.blocks[place.block].instrs[place.index]
    }

    pub fn at_mut(&mut self, place: Place) -> &mut Instr {
        &mut self.blocks[place.block].instrs[place.index]
    }

    pub fn find(&self, name: &str) -> Option<Place> {
        self.places().find(|(_, instr)| instr.name == name).map(|(place, _)| place)
    }

    /// The instruction whose result `operand` is.
    pub fn source(&self, operand: &Operand) -> Option<&Instr> {
        Some(self.at(self.find(operand.name()?)?))
    }

    pub fn is_kernel(&self) -> bool {
        self.prefix.iter().any(|word| word == "amdgpu_kernel")
    }

    pub fn result_type(&self) -> &Type {
        let returned = self.instrs().find(|instr| instr.opcode == "ret").and_then(|ret| ret.operands.first());
        returned.map_or(&Type::Void, |operand| &operand.ty)
    }

    /// Values that are sure to dominate `place`: arguments, and results of the entry block and of its own.
    pub fn available(&self, place: Place) -> impl Iterator<Item = Operand> + Clone {
        let dominates = move |at: Place| at < place && (at.block == 0 || at.block == place.block);
        let results = self.places().filter(move |(at, instr)| dominates(*at) && instr.ty != Type::Void);
        let arguments = self.arguments.iter().map(|argument| Operand::local(argument.ty.clone(), &argument.name));
        arguments.chain(results.map(|(_, instr)| instr.result()))
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        let (arguments, labels) = (self.arguments.iter().map(|it| &it.name), self.blocks.iter().map(|it| &it.label));
        arguments.chain(labels).chain(self.instrs().map(|instr| &instr.name))
    }

    /// A name that nothing has.
    pub fn fresh(&self) -> String {
        let highest = self.names().filter_map(|name| name.strip_prefix('t')?.parse::<u32>().ok()).max();
        format!("t{}", highest.map_or(0, |highest| u64::from(highest) + 1))
    }

    pub fn add_argument(&mut self, ty: &Type, is_uniform: bool) -> Operand {
        let (name, attributes) = (self.fresh(), Vec::from_iter(is_uniform.then(|| "inreg".to_owned())));
        self.arguments.push(Argument { name: name.clone(), ty: ty.clone(), attributes });
        Operand::local(ty.clone(), name)
    }

    pub fn replace_uses(&mut self, name: &str, with: &Value) {
        let operands = self.instrs_mut().flat_map(|instr| &mut instr.operands);
        operands.filter(|operand| operand.name() == Some(name)).for_each(|operand| operand.value = with.clone());
    }

    /// Removes results, arguments and globals that nothing needs.
    pub fn sweep(&mut self) {
        let mut needed: HashSet<String> = HashSet::new();
        let mut count = usize::MAX;
        while count != needed.len() {
            count = needed.len();
            for instr in self.instrs().rev() {
                if instr.has_effect() || needed.contains(&instr.name) {
                    needed.insert(instr.name.clone());
                    needed.extend(instr.operands.iter().filter_map(|operand| match &operand.value {
                        Value::Local(name) | Value::Word(name) => Some(name.clone()),
                        _ => None,
                    }));
                }
            }
        }
        self.blocks.iter_mut().for_each(|block| block.instrs.retain(|instr| needed.contains(&instr.name)));
        // The first argument of a whole-wave function stands for exec, and has to be there.
        let is_whole_wave = self.prefix.iter().any(|word| word == "amdgpu_gfx_whole_wave");
        needed.extend(self.arguments.first().filter(|_| is_whole_wave).map(|exec| exec.name.clone()));
        self.arguments.retain(|argument| needed.contains(&argument.name));
        self.globals.retain(|line| line.split(' ').next().is_some_and(|name| needed.contains(name)));
    }

    /// Calls the arguments `a`, `b` and so on, the results `v1` onwards and the blocks `bb0` onwards.
    pub fn rename(&mut self) {
        let mut names = HashMap::new();
        let mut give = |name: &mut String, new: String| names.insert(std::mem::replace(name, new.clone()), new);
        for (at, argument) in self.arguments.iter_mut().enumerate() {
            give(&mut argument.name, ('a'..='z').nth(at).map_or_else(|| format!("a{at}"), String::from));
        }
        for (at, block) in self.blocks.iter_mut().enumerate() {
            give(&mut block.label, format!("bb{at}"));
        }
        for (at, instr) in (1..).zip(self.instrs_mut()) {
            give(&mut instr.name, format!("v{at}"));
        }
        for operand in self.instrs_mut().flat_map(|instr| &mut instr.operands) {
            if let Some(new) = operand.name().and_then(|name| names.get(name)) {
                operand.value = Value::Local(new.clone());
            }
        }
    }
}
