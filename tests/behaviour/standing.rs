//! Green describes the code as it was left: which failures stand, and which edits outdate a pass.

use metrics_core::night::{errors, fixes};
use metrics_core::price::Prices;
use metrics_core::snapshot::{BuildResult, MetricsOutput};
use metrics_core::upgrade;
use serde_json::{Value, json};

use crate::assert_holds;
use crate::builds::{FAILED, PASSED};
use crate::story::Story;

type Shell = (&'static str, &'static str, i64);

const HVIGOR: Shell = ("hvigorw assembleHap", PASSED, 0);
const PYTEST: Shell = ("pytest", "1 passed in 0.1s", 0);
const GRADLE: Shell = ("./gradlew build", "BUILD SUCCESSFUL in 1s", 0);
const RED_GRADLE: Shell = ("./gradlew build", "BUILD FAILED in 1s", 1);
const RED_TSC: Shell = ("npx tsc", "a.ts(1,1): error TS2304: Cannot find name 'b'.", 2);
const UNKNOWN_TSC: Shell = ("npx tsc > log; echo over", "over", 0);

fn story(shells: &[Shell]) -> Story {
    let mut story = Story::new(false);
    story.describe("", json!({ "directory": "/app" })).prompt("go");
    for (command, output, exit) in shells {
        story.shell(command, output, *exit);
    }
    story
}

fn call(story: &mut Story, id: &str, tool: &str, input: &Value) {
    story.step().wait(10).call(id, tool, input).wait(10).result(id, "ok", None).finish(100);
}

fn deciding(snapshot: &MetricsOutput) -> String {
    let build = snapshot.digest.deciding_build.as_ref();
    build.map_or("none".into(), |it| format!("{} {} {}", it.tool, it.result.as_str(), it.files_edited_since))
}

#[test]
fn a_failure_stands_until_its_tool_or_one_that_runs_it_passes() {
    let cases: &[(&[Shell], &str)] = &[
        (&[RED_GRADLE, PYTEST], "gradle failed 0"),
        (&[RED_GRADLE, PYTEST, GRADLE], "gradle success 0"),
        (&[RED_GRADLE, ("make", "", 0)], "gradle failed 0"),
        (&[RED_GRADLE, ("make", GRADLE.1, 0)], "make success 0"),
        (&[RED_TSC, ("npx vite build", "", 0)], "tsc failed 0"),
        (&[RED_TSC, ("npx tsc && npx vite build", "", 0)], "vite success 0"),
        (&[RED_TSC, ("npx tsc > log; npx vite build", "", 0)], "tsc failed 0"),
        (&[RED_TSC, ("npm run build", "", 0)], "npm success 0"),
        (&[RED_TSC, ("npm test", "", 0)], "tsc failed 0"),
        (&[("npx jest", "", 1), ("npm run build", "", 0)], "jest failed 0"),
        (&[("npx jest", "", 1), ("npm test", "", 0)], "npm success 0"),
        (&[("go test ./...", "FAIL", 1), ("make build", "", 0)], "go failed 0"),
        (&[RED_TSC, UNKNOWN_TSC], "tsc failed 0"),
        (&[("pytest", "pytest: command not found", 127), ("python -m unittest", "OK", 0)], "unittest success 0"),
        (&[RED_GRADLE, HVIGOR], "hvigor success 0"),
        (&[HVIGOR, RED_GRADLE], "hvigor success 0"),
        (&[(HVIGOR.0, FAILED, 1), GRADLE], "hvigor failed 0"),
    ];
    for (shells, expected) in cases {
        assert_eq!(deciding(&story(shells).snapshot()), *expected, "{shells:?}");
    }
}

