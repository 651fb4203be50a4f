use waveproof_isa::table::{SrcMods, Traits};

use super::{CORRECT, Rules, run, selected};
use crate::Fault;
use crate::dependence::Dependences;

pub(super) const ALL: &[Fault] = &[
    Fault {
        name: "ignores-op-sel-hi",
        about: "takes a packed source to read only the half that op_sel selects",
        mcpu: "gfx942",
        run: |function, target, seed| {
            run(&Rules { only_half: |mods| Some(selected(mods, SrcMods::OP_SEL)), ..CORRECT }, function, target, seed)
        },
    },
    Fault {
        name: "narrows-dot",
        about: "takes a dot product to obey op_sel",
        mcpu: "gfx1100",
        run: |function, target, seed| {
            let rules =
                Rules { obeys_op_sel: |form| !form.is(Traits::WHOLE) || form.base().contains("DOT"), ..CORRECT };
            run(&rules, function, target, seed)
        },
    },
    Fault {
        name: "misses-anti-dependence",
        about: "lets a write pass an earlier read of the same register",
        mcpu: "gfx900",
        run: |function, target, seed| {
            run(&Rules { must_precede: Dependences::feeds, ..CORRECT }, function, target, seed)
        },
    },
    Fault {
        name: "crosses-exec-write",
        about: "moves a VALU operation across a write of exec",
        mcpu: "gfx900",
        run: |function, target, seed| {
            let rules = Rules {
                adjust: |form, dependences| match form {
                    Some(form) if form.is(Traits::VECTOR) => dependences.without_exec_read(),
                    _ => dependences,
                },
                ..CORRECT
            };
            run(&rules, function, target, seed)
        },
    },
];
