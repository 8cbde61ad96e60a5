//! Nests each subagent's trajectory in its parent's, and puts the prompts and steps of each in order.

use std::collections::HashMap;
use std::sync::Arc;

use metrics_core::snapshot::{MetricsOutput, Round, Step, StepKind, Subagent, SystemPrompt, ToolCall};

/// One session of the tree.
pub struct Outline<'a> {
    pub id: &'a str,
    /// `None` for the root.
    pub subagent: Option<&'a Subagent>,
    pub turns: Vec<Turn<'a>>,
    pub children: Vec<Outline<'a>>,
}

/// What becomes one of ATIF's steps.
#[derive(Clone, Copy)]
pub enum Turn<'a> {
    /// The system prompt from here on.
    System(&'a SystemPrompt),
    Prompt(&'a Round),
    /// The call that started or resumed this subagent, which holds its prompt.
    Delegation(CallAt<'a>),
    /// A step, with its position among all steps of the tree.
    Step(usize, &'a Step),
    /// A placeholder for a session with no prompt or step, because ATIF requires at least one step.
    Nothing,
}

#[derive(Clone, Copy)]
pub struct CallAt<'a> {
    /// The position of its step among all steps of the tree, and its own in that step.
    pub step: usize,
    pub index: usize,
    pub call: &'a ToolCall,
}

/// The subagents that are in no outline yet, by the id of their parent.
type Unplaced<'a> = HashMap<&'a str, Vec<Outline<'a>>>;

impl<'a> Outline<'a> {
    pub fn of(snapshot: &'a MetricsOutput) -> Self {
        let mut delegations = delegations(snapshot);
        let (mut unplaced, mut first_step) = (Unplaced::new(), snapshot.steps.len());
        for subagent in &snapshot.subagents {
            let id = subagent.session_id.as_str();
            let turns = turns(snapshot, delegations.remove(id).unwrap_or_default(), &subagent.steps, first_step);
            let outline = Self { id, subagent: Some(subagent), turns, children: Vec::new() };
            unplaced.entry(&subagent.parent_id).or_default().push(outline);
            first_step += subagent.steps.len();
        }
        let turns = turns(snapshot, snapshot.rounds.iter().map(Turn::Prompt).collect(), &snapshot.steps, 0);
        let mut root = Self { id: &snapshot.header.session_id, subagent: None, turns, children: Vec::new() };
        root.adopt(root.id, &mut unplaced);
        // A subagent whose parent is not in the snapshot goes under the root, so that its spend is still exported.
        for subagent in &snapshot.subagents {
            root.adopt(&subagent.parent_id, &mut unplaced);
        }
        root
    }

    /// Its steps and its descendants', each with its position.
    pub fn tree_steps(&self) -> Vec<(usize, &'a Step)> {
        let own = self.turns.iter().filter_map(|turn| match *turn {
            Turn::Step(position, step) => Some((position, step)),
            _ => None,
        });
        own.chain(self.children.iter().flat_map(Self::tree_steps)).collect()
    }

    fn adopt(&mut self, parent: &str, unplaced: &mut Unplaced<'a>) {
        for mut child in unplaced.remove(parent).unwrap_or_default() {
            child.adopt(child.id, unplaced);
            self.children.push(child);
        }
    }
}

/// The calls that started or resumed each subagent, by the subagent's id.
fn delegations(snapshot: &MetricsOutput) -> HashMap<&str, Vec<Turn<'_>>> {
    let mut delegations: HashMap<_, Vec<_>> = HashMap::new();
    for (position, (_, step)) in snapshot.all_steps().enumerate() {
        for (index, call) in step.tools.iter().enumerate() {
            if let Some(child) = call.subagent_id.as_deref() {
                delegations.entry(child).or_default().push(Turn::Delegation(CallAt { step: position, index, call }));
            }
        }
    }
    delegations
}

fn turns<'a>(
    snapshot: &'a MetricsOutput,
    prompts: Vec<Turn<'a>>,
    steps: &'a [Arc<Step>],
    first_step: usize,
) -> Vec<Turn<'a>> {
    let (mut turns, mut prompts, mut system) = (Vec::new(), prompts.into_iter().enumerate().peekable(), None);
    for (position, step) in (first_step..).zip(steps) {
        // A compaction has a system prompt of its own, which is no part of the conversation.
        let request = step.request.as_ref().filter(|_| step.kind != StepKind::Compaction);
        let prompt = request.and_then(|request| snapshot.requests.system_prompt(snapshot.requests.setup(request)?));
        if let Some(prompt) = prompt.filter(|prompt| system != Some(&prompt.digest)) {
            system = Some(&prompt.digest);
            turns.push(Turn::System(prompt));
        }
        let comes_first = |(index, prompt): &(usize, Turn)| match prompt {
            Turn::Prompt(round) => step.round.map_or(round.start_time <= step.start_time, |own| round.index <= own),
            Turn::Delegation(at) => *index == 0 || at.call.start_time <= step.start_time,
            _ => true,
        };
        while let Some((_, prompt)) = prompts.next_if(comes_first) {
            turns.push(prompt);
        }
        turns.push(Turn::Step(position, step));
    }
    turns.extend(prompts.map(|(_, prompt)| prompt));
    if turns.is_empty() {
        turns.push(Turn::Nothing);
    }
    turns
}
