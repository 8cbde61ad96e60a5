//! Words in English and Simplified Chinese, written side by side so that neither can be missing.
//!
//! Words are English except inside [`Language::speak`], so JSON, CSV and exports never change by accident. Most
//! words are the command line's. Those here are needed inside a host too.

mod currency;
pub mod limits;
pub mod money;
pub mod units;

use std::cell::Cell;

pub use self::currency::Currency;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Language {
    #[default]
    English,
    Chinese,
}

thread_local! {
    static SPOKEN: Cell<Language> = const { Cell::new(Language::English) };
}

impl Language {
    /// What `compose` makes on this thread, with its words in this language.
    pub fn speak<T>(self, compose: impl FnOnce() -> T) -> T {
        let before = SPOKEN.replace(self);
        let composed = compose();
        SPOKEN.set(before);
        composed
    }

    pub fn spoken() -> Self {
        SPOKEN.get()
    }
}

/// One of the two, as in `word("cost", "费用")`.
pub fn word<T>(english: T, chinese: T) -> T {
    match Language::spoken() {
        Language::English => english,
        Language::Chinese => chinese,
    }
}

/// `format!` in both languages, as in `words!("{count} steps", "{count} 步")`.
#[macro_export]
macro_rules! in_both_languages {
    ($english:literal, $chinese:literal $(, $($arguments:tt)*)?) => {
        match $crate::words::Language::spoken() {
            $crate::words::Language::English => format!($english $(, $($arguments)*)?),
            $crate::words::Language::Chinese => format!($chinese $(, $($arguments)*)?),
        }
    };
}
pub use in_both_languages as words;
