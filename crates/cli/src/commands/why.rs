//! `why`: where did a run's money go, and what should change?

use crate::context::Context;
use crate::ending::{Ending, SUCCESS};
use crate::error::Result;
use crate::language::{word, words};
use crate::selection::{Filter, LATEST};
use crate::view::why::{self, findings, savings, spending};
use crate::view::{Cell, Section, Tone, doubts, money, units};
use metrics_core::price::Cost;
use metrics_core::snapshot::MetricsOutput;
use metrics_core::why::{Explanation, explain};

const FINDINGS_IN_BRIEF: usize = 3;

/// Explain where a run's money went, and what to change
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  opencode-metrics why\n  opencode-metrics why --job notes-app --detailed\n  opencode-metrics why ses_4f2a --json"
)]
pub struct Why {
    /// An id, a unique prefix, `latest` or a snapshot's path
    #[arg(default_value = LATEST)]
    id: String,
    /// List every tool result, subagent, finding and saving
    #[arg(long, short)]
    detailed: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Why {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let snapshot = &context.run(&self.id, &self.filter)?.snapshot;
        let explanation = &explain(snapshot, context.prices());
        if self.json {
            return context.console.print_json(&why::as_json(snapshot, explanation)).map(|()| SUCCESS);
        }
        let is_brief = !self.detailed;
        let compose = || {
            vec![
                overview(snapshot, explanation),
                savings::section(&explanation.savings(), explanation.list_cost, is_brief),
                spending::by_source(explanation, is_brief),
                spending::by_agent(explanation, is_brief),
                spending::context_growth(explanation),
                if is_brief {
                    findings::notable(snapshot, explanation, FINDINGS_IN_BRIEF)
                } else {
                    findings::section(snapshot, explanation, None)
                },
                why::price_notes(explanation),
            ]
        };
        context.console.present(compose).map(|()| SUCCESS)
    }
}

fn overview(snapshot: &MetricsOutput, explanation: &Explanation) -> Section {
    let (header, totals) = (&snapshot.header, &snapshot.totals);
    let (listed, billed) = (explanation.list_cost, Cost::from(snapshot.digest.billed));
    let cost = match listed.usd() {
        None if totals.usage.tokens.is_none() => {
            word("unknown: no tokens were reported", "未知：没有 token 记录").into()
        }
        None => word("unknown", "未知").into(),
        Some(_) if listed.is_estimate => money::text(listed),
        Some(_) => words!("{}, as {} reports", "{}，由 {} 报告", money::text(listed), header.source),
    };
    let bill = money::bill_differs(listed, billed).then(|| money::text(billed));
    let tokens = explanation.peak_context.map(|peak| {
        words!(
            "{} in {} step{}; the context peaked at {}",
            "{}，共 {} 步{:.0}；上下文峰值 {}",
            units::brief_count(totals.usage.total_tokens()),
            units::count(totals.steps),
            if totals.steps == 1 { "" } else { "s" },
            units::brief_count(peak)
        )
    });
    let name = [Some(&header.session_id), header.job.as_ref(), header.model.as_ref()];
    let is_healthy =
        explanation.findings.is_empty() && explanation.savings().is_empty() && explanation.peak_context.is_some();
    let facts = [
        (word("run", "运行"), Cell::text(name.into_iter().flatten().cloned().collect::<Vec<_>>().join(" · "))),
        (word("cost", "费用"), Cell::text(cost).toned(Tone::Strong)),
        (money::billed(), Cell::text(bill.unwrap_or_default())),
        (word("tokens", "token"), Cell::text(tokens.unwrap_or_default())),
        (
            word("not counted", "未计入"),
            Cell::text(doubts::gaps(&snapshot.digest.gaps).join(word(", ", "，"))).toned(Tone::Warning),
        ),
        (word("findings", "发现"), Cell::text(if is_healthy { word("none", "无") } else { "" }).toned(Tone::Good)),
    ];
    Section::facts(&Cell::excerpt(header.title.as_deref().unwrap_or(word("Session", "会话"))).text, facts)
}
