//! The `redact` option: no secret in the log or the snapshot, and the same figures as without it.

use std::collections::HashMap;

use metrics_core::mask::Redactor;
use metrics_core::source::opencode::{Condenser, Event};
use metrics_core::tree::Tree;
use serde_json::{Value, json};

use crate::masking::{SECRETS, key_lines, unmark};
use crate::story::{ROOT, Story, on_both};

const PIECES: [&str; 5] = ["Zq7", "ZQ7", "Lk2", "Xw9", "Vb3"];

/// The log and the snapshot that a recorder would write, with a flush after each event for which `flushes` is true.
fn redact(story: &Story, flushes: impl Fn(usize) -> bool) -> (String, Value) {
    let (mut redactor, mut condenser) = (Redactor::default(), Condenser::default());
    let (mut tree, mut log) = (Tree::new(ROOT), String::new());
    for (index, (at, event)) in story.events.iter().enumerate() {
        let mut events = redactor.mask(&Event::new(event.clone()), *at);
        if flushes(index) {
            events.extend(redactor.flush());
        }
        for (event, at) in events {
            let line = condenser.condense(&event).unwrap_or(event).text;
            log.extend([&line, "\n"]);
            // The tree sees only what is in the log, as a replay does.
            tree.apply(&Event::parse(line).ok().unwrap(), at, "recorder");
        }
    }
    (log, json!(tree.into_snapshot(0)))
}

/// All of a snapshot but its texts, with digests numbered as they appear.
fn figures(value: &Value, digests: &mut HashMap<String, usize>) -> Value {
    const TEXTS: &str =
        "state text input outputPreview error userMessage command message lastError systemPrompts lines stretches";
    match value {
        Value::Array(items) => items.iter().map(|item| figures(item, digests)).collect(),
        Value::Object(members) => {
            let is_text = |key: &str, member: &Value| {
                TEXTS.split(' ').any(|text| text == key)
                    && !member.is_number()
                    && !(key == "systemPrompts" && member.is_array())
            };
            let figure = |(key, member): (&String, &Value)| match member.as_str().filter(|_| key.ends_with("igest")) {
                Some(digest) => {
                    let next = digests.len();
                    (key.clone(), json!(*digests.entry(digest.into()).or_insert(next)))
                }
                None => (key.clone(), figures(member, digests)),
            };
            members.iter().filter(|(key, member)| !is_text(key, member)).map(figure).collect()
        }
        _ => value.clone(),
    }
}

/// Returns the snapshot.
#[track_caller]
fn check_for_leaks(story: &Story, flushes: impl Fn(usize) -> bool) -> Value {
    let (log, snapshot) = redact(story, flushes);
    for written in [log, snapshot.to_string()] {
        let leak = PIECES.iter().find_map(|piece| written.split_once(piece));
        assert_eq!(leak.map(|(before, _)| before.rsplit("\":").next()), None, "a secret follows this");
    }
    snapshot
}

/// Checks the figures too.
#[track_caller]
fn check(story: &Story, flushes: impl Fn(usize) -> bool) -> Value {
    let snapshot = check_for_leaks(story, flushes);
    assert_eq!(figures(&snapshot, &mut HashMap::new()), figures(&json!(story.snapshot()), &mut HashMap::new()));
    snapshot
}

fn say_in_pieces(story: &mut Story, text: &str, size: usize) {
    for piece in text.chars().collect::<Vec<_>>().chunks(size) {
        story.wait(1).say(&String::from_iter(piece));
    }
}

#[test]
fn every_kind_of_secret_is_masked_wherever_it_appears() {
    on_both(|story| {
        for (text, _) in SECRETS.iter().map(|marked| unmark(marked)) {
            let system = json!({ "model": { "providerID": "mock", "id": "alpha" }, "system": ["Be brief.", text] });
            story.emit("metrics.system", system).prompt(&text).shell(&text, &text, 1);
            story.step().said(&text).call("a", "write", &json!({ "content": text })).error("a", &text).finish(1).idle();
        }
        check(story, |_| false);
    });
}

#[test]
fn a_secret_is_masked_wherever_deltas_cut_it() {
    for (index, (text, masked)) in SECRETS.iter().map(|marked| unmark(marked)).enumerate() {
        for size in [1, 4, 20] {
            let mut story = Story::new(index % 2 == 0);
            say_in_pieces(story.prompt("go").step().say("so "), &format!("{text}\nend"), size);
            assert_eq!(check(story.idle(), |_| false)["steps"][0]["text"], format!("so {masked}\nend"));
            // After a flush the start of a word is out, and its rest must still be masked.
            let text = check(&story, |_| true)["steps"][0]["text"].to_string();
            assert!(text.starts_with("\"so ") && text.ends_with("nend\""), "{text}");
        }
    }
}

