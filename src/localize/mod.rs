//! From a scan to a judged pose: multi-start registration, global search and the verdict.
//!
//! A *seed* is a pose that registration starts from, and a *hypothesis* is where it ends, with the
//! fit there. `align` and `search` only find hypotheses; `verdict` alone decides. All poses here are
//! those of the scan's pivot.

pub(crate) mod align;
mod beam_search;
pub(crate) mod degeneracy;
pub(crate) mod evidence;
mod finalists;
mod fit;
mod floors;
pub(crate) mod hypothesis;
pub(crate) mod modes;
mod multi_start;
mod outline;
pub(crate) mod pacer;
pub(crate) mod parameters;
pub(crate) mod prior;
mod rehearsal;
pub(crate) mod report;
mod schedule;
pub(crate) mod search;
mod seeds;
#[cfg(test)]
mod tests;
pub(crate) mod verdict;
