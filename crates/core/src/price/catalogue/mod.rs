//! The list prices built into the plugin. `scripts/prices.mjs` writes `models.json`.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::names::{bare_name, spellings};
use crate::hash;
use crate::snapshot::Rates;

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

#[derive(Deserialize)]
pub struct Listed {
    /// As "provider/model".
    pub name: String,
    pub rates: Rates,
    /// Set when the maker no longer lists the model: how many resellers charge these rates.
    pub resellers: Option<u64>,
}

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
pub fn find(model: &str) -> Option<&'static Listed> {
    let place_of = |name: &String| CATALOGUE.places.get(name).copied();
    let place = place_of(&model.to_lowercase()).or_else(|| spellings(model).iter().find_map(place_of))?;
    CATALOGUE.models.get(place)
}
