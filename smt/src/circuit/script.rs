//! Reads the SMT-LIB of a query into one bit that is set on its models. `None` stands for text that no query has.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use waveproof_isa::value::Rounding;

use super::floats::{Float, Layout, Number};
use super::gates::{Bit, Circuit, ONE, ZERO};
use super::words::{Word, constant, inverted, resized, top};

pub struct Script {
    pub circuit: Circuit,
    pub assertion: Bit,
    /// In the order of their declarations.
    pub variables: Vec<Word>,
}

/// A truth value is a word of one bit.
#[derive(Clone)]
enum Value {
    Word(Word),
    Float(Float),
    Mode(Rounding),
}

struct Function {
    arguments: Vec<usize>,
    width: usize,
    /// The arguments of each call side by side, and its result.
    calls: Vec<(Word, Word)>,
}

struct Reader<'a> {
    text: &'a str,
    circuit: Circuit,
    max_gates: usize,
    names: FxHashMap<&'a str, Value>,
    functions: FxHashMap<&'a str, Function>,
}

impl Script {
    /// The values of the variables, from those of their bits.
    pub fn model(&self, is_set: impl Fn(Bit) -> bool) -> Rc<[u64]> {
        let push = |high: u64, bit: &Bit| high << 1 | u64::from(is_set(*bit));
        self.variables.iter().map(|word| word.iter().rev().fold(0, push)).collect()
    }

    /// The constant, and the gates that the assertion depends on, in order.
    pub fn cone(&self) -> Vec<usize> {
        let gates = self.circuit.gates();
        let mut is_needed = vec![false; gates.len()];
        (is_needed[ZERO.gate()], is_needed[self.assertion.gate()]) = (true, true);
        for (index, gate) in gates.iter().enumerate().rev() {
            for input in gate.inputs() {
                is_needed[input.gate()] |= is_needed[index];
            }
        }
        (0..gates.len()).filter(|&index| is_needed[index]).collect()
    }

    /// Also `None` if it takes more than `max_gates`.
    pub fn read(text: &str, max_gates: usize) -> Option<Script> {
        let (circuit, names, functions) = Default::default();
        let mut reader = Reader { text, circuit, max_gates, names, functions };
        let (mut assertion, mut variables) = (ONE, Vec::new());
        while reader.takes("(") {
            match reader.token() {
                "declare-const" => {
                    let (name, width) = (reader.token(), reader.sort()?);
                    variables.push(reader.circuit.variable(width));
                    reader.names.insert(name, Value::Word(variables.last()?.clone()));
                }
                "declare-fun" => {
                    let name = reader.token();
                    reader.expect("(")?;
                    let mut arguments = Vec::new();
                    while !reader.takes(")") {
                        arguments.push(reader.sort()?);
                    }
                    let width = reader.sort()?;
                    reader.functions.insert(name, Function { arguments, width, calls: Vec::new() });
                }
                "assert" => {
                    let Value::Word(holds) = reader.term()? else { return None };
                    assertion = reader.circuit.and(assertion, holds[0]);
                }
                _ => return None,
            }
            reader.expect(")")?;
        }
        reader.token().is_empty().then_some(Script { circuit: reader.circuit, assertion, variables })
    }
}

