//! Other agents' session files on disk: reading them, grouping them into trees, and finding the one that a run produced.

mod attribution;
mod family;
mod fold;
mod folders;
mod forks;
mod records;
mod relatives;
mod transcript;
mod zstd;

pub use attribution::Watch;
pub use family::{Family, families};
pub use fold::fold;
pub use folders::{files_under, history_folders, walk};
pub use records::Progress;
pub use relatives::codex_relatives;
pub use transcript::Transcript;
