//! `opencode-metrics`: finds the folders, and hands over to one module per command.

mod cache;
#[cfg(any(windows, test))]
mod code_page;
mod commands;
mod console;
mod context;
mod ending;
mod error;
mod language;
mod night;
mod parallel;
mod paths;
mod progress;
mod selection;
mod share;
mod sidebar;
mod surroundings;
mod values;
mod view;

use metrics_core::words::{Currency, Language};
use metrics_wording::clock;

pub use self::clock::Clock;
use self::commands::Arguments;
pub use self::commands::page_schema;
use self::console::Console;
use self::context::Context;
pub use self::context::Launcher;
use self::ending::{Ending, SUCCESS};
use self::error::{Error, Result};
pub use self::sidebar::Sidebar;
pub use self::surroundings::{Stream, Surroundings};

/// Runs a command line, and returns the exit code.
pub fn run(words: Vec<String>, surroundings: Surroundings, launcher: &Launcher) -> i32 {
    let console = Console::new(&surroundings);
    surroundings.clock.apply(|| {
        let arguments = match Arguments::read(words, console.width()) {
            Ok(arguments) => arguments,
            Err(usage) => {
                console.print_usage(&usage);
                return usage.exit_code();
            }
        };
        let context = Context::new(&arguments.common, surroundings, console.clone(), launcher);
        let run = |mut context: Context| {
            if arguments.is_for_programs {
                context.console.language = Language::English;
            }
            let currency = if arguments.is_for_programs { Currency::USD } else { context.config.currency };
            currency.apply(|| arguments.command.run(&context))
        };
        match context.and_then(run) {
            Ok(ending) => ending.carry_out(),
            Err(error) => {
                console.warn(&error);
                2
            }
        }
    })
}
