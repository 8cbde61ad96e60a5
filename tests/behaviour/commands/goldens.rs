//! What each command prints about the two nights.

use insta::assert_snapshot;
use serde_json::json;

use super::machine::Machine;
use super::nights::two_nights;

/// Compares the lines' output with the goldens `NAME_en` and `NAME_zh`, and that of `as_json` with `NAME_json`.
#[track_caller]
fn check_screens(name: &str, lines: &[&str], as_json: &[&str]) {
    check_screens_of(&two_nights(), name, lines, as_json);
}

#[track_caller]
fn check_screens_of(machine: &Machine, name: &str, lines: &[&str], as_json: &[&str]) {
    let with = |lines: &[&str], flags: &str| lines.iter().map(|line| format!("{line} {flags}")).collect::<Vec<_>>();
    check(&format!("{name}_en"), &machine.session(lines));
    check(&format!("{name}_zh"), &machine.session(&with(lines, "--lang zh")));
    // JSON must be English whatever the language.
    check(&format!("{name}_json"), &machine.session(&with(as_json, "--json --lang zh")));
}

#[track_caller]
fn check(name: &str, session: &str) {
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        assert_snapshot!(name, session);
    });
}

#[test]
fn list() {
    let lines =
        ["list", "list --since 12h --sort list-cost", "list --batch mon --sort outcome -n 2", "list --batch wed"];
    check_screens("list", &lines, &["list --job mail", "list --job chat"]);
}

#[test]
fn list_with_room_for_every_column() {
    let mut machine = two_nights();
    machine.environment.variables.remove("COLUMNS");
    check("list_piped", &machine.session(&["list"]));
}

#[test]
fn summary() {
    let lines = ["summary", "summary --batch tue --baseline mon", "summary --by model"];
    check_screens("summary", &lines, &["summary"]);
}

#[test]
fn show() {
    let lines = ["show tue-notes --detailed", "show mon-mail", "show tue-mail", "show tue"];
    check_screens("show", &lines, &["show tue-notes"]);
}

#[test]
fn why() {
    check_screens("why", &["why mon-notes", "why tue-maps", "why mon-chat", "why tue-chat"], &["why tue-maps"]);
}

#[test]
fn diff() {
    let lines = ["diff mon-notes tue-notes", "diff --batch mon tue"];
    check_screens("diff", &lines, &["diff mon-notes tue-notes", "diff --batch mon tue --job maps"]);
}

#[test]
fn check_limits() {
    let lines = [
        "check mon-maps --max-cost 1 --require-green-build",
        "check mon-notes --max-cost 0.05 --max-duration 1m --require-green-build",
        "check tue-chat --max-list-cost 1",
        "check --all --batch mon --require-green-build --max-total-list-cost 0.1",
    ];
    check_screens("check", &lines, &lines[1..]);
}

#[test]
fn search() {
    check_screens("search", &["search router -n 3", "search 构建通过", "search absent"], &["search router -n 2"]);
}

#[test]
fn prices() {
    let mut machine = two_nights();
    // The screen has a path, whose length on this system would decide where a line breaks.
    machine.environment.variables.remove("COLUMNS");
    check_screens_of(&machine, "prices", &["prices mock/plan", "prices mock/unheard"], &["prices mock/plan"]);
}

#[test]
fn label() {
    let lines = [
        "label mon-notes --set-job 笔记 --tag score=0.8",
        "label --all --job maps --set-batch retry",
        "list --tag score=0.8",
        "list --batch retry",
        "label --all --batch wed --tag a=b",
    ];
    check("label", &two_nights().session(&lines));
}

#[test]
fn export() {
    let machine = two_nights();
    for (name, line) in [
        ("json", "export mon-chat"),
        ("markdown", "export tue-notes -f markdown --with-text"),
        ("csv", "export --all -f csv"),
        ("csv_steps", "export tue-notes -f csv --table steps"),
        ("csv_tools", "export tue-notes -f csv --table tools"),
        ("csv_spend", "export --all -f csv --table spend"),
        ("csv_errors", "export --all -f csv --table errors --with-text"),
        ("otlp", "export mon-chat -f otlp"),
        ("atif", "export tue-notes -f atif"),
    ] {
        // A request of OTLP is one line, which would make a diff unreadable.
        let session = machine.session(&[format!("{line} --lang zh")]).replace(r#"{"key":"#, "\n  {\"key\":");
        check(&format!("export_{name}"), &session);
    }
}

#[test]
fn prune() {
    let lines = [
        "prune --older-than 1d",
        "prune --older-than 1d --job mail --yes",
        "prune --older-than 1h --job notes --snapshots --yes",
        "prune --older-than 1h --batch tue --job mail --yes",
        "list",
    ];
    check("prune", &two_nights().session(&lines));
}

#[test]
fn import() {
    let usage = json!({ "input_tokens": 1200, "output_tokens": 300 });
    let answer = json!({ "id": "one", "model": "alpha", "content": [], "stop_reason": "end_turn", "usage": usage });
    let claude = [
        json!({ "sessionId": "review", "cwd": "/work/notes", "timestamp": "2026-03-01T02:00:00Z", "type": "user", "message": { "content": "Review it" } }),
        json!({ "sessionId": "review", "timestamp": "2026-03-01T02:00:30Z", "type": "assistant", "message": answer }),
    ];
    let usage = json!({ "input": 4000, "output": 100, "cost": { "total": 0.02 } });
    let answer = json!({ "role": "assistant", "provider": "mock", "model": "alpha", "usage": usage });
    let pi = [
        json!({ "type": "session", "id": "sketch", "cwd": "/work/maps", "timestamp": "2026-03-01T03:00:00Z" }),
        json!({ "type": "message", "timestamp": "2026-03-01T03:00:01Z", "message": { "role": "user", "content": "Go" } }),
        json!({ "type": "message", "timestamp": "2026-03-01T03:00:09Z", "message": answer }),
    ];
    for language in ["en", "zh"] {
        let machine = Machine::new();
        machine.write(".claude/projects/notes/review.jsonl", &claude.each_ref().map(ToString::to_string).join("\n"));
        machine.write(".pi/agent/sessions/sketch.jsonl", &pi.each_ref().map(ToString::to_string).join("\n"));
        machine.write("notes.json", "{}");
        let lines = ["import", "import", "import .pi --batch old", "import notes.json", "list"];
        check(&format!("import_{language}"), &machine.session(&lines.map(|line| format!("{line} --lang {language}"))));
    }
}
