//! What is drawn from a run in order to add it to others, or to hold it against them.

pub mod conditions;
pub mod errors;
pub mod fixes;
pub mod split;
