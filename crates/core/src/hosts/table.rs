//! What differs between opencode and its forks. No other code knows a fork's name.

/// One program of the opencode family.
pub struct Traits {
    /// A run's `source`. It is also the name in the program's user agent, of its folders for data, configuration and
    /// cache, and of its database, and its server's default user.
    pub name: &'static str,
    /// The name that people know it by.
    pub title: &'static str,
    pub command: &'static str,
    /// How its environment variables begin.
    pub prefix: &'static str,
    /// Its folders in a project and in the home folder, the one that prevails first.
    pub dot_folders: &'static [&'static str],
    /// The names of the config files that it reads, without `.json` or `.jsonc`, the one that prevails first.
    pub config_stems: &'static [&'static str],
    /// The config file that advice names.
    pub config_file: &'static str,
    /// The variables that hold its server's password, the one that prevails first.
    pub password_variables: &'static [&'static str],
    /// The variable that puts `data`, `config` and `cache` in one folder.
    pub root_variable: Option<&'static str>,
    /// It is known to have the setting `tool_output.max_bytes`.
    pub caps_output: bool,
    /// It has a second way of pruning old results, `compaction.snip`, which is on by default.
    pub snips: bool,
    /// Types of event that it adds, and that say nothing new.
    pub ignored_events: &'static [&'static str],
}

/// opencode comes first. All others are forks of its 1.x, whatever their own version numbers say.
pub(super) static TABLE: [Traits; 4] = [
    Traits {
        name: "opencode",
        title: "opencode",
        command: "opencode",
        prefix: "OPENCODE_",
        dot_folders: &[".opencode"],
        config_stems: &["opencode"],
        config_file: "opencode.json",
        password_variables: &["OPENCODE_PASSWORD", "OPENCODE_SERVER_PASSWORD"],
        root_variable: None,
        caps_output: true,
        snips: false,
        ignored_events: &[],
    },
    Traits {
        name: "deveco",
        title: "DevEco Code",
        command: "deveco",
        prefix: "DEVECO_",
        dot_folders: &[".deveco"],
        config_stems: &["deveco"],
        config_file: "deveco.jsonc",
        password_variables: &["DEVECO_SERVER_PASSWORD"],
        root_variable: Some("DEVECO_STORAGE_ROOT"),
        caps_output: true,
        snips: true,
        ignored_events: &["session.snipped"],
    },
    Traits {
        name: "kilo",
        title: "Kilo",
        command: "kilo",
        prefix: "KILO_",
        dot_folders: &[".kilo", ".kilocode"],
        config_stems: &["opencode", "kilo"],
        config_file: "kilo.json",
        password_variables: &["KILO_SERVER_PASSWORD"],
        root_variable: None,
        caps_output: true,
        snips: false,
        ignored_events: &["session.turn.open", "session.turn.close", "session.queue.changed", "session.drained"],
    },
    Traits {
        name: "mimocode",
        title: "MiMo Code",
        command: "mimo",
        prefix: "MIMOCODE_",
        dot_folders: &[".mimocode"],
        config_stems: &["mimocode"],
        config_file: "mimocode.json",
        password_variables: &["MIMOCODE_SERVER_PASSWORD"],
        root_variable: Some("MIMOCODE_HOME"),
        caps_output: false,
        snips: false,
        ignored_events: &[],
    },
];
