//! The tools of the installed LLVM.

use std::process::Command;
use std::sync::LazyLock;

use waveproof_driver::llc::Llc;
use waveproof_isa::target::Target;

/// `WAVEPROOF_LLC` names another `llc` than the newest.
static LLC: LazyLock<Llc> = LazyLock::new(|| {
    Llc::find(std::env::var_os("WAVEPROOF_LLC").as_ref().map(AsRef::as_ref)).expect("these tests need LLVM")
});

/// The table follows release 22. An `llc` that `WAVEPROOF_LLC` names is tried whatever its release.
pub fn is_too_old() -> bool {
    std::env::var_os("WAVEPROOF_LLC").is_none() && LLC.skips_test_that_needs(22)
}

pub struct Answer {
    pub succeeded: bool,
    pub output: String,
    pub errors: String,
}

/// `cpu` may be followed by a colon and features. `None` if this release of LLVM lacks the processor.
pub fn target(cpu: &str) -> Option<Target> {
    let (cpu, features) = cpu.split_once(':').unwrap_or((cpu, ""));
    let first_release = match cpu {
        "gfx950" => 20,
        "gfx1250" => 22,
        _ => 0,
    };
    let target = Target::new("amdgcn-amd-amdpal", Some(cpu), features).unwrap().with_release(LLC.release());
    (LLC.release() >= first_release).then_some(target)
}

/// Runs `tool`, which is installed beside `llc`, on `input`.
pub fn run(tool: &str, args: &[&str], input: &str) -> Answer {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let name = LLC.path().file_name().unwrap().to_string_lossy().replace("llc", tool);
    let mut command = Command::new(LLC.path().with_file_name(name));
    let done = command.args(args).arg(file.path()).args(["-o", "-"]).output().expect(tool);
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Answer { succeeded: done.status.success(), output: text(&done.stdout), errors: text(&done.stderr) }
}

pub fn llc(target: &Target, args: &[&str], input: &str) -> Answer {
    let flags = Llc::target_args(target);
    run("llc", &flags.iter().map(String::as_str).chain(args.iter().copied()).collect::<Vec<_>>(), input)
}
