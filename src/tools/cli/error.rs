//! The command's errors, and the library's messages in the command's terms.

use std::fmt;
use std::path::Path;

/// How the library names a setting or a call, and how a user of the command gives it.
const FLAGS: [(&str, &str); 20] = [
    ("`gpu_memory_bytes`", "--gpu-memory"),
    ("`guess_covariance`", "--guess-sigma"),
    ("`planar`", "--planar"),
    ("`deskew`", "--no-deskew"),
    ("`topic`", "--topic"),
    ("`imu_topic`", "--imu"),
    ("`times`", "--times"),
    ("`time_field`", "--time-field"),
    ("`unit_s`", "--time-unit"),
    ("`rate_hz`", "--rate"),
    ("`poses`", "--poses"),
    ("`range_m`", "--min-range and --max-range"),
    ("`height_m`", "--height"),
    ("a `route`", "--route"),
    ("`Mapper`", "`ndt-match make-map`"),
    ("`Recording`", "`ndt-match track`"),
    ("`devices()`", "`ndt-match devices`"),
    ("`adapters()`", "`ndt-match devices`"),
    ("set `backend` to", "give --backend"),
    ("`sm_count`", "--sm-count"),
];

pub(super) type Result<T, E = Error> = std::result::Result<T, E>;

/// A message that names the cause and the remedy.
pub(super) struct Error(pub String);

impl Error {
    pub(super) fn io(path: &Path, source: std::io::Error) -> Self {
        Self::format(path, format!("{source}; check the path, its permissions and the free space"))
    }

    pub(super) fn format(path: &Path, problem: impl fmt::Display) -> Self {
        Self(format!("{}: {problem}", path.display()))
    }
}

impl From<ndt_match::Error> for Error {
    fn from(error: ndt_match::Error) -> Self {
        Self(with_flags(error))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// A message of the library, with flags in place of settings. Only the remedy, which follows the
/// last semicolon, is changed: the rest may quote a user's text.
pub(super) fn with_flags(message: impl fmt::Display) -> String {
    let mut message = message.to_string();
    let remedy = message.split_off(message.rfind("; ").unwrap_or(message.len()));
    message + &FLAGS.iter().fold(remedy, |remedy, (name, flag)| remedy.replacen(name, flag, 1))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_remedy_gets_flags() {
        let message = "`topic`.bag: it has no such topic; give `topic` one of: /`topic`";
        let expected = "`topic`.bag: it has no such topic; give --topic one of: /`topic`";
        assert_eq!(super::with_flags(message), expected);
    }

    #[test]
    fn a_reason_gets_flags() {
        let reason = "it fits twice; say how good (`guess_covariance`), or how level (`planar`)";
        let expected = "it fits twice; say how good (--guess-sigma), or how level (--planar)";
        assert_eq!(super::with_flags(reason), expected);
    }
}
