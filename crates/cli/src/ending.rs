//! How a command ends.

use serde_json::Value;

pub enum Ending {
    Exit(i32),
    /// The addon has no network code, so JavaScript takes over.
    Attach {
        url: String,
        options: Value,
    },
}

pub const SUCCESS: Ending = Ending::Exit(0);
