//! Calls that brought back a result which the context already held.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::IndexMap;

use super::suspect::{Results, Suspect};
use crate::command::effect::{self, Effect};
use crate::snapshot::{ToolCall, ToolStatus};
use crate::why::context::Content;
use crate::why::finding::{CallName, Subject};
use crate::why::run::{CallPlace, Run, Session, shown_bytes};

/// This many repeats are a loop, whatever they weigh. Fewer must bring back `NOTABLE_TOKENS`.
const LOOP_REPEATS: usize = 2;
const NOTABLE_TOKENS: f64 = 2000.0;
/// Small repeats far apart are no loop: they count from this many.
const SCATTERED_REPEATS: usize = 4;
const NEAR_STEPS: usize = 10;

/// The latest time that one call was made.
struct Sighting {
    place: CallPlace,
    /// Its number among the session's calls.
    order: usize,
    result: u64,
    /// Where its repeats since the last excuse are in `Watcher::repeats`.
    streak: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Repeat {
    place: CallPlace,
    order: usize,
    input: u64,
    /// How many steps after the last such call.
    distance: usize,
}

/// Follows one session's calls. Each `*_at` is the order of the last call before which that happened.
#[derive(Default)]
struct Watcher<'a> {
    seen: HashMap<u64, Sighting>,
    repeats: Vec<Option<Repeat>>,
    /// A prompt, a compaction or a wait, after which anything may be asked again.
    fresh_at: usize,
    changed_at: usize,
    /// By file name.
    touched_at: HashMap<&'a str, usize>,
}

pub fn find<'a>(run: &Run, results: &Results) -> Vec<Suspect<'a>> {
    let loops = run.sessions.iter().flat_map(|session| group(&Watcher::watch(run, results, session)));
    loops.filter_map(|repeats| suspect(run, results, &repeats)).collect()
}

impl<'a> Watcher<'a> {
    fn watch(run: &Run<'a>, results: &Results, session: &Session) -> Vec<Repeat> {
        let (mut watcher, mut order) = (Self::default(), 0);
        for step in session.steps.clone() {
            let priced = &run.steps[step];
            if priced.told.is_some() || priced.is_compaction() {
                watcher.fresh_at = order + 1;
            }
            for (place, call) in run.calls(step..step + 1).filter(|(_, call)| shown_bytes(priced.step, call).is_some())
            {
                match effect::of(call) {
                    Effect::Organises => {}
                    Effect::Waits => watcher.fresh_at = order + 1,
                    Effect::Interacts if call.status == ToolStatus::Completed && call.exit_code.unwrap_or(0) == 0 => {
                        order += 1;
                        watcher.note_change(order, call, Effect::Acts);
                    }
                    effect => {
                        order += 1;
                        if !watcher.see(results, (place, order), call, &effect) {
                            watcher.note_change(order, call, effect);
                        }
                    }
                }
            }
        }
        watcher.repeats.into_iter().flatten().collect()
    }

    /// Returns whether the same call gave the same result before, excused or not.
    fn see(&mut self, results: &Results, (place, order): (CallPlace, usize), call: &ToolCall, effect: &Effect) -> bool {
        let Some((input, result)) = fingerprints(call) else { return false };
        let mut sighting = Sighting { place, order, result, streak: Vec::new() };
        let Some(last) = self.seen.remove(&input) else {
            self.seen.insert(input, sighting);
            return false;
        };
        let changed_at = match effect {
            Effect::Reads(file) => self.touched_at.get(file_name(file)).copied().unwrap_or(0),
            _ => self.changed_at,
        };
        let has_left = results.get(&last.place).is_some_and(|carried| carried.until <= place.0);
        let is_excused = self.fresh_at > last.order || changed_at > last.order || has_left;
        if !is_excused && last.result == result {
            sighting.streak = last.streak;
            sighting.streak.push(self.repeats.len());
            self.repeats.push(Some(Repeat { place, order, input, distance: place.0 - last.place.0 }));
        } else if !is_excused && self.changed_at <= last.order {
            // The answer changed by itself, so asking again and again was polling.
            last.streak.into_iter().for_each(|repeat| self.repeats[repeat] = None);
        }
        self.seen.insert(input, sighting);
        last.result == result
    }

    fn note_change(&mut self, order: usize, call: &'a ToolCall, effect: Effect<'a>) {
        let files = match effect {
            Effect::Edits(files) => files,
            Effect::Acts => effect::command_line(call).unwrap_or("").split([' ', '\n', '"', '\'', ';']).collect(),
            _ => return,
        };
        self.changed_at = order;
        self.touched_at.extend(files.into_iter().map(|file| (file_name(file), order)));
    }
}

/// Of the call's input and result. `None` when it has no result, or too little of it is kept to tell.
fn fingerprints(call: &ToolCall) -> Option<(u64, u64)> {
    let is_done = matches!(call.status, ToolStatus::Completed | ToolStatus::Error);
    let (mut input, mut result) = (DefaultHasher::new(), DefaultHasher::new());
    call.tool.hash(&mut input);
    // A command's description is a comment. An input long enough to have been cut is known by its digest alone.
    let members =
        call.input.as_object().filter(|_| effect::command_line(call).is_some() && call.input_bytes < Some(2048));
    match (members, &call.input_digest) {
        (Some(members), _) => {
            members.iter().filter(|(key, _)| *key != "description").for_each(|member| member.hash(&mut input));
        }
        (None, Some(digest)) => digest.hash(&mut input),
        (None, None) if call.input.is_null() => return None,
        (None, None) => call.input.hash(&mut input),
    }
    match &call.result_digest {
        Some(digest) => (digest, call.exit_code).hash(&mut result),
        None => (&call.output_preview, call.output_bytes, &call.error, call.exit_code).hash(&mut result),
    }
    // Without its input, a command can't be told from polling.
    let is_opaque = call.input.is_null() && effect::of(call) == Effect::Acts;
    (is_done && !is_opaque).then(|| (input.finish(), result.finish()))
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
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

fn suspect<'a>(run: &Run, results: &Results, repeats: &[Repeat]) -> Option<Suspect<'a>> {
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
        step.tools.iter().filter_map(|call| shown_bytes(step, call)).count() == count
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
