//! Reports as Markdown tables, padded so that they also read well in a terminal.

use super::report::{Column, Figures, Identity, Step, Trials};
use crate::cli::terminal::size;

const MISSING: &str = "-";

type Row = Vec<String>;

/// A named time in milliseconds.
pub(super) type Time = (&'static str, fn(&Figures) -> Option<f64>);

pub(super) const TIMES: [Time; 14] = [
    ("Raw sweep at 10 Hz, median", |figures| Some(figures.paced.as_ref()?.median_ms)),
    ("Raw sweep at 10 Hz, 99th percentile", |figures| Some(figures.paced.as_ref()?.p99_ms)),
    ("On a busy card, median", |figures| Some(figures.paced_while_busy.as_ref()?.median_ms)),
    ("On a busy card, 99th percentile", |figures| Some(figures.paced_while_busy.as_ref()?.p99_ms)),
    ("Start-up", |figures| Some(figures.start_ms)),
    ("First build from a file", |figures| figures.first_build_ms),
    ("Map build", |figures| Some(figures.build_ms)),
    ("Good guess, median", |figures| Some(figures.good_guesses.median_ms)),
    ("Good guess, 99th percentile", |figures| Some(figures.good_guesses.p99_ms)),
    ("Good guess, worst", |figures| Some(figures.good_guesses.worst_ms)),
    ("Bad guess, median", |figures| Some(figures.bad_guesses.median_ms)),
    ("Bad guess, 99th percentile", |figures| Some(figures.bad_guesses.p99_ms)),
    ("Bad guess, worst", |figures| Some(figures.bad_guesses.worst_ms)),
    ("Search with no guess, median", |figures| Some(figures.search.as_ref()?.median_ms)),
];

pub(super) fn lines(workload: &Identity, columns: &[Column<'_>]) -> Vec<String> {
    let mut lines = vec![format!(
        "Workload: {} (version {}, checksum {}).",
        text(&workload.summary()),
        workload.version,
        text(&workload.checksum)
    )];
    if columns.len() > 1 {
        lines.push("A ratio is a time over the first column's: above 1 is slower.".into());
    }
    let build_ms = |step: &Step| (step.build_ms, String::new());
    let align_ms = |step: &Step| {
        let Trials { median_ms, successes, runs, .. } = step.good_guesses;
        let missed = runs.saturating_sub(successes);
        (median_ms, if missed > 0 { format!(", {missed} of {runs} failed") } else { String::new() })
    };
    let confined_ms = |step: &Step| {
        let (time_ms, remark) = align_ms(step);
        let means = step.sm_confinement.as_ref().map(|means| format!(", {}", text(means)));
        (time_ms, remark + &means.unwrap_or_default())
    };
    for rows in [
        overview(columns),
        sweep("Good guess, by SMs used", columns, |figures| &figures.sm_sweep, confined_ms),
        sweep("Good guess, by scan points", columns, |figures| &figures.scan_sweep, align_ms),
        sweep("Good guess, by map points", columns, |figures| &figures.map_sweep, align_ms),
        sweep("Map build, by map points", columns, |figures| &figures.map_sweep, build_ms),
    ] {
        if rows.len() > 1 {
            lines.push(String::new());
            lines.extend(table(&rows));
        }
    }
    lines
}

fn overview(columns: &[Column<'_>]) -> Vec<Row> {
    let about = |label: &str, value: fn(&Column<'_>) -> Option<String>| {
        let values: Vec<_> = columns.iter().map(value).collect();
        let cells = values.iter().map(|value| value.as_deref().map_or(MISSING.into(), text));
        values.iter().any(Option::is_some).then(|| row(label, cells))
    };
    let machines = [
        about("", |column| Some(column.name())),
        about("Report", |column| column.file_name()),
        about("Version", |column| Some(column.report.version.clone())),
        about("Card", |column| {
            let card = column.figures.gpu.as_ref().filter(|card| card.sm_count > 0)?;
            Some(format!("{} SMs, {}", card.sm_count, size(card.memory_bytes)))
        }),
        about("Driver", |column| Some(column.figures.gpu.as_ref()?.driver.clone())),
        about("Budget", |column| column.figures.gpu.as_ref()?.budget_bytes.map(size)),
        about("Host", |column| column.figures.gpu.as_ref().map(|_| column.report.host.cpu.clone())),
        about("CPU threads", |column| {
            Some(format!("{}, {}", column.report.host.threads, column.report.host.vectors))
        }),
    ];
    let times = TIMES.map(|(label, time_ms)| {
        let times = columns.iter().map(|column| Some((time_ms(column.figures)?, String::new())));
        let times = Vec::from_iter(times);
        times.iter().any(Option::is_some).then(|| timed_row(label, times))
    });
    let outcomes = [
        about("Success, raw sweep", |column| column.figures.paced.as_ref().map(success)),
        about("Success, good guess", |column| Some(success(&column.figures.good_guesses))),
        about("Success, bad guess", |column| Some(success(&column.figures.bad_guesses))),
        about("Success, search", |column| column.figures.search.as_ref().map(success)),
        about("Wrong poses trusted", |column| Some(column.figures.trusted_wrong().to_string())),
        about("Peak GPU memory", |column| {
            column.figures.gpu.as_ref().map(|_| size(column.figures.peak_gpu_memory_bytes))
        }),
        about("Peak host memory", |column| column.figures.peak_host_memory_bytes.map(size)),
    ];
    machines.into_iter().chain(times).chain(outcomes).flatten().collect()
}

/// A row for each size that any column has. `cell` gives a step's time, and a remark on it.
fn sweep(
    title: &str,
    columns: &[Column<'_>],
    steps: fn(&Figures) -> &Vec<Step>,
    cell: impl Fn(&Step) -> (f64, String),
) -> Vec<Row> {
    let columns: Vec<_> =
        columns.iter().filter(|column| !steps(column.figures).is_empty()).collect();
    let all_steps = columns.iter().flat_map(|column| steps(column.figures));
    let sizes: std::collections::BTreeSet<_> = all_steps.map(|step| step.size).collect();
    let rows = sizes.into_iter().map(|size| {
        let at_size = |column: &&Column<'_>| {
            steps(column.figures).iter().find(|step| step.size == size).map(&cell)
        };
        timed_row(&size.to_string(), columns.iter().map(at_size).collect())
    });
    let heading = row(title, columns.iter().map(|column| text(&column.full_name())));
    std::iter::once(heading).chain(rows).collect()
}

fn timed_row(label: &str, times: Vec<Option<(f64, String)>>) -> Row {
    let first_ms = times.first().and_then(|time| Some(time.as_ref()?.0)).filter(|&ms| ms > 0.0);
    let cell = |(index, time): (usize, Option<(f64, String)>)| {
        let Some((time_ms, remark)) = time else { return MISSING.into() };
        let ratio =
            first_ms.filter(|_| index > 0).map(|ms| format!(" ({}x)", digits(time_ms / ms)));
        format!("{} ms{}{remark}", digits(time_ms), ratio.unwrap_or_default())
    };
    row(label, times.into_iter().enumerate().map(cell))
}

fn row(label: &str, cells: impl Iterator<Item = String>) -> Row {
    std::iter::once(label.to_owned()).chain(cells).collect()
}

fn success(trials: &Trials) -> String {
    let Trials { successes, runs, .. } = *trials;
    // Rounded down, so that 100% means all.
    format!("{}% of {runs}", (1000.0 * successes as f64 / runs as f64).floor() / 10.0)
}

/// Three significant digits.
fn digits(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{value:.decimals$}")
}

fn table(rows: &[Row]) -> Vec<String> {
    let width =
        |at: usize| rows.iter().map(|row| row[at].chars().count()).fold(3, usize::max).min(60);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Row| {
        let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("| {cell:width$} "));
        cells.collect::<String>() + "|"
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    lines.insert(1, line(&widths.iter().map(|&width| "-".repeat(width)).collect()));
    lines
}

/// A report can come from anyone: nothing in it may become a cell, a link, a tag or emphasis.
fn text(raw: &str) -> String {
    let mut safe = String::new();
    for letter in raw.chars() {
        let could_follow_www = letter == '.' && safe.ends_with(['w', 'W']);
        if could_follow_www || "\\`*_[]<>|&~$#:@".contains(letter) {
            safe.push('\\');
        }
        safe.push(if letter.is_control() { ' ' } else { letter });
    }
    safe
}
