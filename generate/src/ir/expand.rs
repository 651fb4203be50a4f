//! Turns the expression of a rule into instructions.
//!
//! Each expression is given a type to aim for, and may come out with another, which its reader converts. So whatever
//! the types are, the result is valid.

use super::constants;
use super::draft::Draft;
use super::operations::immediates;
use super::rules::{Expr, LIBRARY, Operation, Rule};
use super::syntax::{Float, Form, Instr, Operand, Type, Value};

/// The types and variables of one rule.
#[derive(Clone)]
pub(super) struct Scope {
    main: Type,
    narrow: Type,
    /// A float type, which is the main one if that is a float.
    float: Type,
    pointer: Type,
    variables: Vec<(&'static str, Operand)>,
    /// What each `$set` stands for.
    choices: Vec<(&'static str, &'static str)>,
    /// A result of an earlier idiom, which one of the variables may become.
    pub earlier: Option<Operand>,
}

impl Scope {
    fn int(&self) -> Type {
        self.main.as_int()
    }

    fn wide(&self) -> Type {
        self.main.with_element(match self.main.float() {
            Some(Float::Half | Float::Brain) => Type::Float(Float::Single),
            Some(_) => Type::Float(Float::Double),
            None => Type::Int((2 * self.main.width()).min(128)),
        })
    }
}

/// Folds what a rule computes from constants, such as `sub(#bits, k)`.
fn folded(name: &str, operands: &[Operand]) -> Option<Operand> {
    let [left, right] = operands else { return None };
    let (a, b) = (left.bits()?, right.bits()?);
    let bits = match name {
        "add" => a.wrapping_add(b),
        "sub" => a.wrapping_sub(b),
        "xor" => a ^ b,
        "shl" => a << (b % u128::from(left.ty.width())),
        "lshr" | "ashr" => a >> (b % u128::from(left.ty.width())),
        _ => return None,
    };
    Some(Operand::number(&left.ty, bits))
}

impl Draft<'_, '_> {
    pub(super) fn scope(&mut self, main: &Type) -> Scope {
        let narrow = self.resized(main, false).unwrap_or_else(|| main.clone());
        let float = if main.is_float() { main.clone() } else { main.with_element(self.any_float()) };
        let pointer = Type::Pointer(self.dice.pick(&[1, 1, 1, 3, 3, 5, 5, 0]));
        Scope { main: main.clone(), narrow, float, pointer, variables: Vec::new(), choices: Vec::new(), earlier: None }
    }

    /// Any type of a class, or the one that is named.
    pub(super) fn type_of_class(&mut self, class: &str) -> Type {
        let element = match class {
            "int" | "ints" | "bytes" => self.any_width(),
            "float" | "floats" => self.any_float(),
            "any" | "vector" if self.dice.chance(35) => self.any_float(),
            "any" | "vector" => self.any_width(),
            "pointer" => return Type::Pointer(1),
            name => return Type::from_mangled(name).unwrap_or_else(|| panic!("a rule names the type {name}")),
        };
        let is_vector = matches!(class, "ints" | "floats" | "vector")
            || self.dice.chance(if element.width() == 16 { 35 } else { 12 });
        // No front end makes vectors of other widths.
        let element = if is_vector && !matches!(element.width(), 1 | 8 | 16 | 32 | 64) { Type::WORD } else { element };
        if is_vector { element.with_lanes(self.any_lanes(&element)) } else { element }
    }

    fn named_type(&mut self, name: &str, scope: &Scope) -> Type {
        match name {
            "T" => scope.main.clone(),
            "N" => scope.narrow.clone(),
            "D" => scope.wide(),
            "I" => scope.int(),
            "F" => scope.float.clone(),
            "E" => scope.main.element().clone(),
            "S" => Type::Int(scope.main.bits().min(128)),
            "P" => scope.pointer.clone(),
            "M" => Type::Int(self.target.wave_size()),
            "O" => self.same_size(&scope.main),
            _ if name.starts_with('~') => scope.main.with_element(self.type_of_class(&name[1..])),
            _ => self.type_of_class(name),
        }
    }

    /// The value of each statement that binds no name.
    pub(super) fn expand(&mut self, rule: &'static Rule, hint: &Type, scope: &mut Scope) -> Option<Vec<Operand>> {
        let mut results = Vec::new();
        for statement in &rule.body {
            let value = self.eval(statement, hint, scope)?;
            results.extend(matches!(statement, Expr::Choice(_)).then_some(value));
        }
        Some(results)
    }

