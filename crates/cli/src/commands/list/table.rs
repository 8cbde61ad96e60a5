//! The runs as a table. A narrow terminal loses other columns, but never the job or the outcome.

use std::collections::BTreeSet;
use std::ops::Bound;

use crate::context::Context;
use crate::language::{word, words};
use crate::view::{Cell, Row, Section, Tone, money, reason, terminal, text, units};
use metrics_core::price::Cost;
use metrics_core::snapshot::{Millis, Usage};
use metrics_store::runs::{Entry, Outcome};

/// Long enough to stay unique when more sessions come.
const SHORTEST_ID: usize = 12;
/// The most columns that a job takes when the table has to fit a width.
const LONGEST_JOB: usize = 28;
/// On a narrow screen it takes no more than this, if that tells the jobs apart, to leave room for the date.
const NARROW_JOB: usize = 20;
const NARROW_SCREEN: usize = 90;

struct Style {
    /// Every stored id, so that a shortened one stays unique. It is `None` when ids are shown whole.
    ids: Option<BTreeSet<String>>,
    longest_job: usize,
    now: Millis,
}

pub fn sections(runs: &[Entry], context: &Context, now: Millis) -> Vec<Section> {
    if runs.is_empty() {
        return context.nothing_found();
    }
    let width = context.console.width();
    let sums: [Cost; 2] = [runs.iter().map(Entry::billed).sum(), runs.iter().map(Entry::list_cost).sum()];
    let jobs = |most| {
        runs.iter()
            .filter_map(|run| Some(text::shorten(run.head.header.job.as_ref()?, most)))
            .collect::<BTreeSet<_>>()
            .len()
    };
    let is_narrow = width.is_some_and(|width| width < NARROW_SCREEN) && jobs(NARROW_JOB) == jobs(LONGEST_JOB);
    let style =
        Style { ids: width.map(|_| context.ids()), longest_job: if is_narrow { NARROW_JOB } else { LONGEST_JOB }, now };
    let headers = word(
        [
            "id",
            "job",
            "outcome",
            "cost",
            money::billed(),
            "tokens",
            "time",
            "errors",
            "build",
            "started",
            "batch",
            "title",
        ],
        ["id", "任务", "结果", "费用", money::billed(), "token", "耗时", "出错", "构建", "开始", "批次", "标题"],
    );
    let [id, _, _, cost, billed, tokens, time, errors, build, started, batch, title] = headers;
    let rows = runs.iter().map(|run| style.row(run)).chain([style.total(runs, sums)]).collect();
    let mut table = Section { title: String::new(), headers: headers.into(), rows };
    if runs.iter().all(|run| run.head.header.batch.is_none()) {
        table.remove_column(batch);
    }
    let pairs = runs.iter().map(|run| (run.list_cost(), run.billed()));
    money::drop_same_bills(&mut table, pairs.chain([(sums[1], sums[0])]));
    if let Some(width) = width {
        let dispensable = [build, errors, batch, title, tokens, billed, time, started, id, cost];
        terminal::make_room(&mut table, width, &dispensable);
    }
    vec![table, Section::legend(runs.iter().map(Entry::outcome).filter(|_| width.is_some()), [sums[1]])]
}

impl Style {
    fn row(&self, run: &Entry) -> Row {
        let (header, digest) = (&run.head.header, &run.head.digest);
        let job = Cell::maybe(header.job.as_ref());
        let (id, job) = match &self.ids {
            Some(ids) => (unique_prefix(&run.files.id, ids), Cell::whole(text::shorten(&job.text, self.longest_job))),
            None => (run.files.id.clone(), job),
        };
        let cells = vec![
            Cell::whole(id),
            job,
            Cell::outcome(run.outcome()),
            money::cell(run.list_cost()),
            money::cell(run.billed()),
            Cell::number(units::tokens_so_far(run.head.totals.usage.total_tokens(), run.list_cost().has_gap)),
            Cell::number(units::duration(run.duration(self.now))),
            Cell::faults(digest.failures),
            digest.last_build.as_ref().map_or_else(Cell::default, |build| Cell::verdict(build.result)),
            Cell::whole(units::brief_time(header.start_time)),
            Cell::maybe(header.batch.as_ref()),
            Cell::excerpt(header.title.as_deref().unwrap_or("")),
        ];
        let (silence, warnings) = (units::duration(self.now - header.end_time), digest.config_warnings);
        let notes = [
            (run.needs_look() || run.outcome() == Outcome::Running)
                .then(|| reason::reason(&run.head, run.state, self.now)),
            (run.outcome() == Outcome::Dead).then(|| words!("last heard {silence} ago", "最后活动在 {silence} 前")),
            (warnings > 0).then(|| {
                words!("{}: see `show`", "{}：见 `show`", units::counted(warnings, "config warning", "条配置警告"))
            }),
        ];
        let note = notes.into_iter().flatten().collect::<Vec<_>>().join(word("; ", "；"));
        let tone = if run.outcome() == Outcome::Running { Tone::Plain } else { Tone::Warning };
        Row { cells, note: Some(Cell::text(note).toned(tone)) }
    }

    fn total(&self, runs: &[Entry], [billed, list_cost]: [Cost; 2]) -> Row {
        let duration = runs.iter().map(|entry| entry.duration(self.now)).fold(0, Millis::saturating_add);
        let usage: Usage = runs.iter().map(|entry| entry.head.totals.usage).sum();
        let failures = runs.iter().map(|entry| entry.head.digest.failures).fold(0, u64::saturating_add);
        let cells = [
            Cell::whole(word("total", "合计")),
            Cell::text(units::counted(runs.len() as u64, "run", "次运行")),
            Cell::default(),
            money::cell(list_cost),
            money::cell(billed),
            Cell::number(units::tokens_so_far(usage.total_tokens(), list_cost.has_gap)),
            Cell::number(units::duration(duration)),
            Cell::faults(failures),
        ];
        Row { cells: cells.into_iter().map(|cell| cell.toned(Tone::Strong)).collect(), note: None }
    }
}

fn unique_prefix(id: &str, ids: &BTreeSet<String>) -> String {
    let before = ids.range::<str, _>((Bound::Unbounded, Bound::Excluded(id))).next_back();
    let after = ids.range::<str, _>((Bound::Excluded(id), Bound::Unbounded)).next();
    let shared = |other: &String| id.chars().zip(other.chars()).take_while(|(left, right)| left == right).count();
    let needed = before.into_iter().chain(after).map(shared).max().unwrap_or(0) + 1;
    id.chars().take(needed.max(SHORTEST_ID)).collect()
}
