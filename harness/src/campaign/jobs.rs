//! Runs chunks on several threads, and hands their results on in the order of the chunks.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

/// The prover recurses over terms, which are as deep as a function is long.
const STACK_BYTES: usize = 32 << 20;
/// How often the stop is asked for.
const POLL: Duration = Duration::from_millis(50);
/// How long a turn that is stopped gets to hand in a last draft.
const GRACE: Duration = Duration::from_millis(1500);

/// What the work on one turn may ask and do.
pub(super) struct Turn<'a, T> {
    pub number: u64,
    pub is_stopped: &'a dyn Fn() -> bool,
    /// Takes a result that stands in for the real one, should the run be stopped before that comes.
    pub draft: &'a dyn Fn(T),
}

struct Shared<W> {
    work: W,
    next: AtomicU64,
    /// No further turn starts.
    has_failed: AtomicBool,
    /// The turns under way are given up too.
    stop: AtomicBool,
}

enum Message<T, E> {
    Done(u64, Option<Result<T, E>>),
    Draft(u64, T),
    Panic(Box<dyn Any + Send>),
}

/// Calls `work` with the turns from `first` on, until it returns `None`, and `commit` with each result in turn. A
/// result that follows a gap is dropped. The first error ends the run, after the results before it are committed.
///
/// Once `must_stop`, this returns without waiting for the threads, which may be held up by `llc` or the solver.
pub(super) fn in_order<T: Send + 'static, E: Send + 'static>(
    jobs: usize,
    first: u64,
    work: impl Fn(Turn<T>) -> Option<Result<T, E>> + Send + Sync + 'static,
    must_stop: impl Fn() -> bool,
    mut commit: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    let shared = Arc::new(Shared { work, next: first.into(), has_failed: false.into(), stop: false.into() });
    let (sender, messages) = mpsc::channel();
    for sender in vec![sender; jobs.max(1)] {
        let shared = Arc::clone(&shared);
        let job = move || {
            let Shared { work, next, has_failed, stop } = &*shared;
            let is_stopped = || stop.load(Ordering::Relaxed);
            while !has_failed.load(Ordering::Relaxed) && !is_stopped() {
                let number = next.fetch_add(1, Ordering::Relaxed);
                let draft = |draft| drop(sender.send(Message::Draft(number, draft)));
                let result =
                    catch_unwind(AssertUnwindSafe(|| work(Turn { number, is_stopped: &is_stopped, draft: &draft })));
                let goes_on = matches!(result, Ok(Some(Ok(_))));
                has_failed.fetch_or(!goes_on && !matches!(result, Ok(None)), Ordering::Relaxed);
                if sender.send(result.map_or_else(Message::Panic, |done| Message::Done(number, done))).is_err()
                    || !goes_on
                {
                    break;
                }
            }
        };
        thread::Builder::new().stack_size(STACK_BYTES).spawn(job).expect("a thread starts");
    }
    let stop = || shared.stop.store(true, Ordering::Relaxed);
    let (mut waiting, mut due, mut draft, mut stopped) = (BTreeMap::new(), first, None, None);
    loop {
        if must_stop() {
            stop();
            let since: &mut Instant = stopped.get_or_insert_with(Instant::now);
            if due > first || waiting.contains_key(&due) || since.elapsed() > GRACE {
                break;
            }
        }
        match messages.recv_timeout(POLL) {
            Ok(Message::Done(number, result)) => drop(waiting.insert(number, result)),
            Ok(Message::Draft(number, newer)) if number == due => draft = Some(newer),
            Ok(Message::Panic(panic)) => resume_unwind(panic),
            Ok(Message::Draft(..)) | Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        while let Some(result) = waiting.get_mut(&due).and_then(Option::take) {
            result.and_then(&mut commit).inspect_err(|_| stop())?;
            waiting.remove(&due);
            (due, draft) = (due + 1, None);
        }
    }
    draft.map_or(Ok(()), commit)?;
    waiting.into_values().flatten().try_for_each(|result| result.map(drop))
}
