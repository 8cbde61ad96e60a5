//! The list prices built into the plugin. `scripts/prices.mjs` writes `models.json`, and `NOTICE` credits its sources.

mod listed;

use std::collections::HashMap;
use std::sync::LazyLock;

use chrono::{DateTime, NaiveDate};
use serde::{Deserialize, Serialize};

pub use listed::{Listed, Peak};

use super::names::{self, bare_name, spellings};
use crate::hash;
use crate::snapshot::{Millis, Speed};

#[derive(Deserialize)]
pub struct Catalogue {
    pub about: About,
    pub models: Vec<Listed>,
    /// Other names for some of `models`: a plan's, with its provider, or a bare one that resellers share.
    aliases: Vec<(String, String)>,
    /// The place in `models` of each name, with and without its provider.
    #[serde(skip)]
    places: HashMap<String, usize>,
}

#[derive(Deserialize, Serialize)]
pub struct About {
    pub source: String,
    pub date: String,
    pub licence: String,
}

/// What a model's name leads to.
#[derive(Clone, Copy)]
pub struct Found {
    pub listed: &'static Listed,
    /// Set when the name is the model's with a tier after it, as opencode's `gpt-5.5-fast` is.
    pub speed: Option<Speed>,
    /// The name's provider is the one whose price this is.
    pub is_from_maker: bool,
}

impl About {
    pub fn age_in_days(&self, now: Millis) -> u64 {
        let today = DateTime::from_timestamp_millis(now).unwrap_or_default().date_naive();
        self.date.parse::<NaiveDate>().map_or(0, |date| (today - date).num_days().max(0).unsigned_abs())
    }
}

static FREE: LazyLock<Listed> = LazyLock::new(|| Listed::free("free or local"));

const TEXT: &str = include_str!("models.json");

/// Changes with any price in the catalogue.
pub static FINGERPRINT: LazyLock<String> = LazyLock::new(|| hash::of_text(TEXT));

pub static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    let mut catalogue: Catalogue = serde_json::from_str(TEXT).expect("a valid catalogue");
    for (place, model) in catalogue.models.iter().enumerate() {
        catalogue.places.insert(model.name.to_lowercase(), place);
        catalogue.places.entry(bare_name(&model.name)).or_insert(place);
    }
    for (alias, name) in &catalogue.aliases {
        if let Some(&place) = catalogue.places.get(&bare_name(name)) {
            catalogue.places.entry(alias.to_lowercase()).or_insert(place);
        }
    }
    catalogue
});

/// The entry for `model`, whoever serves it. A name that is merely similar finds nothing.
pub fn find(model: &str) -> Option<Found> {
    let model = model.to_lowercase();
    if names::is_free(&model) {
        return Some(Found { listed: &FREE, speed: None, is_from_maker: false });
    }
    let (listed, speed) = entry(&model).map(|listed| (listed, None)).or_else(|| {
        let (name, word) = model.rsplit_once('-')?;
        let (listed, speed) = (entry(name)?, Speed::named(word)?);
        listed.speeds.contains_key(speed.as_str()).then_some((listed, Some(speed)))
    })?;
    let is_from_maker = listed.resellers.is_none() && model.split('/').next() == Some(listed.maker());
    Some(Found { listed, speed, is_from_maker })
}

fn entry(model: &str) -> Option<&'static Listed> {
    let place_of = |name: &str| CATALOGUE.places.get(name).copied();
    let place = place_of(model)
        // A plan sells what its provider lists, and a provider's prices differ by region.
        .or_else(|| place_of(&model.replace("-coding-plan", "").replace("-token-plan", "")))
        .or_else(|| spellings(model).iter().find_map(|name| place_of(name)))?;
    CATALOGUE.models.get(place)
}
