//! What a process costs.

use std::io;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Of a process and the children that it waited for.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    /// User and system time, in seconds.
    pub cpu: f64,
    pub wall: f64,
    /// Its own peak, in megabytes. Only Linux says.
    pub memory: f64,
    /// `None` after a signal.
    pub exit: Option<i32>,
}

/// Runs `command` to its end. Its standard error is dropped.
pub(super) fn measure(command: &mut Command) -> io::Result<Usage> {
    let start = Instant::now();
    let child = command.stdin(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let (status, usage, memory) = std::thread::scope(|scope| {
        // The peak in `rusage` starts from ours, so it is read from outside for as long as there is one.
        let peaks = std::iter::from_fn(|| {
            std::thread::sleep(Duration::from_millis(2));
            megabytes(&child.id().to_string(), "VmHWM:")
        });
        let watcher = scope.spawn(|| peaks.last());
        let mut status = 0;
        // SAFETY: all zeros is a valid `rusage`, and both pointers are to live locals.
        let (waited, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage), usage)
        };
        if waited < 0 { Err(io::Error::last_os_error()) } else { Ok((status, usage, watcher.join().ok().flatten())) }
    })?;
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(Usage {
        cpu: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        wall: start.elapsed().as_secs_f64(),
        memory: memory.unwrap_or(f64::NAN),
        exit: libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status)),
    })
}

/// The resident memory of this process, in megabytes. Only Linux says.
pub(super) fn resident() -> Option<f64> {
    megabytes("self", "VmRSS:")
}

fn megabytes(process: &str, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes: f64 = status.split_once(field)?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024.0 / 1e6)
}
