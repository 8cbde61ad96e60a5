use serde_json::{Value, json};

use super::Bridge;

/// Writes as `wire.ts` does.
#[derive(Default)]
struct Writer(Vec<u16>);

impl Writer {
    fn record(&mut self, head: u16, at: Option<f64>, value: &Value) -> &mut Self {
        if let Some(at) = at {
            self.double(0x8009, at);
        }
        self.0.push(head);
        self.value(value);
        self
    }

    fn event(&mut self, at: f64, event: &Value) -> &mut Self {
        self.record(0x8100, Some(at), event)
    }

    fn part(&mut self, number: u16, at: f64, session: &str) -> &mut Self {
        let properties = json!({ "sessionID": session, "partID": format!("part of {session}"), "delta": "" });
        self.record(
            0x8200 + number,
            Some(at),
            &json!({ "id": "e", "type": "message.part.delta", "properties": properties }),
        )
    }

    fn delta(&mut self, number: u16, text: &str) -> &mut Self {
        self.record(0x8300 + number, None, &text.into())
    }

    fn end_joins(&mut self) -> &mut Self {
        self.0.push(0x8008);
        self
    }

    fn double(&mut self, tag: u16, double: f64) {
        self.0.push(tag);
        self.0.extend([0, 16, 32, 48].map(|shift| (double.to_bits() >> shift) as u16));
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::String(text) => {
                self.0.push(text.encode_utf16().count() as u16);
                self.0.extend(text.encode_utf16());
            }
            Value::Object(members) => {
                self.0.push(0x8006);
                for (key, member) in members {
                    self.value(&key.as_str().into());
                    self.value(member);
                }
                self.0.push(0x8007);
            }
            number => self.double(0x8001, number.as_f64().unwrap()),
        }
    }

    /// What comes out at `now`: the arrival of each event, and its text or else its type.
    fn read(&mut self, bridge: &mut Bridge, now: i64) -> Vec<String> {
        bridge.read(&mut &self.0[..], now as _);
        self.0.clear();
        bridge.end_due_text(now as _);
        let describe = |(json, at): (String, _)| {
            let event: Value = serde_json::from_str(&json).unwrap();
            match event["properties"]["delta"].as_str() {
                Some(text) => format!("{at} {} {text}", event["id"].as_str().unwrap()),
                None => format!("{at} {}", event["type"].as_str().unwrap()),
            }
        };
        bridge.take().map(describe).collect()
    }
}

fn status(session: &str) -> Value {
    json!({ "type": "status", "properties": { "sessionID": session } })
}

#[test]
fn text_waits_for_most_of_a_second_and_other_events_not_at_all() {
    let (mut bridge, mut writer) = (Bridge::new(true), Writer::default());
    writer.event(1.0, &status("a")).part(0, 2.0, "a").delta(0, "ha").part(1, 3.0, "b").delta(1, "x");
    assert_eq!(writer.event(4.0, &status("c")).read(&mut bridge, 50), ["1 status", "4 status"]);
    assert!(writer.delta(1, "y").read(&mut bridge, 949).is_empty());
    assert_eq!(writer.read(&mut bridge, 950), ["2 e ha", "3 e xy"]);
    assert!(writer.delta(0, "ha").read(&mut bridge, 1000).is_empty());
    assert_eq!(writer.read(&mut bridge, 1900), ["4 e+2 ha"]);
}

#[test]
fn text_keeps_its_place_among_its_sessions_events_though_it_is_read_late() {
    let (mut bridge, mut writer) = (Bridge::new(true), Writer::default());
    writer.part(0, 1.0, "a").delta(0, "one").event(2.0, &status("a")).delta(0, "two").event(3.0, &status("a"));
    assert_eq!(writer.read(&mut bridge, 9000), ["1 e one", "2 status", "2 e+3 two", "3 status"]);
}

#[test]
fn a_whole_text_stands_for_the_deltas_that_still_wait_unless_it_is_empty() {
    for (drops, text, expected) in [(true, "all", 1), (true, "", 2), (false, "all", 2)] {
        let part = json!({ "id": "part of a", "sessionID": "a", "text": text, "time": { "end": 2 } });
        let mut writer = Writer::default();
        writer
            .part(0, 1.0, "a")
            .delta(0, "all")
            .event(2.0, &json!({ "type": "whole", "properties": { "part": part } }));
        assert_eq!(writer.read(&mut Bridge::new(drops), 3).len(), expected);
    }
}

#[test]
fn when_numbers_are_given_anew_no_text_goes_to_the_wrong_part() {
    let (mut bridge, mut writer) = (Bridge::new(true), Writer::default());
    writer.part(0, 1.0, "a").delta(0, "a1").part(1, 2.0, "b").delta(1, "b1");
    writer.end_joins().part(0, 3.0, "b").delta(0, "b2");
    assert_eq!(writer.event(4.0, &status("b")).read(&mut bridge, 5), ["1 e a1", "2 e b1", "3 e b2", "4 status"]);
}

#[test]
fn a_record_that_is_broken_off_costs_only_itself() {
    let mut whole = Writer::default();
    whole.event(1.0, &status("a"));
    let (mut bridge, mut writer) = (Bridge::new(true), Writer(whole.0[..whole.0.len() - 2].into()));
    assert_eq!(writer.event(2.0, &status("a")).read(&mut bridge, 3), ["2 status"]);
}
