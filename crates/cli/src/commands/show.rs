//! `show`: what did a run cost, where did the time go, what failed?

use serde_json::{Value, json};

use crate::clock;
use crate::context::Context;
use crate::ending::{Ending, SUCCESS};
use crate::error::Result;
use crate::selection::{Filter, LATEST};
use crate::view::{Section, details, reason, summary, why};
use metrics_core::snapshot::Tokens;
use metrics_core::why::{Explanation, explain};
use metrics_store::head::Head;
use metrics_store::runs::{Outcome, Run};

const FAILURES_IN_BRIEF: usize = 5;
const TOP_FINDINGS: usize = 3;

/// Show what a run cost, where its time went and what failed
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  opencode-metrics show\n  opencode-metrics show --job notes-app --detailed\n  opencode-metrics show ses_4f2a --json"
)]
pub struct Show {
    /// An id, a unique prefix, `latest` or a snapshot's path
    #[arg(default_value = LATEST)]
    id: String,
    /// Add rounds, tools, subagents, permissions, builds and fix cycles
    #[arg(long, short)]
    detailed: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Show {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let session = context.run(&self.id, &self.filter)?.up_to(clock::now());
        let explanation = explain(&session.snapshot, context.prices());
        if self.json {
            return context.console.print_json(&self.as_json(&session, &explanation)).map(|()| SUCCESS);
        }
        context.console.present(|| self.sections(&session, &explanation)).map(|()| SUCCESS)
    }

    fn sections(&self, session: &Run, explanation: &Explanation) -> Vec<Section> {
        let snapshot = &session.snapshot;
        let mut sections = vec![
            summary::overview(session),
            summary::cost(snapshot, explanation),
            why::price_notes(explanation),
            summary::time(snapshot),
            summary::code(snapshot),
        ];
        if self.detailed {
            sections.extend(details::all(snapshot, explanation));
        }
        sections.push(summary::failures(snapshot, if self.detailed { usize::MAX } else { FAILURES_IN_BRIEF }));
        sections.push(summary::caveats(session));
        sections.push(why::findings::section(snapshot, explanation, Some(TOP_FINDINGS)));
        sections
    }

    /// The keys up to `tools` are those that the gz-ia harness documents, hence the spelling.
    fn as_json(&self, Run { snapshot, state }: &Run, explanation: &Explanation) -> Value {
        let list_cost = explanation.list_cost;
        let outcome = Outcome::of(*state, &snapshot.digest);
        let (header, totals) = (&snapshot.header, &snapshot.totals);
        let count = |pick: fn(&Tokens) -> Option<u64>| totals.usage.tokens.as_ref().and_then(pick);
        let most_used = totals.tools.iter().rev().max_by_key(|(_, stats)| stats.calls).map(|(name, _)| name);
        let success_rate = (totals.tool_calls > 0)
            .then(|| totals.tool_calls.saturating_sub(totals.tool_errors) as f64 / totals.tool_calls as f64);
        let mut shown = json!({
            "session_id": header.session_id,
            "status": snapshot.status.as_str().to_uppercase(),
            "duration_seconds": header.duration() as f64 / 1000.0,
            "steps_total": totals.steps,
            "tokens": {
                "input": count(|tokens| Some(tokens.input)),
                "output": count(|tokens| Some(tokens.completion())),
                "cache_read": count(|tokens| tokens.cache_read),
                "cache_creation": count(|tokens| tokens.cache_write),
                "total": count(|tokens| Some(tokens.total)),
            },
            "tools": { "invocations_total": totals.tool_calls, "success_rate": success_rate, "most_used": most_used },
            "state": state, "title": header.title, "batch": header.batch, "job": header.job,
            "source": header.source, "agent": header.agent, "model": header.model,
            "cost_usd": totals.usage.cost, "cache_hit_ratio": totals.cache_hit_ratio,
            "time": snapshot.wait_breakdown.as_ref().map(|breakdown| &breakdown.total), "hang_ms": snapshot.hang_ms,
            "activity": snapshot.activity, "failures_total": snapshot.failures.len(),
            "code": snapshot.code_stats, "last_build": snapshot.digest.last_build,
            "last_hvigor_build": summary::last_hvigor(snapshot), "droid2hmos": summary::droid2hmos_results(snapshot),
            "exit_code": snapshot.harness.as_ref().and_then(|run| run.exit_code),
            "warnings": snapshot.diagnostics.warnings,
            "outcome": outcome, "reason": reason::reason(&Head::of(snapshot), *state, clock::now()),
            "list_cost_usd": list_cost, "unpriced_steps": list_cost.unpriced_steps, "tags": header.tags,
            "list_cost_is_estimate": list_cost.is_estimate, "findings_cost_usd": explanation.findings_cost(),
            "findings": why::findings_as_json(snapshot, explanation, TOP_FINDINGS),
        });
        if self.detailed {
            let mut subagents = snapshot.subagents.clone();
            for subagent in &mut subagents {
                subagent.steps.clear();
            }
            shown["details"] = json!({
                "rounds": snapshot.rounds, "tools": totals.tools, "subagents": subagents,
                "permissions": snapshot.permissions, "questions": snapshot.questions, "failures": snapshot.failures,
                "builds": snapshot.builds, "fixCycles": snapshot.fix_cycles, "externalRuns": snapshot.external_runs,
            });
        }
        shown
    }
}
