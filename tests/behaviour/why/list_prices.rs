//! What the catalogue makes of a step: its name, date, hour and speed, and the host's own figure.

use metrics_core::price::{Cost, Prices, catalogue};
use metrics_core::snapshot::{Rates, Speed, Step, Tokens, Usage};
use serde_json::Value;

use super::script::assert_near;

const TUESDAY_PEAK: &str = "2026-11-03T02:00:00Z";
const TUESDAY_NOON: &str = "2026-11-03T04:00:00Z";

fn step(at: &str, input: u64, read: u64, cost: Option<f64>) -> Step {
    Step {
        start_time: chrono::DateTime::parse_from_rfc3339(at).unwrap().timestamp_millis(),
        usage: Usage { tokens: Some(Tokens::new(input, 0, None, Some(read), None)), cost },
        ..Step::default()
    }
}

fn price(model: &str, step: &Step) -> Cost {
    Prices::default().tariff(Some(model), None).of_step(step)
}

#[track_caller]
fn assert_estimate(cost: Cost, usd: f64) {
    assert!(cost.is_estimate && !cost.is_partial, "{cost:?}");
    assert_near(cost.known, usd);
}

#[test]
fn every_default_model_of_the_pinned_hosts_and_agents_has_a_price() {
    let read = |path: &str| -> Value {
        let text = std::fs::read_to_string(format!("{}/../__test__/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        serde_json::from_str(&text).unwrap()
    };
    let noted = read("fixtures/default-models.json");
    for manifest in ["hosts/package.json", "agents/package.json"].map(read) {
        for (name, version) in manifest["dependencies"].as_object().unwrap() {
            assert_eq!(&noted["pins"][name], version, "{name} has changed: run `node scripts/prices.mjs`");
        }
    }
    for (program, models) in noted["defaults"].as_object().unwrap() {
        let models: Vec<_> = models.as_array().unwrap().iter().map(|model| model.as_str().unwrap()).collect();
        let unpriced: Vec<_> = models.iter().filter(|model| catalogue::find(model).is_none()).collect();
        assert!(!models.is_empty() && unpriced.is_empty(), "{program}: {unpriced:?}");
    }
}

#[test]
fn a_speed_tier_multiplies_the_price_by_the_models_own_factor() {
    for (model, speed, usd, standard) in [
        ("openai/gpt-5.5", Some(Speed::Fast), 1.25, 0.5),
        ("openai/gpt-5.5-fast", None, 1.25, 0.5),
        ("openai/gpt-5.5-fast", Some(Speed::Fast), 1.25, 0.5),
        ("openai/gpt-5.5", Some(Speed::Standard), 0.5, 0.5),
        ("openai/gpt-5.2", Some(Speed::Flex), 0.0875, 0.175),
        ("openai/gpt-6-astra-ultrafast", None, 6.0, 1.0),
        ("anthropic/claude-opus-4-8", Some(Speed::Fast), 1.0, 0.5),
        ("relay/kimi-k3", Some(Speed::Fast), 0.3, 0.3),
    ] {
        let step = Step { speed, ..step(TUESDAY_NOON, 100_000, 0, None) };
        let tariff = Prices::default().tariff(Some(model), None);
        assert_estimate(tariff.of_step(&step), usd);
        assert_estimate(tariff.at_standard_speed(&step), standard);
    }
    let fast = Step { speed: Some(Speed::Fast), ..step(TUESDAY_NOON, 100_000, 0, None) };
    assert!(price("anthropic/claude-haiku-4-5", &fast).is_partial);
    let recorded = Rates { input: 12.5, ..Rates::default() };
    assert_estimate(Prices::default().tariff(Some("openai/gpt-5.5-fast"), Some(&recorded)).of_step(&fast), 1.25);
}

#[test]
fn a_step_has_the_price_of_its_date_and_hour() {
    let recorded = Rates { input: 0.435, output: 0.87, ..Rates::default() };
    for (at, usd) in
        [(TUESDAY_PEAK, 1.32), (TUESDAY_NOON, 0.66), ("2026-11-07T02:00:00Z", 0.66), ("2026-08-04T02:00:00Z", 0.435)]
    {
        for recorded in [None, Some(&recorded)] {
            let tariff = Prices::default().tariff(Some("plan/deepseek-v4-pro"), recorded);
            assert_estimate(tariff.of_step(&step(at, 1_000_000, 0, None)), usd);
        }
    }
}

#[test]
fn a_hosts_figure_gives_way_only_where_it_is_known_to_be_wrong() {
    let billed = |model, at, usd| price(model, &step(at, 1_000_000, 0, Some(usd)));
    assert_estimate(billed("deepseek/deepseek-v4-pro", TUESDAY_PEAK, 0.66), 1.32);
    assert_estimate(billed("deepseek/deepseek-v4-pro", TUESDAY_NOON, 1.32), 0.66);
    assert_estimate(billed("deepseek/deepseek-v4-pro", TUESDAY_NOON, 0.435), 0.66);
    assert_estimate(price("alibaba/qwen3-coder-plus", &step(TUESDAY_NOON, 1000, 10_000, Some(0.001))), 0.003);
    assert_estimate(price("openai/gpt-5.5", &step(TUESDAY_NOON, 250_000, 0, Some(2.5))), 1.25);
    assert_eq!(billed("deepseek/deepseek-v4-pro", TUESDAY_NOON, 0.66), Cost::exact(0.66));
    assert_eq!(billed("deepseek/deepseek-v4-pro", TUESDAY_PEAK, 0.5), Cost::exact(0.5));
    assert_eq!(billed("reseller/deepseek-v4-pro", TUESDAY_PEAK, 0.66), Cost::exact(0.66));
}

#[test]
fn a_missing_read_rate_is_the_published_share_of_input() {
    let (reads, recorded) = (step(TUESDAY_NOON, 0, 10_000, None), Rates { input: 2.0, ..Rates::default() });
    assert_estimate(price("plan/qwen3-coder-plus", &reads), 0.002);
    assert_estimate(Prices::default().tariff(Some("plan/qwen3-coder-plus"), Some(&recorded)).of_step(&reads), 0.004);
}

#[test]
fn plans_and_gateways_names_lead_to_the_model() {
    let entry = |model| catalogue::find(model).map(|found| found.listed.name.as_str());
    for (model, name) in [
        ("kimi/kimi/k3[1m]", "moonshotai/kimi-k3"),
        ("anthropic/k3-256k", "moonshotai/kimi-k3"),
        ("kimi-code-plan-cn/k3.1-pro-highspeed", "moonshotai/kimi-k3.1-pro-highspeed"),
        ("kimi-for-coding/k2p5", "moonshotai/kimi-k2.5"),
        ("relay/kimi-k2-thinking", "moonshotai/kimi-k2-thinking"),
        ("relay/GLM5.3", "zai/glm-5.3"),
        ("anthropic/glm-5.3-highspeed[1m]", "zai/glm-5.3"),
        ("fireworks/accounts/fireworks/models/glm-5p2", "zai/glm-5.2"),
        ("relay/qwen-3.7-plus", "alibaba/qwen3.7-plus"),
        ("alibaba-coding-plan-cn/qwen3-coder-plus", "alibaba-cn/qwen3-coder-plus"),
        ("local/gpt-5.5", "openai/gpt-5.5"),
        ("ollama/minimax-m2.7:cloud", "minimax/MiniMax-M2.7"),
        ("ollama/gpt-oss:120b-cloud", "openai/gpt-oss-120b"),
        ("relay/claude-sonnet-4-5-20250929-thinking", "anthropic/claude-sonnet-4-5"),
        ("relay/claude-4.6-opus", "anthropic/claude-opus-4-6"),
        ("relay/gpt-5.5-xhigh", "openai/gpt-5.5"),
    ] {
        assert_eq!(entry(model), Some(name), "{model}");
    }
    assert_eq!(["a/k99", "a/glm-5.3-fast", "ollama/unheard-of:cloud", "a/carefree"].map(entry), [None; 4]);
}

#[test]
fn a_free_or_local_model_costs_nothing() {
    let elsewhere = Rates { input: 2.0, ..Rates::default() };
    for model in ["opencode/glm-5.3-flash-free", "openrouter/a/b:free", "opencode/big-pickle", "llama.cpp/glm-5.3"] {
        let tariff = Prices::default().tariff(Some(model), Some(&elsewhere));
        assert_eq!(tariff.of_step(&step(TUESDAY_NOON, 1000, 1000, Some(0.0))).whole(), Some(0.0), "{model}");
    }
}
