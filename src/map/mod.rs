//! The map on the host: its cells, the parts that they come from, and views to match against.
//!
//! An [`Atlas`] is one immutable version of the map. A [`View`] is all of it, or a window of it,
//! on one back end. [`Versions`] holds the current ones, and replaces them while others align.

mod atlas;
mod block;
pub(crate) mod load;
mod part;
mod resolution;
pub(crate) mod saved;
mod versions;
mod view;

pub(crate) use atlas::{Atlas, Extract};
pub(crate) use block::{Block, Window};
pub(crate) use versions::Versions;
pub(crate) use view::{SLACK_BLOCKS, View};
