use metrics_core::price::{OwnPrice, Prices};
use metrics_core::snapshot::{ChangedPart, Rewrite, RewriteKind, Tokens, Usage};
use metrics_core::why::{BreakReason, Cause, Filler, Finding, Subject};

use super::script::{INPUT_RATE, OUTPUT, PREFIX, READ_RATE, Script, assert_near};

const TOOLS: &[(&str, u64)] = &[("read", 500), ("bash", 500)];

/// Three healthy steps.
fn warm(mut script: Script) -> Script {
    script.read("a", 9000).read("b", 6000).step();
    script
}

#[track_caller]
fn change(script: &mut Script) -> BreakReason {
    match &script.explain().findings[..] {
        [Finding { subject: Subject::CacheBreak(change), .. }] => change.clone(),
        others => panic!("{others:?}"),
    }
}

#[test]
fn a_break_costs_what_was_missed_less_a_read_even_with_only_bills_to_go_by() {
    let mut script = warm(Script::new());
    let readable = script.cached;
    let why = script.keep(1000).step().step().explain();
    assert_eq!(script.findings(), ["cache-break unknown s4"]);
    assert_eq!(why.findings[0].tokens, readable - 1000);
    assert_near(why.findings[0].list_cost.known, (readable - 1000) as f64 * (INPUT_RATE - READ_RATE));
    assert!(!why.findings[0].list_cost.is_estimate);
}

#[test]
fn a_small_miss_is_no_break() {
    for (size, missed, breaks) in [(0, 1999, 0), (0, 2000, 1), (80_000, 5000, 0), (80_000, 5100, 1)] {
        let mut script = Script::new();
        script.context += size;
        let mut script = warm(script);
        assert_eq!(script.keep(script.cached - missed).step().findings().len(), breaks, "{missed} of {size}");
    }
}

#[test]
fn reads_that_trail_by_a_block_are_no_break_on_gemini() {
    let mut script = Script { model: "google/gemini-3-flash", ..Script::new() };
    script.read("a", 4000).keep(3000).step().keep(6900).step();
    assert_eq!(script.keep(4000).step().findings(), ["cache-break unknown s4"]);
}

#[test]
fn only_what_was_written_is_readable_where_writes_are_billed() {
    let mut script = Script::new();
    for (input, read, write) in [(9000, 0, 5000), (100, 5000, 9500)] {
        script.step().last().usage.tokens = Some(Tokens::new(input, OUTPUT, None, Some(read), Some(write)));
    }
    assert_eq!(script.findings(), [""; 0]);
}

#[test]
fn each_change_in_the_request_is_named() {
    let lost = |alter: &dyn Fn(&mut Script)| {
        let mut script = warm(Script::recorded(TOOLS));
        alter(&mut script);
        change(script.keep(0).step().step())
    };
    let lines = lost(&|script| _ = script.offer("Be brief.\nUse tabs.\n", TOOLS));
    assert!(
        matches!(lines, BreakReason::SystemPrompt { added, removed } if added == ["Use tabs."] && removed.is_empty())
    );
    let tools = lost(&|script| _ = script.offer("Be brief.\n", &TOOLS[..1]));
    assert!(matches!(tools, BreakReason::Tools { removed, .. } if removed == ["bash"]));
    assert_eq!(lost(&|script| script.model = "mock/beta").cause(), Cause::Model);
    assert_eq!(lost(&|script| script.offer("Plan.\n", &TOOLS[..1]).agent = "plan").cause(), Cause::Agent);
    assert_eq!(lost(&|script| _ = script.wait(20).offer("Other.\n", TOOLS)).cause(), Cause::SystemPrompt);
    assert!(matches!(lost(&|_| {}), BreakReason::Unknown { is_recorded: true }));
}

#[test]
fn a_change_that_cost_nothing_is_no_finding() {
    let mut script = warm(Script::recorded(TOOLS));
    script.offer("Plan.\n", TOOLS).wait(90).agent = "plan";
    assert_eq!(script.step().findings(), [""; 0]);
}

#[test]
fn rewritten_history_is_named_by_how_it_was_rewritten() {
    for (kind, cause) in [(RewriteKind::Pruning, Cause::Pruning), (RewriteKind::Edit, Cause::History)] {
        let mut script = warm(Script::recorded(TOOLS));
        script.keep(PREFIX).step().last().request.as_mut().unwrap().rewrite =
            Some(Rewrite { kind, ..Rewrite::default() });
        assert_eq!(change(&mut script).cause(), cause);
    }
    assert_eq!(warm(Script::new()).compact(0).step().findings(), [""; 0]);
    assert_eq!(warm(Script::new()).compact(6100).step().findings(), ["cache-break compaction s5"]);
}

#[test]
fn a_pause_is_the_cause_only_beyond_the_models_lifetime() {
    let cases = [
        ("x/claude-sonnet-4-5", 4, 6),
        ("openai/gpt-4o", 9, 11),
        ("openai/gpt-5.4", 23 * 60, 25 * 60),
        ("openai/gpt-5.6-sol", 29, 31),
        ("x/deepseek-v4", 50, 70),
    ];
    for (model, within, beyond) in cases {
        for (minutes, cause) in [(within, Cause::Unknown), (beyond, Cause::Idle)] {
            let mut script = warm(Script { model, ..Script::new() });
            assert_eq!(change(script.wait(minutes).keep(0).step()).cause(), cause, "{model} after {minutes}");
        }
    }
    let own = [OwnPrice { pattern: "alpha".into(), cache_lifetime_ms: Some(500), ..OwnPrice::default() }];
    let why = warm(Script::new()).keep(0).step().explain_at(Prices { own: &own, ..Prices::default() });
    assert_eq!(why.findings[0].cause(), Some(Cause::Idle));
}

