use waveproof_isa::table::Role;

use super::{CORRECT, Rules, run};
use crate::Fault;

pub(super) const ALL: &[Fault] = &[
    Fault {
        name: "ignores-modifier",
        about: "overlooks neg and abs on all sources but the first",
        mcpu: "gfx900",
        run: |function, target, _| {
            let rules = Rules { has_source_modifier: |form, instr| !form.mods(instr, 0).is_empty(), ..CORRECT };
            run(&rules, function, target)
        },
    },
    Fault {
        name: "ignores-clamp",
        about: "drops the clamp bit",
        mcpu: "gfx900",
        run: |function, target, _| {
            let rules = Rules { has_output_modifier: |form, instr| form.field(instr, Role::Omod) != 0, ..CORRECT };
            run(&rules, function, target)
        },
    },
    Fault {
        name: "commutes-without-reversing",
        about: "exchanges the sources and keeps the opcode or predicate",
        mcpu: "gfx900",
        run: |function, target, _| {
            run(&Rules { commuted: |form, target| form.commuted(target).map(|_| form), ..CORRECT }, function, target)
        },
    },
    Fault {
        name: "carry-not-in-vcc",
        about: "shrinks an add or subtract whose carry is in another register than VCC",
        mcpu: "gfx900",
        run: |function, target, _| {
            let rules = Rules {
                is_vcc: |form, mask, target| {
                    let has_carry = form.index(Role::Dst).and(form.index(Role::MaskDst)).is_some();
                    has_carry || (CORRECT.is_vcc)(form, mask, target)
                },
                ..CORRECT
            };
            run(&rules, function, target)
        },
    },
    Fault {
        name: "drops-live-scc",
        about: "makes a bitset, which does not write SCC, although SCC is read",
        mcpu: "gfx900",
        run: |function, target, _| run(&Rules { is_scc_live: |_, _, _, _| false, ..CORRECT }, function, target),
    },
];
