//! A child process with all that it starts in turn, on each platform.

#[cfg(unix)]
mod guard;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::io;
use std::process::{Child, ChildStderr, ChildStdout, Command, Stdio};

use crate::ending::Ending;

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

    /// Passes signals on, and returns how it ended, once it has.
    pub fn poll(&mut self) -> io::Result<Option<Ending>> {
        self.was_signalled |= self.platform.forward_signals(&self.child);
        Ok(self.child.try_wait()?.map(|status| self.platform.release(status)))
    }

    /// A signal that came when there was no longer a process to pass it on to.
    pub fn late_signal(&mut self) -> Option<Ending> {
        self.platform.take_signal()
    }

    pub fn kill_tree(&mut self) {
        self.platform.kill_tree(&self.child);
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