    /// One alternative of a part, on values that are there already. The result has the type of the first.
    pub(super) fn apply(&mut self, part: &str, ty: &Type, arguments: &[Operand]) -> Option<Operand> {
        let mut scope = self.scope(ty);
        let rule = self.alternative(part)?;
        scope.variables = rule.words.iter().copied().zip(arguments.iter().cloned()).collect();
        let value = self.expand(rule, ty, &mut scope)?.pop()?;
        Some(self.coerce(value, ty))
    }

    fn alternative(&mut self, part: &str) -> Option<&'static Rule> {
        let (rules, target) = (LIBRARY.parts.get(part)?, self.target);
        let weights = rules.iter().map(|rule| if rule.needs.are_met(target) { rule.weight } else { 0 });
        Some(&rules[self.dice.weighted(weights)?])
    }

    fn exactly(&mut self, expr: &'static Expr, ty: &Type, scope: &mut Scope) -> Option<Operand> {
        let value = self.eval(expr, ty, scope)?;
        Some(self.coerce(value, ty))
    }

    /// `None` if the target lacks an operation.
    fn eval(&mut self, expr: &'static Expr, hint: &Type, scope: &mut Scope) -> Option<Operand> {
        let (mut head, ty, arguments) = match expr {
            Expr::Bind(name, inner) => {
                let value = self.eval(inner, hint, scope)?;
                scope.variables.push((name, value.clone()));
                return Some(value);
            }
            Expr::Choice(choices) => {
                let choice = self.dice.choose(choices.iter())?;
                return self.eval(choice, hint, scope);
            }
            Expr::Term { head, ty, arguments } => (*head, ty, arguments),
        };
        let hint = ty.map_or_else(|| hint.clone(), |name| self.named_type(name, scope));
        if let Some(set) = head.strip_prefix(['@', '$']) {
            let chosen = scope.choices.iter().find(|(name, _)| *name == head && head.starts_with('$'));
            let choice = chosen.map_or_else(|| self.dice.pick(&LIBRARY.sets[set]), |(_, choice)| choice);
            scope.choices.push((head, choice));
            head = choice;
        }
        match arguments {
            None => Some(self.leaf(head, &hint, scope)),
            Some(arguments) if LIBRARY.parts.contains_key(head) => self.part(head, arguments, &hint, scope),
            Some(arguments) => match head {
                "zext" | "sext" | "trunc" | "fpext" | "fptrunc" | "sitofp" | "uitofp" | "fptosi" | "fptoui"
                | "bitcast" | "addrspacecast" => self.conversion(head, &arguments[0], &hint, scope),
                "first" | "second" | "pack" | "shuffle" | "stack" => self.aggregate(head, arguments, &hint, scope),
                "guarded" => self.guarded(arguments, &hint, scope),
                _ => self.operation(head, arguments, &hint, scope),
            },
        }
    }

    fn leaf(&mut self, word: &'static str, ty: &Type, scope: &mut Scope) -> Operand {
        let number = if ty.is_number() { ty.clone() } else { ty.as_int() };
        let integer = word.strip_prefix("0x").map_or(word.parse().ok(), |hex| i128::from_str_radix(hex, 16).ok());
        if let Some(kind) = word.strip_prefix('#') {
            return Operand::number(&number, constants::draw(kind, &number, &mut self.dice));
        } else if let Some((format, value)) = ty.float().zip(word.parse().ok()) {
            return Operand::number(ty, format.encode(value));
        } else if let Some(integer) = integer.or(word.parse::<f64>().ok().map(|value| value as i128)) {
            return Operand::number(&number, integer as u128);
        } else if let Some((_, value)) = scope.variables.iter().rfind(|(name, _)| *name == word && word != "_") {
            return value.clone();
        }
        let value = match word {
            "poison" => Operand::poison(ty),
            "u" | "u2" => self.function.add_argument(ty, true),
            _ => {
                let fits = |earlier: &mut Operand| earlier.ty.is_pointer() == ty.is_pointer();
                let odds = if scope.earlier.as_ref().is_some_and(|earlier| earlier.ty == *ty) { 60 } else { 30 };
                let earlier = scope.earlier.take_if(|earlier| fits(earlier) && self.dice.chance(odds));
                let value = earlier.unwrap_or_else(|| self.argument(ty));
                self.coerce(value, ty)
            }
        };
        scope.variables.push((word, value.clone()));
        value
    }

    fn part(&mut self, name: &str, arguments: &'static [Expr], hint: &Type, scope: &mut Scope) -> Option<Operand> {
        let rule = self.alternative(name)?;
        let mut variables = Vec::new();
        for (parameter, argument) in rule.words.iter().zip(arguments) {
            variables.push((*parameter, self.eval(argument, hint, scope)?));
        }
        let outer = std::mem::replace(&mut scope.variables, variables);
        let value = self.expand(rule, hint, scope);
        scope.variables = outer;
        value?.pop()
    }

