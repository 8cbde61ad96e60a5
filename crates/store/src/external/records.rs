//! Streams a file's JSON records, so that memory follows the largest record rather than the file.

use std::cell::Cell;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use indexmap::IndexMap;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::zstd::Frames;
use metrics_core::source::transcript::record;

/// A longer line is skipped and counted, and a longer message ends its document.
const MAX_RECORD_BYTES: u64 = 128 << 20;
/// A document with more than this outside its messages is some other data.
const MAX_HEAD_BYTES: u64 = 32 << 20;
const MAX_HEAD_MEMBERS: usize = 1000;
/// The most of a status line that may come before a document.
const MAX_PREFIX_BYTES: u64 = 4096;
const BUFFER_BYTES: usize = 64 << 10;
/// The member of a document whose items are streamed.
const LIST: &str = "messages";

/// Told how many more bytes of the file have been read.
pub type Progress<'a> = &'a dyn Fn(u64);

/// The first `limit` bytes of a file, as UTF-8.
pub fn open<'a>(path: &Path, limit: u64, progress: Progress<'a>) -> io::Result<impl BufRead + use<'a>> {
    let file = Counted(File::open(path)?.take(limit), progress);
    let bytes: Box<dyn Read> = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zst")) {
        Box::new(Frames::new(BufReader::new(file)))
    } else {
        Box::new(file)
    };
    Ok(BufReader::with_capacity(
        BUFFER_BYTES,
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
    ))
}

pub fn open_whole(path: &Path) -> io::Result<impl BufRead + use<>> {
    open(path, u64::MAX, &|_| {})
}

/// Says why a file can't be read as one record per line, if its first bytes show a reason.
pub fn obstacle(input: impl BufRead) -> Option<&'static str> {
    let mut start = Vec::new();
    input.take(BUFFER_BYTES as u64).read_to_end(&mut start).ok()?;
    match start.trim_ascii() {
        [] => Some("it is empty"),
        [b'[', rest @ ..] if rest.trim_ascii().starts_with(b"{") => {
            Some("it is a JSON array, and a transcript has one record per line; `jq -c '.[]'` makes that of it")
        }
        text if memchr::memmem::find(text, b"}\r{").is_some() => {
            Some("its lines end in a bare CR; save it with LF or CRLF")
        }
        _ => None,
    }
}

/// Yields each line that isn't blank. A line that is too long is yielded empty, so that it counts as unreadable.
pub fn lines(mut input: impl BufRead) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut next_line = move || loop {
        let mut line = Vec::new();
        match input.by_ref().take(MAX_RECORD_BYTES).read_until(b'\n', &mut line)? as u64 {
            0 => return Ok(None),
            MAX_RECORD_BYTES if !line.ends_with(b"\n") => return input.skip_until(b'\n').map(|_| Some(Vec::new())),
            _ if line.trim_ascii().is_empty() => {}
            _ => return Ok(Some(line)),
        }
    };
    std::iter::from_fn(move || next_line().transpose())
}

/// Reads a document's members other than `messages`. If `is_enough` accepts the members that come before the messages,
/// the rest of the file is not read.
pub fn head(input: impl BufRead, is_enough: &dyn Fn(&Value) -> bool) -> Option<Value> {
    let (allowance, mut members) = (Cell::new(MAX_HEAD_BYTES), IndexMap::new());
    let visitor = Head { members: &mut members, allowance: &allowance, is_enough };
    // What came before an error still counts, as in a document that was cut off among its messages.
    let _ = document(input, &allowance)?.deserialize_map(visitor);
    parse_members(&members)
}

/// Streams a document's messages. `take` gets `None` for an unreadable message, and once if the document breaks off.
pub fn messages(input: impl BufRead, take: &mut dyn FnMut(Option<Value>)) {
    let allowance = Cell::new(u64::MAX);
    let visitor = Messages { take, allowance: &allowance };
    if document(input, &allowance).is_none_or(|mut document| document.deserialize_map(visitor).is_err()) {
        take(None);
    }
}

/// Passes over what a program printed before the JSON, such as "Exporting session: …".
fn document(
    mut input: impl BufRead,
    allowance: &Cell<u64>,
) -> Option<serde_json::Deserializer<serde_json::de::IoRead<impl Read>>> {
    let mut prefix = Vec::new();
    input.by_ref().take(MAX_PREFIX_BYTES).read_until(b'{', &mut prefix).ok()?;
    prefix.strip_suffix(b"{").filter(|before| !before.trim_ascii().ends_with(b"["))?;
    Some(serde_json::Deserializer::from_reader(BufReader::new(Rationed(b"{".chain(input), allowance))))
}

fn parse_members(members: &IndexMap<String, Box<RawValue>>) -> Option<Value> {
    record::parse(&serde_json::to_vec(members).ok()?)
}

struct Counted<'a, R>(R, Progress<'a>);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| (self.1)(count as u64))
    }
}

/// Fails once its allowance of bytes is used up, which bounds what the parser can hold.
struct Rationed<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.set(self.1.get().checked_sub(count as u64).ok_or(io::ErrorKind::FileTooLarge)?);
        Ok(count)
    }
}

struct Head<'a> {
    members: &'a mut IndexMap<String, Box<RawValue>>,
    allowance: &'a Cell<u64>,
    is_enough: &'a dyn Fn(&Value) -> bool,
}

impl<'de> Visitor<'de> for Head<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a session")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        for _ in 0..MAX_HEAD_MEMBERS {
            let Some(key) = members.next_key::<String>()? else { break };
            if key != LIST {
                self.members.insert(key, members.next_value()?);
            } else if parse_members(self.members).is_some_and(|head| (self.is_enough)(&head)) {
                return Err(A::Error::custom("enough"));
            } else {
                let left = self.allowance.replace(u64::MAX);
                members.next_value::<IgnoredAny>()?;
                self.allowance.set(left);
            }
        }
        Ok(())
    }
}

struct Messages<'a> {
    take: &'a mut dyn FnMut(Option<Value>),
    allowance: &'a Cell<u64>,
}

impl<'de> Visitor<'de> for Messages<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a session")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            if key == LIST {
                members.next_value_seed(Messages { take: self.take, allowance: self.allowance })?;
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        loop {
            self.allowance.set(MAX_RECORD_BYTES);
            let Some(item) = items.next_element::<Box<RawValue>>()? else { return Ok(()) };
            (self.take)(record::parse(item.get().as_bytes()));
        }
    }
}

impl<'de> DeserializeSeed<'de> for Messages<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}
