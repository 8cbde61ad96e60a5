//! The part of a fork's file that was copied from another session, and so must not be counted again.

use std::collections::HashSet;

use serde_json::Value;

use crate::snapshot::Millis;

#[derive(Clone, Default)]
pub struct Inheritance {
    /// The session that it is a fork of.
    pub origin: Option<String>,
    /// The keys of the records that are copies.
    pub copies: HashSet<u64>,
    /// When its own work began, where an earlier import found that out.
    pub own_since: Option<Millis>,
    /// The bills of the sessions that it descends from, each with the time of the record before it.
    pub bills: Vec<(Millis, Value)>,
}
