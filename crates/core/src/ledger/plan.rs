//! The root's to-do list.

use serde::{Deserialize, Serialize};

use super::Ledger;
use crate::snapshot::{Millis, Todo};

/// A host may report a write as a tool call, as an announcement, or as both.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub todos: Vec<Todo>,
    updated: Millis,
    calls: u64,
    announcements: u64,
}

impl Plan {
    pub fn writes(&self) -> u64 {
        self.calls.max(self.announcements)
    }

    pub(super) fn write(&mut self, at: Millis, todos: Vec<Todo>) {
        self.calls += 1;
        (self.updated, self.todos) = (self.updated.max(at), todos);
    }

    pub(super) fn announce(&mut self, at: Millis, todos: Vec<Todo>) {
        if at >= self.updated && todos != self.todos {
            self.announcements += 1;
            (self.updated, self.todos) = (at, todos);
        }
    }
}

impl Ledger {
    pub(super) fn keep_todos(&self, todos: Vec<Todo>) -> Vec<Todo> {
        todos.into_iter().map(|todo| Todo { content: self.keep(&todo.content).unwrap_or_default(), ..todo }).collect()
    }
}
