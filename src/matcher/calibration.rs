//! For the benchmark that fits the verdict's parameters. Not a stable API.

use nalgebra::{Isometry3, Translation3};

use super::Matcher;
use crate::base::alignment::Alignment;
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

/// A verdict, and how narrowly it was reached.
#[derive(Clone, Copy, Debug)]
pub struct Decision {
    /// The best pose.
    pub map_from_scan: Isometry3<f64>,
    /// Whether it has a degenerate direction.
    pub is_degenerate: bool,
    /// By how much its score beats chance.
    pub over_chance: f64,
    /// By how much its lead exceeds the margin.
    pub over_margin: f64,
}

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
        let tried = matcher.trial(&task, &prior, &mut ignore_progress)?;
        let context = task.context(&tried);
        Ok(Self(tried.trial, context))
    }

    /// The verdict alone.
    pub fn decide(&self, parameters: &Parameters) -> Decision {
        let (best, [over_chance, over_margin]) = self.0.leeway(parameters);
        let map_from_scan = best.map_from_pivot * Translation3::from(-self.1.pivot_m);
        Decision { map_from_scan, is_degenerate: best.is_degenerate(), over_chance, over_margin }
    }

    /// The result that a matcher with these parameters would give.
    pub fn judge(&self, parameters: &Parameters) -> Alignment {
        self.0.alignment(self.1, parameters)
    }
}
