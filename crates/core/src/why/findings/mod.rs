//! Runs the detectors, and shares the money out among what they suspect, each dollar once.

mod large_outputs;
mod repeats;
mod stalls;
mod suspect;
mod unused_tools;

use std::collections::HashMap;

use self::suspect::Suspect;
use super::account::{Account, Share};
use super::cache::{Break, Caching, Uncached};
use super::context::Content;
use super::finding::{Finding, Subject};
use super::run::PricedRun;
use crate::price::Cost;

pub fn find(run: &PricedRun, account: &Account, caching: Caching) -> Vec<Finding> {
    let results = suspect::results(account);
    let mut suspects = repeats::find(run, &results);
    suspects.extend(large_outputs::find(run, &results, &suspects));
    suspects.extend(unused_tools::find(run, account));
    suspects.extend(stalls::find(run));

    // The narrowest claims come first: pieces of prompts, then what caches lost, then what is left of whole steps.
    let mut left: Vec<Share> = run.steps.iter().map(Share::of_step).collect();
    let (mut shares, claimed_tokens) = claim_pieces(account, &suspects, &mut left);
    let mut findings = Vec::new();
    for lost in caching.breaks {
        left[lost.step] = left[lost.step] - Share::beyond_a_read(&run.steps[lost.step], lost.missed as f64);
        findings.push(of_break(run, lost));
    }
    findings.extend(caching.uncached.iter().map(|uncached| of_uncached(run, uncached, &claimed_tokens, &mut left)));
    for (suspect, share) in suspects.iter().zip(&mut shares) {
        suspect.whole_steps.iter().for_each(|&step| *share += std::mem::take(&mut left[step]));
    }
    for (suspect, share) in suspects.into_iter().zip(shares) {
        let tokens = suspect.tokens.unwrap_or(share.tokens);
        // Steps that reported nothing were not free.
        let is_unreported = suspect.steps.iter().all(|&step| run.steps[step].step.usage.is_nothing());
        let cost = if is_unreported { Cost::UNKNOWN } else { share.cost(run) };
        findings.push(finding(run, suspect.subject, &suspect.steps, tokens, cost));
    }
    findings.sort_by(|a, b| b.list_cost.known.total_cmp(&a.list_cost.known).then(b.tokens.cmp(&a.tokens)));
    findings
}

pub fn of_break(run: &PricedRun, Break { step, missed, change }: Break) -> Finding {
    let cost = Share::beyond_a_read(&run.steps[step], missed as f64).cost(run);
    finding(run, Subject::CacheBreak(change), &[step], missed as f64, cost)
}

/// Takes the suspects' pieces out of what is `left` of each step. Returns each suspect's share, and how many of the
/// tokens that each step carried are taken.
fn claim_pieces(account: &Account, suspects: &[Suspect], left: &mut [Share]) -> (Vec<Share>, Vec<f64>) {
    let claims =
        suspects.iter().enumerate().flat_map(|(at, suspect)| suspect.pieces.iter().map(move |piece| (piece, at)));
    let owners: HashMap<&Content, usize> = claims.collect();
    let (mut shares, mut tokens) = (vec![Share::default(); suspects.len()], vec![0.0; left.len() + 1]);
    for stay in &account.stays {
        let Some(&owner) = owners.get(&stay.content) else { continue };
        let first = stay.steps.start;
        shares[owner] += account.of_stay(stay);
        if stay.is_new {
            left[first] = left[first] - account.entering[first] * stay.tokens;
        }
        // Only the changes are noted here, and summed below, so that a long stay is no more work than a short one.
        tokens[first + usize::from(stay.is_new)] += stay.tokens;
        tokens[stay.steps.end] -= stay.tokens;
    }
    for (step, left) in left.iter_mut().enumerate() {
        tokens[step + 1] += tokens[step];
        *left = *left - account.carrying[step] * tokens[step];
    }
    (shares, tokens)
}

fn of_uncached(run: &PricedRun, uncached: &Uncached, claimed_tokens: &[f64], left: &mut [Share]) -> Finding {
    let (mut share, mut tokens) = (Share::default(), 0.0);
    for &(step, resent) in &uncached.steps {
        let beyond = Share::beyond_a_read(&run.steps[step], (resent as f64 - claimed_tokens[step]).max(0.0));
        if run.steps[step].has_read_rate {
            (share, left[step]) = (share + beyond, left[step] - beyond);
        }
        tokens += resent as f64;
    }
    let steps: Vec<usize> = uncached.steps.iter().map(|&(step, _)| step).collect();
    let model = run.steps[steps[0]].step.model.clone().unwrap_or_default();
    let has_read_rate = steps.iter().any(|&step| run.steps[step].has_read_rate);
    let cost = if has_read_rate { share.cost(run) } else { Cost::UNKNOWN };
    finding(run, Subject::NoCache { model, cause: uncached.cause }, &steps, tokens, cost)
}

fn finding(run: &PricedRun, subject: Subject, steps: &[usize], tokens: f64, list_cost: Cost) -> Finding {
    let first = &run.steps[steps[0]];
    let session = &run.sessions[first.session];
    Finding {
        subject,
        session_id: session.id.into(),
        steps: steps.iter().map(|&step| run.steps[step].step.id.clone()).collect(),
        first_step: (steps[0] - session.steps.start + session.skipped + 1) as u64,
        at: first.step.start_time,
        tokens: tokens.round() as u64,
        list_cost,
    }
}
