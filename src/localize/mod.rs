//! From a scan to a judged pose: multi-start registration, global search and the verdict.
//!
//! A *seed* is a pose that registration starts from, and a *hypothesis* is where it ends, with the
//! fit there. All poses here are those of the scan's pivot.

pub(crate) mod align;
mod beam_search;
mod degeneracy;
mod fit;
mod hypothesis;
mod schedule;
pub(crate) mod search;
mod seeds;
pub(crate) mod verdict;
