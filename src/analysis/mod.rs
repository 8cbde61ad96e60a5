//! Everything that is worked out rather than told. No I/O, no clock.
//!
//! The readers (`intent`, `build`, `droid2hmos`, `agents`) see a call's whole command and output, once, as the ledger
//! records it. The rest turns a ledger into a snapshot, starting from `assemble`.

pub mod agents;
pub mod build;
pub mod droid2hmos;
pub mod intent;
mod shell;

mod activity;
mod assemble;
mod audit;
mod failures;
mod header;
mod rounds;
pub mod timeline;
mod totals;

pub use assemble::{assemble, digest};
