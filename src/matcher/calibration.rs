//! For the benchmark that fits the verdict's parameters. Not a stable API.

use nalgebra::{Isometry3, Translation3};

use super::Matcher;
use crate::base::alignment::{Alignment, ReasonCode};
use crate::base::config::AlignOptions;
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::progress::ignore_progress;
pub use crate::localize::parameters::Parameters;
use crate::localize::report::Context;
use crate::localize::verdict::Trial;

/// The hypotheses of one start, which can be judged again under other parameters.
#[derive(Clone, Debug)]
pub struct Hypotheses(Trial, Context);

impl Hypotheses {
    /// Those of an align, or with no guess those of a search.
    pub fn find(
        matcher: &Matcher,
        scan: Points<'_>,
        guess: Option<&Isometry3<f64>>,
        options: &AlignOptions,
    ) -> Result<Self> {
        let task = matcher.task(scan, guess, options)?;
        let prior =
            guess.map_or_else(|| matcher.search_prior(&task, None), |guess| task.prior(guess));
        let (trial, view) = matcher.trial(&task, &prior, &[], &mut ignore_progress)?;
        Ok(Self(trial, task.context(&view)))
    }

    /// The best pose under these parameters, and why it would not be `Localized`.
    pub fn decide(&self, parameters: &Parameters) -> (Isometry3<f64>, Option<ReasonCode>) {
        let (best, refusal) = self.0.outcome(parameters);
        (best * Translation3::from(-self.1.pivot_m), refusal)
    }

    /// The result that a matcher with these parameters would give.
    pub fn judge(&self, parameters: &Parameters) -> Alignment {
        self.0.alignment(self.1, parameters)
    }

    /// TEMP
    pub fn cov(&self) -> Vec<f64> {
        self.0.cov()
    }
    /// TEMP
    pub fn rows(&self) -> Vec<(Isometry3<f64>, [f64; 9])> {
        self.0.rows()
    }
}
