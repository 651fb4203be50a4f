//! `shrink`: gives instructions shorter encodings.

mod faults;
mod fold;
mod scalar;
mod swap;
mod vector;

use waveproof_isa::table::{Form, Role};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, Operand};

use crate::Pass;
use crate::flags::{drop_stale_flags, is_scc_live};
use crate::operands::alu_form;

pub(crate) static PASS: Pass = Pass {
    name: "shrink",
    about: "turns e64 into e32, folds constants, and makes scalar K forms, bitsets and swaps",
    faults: faults::ALL,
    run: |function, target, _| run(&CORRECT, function, target),
};

struct Rules {
    has_source_modifier: fn(&Form, &Instr) -> bool,
    has_output_modifier: fn(&Form, &Instr) -> bool,
    /// The form for exchanged sources.
    commuted: fn(&'static Form, &Target) -> Option<&'static Form>,
    /// Whether the short encoding's VCC can stand for this mask operand.
    is_vcc: fn(&Form, &Operand, &Target) -> bool,
    is_scc_live: fn(&Function, usize, usize, &Target) -> bool,
}

const CORRECT: Rules = Rules {
    has_source_modifier: |form, instr| (0..3).any(|source| !form.mods(instr, source).is_empty()),
    has_output_modifier: |form, instr| form.field(instr, Role::Clamp) != 0 || form.field(instr, Role::Omod) != 0,
    commuted: |form, target| form.commuted(target),
    is_vcc: |_, mask, target| mask.as_reg().is_some_and(|mask| mask.reg == target.vcc().into()),
    is_scc_live,
};

/// What the queries of this pass read.
#[derive(Clone, Copy)]
struct Context<'a> {
    rules: &'a Rules,
    function: &'a Function,
    target: &'a Target,
}

fn run(rules: &Rules, function: &mut Function, target: &Target) {
    let mut folded = Vec::new();
    for block in 0..function.blocks.len() {
        let mut changed = swap::form_swaps(function, block, target);
        for index in 0..function.blocks[block].instrs.len() {
            let context = Context { rules, function, target };
            let instr = &function.blocks[block].instrs[index];
            let Some(form) = alu_form(instr, target) else { continue };
            let short = context.shrunk(instr, form).or_else(|| context.short_scalar(form, block, index));
            let with_constant = context.with_constant(short.as_ref().unwrap_or(instr), block, index);
            folded.extend(with_constant.as_ref().map(|(_, source)| *source));
            if let Some(new) = with_constant.map(|(new, _)| new).or(short) {
                function.blocks[block].instrs[index] = new;
                changed = true;
            }
        }
        if changed {
            drop_stale_flags(&mut function.blocks[block]);
        }
    }
    fold::erase_unused(function, &folded);
}
