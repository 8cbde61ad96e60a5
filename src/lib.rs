//! The native core of opencode-metrics-plugin-lite. `docs/architecture.md` is the map.

pub mod analysis;
pub mod binding;
pub mod cli;
pub mod config;
pub mod external;
pub mod fact;
pub mod ledger;
pub mod recorder;
pub mod snapshot;
pub mod source;
pub mod span;
pub mod store;
pub mod tree;
pub mod workspace;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The wall clock, for the edges that may read it.
fn now() -> snapshot::Millis {
    chrono::Utc::now().timestamp_millis()
}

/// Sixteen hex digits that no other process will choose.
fn unique_id() -> String {
    use std::hash::BuildHasher;
    format!("{:016x}", std::hash::RandomState::new().hash_one((std::process::id(), std::time::SystemTime::now())))
}
