//! The file itself: the page's sources and its data, in one piece of HTML.

use std::collections::BTreeMap;
use std::io::{self, Write};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use schemars::JsonSchema;
use serde::Serialize;
use strum::VariantArray;

use super::allowance::{Allowance, Part, Parts};
use super::bilingual::Bilingual;
use super::night::NightSummary;
use super::run::{Overview, RunDetails, RunEntry};
use super::script::embeddable;
use super::steps::{Mark, PackedSteps};
use super::texts::Texts;
use super::wording;
use crate::language::{Language, word};
use crate::view::{html, names, units};
use metrics_core::snapshot::{Millis, WaitKind};
use metrics_core::words::Currency;
use metrics_store::runs::Outcome;

macro_rules! sources {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("page/", $name)))),+] };
}

const SHELL: &str = include_str!("page/index.html");
const STYLE: &str = concat!(include_str!("page/vendor/uplot.min.css"), include_str!("page/style.css"));
const CHART_LIBRARY: &str = include_str!("page/vendor/uplot.min.js");
const LICENCES: [(&str, &str); 2] = sources!("vendor/lit-html.LICENSE", "vendor/uplot.LICENSE");
const MODULES: &[(&str, &str)] = &sources!(
    "charts.js",
    "data.js",
    "errors.js",
    "format.js",
    "main.js",
    "meanings.js",
    "night-timeline.js",
    "night.js",
    "place.js",
    "plot.js",
    "route.js",
    "run.js",
    "runs-table.js",
    "step-list.js",
    "step-plots.js",
    "step.js",
    "timeline-plot.js",
    "widgets.js",
    "zoom.js",
    "vendor/lit-html.min.js"
);
const NOT_IN_A_URL: &AsciiSet = &CONTROLS.add(b'%').add(b'#').add(b'?');

pub struct Document {
    pub overview: Overview,
    /// `None` on the page of a single run.
    pub night: Option<Bilingual<NightSummary>>,
    pub parts: Parts,
    /// How many runs were taken out of the overview.
    pub unlisted: usize,
    pub with_text: bool,
    /// In megabytes.
    pub max_size: f64,
    /// `None` leaves the choice to the browser.
    pub language: Option<Language>,
    pub now: Millis,
}

/// The content of the element `#overview`, which the page reads first.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct PageIndex<'a> {
    written_at: String,
    version: &'static str,
    /// What stands before an amount of money.
    currency_sign: String,
    /// What one USD is in the reader's currency.
    per_usd: f64,
    with_text: bool,
    /// In megabytes.
    max_size: f64,
    names: Bilingual<Vocabulary>,
    /// Null on the page of a single run.
    night: Option<&'a Bilingual<NightSummary>>,
    runs: Vec<&'a Bilingual<RunEntry>>,
    /// How many older runs there was no room to list.
    unlisted: usize,
}

/// The words that people read for the keys in the data.
#[derive(Serialize, JsonSchema)]
struct Vocabulary {
    outcomes: BTreeMap<String, &'static str>,
    waits: Vec<NamedWait>,
    marks: Vec<NamedMark>,
}

#[derive(Serialize, JsonSchema)]
struct NamedWait {
    #[schemars(with = "String")]
    key: WaitKind,
    name: &'static str,
}

#[derive(Serialize, JsonSchema)]
struct NamedMark {
    key: Mark,
    name: &'static str,
}

#[derive(Serialize)]
struct ImportMap {
    imports: BTreeMap<String, String>,
}

/// The JSON Schema of all data in a page. `npm run generate` turns it into `page/embedded.d.ts`.
pub fn page_schema() -> schemars::Schema {
    let generator = schemars::generate::SchemaSettings::draft07().for_serialize().into_generator();
    generator.into_root_schema_for::<(PageIndex, RunDetails, PackedSteps, Texts)>()
}

impl Document {
    /// Takes the runs and the parts that there is room for. Returns whether anything was left out.
    pub fn fit(&mut self, allowance: Allowance) -> bool {
        let mut runs = std::mem::take(&mut self.overview.runs);
        self.unlisted = runs.len();
        // A comma follows each.
        runs.truncate(allowance.listed(self.size(), runs.iter().map(|(_, entry)| embeddable(entry).len() + 1)));
        self.unlisted -= runs.len();
        let last_place = runs.last().map_or(0, |(place, _)| *place);
        self.overview.runs = runs;
        let (parts, is_short) = allowance.finish(self.size(), last_place);
        self.parts = parts;
        is_short || self.unlisted > 0
    }

    /// In bytes.
    fn size(&self) -> usize {
        let mut written = Vec::new();
        self.write(&mut written).map_or(0, |()| written.len())
    }

    /// Fills the `@@name@@` slots of `index.html` in one pass, so that recorded text is never mistaken for a slot.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for (index, piece) in SHELL.split("@@").enumerate() {
            match (index % 2 == 1).then_some(piece) {
                Some("title") => write!(out, "{}", html::escape(&self.overview.title))?,
                Some("licences") => LICENCES.iter().try_for_each(|(name, text)| write!(out, "\n{name}\n\n{text}"))?,
                Some("language") => write!(out, "{}", self.language.map_or("", |own| own.speak(|| word("en", "zh"))))?,
                Some("style") => write!(out, "{STYLE}")?,
                Some("plain") => write!(out, "{}", html::render(&self.overview.plain))?,
                Some("data") => self.write_data(out)?,
                Some("charts") => write!(out, "{CHART_LIBRARY}")?,
                Some("modules") => write!(out, "{}", embeddable(&import_map()))?,
                _ => write!(out, "{piece}")?,
            }
        }
        Ok(())
    }

    /// Each run's steps are an element of their own, so that the browser parses only those that it shows.
    fn write_data(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut element =
            |id: &str, json: &str| writeln!(out, r#"<script id="{id}" type="application/json">{json}</script>"#);
        let index = PageIndex {
            written_at: units::local_time(self.now),
            version: env!("CARGO_PKG_VERSION"),
            currency_sign: Currency::current().sign(),
            per_usd: Currency::current().per_usd,
            with_text: self.with_text,
            max_size: self.max_size,
            names: Bilingual::new(vocabulary),
            night: self.night.as_ref(),
            runs: self.overview.runs.iter().map(|(_, entry)| entry).collect(),
            unlisted: self.unlisted,
        };
        element("overview", &embeddable(&index))?;
        self.parts.iter().try_for_each(|((_, part, place), json)| match part {
            Part::Details => element(&format!("details-{place}"), json),
            Part::Steps => element(&format!("steps-{place}"), json),
            Part::Texts => element(&format!("texts-{place}"), json),
        })
    }
}

/// Lets the modules import each other inside one file, with no bundler.
fn import_map() -> ImportMap {
    let imports = MODULES.iter().map(|(name, source)| {
        // A module loaded from a data URL can't import a relative path, so it imports the map's names instead.
        let source = source.replace(" from './", " from 'page/");
        let url = format!("data:text/javascript;charset=utf-8,{}", utf8_percent_encode(&source, NOT_IN_A_URL));
        (format!("page/{name}"), url)
    });
    ImportMap { imports: imports.collect() }
}

fn vocabulary() -> Vocabulary {
    Vocabulary {
        outcomes: Outcome::VARIANTS
            .iter()
            .map(|&outcome| (outcome.into_str().to_owned(), wording::outcome(outcome)))
            .collect(),
        waits: WaitKind::ALL.iter().map(|&key| NamedWait { key, name: names::wait(key) }).collect(),
        marks: Mark::VARIANTS.iter().map(|&key| NamedMark { key, name: key.name() }).collect(),
    }
}
