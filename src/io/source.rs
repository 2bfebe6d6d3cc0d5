//! A file or a pipe, read forward with look-ahead, as bytes or as lines.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};

/// How far ahead formats and separators are judged.
pub(super) const LOOK_AHEAD_BYTES: usize = 1 << 16;
/// The limit on a line of text, and on a header.
pub(super) const MAX_TEXT_BYTES: usize = 1 << 20;

pub(super) struct Source {
    path: PathBuf,
    input: Box<dyn Read + Send>,
    /// A second handle and the length, if the input is a regular file's own bytes.
    file: Option<(File, u64)>,
    ahead: Vec<u8>,
    ahead_start: usize,
    position: u64,
    line_number: u64,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        let fail = |error| Error::io(path, error);
        if path.is_dir() {
            return Err(Error::format(path, "it is a folder; name one file"));
        }
        let input = File::open(path).map_err(fail)?;
        let metadata = input.metadata().map_err(fail)?;
        let file = match metadata.is_file() {
            true => Some((input.try_clone().map_err(fail)?, metadata.len())),
            false => None,
        };
        let mut source = Self {
            path: path.to_owned(),
            input: Box::new(input),
            file,
            ahead: Vec::new(),
            ahead_start: 0,
            position: 0,
            line_number: 0,
        };
        if is_utf16(source.peek(LOOK_AHEAD_BYTES)?) {
            let input = Cursor::new(std::mem::take(&mut source.ahead)).chain(source.input);
            source.input = Box::new(encoding_rs_io::DecodeReaderBytes::new(input));
            source.file = None;
        }
        Ok(source)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error::format(&self.path, problem)
    }

    /// An error about the line that was read last.
    pub fn line_error(&self, problem: impl std::fmt::Display) -> Error {
        self.error(format!("line {}: {problem}", self.line_number))
    }

    pub fn cut_short(&self, detail: impl std::fmt::Display) -> Error {
        self.error(format!("the file is cut short: {detail}; copy or export it again"))
    }

    pub fn damaged(&self, detail: impl std::fmt::Display) -> Error {
        self.error(format!("the file is damaged or cut short: {detail}; copy or export it again"))
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// The bytes left, unless this is a pipe.
    pub fn remaining(&self) -> Option<u64> {
        self.file.as_ref().map(|(_, length)| length.saturating_sub(self.position))
    }

    /// The next `count` bytes, or all that are left.
    pub fn peek(&mut self, count: usize) -> Result<&[u8]> {
        let held = self.ahead.len() - self.ahead_start;
        if held < count {
            self.ahead.drain(..self.ahead_start);
            self.ahead_start = 0;
            let wanted = (count - held).max(LOOK_AHEAD_BYTES);
            self.ahead.reserve(wanted);
            let read = self.input.by_ref().take(wanted as u64).read_to_end(&mut self.ahead);
            read.map_err(|error| Error::io(&self.path, error))?;
        }
        let ahead = &self.ahead[self.ahead_start..];
        Ok(&ahead[..count.min(ahead.len())])
    }

    fn consume(&mut self, count: usize) {
        self.ahead_start += count;
        self.position += count as u64;
    }

    /// Passes over `count` bytes, and says whether there were so many.
    pub fn skip(&mut self, mut count: u64) -> Result<bool> {
        while count > 0 {
            let step = self.peek(count.min(LOOK_AHEAD_BYTES as u64) as usize)?.len();
            if step == 0 {
                return Ok(false);
            }
            self.consume(step);
            count -= step as u64;
        }
        Ok(true)
    }

    /// Fills `out` as far as the input goes, and gives the number of bytes.
    pub fn fill(&mut self, out: &mut [u8]) -> Result<usize> {
        let mut filled = out.len().min(self.ahead.len() - self.ahead_start);
        out[..filled].copy_from_slice(&self.ahead[self.ahead_start..][..filled]);
        self.consume(filled);
        while filled < out.len() {
            match self.input.read(&mut out[filled..]) {
                Ok(0) => break,
                Ok(count) => {
                    filled += count;
                    self.position += count as u64;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::io(&self.path, error)),
            }
        }
        Ok(filled)
    }

    /// Reads a line that ends in LF, CRLF or CR into `line`, and says whether there was one.
    pub fn read_line(&mut self, line: &mut String) -> Result<bool> {
        let mut wanted = 512;
        let (length, ending) = loop {
            let ahead = self.peek(wanted)?;
            let ended = ahead.len() < wanted;
            match memchr::memchr2(b'\n', b'\r', ahead) {
                Some(at) if ended || at + 1 < ahead.len() => {
                    break (at, 1 + usize::from(ahead[at..].starts_with(b"\r\n")));
                }
                None if ended => break (ahead.len(), 0),
                _ if wanted < MAX_TEXT_BYTES => wanted *= 2,
                _ => {
                    self.line_number += 1;
                    return Err(self.line_error("it is over 1 MiB long; check that this is text"));
                }
            }
        };
        line.clear();
        let bytes = &self.ahead[self.ahead_start..][..length];
        match str::from_utf8(bytes) {
            Ok(text) => line.push_str(text),
            Err(_) => line.push_str(&String::from_utf8_lossy(bytes)),
        }
        self.consume(length + ending);
        self.line_number += u64::from(length + ending > 0);
        Ok(length + ending > 0)
    }

    /// Gives up the rest as a file that can seek, with the range of it that holds the rest.
    /// A pipe is copied into a nameless temporary file.
    pub fn take_seekable(&mut self) -> Result<(File, std::ops::Range<u64>)> {
        if let Some((file, length)) = &self.file {
            let file = file.try_clone().map_err(|error| Error::io(&self.path, error))?;
            return Ok((file, self.position..*length));
        }
        let mut rest = self.ahead[self.ahead_start..].chain(&mut self.input);
        let spooled = tempfile::tempfile().and_then(|mut file| {
            let length = io::copy(&mut rest, &mut file)?;
            file.rewind()?;
            Ok((file, 0..length))
        });
        spooled.map_err(|error| Error::io(&std::env::temp_dir(), error))
    }
}

/// A byte-order mark alone is no proof: one headerless scan in 32,768 starts with one.
fn is_utf16(head: &[u8]) -> bool {
    let decode = match head {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return false,
    };
    let units = head[2..].as_chunks().0.iter().map(|&pair| decode(pair));
    2 * units.clone().filter(|unit| (9..127).contains(unit)).count() >= units.len()
}
