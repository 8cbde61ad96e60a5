//! A child process with all that it starts in turn, on each platform.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::io;
use std::process::{Child, ChildStderr, ChildStdout, Command, Stdio};

pub struct Process {
    child: Child,
    platform: platform::Control,
    /// A signal came to us while it ran.
    pub was_signalled: bool,
}

impl Process {
    pub fn start(words: &[String]) -> io::Result<(Self, ChildStdout, ChildStderr)> {
        let spawn =
            |mut command: Command| command.args(&words[1..]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let (platform, mut child) = platform::Control::spawn(&words[0], spawn)?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((Self { child, platform, was_signalled: false }, stdout, stderr))
    }

    /// Passes signals on, and returns the exit code, as a shell gives it, once there is one.
    pub fn poll(&mut self) -> io::Result<Option<i32>> {
        self.was_signalled |= self.platform.forward_signals(&self.child);
        Ok(self.child.try_wait()?.map(platform::exit_code))
    }

    pub fn kill_tree(&mut self) {
        self.platform.kill_tree(&self.child);
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
