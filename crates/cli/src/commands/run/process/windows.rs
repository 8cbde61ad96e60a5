//! Process trees on Windows.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use metrics_store::programs;
use win32job::{ExtendedLimitInfo, Job};

use crate::ending::Ending;

pub struct Control {
    /// Closing it ends all its processes, also when that is because we were killed.
    job: Option<Job>,
}

#[expect(clippy::unused_self, reason = "it mirrors the Unix module")]
impl Control {
    pub fn spawn(program: &str, spawn: impl FnOnce(Command) -> io::Result<Child>) -> io::Result<(Self, Child)> {
        let command = programs::command(program.as_ref())?;
        let program = PathBuf::from(command.get_program());
        let child = spawn(command).map_err(|error| explain(error, &program))?;
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close()).ok();
        Ok((Self { job: job.filter(|job| job.assign_process(child.as_raw_handle() as isize).is_ok()) }, child))
    }

    /// The console gives Ctrl-C to every process on it.
    pub fn forward_signals(&mut self, _: &Child) -> bool {
        false
    }

    pub fn take_signal(&mut self) -> Option<Ending> {
        None
    }

    /// Lets go of a command that has ended, which may leave a daemon running.
    pub fn release(&mut self, status: ExitStatus) -> Ending {
        if let Some(job) = self.job.take() {
            let _ = job.set_extended_limit_info(&ExtendedLimitInfo::new());
        }
        Ending::Exit(status.code().unwrap_or(1))
    }

    pub fn kill_tree(&mut self, _: &Child) {
        self.job = None;
    }
}

/// std refuses an argument that cmd would cut short, but says only that it is invalid.
fn explain(error: io::Error, program: &Path) -> io::Error {
    let is_batch =
        program.extension().is_some_and(|end| end.eq_ignore_ascii_case("cmd") || end.eq_ignore_ascii_case("bat"));
    if !is_batch || error.kind() != io::ErrorKind::InvalidInput {
        return error;
    }
    io::Error::other(format!(
        "{} is a batch file, which can't take an argument with a line break: give that text on standard input, or name \
         the program that the file starts",
        program.display()
    ))
}
