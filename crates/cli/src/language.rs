//! Words in English and Simplified Chinese, written side by side so that neither can be missing.
//!
//! Words are English except inside [`Language::speak`], so JSON, CSV and exports never change by accident.

use std::cell::Cell;

use metrics_store::config::Environment;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Language {
    /// English
    #[default]
    #[value(name = "en", alias = "en-US")]
    English,
    /// Simplified Chinese
    #[value(name = "zh", aliases = ["zh-CN", "zh_CN", "zh-Hans"])]
    Chinese,
}

thread_local! {
    static SPOKEN: Cell<Language> = const { Cell::new(Language::English) };
}

impl Language {
    /// The language of the user's locale.
    pub fn of_locale(environment: &Environment) -> Self {
        let locale = ["LC_ALL", "LC_MESSAGES", "LANG"].into_iter().find_map(|name| environment.text(name));
        #[cfg(windows)]
        let locale = locale.or_else(sys_locale::get_locale);
        if locale.is_some_and(|locale| locale.starts_with("zh")) { Self::Chinese } else { Self::English }
    }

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
macro_rules! words {
    ($english:literal, $chinese:literal $(, $($arguments:tt)*)?) => {
        match $crate::language::Language::spoken() {
            $crate::language::Language::English => format!($english $(, $($arguments)*)?),
            $crate::language::Language::Chinese => format!($chinese $(, $($arguments)*)?),
        }
    };
}
pub(crate) use words;
