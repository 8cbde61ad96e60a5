//! `opencode-metrics`: finds the folders, and hands over to one module per command.

mod commands;
mod console;
mod context;
mod ending;
mod error;
mod language;
mod parallel;
mod selection;
mod share;
mod values;
mod view;

use clap::Parser;

use self::commands::Arguments;
use self::context::Context;
pub use self::context::Launcher;
pub use self::ending::Ending;
use self::ending::SUCCESS;
use self::error::{Error, Result};

pub fn run(words: Vec<String>, launcher: &Launcher) -> Ending {
    let arguments = match Arguments::try_parse_from(std::iter::once("opencode-metrics".into()).chain(words)) {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            return Ending::Exit(error.exit_code());
        }
    };
    let context = Context::new(&arguments.common, launcher);
    arguments.command.run(&context).unwrap_or_else(|error| {
        console::warn(&error);
        Ending::Exit(2)
    })
}
