//! What `check` costs on one long function, and `prove` and `blame` on whole compiles.

use std::fs;
use std::process::Command;

use waveproof_generate::ir::{Generator, syntax};

use super::shapes::{Shape, Version};
use super::{Bench, CPU, Figure, UNDECIDED, Usage, figure, target};
use crate::store::At;
use crate::trial::Error;

const SIZES: [usize; 2] = [2000, 20_000];
const DEPTH: usize = 6;
/// In megabytes.
const MEMORY: f64 = 500.0;
/// A function of IR costs `llc` about so many of MIR.
const IR_COST: u64 = 50;

impl Bench {
    /// `check` on each shape of function, right and wrong, at two sizes. A wrong verdict is an error.
    pub fn large(&self) -> Result<Vec<Figure>, Error> {
        let (mut figures, mut peak) = (Vec::new(), 0.0f64);
        for shape in Shape::LONG {
            let (name, small, large) =
                (shape.name(), self.check_shape(shape, SIZES[0])?, self.check_shape(shape, SIZES[1])?);
            for (side, verdict) in ["proved", "refuted"].into_iter().enumerate() {
                figures.push(figure(
                    format!("{name}, {verdict}, ten times"),
                    [large[side].cpu, small[side].cpu],
                    "s",
                    "at most 12",
                ));
                peak = peak.max(large[side].memory);
            }
            figures.push(figure(format!("{name}, refuted to proved"), [small[1].cpu, small[0].cpu], "s", "at most 10"));
            let solved = self.check_version(shape, SIZES[1], Version::Respelled)?;
            figures.push(figure(format!("{name}, solved to proved"), [solved.cpu, large[0].cpu], "s", "at most 10"));
        }
        let nested = self.check_shape(Shape::NestedLoops, DEPTH)?.map(|usage| usage.memory);
        figures.push(figure("memory, the largest of those", [peak, MEMORY], "MB", "at most 1"));
        figures.push(figure("memory, loops six deep", [nested[0].max(nested[1]), MEMORY], "MB", "at most 1"));
        Ok(figures)
    }

    /// `prove` and `blame` on a module of generated IR, against the plain compile.
    pub fn compiles(&self) -> Result<Vec<Figure>, Error> {
        let mut generator = Generator::new(&target()?.with_release(self.llc.release()), 1);
        let functions = (0..self.count.div_ceil(IR_COST)).map(|number| generator.next(&format!("f{number}")).0);
        let path = self.scratch.path().join("module.ll");
        fs::write(&path, syntax::module_text(Vec::from_iter(functions).iter())).at(&path)?;
        let flags = ["-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={CPU}"), "-o", "-"];
        let plain = self.measure(Command::new(self.llc.path()).args(flags).arg(&path), &[0])?.cpu;
        let run = |(words, goal): (&[&str], &'static str)| {
            let mut command = Command::new(&self.waveproof);
            command.args(words).arg(&path).args(["--json", "--jobs=1", "--mcpu", CPU, "--llc"]).arg(self.llc.path());
            let ours = self.measure(&mut command, &[0, 1, UNDECIDED])?;
            Ok(figure(words.join(" "), [ours.cpu, plain], "s", goal).noting(ours))
        };
        let (mut fuzz, out) = (Command::new(&self.waveproof), self.folder()?);
        fuzz.args([
            "fuzz",
            "--ir",
            "--no-reduce",
            "--jobs=1",
            "--mcpu",
            CPU,
            &format!("--count={}", self.count.div_ceil(IR_COST)),
        ]);
        fuzz.arg("--out").arg(out.path()).arg("--llc").arg(self.llc.path()).args(["--", "-O2", "-global-isel=0"]);
        let campaign = figure("fuzz --ir", [self.measure(&mut fuzz, &[0, 1])?.cpu, plain], "s", "at most 3");
        let commands =
            [(&["prove", "--no-steps"][..], "at most 3"), (&["prove"], "at most 15"), (&["blame"], "at most 30")];
        std::iter::once(Ok(campaign)).chain(commands.into_iter().map(run)).collect()
    }

    /// The right rewrite, and the wrong one.
    fn check_shape(&self, shape: Shape, size: usize) -> Result<[Usage; 2], Error> {
        Ok([self.check_version(shape, size, Version::Right)?, self.check_version(shape, size, Version::Wrong)?])
    }

    fn check_version(&self, shape: Shape, size: usize, version: Version) -> Result<Usage, Error> {
        let write = |name: &str, version| {
            let path = self.scratch.path().join(name);
            fs::write(&path, shape.function(size, version)).at(&path).map(|()| path.clone())
        };
        let (paths, mut command) =
            ([write("before.mir", Version::Input)?, write("after.mir", version)?], Command::new(&self.waveproof));
        self.measure(
            command.args(["check", "--jobs=1", "--mcpu", CPU]).args(paths),
            &[i32::from(version == Version::Wrong)],
        )
    }
}
