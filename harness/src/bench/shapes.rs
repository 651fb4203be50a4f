//! One long function of a given shape, a right rewrite of it, and a wrong one.

/// What the function mostly consists of.
#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    Line,
    Stores,
    /// Each at an address of its own, so that hardly a state keeps them all aligned.
    ScatteredStores,
    DivergentIfs,
    Loops,
    /// Its size is its depth.
    NestedLoops,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    Input,
    /// Every sum has its sources the other way round.
    Right,
    /// So has this, and its first sum is spelled in a way that takes a solver.
    Respelled,
    /// Like the right one, but its first constant is off by one.
    Wrong,
}

struct Writer {
    version: Version,
    lines: Vec<String>,
    registers: usize,
    block: usize,
}

impl Shape {
    /// Those whose size is their length.
    pub const LONG: [Shape; 5] =
        [Shape::Line, Shape::Stores, Shape::ScatteredStores, Shape::DivergentIfs, Shape::Loops];

    pub fn name(self) -> &'static str {
        match self {
            Shape::Line => "a straight line",
            Shape::Stores => "stores",
            Shape::ScatteredStores => "scattered stores",
            Shape::DivergentIfs => "divergent ifs",
            Shape::Loops => "loops in a row",
            Shape::NestedLoops => "nested loops",
        }
    }

    /// With about `size` instructions.
    pub fn function(self, size: usize, version: Version) -> String {
        let mut writer = Writer { version, lines: Vec::new(), registers: 3, block: 0 };
        let mut value = writer.first_sum();
        if let Shape::NestedLoops = self {
            value = writer.loops(size, &value);
        }
        while writer.lines.len() < size {
            value = match self {
                Shape::Line | Shape::NestedLoops => writer.step(&value),
                Shape::Stores => writer.store(&value),
                Shape::ScatteredStores => writer.scattered_store(&value),
                Shape::DivergentIfs => writer.divergent_if(&value),
                Shape::Loops => writer.loops(1, &value),
            };
        }
        format!(
            "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n  liveins: $vgpr0, $vgpr2_vgpr3, $sgpr0\n  \
             %0:vgpr_32 = COPY $vgpr0\n  %1:vreg_64 = COPY $vgpr2_vgpr3\n  %2:sreg_32 = COPY $sgpr0\n  \
             %3:sreg_32 = S_MOV_B32 0\n  {}\n  S_ENDPGM 0, implicit {value}\n...\n",
            writer.lines.join("\n  ")
        )
    }
}

impl Writer {
    fn define(&mut self, class: &str, operation: String) -> String {
        self.registers += 1;
        self.lines.push(format!("%{}:{class} = {operation}", self.registers));
        format!("%{}", self.registers)
    }

    fn next_block(&mut self) -> usize {
        self.block += 1;
        self.lines.push(format!("bb.{}:", self.block));
        self.block
    }

    fn first_sum(&mut self) -> String {
        let constant = 100 + usize::from(self.version == Version::Wrong);
        let constant = self.define("vgpr_32", format!("V_MOV_B32_e32 {constant}, implicit $exec"));
        // Every version has as many registers, since later constants follow from their numbers.
        let is_respelled = self.version == Version::Respelled;
        let parts = if is_respelled { ["V_OR_B32_e32", "V_AND_B32_e32"] } else { ["V_XOR_B32_e32"; 2] }
            .map(|opcode| self.define("vgpr_32", format!("{opcode} {constant}, %0, implicit $exec")));
        let sources = if is_respelled { parts.join(", ") } else { format!("{constant}, %0") };
        self.define("vgpr_32", format!("V_ADD_U32_e32 {sources}, implicit $exec"))
    }

    fn step(&mut self, value: &str) -> String {
        let sources = if self.version == Version::Input { format!("{value}, %0") } else { format!("%0, {value}") };
        let sum = self.define("vgpr_32", format!("V_ADD_U32_e32 {sources}, implicit $exec"));
        self.define("vgpr_32", format!("V_XOR_B32_e32 {}, {sum}, implicit $exec", self.registers % 61))
    }

    fn store(&mut self, value: &str) -> String {
        let (result, offset) = (self.step(value), self.registers * 4 % 4096);
        self.lines.push(format!(
            "GLOBAL_STORE_DWORD %1, {result}, {offset}, 0, implicit $exec :: (store (s32), addrspace 1)"
        ));
        result
    }

