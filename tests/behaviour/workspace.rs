use std::path::Path;

use metrics_core::ledger::Touched;
use metrics_core::snapshot::LineCounts;
use metrics_store::config::Environment;
use metrics_store::workspace::{MAX_ENTRIES, Scanner, Scope};
use tempfile::{TempDir, tempdir};

use crate::{assert_holds, write_files};

const TWO_LINES: &str = "one\r\ntwo";

fn home_with(files: &[&str]) -> TempDir {
    let home = tempdir().unwrap();
    write_files(home.path(), &files.iter().map(|name| (*name, TWO_LINES)).collect::<Vec<_>>());
    home
}

fn scan(scanner: &mut Scanner, home: &Path, directory: &str, touched: &Touched, max_entries: usize) -> LineCounts {
    let environment = Environment { home: home.into(), ..Environment::default() };
    scanner.scan(&Scope { directory: &home.join(directory), touched, environment: &environment, max_entries }, 1)
}

fn count(home: &TempDir, directory: &str) -> LineCounts {
    scan(&mut Scanner::default(), home.path(), directory, &Touched::default(), MAX_ENTRIES)
}

#[test]
fn a_harmonyos_project_counts_its_own_code_only() {
    let home = home_with(&[
        "w/app/AppScope/app.json5",
        "w/app/entry/src/main/ets/pages/Index.ets",
        "w/app/entry/src/main/ets/test/Exam.ets",
        "w/app/entry/src/main/ets/util.ts",
        "w/app/entry/src/main/cpp/napi.cpp",
        "w/app/entry/src/main/cpp/napi.h",
        "w/app/entry/src/main/cpp/types/index.d.ts",
        "w/app/entry/src/main/ets/generated.ets",
        "w/app/entry/src/ohosTest/ets/List.ets",
        "w/app/entry/build/default/src/main/ets/Copy.ets",
        "w/app/entry/hvigorfile.ts",
        "w/app/oh_modules/dep/src/main/ets/Dep.ets",
        "w/tools/outside.js",
    ]);
    write_files(home.path(), &[("w/app/.gitignore", "generated.ets")]);
    assert_holds!(count(&home, "w"), {
        "etsLines": 4, "tsLines": 2, "jsLines": 0, "cLines": 2, "cppLines": 2, "businessCodeLines": 10,
        "complete": true, "roots": [{ "kind": "harmonyos", "lines": 10 }],
    });
}

#[test]
fn projects_elsewhere_count_once_tools_have_touched_them() {
    let home = home_with(&[
        "w/notes.md",
        "android/settings.gradle",
        "android/app/src/main/AndroidManifest.xml",
        "android/app/src/main/java/A.java",
        "android/app/src/main/kotlin/B.kt",
        "android/app/src/main/res/layout/main.xml",
        "android/app/src/test/java/ATest.java",
        "port/AppScope/app.json5",
        "port/entry/src/main/ets/A.ets",
    ]);
    let folders = ["../android/app", "../android", "../port/entry"].map(str::to_owned);
    let only_read = Touched { read: folders.clone().into(), ..Touched::default() };
    let look = |touched| scan(&mut Scanner::default(), home.path(), "w", touched, MAX_ENTRIES);
    assert_holds!(look(&only_read), { "android": { "kotlinLines": 2, "javaLines": 2, "xmlLines": 4 }, "etsLines": 0 });
    assert_holds!(look(&Touched { written: folders.into(), ..Touched::default() }), { "android": { "javaLines": 0 }, "etsLines": 2 });
}

#[test]
fn other_code_counts_only_in_a_git_worktree() {
    let home =
        home_with(&["w/src/a.ts", "w/src/a.test.ts", "w/node_modules/x/i.js", "w/dist/a.js", "w/vite.config.js"]);
    assert_holds!(count(&home, "w"), { "businessCodeLines": 0, "roots": [] });
    write_files(home.path(), &[("w/.git/HEAD", "")]);
    assert_holds!(count(&home, "w"), { "businessCodeLines": 2, "roots": [{ "kind": "other" }] });
}

#[test]
fn a_second_scan_sees_changes_and_a_cap_or_a_home_folder_is_incomplete() {
    let home = home_with(&["w/.git/HEAD", "w/a.ts", "w/b.ts", "w/c.ts"]);
    let (mut scanner, touched) = (Scanner::default(), Touched::default());
    assert_eq!(scan(&mut scanner, home.path(), "w", &touched, MAX_ENTRIES).ts_lines, 6);
    write_files(home.path(), &[("w/a.ts", "1\n2\n3\n4\n5\n")]);
    std::fs::remove_file(home.path().join("w/c.ts")).unwrap();
    assert_eq!(scan(&mut scanner, home.path(), "w", &touched, MAX_ENTRIES).ts_lines, 7);
    assert!(!scan(&mut scanner, home.path(), "w", &touched, 2).complete);
    assert_holds!(count(&home, ""), { "complete": false, "businessCodeLines": 0 });
}

#[cfg(unix)]
#[test]
fn links_that_loop_or_dangle_do_no_harm() {
    let home = home_with(&["w/.git/HEAD", "w/src/a.ts"]);
    for (target, link) in [("..", "w/src/loop"), ("nowhere", "w/src/gone.ts"), ("a.ts", "w/src/again.ts")] {
        std::os::unix::fs::symlink(target, home.path().join(link)).unwrap();
    }
    assert_holds!(count(&home, "w"), { "tsLines": 2, "complete": true });
}

#[test]
fn modules_may_sit_under_src_or_libs() {
    let home = home_with(&[
        "w/a/settings.gradle",
        "w/a/src/features/x/src/main/AndroidManifest.xml",
        "w/a/src/features/x/src/main/kotlin/A.kt",
        "w/a/src/features/x/src/test/kotlin/T.kt",
        "w/a/src/features/x/build/generated/R.java",
        "w/a/libs/core/src/main/kotlin/B.kt",
        "w/h/AppScope/app.json5",
        "w/h/src/features/x/src/main/ets/A.ets",
        "w/h/src/features/x/Index.ets",
    ]);
    assert_holds!(count(&home, "w"), { "android": { "kotlinLines": 4, "javaLines": 0, "xmlLines": 2 }, "etsLines": 4 });
}
