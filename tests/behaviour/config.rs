use std::path::Path;

use metrics_core::fact::Detail;
use metrics_store::config::{Config, Environment};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{utf16, write_files};

const PROJECT_FILE: &str = "repo/.opencode/opencode-metrics.json";

fn find(home: &Path, inline: &Value) -> Config {
    write_files(home, &[("repo/.git", ""), ("repo/module/README", "")]);
    Config::find(&home.join("repo/module"), None, inline, &Environment { home: home.into(), ..Environment::default() })
}

fn from_file(content: impl AsRef<[u8]>) -> Config {
    let home = tempdir().unwrap();
    write_files(home.path(), &[(PROJECT_FILE, content)]);
    find(home.path(), &Value::Null)
}

#[test]
fn exactly_one_source_applies() {
    let (home, inline) = (tempdir().unwrap(), json!({ "job": "inline" }));
    let labels = |inline: &Value| {
        let config = find(home.path(), inline);
        format!("{:?} {:?}", config.job, config.batch)
    };
    write_files(home.path(), &[(".config/opencode/opencode-metrics.jsonc", r#"{"job":"user","batch":"user"}"#)]);
    write_files(home.path(), &[(".opencode/opencode-metrics.json", r#"{"job":"above the worktree"}"#)]);
    assert_eq!(labels(&json!({})), r#"Some("user") Some("user")"#);
    assert_eq!(labels(&inline), r#"Some("inline") None"#);
    write_files(home.path(), &[(PROJECT_FILE, r#"{"job":"project"}"#)]);
    assert_eq!(labels(&inline), r#"Some("project") None"#);
}

#[test]
fn a_file_works_as_people_save_it() {
    let text = "// 说明\r\n{\r\n  \"job\": \"笔记\", /* why */\r\n  \"agents\": [\"build\",],\r\n}\r\n";
    for content in [text.into(), format!("\u{feff}{text}").into_bytes(), utf16(text)] {
        let config = from_file(content);
        assert_eq!((config.job.as_deref(), config.warnings), (Some("笔记"), vec![]));
    }
    for empty in ["", " \r\n", "// nothing yet"] {
        assert_eq!(from_file(empty).detail, Detail::Full);
    }
}

#[test]
fn a_bad_value_or_unknown_key_costs_only_itself() {
    let config =
        from_file(r#"{"hangThresholdMs":"long","colour":1,"dirs":{"metricsDir":"C:\temp"},"eventLogging":false}"#);
    assert_eq!((config.hang_threshold_ms, config.detail), (600_000, Detail::NoStepText));
    let causes = [
        "hangThresholdMs: expected milliseconds",
        "colour: unknown option",
        "dirs.metricsDir: contains a control character",
    ];
    assert_eq!(config.warnings.len(), causes.len());
    for (warning, cause) in config.warnings.iter().zip(causes) {
        assert!(warning.contains(&format!("opencode-metrics.json: {cause}")), "{warning}");
    }
}

#[test]
fn a_file_that_does_not_parse_keeps_figures_only() {
    for (content, cause) in [("{\n\"a\": 1\n\"b\": 2}".into(), "line 3"), ("[".repeat(100_000), "brackets")] {
        let config = from_file(content);
        assert_eq!(config.detail, Detail::Figures);
        assert!(config.warnings[0].contains(cause), "{:?}", config.warnings);
    }
}

#[test]
fn paths_start_at_the_home_folder_or_the_project() {
    let home = tempdir().unwrap();
    write_files(
        home.path(),
        &[(PROJECT_FILE, r#"{"dirs":{"metricsDir":"~/m","eventsDir":"e","logFile":"logs/any.log"}}"#)],
    );
    let config = find(home.path(), &Value::Null);
    let expected = ["m", "repo/e", "repo/logs/log/plugin"].map(|path| home.path().join(path));
    assert_eq!([config.folders.metrics, config.folders.events, config.log_folder], expected);
}

#[test]
fn only_the_star_is_special_in_the_allow_list() {
    let allowed = from_file(r#"{"agents":["android-to-hmos-*","a[b]?"]}"#).agents.unwrap();
    let verdicts = ["android-to-hmos-ui/x", "a[b]?", "abc", "build"].map(|agent| allowed.is_match(agent));
    assert_eq!(verdicts, [true, true, false, false]);
    assert!(from_file(r#"{"agents":[]}"#).agents.is_none());
}
