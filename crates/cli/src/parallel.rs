//! Spreads the reading of many files over the machine's cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::console::Progress;

/// Each thread holds a whole snapshot.
const MAX_THREADS: usize = 8;

/// `items` mapped in their order, with progress under `label`.
pub fn map<T: Sync, U: Send>(label: &'static str, items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let next = AtomicUsize::new(0);
    let take_share = |report: &dyn Fn(u64)| {
        let claim = || {
            let index = next.fetch_add(1, Ordering::Relaxed);
            report(index as u64);
            Some((index, work(items.get(index)?)))
        };
        std::iter::from_fn(claim).collect::<Vec<_>>()
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(items.len());
    let mut results = thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(|| take_share(&|_| {}))).collect();
        let progress = Progress::new(label, items.len() as u64);
        let mut results = take_share(&|done| progress.reach(done));
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
