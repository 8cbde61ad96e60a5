//! What became of the runs of a whole history, agent by agent, and what to try next.

use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::language::{word, words};
use crate::view::{Cell, Section, money, units};
use metrics_core::price::Cost;
use metrics_core::snapshot::{MetricsOutput, Millis, Usage};
use metrics_core::source::transcript::Format;

/// Limits the warnings, because one cause such as a full disk can fail every run.
const MOST_NOTES: usize = 10;
/// For a history longer than this, the suggested summary is by week, because one by day would be too long.
const LONGEST_BY_DAY: Millis = 45 * 24 * 3_600_000;

pub enum Fate {
    Imported(Added),
    /// The plugin had recorded only a part of it.
    Completed,
    AtRest(Rest),
    /// Each of these two has a line that says why.
    Kept(String),
    Failed(String),
}

/// Why there was nothing to write.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Rest {
    Unchanged,
    Recorded,
    Empty,
    Excluded,
    Pruned,
}

/// What a new or grown snapshot holds.
pub struct Added {
    usage: Usage,
    list_cost: Cost,
    start: Millis,
    /// The run's id, if it has warnings or unreadable records.
    flawed: Option<String>,
}

#[derive(Default)]
pub struct Tally {
    agents: IndexMap<&'static str, Runs>,
    kept: Vec<String>,
    failed: Vec<String>,
}

#[derive(Default)]
struct Runs {
    imported: Vec<Added>,
    completed: u64,
    /// In the order of `Rest`.
    at_rest: [u64; 5],
    skipped: u64,
}

pub fn where_stored(folder: &Path) -> String {
    words!("The snapshots are in {}", "快照位于 {}", folder.display())
}

impl Fate {
    /// What another import would find, if nothing changed meanwhile.
    pub fn next_time(&self) -> Rest {
        match self {
            Self::AtRest(rest) => *rest,
            Self::Completed => Rest::Recorded,
            _ => Rest::Unchanged,
        }
    }
}

impl Added {
    pub fn of(snapshot: &MetricsOutput, list_cost: Cost) -> Self {
        let MetricsOutput { header, totals, diagnostics, .. } = snapshot;
        let is_flawed = diagnostics.malformed_events > 0 || !diagnostics.notices.is_empty();
        Self {
            usage: totals.usage,
            list_cost,
            start: header.start_time,
            flawed: is_flawed.then(|| header.session_id.clone()),
        }
    }
}

impl Tally {
    pub fn add(&mut self, format: &Format, fate: Fate) {
        let runs = self.agents.entry(format.title).or_default();
        runs.skipped += u64::from(matches!(fate, Fate::Kept(_) | Fate::Failed(_)));
        match fate {
            Fate::Imported(added) => runs.imported.push(added),
            Fate::Completed => runs.completed += 1,
            Fate::AtRest(rest) => runs.at_rest[rest as usize] += 1,
            Fate::Kept(note) => self.kept.push(note),
            Fate::Failed(note) => self.failed.push(note),
        }
    }

    pub fn failures(&self) -> u64 {
        self.failed.len() as u64
    }

    /// Why runs were skipped.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let more = (self.failed.len() + self.kept.len()).saturating_sub(MOST_NOTES) as u64;
        let notes = self.failed.iter().chain(&self.kept).take(MOST_NOTES).cloned();
        notes.chain((more > 0).then(|| format!("skipped {} more", units::count(more))))
    }

    pub fn sections(&self, folder: &Path) -> Vec<Section> {
        let added = || self.agents.values().flat_map(|runs| &runs.imported);
        let costs = || self.agents.values().map(Runs::list_cost);
        let headers = word(
            [
                "agent",
                "imported",
                "tokens",
                "cost",
                "since",
                "completed",
                "unchanged",
                "recorded live",
                "empty",
                "excluded",
                "pruned",
                "skipped",
            ],
            [
                "代理",
                "已导入",
                "token",
                "费用",
                "起始",
                "已补全",
                "无变化",
                "插件已记录",
                "空会话",
                "按配置排除",
                "已清理",
                "已跳过",
            ],
        );
        let mut table = Section::table("", &headers, self.agents.iter().map(|(agent, runs)| runs.row(agent)));
        for (column, header) in headers.iter().enumerate().skip(2).rev() {
            if table.rows.iter().all(|row| row.cells[column].text.is_empty()) {
                table.remove_column(header);
            }
        }
        let mut sections = vec![table, Section::remark(money::legend(costs()))];
        let flawed: Vec<&String> = added().filter_map(|run| run.flawed.as_ref()).collect();
        if let Some(first) = flawed.first() {
            let runs = units::counted(flawed.len() as u64, "run", "次运行");
            sections.push(Section::remark(words!(
                "Something is missing or unreadable in {runs}, as `show {first}` tells",
                "{runs}有内容缺失或无法读取，例如见 `show {first}`"
            )));
        }
        let starts = || added().map(|run| run.start);
        let is_long = starts().max().zip(starts().min()).is_some_and(|(last, first)| last - first > LONGEST_BY_DAY);
        let next = format!("opencode-metrics summary --by {}", if is_long { "week" } else { "day" });
        let has_news = added().next().is_some() || self.agents.values().any(|runs| runs.completed > 0);
        sections.extend(has_news.then(|| Section::remark(where_stored(folder))));
        let news = if has_news { "" } else { word("Nothing new. ", "没有新内容。") };
        sections.push(Section::remark(words!("{news}Try next: {next}", "{news}接下来可以试试：{next}")));
        sections
    }
}

impl Runs {
    fn list_cost(&self) -> Cost {
        self.imported.iter().map(|run| run.list_cost).sum()
    }

    fn row(&self, agent: &str) -> Vec<Cell> {
        let mut cells = vec![Cell::whole(agent), Cell::number(units::count(self.imported.len() as u64))];
        let figures = self.imported.iter().map(|run| run.start).min().map(|first| {
            let usage: Usage = self.imported.iter().map(|run| run.usage).sum();
            let day = Cell::whole(units::local_time(first).split(' ').next().unwrap_or_default());
            [Cell::number(units::brief_count(usage.total_tokens())), money::cell(self.list_cost()), day]
        });
        cells.extend(figures.unwrap_or_default());
        let count = |runs: u64| if runs > 0 { Cell::number(units::count(runs)) } else { Cell::default() };
        cells.extend([self.completed].into_iter().chain(self.at_rest).chain([self.skipped]).map(count));
        cells
    }
}
