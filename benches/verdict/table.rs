//! Counts verdicts, and prints them as the tables of `docs/verdict.md`.

use ndt_match::calibration::Parameters;

use crate::common::cases::{error, is_within};
use crate::starts::{Kind, Trial};

/// One start's result.
pub struct Outcome {
    kind: Kind,
    is_trusted: bool,
    is_wrong: bool,
    /// Within 0.1 m and 1°, or as near as the reference is good to.
    is_right: bool,
    /// Whether the best pose has a degenerate direction.
    is_free: bool,
    /// Whether the truth is inside a trusted pose's 95% ellipsoid.
    is_inside: Option<bool>,
}

impl Outcome {
    /// Names a wrong pose that is trusted against a promise, on standard error.
    pub fn new(row: &str, trial: &Trial, parameters: &Parameters) -> Self {
        let found = trial.hypotheses.judge(parameters);
        let (is_trusted, is_wrong) = (found.is_localized(), trial.is_wrong(&found.map_from_scan));
        if is_trusted && is_wrong && matches!(trial.kind, Kind::Near | Kind::Stated) {
            let off = error(&found.map_from_scan, &trial.truth);
            eprintln!("{row}, {}: trusted {off:.2?} off; {:.2?}", trial.label, found.measures);
        }
        Self {
            kind: trial.kind,
            is_trusted,
            is_wrong,
            is_right: !is_wrong
                && is_within(&found.map_from_scan, &trial.truth, trial.right_m, 1.0),
            is_free: !found.unconstrained.is_empty()
                || trial.hypotheses.decide(parameters).is_degenerate,
            is_inside: trial.is_inside(&found),
        }
    }
}

/// The share of `outcomes` for which `holds` says yes, of those for which it says anything.
fn percent(outcomes: &[&Outcome], holds: impl Fn(&Outcome) -> Option<bool>) -> String {
    let answers: Vec<_> = outcomes.iter().filter_map(|outcome| holds(outcome)).collect();
    let yes = answers.iter().filter(|is_so| **is_so).count();
    if answers.is_empty() {
        "".into()
    } else {
        format!("{:.1}%", 100.0 * yes as f64 / answers.len() as f64)
    }
}

fn of_kinds<'a>(outcomes: &[&'a Outcome], kinds: &[Kind]) -> Vec<&'a Outcome> {
    outcomes.iter().copied().filter(|it| kinds.contains(&it.kind)).collect()
}

fn wrong_trusted(outcomes: &[&Outcome]) -> usize {
    outcomes.iter().filter(|it| it.is_wrong && it.is_trusted).count()
}

fn right_trusted(outcomes: &[&Outcome]) -> String {
    percent(outcomes, |it| (it.is_right && !it.is_free).then_some(it.is_trusted))
}

pub const BY_SITE: &str = "| Site | Starts | Wrong and `localized` | Right and `localized`: near | stated | Free | In the ellipsoid |\n|---|--:|--:|--:|--:|--:|--:|";

/// Of the starts that are near, or within their σ.
pub fn site_row(name: &str, outcomes: &[&Outcome]) -> String {
    let promised = of_kinds(outcomes, &[Kind::Near, Kind::Stated]);
    let [near, stated] =
        [Kind::Near, Kind::Stated].map(|kind| right_trusted(&of_kinds(outcomes, &[kind])));
    let (free, inside) =
        (percent(&promised, |it| Some(it.is_free)), percent(&promised, |it| it.is_inside));
    format!(
        "| {name} | {} | {} | {near} | {stated} | {free} | {inside} |",
        promised.len(),
        wrong_trusted(&promised)
    )
}

pub const BY_KIND: &str = "| Start | Starts | Wrong and `localized` | Right | of them `localized` |\n|---|--:|--:|--:|--:|";

pub fn kind_row(name: &str, kind: Kind, outcomes: &[&Outcome]) -> String {
    let all = of_kinds(outcomes, &[kind]);
    let right = percent(&all, |it| Some(it.is_right));
    format!(
        "| {name} | {} | {} | {right} | {} |",
        all.len(),
        wrong_trusted(&all),
        right_trusted(&all)
    )
}
