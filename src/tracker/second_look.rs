//! A search can find some look-alikes and miss the truth. So before the last of them is trusted, the
//! area that they came from is searched again.

use super::branch::{Branch, SAME};
use super::filter::{Model, is_under};
use super::ranking::MAX_CANDIDATES;
use super::sweep_matcher::{Reach, Stop, SweepMatcher};
use crate::base::se3::boxminus;

/// A pose that the first search found and the drive ruled out may still fit as well as the survivor.
/// One that was missed must fit better, by this log likelihood.
const LEAD: f64 = 3.0;

impl SweepMatcher<'_> {
    /// If one look-alike is left of the ranked `branches`, adds the poses of its origin that fit better.
    pub fn look_again(
        &mut self,
        branches: &mut Vec<Branch>,
        model: &Model<'_>,
    ) -> Result<(), Stop> {
        let [only] = &mut branches[..] else { return Ok(()) };
        let (Some(own), true) = (only.log_likelihood, only.is_matched()) else { return Ok(()) };
        let Some(origin) = only.candidate.origin.take() else { return Ok(()) };
        let (survivor, pose) = (&only.candidate, only.alignment.map_from_scan);
        self.room = MAX_CANDIDATES;
        let found = self.look(&origin.carried(survivor), &survivor.filter, model, Reach::Far)?;
        for mut branch in found.into_iter().flatten() {
            let off = boxminus(&branch.alignment.map_from_scan, &pose);
            if branch.log_likelihood > Some(own + LEAD) && !is_under(&(off * off.transpose()), SAME)
            {
                branch.candidate.origin = None;
                branches.push(branch);
            }
        }
        Ok(())
    }
}
