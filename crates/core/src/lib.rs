//! The accounting: wire formats in, snapshots and analyses out. No I/O and no clock, which `clippy.toml` enforces.

pub mod analysis;
pub mod command;
pub mod fact;
pub mod hash;
pub mod hosts;
pub mod labels;
pub mod ledger;
pub mod limits;
pub mod loops;
pub mod mask;
pub mod night;
pub mod originals;
pub mod price;
pub mod quota;
pub mod snapshot;
pub mod source;
pub mod span;
pub mod tree;
mod upcoming;
pub mod upgrade;
pub mod why;
pub mod words;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
