//! How a command ends.

#[derive(Clone, Copy)]
pub enum Ending {
    Exit(i32),
    /// Dying of a signal. A shell stops its loop for that, and not for an exit code that only looks like it.
    #[cfg(unix)]
    Signal(i32),
}

pub const SUCCESS: Ending = Ending::Exit(0);

impl Ending {
    /// As a shell gives it.
    pub fn exit_code(self) -> i32 {
        match self {
            Self::Exit(code) => code,
            #[cfg(unix)]
            Self::Signal(signal) => 128 + signal,
        }
    }

    /// Returns the exit code, if this process lives to give one.
    pub fn carry_out(self) -> i32 {
        // A container's first process can't die of its own signal.
        #[cfg(unix)]
        if let Self::Signal(signal) = self
            && !rustix::process::getpid().is_init()
        {
            use rustix::process::{Resource, Rlimit, setrlimit};
            let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
        self.exit_code()
    }
}
