//! Poses and verdicts, on the CPU and on a GPU if there is one.

mod accuracy;
#[path = "../common/mod.rs"]
mod common;
mod faults;
mod inliers;
mod search;
mod verdict;
