//! LLVM's live intervals demand that the values of one virtual register be connected, as a web of defs and uses.

use std::collections::BTreeMap;

use waveproof_isa::decode::Part;
use waveproof_isa::flow::Graph;
use waveproof_isa::liveness::Liveness;
use waveproof_mir::{Function, Reg, RegFlags, RegOperand, VReg};

/// Disjoint sets of values, each named by its earliest member.
#[derive(Default)]
struct Webs(Vec<usize>);

impl Webs {
    fn add(&mut self) -> usize {
        self.0.push(self.0.len());
        self.0.len() - 1
    }

    fn root(&self, mut value: usize) -> usize {
        while self.0[value] != value {
            value = self.0[value];
        }
        value
    }

    fn join(&mut self, first: usize, second: usize) {
        let (first, second) = (self.root(first), self.root(second));
        self.0[first.max(second)] = first.min(second);
    }
}

/// Gives each web of a register that is written more than once a register of its own. `undef` flags must be right.
pub(crate) fn separate(function: &mut Function, graph: &Graph, liveness: &Liveness) {
    let mut defs: Vec<Reg> =
        function.instrs().flat_map(|instr| instr.regs()).filter(|reg| reg.is_def()).map(|reg| reg.reg).collect();
    defs.sort();
    let repeated = defs.chunk_by(|a, b| a == b).filter(|run| run.len() > 1);
    for vreg in repeated.filter_map(|run| if let Reg::Virt(vreg) = run[0] { Some(vreg) } else { None }) {
        separate_register(function, graph, liveness, vreg);
    }
}

fn separate_register(function: &mut Function, graph: &Graph, liveness: &Liveness, vreg: VReg) {
    let is_it = |reg: &&RegOperand| reg.reg == vreg.into();
    let reads = |reg: &RegOperand| !reg.flags.contains(RegFlags::UNDEF) && (!reg.is_def() || reg.sub.is_some());
    // Value N is the one that enters block N.
    let mut webs = Webs((0..function.blocks.len()).collect());
    let mut of_operand = Vec::new();
    for (index, block) in function.blocks.iter().enumerate() {
        let mut value = index;
        for instr in &block.instrs {
            let named = || instr.regs().filter(is_it);
            if named().next().is_some() && !named().any(reads) {
                value = webs.add();
            }
            of_operand.extend(named().map(|_| value));
        }
        let is_live_into =
            |next: &&usize| Part::whole(vreg.into(), function).is_some_and(|all| liveness.live_in[**next].meets(all));
        graph.successors[index].iter().filter(is_live_into).for_each(|&next| webs.join(value, next));
    }
    let class = function.vregs[&vreg].class;
    let mut names = BTreeMap::from([(webs.root(of_operand[0]), vreg)]);
    let renamed: Vec<VReg> = of_operand
        .iter()
        .map(|&value| *names.entry(webs.root(value)).or_insert_with(|| function.new_vreg(class)))
        .collect();
    let regs = function.blocks.iter_mut().flat_map(|block| &mut block.instrs).flat_map(|instr| instr.regs_mut());
    regs.filter(|reg| reg.reg == vreg.into()).zip(renamed).for_each(|(reg, new)| reg.reg = new.into());
}
