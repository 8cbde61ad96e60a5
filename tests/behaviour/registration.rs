use std::path::Path;

use metrics_core::hosts::App;
use metrics_store::config::{Config, Environment, PACKAGE, Registration};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::write_files;

fn environment(home: &Path, variables: &[(&str, &str)]) -> Environment {
    Environment {
        home: home.into(),
        variables: variables.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
    }
}

fn options(home: &Path, variables: &[(&str, &str)]) -> Option<Value> {
    Registration::all(&home.join("repo/module"), &environment(home, variables))
        .into_iter()
        .next()
        .map(|entry| entry.options)
}

fn registering(entry: &str, job: &str) -> String {
    json!({ "plugin": ["another-plugin", [entry, { "job": job }]] }).to_string()
}

#[test]
fn the_entry_that_prevails_in_a_host_is_found() {
    let home = tempdir().unwrap();
    let (file, folder) = (home.path().join("custom.json"), home.path().join("custom"));
    let (file, folder) = (file.to_str().unwrap(), folder.to_str().unwrap());
    let variables = [("OPENCODE_CONFIG", file), ("OPENCODE_CONFIG_DIR", folder)];
    write_files(home.path(), &[("repo/.git", "")]);
    let rising = [
        ".config/opencode/config.json",
        ".config/opencode/opencode.json",
        "custom.json",
        "repo/opencode.json",
        "repo/module/opencode.jsonc",
        "repo/.opencode/opencode.json",
        "custom/opencode.json",
    ];
    for path in rising {
        write_files(home.path(), &[(path, registering(PACKAGE, path))]);
        assert_eq!(options(home.path(), &variables).unwrap()["job"], path);
    }
    let content = registering(PACKAGE, "content");
    assert_eq!(options(home.path(), &[("OPENCODE_CONFIG_CONTENT", &content)]).unwrap()["job"], "content");
    assert_eq!(options(home.path(), &[("OPENCODE_DISABLE_PROJECT_CONFIG", "1")]).unwrap()["job"], rising[1]);
}

#[test]
fn where_the_generations_differ_the_folder_in_use_decides() {
    // 1.x doesn't look above the worktree, and 2.x does.
    for (path, host) in [(".config/opencode/opencode.json", "1.x"), ("opencode.json", "2.x")] {
        let home = tempdir().unwrap();
        let writing_to =
            |folder: &str| json!({ "plugin": [[PACKAGE, { "dirs": { "metricsDir": folder } }]] }).to_string();
        write_files(home.path(), &[("repo/.git", ""), (&format!("{host}/ses_1.json"), "")]);
        write_files(
            home.path(),
            &[(".config/opencode/opencode.json", writing_to("~/1.x")), ("opencode.json", writing_to("~/2.x"))],
        );
        let entry = Registration::all(&home.path().join("repo"), &environment(home.path(), &[])).remove(0);
        assert_eq!(Path::new(&entry.source), home.path().join(path));
    }
}

#[test]
fn a_clone_is_known_by_its_folder_its_entry_file_or_a_url() {
    let home = tempdir().unwrap();
    let manifest = json!({ "name": PACKAGE }).to_string();
    write_files(
        home.path(),
        &[("my clone/package.json", &*manifest), ("my clone/dist/plugin.js", ""), ("other.js", "")],
    );
    let clone = home.path().join("my clone").display().to_string().replace('\\', "/");
    let url = format!("file:///{}", clone.trim_start_matches('/').replace(' ', "%20"));
    let ours = [&clone, &format!("{clone}/dist/plugin.js"), &format!("{url}/dist/plugin.js"), &url, "../my clone/dist"];
    for entry in ours.into_iter().chain(["../other.js"]) {
        write_files(home.path(), &[("repo/opencode.json", registering(entry, "found"))]);
        assert_eq!(options(home.path(), &[]).is_some(), ours.contains(&entry), "{entry}");
    }
}

#[test]
fn variables_and_files_are_put_in_as_a_host_does() {
    let home = tempdir().unwrap();
    let inline = r#"{"dirs":{"metricsDir":"{env:RUNS}/m"},"job":"{file:job.txt}{env:UNSET}","enabled":{env:ON}}"#;
    let config = format!(r#"{{"plugins":[{{"package":"{PACKAGE}","options":{inline}}}]}}"#);
    write_files(home.path(), &[("repo/opencode.json", &*config), ("repo/job.txt", "notes\n")]);
    assert_eq!(
        options(home.path(), &[("RUNS", r"C:\new"), ("ON", "false")]),
        Some(json!({ "dirs": { "metricsDir": r"C:\new/m" }, "job": "notes", "enabled": false }))
    );
}

#[test]
fn options_may_be_in_a_custom_config_folder() {
    let home = tempdir().unwrap();
    write_files(home.path(), &[("custom/opencode-metrics.json", r#"{"job":"custom"}"#)]);
    let environment =
        environment(home.path(), &[("OPENCODE_CONFIG_DIR", home.path().join("custom").to_str().unwrap())]);
    assert_eq!(
        Config::find(App::OPENCODE, home.path(), None, &Value::Null, &environment).job.as_deref(),
        Some("custom")
    );
}
