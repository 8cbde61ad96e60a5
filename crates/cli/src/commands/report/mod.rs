//! `report`: one HTML file that needs nothing else, for a run or a whole night.
//!
//! Every judgement, sum and sentence is made here, and embedded as JSON. The modules in `page/` only lay it out.
//! Their types are generated from the structs here, so run `npm run generate` after changing one.

mod allowance;
mod bilingual;
mod document;
mod lanes;
mod night;
mod places;
mod records;
mod run;
mod script;
mod steps;
mod table;
mod texts;
mod wording;

use std::path::{Path, PathBuf};

pub use self::document::page_schema;

use self::allowance::{Allowance, Parts};
use self::document::Document;
use self::run::{ReportedRun, Terms};
use crate::clock;
use crate::selection::{Filter, LATEST};
use crate::share::Sharing;
use crate::view::units;
use crate::{Context, Ending, Result, SUCCESS};

const EXAMPLES: &str = "\
Examples:
  opencode-metrics report --all --since 12h
  opencode-metrics report --all --batch tuesday --baseline monday
  opencode-metrics report --job notes-app --with-text -o notes-app.html";

/// Write a page about a run or a whole night: one HTML file that works offline, without text unless asked
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Report {
    /// An id, a unique prefix, `latest` or a snapshot's path
    #[arg(default_value = LATEST)]
    id: String,
    /// The file to write, or - for standard output [default: <session id>.html, or night.html with --all]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Every run that passes the filters, on a page that opens on the night
    #[arg(long, conflicts_with = "id")]
    all: bool,
    /// Compare the runs with this earlier batch [default: the latest two batches among them]
    #[arg(long, value_name = "BATCH", requires = "all")]
    baseline: Option<String>,
    /// How many megabytes the page may take; past that older runs lose their text, steps and findings, or are only counted
    #[arg(long, value_name = "MB", default_value = "20", value_parser = megabytes)]
    max_size: f64,
    #[command(flatten)]
    sharing: Sharing,
    #[command(flatten)]
    filter: Filter,
}

impl Report {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let (allowance, now) = (Allowance::new((self.max_size * 1e6) as usize), clock::now());
        let (share, with_text) = (&self.sharing.preparer(context), self.sharing.with_text);
        let terms = Terms { share, prices: context.prices(), allowance: &allowance, with_text, now };
        let (name, overview, night) = if self.all {
            let (overview, night) = night::overview(self, context, &terms)?;
            ("night.html".into(), overview, Some(night))
        } else {
            let run = context.run(&self.id, &self.filter)?;
            let reported = ReportedRun::prepare(run, &terms)?;
            reported.offer_parts(0, &allowance);
            (reported.run.file_name("html"), reported.overview(), None)
        };
        let language = context.console.is_language_chosen.then_some(context.console.language);
        let (max_size, parts) = (self.max_size, Parts::new());
        let mut document = Document { overview, night, parts, unlisted: 0, with_text, max_size, language, now };
        let is_short = document.fit(allowance);
        let path = self.output.clone().unwrap_or_else(|| name.into());
        context.console.write_to(Some(&path), |out| document.write(out))?;
        if is_short {
            let lost = match document.unlisted {
                0 => "text, steps or findings".into(),
                runs => {
                    format!("{}, which only the totals count, and", units::plural(runs as u64, "older run"))
                        + " the text, steps or findings of others"
                }
            };
            let advice = "raise --max-size, or choose fewer runs";
            context.console.warn(&format_args!("to keep within {max_size} MB, {lost} are left out: {advice}"));
        }
        if path != Path::new("-") {
            context.console.say(context.directory.join(path).display())?;
        }
        Ok(SUCCESS)
    }
}

fn megabytes(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|size: &f64| size.is_finite() && *size >= 0.0).ok_or("expected a number, such as 50")
}
