//! A scan's way to the device, and its downsample there.
//!
//! Reading a raw sweep from memory takes one core longer than all the kernels take. So threads share
//! it, and only the rows that ray thinning keeps cross the bus.

use super::kernels::{
    DeviceScan, Downsample, DownsampleCompact, DownsampleInsert, MAX_PIECES, STRIP,
};
use super::workspace::Workspace;
use crate::base::error::Result;
use crate::base::threads::Threads;
use crate::ndt::density::RayThinning;
use crate::ndt::scan::LocalScan;

/// A smaller scan is copied sooner than a thread wakes.
const SHARED_ROWS: usize = 49_152;

/// How many pieces a scan in host memory is copied in, each by one thread.
pub(super) fn pieces(rows: usize) -> usize {
    if rows < SHARED_ROWS { 1 } else { MAX_PIECES }
}

/// The workspace must have room for the scan.
pub(super) fn queue_downsample(
    workspace: &mut Workspace,
    scan: &LocalScan<'_>,
    threads: &Threads,
) -> Result<DeviceScan> {
    let (rows, layout) = (scan.rows(), workspace.layout);
    let piece_strips = rows.div_ceil(STRIP).div_ceil(pieces(rows));
    let is_thinned = scan.on_device.is_none() && !scan.keep_all && pieces(rows) > 1;
    let mut staged_rows = [0; MAX_PIECES];
    if scan.on_device.is_none() {
        if pieces(rows) > 1 {
            workspace.warm_up()?;
        }
        let places = workspace.staged.values(0..rows).chunks_mut(piece_strips * STRIP);
        let counts =
            threads.map((0..).step_by(piece_strips * STRIP).zip(places), |(first, out)| {
                if is_thinned {
                    return scan.copy_kept_rows(first..first + out.len(), out) as u32;
                }
                scan.copy_rows(first, out);
                out.len() as u32
            });
        staged_rows[..counts.len()].copy_from_slice(&counts);
    }
    let inserted = if is_thinned { staged_rows.iter().sum::<u32>() as usize } else { rows };
    let job = Downsample {
        scan: DeviceScan {
            rows: workspace.address(layout.rows),
            downsampled: workspace.address(layout.downsampled),
            downsampled_count: workspace.address(layout.downsampled_count),
            row_count: rows as u32,
            keep_all: scan.keep_all.into(),
        },
        points: scan.on_device.as_ref().map(Into::into).unwrap_or_default(),
        pivot_m: scan.pivot_m.into(),
        staged: workspace.staged.address(),
        leaves: workspace.address(layout.leaves),
        kept_counts: workspace.address(layout.kept_counts),
        leaf_slots: workspace.take_leaves(inserted)? as u32,
        piece_strips: piece_strips as u32,
        staged_rows,
        leaves_per_m: 1.0 / scan.leaf_m,
        thinning: if is_thinned { RayThinning::NONE } else { scan.thinning },
    };
    workspace.stream.launch(rows.div_ceil(STRIP), &DownsampleInsert(job))?;
    workspace.stream.launch(rows.div_ceil(STRIP), &DownsampleCompact(job))?;
    Ok(job.scan)
}