impl<'a> Reader<'a> {
    fn token(&mut self) -> &'a str {
        let text = self.text.trim_ascii_start();
        let end = text.bytes().position(|byte| matches!(byte, b'(' | b')' | b' ' | b'\n'));
        let token;
        (token, self.text) = text.split_at(end.map_or(text.len(), |end| end.max(1)));
        token
    }

    fn takes(&mut self, tokens: &str) -> bool {
        self.text.trim_ascii_start().strip_prefix(tokens).map(|rest| self.text = rest).is_some()
    }

    fn expect(&mut self, tokens: &str) -> Option<()> {
        self.takes(tokens).then_some(())
    }

    /// The rest of `(_ name index...)`.
    fn indexed(&mut self) -> Option<(&'a str, Vec<usize>)> {
        let (name, mut indices) = (self.token(), Vec::new());
        while !self.takes(")") {
            indices.push(self.token().parse().ok()?);
        }
        Some((name, indices))
    }

    fn sort(&mut self) -> Option<usize> {
        self.expect("(_ ")?;
        self.indexed().filter(|(name, _)| *name == "BitVec")?.1.pop()
    }

    /// A chain of `let`s is as long as the query, so it is read without recursion.
    fn term(&mut self) -> Option<Value> {
        let mut bound = Vec::new();
        while self.takes("(let ((") {
            let (name, value) = (self.token(), self.term()?);
            self.expect("))")?;
            bound.push((name, self.names.insert(name, value)));
        }
        let value = self.body().filter(|_| self.circuit.gates().len() < self.max_gates)?;
        for (name, hidden) in bound.into_iter().rev() {
            self.expect(")")?;
            self.names.remove(name);
            self.names.extend(hidden.map(|hidden| (name, hidden)));
        }
        Some(value)
    }

    fn body(&mut self) -> Option<Value> {
        if self.takes("(_ bv") {
            let (digits, width) = self.indexed()?;
            return Some(Value::Word(constant(*width.first()?, digits.parse().ok()?)));
        } else if !self.takes("(") {
            return Some(match self.token() {
                "#b0" | "false" => Value::Word(vec![ZERO]),
                "#b1" | "true" => Value::Word(vec![ONE]),
                "RNE" => Value::Mode(Rounding::NearestEven),
                "RTZ" => Value::Mode(Rounding::TowardZero),
                "RTP" => Value::Mode(Rounding::Up),
                "RTN" => Value::Mode(Rounding::Down),
                name => self.names.get(name)?.clone(),
            });
        }
        let (name, indices) = if self.takes("(_ ") { self.indexed()? } else { (self.token(), Vec::new()) };
        let mut args = Vec::new();
        while !self.takes(")") {
            args.push(self.term()?);
        }
        if name.contains("fp") {
            return on_floats(&mut self.circuit, name, &indices, &args);
        }
        let word = |arg| if let Value::Word(word) = arg { Some(word) } else { None };
        let args = args.into_iter().map(word).collect::<Option<Vec<Word>>>()?;
        Some(Value::Word(match self.functions.get_mut(name) {
            Some(function) if !args.iter().map(Vec::len).eq(function.arguments.iter().copied()) => return None,
            Some(function) => function.call(&mut self.circuit, args.concat()),
            None => on_words(&mut self.circuit, name, &indices, &args)?,
        }))
    }
}

impl Function {
    /// The result of the first call with these arguments, or else anything.
    fn call(&mut self, circuit: &mut Circuit, args: Word) -> Word {
        let own = circuit.variable(self.width);
        let result = self.calls.iter().rev().fold(own.clone(), |later, (theirs, result)| {
            let is_same = circuit.equal(&args, theirs);
            circuit.choose(is_same, result, &later)
        });
        self.calls.push((args, own));
        result
    }
}

type Binary = fn(&mut Circuit, &[Bit], &[Bit]) -> Word;