#[test]
fn a_pause_says_what_filled_it() {
    let filler = |fill: &dyn Fn(&mut Script)| {
        let mut script = warm(Script::new());
        fill(script.shell("make", "").wait(10));
        let BreakReason::Idle { filler, .. } = change(script.keep(0).step()) else { panic!() };
        filler
    };
    let last = |script: &mut Script, wait_ms| {
        (script.last().duration, script.last_call().duration, script.last_call().wait_ms) = (601_000, 600_000, wait_ms);
    };
    assert!(matches!(filler(&|script| last(script, 0)), Filler::Tool(call) if call.target.as_deref() == Some("make")));
    assert!(matches!(filler(&|script| last(script, 590_000)), Filler::Approval));
    assert!(matches!(filler(&|script| _ = script.prompt(10)), Filler::Person));
}

#[test]
fn a_step_without_usage_is_stepped_over() {
    let mut script = warm(Script::new());
    script.step().last().usage = Usage::UNKNOWN;
    assert_eq!(script.step().findings(), [""; 0]);
}

#[test]
fn a_long_session_that_never_reads_is_one_finding() {
    let never = |mut script: Script, steps: usize| {
        (0..steps).for_each(|step| _ = script.keep(0).read(&step.to_string(), 1000));
        script
    };
    assert_eq!(never(Script::new(), 4).findings(), [""; 0]);
    assert_eq!(never(Script::new(), 10).findings(), ["no-cache s2,s3,s4,s5,s6,s7,s8,s9,s10"]);
    assert_eq!(never(Script::new(), 10).explain().findings[0].list_cost.usd(), None);
    let priced = &never(Script::recorded(TOOLS), 10).explain().findings[0];
    assert_near(priced.list_cost.known, priced.tokens as f64 * (INPUT_RATE - READ_RATE));
    let mut unreported = never(Script::new(), 10);
    unreported.change_steps(|step| step.usage.tokens.as_mut().unwrap().cache_read = None);
    assert_eq!(unreported.findings(), [""; 0]);
}

#[test]
fn the_providers_own_reason_names_the_cause() {
    for (part, cause) in [(ChangedPart::Tools, Cause::Tools), (ChangedPart::Messages, Cause::History)] {
        let mut script = warm(Script::new());
        script.keep(1000).step().last().cache_miss = Some(part);
        assert_eq!(change(&mut script).cause(), cause);
    }
}

#[test]
fn reasoning_is_the_cause_only_when_a_new_prompt_cuts_the_read_where_it_began() {
    let cause = |reasoning: &str, is_new_turn: bool, read: u64| {
        let mut script = warm(Script::new());
        script.snapshot.header.source = "codex".into();
        script.change_steps(|step| step.reasoning = reasoning.into());
        if is_new_turn {
            script.prompt(10);
        }
        change(script.keep(read).step()).cause()
    };
    assert_eq!(cause("Hm.", true, PREFIX), Cause::Reasoning);
    let others =
        [cause("", true, PREFIX), cause("Hm.", false, PREFIX), cause("Hm.", true, 1000), cause("Hm.", true, 9000)];
    assert_eq!(others, [Cause::Unknown; 4]);
}

#[test]
fn a_prompt_that_shrank_shows_what_left_the_history() {
    for (removed, cause) in [(0, Cause::Unknown), (300, Cause::Reasoning), (9000, Cause::History)] {
        let mut script = warm(Script { model: "x/claude-sonnet-4-5", ..Script::new() });
        script.change_steps(|step| step.reasoning = "Hm.".into()).prompt(10).context -= removed;
        assert_eq!(change(script.keep(1000).step()).cause(), cause);
    }
}

#[test]
fn a_quick_call_that_took_long_may_be_an_approval_unless_approvals_are_recorded() {
    let filler = |tool: &str, command: &str, retries| {
        let mut script = warm(Script::new());
        let call = script.shell(command, "").wait(10).last_call();
        (call.tool, call.duration) = (tool.into(), 600_000);
        (script.last().duration, script.last().retries) = (601_000, retries);
        let BreakReason::Idle { filler, .. } = change(script.keep(0).step()) else { panic!() };
        filler
    };
    assert!(matches!(filler("bash", "grep -n x a.go", None), Filler::PossibleApproval(_)));
    assert!(matches!(filler("Bash", "make", None), Filler::PossibleApproval(_)));
    assert!(matches!(filler("ExitPlanMode", "", None), Filler::Answer));
    assert!(matches!(filler("bash", "grep -n x a.go", Some(0)), Filler::Tool(_)));
}

#[test]
fn outside_codex_the_prompt_must_have_lost_the_reasoning() {
    for (carried, cause) in [(0, Cause::Reasoning), (600, Cause::Unknown)] {
        let mut script = warm(Script::new());
        script.last().usage.tokens.as_mut().unwrap().reasoning = Some(600);
        script.prompt(10).context += carried;
        assert_eq!(change(script.keep(PREFIX).step()).cause(), cause);
    }
}

#[test]
fn a_read_deep_into_the_conversation_shows_that_nothing_expired() {
    for (read, cause) in [(PREFIX, Cause::Idle), (14_000, Cause::Unknown)] {
        let mut script = warm(Script { model: "x/claude-sonnet-4-5", ..Script::new() });
        assert_eq!(change(script.wait(10).keep(read).step()).cause(), cause);
    }
}
