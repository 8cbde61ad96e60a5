//! Which of a project's source files a run edited after a build.

use std::collections::HashSet;

use crate::command::build::HVIGOR;
use crate::command::shell::{self, is_among};
use crate::command::{effect, writes};
use crate::hosts::App;
use crate::snapshot::{Build, MetricsOutput, ToolCall, ToolStatus};

const PROSE: &str = "adoc docx log markdown md mdx org pdf rst txt";
const PROSE_NAMES: &str = ".gitignore authors changelog copying license notes notice readme todo";
const PROSE_FOLDERS: &str = ".claude .codex .cursor .git .pi doc docs";
/// A shell also writes logs, reports and screenshots, so there only these count.
const CODE: &str = "astro c cc cjs cmake cpp cs csproj css cxx dart ets ex exs go gradle h hpp java js json5 jsx kt kts lua m \
    mjs mm php properties py rb rs scala scss svelte swift toml ts tsx vue xml zig";
/// Tools, and the files for which no other tool's pass speaks in a run that uses them.
const INPUTS: [(&str, &str); 5] = [
    (HVIGOR, "c cc cpp ets h hpp json json5 ts"),
    ("gradle maven", ANDROID_INPUTS),
    ("cargo", "rs"),
    ("go", "go"),
    ("dotnet", "cs csproj"),
];
const ANDROID_INPUTS: &str = "gradle java kt kts";
/// Tools that may run any other.
const RUNNERS: &str = "bazel just make task";
/// Text in these folders is a page or a resource of the program.
const SOURCE_FOLDERS: &str = "app pages rawfile res resources src";
const TEMPORARY: [&str; 3] = ["/tmp/", "/var/folders/", "/appdata/local/temp/"];

/// Counts the files that were edited after the last of `builds` that speaks for them began. The last build has passed.
pub fn files_edited_since(snapshot: &MetricsOutput, builds: &[&Build]) -> u64 {
    let Some(&last) = builds.last() else { return 0 };
    let hvigor = builds.iter().copied().rfind(|build| build.tool == HVIGOR);
    let calls: Vec<_> = calls(snapshot).collect();
    // Imported calls may share an instant, and then their order tells.
    let moment = |build: &Build| {
        let is_own =
            |(session, call): &(&str, &ToolCall)| *session == build.session_id && call.call_id == build.call_id;
        (build.at, calls.iter().rposition(is_own).unwrap_or(usize::MAX))
    };
    let last_began = moment(last);
    let built_at = INPUTS.map(|(tools, _)| {
        let has_run = |build: &Build| build.also_passed.iter().chain([&build.tool]).any(|tool| is_among(tools, tool));
        let may_have_run = |build: &Build| has_run(build) || tools != HVIGOR && is_among(RUNNERS, &build.tool);
        let is_used = builds.iter().any(|build| has_run(build));
        builds.iter().rfind(|build| is_used && may_have_run(build)).map(|build| moment(build))
    });
    let is_unbuilt = |path: &str, edited| {
        let own =
            INPUTS.iter().zip(built_at).find_map(|((_, inputs), at)| at.filter(|_| is_among(inputs, extension(path))));
        match own {
            Some(built) => edited > built,
            None if hvigor.is_some() && is_among(ANDROID_INPUTS, extension(path)) => false,
            None => edited > last_began || extension(path) == "ets",
        }
    };
    let project = Project::of(snapshot, hvigor.into_iter().chain([last]));
    let earliest = built_at.into_iter().flatten().fold(last_began, Ord::min);
    let (mut files, mut unnamed) = (HashSet::new(), 0);
    for (place, (_, call)) in calls.iter().enumerate() {
        let began = (call.start_time, place);
        if call.status != ToolStatus::Completed {
            continue;
        }
        let named = effect::edited_files(call);
        // Where no text is kept, an edit may be of any file.
        let is_unnamed = || named.as_ref().map_or_else(|| writes::changes_unnamed_files(call), Vec::is_empty);
        unnamed += u64::from(began > last_began && is_unnamed());
        let paths: Vec<String> = if let Some(named) = named {
            named.into_iter().map(|file| project.resolve(file)).collect()
        } else if began > earliest {
            code_written_by_shell(call).iter().map(|file| project.resolve(file)).collect()
        } else {
            Vec::new()
        };
        files.extend(paths.into_iter().filter(|path| is_unbuilt(path, began) && project.has_source(path)));
    }
    files.len() as u64 + unnamed
}

