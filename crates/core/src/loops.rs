//! The one loop detector. `why` prices the repeats that it finds, and listings show the loop that a run is in now.
//!
//! A call is a repeat when the same call gave the same result before, and the agent had no reason to expect another.
//! A new prompt, a compaction, a wait, or a change to what the call looks at is such a reason. So `sleep 30` followed by
//! `cat build.log` is polling however often it comes, while reading one unchanged file three times is a loop.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Deref;

use crate::command::effect::{self, Effect};
use crate::snapshot::{Loop, LoopCall, MetricsOutput, Step, StepKind, ToolCall, ToolStatus};

/// The most calls in one turn of a loop.
const LONGEST_TURN: usize = 4;
pub const FEWEST_TURNS: usize = 3;
/// How many steps are looked at first for a current loop. More are added only while the loop fills them all.
const FIRST_LOOK: usize = 32;
/// A longer input is stored cut, so only its digest tells it from another.
const UNCUT_INPUT_BYTES: u64 = 2048;

/// The place of a call's step, and the call's place in that step.
pub type CallPlace = (usize, usize);

#[derive(Clone, Copy)]
pub struct Repeat {
    pub place: CallPlace,
    /// Its number among the calls that were followed, from 1.
    pub order: usize,
    /// The same for all calls with this tool and input.
    pub input: u64,
    /// How many steps lie between the last such call and this one.
    pub distance: usize,
}

/// Tells whether a call's result had left the context by a given step, which is a reason to ask for it again.
pub type HasLeft<'a> = &'a dyn Fn(CallPlace, usize) -> bool;

/// The last time that one call was made.
struct Sighting {
    place: CallPlace,
    order: usize,
    result: u64,
    /// The places in `Watcher::repeats` of its repeats since it last had a reason to be made.
    streak: Vec<usize>,
}

/// One call that was followed.
struct Seen {
    place: CallPlace,
    /// How many calls ago the same call gave the same result, if no prompt, compaction or wait came between.
    echoes: Option<usize>,
    is_repeat: bool,
}

/// Follows one session's calls. Each `*_at` is the number of the call at which that last happened.
#[derive(Default)]
struct Watcher<'a> {
    calls: Vec<Seen>,
    sightings: HashMap<u64, Sighting>,
    /// A repeat that turns out to have been polling becomes `None`.
    repeats: Vec<Option<Repeat>>,
    /// A prompt, a compaction or a wait, after which anything may be asked again.
    fresh_at: usize,
    changed_at: usize,
    /// By file name.
    touched_at: HashMap<&'a str, usize>,
}

/// The repeats among one session's steps. Each step comes with its place, and with whether a prompt came before it.
pub fn repeats<'a>(steps: impl Iterator<Item = (usize, &'a Step, bool)>, has_left: HasLeft) -> Vec<Repeat> {
    Watcher::watch(steps, has_left).repeats.into_iter().flatten().collect()
}

/// The loop that a working session of the tree is in right now.
pub fn current(snapshot: &MetricsOutput) -> Option<Loop> {
    let is_busy = |id: &str| snapshot.activity.iter().any(|activity| activity.session_id == id);
    let children = snapshot.subagents.iter().map(|child| (&child.session_id, &child.steps));
    let sessions = std::iter::once((&snapshot.header.session_id, &snapshot.steps)).chain(children);
    sessions.filter(|(id, _)| is_busy(id)).find_map(|(_, steps)| at_end(steps))
}

/// The loop that one session's steps end in. Only steps since the last prompt count.
pub fn at_end(steps: &[impl Deref<Target = Step>]) -> Option<Loop> {
    let round = steps.last()?.round;
    let steps = &steps[steps.partition_point(|step| step.round < round)..];
    let mut look = FIRST_LOOK;
    loop {
        let recent = &steps[steps.len().saturating_sub(look)..];
        let calls =
            Watcher::watch(recent.iter().enumerate().map(|(at, step)| (at, &**step, false)), &|_, _| false).calls;
        let length = calls.last()?.echoes.filter(|length| *length <= LONGEST_TURN)?;
        let echoing = calls.iter().rev().take_while(|call| call.echoes == Some(length)).count();
        if echoing + length >= calls.len() && recent.len() < steps.len() {
            look *= 4;
            continue;
        }
        let (turn, times) = (&calls[calls.len() - length..], 1 + echoing / length);
        let name = |seen: &Seen| {
            let call = &recent[seen.place.0].tools[seen.place.1];
            LoopCall { tool: call.tool.clone(), target: call.target() }
        };
        let is_loop = times >= FEWEST_TURNS && turn.iter().all(|call| call.is_repeat);
        return is_loop.then(|| Loop { calls: turn.iter().map(name).collect(), times: times as u64 });
    }
}

