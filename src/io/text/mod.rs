//! Numbers in text, as people, programs and spreadsheets save them.

pub(super) mod cells;
mod number;
pub(super) mod poses;
pub(super) mod rows;
mod table;
