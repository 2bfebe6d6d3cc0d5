//! A rolling map: the surroundings of a moving sensor, grown scan by scan.
//!
//! A leaf keeps the first point that falls in it. So a stop adds nothing, and the map does not
//! follow the errors of later poses.

use std::sync::Arc;

use nalgebra::Vector3;

use super::tile::Tile;
use super::tiled_map::TiledMap;
use crate::base::error::Result;
use crate::base::threads::Threads;
use crate::ndt::cell::{KEY_LIMIT, Key};
use crate::ndt::key_table::KeyTable;
use crate::ndt::voxelize::{Group, Voxelizer};

/// Cells that are farther from the sensor are forgotten, each time that it has come the second.
const REACH_CELLS: f64 = 80.0;
const PRUNING_CELLS: f64 = 8.0;

#[derive(Clone)]
pub(crate) struct RollingMap {
    resolution_m: f64,
    /// A bit for each leaf of a cell that has its point. Its order is that of the `group`.
    taken: KeyTable<u64>,
    group: Group,
    pruned_at_m: Option<Vector3<f64>>,
}

impl RollingMap {
    pub(crate) fn new(resolution_m: f64) -> Self {
        Self {
            resolution_m,
            taken: KeyTable::default(),
            group: Group::default(),
            pruned_at_m: None,
        }
    }

    /// A point's cell, and its leaf: one of 4 x 4 x 4, or of 8 x 8 for a scan that `is_flat`.
    fn leaf_of(&self, point_m: Vector3<f64>, is_flat: bool) -> (Key, u32) {
        let eighths = point_m.map(|value_m| (value_m * (8.0 / self.resolution_m)).floor() as i64);
        let [x, y, z]: [u32; 3] = eighths.map(|index| index as u32 & 7).into();
        let leaf = if is_flat { x | y << 3 } else { x >> 1 | y >> 1 << 2 | z >> 1 << 4 };
        (eighths.map(|index| (index >> 3) as i32).into(), leaf)
    }

    /// Adds points of the map's frame that were seen from `sensor_m`.
    pub(crate) fn add(
        &mut self,
        points_m: impl Iterator<Item = Vector3<f64>>,
        sensor_m: Vector3<f64>,
        is_flat: bool,
        threads: &Threads,
    ) -> Result<()> {
        let (reach_m, mut new_m) = (REACH_CELLS * self.resolution_m, Vec::<[f64; 3]>::new());
        if sensor_m.amax() + reach_m >= f64::from(KEY_LIMIT) * self.resolution_m {
            return Ok(());
        }
        self.prune(sensor_m);
        for point_m in points_m.filter(|point_m| (point_m - sensor_m).norm() < reach_m) {
            let (key, leaf) = self.leaf_of(point_m, is_flat);
            let index = self.index_of(key);
            let taken = &mut self.taken.values[index];
            new_m.extend((*taken >> leaf & 1 == 0).then_some::<[f64; 3]>(point_m.into()));
            *taken |= 1 << leaf;
        }
        let mut voxelizer = Voxelizer::new(self.resolution_m, threads);
        voxelizer.add((&new_m).into())?;
        for new in voxelizer.finish() {
            for (cell, surface) in new.cells.iter().zip(&new.surfaces) {
                let index = self.index_of(cell.key);
                self.group.cells[index].add(cell);
                self.group.surfaces[index].add(surface);
            }
        }
        Ok(())
    }

    fn index_of(&mut self, key: Key) -> usize {
        self.taken.index(key, || {
            self.group.push_empty(key);
            0
        })
    }

    fn prune(&mut self, sensor_m: Vector3<f64>) {
        let moved_m = (sensor_m - *self.pruned_at_m.get_or_insert(sensor_m)).norm();
        if moved_m < PRUNING_CELLS * self.resolution_m {
            return;
        }
        let old = std::mem::replace(self, Self::new(self.resolution_m));
        self.taken = KeyTable::with_capacity(2 * old.taken.values.len());
        let entries = old.group.cells.into_iter().zip(old.group.surfaces).zip(old.taken.values);
        for ((cell, surface), taken) in entries {
            let offset = Vector3::from(cell.key).cast::<f64>() - sensor_m / self.resolution_m;
            if offset.norm() < REACH_CELLS {
                self.taken.index(cell.key, || taken);
                self.group.cells.push(cell);
                self.group.surfaces.push(surface);
            }
        }
        self.pruned_at_m = Some(sensor_m);
    }

    /// The map as it is now.
    pub(crate) fn snapshot(&self) -> TiledMap {
        let entries = self.group.cells.iter().zip(&self.group.surfaces);
        let filled = entries.filter(|(cell, _)| cell.count > 0);
        let (cells, surfaces) = filled.map(|(cell, surface)| (*cell, surface.clone())).unzip();
        let tile = Tile::unsorted(vec![Arc::new(Group { cells, surfaces })]);
        TiledMap::whole(self.resolution_m, tile)
    }
}
