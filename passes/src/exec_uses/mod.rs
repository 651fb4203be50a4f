//! `exec-uses`: moves instructions that do not depend on exec across writes of exec.

mod faults;

use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, PhysReg};

use crate::Pass;
use crate::dependence::{Dependences, depends_on_exec};
use crate::flags::drop_stale_flags;

pub(crate) static PASS: Pass = Pass {
    name: "exec-uses",
    about: "moves instructions that do not depend on exec across writes of exec",
    faults: faults::ALL,
    run: |function, target, _| run(&CORRECT, function, target),
};

struct Rules {
    depends_on_exec: fn(&Instr, &Function, &Target) -> bool,
}

const CORRECT: Rules = Rules { depends_on_exec };

struct Node {
    instr: Instr,
    dependences: Option<Dependences>,
    /// It does not depend on exec, and has not had its turn.
    may_move: bool,
}

fn run(rules: &Rules, function: &mut Function, target: &Target) {
    for block in 0..function.blocks.len() {
        let node = |instr: Instr| {
            let may_move = !(rules.depends_on_exec)(&instr, function, target);
            let dependences = Dependences::of(&instr, function, target);
            Node {
                dependences: if may_move { dependences.map(Dependences::without_exec_read) } else { dependences },
                instr,
                may_move,
            }
        };
        let mut nodes: Vec<Node> = function.blocks[block].instrs.iter().cloned().map(node).collect();
        let (mut index, mut changed) = (0, false);
        while index < nodes.len() {
            if !std::mem::take(&mut nodes[index].may_move) {
                index += 1;
            } else if let Some(distance) = distance_to_exec_write(&nodes[index], nodes[..index].iter().rev()) {
                nodes[index - distance..=index].rotate_right(1);
                changed = true;
            } else if let Some(distance) = distance_to_exec_write(&nodes[index], nodes[index + 1..].iter()) {
                nodes[index..=index + distance].rotate_left(1);
                changed = true;
            }
        }
        if changed {
            function.blocks[block].instrs = nodes.into_iter().map(|node| node.instr).collect();
            drop_stale_flags(&mut function.blocks[block]);
        }
    }
}

/// How many instructions of `path` must be passed to cross the first write of exec, if `node` may pass them all.
fn distance_to_exec_write<'n>(node: &Node, path: impl Iterator<Item = &'n Node>) -> Option<usize> {
    let moved = node.dependences.as_ref()?;
    let mut passable = path.map_while(|other| other.dependences.as_ref().filter(|other| !moved.conflicts(other)));
    Some(passable.position(|other| other.writes(PhysReg::EXEC))? + 1)
}
