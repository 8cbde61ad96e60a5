//! Codex's tool calls. A command may outlive its call and end in a later one, or run inside a script of the `exec` tool.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::output::{Output, command_line, commands_in_script, id_in, polled_by, process_key};
use crate::snapshot::Millis;
use crate::source::fields::Fields;
use crate::source::transcript::narrator::{Call, Narrator, completed};
use crate::source::transcript::record;

const SCRIPT_TOOL: &str = "exec";
const COMMAND_TOOL: &str = "exec_command";

#[derive(Default)]
pub struct Calls {
    /// This version writes an item for each command that ends.
    pub reports_commands: bool,
    open: IndexMap<String, Open>,
    running: Vec<Running>,
    /// The ids of calls and processes whose commands are already in the ledger. A later report on one is ignored.
    told: HashSet<String>,
}

/// A call that awaits its result.
#[derive(Default)]
struct Open {
    /// A script's call, start time and input. They are held until it is known which commands the script ran.
    script: Option<(Call, Millis, Value)>,
    command: Option<String>,
    polled: Option<String>,
    spawns_agent: bool,
    ended: Vec<Ended>,
}

/// A command that outlived its call.
struct Running {
    call: Call,
    call_id: String,
    command: String,
    key: Option<String>,
    printed: String,
}

/// A command, as Codex reports it when it ends.
struct Ended {
    id: String,
    command: String,
    span: (Millis, Millis),
    printed: String,
    exit_code: Option<i64>,
}

impl Calls {
    pub fn call(&mut self, kind: &str, item: Fields, narrator: &mut Narrator) {
        let raw = item.get("arguments").or(item.get("input")).or(item.get("action")).value;
        let input: Value = raw.as_str().and_then(|json| record::parse(json.as_bytes())).unwrap_or_else(|| raw.clone());
        let name = item.get("name").str().unwrap_or(kind.trim_end_matches("_call"));
        let given_id = item.get("call_id").or(item.get("id")).string();
        let id = given_id.clone().unwrap_or_else(|| format!("call-{}", narrator.next_part()));
        let Some(call) = narrator.name_call(&id, name, &input) else { return };
        let mut open = Open { polled: polled_by(&input), spawns_agent: name == "spawn_agent", ..Open::default() };
        if name == SCRIPT_TOOL && input.is_string() {
            open.script = Some((call, narrator.now(), input));
        } else {
            open.command = command_line(&input["cmd"]).or_else(|| command_line(&input["command"]));
            narrator.start_call(&call, narrator.now(), input, open.command.clone());
        }
        // The provider runs these itself, and no result follows.
        if given_id.is_none() || matches!(kind, "web_search_call" | "image_generation_call") {
            narrator.result(&id, completed(String::new(), None));
        } else {
            self.open.insert(id, open);
        }
    }

    pub fn result(&mut self, item: Fields, narrator: &mut Narrator) {
        let Some(id) = item.get("call_id").or(item.get("id")).str() else { return };
        let (text, mut output) = (item.get("output").text(), Output::of(item.get("output")));
        let text = if text.is_empty() { output.printed.clone() } else { text };
        let mut open = self.open.shift_remove(id).unwrap_or_default();
        let is_script = open.script.is_some();
        // If a script runs several commands, the exit code that it printed could belong to any of them.
        let is_ambiguous = open.spelled_out().len() > 1;
        open.start_script(narrator);
        self.told.insert(id.into());
        // Older versions have no item for a subagent, and name it in the call's result instead.
        let spawned = open.spawns_agent.then(|| record::parse(text.as_bytes())).flatten().unwrap_or_default();
        if let Some(child) = spawned["agent_id"].as_str() {
            narrator.delegate(id, child);
        }
        if let Some(key) = &open.polled {
            self.read_poll(key, &output, narrator);
        }
        output.exit_code = output.exit_code.filter(|_| !is_ambiguous);
        let Some(command) = open.command else {
            return narrator.result(id, completed(text, output.exit_code.filter(|_| !is_script)));
        };
        let is_unfinished =
            output.goes_on.is_some() || is_script && self.reports_commands && output.exit_code.is_none();
        if open.ended.is_empty() && !is_unfinished && text.ends_with(&output.printed) {
            return narrator.result(id, completed(text, output.exit_code));
        }
        // What the model saw may differ from the command's full output, so the call and the command end separately.
        let Some(call) = narrator.early_return(id, text) else { return };
        match open.ended.pop() {
            Some(ended) => ended.end(&call, output.printed, narrator),
            None if is_unfinished => {
                self.running.push(Running {
                    call,
                    call_id: id.into(),
                    command,
                    key: output.goes_on,
                    printed: output.printed,
                });
            }
            None => narrator.end_command(&call, narrator.now(), output.printed, output.exit_code),
        }
    }

