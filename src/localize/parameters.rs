//! The verdict's parameters. `cargo bench --bench verdict -- fit` fits them, and `docs/verdict.md`
//! has the equations that they are in. Scores, margins and surprises are log odds, in nats.

/// The margin stops growing at this logarithm of the number of places, which is about one aisle or
/// one floor to each side. From there on, look-alikes have nothing that changed in common.
const MARGIN_LN_PLACES: f64 = 3.0;

/// Every fitted number of the verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameters {
    /// The score's weight on the log odds of agreement in the worst direction.
    pub agreement_weight: f64,
    /// Its weight on the inlier ratio.
    pub inlier_weight: f64,
    /// Its weight on the logarithm of the unexplained share: 1% against 13% says more than 12%
    /// against 24%, since how much has changed is unknown.
    pub unexplained_weight: f64,
    /// The score that a wrong pose reaches by chance, where there is only one place to try.
    pub chance_score: f64,
    /// How that grows with the logarithm of the number of places.
    pub chance_growth: f64,
    /// The lead that the best pose needs over every other, where there is only one place.
    pub rival_margin: f64,
    /// How that grows with the logarithm of the number of places.
    pub margin_growth: f64,
    /// What is added to it where a change can make a wrong pose fit far better than the truth: among
    /// the look-alikes of a wide stated guess, and where one small thing holds a motion.
    pub wary_margin: f64,
    /// The surprise that a guess with no stated covariance is far off.
    pub tail_surprise: f64,
    /// The covariance's factor on the noise that averages out over the probes.
    pub noise_factor: f64,
    /// Its factor on the surfaces' roughness, which does not average out.
    pub roughness_factor: f64,
}

impl Parameters {
    /// Those in use. `docs/verdict.md` sets them beside the fit's.
    pub const FITTED: Self = Self {
        agreement_weight: 7.25,
        inlier_weight: 10.5,
        unexplained_weight: 5.5,
        chance_score: -3.0,
        chance_growth: 1.2,
        rival_margin: 6.75,
        margin_growth: 1.2,
        wary_margin: 4.5,
        tail_surprise: 7.0,
        noise_factor: 6.0,
        roughness_factor: 0.02,
    };

    pub(super) fn chance(&self, ln_places: f64) -> f64 {
        self.chance_score + self.chance_growth * ln_places
    }

    pub(super) fn margin(&self, ln_places: f64) -> f64 {
        self.rival_margin + self.margin_growth * ln_places.min(MARGIN_LN_PLACES)
    }

    pub(crate) fn widest_margin(&self) -> f64 {
        self.margin(MARGIN_LN_PLACES)
    }
}
