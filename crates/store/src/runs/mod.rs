//! Stored runs as a reader finds them, each a root session with its subagents. Only a prune writes.

mod load;
mod ongoing;
mod outcome;
mod recover;
mod scope;
mod state;

pub use load::{Entry, Files, LoadError, Run, hear_printing};
pub use outcome::Outcome;
pub use recover::{prune_log, recover};
pub use scope::Scope;
pub use state::State;
