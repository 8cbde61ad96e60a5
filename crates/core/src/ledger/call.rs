//! One tool call: its input, its result, and what the two reveal.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::disk_read::CodeChange;
use super::{Context, DiskRead, ExternalCall, Ledger, clip, is_default};
use crate::command::droid2hmos;
use crate::command::effect::{self, Effect};
use crate::command::intent::Intent;
use crate::fact::{BuildOutput, Detail, Purpose, ToolChange, ToolResult};
use crate::snapshot::{Build, Droid2HmosCall, Millis, Todo, ToolCall, ToolStatus};

/// What going on needs to know of a call beyond its public record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CallTrace {
    #[serde(skip_serializing_if = "is_default")]
    stage: Stage,
    #[serde(skip_serializing_if = "is_default")]
    intent: Intent,
    /// Where the agent that it starts works.
    #[serde(skip_serializing_if = "is_default")]
    directory: Option<String>,
    /// The to-do list that it will set if it succeeds.
    #[serde(skip_serializing_if = "is_default")]
    todos: Option<Vec<Todo>>,
    #[serde(skip_serializing_if = "is_default")]
    in_background: bool,
    /// It may change files, and has not ended.
    #[serde(skip_serializing_if = "is_default")]
    is_writing: bool,
    /// When its command ended, where that was after the call returned.
    #[serde(skip_serializing_if = "is_default")]
    pub finished: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<Box<Build>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub droid2hmos: Option<Box<Droid2HmosCall>>,
    #[serde(skip_serializing_if = "is_default")]
    pub droid2hmos_failed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Stage {
    /// The model is still writing the call.
    Named,
    Started,
    #[default]
    Ended,
}

impl CallTrace {
    pub fn is_started(&self) -> bool {
        self.stage != Stage::Named
    }

    /// Ends a call whose step ended first. The call's own end may still come, and wins.
    pub(super) fn cut_short(&self, call: &mut ToolCall, at: Millis) {
        call.status = ToolStatus::Aborted;
        call.duration = if self.is_started() { (at - call.start_time).max(0) } else { 0 };
    }

    pub(super) fn resume(&self, call: &mut ToolCall) {
        if self.stage != Stage::Ended {
            call.status = ToolStatus::Running;
        }
    }
}

/// Whether `change` comes after its call is over, and so is no sign of work.
pub(super) fn is_afterthought(change: &ToolChange) -> bool {
    matches!(change, ToolChange::BackgroundEnded(_) | ToolChange::BuildLogRead(_) | ToolChange::Pruned)
}

/// A call's place in its session: the index of its step, and its own.
#[derive(Clone, Copy)]
struct Place(usize, usize);

impl Ledger {
    pub(super) fn change_call(&mut self, context: Context, step: usize, id: &str, change: ToolChange) {
        let record = &mut self.session(context.session).steps[step];
        let index = match record.step.tools.iter().rposition(|call| call.call_id == id) {
            Some(index) => index,
            None if is_afterthought(&change) => return,
            None => {
                let status = if record.is_running() { ToolStatus::Running } else { ToolStatus::Aborted };
                let (step, trace) = record.parts();
                if step.tools.is_empty() {
                    // Most steps make one call, and a long session has many steps.
                    step.tools.reserve_exact(1);
                    trace.calls.reserve_exact(1);
                }
                let tool = "unknown".into();
                step.tools.push(ToolCall {
                    call_id: id.into(),
                    tool,
                    status,
                    start_time: context.at,
                    ..ToolCall::default()
                });
                trace.calls.push(CallTrace { stage: Stage::Named, ..CallTrace::default() });
                step.tools.len() - 1
            }
        };
        let place = Place(step, index);
        let CallTrace { stage, in_background, .. } = record.trace.calls[index];
        match change {
            ToolChange::Named(name) if record.step.tools[index].tool == "unknown" => {
                record.parts().0.tools[index].tool = name;
                record.mark_output(context.at);
            }
            ToolChange::Started { input, purpose, directory } if stage == Stage::Named => {
                // Writing the call's input is output too.
                record.mark_output(context.at);
                self.start_call(context, place, input, purpose, directory);
            }
            ToolChange::Delegated(child) if child != context.session => {
                record.parts().0.tools[index].subagent_id = Some(child.clone());
                if !self.sessions.contains_key(&child) {
                    self.session(&child).parent = Some(context.session.into());
                }
            }
            ToolChange::Ended(result) if stage != Stage::Ended => {
                self.end_call(context, place, &result);
                self.read_result(context, place, result);
            }
            ToolChange::Backgrounded(result) if stage != Stage::Ended => {
                self.end_call(context, place, &result);
                let (call, trace) = self.call(context, place);
                let build = trace.intent.unfinished_build(call);
                trace.build = build.map(|build| Box::new(Build { session_id: context.session.into(), ..build }));
                trace.in_background = true;
            }
            ToolChange::BackgroundEnded(result) if in_background => {
                let (call, trace) = self.call(context, place);
                call.exit_code = result.exit_code;
                (trace.in_background, trace.finished) = (false, Some(context.at));
                self.read_result(context, place, result);
            }
            ToolChange::BuildLogRead(output) => self.judge_build(context, place, &output),
            ToolChange::Pruned if record.step.tools[index].pruned_at.is_none() => {
                record.parts().0.tools[index].pruned_at = Some(context.at);
                self.note_pruning(context);
            }
            _ => {}
        }
    }

    fn call(&mut self, context: Context, Place(step, call): Place) -> (&mut ToolCall, &mut CallTrace) {
        let (step, trace) = self.session(context.session).steps[step].parts();
        (&mut step.tools[call], &mut trace.calls[call])
    }

