//! The verdict's parameters. `cargo bench --bench fit` fits them, and `docs/verdict.md` has the
//! equations that they are in. Scores, margins and surprises are log odds, in nats.

/// Every fitted number of the verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameters {
    /// The score's weight on the log odds of agreement in the worst direction.
    pub agreement_weight: f64,
    /// Its weight on the logarithm of the least support.
    pub support_weight: f64,
    /// Its weight on the inlier ratio.
    pub inlier_weight: f64,
    /// The score that a wrong pose reaches by chance, where there is only one place to try.
    pub chance_score: f64,
    /// How that grows with the logarithm of the number of places.
    pub chance_growth: f64,
    /// The lead that the best pose needs over every other.
    pub rival_margin: f64,
    /// The surprise that a guess with no stated covariance is far off.
    pub tail_surprise: f64,
    /// A fit with this score is clear: only a look-alike could be its rival.
    pub clear_score: f64,
    /// The covariance's factor on the noise that averages out over the probes.
    pub noise_factor: f64,
    /// The share of the residuals' variance that does not average out.
    pub bias_share: f64,
}

impl Parameters {
    /// Those in use.
    pub const FITTED: Self = Self {
        agreement_weight: 6.0,
        support_weight: 1.2,
        inlier_weight: 7.0,
        chance_score: -1.0,
        chance_growth: 0.7,
        rival_margin: 5.0,
        tail_surprise: 5.0,
        clear_score: 7.5,
        noise_factor: 2.0,
        bias_share: 0.02,
    };
}
