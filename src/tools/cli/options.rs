//! The options that several commands share.

use std::path::Path;
use std::time::Duration;

use nalgebra::{Isometry3, Matrix6, Vector3, Vector6};

use super::error::Result;
use ndt_match::io;
use ndt_match::{AlignOptions, Backend, Config};

/// Gives a [`Config`].
#[derive(clap::Args)]
#[command(next_help_heading = "Map and back end", about = None)]
pub(super) struct MatcherArgs {
    /// The finest voxel's edge, in metres [default: chosen from the map]
    #[arg(long, value_name = "M", allow_negative_numbers = true)]
    resolution: Option<f64>,
    /// auto takes a GPU if one works, and else the CPU; gpu never falls back; nor does wgpu, which
    /// takes any adapter of Vulkan, Metal or DX12
    #[arg(long, value_name = "auto|gpu|cpu|wgpu", default_value_t)]
    backend: Backend,
    /// Which GPU, or with wgpu which adapter, as `ndt-match devices` numbers them [default: the
    /// one that it marks]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    device: Option<usize>,
    /// How many CPU threads [default: one a core]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    threads: Option<usize>,
    /// A hard cap on GPU allocations, such as 64MiB or 2GiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size, allow_hyphen_values = true)]
    gpu_memory: Option<u64>,
    /// Run on only N of the GPU's multiprocessors; CUDA only
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    sm_count: Option<u32>,
}

impl MatcherArgs {
    pub(super) fn config(&self) -> Result<Config> {
        let mut config = Config::default();
        config.resolution_m = self.resolution;
        config.backend = self.backend;
        config.device = self.device;
        config.threads = self.threads;
        config.gpu_memory_bytes = self.gpu_memory;
        config.sm_count = self.sm_count;
        config.check()?;
        Ok(config)
    }
}

/// Gives [`AlignOptions`].
#[derive(clap::Args)]
#[command(next_help_heading = "Alignment", about = None)]
pub(super) struct AlignArgs {
    /// Downsample the scan to one point in each cube of this edge; 0 keeps all. Giving it also
    /// adds a last NDT stage on all the kept points [default: resolution / 4]
    #[arg(long, value_name = "M", allow_negative_numbers = true)]
    scan_leaf: Option<f64>,
    /// The most Newton iterations of one registration; 0 only judges the guess
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    #[arg(default_value_t = AlignOptions::default().max_iterations)]
    max_iterations: u32,
    /// The most further starting poses that are tried where a rival could matter
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    #[arg(default_value_t = AlignOptions::default().max_restarts)]
    max_restarts: u32,
    /// Stop restarting or searching after this many seconds
    #[arg(long, value_name = "S", value_parser = parse_seconds, allow_negative_numbers = true)]
    time_limit: Option<Duration>,
    /// Add Autoware's scores, TP and NVTL, and PCL's fitness
    #[arg(long)]
    scores: bool,
}

impl AlignArgs {
    /// The fitness among its scores needs [`Config::keep_points`].
    pub(super) fn options(&self) -> Result<AlignOptions> {
        let mut options = AlignOptions::default();
        options.scan_leaf_m = self.scan_leaf;
        options.max_iterations = self.max_iterations;
        options.max_restarts = self.max_restarts;
        options.time_limit = self.time_limit;
        options.scores = self.scores;
        options.check()?;
        Ok(options)
    }
}

/// The value of `--guess`: numbers, or a file. Declare it with `allow_hyphen_values`.
pub(super) fn read_guess(guess: &Path) -> Result<Isometry3<f64>> {
    let is_path = |text: &str| {
        let is_word = !text.contains([' ', ',', ';', '\t', '\n']) && text.parse::<f64>().is_err();
        guess.exists() || text.contains('/') || (is_word && text.contains('.'))
    };
    Ok(match guess.to_str() {
        Some(text) if !is_path(text) => io::parse_pose(text)?,
        _ => io::read_pose(guess)?,
    })
}

/// The value of `--guess-sigma`, as a covariance.
pub(super) fn parse_sigmas(text: &str) -> Result<Matrix6<f64>, String> {
    const REMEDY: &str = "give standard deviations as \"M RAD\", such as \"0.5 0.05\", or six: x y z \
                          in metres, and rotation about the map's x y z in radians";
    let sigmas = match *parse_numbers(text, REMEDY)? {
        [m, rad] => Vector6::new(m, m, m, rad, rad, rad),
        ref each if each.len() == 6 => Vector6::from_column_slice(each),
        ref other => return Err(wrong_count(other, REMEDY)),
    };
    match sigmas.min() {
        least if least < 0.0 => Err(format!("{least} is negative; {REMEDY}")),
        _ => Ok(Matrix6::from_diagonal(&sigmas.component_mul(&sigmas))),
    }
}

