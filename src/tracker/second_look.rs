//! A search can find some look-alikes and miss the truth. So before the last of them is trusted, the
//! area that they came from is searched again.

use nalgebra::{Isometry3, Matrix6};

use super::branch::{Branch, NARROW, SAME};
use super::candidate::Candidate;
use super::filter::{Model, is_under};
use super::ranking::MAX_CANDIDATES;
use super::sweep_matcher::{Reach, Stop, SweepMatcher};
use crate::base::se3::{boxminus, transform_covariance};

/// A pose that the first search found and the drive ruled out may still fit as well as the survivor.
/// One that was missed must fit better, by this log likelihood.
const LEAD: f64 = 3.0;

/// The wide prediction that a candidate was one of several fits to.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    map_from_centre: Isometry3<f64>,
    covariance: Matrix6<f64>,
    radius_m: Option<f64>,
    /// The candidate's own pose then.
    map_from_body: Isometry3<f64>,
}

impl Origin {
    /// None if the `parent` is narrow.
    pub fn new(parent: &Candidate, child: &Candidate) -> Option<Box<Self>> {
        let covariance = parent.filter.pose_covariance();
        (parent.radius_m.is_some() || !is_under(&covariance, NARROW)).then(|| {
            Box::new(Self {
                map_from_centre: parent.filter.state.map_from_body,
                covariance,
                radius_m: parent.radius_m,
                map_from_body: child.filter.state.map_from_body,
            })
        })
    }

    /// The prediction, carried along the way that the `survivor` has made since: look-alikes move alike.
    fn carried(&self, survivor: &Candidate) -> Candidate {
        let way = self.map_from_body.inv_mul(&survivor.filter.state.map_from_body);
        if let Some(radius_m) = self.radius_m {
            return survivor
                .released(self.map_from_centre, radius_m + way.translation.vector.norm());
        }
        let lever_m = self.map_from_centre.rotation * way.translation.vector;
        survivor
            .guessed(self.map_from_centre * way, &transform_covariance(&self.covariance, &lever_m))
    }
}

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
