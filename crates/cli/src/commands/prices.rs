//! `prices`: which rates apply to a model, and where are they from?

use metrics_core::words::Currency;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;

use crate::clock;
use crate::context::Context;
use crate::ending::{Ending, SUCCESS};
use crate::error::{Error, Result};
use crate::language::{word, words};
use crate::selection::Filter;
use crate::view::why::{how_to_price, wording};
use crate::view::{Cell, Section, UNKNOWN, units};
use metrics_core::price::catalogue::{self, CATALOGUE, Listed, Peak};
use metrics_core::price::{Origin, OwnPrice, bare_name};
use metrics_core::snapshot::{Millis, Rates};

/// Show which rates price a model, and their source and date
#[derive(clap::Args)]
#[command(
    after_help = "A step that its host priced above 0 keeps that figure, unless the `prices` option names its model or the figure is known to be wrong.\n\nExamples:\n  opencode-metrics prices\n  opencode-metrics prices plan/claude-sonnet-4-5 --json"
)]
pub struct Prices {
    /// As provider/model, or a model alone [default: the option's, your runs' and the catalogue's]
    model: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Price {
    model: String,
    source: Origin,
    /// The option's pattern, or the catalogue's name for the model.
    entry: Option<String>,
    date: Option<String>,
    #[serde(flatten)]
    rates: Rates,
    #[serde(skip_serializing_if = "Option::is_none")]
    resellers: Option<u64>,
    /// What each speed tier multiplies the rates by.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    speeds: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    peak: Option<Peak>,
}

impl Prices {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let prices = match &self.model {
            Some(model) => {
                vec![of_model(context, model).ok_or_else(|| context.console.language.speak(|| unpriced(model)))?]
            }
            None => (context.config.prices.iter().filter_map(|own| Price::own(&own.pattern, own)))
                .chain(recorded(context))
                .chain(CATALOGUE.models.iter().map(|listed| Price::listed(&listed.name, listed, clock::now())))
                .collect(),
        };
        if self.json {
            context.console.print_json(&json!({ "catalogue": about_catalogue(), "prices": prices }))?;
        } else {
            context.console.present(|| vec![table(&prices), sources(context, &prices)])?;
        }
        Ok(SUCCESS)
    }
}

fn of_model(context: &Context, model: &str) -> Option<Price> {
    let own = context.prices().own_price(model, |price| price.rates.is_some());
    let is_it = |price: &Price| price.model == model || price.model.ends_with(&format!("/{model}"));
    own.and_then(|own| Price::own(model, own)).or_else(|| recorded(context).into_iter().find(is_it)).or_else(|| {
        let found = catalogue::find(model)?;
        let price = Price::listed(model, found.listed, clock::now());
        Some(match found.speed {
            Some(speed) => price.at_speed(speed.as_str()),
            None => price,
        })
    })
}

pub fn about_catalogue() -> serde_json::Value {
    let mut about = json!(CATALOGUE.about);
    about["ageDays"] = CATALOGUE.about.age_in_days(clock::now()).into();
    about
}

/// As in "2026-12-11, 19 days old".
pub fn catalogue_age() -> String {
    let (date, days) = (&CATALOGUE.about.date, CATALOGUE.about.age_in_days(clock::now()));
    word(format!("{date}, {} old", units::plural(days, "day")), format!("{date}，距今 {days} 天"))
}

/// The latest rates that a host had for each model.
fn recorded(context: &Context) -> Vec<Price> {
    let mut prices: Vec<Price> = Vec::new();
    for entry in context.entries(&Filter::default()) {
        for spend in entry.head.digest.spend.iter().flatten().rev() {
            if let Some((model, rates)) = spend.model.as_ref().zip(spend.rates.as_ref())
                && prices.iter().all(|price| price.model != *model)
            {
                prices.push(Price::recorded(model, rates, entry.head.header.end_time));
            }
        }
    }
    prices
}

fn unpriced(model: &str) -> Error {
    let name = bare_name(model);
    let similar: Vec<_> = CATALOGUE.models.iter().filter(|listed| bare_name(&listed.name).contains(&name)).collect();
    let hint = wording::list(similar.iter().map(|listed| listed.name.clone()));
    let hint =
        if hint.is_empty() { hint } else { words!(" (the catalogue has {hint})", "（价目表中有 {hint}）") };
    Error(words!("no price for `{model}`{hint}. {}", "`{model}` 没有价格{hint}。{}", how_to_price(model)))
}

impl Price {
    fn new(model: &str, source: Origin, rates: &Rates) -> Self {
        let (entry, date, resellers, speeds, peak) = Default::default();
        Self { model: model.into(), source, entry, date, rates: rates.clone(), resellers, speeds, peak }
    }

    fn own(model: &str, own: &OwnPrice) -> Option<Self> {
        Some(Self { entry: Some(own.pattern.clone()), ..Self::new(model, Origin::Option, own.rates.as_ref()?) })
    }

