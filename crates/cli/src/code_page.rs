//! Lets a Windows console show any bytes. std's streams refuse all but UTF-8 there, and the programs that `run` wraps
//! also print in the console's code page, such as GBK.

use std::io::{self, Write};

pub struct AnyEncoding<U, C> {
    unicode: U,
    /// The console itself, which decodes bytes as if the program had written them there.
    code_page: C,
    /// The start of a UTF-8 character whose rest has yet to come.
    unfinished: Vec<u8>,
}

impl<U, C> AnyEncoding<U, C> {
    pub fn new(unicode: U, code_page: C) -> Self {
        Self { unicode, code_page, unfinished: Vec::new() }
    }
}

impl<U: Write, C: Write> Write for AnyEncoding<U, C> {
    /// Each line is judged whole, since a few characters of GBK can pass for UTF-8.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut pending = std::mem::take(&mut self.unfinished);
        pending.extend(bytes);
        for line in pending.split_inclusive(|&byte| byte == b'\n') {
            match str::from_utf8(line) {
                Ok(_) => self.unicode.write_all(line)?,
                Err(error) if error.error_len().is_none() => {
                    let (whole, rest) = line.split_at(error.valid_up_to());
                    self.unicode.write_all(whole)?;
                    self.unfinished = rest.into();
                }
                Err(_) => self.unicode.flush().and_then(|()| self.code_page.write_all(line))?,
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unicode.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Refuses what is not UTF-8, as a console's stream does.
    #[derive(Default)]
    struct Strict(String);

    impl Write for Strict {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += str::from_utf8(bytes).map_err(io::Error::other)?;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn each_line_is_shown_in_its_own_encoding_wherever_it_is_cut() {
        let gbk = b"\xb4\xed\xce\xf3\r\n";
        let printed = ["构建 🚧\n".as_bytes(), gbk, "完成".as_bytes()].concat();
        for size in 1..=printed.len() {
            let mut console = AnyEncoding::new(Strict::default(), Vec::new());
            printed.chunks(size).for_each(|chunk| console.write_all(chunk).unwrap());
            let (text, rest) = (console.unicode.0, console.code_page);
            assert_eq!(text.replace(['\r', '\n'], ""), "构建 🚧完成", "in writes of {size}");
            assert_eq!(rest.trim_ascii(), gbk.trim_ascii(), "in writes of {size}");
        }
    }
}