impl<'a> Watcher<'a> {
    fn watch(steps: impl Iterator<Item = (usize, &'a Step, bool)>, has_left: HasLeft) -> Self {
        let mut watcher = Self::default();
        for (place, step, follows_prompt) in steps {
            if follows_prompt || step.kind == StepKind::Compaction {
                watcher.fresh_at = watcher.calls.len() + 1;
            }
            let shown = step.tools.iter().enumerate().filter(|(_, call)| step.shown_bytes(call).is_some());
            for (index, call) in shown.filter(|(_, call)| call.status != ToolStatus::Running) {
                watcher.follow((place, index), call, has_left);
            }
        }
        watcher
    }

    fn follow(&mut self, place: CallPlace, call: &'a ToolCall, has_left: HasLeft) {
        let effect = match effect::of(call) {
            Effect::Organises => return,
            Effect::Waits => return self.fresh_at = self.calls.len() + 1,
            effect => effect,
        };
        self.calls.push(Seen { place, echoes: None, is_repeat: false });
        let has_worked = call.status == ToolStatus::Completed && call.exit_code.unwrap_or(0) == 0;
        if effect == Effect::Interacts && has_worked {
            self.note_change(call, Effect::Acts);
        } else if !self.compare_with_earlier(place, call, &effect, has_left) {
            self.note_change(call, effect);
        }
    }

    /// Returns whether the same call gave the same result before, with or without a reason to be made again.
    fn compare_with_earlier(&mut self, place: CallPlace, call: &ToolCall, effect: &Effect, has_left: HasLeft) -> bool {
        let Some((input, result)) = fingerprints(call) else { return false };
        let order = self.calls.len();
        let mut sighting = Sighting { place, order, result, streak: Vec::new() };
        let Some(last) = self.sightings.remove(&input) else {
            self.sightings.insert(input, sighting);
            return false;
        };
        let changed_at = match effect {
            Effect::Reads(file) => self.touched_at.get(file_name(file)).copied().unwrap_or(0),
            _ => self.changed_at,
        };
        let (is_same, is_fresh) = (last.result == result, self.fresh_at > last.order);
        let has_reason = is_fresh || changed_at > last.order || has_left(last.place, place.0);
        let is_repeat = is_same && !has_reason;
        self.calls[order - 1] = Seen { place, echoes: (is_same && !is_fresh).then_some(order - last.order), is_repeat };
        if is_repeat {
            sighting.streak = last.streak;
            sighting.streak.push(self.repeats.len());
            self.repeats.push(Some(Repeat { place, order, input, distance: place.0 - last.place.0 }));
        } else if !has_reason && self.changed_at <= last.order {
            // The answer changed by itself, so asking again and again was polling.
            last.streak.into_iter().for_each(|repeat| self.repeats[repeat] = None);
        }
        self.sightings.insert(input, sighting);
        is_same
    }

    fn note_change(&mut self, call: &'a ToolCall, effect: Effect<'a>) {
        let files = match effect {
            Effect::Edits(files) => files,
            Effect::Acts => effect::command_line(call).unwrap_or("").split([' ', '\n', '"', '\'', ';']).collect(),
            _ => return,
        };
        let order = self.calls.len();
        self.changed_at = order;
        self.touched_at.extend(files.into_iter().map(|file| (file_name(file), order)));
    }
}

/// Hashes of the call's input and of its result. `None` when it has no result, or too little is kept to tell.
fn fingerprints(call: &ToolCall) -> Option<(u64, u64)> {
    let (mut input, mut result) = (DefaultHasher::new(), DefaultHasher::new());
    call.tool.hash(&mut input);
    // A command's description is only a comment, and a model rewords it from one call to the next.
    let is_whole_command = effect::command_line(call).is_some() && call.input_bytes < Some(UNCUT_INPUT_BYTES);
    match call.input.as_object().filter(|_| is_whole_command) {
        Some(members) => {
            members.iter().filter(|(key, _)| *key != "description").for_each(|member| member.hash(&mut input));
        }
        None => call.input_digest.as_ref()?.hash(&mut input),
    }
    (call.result_digest.as_ref()?, call.exit_code).hash(&mut result);
    let is_done = matches!(call.status, ToolStatus::Completed | ToolStatus::Error);
    // Without its input, a command can't be told from polling.
    let is_opaque = call.input.is_null() && effect::of(call) == Effect::Acts;
    (is_done && !is_opaque && !effect::has_unrecorded_result(call)).then(|| (input.finish(), result.finish()))
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
