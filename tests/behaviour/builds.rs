use metrics_core::command::build;
use metrics_core::snapshot::Build;

use crate::assert_holds;
use crate::story::{Story, on_both};

pub const FAILED: &str = "\
> hvigor Finished :entry:default@PreBuild... after 1 s 20 ms
> hvigor UP-TO-DATE :library:default@ProcessProfile...
> hvigor WARN: ArkTS:WARN File: a.ets:1:1
> hvigor ERROR: Failed :entry:default@CompileArkTS...
> hvigor ERROR: ArkTS Compiler Error
1 ERROR: 10605008 ArkTS Compiler Error
Error Message: no any. At File: a.ets:2:2
2 ERROR: 10605008 ArkTS Compiler Error
3 ERROR: 10505001 ArkTS Compiler Error
COMPILE RESULT:FAIL {ERROR:4 WARN:1}
> hvigor ERROR: BUILD FAILED in 1 min 2 s 3 ms
";
pub const PASSED: &str =
    "> hvigor Finished :entry:default@CompileArkTS... after 5 ms\n> hvigor BUILD SUCCESSFUL in 900 ms\n";

pub fn builds(command: &str, output: &str, exit: i64) -> Vec<Build> {
    Story::new(false).prompt("go").shell(command, output, exit).snapshot().builds
}

#[test]
fn hvigor_reads_the_same_with_colours_and_crlf() {
    let coloured = FAILED.replace("> hvigor ", "> hvigor \x1b[91m").replace('\n', "\x1b[39m\r\n");
    for output in [FAILED, &coloured] {
        assert_holds!(builds("./hvigorw assembleHap | tail -50", output, 0), [{
            "tool": "hvigor", "result": "failed", "durationMs": 62_003, "errorCount": 3, "warningCount": 1,
            "errorCodes": { "10605008": 2, "10505001": 1 }, "moduleMs": { "entry": 1020, "library": 0 },
        }]);
    }
}

#[test]
fn of_several_runs_the_last_decides_and_all_add_up() {
    assert_holds!(build::read(&format!("{FAILED}{PASSED}")).hvigor, { "succeeded": true, "durationMs": 62_903, "errors": 3 });
}

#[test]
fn a_clean_before_a_redirected_build_is_not_its_verdict() {
    let cleaned = "> hvigor Finished :entry:clean... after 4 ms\n> hvigor BUILD SUCCESSFUL in 1 s";
    for (ending, exit, result) in [("", 255, "failed"), ("", 0, "success"), ("; echo over", 0, "unknown")] {
        assert_holds!(builds(&format!("hvigorw clean && hvigorw assembleHap > log{ending}"), cleaned, exit), [{ "result": result }]);
    }
}

#[test]
fn a_coded_error_inside_a_coded_error_is_counted_as_often_as_its_code() {
    assert_holds!(build::read("> hvigor ERROR: 11211120 Resource Pack Error\nError Code: 11211117").hvigor, { "errors": 2, "errorCodes": { "11211120": 1, "11211117": 1 } });
}

#[test]
fn a_cut_log_says_what_it_can() {
    let lines: Vec<&str> = FAILED.lines().collect();
    assert_holds!(builds("hvigorw assembleHap", &lines[..2].join("\n"), 0), [{ "result": "unknown", "durationMs": null }]);
    assert_holds!(builds("hvigorw assembleHap", &lines[8..].join("\n"), 0), [{ "result": "failed", "errorCount": 3 }]);
}

#[test]
fn a_native_tools_repeated_diagnostic_counts_once() {
    let output = "> hvigor ERROR: Tools execution failed.\nld.lld: error: undefined symbol: f\nld.lld: error: undefined symbol: f\nninja: build stopped: subcommand failed.\n> hvigor ERROR: BUILD FAILED in 1 s";
    assert_holds!(build::read(output).hvigor, { "succeeded": false, "errors": 1 });
}

#[test]
fn hvigor_is_recognised_however_it_is_started() {
    for command in [
        r#"& "C:\DevEco Studio\tools\node\node.exe" "C:\DevEco Studio\tools\hvigor\bin\hvigorw.js" --mode module assembleHap"#,
        r"cd app && .\hvigorw.bat assembleHap 2>&1",
        "bash -c 'DEVECO_SDK_HOME=/sdk hvigorw clean assembleApp'",
        "./scripts/package.sh",
        "yes | sh test.sh",
    ] {
        assert_holds!(builds(command, PASSED, 0), [{ "tool": "hvigor", "result": "success", "command": command }]);
    }
}

#[test]
fn showing_a_log_or_naming_a_tool_is_no_build() {
    let quiet = [
        "hvigorw --version",
        "hvigorw clean",
        "which cargo",
        "echo 'cargo build'",
        "npm install build",
        "git commit -m 'make test'",
        "make -C out clean",
        "make -n",
        "pnpm --filter web add testcontainers",
        "cargo run --bin check",
        "./gradlew dependencies --configuration compileClasspath",
    ];
    let showing = [
        "cat build.log | grep ERROR",
        "[ -f build.log ] && tail build.log; date",
        "Set-Location app; Get-Content build.log | select -Last 30",
    ];
    for (command, output) in
        quiet.map(|command| (command, "")).into_iter().chain(showing.map(|command| (command, FAILED)))
    {
        assert!(builds(command, output, 0).is_empty(), "{command}");
    }
}

#[test]
fn other_tools_are_judged_by_an_exit_code_that_is_their_own() {
    for (command, exit, tool, result) in [
        ("cargo test -p core", 101, "cargo", "failed"),
        ("cd app && ./gradlew :app:assembleDebug", 0, "gradle", "success"),
        ("npx tsc --noEmit", 2, "tsc", "failed"),
        ("pnpm run build", 0, "pnpm", "success"),
        ("python -m pytest", 1, "pytest", "failed"),
        ("cmake --build out", 0, "cmake", "success"),
        ("go test ./... 2>&1 | tail", 0, "go", "unknown"),
        ("cargo build && npm t", 101, "npm", "unknown"),
        ("timeout -s KILL 60 python3.11 -m pytest", 0, "pytest", "success"),
        ("make || true", 0, "make", "unknown"),
        ("make; echo done", 0, "make", "unknown"),
        ("set -o pipefail; make | tail", 2, "make", "failed"),
    ] {
        assert_holds!(builds(command, "", exit), [{ "command": command, "tool": tool, "result": result, "durationMs": 1000, "errorCount": null }]);
    }
}

#[test]
fn a_fix_cycle_runs_from_the_first_failure_to_the_next_success_of_its_tool() {
    on_both(|story| {
        story.prompt("go").shell("hvigorw assembleHap", FAILED, 1).shell("cargo build", "", 1);
        story.shell("hvigorw assembleHap", FAILED, 1).shell("hvigorw assembleHap", PASSED, 0).idle();
        assert_holds!(story.snapshot(), {
            "fixCycles": [
                { "tool": "hvigor", "resolved": true, "failedBuilds": 2, "duration": 4300, "cost": 0.75, "errorCodes": { "10605008": 4 } },
                { "tool": "cargo", "resolved": false, "failedBuilds": 1, "cost": 0.5 },
            ],
            "codeStats": { "hvigor": { "builds": 3, "succeeded": 1, "failed": 2, "errorCount": 6, "fixCycles": 1 } },
        });
    });
}
