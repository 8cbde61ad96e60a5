//! The orders that `--sort` offers.

use std::cmp::Reverse;

use metrics_core::snapshot::Millis;
use metrics_store::runs::Entry;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Order {
    /// The most recently active
    Recent,
    /// The last to start
    #[value(alias = "start")]
    Started,
    /// What needs a person: dead, stuck, failed, aborted, red
    Outcome,
    /// The highest bill, then the highest cost
    Cost,
    /// The highest cost, as the table shows it
    #[value(aliases = ["listCost", "list"])]
    ListCost,
    /// The most tokens
    Tokens,
    /// The longest
    #[value(alias = "duration")]
    Time,
    /// The most failures
    Failures,
    /// By name
    Job,
    /// By name, then by job
    Batch,
}

impl Order {
    /// `runs` come most recently active first, which is how equals stay. What is unknown goes last.
    pub fn apply(self, runs: &mut [Entry], now: Millis) {
        // The bits of an amount that is not negative are in the amount's order.
        let list_cost = |run: &Entry| run.list_cost().usd().map(f64::to_bits);
        let name = |label: &Option<String>| (label.is_none(), label.clone());
        match self {
            Self::Recent => {}
            Self::Started => runs.sort_by_key(|run| Reverse(run.head.header.start_time)),
            Self::Outcome => runs.sort_by_key(Entry::outcome),
            Self::Cost => runs.sort_by_key(|run| Reverse((run.billed().usd().map(f64::to_bits), list_cost(run)))),
            Self::ListCost => runs.sort_by_key(|run| Reverse(list_cost(run))),
            Self::Tokens => runs.sort_by_key(|run| Reverse(run.head.totals.usage.total_tokens())),
            Self::Time => runs.sort_by_key(|run| Reverse(run.duration(now))),
            Self::Failures => runs.sort_by_key(|run| Reverse(run.head.digest.failures)),
            Self::Job => runs.sort_by_cached_key(|run| name(&run.head.header.job)),
            Self::Batch => {
                runs.sort_by_cached_key(|run| [&run.head.header.batch, &run.head.header.job].map(name));
            }
        }
    }
}