    fn start_call(
        &mut self,
        context: Context,
        place: Place,
        mut input: Value,
        purpose: Purpose,
        directory: Option<String>,
    ) {
        let command = if let Purpose::Shell(command) = &purpose { Some(command.as_str()) } else { None };
        let tool = self.call(context, place).0.tool.clone();
        let mut intent = Intent::of(&tool, command, self.settings.external_tools.as_deref());
        intent.command = intent.command.and_then(|command| self.keep(&command));
        let (digest, bytes) = self.originals.measure_json(&input);
        if self.settings.detail == Detail::Figures {
            input = Value::Null;
        }
        clip::value(&mut input);
        let is_writing = match &purpose {
            Purpose::Shell(command) => effect::of_command_line(command) != Effect::Looks,
            Purpose::Write(_) | Purpose::Other => true,
            Purpose::Read(_) | Purpose::Plan(_) | Purpose::Look => false,
        };
        if is_writing {
            self.code_change = CodeChange::Written;
        }
        let mut todos = None;
        match purpose {
            Purpose::Read(path) => self.note_read(&path),
            Purpose::Write(paths) => paths.iter().for_each(|path| self.touched.note_written(path)),
            Purpose::Plan(list) if context.session == self.root => todos = Some(self.keep_todos(list)),
            _ => {}
        }
        let directory = directory.filter(|_| intent.agent.is_some()).and_then(|directory| self.keep(&directory));
        let (call, trace) = self.call(context, place);
        trace.directory = directory;
        (call.input, call.start_time) = (input, context.at);
        (call.input_digest, call.input_bytes) = (Some(digest), Some(bytes));
        (trace.stage, trace.intent, trace.todos, trace.is_writing) = (Stage::Started, intent, todos, is_writing);
        if let Some(call) = self.external_call(context, place) {
            self.disk_reads.push(DiskRead::WatchAgent(call));
        }
    }

    fn end_call(&mut self, context: Context, place: Place, result: &ToolResult) {
        let text = self.keep(&result.text).unwrap_or_default();
        let (digest, bytes) = self.originals.measure_text(&result.text);
        let bytes = bytes + result.cut_bytes;
        let (call, trace) = self.call(context, place);
        call.status = result.status;
        call.duration = (context.at - call.start_time).max(0);
        (call.exit_code, call.refused) = (result.exit_code, result.is_refused);
        (call.result_digest, call.result_bytes) = (Some(digest), Some(bytes));
        if result.status == ToolStatus::Error {
            call.error = Some(text);
        } else {
            (call.output_preview, call.output_bytes) = (text, bytes);
        }
        trace.stage = Stage::Ended;
        let id = call.call_id.clone();
        if let Some(todos) = trace.todos.take().filter(|_| result.status == ToolStatus::Completed) {
            self.plan.write(context.at, todos);
        }
        self.leave_unanswered(context.session, Some(&id), context.at);
    }

    /// Draws what the whole result tells, since only a preview of it is kept.
    fn read_result(&mut self, context: Context, place: Place, result: ToolResult) {
        if std::mem::take(&mut self.call(context, place).1.is_writing) {
            self.code_change = CodeChange::Written;
        }
        let keeps_text = self.settings.detail > Detail::Figures;
        let step = self.session(context.session).steps[place.0].step.id.clone();
        let (call, trace) = self.call(context, place);
        if trace.intent.droid2hmos {
            let mut report = droid2hmos::read(&result.text);
            trace.droid2hmos_failed = droid2hmos::has_failed(&report, &result);
            report.summary = report.summary.filter(|_| keeps_text).map(|summary| clip::text(&summary));
            report.evidence.retain(|_| keeps_text);
            let (session_id, call_id, at) = (context.session.into(), call.call_id.clone(), call.start_time);
            let duration = (context.at - at).max(0);
            trace.droid2hmos = Some(Box::new(Droid2HmosCall { session_id, call_id, at, duration, ..report }));
        }
        let (call, may_build) = (call.call_id.clone(), trace.intent.may_build());
        if may_build {
            let output = trace.intent.read_result(&result);
            self.judge_build(context, place, &output);
        }
        if let Some(path) = result.full_output.filter(|_| may_build) {
            self.disk_reads.push(DiskRead::ReadBuildLog { session: context.session.into(), step, call, path });
        }
        if let Some(call) = self.external_call(context, place) {
            self.disk_reads.push(DiskRead::AttributeAgent { call, ended: context.at, output: result.text });
        }
    }

    fn judge_build(&mut self, context: Context, place: Place, output: &BuildOutput) {
        let keeps_text = self.settings.detail > Detail::Figures;
        let (call, trace) = self.call(context, place);
        if let Some(mut build) = trace.intent.judge(call, trace.finished.unwrap_or(call.end_time()), output) {
            if !keeps_text {
                build.remove_error_text();
            }
            trace.build = Some(Box::new(Build { session_id: context.session.into(), ..build }));
            self.disk_reads.push(DiskRead::Scan);
        }
    }

    fn external_call(&mut self, context: Context, place: Place) -> Option<ExternalCall> {
        let record = &self.sessions.get(context.session)?.steps[place.0];
        let (call, launch) = (&record.step.tools[place.1], record.trace.calls[place.1].intent.agent.clone()?);
        let run_id = format!("{}/{}", record.step.id, call.call_id);
        let workdir = record.trace.calls[place.1].directory.clone();
        Some(ExternalCall { run_id, call_id: call.call_id.clone(), started: call.start_time, launch, workdir })
    }
}
