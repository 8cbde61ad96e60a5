//! List cost, attribution and findings.

mod attribution;
mod caches;
mod findings;
mod latest;
mod prices;
mod properties;
mod script;
