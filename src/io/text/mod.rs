//! Numbers in text, as people, programs and spreadsheets save them.

pub(super) mod cells;
pub(super) mod cloud;
mod number;
pub(super) mod rows;
pub(super) mod table;
