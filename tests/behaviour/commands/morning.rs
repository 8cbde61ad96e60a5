//! A lead's questions about a night, as `summary`, `diff` and `search` answer them.

use serde_json::json;

use super::machine::{Machine, at};
use super::nights::{GREEN, Job, RED, two_nights};
use crate::assert_holds;

#[test]
fn a_summary_says_what_fixed_an_error_and_how_to_restart() {
    let machine = two_nights();
    let summary = machine.json("summary");
    let fixes = summary["buildErrors"][0]["fixes"].as_array().unwrap();
    assert_eq!((fixes.len(), &fixes[0]["job"]), (1, &json!("notes")));
    assert!(fixes[0]["files"][0].as_str().unwrap().ends_with("Index.ets"));
    for run in summary["latest"].as_array().unwrap() {
        let ending = format!("opencode run --session {} 'Go on'", run["sessionId"].as_str().unwrap());
        assert_eq!(run["resume"].as_str().map(|line| line.ends_with(&ending)), (run["job"] == "mail").then_some(true));
    }
    let monday = machine.json("summary --batch mon --by provider");
    assert_eq!(monday["buildErrors"][0]["stalledJobs"], json!(["notes"]));
    // Of Monday's four runs, three built and two of those passed.
    assert_eq!(monday["groups"][0]["greenRate"], json!(2.0 / 3.0));
    assert_eq!(monday["providers"][0]["busiestWindow"]["jobs"], 4);
}

#[test]
fn a_summary_to_post_quotes_runs_only_when_asked() {
    let machine = two_nights();
    assert!(!machine.text("summary --format markdown").contains("router"));
    assert!(machine.text("summary --format markdown --with-text").contains("router"));
}

#[test]
fn a_summary_to_post_stays_short_and_says_what_it_leaves_out() {
    let machine = Machine::new();
    for number in 0..40 {
        let mut job = Job::new(&format!("mon-{}{number}", "long".repeat(15)), "03-02 22:00");
        machine.record(job.build(&RED.replace("10505001", &format!("105050{number:02}"))).end("No luck."));
    }
    for flags in ["", "--with-text", "--with-text --lang zh"] {
        let post = machine.text(&format!("summary --format markdown {flags}"));
        assert!(post.chars().count() < 3000, "{post}");
        assert!(post.contains(" of 40") || post.contains("共 40 项"), "{post}");
    }
}

/// On 1.x the refusal ends the subagent's work. 2.x's `run` tells the subagent of it, which then answers.
fn refuse_a_subagent(job: &mut Job) -> &mut Job {
    let root = job.story.root.clone();
    job.story.step().delegate("ses_helper");
    job.ask_to_delete();
    job.story.reply("delete", "reject").error("delete", "Rejected").finish(10);
    if root.starts_with("tue") {
        job.story.step().finish(10);
    }
    job.story.idle();
    job.story.on(&root).result("ses_helper", "", None).finish(10);
    job
}

