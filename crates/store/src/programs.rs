//! Finds a program that the user has named, as their shell would.

use std::io;
use std::path::Path;
use std::process::Command;

/// A command that starts `program`, and passes further arguments to it as they are.
#[cfg(not(windows))]
pub fn command(program: &Path) -> io::Result<Command> {
    Ok(Command::new(program))
}

/// A command that starts `program`, and passes further arguments to it as they are. By itself std would find only an
/// `.exe`, and start only that or a batch file.
#[cfg(windows)]
pub fn command(program: &Path) -> io::Result<Command> {
    let find = |name: &Path| which::which(name).map_err(io::Error::other);
    let program = find(program)?;
    if !program.extension().is_some_and(|end| end.eq_ignore_ascii_case("ps1")) {
        return Ok(Command::new(program));
    }
    // Every Windows has this PowerShell, whose default policy refuses even a script that the user has just named.
    let mut shell = Command::new(find("powershell".as_ref())?);
    shell.args(["-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File"]).arg(program);
    Ok(shell)
}
