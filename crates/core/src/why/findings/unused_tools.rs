//! Tools that every request carried, and no step called.

use std::collections::{BTreeMap, HashSet};

use super::suspect::Suspect;
use crate::why::account::Account;
use crate::why::context::Content;
use crate::why::finding::Subject;
use crate::why::run::PricedRun;

const LEAST_TOKENS: f64 = 2000.0;
/// Fewer requests than this have had no occasion to call anything.
const LEAST_REQUESTS: f64 = 3.0;
/// Every run leaves some of the host's own tools unused, and needs them the next time.
const BUILT_IN: &[&str] = &[
    "apply_patch",
    "bash",
    "batch",
    "codesearch",
    "edit",
    "execute",
    "glob",
    "grep",
    "invalid",
    "list",
    "lsp",
    "multiedit",
    "patch",
    "plan_enter",
    "plan_exit",
    "question",
    "read",
    "shell",
    "skill",
    "subagent",
    "task",
    "todoread",
    "todowrite",
    "webfetch",
    "websearch",
    "write",
];

#[derive(Clone, Copy)]
struct Offer {
    tokens: f64,
    total_tokens: f64,
    first_step: usize,
}

pub fn find<'a>(run: &PricedRun<'a>, account: &Account<'a>) -> Vec<Suspect<'a>> {
    let mut servers: BTreeMap<&str, BTreeMap<&str, Offer>> = BTreeMap::new();
    for stay in &account.stays {
        let Content::Tools(Some(name)) = stay.content else { continue };
        if !BUILT_IN.contains(&name) {
            let unseen = Offer { tokens: 0.0, total_tokens: 0.0, first_step: stay.steps.start };
            let offer = servers.entry(server(name)).or_default().entry(name).or_insert(unseen);
            offer.tokens = offer.tokens.max(stay.tokens);
            offer.total_tokens += account.of_stay(stay).tokens;
            offer.first_step = offer.first_step.min(stay.steps.start);
        }
    }
    let called: HashSet<&str> = run.calls(0..run.steps.len()).map(|(_, call)| call.tool.as_str()).collect();
    let mut suspects = Vec::new();
    for (server, tools) in servers {
        let tools: Vec<(&str, Offer)> = tools.into_iter().collect();
        if tools.len() > 1 && tools.iter().all(|(name, _)| !called.contains(name)) {
            suspects.extend(suspect(Some(server), &tools));
        } else {
            suspects.extend(
                tools.iter().filter(|(name, _)| !called.contains(name)).filter_map(|tool| suspect(None, &[*tool])),
            );
        }
    }
    suspects
}

/// Hosts name an MCP tool `<server>_<tool>`.
fn server(tool: &str) -> &str {
    tool.split(['_', '.']).next().unwrap_or(tool)
}

fn suspect<'a>(server: Option<&str>, tools: &[(&'a str, Offer)]) -> Option<Suspect<'a>> {
    let offers = || tools.iter().map(|(_, offer)| offer);
    let tokens: f64 = offers().map(|offer| offer.tokens).sum();
    let requests = (offers().map(|offer| offer.total_tokens).sum::<f64>() / tokens).round();
    let first_step = offers().map(|offer| offer.first_step).min()?;
    (tokens >= LEAST_TOKENS && requests >= LEAST_REQUESTS).then(|| Suspect {
        subject: Subject::UnusedTools {
            server: server.map(Into::into),
            tools: tools.iter().map(|&(name, _)| name.into()).collect(),
            requests: requests as u64,
        },
        steps: vec![first_step],
        tokens: Some(tokens),
        pieces: tools.iter().map(|&(name, _)| Content::Tools(Some(name))).collect(),
        whole_steps: Vec::new(),
    })
}
