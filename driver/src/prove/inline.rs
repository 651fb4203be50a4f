//! Puts the translation of a callee in the place of its call, where the compile has inlined it.
//!
//! Both pass values in the registers of the calling convention, so the callee's instructions can run where the call is.

use std::collections::HashSet;

use waveproof_isa::decode::{Exit, Kind};
use waveproof_isa::generic;
use waveproof_mir::{Function, Instr, Operand, Reg, VReg};

/// Calls that one function may have replaced.
const MAX_INLINED: usize = 64;

fn callee_of(instr: &Instr) -> Option<&str> {
    let mut names = instr.explicit().iter().filter(|_| Kind::of(instr.opcode) == Kind::Call);
    names.find_map(|operand| if let Operand::Address(name) = operand { name.strip_prefix('@') } else { None })
}

/// One block that ends in a return, with no frame, no IDs or pointers of its own, and its caller's attributes.
fn is_simple(callee: &Function, caller: &Function) -> bool {
    let [block] = &callee.blocks[..] else { return false };
    let mode = |function: &Function| function.info.as_ref().map(|info| (info.mode, info.no_signed_zeros));
    let loose = |function: &Function| {
        Vec::from_iter(
            function.ir.iter().flat_map(|ir| ir.attributes.clone()).filter(|(key, _)| key.ends_with("-fp-math")),
        )
    };
    let is_plain = |instr: &Instr| instr.mem.is_empty() && (instr.opcode == "COPY" || generic::has_row(instr));
    let Some((last, body)) = block.instrs.split_last() else { return false };
    let has_floats = body.iter().any(generic::may_take_floats);
    Kind::of(last.opcode) == Kind::Exit(Exit::Return)
        && body.iter().all(is_plain)
        && callee.stack.is_empty()
        && (!has_floats || (mode(callee), loose(callee)) == (mode(caller), loose(caller)))
}

/// `function` with each simple callee inlined that `after` no longer names.
pub(super) fn inlined(
    function: &Function,
    after: &Function,
    translate: impl Fn(&str) -> Option<Function>,
) -> Option<Function> {
    let is_named = |name: &str| {
        let mut operands = after.instrs().flat_map(|instr| &instr.operands);
        operands
            .any(|operand| matches!(operand, Operand::Address(text) if text.split([' ', '@']).any(|word| word == name)))
    };
    let mut function = function.instrs().filter_map(callee_of).any(|name| !is_named(name)).then(|| function.clone())?;
    for _ in 0..MAX_INLINED {
        let places = function.blocks.iter().enumerate();
        let mut calls = places
            .flat_map(|(index, block)| block.instrs.iter().enumerate().map(move |(at, instr)| (index, at, instr)));
        let found = calls.find_map(|(index, at, instr)| {
            let callee = translate(callee_of(instr).filter(|name| !is_named(name))?)?;
            is_simple(&callee, &function).then_some((index, at, callee))
        });
        let Some((index, at, mut callee)) = found else { break };
        let first = function.vregs.last_key_value().map_or(0, |(last, _)| last.0 + 1);
        function.vregs.extend(callee.vregs.iter().map(|(reg, info)| (VReg(reg.0 + first), info.clone())));
        let mut body = std::mem::take(&mut callee.blocks[0].instrs);
        body.pop();
        for operand in body.iter_mut().flat_map(Instr::regs_mut) {
            if let Reg::Virt(reg) = &mut operand.reg {
                reg.0 += first;
            }
        }
        function.blocks[index].instrs.splice(at..=at, body);
    }
    let read =
        HashSet::<Reg>::from_iter(function.instrs().flat_map(Instr::regs).filter(|it| !it.is_def()).map(|it| it.reg));
    let is_unused =
        |instr: &Instr| instr.opcode == "G_GLOBAL_VALUE" && instr.regs().all(|def| !read.contains(&def.reg));
    function.blocks.iter_mut().for_each(|block| block.instrs.retain(|instr| !is_unused(instr)));
    Some(function)
}
