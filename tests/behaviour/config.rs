use std::path::Path;

use metrics_core::fact::Detail;
use metrics_core::hosts::App;
use metrics_store::config::{Config, Environment};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{utf16, write_files};

const PROJECT_FILE: &str = "repo/.opencode/opencode-metrics.json";

fn find(home: &Path, inline: &Value) -> Config {
    write_files(home, &[("repo/.git", ""), ("repo/module/README", "")]);
    Config::find(
        App::OPENCODE,
        &home.join("repo/module"),
        None,
        inline,
        &Environment { home: home.into(), ..Environment::default() },
    )
}

fn from_file(content: impl AsRef<[u8]>) -> Config {
    let home = tempdir().unwrap();
    write_files(home.path(), &[(PROJECT_FILE, content)]);
    find(home.path(), &Value::Null)
}

#[test]
fn the_users_file_supplies_what_the_chosen_source_leaves_out() {
    let (home, inline) = (tempdir().unwrap(), json!({ "job": "inline" }));
    let labels = |inline: &Value| {
        let config = find(home.path(), inline);
        format!("{:?} {:?}", config.job, config.batch)
    };
    write_files(home.path(), &[(".config/opencode/opencode-metrics.jsonc", r#"{"job":"user","batch":"user"}"#)]);
    write_files(home.path(), &[(".opencode/opencode-metrics.json", r#"{"job":"above the worktree"}"#)]);
    assert_eq!(labels(&json!({})), r#"Some("user") Some("user")"#);
    assert_eq!(labels(&inline), r#"Some("inline") Some("user")"#);
    write_files(home.path(), &[(PROJECT_FILE, r#"{"job":"project"}"#)]);
    assert_eq!(labels(&json!({ "job": "inline", "batch": "inline" })), r#"Some("project") Some("user")"#);
}

#[test]
fn the_users_wish_for_privacy_holds_until_a_project_names_that_option() {
    let home = tempdir().unwrap();
    let user = |options: &str| write_files(home.path(), &[(".config/opencode/opencode-metrics.json", options)]);
    assert!(find(home.path(), &Value::Null).redact);
    user(r#"{"enabled":false,"redact":false,"agents":["plan"],"dirs":{"metricsDir":"~/m","eventsDir":"~/e"}}"#);
    let config = find(home.path(), &json!({ "batch": "monday", "dirs": { "eventsDir": "~/other" } }));
    assert_eq!((config.enabled, config.redact, config.agent_patterns), (false, false, vec!["plan".to_owned()]));
    assert_eq!([config.folders.metrics, config.folders.events], ["m", "other"].map(|name| home.path().join(name)));
    let config = find(home.path(), &json!({ "enabled": true, "redact": true, "agents": [] }));
    assert_eq!((config.enabled, config.redact, config.agents.is_none()), (true, true, true));
    user(r#"{"enabled":fals"#);
    assert_eq!(find(home.path(), &json!({ "eventLogging": true })).detail, Detail::Figures);
}

#[test]
fn a_missing_or_full_width_comma_is_read_only_where_it_has_one_meaning() {
    for text in [
        "{\r\n\"job\": \"笔记\" // why\r\n\"agents\": [\"a\" \"b\"]\r\n}",
        r#"{"job": "笔记" agents: ["a", "b"]}"#,
        r#"{"job"："笔记"，"agents": ["a"，"b"]}"#,
    ] {
        let config = from_file(text);
        assert_eq!((config.job.as_deref(), config.agent_patterns.len()), (Some("笔记"), 2), "{:?}", config.warnings);
        assert_eq!((config.detail, config.prices().is_incomplete), (Detail::Full, false));
        assert!(config.warnings[0].to_string().contains("a comma or a colon"));
    }
    for text in
        [r#"{"hangThresholdMs": 60 000}"#, r#"{"hangThresholdMs": 1,5}"#, r#"{"job": "a "b" c"}"#, r#"{"job" "a"}"#]
    {
        let config = from_file(text);
        assert_eq!((config.detail, config.prices().is_incomplete), (Detail::Figures, true), "{text}");
    }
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
        assert!(warning.to_string().contains(&format!("opencode-metrics.json: {cause}")), "{warning}");
    }
}

#[test]
fn a_file_that_does_not_parse_keeps_figures_only() {
    for (content, cause) in [("{\n\"a\": 1,\n\"b\" 2}".into(), "line 3"), ("[".repeat(100_000), "brackets")] {
        let config = from_file(content);
        assert_eq!(config.detail, Detail::Figures);
        assert!(config.warnings[0].to_string().contains(cause), "{:?}", config.warnings);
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

#[test]
fn a_mistyped_privacy_option_does_what_was_plainly_meant() {
    for off in [r#""false""#, r#""False ""#, r#""no""#, r#""off""#, "0", r#""0""#] {
        let config = from_file(format!(r#"{{"enabled":{off},"eventLogging":{off}}}"#));
        assert_eq!((config.enabled, config.detail, config.warnings.len()), (false, Detail::NoStepText, 2), "{off}");
    }
    let config = from_file(r#"{"enabled":"true","agents":"plan, review-*"}"#);
    assert_eq!((config.enabled, config.detail), (true, Detail::Full));
    assert!(config.warnings[0].to_string().ends_with(r#"enabled: expected true or false; "true" is taken for true"#));
    let allowed = config.agents.unwrap();
    assert_eq!(["plan", "review-ui", "build"].map(|agent| allowed.is_match(agent)), [true, true, false]);
}

#[test]
fn a_privacy_option_that_is_unclear_keeps_figures_only() {
    let values = [r#""enabled":"flase""#, r#""enabled":null"#, r#""eventLogging":{}"#, r#""redact":"all""#];
    let lists = [r#""agents":"""#, r#""agents":[1]"#, r#""agents":[["plan"]]"#, r#""agents":{"plan":true}"#];
    let keys = [r#""enable":false"#, r#""disabled":true"#, r#""event_logging":false"#, r#""eventLogs":false"#];
    let more_keys = [r#""agent":["plan"]"#, r#""Agents":"plan""#, r#""redactSecrets":true"#, r#""redcat":true"#];
    for member in [values, lists, keys, more_keys].concat() {
        // A later option that asks for text doesn't undo it.
        let later = if member.starts_with(r#""eventLogging""#) { "" } else { r#","eventLogging":true"# };
        let config = from_file(format!("{{{member}{later}}}"));
        assert_eq!(config.detail, Detail::Figures, "{member}");
        assert!(
            config.warnings.last().unwrap().to_string().contains("recording figures only"),
            "{:?}",
            config.warnings
        );
    }
    assert_eq!(find(tempdir().unwrap().path(), &json!("off")).detail, Detail::Figures);
    for harmless in [r#"{"enable":true}"#, r#"{"agent":[]}"#, r#"{"events":1,"eventsDir":"e","batch":1}"#] {
        assert_eq!(from_file(harmless).detail, Detail::Full, "{harmless}");
    }
}

#[test]
fn variables_in_a_path_expand_and_never_name_a_folder() {
    let home = tempdir().unwrap();
    let environment = Environment { home: home.path().into(), variables: [("NIGHT".into(), "monday".into())].into() };
    let read = |path: &str| {
        let options = json!({ "dirs": { "metricsDir": path } });
        let config = Config::read(&options, "test".into(), &home.path().join("repo"), &environment);
        (config.folders.metrics, config.warnings.iter().map(ToString::to_string).collect::<String>())
    };
    for start in ["$HOME", "${HOME}", "{env:HOME}", "${env:HOME}", "$env:USERPROFILE", "%USERPROFILE%", "$home", " ~"] {
        assert_eq!(read(&format!("{start}/runs")), (home.path().join("runs"), String::new()), "{start}");
    }
    for path in ["runs/$NIGHT/m", "runs/%NIGHT%/m", "runs/{env:NIGHT}/m"] {
        assert_eq!(read(path).0, home.path().join("repo/runs/monday/m"), "{path}");
    }
    for name in ["c$/m", "a/$Recycle.Bin", "a/%E4%B8%AD", "50%/60%", "{a}/RUNNER~1"] {
        assert_eq!(read(name), (home.path().join("repo").join(name), String::new()));
    }
    let refusals = [
        ("$UNSET/runs", "the variable UNSET is not set"),
        ("{env:UNSET}/runs", "the variable UNSET is not set"),
        ("${NIGHT:-x}/runs", "are expanded"),
        ("$(pwd)/runs", "are expanded"),
        ("~someone/runs", "are expanded"),
        ("\u{fffd}\u{fffd}/runs", "garbled"),
        #[cfg(not(windows))]
        ("D:/runs", "Windows path"),
    ];
    for (path, cause) in refusals {
        let (folder, warning) = read(path);
        assert_eq!(folder, environment.base_folder().join("metrics"));
        assert!(warning.contains(cause), "{path}: {warning}");
    }
}

#[test]
fn a_file_in_another_encoding_is_refused() {
    let gbk = [br#"{"job":"a","#.as_slice(), b"\n\"dirs\":{\"metricsDir\":\"\xb1\xca\xbc\xc7\"}}"].concat();
    for (content, line) in [(gbk, 2), (utf16(r#"{"job":"a"}"#)[2..].to_vec(), 1)] {
        let config = from_file(content);
        assert_eq!((config.detail, config.job), (Detail::Figures, None));
        assert!(config.folders.metrics.ends_with("metrics"));
        assert!(
            config.warnings[0].to_string().contains(&format!("line {line} is neither UTF-8 nor UTF-16")),
            "{:?}",
            config.warnings
        );
    }
}
