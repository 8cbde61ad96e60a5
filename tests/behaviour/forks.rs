use std::path::Path;

use metrics_core::fact::Detail;
use metrics_core::hosts::{App, Running};
use metrics_core::source::transcript::FORMATS;
use metrics_core::tree::Tree;
use metrics_core::why::savings::Host;
use metrics_store::config::{Config, Environment, PACKAGE, Registration};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::write_files;

fn app(name: &str) -> App {
    App::named(name).unwrap()
}

fn at_home(home: &Path) -> Environment {
    Environment { home: home.into(), ..Environment::default() }
}

#[test]
fn a_host_is_known_by_its_user_agent_or_else_its_executable() {
    for (start, name, version) in [
        (&["/lib/.kilo", "--user-agent=kilo/7.7.9", "--"][..], "kilo", Some("7.7.9")),
        (&["/opt/kilo/opencode", "--user-agent=opencode/1.19.5"], "opencode", Some("1.19.5")),
        (&["/bin/mimo", "--user-agent=mimocode/0.1.9"], "mimocode", Some("0.1.9")),
        (&[r"C:\bin\deveco.exe"], "deveco", None),
        (&["/opt/kilo/node", "--user-agent=other/2.0"], "opencode", None),
    ] {
        let start: Vec<String> = start.iter().map(|&word| word.into()).collect();
        assert_eq!(Running::of(&start), Running { app: app(name), version: version.map(Into::into) });
    }
    assert!(App::all().all(|app| FORMATS.iter().any(|format| format.name == app.name)));
}

#[test]
fn a_forks_version_is_not_opencodes_generation() {
    let mut ledger = metrics_core::ledger::Ledger::new("ses_1");
    (ledger.settings.source, ledger.settings.host_version) = ("deveco".into(), Some("2.0.0".into()));
    let host = Host::of(&Tree::of(ledger).into_snapshot(0).header);
    assert_eq!(host, Host::Fork(app("deveco")));
    assert_eq!((host.name(), host.config_file()), (Some("DevEco Code"), Some("deveco.jsonc")));
    assert_eq!(host.resume_words().unwrap().0, "deveco run --session");
}

#[test]
fn each_host_finds_the_registration_in_its_own_files() {
    let registering = |job: &str| json!({ "plugin": [[PACKAGE, { "job": job }]] }).to_string();
    for (file, readers) in [
        ("repo/opencode.json", &["opencode", "kilo"][..]),
        ("repo/.opencode/opencode.json", &["opencode"]),
        ("repo/.kilocode/kilo.jsonc", &["kilo"]),
        (".config/kilo/opencode.json", &["kilo"]),
        ("repo/deveco.jsonc", &["deveco"]),
        (".config/mimocode/mimocode.json", &["mimocode"]),
    ] {
        let home = tempdir().unwrap();
        write_files(home.path(), &[(file, registering(file))]);
        let (directory, environment) = (home.path().join("repo"), at_home(home.path()));
        let found: Vec<_> = App::all().filter_map(|app| Registration::of(app, &directory, &environment)).collect();
        assert_eq!(found.iter().map(|entry| entry.app.name).collect::<Vec<_>>(), readers, "{file}");
        assert_eq!(Registration::all(&directory, &environment)[0].app.name, readers[0]);
    }
}

#[test]
fn options_in_any_hosts_folder_apply_and_none_takes_privacy_back() {
    let private = r#"{ "enabled": false, "eventLogging": "off", "agents": ["plan"], "redact": true }"#;
    let open = r#"{ "enabled": true, "eventLogging": true, "agents": [], "redact": false, "job": "open" }"#;
    let find = |files: &[(&str, &str)], inline: &Value| {
        let home = tempdir().unwrap();
        write_files(home.path(), files);
        let config = Config::find(App::OPENCODE, &home.path().join("repo"), None, inline, &at_home(home.path()));
        (config.enabled, config.detail, config.agent_patterns, config.redact, config.job)
    };
    let expected = (false, Detail::NoStepText, vec!["plan".to_owned()], true, Some("open".to_owned()));
    for [one, other] in [
        ["repo/.opencode/opencode-metrics.json", "repo/.kilo/opencode-metrics.json"],
        [".config/opencode/opencode-metrics.json", ".config/deveco/opencode-metrics.jsonc"],
    ] {
        assert_eq!(find(&[(one, private), (other, open)], &Value::Null), expected);
        assert_eq!(find(&[(one, open), (other, private)], &Value::Null), expected);
    }
    let inline = serde_json::from_str(private).unwrap();
    assert_eq!(find(&[("repo/.mimocode/opencode-metrics.json", open)], &inline), expected);
}

#[test]
fn each_host_keeps_its_own_list_of_agents() {
    let home = tempdir().unwrap();
    let files = [
        (".config/opencode/opencode-metrics.json", r#"{ "agents": ["build"] }"#),
        (".config/deveco/opencode-metrics.json", r#"{ "agents": ["hmos-*"] }"#),
    ];
    write_files(home.path(), &files);
    for (host, agents) in [("opencode", "build"), ("deveco", "hmos-*"), ("kilo", "build")] {
        let config = Config::as_registered(App::named(host).unwrap(), home.path(), &at_home(home.path()));
        assert_eq!(config.agent_patterns, [agents], "{host}");
    }
}
