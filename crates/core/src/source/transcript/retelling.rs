//! Takes the records of one tree through their format's reader, and counts those that it can't use.

use std::cell::Cell;

use serde_json::Value;

use super::format::{Format, Identity, Reader, Setting};
use super::narrator::Narrator;
use crate::fact::{Change, Description, End, Fact, RecorderChange};
use crate::source::fields::{Fields, Flaw};

pub struct Retelling<'a> {
    reader: Box<dyn Reader>,
    narrator: Narrator<'a>,
    skipped: u64,
}

impl<'a> Retelling<'a> {
    pub fn new(format: &Format, emit: &'a mut dyn FnMut(Fact)) -> Self {
        Self { reader: (format.reader)(), narrator: Narrator::new(emit), skipped: 0 }
    }

    /// Parents must come before their children.
    pub fn begin_session(&mut self, setting: Setting) {
        let Identity { id, parent, directory, .. } = setting.identity.clone();
        self.narrator.begin_session(id);
        self.narrator.say(Change::Described(Description { parent, directory, ..Description::default() }));
        self.reader.begin_session(setting, &mut self.narrator);
    }

    /// `None` stands for a record that could not be read.
    pub fn record(&mut self, record: Option<&Value>) {
        let flawed = Cell::default();
        let read = record.and_then(|record| self.reader.record(Fields::new(record, &flawed), &mut self.narrator));
        self.skipped += u64::from(flawed.get() == Flaw::Figure || read.is_none());
    }

    pub fn end_session(&mut self) {
        self.reader.end_session(&mut self.narrator);
        self.narrator.end_turn(End::COMPLETED);
        if self.skipped > 0 {
            self.narrator.say(Change::Recorder(RecorderChange::Malformed(std::mem::take(&mut self.skipped))));
        }
    }

    pub fn end_tree(mut self) {
        self.reader.end_tree(&mut self.narrator);
    }
}
