//! Writes a run step by step, on a model with a perfect cache and four bytes to a token.

use std::sync::Arc;

use metrics_core::hash;
use metrics_core::price::Prices;
use metrics_core::snapshot::{
    Build, BuildError, BuildResult, MetricsOutput, OfferedTool, Rates, Request, Round, Setup, Step, StepKind,
    SystemPrompt, Tokens, ToolCall, ToolStatus, Usage,
};
use metrics_core::why::{Explanation, Finding, explain};
use serde_json::{Value, json};

pub const PREFIX: u64 = 5000;
pub const OUTPUT: u64 = 50;
/// USD per token.
pub const INPUT_RATE: f64 = 3e-6;
pub const OUTPUT_RATE: f64 = 15e-6;
pub const READ_RATE: f64 = 0.3e-6;

pub struct Script {
    pub snapshot: MetricsOutput,
    /// The next step's prompt, and how much of it the cache holds.
    pub context: u64,
    pub cached: u64,
    pub now: i64,
    pub agent: &'static str,
    pub model: &'static str,
}

pub fn rates() -> Rates {
    Rates { input: 3.0, output: 15.0, cache_read: Some(0.3), ..Rates::default() }
}

#[track_caller]
pub fn assert_near(actual: f64, expected: f64) {
    assert!((actual - expected).abs() <= 1e-9 + expected.abs() * 1e-6, "{actual} is not {expected}");
}

impl Script {
    pub fn new() -> Self {
        let mut snapshot = MetricsOutput::default();
        snapshot.header.session_id = "ses_root".into();
        let mut script = Self { snapshot, context: PREFIX, cached: 0, now: 0, agent: "build", model: "mock/alpha" };
        script.prompt(100);
        script
    }

    /// One whose requests are recorded, with a system prompt of 1,000 tokens and these tools, in tokens.
    pub fn recorded(tools: &[(&str, u64)]) -> Self {
        let mut script = Self::new();
        script.context += tools.iter().map(|(_, tokens)| tokens).sum::<u64>();
        script.offer("Be brief.\n", tools);
        script
    }

    /// Sets the system prompt and the tools of the steps to come.
    pub fn offer(&mut self, system: &str, tools: &[(&str, u64)]) -> &mut Self {
        let requests = Arc::make_mut(&mut self.snapshot.requests);
        let stretches = vec![[requests.lines.len() as u32, system.lines().count() as u32]];
        requests.lines.extend(system.split_inclusive('\n').map(Into::into));
        requests.system_prompts.push(SystemPrompt { digest: hash::of_text(system), bytes: 4000, stretches });
        let toolset: Vec<u32> = (tools.iter())
            .map(|&(name, tokens)| {
                let known = requests.tools.iter().position(|tool| tool.name == name).unwrap_or_else(|| {
                    requests.tools.push(OfferedTool { name: name.into(), digest: None, bytes: Some(tokens * 4) });
                    requests.tools.len() - 1
                });
                known as u32
            })
            .collect();
        if requests.toolsets.last() != Some(&toolset) {
            requests.toolsets.push(toolset);
        }
        let [system_prompt, toolset] =
            [requests.system_prompts.len(), requests.toolsets.len()].map(|n| Some(n as u32 - 1));
        requests.setups.push(Setup { rates: Some(rates()), system_prompt, toolset, ..Setup::default() });
        self
    }

    pub fn prompt(&mut self, tokens: u64) -> &mut Self {
        let index = self.snapshot.rounds.len() as u64 + 1;
        self.snapshot.rounds.push(Round { index, prompt_bytes: Some(tokens * 4), ..Round::default() });
        self.context += tokens;
        self
    }

    pub fn step(&mut self) -> &mut Self {
        let read = self.cached.min(self.context);
        let tokens = Tokens::new(self.context - read, OUTPUT, Some(0), Some(read), Some(0));
        let cost = tokens.input as f64 * INPUT_RATE + read as f64 * READ_RATE + OUTPUT as f64 * OUTPUT_RATE;
        let setup = self.snapshot.requests.setups.len().checked_sub(1);
        self.snapshot.steps.push(Arc::new(Step {
            id: format!("s{}", self.snapshot.steps.len() + 1),
            round: Some(self.snapshot.rounds.len() as u64),
            kind: StepKind::Agent,
            agent: Some(self.agent.into()),
            model: Some(self.model.into()),
            start_time: self.now,
            duration: 1000,
            usage: Usage { tokens: Some(tokens), cost: Some(cost) },
            request: setup.map(|setup| Request { setup: setup as u32, ..Request::default() }),
            ..Step::default()
        }));
        (self.cached, self.context, self.now) = (self.context, self.context + OUTPUT, self.now + 1000);
        self
    }

