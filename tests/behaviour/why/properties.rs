//! Whatever a run did, and whatever its counts are, the money adds up.

use metrics_core::snapshot::{Tokens, Usage};
use metrics_core::why::{FindingKind, SourceKind};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::script::{PREFIX, Script};

const TOOLS: &[(&str, u64)] = &[("read", 500), ("jira_find", 3000)];

fn act(script: &mut Script, action: u8, amount: u64) {
    let file = ["a", "b"][amount as usize % 2];
    match action {
        0..=3 => _ = script.read(file, amount),
        4..=6 => _ = script.build(&["x"]),
        7 | 8 => _ = script.edit(file).fail(),
        9 | 10 => _ = script.keep(amount / 2).step(),
        11 => _ = script.prompt(amount).wait(10).step(),
        12 => _ = script.step().compact(amount),
        13 => script.context = (script.context / 2).max(PREFIX / 2),
        14 => script.model = ["mock/alpha", "mock/beta"][amount as usize % 2],
        15 => _ = script.offer(file, &TOOLS[..amount as usize % 3]),
        16 => script.read(file, amount).last().reverted = true,
        17 => script.read(file, amount).last_call().pruned_at = Some(script.now + 2000),
        18 => script.step().last().usage = Usage::UNKNOWN,
        19 => script.step().last().usage.cost = [None, Some(0.0), Some(0.37)][amount as usize % 3],
        20 => script.step().last().usage.tokens = None,
        _ => {
            script.step().last().usage.tokens =
                Some(Tokens::new(amount % 7, amount / 3, Some(amount), Some(amount % 5000), Some(amount / 2)));
        }
    }
}

fn scripts() -> impl Strategy<Value = (bool, bool, Vec<(u8, u64)>)> {
    (any::<bool>(), prop::bool::weighted(0.2), prop::collection::vec((0..22_u8, 0..30_000_u64), 1..50))
}

fn play((is_recorded, never_caches, actions): (bool, bool, Vec<(u8, u64)>)) -> Script {
    let mut script = if is_recorded { Script::recorded(TOOLS) } else { Script::new() };
    for (action, amount) in actions {
        script.cached *= u64::from(!never_caches);
        act(&mut script, action, amount);
    }
    script
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Config::default() })]

    #[test]
    fn sources_add_up_to_the_list_cost_and_to_the_tokens(script in scripts()) {
        let mut script = play(script);
        let why = script.explain();
        let usd: f64 = why.sources.iter().map(|source| source.list_cost.known).sum();
        prop_assert!((usd - why.list_cost.known).abs() < 1e-7, "{usd} of {:?}", why.list_cost);
        let tokens: u64 = why.sources.iter().map(|source| source.total_tokens).sum();
        prop_assert!(tokens.abs_diff(script.snapshot.totals.usage.total_tokens().unwrap_or(0)) <= why.sources.len() as u64);
        prop_assert!(why.sources.is_sorted_by(|a, b| a.list_cost.known >= b.list_cost.known));
    }

    #[test]
    fn findings_claim_no_more_than_there_is(script in scripts()) {
        let why = play(script).explain();
        prop_assert!(why.findings_cost().known <= why.list_cost.known + 1e-7);
        let breaks = why.findings.iter().filter(|finding| finding.kind() == FindingKind::CacheBreak);
        let rebuilds = why.sources.iter().filter(|source| source.kind == SourceKind::CacheRebuild);
        let difference = breaks.map(|finding| finding.list_cost.known).sum::<f64>() - rebuilds.map(|source| source.list_cost.known).sum::<f64>();
        prop_assert!(difference.abs() < 1e-9);
    }

    /// A stalled fix that spans the run claims all that other findings leave, so a dollar in two would show as excess.
    #[test]
    fn no_dollar_is_in_two_findings((is_recorded, never_caches, actions) in scripts()) {
        let whole = [(4, 0), (4, 0)].into_iter().chain(actions).chain([(4, 0)]).collect();
        let why = play((is_recorded, never_caches, whole)).explain();
        let claimed = why.findings_cost().known;
        prop_assert!((claimed - why.list_cost.known).abs() < 1e-7, "{claimed} of {:?}", why.list_cost);
    }
}
