//! Builds: which calls are builds, and how each ended.
//!
//! `commands` reads the command line, with `tools`, `passive`, `exit` and `filters`. `output` reads what it printed,
//! with `hvigor`, `verdicts` and `diagnostics`. `judge` weighs the two. `testing` tells which uses of a tool run no tests.

macro_rules! patterns {
    ($($name:ident = $pattern:literal;)+) => {
        $(static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));)+
    };
}

mod commands;
mod diagnostics;
mod exit;
mod filters;
mod hvigor;
mod judge;
mod output;
mod passive;
mod testing;
mod tools;
mod verdicts;

pub use commands::BuildCommand;
pub(super) use commands::{recognise, recognise_script};
pub use diagnostics::MAX_ERRORS;
pub(super) use judge::{Evidence, judge};
pub(super) use output::may_show_a_tool;
pub use output::{Reader, read};
pub(super) use passive::may_build;
pub use testing::{asks_for_tests, may_test_with};
pub use tools::HVIGOR;
