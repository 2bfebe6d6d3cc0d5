//! Voxelization: sums a map's points into cells, and thins them to surface points, in one pass.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use super::cell::{Cell, Key, hash};
use super::engine::MapSize;
use super::key_table::KeyTable;
use super::partition::{BATCH_ROWS, Dropped, Partition, SHARDS};
use super::surface_points::{CellPoints, SurfacePoint, Thinner};
use crate::base::error::{Error, Result};
use crate::base::points::Points;
use crate::base::prefetch::prefetch;
use crate::base::threads::Threads;

/// A part of a map that versions and views share. Both lists have the same keys, in the same order.
#[derive(Clone, Default)]
pub(crate) struct Group {
    pub cells: Vec<Cell>,
    pub surfaces: Vec<CellPoints>,
}

impl Group {
    pub(crate) fn size(&self) -> MapSize {
        MapSize::of(&[&self.cells], &[&self.surfaces])
    }

    pub(crate) fn push_empty(&mut self, key: Key) {
        self.cells.push(Cell::empty(key));
        self.surfaces.push(CellPoints::within(key, &Arc::default(), 0..0));
    }
}

/// Takes a map's points chunk by chunk. Its result does not depend on their order or their chunks.
pub(crate) struct Voxelizer<'a> {
    resolution_m: f64,
    threads: &'a Threads,
    partition: Partition,
    shards: Vec<Shard>,
    rows: u32,
    pub dropped: Dropped,
}

#[derive(Default)]
struct Shard {
    cells: KeyTable<Cell>,
    /// How many the latest batch had.
    batch_cells: usize,
    /// Thinned, one run for each cell of each batch.
    points: Vec<SurfacePoint>,
    /// The index of a cell, and a run of its points.
    runs: Vec<(u32, Range<u32>)>,
    /// The points that the latest merge of the runs left.
    merged: usize,
}

impl<'a> Voxelizer<'a> {
    pub(crate) fn new(resolution_m: f64, threads: &'a Threads) -> Self {
        let shards = (0..SHARDS).map(|_| Shard::default()).collect();
        let (partition, dropped) = Default::default();
        Self { resolution_m, threads, partition, shards, rows: 0, dropped }
    }

    pub(crate) fn add(&mut self, points: Points<'_>) -> Result<()> {
        let rows = u32::try_from(points.len()).ok().and_then(|more| self.rows.checked_add(more));
        self.rows = rows.ok_or_else(|| {
            Error::Invalid(format!(
                "one cloud may have at most {} points; downsample it, or cut it into tiles",
                u32::MAX
            ))
        })?;
        for batch in points.chunks(BATCH_ROWS) {
            // Neighbours share a shard, which keeps them near each other in memory.
            self.dropped += self.partition.fill(
                batch,
                self.resolution_m,
                self.threads,
                |_| None,
                |key| (hash([key[0] >> 2, key[1] >> 2, key[2] >> 2]) >> 8) % SHARDS as u32,
            );
            let add = |(index, shard): (_, &mut Shard)| dispatch!(Level::new(), _ => shard.add(&self.partition, index));
            self.threads
                .only_if(self.partition.is_large())
                .map(self.shards.iter_mut().enumerate(), add);
        }
        Ok(())
    }

    /// Each occupied cell once, in no particular order or grouping.
    pub(crate) fn finish(self) -> Vec<Arc<Group>> {
        let points: usize = self.shards.iter().map(|shard| shard.points.len()).sum();
        let shards = self.shards.into_iter().filter(|shard| !shard.runs.is_empty());
        self.threads.only_if(points > 32_768).map(shards, |shard| Arc::new(shard.finish()))
    }
}

impl Shard {
    /// Sorts a batch's points by cell, by counting, so that each cell is visited once.
    #[inline(always)]
    fn add(&mut self, partition: &Partition, shard: usize) {
        let count: usize = partition.shard(shard).map(<[_]>::len).sum();
        // The batch's own cells are few, so their table can be sparse and yet stay in the cache.
        let mut cells =
            KeyTable::<(Key, u32)>::with_sparsity((count / 16).max(self.batch_cells), 6);
        let (mut indices, mut at) = (vec![0u32; count], 0);
        let mut ahead = partition.shard(shard).skip(1);
        for points in partition.shard(shard) {
            // Another core has written it.
            let next = ahead.next().unwrap_or_default();
            (0..next.len()).step_by(4).for_each(|at| prefetch(next, at));
            for (index, point) in indices[at..].iter_mut().zip(points) {
                *index = cells.index(point.key(), || (point.key(), 0)) as u32;
                cells.values[*index as usize].1 += 1;
            }
            at += points.len();
        }
        let mut cells = cells.values;
        self.batch_cells = cells.len();
        let mut end = 0;
        for (_, cursor) in &mut cells {
            end += std::mem::replace(cursor, end);
        }
        let (mut sorted, mut indices) = (vec![[0; 4]; count], indices.iter());
        for points in partition.shard(shard) {
            for (point, &index) in points.iter().zip(&mut indices) {
                let cursor = &mut cells[index as usize].1;
                sorted[*cursor as usize] = point.local();
                *cursor += 1;
            }
        }
        let (mut thinner, mut start) = (Thinner::default(), 0);
        for (key, end) in cells {
            let (index, end) = (self.cells.index(key, || Cell::empty(key)), end as usize);
            let mut sum = Cell::empty([0; 3]);
            for &[x, y, z, _] in &sorted[start..end] {
                let local = [x.into(), y.into(), z.into()];
                sum.add_point(local);
                thinner.add(SurfacePoint::new(local));
            }
            self.cells.values[index].add(&sum);
            self.runs.push((index as u32, thinner.drain_into(&mut self.points)));
            start = end;
        }
        // Bounds the memory of a dense map, at a cost that stays in proportion to the points.
        if self.runs.len() > 2 * self.cells.values.len() && self.points.len() > 2 * self.merged {
            self.merge_runs();
        }
    }

