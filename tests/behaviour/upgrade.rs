//! What earlier formats stored as sentences, or not at all, has its type after loading.

use metrics_core::price::Prices;
use metrics_core::snapshot::MetricsOutput;
use metrics_core::{analysis, upgrade};
use serde_json::json;

use crate::assert_holds;
use crate::story::Story;

fn killed_while_building() -> MetricsOutput {
    let mut story = Story::new(false);
    story.prompt("go").step().call("build", "bash", &json!({ "command": "hvigorw assembleHap" }));
    let mut snapshot = story.emit("metrics.survivors", json!({ "alive": [] })).snapshot();
    snapshot.header.format_version = 0;
    snapshot.failures.iter_mut().for_each(|failure| failure.cause = None);
    snapshot
}

#[test]
fn a_death_that_format_1_closed_still_names_its_command() {
    let mut snapshot = killed_while_building();
    (snapshot.digest.spend, snapshot.digest.died_doing) = (None, Vec::new());
    upgrade::snapshot(&mut snapshot);
    assert_holds!(analysis::digest(&snapshot, Prices::default()), {
        "diedDoing": [{ "state": "tool", "detail": "bash", "target": "hvigorw assembleHap" }],
        "stopCause": "process-ended",
    });
}

#[test]
fn a_sentence_about_missing_spend_becomes_a_gap() {
    let mut snapshot = killed_while_building();
    snapshot.diagnostics.warnings = vec![
        "The event stream has a gap from 2026-01-01T00:00:00.000Z: what the server did is missing".into(),
        "Something else".into(),
    ];
    upgrade::snapshot(&mut snapshot);
    assert_holds!(snapshot.diagnostics.notices, [
        { "kind": "stream-broke", "at": 1_767_225_600_000_i64 },
        { "kind": "other", "text": "Something else" },
    ]);
    assert_holds!(analysis::digest(&snapshot, Prices::default()).gaps.last(), { "kind": "stream-breaks", "count": 1 });
}

#[test]
fn an_old_import_does_not_claim_that_nothing_was_asked_or_retried() {
    let mut snapshot = killed_while_building();
    snapshot.header.imported = true;
    upgrade::snapshot(&mut snapshot);
    assert_holds!(snapshot, { "permissions": null, "questions": null, "steps": [{ "retries": null }] });
}

#[test]
fn a_warning_in_an_old_log_gets_its_type() {
    let mut story = Story::new(true);
    let warning = "/m/a.json: broken JSON; set aside";
    story.prompt("go").emit("metrics.recorder", json!({ "change": { "warning": warning } }));
    assert_holds!(story.snapshot().diagnostics, {
        "malformedEvents": 0,
        "notices": [{ "kind": "file-set-aside", "path": "/m/a.json", "problem": "broken JSON" }],
    });
}
