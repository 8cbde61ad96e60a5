//! Other agents' session files on disk: grouping them into trees, and finding the one that a run produced.

mod attribution;
mod family;
mod folders;

pub use attribution::Watch;
pub use family::{Family, families};
pub use folders::files_under;