#[test]
fn a_job_whose_subagent_was_refused_needs_a_look_unless_it_built_afterwards() {
    // One night is on each generation of the host.
    for night in ["mon", "tue"] {
        let (machine, job) = (Machine::new(), |name: &str| Job::new(&format!("{night}-{name}"), "03-02 22:00"));
        machine.record(refuse_a_subagent(&mut job("refused")).end("Done."));
        machine.record(refuse_a_subagent(&mut job("recovered")).build(GREEN).end("Done."));
        machine.record(job("answered").read("Map.kt", 10).end("Done."));
        let reason = "a permission was refused (bash: rm), and nothing was built after that";
        assert_holds!(machine.json("summary")["latest"], [
            { "job": "refused", "outcome": "done", "needsLook": true, "reason": reason },
            { "job": "answered", "outcome": "done", "needsLook": false },
            { "job": "recovered", "outcome": "green", "needsLook": false },
        ]);
        for line in ["list", "summary", "summary --by day", "summary --format markdown"] {
            assert!(machine.text(line).contains("a permission was refused"), "{line}");
        }
        assert!(machine.text("summary --format markdown --with-text").contains("(bash: rm)"));
        assert!(!machine.text("summary --format markdown").contains(": rm"));
        assert!(!machine.text(&format!("export {night}-refused -f json")).contains(r#""rm""#));
    }
}

#[test]
fn what_a_dead_job_did_not_spend_is_no_saving() {
    let machine = Machine::new();
    machine.record(Job::new("mon-mail", "03-02 22:00").read("a", 90_000).read("b", 10).build(GREEN).end("Done."));
    machine.record(Job::new("tue-mail", "03-03 22:00").read("b", 10).ask_to_delete());
    for (id, start) in [("mon-maps", "03-02 22:00"), ("tue-maps", "03-03 22:00")] {
        machine.record(Job::new(id, start).build(GREEN).end("Done."));
    }
    let compared = machine.json("diff --batch mon tue");
    assert_holds!(compared, {
        "jobs": [{ "job": "mail", "verdict": "worse", "split": null }, { "job": "maps" }],
        "cutShort": ["mail"],
        "totalOfEnded": { "listCost": { "delta": 0.0 }, "steps": { "a": 2, "b": 2 } },
        "split": { "steps": 0.0, "results": 0.0 },
    });
    assert!(compared["total"]["tokens"]["delta"].as_i64().unwrap() < 0);
    assert!(machine.text("diff --batch mon tue").contains("Total of the 1 job that ended in both"));
    assert_holds!(machine.json("diff mon-mail tue-mail"), { "split": null });
}

#[test]
fn a_cheaper_job_that_left_its_plan_says_that_the_bill_rose() {
    let machine = Machine::new();
    machine.configure(json!({ "prices": { "mock/plan": { "input": 3, "output": 15, "cacheRead": 0.3 } } }));
    machine.record(Job::new("mon-chat", "03-02 22:00").on_plan("plan").read("a", 90_000).build(GREEN).end("Done."));
    machine.record(Job::new("tue-chat", "03-03 22:00").build(GREEN).end("Done."));
    let screen = machine.text("diff --batch mon tue");
    assert!(screen.contains("1 better") && screen.contains("the bill rose: none → $0.0"), "{screen}");
    assert!(machine.text("diff mon-chat tue-chat").contains("the bill rose: none → $0.0"));
}

#[test]
fn a_helpers_model_gets_no_credit_for_a_green_run() {
    let (machine, mut job) = (Machine::new(), Job::new("mon-maps", "03-02 22:00"));
    job.read("Map.kt", 50_000).delegate("ses_helper", |helper| helper.model = "small");
    job.model = "alpha";
    machine.record(job.build(GREEN).end("Done."));
    let summary = machine.json("summary --by model");
    assert_holds!(summary["groups"], [
        { "key": "mock/alpha", "builtRuns": 1, "greenRate": 1.0, "listCostPerGreen": summary["listCost"] },
        { "key": "mock/small", "builtRuns": 0, "greenRate": null, "listCostPerGreen": null },
    ]);
}

#[test]
fn what_changed_names_every_job_however_many_changes_there_are() {
    let machine = Machine::new();
    let jobs: Vec<String> = (10..22).map(|number| format!("app{number}")).collect();
    for job in &jobs {
        machine.record(Job::new(&format!("mon-{job}"), "03-02 22:00").end("Done."));
        machine
            .record(Job::new(&format!("tue-{job}"), "03-03 22:00").on_plan(format!("for-{job}").leak()).end("Done."));
    }
    let screen = machine.text("diff --batch mon tue");
    let (_, changes) = screen.split_once("What changed").unwrap();
    assert!(jobs.iter().all(|job| changes.contains(job)) && !changes.contains("--json"), "{screen}");
}

#[test]
fn a_narrow_screen_keeps_the_names_of_its_rows() {
    let (machine, model) = (Machine::new(), "a-model-with-a-long-name-20260101");
    machine.record(Job::new("mon-maps", "03-02 22:00").on_plan(model).build(GREEN).end("Done."));
    machine.record(Job::new("mon-mail", "03-02 22:00").on_plan(model).read("a", 10).ask_to_delete());
    machine.record(Job::new("mon-chat", "03-02 22:00").build(RED).end("No luck."));
    let screen = machine.text("summary --by model");
    assert_eq!(screen.matches(model).count(), 2, "{screen}");
}

#[test]
fn a_bill_for_some_runs_says_for_how_many() {
    let screen = two_nights().text("summary --batch mon");
    assert!(screen.contains("for 3 of the 4 runs; the others have no bill"), "{screen}");
}

#[test]
fn a_week_is_compared_only_with_the_one_just_before() {
    let machine = Machine::new();
    machine.record(Job::new("a-maps", "02-02 22:00").build(GREEN).end("Done."));
    machine.record(Job::new("b-maps", "02-23 22:00").build(RED).end("No luck."));
    machine.record(Job::new("c-maps", "03-02 22:00").read("a", 5000).build(GREEN).end("Done."));
    let weeks = machine.json("summary --by week")["groups"].clone();
    let cost = |week: usize| weeks[week]["listCost"].as_f64().unwrap();
    assert_eq!([weeks[0].get("change"), weeks[1].get("change")], [None, None]);
    assert_eq!(weeks[2]["change"]["greenRate"], 1.0);
    assert!((weeks[2]["change"]["listCost"].as_f64().unwrap() - (cost(2) - cost(1))).abs() < 1e-9);
    assert!(machine.text("summary --by week").contains("+100 points"));
}

#[test]
fn a_providers_limit_is_told_once_with_its_reset_and_the_jobs_that_met_it() {
    let machine = Machine::new();
    let spent = "Usage limit reached for 5 hour. Your limit will reset at 2026-03-04 03:00:00";
    for (id, start) in [("tue-maps", "03-03 23:00"), ("tue-mail", "03-03 23:30")] {
        let mut job = Job::new(id, start);
        machine.record(job.read("a", 10).story.step_as("build", "alpha").give_up(spent, ""));
    }
    machine.record(Job::new("tue-chat", "03-03 22:00").end("Done."));
    assert_holds!(machine.json("summary")["providers"], [
        { "provider": "mock", "requests": 3, "limits": [{ "resetsAt": at("03-04 03:00"), "jobs": ["mail", "maps"] }] },
    ]);
}

#[test]
fn a_stalled_job_is_pointed_to_the_shortest_fix() {
    let machine = Machine::new();
    machine.record(Job::new("mon-notes", "03-02 22:00").build(RED).edit("a.ets").build(RED).end("No luck."));
    machine
        .record(Job::new("mon-mail", "03-02 22:00").build(RED).edit("a.ets").edit("b.ets").build(GREEN).end("Done."));
    machine.record(Job::new("mon-maps", "03-02 22:00").build(RED).edit("a.ets").build(GREEN).end("Done."));
    assert!(machine.text("summary").contains("still in notes; maps fixed it with 1 edit"));
}

#[test]
fn an_edit_through_a_shell_is_a_fix_too() {
    let machine = Machine::new();
    let mut job = Job::new("mon-maps", "03-02 22:00");
    job.build(RED).shell("ls > files.txt", "").shell("sed -i s/a/b/ Index.ets && hvigorw assembleHap", GREEN);
    machine.record(job.end("Done."));
    let fix = machine.json("summary")["buildErrors"][0]["fixes"][0].clone();
    assert_eq!((&fix["files"], fix["callIds"].as_array().map(Vec::len)), (&json!(["./Index.ets"]), Some(1)));
}

#[test]
fn a_stalled_job_is_not_pointed_to_the_fix_of_another_error_with_its_code() {
    let missing = |name: &str, line: u32| format!("src/a.ts({line},1): error TS2307: Cannot find module './{name}'.");
    let job = |id: &str, name: &str, line: u32, edits: usize| {
        let mut job = Job::new(id, "03-02 22:00");
        job.story.shell("npx tsc", &missing(name, line), 2);
        for edit in 0..edits {
            job.edit(&format!("{edit}.ts"));
        }
        if edits > 0 {
            job.story.shell("npx tsc", "", 0);
        }
        job
    };
    let machine = Machine::new();
    machine.record(job("mon-notes", "router", 1, 0).end("No luck."));
    machine.record(job("mon-mail", "inbox", 2, 1).end("Done."));
    assert!(machine.text("summary").contains("still in notes; mail fixed another error with this code"));
    machine.record(job("mon-maps", "router", 3, 2).end("Done."));
    assert!(machine.text("summary").contains("still in notes; maps fixed it with 2 edits"));
    assert_holds!(machine.json("summary")["buildErrors"][0]["fixes"], [
        { "job": "mail", "message": "Cannot find module './inbox'.", "appliesTo": [] },
        { "job": "maps", "appliesTo": ["notes"] },
    ]);
}

#[test]
fn a_note_is_no_part_of_a_fix() {
    let machine = Machine::new();
    let mut job = Job::new("mon-maps", "03-02 22:00");
    machine.record(job.build(RED).edit("AGENTS.md").edit("a.ets").build(GREEN).end("Done."));
    let fix = machine.json("summary")["buildErrors"][0]["fixes"][0].clone();
    assert_eq!(["files", "callIds"].map(|key| fix[key].as_array().unwrap().len()), [1, 1]);
    assert!(fix["files"][0].as_str().unwrap().ends_with("a.ets"));
}

#[test]
fn a_build_that_could_not_have_shown_an_error_is_no_sign_of_its_fix() {
    let failed_test = ("cargo test", "test a ... FAILED\ntest result: FAILED. 0 passed; 1 failed");
    let unknown_name = ("cargo build", "error[E0425]: no value `b`\n --> src/a.rs:1:1");
    let summary_only = ("cargo build 2>&1 | tail -1", "error: could not compile `a` (lib) due to 1 previous error");
    for (failure, later, is_fixed) in [
        (failed_test, ("cargo build", "", 0), false),
        (failed_test, (failed_test.0, unknown_name.1, 1), false),
        (failed_test, ("cargo test", "", 0), true),
        (unknown_name, (summary_only.0, summary_only.1, 0), false),
        (unknown_name, (failed_test.0, failed_test.1, 1), true),
    ] {
        let (machine, mut job) = (Machine::new(), Job::new("mon-maps", "03-02 22:00"));
        job.story.shell(failure.0, failure.1, 1);
        job.edit("a.rs").story.shell(later.0, later.1, later.2);
        machine.record(job.end("Done."));
        let errors = machine.json("summary")["buildErrors"].clone();
        let has_fix = errors.as_array().unwrap().iter().any(|error| error["fixes"] != json!([]));
        assert_eq!(has_fix, is_fixed, "{failure:?} {later:?}");
    }
}

#[test]
fn a_directory_stays_text_in_the_command_to_resume() {
    for (directory, entering) in [
        ("/work/it's $(here)", Some(r"cd '/work/it'\''s $(here)' && ")),
        (
            "D:/移植/it's ‘$x’ [1]",
            Some("Set-Location -LiteralPath 'D:/移植/it''s ‘‘$x’’ [1]' -ErrorAction Stop; $env:PWD = $null; "),
        ),
        ("-rf", None),
    ] {
        let (machine, mut job) = (Machine::new(), Job::new("mon-mail", "03-02 22:00"));
        machine.record_in(job.ask_to_delete(), directory, &[("mon", 0)]);
        let command = entering.map(|entering| format!("{entering}opencode run --session mon-mail 'Go on'"));
        assert_holds!(machine.json("summary")["latest"], [{ "resume": command }]);
    }
}

#[test]
fn a_search_for_an_error_shows_its_message_rather_than_its_path() {
    let (machine, path) = (Machine::new(), format!("/work/app/{}Index.ets", "deep/folder/".repeat(20)));
    let printed = format!("1 ERROR: ArkTS:ERROR File: {path}:3:1\n Use explicit types.\n> hvigor ERROR: BUILD FAILED");
    machine.record(Job::new("mon-maps", "03-02 22:00").build(&printed).end("No luck."));
    let snippet = |words: &str| machine.json(&format!("search {words}"))[0]["snippet"].to_string();
    assert!(snippet("ArkTS").contains("…/Index.ets:3:1 Use explicit types"), "{}", snippet("ArkTS"));
    assert!(snippet("deep").contains("/work/app/deep/folder"), "{}", snippet("deep"));
}