    /// Leaves one run for each cell, in the cells' order.
    fn merge_runs(&mut self) {
        if self.runs.len() == self.cells.values.len() {
            return;
        }
        self.runs.sort_by_key(|(index, _)| *index);
        let (mut thinner, mut points) = (Thinner::default(), Vec::with_capacity(self.points.len()));
        let of = |run: &Range<u32>| &self.points[run.start as usize..run.end as usize];
        let merge = |runs: &[(u32, Range<u32>)]| {
            let start = points.len() as u32;
            if let [(_, only)] = runs {
                points.extend_from_slice(of(only));
            } else {
                runs.iter().flat_map(|(_, run)| of(run)).for_each(|&point| thinner.add(point));
                thinner.drain_into(&mut points);
            }
            (runs[0].0, start..points.len() as u32)
        };
        self.runs = self.runs.chunk_by(|a, b| a.0 == b.0).map(merge).collect();
        (self.merged, self.points) = (points.len(), points);
    }

    fn finish(mut self) -> Group {
        self.merge_runs();
        self.points.shrink_to_fit();
        let (mut cells, store) = (self.cells.values, Arc::new(self.points));
        cells.shrink_to_fit();
        let surface = |(cell, (_, run)): (&Cell, _)| CellPoints::within(cell.key, &store, run);
        Group { surfaces: cells.iter().zip(self.runs).map(surface).collect(), cells }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::ndt::cell::FixedPoint;
    use crate::sim::Rng;

    fn sorted(groups: &[Arc<Group>]) -> Vec<(Cell, Vec<SurfacePoint>)> {
        let both = groups.iter().flat_map(|group| group.cells.iter().zip(&group.surfaces));
        let mut all = Vec::from_iter(both.map(|(cell, surface)| {
            assert_eq!(cell.key, surface.key);
            (*cell, surface.points().to_vec())
        }));
        all.sort_by_key(|(cell, _)| cell.key);
        all
    }

    #[test]
    fn any_chunks_give_what_one_point_at_a_time_does() {
        let rng = &mut Rng::new(1);
        let point = |_| [rng.uniform(-9.0, 9.0), rng.uniform(-9.0, 9.0), 0.2 * rng.normal()];
        let mut map_m =
            vec![[f64::NAN; 3], [0.0; 3], [0.0; 3], [1e15, 0.0, 0.0], [f64::INFINITY; 3]];
        map_m.extend((0..60_000).map(point));
        let mut expected = BTreeMap::new();
        for &point_m in &map_m[5..] {
            let point = FixedPoint::new(point_m, FixedPoint::quanta_per_m(1.0));
            let (key, [x, y, z, _]) = (point.key(), point.local().map(u32::from));
            let (cell, thinner) =
                expected.entry(key).or_insert((Cell::empty(key), Thinner::default()));
            cell.add_point([x, y, z]);
            thinner.add(SurfacePoint::new([x, y, z]));
        }
        let expected = Vec::from_iter(expected.into_values().map(|(cell, mut thinner)| {
            let mut points = Vec::new();
            thinner.drain_into(&mut points);
            (cell, points)
        }));
        for (chunk_rows, threads) in [(map_m.len(), 2), (20_001, 2), (701, 1)] {
            let threads = Threads::new(Some(threads)).unwrap();
            let mut voxelizer = Voxelizer::new(1.0, &threads);
            map_m.chunks(chunk_rows).for_each(|chunk| voxelizer.add(chunk.into()).unwrap());
            assert_eq!(voxelizer.dropped, Dropped { strays: 1, no_returns: 2 });
            assert!(sorted(&voxelizer.finish()) == expected, "{chunk_rows}");
        }
    }

    #[test]
    fn a_dense_noisy_plane_keeps_its_height_in_few_points() {
        // A fortieth of the points reach the leaves above, which start at 0.5 m.
        let rng = &mut Rng::new(1);
        let point = |_| [rng.uniform(0.0, 1.0), rng.uniform(0.0, 1.0), 0.46 + 0.02 * rng.normal()];
        let threads = Threads::ALONE;
        let mut voxelizer = Voxelizer::new(1.0, &threads);
        voxelizer.add((&Vec::from_iter((0..3000).map(point))).into()).unwrap();
        let (_, points) = sorted(&voxelizer.finish()).remove(0);
        assert!((90..=128).contains(&points.len()), "{}", points.len());
        let weight: u32 = points.iter().map(|point| point.count()).sum();
        let sum: u32 = points.iter().map(|point| point.count() * point.place()[2]).sum();
        let height_m = f64::from(sum) / f64::from(weight << crate::ndt::surface_points::PLACE_BITS);
        assert!((height_m - 0.46).abs() < 0.006, "{height_m}");
    }
}
