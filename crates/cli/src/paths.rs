//! Tells which system a recorded path is from, which need not be this one.

/// It begins with a drive or a network share. Such a path is the same in any case, and with either slash.
pub fn is_of_windows(path: &str) -> bool {
    path.starts_with(r"\\") || path.get(1..2) == Some(":")
}
