//! Which machine passes ran, and the dumps of each function.

use std::collections::HashMap;

use waveproof_mir::Dump;

/// The part of a compile that a pass belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Ir,
    /// The selector, or any pass of GlobalISel.
    Selection,
    Machine,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Stage::Ir => "ir",
            Stage::Selection => "selection",
            Stage::Machine => "machine",
        }
    }
}

/// One place of a pass in the pipeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PassRun {
    /// As the pass manager in use names it.
    pub pass: String,
    /// How often the pass has run before, as `-stop-before` counts.
    pub instance: u32,
    /// The index in [`Trace::passes`](super::Trace::passes).
    pub position: usize,
    pub stage: Stage,
}

/// What a pass does that its dump does not show, or that makes it a place to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Select,
    FinalizeSelection,
    MergeAllocas,
    PlaceLocals,
    NarrowCallMasks,
    LowerSgprSpills,
    AllocateWholeWave,
    ReserveWholeWave,
    LayOutFrame,
    RelaxBranches,
    CollectCallMasks,
}

impl PassRun {
    pub(super) fn role(&self) -> Option<Role> {
        Some(match self.pass.as_str() {
            "amdgpu-isel" | "instruction-select" | "reset-machine-function" | "ResetMachineFunction" => Role::Select,
            "finalize-isel" => Role::FinalizeSelection,
            "stack-coloring" => Role::MergeAllocas,
            "localstackalloc" => Role::PlaceLocals,
            "reg-usage-propagation" | "Register Usage Information Propagation" => Role::NarrowCallMasks,
            "si-lower-sgpr-spills" => Role::LowerSgprSpills,
            "si-pre-allocate-wwm-regs" => Role::AllocateWholeWave,
            "amdgpu-reserve-wwm-regs" => Role::ReserveWholeWave,
            "prologepilog" | "prolog-epilog" => Role::LayOutFrame,
            "branch-relaxation" => Role::RelaxBranches,
            "RegUsageInfoCollector" | "reg-usage-collector" => Role::CollectCallMasks,
            _ => return None,
        })
    }
}

pub(super) struct Dumped {
    pub name: String,
    /// One for each pass that ran on the function: its dump, if that differs from the last.
    pub texts: Vec<Option<Box<str>>>,
    /// Whether its passes are those of [`Pipeline::runs`], so that positions mean the same.
    pub is_in_step: bool,
}

#[derive(Default)]
pub(super) struct Pipeline {
    pub runs: Vec<PassRun>,
    pub functions: Vec<Dumped>,
    pub indices: HashMap<String, usize>,
    /// The function and position of the last dump.
    pub last: Option<(String, usize)>,
    pub is_new_pass_manager: bool,
}

impl Pipeline {
    pub fn read(stderr: &str) -> Pipeline {
        let (mut pipeline, mut names, mut last) = (Pipeline::default(), Vec::new(), None);
        // Functions without a name cannot be told apart.
        for dump in Dump::all(stderr).filter(|dump| !is_verifier(dump.pass) && !dump.function.is_empty()) {
            let index = match pipeline.indices.get(dump.function) {
                Some(index) => *index,
                None if dump.text.is_some() => pipeline.add(&dump),
                None => continue,
            };
            let function = &mut pipeline.functions[index];
            let position = function.texts.len();
            match names.get(position) {
                Some(name) => function.is_in_step &= *name == dump.pass,
                None => names.push(dump.pass),
            }
            let previous = function.texts.iter().rev().find_map(Option::as_deref);
            function.texts.push(dump.text.filter(|text| Some(*text) != previous).map(Into::into));
            last = Some((dump.function, position));
        }
        pipeline.last = last.map(|(function, position)| (function.to_owned(), position));
        pipeline.name_runs(names);
        pipeline
    }

    fn add(&mut self, first: &Dump) -> usize {
        self.is_new_pass_manager = first.is_new_pass_manager;
        self.indices.insert(first.function.to_owned(), self.functions.len());
        self.functions.push(Dumped { name: first.function.to_owned(), texts: Vec::new(), is_in_step: true });
        self.functions.len() - 1
    }

    fn name_runs(&mut self, names: Vec<&str>) {
        let mut counts = HashMap::new();
        let run = |(position, pass): (usize, &str)| {
            let instance = *counts.entry(pass.to_owned()).and_modify(|count| *count += 1).or_insert(0);
            PassRun { pass: pass.to_owned(), instance, position, stage: Stage::Machine }
        };
        self.runs = names.into_iter().enumerate().map(run).collect();
        let selection = self.runs.iter().rposition(|run| run.role() == Some(Role::Select)).map_or(0, |last| last + 1);
        self.runs[..selection].iter_mut().for_each(|run| run.stage = Stage::Selection);
    }

    /// The new pass manager's dumps name classes. `listing`, from `-print-pipeline-passes`, has the names that flags
    /// take, in the same order.
    pub fn rename(&mut self, listing: &str) {
        let lists = listing.split("machine-function(").skip(1).filter_map(|rest| rest.split(')').next());
        let names = lists.flat_map(|list| list.split(',')).filter(|name| !is_verifier(name));
        let names = names.map(|name| if name.starts_with("require<") { name } else { without_options(name) });
        self.name_runs(names.take(self.runs.len()).collect());
        self.functions.iter_mut().for_each(|function| {
            // Only the pass that frees the function may follow.
            function.is_in_step &= function.texts.iter().skip(self.runs.len()).all(Option::is_none);
            function.texts.truncate(self.runs.len());
        });
    }

    pub fn find(&self, role: Role) -> Option<&PassRun> {
        self.runs.iter().find(|run| run.role() == Some(role))
    }

    /// The latest pass to stop after. From there on, a stopped compile is the same as a whole one.
    pub fn last_stop(&self) -> Option<&PassRun> {
        let stops = [Role::CollectCallMasks, Role::RelaxBranches, Role::LayOutFrame];
        stops.into_iter().find_map(|role| self.find(role))
    }
}

fn is_verifier(pass: &str) -> bool {
    matches!(pass, "machineverifier" | "verify" | "MachineVerifierPass")
}

fn without_options(name: &str) -> &str {
    name.split('<').next().unwrap_or(name)
}
