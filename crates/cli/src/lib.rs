//! `opencode-metrics`: finds the folders, and hands over to one module per command.

mod catalogue;
mod commands;
mod console;
mod context;
mod ending;
mod error;
mod language;
mod night;
mod parallel;
mod selection;
mod share;
mod sidebar;
mod values;
mod view;

use self::commands::Arguments;
use self::context::Context;
pub use self::context::Launcher;
use self::ending::{Ending, SUCCESS};
use self::error::{Error, Result};
pub use self::sidebar::Sidebar;

/// Runs a command line, and returns the exit code.
pub fn run(words: Vec<String>, launcher: &Launcher) -> i32 {
    let arguments = match Arguments::read(std::iter::once("opencode-metrics".into()).chain(words)) {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            return error.exit_code();
        }
    };
    Context::new(&arguments.common, launcher).and_then(|context| arguments.command.run(&context)).map_or_else(
        |error| {
            console::warn(&error);
            2
        },
        Ending::carry_out,
    )
}
