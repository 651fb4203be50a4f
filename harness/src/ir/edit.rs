//! The smaller forms of a function. Each is valid if the function is.

use std::collections::BTreeSet;

use waveproof_generate::ir::syntax::{Form, Function, Instr, Operand, Place, Type, Value};

/// What stands for an operation that only has to be there. A rewrite may fold the first away, and not the second.
fn plain(ty: &Type) -> [&'static str; 2] {
    if ty.is_float() { ["fadd", "fmul"] } else { ["add", "xor"] }
}

/// What an edit must lower, in the order of importance.
fn size(function: &Function) -> [usize; 4] {
    let operands = || function.instrs().flat_map(|instr| &instr.operands);
    let words = function.instrs().map(|instr| instr.words.len()).sum::<usize>()
        + function.arguments.iter().map(|argument| argument.attributes.len()).sum::<usize>()
        + function.attributes.len()
        + function.prefix.len();
    let constants = operands().map(|operand| match operand.value {
        Value::Local(_) => 0,
        Value::Elements(_) => 2,
        _ => 1,
    });
    let oddness = |instr: &Instr| plain(&instr.ty).iter().position(|opcode| *opcode == instr.opcode).unwrap_or(2);
    let unusual = function.instrs().map(oddness).sum();
    let vectors = operands().filter(|operand| operand.ty.is_vector()).count();
    [function.instrs().count(), vectors, unusual, words + constants.sum::<usize>()]
}

/// The name of an instruction, and a number among its edits. It means the same in the forms of a function.
pub(super) type Edit = (String, usize);

struct Forms<'a> {
    function: &'a Function,
    next: Edit,
    all: Vec<(Edit, Function)>,
}

/// The smallest first. What is left keeps its names.
pub(super) fn smaller_forms(function: &Function) -> Vec<(Edit, Function)> {
    let mut forms = Forms { function, next: Edit::default(), all: Vec::new() };
    forms.add(scalarize);
    forms.of_header();
    for (place, instr) in function.places() {
        forms.next = (instr.name.clone(), 0);
        forms.of_result(place, instr);
        forms.of_instr(place, instr);
    }
    let (mut all, limit) = (forms.all, size(function));
    all.retain(|(_, form)| size(form) < limit);
    all.sort_by_key(|(_, form)| size(form));
    let mut seen = std::collections::HashSet::new();
    all.retain(|(_, form)| seen.insert(renamed(form.clone()).to_string()));
    all
}

pub(super) fn renamed(mut function: Function) -> Function {
    function.rename();
    function
}

/// Applies `opcode` to `value` and a new argument, or to two new arguments if there is no value.
fn binary(function: &mut Function, opcode: &str, ty: &Type, value: Option<Operand>) -> Instr {
    let operands = vec![value.unwrap_or_else(|| function.add_argument(ty, false)), function.add_argument(ty, false)];
    Instr { name: function.fresh(), ..Instr::new(ty.clone(), opcode, Form::Binary, operands) }
}

