//! Ends the command if we are killed. SIGKILL can't be passed on, so a process outside our group waits for our end.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// The script reads the id of what to kill, and then waits for its pipe to close, which happens only if we die.
const SCRIPT: &str = r#"read -r target && { read -r _; kill -s KILL -- "$target"; }"#;

pub struct Guard(Child);

impl Guard {
    /// `None` on a system without a shell, where the command runs unguarded.
    pub fn start() -> Option<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT]).env_clear().current_dir("/").process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok().map(Self)
    }

    /// `target` is a process id, or a negated group id.
    pub fn watch(&mut self, target: i64) {
        if let Some(pipe) = &mut self.0.stdin {
            let _ = pipe.write_all(format!("{target}\n").as_bytes());
        }
    }
}

/// Ends the guard without killing anything, because a command that ended by itself may have left a daemon on purpose.
impl Drop for Guard {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
