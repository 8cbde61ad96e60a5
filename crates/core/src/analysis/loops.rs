//! Whether a working session is going round in a circle right now.

use crate::snapshot::{Loop, LoopCall, MetricsOutput, Step, ToolCall, ToolStatus};

const LONGEST_TURN: usize = 4;
const FEWEST_TURNS: usize = 3;

pub fn current(snapshot: &MetricsOutput) -> Option<Loop> {
    let is_busy = |id: &str| snapshot.activity.iter().any(|activity| activity.session_id == id);
    let children = snapshot.subagents.iter().map(|child| (&child.session_id, &child.steps));
    let sessions = std::iter::once((&snapshot.header.session_id, &snapshot.steps)).chain(children);
    sessions.filter(|(id, _)| is_busy(id)).find_map(|(_, steps)| {
        let round = steps.last()?.round;
        at_end(&steps.iter().rev().map(|step| &**step).take_while(|step| step.round == round))
    })
}

fn at_end<'a>(latest_first: &(impl Iterator<Item = &'a Step> + Clone)) -> Option<Loop> {
    let calls = || {
        let all = latest_first.clone().flat_map(|step| step.tools.iter().rev());
        all.filter(|call| matches!(call.status, ToolStatus::Completed | ToolStatus::Error))
    };
    (1..=LONGEST_TURN).find_map(|length| {
        let repeated = calls().zip(calls().skip(length)).take_while(|(call, earlier)| is_same(call, earlier)).count();
        let times = 1 + repeated / length;
        (times >= FEWEST_TURNS).then(|| {
            let mut turn: Vec<_> =
                calls().take(length).map(|call| LoopCall { tool: call.tool.clone(), target: call.target() }).collect();
            turn.reverse();
            Loop { calls: turn, times: times as u64 }
        })
    })
}

/// Format 1 has no digests, and is judged by the text that it kept.
fn is_same(left: &ToolCall, right: &ToolCall) -> bool {
    left.tool == right.tool
        && if left.input_digest.is_some() && right.input_digest.is_some() {
            left.input_digest == right.input_digest && left.result_digest == right.result_digest
        } else {
            !left.input.is_null()
                && left.input == right.input
                && (left.output_bytes, &left.output_preview, &left.error)
                    == (right.output_bytes, &right.output_preview, &right.error)
        }
}