#[test]
fn failed_tests_stand_until_tests_run_again() {
    const GO: &str = include_str!("recordings/go-fails.txt");
    const CARGO: &str = "test a ... FAILED\ntest result: FAILED. 0 passed; 1 failed";
    const JUNIT: &str = "3 tests completed, 1 failed\nBUILD FAILED in 1s";
    const HYPIUM: &str = "> hvigor ERROR: Error in adds, expect 1 equals 2\n> hvigor BUILD SUCCESSFUL in 2 s";
    let surefire = "[ERROR] Tests run: 3, Failures: 1, Errors: 0, Skipped: 0";
    for (tests, output, compiling, testing) in [
        ("go test ./...", GO, "go build ./... && go vet ./...", "go test -run A ./a"),
        ("cargo test", CARGO, "cargo test --no-run", "cargo nextest run"),
        ("./gradlew build", JUNIT, "./gradlew build -x test", "./gradlew :app:testDebugUnitTest"),
        ("mvn test", surefire, "mvn package -DskipTests", "mvn package"),
        ("go test ./...", GO, "gofmt -w . && go test -c && cp a.test bin/", "go test ./a"),
        ("cargo test", CARGO, "source ~/.cargo/env && cargo build -p test", "cargo t"),
        ("./gradlew check", JUNIT, "./gradlew build -x testDebugUnitTest", "./gradlew :app:test -x :legacy:test"),
        ("./gradlew test", JUNIT, "./gradlew testClasses :test-utils:assemble", "./gradlew assemble integrationTest"),
        ("./gradlew testDebug", JUNIT, "./gradlew assembleDebug", "./gradlew build -x integrationTest"),
        ("make unittest", GO, "make all build-tests", "make check"),
        ("nx test app", "# fail 1", "nx build app-e2e", "nx run-many --target=test"),
        ("go test ./...", GO, "go vet ./...", "./test.sh && go build ./..."),
        ("xcodebuild test", "Test Suite 'All tests' failed at 1", "xcodebuild build", "xcodebuild test"),
        ("npm test", "# fail 1", "npm run lint && npm run check-types", "npm run test:unit"),
        ("hvigorw test", HYPIUM, HVIGOR.0, "hvigorw test"),
    ] {
        let passed = if tests.starts_with("hvigor") { PASSED } else { "" };
        let mut story = story(&[(tests, output, 1), (compiling, "", 1), (compiling, passed, 0)]);
        let stands = json!({ "result": "failed", "testsNotRerun": true });
        assert_holds!(story.snapshot().digest, { "decidingBuild": stands });
        let rerun = story.shell(testing, passed, 0).snapshot();
        assert!(rerun.digest.deciding_build.unwrap().is_green(), "{testing}");
    }
    // Another language's tests say nothing of these.
    for shells in [
        [("cargo test", CARGO, 1), ("cargo check && npm test", "# fail 0", 0)],
        [("npm test", "# fail 1", 1), ("npm run build && pytest", PYTEST.1, 0)],
    ] {
        assert_holds!(story(&shells).snapshot().digest, { "decidingBuild": { "result": "failed" } });
    }
    for shells in [
        // The output shows tests that the command line doesn't.
        [("make test", GO, 2), ("make", "ok  \tm\t0.1s", 0)],
        [("cargo test", CARGO, 1), ("cargo clippy && cargo llvm-cov", "test result: ok. 1 passed", 0)],
        // No test ran in the next two, and the last project tests whenever it builds.
        [("go test ./...", include_str!("recordings/go-broken.txt"), 1), ("go build ./...", "", 0)],
        [("hvigorw onDeviceTest", "> hvigor ERROR: BUILD FAILED in 1 s", 1), HVIGOR],
        [("npm run build", "# fail 1", 1), ("npm run build", "", 0)],
    ] {
        assert!(story(&shells).snapshot().digest.deciding_build.unwrap().is_green(), "{shells:?}");
    }
}

#[test]
fn a_compilers_error_beside_failed_tests_goes_with_a_pass() {
    let both = "./a/a.go:2:9: undefined: zed\n--- FAIL: TestB (0.00s)\nFAIL";
    let snapshot = story(&[("go test ./...", both, 1), ("go build ./...", "", 0)]).snapshot();
    assert_holds!(snapshot.digest, { "decidingBuild": { "firstError": { "message": "FAIL: TestB" } } });
    assert_holds!(fixes::of_run(&snapshot), { "undefined: zed": "Vanished", "FAIL: TestB": "Stands" });
}

