//! A check of a map: scans are simulated from the map itself, and matched as a tracker's would be.
//! See `docs/checking.md`.
//!
//! The map is gone through in regions of 3 x 3 blocks, each of which one window serves. The first pass
//! finds the stations and their [panoramas](panorama), and the second matches a scan at each.

mod ground;
mod options;
mod panorama;
mod place;
mod route;
mod scanner;
mod surfel;
mod terrain;

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use nalgebra::{Isometry3, Vector2, Vector3};

use crate::base::error::{Error, Result};
use crate::base::progress::{OnProgress, ignore_progress, report};
use crate::map::block::{Block, Window, block_at, block_size_m, window_centre};
use crate::map::view::SLACK_BLOCKS;
use crate::matcher::Matcher;
pub use options::{CheckOptions, SensorModel};
use panorama::{Panorama, Panoramas, Station};
pub use place::CheckedPlace;
use scanner::Scanner;
use terrain::{MAX_RANGE_CELLS, Terrain};

/// By default the map's blocks get about this many nodes, at a spacing within these limits.
const NODES: f64 = 1500.0;
const SPACINGS_M: [f64; 2] = [0.5, 5.0];
/// A pose of a route is a new place if it has turned this far, however near it is.
const TURN_RAD: f64 = 0.3;
/// A narrow view is tried at up to this many headings.
const MAX_HEADINGS: f64 = 4.0;
/// The places between two reports of progress, and the first pass's share of that.
const BATCH: usize = 512;
const FIRST_SHARE: f64 = 0.1;

impl Matcher {
    /// Checks the map for a sensor: where a pose will be weak, which places look alike, and where the
    /// map has holes or doubled walls. A route's places come in its order.
    ///
    /// ```
    /// use ndt_match::{CheckOptions, Config, Matcher, io};
    ///
    /// let matcher = Matcher::open("data/map.pcd", &Config::default())?;
    /// let mut options = CheckOptions::default();
    /// options.route = Some(vec![io::read_pose("data/truth.txt")?]);
    /// assert!(!matcher.check(&options)?[0].is_weak);
    /// # Ok::<(), ndt_match::Error>(())
    /// ```
    pub fn check(&self, options: &CheckOptions) -> Result<Vec<CheckedPlace>> {
        self.check_with_progress(options, &mut ignore_progress)
    }

    /// As [`check`](Self::check), with reports that can cancel it.
    pub fn check_with_progress(
        &self,
        options: &CheckOptions,
        on_progress: OnProgress<'_>,
    ) -> Result<Vec<CheckedPlace>> {
        options.check()?;
        let mut check = Check { matcher: self, options, terrain: None };
        let stations = check.stations(on_progress)?;
        if stations.is_empty() {
            return Err(Error::Invalid(
                "the map has no level ground with headroom for the sensor; check that z is up, and \
                 `height_m`, or give a `route`"
                    .into(),
            ));
        }
        let mut places = check.places(&stations, on_progress)?;
        if options.route.is_some() {
            route::prolong_weak_stretches(&mut places);
        }
        Ok(places)
    }
}

struct Check<'a> {
    matcher: &'a Matcher,
    options: &'a CheckOptions,
    terrain: Option<Terrain>,
}

