//! Turns a ledger into a snapshot, starting from `assemble`.

mod activity;
mod assemble;
mod audit;
mod digest;
mod edits;
mod failures;
mod fix_cycles;
mod gaps;
mod header;
mod rounds;
mod spend;
mod standing;
pub mod timeline;
mod totals;

pub use activity::activities;
pub use assemble::assemble;
pub use digest::{basis, digest};
pub(crate) use edits::{Project, code_written_by_shell};
pub(crate) use standing::{latest_streak, leaves_out_tests};
pub(crate) use totals::work_spans;
