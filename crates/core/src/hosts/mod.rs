//! The programs that can load the plugin: opencode and its forks, and how to tell which one is at hand.

mod table;

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use self::table::TABLE;
pub use self::table::Traits;

/// A row of the table. The default is opencode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct App(usize);

/// The program that has loaded the plugin.
#[derive(Debug, Default, PartialEq)]
pub struct Running {
    pub app: App,
    pub version: Option<String>,
}

impl App {
    pub const OPENCODE: Self = Self(0);

    /// opencode comes first.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        (0..TABLE.len()).map(Self)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|app| app.name == name)
    }

    pub fn with_command(command: &str) -> Option<Self> {
        Self::all().find(|app| app.command == command)
    }

    pub fn is_fork(self) -> bool {
        self != Self::OPENCODE
    }

    /// Its own spelling of a variable, such as `CONFIG_DIR`.
    pub fn variable(self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// What goes before a session's id and a prompt, to go on with that session unattended.
    pub fn resume_command(self) -> String {
        format!("{} run --session", self.command)
    }
}

/// Whether two sources may be names of one session's host.
pub fn is_same_family(one: &str, other: &str) -> bool {
    one == other || App::named(one).and(App::named(other)).is_some()
}

/// Whether `source` says more than `known`. Whoever can't tell the host of a session calls it opencode, as earlier
/// releases always did.
pub fn is_more_exact(source: &str, known: &str) -> bool {
    known == App::OPENCODE.name && App::named(source).is_some_and(App::is_fork)
}

impl Running {
    /// `start` is the path of the process's executable, and then the flags of its runtime, where each host's build has
    /// put a user agent. Variables are no evidence, because a host that is started from another's shell inherits them.
    pub fn of(start: &[String]) -> Self {
        let by_agent = start.iter().rev().find_map(|flag| {
            let (name, version) = flag.strip_prefix("--user-agent=")?.split_once('/')?;
            Some(Self { app: App::named(name)?, version: Some(version.into()) })
        });
        by_agent.unwrap_or_else(|| {
            let file = start.first().and_then(|path| path.rsplit(['/', '\\']).next()).unwrap_or_default();
            Self { app: App::with_command(file.trim_end_matches(".exe")).unwrap_or_default(), version: None }
        })
    }
}

impl Deref for App {
    type Target = Traits;

    fn deref(&self) -> &Traits {
        &TABLE[self.0]
    }
}

impl From<App> for String {
    fn from(app: App) -> Self {
        app.name.into()
    }
}

impl TryFrom<String> for App {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::named(&name).ok_or_else(|| format!("no host is called {name}"))
    }
}
