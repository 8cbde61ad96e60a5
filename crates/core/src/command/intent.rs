//! What a tool call sets out to do, read once from its name and command, and the build that it turns out to be.

use serde::{Deserialize, Serialize};

use super::agents::Launch;
use super::build::{self, BuildCommand, Evidence};
use super::{droid2hmos, shell};
use crate::fact::{BuildOutput, ToolResult};
use crate::snapshot::{Build, BuildResult, Millis, ToolCall, ToolStatus};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Intent {
    #[serde(skip_serializing_if = "Option::is_none")]
    build: Option<Box<BuildCommand>>,
    /// A script, which is a build if it prints a build tool's lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    script: Option<Box<BuildCommand>>,
    /// The command line, where it may turn out to be a build.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// It runs some program that does more than show files.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    acts: bool,
    /// The host ended it for taking too long.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    timed_out: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub droid2hmos: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Launch>,
}

impl Intent {
    /// `agent_tools` are the tools that run another agent; `None` when no other agent is followed.
    pub fn of(tool: &str, command_line: Option<&str>, agent_tools: Option<&[String]>) -> Self {
        let commands = command_line.map(shell::commands).unwrap_or_default();
        let acts = build::may_build(&commands);
        let build = build::recognise(tool, &commands).map(Box::new);
        Self {
            command: command_line.filter(|_| acts || build.is_some()).map(str::to_owned),
            build,
            script: build::recognise_script(&commands).map(Box::new),
            acts,
            timed_out: false,
            droid2hmos: droid2hmos::is_called(tool, &commands),
            agent: agent_tools.and_then(|tools| Launch::of_call(tool, &commands, tools)),
        }
    }

    /// Whether it runs a build tool, a script, droid2hmos or another agent.
    pub fn is_recognised(&self) -> bool {
        self.build.is_some() || self.script.is_some() || self.droid2hmos || self.agent.is_some()
    }

    /// Project scripts run build tools without saying so, so only the output can tell.
    pub fn may_build(&self) -> bool {
        self.acts || self.build.is_some()
    }

    /// Reads a result for `judge`, and notes what only this command's own words could find in it.
    pub fn read_result(&mut self, result: &ToolResult) -> BuildOutput {
        self.build.iter_mut().chain(&mut self.script).for_each(|command| command.hear(&result.text));
        self.timed_out =
            self.build.is_some() && result.status == ToolStatus::Error && result.text.contains("timed out");
        let is_worth_reading = self.build.is_some() || build::may_show_a_tool(&result.text);
        if is_worth_reading { build::read(&result.text) } else { BuildOutput::default() }
    }

    /// The build that a call was, if any, once its command has ended at `finished`.
    pub fn judge(&self, call: &ToolCall, finished: Millis, output: &BuildOutput) -> Option<Build> {
        // Some hosts call a non-zero exit an error. Without any sign that it ran, the call was denied or malformed.
        let has_run =
            call.status == ToolStatus::Completed || call.exit_code.is_some() || self.timed_out || output.shows_a_tool();
        // A script that runs commands may print their output without their exit codes.
        let is_over = call.tool == "exec" && call.status == ToolStatus::Completed && call.exit_code.is_none();
        let duration = (finished - call.start_time).max(0);
        let evidence = Evidence { output, exit_code: call.exit_code, duration, is_over };
        let build = build::judge(self.build.as_deref(), self.script.as_deref(), &evidence).filter(|_| has_run)?;
        Some(self.of_call(call, build))
    }

    /// The build that a call has left running in the background, which has no verdict until it ends.
    pub fn unfinished_build(&self, call: &ToolCall) -> Option<Build> {
        let tool = self.build.as_ref()?.tool.clone();
        Some(self.of_call(call, Build { tool, result: BuildResult::Unknown, ..Build::default() }))
    }

    fn of_call(&self, call: &ToolCall, build: Build) -> Build {
        let command = self.command.clone().unwrap_or_else(|| call.tool.clone());
        Build { command, call_id: call.call_id.clone(), at: call.start_time, ..build }
    }
}
