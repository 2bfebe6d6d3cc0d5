//! What a benchmark found. Reports are kept and compared across releases, so a key never changes
//! its meaning, a new one must be optional, and unknown ones are passed over.

use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cli::error::{Error, Result};

/// The value of `bench_format`. It rises only if older releases would misread a report.
pub(super) const FORMAT: u64 = 1;
/// Workloads of these versions differ only in which figures they have.
const SHARING_VERSIONS: [u32; 2] = [1, 2];
/// Far more than the report of a machine with sixteen cards.
const MAX_BYTES: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub bench_format: u64,
    /// Of ndt-match.
    pub version: String,
    pub workload: Identity,
    pub host: Host,
    /// Each GPU, then the CPU.
    pub results: Vec<Figures>,
}

/// All that must be equal for two reports to be compared.
#[derive(Serialize, Deserialize)]
pub(super) struct Identity {
    pub name: String,
    pub version: u32,
    /// CRC-32 of the map's and the scans' coordinates.
    pub checksum: String,
    pub map_points: usize,
    /// The mean.
    pub scan_points: usize,
    pub resolution_m: f64,
    pub scan_leaf_m: Option<f64>,
    pub max_iterations: u32,
    pub max_restarts: u32,
    pub time_limit_s: Option<f64>,
    pub scores: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Host {
    pub cpu: String,
    pub vectors: String,
    pub threads: usize,
    pub system: String,
}

/// One GPU's figures, or the CPU's.
#[derive(Serialize, Deserialize)]
pub(super) struct Figures {
    pub gpu: Option<Card>,
    pub start_ms: f64,
    pub build_ms: f64,
    pub good_guesses: Trials,
    pub bad_guesses: Trials,
    /// None if it took too long to finish.
    pub search: Option<Trials>,
    /// These three are from version 2 of the workload on. Only a GPU has the last.
    pub first_build_ms: Option<f64>,
    pub paced: Option<Trials>,
    pub paced_while_busy: Option<Trials>,
    pub peak_gpu_memory_bytes: u64,
    pub peak_host_memory_bytes: Option<u64>,
    pub sm_sweep: Vec<Step>,
    pub scan_sweep: Vec<Step>,
    pub map_sweep: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Card {
    pub name: String,
    /// A report without it is of CUDA. No other tells the next three, which are then zeros.
    pub gpu_api: Option<String>,
    pub compute_capability: String,
    pub sm_count: u32,
    pub memory_bytes: u64,
    pub driver: String,
    /// What `--sm-count` gave, and `--gpu-memory`.
    pub confined_to_sms: Option<u32>,
    pub budget_bytes: Option<u64>,
}

/// One setting of a sweep.
#[derive(Serialize, Deserialize)]
pub(super) struct Step {
    /// SMs or points.
    pub size: usize,
    pub sm_confinement: Option<String>,
    pub build_ms: f64,
    pub good_guesses: Trials,
    pub peak_gpu_memory_bytes: u64,
}

/// The times of many runs, the failed ones included, and how their poses turned out.
#[derive(Serialize, Deserialize)]
pub(super) struct Trials {
    pub runs: usize,
    /// Trusted, and within 0.1 m and 1°.
    pub successes: usize,
    /// Trusted, though more than 0.5 m or 5° off.
    pub trusted_wrong: usize,
    pub median_ms: f64,
    pub p99_ms: f64,
    pub worst_ms: f64,
}

/// Figures, and where they come from.
pub(super) struct Column<'a> {
    pub figures: &'a Figures,
    pub report: &'a Report,
    pub file: Option<&'a Path>,
}

impl Report {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let file = std::fs::File::open(path).map_err(|error| Error::io(path, error))?;
        // PowerShell redirects in UTF-16.
        let decoder = DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
        let mut text = Vec::new();
        decoder.take(MAX_BYTES).read_to_end(&mut text).map_err(|error| Error::io(path, error))?;
        let no_report = |cause: String| {
            let remedy = "make one with `ndt-match bench --json > report.json`";
            Error::format(path, format!("it is not a benchmark's report ({cause}); {remedy}"))
        };
        let value: Value = serde_json::from_slice(&text).map_err(|e| no_report(e.to_string()))?;
        if let Some(format) = value["bench_format"].as_u64().filter(|&format| format > FORMAT) {
            let problem = format!(
                "the report has format {format}, and this release reads up to {FORMAT}; update \
                 ndt-match"
            );
            return Err(Error::format(path, problem));
        }
        match serde_json::from_value::<Self>(value) {
            Ok(report) if report.results.is_empty() => Err(no_report("it has no results".into())),
            read => read.map_err(|error| no_report(error.to_string())),
        }
    }

