//! The 16-bit units in which `src/js/wire.ts` writes events. Nothing is escaped, since that would cost the host more
//! than all else.
//!
//! A record is a head and one value. A head also ends a record that was broken off.

use serde_json::{Map, Value};

use crate::snapshot::Millis;

/// A unit below this is the length of the text that follows. This one says that all remaining units are a text.
const LONG_TEXT: u16 = 0x8000;
/// A double follows.
const NUMBER: u16 = 0x8001;
const FALSE: u16 = 0x8002;
const TRUE: u16 = 0x8003;
const NULL: u16 = 0x8004;
const LIST: u16 = 0x8005;
/// Keys and values follow by turns.
const OBJECT: u16 = 0x8006;
const END: u16 = 0x8007;
/// A record by itself.
const END_JOINS: u16 = 0x8008;
/// A double follows: when the next records arrived.
const STAMP: u16 = 0x8009;
// The heads. The low byte of the last two is a part's number.
const EVENT: u16 = 0x8100;
const PART: u16 = 0x8200;
const DELTA: u16 = 0x8300;

pub enum Record<'a> {
    Event(Value),
    /// A delta event whose like will come under this number, as mere text.
    Part(u8, Value),
    Delta(u8, &'a [u16]),
    EndJoins,
}

/// Units may come in pieces that end inside a record, but not inside a text or a number.
#[derive(Default)]
pub struct Decoder {
    head: u16,
    stamp: Option<Millis>,
    open: Vec<Container>,
}

enum Container {
    List(Vec<Value>),
    /// With the key whose value comes next.
    Object(Map<String, Value>, Option<String>),
}

impl Decoder {
    /// Takes the next record off `units`, with its arrival if it has a usable one.
    pub fn next<'a>(&mut self, units: &mut &'a [u16]) -> Option<(Record<'a>, Option<Millis>)> {
        loop {
            let tag = *units.split_off_first()?;
            let value = match tag {
                ..=LONG_TEXT => {
                    let text = units.split_off(..if tag == LONG_TEXT { units.len() } else { tag.into() })?;
                    if self.head >= DELTA {
                        return Some((Record::Delta(self.head as u8, text), self.stamp));
                    }
                    String::from_utf16_lossy(text).into()
                }
                NUMBER => number(double(units)?),
                FALSE | TRUE => (tag == TRUE).into(),
                NULL => Value::Null,
                LIST | OBJECT => {
                    let container =
                        if tag == LIST { Container::List(Vec::new()) } else { Container::Object(Map::new(), None) };
                    self.open.push(container);
                    continue;
                }
                END => match self.open.pop() {
                    Some(Container::List(items)) => items.into(),
                    Some(Container::Object(members, _)) => members.into(),
                    None => continue,
                },
                END_JOINS => return Some((Record::EndJoins, None)),
                STAMP => {
                    self.stamp = Some(double(units)?).filter(|at| (0.0..9e15).contains(at)).map(|at| at as Millis);
                    continue;
                }
                _ => {
                    self.head = tag;
                    self.open.clear();
                    continue;
                }
            };
            if let Some(record) = self.place(value) {
                return Some((record, self.stamp));
            }
        }
    }

    /// Returns the record, if `value` completes one.
    fn place(&mut self, value: Value) -> Option<Record<'static>> {
        match (self.open.last_mut(), value) {
            (Some(Container::List(items)), value) => items.push(value),
            (Some(Container::Object(_, key @ None)), Value::String(name)) => *key = Some(name),
            (Some(Container::Object(members, key)), value) => _ = members.insert(key.take()?, value),
            (None, value) if self.head == EVENT => return Some(Record::Event(value)),
            (None, value) if self.head & 0xff00 == PART => return Some(Record::Part(self.head as u8, value)),
            (None, _) => {}
        }
        None
    }
}

fn double(units: &mut &[u16]) -> Option<f64> {
    let bits = units.split_off(..4)?.iter().rev().fold(0, |bits, &unit| bits << 16 | u64::from(unit));
    Some(f64::from_bits(bits))
}

/// As JSON would have it: whole numbers have no point, and what is not finite is null.
fn number(double: f64) -> Value {
    if double.fract() == 0.0 && double.abs() < 9e18 { (double as i64).into() } else { double.into() }
}
