//! ROS 2's SQLite storage: a table of topics and a table of messages.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Result};

use super::{Channel, RawMessage, ReadStep, Span, Spans, Storage};

pub(super) const MAGIC: &[u8] = b"SQLite format 3\0";

pub(super) struct Db3 {
    connection: Connection,
    topics: BTreeMap<u32, Channel>,
    /// The rows that are left to read.
    rows: Range<i64>,
    /// If the file ends within a page, the first row that may lie on it. SQLite fills the rest of
    /// such a page with zeros, and reports nothing.
    first_on_cut_page: Option<i64>,
}

impl Db3 {
    pub fn open(path: &Path) -> Result<Self> {
        // A recorder that died leaves its last messages in a log beside the file. Without one,
        // `immutable` keeps SQLite from writing anything there.
        let mut log = path.as_os_str().to_owned();
        log.push("-wal");
        let has_log = std::fs::metadata(log).is_ok_and(|log| log.len() > 0);
        let with_log = has_log.then(|| Self::connect(path, "mode=ro").ok()).flatten();
        with_log.map_or_else(|| Self::connect(path, "immutable=1"), Ok)
    }

    fn connect(path: &Path, query: &str) -> Result<Self> {
        let bytes = path.as_os_str().as_encoded_bytes();
        let escaped: String = bytes.iter().map(|byte| format!("%{byte:02x}")).collect();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(format!("file:{escaped}?{query}"), flags)?;
        // Makes SQLite accept a file that is shorter than its header says. It stays read-only.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
        // A view could be a query that never ends.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
        let topics = connection
            .prepare("SELECT id, name, type, serialization_format FROM topics")?
            .query_map([], |row| {
                let (topic, type_name, encoding) = (row.get(1)?, row.get(2)?, row.get(3)?);
                Ok((row.get(0)?, Channel { topic, type_name, encoding, messages: 0 }))
            })?
            .collect::<Result<_>>()?;
        let page_bytes: u32 = connection.query_row("PRAGMA page_size", [], |row| row.get(0))?;
        let is_cut =
            path.metadata().is_ok_and(|file| !file.len().is_multiple_of(page_bytes.into()));
        let mut file =
            Self { connection, topics, rows: i64::MIN..i64::MAX, first_on_cut_page: None };
        if is_cut {
            file.first_on_cut_page = Some(file.first_in_last(page_bytes as usize)?);
        }
        Ok(file)
    }

    /// The row in which the last `bytes` of readable data begin.
    fn first_in_last(&self, bytes: usize) -> Result<i64> {
        let mut statement = self.connection.prepare("SELECT rowid FROM messages NOT INDEXED")?;
        let rows = statement.query_map([], |row| row.get(0))?.map_while(Result::ok);
        let mut passed_bytes = 0;
        let first = Vec::from_iter(rows).into_iter().rfind(|&row| {
            passed_bytes += self.data(row).map_or(0, |data| data.len());
            passed_bytes >= bytes
        });
        Ok(first.unwrap_or(i64::MIN))
    }

    fn data(&self, row: i64) -> Result<Vec<u8>> {
        let data = "SELECT data FROM messages WHERE rowid = ?1";
        self.connection.query_row(data, [row], |row| row.get(0))
    }

    fn count(&self, channels: &mut BTreeMap<u32, Channel>) -> Result<()> {
        let mut statement = self.connection.prepare("SELECT topic_id FROM messages NOT INDEXED")?;
        for id in statement.query_map([], |row| row.get(0))? {
            channels.entry(id?).and_modify(|channel| channel.messages += 1);
        }
        // The cut may lie within the last message, which the count does not read.
        let last = "SELECT data FROM messages ORDER BY rowid DESC LIMIT 1";
        self.connection.query_row(last, [], |_| Ok(())).optional().map(drop)
    }

    fn gather(&self, wanted: &[u32], spans: &mut Spans) -> Result<()> {
        let mut statement = self.connection.prepare(&format!(
            "SELECT rowid, timestamp, length(data) FROM messages NOT INDEXED \
             WHERE topic_id IN ({}) ORDER BY rowid",
            list(wanted)
        ))?;
        let (mut rows, mut end) = (statement.query([])?, i64::MIN);
        while let Some(row) = rows.next()? {
            let id: i64 = row.get(0)?;
            if id < end {
                break;
            }
            end = id.saturating_add(1);
            let span = Span { first_log_ns: row.get(1).unwrap_or(0), range: id..end };
            spans.add_message(span, row.get::<_, u32>(2).unwrap_or(0).into());
        }
        Ok(())
    }
}

fn list(ids: &[u32]) -> String {
    ids.iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}

impl Storage for Db3 {
    fn channels(&mut self) -> (BTreeMap<u32, Channel>, bool) {
        let mut channels = self.topics.clone();
        let is_whole = self.count(&mut channels).is_ok() && self.first_on_cut_page.is_none();
        (channels, is_whole)
    }

    fn spans(&mut self, wanted: &[u32]) -> Vec<Span> {
        let mut spans = Spans::default();
        // What damage hides is missed in the count of messages.
        let _ = self.gather(wanted, &mut spans);
        spans.list
    }

    fn seek(&mut self, range: Range<i64>) {
        self.rows = range;
    }

    fn next_message(&mut self, wanted: &[u32]) -> ReadStep {
        if self.rows.is_empty() {
            return ReadStep::End;
        }
        let next = format!(
            "SELECT rowid, topic_id, timestamp FROM messages NOT INDEXED \
             WHERE rowid >= ?1 AND rowid < ?2 AND topic_id IN ({}) ORDER BY rowid LIMIT 1",
            list(wanted)
        );
        let found = self.connection.query_row(&next, [self.rows.start, self.rows.end], |row| {
            Ok((row.get(0)?, row.get(1)?, row.get(2).unwrap_or(0)))
        });
        let (row, channel, log_ns): (i64, u32, i64) = match found.optional() {
            Ok(Some(found)) if self.rows.contains(&found.0) && wanted.contains(&found.1) => found,
            Ok(Some(_)) => return ReadStep::Broken("its rows are out of order".into()),
            Ok(None) => return ReadStep::End,
            Err(error) => return ReadStep::Broken(error.to_string()),
        };
        self.rows.start = row + 1;
        // Fetched apart, so that a damaged message does not hide where the next one is.
        let may_be_cut = self.first_on_cut_page.is_some_and(|first| row >= first);
        match self.data(row) {
            Ok(bytes) if may_be_cut && bytes.last() == Some(&0) => {
                ReadStep::Lost("the file may end within it".into())
            }
            Ok(bytes) => ReadStep::Message(RawMessage { channel, log_ns, bytes }),
            Err(error) => ReadStep::Lost(format!("its row is damaged ({error})")),
        }
    }
}