/// The value of `--viewpoint`.
pub(super) fn parse_position(text: &str) -> Result<Vector3<f64>, String> {
    const REMEDY: &str = "give the sensor's place in the scan's frame as \"x y z\", in metres";
    match *parse_numbers(text, REMEDY)? {
        [x, y, z] => Ok(Vector3::new(x, y, z)),
        ref other => Err(wrong_count(other, REMEDY)),
    }
}

/// The value of `--elevation`, in radians.
pub(super) fn parse_elevations(text: &str) -> Result<[f64; 2], String> {
    const REMEDY: &str = "give the lowest and the highest in degrees, such as \"-25 15\"";
    match *parse_numbers(text, REMEDY)? {
        [low, high] => Ok([low, high].map(f64::to_radians)),
        ref other => Err(wrong_count(other, REMEDY)),
    }
}

/// Finite numbers, between spaces or commas.
fn parse_numbers(text: &str, remedy: &str) -> Result<Vec<f64>, String> {
    let words = text.split(|letter: char| letter == ',' || letter.is_whitespace());
    let number = |word: &str| {
        let finite = word.parse().ok().filter(|value: &f64| value.is_finite());
        finite.ok_or_else(|| format!("{word:?} is not a finite number; {remedy}"))
    };
    words.filter(|word| !word.is_empty()).map(number).collect()
}

fn wrong_count(numbers: &[f64], remedy: &str) -> String {
    let plural = if numbers.len() == 1 { "" } else { "s" };
    format!("it has {} number{plural}; {remedy}", numbers.len())
}

/// Bytes. `K`, `M`, `G` and `T`, alone or with `iB`, count in 1024s; with `B`, in thousands.
fn parse_size(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let unit_bytes = match text.as_bytes()[number.len()..] {
        [] | [b'b'] => Some(1.0),
        [prefix, ref rest @ ..] => {
            let power = (1..).zip(*b"kmgt").find(|&(_, known)| known == prefix);
            power.and_then(|(power, _)| match rest {
                b"" | b"i" | b"ib" => Some(1024f64.powi(power)),
                b"b" => Some(1000f64.powi(power)),
                _ => None,
            })
        }
    };
    match (number.trim().parse::<f64>(), unit_bytes) {
        (Ok(count), Some(unit_bytes)) if count >= 0.0 => Ok((count * unit_bytes) as u64),
        _ => Err("give a size such as 64MiB or 2GiB"),
    }
}

/// The value of `--time-unit`, in seconds.
pub(super) fn parse_time_unit(text: &str) -> Result<f64, &'static str> {
    let units = [("ns", 1e-9), ("us", 1e-6), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("", 1.0)];
    let unit_s =
        units.into_iter().find_map(|(name, unit_s)| match text.strip_suffix(name)?.trim() {
            "" if !name.is_empty() => Some(unit_s),
            count => Some(count.parse::<f64>().ok()? * unit_s),
        });
    unit_s
        .filter(|unit_s| *unit_s > 0.0 && unit_s.is_normal())
        .ok_or("give s, ms, us, ns, or a tick such as 10us")
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("give seconds, such as 0.05")
}

#[cfg(test)]
mod tests {
    use super::{Matrix6, parse_sigmas, parse_size};

    #[test]
    fn sigmas_are_squared_in_the_order_of_a_covariance() {
        let diagonal = |variances: [f64; 6]| Ok(Matrix6::from_diagonal(&variances.into()));
        assert_eq!(parse_sigmas("3 0.5"), diagonal([9.0, 9.0, 9.0, 0.25, 0.25, 0.25]));
        assert_eq!(parse_sigmas("0,1, 2 3 4,5"), diagonal([0.0, 1.0, 4.0, 9.0, 16.0, 25.0]));
    }

    #[test]
    fn sizes_are_read_as_people_write_them() {
        let sizes = [
            ("64MiB", 64 << 20),
            ("64 mib", 64 << 20),
            ("64M", 64 << 20),
            ("64MB", 64_000_000),
            ("1.5GiB", 3 << 29),
            ("1KiB", 1024),
            ("4096", 4096),
            ("1e30TiB", u64::MAX),
        ];
        for (text, bytes) in sizes {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
        for text in ["", "MiB", "-1MiB", "64 miles", "nan", "inf", "1,5GiB", "6é"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
