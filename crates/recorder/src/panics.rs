//! Keeps panics out of the host's terminal, and from spreading.

use std::cell::RefCell;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

thread_local! {
    static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Stops panics from printing. The hook is this library's alone: no other shares its `std`.
pub fn silence_panics() {
    static ONCE: Once = Once::new();
    // The message may quote a conversation, so only the place is kept.
    ONCE.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            LAST_PANIC.set(panic.location().map(ToString::to_string).unwrap_or_default());
        }));
    });
}

/// Describes this thread's latest panic.
pub fn last() -> String {
    format!("panic at {}", LAST_PANIC.take())
}

/// A panic costs the event that caused it, not every later use of the lock.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
