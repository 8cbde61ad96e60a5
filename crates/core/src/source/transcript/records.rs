//! Streams a file's JSON records, so that memory follows the largest record rather than the file.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::source::opencode::Event;

/// A longer line is skipped and counted.
const MAX_LINE_BYTES: u64 = 128 << 20;
/// The member of a document whose items are streamed.
const LIST: &str = "messages";

/// Told how many more bytes of the file have been read.
pub type Progress<'a> = &'a dyn Fn(u64);

pub fn open<'a>(path: &Path, limit: u64, progress: Progress<'a>) -> io::Result<impl BufRead + use<'a>> {
    let file = Counted(File::open(path)?.take(limit), progress);
    let bytes: Box<dyn Read> = if path.extension().is_some_and(|extension| extension == "zst") {
        Box::new(ruzstd::decoding::StreamingDecoder::new(BufReader::new(file)).map_err(io::Error::other)?)
    } else {
        Box::new(file)
    };
    Ok(BufReader::with_capacity(
        64 << 10,
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
    ))
}

/// One item per line that isn't blank: `None` for a line that is no JSON.
pub fn lines(mut input: impl BufRead) -> impl Iterator<Item = io::Result<Option<Value>>> {
    let mut next_line = move || loop {
        let mut line = Vec::new();
        match input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? as u64 {
            0 => return Ok(None),
            MAX_LINE_BYTES => return input.skip_until(b'\n').map(|_| Some(None)),
            _ if line.trim_ascii().is_empty() => {}
            _ => return Ok(Some(serde_json::from_slice(&line).ok().or_else(|| mend(&line)))),
        }
    };
    std::iter::from_fn(move || next_line().transpose())
}

/// Streams one JSON object: its members before `messages` as one record, then each message. A `None` marks where it
/// broke off. It stops early when `take` returns false.
pub fn document(input: impl BufRead, take: &mut dyn FnMut(Option<Value>) -> bool) {
    let mut is_wanted = true;
    let mut pass = |record| {
        is_wanted = take(Some(record));
        is_wanted
    };
    if serde_json::Deserializer::from_reader(input).deserialize_map(Document(&mut pass)).is_err() && is_wanted {
        take(None);
    }
}

/// Agents written in JavaScript cut strings in the middle of emoji, as opencode does.
fn mend(line: &[u8]) -> Option<Value> {
    Event::parse(String::from_utf8_lossy(line).into_owned()).ok().map(|event| event.value)
}

struct Counted<'a, R>(R, Progress<'a>);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| (self.1)(count as u64))
    }
}

struct Document<'a>(&'a mut dyn FnMut(Value) -> bool);

impl Document<'_> {
    fn pass<E: Error>(&mut self, record: Value) -> Result<(), E> {
        (self.0)(record).then_some(()).ok_or_else(|| E::custom("enough"))
    }
}

impl<'de> Visitor<'de> for Document<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a session")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        let mut head = Map::new();
        while let Some(key) = members.next_key::<String>()? {
            if key == LIST {
                self.pass(std::mem::take(&mut head).into())?;
                members.next_value_seed(Document(self.0))?;
            } else {
                head.insert(key, members.next_value()?);
            }
        }
        if head.is_empty() { Ok(()) } else { self.pass(head.into()) }
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<Box<serde_json::value::RawValue>>()? {
            self.pass(mend(item.get().as_bytes()).unwrap_or_default())?;
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Document<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}
