//! List cost, attribution and findings.

mod attribution;
mod caches;
mod findings;
mod prices;
mod properties;
mod script;
