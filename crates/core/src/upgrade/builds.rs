//! Applies today's rules to the builds of earlier releases, as far as their commands and output were kept.

use std::collections::HashMap;

use crate::command::build::{self, HVIGOR};
use crate::command::intent::Intent;
use crate::snapshot::{BuildResult, MetricsOutput};

pub fn judge_again(snapshot: &mut MetricsOutput) {
    let mut builds = std::mem::take(&mut snapshot.builds);
    let calls = snapshot.all_calls();
    let calls: HashMap<_, _> =
        calls.map(|(session, call)| ((session, &*call.call_id, call.start_time), call)).collect();
    // hvigor's rules are the same, and a failure may have shown in a part of the output that is gone.
    for stored in builds.iter_mut().filter(|build| build.tool != HVIGOR && build.result != BuildResult::Failed) {
        let Some(call) = calls.get(&(&*stored.session_id, &*stored.call_id, stored.at)).copied() else { continue };
        let (text, intent) = (&call.output_preview, Intent::of(&call.tool, Some(&stored.command), None));
        let output = build::read(text);
        let Some(judged) = intent.judge(call, call.end_time(), &output) else { continue };
        let is_whole = call.error.is_none() && text.len() as u64 == call.output_bytes;
        let proves_failure = judged.result == BuildResult::Failed && !output.failures.is_empty();
        if judged.tool == stored.tool && (proves_failure || is_whole && stored.result == BuildResult::Unknown) {
            (stored.result, stored.errors, stored.tests_failed) = (judged.result, judged.errors, judged.tests_failed);
        }
        if stored.result == BuildResult::Success {
            stored.also_passed = judged.also_passed;
        }
    }
    snapshot.builds = builds;
}
