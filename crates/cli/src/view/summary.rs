//! The sections that answer what a session cost, where its time went and what failed.

use super::{Cell, Section, Tone, units};
use metrics_core::command::build::HVIGOR;
use metrics_core::snapshot::{Activity, BuildResult, Counts, MetricsOutput, Millis, Usage, WaitKind};
use metrics_store::runs::{Run, State};

pub fn overview(Run { snapshot, state }: &Run) -> Section {
    let (header, totals, plan) = (&snapshot.header, &snapshot.totals, &snapshot.planning);
    let optional = |value: &Option<String>| Cell::text(value.as_deref().unwrap_or(""));
    let counts = [
        (totals.rounds, "round"),
        (totals.steps, "step"),
        (totals.tool_calls, "tool call"),
        (snapshot.subagents.len() as u64, "subagent"),
    ];
    let harness = snapshot.harness.as_ref().map(|run| {
        let code = run.exit_code.map_or("none yet".into(), |code| code.to_string());
        format!("exit code {code}, {}", units::plural(run.events.len() as u64, "event"))
    });
    let facts = [
        ("id", Cell::text(&header.session_id)),
        ("title", optional(&header.title)),
        ("status", Cell::state(*state)),
        ("job", optional(&header.job)),
        ("batch", optional(&header.batch)),
        ("directory", optional(&header.directory)),
        ("agent", optional(&header.agent)),
        ("model", optional(&header.model)),
        ("host", Cell::text(format!("{} {}", header.source, header.host_version.as_deref().unwrap_or("")).trim_end())),
        ("started", Cell::text(units::local_time(header.start_time))),
        ("duration", Cell::text(units::duration(header.duration()))),
        (
            "work",
            optional(&harness.or_else(|| Some(counts.map(|(count, noun)| units::plural(count, noun)).join(", ")))),
        ),
        ("to-dos", optional(&(plan.total > 0).then(|| format!("{} of {} completed", plan.completed, plan.total)))),
    ];
    let now = snapshot.activity.iter().map(|activity| ("now", Cell::text(doing(activity, metrics_store::now()))));
    Section::facts("Session", facts.into_iter().chain(now))
}

/// As in "explore: permission (bash: rm -r build) for 12m05s".
pub fn doing(activity: &Activity, now: Millis) -> String {
    let agent = activity.agent.as_ref().map(|agent| format!("{agent}: ")).unwrap_or_default();
    let detail = activity.detail.as_deref().filter(|detail| !detail.is_empty());
    let detail = detail.map(|detail| format!(" ({})", Cell::excerpt(detail).text)).unwrap_or_default();
    format!("{agent}{}{detail} for {}", activity.state.as_str(), units::duration(now - activity.since))
}

pub fn cost(snapshot: &MetricsOutput) -> Section {
    let totals = &snapshot.totals;
    let row = |name: &str, usage: Usage| {
        let tokens = usage.tokens;
        let counts = [
            tokens.map(|tokens| tokens.total),
            tokens.map(|tokens| tokens.input),
            tokens.map(|tokens| tokens.output),
            tokens.and_then(|tokens| tokens.reasoning),
            tokens.and_then(|tokens| tokens.cache_read),
            tokens.and_then(|tokens| tokens.cache_write),
        ];
        let mut cells = vec![Cell::whole(name), Cell::number(units::cost(usage.cost))];
        cells.extend(counts.map(|count| Cell::number(units::count(count))));
        cells.push(Cell::number(units::percent(usage.cache_hit_ratio())));
        cells
    };
    let is_split = !totals.subagents.is_nothing() || !totals.overhead.is_nothing();
    let parts = [("own", totals.own), ("subagents", totals.subagents), ("overhead", totals.overhead)];
    let mut rows: Vec<_> = parts
        .into_iter()
        .filter(|(_, usage)| is_split && !usage.is_nothing())
        .map(|(name, usage)| row(name, usage))
        .collect();
    rows.push(row("total", totals.usage).into_iter().map(|cell| cell.toned(Tone::Strong)).collect());
    rows.extend((!totals.unrecorded.is_nothing()).then(|| row("+ unrecorded", totals.unrecorded)));
    if !snapshot.external_runs.is_empty() {
        rows.push(row("+ other agents", snapshot.external_runs.iter().map(|run| run.usage).sum()));
    }
    Section::table(
        "Cost",
        &["", "cost", "tokens", "input", "output", "reasoning", "cache read", "cache write", "cache hit"],
        rows,
    )
}

pub fn time(snapshot: &MetricsOutput) -> Section {
    let whole = snapshot.header.duration().max(1) as f64;
    let parts = snapshot.wait_breakdown.iter().flat_map(|breakdown| {
        let kinds = WaitKind::ALL.map(|kind| (kind.as_str(), breakdown.total.waits.of(kind)));
        kinds.into_iter().chain([("idle", breakdown.total.idle_ms)])
    });
    let mut parts: Vec<_> = parts.filter(|(_, time)| *time > 0).collect();
    parts.sort_by_key(|(_, time)| std::cmp::Reverse(*time));
    parts.extend(snapshot.hang_ms.filter(|hang| *hang > 0).map(|hang| ("of these, hung", hang)));
    let rows = parts.into_iter().map(|(name, time)| {
        let share = time as f64 / whole;
        let bar = Cell::text("█".repeat((share.min(1.0) * 24.0).round() as usize)).toned(Tone::Muted);
        vec![Cell::whole(name), Cell::number(units::duration(time)), Cell::number(units::percent(share)), bar]
    });
    Section::table("Time", &["spent on", "time", "share", ""], rows)
}

