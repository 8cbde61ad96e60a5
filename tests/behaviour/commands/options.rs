//! What the commands make of the configuration, and of slips in it.

use serde_json::json;

use super::machine::Machine;
use super::nights::two_nights;
use crate::assert_holds;
use metrics_core::snapshot::LimitName;
use metrics_store::config::Config;

const USERS_FILE: &str = ".config/opencode/opencode-metrics.json";

#[test]
fn doctor_says_where_each_value_came_from() {
    let mut machine = Machine::new();
    machine.write(USERS_FILE, r#"{"enabled":false,"job":"mine"}"#);
    machine.configure(json!({ "job": "notes" }));
    machine.environment.variables.insert("OPENCODE_METRICS_BATCH".into(), "monday".into());
    let report = machine.json("doctor");
    let (options, project) = (&report["config"]["options"], &report["config"]["source"]);
    assert_holds!(options, {
        "enabled": { "value": false }, "job": { "value": "notes", "source": project },
        "dirs.metricsDir": { "source": project }, "batch": { "value": "monday", "source": "OPENCODE_METRICS_BATCH" },
    });
    let user = options["enabled"]["source"].as_str().unwrap();
    assert_eq!(std::path::Path::new(user), machine.path(USERS_FILE));
    assert_eq!(report["problems"][0], format!("Recording is off: {user} sets enabled to false"));
    assert!(machine.text("doctor").contains(r#""monday", from OPENCODE_METRICS_BATCH"#));
    assert!(machine.text("doctor --lang zh").contains("记录已关闭"));
    assert_eq!(machine.json("doctor --lang zh"), report);
}

#[test]
fn prices_that_are_plainly_meant_apply() {
    let machine = two_nights();
    machine.configure(json!({}));
    let cost = |prices: &str| {
        machine.write(USERS_FILE, &format!(r#"{{"prices":{{"*":{prices}}}}}"#));
        assert_eq!(machine.run("list").stderr, "");
        machine.json("why mon-maps")["listCost"].as_f64().unwrap()
    };
    let meant = cost(r#"{"input":90,"output":450,"cacheRead":9}"#);
    assert!(meant > cost(r#"{"input":1,"output":1}"#));
    for slip in [r#"{"input":"90","output":450,"cache_read":9}"#, r#"{"input":90 "output":450,"cacheRead":9}"#] {
        assert!((cost(slip) - meant).abs() < 1e-9, "{slip}");
    }
}

#[test]
fn a_projects_prices_replace_only_the_users_that_they_cover() {
    let machine = two_nights();
    let model =
        machine.json("summary --job maps --by model")["groups"][0]["key"].as_str().unwrap().replace("mock/", "");
    let rates = |rate: u32| json!({ "input": rate, "output": rate });
    let cost = |project| {
        machine.configure(json!({ "prices": project }));
        machine.json("why mon-maps")["listCost"].as_f64().unwrap()
    };
    machine.write(USERS_FILE, &json!({ "prices": { &model: rates(100) } }).to_string());
    let users = cost(json!({}));
    for (project, share) in [
        (json!({ "another-model": rates(1) }), 1.0),
        (json!({ "*": { "cacheLifetimeMs": 1000 } }), 1.0),
        (json!({ &model: rates(50) }), 0.5),
        (json!({ "*": rates(25) }), 0.25),
        (json!({ "mock/*": rates(10) }), 0.1),
    ] {
        assert!((cost(project.clone()) / users - share).abs() < 1e-9, "{project}");
    }
}

#[test]
fn prices_that_cannot_be_read_are_named_by_every_command_and_keep_no_limit() {
    let machine = Machine::new();
    machine.record(super::nights::Job::new("mon-maps", "03-02 22:00").build(super::nights::GREEN).end("Done."));
    let limits = ["--max-list-cost 999", "--max-findings-cost 999", "--all --max-total-list-cost 999"];
    let codes = || limits.map(|limit| machine.run(&format!("check {limit}")).code);
    assert_eq!(codes(), [0; 3]);
    for options in [
        r#"{"prices":{"*":{"input":"three","output":15}}}"#,
        r#"{"prices":{"*":{"input":3,75,"output":15}}}"#,
        r#"{"prices":[{"input":3,"output":15}]}"#,
        r#"{"pricing":{"*":{"input":3,"output":15}}}"#,
        r#"{"prices":{},"my-model":{"input":3,"output":15}}"#,
    ] {
        machine.write(USERS_FILE, options);
        assert_eq!(codes(), [1; 3], "{options}");
        for line in ["list", "summary --json", "show", "why", "export", "prices", "check --max-cost 999"] {
            let output = machine.run(line);
            assert_eq!((output.code, output.stderr.matches("costs may be wrong").count()), (0, 1), "{line}");
        }
    }
    machine.configure(json!({ "prices": { "*": { "input": 3, "output": 15 } } }));
    assert_eq!(codes(), [0; 3], "the project's prices replace the user's");
}

#[test]
fn doctor_finds_a_limit_that_would_refuse_the_first_request() {
    let machine = Machine::new();
    let refusals = |host: &str, options: &str| {
        machine.write(".config/opencode/opencode.json", host);
        machine.write(USERS_FILE, options);
        let problems = machine.json("doctor")["problems"].to_string();
        ["no price is known for own/unheard", "Every request is refused"].map(|words| problems.contains(words))
    };
    let (unpriced, limit) = (r#"{"model":"own/unheard"}"#, r#"{"limits":{"maxListCost":5}}"#);
    assert_eq!(refusals(unpriced, limit), [true, false]);
    assert_eq!(refusals(unpriced, r#"{"limits":{"maxTokens":5}}"#), [false, false]);
    assert_eq!(refusals(unpriced, r#"{"limits":{"maxTokens":5}"#), [false, true]);
    let priced = r#"{"model":"own/unheard","provider":{"own":{"models":{"unheard":{"cost":{"input":1,"output":2}}}}}}"#;
    assert_eq!(refusals(priced, limit), [false, false]);
}

#[test]
fn a_stopped_run_is_told_from_a_crash_and_fails_the_check() {
    let (machine, mut story) = (Machine::new(), crate::story::Story::new(false));
    crate::limits::stop(story.prompt("go").step().finish(10));
    machine.record(story.idle());
    let listed = machine.json("list --status stopped");
    assert_holds!(listed, [{ "outcome": "stopped", "stoppedBy": "maxTokens" }]);
    let check = machine.run("check");
    assert_eq!(check.code, 1);
    for text in [check.stdout, machine.text("list"), machine.text("show"), machine.text("summary")] {
        assert!(text.contains("tokens, and its limit is 1 (maxTokens)"), "{text}");
    }
}

#[test]
fn money_is_read_and_shown_in_the_currency_and_json_stays_in_usd() {
    let machine = two_nights();
    let currency = json!({ "code": "CNY", "perUsd": 8 });
    machine.configure(json!({}));
    let in_usd = ["list --json", "check mon-maps --max-cost 0.01 --json"].map(|line| (line, machine.run(line).stdout));
    machine.configure(json!({ "currency": currency }));
    for (line, output) in in_usd {
        assert_eq!(machine.run(line).stdout, output);
    }
    for line in ["list --job maps", "show mon-maps", "why mon-maps", "summary", "diff mon-maps tue-maps"] {
        let screen = machine.text(line);
        assert!(screen.contains('¥') && !screen.contains('$'), "{screen}");
    }
    assert!(machine.text("show mon-maps").contains("¥0.51 "));

    let cost = |rates| {
        machine.configure(json!({ "prices": { "*": rates }, "currency": currency }));
        machine.json("why mon-maps")["listCost"].as_f64().unwrap()
    };
    assert_eq!(
        json!(cost(json!({ "input": "¥80", "output": "160元" }))),
        json!(cost(json!({ "input": 10, "output": 20 })))
    );
}

#[test]
fn a_limit_in_another_currency_needs_its_rate() {
    let machine = Machine::new();
    let limits = |options| Config::read(&options, "test".into(), &machine.path(""), &machine.environment).limits;
    let yuan = |max| limits(json!({ "limits": { "maxListCost": max }, "currency": { "code": "cny", "perUsd": 8 } }));
    for (max, usd) in [("¥30", 3.75), ("￥30", 3.75), ("30 CNY", 3.75), ("30", 30.0), ("$30", 30.0)] {
        assert_eq!(yuan(max).get(LimitName::ListCost), Some(usd), "{max}");
    }
    assert!(yuan("€30").is_mistyped && yuan("¥$30").is_mistyped);
    for currency in [json!(null), json!({ "code": "CNY", "perUsd": 0 })] {
        assert!(limits(json!({ "limits": { "maxListCost": "¥30" }, "currency": currency })).is_mistyped);
    }
}
