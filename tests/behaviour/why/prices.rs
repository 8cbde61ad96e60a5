use std::path::Path;

use metrics_core::price::{Cost, Prices, spellings};
use metrics_core::snapshot::{Rates, Step, Tokens, Usage};
use metrics_store::config::{Config, Environment};
use serde_json::{Value, json};

use super::script::{Script, assert_near};

fn config(prices: &Value) -> Config {
    Config::read(&json!({ "prices": prices }), "test".into(), Path::new("/"), &Environment::of_process())
}

fn flat(input: f64) -> Rates {
    Rates { input, ..Rates::default() }
}

fn step(input: u64, read: u64, write: u64, cost: Option<f64>) -> Step {
    Step {
        usage: Usage { tokens: Some(Tokens::new(input, 0, None, Some(read), Some(write))), cost },
        ..Step::default()
    }
}

#[test]
fn the_option_comes_before_the_bill_the_recorded_rates_and_the_catalogue() {
    let (config, recorded) = (config(&json!({ "own": { "input": 1, "output": 0 } })), flat(3.0));
    let prices = Prices { own: &config.prices, ..Prices::default() };
    let cost = |model, recorded, billed| prices.tariff(Some(model), recorded).of_step(&step(1_000_000, 0, 0, billed));
    assert_eq!(cost("x/own", Some(&recorded), Some(2.0)), Cost::estimate(1.0));
    assert_eq!(cost("x/other", Some(&recorded), Some(2.0)), Cost::exact(2.0));
    assert_eq!(cost("x/other", Some(&recorded), Some(0.0)), Cost::estimate(3.0));
    assert_eq!(cost("openai/gpt-5", Some(&recorded), None), Cost::estimate(3.0));
    assert_eq!(cost("openai/gpt-5", None, None), Cost::estimate(1.25));
}

#[test]
fn the_most_exact_pattern_wins() {
    let entry = |input: u32| json!({ "input": input, "output": 0 });
    let config = config(
        &json!({ "*": entry(1), "plan/*": entry(2), "glm-*-air": entry(3), "GLM-5": entry(4), "plan/glm-5": entry(5) }),
    );
    let prices = Prices { own: &config.prices, ..Prices::default() };
    let rates = ["a/b", "plan/b", "plan/glm-4-air", "a/z/glm-5", "plan/glm-5", "a/glm-55"];
    assert_eq!(rates.map(|model| prices.tariff(Some(model), None).own.unwrap().input as u32), [1, 2, 3, 4, 5, 1]);
}

#[test]
fn tiers_price_the_whole_request_and_an_hours_cache_costs_double() {
    let tiers = [json!({ "above": 200_000, "input": 6, "output": 20 })];
    let config =
        config(&json!({ "m": { "input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75, "tiers": tiers } }));
    let cost =
        |step: Step| Prices { own: &config.prices, ..Prices::default() }.tariff(Some("m"), None).of_step(&step).known;
    assert_near(cost(step(100_000, 100_000, 0, None)), 0.3 + 0.03);
    assert_near(cost(step(100_000, 200_000, 0, None)), 0.6 + 0.12);
    assert_near(cost(Step { cache_write_1h: Some(60_000), ..step(0, 0, 100_000, None) }), 0.36 + 0.15);
}

#[test]
fn rates_are_read_as_they_are_plainly_meant() {
    let tiers = json!([{ "above": 200_000, "input": 6, "output": 20 }]);
    let meant =
        config(&json!({ "m": { "input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 4, "tiers": tiers } }));
    for entry in [
        json!({ "input": "3", "output": " $15.00", "cache_read": "0.3", "Cache-Write": 4, "tiers": tiers }),
        json!({ "Input": 3, "output": 15, "cache": { "read": 0.3, "write": 4 }, "context_over_200k": { "input": 6, "output": "20" } }),
    ] {
        let config = config(&json!({ "m": entry }));
        assert_eq!((&config.prices, config.warnings), (&meant.prices, vec![]), "{entry}");
    }
}

#[test]
fn a_bad_entry_costs_only_itself_and_is_named() {
    let bad = [
        json!({ "input": 1 }),
        json!({ "input": -1, "output": 1 }),
        json!({ "input": "1,500", "output": 1 }),
        json!({ "input": "NaN", "output": 1 }),
        json!({ "input": 1, "output": 1, "cache_read": 1, "cacheRead": 2 }),
        json!({ "input": 1, "output": 1, "cach": 1 }),
        json!({ "input": 1, "output": 1, "tiers": [{ "input": 2, "output": 2 }] }),
        json!({}),
        json!([1, 2]),
    ];
    for entry in bad {
        let config = config(&json!({ "bad": entry, "good": { "input": 0, "output": 0 } }));
        assert_eq!((config.prices.len(), config.warnings.len()), (1, 1), "{entry}");
        assert!(config.warnings[0].to_string().starts_with("test: prices.bad: expected"));
    }
}

#[test]
fn nothing_unpriced_is_zero() {
    assert_eq!((Cost::UNKNOWN + Cost::ZERO).usd(), None);
    assert_eq!(Cost::billed(step(10, 0, 0, Some(0.0)).usage).usd(), None);
    let mut script = Script::new();
    script.step().step().last().usage.cost = Some(0.0);
    let partial = script.explain().list_cost;
    assert_eq!(
        (partial.usd(), partial.whole(), partial.unpriced_steps),
        (script.snapshot.steps[0].usage.cost.map(|usd| (usd * 1e12).round() / 1e12), None, 1)
    );
    let free = config(&json!({ "mock/*": { "input": 0, "output": 0 } }));
    assert_eq!(script.explain_at(Prices { own: &free.prices, ..Prices::default() }).list_cost.whole(), Some(0.0));
}

#[test]
fn a_gateways_spelling_leads_to_the_model_and_a_near_miss_does_not() {
    let finds = |model: &str, name: &str| spellings(model).iter().any(|spelling| spelling == name);
    for model in [
        "plan/claude-sonnet-4-5",
        "github-copilot/Claude-Sonnet-4.5",
        "openrouter/anthropic/claude-sonnet-4.5",
        "amazon-bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "google-vertex/claude-sonnet-4-5@20250929",
        "anthropic/claude-sonnet-4-5[1m]",
        "antigravity/Claude Sonnet 4.5 (Thinking)",
    ] {
        assert!(finds(model, "claude-sonnet-4-5"), "{model}");
    }
    for model in ["a/claude-sonnet-4", "a/claude-sonnet-4-55", "a/claude-sonnet-4-5-high", "a/my-claude-sonnet-4-5"] {
        assert!(!finds(model, "claude-sonnet-4-5"), "{model}");
    }
}
