//! Spent quotas: telling them from rate limits, their resets, and how a run that meets one stands.

use metrics_core::limits::Upcoming;
use metrics_core::quota::Spent;
use metrics_core::snapshot::StepKind;
use metrics_core::tree::Tree;
use metrics_store::head::Head;
use metrics_store::runs::State;

use crate::assert_holds;
use crate::story::{ROOT, START, Story, fold, on_both};

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
/// `START` is 2027-01-15 08:00 UTC, so this resets two hours later.
const GLM: &str = "已达到 5 小时的使用上限。您的限额将在 2027-01-15 18:00:00 重置。";

#[test]
fn each_providers_spent_quota_is_recognised_with_its_reset() {
    let two_hours = Some(2 * HOUR);
    for (message, reset) in [
        (GLM, two_hours),
        ("您已达到每周/每月使用上限，您的限额将在 2027-01-16 16:00:00 重置。", Some(24 * HOUR)),
        ("Usage limit reached for 5 hour. Your limit will reset at 2027-01-15 18:00:00", two_hours),
        ("[1310][Weekly/Monthly Limit Exhausted. Your limit will reset at 2027-01-15 18:00:00][2027]", two_hours),
        ("hour allocated quota exceeded.", None),
        ("month allocated quota exceeded.", None),
        ("You've reached your usage limit for this billing cycle.", None),
        ("You've reached your weekly (7-day) usage limit.", None),
        (
            "usage limit exceeded, 5-hour usage limit reached (9/9 used), resets at 2027-01-15T10:00:00Z (2056)",
            two_hours,
        ),
        ("usage limit exceeded, resets at 2027-01-15T18:00:00+08:00 (2056)", two_hours),
        ("usage limit exceeded, resets at 2027-01-15T05:00:00-05:00", two_hours),
        ("Weekly usage limit reached. Resets in 13h 12min.", Some(13 * HOUR + 12 * MINUTE)),
        ("5 hour usage limit reached. It will reset in 1 hour 5 minutes. To continue", Some(65 * MINUTE)),
        (r#"{"type":"usage_limit_reached","resets_at":1800007200,"resets_in_seconds":1}"#, two_hours),
        (r#"{"type":"usage_limit_reached","resets_in_seconds":7200}"#, two_hours),
        ("You exceeded your current quota, please check your plan and billing details.", None),
        (
            "You have reached your specified API usage limits. You will regain access on 2027-01-16 at 00:00 UTC.",
            Some(16 * HOUR),
        ),
        ("Claude AI usage limit reached|1800007200", two_hours),
        ("You've hit your session limit · resets 7:30pm (Asia/Nicosia)", None),
        ("额度已用完，2 小时 30 分钟后重置", Some(150 * MINUTE)),
        // Without a zone, with no such day, or beyond any plan's period, the time is unknown.
        ("Usage limit reached, resets at 2027-01-15 18:00", None),
        ("已达到使用上限，将在 2027-02-31 18:00:00 重置", None),
        ("Usage limit reached. Resets in 99999999 days", None),
    ] {
        let spent = Spent::in_message(message).unwrap_or_else(|| panic!("{message}"));
        assert_eq!(spent.resets_at(START).map(|at| at - START), reset, "{message}");
    }
    let go = |asked| Spent::in_error("429", r#"{"type":"GoUsageLimitError"}"#, Some(asked));
    assert_eq!([go(HOUR), go(300)], [Some(Spent::For(HOUR)), Some(Spent::Indefinitely)]);
}

#[test]
fn a_passing_rate_limit_is_no_spent_quota() {
    for message in [
        "您的账户已达到速率限制，请您控制请求频率",
        "您当前使用该 API 的并发数过高，请降低并发",
        "该模型当前访问量过大，请您稍后再试",
        "concurrency allocated quota exceeded. please try again later.",
        r#"{"code":"insufficient_quota","message":"usage allocated quota exceeded. please try again later."}"#,
        r#"{"code":"insufficient_quota","message":"Allocated quota exceeded, please increase your quota limit."}"#,
        "We're receiving too many requests at the moment.",
        "Rate limit reached for gpt-5 on tokens per min (TPM). Please try again in 6s.",
        "This request would exceed your account's rate limit. Please try again later.",
        "Server is temporarily limiting requests (not your usage limit)",
        "The context limit was exceeded",
    ] {
        assert_eq!(Spent::in_message(message), None, "{message}");
    }
}

#[test]
fn refusals_in_a_row_are_one_wait_which_is_not_stuck_and_survives_a_checkpoint() {
    on_both(|story| {
        story.prompt("port").step().wait(100).refuse(GLM, 2000).wait(2000).resend().wait(100).refuse(GLM, 4000);
        let (waiting, heard) = (story.snapshot(), story.events.len());
        assert_holds!(waiting, {
            "activity": [{ "state": "retry", "awaitsQuota": true, "since": START + 100 }],
            "digest": { "quota": { "provider": "mock", "resetsAt": START + 2 * HOUR, "waitedUntil": null } },
        });
        assert!(State::of(&Head::of(&waiting), START + HOUR) == State::Running);
        let (mut tree, _) = Tree::restore(waiting).unwrap();
        assert_eq!(tree.ledger.quota_wait(START + HOUR), HOUR - 100);

        story.wait(2 * HOUR).resend();
        assert!(
            State::of(&Head::of(&story.snapshot()), START + 3 * HOUR) == State::Stuck,
            "a silent model is no quota"
        );
        story.wait(500).said("Done.").finish(10).idle();
        fold(&mut tree, &story.events[heard..]);
        assert_eq!(tree.ledger.quota_wait(START + 9 * HOUR), 2 * HOUR + 2100);
        assert_holds!(tree.into_snapshot(0), { "digest": { "quota": null }, "quotaHits": [{ "isLifted": true }] });
    });
}

#[test]
fn a_run_that_fails_at_a_quota_says_so_until_it_goes_on() {
    on_both(|story| {
        story.prompt("port").step().wait(100);
        story.give_up("Too Many Requests", r#"{"error":{"type":"usage_limit_reached","resets_at":1800007200}}"#);
        let hit = serde_json::json!({ "sessionId": ROOT, "at": START + 100, "resetsAt": START + 2 * HOUR });
        assert_holds!(story.snapshot(), { "status": "failed", "quotaHits": [hit], "digest": { "quota": hit } });
        story.wait(HOUR).prompt("again").step().wait(100).give_up(GLM, "");
        story.wait(HOUR).prompt("again").step().wait(100).give_up("Invalid API key", "");
        assert_holds!(story.snapshot(), { "status": "failed", "quotaHits": [hit, { "isLifted": true }], "digest": { "quota": null } });
        let (tree, _) = Tree::restore(story.snapshot()).unwrap();
        assert!(tree.ledger.quota_wait(START + 9 * HOUR) <= 10, "the pauses between prompts were no waits");
        assert_eq!(tree.clone().unite(tree).ledger.quota_hits.len(), 2);
    });
}

#[test]
fn a_long_loop_or_streak_of_failed_builds_is_stuck_without_any_silence() {
    for (command, is_varied, turns) in [("cat notes.md", false, 5), ("cargo build", true, 10)] {
        on_both(|story| {
            story.prompt("port");
            for turn in 1..=turns {
                let output = if is_varied { format!("error[E0{turn}]: no") } else { "same".into() };
                let snapshot = story.shell(command, &output, is_varied.into()).snapshot();
                let is_stuck = State::of(&Head::of(&snapshot), snapshot.header.end_time) == State::Stuck;
                assert_eq!(is_stuck, turn == turns, "{command} {turn}");
            }
        });
    }
}

#[test]
fn the_hosts_few_retries_are_spread_over_the_longest_wait() {
    let request =
        Upcoming { session: ROOT.into(), kind: Some(StepKind::Agent), most_retries: 5, ..Upcoming::default() };
    let tries = |message: &str, longest: i64| {
        let (mut story, mut now, mut tries) = (Story::new(false), START, Vec::new());
        story.prompt("port").step();
        while tries.len() < 5 {
            let mut tree = Tree::new(ROOT);
            fold(&mut tree, &story.refuse(message, 1).events);
            let Some(due) = request.after_quota(&tree.ledger, longest, now) else { break };
            story.wait(due - now).resend();
            now = due;
            tries.push((due - START) / 1000);
        }
        tries
    };
    assert_eq!(tries("hour allocated quota exceeded", 5 * HOUR), [3600, 7200, 10_800, 14_400, 18_000]);
    assert_eq!(tries(GLM, 3 * HOUR), [7202, 7232, 7360, 8000, 10_800], "a reset that proves false");
    assert_eq!(tries(GLM, HOUR), [0; 0], "a reset beyond the longest wait");
    assert_eq!(tries("Too Many Requests", HOUR), [0; 0]);
}
