use waveproof_mir::{Span, SubReg};

use super::{CORRECT, Rules, run};
use crate::Fault;

pub(super) const ALL: &[Fault] = &[
    Fault {
        name: "composes-subreg",
        about: "composes the def's subregister index with itself, so that sub1 becomes sub2",
        mcpu: "gfx900",
        run: |function, target, seed| run(&Rules { subregister: composed, ..CORRECT }, function, target, seed),
    },
    Fault {
        name: "drops-subreg",
        about: "forgets the def's subregister index, and writes the low end of the register",
        mcpu: "gfx900",
        run: |function, target, seed| {
            let rules = Rules { subregister: |index, _| SubReg(Span { start: 0, ..index.0 }), ..CORRECT };
            run(&rules, function, target, seed)
        },
    },
    Fault {
        name: "other-exec",
        about: "rematerializes a vector def under another exec",
        mcpu: "gfx900",
        run: |function, target, seed| run(&Rules { changes_exec: |_| false, ..CORRECT }, function, target, seed),
    },
];

fn composed(index: SubReg, whole: Span) -> SubReg {
    let twice = Span { start: 2 * index.0.start, ..index.0 };
    if whole.contains(twice) { SubReg(twice) } else { index }
}
