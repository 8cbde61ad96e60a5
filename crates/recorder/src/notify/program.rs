//! Runs the `notify` program so that it outlives the host, and costs it nothing.

use std::io::{self, Seek, Write};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use metrics_store::config::Program;
use metrics_store::programs;

use crate::instance::Instance;

const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(100);

/// Returns once the program has started. `subject` names the notice in the log.
pub fn run(program: &Program, input: &str, subject: String, instance: &Arc<Instance>) {
    let (instance, name) = (instance.clone(), program.path.display().to_string());
    let report = move |problem: String| {
        let message = format!("notify: {name} {problem}, so {subject} may be lost");
        instance.alert(&message, &message);
    };
    match start(program, input) {
        Ok(child) => {
            let watch = move || await_end(child).unwrap_or_else(report);
            let _ = std::thread::Builder::new().name("metrics-notify".into()).spawn(watch);
        }
        Err(error) => report(format!("could not start ({error})")),
    }
}

fn start(program: &Program, input: &str) -> io::Result<Child> {
    // Writing to a pipe would block on a program that doesn't read. The file has no name, and goes with its last reader.
    let mut file = tempfile::tempfile()?;
    writeln!(file, "{input}")?;
    file.rewind()?;
    let mut command = programs::command(&program.path)?;
    command.args(&program.arguments).current_dir(&program.directory);
    command.stdin(file).stdout(Stdio::null()).stderr(Stdio::null());
    // A group of its own keeps it from the signal that ends the host's.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(windows)]
    {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x0000_0200;
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        std::os::windows::process::CommandExt::creation_flags(
            &mut command,
            CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW,
        );
    }
    command.spawn()
}

fn await_end(mut child: Child) -> Result<(), String> {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        match child.try_wait() {
            Ok(None) => std::thread::sleep(PAUSE),
            Ok(Some(status)) if status.success() => return Ok(()),
            Ok(Some(status)) => return Err(format!("failed ({status})")),
            Err(error) => return Err(format!("could not be followed ({error})")),
        }
    }
    let _ = child.kill().and_then(|()| child.wait());
    Err(format!("was ended after {} s", PATIENCE.as_secs()))
}