    /// Reads Codex's report that a command ended. It has the full output, even if the model saw only part of it.
    pub fn command_ended(&mut self, report: Fields, started: Option<Millis>, narrator: &mut Narrator) -> Option<()> {
        if report.get("source").is("user_shell") || report.get("source").is("unified_exec_interaction") {
            return Some(());
        }
        let ended = Ended {
            id: report.get("call_id").or(report.get("id")).string()?,
            command: command_line(report.get("command").value).unwrap_or_default(),
            span: (started.unwrap_or(narrator.now()).min(narrator.now()), narrator.now()),
            printed: report.get("aggregated_output").or(report.get("stdout")).string().unwrap_or_default(),
            exit_code: report.get("exit_code").integer().filter(|_| !report.get("status").is("declined")),
        };
        let key = id_in(report.get("process_id").value).map(|id| process_key(&id));
        let by_name = |running: &Running| running.call_id == ended.id || key.is_some() && running.key == key;
        let is_expected = self.open.values().any(|open| open.spelled_out().contains(&ended.command));
        let by_command = |running: &Running| !is_expected && running.command == ended.command;
        if let Some(open) = self.open.get_mut(&ended.id) {
            open.ended = vec![ended];
        } else if let Some(index) =
            self.running.iter().position(by_name).or_else(|| self.running.iter().position(by_command))
        {
            let Running { call, printed, .. } = self.running.remove(index);
            ended.end(&call, printed, narrator);
        } else if self.told.contains(&ended.id) || key.is_some_and(|key| self.told.remove(&key)) {
        } else if let Some(open) = self.open.values_mut().rfind(|open| open.script.is_some()) {
            open.ended.push(ended);
        } else {
            ended.tell(narrator);
        }
        Some(())
    }

    /// Emits the commands of scripts that have no result when the turn ends.
    pub fn end_turn(&mut self, narrator: &mut Narrator) {
        for open in self.open.values_mut().filter(|open| open.script.is_some()) {
            open.ended.drain(..).for_each(|ended| ended.tell(narrator));
            open.start_script(narrator);
        }
    }

    fn read_poll(&mut self, key: &str, output: &Output, narrator: &mut Narrator) {
        let Some(index) = self.running.iter().rposition(|running| running.key.as_deref() == Some(key)) else { return };
        let running = &mut self.running[index];
        running.printed.push_str(&output.printed);
        // A script that has finished may have left its command running.
        let has_script_ended = output.goes_on.is_none() && !key.starts_with("process") && !self.reports_commands;
        if output.exit_code.is_some() || has_script_ended {
            let Running { call, printed, .. } = self.running.remove(index);
            narrator.end_command(&call, narrator.now(), printed, output.exit_code);
            self.told.insert(key.into());
        } else if output.goes_on.is_some() {
            running.key.clone_from(&output.goes_on);
        }
    }
}

impl Open {
    fn spelled_out(&self) -> Vec<String> {
        self.script.as_ref().and_then(|(_, _, input)| input.as_str()).map(commands_in_script).unwrap_or_default()
    }

    /// A script that ran one command counts as that command. Where it ran several, each is a call of its own.
    fn start_script(&mut self, narrator: &mut Narrator) {
        let spelled_out = self.spelled_out();
        let Some((call, at, input)) = self.script.take() else { return };
        self.command = match &self.ended[..] {
            [] => Some(spelled_out.join("\n")).filter(|commands| !commands.is_empty()),
            [only] if spelled_out.len() <= 1 => Some(only.command.clone()),
            _ => None,
        };
        // Readers look for a call's command among the members of its input.
        let input = match &self.command {
            Some(command) => json!({ "cmd": command, "script": input }),
            None => input,
        };
        narrator.start_call(&call, at, input, self.command.clone());
        if self.command.is_none() {
            self.ended.drain(..).for_each(|ended| ended.tell(narrator));
        }
    }
}

impl Ended {
    /// Some versions report no output, in which case the text that the model saw is used.
    fn end(self, call: &Call, seen: String, narrator: &mut Narrator) {
        let printed = if self.printed.is_empty() { seen } else { self.printed };
        narrator.end_command(call, narrator.now(), printed, self.exit_code);
    }

    fn tell(self, narrator: &mut Narrator) {
        narrator.inner_command(
            &self.id,
            COMMAND_TOOL,
            self.span,
            self.command,
            completed(self.printed, self.exit_code),
        );
    }
}