    fn recorded(model: &str, rates: &Rates, at: Millis) -> Self {
        Self {
            date: units::iso_time(at).split('T').next().map(Into::into),
            ..Self::new(model, Origin::Recorded, rates)
        }
    }

    fn listed(model: &str, listed: &Listed, now: Millis) -> Self {
        let (entry, date) = (Some(listed.name.clone()), Some(CATALOGUE.about.date.clone()));
        let (resellers, speeds, peak) = (listed.resellers, listed.speeds.clone(), listed.peak.clone());
        Self { entry, date, resellers, speeds, peak, ..Self::new(model, Origin::Catalogue, listed.rates_at(now)) }
    }

    fn at_speed(mut self, speed: &str) -> Self {
        let factor = std::mem::take(&mut self.speeds).get(speed).copied().unwrap_or(1.0);
        Self { entry: self.entry.map(|entry| format!("{entry}-{speed}")), rates: self.rates.times(factor), ..self }
    }

    fn source(&self) -> String {
        let name = match self.source {
            Origin::Option => word("option", "选项"),
            Origin::Catalogue if self.resellers.is_some() => word("resellers", "转售商"),
            Origin::Catalogue => word("catalogue", "价目表"),
            Origin::Recorded | Origin::Billed => word("host", "宿主"),
        };
        self.date.as_ref().map_or_else(|| name.into(), |date| format!("{name} {date}"))
    }
}

fn table(prices: &[Price]) -> Section {
    let mut lines = Vec::new();
    for price @ Price { rates, .. } in prices {
        let base = [Some(rates.input), Some(rates.output), rates.cache_read, rates.cache_write];
        lines.push((Cell::whole(price.entry.as_ref().unwrap_or(&price.model)), base, price.source()));
        lines.extend(rates.tiers.iter().map(|tier| {
            let name = words!("  above {} tokens", "  超过 {} token", units::count(tier.above));
            let rates = [Some(tier.input), Some(tier.output), tier.cache_read, tier.cache_write];
            (Cell { text: name, ..Cell::default() }, rates, String::new())
        }));
        let speeds = price.speeds.iter().map(|(speed, factor)| (words!("  {speed} tier", "  {speed} 档"), *factor));
        let peak = price.peak.iter().map(|peak| {
            let hours: Vec<_> = peak.hours.iter().map(|[start, end]| format!("{start}-{end}")).collect();
            (words!("  weekdays {} UTC", "  工作日 {} 时（UTC）", hours.join(", ")), peak.factor)
        });
        lines.extend(speeds.chain(peak).map(|(name, factor)| {
            (Cell { text: name, ..Cell::default() }, base.map(|rate| Some(rate? * factor)), String::new())
        }));
    }
    let currency = Currency::current();
    let (sign, code) = (currency.sign(), currency.code());
    let all = || lines.iter().flat_map(|(_, rates, _)| rates.iter().flatten()).map(|rate| rate * currency.per_usd);
    let decimals = if all().all(|rate| (rate * 100.0 - (rate * 100.0).round()).abs() < 1e-9) { 2 } else { 4 };
    let rows = lines.into_iter().map(|(name, rates, source)| {
        let rates = rates.map(|rate| {
            Cell::number(
                rate.map_or_else(|| UNKNOWN.into(), |rate| format!("{sign}{:.decimals$}", rate * currency.per_usd)),
            )
        });
        [vec![name], rates.into(), vec![Cell::text(source)]].concat()
    });
    let headers = word(
        ["model", "input", "output", "cache read", "cache write", "source"],
        ["模型", "输入", "输出", "缓存读取", "缓存写入", "来源"],
    );
    let chinese = if currency == Currency::USD {
        "每百万 token 的美元价格".into()
    } else {
        format!("每百万 token 的价格（{code}）")
    };
    Section::table(&word(format!("{code} per million tokens"), chinese), &headers, rows)
}

fn sources(context: &Context, prices: &[Price]) -> Section {
    let about = &CATALOGUE.about;
    let is_used = |origin| prices.iter().any(|price| price.source == origin);
    let facts = [
        (
            is_used(Origin::Option),
            word("option", "选项"),
            words!("`prices` in {}", "{} 中的 `prices`", context.config.price_sources.join(", ")),
        ),
        (
            is_used(Origin::Recorded),
            word("host", "宿主"),
            word("recorded with the latest run of the model", "随该模型最近一次运行记录").into(),
        ),
        (is_used(Origin::Catalogue), word("catalogue", "价目表"), catalogue_age()),
        (is_used(Origin::Catalogue), word("made from", "数据来源"), format!("{} ({})", about.source, about.licence)),
        (
            prices.iter().any(|price| price.resellers.is_some()),
            word("resellers", "转售商"),
            word(
                "the catalogue's usual rates for a model that its maker doesn't list",
                "厂商未列出的模型，取价目表中最常见的价格",
            )
            .into(),
        ),
    ];
    let used = facts.into_iter().filter(|(is_used, ..)| *is_used);
    Section::facts(word("Sources", "来源"), used.map(|(_, name, meaning)| (name, Cell::text(meaning))))
}
