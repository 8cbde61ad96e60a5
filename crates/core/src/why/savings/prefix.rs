//! What a run would save if every request carried less: fewer tools, or shorter instructions.

use std::collections::BTreeMap;

use super::{Change, Trial};
use crate::why::account::Account;
use crate::why::finding::{Finding, Subject};
use crate::why::run::{BYTES_PER_TOKEN, PricedRun};

/// A definition's tokens are estimated from its bytes, and schemas take more tokens to a byte than prose.
const SIZE_ERROR: [f64; 2] = [0.75, 1.35];
const LONG_INSTRUCTIONS: f64 = 4000.0;
/// opencode puts this before each file of instructions, and one of `AFTER_FILES` after the last.
const BEFORE_FILE: &str = "Instructions from: ";
const AFTER_FILES: [&str; 4] = ["Skills provide", "<available_skills>", "<mcp_instructions>", "<env>"];

pub fn unused_tools(findings: &[Finding]) -> impl Iterator<Item = Trial> {
    findings.iter().filter_map(|finding| {
        let Subject::UnusedTools { server, tools, .. } = &finding.subject else { return None };
        let pattern = server.as_ref().map_or_else(|| tools.concat(), |server| format!("{server}_*"));
        let [low, high] = SIZE_ERROR.map(|factor| finding.list_cost.known * factor);
        Some(Trial::new(Change::DropTools { pattern }, low, high))
    })
}

/// Halves each long file. The agent may need what is cut, so nothing is sure.
pub fn long_instructions(run: &PricedRun, account: &Account) -> Vec<Trial> {
    let mut rates: BTreeMap<u32, f64> = BTreeMap::new();
    for (priced, carrying) in run.steps.iter().zip(&account.carrying) {
        if let Some(prompt) = priced.setup.and_then(|setup| setup.system_prompt) {
            *rates.entry(prompt).or_default() += carrying.usd;
        }
    }
    let (requests, mut costs) = (&run.snapshot.requests, BTreeMap::<&str, f64>::new());
    for (prompt, rate) in rates {
        let Some(prompt) = requests.system_prompts.get(prompt as usize) else { continue };
        let (mut file, mut sizes) = (None, BTreeMap::<&str, f64>::new());
        for line in requests.lines_of(prompt) {
            if let Some(path) = line.strip_prefix(BEFORE_FILE) {
                file = Some(path.trim());
            } else if AFTER_FILES.iter().any(|opening| line.starts_with(opening)) {
                file = None;
            } else if let Some(file) = file {
                *sizes.entry(file).or_default() += line.len() as f64 / BYTES_PER_TOKEN;
            }
        }
        for (path, tokens) in sizes.into_iter().filter(|(_, tokens)| *tokens >= LONG_INSTRUCTIONS) {
            *costs.entry(path.rsplit(['/', '\\']).next().unwrap_or(path)).or_default() += tokens * rate;
        }
    }
    let halved = |(file, usd): (&str, f64)| Trial::new(Change::Halve { file: Some(file.into()) }, 0.0, usd / 2.0);
    costs.into_iter().map(halved).collect()
}
