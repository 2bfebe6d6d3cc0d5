//! Aligning a scan that is already in a GPU's memory.

use std::time::Instant;

use nalgebra::Isometry3;

use super::Matcher;
use super::task::Task;
use crate::backend::download;
use crate::base::alignment::Alignment;
use crate::base::config::{AlignOptions, check_guess};
use crate::base::device_points::DevicePoints;
use crate::base::error::Result;
use crate::ndt::engine::Engine;
use crate::ndt::scan::LocalScan;

impl Matcher {
    /// As [`align_with`](Self::align_with), for a scan that is on the matcher's GPU. It is read in
    /// place, and is free again when the call returns.
    ///
    /// It is copied to the host for what only the host does: the scores, a guess so wide that it
    /// takes a search, and any align of a matcher that is on the CPU.
    pub fn align_device(
        &self,
        scan: &DevicePoints<'_>,
        guess: &Isometry3<f64>,
        options: &AlignOptions,
    ) -> Result<Alignment> {
        let began = Instant::now();
        options.check()?;
        check_guess(guess)?;
        let in_place =
            self.on_engine(|engine| match self.in_place(engine, scan, guess, options, began) {
                // The host's way in knows how to make room, and when to fall back.
                Err(error) if error.is_out_of_memory() => Ok(None),
                other => other,
            })?;
        if let Some(alignment) = in_place {
            return Ok(alignment);
        }
        let cloud = download(scan, self.config.gpu_timeout)?;
        let scan = LocalScan::new(cloud.points(), options, self.resolution_m())?;
        self.align_task(&Task::new(scan, options, self.resolution_m(), began), guess)
    }

    /// None if the host needs the scan.
    fn in_place(
        &self,
        engine: &dyn Engine,
        points: &DevicePoints<'_>,
        guess: &Isometry3<f64>,
        options: &AlignOptions,
        began: Instant,
    ) -> Result<Option<Alignment>> {
        let read = |rows: &[u32]| engine.read_rows(points, rows);
        let Some(scan) = LocalScan::on_device(*points, read, options, self.resolution_m())? else {
            return Ok(None);
        };
        let task = Task::new(scan, options, self.resolution_m(), began);
        let prior = task.prior(guess);
        if options.scores || task.needs_search(&prior) {
            return Ok(None);
        }
        Ok(Some(task.judge(&self.local_trial(&task, &prior, engine)?)))
    }
}
