//! Fits the verdict's parameters by coordinate descent, on all sites and with each left out.

use std::collections::HashMap;

use ndt_match::calibration::{Decision, Parameters};
use rayon::prelude::*;

use crate::starts::{Kind, Trial};

/// Where every fit starts, so that a site that is left out has no say in its own parameters.
const START: Parameters = Parameters {
    agreement_weight: 5.0,
    inlier_weight: 10.0,
    unexplained_weight: 3.0,
    chance_score: -3.0,
    chance_growth: 1.0,
    rival_margin: 5.0,
    margin_growth: 1.0,
    wary_margin: 3.0,
    tail_surprise: 6.0,
    noise_factor: 1.0,
    roughness_factor: 0.01,
};
/// The least step of each parameter of the decision, in the order of [`Steps::parameters`].
const STEPS: [f64; 9] = [0.25, 0.5, 0.25, 0.5, 0.1, 0.25, 0.1, 0.5, 0.5];
/// The share of trusted poses that the 95% ellipsoid should miss. Families differ, and must each stay
/// between 0.5% and 10%.
const MISSED_SHARE: f64 = 0.03;

/// From [`START`], in least steps.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Steps([i32; 9]);

impl Steps {
    fn parameters(self) -> Parameters {
        let mut it = START;
        let values = [
            &mut it.agreement_weight,
            &mut it.inlier_weight,
            &mut it.unexplained_weight,
            &mut it.chance_score,
            &mut it.chance_growth,
            &mut it.rival_margin,
            &mut it.margin_growth,
            &mut it.wary_margin,
            &mut it.tail_surprise,
        ];
        for ((value, step), count) in values.into_iter().zip(STEPS).zip(self.0) {
            *value = ((*value + step * f64::from(count)) * 100.0).round() / 100.0;
        }
        it
    }
}

/// What one verdict costs. It is smooth in how narrowly that was reached, so that no parameter ends
/// just beyond one wrong pose.
fn cost(trial: &Trial, decision: &Decision) -> f64 {
    let share = |nats: f64| 1.0 / (1.0 + (-2.0 * nats).exp());
    let trusted =
        share(decision.over_chance.min(decision.over_margin)) * f64::from(!decision.is_degenerate);
    let trusted = if trusted.is_nan() { 0.0 } else { trusted };
    let (if_wrong, if_refused) = match trial.kind {
        Kind::Near => (150.0, 1.0),
        Kind::Stated => (150.0, 0.3),
        Kind::Far => (4.0, 0.5),
        Kind::NoGuess => (15.0, 0.5),
        Kind::Stranger => return 50.0 * trusted + 2.0 * share(decision.over_chance),
    };
    let is_wrong = f64::from(trial.is_wrong(&decision.map_from_scan));
    if_wrong * trusted * is_wrong
        + if_refused * trial.importance * (1.0 - trusted * (1.0 - is_wrong))
}

pub struct Fitter<'a> {
    sites: &'a [(&'static str, Vec<Trial>)],
    /// Each site's cost. Folds differ little, so they try much the same parameters.
    costs: HashMap<Steps, Vec<f64>>,
    /// For each noise and roughness factor, the share that each site's ellipsoids miss.
    missed: Vec<([f64; 2], Vec<f64>)>,
}

impl<'a> Fitter<'a> {
    pub fn new(sites: &'a [(&'static str, Vec<Trial>)]) -> Self {
        let factors = [3.0, 4.0, 6.0, 8.0].into_iter();
        let pairs =
            factors.flat_map(|noise| [0.01, 0.015, 0.02, 0.03, 0.045].map(|bias| [noise, bias]));
        let missed = |[noise_factor, roughness_factor]: [f64; 2]| {
            let parameters = Parameters { noise_factor, roughness_factor, ..START };
            let of_site = |(_, trials): &(_, Vec<Trial>)| {
                let exact = trials.par_iter().filter(|trial| trial.is_exact);
                let inside: Vec<_> = exact
                    .filter_map(|trial| trial.is_inside(&trial.hypotheses.judge(&parameters)))
                    .collect();
                inside.iter().filter(|is_inside| !**is_inside).count() as f64 / inside.len() as f64
            };
            ([noise_factor, roughness_factor], sites.iter().map(of_site).collect())
        };
        Self { sites, costs: HashMap::new(), missed: pairs.map(missed).collect() }
    }

    fn cost(&mut self, steps: Steps, left_out: Option<&str>) -> f64 {
        let of_site = |(_, trials): &(_, Vec<Trial>)| {
            let parameters = steps.parameters();
            let costs: Vec<_> = trials
                .par_iter()
                .map(|trial| cost(trial, &trial.hypotheses.decide(&parameters)))
                .collect();
            costs.iter().sum()
        };
        let costs =
            self.costs.entry(steps).or_insert_with(|| self.sites.par_iter().map(of_site).collect());
        kept(self.sites, costs, left_out).sum()
    }

    pub fn fit(&mut self, left_out: Option<&str>) -> Parameters {
        let (mut steps, mut least) = (Steps::default(), self.cost(Steps::default(), left_out));
        for stride in [4, 2, 2, 1, 1] {
            for (index, sign) in (0..STEPS.len()).flat_map(|index| [(index, 1), (index, -1)]) {
                loop {
                    let mut next = steps;
                    next.0[index] += sign * stride;
                    let cost = self.cost(next, left_out);
                    if cost > least - 1.0 {
                        break;
                    }
                    (steps, least) = (next, cost);
                }
            }
        }
        // The worst family decides. A real site has no exact truth, and so no share.
        let worst = |missed: &[f64]| {
            let shares = kept(self.sites, missed, left_out).filter(|share| !share.is_nan());
            shares.map(|share| (share / MISSED_SHARE).ln().abs()).fold(0.0, f64::max)
        };
        let best = self.missed.iter().min_by(|a, b| worst(&a.1).total_cmp(&worst(&b.1))).unwrap();
        Parameters { noise_factor: best.0[0], roughness_factor: best.0[1], ..steps.parameters() }
    }
}

fn kept<'a>(
    sites: &'a [(&'static str, Vec<Trial>)],
    values: &'a [f64],
    left_out: Option<&'a str>,
) -> impl Iterator<Item = f64> {
    sites
        .iter()
        .zip(values)
        .filter(move |((site, _), _)| Some(*site) != left_out)
        .map(|(_, value)| *value)
}
