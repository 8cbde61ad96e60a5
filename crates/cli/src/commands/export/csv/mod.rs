//! CSV tables of whole runs. An empty cell is "not reported".
//!
//! Every row ends in a key, a machine, a first work and a version, so that a database can replace it when its run is
//! loaded again.

mod row;
mod sums;
mod work;

use std::collections::HashMap;
use std::io::{self, Write};

use serde_json::{Value, json};

use self::row::{Record, Row, columns};
use crate::share::{self, Shared, Sharing};
use crate::view::text;
use crate::{Context, Result, clock};
use metrics_core::night::errors::{self, RunError};
use metrics_core::price::Prices;
use metrics_core::snapshot::{MetricsOutput, Millis, Step, ToolCall};
use metrics_store::runs::{Run, State};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Table {
    Sessions,
    /// Subagents' steps included
    Steps,
    /// One row per call
    Tools,
    /// What a session spent, by batch, day, model and agent
    Spend,
    /// A session's build errors, one row for each kind
    Errors,
}

/// Makes one table.
pub struct Sheet<'a> {
    table: Table,
    with_text: bool,
    prices: Prices<'a>,
    prepare: Box<dyn Fn(Run) -> Result<Shared> + 'a>,
    clean: Box<dyn Fn(Value) -> Value>,
    /// Taken before any run is read, so that no row claims to be newer than what it says.
    exported_at: Millis,
}

impl<'a> Sheet<'a> {
    pub fn new(table: Table, sharing: &'a Sharing, context: &'a Context) -> Self {
        Self {
            table,
            with_text: sharing.with_text,
            prices: context.prices(),
            prepare: Box::new(sharing.preparer(context)),
            clean: Box::new(share::cleaner(&context.environment.home)),
            exported_at: clock::now(),
        }
    }

    /// The records of a whole run.
    pub fn records(&self, run: Run) -> Result<Vec<Record>> {
        let header = &run.snapshot.header;
        let mut names = (self.clean)(json!({ "session_id": header.session_id, "machine": header.machine }));
        names["first_work"] = header.start_time.max(0).into();
        let version = version(header.end_time, self.exported_at);
        // Errors without a code are told apart by their text, which sharing removes.
        let errors = errors::of_run(&run.snapshot, self.prices);
        let rows = self.rows(run, &errors)?;
        Ok(stamp(rows, &names, &version))
    }

    pub fn write(&self, runs: impl Iterator<Item = Vec<Record>>, out: &mut dyn Write) -> io::Result<()> {
        let mut writer = csv::Writer::from_writer(out);
        writer.write_record(self.column_names())?;
        for record in runs.flatten() {
            writer.write_record(record.iter().map(|(_, value)| cell(value)))?;
        }
        writer.flush()
    }

    fn rows(&self, run: Run, errors: &[RunError]) -> Result<Vec<Row>> {
        Ok(match self.table {
            Table::Sessions => vec![work::session(&(self.prepare)(run)?, errors.len())],
            Table::Steps => work::steps(&(self.prepare)(run)?, self.with_text),
            Table::Tools => work::calls(&(self.prepare)(run)?.run.snapshot, self.with_text),
            Table::Spend => sums::spend(&run, self.prices, &self.clean),
            Table::Errors => sums::errors(&run.snapshot.header, errors, self.with_text, &self.clean),
        })
    }

    /// They come from a blank run's row, so that each column's name is written only next to its value.
    fn column_names(&self) -> Vec<String> {
        let steps = vec![Step { tools: vec![ToolCall::default()], ..Step::default() }.into()];
        let blank = Run { snapshot: MetricsOutput { steps, ..MetricsOutput::default() }, state: State::Completed };
        let rows = self.rows(blank, &[RunError::default()]).unwrap_or_default();
        stamp(rows, &Value::Null, "").into_iter().take(1).flatten().map(|(name, _)| name).collect()
    }
}

/// A number that grows with the run's last work, and then with the time of the export. So a stale copy of a run loses
/// whenever it is exported, and what changes no work, such as a label, a death or a price, wins by being read later.
fn version(last_work: Millis, exported_at: Millis) -> String {
    format!("{}{exported_at:013}", last_work.max(0))
}

/// Ends each row with its key, and the machine, first work and version of its run.
fn stamp(rows: Vec<Row>, names: &Value, version: &str) -> Vec<Record> {
    let mut uses: HashMap<String, u64> = HashMap::new();
    let stamped = rows.into_iter().map(|(identity, mut record)| {
        let parts = std::iter::once(&names["session_id"]).chain(&identity).map(|part| part.as_str().unwrap_or(""));
        let key = parts.collect::<Vec<_>>().join("/");
        // Some providers give two calls of one step the same id, or none.
        let count = *uses.entry(key.clone()).and_modify(|count| *count += 1).or_insert(1);
        let key = if count > 1 { format!("{key}#{count}") } else { key };
        record.extend(columns(json!({
            "row_key": key, "machine": names["machine"], "first_work": names["first_work"], "version": version,
        })));
        record
    });
    stamped.collect()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(content) => {
            let content = text::inert(content);
            // A spreadsheet would run these as formulas. One that looks guarded already gets a quote too, so that a
            // reader can always take one away.
            let bare = content.trim_start_matches('\'');
            let is_formula = bare.starts_with('\t') || bare.trim_start().starts_with(['=', '+', '-', '@']);
            format!("{}{content}", if is_formula { "'" } else { "" })
        }
        other => other.to_string(),
    }
}
