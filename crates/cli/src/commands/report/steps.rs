//! The figures of a run's steps. They are stored by column, since a key for each would be most of the page.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::places::Places;
use super::{lanes, records, words};
use crate::language::word;
use crate::view::why::wording;
use metrics_core::price::Cost;
use metrics_core::snapshot::{BuildResult, MetricsOutput, Millis, Status, Step, Tokens, ToolCall, ToolStatus};
use metrics_core::why::{Explanation, StepCost};

/// What sets a step apart, the gravest first.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Mark {
    Failed,
    Aborted,
    RedBuild,
    ToolError,
    ExitCode,
    LostCache,
    Retried,
    Asked,
    Compaction,
    Reverted,
    Running,
    GreenBuild,
}

impl Mark {
    pub const ALL: [Self; 12] = [
        Self::Failed,
        Self::Aborted,
        Self::RedBuild,
        Self::ToolError,
        Self::ExitCode,
        Self::LostCache,
        Self::Retried,
        Self::Asked,
        Self::Compaction,
        Self::Reverted,
        Self::Running,
        Self::GreenBuild,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => word("step failed", "步骤失败"),
            Self::Aborted => word("aborted", "已中止"),
            Self::RedBuild => word("build failed", "构建失败"),
            Self::ToolError => word("tool failed", "工具出错"),
            Self::ExitCode => word("command failed", "命令失败"),
            Self::LostCache => word("lost cache", "缓存失效"),
            Self::Retried => word("retried", "有重试"),
            Self::Asked => word("asked a person", "请求授权或回答"),
            Self::Compaction => word("compaction", "上下文压缩"),
            Self::Reverted => word("reverted", "已撤销"),
            Self::Running => word("still running", "仍在运行"),
            Self::GreenBuild => word("build passed", "构建通过"),
        }
    }
}

pub fn data(snapshot: &MetricsOutput, explanation: &Explanation) -> Value {
    let places = Places::of(snapshot);
    let steps: Vec<_> = snapshot.all_steps().map(|(_, step)| step).zip(&explanation.steps).collect();
    let (mut setups, mut tools) = (IndexSet::new(), IndexSet::new());
    let mut columns = Map::new();
    let mut column = |name: &str, of: &mut dyn FnMut(&Step, &StepCost) -> Value| {
        let values: Vec<_> = steps.iter().map(|(step, priced)| of(step, priced)).collect();
        if !values.iter().all(Value::is_null) {
            columns.insert(name.into(), values.into());
        }
    };
    let mut before = snapshot.header.start_time;
    column("sincePrevious", &mut |step, _| {
        step.start_time.saturating_sub(std::mem::replace(&mut before, step.start_time)).into()
    });
    column("duration", &mut |step, _| step.duration.into());
    column("firstToken", &mut |step, _| step.first_token_latency.into());
    let count = |step: &Step, pick: fn(Tokens) -> Option<u64>| Value::from(step.usage.tokens.and_then(pick));
    column("input", &mut |step, _| count(step, |tokens| Some(tokens.input)));
    column("cacheRead", &mut |step, _| count(step, |tokens| tokens.cache_read));
    column("cacheWrite", &mut |step, _| count(step, |tokens| tokens.cache_write));
    column("output", &mut |step, _| count(step, |tokens| Some(tokens.output)));
    column("reasoning", &mut |step, _| count(step, |tokens| tokens.reasoning));
    column("context", &mut |_, priced| priced.context.into());
    column("listCost", &mut |_, priced| millionths(priced.list_cost));
    // Unless it is an estimate, the list cost is the bill.
    column("billed", &mut |step, priced| {
        millionths(if priced.list_cost.is_estimate { Cost::billed(step.usage) } else { Cost::UNKNOWN })
    });
    column("setup", &mut |step, priced| {
        setups.insert_full((step.agent.clone(), step.model.clone(), priced.list_cost.is_estimate)).0.into()
    });
    column("calls", &mut |step, _| {
        step.tools.iter().map(|call| of_call(call, tools.insert_full(call.tool.clone()).0, &places)).collect()
    });
    let setups = (setups.iter())
        .map(|(agent, model, is_estimate)| json!({ "agent": agent, "model": model, "isEstimate": is_estimate }));
    let numbered = || steps.iter().zip(1_usize..);
    let causes = || {
        let causes = numbered().filter_map(|((_, priced), number)| Some((number, priced.cache_break?)));
        causes.map(|(number, cause)| (number.to_string(), wording::cause_name(cause))).collect()
    };
    let retried = numbered().filter(|((step, _), _)| step.retries > Some(0));
    json!({
        "count": steps.len(), "columns": columns, "setups": setups.collect::<Value>(),
        "tools": Vec::from_iter(tools), "lanes": lanes::all(snapshot),
        "marks": Mark::ALL.map(|mark| marked(mark, &steps, snapshot, &places)),
        "causes": words::in_both(causes),
        "retries": retried.map(|((step, _), number)| (number.to_string(), retries(step))).collect::<Value>(),
        "records": words::in_both(|| records::all(snapshot, &places)),
    })
}