#[test]
fn a_secret_longer_than_what_is_remembered_is_masked_to_its_end() {
    let key = key_lines(28).join("\n");
    let texts = [
        format!("token={} end", "Zq7".repeat(2000)),
        format!("\"password\": \"{}\" end", "Zq7 密".repeat(1000)),
        format!("ghp_{} end", "Zq7".repeat(2000)),
        format!("-----BEGIN PRIVATE KEY-----\n{key}\nZq7==\n-----END PRIVATE KEY----- end"),
    ];
    for text in texts {
        let mut story = Story::new(true);
        say_in_pieces(story.prompt("go").step().say("so "), &text, 50);
        let said = check(story.idle(), |_| false)["steps"][0]["text"].to_string();
        let rest = said.replace("[masked]\\n", "");
        assert!(rest.len() < 60 && rest.ends_with(" end\""), "{said}");
    }
}

#[test]
fn parallel_streams_keep_apart_and_a_kill_costs_their_last_words() {
    on_both(|story| {
        story.prompt("go").step().say("so ").delegate("ses_child").step().say("and ");
        for (own, child) in [("pass", "sk-a"), ("word: Zq", "nt-Zq7Lk2012"), ("7Lk2 is", "3456789ab or ghp_Zq7")] {
            story.on(ROOT).say(own).on("ses_child").say(child);
        }
        let texts =
            |snapshot: Value| json!([snapshot["steps"][0]["text"], snapshot["subagents"][0]["steps"][0]["text"]]);
        assert_eq!(texts(check(story, |_| false)), json!(["so password: [masked] ", "and [masked] or "]));
        let last = story.events.len() - 1;
        let flushed = check(story, |index| index == last);
        assert_eq!(texts(flushed), json!(["so password: [masked] is", "and [masked] or [masked]"]));
    });
}

#[test]
fn the_rest_of_a_secret_is_masked_when_recording_begins_inside_it() {
    on_both(|story| {
        story.prompt("go").step().say("q7Lk2Xw").say("9Vb3 is it").idle();
        assert_eq!(check(story, |_| false)["steps"][0]["text"], "[masked] is it");
    });
}

#[test]
fn pieces_of_a_tools_input_are_not_logged() {
    let mut story = Story::new(true);
    story.prompt("go").step();
    for delta in ["{\"password\":", "\"Zq7Lk2\"}"] {
        story.emit("session.tool.input.delta", json!({ "assistantMessageID": "step3", "id": "a", "delta": delta }));
    }
    check(&story, |_| false);
}

#[test]
fn builds_keep_their_verdicts_and_digests_their_differences() {
    on_both(|story| {
        let failed = "storePassword: Zq7\n1 ERROR: 10505001 ArkTS Compiler Error\n> hvigor ERROR: BUILD FAILED in 2 s";
        story.prompt("go");
        for password in ["Zq7", "Xw9", "Zq7"] {
            story.shell(
                &format!("export KEY_PASSWORD={password};hvigorw assembleHap"),
                &failed.replace("Zq7", password),
                1,
            );
        }
        story.shell(
            "droid2hmos run --token=Zq7|tail",
            r#"{"status":"failed","token":12,"summary":"bad password:"}"#,
            0,
        );
        story.shell("grep \"token=\" a && cargo build", "", 0);
        let snapshot = check(story.idle(), |_| false);
        crate::assert_holds!(snapshot, {
            "builds": [{ "errorCodes": { "10505001": 1 } }, { "result": "failed" }, { "result": "failed" }, { "result": "success" }],
            "droid2hmosCalls": [{ "status": "failed" }],
        });
        // No digest lets a guess be tried.
        assert_ne!(snapshot["steps"][0]["tools"][0]["resultDigest"], metrics_core::hash::of_text(failed));
    });
}

#[test]
fn a_title_keeps_its_mark_when_a_tag_is_masked() {
    let titles = [
        ("Port it [batch=monday token=Zq7 job=notes]", json!({ "token": "[masked]" })),
        ("Port it [job=notes try=ghp_Zq70123456789abcdef batch=monday] now", json!({ "try": "[masked]" })),
        // Here the closing bracket is taken for a part of the secret.
        ("Port it [batch=monday job=notes token=Zq7]", json!({ "token": "[masked]" })),
        (
            "[batch=monday token=Zq7 job=notes secret=Xw9] size=2 lists] [x]",
            json!({ "token": "[masked]", "secret": "[masked]" }),
        ),
        ("Port it [batch=monday,job=notes,token=Zq7,variant=b]", json!({ "token": "[masked]" })),
        ("token=Zq7 [batch=monday job=notes]", json!({})),
    ];
    for (title, tags) in &titles {
        on_both(|story| {
            story.prompt("go").describe("session.renamed", json!({ "title": title }));
            let snapshot = check_for_leaks(story, |_| false);
            let header = &snapshot["header"];
            assert_eq!(
                json!([header["batch"], header["job"], header["tags"]]),
                json!(["monday", "notes", tags]),
                "{title}"
            );
        });
    }
}