impl Check<'_> {
    /// What the sensor can see from the region about a block.
    fn terrain(&mut self, centre: Block) -> Result<&Terrain> {
        let resolution_m = self.matcher.resolution_m();
        let range_m = self.options.sensor.range_m.min(MAX_RANGE_CELLS * resolution_m);
        let window = Window::around(
            centre,
            SLACK_BLOCKS + (range_m / block_size_m(resolution_m)).ceil() as i32,
        );
        let terrain = Terrain::new(
            &self.matcher.tiled_map(),
            window,
            self.terrain.as_ref(),
            self.matcher.threads(),
        )?;
        Ok(self.terrain.insert(terrain))
    }

    /// The items of each region, with their indices.
    fn by_region<T>(
        &self,
        items: impl Iterator<Item = (Vector2<f64>, T)>,
    ) -> BTreeMap<Block, Vec<(usize, T)>> {
        let mut regions = BTreeMap::<_, Vec<_>>::new();
        for (index, (at_m, item)) in items.enumerate() {
            // Farther than any map can be.
            let block = block_at(at_m.into(), self.matcher.resolution_m())
                .map(|it| it.clamp(-1 << 25, 1 << 25));
            regions.entry(window_centre(block, SLACK_BLOCKS)).or_default().push((index, item));
        }
        regions
    }

    /// The route's poses that are far enough apart, or else the grid's nodes, which have none.
    fn spots(&self) -> Vec<(Vector2<f64>, Option<Isometry3<f64>>)> {
        let (resolution_m, spacing_m) = (self.matcher.resolution_m(), self.options.spacing_m);
        if let Some(mut route) = self.options.route.clone() {
            route.dedup_by(|next, kept| {
                let moved = kept.inv_mul(next);
                moved.translation.vector.norm() < spacing_m.unwrap_or(resolution_m)
                    && moved.rotation.angle() < TURN_RAD
            });
            return route
                .into_iter()
                .map(|pose| (pose.translation.vector.xy(), Some(pose)))
                .collect();
        }
        let blocks = self.matcher.tiled_map().occupied();
        let even_m = block_size_m(resolution_m) * (blocks.len() as f64 / NODES).sqrt();
        let [least_m, most_m] = SPACINGS_M;
        let spacing_m =
            spacing_m.unwrap_or(((even_m / least_m).ceil() * least_m).clamp(least_m, most_m));
        let along = |index: i32| {
            let [first, end] = [0.0, 1.0].map(|it| {
                ((f64::from(index) + it) * block_size_m(resolution_m) / spacing_m - 0.5).ceil()
                    as i64
            });
            (first..end).map(move |node| (node as f64 + 0.5) * spacing_m)
        };
        blocks
            .into_iter()
            .flat_map(|[x, y]| {
                along(x)
                    .flat_map(move |x_m| along(y).map(move |y_m| (Vector2::new(x_m, y_m), None)))
            })
            .collect()
    }

    fn stations(&mut self, on_progress: OnProgress<'_>) -> Result<Vec<Station>> {
        let (sensor, threads) = (&self.options.sensor, self.matcher.threads());
        let headings = (TAU / sensor.azimuth_rad).round().min(MAX_HEADINGS);
        let regions = self.by_region(self.spots().into_iter().map(|spot| (spot.0, spot)));
        let (count, mut found) = (regions.len(), Vec::new());
        for (done, (centre, spots)) in regions.into_iter().enumerate() {
            report(on_progress, FIRST_SHARE * done as f64 / count as f64)?;
            let terrain = self.terrain(centre)?;
            let on_route = |mut pose: Isometry3<f64>| {
                pose.translation.z = terrain.flat_m.unwrap_or(pose.translation.z);
                Station {
                    panorama: Panorama::new(terrain, &pose.translation.vector, sensor.range_m),
                    poses: vec![pose],
                }
            };
            let on_ground = |(at_m, panorama)| {
                let pose =
                    |turn| Isometry3::new(at_m, Vector3::z() * (TAU * f64::from(turn) / headings));
                Station { poses: (0..headings as u32).map(pose).collect(), panorama }
            };
            found.extend(threads.map(spots, |(index, (at_m, pose))| match pose {
                Some(pose) => (index, vec![on_route(pose)]),
                None => (
                    index,
                    ground::stands(terrain, at_m, sensor).into_iter().map(on_ground).collect(),
                ),
            }));
        }
        Ok(in_order(found).flatten().collect())
    }

    fn places(
        &mut self,
        stations: &[Station],
        on_progress: OnProgress<'_>,
    ) -> Result<Vec<CheckedPlace>> {
        let (Self { matcher, options, .. }, resolution_m) = (&*self, self.matcher.resolution_m());
        let (matcher, options, panoramas) =
            (*matcher, *options, Panoramas::new(stations, resolution_m));
        let poses =
            stations.iter().flat_map(|it| it.poses.iter().map(move |pose| (pose, &it.panorama)));
        let (count, mut found) = (poses.clone().count(), Vec::new());
        for (centre, places) in self.by_region(poses.map(|it| (it.0.translation.vector.xy(), it))) {
            let terrain = self.terrain(centre)?;
            matcher.centre_on(centre)?;
            let check = |&(index, (pose, panorama)): &(usize, (&Isometry3<f64>, &Panorama))| {
                let scanner = Scanner { terrain, sensor: &options.sensor, map_from_sensor: *pose };
                let seeds = || panoramas.candidates(panorama, pose);
                CheckedPlace::new(matcher, &scanner, seeds, options.planar)
                    .map(|place| (index, place))
            };
            for batch in places.chunks(BATCH) {
                report(
                    on_progress,
                    FIRST_SHARE + (1.0 - FIRST_SHARE) * found.len() as f64 / count as f64,
                )?;
                found
                    .extend(matcher.at_once(batch, check).into_iter().collect::<Result<Vec<_>>>()?);
            }
        }
        report(on_progress, 1.0)?;
        Ok(in_order(found).collect())
    }
}

fn in_order<T>(mut indexed: Vec<(usize, T)>) -> impl Iterator<Item = T> {
    indexed.sort_by_key(|(index, _)| *index);
    indexed.into_iter().map(|(_, item)| item)
}
