//! Turns a ledger into a snapshot, starting from `assemble`.

mod activity;
mod assemble;
mod audit;
pub mod build_errors;
mod digest;
mod failures;
mod fix_cycles;
pub mod gaps;
mod header;
mod loops;
mod rounds;
mod spend;
pub mod timeline;
mod totals;

pub use activity::activities;
pub use assemble::assemble;
pub use digest::{deciding_build, digest};