    fn conversion(&mut self, opcode: &str, source: &'static Expr, hint: &Type, scope: &mut Scope) -> Option<Operand> {
        let (int, float) = (
            hint.as_int(),
            if hint.is_float() { hint.clone() } else { hint.with_element(scope.float.element().clone()) },
        );
        let like = |ty: &Type| hint.with_element(ty.element().clone());
        let (from, to) = match opcode {
            "bitcast" => (self.same_size(hint), hint.clone()),
            "addrspacecast" => {
                (if *hint == Type::Pointer(0) { scope.pointer.clone() } else { Type::Pointer(0) }, hint.clone())
            }
            "sitofp" | "uitofp" if scope.main.is_int() => (like(&scope.main), float),
            "sitofp" | "uitofp" => (like(&self.any_width()), float),
            "fptosi" | "fptoui" => (like(&scope.float), int),
            _ => {
                let (to, is_wider) = (if opcode.starts_with('f') { float } else { int }, opcode.ends_with("trunc"));
                let fits = |ty: &&Type| {
                    ty.is_float() == to.is_float() && ty.width() != to.width() && (ty.width() > to.width()) == is_wider
                };
                let own = [&scope.main, &scope.narrow].into_iter().find(fits).map(like);
                (own.or_else(|| self.resized(&to, is_wider)).unwrap_or_else(|| to.clone()), to)
            }
        };
        let value = self.eval(source, &from, scope)?;
        if matches!(opcode, "bitcast" | "addrspacecast") {
            let is_legal = value.ty.is_pointer() && to.is_pointer() && [&value.ty, &to].contains(&&Type::Pointer(0));
            return Some(if is_legal { self.cast("addrspacecast", value, &to) } else { self.coerce(value, &to) });
        }
        // The source keeps the width and the lanes that it came out with, where the conversion can take them.
        let value = if value.ty.is_number() && value.ty.is_float() == from.is_float() {
            value
        } else {
            self.coerce(value, &from)
        };
        let to = to.with_lanes(value.ty.lanes());
        let is_legal = match opcode {
            "zext" | "sext" | "fpext" => value.ty.width() < to.width(),
            "trunc" | "fptrunc" => value.ty.width() > to.width(),
            _ => true,
        };
        Some(if is_legal { self.cast(opcode, value, &to) } else { self.coerce(value, &to) })
    }

    fn aggregate(&mut self, head: &str, arguments: &'static [Expr], hint: &Type, scope: &mut Scope) -> Option<Operand> {
        match head {
            "stack" => {
                let object = Type::Array(self.dice.pick(&[4, 4, 8, 16, 17, 1100]), Box::new(hint.clone()));
                let alloca = Instr::new(Type::Pointer(5), "alloca", Form::Typed(object), Vec::new());
                let tail = format!(", align {}, addrspace(5)", self.dice.pick(&[4, 4, 8, 16, 64, 4096]));
                let cursor = std::mem::replace(&mut self.cursor, self.function.blocks[0].instrs[0].name.clone());
                let pointer = self.insert(Instr { tail, ..alloca });
                self.cursor = cursor;
                Some(pointer)
            }
            "pack" => {
                let ty = hint.with_lanes(if hint.is_vector() { hint.lanes() } else { arguments.len().max(2) as u32 });
                let elements = arguments.iter().cycle().take(ty.lanes() as usize);
                let elements =
                    elements.map(|element| self.exactly(element, ty.element(), scope)).collect::<Option<_>>()?;
                Some(self.build_vector(&ty, elements))
            }
            "shuffle" => {
                let ty = hint.with_lanes(hint.lanes().max(2));
                let first = self.eval(&arguments[0], &ty, scope)?;
                let first = if first.ty.is_vector() { first } else { self.coerce(first, &ty) };
                let (second, choices) = (self.exactly(&arguments[1], &first.ty, scope)?, 2 * first.ty.lanes() as usize);
                let mask = (0..ty.lanes()).map(|_| Value::Bits(self.dice.below(choices) as u128)).collect();
                let mask = Operand { ty: ty.with_element(Type::WORD), value: Value::Elements(mask) };
                Some(self.emit(
                    &first.ty.with_lanes(ty.lanes()),
                    "shufflevector",
                    Form::Listed,
                    vec![first, second, mask],
                ))
            }
            _ => {
                let (pair, index) = (self.eval(&arguments[0], hint, scope)?, usize::from(head == "second"));
                let Type::Struct(fields) = &pair.ty else { panic!("a rule takes {head} of a {}", pair.ty) };
                let instr = Instr::new(fields[index].clone(), "extractvalue", Form::Listed, vec![pair]);
                Some(self.insert(Instr { tail: format!(", {index}"), ..instr }))
            }
        }
    }