    /// Adds a call to the last step. Its result is known by `result`, and weighs `tokens` with what wraps it.
    pub fn call(&mut self, tool: &str, input: Value, result: &str, tokens: u64) -> &mut Self {
        let (start_time, (input_digest, input_bytes)) = (self.now - 500, hash::of_json(&input));
        let step = self.last();
        step.tools.push(ToolCall {
            call_id: format!("{}-{}", step.id, step.tools.len()),
            tool: tool.into(),
            status: ToolStatus::Completed,
            start_time,
            input,
            output_preview: result.into(),
            output_bytes: result.len() as u64,
            input_digest: Some(input_digest),
            input_bytes: Some(input_bytes),
            result_digest: Some(hash::of_text(result)),
            result_bytes: Some(tokens.saturating_sub(10) * 4),
            ..ToolCall::default()
        });
        self.context += tokens;
        self
    }

    pub fn read(&mut self, file: &str, tokens: u64) -> &mut Self {
        self.step().call("read", json!({ "filePath": file }), file, tokens)
    }

    pub fn shell(&mut self, command: &str, result: &str) -> &mut Self {
        let description = format!("step {}", self.snapshot.steps.len());
        self.step().call("bash", json!({ "command": command, "description": description }), result, 100)
    }

    pub fn edit(&mut self, file: &str) -> &mut Self {
        let change = self.snapshot.steps.len();
        self.step().call("edit", json!({ "filePath": file, "newString": change }), "Edit applied", 20)
    }

    /// Fails the last call.
    pub fn fail(&mut self) -> &mut Self {
        self.last_call().status = ToolStatus::Error;
        self
    }

    /// An hvigor build that fails with `errors`, or succeeds without any.
    pub fn build(&mut self, errors: &[&str]) -> &mut Self {
        let took = format!("took {} ms", self.now);
        let call = self.shell("hvigorw assembleHap", &took).last_call();
        let build = Build {
            tool: "hvigor".into(),
            session_id: "ses_root".into(),
            call_id: call.call_id.clone(),
            at: call.start_time,
            result: if errors.is_empty() { BuildResult::Success } else { BuildResult::Failed },
            error_count: Some(errors.len() as u64),
            errors: errors
                .iter()
                .map(|&message| BuildError { message: message.into(), ..BuildError::default() })
                .collect(),
            ..Build::default()
        };
        self.snapshot.builds.push(build);
        self
    }

    /// The next step reads only `tokens` from the cache.
    pub fn keep(&mut self, tokens: u64) -> &mut Self {
        self.cached = tokens;
        self
    }

    pub fn wait(&mut self, minutes: i64) -> &mut Self {
        self.now += minutes * 60_000;
        self
    }

    /// A summary of `OUTPUT` tokens replaces all but the prefix and the last `kept` tokens.
    pub fn compact(&mut self, kept: u64) -> &mut Self {
        self.keep(0).step().last().kind = StepKind::Compaction;
        self.context = PREFIX + OUTPUT + kept;
        self.keep(PREFIX)
    }

    pub fn last(&mut self) -> &mut Step {
        Arc::make_mut(self.snapshot.steps.last_mut().unwrap())
    }

    pub fn last_call(&mut self) -> &mut ToolCall {
        self.last().tools.last_mut().unwrap()
    }

    pub fn change_steps(&mut self, change: impl FnMut(&mut Step)) -> &mut Self {
        self.snapshot.steps.iter_mut().map(Arc::make_mut).for_each(change);
        self
    }

    pub fn explain(&mut self) -> Explanation {
        self.explain_at(Prices::default())
    }

    pub fn explain_at(&mut self, prices: Prices) -> Explanation {
        self.snapshot.totals.usage = self.snapshot.all_steps().map(|(_, step)| step.usage).sum();
        explain(&self.snapshot, prices)
    }

    /// Each finding as "kind cause steps", in order of time.
    pub fn findings(&mut self) -> Vec<String> {
        let mut findings = self.explain().findings;
        findings.sort_by_key(|finding| finding.at);
        let line = |finding: &Finding| {
            let cause = finding.cause().map(|cause| format!(" {}", cause.into_str())).unwrap_or_default();
            format!("{}{cause} {}", finding.kind().into_str(), finding.steps.join(","))
        };
        findings.iter().map(line).collect()
    }
}
