//! Where to look first after an import. The latest run, which `why` would explain, is often a trifle.

use crate::context::Context;
use crate::language::{word, words};
use crate::night::studied::{self, Studied};
use crate::view::why::savings;
use crate::view::{Cell, Section, money};
use metrics_core::price::Cost;
use metrics_core::why::savings::best;

/// Names the dearest run and the best saving of all history. It is empty for a lone run with nothing to save.
pub fn next_steps(context: &Context) -> Vec<Section> {
    let runs = studied::study(context, &context.all_entries());
    let cost = |run: &Studied| run.study.slices.iter().map(|slice| slice.list_cost).sum::<Cost>();
    let (all, whole) = (best(runs.iter().map(|run| &run.study.replay)), runs.iter().map(cost).sum());
    let saving = savings::leading(&all, whole).first().map(|saving| {
        let (title, range) = (savings::title(saving), savings::range(saving));
        words!("{title}, {range}: `opencode-metrics summary`", "{title}，{range}：`opencode-metrics summary`")
    });
    let priced = runs.iter().filter(|run| cost(run).known > 0.0 && (runs.len() > 1 || saving.is_some()));
    let dearest = priced.max_by(|a, b| cost(a).known.total_cmp(&cost(b).known)).map(|run| {
        let (cost, id) = (money::text(cost(run)), &run.entry.head.header.session_id);
        words!("{cost}: `opencode-metrics why {id}`", "{cost}：`opencode-metrics why {id}`")
    });
    let facts = [(word("most expensive run", "最贵的运行"), dearest), (word("best saving", "最能省钱的改动"), saving)];
    let facts = facts.map(|(label, text)| (label, Cell::text(text.unwrap_or_default())));
    vec![Section::facts(word("Where to look first", "先看哪里"), facts)]
}