pub fn code_written_by_shell(call: &ToolCall) -> Vec<String> {
    let is_code = |path: &str| is_among(CODE, extension(path)) || path.ends_with("/package.json");
    writes::of(call).into_iter().filter(|file| is_code(&normal(file))).collect()
}

pub fn has_written_arkts(snapshot: &MetricsOutput) -> bool {
    calls(snapshot).filter_map(|(_, call)| effect::edited_files(call)).flatten().any(|file| extension(file) == "ets")
}

fn calls(snapshot: &MetricsOutput) -> impl Iterator<Item = (&str, &ToolCall)> {
    let steps = snapshot.all_steps().filter(|(_, step)| !step.reverted);
    steps.flat_map(|(session, step)| step.tools.iter().map(move |call| (session, call)))
}

pub struct Project {
    /// Empty where it is not known.
    directory: String,
    /// The session's directory, and those in which it built: a port often stands beside its original.
    folders: Vec<String>,
}

impl Project {
    pub fn of<'a>(snapshot: &MetricsOutput, builds: impl Iterator<Item = &'a Build>) -> Self {
        let directory = snapshot.header.directory.as_deref().map(normal).unwrap_or_default();
        let mut project = Self { directory, folders: Vec::new() };
        let commands = builds.flat_map(|build| shell::commands(&build.command));
        let entered = commands.filter_map(|command| writes::entered(&command).map(str::to_owned));
        let roots = snapshot.code_stats.lines.roots.iter().map(|root| root.path.clone());
        project.folders =
            entered.chain(roots).chain([".".into()]).map(|folder| project.resolve(&folder) + "/").collect();
        project
    }

    fn resolve(&self, path: &str) -> String {
        if writes::is_absolute(path) { normal(path) } else { normal(&format!("{}/{path}", self.directory)) }
    }

    fn has_source(&self, path: &str) -> bool {
        if self.directory.is_empty() && TEMPORARY.iter().any(|folder| path.contains(folder)) {
            return false;
        }
        self.relative(path).is_some_and(|relative| !is_prose(relative))
    }

    /// Whether `file` is a note or a document, in the project or outside it.
    pub fn is_note(&self, file: &str) -> bool {
        let path = self.resolve(file);
        is_prose(self.relative(&path).unwrap_or(&path))
    }

    fn relative<'a>(&self, path: &'a str) -> Option<&'a str> {
        self.folders.iter().filter_map(|folder| path.strip_prefix(folder)).min_by_key(|rest| rest.len())
    }
}

fn is_prose(relative: &str) -> bool {
    let (folders, name) = relative.rsplit_once('/').unwrap_or(("", relative));
    let is_build_input = name == "cmakelists.txt"
        || name.starts_with("requirements")
        || is_among("mdx txt", extension(name)) && folders.split('/').any(|folder| is_among(SOURCE_FOLDERS, folder));
    // Deeper down, `docs` is as likely to be a package or a route.
    let is_for_prose = |top: &str| is_among(PROSE_FOLDERS, top) || App::all().any(|app| app.dot_folders.contains(&top));
    let is_aside = folders.split('/').next().is_some_and(is_for_prose) && !folders.contains("worktrees");
    is_aside || is_among(PROSE_NAMES, name) || is_among(PROSE, extension(name)) && !is_build_input
}

fn extension(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// One spelling for a path on any system: `C:\App`, `c:/app` and Git Bash's `/c/app` are the same.
fn normal(path: &str) -> String {
    let path = path.to_lowercase();
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            // macOS reaches its temporary folders by two names.
            "private" if parts.is_empty() => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part.trim_end_matches(':')),
        }
    }
    parts.into_iter().flat_map(|part| ["/", part]).collect()
}
