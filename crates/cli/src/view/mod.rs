//! What people read: titled tables of cells, which a terminal, a page and a note each render in their own way.

pub mod costs;
pub mod details;
pub mod html;
pub mod markdown;
pub mod money;
pub mod secrets;
pub mod summary;
pub mod terminal;
pub mod why;

use crate::language::words;
use metrics_core::price::Cost;
use metrics_core::snapshot::BuildResult;
use metrics_store::runs::{Outcome, State};
pub use metrics_wording::{doubts, names, reason, text, units};

pub struct Section {
    pub title: String,
    /// Empty for a list of labelled facts.
    pub headers: Vec<&'static str>,
    pub rows: Vec<Row>,
}

#[derive(Default)]
pub struct Row {
    pub cells: Vec<Cell>,
    /// A line of its own under the row.
    pub note: Option<Cell>,
}

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    pub kind: Kind,
    pub tone: Tone,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    /// May be shortened to fit.
    #[default]
    Text,
    /// An id or a word that is of no use in part.
    Whole,
    Number,
}

#[derive(Clone, Copy, Default, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Warning,
    Bad,
    Muted,
    Strong,
}

/// Stands for what was not reported.
pub use metrics_core::words::units::UNKNOWN;

impl Section {
    pub fn table(title: &str, headers: &[&'static str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        let rows = rows.into_iter().map(|cells| Row { cells, note: None }).collect();
        Self { title: title.into(), headers: headers.into(), rows }
    }

    /// Facts without a value are left out.
    pub fn facts<'a>(title: &str, facts: impl IntoIterator<Item = (&'a str, Cell)>) -> Self {
        let known = facts.into_iter().filter(|(_, value)| !value.text.is_empty());
        Self::table(title, &[], known.map(|(label, value)| vec![Cell::whole(label).toned(Tone::Muted), value]))
    }

    /// A line of prose, or nothing if it is empty.
    pub fn remark(content: impl AsRef<str>) -> Self {
        let content = Some(Cell::text(content)).filter(|cell| !cell.text.is_empty());
        Self::table("", &[], content.map(|cell| vec![cell]))
    }

    /// What a screen says once of its outcomes and its costs.
    pub fn legend(outcomes: impl IntoIterator<Item = Outcome>, costs: impl IntoIterator<Item = Cost>) -> Self {
        Self::remark(words!("{} {}", "{}{}", names::meanings(outcomes), money::legend(costs)).trim())
    }

    pub fn remove_column(&mut self, header: &str) {
        let Some(column) = self.headers.iter().position(|name| *name == header) else { return };
        self.headers.remove(column);
        for row in self.rows.iter_mut().filter(|row| column < row.cells.len()) {
            row.cells.remove(column);
        }
    }

    /// Keeps the first `most` rows, and says in the title how many there were.
    pub fn keep_rows(&mut self, most: usize) {
        let all = self.rows.len();
        if all > most {
            self.title += &words!(" ({most} of {all})", "（共 {all} 项，显示 {most} 项）");
            self.rows.truncate(most);
        }
    }

    pub fn shorten_cells(&mut self, most_columns: usize) {
        for cell in self.rows.iter_mut().flat_map(|row| row.cells.iter_mut().chain(&mut row.note)) {
            cell.text = text::shorten(&cell.text, most_columns).into();
        }
    }

    /// How many columns to show: empty ones at the right are left off.
    pub fn columns(&self) -> usize {
        let last_filled = |row: &Row| row.cells.iter().rposition(|cell| !cell.text.is_empty());
        self.rows.iter().filter_map(last_filled).max().unwrap_or(0) + 1
    }

    pub fn is_numeric(&self, column: usize) -> bool {
        let mut cells = self.rows.iter().filter_map(|row| row.cells.get(column));
        !self.headers.is_empty() && cells.any(|cell| cell.kind == Kind::Number)
    }
}

impl Cell {
    /// Recorded text is made harmless here, once, for every renderer.
    pub fn text(content: impl AsRef<str>) -> Self {
        Self { text: text::one_line(content.as_ref()), ..Self::default() }
    }

    pub fn maybe(content: Option<impl AsRef<str>>) -> Self {
        content.map_or_else(|| Self::text(UNKNOWN), Self::text)
    }

    /// The start of what may be a long message.
    pub fn excerpt(content: &str) -> Self {
        Self::text(text::shorten(&text::one_line(content), 200))
    }

    pub fn whole(content: impl AsRef<str>) -> Self {
        Self { kind: Kind::Whole, ..Self::text(content) }
    }

    pub fn number(content: String) -> Self {
        Self { text: content, kind: Kind::Number, tone: Tone::Plain }
    }

    /// A count of things that should not have happened.
    pub fn faults(count: u64) -> Self {
        Self::number(units::count(count)).toned(if count > 0 { Tone::Bad } else { Tone::Plain })
    }

    pub fn state(state: State) -> Self {
        Self::whole(names::state(state)).toned(match state {
            State::Completed => Tone::Good,
            State::Running => Tone::Strong,
            State::Stuck | State::Stopped | State::Aborted => Tone::Warning,
            State::Dead | State::Failed => Tone::Bad,
        })
    }

    pub fn outcome(outcome: Outcome) -> Self {
        Self::whole(names::outcome(outcome)).toned(match outcome {
            Outcome::Green => Tone::Good,
            Outcome::Done => Tone::Plain,
            Outcome::Running => Tone::Strong,
            Outcome::Stuck | Outcome::Stopped | Outcome::Aborted => Tone::Warning,
            Outcome::Red | Outcome::Dead | Outcome::Failed => Tone::Bad,
        })
    }

    pub fn verdict(result: BuildResult) -> Self {
        Self::whole(names::build_result(result)).toned(match result {
            BuildResult::Success => Tone::Good,
            BuildResult::Failed => Tone::Bad,
            _ => Tone::Plain,
        })
    }

    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }
}
