//! What to tell someone whose filters matched nothing.

use std::collections::HashSet;

use super::filter::Filter;
use crate::context::Context;
use crate::error::Error;
use crate::language::{word, words};
use crate::view::Section;
use metrics_core::snapshot::Header;
use metrics_store::runs::Entry;

const MOST_NAMES: usize = 12;

/// `all` are the sessions that there are, the most recently active first.
pub fn explain(filter: &Filter, all: &[Entry], place: &str) -> Error {
    if all.is_empty() {
        return Error(words!(
            "no sessions found in {place}: `opencode-metrics doctor` tells why, and `opencode-metrics import` brings in past ones",
            "{place} 中没有找到会话：`opencode-metrics doctor` 可查明原因，`opencode-metrics import` 可导入历史会话"
        ));
    }
    let headers = || all.iter().map(|entry| &entry.head.header);
    let batches = || existing(word("batches", "批次"), headers().flat_map(|header| batches_of(header).rev()));
    let is_in_batch =
        |header: &&Header| filter.batch.is_none() || batches_of(header).any(|batch| Some(batch) == filter.batch);
    let hint = if !headers().any(|header| is_in_batch(&header)) {
        batches()
    } else if filter.job.is_some() {
        let noun = if filter.batch.is_some() {
            word("jobs of that batch", "该批次的任务")
        } else {
            word("jobs", "任务")
        };
        existing(noun, headers().filter(is_in_batch).filter_map(|header| header.job.clone()))
    } else if !filter.tags.is_empty() {
        let tags = headers().filter(is_in_batch).flat_map(|header| &header.tags);
        existing(word("tags", "标签"), tags.map(|(key, value)| format!("{key}={value}")))
    } else {
        batches()
    };
    Error(words!(
        "no sessions found in {place} that match: try fewer filters. {hint}",
        "{place} 中没有符合条件的会话，请减少筛选条件。{hint}"
    ))
}

impl Context<'_> {
    /// What stands in place of an empty table.
    pub fn nothing_found(&self) -> Vec<Section> {
        let advice = word(
            "`opencode-metrics import` brings in the past sessions of opencode, its forks, Claude Code, Codex and pi",
            "`opencode-metrics import` 可导入 opencode 及其衍生版、Claude Code、Codex 和 pi 的历史会话",
        );
        vec![
            Section::remark(words!("No sessions found in {}", "{} 中没有找到会话", self.place())),
            Section::remark(if self.ids().is_empty() { advice } else { "" }),
        ]
    }
}

fn batches_of(header: &Header) -> impl DoubleEndedIterator<Item = String> {
    header.batch_spans().into_iter().filter_map(|(batch, _)| batch.map(Into::into))
}

fn existing(noun: &str, names: impl Iterator<Item = String>) -> String {
    let mut seen = HashSet::new();
    let mut names: Vec<String> = names.filter(|name| seen.insert(name.clone())).collect();
    let more = names.len().saturating_sub(MOST_NAMES);
    names.truncate(MOST_NAMES);
    match (names.join(", "), more) {
        (names, _) if names.is_empty() => words!("There are no {noun}", "没有{noun}"),
        (names, 0) => words!("The {noun} are {names}", "{noun}有：{names}"),
        (names, more) => words!(
            "The latest {noun} are {names}, and there are {more} more",
            "{noun}中最近的有：{names}，另有 {more} 个"
        ),
    }
}
