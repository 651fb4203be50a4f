//! One child process and its children, which outlive neither their limits nor us.

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

/// How long `llc` gets to show that it is at work, and to say where it was once it is told to abort.
const GRACE: Duration = Duration::from_millis(500);
/// `llc` spends a third of a batch on page faults, unless its heap grows in huge pages and is never trimmed.
const HEAP_TUNING: &str =
    "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x1000000:glibc.malloc.trim_threshold=0x40000000";

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub time: Duration,
    /// For each of the two streams.
    pub bytes: usize,
}

pub(crate) struct Finished {
    /// Never a success if a limit was reached.
    pub status: ExitStatus,
    pub timed_out: bool,
    /// It printed more than its limit, and was ended.
    pub overflowed: bool,
    pub stdout: String,
    pub stderr: String,
}

enum Event {
    Exit(io::Result<ExitStatus>),
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
}

/// What has come from a child so far. Its threads are never joined: a process that left the group may hold a pipe.
struct Watch {
    events: Receiver<Event>,
    group: libc::pid_t,
    bytes: usize,
    status: Option<io::Result<ExitStatus>>,
    stdout: Option<Vec<u8>>,
    stderr: Option<Vec<u8>>,
}

impl Watch {
    fn start(mut child: Child, input: Vec<u8>, bytes: usize) -> Watch {
        fn drain(
            pipe: Option<impl Read + Send + 'static>,
            bytes: usize,
            wrap: fn(Vec<u8>) -> Event,
            to: Sender<Event>,
        ) {
            std::thread::spawn(move || {
                let mut text = Vec::new();
                let _ = pipe.map(|pipe| pipe.take(bytes as u64 + 1).read_to_end(&mut text));
                let _ = to.send(wrap(text));
            });
        }
        let ((sender, events), group) = (mpsc::channel(), child.id() as libc::pid_t);
        drain(child.stdout.take(), bytes, Event::Stdout, sender.clone());
        drain(child.stderr.take(), bytes, Event::Stderr, sender.clone());
        std::thread::spawn(move || {
            // A child that dies early stops reading; its status tells the story.
            let _ = child.stdin.take().map(|mut stdin| stdin.write_all(&input));
            let _ = sender.send(Event::Exit(child.wait()));
        });
        Watch { events, group, bytes, status: None, stdout: None, stderr: None }
    }

    fn has_overflowed(&self) -> bool {
        self.stdout.iter().chain(&self.stderr).any(|text| text.len() > self.bytes)
    }

    /// Waits until the child has ended and its pipes are closed.
    fn ends_within(&mut self, limit: Duration) -> bool {
        let start = Instant::now();
        while self.status.is_none() || self.stdout.is_none() || self.stderr.is_none() {
            match self.events.recv_timeout(limit.saturating_sub(start.elapsed())) {
                Ok(Event::Exit(status)) => self.status = Some(status),
                Ok(Event::Stdout(text)) => self.stdout = Some(text),
                Ok(Event::Stderr(text)) => self.stderr = Some(text),
                Err(_) => return false,
            }
            if self.has_overflowed() {
                signal(self.group, libc::SIGKILL);
            }
        }
        true
    }

    /// Ends the child at `limit`, and says whether that was needed.
    fn times_out(&mut self, limit: Duration) -> bool {
        let mut timed_out = !self.ends_within(limit);
        // On a busy machine, a child that is still at work gets its limit in processor time.
        let mut used = Duration::ZERO;
        while let Some(now) = processor_time(self.group).filter(|now| timed_out && used < *now && *now < limit) {
            (used, timed_out) = (now, !self.ends_within(GRACE));
        }
        if timed_out {
            signal(self.group, libc::SIGABRT);
            self.ends_within(GRACE);
            signal(self.group, libc::SIGKILL);
            self.ends_within(GRACE / 2);
        }
        timed_out
    }
}

pub(super) fn run(mut command: Command, input: &[u8], limits: Limits) -> io::Result<Finished> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // A symbolized backtrace costs more than a batch.
    command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
    command.env("GLIBC_TUNABLES", std::env::var_os("GLIBC_TUNABLES").unwrap_or(HEAP_TUNING.into()));
    // In its own group, a Ctrl-C does not reach the child and pass for a crash, and a wrapper dies with its children.
    command.process_group(0);
    end_with_us(&mut command);
    let (far_end, _lifeline) = io::pipe()?;
    end_group_with(&far_end, &mut command);
    let mut watch = Watch::start(command.spawn()?, input.to_owned(), limits.bytes);
    let (timed_out, overflowed) = (watch.times_out(limits.time), watch.has_overflowed());
    let is_fair = |status: &ExitStatus| !(status.success() && (timed_out || overflowed));
    let status = watch.status.transpose()?.filter(is_fair).unwrap_or(ExitStatus::from_raw(libc::SIGKILL));
    let text = |bytes: Option<Vec<u8>>| {
        let text = String::from_utf8(bytes.filter(|_| !overflowed).unwrap_or_default());
        text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    };
    Ok(Finished { status, timed_out, overflowed, stdout: text(watch.stdout), stderr: text(watch.stderr) })
}

/// Has the kernel send SIGIO, which is fatal, to the child's whole group once the other end of `pipe` is closed. That
/// happens however this process ends, and reaches the children of a wrapper script.
fn end_group_with(pipe: &PipeReader, command: &mut Command) {
    let pipe: RawFd = pipe.as_raw_fd();
    // SAFETY: the closure makes only system calls, which is allowed between fork and exec, and passes no pointer.
    unsafe {
        command.pre_exec(move || {
            libc::fcntl(pipe, libc::F_SETOWN, -libc::getpid());
            libc::fcntl(pipe, libc::F_SETFL, libc::O_ASYNC);
            // The copy stays open across exec, above the numbers that a script redirects.
            libc::fcntl(pipe, libc::F_DUPFD, 100);
            Ok(())
        })
    };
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
