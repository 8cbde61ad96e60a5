//! cursor-agent, whose files hold no token counts: it reports them only in the last JSON line that it prints.

use std::cell::Cell;

use super::fields::Fields;
use crate::snapshot::{Tokens, Usage};

pub fn printed_usage(output: &str) -> Option<Usage> {
    output.lines().rev().filter(|line| line.contains("inputTokens")).find_map(|line| {
        let (result, flawed) = (serde_json::from_str(line.trim()).ok()?, Cell::default());
        let result = Fields::new(&result, &flawed);
        let usage = result.get("type").is("result").then(|| result.get("usage"))?;
        let read = usage.get("cacheReadTokens").or(usage.get("cacheReadInputTokens")).count();
        let written = usage.get("cacheWriteTokens").or(usage.get("cacheCreationInputTokens")).count();
        Some(Usage {
            tokens: Some(Tokens::new(
                usage.get("inputTokens").count()?,
                usage.get("outputTokens").count()?,
                None,
                read,
                written,
            )),
            cost: None,
        })
    })
}
