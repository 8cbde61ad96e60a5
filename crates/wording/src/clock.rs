//! The present moment and the time zone, as a command sees them.
//!
//! Like the language, the clock is set for a thread, because flag parsers and the formatting of every time need it.
//! The command line sets it, and `map_in_parallel` hands it to its workers. Any other thread has the system's.

use std::cell::Cell;

use chrono::{DateTime, FixedOffset, Local, NaiveDateTime};

use metrics_core::snapshot::Millis;

#[derive(Clone, Copy)]
pub enum Clock {
    System,
    /// It is always this moment, and the time zone is this moment's offset.
    Fixed(DateTime<FixedOffset>),
}

thread_local! {
    static CURRENT: Cell<Clock> = const { Cell::new(Clock::System) };
}

impl Clock {
    pub fn current() -> Self {
        CURRENT.get()
    }

    /// Does `work` on this thread by this clock.
    pub fn apply<T>(self, work: impl FnOnce() -> T) -> T {
        let before = CURRENT.replace(self);
        let result = work();
        CURRENT.set(before);
        result
    }
}

pub fn now() -> Millis {
    match Clock::current() {
        Clock::System => metrics_store::now(),
        Clock::Fixed(moment) => moment.timestamp_millis(),
    }
}

/// The local date and time of `at`, or `None` if it is beyond the calendar.
pub fn local(at: Millis) -> Option<DateTime<FixedOffset>> {
    DateTime::from_timestamp_millis(at).map(|time| match Clock::current() {
        Clock::System => time.with_timezone(&Local).fixed_offset(),
        Clock::Fixed(moment) => time.with_timezone(moment.offset()),
    })
}

/// The first moment at which local clocks show `time`, or `None` if daylight saving skips it.
pub fn moment_of(time: NaiveDateTime) -> Option<Millis> {
    match Clock::current() {
        Clock::System => time.and_local_timezone(Local).earliest().map(|time| time.timestamp_millis()),
        Clock::Fixed(moment) => {
            time.and_local_timezone(*moment.offset()).earliest().map(|time| time.timestamp_millis())
        }
    }
}
