//! What a tool call sets out to do, read once from its name and command.

use serde::{Deserialize, Serialize};

use super::agents::Launch;
use super::build::{self, BuildCommand};
use super::{droid2hmos, shell};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Intent {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<BuildCommand>,
    /// The command line, where it may turn out to be a build.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// It runs some program that does more than show files.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub acts: bool,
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
        Self {
            build: build::recognise(tool, &commands),
            command: command_line.filter(|_| acts).map(str::to_owned),
            acts,
            droid2hmos: droid2hmos::is_called(tool, &commands),
            agent: agent_tools.and_then(|tools| Launch::of_call(tool, &commands, tools)),
        }
    }

    /// Project scripts run hvigor without saying so, so only the output can tell.
    pub fn may_be_hvigor(&self) -> bool {
        self.acts || self.build.is_some()
    }
}
