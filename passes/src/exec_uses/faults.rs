use super::{Rules, run};
use crate::Fault;
use crate::dependence::depends_on_exec;
use crate::operands::is_vgpr;

pub(super) const ALL: &[Fault] = &[
    Fault {
        name: "exempts-readfirstlane",
        about: "takes V_READFIRSTLANE_B32 to ignore exec, as V_READLANE_B32 does",
        mcpu: "gfx900",
        run: |function, target, _| {
            let rules = Rules {
                depends_on_exec: |instr, function, target| {
                    instr.opcode != "V_READFIRSTLANE_B32" && depends_on_exec(instr, function, target)
                },
            };
            run(&rules, function, target)
        },
    },
    Fault {
        name: "moves-vgpr-copy",
        about: "moves a COPY to a VGPR, because it carries no use of exec",
        mcpu: "gfx900",
        run: |function, target, _| {
            let rules = Rules {
                depends_on_exec: |instr, function, target| {
                    let to_vgpr = instr.operands.first().is_some_and(|def| is_vgpr(def, function));
                    !(instr.opcode == "COPY" && to_vgpr) && depends_on_exec(instr, function, target)
                },
            };
            run(&rules, function, target)
        },
    },
];