    fn scattered_store(&mut self, value: &str) -> String {
        let result = self.step(value);
        let spelled = if self.version == Version::Input { "e64" } else { "e32" };
        let low = self.define("vgpr_32", format!("V_NOT_B32_{spelled} {result}, implicit $exec"));
        let address = self.define("vreg_64", format!("REG_SEQUENCE {low}, %subreg.sub0, %0, %subreg.sub1"));
        self.lines.push(format!(
            "GLOBAL_STORE_DWORD {address}, {result}, 0, 0, implicit $exec :: (store (s32), addrspace 1)"
        ));
        result
    }

    fn divergent_if(&mut self, value: &str) -> String {
        const MASKS: &str = "implicit-def $exec, implicit-def dead $scc, implicit $exec";
        let before = self.block;
        let condition = self.define("sreg_64", format!("V_CMP_LT_U32_e64 {}, {value}, implicit $exec", before % 64));
        let saved = self.define("sreg_64", format!("SI_IF {condition}, %bb.{}, {MASKS}", before + 2));
        let (inside, changed) = (self.next_block(), self.step(value));
        self.next_block();
        let merged = self.define("vgpr_32", format!("PHI {value}, %bb.{before}, {changed}, %bb.{inside}"));
        self.lines.push(format!("SI_END_CF {saved}, {MASKS}"));
        merged
    }

    fn loops(&mut self, depth: usize, value: &str) -> String {
        if depth == 0 {
            return self.step(value);
        }
        let (before, head, at) = (self.block, self.next_block(), self.lines.len());
        let count = self.define("sreg_32", format!("PHI %3, %bb.{before}"));
        let carried = self.define("vgpr_32", format!("PHI {value}, %bb.{before}"));
        let result = self.loops(depth - 1, &carried);
        let next = self.define("sreg_32", format!("S_ADD_I32 {count}, 1, implicit-def dead $scc"));
        self.lines[at] += &format!(", {next}, %bb.{}", self.block);
        self.lines[at + 1] += &format!(", {result}, %bb.{}", self.block);
        self.lines.push(format!("S_CMP_LT_U32 {next}, %2, implicit-def $scc"));
        self.lines.push(format!("S_CBRANCH_SCC1 %bb.{head}, implicit $scc"));
        self.next_block();
        result
    }
}

#[cfg(test)]
mod tests {
    use waveproof_driver::judge::check_pair;
    use waveproof_isa::target::Target;
    use waveproof_mir::Module;
    use waveproof_refine::{Outcome, Verdict};
    use waveproof_search::{Options, Prover};

    use super::*;

    fn check(shape: Shape, size: usize, output: &str) -> Outcome {
        let target = Target::new("amdgcn-amd-amdhsa", Some("gfx900"), "").unwrap();
        let [before, after] = [&shape.function(size, Version::Input), output]
            .map(|text| Module::parse(text, "shape").unwrap().functions.remove(0));
        check_pair(&mut Prover::new(Options::default()), &before, &after, &target)
    }

    #[test]
    fn one_rewrite_that_takes_a_solver_is_decided_in_a_long_function() {
        const SIZE: usize = 700;
        // The AND loses its bits where a product has one value, which no test meets.
        let rarely = "%9000:vgpr_32 = V_MUL_LO_U32_e64 %0, %2, implicit $exec
            %9001:vgpr_32 = V_XOR_B32_e32 1234573, %9000, implicit $exec
            %9002:sreg_64_xexec = V_CMP_EQ_U32_e64 0, %9001, implicit $exec
            %9003:vgpr_32 = V_CNDMASK_B32_e64 0, %0, 0, 0, %9002, implicit $exec
            %6:vgpr_32 = V_AND_B32_e32 %4, %9003";
        for shape in Shape::LONG {
            let right = shape.function(SIZE, Version::Respelled);
            let wrong = right.replace("%6:vgpr_32 = V_AND_B32_e32 %4, %0", rarely);
            assert_eq!(check(shape, SIZE, &right).verdict, Verdict::Proved, "{shape:?}");
            assert!(!check(shape, SIZE, &wrong).verdict.is_accepted(), "{shape:?}");
        }
    }

    #[test]
    fn long_functions_are_proved_or_refuted_in_a_few_lines() {
        let shapes = Shape::LONG.map(|shape| (shape, 1500));
        for (shape, size) in shapes.into_iter().chain([(Shape::NestedLoops, 6)]) {
            let [proof, refutation] =
                [Version::Right, Version::Wrong].map(|it| check(shape, size, &shape.function(size, it)));
            assert_eq!((proof.verdict, refutation.verdict), (Verdict::Proved, Verdict::Refuted), "{shape:?}");
            let trace = refutation.counterexample.unwrap().after;
            assert!(trace.len() < 120 && trace.iter().any(|step| step.instruction.contains("_e32 101")), "{trace:#?}");
        }
    }
}
