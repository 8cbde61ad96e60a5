//! Which of a project's source files a run edited after a build.

use std::collections::HashSet;

use crate::command::shell::{self, is_among};
use crate::command::{effect, writes};
use crate::snapshot::{Build, MetricsOutput, ToolCall, ToolStatus};

const PROSE: &str = "adoc docx log markdown md mdx org pdf rst txt";
const PROSE_NAMES: &str = ".gitignore authors changelog copying license notes notice readme todo";
const PROSE_FOLDERS: &str = ".claude .codex .cursor .git .opencode .pi doc docs";
/// A shell also writes logs, reports and screenshots, so there only these count.
const CODE: &str = "astro c cc cjs cmake cpp cs csproj css cxx dart ets ex exs go gradle h hpp java js json5 jsx kt kts lua m \
    mjs mm php py rb rs scala scss svelte swift toml ts tsx vue zig";
/// What goes into a HarmonyOS app, for which no other tool's pass speaks.
const HVIGOR_INPUTS: &str = "c cc cpp ets h hpp json json5 ts";
const TEMPORARY: [&str; 3] = ["/tmp/", "/var/folders/", "/appdata/local/temp/"];

/// Counts the files edited after `last` began, and those of a HarmonyOS app edited after `hvigor` did.
pub fn files_edited_since(snapshot: &MetricsOutput, last: &Build, hvigor: Option<&Build>) -> u64 {
    let calls: Vec<_> = calls(snapshot).collect();
    // Imported calls may share an instant, and then their order tells.
    let moment = |build: &Build| {
        let is_own =
            |(session, call): &(&str, &ToolCall)| *session == build.session_id && call.call_id == build.call_id;
        (build.at, calls.iter().rposition(is_own).unwrap_or(usize::MAX))
    };
    let (last_began, hvigor_began) = (moment(last), moment(hvigor.unwrap_or(last)));
    let project = Project::of(snapshot, hvigor.into_iter().chain([last]));
    let (mut files, mut unnamed) = (HashSet::new(), 0);
    for (place, (_, call)) in calls.iter().enumerate() {
        let began = (call.start_time, place);
        if call.status != ToolStatus::Completed || began <= last_began.min(hvigor_began) {
            continue;
        }
        let named = effect::edited_files(call);
        // Where no text is kept, an edit may be of any file.
        unnamed += u64::from(began > last_began && named.as_ref().is_some_and(Vec::is_empty));
        let paths: Vec<String> = match named {
            Some(named) => named.into_iter().map(|file| project.resolve(file)).collect(),
            None => {
                let written = writes::of(call).into_iter().map(|file| project.resolve(&file));
                written.filter(|path| is_among(CODE, extension(path))).collect()
            }
        };
        let is_later =
            |path: &str| began > if is_among(HVIGOR_INPUTS, extension(path)) { hvigor_began } else { last_began };
        files.extend(paths.into_iter().filter(|path| is_later(path) && project.has_source(path)));
    }
    files.len() as u64 + unnamed
}

pub fn has_written_arkts(snapshot: &MetricsOutput) -> bool {
    calls(snapshot).filter_map(|(_, call)| effect::edited_files(call)).flatten().any(|file| extension(file) == "ets")
}

fn calls(snapshot: &MetricsOutput) -> impl Iterator<Item = (&str, &ToolCall)> {
    let steps = snapshot.all_steps().filter(|(_, step)| !step.reverted);
    steps.flat_map(|(session, step)| step.tools.iter().map(move |call| (session, call)))
}

struct Project {
    /// Empty where it is not known.
    directory: String,
    /// The session's directory, and those in which it built: a port often stands beside its original.
    folders: Vec<String>,
}

impl Project {
    fn of<'a>(snapshot: &MetricsOutput, builds: impl Iterator<Item = &'a Build>) -> Self {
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
        let within = self.folders.iter().filter_map(|folder| path.strip_prefix(folder)).min_by_key(|rest| rest.len());
        within.is_some_and(|relative| !is_prose(relative))
    }
}

fn is_prose(relative: &str) -> bool {
    let (folders, name) = relative.rsplit_once('/').unwrap_or(("", relative));
    let is_build_input = name == "cmakelists.txt" || name.starts_with("requirements");
    // Deeper down, `docs` is as likely to be a package or a route.
    let is_aside =
        folders.split('/').next().is_some_and(|top| is_among(PROSE_FOLDERS, top)) && !folders.contains("worktrees");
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
