//! The section that lists findings, each with its dollars and its advice.

use std::collections::HashMap;

use unicode_width::UnicodeWidthStr;

use super::{advice, wording};
use crate::language::{word, words};
use crate::view::{Cell, Section, Tone, money, units};
use metrics_core::price::Cost;
use metrics_core::snapshot::MetricsOutput;
use metrics_core::why::savings::{Host, Remedy, is_notable};
use metrics_core::why::{Explanation, Finding, FindingKind};

/// The `most` dearest entries; lost caches of one cause are one entry, and so are large outputs. With `None`, every
/// finding is an entry.
pub fn section(snapshot: &MetricsOutput, explanation: &Explanation, most: Option<usize>) -> Section {
    let mut entries =
        if most.is_some() { gather(explanation) } else { explanation.findings.iter().map(|one| vec![one]).collect() };
    let rest = entries.split_off(most.unwrap_or(usize::MAX).min(entries.len())).concat();
    list(snapshot, explanation, &entries, &rest)
}

/// The `most` dearest entries that a user can act on, and that are a notable share of the run.
pub fn notable(snapshot: &MetricsOutput, explanation: &Explanation, most: usize) -> Section {
    let (host, whole) = (Host::of(&snapshot.header), explanation.list_cost.known);
    let (mut entries, mut rest): (Vec<_>, Vec<_>) = gather(explanation).into_iter().partition(|entry| {
        Remedy::of(entry[0], host).is_some() && cost(entry).usd().is_none_or(|usd| is_notable(usd, whole))
    });
    rest.extend(entries.split_off(most.min(entries.len())));
    list(snapshot, explanation, &entries, &rest.concat())
}

fn list(snapshot: &MetricsOutput, explanation: &Explanation, entries: &[Vec<&Finding>], rest: &[&Finding]) -> Section {
    let is_priced = explanation.list_cost.usd().is_some();
    let amount = |findings: &[&Finding]| {
        let tokens = findings.iter().map(|finding| finding.tokens).fold(0, u64::saturating_add);
        if is_priced {
            money::text(cost(findings))
        } else {
            units::brief_count(Some(tokens).filter(|tokens| *tokens > 0))
        }
    };
    let mut lines = Vec::new();
    for entry in entries {
        let dearest = entry[0];
        let lead = if entry.len() > 1 { word("The largest: ", "最大的一次：") } else { "" };
        lines.push((amount(entry), Cell::text(heading(snapshot, entry)).toned(Tone::Warning)));
        lines.push((String::new(), Cell::text(format!("{lead}{}{}", wording::detail(dearest), word(".", "。")))));
        if let remedy @ Some(_) = Remedy::of(dearest, Host::of(&snapshot.header)) {
            lines.push((String::new(), Cell::text(format!("→ {}", advice::of_remedy(remedy))).toned(Tone::Good)));
        }
    }
    if !rest.is_empty() {
        let more = if entries.is_empty() {
            words!(
                "{} too small to matter or with nothing to change, which `why --detailed` lists",
                "{} 项金额很小或无从改起，见 `why --detailed`",
                rest.len()
            )
        } else {
            words!("{} more, which `why --detailed` lists", "另有 {} 项，见 `why --detailed`", rest.len())
        };
        lines.push((amount(rest), Cell::text(more).toned(Tone::Muted)));
    }
    let width = lines.iter().map(|(amount, _)| amount.width()).max().unwrap_or(0);
    let rows =
        lines.into_iter().map(|(amount, cell)| vec![Cell::number(" ".repeat(width - amount.width()) + &amount), cell]);
    Section::table(word("Findings, and what they cost", "发现的问题及其费用"), &[], rows)
}

fn gather(explanation: &Explanation) -> Vec<Vec<&Finding>> {
    let mut entries: Vec<Vec<&Finding>> = Vec::new();
    let mut gathered = HashMap::new();
    for finding in &explanation.findings {
        let is_gathered = matches!(finding.kind(), FindingKind::CacheBreak | FindingKind::LargeOutput);
        let place = if is_gathered {
            *gathered.entry((finding.kind(), finding.cause())).or_insert(entries.len())
        } else {
            entries.len()
        };
        entries.resize_with(entries.len().max(place + 1), Vec::new);
        entries[place].push(finding);
    }
    entries.sort_by(|a, b| cost(b).known.total_cmp(&cost(a).known));
    entries
}

fn cost(findings: &[&Finding]) -> Cost {
    findings.iter().map(|finding| finding.list_cost).sum()
}

/// As in "Lost cache: expired ×2 (steps 12, 40)".
fn heading(snapshot: &MetricsOutput, entry: &[&Finding]) -> String {
    let (title, first) = (wording::title(entry[0].kind(), entry[0].cause()), entry[0]);
    let place = |finding: &&Finding| {
        let child = snapshot.subagents.iter().find(|child| child.session_id == finding.session_id);
        let owner = child.map(|child| child.agent.as_deref().unwrap_or(word("a subagent", "子代理")));
        owner.map_or_else(
            || finding.first_step.to_string(),
            |owner| words!("{} of {owner}", "{}（{owner}）", finding.first_step),
        )
    };
    let mut in_order = entry.to_vec();
    in_order.sort_by_key(|finding| finding.at);
    let places = wording::list(in_order.iter().map(place));
    match (entry.len(), first.steps.len()) {
        _ if first.kind() == FindingKind::UnusedTools => title,
        (1, 1) => words!("{title} (step {places})", "{title}（步骤 {places}）"),
        (1, steps) => {
            words!("{title} ({steps} steps, from step {places})", "{title}（共 {steps} 步，始于步骤 {places}）")
        }
        (times, _) => words!("{title}, {times} times (steps {places})", "{title}，{times} 次（步骤 {places}）"),
    }
}
