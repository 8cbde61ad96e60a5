//! Turns the session files of other programs into Facts. The store reads the files and hands over their records.
//! Each format is one module with a `Format` and a `Reader`. A `Retelling` feeds the records of one tree to a reader.

pub mod antigravity;
pub mod claude;
pub mod codex;
mod format;
pub mod harness;
mod inheritance;
mod narrator;
pub mod opencode_export;
pub mod pi;
pub mod record;
mod retelling;

use std::sync::LazyLock;

pub use format::{Folder, Format, Identity, Program, Setting, Shape};
pub use inheritance::Inheritance;
pub use narrator::is_made_up;
pub use retelling::Retelling;

/// A file has the first of these formats that recognises it.
pub static FORMATS: LazyLock<Vec<&Format>> = LazyLock::new(|| {
    let others = [&codex::FORMAT, &pi::FORMAT, &antigravity::FORMAT, &claude::FORMAT, &harness::FORMAT];
    others.into_iter().chain(opencode_export::FORMATS.iter()).collect()
});
