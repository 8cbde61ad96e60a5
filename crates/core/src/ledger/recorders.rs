//! Tells a recorder that follows another, after a restart, from one that listens beside it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Context, Ledger, Session};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Listeners {
    /// For each recorder that hears the same events as another, the first of their group.
    groups: BTreeMap<String, String>,
    /// Recorders that listen from outside their host, which lives on without them.
    outsiders: BTreeSet<String>,
    /// The latest recorder to attach, and how many rounds there were then.
    newcomer: Option<(String, usize)>,
}

impl Listeners {
    /// Whether the two hear the same host, so that either can tell how the other's work went on.
    fn hear_alike(&self, one: &str, other: &str) -> bool {
        self.group(one) == self.group(other)
    }

    pub(super) fn welcome(&mut self, recorder: &str, rounds: usize, is_outside: bool) {
        self.newcomer = Some((recorder.into(), rounds));
        self.outsiders.extend(is_outside.then(|| recorder.into()));
    }

    /// Whether nobody is left to hear the work that `recorder` opened.
    pub(super) fn is_unheard(&self, recorder: &str, is_dead: impl Fn(&str) -> bool) -> bool {
        let mut partners = self.groups.keys().filter(|other| self.hear_alike(recorder, other));
        is_dead(recorder) && (!self.outsiders.contains(recorder) || partners.all(|partner| is_dead(partner)))
    }

    fn group<'a>(&'a self, recorder: &'a str) -> &'a str {
        self.groups.get(recorder).map_or(recorder, String::as_str)
    }
}

impl Ledger {
    /// The recorders that hear the tree's open work.
    pub fn working_recorders(&self) -> BTreeSet<String> {
        let steps = self.sessions.values().flat_map(Session::open_steps);
        let busy = self.sessions.values().filter_map(|session| Some(session.busy.as_ref()?.by.clone()));
        steps.filter_map(|record| record.trace.by.clone()).chain(busy).collect()
    }

    /// The indexes of the session's open steps that this recorder's host is running.
    pub(super) fn own_open_steps(&self, context: Context) -> impl Iterator<Item = usize> {
        self.sessions.get(context.session).into_iter().flat_map(move |session| {
            session.open.iter().copied().filter(move |&index| {
                session.steps[index].trace.by.as_ref().is_some_and(|by| self.listeners.hear_alike(by, context.by))
            })
        })
    }

    /// Two recorders have heard the same event.
    pub fn pair_recorders(&mut self, first: &str, second: &str) {
        let listeners = &mut self.listeners;
        if listeners.hear_alike(first, second) {
            return;
        }
        // Where one of them had a partner already, the newcomer has taken its place: that is a restart.
        let is_first_pair = [first, second].iter().all(|recorder| !listeners.groups.contains_key(*recorder));
        let group = listeners.group(if listeners.groups.contains_key(second) { second } else { first }).to_owned();
        listeners.groups.extend([first, second].map(|recorder| (recorder.to_owned(), group.clone())));
        if let Some((_, rounds)) = listeners.newcomer.take_if(|(newcomer, _)| newcomer == first || newcomer == second)
            && is_first_pair
        {
            self.restarted = false;
            self.rounds.values_mut().skip(rounds).for_each(|round| round.resumed = false);
        }
    }
}
