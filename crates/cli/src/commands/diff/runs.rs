//! Two runs side by side.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use super::Diff;
use super::figures::{self, Pair, Unit};
use crate::view::{Cell, Section, Tone, summary, units};
use crate::{Context, Result, console};
use metrics_core::snapshot::{Counts, MetricsOutput};
use metrics_store::runs::Run;

/// Something that is the same or not, rather than more or less. `None` is unknown.
struct Aspect {
    name: &'static str,
    sides: [Option<String>; 2],
    is_changed: Option<bool>,
}

pub fn compare(context: &Context, [a, b]: [&str; 2], options: &Diff) -> Result<()> {
    let sessions = [context.run(a, &options.filter)?, context.run(b, &options.filter)?];
    let [a, b] = sessions.each_ref().map(|session| &session.snapshot);
    let (aspects, [figures_a, figures_b]) = (aspects(&sessions), [a, b].map(figures::of));
    let names: BTreeSet<&String> = a.totals.tools.keys().chain(b.totals.tools.keys()).collect();
    let tools = names.into_iter().map(|name| {
        let [a, b] = [a, b].map(|side| Some(side.totals.tools.get(name).map_or(0.0, |stats| stats.calls as f64)));
        (name.as_str(), Pair { unit: Unit::Count, a, b })
    });

    if options.json {
        let aspect = |aspect: &Aspect| {
            (aspect.name, json!({ "a": aspect.sides[0], "b": aspect.sides[1], "changed": aspect.is_changed }))
        };
        return console::print_json(&json!({
            "a": a.header.session_id, "b": b.header.session_id,
            "aspects": aspects.iter().map(aspect).collect::<Value>(),
            "figures": figures::as_json(figures::pairs(&figures_a, &figures_b)),
            "toolCalls": figures::as_json(tools),
        }));
    }
    let aspect_rows = aspects.iter().filter(|aspect| aspect.sides != [None, None]).map(|aspect| {
        let verdict = match aspect.is_changed {
            Some(true) => Cell::whole("changed").toned(Tone::Warning),
            Some(false) => Cell::whole("same").toned(Tone::Muted),
            None => Cell::default(),
        };
        let [a, b] = aspect.sides.each_ref().map(|side| Cell::maybe(side.as_ref()));
        vec![Cell::whole(figures::label(aspect.name)), a, b, verdict]
    });
    let ids = vec![
        Cell::whole("session"),
        Cell::text(&a.header.session_id),
        Cell::text(&b.header.session_id),
        Cell::default(),
    ];
    let table = |title: &str, is_time: bool| {
        let pairs = figures::pairs(&figures_a, &figures_b)
            .filter(|(name, pair)| (pair.unit == Unit::Time) == is_time && (!pair.is_blank() || *name == "failures"));
        Section::table(title, &["", "A", "B", "change"], pairs.map(|(name, pair)| pair.row(&figures::label(name))))
    };
    context.console.show(&[
        Section::table("Runs", &["", "A", "B", ""], std::iter::once(ids).chain(aspect_rows)),
        table("Figures", false),
        table("Time", true),
        Section::table("Tool calls", &["", "A", "B", "change"], tools.map(|(name, pair)| pair.row(name))),
    ])
}

fn aspects(sessions: &[Run; 2]) -> Vec<Aspect> {
    let aspect = |name, pick: &dyn Fn(&Run) -> Option<String>| {
        let sides = sessions.each_ref().map(pick);
        Aspect { name, is_changed: sides[0].as_ref().zip(sides[1].as_ref()).map(|(a, b)| a != b), sides }
    };
    let all_or = |used: &Counts, latest: &Option<String>| {
        if used.len() > 1 { Some(used.keys().cloned().collect::<Vec<_>>().join(", ")) } else { latest.clone() }
    };
    let top = |counts: &Counts| (!counts.is_empty()).then(|| units::top(counts));
    vec![
        aspect("status", &|side| Some(side.state.as_str().into())),
        aspect("source", &|side| Some(side.snapshot.header.source.clone())),
        aspect("hostVersion", &|side| side.snapshot.header.host_version.clone()),
        aspect("model", &|side| all_or(&side.snapshot.header.models, &side.snapshot.header.model)),
        aspect("agent", &|side| side.snapshot.header.agent.clone()),
        system_prompt(sessions.each_ref().map(|side| &side.snapshot)),
        aspect("lastBuild", &|side| {
            side.snapshot.builds.last().map(|build| format!("{} {}", build.tool, build.result.as_str()))
        }),
        aspect("lastHvigorBuild", &|side| summary::last_hvigor(&side.snapshot).map(|result| result.as_str().into())),
        aspect("topErrorCodes", &|side| top(&side.snapshot.code_stats.hvigor.error_codes)),
        aspect("droid2hmos", &|side| top(&summary::droid2hmos_results(&side.snapshot))),
    ]
}

/// A prompt holds the date and the directory, so how many lines differ says more than that some do.
fn system_prompt(sides: [&MetricsOutput; 2]) -> Aspect {
    let texts = sides.map(|side| side.system_prompts.values().map(|prompt| prompt.as_str()).collect::<Vec<_>>());
    let lines =
        texts.each_ref().map(|prompts| prompts.iter().flat_map(|prompt| prompt.lines()).collect::<HashSet<_>>());
    let is_known = texts.iter().all(|prompts| !prompts.is_empty());
    let describe = |side: usize| {
        let (all, own) =
            (units::plural(lines[side].len() as u64, "line"), lines[side].difference(&lines[1 - side]).count());
        (!texts[side].is_empty()).then(|| if is_known && own > 0 { format!("{all}, {own} only here") } else { all })
    };
    Aspect { name: "systemPrompt", sides: [0, 1].map(describe), is_changed: is_known.then(|| texts[0] != texts[1]) }
}
