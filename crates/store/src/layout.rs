//! Lays a snapshot out with one member, step or round per line: nearly as small as compact JSON, and fit for `grep`.

use std::io::{self, Write};

use serde_json::ser::Formatter;

#[derive(Default)]
pub struct OneRecordPerLine {
    depth: usize,
}

impl Formatter for OneRecordPerLine {
    fn begin_object<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.depth += 1;
        writer.write_all(b"{")
    }

    fn end_object<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.depth -= 1;
        writer.write_all(if self.depth == 0 { b"\n}\n" } else { b"}" })
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()> {
        self.separate(writer, is_first)
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()> {
        self.separate(writer, is_first)
    }
}

impl OneRecordPerLine {
    fn separate<W: ?Sized + Write>(&self, writer: &mut W, is_first: bool) -> io::Result<()> {
        writer.write_all(&b",\n"[usize::from(is_first)..if self.depth == 1 { 2 } else { 1 }])
    }
}
