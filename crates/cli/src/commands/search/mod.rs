//! `search`: which run dealt with this? BM25 over every session, read afresh, so that there is no index to go stale.

mod passages;
mod terms;

use std::collections::BTreeSet;

use serde::Serialize;

use self::passages::Passage;
use self::terms::Query;
use crate::context::Context;
use crate::ending::{Ending, SUCCESS};
use crate::error::{Error, Result};
use crate::language::{word, words};
use crate::selection::Filter;
use crate::view::{Cell, Row, Section, text};
use metrics_core::mask;
use metrics_store::runs::Entry;

const K1: f64 = 1.2;
const B: f64 = 0.75;
/// In characters.
const SNIPPET_LEAD: usize = 40;
const SNIPPET_LENGTH: usize = 160;
const LONG_FOLDERS: usize = 40;

/// Find the titles, prompts, steps, errors and build errors that best match some words
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  opencode-metrics search 10605008\n  opencode-metrics search 签名失败 hvigor --since 7d"
)]
pub struct Search {
    /// English, Chinese or both
    #[arg(required = true)]
    words: Vec<String>,
    /// Show this many hits
    #[arg(long, short = 'n', value_name = "N", default_value_t = 10)]
    limit: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
}

/// What the ranking needs of one session. Texts are not kept: those of the best hits are read again.
#[derive(Default)]
struct Tally {
    passages: usize,
    length: usize,
    matches: Vec<Match>,
}

struct Match {
    passage: usize,
    length: usize,
    /// How often each of the query's terms occurs.
    frequencies: Vec<u32>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Hit {
    session_id: String,
    title: Option<String>,
    job: Option<String>,
    kind: &'static str,
    round: Option<u64>,
    step_id: Option<String>,
    subagent_id: Option<String>,
    score: f64,
    snippet: String,
}

impl Search {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let prices = context.prices();
        let query = Query::new(&self.words.join(" ")).ok_or_else(|| {
            Error(context.console.phrase(|| {
                words!(
                    "nothing to search for: give at least one word or number",
                    "没有可搜索的内容：请至少给出一个词或数字"
                )
            }))
        })?;
        let entries = context.whole_entries(&self.filter);
        let tallies = context.map_in_parallel("searching", &entries, |entry| {
            passages::read(entry, prices, |passages| tally(passages, &query))
        });
        let tallies: Vec<Tally> =
            tallies.into_iter().map(|tally| context.console.or_skip(tally).unwrap_or_default()).collect();
        let mut ranked = rank(&tallies, query.len());
        ranked.truncate(self.limit);

        let sessions: Vec<usize> =
            ranked.iter().map(|&(_, session, _)| session).collect::<BTreeSet<_>>().into_iter().collect();
        let hits = context.map_in_parallel("quoting", &sessions, |&session| {
            let own = ranked.iter().enumerate().filter(|(_, hit)| hit.1 == session);
            let quote = |passages: &[Passage]| -> Vec<_> {
                own.filter_map(|(place, &(score, _, index))| {
                    Some((place, hit(&entries[session], passages.get(index)?, score, &query)))
                })
                .collect()
            };
            passages::read(&entries[session], prices, quote).unwrap_or_default()
        });
        let mut hits: Vec<(usize, Hit)> = hits.into_iter().flatten().collect();
        hits.sort_by_key(|(place, _)| *place);
        let hits: Vec<Hit> = hits.into_iter().map(|(_, hit)| hit).collect();

        if self.json {
            context.console.print_json(&hits)?;
        } else {
            context.console.present(|| vec![table(&hits)])?;
        }
        Ok(SUCCESS)
    }
}

fn tally(passages: &[Passage], query: &Query) -> Tally {
    let mut tally = Tally { passages: passages.len(), ..Tally::default() };
    for (index, passage) in passages.iter().enumerate() {
        let mut frequencies = Vec::new();
        let length = query.scan(&passage.text, |term, _| {
            frequencies.resize(query.len(), 0);
            frequencies[term] += 1;
        });
        tally.length += length;
        tally.matches.extend((!frequencies.is_empty()).then_some(Match { passage: index, length, frequencies }));
    }
    tally
}

