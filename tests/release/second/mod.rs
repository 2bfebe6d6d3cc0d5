//! What the second release added. Where a test of the first makes the same run, the new keys and
//! files are pinned there.

mod files;
mod flags;
mod json;
mod recording;
mod signatures;
mod values;
