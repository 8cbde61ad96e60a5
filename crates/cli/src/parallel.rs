//! Spreads the reading of many files over the machine's cores.

use rayon::prelude::*;

use crate::clock::Clock;
use crate::context::Context;
use metrics_core::words::Currency;

/// Each thread holds a whole snapshot, so this bounds memory.
const MAX_THREADS: usize = 8;

impl Context<'_> {
    /// Maps `items` and keeps their order, while it shows progress under `label`.
    pub fn map_in_parallel<T: Sync, U: Send>(
        &self,
        label: &'static str,
        items: &[T],
        work: impl Fn(&T) -> U + Sync,
    ) -> Vec<U> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(items.len().clamp(1, cores.min(MAX_THREADS)));
        let (clock, progress) = (Clock::current(), self.console.progress(label, items.len() as u64));
        let currency = Currency::current();
        let work = |item| {
            clock.apply(|| {
                let result = currency.apply(|| work(item));
                progress.advance(1);
                result
            })
        };
        // Runs differ a thousandfold in size, so a thread takes one at a time.
        pool.build().expect("threads can be started").install(|| items.par_iter().with_max_len(1).map(work).collect())
    }
}
