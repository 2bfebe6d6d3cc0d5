//! Reads numbers and strings from bytes whose lengths cannot be trusted.

use std::io::{self, ErrorKind, Read};

/// The most that one chunk or message may take once unpacked.
pub(super) const MAX_BYTES: u64 = 2 << 30;

pub(super) fn damaged(problem: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, problem.into())
}

/// Little-endian reads.
pub(super) trait Wire: Read {
    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes).map(|()| bytes)
    }

    fn u16(&mut self) -> io::Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    fn u32(&mut self) -> io::Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> io::Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// The buffer grows with the bytes that come, not with the length that is claimed.
    fn exactly(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.take(length).read_to_end(&mut bytes)?;
        if (bytes.len() as u64) < length { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(bytes) }
    }

    /// Names and definitions, after their 32-bit length.
    fn counted(&mut self) -> io::Result<Vec<u8>> {
        match self.u32()? {
            length @ ..0x100_0000 => self.exactly(length.into()),
            length => Err(damaged(format!("a name or definition claims {length} bytes"))),
        }
    }

    fn text(&mut self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.counted()?).into_owned())
    }
}

impl<R: Read + ?Sized> Wire for R {}
