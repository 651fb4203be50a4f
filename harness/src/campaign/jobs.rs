//! Runs chunks on several threads, and hands their results on in the order of the chunks.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc;
use std::thread;

/// The prover recurses over terms, which are as deep as a function is long.
const STACK_BYTES: usize = 32 << 20;

/// Calls `work` with the turns from `first` on, until it returns `None`, and `commit` with each result in turn. A
/// result that follows a gap is dropped. The first error ends the run, after the results before it are committed.
pub(super) fn in_order<T: Send, E: Send>(
    jobs: usize,
    first: u64,
    work: impl Fn(u64) -> Option<Result<T, E>> + Sync,
    mut commit: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    let (next, has_failed) = (AtomicU64::new(first), AtomicBool::new(false));
    let (sender, results) = mpsc::channel();
    thread::scope(|scope| {
        for sender in vec![sender; jobs.max(1)] {
            let (next, has_failed, work) = (&next, &has_failed, &work);
            let job = move || {
                while !has_failed.load(Ordering::Relaxed) {
                    let turn = next.fetch_add(1, Ordering::Relaxed);
                    let Some(result) = work(turn) else { break };
                    has_failed.fetch_or(result.is_err(), Ordering::Relaxed);
                    if sender.send((turn, result)).is_err() {
                        break;
                    }
                }
            };
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, job).expect("a thread starts");
        }
        let (mut waiting, mut due) = (BTreeMap::new(), first);
        for (turn, result) in results {
            waiting.insert(turn, result);
            while let Some(result) = waiting.remove(&due) {
                result.and_then(&mut commit)?;
                due += 1;
            }
        }
        waiting.into_values().try_for_each(|result| result.map(drop))
    })
}
