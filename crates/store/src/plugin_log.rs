//! The plugin's own log: one file per local date, never holding conversation text.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use chrono::{Local, NaiveDate};

use super::files;

pub const STARTED: &str = "[MetricsPlugin] started";
const DAYS_KEPT: i64 = 30;

pub struct PluginLog {
    pub folder: PathBuf,
    /// Versions and the config source, with which every day's file opens.
    pub introduction: String,
}

impl PluginLog {
    pub fn start(&self) -> io::Result<()> {
        self.append(None)
    }

    pub fn warn(&self, message: &str) -> io::Result<()> {
        self.append(Some(message))
    }

    fn append(&self, warning: Option<&str>) -> io::Result<()> {
        let now = Local::now();
        let mut file = files::open_to_append(&self.folder.join(now.format("%Y%m%d.log").to_string()))?;
        let time = now.format("%Y-%m-%dT%H:%M:%S%.3f%:z");
        let mut lines = Vec::new();
        if warning.is_none() || file.metadata()?.len() == 0 {
            writeln!(lines, "{time} INFO {STARTED} {}", one_line(&self.introduction))?;
            for (_, path) in
                dated_files(&self.folder).filter(|(date, _)| (now.date_naive() - *date).num_days() > DAYS_KEPT)
            {
                let _ = fs::remove_file(path);
            }
        }
        if let Some(warning) = warning {
            writeln!(lines, "{time} WARN [MetricsPlugin] {}", one_line(warning))?;
        }
        file.write_all(&lines)
    }
}

/// The log files in `folder`, in no order.
pub fn dated_files(folder: &Path) -> impl Iterator<Item = (NaiveDate, PathBuf)> + use<> {
    files::entries(folder).filter_map(|(name, path)| Some((NaiveDate::parse_from_str(&name, "%Y%m%d.log").ok()?, path)))
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