impl Forms<'_> {
    fn add(&mut self, edit: impl FnOnce(&mut Function) -> Option<()>) {
        let mut form = self.function.clone();
        if edit(&mut form).is_some() {
            tidy_blocks(&mut form);
            form.sweep();
            self.all.push((self.next.clone(), form));
        }
        self.next.1 += 1;
    }

    fn of_header(&mut self) {
        fn without(words: &mut Vec<String>, at: usize) -> Option<()> {
            words.remove(at);
            Some(())
        }
        let function = self.function;
        self.add(|form| {
            form.arguments.iter_mut().for_each(|argument| argument.attributes.clear());
            form.attributes.clear();
            Some(())
        });
        (0..function.attributes.len()).for_each(|at| self.add(|form| without(&mut form.attributes, at)));
        (0..function.prefix.len()).for_each(|at| self.add(|form| without(&mut form.prefix, at)));
        for (index, argument) in function.arguments.iter().enumerate() {
            (0..argument.attributes.len())
                .for_each(|at| self.add(|form| without(&mut form.arguments[index].attributes, at)));
        }
    }

    /// Edits that make a result the function's only one, or put another value in its place.
    fn of_result(&mut self, place: Place, instr: &Instr) {
        let result = instr.result();
        let shown = if instr.opcode == "store" { &instr.operands[0] } else { &result };
        if shown.ty.is_number() || shown.ty.is_pointer() {
            self.add(|form| return_only(form, shown, false));
            self.add(|form| return_only(form, shown, true));
        }
        // A value that only has to be read, or only has to be computed.
        for opcode in plain(&shown.ty).into_iter().filter(|_| shown.ty.is_number()) {
            self.add(|form| return_read(form, shown, opcode));
            self.add(|form| {
                for (at, operand) in instr.operands.iter().enumerate().filter(|_| *shown == result) {
                    if operand.ty.is_number() && form.source(operand).is_some() && instr.form != Form::Phi {
                        form.at_mut(place).operands[at] = form.add_argument(&operand.ty, false);
                    }
                }
                return_read(form, shown, opcode)
            });
        }
        if result.ty.is_number() && instr.form != Form::Phi {
            self.add(|form| {
                *form.at_mut(place) =
                    Instr { name: instr.name.clone(), ..binary(form, plain(&result.ty)[0], &result.ty, None) };
                Some(())
            });
        }
        let replace = |form: &mut Function, with: Value| {
            form.replace_uses(&instr.name, &with);
            form.blocks[place.block].instrs.remove(place.index);
            Some(())
        };
        if result.ty.is_number() || result.ty.is_pointer() {
            for is_uniform in [false, true] {
                self.add(|form| {
                    let argument = form.add_argument(&result.ty, is_uniform && !self.function.is_kernel());
                    replace(form, argument.value)
                });
            }
        } else if result.ty == Type::Void && !instr.is_terminator() {
            self.add(|form| replace(form, Value::Bits(0)));
        }
        // The operands of a phi do not dominate its readers.
        let is_safe = |operand: &&Operand| instr.form != Form::Phi || self.function.source(operand).is_none();
        for operand in
            instr.operands.iter().filter(|operand| operand.ty == result.ty).filter(is_safe).collect::<Vec<_>>()
        {
            self.add(|form| replace(form, operand.value.clone()));
        }
    }

    /// Edits that make one instruction plainer.
    fn of_instr(&mut self, place: Place, instr: &Instr) {
        let mut change = |edit: &dyn Fn(&mut Instr)| {
            self.add(|form| {
                edit(form.at_mut(place));
                Some(())
            });
        };
        for at in (0..instr.words.len()).filter(|at| Instr::FLAGS.contains(&instr.words[*at].as_str())) {
            change(&|own| drop(own.words.remove(at)));
        }
        let targets: Vec<&Operand> = instr.operands.iter().filter(|operand| operand.ty == Type::Label).collect();
        for target in targets.iter().filter(|_| instr.is_terminator() && targets.len() > 1) {
            change(&|own| *own = Instr { name: own.name.clone(), ..Instr::branch(vec![(*target).clone()]) });
        }
        if instr.opcode == "fsub" && instr.operands[0].name().is_none() {
            let negation = Instr::new(instr.ty.clone(), "fneg", Form::Listed, instr.operands[1..].to_vec());
            change(&|own| *own = Instr { name: own.name.clone(), ..negation.clone() });
        }
        // An operation that only has to be there becomes a sum.
        let alike: Vec<Operand> = instr.operands.iter().filter(|operand| operand.ty == instr.ty).cloned().collect();
        let is_replaceable = instr.ty.is_number() && instr.form != Form::Phi && !alike.is_empty();
        for opcode in plain(&instr.ty).into_iter().filter(|_| is_replaceable) {
            let operands = [alike.clone(), alike.clone()].concat();
            let sum = Instr::new(instr.ty.clone(), opcode, Form::Binary, operands[..2].to_vec());
            change(&|own| *own = Instr { name: own.name.clone(), ..sum.clone() });
        }
        for (at, operand) in instr.operands.iter().enumerate().filter(|(_, operand)| operand.name().is_none()) {
            let is_mask = instr.opcode == "shufflevector" && at == 2;
            if let Value::Elements(elements) = &operand.value
                && !is_mask
            {
                for element in elements.iter().filter(|element| matches!(element, Value::Bits(_))).take(2) {
                    self.add(|form| {
                        form.at_mut(place).operands[at].value = element.clone();
                        Some(())
                    });
                }
            }
            // The later operands of an intrinsic may have to be immediates.
            let values = if instr.opcode.contains("amdgcn") { 1 } else { 2 };
            let is_free = instr.takes_any_value(at)
                || instr.form == Form::Call && operand.ty == instr.ty && instr.ty.width() > 1 && at < values;
            if is_free && operand.ty.is_number() {
                self.add(|form| {
                    form.at_mut(place).operands[at] = form.add_argument(&operand.ty, false);
                    Some(())
                });
            }
        }
    }
}

