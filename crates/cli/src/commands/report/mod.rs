//! `report`: one HTML file that needs nothing else. Tables are written here; the script only draws.

mod charts;

use std::path::{Path, PathBuf};

use crate::selection::{Filter, LATEST};
use crate::share::{Shared, Sharing};
use crate::view::{Cell, details, html, money, summary, units, why};
use crate::{Context, Ending, Result, SUCCESS, console};
use metrics_core::price::Cost;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// Write a run's report: one HTML file that works offline, without text unless asked
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  opencode-metrics report\n  opencode-metrics report --job notes-app --with-text -o notes-app.html"
)]
pub struct Report {
    /// An id, a unique prefix, `latest` or a snapshot's path
    #[arg(default_value = LATEST)]
    id: String,
    /// The file to write, or - for standard output [default: <session id>.html]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    sharing: Sharing,
    #[command(flatten)]
    filter: Filter,
}

impl Report {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let session = self.sharing.preparer(context)(context.run(&self.id, &self.filter)?)?;
        let path = self.output.clone().unwrap_or_else(|| session.run.file_name("html").into());
        console::write_to(Some(&path), |out| out.write_all(self.page(&session).as_bytes()))?;
        if path != Path::new("-") {
            console::say(context.directory.join(path).display())?;
        }
        Ok(SUCCESS)
    }

    fn page(&self, Shared { run: session, explanation }: &Shared) -> String {
        let (snapshot, header) = (&session.snapshot, &session.snapshot.header);
        let mut tables = vec![summary::cost(snapshot, explanation)];
        tables.extend(why::sections(snapshot, explanation));
        tables.extend([summary::overview(session), summary::time(snapshot), summary::code(snapshot)]);
        tables.extend([summary::caveats(session), summary::failures(snapshot, usize::MAX)]);
        tables.extend(details::all(snapshot));
        let usage = snapshot.totals.usage;
        let headlines = [
            ("status", session.state.as_str().into()),
            ("cost", html::escape(&money::text(Cost::billed_run(&snapshot.totals)))),
            ("list cost", html::escape(&money::text(explanation.list_cost))),
            ("tokens", units::brief_count(usage.total_tokens())),
            ("cache hit", units::percent(snapshot.totals.cache_hit_ratio)),
            ("duration", units::duration(header.duration())),
            ("steps", units::count(snapshot.totals.steps)),
            ("failures", units::count(snapshot.failures.len() as u64)),
        ];
        let fill = |slot: &str| match slot {
            "title" => html::escape(&Cell::text(header.title.as_ref().unwrap_or(&header.session_id)).text),
            "state" => session.state.as_str().into(),
            "headlines" => {
                headlines.each_ref().map(|(name, value)| format!("<div><dt>{name}</dt><dd>{value}</dd></div>")).concat()
            }
            "tables" => html::render(&tables),
            "contents" => if self.sharing.with_text {
                "Holds text, with common secrets masked."
            } else {
                "Holds figures and titles only."
            }
            .into(),
            // Without `<`, nothing in the data can end its element.
            "data" => charts::data(snapshot).to_string().replace('<', "\\u003c"),
            "style" => STYLE.into(),
            "script" => SCRIPT.into(),
            _ => String::new(),
        };
        // One pass over the template, so that a slot's name inside recorded text stays text.
        PAGE.split("@@")
            .enumerate()
            .map(|(index, piece)| if index % 2 == 1 { fill(piece) } else { piece.into() })
            .collect()
    }
}