/// Lines of code, builds and migration results, where there are any.
pub fn code(snapshot: &MetricsOutput) -> Section {
    let (lines, hvigor) = (&snapshot.code_stats.lines, &snapshot.code_stats.hvigor);
    let languages = |counts: &[(&str, u64)]| {
        let parts: Vec<_> = counts
            .iter()
            .filter(|(_, count)| *count > 0)
            .map(|(name, count)| format!("{name} {}", units::count(*count)))
            .collect();
        let (total, doubt) =
            (counts.iter().map(|(_, count)| count).sum::<u64>(), if lines.complete { "" } else { "at least " });
        Cell::text(if total == 0 {
            String::new()
        } else {
            format!("{doubt}{} ({})", units::count(total), parts.join(", "))
        })
    };
    let own = [
        ("ArkTS", lines.ets_lines),
        ("TS", lines.ts_lines),
        ("JS", lines.js_lines),
        ("C", lines.c_lines),
        ("C++", lines.cpp_lines),
    ];
    let android =
        [("Kotlin", lines.android.kotlin_lines), ("Java", lines.android.java_lines), ("XML", lines.android.xml_lines)];
    let is_harmonyos = lines.roots.iter().any(|root| root.kind == metrics_core::snapshot::RootKind::HarmonyOs);
    let last_hvigor = last_hvigor(snapshot).map(|result| {
        let (builds, cycles) = (units::plural(hvigor.builds, "build"), units::plural(hvigor.fix_cycles, "fix cycle"));
        Cell::text(format!("{} ({builds}, {} failed, {cycles})", result.as_str(), hvigor.failed))
            .toned(Cell::verdict(result).tone)
    });
    let last_other = snapshot.builds.last().filter(|build| build.tool != HVIGOR).map(|build| {
        Cell::text(format!("{} ({})", build.result.as_str(), build.tool)).toned(Cell::verdict(build.result).tone)
    });
    let facts = [
        (if is_harmonyos { "HarmonyOS lines" } else { "lines" }, languages(&own)),
        ("Android lines", languages(&android)),
        ("last hvigor build", last_hvigor.unwrap_or_default()),
        ("top error codes", Cell::text(units::top(&hvigor.error_codes))),
        ("last build", last_other.unwrap_or_default()),
        ("droid2hmos", Cell::text(units::top(&droid2hmos_results(snapshot)))),
    ];
    Section::facts("Code", facts)
}

pub fn last_hvigor(snapshot: &MetricsOutput) -> Option<BuildResult> {
    snapshot.builds.iter().rfind(|build| build.tool == HVIGOR).map(|build| build.result)
}

pub fn droid2hmos_results(snapshot: &MetricsOutput) -> Counts {
    let mut results = Counts::new();
    for call in &snapshot.droid2hmos_calls {
        *results.entry(call.status.clone().unwrap_or_else(|| "unreadable".into())).or_default() += 1;
    }
    results
}

/// The latest `most` of them.
pub fn failures(snapshot: &MetricsOutput, most: usize) -> Section {
    let (all, skipped) = (&snapshot.failures, snapshot.failures.len().saturating_sub(most));
    let title = if skipped > 0 { format!("Failures (the last {most} of {})", all.len()) } else { "Failures".into() };
    let rows = all[skipped..].iter().map(|failure| {
        let kind = Cell::whole(failure.kind.as_str()).toned(Tone::Bad);
        vec![offset(snapshot, failure.at), kind, Cell::maybe(failure.tool.as_ref()), Cell::excerpt(&failure.message)]
    });
    Section::table(&title, &["at", "kind", "tool", "message"], rows)
}

/// What a reader should know before trusting the figures.
pub fn caveats(Run { snapshot, state }: &Run) -> Section {
    let (totals, diagnostics) = (&snapshot.totals, &snapshot.diagnostics);
    let counted = [
        (totals.unreported_steps, "step", "ended without reporting usage"),
        (totals.unpriced_steps, "step", "had tokens that the host priced at 0"),
        (diagnostics.dropped_events, "event", "did not fit into the queue"),
        (diagnostics.malformed_events, "event", "could not be read"),
    ];
    let counted = counted
        .into_iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, noun, rest)| format!("{} {rest}", units::plural(count, noun)));
    let dead = (*state == State::Dead).then(|| "The recorder's process ended before the session did".to_owned());
    let notes = dead.into_iter().chain(counted).chain(diagnostics.warnings.iter().cloned());
    Section::facts("Notes", notes.map(|note| ("!", Cell::text(note).toned(Tone::Warning))))
}

/// An instant as the time since the session began.
pub fn offset(snapshot: &MetricsOutput, at: Millis) -> Cell {
    Cell::number(format!("+{}", units::duration(at.saturating_sub(snapshot.header.start_time))))
}
