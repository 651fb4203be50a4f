//! The command as a user meets it. These tests need an `llc` on `PATH`.

mod blame;
mod campaign;
mod check;
mod compiles;
mod findings;
mod long;
mod prove;
mod released;
mod sturdiness;
mod validate;
mod verify;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use waveproof_driver::llc::Llc;

const SUB: &str = "$vgpr1 = V_SUB_U32_e64 $vgpr0, $sgpr0, 0, implicit $exec";
const RIGHT: &str = "$vgpr1 = V_SUBREV_U32_e32 $sgpr0, $vgpr0, implicit $exec";
const WRONG: &str = "$vgpr1 = V_SUB_U32_e32 $sgpr0, $vgpr0, implicit $exec";
const SHRINK: [&str; 4] = ["--pass", "si-shrink-instructions", "--mcpu", "gfx900"];
const MOCK_LLC: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mock-llc");
/// Makes the mock turn [`RIGHT`] into [`WRONG`].
const MISCOMPILE: (&str, &str) = ("MISCOMPILE", "s/V_SUBREV_U32_e32/V_SUB_U32_e32/");

/// A function that observes `$vgpr1` after `instruction`.
fn function(name: &str, instruction: &str) -> String {
    format!(
        "---\nname: {name}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $sgpr0, $vgpr0\n    \
         {instruction}\n    S_ENDPGM 0, implicit $vgpr1\n...\n"
    )
}

fn llc() -> Llc {
    Llc::find(None).expect("an llc is on PATH")
}

/// A folder to work in, with a space in its name.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(tempfile::Builder::new().prefix("wave proof").tempdir().unwrap());
        files.iter().for_each(|(name, text)| std::fs::write(folder.path(name), text).unwrap());
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn files(&self) -> Vec<String> {
        let entries = self.0.path().read_dir().unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_waveproof"));
        command.args(args).current_dir(self.0.path()).env("TMPDIR", self.0.path()).env_remove("CLICOLOR_FORCE");
        if args.contains(&MOCK_LLC) {
            command.env("REAL_LLC", llc().path()).env("PID_FILE", self.path("pid"));
        }
        command
    }

    fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }

    /// A limit of so many blocks of 512 bytes cuts a file short, as a full disk does.
    fn run_with_room(&self, blocks: usize, args: &[&str]) -> Run {
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\"");
        let mut command = Command::new("sh");
        Run::of(command.args(["-c", &script, "sh", env!("CARGO_BIN_EXE_waveproof")]).args(args).current_dir(&self.0))
    }

    /// Makes another build of `llc` with the same version, whose output goes through a script of `sed`.
    fn build(&self, name: &str, script: &str) -> String {
        let text = format!("#!/bin/sh\nREAL_LLC={:?} MISCOMPILE='{script}' exec {MOCK_LLC:?} \"$@\"", llc().path());
        // If this process wrote it, a child of another test might still hold it open, and it could not be run.
        let write = ["-c", r#"printf '%s\n' "$1" > "$2" && chmod +x "$2""#, "sh", &text, name];
        assert!(Command::new("sh").args(write).current_dir(&self.0).status().unwrap().success());
        format!("./{name}")
    }
}

#[derive(Debug)]
struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Run {
    fn of(command: &mut Command) -> Run {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    fn objects(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn verdicts(&self) -> Vec<String> {
        self.objects().iter().filter_map(|object| Some(object["verdict"].as_str()?.to_owned())).collect()
    }

    fn summary(&self) -> Value {
        self.objects().pop().unwrap()["summary"].take()
    }

    #[track_caller]
    fn assert_error(&self, cause: &str) {
        assert!(self.status == 2 && self.stderr.contains(cause), "{self:?}");
    }
}

/// Gives up after a minute.
fn wait_until(condition: impl Fn() -> bool) {
    let has_come = (0..3000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        condition()
    });
    assert!(has_come, "the condition never held");
}
