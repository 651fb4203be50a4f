//! A SAT solver that is given the gates of a circuit as questions come to depend on them.

use batsat::{Callbacks, ClauseKind, Lit, Solver, SolverInterface, SolverOpts, Var, lbool};

use super::gates::{Bit, Circuit, Gate};

/// The conflicts between two looks at the work done.
const SLICE: u64 = 100;
/// Giving the solver a gate takes about as long as so many propagations, and a conflict as long as so many more.
const GATE_WORK: u64 = 4;
const CONFLICT_WORK: u64 = 30;

#[derive(Default)]
struct Conflicts {
    left: u64,
}

impl Callbacks for Conflicts {
    fn on_new_clause(&mut self, _: &[Lit], kind: ClauseKind) {
        self.left = self.left.saturating_sub(u64::from(kind == ClauseKind::Learnt));
    }

    fn stop(&self) -> bool {
        self.left == 0
    }
}

pub struct Clauses {
    solver: Solver<Conflicts>,
    /// Of each gate that the solver has.
    variables: Vec<Option<Var>>,
}

impl Default for Clauses {
    fn default() -> Clauses {
        let options = SolverOpts { min_learnts_lim: 2000, ..SolverOpts::default() };
        Clauses { solver: Solver::new(options, Conflicts::default()), variables: Vec::new() }
    }
}

impl Clauses {
    pub fn asserting(circuit: &Circuit, bit: Bit) -> Clauses {
        let mut clauses = Clauses::default();
        let literal = clauses.load(circuit, bit);
        clauses.solver.add_clause_reuse(&mut vec![literal]);
        clauses
    }

    /// A measure of the time spent that is the same on every machine.
    pub fn work(&self) -> u64 {
        self.solver.num_propagations()
            + GATE_WORK * u64::from(self.solver.num_vars())
            + CONFLICT_WORK * self.conflicts()
    }

    pub fn conflicts(&self) -> u64 {
        self.solver.num_conflicts()
    }

    fn literal(&self, bit: Bit) -> Option<Lit> {
        Some(Lit::new((*self.variables.get(bit.gate())?)?, !bit.is_negated()))
    }

    fn load(&mut self, circuit: &Circuit, root: Bit) -> Lit {
        self.variables.resize(circuit.gates().len(), None);
        let (mut pending, mut new, mut clause) = (vec![root.gate()], Vec::new(), Vec::new());
        while let Some(index) = pending.pop() {
            if self.variables[index].is_none() {
                self.variables[index] = Some(self.solver.new_var_default());
                pending.extend(circuit.gates()[index].inputs().iter().map(|input| input.gate()));
                new.push(index);
            }
        }
        for index in new {
            let out = Bit::of_gate(index);
            let clauses: &[&[Bit]] = match circuit.gates()[index] {
                Gate::Zero => &[&[!out]],
                Gate::Input => &[],
                Gate::And([a, b]) => &[&[!out, a], &[!out, b], &[out, !a, !b]],
                Gate::Xor([a, b]) => &[&[!out, a, b], &[!out, !a, !b], &[out, !a, b], &[out, a, !b]],
                Gate::Select([test, a, b]) => &[
                    &[!out, !test, a],
                    &[out, !test, !a],
                    &[!out, test, b],
                    &[out, test, !b],
                    &[!out, a, b],
                    &[out, !a, !b],
                ],
                Gate::Majority([a, b, c]) => {
                    &[&[!out, a, b], &[!out, a, c], &[!out, b, c], &[out, !a, !b], &[out, !a, !c], &[out, !b, !c]]
                }
            };
            for bits in clauses {
                clause.clear();
                clause.extend(bits.iter().map(|&bit| self.literal(bit).expect("its cone has variables")));
                self.solver.add_clause_reuse(&mut clause);
            }
        }
        self.literal(root).expect("it has a variable")
    }

    /// Whether all of `bits` can be set. `None` if that many conflicts do not tell.
    pub fn allows(&mut self, circuit: &Circuit, bits: &[Bit], conflicts: u64) -> Option<bool> {
        let assumptions = Vec::from_iter(bits.iter().map(|&bit| self.load(circuit, bit)));
        self.search(&assumptions, conflicts)
    }

    /// Whether what is asserted can be. `None` once `goes_on` is false.
    pub fn solve(&mut self, goes_on: impl Fn(&Clauses) -> bool) -> Option<bool> {
        loop {
            let answer = self.search(&[], SLICE);
            if answer.is_some() || !goes_on(self) {
                return answer;
            }
        }
    }

    fn search(&mut self, assumptions: &[Lit], conflicts: u64) -> Option<bool> {
        self.solver.cb_mut().left = conflicts;
        let answer = self.solver.solve_limited(assumptions);
        (answer != lbool::UNDEF).then_some(answer == lbool::TRUE)
    }

    /// In the model of the last question, if that says anything of `bit`.
    pub fn value(&self, bit: Bit) -> Option<bool> {
        Some(self.solver.value_lit(self.literal(bit)?) == lbool::TRUE)
    }
}
