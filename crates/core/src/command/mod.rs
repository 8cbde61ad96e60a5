//! What a tool call means. These readers see its whole command and output, once, as the ledger records it.

pub mod agents;
pub mod build;
pub mod droid2hmos;
pub mod edit;
pub mod effect;
pub mod intent;
pub(crate) mod shell;
pub(crate) mod writes;
