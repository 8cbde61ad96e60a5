//! What a run's builds, taken together, say of the code as it was left.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::edits;
use crate::command::build::{HVIGOR, asks_for_tests, may_test_with};
use crate::command::shell::is_among;
use crate::snapshot::{Build, BuildResult, DecidingBuild, MetricsOutput};

const TEST_RUNNERS: &str = "jest mocha playwright pytest tox unittest vitest";
const ANDROID_TOOL: &str = "gradle";
/// The exit codes with which sh and cmd say that there is no such program.
const NOT_FOUND: [i64; 2] = [127, 9009];

/// Tools, and those that they run as a matter of course. For any other pair, the call must show that both passed.
const RUNS: &[(&str, &str)] = &[
    (
        "bun node npm nx pnpm turbo yarn",
        "angular astro bun jest mocha next node npm nuxt nx playwright pnpm tsc turbo vite vitest webpack yarn",
    ),
    ("bazel cmake make meson ninja", "clang cmake gcc make meson ninja"),
    ("just make task", "clang gcc go javac kotlinc rustc swiftc tsc"),
    ("bazel gradle maven sbt", "javac kotlinc"),
    ("angular next", "tsc"),
    ("cargo", "rustc"),
    ("flutter", "gradle xcodebuild"),
    ("pytest tox", "pytest unittest"),
    ("swift xcodebuild", "swiftc"),
];

pub fn deciding_build(snapshot: &MetricsOutput) -> Option<DecidingBuild> {
    let has = |tool: &str| snapshot.builds.iter().any(|build| build.tool == tool);
    let is_port = has(ANDROID_TOOL) && (has(HVIGOR) || edits::has_written_arkts(snapshot));
    let builds: Vec<&Build> = snapshot.builds.iter().filter(|build| !is_port || build.tool != ANDROID_TOOL).collect();
    let (last, hvigor) = (*builds.last()?, builds.iter().copied().rfind(|build| build.tool == HVIGOR));
    let unproven = || hvigor.into_iter().chain([last]).find(|build| build.result != BuildResult::Success);
    let (build, files_edited_since) = standing_failure(snapshot, &builds)
        .or_else(unproven)
        .map_or_else(|| (hvigor.unwrap_or(last), edits::files_edited_since(snapshot, &builds)), |build| (build, 0));
    let of_tool = builds.iter().rev().filter(|other| other.tool == build.tool);
    let tests_not_rerun = build.tests_failed
        && of_tool
            .clone()
            .take_while(|other| !std::ptr::eq(**other, build))
            .any(|other| other.result == BuildResult::Success);
    Some(DecidingBuild {
        tool: build.tool.clone(),
        result: build.result,
        failed_in_a_row: of_tool.take_while(|other| other.result == BuildResult::Failed).count() as u64,
        first_error: build.all_errors().into_iter().find(|error| !tests_not_rerun || !error.is_of_compiler()),
        files_edited_since,
        tests_not_rerun,
    })
}

/// A build without a verdict ends a streak, but not while it is the latest: it may still be running.
pub fn latest_streak<'a>(builds: impl DoubleEndedIterator<Item = &'a Build>, tool: &str) -> u64 {
    let results = builds.rev().filter(|build| build.tool == tool).map(|build| build.result);
    let judged = results.skip_while(|result| *result == BuildResult::Unknown);
    judged.take_while(|result| *result == BuildResult::Failed).count() as u64
}

/// Of the failures that no pass has answered, hvigor's, else the latest.
fn standing_failure<'a>(snapshot: &MetricsOutput, builds: &[&'a Build]) -> Option<&'a Build> {
    let calls = snapshot.all_calls();
    let never_started: HashSet<_> = calls
        .filter(|(_, call)| call.exit_code.is_some_and(|code| NOT_FOUND.contains(&code)))
        .map(|(session, call)| (session, call.call_id.as_str()))
        .collect();
    // A program that is not installed says nothing of the code, so any other may pass in its place. hvigor has no other.
    let is_absent =
        |build: &Build| build.tool != HVIGOR && never_started.contains(&(&*build.session_id, &*build.call_id));
    let mut standing: IndexMap<(&str, bool), &Build> = IndexMap::new();
    for &build in builds {
        // Failed tests outlast a compiler's error that follows them.
        let kind = (&*build.tool, build.tests_failed);
        match build.result {
            BuildResult::Failed if is_absent(build) && standing.contains_key(&kind) => {}
            BuildResult::Failed => {
                standing.shift_remove(&kind);
                standing.insert(kind, build);
            }
            BuildResult::Success => standing.retain(|_, failure| !answers(build, failure) && !is_absent(failure)),
            BuildResult::Unknown | BuildResult::Unrecognized => {}
        }
    }
    standing.into_values().max_by_key(|failure| failure.tool == HVIGOR)
}

fn answers(pass: &Build, failure: &Build) -> bool {
    // A script that builds runs no tests, and one that tests needn't check types. Without its text, it may do either.
    let is_of_any_kind =
        pass.command.is_empty() || has_word(&pass.command, |word| is_among("all check ci verify", word));
    let runs = |tool: &str| {
        tool != failure.tool
            && (is_of_any_kind || is_test(pass) == is_test(failure) || is_test(pass) && failure.tool != "tsc")
            && RUNS.iter().any(|(outer, inner)| is_among(outer, tool) && is_among(inner, &failure.tool))
    };
    let is_same = |tool: &str| tool == failure.tool && !leaves_out_tests(pass, failure);
    pass.also_passed.iter().chain([&pass.tool]).any(|tool| is_same(tool) || runs(tool))
}

/// Whether `later` only compiled, and so says nothing of the tests that failed in `failure`. Tests that fail under a
/// command that seems only to compile are a part of that project's build.
pub fn leaves_out_tests(later: &Build, failure: &Build) -> bool {
    let compiles = |build: &Build| asks_for_tests(&failure.tool, &build.command) == Some(false);
    let has_tested = || later.tests_passed.iter().any(|tool| may_test_with(&failure.tool, tool));
    failure.tests_failed && !has_tested() && compiles(later) && !compiles(failure)
}

fn is_test(build: &Build) -> bool {
    is_among(TEST_RUNNERS, &build.tool) || has_word(&build.command, |word| is_among("test tests", word))
}

fn has_word(command: &str, is_wanted: impl Fn(&str) -> bool) -> bool {
    command.split([' ', ':', ';']).any(is_wanted)
}
