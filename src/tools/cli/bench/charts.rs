//! Reports as pictures.

use std::path::Path;

use super::markdown::{TIMES, Time};
use super::report::{Column, Figures, Identity, Report, Step};
use crate::cli::error::Result;
use crate::cli::{picture, terminal};
use ndt_match::plot::{Axis, BarChart, LineChart, Series};

/// Draws the sweep of SM counts or, if no GPU was measured, that of scan sizes.
pub(super) fn sweep(report: &Report, path: &Path) -> Result<()> {
    let has_gpu = report.results.iter().any(|figures| figures.gpu.is_some());
    let (title, label, steps): (_, _, fn(&Figures) -> &Vec<Step>) = if has_gpu {
        ("Alignment on a part of the card", "SMs used", |figures| &figures.sm_sweep)
    } else {
        terminal::note("with no GPU there is no sweep of SMs, so the chart is of scan sizes");
        ("Alignment by the size of the scan", "Points", |figures| &figures.scan_sweep)
    };
    let line = |column: &Column<'_>| Series {
        name: column.name(),
        values: Vec::from_iter(
            steps(column.figures)
                .iter()
                .map(|step| [step.size as f64, step.good_guesses.median_ms]),
        ),
    };
    let mut series: Vec<_> = report.columns(None).iter().map(line).collect();
    series.retain(|series| !series.values.is_empty());
    let chart = LineChart {
        title,
        subtitle: &report.workload.summary(),
        x: Axis { label, is_log: true },
        y: Axis { label: "Median from a good guess, ms", is_log: false },
        series: &series,
    };
    picture::write(path, chart.png())
}

pub(super) fn comparison(workload: &Identity, columns: &[Column<'_>], path: &Path) -> Result<()> {
    let is_shown = |(label, time_ms): &&Time| {
        !label.ends_with("worst") && columns.iter().any(|column| time_ms(column.figures).is_some())
    };
    let shown = Vec::from_iter(TIMES.iter().filter(is_shown));
    let bars = |column: &Column<'_>| Series {
        name: column.full_name(),
        values: shown.iter().map(|(_, ms)| ms(column.figures).unwrap_or(f64::NAN)).collect(),
    };
    let chart = BarChart {
        title: "ndt-match bench",
        subtitle: &workload.summary(),
        axis: Axis { label: "Milliseconds", is_log: true },
        groups: &Vec::from_iter(shown.iter().map(|(label, _)| *label)),
        series: &Vec::from_iter(columns.iter().map(bars)),
    };
    picture::write(path, chart.png())
}
