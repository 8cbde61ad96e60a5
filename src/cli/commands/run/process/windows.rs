//! Program lookup and process trees on Windows.

#![expect(clippy::unused_self, reason = "it mirrors the Unix module")]

use std::io;
use std::process::{Child, Command, ExitStatus};

pub struct Control;

impl Control {
    pub fn prepare(program: &str) -> io::Result<(Self, Command)> {
        Ok((Self, Command::new(which::which(program).map_err(io::Error::other)?)))
    }

    /// The console gives Ctrl-C to every process on it.
    pub fn forward_signals(&mut self, _: &Child) -> bool {
        false
    }

    pub fn kill_tree(&self, child: &Child) {
        let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &child.id().to_string()]).output();
    }
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}
