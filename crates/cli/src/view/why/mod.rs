//! Why a run cost what it did, for people and as JSON.

pub mod advice;
pub mod findings;
pub mod savings;
pub mod spending;
pub mod wording;

use serde_json::{Value, json};

use crate::language::{word, words};
use crate::view::{Cell, Section, Tone, money};
use metrics_core::snapshot::MetricsOutput;
use metrics_core::why::Explanation;
use metrics_core::why::savings::Host;

const SHARED_FINDINGS: usize = 10;

/// What `why --json` prints.
pub fn as_json(snapshot: &MetricsOutput, explanation: &Explanation) -> Value {
    let list_cost = explanation.list_cost;
    json!({
        "sessionId": snapshot.header.session_id, "cost": snapshot.totals.usage.cost, "listCost": list_cost,
        "unpricedSteps": list_cost.unpriced_steps, "peakContext": explanation.peak_context,
        "sources": explanation.sources, "findings": findings_as_json(snapshot, explanation, usize::MAX),
        "isEstimate": list_cost.is_estimate, "unpricedModels": explanation.unpriced_models,
        "findingsCost": explanation.findings_cost(), "sessions": explanation.sessions,
        "contextGrowth": explanation.context_growth,
        "savings": savings::as_json(&explanation.savings()),
    })
}

/// The `most` dearest.
pub fn findings_as_json(snapshot: &MetricsOutput, explanation: &Explanation, most: usize) -> Vec<Value> {
    explanation
        .findings
        .iter()
        .take(most)
        .map(|finding| wording::as_json(finding, Host::of(&snapshot.header)))
        .collect()
}

/// All that an export or a page says of where the money went.
pub fn sections(snapshot: &MetricsOutput, explanation: &Explanation) -> [Section; 5] {
    [
        price_notes(explanation),
        savings::section(&explanation.savings(), explanation.list_cost, true),
        spending::by_source(explanation, true),
        spending::by_agent(explanation, true),
        findings::section(snapshot, explanation, Some(SHARED_FINDINGS)),
    ]
}

/// How far the cost can be trusted, and how to price what has no price.
pub fn price_notes(explanation: &Explanation) -> Section {
    let unpriced = explanation.unpriced_models.iter().map(|(model, &steps)| {
        let steps = if steps == 1 { word("1 step", "1 步").into() } else { words!("{steps} steps", "{steps} 步") };
        let note = match model.as_str() {
            "" => words!("No price for {steps} without a model's name", "{steps}没有模型名称，无法计价"),
            _ => words!("No price for {steps} of {model}. {}", "{model} 的 {steps}没有价格。{}", how_to_price(model)),
        };
        ("!", Cell::text(note).toned(Tone::Warning))
    });
    let amounts = explanation.sources.iter().map(|source| source.list_cost).chain([explanation.list_cost]);
    let legend = money::legend(amounts);
    if explanation.unpriced_models.is_empty() {
        return Section::remark(legend);
    }
    Section::facts(word("Prices", "价格"), unpriced.chain([("", Cell::text(legend).toned(Tone::Muted))]))
}

pub fn how_to_price(model: &str) -> String {
    let option = format!(r#""prices": {{ {}: {{ "input": …, "output": …, "cacheRead": … }} }}"#, json!(model));
    words!(
        "Give its USD per million tokens in the options: {option}",
        "请在选项中给出每百万 token 的美元价格：{option}"
    )
}