/// Returns the score, session and passage of each match, the best first. On a tie the newer session comes first.
fn rank(tallies: &[Tally], terms: usize) -> Vec<(f64, usize, usize)> {
    let matches = || {
        tallies.iter().enumerate().flat_map(|(session, tally)| tally.matches.iter().map(move |found| (session, found)))
    };
    let passages = tallies.iter().map(|tally| tally.passages).sum::<usize>() as f64;
    let average_length = tallies.iter().map(|tally| tally.length).sum::<usize>() as f64 / passages;
    let rarity = |term: usize| {
        let holders = matches().filter(|(_, found)| found.frequencies[term] > 0).count() as f64;
        ((passages - holders + 0.5) / (holders + 0.5)).ln_1p()
    };
    let rarities: Vec<f64> = (0..terms).map(rarity).collect();
    let score = |found: &Match| -> f64 {
        let saturation = K1 * (1.0 - B + B * found.length as f64 / average_length);
        let weigh = |(&frequency, rarity): (&u32, &f64)| {
            rarity * f64::from(frequency) * (K1 + 1.0) / (f64::from(frequency) + saturation)
        };
        found.frequencies.iter().zip(&rarities).map(weigh).sum()
    };
    let mut ranked: Vec<_> = matches().map(|(session, found)| (score(found), session, found.passage)).collect();
    ranked.sort_by(|left, right| right.0.total_cmp(&left.0));
    ranked
}

fn hit(entry: &Entry, passage: &Passage, score: f64, query: &Query) -> Hit {
    let header = &entry.head.header;
    Hit {
        session_id: header.session_id.clone(),
        title: header.title.clone(),
        job: header.job.clone(),
        kind: passage.kind,
        round: passage.round,
        step_id: passage.step.map(str::to_owned),
        subagent_id: passage.subagent.map(str::to_owned),
        score,
        snippet: snippet(&without_folders(&mask::text(&passage.text), query), query),
    }
}

/// A compiler prints an error's whole path before its message, and that alone would fill a snippet. A path keeps its
/// folders only if the query names one of them.
fn without_folders(passage: &str, query: &Query) -> String {
    let mut shortened = String::new();
    for word in passage.split_inclusive(char::is_whitespace) {
        let (folders, name) = word.split_at(word.rfind(['/', '\\']).unwrap_or(0));
        let mut is_kept = folders.len() < LONG_FOLDERS;
        query.scan(folders, |_, _| is_kept = true);
        shortened.extend([if is_kept { folders } else { "…" }, name]);
    }
    shortened
}

/// The part of the passage that contains the most different terms of the query.
fn snippet(passage: &str, query: &Query) -> String {
    let mut found = Vec::new();
    query.scan(passage, |term, at| found.push((at, term)));
    let variety = |first: &usize| {
        let near = found[*first..].iter().take_while(|(at, _)| at - found[*first].0 < SNIPPET_LENGTH - SNIPPET_LEAD);
        near.map(|(_, term)| term).collect::<BTreeSet<_>>().len()
    };
    let at = (0..found.len()).rev().max_by_key(variety).map_or(0, |first| found[first].0);
    let start = passage[..at].char_indices().rev().nth(SNIPPET_LEAD).map_or(0, |(index, _)| index);
    let shown: String = passage[start..].chars().take(SNIPPET_LENGTH).collect();
    let dots = |is_cut: bool| if is_cut { "…" } else { "" };
    format!("{}{}{}", dots(start > 0), text::one_line(&shown), dots(start + shown.len() < passage.len()))
}

fn table(hits: &[Hit]) -> Section {
    if hits.is_empty() {
        return Section::remark(word("No matches", "没有匹配项"));
    }
    let headers = word(["score", "session", "step", "job", "title"], ["得分", "会话", "步骤", "任务", "标题"]);
    Section { title: String::new(), headers: headers.into(), rows: hits.iter().map(row).collect() }
}

fn row(hit: &Hit) -> Row {
    let kind = match hit.kind {
        "title" => word("title", "标题"),
        "prompt" => word("prompt", "提示词"),
        _ => word("error", "错误"),
    };
    let place = match (&hit.step_id, hit.round) {
        (Some(step), _) => step.clone(),
        (None, Some(round)) => format!("{kind} {round}"),
        (None, None) => kind.into(),
    };
    let cells = vec![
        Cell::number(format!("{:.2}", hit.score)),
        Cell::whole(&hit.session_id),
        Cell::text(place),
        Cell::maybe(hit.job.as_ref()),
        Cell::maybe(hit.title.as_ref()),
    ];
    Row { cells, note: Some(Cell::text(&hit.snippet)) }
}
