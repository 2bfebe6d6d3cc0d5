//! Drives the real binary, from the repository's root. `NDT_MATCH_BIN` names another build of it.

#[path = "../common/mod.rs"]
mod common;

mod advice;
mod check_map;
mod gpus;
mod info;
mod matching;
mod outputs;
mod refusals;
mod scores;
mod vehicle;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use common::cases::Pose;
use ndt_match::io;
use serde_json::Value;

const MAP: &str = "data/map.pcd";
const SCAN: &str = "data/scan.pcd";
const TRUTH: &str = "data/truth.txt";

/// Words and paths, side by side.
type Args<'a> = &'a [&'a dyn AsRef<OsStr>];

fn binary() -> OsString {
    std::env::var_os("NDT_MATCH_BIN").unwrap_or(env!("CARGO_BIN_EXE_ndt-match").into())
}

fn command(args: Args) -> Command {
    let mut command = Command::new(binary());
    command.args(args.iter().map(|arg| arg.as_ref()));
    command
}

fn run(args: Args) -> Ran {
    command(args).output().unwrap().into()
}

/// The sample, from its true pose.
fn run_sample(more: Args) -> Ran {
    run(&[&[&MAP as &dyn AsRef<OsStr>, &SCAN, &"--guess", &TRUTH], more].concat())
}

/// Runs in a shell, after `setup`.
fn run_after(setup: &str, args: Args) -> Ran {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{setup}; exec \"$@\""), "sh"]).arg(binary());
    shell.args(args.iter().map(|arg| arg.as_ref())).output().unwrap().into()
}

#[derive(Debug)]
struct Ran {
    status: Option<i32>,
    out: String,
    err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Self { status: output.status.code(), out, err }
    }
}

impl Ran {
    #[track_caller]
    fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:?}");
        self
    }

    #[track_caller]
    fn assert_refused(self, cause: &str) {
        assert!(self.exits(2).says(cause).out.is_empty());
    }

    #[track_caller]
    fn says(self, remark: &str) -> Self {
        assert!(self.err.contains(remark), "{remark:?} is not in {self:?}");
        self
    }

    fn objects(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    fn object(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

fn numbers(rows: &Value) -> Vec<f64> {
    match rows {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        number => vec![number.as_f64().unwrap()],
    }
}

fn pose(result: &Value) -> Pose {
    let text: Vec<_> = numbers(&result["pose"]).iter().map(f64::to_string).collect();
    io::parse_pose(&text.join(" ")).unwrap()
}

#[track_caller]
fn assert_at_truth(found: &Pose) {
    let truth = io::read_pose(TRUTH).unwrap();
    assert!(common::cases::is_within(found, &truth, 0.02, 0.1), "{found} is not {truth}");
}

fn points(path: impl AsRef<Path>) -> Vec<[f64; 3]> {
    io::read_cloud(path).unwrap().points().iter().collect()
}

struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    fn cloud(&self, name: &str, cloud: impl Into<ndt_match::Cloud>) -> PathBuf {
        io::write_cloud(self.path(name), &cloud.into()).unwrap();
        self.path(name)
    }

    /// The sample's map, saved.
    fn saved_map(&self) -> PathBuf {
        run(&[&"build", &MAP, &"--output", &self.path("map.ndt")]).exits(0);
        self.path("map.ndt")
    }
}
