//! Stored runs as a reader finds them, each a root session with its subagents. Nothing here writes.

mod load;
mod state;

pub use load::{Entry, Files, LoadError, Run};
pub use state::State;
