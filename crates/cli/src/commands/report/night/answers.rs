//! The tables of `summary --detailed` that the page shows too.

use schemars::JsonSchema;
use serde::Serialize;

use super::super::table::Table;
use crate::commands::summary::details;
use crate::language::word;
use crate::night::studied::Studied;
use crate::night::summary::{self, By, Summary};
use crate::view::Section;

/// These tables always stay on the page, so they must not grow with the runs.
const MOST_ROWS: usize = 12;
const MOST_COLUMNS: usize = 300;

#[derive(Serialize, JsonSchema)]
pub struct Answers {
    time: Vec<Table>,
    providers: Vec<Table>,
    /// By model, provider and host, each only where there is more than one.
    merits: Vec<Table>,
}

impl Answers {
    pub fn of(summary: &Summary, runs: &[Studied]) -> Self {
        let choices = [
            (By::Model, word("By model", "按模型")),
            (By::Provider, word("By provider", "按提供商")),
            (By::Host, word("By host", "按宿主")),
        ];
        let merits = choices.into_iter().filter_map(|(by, title)| {
            let groups = Some(summary::groups(runs, by, &summary.latest)).filter(|groups| groups.len() > 1)?;
            let mut table = Section { title: title.into(), ..details::merits(&groups, None) };
            table.headers[1..3]
                .copy_from_slice(&word(["builds passed", "cost per pass"], ["构建通过", "每次通过费用"]));
            Some(table)
        });
        Self {
            time: tables(details::time(summary)),
            providers: tables(details::providers(summary)),
            merits: tables(merits),
        }
    }
}

fn tables(sections: impl IntoIterator<Item = Section>) -> Vec<Table> {
    let cut = |mut section: Section| {
        section.keep_rows(MOST_ROWS);
        section.shorten_cells(MOST_COLUMNS);
        Table::of(&section)
    };
    sections.into_iter().filter_map(cut).collect()
}
