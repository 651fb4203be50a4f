//! How long `llc` may take, and how much it may print.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::process::Limits;

/// What a run of `llc` is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Job {
    /// It may print the code after each pass.
    Compile,
    /// Several functions of MIR, or none. If time runs out, fewer are tried.
    Batch,
    /// One function of MIR. If time runs out, the pass is said to hang.
    Alone,
}

#[derive(Clone, Debug)]
pub(super) struct Patience {
    usual: Duration,
    /// For a run that decides whether a pass hangs.
    longest: Duration,
    short: Option<ShortFunctions>,
    /// How many the run compiles from IR. A few lines of it may expand to megabytes of dumps.
    functions: usize,
}

/// Limits in multiples of what `llc` needs to start, which follows the machine and the kind of build.
#[derive(Clone, Debug)]
struct ShortFunctions {
    start: Duration,
    has_hung: Arc<AtomicBool>,
}

impl Default for Patience {
    fn default() -> Patience {
        Patience { usual: Duration::from_secs(10), longest: Duration::from_secs(120), short: None, functions: 1 }
    }
}

impl Patience {
    pub fn at_most(self, limit: Duration) -> Patience {
        Patience { usual: limit, longest: limit, ..self }
    }

    /// For one run that decides whether a compile of so many functions hangs.
    pub fn for_functions(self, count: usize) -> Patience {
        let limit = self.usual.saturating_mul(count.clamp(1, 1 << 16) as u32).max(self.longest);
        Patience { functions: count.max(1), ..self.at_most(limit) }
    }

    pub fn usual(self) -> Patience {
        Patience { longest: self.usual, ..self }
    }

    pub fn for_short_functions(self, start: Duration) -> Patience {
        let longest = (start * 200).clamp(self.usual, self.longest);
        Patience { longest, short: Some(ShortFunctions { start, has_hung: Arc::default() }), ..self }
    }

    pub fn limits(&self, job: Job, input_bytes: usize) -> Limits {
        // The allowance for each byte of input is several times what `llc` needs for it.
        let (time, allowance) = match &self.short {
            Some(ShortFunctions { start, has_hung }) if has_hung.load(Ordering::Relaxed) => {
                (self.usual.min(*start * 10), *start / 30_000)
            }
            _ => (if job == Job::Alone { self.longest } else { self.usual }, Duration::from_micros(10)),
        };
        let growth = if job == Job::Compile { 2000 } else { 64 };
        Limits {
            time: time.saturating_add(allowance.saturating_mul(input_bytes as u32)),
            bytes: input_bytes
                .saturating_mul(growth)
                .saturating_add(self.functions.saturating_mul(32 << 20))
                .min(1 << 30),
        }
    }

    pub fn note_timeout(&self, job: Job) {
        if let Some(short) = self.short.as_ref().filter(|_| job == Job::Alone) {
            short.has_hung.store(true, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(patience: &Patience) -> [u64; 2] {
        [Job::Batch, Job::Alone].map(|job| patience.limits(job, 0).time.as_secs())
    }

    #[test]
    fn a_function_alone_gets_much_longer_unless_the_user_set_the_limit() {
        assert_eq!(seconds(&Patience::default()), [10, 120]);
        assert_eq!(seconds(&Patience::default().at_most(Duration::from_secs(3))), [3, 3]);
    }

    #[test]
    fn only_a_function_that_hangs_alone_shortens_a_campaigns_limits() {
        let patience = Patience::default().for_short_functions(Duration::from_millis(100));
        patience.note_timeout(Job::Batch);
        assert_eq!(seconds(&patience), [10, 20]);
        patience.note_timeout(Job::Alone);
        assert_eq!(seconds(&patience), [1, 1]);
    }
}