/// Makes `value` the result of a function with one `ret`.
fn return_only(function: &mut Function, value: &Operand, drops_stores: bool) -> Option<()> {
    let exits: Vec<Place> = function.places().filter(|(_, instr)| instr.opcode == "ret").map(|(at, _)| at).collect();
    let [exit] = exits[..] else { return None };
    function.available(exit).find(|available| available == value)?;
    function.at_mut(exit).operands = vec![value.clone()];
    if function.is_kernel() {
        function.arguments.iter_mut().for_each(|argument| argument.attributes = vec!["inreg".to_owned()]);
    }
    function.prefix.clear();
    function.blocks.iter_mut().for_each(|block| block.instrs.retain(|instr| !drops_stores || instr.opcode != "store"));
    Some(())
}

/// Returns only what `opcode` makes of `value`.
fn return_read(function: &mut Function, value: &Operand, opcode: &str) -> Option<()> {
    return_only(function, value, true)?;
    let (exit, _) = function.places().find(|(_, instr)| instr.opcode == "ret")?;
    let reader = binary(function, opcode, &value.ty, Some(value.clone()));
    function.at_mut(exit).operands = vec![reader.result()];
    function.blocks[exit.block].instrs.insert(exit.index, reader);
    Some(())
}

/// Keeps one lane of a function that treats all lanes alike.
fn scalarize(function: &mut Function) -> Option<()> {
    let is_lanewise = |instr: &Instr| {
        let values = instr.operands.iter().filter(|operand| operand.ty.is_vector());
        let lanes: BTreeSet<u32> = values.map(|operand| operand.ty.lanes()).collect();
        let is_special =
            instr.opcode.contains("amdgcn") || instr.opcode.contains("element") || instr.opcode == "shufflevector";
        let keeps_lanes = instr.ty == Type::Void || lanes.iter().all(|lanes| *lanes == instr.ty.lanes());
        let is_aggregate = matches!(instr.ty, Type::Struct(_)) || instr.opcode == "extractvalue";
        !is_aggregate && (lanes.is_empty() && !instr.ty.is_vector() || !lanes.is_empty() && keeps_lanes && !is_special)
    };
    function.instrs().all(is_lanewise).then_some(())?;
    function.arguments.iter_mut().for_each(|argument| argument.ty = argument.ty.element().clone());
    for instr in function.instrs_mut() {
        for ty in instr.operands.iter().map(|operand| &operand.ty).chain([&instr.ty]).filter(|ty| ty.is_vector()) {
            instr.opcode = instr.opcode.replace(&ty.mangled(), &ty.element().mangled());
        }
        instr.ty = instr.ty.element().clone();
        for operand in &mut instr.operands {
            operand.ty = operand.ty.element().clone();
            if let Value::Elements(elements) = &operand.value {
                operand.value = elements.first()?.clone();
            }
        }
    }
    Some(())
}

