//! Turns the batches that JavaScript hands over into single events, on the worker's thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock, Weak};

use metrics_core::source::opencode::batch;
use metrics_core::source::opencode::hooks::Hooks;

use crate::instance::Instance;
use crate::message::Message;

/// What marks the places of long strings in a batch.
pub static SLOT: LazyLock<String> = LazyLock::new(|| format!("<{}>", metrics_store::unique_id()));

#[derive(Default)]
pub struct Intake {
    /// Overlapping instances may each see a hook, so none shares another's count.
    hooks: Vec<(Weak<Instance>, Hooks)>,
}

impl Intake {
    pub fn unpack(&mut self, instance: &Arc<Instance>, packed: &str, messages: &mut Vec<Message>) {
        let (hooks, mut passed) = (self.hooks_of(instance), Vec::new());
        for (json, at) in batch::unpack(packed, &SLOT) {
            let at = at.unwrap_or_else(metrics_store::now);
            if catch_unwind(AssertUnwindSafe(|| hooks.pass(json, at, &mut passed))).is_err() {
                instance.warn("panic", &format!("an event could not be handled: {}", crate::panics::last()));
            }
        }
        let event = |(json, at)| Message::Event { instance: instance.clone(), json, at };
        messages.extend(passed.into_iter().map(event));
    }

    fn hooks_of(&mut self, instance: &Arc<Instance>) -> &mut Hooks {
        self.hooks.retain(|(owner, _)| owner.strong_count() > 0);
        let known = self.hooks.iter().position(|(owner, _)| owner.as_ptr() == Arc::as_ptr(instance));
        let index = known.unwrap_or_else(|| {
            self.hooks.push((Arc::downgrade(instance), Hooks::default()));
            self.hooks.len() - 1
        });
        &mut self.hooks[index].1
    }
}
