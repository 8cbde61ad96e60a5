//! A model's `cost`: on 1.x one set of rates that holds its tiers, on 2.x a list of sets.

use crate::snapshot::{RateTier, Rates};
use crate::source::fields::Fields;

/// `None` for a model that the host takes to be free.
pub fn read(cost: Fields) -> Option<Rates> {
    let sets: Vec<Fields> = if cost.value.is_array() {
        cost.items().collect()
    } else {
        [cost].into_iter().chain(cost.get("tiers").items()).collect()
    };
    let mut tiers: Vec<RateTier> =
        sets.into_iter().filter_map(|set| tier(set, set.get("tier").get("size").count().unwrap_or(0))).collect();
    // Where a model has tiers, this older field repeats one of them under the wrong size.
    if tiers.len() == 1 {
        tiers.extend(tier(cost.get("experimentalOver200K"), 200_000));
    }
    tiers.sort_by_key(|tier| tier.above);
    let (&RateTier { input, output, cache_read, cache_write, .. }, higher) = tiers.split_first()?;
    (input > 0.0 || output > 0.0).then(|| Rates { input, output, cache_read, cache_write, tiers: higher.into() })
}

fn tier(set: Fields, above: u64) -> Option<RateTier> {
    // The host writes 0 for a rate that its catalogue lacks.
    let cache = |name| set.get("cache").get(name).amount().filter(|&rate| rate > 0.0);
    let (input, output) = (set.get("input").amount()?, set.get("output").amount()?);
    Some(RateTier { above, input, output, cache_read: cache("read"), cache_write: cache("write") })
}
