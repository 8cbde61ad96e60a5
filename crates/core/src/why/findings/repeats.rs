//! Calls that brought back a result which the context already held.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;

use super::suspect::{Results, Suspect};
use crate::loops::{self, Repeat};
use crate::why::context::Content;
use crate::why::finding::{CallName, Subject};
use crate::why::run::{CallPlace, PricedRun, Session};

/// This many repeats are a loop, whatever they weigh. Fewer must bring back `NOTABLE_TOKENS`.
const LOOP_REPEATS: usize = 2;
const NOTABLE_TOKENS: f64 = 2000.0;
/// Small repeats far apart are no loop: they count from this many.
const SCATTERED_REPEATS: usize = 4;
const NEAR_STEPS: usize = 10;

pub fn find<'a>(run: &PricedRun, results: &Results) -> Vec<Suspect<'a>> {
    let loops = run.sessions.iter().flat_map(|session| group(&repeats_of(run, results, session)));
    loops.filter_map(|repeats| suspect(run, results, &repeats)).collect()
}

fn repeats_of(run: &PricedRun, results: &Results, session: &Session) -> Vec<Repeat> {
    let steps = session.steps.clone().map(|place| (place, run.steps[place].step, run.steps[place].told.is_some()));
    loops::repeats(steps, &|call, step| results.get(&call).is_some_and(|carried| carried.until <= step))
}

/// The repeats of one call go together, and so do those of calls that are repeated one right after the other.
fn group(repeats: &[Repeat]) -> Vec<Vec<Repeat>> {
    let mut joined: HashMap<u64, u64> = HashMap::new();
    let leader = |joined: &mut HashMap<u64, u64>, input: u64| {
        let chain: Vec<u64> = std::iter::successors(Some(input), |input| joined.get(input).copied()).collect();
        let (&leader, followers) = chain.split_last().expect("it starts with `input`");
        joined.extend(followers.iter().map(|&follower| (follower, leader)));
        leader
    };
    for pair in repeats.windows(2).filter(|pair| pair[0].order + 1 == pair[1].order) {
        let (first, second) = (leader(&mut joined, pair[0].input), leader(&mut joined, pair[1].input));
        if first != second {
            joined.insert(second, first);
        }
    }
    let mut groups: BTreeMap<u64, Vec<Repeat>> = BTreeMap::new();
    for repeat in repeats {
        groups.entry(leader(&mut joined, repeat.input)).or_default().push(*repeat);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| group[0].order);
    groups
}

fn suspect<'a>(run: &PricedRun, results: &Results, repeats: &[Repeat]) -> Option<Suspect<'a>> {
    let tokens: f64 =
        repeats.iter().filter_map(|repeat| results.get(&repeat.place)).map(|carried| carried.tokens).sum();
    let mut by_input: IndexMap<u64, (CallPlace, usize)> = IndexMap::new();
    for repeat in repeats {
        by_input.entry(repeat.input).or_insert((repeat.place, 0)).1 += usize::from(repeat.distance <= NEAR_STEPS);
    }
    let is_loop = by_input.values().any(|&(_, near)| near >= LOOP_REPEATS);
    if !is_loop && repeats.len() < SCATTERED_REPEATS && tokens < NOTABLE_TOKENS {
        return None;
    }
    let by_step = || repeats.chunk_by(|a, b| a.place.0 == b.place.0).map(|same| (same[0].place.0, same.len()));
    let does_nothing_else = |&(step, count): &(usize, usize)| {
        let step = run.steps[step].step;
        step.tools.iter().filter_map(|call| step.shown_bytes(call)).count() == count
    };
    Some(Suspect {
        subject: Subject::Repeat {
            calls: by_input.values().map(|&(place, _)| CallName::of(run.call(place))).collect(),
            repeats: repeats.len() as u64,
        },
        steps: by_step().map(|(step, _)| step).collect(),
        tokens: Some(tokens),
        pieces: repeats.iter().map(|repeat| Content::Result(repeat.place)).collect(),
        whole_steps: by_step().filter(does_nothing_else).map(|(step, _)| step).collect(),
    })
}
