//! Hears Ctrl-C, a request to terminate, and the closing of the terminal.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

static IS_ASKED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn is_asked() -> bool {
    IS_ASKED.load(Ordering::Relaxed)
}

#[cfg(unix)]
pub fn listen() -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, IS_ASKED.clone())?;
    }
    Ok(())
}

#[cfg(windows)]
#[expect(unsafe_code, reason = "std has no way to hear the console")]
pub fn listen() -> io::Result<()> {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn SetConsoleCtrlHandler(handler: extern "system" fn(u32) -> i32, add: i32) -> i32;
    }
    /// Passes the event on to Node, which keeps the process alive for as long as a closing window allows.
    extern "system" fn hear(_: u32) -> i32 {
        IS_ASKED.store(true, Ordering::Relaxed);
        0
    }
    if SetConsoleCtrlHandler(hear, 1) == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
