//! The figures of a run's steps. They are stored by column, since repeating the keys for every step would
//! take most of the page.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;
use strum::VariantArray;

use super::bilingual::Bilingual;
use super::lanes::{self, PackedLane};
use super::places::Places;
use super::records::{self, RecordTables};
use crate::language::word;
use crate::view::doubts;
use crate::view::why::wording;
use metrics_core::price::Cost;
use metrics_core::snapshot::{BuildResult, MetricsOutput, Millis, Status, Step, Tokens, ToolCall, ToolStatus};
use metrics_core::why::{Explanation, StepCost};

/// The content of the element `#steps-N`. Steps are numbered from 1: the root's, then each subagent's.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PackedSteps {
    count: usize,
    columns: StepColumns,
    setups: Vec<StepSetup>,
    /// The names of the tools that were called.
    tools: Vec<String>,
    lanes: Vec<PackedLane>,
    /// For each of `names.marks`, the numbers of the steps that have it.
    marks: Vec<BTreeSet<usize>>,
    /// Why a step lost its cache, by the step's number.
    #[schemars(with = "BTreeMap<String, String>")]
    causes: Bilingual<BTreeMap<usize, &'static str>>,
    /// Why a step was cut short, by the step's number.
    #[schemars(with = "BTreeMap<String, String>")]
    stops: Bilingual<BTreeMap<usize, &'static str>>,
    /// By a step's number, each of its failed requests: how long the request lasted, and how long the wait after it.
    #[schemars(with = "BTreeMap<String, Vec<(Millis, Millis)>>")]
    retries: BTreeMap<usize, Vec<(Millis, Millis)>>,
    records: Bilingual<RecordTables>,
}

/// Each column has one item for each step. A column in which every item would be null is left out.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct StepColumns {
    /// Milliseconds from the start of the step before, or of the run, to the start of this one.
    since_previous: Vec<Millis>,
    duration: Vec<Millis>,
    #[serde(skip_serializing_if = "is_all_unknown")]
    first_token: Vec<Option<Millis>>,
    #[serde(skip_serializing_if = "is_all_unknown")]
    input: Vec<Option<u64>>,
    #[serde(skip_serializing_if = "is_all_unknown")]
    cache_read: Vec<Option<u64>>,
    #[serde(skip_serializing_if = "is_all_unknown")]
    cache_write: Vec<Option<u64>>,
    #[serde(skip_serializing_if = "is_all_unknown")]
    output: Vec<Option<u64>>,
    #[serde(skip_serializing_if = "is_all_unknown")]
    reasoning: Vec<Option<u64>>,
    #[serde(skip_serializing_if = "is_all_unknown")]
    context: Vec<Option<u64>>,
    /// In millionths of a dollar.
    #[serde(skip_serializing_if = "is_all_unknown")]
    list_cost: Vec<Option<i64>>,
    /// In millionths of a dollar. It is given only where the list cost is an estimate, since otherwise they are equal.
    #[serde(skip_serializing_if = "is_all_unknown")]
    billed: Vec<Option<i64>>,
    /// An index into `setups`.
    setup: Vec<usize>,
    calls: Vec<Vec<PackedCall>>,
}

/// What many steps have in common, stored once.
#[derive(PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct StepSetup {
    agent: Option<String>,
    model: Option<String>,
}

/// A tool call: an index into `tools`, its duration, the bytes of its result, and anything unusual about it.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum PackedCall {
    Usual(usize, Millis, u64),
    Unusual(usize, Millis, u64, CallDetails),
}

#[derive(Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct CallDetails {
    /// Left out for a call that completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<ToolStatus>,
    /// Left out when it is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i64>,
    /// The number of the first step of the subagent that the call started.
    #[serde(skip_serializing_if = "Option::is_none")]
    subagent: Option<usize>,
}

/// Something notable about a step. The most serious come first, and a chart shows only a step's first mark.
#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema, VariantArray)]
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

