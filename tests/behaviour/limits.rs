//! The judgement of limits, and the reading of their option.

use std::path::Path;

use metrics_core::fact::RecorderChange;
use metrics_core::limits::{Meter, Standing, Upcoming};
use metrics_core::snapshot::{LimitName, LimitStop, StopReason};
use metrics_core::source::opencode::recorder_event;
use metrics_core::tree::Tree;
use metrics_store::config::{Config, Environment};
use metrics_store::head::Head;
use metrics_store::runs::State;
use serde_json::{Value, json};

use crate::story::{ROOT, Story, fold, on_both};

const MINUTE: i64 = 60_000;

fn config(options: &Value) -> Config {
    Config::read(options, "test".into(), Path::new("/"), &Environment::default())
}

/// What the gate would say `later` milliseconds after the story's last event.
fn judge(story: &Story, options: &Value, later: i64) -> Option<LimitStop> {
    let (mut tree, config) = (Tree::new(ROOT), config(options));
    fold(&mut tree, &story.events);
    let (ledger, now) = (&tree.ledger, story.events.last().unwrap().0 + later);
    let spending = &Meter::default().read(ledger, config.prices());
    config.limits.judge(Standing { ledger, spending, rest_of_batch: 0.0, now }, &Upcoming::default(), config.prices())
}

fn reached(story: &Story, limits: &Value, later: i64) -> Option<LimitName> {
    judge(story, &json!({ "limits": limits }), later)?.limit
}

pub fn stop(story: &mut Story) {
    let stop = judge(story, &json!({ "limits": { "maxTokens": 1 } }), 0);
    story.emit("metrics.recorder", recorder_event(ROOT, &RecorderChange::Stopped(stop)).value["data"].take());
}

#[test]
fn spend_is_the_snapshots_at_every_event() {
    on_both(|story| {
        story.prompt("go").step().finish(1000).step().delegate("ses_child");
        story.on("ses_child").step().finish(700).idle().on(ROOT).finish(2000).idle();
        let (mut tree, mut meter) = (Tree::new(ROOT), Meter::default());
        for event in story.events.chunks(1) {
            fold(&mut tree, event);
            let (spending, snapshot) =
                (meter.read(&tree.ledger, config(&Value::Null).prices()), tree.clone().into_snapshot(0));
            assert_eq!(spending.tokens, snapshot.totals.usage.total_tokens().unwrap_or(0));
            assert_eq!(
                spending.list_cost.usd().unwrap_or(0.0).to_bits(),
                snapshot.digest.list_cost.usd.unwrap_or(0.0).to_bits()
            );
        }
        let tokens = story.snapshot().totals.usage.total_tokens().unwrap();
        assert_eq!(reached(story, &json!({ "maxTokens": tokens }), 0), Some(LimitName::Tokens));
        assert_eq!(reached(story, &json!({ "maxTokens": tokens + 1 }), 0), None);
    });
}

#[test]
fn a_subscription_is_judged_at_list_prices_or_not_at_all() {
    on_both(|story| {
        story.prompt("go").step().finish_with(&json!({ "input": 1_000_000, "output": 0 }), 0.0);
        let mut options = json!({ "limits": { "maxListCost": 3 } });
        let unpriced = judge(story, &options, 0).unwrap();
        assert_eq!((unpriced.reason, unpriced.model.as_deref()), (StopReason::NoPrice, Some("mock/alpha")));
        for (rate, reason) in [
            (json!(2.9), None),
            (json!(3), Some(StopReason::Reached)),
            (json!("x"), Some(StopReason::UnreadablePrices)),
        ] {
            options["prices"] = json!({ "*": { "input": rate, "output": 1 } });
            assert_eq!(judge(story, &options, 0).map(|stop| stop.reason), reason);
        }
    });
}

#[test]
fn time_leaves_out_rest_and_quotas_and_a_quiet_command_is_no_wait() {
    on_both(|story| {
        let limits = json!({ "maxDuration": "1h", "maxWait": "10m" });
        story.prompt("go").step().wait(5 * MINUTE).finish(10).idle().wait(600 * MINUTE).prompt("more").step();
        assert_eq!([9, 10].map(|later| reached(story, &limits, later * MINUTE)), [None, Some(LimitName::Wait)]);
        story.refuse("You exceeded your current quota, please check your plan and billing details.", 300 * MINUTE);
        assert_eq!(reached(story, &limits, 299 * MINUTE), None);
        story.wait(300 * MINUTE).resend().call("build", "bash", &json!({ "command": "make" }));
        assert_eq!([50, 56].map(|later| reached(story, &limits, later * MINUTE)), [None, Some(LimitName::Duration)]);
        story.ask("build");
        assert_eq!(reached(story, &limits, 10 * MINUTE), Some(LimitName::Wait));
    });
}

#[test]
fn a_stop_lasts_until_the_next_prompt() {
    on_both(|story| {
        let state = |story: &Story| State::of(&Head::of(&story.snapshot()), 0);
        story.prompt("go").step().finish(10);
        stop(story);
        assert!(state(story.idle()) == State::Stopped);
        assert!(state(story.wait(1).prompt("more").step().finish(10).idle()) == State::Completed);
    });
}

#[test]
fn a_mistake_in_a_limit_is_never_taken_for_no_limit() {
    let good = config(
        &json!({ "limits": { "maxListCost": "$5", "maxTokens": "20M", "maxWait": "1h 30m", "maxRepeats": null } }),
    );
    let maxima = LimitName::ALL.map(|limit| good.limits.get(limit));
    assert_eq!((maxima, good.warnings), ([Some(5.0), Some(2e7), None, None, None, None, Some(5.4e6)], Vec::new()));
    for options in [
        json!({ "limits": 5 }),
        json!({ "limits": { "maxCost": 5 } }),
        json!({ "limits": { "maxListCost": "five" } }),
        json!({ "limits": { "maxListCost": 0 } }),
        json!({ "limits": { "maxDuration": 3 } }),
        json!({ "limits": { "maxWait": "30M" } }),
        json!({ "limits": { "maxRepeats": 2 } }),
        json!({ "limits": { "maxFailedBuilds": 1.5 } }),
        json!({ "limit": {} }),
        json!({ "budget": { "maxTokens": 5 } }),
        json!({ "max_list_cost": 5 }),
        json!([{ "maxListCost": 5 }]),
        json!({ "maxCost": 5 }),
    ] {
        assert!(config(&options).limits.is_mistyped, "{options}");
    }
    for options in [
        json!({}),
        json!({ "limits": {} }),
        json!({ "limits": false }),
        json!({ "lines": 1, "job": 5, "maxRetries": 3 }),
    ] {
        assert!(!config(&options).is_gated(), "{options}");
    }
}

#[test]
fn a_step_whose_request_was_refused_is_free_and_no_gap() {
    let mut story = crate::story::Story::new(false);
    story.prompt("go").step().finish(1).step().emit("metrics.recorder", json!({ "change": "refused" })).idle();
    crate::assert_holds!(story.snapshot(), { "totals": { "cost": 0.25, "unreportedSteps": 0 }, "digest": { "gaps": [] } });
}
