//! The private structs of a checkpoint are a disk format. They read with defaults, so a renamed field would be lost
//! without a word.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use metrics_core::snapshot::FORMAT_VERSION;
use metrics_core::tree::Tree;

use crate::story::on_both;

fn rust_files(path: PathBuf) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(&path) else { return vec![path] };
    entries.flat_map(|entry| rust_files(entry.unwrap().path())).collect()
}

/// The members of each type in `source` that is both written and read, as "Type: member", with their serde attributes.
fn stored_members(source: &str) -> Vec<String> {
    let items = source.split("\n#[derive(").skip(1).filter_map(|item| item.split_once(")]\n"));
    let mut members = Vec::new();
    for (_, item) in items.filter(|(derives, _)| derives.contains("Serialize") && derives.contains("Deserialize")) {
        let item = item.split("\n}\n").next().and_then(|item| item.split(";\n").next()).unwrap();
        let name = item.split([' ', '(', '\n']).skip_while(|word| !["struct", "enum"].contains(word)).nth(1).unwrap();
        let mut attributes = String::new();
        for line in item.lines().map(str::trim).filter(|line| !line.starts_with("//")) {
            let words = line.split(' ').filter(|word| !["pub", "pub(super)", "pub(crate)"].contains(word));
            let line = words.collect::<Vec<_>>().join(" ");
            if line.starts_with("#[serde(skip_serializing_if") || line == "}," {
                continue;
            }
            attributes = format!("{attributes} {}", line.trim_end_matches([',', '{', ' ']));
            if !line.starts_with('#') {
                members.push(format!("{name}:{}", std::mem::take(&mut attributes)));
            }
        }
    }
    members
}

#[test]
fn the_stored_members_are_those_listed() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    let places = ["command", "fact.rs", "ledger", "originals.rs", "source/opencode", "span.rs", "tree"];
    let files = places.into_iter().flat_map(|place| rust_files(tests.join("../crates/core/src").join(place)));
    let found: BTreeSet<String> = files.flat_map(|file| stored_members(&fs::read_to_string(file).unwrap())).collect();
    let list = format!("behaviour/stored_state_{FORMAT_VERSION}.txt");
    let listed: BTreeSet<String> = fs::read_to_string(tests.join(&list)).unwrap().lines().map(Into::into).collect();
    let changes: Vec<String> = (listed.difference(&found).map(|member| format!("- {member}")))
        .chain(found.difference(&listed).map(|member| format!("+ {member}")))
        .collect();
    assert!(
        changes.is_empty(),
        "The stored format differs from tests/{list}. If that has been released, raise FORMAT_VERSION and migrate.\n{}",
        changes.join("\n")
    );
}

#[test]
fn a_state_is_never_paired_with_other_records_than_its_own() {
    on_both(|story| {
        story.prompt("one").step().finish(1).idle().wait(1).prompt("two").step().finish(2).idle();
        let (mut steps_swapped, mut rounds_swapped) = (story.snapshot(), story.snapshot());
        steps_swapped.steps.swap(0, 1);
        rounds_swapped.rounds.swap(0, 1);
        let restored = [story.snapshot(), steps_swapped, rounds_swapped].map(|file| Tree::restore(file).is_some());
        assert_eq!(restored, [true, false, false]);
    });
}
