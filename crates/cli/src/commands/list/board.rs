//! The runs on one screen, for `--watch`. The more there are, the less is said of each, but every one is counted.

use std::collections::BTreeMap;

use super::table;
use crate::context::Context;
use crate::language::{word, words};
use crate::view::{Cell, Section, Tone, money, reason, terminal, text, units};
use metrics_core::price::Cost;
use metrics_core::snapshot::Millis;
use metrics_store::runs::{Entry, Outcome};

/// In columns.
const LONGEST_NAME: usize = 20;

/// The fullest form that fits: the table of `list`, a line for each run, lines for the first and names for the rest, or
/// lines for the first and counts for the rest.
pub fn sections(runs: &[Entry], context: &Context, now: Millis) -> Vec<Section> {
    let (console, room) = (&context.console, context.console.room());
    let full = (runs.len() < room).then(|| table::sections(runs, context, now));
    if let Some(full) = full.filter(|full| console.fits(full)) {
        return full;
    }
    let most = runs.len().min(room);
    // Names give way before the reasons of the runs that need a look, as far as those fill half the screen.
    let fewest = runs.iter().take_while(|run| run.needs_look()).count().min(room / 2);
    let form = |lines: usize, has_names| {
        let (first, rest) = runs.split_at(lines);
        vec![one_line_each(first, console.width(), now), others(rest, has_names, total(runs))]
    };
    let with_names = (fewest..=most).rev().map(|lines| form(lines, true));
    let mut forms = with_names.chain((0..=most).rev().map(|lines| form(lines, false)));
    forms.find(|form| console.fits(form)).unwrap_or_else(|| form(0, false))
}

fn one_line_each(runs: &[Entry], width: Option<usize>, now: Millis) -> Section {
    let rows = runs.iter().map(|run| {
        vec![
            Cell::whole(name(run)),
            Cell::outcome(run.outcome()),
            money::cell(run.list_cost()),
            Cell::number(units::duration(run.duration(now))),
            Cell::text(reason::reason(&run.head, run.state, now)),
        ]
    });
    let headers = word(["job", "outcome", "cost", "time", "reason"], ["任务", "结果", "费用", "耗时", "原因"]);
    let mut table = Section::table("", &headers, rows);
    if let Some(width) = width {
        let [_, _, cost, time, _] = headers;
        terminal::make_room(&mut table, width, &[time, cost]);
    }
    table
}

/// The runs without a line of their own, by outcome, and then `total`.
fn others(runs: &[Entry], has_names: bool, total: Cell) -> Section {
    let mut groups: BTreeMap<Outcome, Vec<&Entry>> = BTreeMap::new();
    for run in runs {
        groups.entry(run.outcome()).or_default().push(run);
    }
    let rows = groups.into_iter().map(|(outcome, runs)| {
        let (label, count) = (Cell::outcome(outcome), units::count(runs.len() as u64));
        let content = if has_names {
            runs.into_iter().map(name).collect::<Vec<_>>().join(", ")
        } else {
            word("`list` names them", "名称见 `list`").into()
        };
        vec![Cell::whole(words!("{count} {}", "{count} 个{}", label.text)), Cell::text(content).toned(label.tone)]
    });
    Section::table("", &[], rows.chain([vec![Cell::whole(word("total", "合计")), total]]))
}

fn total(runs: &[Entry]) -> Cell {
    let cost: Cost = runs.iter().map(Entry::list_cost).sum();
    let (count, amount) = (units::counted(runs.len() as u64, "run", "次运行"), money::text(cost));
    let content = match cost.usd() {
        None => count,
        Some(_) if cost.is_estimate => {
            words!("{count}, {amount}, estimated from list prices", "{count}，{amount}（按标价估算）")
        }
        Some(_) => words!("{count}, {amount}", "{count}，{amount}"),
    };
    Cell::text(content).toned(Tone::Strong)
}

fn name(run: &Entry) -> String {
    text::shorten(&text::one_line(run.head.header.job.as_ref().unwrap_or(&run.files.id)), LONGEST_NAME).into()
}
