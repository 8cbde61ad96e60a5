//! Turns a ledger into a snapshot, starting from `assemble`.

mod activity;
mod assemble;
mod audit;
mod failures;
mod fix_cycles;
pub mod gaps;
mod header;
mod rounds;
pub mod timeline;
mod totals;

pub use assemble::{assemble, digest};
