//! Which idioms, and which form of registers, suit each pass.

use super::form::Form::{self, Physical, Ssa, Virtual};

/// An `llc` pass that has idioms of its own.
#[derive(Clone, Copy, Debug)]
pub struct CoveredPass {
    pub name: &'static str,
    /// CPUs that between them reach the pass's different paths.
    pub cpus: &'static [&'static str],
    profile: Profile,
}

/// The idioms and the register forms that suit a pass.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// The name of the rules that are its idioms.
    pub(crate) idioms: &'static str,
    pub(crate) forms: &'static [Form],
    pub(crate) uniform_copies: bool,
    /// Whether the function may be a kernel, or end in a return, which makes callee-saved registers matter.
    pub(crate) returns: bool,
    pub(crate) setting: Setting,
}

/// What a pass needs of a function besides its instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Setting {
    Plain,
    PixelShader,
    /// More live values than the function may have registers.
    FewRegisters,
}

const fn profile(idioms: &'static str, forms: &'static [Form]) -> Profile {
    Profile { idioms, forms, uniform_copies: false, returns: false, setting: Setting::Plain }
}

const fn covered(name: &'static str, cpus: &'static [&'static str], profile: Profile) -> CoveredPass {
    CoveredPass { name, cpus, profile }
}

const MAIN_CPUS: &[&str] = &["gfx900", "gfx1030", "gfx1100", "gfx1200", "gfx942", "gfx803", "gfx90a"];
const WAVE_CPUS: &[&str] = &["gfx900", "gfx1030", "gfx1200"];
const MEMORY_CPUS: &[&str] = &["gfx900", "gfx1030", "gfx1100", "gfx1200", "gfx942"];
const AGPR_CPUS: &[&str] = &["gfx900", "gfx1030", "gfx908", "gfx90a", "gfx942", "gfx1100"];

/// The passes that have idioms of their own.
pub const COVERED_PASSES: &[CoveredPass] = &[
    covered("si-shrink-instructions", MAIN_CPUS, profile("shrink", &[Physical, Physical, Physical, Ssa, Virtual])),
    covered("si-fold-operands", MAIN_CPUS, profile("fold-operands", &[Ssa])),
    covered("peephole-opt", MAIN_CPUS, profile("peephole", &[Ssa])),
    covered("twoaddressinstruction", MAIN_CPUS, profile("two-address", &[Ssa])),
    covered("si-peephole-sdwa", &["gfx900", "gfx803", "gfx1030", "gfx942"], profile("sdwa", &[Ssa])),
    covered("gcn-dpp-combine", MAIN_CPUS, profile("dpp", &[Ssa])),
    covered("prologepilog", MAIN_CPUS, Profile { returns: true, ..profile("frame-index", &[Physical]) }),
    covered("postrapseudos", AGPR_CPUS, profile("post-ra-pseudos", &[Physical])),
    covered("si-optimize-exec-masking", WAVE_CPUS, profile("exec-masking", &[Physical])),
    covered("si-optimize-exec-masking-pre-ra", WAVE_CPUS, profile("exec-masking-pre-ra", &[Virtual])),
    covered("si-lower-control-flow", WAVE_CPUS, profile("control-flow", &[Ssa])),
    covered("si-pre-emit-peephole", &["gfx900", "gfx1030", "gfx1200", "gfx950"], profile("pre-emit", &[Physical])),
    covered("si-fix-sgpr-copies", MAIN_CPUS, Profile { uniform_copies: true, ..profile("sgpr-copies", &[Ssa]) }),
    covered("machine-cse", WAVE_CPUS, profile("cse", &[Ssa])),
    covered("machine-cp", AGPR_CPUS, profile("copy-propagation", &[Physical])),
    covered("machine-sink", WAVE_CPUS, profile("sink", &[Ssa])),
    covered("register-coalescer", AGPR_CPUS, profile("coalescing", &[Virtual])),
    covered("machine-scheduler", WAVE_CPUS, profile("schedule", &[Virtual])),
    covered("postmisched", WAVE_CPUS, profile("schedule", &[Physical])),
    covered("gcn-create-vopd", &["gfx1100", "gfx1200", "gfx1250"], profile("vopd", &[Physical])),
    covered("si-load-store-opt", MEMORY_CPUS, profile("merge-accesses", &[Ssa])),
    covered("si-insert-waitcnts", MEMORY_CPUS, Profile { returns: true, ..profile("waits", &[Physical]) }),
    covered("early-machinelicm", WAVE_CPUS, profile("hoist", &[Ssa])),
    covered("branch-folder", WAVE_CPUS, profile("fold-branches", &[Physical])),
    covered("si-wqm", WAVE_CPUS, Profile { setting: Setting::PixelShader, ..profile("helper-lanes", &[Virtual]) }),
    covered(
        "greedy,virtregrewriter",
        &["gfx900", "gfx1030", "gfx1200", "gfx90a"],
        Profile { setting: Setting::FewRegisters, ..profile("pressure", &[Virtual]) },
    ),
];

/// A campaign without a pass spreads over so many of the first. A stored campaign resumes only with the same ones.
pub const DEFAULT_PASSES: usize = 20;

/// Passes that run after register allocation and have no idioms. Any other is given SSA form.
const LATE_PASSES: [&str; 14] = [
    "amdgpu-insert-delay-alu",
    "block-placement",
    "branch-relaxation",
    "machine-latecleanup",
    "machinelicm",
    "post-RA-hazard-rec",
    "post-RA-sched",
    "postra-machine-sink",
    "si-insert-hard-clauses",
    "si-late-branch-lowering",
    "si-memory-legalizer",
    "si-mode-register",
    "si-post-ra-bundler",
    "tailduplication",
];

/// The first pass of a list is the one that reads the generated function.
fn first_pass(list: &str) -> &str {
    list.split([',', '+']).next().unwrap_or(list).trim()
}

impl Profile {
    /// `pass` is an `llc` pass name or list, or `builtin:NAME` with or without `+FAULT`. A pass that has no idioms
    /// of its own gets a general profile.
    pub fn for_pass(pass: &str) -> Profile {
        match first_pass(pass) {
            "builtin:shrink" => profile("builtin-shrink", &[Physical]),
            "builtin:fold-frame-or" => profile("frame-or", &[Physical]),
            "builtin:schedule" => profile("builtin-schedule", &[Physical]),
            "builtin:remat" => profile("builtin-remat", &[Virtual]),
            "builtin:exec-uses" => profile("exec-uses", &[Physical]),
            "simple-register-coalescing" => Profile::for_pass("register-coalescer"),
            "two-address-instruction" => Profile::for_pass("twoaddressinstruction"),
            name if LATE_PASSES.contains(&name) => profile("general", &[Physical]),
            name => match COVERED_PASSES.iter().find(|covered| first_pass(covered.name) == name) {
                Some(covered) => covered.profile,
                None => profile("general", &[Ssa]),
            },
        }
    }
}