    pub(super) fn columns<'a>(&'a self, file: Option<&'a Path>) -> Vec<Column<'a>> {
        self.results.iter().map(|figures| Column { figures, report: self, file }).collect()
    }
}

impl Identity {
    /// Each key that differs, with both values.
    pub(super) fn difference(&self, other: &Self) -> Option<String> {
        let (ours, theirs) = (json!(self), json!(other));
        let share_figures = [self, other].iter().all(|it| SHARING_VERSIONS.contains(&it.version));
        let keys = ours.as_object()?.iter().filter(|(key, _)| *key != "version" || !share_figures);
        let differing = keys.filter(|(key, value)| theirs[key] != **value);
        let described: Vec<_> = differing
            .map(|(key, value)| format!("{key} is {value}, not {}", theirs[key]))
            .collect();
        (!described.is_empty()).then(|| described.join(", "))
    }

    pub(super) fn summary(&self) -> String {
        let Self { name, map_points, scan_points, resolution_m, .. } = self;
        let leaf =
            self.scan_leaf_m.map_or(String::new(), |leaf_m| format!(", scan leaf {leaf_m} m"));
        format!(
            "{name}, {map_points} points in the map and {scan_points} in a scan, \
             resolution {resolution_m} m{leaf}"
        )
    }
}

impl Figures {
    /// Whether every good guess succeeded, and no wrong pose was trusted anywhere.
    pub(super) fn is_sound(&self) -> bool {
        self.good_guesses().all(|it| it.successes == it.runs) && self.trusted_wrong() == 0
    }

    fn good_guesses(&self) -> impl Iterator<Item = &Trials> {
        [&self.good_guesses].into_iter().chain(&self.paced).chain(&self.paced_while_busy)
    }

    pub(super) fn trusted_wrong(&self) -> usize {
        let steps = self.sm_sweep.iter().chain(&self.scan_sweep).chain(&self.map_sweep);
        let main = self.good_guesses().chain([&self.bad_guesses]).chain(&self.search);
        let all = main.chain(steps.map(|step| &step.good_guesses));
        all.fold(0, |sum, trials| trials.trusted_wrong.saturating_add(sum))
    }
}

impl Column<'_> {
    /// The hardware that really ran: a part of a card is never named as another card.
    pub(super) fn name(&self) -> String {
        match &self.figures.gpu {
            Some(Card { name, confined_to_sms: Some(count), sm_count, .. }) => {
                format!("{name} on {count} of {sm_count} SMs")
            }
            Some(Card { name, gpu_api: Some(api), .. }) if api != "cuda" => {
                format!("{name} through {api}")
            }
            Some(card) => card.name.clone(),
            None => self.report.host.cpu.clone(),
        }
    }

    /// With its file, which tells two cards of one kind apart.
    pub(super) fn full_name(&self) -> String {
        self.file_name().map_or(self.name(), |file| format!("{} ({file})", self.name()))
    }

    pub(super) fn file_name(&self) -> Option<String> {
        Some(self.file?.file_name()?.to_string_lossy().into_owned())
    }
}
