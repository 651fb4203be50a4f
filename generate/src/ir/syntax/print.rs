//! Prints functions as every `llc` from 15 on reads them.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use super::tree::{Form, Function, Instr, Operand, Value};
use super::types::{Float, Type};

fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Each word with a space behind it.
fn words(words: &[String]) -> String {
    words.iter().map(|word| format!("{word} ")).collect()
}

fn float(format: Float, bits: u128) -> String {
    let number = format.decode(bits);
    match format {
        // LLVM takes a decimal only if it is exact.
        _ if number.abs() < 1e9 && (number * 1024.0).fract() == 0.0 => format!("{number:?}"),
        Float::Half => format!("0xH{bits:04X}"),
        Float::Brain => format!("0xR{bits:04X}"),
        // A conversion would quiet it.
        Float::Single if number.is_nan() => {
            format!("0x{:016X}", (bits >> 31) << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29)
        }
        Float::Single => format!("0x{:016X}", number.to_bits()),
        Float::Double => format!("0x{bits:016X}"),
    }
}

fn value(ty: &Type, own: &Value) -> String {
    let element = |own| format!("{} {}", ty.element(), value(ty.element(), own));
    match (own, ty) {
        (Value::Local(name), _) => format!("%{name}"),
        (Value::Word(word), _) => word.clone(),
        (Value::Elements(elements), _) if elements.iter().all(|own| *own == Value::Bits(0)) => {
            value(ty, &Value::Bits(0))
        }
        (Value::Elements(elements), _) => format!("<{}>", list(elements.iter().map(element))),
        (Value::Bits(bits), Type::Int(1)) => (*bits != 0).to_string(),
        (Value::Bits(bits), Type::Int(width)) => {
            let unused = 128u32.saturating_sub(*width);
            ((*bits as i128) << unused >> unused).to_string()
        }
        (Value::Bits(bits), Type::Float(format)) => float(*format, *bits),
        (Value::Bits(1..), Type::Vector(lanes, _)) => format!("<{}>", list((0..*lanes).map(|_| element(own)))),
        (Value::Bits(_), _) => "zeroinitializer".to_owned(),
    }
}

impl Display for Operand {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{} {}", self.ty, value(&self.ty, &self.value))
    }
}

impl Display for Instr {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Instr { ty, opcode, operands, .. } = self;
        let (words, bare) = (words(&self.words), |operand: &Operand| value(&operand.ty, &operand.value));
        if *ty != Type::Void {
            write!(out, "%{} = ", self.name)?;
        }
        match &self.form {
            Form::Binary => write!(out, "{opcode} {words}{}, {}", operands[0], bare(&operands[1])),
            Form::Cast => write!(out, "{opcode} {words}{} to {ty}", operands[0]),
            Form::Listed if opcode == "ret" && operands.is_empty() => out.write_str("ret void"),
            Form::Listed => out.write_str(format!("{opcode} {words}{}", list(operands)).trim_end()),
            Form::Typed(first) => {
                write!(out, "{opcode} {words}{first}")?;
                operands.iter().try_for_each(|operand| write!(out, ", {operand}"))
            }
            Form::Call => write!(out, "call {words}{ty} @{opcode}({})", list(operands)),
            Form::Phi => {
                let edges = operands.chunks(2).map(|edge| format!("[ {} ]", list(edge.iter().map(bare))));
                write!(out, "phi {words}{ty} {}", list(edges))
            }
            Form::Switch => {
                let cases: String = operands[2..].chunks(2).map(|case| format!(" {}", list(case))).collect();
                write!(out, "switch {} [{cases} ]", list(&operands[..2]))
            }
        }?;
        out.write_str(&self.tail)
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let arguments = self.arguments.iter().map(|it| format!("{} {}%{}", it.ty, words(&it.attributes), it.name));
        let (prefix, attributes) = (words(&self.prefix), words(&self.attributes));
        writeln!(out, "define {prefix}{} @{}({}) {attributes}{{", self.result_type(), self.name, list(arguments))?;
        for block in &self.blocks {
            if self.blocks.len() > 1 {
                writeln!(out, "{}:", block.label)?;
            }
            block.instrs.iter().try_for_each(|instr| writeln!(out, "  {instr}"))?;
        }
        out.write_str("}\n")
    }
}

/// A whole file: the functions, and what they use.
pub fn module_text<'a>(functions: impl Iterator<Item = &'a Function> + Clone) -> String {
    let declaration = |call: &Instr| {
        let convention: Vec<String> =
            call.words.iter().filter(|word| !Instr::FLAGS.contains(&word.as_str())).cloned().collect();
        let types = list(call.operands.iter().map(|operand| &operand.ty));
        format!("declare {}{} @{}({types})\n", words(&convention), call.ty, call.opcode)
    };
    let is_defined = |call: &Instr| functions.clone().any(|function| function.name == call.opcode);
    let calls = functions.clone().flat_map(Function::instrs).filter(|instr| instr.form == Form::Call);
    let globals = functions.clone().flat_map(|function| &function.globals).map(|line| format!("{line}\n"));
    let declared: BTreeSet<String> = calls.filter(|call| !is_defined(call)).map(declaration).chain(globals).collect();
    let mut parts: Vec<String> = functions.map(Function::to_string).collect();
    parts.extend((!declared.is_empty()).then(|| declared.into_iter().collect()));
    parts.join("\n")
}
