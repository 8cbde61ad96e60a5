//! How money, dates and messages read, whichever command prints them.

use serde_json::json;

use super::machine::{Machine, at};
use super::nights::{GREEN, Job, RED, two_nights};
use crate::assert_holds;
use crate::story::Story;
use metrics_core::price::Cost;
use metrics_core::words::money;

#[test]
fn a_cost_has_two_decimals_and_a_limit_keeps_its_own() {
    let lacking = |usd| Cost { is_partial: true, ..Cost::estimate(usd) };
    let costs = [Cost::estimate(0.7907), Cost::exact(0.009), Cost::exact(0.03 - 0.02), Cost::ZERO];
    assert_eq!(costs.map(money::text), ["$0.79", "under $0.01", "$0.01", "$0.00"]);
    assert_eq!([0.7907, 0.009, 0.0].map(lacking).map(money::text), ["at least $0.79", "-", "-"]);
    assert_eq!([5.0, 0.005, 0.125].map(money::limit), ["$5.00", "$0.005", "$0.125"]);
}

#[test]
fn the_bill_is_shown_only_where_it_differs_from_the_cost() {
    let machine = two_nights();
    for (prices, differs) in [(json!({}), false), (json!({ "*": { "input": 30, "output": 150 } }), true)] {
        machine.configure(json!({ "prices": prices }));
        for line in ["list --job maps", "show mon-maps", "why mon-maps", "summary --job maps", "diff mon-maps tue-maps"]
        {
            let screen = machine.text(line).to_lowercase();
            assert_eq!(screen.contains("billed"), differs, "{screen}");
            assert_eq!(screen.matches("estimates from list prices").count(), usize::from(differs), "{screen}");
        }
        assert_eq!(machine.sidebar("mon-maps").contains(&"Billed|$0.06".into()), differs);
    }
}

#[test]
fn rounds_subagents_and_fix_cycles_of_a_subscription_have_the_costs_of_why() {
    let (machine, mut job) = (Machine::new(), Job::new("tue-notes", "03-03 22:00"));
    machine.configure(json!({ "prices": { "mock/plan": { "input": 30, "output": 150, "cacheRead": 3 } } }));
    job.on_plan("plan").build(RED).delegate("ses_fixer", |fixer| _ = fixer.edit("Index.ets")).build(GREEN);
    machine.record(job.end("Done."));
    let (why, shown) = (machine.json("why"), machine.text("show --detailed"));
    let cost_in = |title: &str| {
        let row = shown.lines().skip_while(|line| *line != title).nth(2).unwrap();
        row.split(' ').find_map(|word| word.strip_prefix('$')?.parse::<f64>().ok()).unwrap()
    };
    let [whole, child] = [&why["listCost"], &why["sessions"][1]["listCost"]].map(|usd| usd.as_f64().unwrap());
    assert!((cost_in("Rounds") - whole).abs() < 0.005 && (cost_in("Subagents") - child).abs() < 0.005, "{shown}");
    assert!(child < cost_in("Fix cycles") && cost_in("Fix cycles") < whole, "{shown}");
}

#[test]
fn check_reads_its_limits_as_the_options_do() {
    let machine = two_nights();
    let unknown = machine.run("check mon-maps --max-cost ¥30");
    assert!(unknown.code == 2 && unknown.stderr.contains("'¥30' for --max-cost"), "{}", unknown.stderr);

    machine.configure(json!({ "currency": { "code": "CNY", "perUsd": 8 } }));
    for flag in ["max-cost", "max-list-cost", "max-findings-cost", "max-total-cost", "max-total-list-cost"] {
        let code = |limit| machine.run(&format!("check --all --batch tue --job maps --{flag} {limit}")).code;
        assert_eq!(["¥0.4", "0.4元", "¥2", "0.4", "$0.4", "€2"].map(code), [1, 1, 0, 0, 0, 2], "{flag}");
    }
    assert!(machine.run("check mon-maps --max-cost ¥0.4").stdout.contains("¥0.51 is over the limit of ¥0.40"));
    assert!(machine.run("check mon-maps --max-cost ¥0.51").stdout.contains("over the limit of ¥0.51 by under ¥0.01"));
    assert_holds!(machine.json("check mon-maps --max-cost ¥0.4"), { "breaches": [{ "limit": 0.05 }] });
}

#[test]
fn a_date_of_another_year_says_which_and_a_summary_always_does() {
    const DAY: i64 = 24 * 3_600_000;
    let machine = Machine::new();
    machine.record(Job::new("mon-maps", "03-02 22:00").end("Done."));
    assert!(machine.text("summary").contains("2026-03-02 22:00 to 03-02 22:00"));
    let mut old = Story::starting("old-notes", at("01-01 09:00") - DAY, false);
    machine.record(old.prompt("Port it").step().said("Done.").finish(10).idle());
    let listed = machine.text("list");
    assert!(listed.contains("  2025-12-31 09:00") && listed.contains("  03-02 22:00"), "{listed}");
    assert!(machine.text("summary").contains("2025-12-31 09:00 to 2026-03-02 22:00"));
}

#[test]
fn everyday_messages_follow_the_language_and_json_does_not() {
    let machine = two_nights();
    for (line, message) in [
        ("list --batch wed", "批次有：tue, mon"),
        ("show tue", "有 4 个会话以 `tue` 开头"),
        ("why nothing", "没有会话或文件 `nothing`"),
        ("show --job maps", "已选用最近的 tue-maps（任务 maps）"),
        ("prices nothing", "`nothing` 没有价格"),
        ("prune --older-than 1d", "加上 --yes 才会删除"),
        ("check --max-cost lots", "--max-cost 的值“lots”无效"),
    ] {
        let output = machine.run(&format!("{line} --lang zh"));
        let printed = output.stdout + &output.stderr;
        assert!(printed.contains(message), "{line}: {printed}");
    }
    assert_eq!(machine.json("check --all --batch wed --lang zh"), machine.json("check --all --batch wed"));
}
