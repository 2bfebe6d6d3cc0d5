//! The map on the host: its cells, the tiles that they come from, and views to register against.
//!
//! A `TiledMap` is one immutable version of the map. A `View` is all of it, or a window of it, as a
//! pyramid on one back end. The `MapCache` holds the current ones, and replaces them while other
//! threads align.

mod autoware_scores;
pub(crate) mod block;
pub(crate) mod cache;
pub(crate) mod fitness;
pub(crate) mod footprint;
pub(crate) mod residents;
pub(crate) mod resolution;
pub(crate) mod rolling;
pub(crate) mod saved;
pub(crate) mod tile;
pub(crate) mod tiled_map;
pub(crate) mod view;
