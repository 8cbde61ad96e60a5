//! Subagents that work inside their parent's session, where only an `agentID` on each message sets them apart. Each is
//! given a session of its own, so that its prompts are no rounds, and its context is not taken for its parent's.

use crate::source::fields::Fields;

/// The `agentID` of a session's own messages.
const OWNER: &str = "main";
/// No host has this in an id.
const JOINT: char = '~';

/// The session for the work that `agent` does inside `session`. `None` if that is the session's own work.
pub fn session_of(session: &str, agent: Fields) -> Option<String> {
    let agent = agent.value.as_str().filter(|agent| ![OWNER, session, ""].contains(agent))?;
    Some(format!("{session}{JOINT}{agent}"))
}

/// Whether `session` is one of these, which no store has by itself.
pub fn is_guest(session: &str) -> bool {
    session.contains(JOINT)
}

/// The session that the host knows the work of `session` by.
pub fn as_host_knows(session: &str) -> &str {
    session.split_once(JOINT).map_or(session, |(owner, _)| owner)
}
