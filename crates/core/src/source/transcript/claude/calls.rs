//! Claude Code's tool calls: their results in whichever order they are written, and commands in the background.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::fact::ToolResult;
use crate::snapshot::Millis;
use crate::source::fields::Fields;
use crate::source::transcript::narrator::{Call, Narrator, between, tool_result};

/// Tools whose result ends the turn, with no reply to follow.
const FINAL_TOOLS: &[&str] = &["StructuredOutput"];
/// How the error of a call that was not allowed begins. Only later releases also note the decision.
const REFUSALS: [&str; 4] = [
    "Claude requested permissions to ",
    "Permission to use ",
    "Permission for this tool use was denied",
    "The user doesn't want to proceed with this tool use",
];

#[derive(Default)]
pub struct Calls {
    /// The tool of each call that awaits a result, and the task that its input names.
    tools: HashMap<String, (String, Option<String>)>,
    /// Results that were written before their calls.
    early: HashMap<String, Returned>,
    /// Commands that went to the background, by task id, with what they have printed.
    tasks: HashMap<String, (Call, String)>,
    /// The latest call under each id, until its result is cleared.
    in_context: HashMap<String, Call>,
}

struct Returned {
    text: String,
    is_error: bool,
    is_rejected: bool,
    subagent: Option<String>,
    task: Option<String>,
    /// The command was interrupted, or Claude Code treated a non-zero exit code as success. Either way the code is
    /// unknown.
    hides_exit_code: bool,
}

impl Calls {
    pub fn forget_early_results(&mut self) {
        self.early.clear();
    }

    pub fn call(&mut self, block: Fields, narrator: &mut Narrator) -> Option<()> {
        let (id, name, input) = (block.get("id").str()?, block.get("name").str()?, block.get("input"));
        let command = input.get("command").string().filter(|_| is_shell(name));
        if let Some(call) = narrator.call(id, name, input.value.clone(), command) {
            self.in_context.insert(id.into(), call);
            self.tools.insert(id.into(), (name.into(), input.get("task_id").or(input.get("bash_id")).string()));
            if let Some(returned) = self.early.remove(id) {
                self.end_call(id, returned, narrator);
            }
        }
        Some(())
    }

    pub fn result(&mut self, block: Fields, line: Fields, narrator: &mut Narrator) -> Option<()> {
        // Subagents' lines lack the details.
        let (id, details) = (block.get("tool_use_id").str()?, line.get("toolUseResult"));
        let returned = Returned {
            text: block.get("content").text(),
            is_error: block.get("is_error").is_true(),
            is_rejected: line.value["permissionDecision"]["decision"] == "reject",
            // The result's own usage describes only the subagent's last request, so only the link is taken.
            subagent: details.get("agentId").string(),
            task: details.get("backgroundTaskId").string(),
            hides_exit_code: details.get("interrupted").is_true()
                || details.get("returnCodeInterpretation").present().is_some(),
        };
        if narrator.is_awaited(id) {
            self.end_call(id, returned, narrator);
        } else {
            self.early.insert(id.into(), returned);
        }
        Some(())
    }

    /// Reads the ids of the calls whose results Claude Code has cleared from the context.
    pub fn clear(&mut self, ids: Fields, narrator: &mut Narrator) {
        for call in ids.items().filter_map(|id| self.in_context.remove(id.str()?)) {
            narrator.prune(&call);
        }
    }

    /// Reads the notices of ended tasks in `text`.
    pub fn notice(&mut self, text: &str, at: Millis, narrator: &mut Narrator) {
        static CODE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"exit code:? (-?\d+)\)?\.?\s*$").expect("a valid pattern"));
        for notice in text.split("<task-notification>").skip(1) {
            let Some((task, status)) = tagged(notice, "task-id").zip(tagged(notice, "status")) else { continue };
            let stated = tagged(notice, "summary").and_then(|summary| CODE.captures(summary)?[1].parse().ok());
            self.end_task(task, status, stated, at, narrator);
        }
    }

    fn end_call(&mut self, id: &str, returned: Returned, narrator: &mut Narrator) {
        static MOVED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^Command [^\n]*?background[^\n]*?ID: ([\w-]+)").expect("a valid pattern"));
        let Returned { text, is_error, is_rejected, subagent, task, hides_exit_code } = returned;
        let (tool, polled) = self.tools.get(id).cloned().unwrap_or_default();
        if let Some(agent) = subagent {
            narrator.delegate(id, &subagent_id(&agent));
        }
        let task = task.or_else(|| Some(MOVED.captures(&text)?[1].into())).filter(|_| is_shell(&tool) && !is_error);
        if let Some(task) = task {
            self.tasks.extend(narrator.early_return(id, text).map(|call| (task, (call, String::new()))));
        } else {
            if let Some(task) = polled.filter(|_| matches!(&*tool, "TaskOutput" | "BashOutput")) {
                self.read_poll(&task, &text, narrator);
            }
            let stated = text.trim_start_matches("Error: ").strip_prefix("Exit code ");
            let exit_code = if is_error {
                stated.and_then(|rest| rest.lines().next()?.trim().parse().ok())
            } else {
                (is_shell(&tool) && !hides_exit_code).then_some(0)
            };
            let is_refused = is_error && (is_rejected || REFUSALS.iter().any(|start| text.starts_with(start)));
            narrator.result(id, ToolResult { is_refused, ..tool_result(is_error, text, exit_code) });
        }
        if !narrator.is_awaited(id) {
            self.tools.remove(id);
        }
        narrator.session.owes_reply &= is_error || !FINAL_TOOLS.contains(&&*tool);
    }

    /// Reads the result of polling a background task, which has its output and may say that it has ended.
    fn read_poll(&mut self, task: &str, text: &str, narrator: &mut Narrator) {
        let Some((_, output)) = self.tasks.get_mut(task) else { return };
        if let Some(whole) = tagged(text, "output") {
            *output = whole.into();
        }
        output.extend(["stdout", "stderr"].into_iter().filter_map(|stream| tagged(text, stream)));
        let stated = tagged(text, "exit_code").and_then(|code| code.parse().ok());
        self.end_task(task, tagged(text, "status").unwrap_or(""), stated, narrator.now(), narrator);
    }

    fn end_task(&mut self, task: &str, status: &str, stated: Option<i64>, at: Millis, narrator: &mut Narrator) {
        let exit_code = match status {
            "completed" => stated.or(Some(0)),
            "failed" | "killed" | "stopped" => stated,
            _ => return,
        };
        if let Some((call, output)) = self.tasks.remove(task) {
            narrator.end_command(&call, at, output, exit_code);
        }
    }
}

pub fn subagent_id(agent: &str) -> String {
    format!("agent-{agent}")
}

pub fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    between(text, &format!("<{tag}>"), &format!("</{tag}>"))
}

fn is_shell(tool: &str) -> bool {
    matches!(tool, "Bash" | "PowerShell")
}
