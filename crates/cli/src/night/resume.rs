//! The command that makes a run's host go on with it.

use metrics_core::snapshot::Header;
use metrics_core::why::savings::Host;

/// For PowerShell if the run's directory is one of Windows, and else for a POSIX shell. `None` where the host is
/// unknown, or where the id or the directory can't be written safely.
pub fn command(header: &Header) -> Option<String> {
    let ((before, after), id) = (Host::of(header).resume_words()?, &header.session_id);
    let is_plain = id.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-'));
    if !is_plain || id.starts_with('-') {
        return None;
    }
    let enter = header.directory.as_deref().map_or(Some(String::new()), enter)?;
    Some(format!("{enter}{before} {id} {after}"))
}

fn enter(directory: &str) -> Option<String> {
    if directory.contains(char::is_control) {
        None
    } else if directory.starts_with('/') {
        Some(format!("cd '{}' && ", directory.replace('\'', r"'\''")))
    } else if crate::paths::is_of_windows(directory) {
        // PowerShell takes curly quotes for straight ones.
        let quotes = ['\'', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'];
        let escaped =
            quotes.iter().fold(directory.to_owned(), |path, &quote| path.replace(quote, &format!("{quote}{quote}")));
        // opencode trusts `PWD` over its real directory, and PowerShell doesn't update one that it has inherited.
        Some(format!("Set-Location -LiteralPath '{escaped}' -ErrorAction Stop; $env:PWD = $null; "))
    } else {
        None
    }
}
