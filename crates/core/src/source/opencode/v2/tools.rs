//! 2.x's tool calls, those inside an `execute` script included.

use super::{Memory, outcome};
use crate::fact::{StepChange, ToolChange, ToolResult};
use crate::snapshot::ToolStatus;
use crate::source::fields::Fields;
use crate::source::opencode::{Sink, Verdict, common};

impl Memory {
    pub(super) fn tool_event(&mut self, phase: &str, data: Fields, sink: &mut Sink) -> Option<Verdict> {
        let (step, call, metadata) =
            (self.step_id(data.get("assistantMessageID"))?, data.get("id").str()?, data.get("metadata"));
        let key = format!("{step}/{call}");
        if let Some(child) =
            metadata.value["sessionID"].as_str().filter(|_| self.tools.get(&key).is_none_or(|tool| tool == "subagent"))
        {
            sink.tool(None, &step, call, ToolChange::Delegated(child.into()));
        }
        let owner = Some((step.clone(), call.to_owned()));
        if let Some(shell) = metadata.value["shellID"].as_str() {
            let shell = self.shells.entry(shell.into()).or_default();
            shell.owner.clone_from(&owner);
            if phase == "progress" {
                shell.tell_file(sink);
            }
        }
        match phase {
            "input.started" => {
                let name = data.get("name").string()?;
                self.tools.insert(key, name.clone());
                sink.tool(None, &step, call, ToolChange::Named(name));
            }
            "input.delta" | "input.ended" => sink.step(None, &step, StepChange::Output),
            "called" => sink.tool(
                None,
                &step,
                call,
                common::started(self.tools.get(&key).map_or("", String::as_str), data.get("input")),
            ),
            "progress" => sink.step(None, &step, StepChange::Heard),
            "success" | "failed" => {
                self.tools.remove(&key);
                if !self.hooked_scripts.contains(&key) {
                    summarised_inner_calls(&step, call, metadata, sink);
                }
                let mut result = if phase == "success" { success(data) } else { failure(data.get("error")) };
                if phase == "success" && metadata.get("status").is("running") && metadata.value["shellID"].is_string() {
                    sink.tool(None, &step, call, ToolChange::Backgrounded(result));
                    return Some(Verdict::Understood);
                }
                let shell = self.shells.iter().find(|(_, shell)| shell.owner == owner).map(|(id, _)| id.clone());
                let file = shell.and_then(|id| self.shells.remove(&id)?.file);
                result.full_output = file.filter(|_| metadata.get("truncated").is_true());
                sink.tool(None, &step, call, ToolChange::Ended(result));
            }
            _ => return Some(Verdict::Unknown),
        }
        Some(Verdict::Understood)
    }

    /// A call made by a script inside `execute`, as the bridge saw it begin or end.
    pub(in crate::source::opencode) fn inner_call(&mut self, data: Fields, sink: &mut Sink) -> Option<()> {
        let (step, script, tool) =
            (self.step_id(data.get("messageID"))?, data.get("id").str()?, data.get("tool").str()?);
        let (call, started) = (format!("{script}/{}", data.get("ordinal").count()?), data.get("started").millis());
        self.hooked_scripts.insert(format!("{step}/{script}"));
        sink.tool(started, &step, &call, ToolChange::Named(tool.into()));
        sink.tool(started, &step, &call, common::started(tool, data.get("input")));
        let Some(status) = data.get("status").str() else { return Some(()) };
        let result = if status == "error" { failure(data.get("error")) } else { success(data) };
        sink.tool(data.get("ended").millis(), &step, &call, ToolChange::Ended(result));
        Some(())
    }
}

/// Without hooks, a script's metadata still names its calls, though not their times or results.
fn summarised_inner_calls(step: &str, script: &str, metadata: Fields, sink: &mut Sink) {
    for (ordinal, inner) in metadata.get("toolCalls").items().enumerate() {
        let Some(tool) = inner.get("tool").str().map(|name| name.replace('.', "_")) else { continue };
        let call = format!("{script}/{ordinal}");
        let status = match inner.get("status").str() {
            Some("completed") => ToolStatus::Completed,
            Some("error") => ToolStatus::Error,
            _ => ToolStatus::Aborted,
        };
        let started = common::started(&tool, inner.get("input"));
        for change in
            [ToolChange::Named(tool), started, ToolChange::Ended(ToolResult { status, ..ToolResult::default() })]
        {
            sink.tool(None, step, &call, change);
        }
    }
}

pub(super) fn success(holder: Fields) -> ToolResult {
    let metadata = holder.get("metadata");
    // A script that fails "succeeds" with a mark. Where an inner call caused that, the inner call is the error.
    let has_inner_cause = metadata.get("toolCalls").items().any(|inner| inner.get("status").is("error"));
    let status =
        if metadata.get("error").is_true() && !has_inner_cause { ToolStatus::Error } else { ToolStatus::Completed };
    ToolResult {
        status,
        text: holder.get("content").text(),
        exit_code: metadata.value["exit"].as_i64(),
        ..ToolResult::default()
    }
}

fn failure(error: Fields) -> ToolResult {
    let status = if error.get("type").is("aborted") { ToolStatus::Aborted } else { ToolStatus::Error };
    let is_refused = error.get("type").is("permission.rejected");
    ToolResult { status, is_refused, text: outcome(error).message, ..ToolResult::default() }
}
