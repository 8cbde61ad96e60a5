//! List cost, attribution and findings.

mod attribution;
mod caches;
mod findings;
mod latest;
mod list_prices;
mod prices;
mod properties;
mod savings;
mod script;
