//! The file itself: the page's sources and its data, in one piece of HTML.

use std::io::{self, Write};
use strum::VariantArray;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::allowance::{Part, Parts};
use super::steps;
use super::words::{self, embeddable};
use crate::view::{Section, html, names, units};
use metrics_core::snapshot::{Millis, WaitKind};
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
    "format.js",
    "main.js",
    "night-timeline.js",
    "night.js",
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
    pub parts: Parts,
    pub with_text: bool,
    /// In megabytes.
    pub max_size: f64,
    pub now: Millis,
}

/// What the page always holds.
pub struct Overview {
    pub title: String,
    /// Null on the page of one run.
    pub night: Value,
    pub runs: Vec<Value>,
    /// For a preview that runs no script, such as a mail client's.
    pub plain: Vec<Section>,
}

impl Document {
    /// One pass over the shell, so that a slot's name inside recorded text stays text.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for (index, piece) in SHELL.split("@@").enumerate() {
            match (index % 2 == 1).then_some(piece) {
                Some("title") => write!(out, "{}", html::escape(&self.overview.title))?,
                Some("licences") => LICENCES.iter().try_for_each(|(name, text)| write!(out, "\n{name}\n\n{text}"))?,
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
        let overview = json!({
            "writtenAt": units::local_time(self.now), "version": env!("CARGO_PKG_VERSION"), "withText": self.with_text,
            "maxSize": self.max_size, "names": words::in_both(vocabulary),
            "night": self.overview.night, "runs": self.overview.runs,
        });
        element("overview", &embeddable(&overview))?;
        self.parts.iter().try_for_each(|((part, place), json)| match part {
            Part::Steps => element(&format!("steps-{place}"), json),
            Part::Texts => element(&format!("texts-{place}"), json),
        })
    }
}

/// Lets the modules import each other inside one file, with no bundler.
fn import_map() -> Value {
    let imports = MODULES.iter().map(|(name, source)| {
        // Nothing is relative to a data URL.
        let source = source.replace(" from './", " from 'page/");
        let url = format!("data:text/javascript;charset=utf-8,{}", utf8_percent_encode(&source, NOT_IN_A_URL));
        (format!("page/{name}"), Value::from(url))
    });
    json!({ "imports": imports.collect::<Map<_, _>>() })
}

/// The words for the keys in the data.
fn vocabulary() -> Value {
    let outcomes =
        Outcome::VARIANTS.iter().map(|&outcome| (outcome.into_str().to_owned(), Value::from(names::outcome(outcome))));
    json!({
        "outcomes": Map::from_iter(outcomes),
        "waits": WaitKind::ALL.map(|kind| json!({ "key": kind, "name": names::wait(kind) })),
        "marks": steps::Mark::ALL.map(|mark| json!({ "key": mark, "name": mark.name() })),
    })
}
