//! Process groups, signals and process trees on Unix.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR2};
use signal_hook::iterator::Signals;

use super::guard::Guard;
use crate::ending::Ending;

const PASSED_ON: [i32; 5] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR2];

pub struct Control {
    guard: Option<Guard>,
    signals: Signals,
    /// Whether the command has a process group of its own. With a terminal it stays in ours, because only the
    /// foreground group may read from a terminal.
    has_own_group: bool,
}

impl Control {
    pub fn spawn(program: &str, spawn: impl FnOnce(Command) -> io::Result<Child>) -> io::Result<(Self, Child)> {
        // This makes us the parent of orphaned descendants, so that a timeout can still find and end them.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        let (mut command, has_own_group) = (Command::new(program), !io::stdin().is_terminal());
        // Node marks its own standard streams close-on-exec, so merely inheriting stdin would close it.
        command.stdin(io::stdin().as_fd().try_clone_to_owned()?);
        if has_own_group {
            command.process_group(0);
        }
        let (signals, mut guard) = (Signals::new(PASSED_ON)?, Guard::start());
        let child = spawn(command)?;
        if let Some(guard) = &mut guard {
            let id = i64::from(child.id());
            guard.watch(if has_own_group { -id } else { id });
        }
        Ok((Self { guard, signals, has_own_group }, child))
    }

    pub fn forward_signals(&mut self, child: &Child) -> bool {
        let signals: Vec<Signal> = self.signals.pending().filter_map(Signal::from_named_raw).collect();
        for &signal in &signals {
            // A command in our process group has already got the keyboard's signals from the terminal.
            if self.has_own_group {
                let _ = kill_process_group(Pid::from_child(child), signal);
            } else if signal != Signal::INT && signal != Signal::QUIT {
                let _ = kill_process(Pid::from_child(child), signal);
            }
        }
        !signals.is_empty()
    }

    pub fn take_signal(&mut self) -> Option<Ending> {
        self.signals.pending().next().map(Ending::Signal)
    }

    /// Lets go of a command that has ended. A crash or a SIGKILL becomes the code that a shell would give.
    pub fn release(&mut self, status: ExitStatus) -> Ending {
        self.guard = None;
        match status.signal() {
            Some(signal) if PASSED_ON.contains(&signal) => Ending::Signal(signal),
            signal => Ending::Exit(status.code().or(signal.map(|signal| 128 + signal)).unwrap_or(1)),
        }
    }

    /// Ends the command and its descendants. They are all stopped first, so that none can start another during the
    /// search.
    pub fn kill_tree(&self, child: &Child) {
        let mut family = vec![rustix::process::getpid()];
        loop {
            let is_new = |(pid, parent): &(Pid, Pid)| family.contains(parent) && !family.contains(pid);
            let found: Vec<Pid> = parents().into_iter().filter(is_new).map(|(pid, _)| pid).collect();
            if found.is_empty() {
                break;
            }
            for pid in found {
                let _ = kill_process(pid, Signal::STOP);
                family.push(pid);
            }
        }
        if self.has_own_group {
            let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
        }
        for &pid in &family[1..] {
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}

fn pid(digits: &str) -> Option<Pid> {
    Pid::from_raw(digits.parse().ok()?)
}

/// Every process with its parent.
#[cfg(target_os = "linux")]
fn parents() -> Vec<(Pid, Pid)> {
    let of = |(name, folder): (String, std::path::PathBuf)| {
        let (own, stat) = (pid(&name)?, std::fs::read(folder.join("stat")).ok()?);
        Some((own, pid(String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?)?))
    };
    metrics_store::files::entries("/proc".as_ref()).filter_map(of).collect()
}

#[cfg(not(target_os = "linux"))]
fn parents() -> Vec<(Pid, Pid)> {
    let lister = Command::new("/bin/ps").args(["-A", "-o", "pid=,ppid="]).stdout(std::process::Stdio::piped()).spawn();
    let Ok(lister) = lister else { return Vec::new() };
    let (own, listing) =
        (Pid::from_child(&lister), lister.wait_with_output().map(|output| output.stdout).unwrap_or_default());
    let pair = |line: &str| line.trim().split_once(' ').and_then(|(child, parent)| pid(child).zip(pid(parent.trim())));
    String::from_utf8_lossy(&listing).lines().filter_map(pair).filter(|(child, _)| *child != own).collect()
}
