//! ROS 2's SQLite storage: a table of topics and a table of messages.

use std::collections::BTreeMap;
use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Result};

use super::{Channel, ReadStep, Storage};

pub(super) const MAGIC: &[u8] = b"SQLite format 3\0";

pub(super) struct Db3 {
    connection: Connection,
    topics: BTreeMap<u32, Channel>,
    last_row: i64,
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
        Ok(Self { connection, topics, last_row: i64::MIN })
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
}

impl Storage for Db3 {
    fn channels(&mut self) -> (BTreeMap<u32, Channel>, bool) {
        let mut channels = self.topics.clone();
        let is_whole = self.count(&mut channels).is_ok();
        (channels, is_whole)
    }

    fn next_message(&mut self, wanted: &[u32]) -> ReadStep {
        let ids = wanted.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        let next = format!(
            "SELECT rowid, topic_id FROM messages NOT INDEXED \
             WHERE rowid > ?1 AND topic_id IN ({ids}) ORDER BY rowid LIMIT 1"
        );
        let found =
            self.connection.query_row(&next, [self.last_row], |r| Ok((r.get(0)?, r.get(1)?)));
        let (row, channel): (i64, u32) = match found.optional() {
            Ok(Some(found)) if found.0 > self.last_row => found,
            Ok(Some(_)) => return ReadStep::Broken("its rows are out of order".into()),
            Ok(None) => return ReadStep::End,
            Err(error) => return ReadStep::Broken(error.to_string()),
        };
        self.last_row = row;
        // Fetched apart, so that a damaged message does not hide where the next one is.
        let data = "SELECT data FROM messages WHERE rowid = ?1";
        match self.connection.query_row(data, [row], |row| row.get(0)) {
            Ok(bytes) => ReadStep::Message(channel, bytes),
            Err(error) => ReadStep::Lost(format!("its row is damaged ({error})")),
        }
    }
}
