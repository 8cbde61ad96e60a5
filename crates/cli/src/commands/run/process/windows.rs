//! Program lookup and process trees on Windows.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::process::{Child, Command, ExitStatus};

use win32job::{ExtendedLimitInfo, Job};

pub struct Control {
    job: Option<Job>,
}

impl Control {
    pub fn spawn(program: &str, spawn: impl FnOnce(Command) -> io::Result<Child>) -> io::Result<(Self, Child)> {
        let child = spawn(Command::new(which::which(program).map_err(io::Error::other)?))?;
        let job = Job::create().ok().filter(|job| job.assign_process(child.as_raw_handle() as isize).is_ok());
        Ok((Self { job }, child))
    }

    /// The console gives Ctrl-C to every process on it.
    #[expect(clippy::unused_self, reason = "it mirrors the Unix module")]
    pub fn forward_signals(&mut self, _: &Child) -> bool {
        false
    }

    /// The limit is set only now, so that a command that ends by itself may leave a daemon running.
    pub fn kill_tree(&mut self, _: &Child) {
        if let Some(job) = self.job.take() {
            let _ = job.set_extended_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close());
        }
    }
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}
