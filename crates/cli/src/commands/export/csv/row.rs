//! A row, and the columns that several tables have.

use serde_json::{Value, json};

use metrics_core::snapshot::{Header, Usage};

/// Columns' names with their values.
pub type Record = Vec<(String, Value)>;

/// The values that tell a row from the others of its run, and its columns.
pub type Row = (Vec<Value>, Record);

pub fn columns(object: Value) -> Record {
    if let Value::Object(members) = object { members.into_iter().collect() } else { Record::new() }
}

pub fn labels(header: &Header, batch: Option<&str>) -> Value {
    json!({ "session_id": header.session_id, "batch": batch, "job": header.job })
}

pub fn tags(header: &Header) -> Value {
    json!({ "tags": (!header.tags.is_empty()).then_some(&header.tags) })
}

pub fn usage(usage: Usage) -> Record {
    let tokens = json!(usage.tokens);
    columns(json!({
        "cost_usd": usage.cost, "total_tokens": tokens["total"], "input_tokens": tokens["input"],
        "output_tokens": tokens["output"], "reasoning_tokens": tokens["reasoning"],
        "cache_read_tokens": tokens["cacheRead"], "cache_write_tokens": tokens["cacheWrite"],
        "cache_hit_ratio": usage.cache_hit_ratio(),
    }))
}
