//! What a user can do about a finding. All advice, for one run or many, comes from this choice.

use serde::{Deserialize, Serialize};

use super::Host;
use crate::why::finding::{BreakReason, Cause, Filler, Finding, OutputPurpose, Subject, is_shell};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Remedy {
    KeepModel,
    KeepAgent,
    SettleTools,
    KeepInstructions,
    AvoidMidnight,
    /// The same for a host that has no later generation to move to.
    StartAfterMidnight,
    StopPruning,
    StopSnipping,
    StopRewriting,
    AllowBeforehand,
    AnswerSooner,
    CompactBeforePause,
    FewerJobs,
    RunInBackground,
    UseCachingProvider,
    ReuseResults,
    ReadLess,
    SearchNarrowly,
    CapOutput,
    OutputToFile,
    TeachFix,
    RereadAfterFailure,
    DenyTools,
}

impl Remedy {
    /// `None` when the cause is unknown, or is nothing that a user of `host` can change.
    pub fn of(finding: &Finding, host: Host) -> Option<Self> {
        Some(match &finding.subject {
            Subject::CacheBreak(BreakReason::Idle { filler, .. }) => match filler {
                Filler::Approval => Self::AllowBeforehand,
                Filler::Answer | Filler::PossibleApproval(_) => Self::AnswerSooner,
                Filler::Person => Self::CompactBeforePause,
                Filler::Retries => Self::FewerJobs,
                Filler::Tool(call) if is_shell(&call.tool) => Self::RunInBackground,
                _ => return None,
            },
            Subject::CacheBreak(BreakReason::SystemPrompt { added, .. })
                if host.is_first_generation() && added.iter().any(|line| line.contains("Today's date")) =>
            {
                if host == Host::Opencode1 { Self::AvoidMidnight } else { Self::StartAfterMidnight }
            }
            Subject::CacheBreak(BreakReason::Revert | BreakReason::Shrunk { .. }) => return None,
            Subject::NoCache { cause: None, .. } => Self::UseCachingProvider,
            Subject::CacheBreak(_) | Subject::NoCache { .. } => match finding.cause()? {
                Cause::Model => Self::KeepModel,
                Cause::Agent => Self::KeepAgent,
                // Other agents change these by themselves.
                Cause::Tools if host.is_opencode() => Self::SettleTools,
                Cause::SystemPrompt if host.is_opencode() => Self::KeepInstructions,
                Cause::History if host.is_opencode() => Self::StopRewriting,
                Cause::Pruning if host.app().is_some_and(|app| app.snips) => Self::StopSnipping,
                Cause::Pruning if host.is_first_generation() => Self::StopPruning,
                _ => return None,
            },
            Subject::Repeat { .. } => Self::ReuseResults,
            Subject::LargeOutput { purpose, .. } => match purpose {
                OutputPurpose::Reading => Self::ReadLess,
                OutputPurpose::Searching => Self::SearchNarrowly,
                // The host's cap skips every tool that cuts its own output.
                OutputPurpose::Running if host.app().is_some_and(|app| app.caps_output) => Self::CapOutput,
                OutputPurpose::Running => Self::OutputToFile,
                OutputPurpose::Other => return None,
            },
            Subject::StalledBuild { .. } => Self::TeachFix,
            Subject::StalledEdit { .. } => Self::RereadAfterFailure,
            Subject::UnusedTools { .. } => Self::DenyTools,
        })
    }

    /// The share of a finding's cost that this is sure to save; `None` if no saving can be promised at all.
    pub(super) fn sure_share(self) -> Option<f64> {
        match self {
            // With less output an agent asks again, and without pruning it carries more. Either may cost more.
            Self::ReadLess
            | Self::SearchNarrowly
            | Self::CapOutput
            | Self::OutputToFile
            | Self::StopPruning
            | Self::StopSnipping
            | Self::StopRewriting
            | Self::DenyTools => None,
            Self::SettleTools
            | Self::KeepInstructions
            | Self::AvoidMidnight
            | Self::StartAfterMidnight
            | Self::AllowBeforehand => Some(1.0),
            // These change what the agent does, or depend on its obeying.
            _ => Some(0.0),
        }
    }
}
