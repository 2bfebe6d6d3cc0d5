//! Tells a folder of raw scans from one of tiles.

use nalgebra::Vector2;

use super::summary::Summary;
use crate::base::quantile::median;

/// Two clouds on one spot may well be a map's layers.
const MIN_CLOUDS: usize = 3;
/// The centres of raw scans typically lie within this share of their width of each other. Those of
/// tiles are half a width apart, or more.
const SPREAD_SHARE: f64 = 0.2;

/// A cloud's centre and width, seen from above.
type Outline = (Vector2<f64>, f64);

#[derive(Default)]
pub(crate) struct Pile(Vec<Outline>);

impl Pile {
    pub(crate) fn add(&mut self, cloud: &Summary) {
        let shape = cloud.centre().zip(cloud.extent());
        self.0.extend(
            shape.map(|([x, y, _], [along, across, _])| (Vector2::new(x, y), along.max(across))),
        );
    }

    pub(crate) fn is_of_raw_scans(&self) -> bool {
        let typical = |of: &dyn Fn(&Outline) -> f64| median(self.0.iter().map(of)).unwrap_or(0.0);
        let (centre, width) =
            (Vector2::new(typical(&|it| it.0.x), typical(&|it| it.0.y)), typical(&|it| it.1));
        self.0.len() >= MIN_CLOUDS
            && centre.norm() < 2.0 * width
            && typical(&|it| (it.0 - centre).norm()) < SPREAD_SHARE * width
    }
}
