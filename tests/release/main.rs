//! What the releases promised: their programs go on working, and their files go on opening.
//!
//! If a change fails here, it breaks users: mend the change, not the test. Additions pass. Wording,
//! iteration counts, the chosen resolution and borderline verdicts are not pinned.

#[path = "../common/mod.rs"]
mod common;

mod command;
mod flags;
mod json;
mod reading;
mod saved;
mod scenes;
#[macro_use]
mod signatures;
mod values;

mod second;