    /// The second argument, computed in a block of its own where the first holds, and elsewhere the third.
    fn guarded(&mut self, arguments: &'static [Expr], hint: &Type, scope: &mut Scope) -> Option<Operand> {
        let condition = self.exactly(&arguments[0], &Type::BIT, scope)?;
        let other = self.eval(&arguments[2], hint, scope)?;
        let (before, inside) = self.split(self.here());
        let (_, after) = self.split(self.here());
        let block = self.here().block;
        let mut targets = [inside, after];
        targets.rotate_left(self.dice.below(2));
        self.function.blocks[block - 2].instrs.last_mut()?.operands = [condition].into_iter().chain(targets).collect();
        let outer = std::mem::replace(&mut self.cursor, self.function.blocks[block - 1].instrs[0].name.clone());
        // What is bound in there does not dominate the rest of the rule.
        let bound = scope.variables.len();
        let value = self.eval(&arguments[1], &other.ty, scope)?;
        let value = (value.ty != Type::Void).then(|| self.coerce(value, &other.ty));
        scope.variables.truncate(bound);
        let last = Operand::label(&self.function.blocks[self.here().block].label);
        self.cursor = outer;
        Some(match value {
            Some(value) => self.emit(&other.ty.clone(), "phi", Form::Phi, vec![value, last, other, before]),
            None => other,
        })
    }

    /// The first of `wanted` that some signature allows, or else any type that one does.
    fn fitting(&mut self, name: &'static str, wanted: &[Type]) -> Option<(&'static Operation, Type)> {
        let all = LIBRARY.operations.iter().filter(|it| it.names.contains(&name) && it.needs.are_met(self.target));
        let all: Vec<&'static Operation> = all.collect();
        let ty = match wanted.iter().find(|ty| all.iter().any(|it| it.allows(ty))) {
            Some(ty) => ty.clone(),
            None => {
                let class = self.dice.choose(all.iter().flat_map(|it| &it.types))?;
                self.type_of_class(class)
            }
        };
        Some((*self.dice.choose(all.iter().filter(|it| it.allows(&ty)))?, ty))
    }

    fn operation(
        &mut self,
        head: &'static str,
        arguments: &'static [Expr],
        hint: &Type,
        scope: &mut Scope,
    ) -> Option<Operand> {
        let (name, word) = head.split_once('/').map_or((head, None), |(name, word)| (name, Some(word)));
        let any = LIBRARY.operations.iter().find(|it| it.names.contains(&name));
        let any = any.unwrap_or_else(|| panic!("a rule names the operation {name}"));
        let mut wanted = vec![scope.main.clone(), scope.int(), scope.float.clone(), scope.main.element().clone()];
        if any.result.starts_with('X') {
            wanted.splice(0..0, [hint.clone(), hint.element().clone()]);
        } else if any.result == "B" {
            wanted
                .iter_mut()
                .for_each(|ty| *ty = ty.with_lanes(if hint.width() == 1 { hint.lanes() } else { ty.lanes() }));
        }
        let (mut operation, mut own) = self.fitting(name, &wanted)?;
        // The first operand of the type `X` has the last word on it.
        let leader =
            operation.parameters.iter().position(|slot| slot.starts_with('X')).filter(|at| *at < arguments.len());
        let mut led = None;
        if let Some(at) = leader {
            let value = self.eval(&arguments[at], &own, scope)?;
            (operation, own) = self.fitting(name, &[value.ty.clone(), own])?;
            led = Some(self.coerce(value, &own));
        }
        let (mut operands, mut pointer) = (Vec::new(), scope.pointer.clone());
        for (at, slot) in operation.parameters.iter().enumerate() {
            let ty = self.slot_type(slot, &own, &pointer);
            operands.push(match (immediates(slot), arguments.get(at)) {
                (Some(values), _) => Operand::number(&ty, self.dice.choose(values)?),
                (_, None) => self.argument(&ty),
                _ if leader == Some(at) => led.take()?,
                (_, Some(argument)) => match self.eval(argument, &ty, scope)? {
                    value if slot.starts_with('P') && value.ty.is_pointer() => {
                        pointer = value.ty.clone();
                        value
                    }
                    // One condition may choose between whole vectors.
                    value if name == "select" && at == 0 && value.ty == Type::BIT => value,
                    value => self.coerce(value, &ty),
                },
            });
        }
        Some(
            folded(name, &operands)
                .unwrap_or_else(|| self.operate((operation, name, word), (&own, &pointer), operands)),
        )
    }
}
