//! The lines in which tools other than hvigor say how they ended.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

/// One tool's way of saying it.
pub struct Dialect {
    pub name: &'static str,
    pub tool: &'static str,
    /// Where it has two groups, they are a count and a total, and must be equal.
    passed: Option<&'static str>,
    /// How it reports a failure that needn't be a test's.
    failed: Option<&'static str>,
    /// How it reports that tests ran and did not pass.
    failed_tests: Option<&'static str>,
    /// Set where a pass covers only a part of the work, such as one package: lines that a later part's failure prints.
    later_failures: &'static [&'static str],
    /// Whether its lines prove by themselves that this tool ran, as from a script.
    pub is_unmistakable: bool,
}

#[derive(Clone, Copy)]
pub enum Sign {
    Passed(&'static Dialect),
    Failed(&'static Dialect),
    FailedTests(&'static Dialect),
    /// More work begins, so an earlier pass was not the end.
    Started,
}

const fn dialect(name: &'static str, passed: &'static str, failed: &'static str) -> Dialect {
    let (passed, failed) = (Some(passed), Some(failed));
    Dialect { name, tool: name, passed, failed, failed_tests: None, later_failures: &[], is_unmistakable: false }
}

/// For tools that report no failures but those of tests.
const fn testing(name: &'static str, passed: &'static str, failed: &'static str) -> Dialect {
    Dialect { failed: None, ..dialect(name, passed, "").with_tests(failed) }
}

/// For tools that pass in silence.
const fn failing(name: &'static str, failed: &'static str) -> Dialect {
    Dialect { passed: None, ..dialect(name, "", failed) }
}

/// The dialect of a coverage threshold that was missed, which fails whichever tool was measured.
pub const COVERAGE: &str = "coverage";

const DIALECTS: &[Dialect] = &[
    dialect(
        "cargo",
        r"^Finished (?:`[^`]+` profile|dev|release|test) ",
        r"^error: (?:could not (?:compile|find `Cargo)|failed to (?:run custom build|parse manifest|load|select|get|download)|no matching package)",
    ).unmistakable(),
    Dialect {
        tool: "cargo",
        later_failures: &["test result: FAILED. 0 passed; 1 failed"],
        ..testing(
            "cargo-test",
            r"^test result: ok\. |^Summary \[.*\] [0-9]+ tests? run: [0-9]+ passed",
            r"^test result: FAILED|^error: (?:(?:doc)?test (?:run )?failed|[0-9]+ targets? failed)|^Summary \[.*\] .* [0-9]+ (?:failed|timed out)",
        ).unmistakable()
    },
    // hvigor's durations have a blank before the unit.
    dialect(
        "gradle",
        r"^BUILD SUCCESSFUL(?:$| in [0-9]+[hms])",
        r"^BUILD FAILED(?:$| in [0-9]+[hms])|^FAILURE: Build (?:failed|completed) with|^> Task [^ ]+ FAILED$",
    ).with_tests(r"^[0-9]+ tests? completed, [1-9][0-9]* failed|^(?:> )?There were failing tests").unmistakable(),
    dialect(
        "maven",
        r"^(?:\[INFO\] )?BUILD SUCCESS$",
        r"^(?:\[(?:INFO|ERROR)\] )?BUILD FAILURE$|^\[ERROR\] (?:Failed to execute goal |COMPILATION ERROR|.*-> \[Help 1\]$|Re-run Maven |\[Help 1\] )",
    ).with_tests(r"^\[ERROR\] (?:.*: )?There (?:are|were) test failures|^(?:\[[A-Z]+\] )?Tests run: [0-9]+, Failures: (?:[1-9][0-9]*, Errors: [0-9]+|0, Errors: [1-9][0-9]*), Skipped: [0-9]+(?:, Flakes: [0-9]+)?$").unmistakable(),
    dialect(
        "xcodebuild",
        r"^\*\* (?:BUILD|TEST|TEST BUILD|TEST EXECUTE|ARCHIVE|ANALYZE) SUCCEEDED \*\*|^(?:▸ )?(?:Build|Test|Archive) Succeeded$",
        r"^\*\* [A-Z ]+ (?:FAILED|INTERRUPTED) \*\*|^xcodebuild: error: |^The following build commands failed:",
    ).unmistakable(),
    testing(
        "pytest",
        r"^(?:=+ )?[0-9]+ passed(?:, [0-9]+ [a-z ]+)* in [0-9.]+(?:s| seconds)",
        r"^(?:=+ )?(?:[0-9]+ [a-z ]+, )*[0-9]+ (?:failed|errors?)(?:, [0-9]+ [a-z ]+)* in [0-9.]+(?:s| seconds)|^FAILED [^ ]+\.py::|^!+ (?:Interrupted|KeyboardInterrupt)|^INTERNALERROR> |^ERROR: file or directory not found: ",
    ).unmistakable(),
    testing("unittest", r"^OK(?: \([a-z ]+=[0-9]+.*\))?$", r"^FAILED \((?:failures|errors|unexpected successes)="),
    Dialect {
        later_failures: &["FAIL\tpackage\t0.1s"],
        ..dialect(
            "go",
            r"^ok[ \t]+[^ \t]+[ \t]+(?:[0-9.]+s|\(cached\))",
            r"^FAIL[ \t]+[^ \t]+[ \t]+\[(?:build|setup) failed\]|^FAIL$",
        ).with_tests(r"^FAIL[ \t]+[^ \t]+[ \t]+[0-9.]+s$|^--- FAIL: ").unmistakable()
    },
    testing(
        "jest",
        r"^Tests: +(?:[0-9]+ (?:skipped|todo), )*[0-9]+ passed, ",
        r"^(?:Tests|Test Suites): +[0-9]+ failed, |^Jest: .*(?:threshold.* not met|does not meet.* threshold)",
    ).unmistakable(),
    testing(
        "vitest",
        r"^Tests +[0-9]+ passed.* \([0-9]+\)$",
        r"^(?:Tests|Test Files) +[0-9]+ failed.* \([0-9]+\)$|^Errors +[0-9]+ errors?$",
    ).unmistakable(),
    Dialect {
        later_failures: &["1 failing"],
        ..testing("mocha", r"^[0-9]+ passing \([0-9]+m?s?\)$", r"^[0-9]+ failing$")
    },
    testing("node", r"^[#ℹ] fail 0$", r"^[#ℹ] (?:fail|cancelled) [1-9]|^✖ failing tests:"),
    testing("bun", r"^0 fail$", r"^[1-9][0-9]* fail$"),
    dialect("tsc", r"^Found 0 errors\.", r"(?:^|: | - )error TS[0-9]+|^Found [1-9][0-9]* errors?(?:\.| in )"),
    // A Windows console's code page garbles the tick.
    dialect(
        "vite",
        r"^(?:[^ -~]{1,3}\??|\?) ?built in [0-9]",
        r"^error during build:|^(?:[^ -~]{1,3}\??|[x?]) ?Build failed in |^at async Object\.build(?:App)? \(.*[/\\]vite[/\\]",
    ),
    dialect(
        "webpack",
        r"^webpack [0-9.]+ compiled (?:successfully|with [0-9]+ warnings? in)",
        r"^webpack [0-9.]+ compiled with [0-9]+ errors?",
    ),
    // It says "Compiled successfully" before it checks types and renders pages. The legend of its routes comes last.
    dialect(
        "next",
        r"^[^ ]{1,3} +\((?:Static|SSG|Dynamic)\) +(?:prerendered|server-rendered|automatically)",
        r"^Failed to (?:compile|type check)\.$|^> Build (?:error occurred|failed because)|^Error occurred prerendering page|^Export encountered (?:an error|errors)|Next\.js build worker exited with code: [1-9]|^at async build \(.*next[/\\]dist[/\\]build",
    ),
    dialect("astro", r"^\[build\] Complete!$", r"^\[ERROR\] \[(?:build|vite)\] "),
    dialect("nuxt", r"^[^A-Za-z]*(?:\[nitro\] . )?You can preview this build using ", r"Nuxt [Bb]uild [Ee]rror"),
    dialect("angular", r"^Application bundle generation complete\.", r"^Application bundle generation failed\."),
    dialect(
        "react-scripts",
        r"^The [^ ]+ folder is ready to be deployed\.$",
        r"^The build failed because the process exited",
    ),
    testing("playwright", r"^[0-9]+ passed \([0-9.]+(?:ms|s|m|h)\)$", r"^[1-9][0-9]* failed$"),
    testing("deno", r"^ok \| [0-9]+ passed", r"^FAILED \| [0-9]+ passed"),
    Dialect {
        later_failures: &["[FAILED] Took 1.00 seconds"],
        ..dialect(
            "platformio",
            r"^=+ (?:\[SUCCESS\] Took |[0-9]+ succeeded in )",
            r"^=+ (?:\[(?:FAILED|ERROR)\] Took |[0-9]+ failed, [0-9]+ succeeded in )",
        )
    },
    dialect(
        "bazel",
        r"^INFO: Build completed successfully",
        r"^(?:ERROR|FAILED): Build did NOT complete",
    ).with_tests(r"^INFO: Build completed, [0-9]+ tests? FAILED"),
    dialect("sbt", r"^\[success\] Total time: ", r"^\[error\] Total time: "),
    testing(
        "rspec",
        r"^[1-9][0-9]* examples?, 0 failures(?:, [0-9]+ pending)?$",
        r"^[0-9]+ examples?, (?:[1-9][0-9]* failures?|.* occurred outside of examples)",
    ),
    testing("phpunit", r"^OK \([0-9]+ tests?, [0-9]+ assertions?\)$", r"^(?:FAILURES|ERRORS)!$"),
    dialect(
        "mix",
        r"^(?:[0-9]+ [a-z]+, )*[0-9]+ tests?, 0 failures",
        r"^== Compilation error",
    ).with_tests(r"^(?:[0-9]+ [a-z]+, )*[0-9]+ tests?, [1-9][0-9]* failures?"),
    testing("tox", r"^congratulations :\)", r"^evaluation failed :\("),
    failing(
        COVERAGE,
        r"^FAIL Required test coverage|^(?:ERROR: )?Coverage failure: |^ERROR: Coverage for .* does not meet |^(?:\[[A-Za-z:]+\] )?Rule violated for (?:bundle|package|class) ",
    ),
    failing("eslint", r"^✖ [0-9]+ problems? \([1-9][0-9]* errors?"),
    failing(
        "npm",
        r"^npm (?:error|ERR!) (?:Lifecycle script|Missing script|code E(?:LIFECYCLE|NOENT)|Test failed|command failed)",
    ),
    failing("pnpm", r"^(?:\[?ELIFECYCLE|ERR_PNPM_(?:RECURSIVE_RUN_FIRST_FAIL|NO_SCRIPT))"),
    dialect(
        "yarn",
        r"^Done in [0-9.]+s\.$",
        r#"^error Command (?:failed with|".*" not found)|^error: script ".*" exited with code"#,
    ),
    dialect("turbo", r"^Tasks: +([0-9]+) successful, ([0-9]+) total", r"^ERROR +run failed: "),
    dialect("nx", r"^>? *NX +Successfully ran target", r"^>? *NX +(?:Running|Ran) target.* failed"),
    failing("just", r"^error: [Rr]ecipe `.*` failed|^task: Failed to run task"),
    Dialect {
        later_failures: &["make: *** [Makefile:2: all] Error 1"],
        ..dialect(
            "make",
            r"^\[100%\] Built target |^g?make: (?:Nothing to be done for |.* is up to date\.$)",
            r"^(?:g|mingw32-)?make(?:\.exe)?(?:\[[0-9]+\])?: \*\*\* ",
        )
    },
    Dialect {
        later_failures: &["FAILED: a.o", "ninja: build stopped: subcommand failed."],
        ..dialect(
            "ninja",
            r"^ninja: no work to do\.|^\[([0-9]+)/([0-9]+)\] Linking ",
            r"^ninja: (?:build stopped|error): ",
        )
    },
    testing(
        "ctest",
        r"^100% tests passed",
        r"^[0-9]+% tests passed, [1-9][0-9]* tests? failed|^Errors while running CTest",
    ),
    Dialect {
        later_failures: &["error: fatalError", "Test Suite 'All tests' failed"],
        ..testing(
            "swift",
            r"^(?:Build|Compiling) complete!|^Test Suite 'All tests' passed|^[^ A-Za-z0-9]+ +Test run .* passed",
            r"^Test Suite '.*' failed|^[^ A-Za-z0-9]+ +(?:Test|Suite) .* failed after ",
        )
    },
    Dialect {
        later_failures: &["Failed!  - Failed: 1, Passed: 2"],
        ..dialect(
            "dotnet",
            // The summary of its tests has one shape in every language, and begins with the failures.
            r"^Build succeeded|^已成功生成|^生成成功|^在 .*内生成 ?(?:已成功|成功)|^0 (?:Error\(s\)|个错误)$|^[^!！:]{1,20}[!！] +- [^:：]+[:：] +0[,，、]|^(?:Test summary|测试摘要): [^,，]+[,，] ?(?:failed|失败): 0[,，]",
            r"^Build (?:FAILED\.|failed with)|^生成失败|^在 .*内生成 ?失败|^[1-9][0-9]* (?:Error\(s\)|个错误)$",
        ).with_tests(r"^[^!！:]{1,20}[!！] +- [^:：]+[:：] +[1-9][0-9]*[,，、]|^(?:Test summary|测试摘要): [^,，]+[,，] ?(?:failed|失败): [1-9]|^Test Run (?:Failed|Aborted)\.|^测试运行(?:失败|已中止)")
    },
    dialect(
        "flutter",
        r"^[✓√] +Built |: All tests passed!$",
        r"^Gradle task .* failed with exit code",
    ).with_tests(r": Some tests failed\.$"),
];

const STARTED: &str = r"^(?:Compiling|Checking) [^ ]+ v[0-9]|^Running (?:unittests |tests[/\\])|^Doc-tests |^running [0-9]+ tests?$|^> [^ ]+@[^ ]+ [^ ]+|^=+ test session starts|^Test Suite '.*' started|^[^ A-Za-z0-9]+ +Test run started|^(?:Terminated|Killed)(?:$|:)";
/// What a failure prints under a package's script, which may run anything.
const ANY_FAILURES: &[&str] = &["Tests: 1 failed, 2 passed", "# fail 1", "test result: FAILED. 0 passed; 1 failed"];

/// Each pattern with what it means. Failures come first, and so win a line.
fn rows() -> impl Iterator<Item = (&'static str, Sign)> {
    let failures = DIALECTS.iter().flat_map(|dialect| {
        [(dialect.failed_tests, Sign::FailedTests(dialect)), (dialect.failed, Sign::Failed(dialect))]
    });
    let passes = DIALECTS.iter().map(|dialect| (dialect.passed, Sign::Passed(dialect)));
    failures.chain(passes).chain([(Some(STARTED), Sign::Started)]).filter_map(|(pattern, sign)| Some((pattern?, sign)))
}

pub fn sign(line: &str) -> Option<Sign> {
    static SIGNS: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(rows().map(|(pattern, _)| pattern)).expect("valid patterns"));
    static COUNTS: LazyLock<Regex> = LazyLock::new(|| Regex::new("([0-9]+)[^0-9]+([0-9]+)").expect("a valid pattern"));
    if !SIGNS.is_match(line) {
        return None;
    }
    let (pattern, sign) = rows().nth(SIGNS.matches(line).iter().next()?)?;
    let is_partial =
        || pattern.contains("([0-9]+)") && COUNTS.captures(line).is_some_and(|counts| counts[1] != counts[2]);
    Some(if matches!(sign, Sign::Passed(_)) && is_partial() { Sign::Started } else { sign })
}

pub fn named(name: &str) -> Option<&'static Dialect> {
    DIALECTS.iter().find(|dialect| dialect.name == name)
}

/// Whether a tool of this dialect, or of any, prints a line when it passes.
pub fn can_pass(dialect: Option<&str>) -> bool {
    dialect.is_none_or(|name| name != "tsc" && named(name).is_some_and(|dialect| dialect.passed.is_some()))
}

/// Lines of which a filter must let one through for a pass in this dialect, or in any, to be believed.
pub fn failures_of(dialect: Option<&str>) -> &'static [&'static str] {
    dialect
        .and_then(named)
        .map(|dialect| dialect.later_failures)
        .filter(|lines| !lines.is_empty())
        .unwrap_or(ANY_FAILURES)
}

impl Dialect {
    const fn unmistakable(self) -> Self {
        Self { is_unmistakable: true, ..self }
    }

    const fn with_tests(self, failed: &'static str) -> Self {
        Self { failed_tests: Some(failed), ..self }
    }

    pub fn lines_below_coverage(&self) -> u64 {
        match self.name {
            "jest" => 5,
            "pytest" => 1,
            _ => 0,
        }
    }

    /// Whether its pass is the last word on the whole run.
    pub fn is_conclusive(&self) -> bool {
        self.later_failures.is_empty()
    }
}
