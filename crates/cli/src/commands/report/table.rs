//! Turns the tables that a terminal shows into data for the page.

use schemars::JsonSchema;
use serde::Serialize;

use crate::view::{Cell, Row, Section, Tone};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Table {
    title: String,
    /// Empty for a list of labelled facts.
    headers: Vec<&'static str>,
    /// For each column, whether it holds numbers.
    is_numeric: Vec<bool>,
    rows: Vec<TableRow>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct TableRow {
    cells: Vec<TableCell>,
    /// A line of its own under the row.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<TableCell>,
    /// The number of the step that the row links to.
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<usize>,
    /// The id of the run that the row links to.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<String>,
    /// In a table that sorts, the figure behind each cell that has one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    values: Vec<Option<f64>>,
}

/// A cell's text alone, or its text and the CSS class that colours it.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum TableCell {
    Plain(String),
    Toned(String, &'static str),
}

impl Table {
    /// Returns `None` for a section without rows, which the page leaves out.
    pub fn of(section: &Section) -> Option<Self> {
        let columns = section.columns();
        let row = |Row { cells, note }: &Row| TableRow {
            cells: cells.iter().take(columns).map(TableCell::of).collect(),
            note: note.as_ref().filter(|note| !note.text.is_empty()).map(TableCell::of),
            step: None,
            run: None,
            values: Vec::new(),
        };
        (!section.rows.is_empty()).then(|| Self {
            title: section.title.clone(),
            headers: section.headers.iter().take(columns).copied().collect(),
            is_numeric: (0..columns).map(|column| section.is_numeric(column)).collect(),
            rows: section.rows.iter().map(row).collect(),
        })
    }

    /// Links each row to the matching item of `steps`.
    pub fn linking_steps(section: &Section, steps: impl Iterator<Item = Option<usize>>) -> Option<Self> {
        let mut table = Self::of(section)?;
        table.rows.iter_mut().zip(steps).for_each(|(row, step)| row.step = step);
        Some(table)
    }

    /// Lets the reader sort the rows, by the matching item of `values`.
    pub fn sorting_by(mut self, values: impl Iterator<Item = Vec<Option<f64>>>) -> Self {
        self.rows.iter_mut().zip(values).for_each(|(row, values)| row.values = values);
        self
    }

    /// Links each row to the matching item of `runs`.
    pub fn linking_runs(section: &Section, runs: impl Iterator<Item = Option<String>>) -> Option<Self> {
        let mut table = Self::of(section)?;
        table.rows.iter_mut().zip(runs).for_each(|(row, run)| row.run = run);
        Some(table)
    }
}

impl TableCell {
    pub fn of(cell: &Cell) -> Self {
        match cell.tone {
            Tone::Plain => Self::Plain(cell.text.clone()),
            tone => Self::Toned(cell.text.clone(), tone.into()),
        }
    }
}
