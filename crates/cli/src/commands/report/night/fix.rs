//! The edits after which a build error went away.

use std::collections::{BTreeSet, HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::view::text;
use metrics_core::command::edit::{self, Line};
use metrics_core::command::effect;
use metrics_core::night::fixes::{self, Fate, Fix};
use metrics_core::snapshot::{MetricsOutput, ToolCall};

/// How many of a fix's edits are shown, and how many of its steps are linked.
const MOST_EDITS: usize = 3;
const MOST_STEPS: usize = 5;
/// How many lines of an edit are shown, of those that it removed and of those that it added.
const MOST_LINES: usize = 6;
const MOST_COLUMNS: usize = 160;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NightFix {
    /// The id of the run that made it.
    run: String,
    /// The job of that run, or else its id.
    name: String,
    /// The first few of the `stepCount` steps that edited.
    steps: Vec<usize>,
    step_count: usize,
    /// The first few of its `editCount` edits. Empty on a page without text.
    edits: Vec<ShownEdit>,
    edit_count: usize,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ShownEdit {
    step: usize,
    files: String,
    lines: Vec<ShownLine>,
    lines_left_out: usize,
    /// The command line, if a shell made the edit.
    command: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ShownLine {
    is_added: bool,
    text: String,
}

/// What is kept of a run's fixes once its snapshot is dropped, by the id of each call.
pub struct Edits {
    steps: HashMap<String, usize>,
    shown: HashMap<String, ShownEdit>,
}

impl Edits {
    pub fn of<'a>(snapshot: &MetricsOutput, fates: impl Iterator<Item = &'a Fate>, with_text: bool) -> Self {
        let calls = fates.filter_map(|fate| match fate {
            Fate::Fixed(fix) => Some(&fix.call_ids),
            Fate::Stands | Fate::Vanished => None,
        });
        let calls: Vec<_> = calls.collect();
        let all: HashSet<_> = calls.iter().copied().flatten().collect();
        let first: HashSet<_> = calls.iter().flat_map(|ids| ids.iter().take(MOST_EDITS)).collect();
        let (mut steps, mut shown) = (HashMap::new(), HashMap::new());
        for ((_, step), number) in snapshot.all_steps().zip(1..) {
            for call in step.tools.iter().filter(|call| all.contains(&call.call_id)) {
                let Some(files) = fixes::edited_files(call) else { continue };
                steps.insert(call.call_id.clone(), number);
                if with_text && first.contains(&call.call_id) {
                    shown.insert(call.call_id.clone(), ShownEdit::of(call, &files, number));
                }
            }
        }
        Self { steps, shown }
    }

    pub fn of_fix(&self, fix: &Fix, run: &str, name: String, has_room: bool) -> NightFix {
        let steps: BTreeSet<_> = fix.call_ids.iter().filter_map(|id| self.steps.get(id)).copied().collect();
        let shown = fix.call_ids.iter().take(if has_room { MOST_EDITS } else { 0 });
        NightFix {
            run: run.into(),
            name,
            step_count: steps.len(),
            steps: steps.into_iter().take(MOST_STEPS).collect(),
            edits: shown.filter_map(|id| self.shown.get(id)).cloned().collect(),
            edit_count: fix.call_ids.len(),
        }
    }
}

impl ShownEdit {
    fn of(call: &ToolCall, files: &[String], step: usize) -> Self {
        let (mut lines, mut counts) = (Vec::new(), [0, 0]);
        let all = edit::changed_lines(call);
        for line in &all {
            let (Line::Added(text) | Line::Removed(text)) = line;
            let is_added = matches!(line, Line::Added(_));
            counts[usize::from(is_added)] += 1;
            if counts[usize::from(is_added)] <= MOST_LINES {
                lines.push(ShownLine { is_added, text: text::shorten(text, MOST_COLUMNS).into() });
            }
        }
        let files = text::shorten(&files.join(", "), MOST_COLUMNS).into();
        let command = effect::command_line(call).map(|line| text::shorten(line, MOST_LINES * MOST_COLUMNS).into());
        Self { step, files, command, lines_left_out: all.len() - lines.len(), lines }
    }
}
