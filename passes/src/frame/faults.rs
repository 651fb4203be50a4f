use waveproof_mir::InstrFlags;

use super::{CORRECT, Rules, run};
use crate::Fault;

pub(super) const ALL: &[Fault] = &[
    Fault {
        name: "wrong-wave-shift",
        about: "scales the stack register by 64 in wave32 too",
        mcpu: "gfx1030",
        run: |function, target, _| run(&Rules { wave_shift: |_| 6, ..CORRECT }, function, target),
    },
    Fault {
        name: "false-disjoint",
        about: "marks every OR of a frame address as disjoint",
        mcpu: "gfx900",
        run: |function, target, _| {
            let rules = Rules {
                kept_flags: |instr| {
                    if instr.opcode == "S_OR_B32" { instr.flags | InstrFlags::DISJOINT } else { instr.flags }
                },
                ..CORRECT
            };
            run(&rules, function, target)
        },
    },
    Fault {
        name: "clobbers-scc",
        about: "computes an address without saving a live SCC",
        mcpu: "gfx900",
        run: |function, target, _| run(&Rules { saves_scc: |_| false, ..CORRECT }, function, target),
    },
    Fault {
        name: "unaligned-base",
        about: "ORs the offset into a base that may share its bits, as llvm-project pull request 102345 did",
        mcpu: "gfx900",
        run: |function, target, _| {
            run(&Rules { is_clear_in_base: |_| true, inner_or_flags: InstrFlags::empty(), ..CORRECT }, function, target)
        },
    },
];