pub fn data(snapshot: &MetricsOutput, explanation: &Explanation) -> PackedSteps {
    let places = Places::of(snapshot);
    let steps: Vec<_> = snapshot.all_steps().map(|(_, step)| step).zip(&explanation.steps).collect();
    let (mut setups, mut tools) = (IndexSet::new(), IndexSet::new());
    let mut before = snapshot.header.start_time;
    let tokens = |pick: fn(Tokens) -> Option<u64>| column(&steps, |step, _| step.usage.tokens.and_then(pick));
    let columns = StepColumns {
        since_previous: column(&steps, |step, _| {
            step.start_time.saturating_sub(std::mem::replace(&mut before, step.start_time))
        }),
        duration: column(&steps, |step, _| step.duration),
        first_token: column(&steps, |step, _| step.first_token_latency),
        input: tokens(|tokens| Some(tokens.input)),
        cache_read: tokens(|tokens| tokens.cache_read),
        cache_write: tokens(|tokens| tokens.cache_write),
        output: tokens(|tokens| Some(tokens.output)),
        reasoning: tokens(|tokens| tokens.reasoning),
        context: column(&steps, |_, priced| priced.context),
        list_cost: column(&steps, |_, priced| millionths(priced.list_cost)),
        billed: column(&steps, |step, priced| {
            millionths(if priced.list_cost.is_estimate { Cost::billed(step.usage) } else { Cost::UNKNOWN })
        }),
        setup: column(&steps, |step, _| {
            setups.insert_full(StepSetup { agent: step.agent.clone(), model: step.model.clone() }).0
        }),
        calls: column(&steps, |step, _| {
            step.tools.iter().map(|call| of_call(call, tools.insert_full(call.tool.clone()).0, &places)).collect()
        }),
    };
    let numbered = || steps.iter().zip(1_usize..);
    let causes = || {
        let causes = numbered().filter_map(|((_, priced), number)| Some((number, priced.cache_break?)));
        causes.map(|(number, cause)| (number, wording::cause_name(cause))).collect()
    };
    let stop_causes = || {
        let of_steps = snapshot.failures.iter().filter(|failure| failure.tool.is_none());
        of_steps.filter_map(|failure| Some((places.failure(failure)?, doubts::stop_cause(failure.cause?)))).collect()
    };
    let retried = numbered().filter(|((step, _), _)| step.retries > Some(0));
    PackedSteps {
        count: steps.len(),
        columns,
        setups: Vec::from_iter(setups),
        tools: Vec::from_iter(tools),
        lanes: lanes::all(snapshot),
        marks: Mark::VARIANTS.iter().map(|&mark| marked(mark, &steps, snapshot, &places)).collect(),
        causes: Bilingual::new(causes),
        stops: Bilingual::new(stop_causes),
        retries: retried.map(|((step, _), number)| (number, retries(step))).collect(),
        records: Bilingual::new(|| records::all(snapshot, explanation, &places)),
    }
}

fn column<T>(steps: &[(&Step, &StepCost)], mut of: impl FnMut(&Step, &StepCost) -> T) -> Vec<T> {
    steps.iter().map(|(step, priced)| of(step, priced)).collect()
}

fn is_all_unknown<T>(column: &[Option<T>]) -> bool {
    column.iter().all(Option::is_none)
}

fn millionths(cost: Cost) -> Option<i64> {
    cost.usd().map(|usd| (usd * 1e6).round() as i64)
}

fn of_call(call: &ToolCall, tool: usize, places: &Places) -> PackedCall {
    let details = CallDetails {
        status: Some(call.status).filter(|status| *status != ToolStatus::Completed),
        exit_code: call.exit_code.filter(|code| *code != 0),
        subagent: call.subagent_id.as_ref().and_then(|child| places.moment(child, Millis::MIN)),
    };
    let size = call.result_bytes.unwrap_or(call.output_bytes);
    if details == CallDetails::default() {
        PackedCall::Usual(tool, call.duration, size)
    } else {
        PackedCall::Unusual(tool, call.duration, size, details)
    }
}

fn retries(step: &Step) -> Vec<(Millis, Millis)> {
    let pairs = step.attempts.windows(2).map(|pair| {
        let failed_at = pair[0].failed_at.unwrap_or(pair[1].sent_at);
        (failed_at.saturating_sub(pair[0].sent_at), pair[1].sent_at.saturating_sub(failed_at))
    });
    pairs.collect()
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
