//! Which commands are builds, and what their exit codes and printed lines prove. The lines of cargo, gcc, javac, make,
//! ninja, Maven's verdicts, tsc, pytest, go and Node are as those tools printed them; the others follow their manuals.

use metrics_core::fact::{BuildOutput, Detail};
use metrics_core::snapshot::Build;
use serde_json::json;

use crate::assert_holds;
use crate::builds::{FAILED, PASSED, builds};
use crate::story::{Story, on_both};

const CARGO_BUILT: &str =
    "   Compiling demo v0.1.0 (/app)\n    Finished `dev` profile [unoptimized + debuginfo] target(s) in 0.03s";
const CARGO_BROKEN: &str = "error: could not compile `demo` (lib) due to 2 previous errors";
const CARGO_PASSED: &str =
    "test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s";
const CARGO_FAILED: &str =
    "test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.18s";
const TSC_FAILED: &str = "a.ts(1,22): error TS2304: Cannot find name 'b'.";
const GRADLE_PASSED: &str = "BUILD SUCCESSFUL in 3s\n12 actionable tasks: 12 executed";

/// Checks commands with their output and exit code against "tool result", or "" for no build. Reports all that differ.
#[track_caller]
fn check<'a>(cases: impl IntoIterator<Item = (&'a str, &'a str, i64, &'a str)>) {
    let named = |build: &Build| format!("{} {}", build.tool, build.result.as_str());
    let wrong = cases.into_iter().filter_map(|(command, output, exit, expected)| {
        let actual = builds(command, output, exit).first().map(named).unwrap_or_default();
        (actual != expected)
            .then(|| format!("{command:?} printing {output:?}, exit {exit}: {actual:?}, not {expected:?}"))
    });
    let wrong: Vec<String> = wrong.collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

const LAUNCHED: &[(&str, &[&str])] = &[
    (
        "cargo",
        &[
            "rtk cargo test",
            "rtk proxy cargo build",
            "rtk -v err cargo +nightly check",
            "rustup run stable cargo build",
            "env -u RUSTFLAGS CI=1 nice -n 10 cargo build",
            "sudo -u ci -E cargo build",
            "/usr/bin/time -f %e cargo b",
            "gtimeout -k 5 10m cargo test",
            "caffeinate -i arch -arm64 cargo build",
            "flock /tmp/lock cargo build",
            "mise exec rust@1.80 -- cargo test",
            "direnv exec . cargo test",
            "nix develop .#ci -c cargo test",
            "nix-shell -p gcc --run 'cargo test'",
            "docker run --rm -v $PWD:/app -w /app rust:1 cargo test",
            "docker compose -f ci.yml exec -T app cargo test",
            "ssh -p 2222 box 'cd app && cargo test'",
            "wsl -d Ubuntu -e bash -lic 'cargo test'",
            "eval 'cargo test'",
            "command cargo test",
            "{ cargo test; }",
            "out=$(cargo test 2>&1)",
            "$CARGO test",
            "cargo nextest run",
            "cargo test list_parses || exit 1",
        ],
    ),
    (
        "pytest",
        &[
            "uv run --extra dev pytest -q",
            "uv --directory api run --with pytest-cov python -m pytest",
            "pytest -v",
            "uvx --from pytest pytest",
            "uv tool run pytest",
            "poetry run pytest",
            "pipenv run pytest",
            "pdm run pytest",
            "conda run -n dev pytest",
            "coverage run --source app -m pytest",
            "py -3.12 -X dev -m pytest",
            r".venv\Scripts\python.exe -m pytest",
            "xvfb-run -a pytest",
        ],
    ),
    (
        "tsc",
        &[
            "pnpm tsc --noEmit",
            "yarn tsc -b",
            "bun run tsc",
            "bun x tsc",
            "npx -y -p typescript tsc",
            "npm exec -- tsc",
            "pnpm --filter web exec tsc",
            "corepack pnpm -C web tsc",
            "cross-env CI=1 vue-tsc",
            "volta run --node 20 tsc",
            "node --max-old-space-size=4096 node_modules/typescript/bin/tsc",
        ],
    ),
    (
        "gradle",
        &[
            "rtk gradlew assembleDebug",
            r"cmd /d /s /c gradlew.bat assembleDebug",
            "cmd //c 'call gradlew.bat build'",
            r#"powershell -NoProfile -ExecutionPolicy Bypass -Command ".\gradlew.bat build""#,
            "sh ./gradlew build -x test",
            r"cd app; if ($?) { .\gradlew.bat build }",
            r"$env:JAVA_HOME = 'C:\jdk'; & .\gradlew build; exit $LASTEXITCODE",
            r#"start "" /wait gradlew.bat build"#,
            "Invoke-Expression './gradlew test'",
        ],
    ),
    (
        "make",
        &[
            "make -j$(nproc)",
            "make -j 8 clean all",
            "bear -- make",
            "bash -eo pipefail -c 'make | tail'",
            "set -e; make; echo ok",
        ],
    ),
    ("maven", &["mvn -q clean verify", "./mvnw -pl core test", "mvn.cmd install -DskipTests"]),
    ("xcodebuild", &["xcodebuild -scheme App", "xcrun --sdk iphoneos xcodebuild clean build"]),
    ("npm", &["npm --prefix web run build:prod", "npm run -w web type-check", "dotenv -e .env -- npm test"]),
    ("yarn", &["yarn workspace web build"]),
    ("node", &["node --test", "node --run build"]),
    ("vitest", &["rtk vitest run", "pnpm vitest run"]),
    ("gcc", &["ccache aarch64-linux-gnu-gcc-12 -c a.c"]),
    ("javac", &["javac -d out $(find src -name '*.java')"]),
    ("hvigor", &["fvm flutter build hap", "rtk hvigorw assembleHap"]),
];

#[test]
fn a_build_is_found_behind_any_launcher_and_keeps_its_exit_code() {
    for (tool, commands) in LAUNCHED {
        let (green, red) = (format!("{tool} success"), format!("{tool} failed"));
        check(commands.iter().flat_map(|&command| [(command, "", 0, green.as_str()), (command, "", 2, red.as_str())]));
    }
}

#[test]
fn listing_planning_and_asking_for_help_are_no_builds() {
    let idle = [
        "cargo test -- --list",
        "cargo nextest list",
        "cargo help build",
        "cargo tree -p test",
        "cargo build --help",
        "uv run pytest --collect-only -q",
        "pytest --co",
        "pytest --fixtures",
        "go test -list . ./...",
        "go build -n",
        "go help test",
        "go doc build",
        "./gradlew tasks --all",
        "./gradlew build -m",
        "./gradlew help --task build",
        "gradle clean -x test",
        "./gradlew buildEnvironment",
        "mvn -v",
        "mvn dependency:tree",
        "mvn clean",
        "make help",
        "make -qp",
        "make --just-print all",
        "make -v",
        "ninja -t targets",
        "cmake --build out --target help",
        "xcodebuild -list",
        "xcodebuild -scheme App -showBuildSettings",
        "xcodebuild -scheme App clean",
        "tsc -v",
        "pnpm tsc --listFilesOnly",
        "tsc -b --dry",
        "tsc --watch",
        "npm run",
        "npm test -- --listTests",
        "npm view build",
        "npm run test:watch",
        "npm run build:clean",
        "pnpm add -D tsc",
        "npx vitest list",
        "ctest -N",
        "gcc --version",
        "gcc -E a.c",
        "hvigorw tasks",
        "hvigorw assembleHap --help",
        "command -v make",
        "xcrun --find xcodebuild",
        "uv add pytest",
        "uv run --with pytest app.py",
        "docker run --rm make",
        "bash notes.sh -c make",
        "turbo run build --dry=json",
    ];
    check(idle.map(|command| (command, "", 0, "")));
    let showing =
        ["gh run view --log", "docker logs ci", "rtk read build.log", "codex exec 'fix it'", "ssh box tail build.log"];
    check(showing.map(|command| (command, "BUILD FAILED in 7s", 0, "")));
}

#[test]
fn a_printed_verdict_is_read_through_filters_and_their_prefixes() {
    let tools = [
        ("cargo build", "cargo", CARGO_BUILT, CARGO_BROKEN),
        ("cargo test", "cargo", CARGO_PASSED, CARGO_FAILED),
        ("./gradlew build", "gradle", GRADLE_PASSED, "BUILD FAILED in 1m 7s"),
        ("mvn test", "maven", "[INFO] BUILD SUCCESS\n[INFO] Total time:  0.259 s", "[INFO] BUILD FAILURE"),
        ("xcodebuild", "xcodebuild", "** BUILD SUCCEEDED **", "** TEST FAILED **"),
        ("pytest", "pytest", "===== 1 passed, 1 deselected in 0.04s =====", "1 failed, 1 passed in 0.02s"),
        ("pytest -q", "pytest", "3 passed, 1 xfailed in 0.02s", "1 error in 0.11s"),
        ("go test ./...", "go", "ok  \tx\t0.002s", "FAIL\tx [build failed]\nok  \tx/y\t(cached)"),
        ("npm test", "npm", "# pass 1\n# fail 0", "# pass 0\n# fail 1"),
        (
            "npx jest",
            "jest",
            "Tests:       2 passed, 2 total",
            "Test Suites: 1 failed, 1 total\nTests:       2 passed, 2 total",
        ),
        ("pnpm build", "pnpm", "✓ built in 1.20s", TSC_FAILED),
        ("cmake --build out", "cmake", "[100%] Built target app", "gmake[2]: *** [Makefile:2: all] Error 1"),
        ("ninja", "ninja", "[2/2] Linking C executable a", "ninja: build stopped: subcommand failed."),
        ("hvigorw assembleHap", "hvigor", PASSED, FAILED),
    ];
    let prefixes = [
        "",
        "41:",
        "7-",
        "    12\t",
        "/tmp/build.log:3:",
        "[12:00:01] ",
        "2026-01-02T03:04:05.678Z ",
        "web:build: ",
        "#9 1.52 ",
        "\x1b[32m",
    ];
    for (command, tool, passed, failed) in tools {
        let (piped, green, red) =
            (format!("{command} 2>&1 | tail -20"), format!("{tool} success"), format!("{tool} failed"));
        for prefix in prefixes {
            let [passed, failed] =
                [passed, failed].map(|text| format!("{prefix}{}", text.replace('\n', &format!("\r\n{prefix}"))));
            check([(&*piped, &*passed, 0, &*green), (&piped, &failed, 0, &red), (command, &failed, 0, &red)]);
        }
        check([(&*piped, "", 0, &*format!("{tool} unknown"))]);
        if !["npm", "pnpm", "cmake", "ninja"].contains(&tool) {
            check([("./ci.sh | tail", passed, 0, &*green), ("./ci.sh | tail", failed, 0, &red)]);
        }
    }
}

#[test]
fn a_pass_that_may_not_be_the_whole_story_is_no_evidence() {
    let twice = format!("{GRADLE_PASSED}\n{GRADLE_PASSED}");
    check([
        ("cargo test 2>&1 | head -1", CARGO_PASSED, 0, "cargo unknown"),
        ("cargo test 2>&1 | grep -E '^test result|^error' | head -20", CARGO_PASSED, 0, "cargo success"),
        ("cargo test 2>&1 | grep 'result: ok'", CARGO_PASSED, 0, "cargo unknown"),
        ("cargo test 2>&1 | grep -v FAILED", CARGO_PASSED, 0, "cargo unknown"),
        ("cargo test 2>&1 | Select-String 'Test Result'", CARGO_PASSED, 0, "cargo success"),
        ("cargo test > log 2>&1; grep ok log", CARGO_PASSED, 0, "cargo unknown"),
        ("cargo test > log 2>&1; tail log", CARGO_PASSED, 0, "cargo success"),
        ("cargo test 2>&1 | tail", CARGO_BUILT, 0, "cargo unknown"),
        ("cargo test --no-run 2>&1 | tail", CARGO_BUILT, 0, "cargo success"),
        ("cargo test | tail", &format!("{CARGO_PASSED}\nrunning 2 tests"), 0, "cargo unknown"),
        ("timeout 1 go test ./... | tail", "ok  \tx\t0.002s", 0, "go unknown"),
        ("timeout 5m go test ./... | tail", "ok  \tx\t0.002s", 0, "go success"),
        ("go test ./... | grep ^ok", "ok  \tx\t0.002s", 0, "go unknown"),
        ("ninja | tail", "[1/2] Linking C static library a", 0, "ninja unknown"),
        ("pytest -k none | tail", "2 deselected in 0.00s", 0, "pytest unknown"),
        ("./gradlew clean; ./gradlew build | grep e:", GRADLE_PASSED, 0, "gradle unknown"),
        ("./gradlew clean; ./gradlew build | tail", &twice, 0, "gradle success"),
        ("./gradlew --stop; ./gradlew build | tail", GRADLE_PASSED, 0, "gradle success"),
        (
            "hvigorw clean | tail -1; hvigorw assembleHap | grep ArkTS",
            "> hvigor BUILD SUCCESSFUL in 1 s",
            0,
            "hvigor unknown",
        ),
        ("cargo build; npm test | grep x", CARGO_BUILT, 0, "npm unknown"),
    ]);
}

#[test]
fn an_exit_code_counts_wherever_it_is_the_builds_own() {
    let crashed = "> hvigor Finished :entry:default@PreBuild... after 9 ms\nFATAL ERROR: JavaScript heap out of memory";
    let wrapped =
        format!("hvigorw.bat : > hvigor WARN: old\n    + FullyQualifiedErrorId : NativeCommandError\n{PASSED}");
    check([
        ("hvigorw assembleHap", crashed, 134, "hvigor failed"),
        ("./build.sh", crashed, 134, "hvigor failed"),
        // opencode 1.x may lose the end of an output, verdict included.
        (
            "hvigorw assembleHap",
            "> hvigor Finished :a:default@CompileResource... after 1 ms\n> hvigor Fini",
            1,
            "hvigor failed",
        ),
        ("hvigorw assembleHap | tail", crashed, 0, "hvigor unknown"),
        ("hvigorw assembleHap", PASSED, 1, "hvigor failed"),
        ("hvigorw assembleHap && hdc install a.hap", PASSED, 1, "hvigor success"),
        ("hvigorw assembleHap && ls a.hap", PASSED, 2, "hvigor success"),
        ("hvigorw.bat assembleHap 2>&1", &wrapped, 1, "hvigor success"),
        ("make; echo \"run 2 exit: $?\"", "run 2 exit: 0", 0, "make success"),
        ("make; echo $?", "0\n2", 0, "make failed"),
        ("make | tail; echo $?", "0", 0, "make unknown"),
        ("make | tail; echo EXIT=${PIPESTATUS[0]}", "EXIT=2", 0, "make failed"),
        ("make | Select-Object -Last 5; Write-Host code $LASTEXITCODE", "code -1", 0, "make failed"),
        ("make > log; rc=$?; tail log; echo rc=$rc", "rc=0", 0, "make success"),
        ("make > log; rc=$?; tail log; exit $rc", "", 2, "make failed"),
        ("make; date; echo $?", "0", 0, "make unknown"),
        ("make; rc=$?", "", 0, "make unknown"),
        ("tsc && echo OK || echo BAD", "OK", 0, "tsc success"),
        ("tsc && echo OK || echo BAD", "BAD", 0, "tsc failed"),
        ("tsc | tail && echo OK", "OK", 0, "tsc unknown"),
        ("! make", "", 0, "make unknown"),
        ("test -f a || make", "", 0, "make unknown"),
        ("(set -o pipefail; make) | tail", "", 0, "make unknown"),
        ("set -e; make && ls; echo over", "", 0, "make unknown"),
        ("set -e; set +e; make; echo over", "", 0, "make unknown"),
        ("set -o pipefail; make | head", "", 141, "make unknown"),
        ("docker run -d image make", "", 0, "make unknown"),
        ("Start-Process make -ArgumentList all -Wait", "", 0, "make unknown"),
    ]);
}

#[test]
fn a_failure_goes_to_the_tool_that_printed_it() {
    let assertion =
        format!("> hvigor ERROR: Error in adds, expect 1 equals 0\n> hvigor ERROR:     at a (a.ets:1:1)\n{PASSED}");
    check([
        ("tsc; cargo build", TSC_FAILED, 0, "tsc failed"),
        ("cargo build && npm t", CARGO_BROKEN, 101, "cargo failed"),
        ("hvigorw assembleHap && npm test", PASSED, 1, "npm failed"),
        ("hvigorw test", &assertion, 0, "hvigor failed"),
        ("cargo test", &format!("BUILD FAILED in 7s\n{CARGO_PASSED}"), 0, "cargo success"),
        ("go build ./... 2>&1 | tail", "# x\n./a.go:2:23: undefined: y", 0, "go failed"),
        ("javac A.java 2>&1 | tail -2", "  location: class A\n1 error", 0, "javac failed"),
        (
            "mvn test | tail -3",
            "[ERROR] Re-run Maven using the -X switch to enable full debug logging.",
            0,
            "maven failed",
        ),
        ("./ci.sh | tail", "BUILD FAILED in 7s", 0, "gradle failed"),
        ("npm run android", GRADLE_PASSED, 0, "gradle success"),
        ("retry 3 cargo test", CARGO_FAILED, 101, "cargo failed"),
        ("./deploy.sh", "done", 1, ""),
    ]);
}

#[test]
fn a_failed_build_keeps_its_first_errors() {
    let cases = [
        (
            "hvigorw assembleHap",
            "> hvigor ERROR: ArkTS Compiler Error\n1 ERROR: 10605008 ArkTS Compiler Error\nError Message: No any (arkts-no-any-unknown) At File: C:/my app/a.ets:12:7\n\n2 ERROR: 10505001 ArkTS Compiler Error\nError Message: No overload matches.\n  Overload 1 of 2. At File: /b.ets:6:1\n3 ERROR: 10505001 ArkTS Compiler Error\n4 ERROR: ArkTS:ERROR File: /c.ets:2:3\n No var (arkts-no-var)",
            json!([
                ["10605008", "No any", "arkts-no-any-unknown", "C:/my app/a.ets", 12],
                ["10505001", "No overload matches.", null, "/b.ets", 6],
                ["10505001", "ArkTS Compiler Error", null, null, null],
                [null, "No var", "arkts-no-var", "/c.ets", 2]
            ]),
        ),
        (
            "hvigorw assembleHap",
            "> hvigor ERROR: 00303168 Configuration Error\nError Message: SDK component missing.\n* Try the following:",
            json!([["00303168", "SDK component missing.", null, null, null]]),
        ),
        (
            "hvigorw assembleHap",
            "> hvigor ERROR: Tools execution failed.\nld.lld: error: unable to find library -lz\nclang++: error: linker command failed with exit code 1\n> hvigor ERROR: BUILD FAILED in 1 s",
            json!([[null, "unable to find library -lz", null, null, null]]),
        ),
        (
            "hvigorw assembleHap",
            "sh: hvigorw: command not found",
            json!([[null, "sh: hvigorw: command not found", null, null, null]]),
        ),
        (
            "cargo check",
            "error[E0308]: mismatched types\n  --> src/lib.rs:15:17\nerror: function `f` is never used\n --> src/lib.rs:1:21\n --> src/lib.rs:9:9\n  = note: `#[deny(dead_code)]` implied by `#[deny(unused)]`\nerror: could not compile `demo` (lib) due to 2 previous errors",
            json!([
                ["E0308", "mismatched types", null, "src/lib.rs", 15],
                [null, "function `f` is never used", "dead_code", "src/lib.rs", 1]
            ]),
        ),
        (
            "make",
            "a.c:2:16: error: unused variable ‘u’ [-Werror=unused-variable]\na.c:(.text+0xa): undefined reference to `f'\ncollect2: error: ld returned 1 exit status\nmake: *** [Makefile:2: all] Error 1",
            json!([
                [null, "unused variable ‘u’", "unused-variable", "a.c", 2],
                [null, "undefined reference to `f'", null, "a.c", null]
            ]),
        ),
        (
            "ninja",
            "ninja: error: 'no.c', needed by 'b', missing",
            json!([[null, "'no.c', needed by 'b', missing", null, null, null]]),
        ),
        ("tsc", TSC_FAILED, json!([["TS2304", "Cannot find name 'b'.", null, "a.ts", 1]])),
        ("go vet", "# x\n./a.go:2:23: undefined: y", json!([[null, "undefined: y", null, "./a.go", 2]])),
        (
            "pytest",
            "E    assert 1 == 2\nFAILED test_a.py::test_a - assert 1 == 2",
            json!([[null, "test_a - assert 1 == 2", null, "test_a.py", null]]),
        ),
        (
            "mvn compile",
            "[ERROR] /A.java:[1,27] cannot find symbol\n[ERROR] /A.java:[1,27] cannot find symbol",
            json!([[null, "cannot find symbol", null, "/A.java", 1]]),
        ),
        (
            "gradle build",
            "e: file:///B.kt:3:5 Unresolved reference 'x'.\nA.java:1: error: cannot find symbol\n* What went wrong:\nExecution failed for task ':a'.",
            json!([
                [null, "Unresolved reference 'x'.", null, "/B.kt", 3],
                [null, "cannot find symbol", null, "A.java", 1]
            ]),
        ),
        (
            "gradle build",
            "* What went wrong:\nExecution failed for task ':a'.\n> SDK location not found.\n* Try:\n> Run with --info.",
            json!([[null, "SDK location not found.", null, null, null]]),
        ),
    ];
    for (command, output, expected) in cases {
        let errors = builds(command, output, 1).remove(0).errors;
        let rows: Vec<_> =
            errors.iter().map(|error| (&error.code, &error.message, &error.rule, &error.file, error.line)).collect();
        assert_eq!(json!(rows), expected, "{output}");
    }
}

#[test]
fn errors_are_few_and_short_and_only_a_failed_builds() {
    let many: Vec<String> = (0..50).map(|line| format!("a.c:{line}:1: error: {}", "错".repeat(5000))).collect();
    let errors = builds("make", &many.join("\n"), 2).remove(0).errors;
    assert_eq!((errors.len(), errors[9].line, errors[9].message.chars().count()), (10, Some(9), 301));
    assert_holds!(builds("hvigorw assembleHap; hvigorw assembleHap", &format!("{FAILED}{PASSED}"), 0), [{ "result": "success", "errors": [] }]);
}

#[test]
fn with_figures_only_an_error_keeps_its_code_and_no_words() {
    let mut story = Story::new(false);
    let attached = json!({ "attached": { "recorder": "recorder", "settings": { "detail": Detail::Figures } } });
    story.emit("metrics.recorder", json!({ "change": attached })).prompt("go");
    assert_holds!(story.shell("tsc; echo walrus $?", TSC_FAILED, 0).snapshot().builds, [{
        "result": "failed", "errors": [{ "code": "TS2304", "message": "", "file": null, "line": null }],
    }]);
}

#[test]
fn a_hosts_error_is_a_build_only_if_the_command_ran() {
    on_both(|story| {
        story.prompt("go").step();
        for (id, message) in
            [("denied", "The user rejected permission"), ("slow", "Command timed out"), ("red", CARGO_BROKEN)]
        {
            story.call(id, "bash", &json!({ "command": "cargo build" })).wait(10).error(id, message);
        }
        assert_holds!(story.snapshot().builds, [{ "callId": "slow", "result": "unknown" }, { "callId": "red", "result": "failed" }]);
    });
}

#[test]
fn a_build_in_the_background_has_no_verdict_yet() {
    let mut story = Story::new(true);
    story
        .prompt("go")
        .shell("make", "", 0)
        .step()
        .call("late", "shell", &json!({ "command": "make" }))
        .result("late", "started", None);
    story.events.last_mut().unwrap().1["data"]["metadata"] = json!({ "status": "running", "shellID": "sh_1" });
    assert_holds!(story.snapshot().builds, [{ "result": "success" }, { "result": "unknown", "durationMs": null }]);
}

#[test]
fn waiting_for_approval_is_not_building() {
    on_both(|story| {
        story.prompt("go").step().call("c", "bash", &json!({ "command": "droid2hmos verify && cargo build" }));
        story.ask("c").wait(480_000).reply("c", "once").wait(10_000).result("c", "", Some(0));
        assert_holds!(story.snapshot(), { "builds": [{ "durationMs": 10_000 }], "droid2hmosCalls": [{ "duration": 10_000 }] });
    });
}

#[test]
fn a_negative_count_is_taken_from_the_parts_that_exceeded_their_whole() {
    on_both(|story| {
        story.prompt("go").step().finish(100).idle();
        for (_, event) in &mut story.events {
            let holders = ["/data/tokens", "/properties/part/tokens", "/properties/info/tokens"];
            if let Some(holder) = holders.into_iter().find(|holder| event.pointer(holder).is_some()) {
                *event.pointer_mut(holder).unwrap() =
                    json!({ "input": -25, "output": -50, "reasoning": 1050, "cache": { "read": 20, "write": 30 } });
            }
        }
        assert_holds!(story.snapshot(), {
            "totals": { "cost": 0.25, "tokens": { "input": 0, "output": 0, "reasoning": 1000, "cacheRead": 0, "cacheWrite": 25, "total": 1025 } },
            "diagnostics": { "malformedEvents": 0 },
        });
    });
}

#[test]
fn a_report_that_the_first_release_logged_still_reads() {
    let logged = json!({ "succeeded": false, "durationMs": 9, "errors": 1, "errorCodes": {}, "warnings": 0, "moduleMs": {}, "built": true });
    let read = |value| serde_json::from_value::<BuildOutput>(value).unwrap().hvigor;
    assert_eq!(read(logged).map(|report| report.errors), Some(1));
    assert_eq!(read(json!(BuildOutput::default())), None);
}

#[test]
fn a_printed_failure_of_any_part_beats_a_closing_success() {
    let swift = "Test Suite 'All tests' passed at 10:00\n\u{100884}  Test run with 1 test failed after 0.1 seconds with 1 issue.";
    check([
        ("./gradlew test", "2 tests completed, 1 failed\nBUILD SUCCESSFUL in 1s", 0, "gradle failed"),
        (
            "mvn test",
            "[ERROR] Tests run: 2, Failures: 0, Errors: 1, Skipped: 0\n[INFO] BUILD SUCCESS",
            0,
            "maven failed",
        ),
        (
            "mvn test",
            "[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0\n[INFO] BUILD SUCCESS",
            0,
            "maven success",
        ),
        (
            "nyc mocha | tail",
            "1 passing (2ms)\nERROR: Coverage for lines (5%) does not meet global threshold (9%)",
            0,
            "mocha failed",
        ),
        ("swift test | tail", swift, 0, "swift failed"),
        ("swift test | tail", "\u{10105b}  Test run with 1 test passed after 0.1 seconds.", 0, "swift success"),
        ("pytest 2>&1 | tail", "1 passed in 0.1s\nFatal Python error: Segmentation fault", 0, "pytest failed"),
        ("pytest | tail; ./demo", "1 passed in 0.1s\nSegmentation fault (core dumped)", 139, "pytest success"),
        (
            "pytest 2>&1 | tail",
            "1 passed in 0.1s\nException ignored in: <x>\nTraceback (most recent call last):",
            0,
            "pytest success",
        ),
        ("tsc && ./run.sh | tail", "Tests: 1 failed, 1 total", 0, "jest failed"),
    ]);
}

#[test]
fn more_tools_are_understood_in_their_own_words() {
    check([
        ("pio run | tail", "==== [FAILED] Took 1.20 seconds ====", 0, "platformio failed"),
        ("pio run | tail", "==== [SUCCESS] Took 1.20 seconds ====", 0, "platformio success"),
        ("npm run build | tail -1", "09:30:00 [build] Complete!", 0, "npm success"),
        ("dotnet test | tail", "已通过! - 失败:     0，通过:     2，已跳过:     0", 0, "dotnet success"),
        ("dotnet test | tail", "失败!  - 失败:     1，通过:     2，已跳过:     0", 0, "dotnet failed"),
        ("vite build | tail", "Γ£ô built in 75ms", 0, "vite success"),
        ("go build && ./demo | head", "hello", 0, "go success"),
    ]);
}

#[test]
fn a_compilers_silence_is_a_pass_only_where_an_error_would_have_shown() {
    check([
        ("go build ./... 2>&1 | head -20", "", 0, "go success"),
        ("npx tsc | grep 'error TS'", "(no output)", 1, "tsc success"),
        ("npx tsc | grep a.ts", "", 1, "tsc unknown"),
        ("npx tsc | grep -v lib/", "", 1, "tsc unknown"),
        ("go build 2>/dev/null | head", "", 0, "go unknown"),
        ("go build > log 2>&1; true", "", 0, "go unknown"),
        ("timeout 1 go build | head", "", 0, "go unknown"),
        ("npm run build | tail", "", 0, "npm unknown"),
    ]);
}

#[test]
fn a_coded_error_and_its_message_are_one_error_whatever_precedes_the_code() {
    for prefix in ["> hvigor ERROR: ", "hvigor ERROR: ", "ERROR: ", ""] {
        let output = format!("{prefix}00303168 Configuration Error\nError Message: SDK component missing.");
        assert_holds!(builds("hvigorw assembleHap", &output, 1), [{
            "errorCount": 1, "errors": [{ "code": "00303168", "message": "SDK component missing." }],
        }]);
    }
}

#[test]
fn a_count_of_type_errors_is_a_verdict() {
    check([
        ("npm run check 2>&1 | grep 'error TS' | wc -l", "     11\n", 0, "npm failed"),
        ("npm run check 2>&1 | grep 'error TS' | wc -l", "0", 0, "npm unknown"),
        ("npx tsc | grep -c 'error TS'", "0", 1, "tsc success"),
        ("npx tsc | grep -c 'error TS'", "3", 0, "tsc failed"),
        ("npx tsc | grep -v -c 'error TS'", "3", 0, "tsc unknown"),
    ]);
}
