//! Real tools' output, whole and through `tail`. Each file holds the command, its exit code, and what it printed.

use std::fs;

use crate::builds::builds;

#[test]
fn a_recording_has_the_verdict_of_its_exit_code_even_where_that_is_hidden() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/behaviour/recordings");
    let (mut wrong, mut count) = (Vec::new(), 0);
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let (text, name) = (fs::read_to_string(&path).unwrap(), path.file_stem().unwrap().to_str().unwrap());
        let lines: Vec<&str> = text.lines().collect();
        let (command, exit, printed) = (&lines[0][2..], lines[1][5..].parse().unwrap(), &lines[2..]);
        let expected = (name.split('-').next().unwrap(), if exit == 0 { "success" } else { "failed" });
        let tail = |count: usize| {
            (format!("{command} 2>&1 | tail -{count}"), &printed[printed.len().saturating_sub(count)..], 0)
        };
        for (command, shown, exit) in [(command.into(), printed, exit), tail(100), tail(20), tail(5)] {
            let found = builds(&command, &shown.join("\n"), exit);
            let actual = found.first().map(|build| (build.tool.as_str(), build.result.as_str()));
            // In these two, the line that tells is the sixth from the end.
            let is_cut_off = matches!(name, "jest-coverage" | "maven-passes") && shown.len() == 5;
            if actual != Some(if is_cut_off { (expected.0, "unknown") } else { expected }) {
                wrong.push(format!("{name}: {command}: {actual:?}"));
            }
        }
        count += 1;
    }
    assert!(count > 20 && wrong.is_empty(), "{count} recordings\n{}", wrong.join("\n"));
}
