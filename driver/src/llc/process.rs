//! One child process, which outlives neither its time limit nor us.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// How long `llc` gets to show that it is at work, and to say where it was once it is told to abort.
const GRACE: Duration = Duration::from_secs(1);
/// `llc` spends a third of a batch on page faults, unless its heap grows in huge pages and is never trimmed.
const HEAP_TUNING: &str =
    "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x1000000:glibc.malloc.trim_threshold=0x40000000";

pub(crate) struct Finished {
    pub status: ExitStatus,
    pub timed_out: bool,
    pub stdout: String,
    pub stderr: String,
}

pub(super) fn run(program: &Path, args: &[impl AsRef<OsStr>], input: &str, limit: Duration) -> io::Result<Finished> {
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // A symbolized backtrace costs more than a batch.
    command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
    command.env("GLIBC_TUNABLES", std::env::var_os("GLIBC_TUNABLES").unwrap_or(HEAP_TUNING.into()));
    // In its own group, a Ctrl-C does not reach the child and pass for a crash, and a wrapper dies with its children.
    command.process_group(0);
    end_with_us(&mut command);
    let mut child = command.spawn()?;
    let (group, stdin) = (child.id() as libc::pid_t, child.stdin.take());
    let (done, is_done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        // A child that dies early stops reading; its status tells the story.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
        let watchdog = scope.spawn(move || {
            let expired = |limit| is_done.recv_timeout(limit) == Err(RecvTimeoutError::Timeout);
            let mut timed_out = expired(limit);
            // On a busy machine, a child that is still at work gets its limit in processor time.
            let mut used = Duration::ZERO;
            while let Some(now) = processor_time(group).filter(|now| timed_out && used < *now && *now < limit) {
                (used, timed_out) = (now, expired(GRACE));
            }
            if timed_out {
                signal(group, libc::SIGABRT);
                expired(GRACE);
                signal(group, libc::SIGKILL);
            }
            timed_out
        });
        let output = child.wait_with_output();
        drop(done);
        let timed_out = watchdog.join().unwrap_or(false);
        let output = output?;
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Ok(Finished { status: output.status, timed_out, stdout: text(output.stdout), stderr: text(output.stderr) })
    })
}

/// Makes the child of `command` end with the thread that starts it, and leave no core file.
pub fn end_with_us(command: &mut Command) {
    let parent = std::process::id() as libc::pid_t;
    // SAFETY: `bind_to` makes only system calls, which is allowed between fork and exec.
    unsafe { command.pre_exec(move || bind_to(parent)) };
}

#[cfg(target_os = "linux")]
fn processor_time(process: libc::pid_t) -> Option<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: both pointers are to live locals.
    let is_known =
        unsafe { libc::clock_getcpuclockid(process, &mut clock) == 0 && libc::clock_gettime(clock, &mut time) == 0 };
    is_known.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

#[cfg(not(target_os = "linux"))]
fn processor_time(_: libc::pid_t) -> Option<Duration> {
    None
}

fn signal(group: libc::pid_t, signal: libc::c_int) {
    // SAFETY: takes no pointer.
    unsafe { libc::killpg(group, signal) };
}

/// Has the kernel end this process when its parent ends in any way, and forbids core files.
fn bind_to(parent: libc::pid_t) -> io::Result<()> {
    // SAFETY: the one pointer is to a live local.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        if libc::getppid() == parent { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
    }
}