fn successors(function: &Function, block: usize) -> Vec<String> {
    let operands = function.blocks[block].instrs.last().into_iter().flat_map(|last| &last.operands);
    operands.filter(|operand| operand.ty == Type::Label).filter_map(Operand::name).map(str::to_owned).collect()
}

/// Removes the blocks and the edges of phis that control no longer reaches, and joins blocks that always follow each other.
fn tidy_blocks(function: &mut Function) {
    let index = |function: &Function, label: &str| function.blocks.iter().position(|block| block.label == label);
    let (mut edges, mut waiting) = (Vec::<(String, String)>::new(), vec![0]);
    while let Some(block) = waiting.pop() {
        for to in successors(function, block) {
            waiting.extend(index(function, &to).filter(|at| *at > 0 && edges.iter().all(|(_, seen)| *seen != to)));
            edges.push((function.blocks[block].label.clone(), to));
        }
    }
    let entry = function.blocks[0].label.clone();
    function.blocks.retain(|block| block.label == entry || edges.iter().any(|(_, to)| *to == block.label));
    for block in &mut function.blocks {
        for phi in block.instrs.iter_mut().filter(|instr| instr.form == Form::Phi) {
            let sources = edges.iter().filter(|(_, to)| *to == block.label);
            let edge = |(from, _): &(String, String)| phi.operands.chunks(2).find(|edge| edge[1].name() == Some(from));
            phi.operands = sources.filter_map(edge).flatten().cloned().collect();
        }
    }
    let is_trivial = |instr: &Instr| instr.form == Form::Phi && instr.operands.len() == 2;
    while let Some((place, phi)) =
        { function.places().find(|(_, instr)| is_trivial(instr)).map(|(at, phi)| (at, phi.clone())) }
    {
        function.replace_uses(&phi.name, &phi.operands[0].value);
        function.blocks[place.block].instrs.remove(place.index);
    }
    for block in (0..function.blocks.len()).rev() {
        let [next] = &successors(function, block)[..] else { continue };
        let is_only_way = edges.iter().filter(|(_, to)| to == next).count() == 1;
        if let Some(at) = index(function, next).filter(|at| is_only_way && *at > block) {
            let joined = function.blocks.remove(at);
            let first = &mut function.blocks[block];
            first.instrs.pop();
            first.instrs.extend(joined.instrs);
            let label = Value::Local(first.label.clone());
            function.replace_uses(&joined.label, &label);
        }
    }
}

#[cfg(test)]
mod tests {
    use waveproof_driver::llc::Llc;
    use waveproof_generate::ir::Generator;
    use waveproof_generate::ir::syntax::module_text;
    use waveproof_isa::target::Target;

    use super::*;

    #[test]
    fn each_smaller_form_is_valid() {
        let (llc, target) = (Llc::find(None).unwrap(), Target::new("amdgcn-amd-amdhsa", Some("gfx1100"), "").unwrap());
        if llc.skips_test_that_needs(22) {
            return;
        }
        let functions = (0..500).map(|seed| Generator::new(&target, seed).next("f").0);
        let forms = functions.flat_map(|function| smaller_forms(&function)).map(|(_, form)| form).enumerate();
        let forms: Vec<Function> = forms.map(|(at, form)| Function { name: format!("f{at}"), ..form }).collect();
        assert!(forms.len() > 5000);
        let flags = ["-O0", "-stop-after=verify", "-o", "/dev/null"].map(str::to_owned);
        let run =
            llc.transcript(&[Llc::target_args(&target), flags.into()].concat(), &module_text(forms.iter())).unwrap();
        assert!(run.fault.is_none(), "{:.2000}", run.log);
    }
}