fn millionths(cost: Cost) -> Value {
    cost.usd().map(|usd| (usd * 1e6).round() as i64).into()
}

/// Its tool's index, its duration and the size of its result; then what is unusual about it, if anything is.
fn of_call(call: &ToolCall, tool: usize, places: &Places) -> Value {
    let child = call.subagent_id.as_ref().and_then(|child| places.moment(child, Millis::MIN));
    let unusual = [
        ("status", (call.status != ToolStatus::Completed).then(|| json!(call.status))),
        ("exitCode", call.exit_code.filter(|code| *code != 0).map(Value::from)),
        ("subagent", child.map(Value::from)),
    ];
    let unusual: Map<_, _> = unusual.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect();
    let usual = [json!(tool), json!(call.duration), json!(call.result_bytes.unwrap_or(call.output_bytes))];
    usual.into_iter().chain((!unusual.is_empty()).then(|| unusual.into())).collect()
}

/// For each request that failed, how long it lasted and how long the wait after it did.
fn retries(step: &Step) -> Value {
    let pairs = step.attempts.windows(2).map(|pair| {
        let failed_at = pair[0].failed_at.unwrap_or(pair[1].sent_at);
        [failed_at.saturating_sub(pair[0].sent_at), pair[1].sent_at.saturating_sub(failed_at)]
    });
    json!(pairs.collect::<Vec<_>>())
}

/// The numbers of the steps that have `mark`.
fn marked(mark: Mark, steps: &[(&Step, &StepCost)], snapshot: &MetricsOutput, places: &Places) -> BTreeSet<usize> {
    let such = |test: &dyn Fn(&Step, &StepCost) -> bool| -> BTreeSet<usize> {
        steps.iter().zip(1..).filter(|((step, priced), _)| test(step, priced)).map(|(_, number)| number).collect()
    };
    let built = |result| -> BTreeSet<usize> {
        snapshot.builds.iter().filter(|build| build.result == result).filter_map(|build| places.build(build)).collect()
    };
    match mark {
        Mark::Failed => such(&|step, _| step.status == Status::Failed),
        Mark::Aborted => such(&|step, _| step.status == Status::Aborted),
        Mark::Running => such(&|step, _| step.status == Status::Running),
        Mark::RedBuild => built(BuildResult::Failed),
        Mark::GreenBuild => built(BuildResult::Success),
        Mark::ToolError => {
            let of_tools = snapshot.failures.iter().filter(|failure| failure.tool.is_some());
            of_tools.filter_map(|failure| places.failure(failure)).collect()
        }
        Mark::ExitCode => {
            let exits = such(&|step, _| step.tools.iter().any(|call| call.exit_code.is_some_and(|code| code != 0)));
            &exits - &built(BuildResult::Failed)
        }
        Mark::LostCache => such(&|_, priced| priced.cache_break.is_some()),
        Mark::Retried => such(&|step, _| step.retries > Some(0)),
        Mark::Asked => {
            let questions = snapshot.questions().iter().map(|asked| places.moment(&asked.session_id, asked.asked_at));
            snapshot.permissions().iter().map(|asked| places.permission(asked)).chain(questions).flatten().collect()
        }
        Mark::Compaction => such(&|_, priced| priced.is_compaction),
        Mark::Reverted => such(&|step, _| step.reverted),
    }
}