fn on_words(circuit: &mut Circuit, name: &str, indices: &[usize], args: &[Word]) -> Option<Word> {
    let mut fold = |step: Binary| {
        let (first, rest) = args.split_first()?;
        rest.iter()
            .try_fold(first.clone(), |so_far, next| (next.len() == first.len()).then(|| step(circuit, &so_far, next)))
    };
    Some(match (name, indices, args) {
        ("and" | "bvand", ..) => fold(|circuit, a, b| circuit.bitwise(Circuit::and, a, b))?,
        ("or" | "bvor", ..) => fold(|circuit, a, b| circuit.bitwise(Circuit::or, a, b))?,
        ("xor" | "bvxor", ..) => fold(|circuit, a, b| circuit.bitwise(Circuit::xor, a, b))?,
        ("bvadd", ..) => fold(|circuit, a, b| circuit.sum(a, b, ZERO))?,
        ("concat", ..) => args.iter().rev().flatten().copied().collect(),
        ("not" | "bvnot", _, [a]) => inverted(a),
        ("bvneg", _, [a]) => circuit.negated_if(ONE, a),
        ("extract", &[high, low], [a]) => a.get(low..=high)?.to_vec(),
        ("zero_extend", [more], [a]) => resized(a, a.len() + more, ZERO),
        ("sign_extend", [more], [a]) => resized(a, a.len() + more, top(a)),
        ("ite", _, [test, yes, no]) if test.len() == 1 && yes.len() == no.len() => circuit.choose(test[0], yes, no),
        (_, _, [a, b]) if a.len() == b.len() => match name {
            "bvsub" => circuit.difference(a, b),
            "bvmul" => circuit.product(a, b),
            "bvudiv" => circuit.divide(a, b).0,
            "bvshl" => circuit.shift_left(a, b),
            "bvlshr" => circuit.shift_right(a, b, ZERO).0,
            "bvashr" => circuit.shift_right(a, b, top(a)).0,
            "=>" => vec![circuit.or(!a[0], b[0])],
            "=" => vec![circuit.equal(a, b)],
            "distinct" => vec![!circuit.equal(a, b)],
            "bvult" => vec![circuit.below(a, b)],
            "bvugt" => vec![circuit.below(b, a)],
            "bvule" => vec![!circuit.below(b, a)],
            "bvuge" => vec![!circuit.below(a, b)],
            "bvslt" => vec![circuit.less(a, b)],
            "bvsgt" => vec![circuit.less(b, a)],
            _ => return None,
        },
        _ => return None,
    })
}

fn on_floats(circuit: &mut Circuit, name: &str, indices: &[usize], args: &[Value]) -> Option<Value> {
    use Value::{Float as F, Mode, Word as W};
    Some(match (name, indices, args) {
        ("to_fp", &[exponent_bits, precision], [W(bits)]) if bits.len() == exponent_bits + precision => {
            F(Float { bits: bits.clone(), exponent_bits })
        }
        ("to_fp", &[exponent_bits, precision], [Mode(mode), from]) => {
            let number = match from {
                F(float) => circuit.unpack(float),
                W(word) => circuit.of_signed(word),
                Mode(_) => return None,
            };
            F(circuit.pack(*mode, &number, Layout { exponent_bits, precision }))
        }
        ("fp", _, [W(sign), W(exponent), W(fraction)]) => {
            F(Float { bits: [&fraction[..], exponent, sign].concat(), exponent_bits: exponent.len() })
        }
        ("fp.to_ieee_bv", _, [F(float)]) => W(float.bits.clone()),
        ("fp.isNaN", _, [F(float)]) => W(vec![circuit.is_nan(float)]),
        ("fp.leq", _, [F(a), F(b)]) | ("fp.geq", _, [F(b), F(a)]) => W(vec![circuit.at_most(a, b)]),
        (_, _, [Mode(mode), floats @ ..]) => {
            let unpack = |arg: &Value| if let F(float) = arg { Some(circuit.unpack(float)) } else { None };
            let (numbers, F(first)) = (floats.iter().map(unpack).collect::<Option<Vec<Number>>>()?, floats.first()?)
            else {
                return None;
            };
            let exact = match (name, *mode, indices, &numbers[..]) {
                ("fp.to_sbv" | "fp.to_ubv", _, &[width], [a]) => return Some(W(circuit.integer(*mode, a, width))),
                ("fp.roundToIntegral", _, _, [a]) => circuit.integral(*mode, a),
                ("fp.sqrt", _, _, [a]) => circuit.root(a),
                ("fp.mul", _, _, [a, b]) => circuit.multiply(a, b),
                ("fp.div", _, _, [a, b]) => circuit.quotient(a, b),
                ("fp.add", Rounding::NearestEven, _, [a, b]) => circuit.add(a, b),
                ("fp.fma", Rounding::NearestEven, _, [a, b, c]) => {
                    let product = circuit.multiply(a, b);
                    circuit.add(&product, c)
                }
                _ => return None,
            };
            F(circuit.pack(*mode, &exact, first.layout()))
        }
        _ => return None,
    })
}