#[test]
fn only_the_projects_source_files_outdate_a_pass() {
    let counted = ["/app/src/a.py", "src/a.py", "/app/CMakeLists.txt", "/app/src/docs/page.tsx"];
    let ignored = ["/app/NOTES.md", "/app/docs/a.html", "/app/.opencode/plan.json", "/app2/a.py", "../b/a.py"];
    for (files, expected) in [(&counted[..], "pytest success 3"), (&ignored[..], "pytest success 0")] {
        let mut story = story(&[PYTEST]);
        for file in files {
            call(&mut story, file, "edit", &json!({ "filePath": file }));
        }
        assert_eq!(deciding(&story.snapshot()), expected);
        assert_eq!(deciding(&story.shell(PYTEST.0, PYTEST.1, 0).snapshot()), "pytest success 0");
    }
}

#[test]
fn edits_through_a_shell_count_and_refused_edits_do_not() {
    for (command, count) in [
        ("sed -i 's/a/b/' a.py b.py", 2),
        ("cat > src/a.py <<'E'\nx > y.py\nE", 1),
        ("apply_patch <<'E'\n*** Begin Patch\n*** Update File: a.py\nE", 1),
        ("grep -rl a src | xargs sed -i s/a/b/", 1),
        ("git apply fix.patch", 1),
        ("mv src/a.py src/a.py.bak", 1),
        ("git apply --check fix.patch; git checkout -b upgrade-next.js", 0),
        ("cd /tmp && echo 1 > a.py", 0),
        ("git diff a.py > changes.log; sed -n 1p a.py", 0),
    ] {
        assert_eq!(
            deciding(&story(&[PYTEST, (command, "", 0)]).snapshot()),
            format!("pytest success {count}"),
            "{command}"
        );
    }
    let mut story = story(&[PYTEST]);
    story.step().call("e", "edit", &json!({ "filePath": "/app/a.py" })).error("e", "no match").finish(1);
    assert_eq!(deciding(&story.snapshot()), "pytest success 0");
}

#[test]
fn no_other_tool_speaks_for_arkts() {
    for (before, after, expected) in [(HVIGOR, PYTEST, "hvigor success 1"), (GRADLE, GRADLE, "none")] {
        let mut story = story(&[before]);
        call(&mut story, "e", "write", &json!({ "filePath": "/app/A.ets" }));
        assert_eq!(deciding(&story.shell(after.0, after.1, 0).snapshot()), expected);
    }
}

#[test]
fn a_file_needs_a_pass_of_the_tool_that_builds_it() {
    for (before, file, expected) in [
        (PYTEST, "A.ets", "pytest success 1"),
        (GRADLE, "Main.kt", "pytest success 1"),
        (GRADLE, "a.py", "pytest success 0"),
        (HVIGOR, "android/Main.kt", "hvigor success 0"),
    ] {
        let mut story = story(&[before]);
        call(&mut story, "e", "write", &json!({ "filePath": file }));
        assert_eq!(deciding(&story.shell(PYTEST.0, PYTEST.1, 0).snapshot()), expected, "{file}");
    }
}

#[test]
fn a_build_without_a_verdict_ends_a_streak_and_its_bill() {
    let bill = |unknowns: usize| {
        let other = ("npx tsc", "b.ts(1,1): error TS2305: No such member.", 2);
        let snapshot = story(&[vec![RED_TSC], vec![UNKNOWN_TSC; unknowns], vec![other]].concat()).snapshot();
        assert_holds!(snapshot.digest, { "failedBuildsInARow": 1, "decidingBuild": { "failedInARow": 1 } });
        assert_holds!(snapshot.fix_cycles, [{ "failedBuilds": 1, "resolved": false }, { "failedBuilds": 1 }]);
        errors::of_run(&snapshot, Prices::default())[0].list_cost.known
    };
    assert!(bill(1) > 0.0 && (bill(5) - bill(1)).abs() < 1e-12);
}

#[test]
fn an_earlier_releases_pass_gives_way_to_the_failure_that_it_kept() {
    let mut snapshot = story(&[(GRADLE.0, "3 tests completed, 1 failed\nBUILD SUCCESSFUL in 1s", 0)]).snapshot();
    (snapshot.header.format_version, snapshot.builds[0].result, snapshot.state) = (2, BuildResult::Success, None);
    upgrade::snapshot(&mut snapshot);
    assert_eq!(snapshot.builds[0].result, BuildResult::Failed);
}
