//! What a node has to tell.

use std::fmt::Display;

use nalgebra::{Isometry3, Matrix6};

use crate::base::alignment::Alignment;
use crate::base::error::Error;

/// Why a message, or a part of the work, is left out.
#[derive(Clone, Debug)]
pub struct Problem {
    /// Its name, for programs.
    pub code: &'static str,
    /// The cause and the remedy.
    pub text: String,
    /// Whether it is a mistake, and no state that passes by itself.
    pub is_error: bool,
}

impl Problem {
    pub(super) fn error(code: &'static str, text: impl Display) -> Self {
        Self { code, text: text.to_string(), is_error: true }
    }

    pub(super) fn warning(code: &'static str, text: impl Display) -> Self {
        Self { is_error: false, ..Self::error(code, text) }
    }

    pub(super) fn malformed(error: Error) -> Self {
        Self::error("malformed_message", error)
    }

    pub(super) fn of_matching(error: Error) -> Self {
        match error {
            Error::EmptyScan => Self::warning("empty_scan", error),
            _ => Self::error("matching_failed", error),
        }
    }

    pub(super) fn off_clock(age_s: f64) -> Self {
        let text = format!(
            "the scan's stamp is {:+.1} s off the node's clock; for a bag or a simulator set \
             `use_sim_time`, and else put the sensor on the computer's clock",
            -age_s
        );
        Self::warning("clock_mismatch", text)
    }

    /// With the topic that it is of.
    pub(super) fn on(self, topic: &str) -> Self {
        Self { text: format!("{topic}: {}", self.text), ..self }
    }
}

/// The outcome of one scan, or of one set of sweeps.
#[derive(Debug)]
pub struct Answer {
    /// Exactly as the scan's header has it.
    pub stamp_ns: i64,
    /// The scan's rows.
    pub rows: usize,
    /// Or why the scan was not matched.
    pub found: Result<Found, Problem>,
    /// The last trusted correction of the odometry, while it is to be repeated.
    pub map_from_odom: Option<Isometry3<f64>>,
    /// What else was amiss.
    pub problems: Vec<Problem>,
    /// So far, the scans that a newer one has overtaken.
    pub dropped: u64,
    /// So far, those that never came, by the gaps in the stamps.
    pub missed: u64,
}

/// A scan's pose, trusted or not.
#[derive(Debug)]
pub struct Found {
    /// The verdict.
    pub alignment: Alignment,
    /// At the scan's stamp.
    pub map_from_base: Isometry3<f64>,
    /// Of that pose.
    pub covariance: Matrix6<f64>,
    /// The pose that another node had expected, and its covariance.
    pub guess: Option<(Isometry3<f64>, Matrix6<f64>)>,
}
